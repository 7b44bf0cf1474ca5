//! Asks the kernel about the guarded processes, on behalf of the open operations.

use std::fs;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustc_hash::FxHashSet;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{Mode, OFlags};

use super::caller::Caller;
use super::in_flight::{InFlight, wait_while};
use super::open_files::files_open_for_writing;
use super::operations::{Holder, ProcessView};
use crate::capture::processes::{self, is_gone};
use crate::disk::places::in_trash;
use crate::error::OrLog;
use crate::store::Store;

/// The [`ProcessView`] that reads the real clock and `/proc`. Tests use a fake one instead.
pub struct Kernel {
    pub in_flight: InFlight,
    store: Store,
    /// A descriptor of the workspace, which follows the folder through a rename.
    workspace: Option<OwnedFd>,
    /// The inotify descriptor that reports closed files. It is created only when a file first needs watching, since the
    /// kernel limits how many each user may have.
    close_events: Option<OwnedFd>,
}

impl Kernel {
    pub fn new(store: &Store, workspace: &Path) -> Self {
        let workspace = rustix::fs::open(workspace, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let workspace = workspace.or_log("open the workspace");
        Self { in_flight: InFlight::default(), store: store.clone(), workspace, close_events: None }
    }

    /// Returns a descriptor that becomes ready when a watched file is closed, or when some process closes the store's
    /// lock file, as a rollback does to wake the supervisor.
    pub fn close_events(&self) -> Option<BorrowedFd<'_>> {
        self.close_events.as_ref().map(AsFd::as_fd)
    }

    pub fn clear_close_events(&self) {
        let Some(close_events) = &self.close_events else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(close_events, &mut buffer);
        while events.next().is_ok() {}
    }

    /// Closes the descriptor of the workspace, so that a supervisor which is only cleaning up the store does not keep
    /// the workspace's disk from being unmounted.
    pub fn release_workspace(&mut self) {
        self.workspace = None;
    }

    fn alive() -> io::Result<Vec<Caller>> {
        let mut alive = Vec::new();
        for caller in processes::all_descendants()?.into_iter().map(|pid| Caller { tid: pid.as_raw_pid() }) {
            if caller.is_alive()? {
                alive.push(caller);
            }
        }
        Ok(alive)
    }

    /// Has inotify report the next time that a writer closes the file at `path`.
    fn try_watch(&mut self, path: &Path) -> io::Result<()> {
        let close_events = match &mut self.close_events {
            Some(close_events) => close_events,
            vacant @ None => {
                let close_events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
                inotify::add_watch(&close_events, self.store.lock_path(), WatchFlags::CLOSE_WRITE)?;
                vacant.insert(close_events)
            }
        };
        let flags = WatchFlags::CLOSE_WRITE | WatchFlags::ONESHOT | WatchFlags::DONT_FOLLOW;
        Ok(inotify::add_watch(close_events, path, flags).map(drop)?)
    }
}

impl ProcessView for Kernel {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn tags(&mut self) -> io::Result<FxHashSet<u64>> {
        Ok(Self::alive()?.into_iter().map(Caller::tag).collect())
    }

    fn holders(&mut self) -> io::Result<Vec<Holder>> {
        let mut holders = Vec::new();
        for caller in Self::alive()? {
            let files = match files_open_for_writing(caller) {
                Ok(files) => Some(files),
                Err(error) if is_gone(&error) || !caller.is_alive()? => continue,
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
                Err(error) => return Err(error),
            };
            holders.push(Holder { tag: caller.tag(), files });
        }
        Ok(holders)
    }

    fn watch(&mut self, path: &Path) -> bool {
        self.try_watch(path).or_log("watch a held file").is_some()
    }

    fn oldest_call(&mut self, tag: Option<u64>) -> Option<Instant> {
        self.in_flight.oldest(tag)
    }

    fn await_calls(&mut self, tag: Option<u64>) {
        wait_while(|| self.in_flight.oldest(tag).is_some());
    }

    fn workspace(&self) -> Option<PathBuf> {
        let workspace = self.workspace.as_ref()?;
        let path = fs::read_link(format!("/proc/self/fd/{}", workspace.as_raw_fd())).ok()?;
        let is_deleted = path.starts_with(self.store.root()) || in_trash(&path) || !path.is_dir();
        (!is_deleted).then_some(path)
    }
}
