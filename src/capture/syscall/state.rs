//! What the supervisor remembers from one change of a file to the next.

use std::path::PathBuf;
use std::time::Instant;

use super::caller::Caller;
use super::copies::BackgroundCopies;
use super::in_flight::{self, InFlight};
use super::outcome::{Handled, PASS};
use super::resolve::{Resolver, Target};
use super::trap::Trap;
use super::{admission, lookup};
use crate::disk::Stat;
use crate::platform::bpf::NATIVE_ARCH;
use crate::platform::calls::{LastSymlink, PathArgument};

/// How many threads' credentials are cached.
const REMEMBERED_THREADS: usize = 32;

/// Tracks which threads have exactly the supervisor's permissions. Only for such a thread may the supervisor make a
/// change itself, such as moving a file to the trash in place of an `unlink`.
pub struct SameCredentials {
    /// Whether the command runs in a sandbox, or any of its processes has used Landlock. The supervisor cannot see
    /// which thread has such limits, so from then on no thread counts as having the supervisor's permissions.
    confined: bool,
    own: Option<Vec<String>>,
    known: Vec<(Caller, bool)>,
}

impl SameCredentials {
    pub fn new(confined: bool) -> Self {
        Self { confined, own: None, known: Vec::new() }
    }

    /// Clears the cache. Call this when a thread may have changed its credentials.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    pub fn distrust_all(&mut self) {
        self.confined = true;
    }

    fn contains(&mut self, caller: Caller) -> bool {
        if let Some((_, is_same)) = self.known.iter().find(|(known, _)| *known == caller) {
            return *is_same && !self.confined;
        }
        let is_same = !self.confined
            && *self.own.get_or_insert_with(|| Caller::supervisor().credentials()) == caller.credentials();
        self.known.truncate(REMEMBERED_THREADS - 1);
        self.known.insert(0, (caller, is_same));
        is_same
    }
}

/// A rename that was let through, and that the kernel may not have carried out yet.
pub struct Rename {
    pub caller: Caller,
    pub source: PathBuf,
    /// The stat of the file that is being renamed.
    pub moved: Stat,
}

/// The caches and the unfinished work that all handlers of file-changing system calls share.
pub struct ChangeState {
    pub resolver: Resolver,
    pub same_credentials: SameCredentials,
    pub copies: BackgroundCopies,
    pub last_rename: Option<Rename>,
    /// The time of the last system call that was about to change a file.
    pub changed: Option<Instant>,
}

impl ChangeState {
    pub fn new(copies: BackgroundCopies, is_sandboxed: bool) -> Self {
        Self {
            resolver: Resolver::default(),
            same_credentials: SameCredentials::new(is_sandboxed),
            copies,
            last_rename: None,
            changed: None,
        }
    }

    /// Finds the file that a system call's path argument names. Returns [`PASS`], which lets the call go on, for a path
    /// that needs no recording, such as `/dev/null`.
    pub fn target(&mut self, trap: &mut Trap<'_>, at: PathArgument) -> Handled<Target> {
        let text = lookup::text(trap, at)?;
        if (text == "/dev/null" || text == "/dev/tty")
            && at.last == LastSymlink::Follow
            && trap.settings.sandbox.writable.is_none()
            && !self.resolver.views_differ
        {
            return Err(PASS);
        }
        let mut target = self.resolver.resolve(trap.caller, at.fd, &text, at.last)?.ok_or(PASS)?;
        // An open descriptor of a file that the command has deleted now leads into the trash. A change through it is
        // allowed, although the trash is otherwise read-only.
        if !target.is_direct && at.last != LastSymlink::Entry && admission::is_guards_own(trap, &target.path)
        {
            let known =
                trap.operations[trap.operation].open_recorder().zip(target.found.filter(|it| !it.is_dir()));
            target.is_nameless |= known
                .is_some_and(|(recorder, stat)| recorder.log.nameless_target(&target.path, stat).is_some());
        }
        Ok(target)
    }

    /// Returns whether the supervisor can make this change itself, with exactly the effect that the calling thread
    /// would have.
    pub fn may_act_for(&mut self, trap: &Trap<'_>, target: &Target) -> bool {
        target.is_direct
            && trap.notification.arch == NATIVE_ARCH
            && self.same_credentials.contains(trap.caller)
    }

    /// Waits until the kernel has carried out the last rename, unless `caller` made that rename itself. Otherwise the
    /// caller could delete a file that is about to arrive under a name which still looks empty, and that file would not
    /// be saved.
    pub fn await_rename(&mut self, caller: Caller, in_flight: &mut InFlight) {
        if let Some(Rename { caller: renamer, source, moved }) = self.last_rename.take()
            && renamer != caller
        {
            let is_unmoved =
                || crate::disk::lstat(&source).ok().flatten().is_some_and(|it| it.is_same_inode(&moved));
            in_flight::wait_while(|| is_unmoved() && in_flight.has(renamer.tid));
        }
    }
}
