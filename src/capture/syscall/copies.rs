//! Copies large files on background threads, so that the supervisor can go on answering the command's other processes.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, mpsc};

use rustix::event::{EventfdFlags, eventfd};

use super::command::RunningCommand;
use crate::platform::seccomp::Notification;
use crate::store::{Copied, CopyJob, NodeId, OperationId};

/// Identifies a copy by its operation, and by the number that the operation's write-ahead log gives the file's inode.
type Key = (OperationId, NodeId);

/// An eventfd through which another thread wakes the supervisor.
#[derive(Clone)]
pub struct Waker(Arc<OwnedFd>);

/// The copies that are under way, and the trapped calls that wait for them.
pub struct BackgroundCopies {
    waker: Waker,
    sender: mpsc::Sender<(Key, io::Result<Copied>)>,
    results: mpsc::Receiver<(Key, io::Result<Copied>)>,
    /// Each copy that is under way, with the system calls that wait for it.
    waiting: Vec<(Key, Vec<Notification>)>,
    /// The id of each system call whose copy has failed, with the error. The call fails when it is handled again.
    failures: Vec<(u64, io::Error)>,
}

impl Waker {
    pub fn wake(&self) {
        // The write fails only if the counter is full, and then the supervisor wakes anyway.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

impl BackgroundCopies {
    pub fn new() -> io::Result<(Waker, Self)> {
        let counter = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let (waker, (sender, results)) = (Waker(Arc::new(counter)), mpsc::channel());
        Ok((waker.clone(), Self { waker, sender, results, waiting: Vec::new(), failures: Vec::new() }))
    }

    /// Starts a copy on another thread, unless the same file is being copied already. The system call is handled again
    /// once the copy has ended.
    pub fn start(&mut self, operation: &OperationId, job: CopyJob, call: Notification) -> io::Result<()> {
        if let Some(at) = self.failures.iter().position(|(id, _)| *id == call.id) {
            return Err(self.failures.swap_remove(at).1);
        }
        let key = (operation.to_owned(), job.node);
        if let Some((_, calls)) = self.waiting.iter_mut().find(|(known, _)| *known == key) {
            calls.push(call);
            return Ok(());
        }
        let (sender, waker, finished) = (self.sender.clone(), self.waker.clone(), key.clone());
        std::thread::Builder::new().spawn(move || {
            // Sending fails only if the supervisor has ended, and then nobody waits for the result.
            let _ = sender.send((finished, job.run()));
            waker.wake();
        })?;
        self.waiting.push((key, vec![call]));
        Ok(())
    }

    /// Records the copies that are done, and returns the calls that waited for them.
    pub fn collect(&mut self, operations: &mut [RunningCommand]) -> Vec<Notification> {
        // This resets the eventfd. The read fails if the eventfd was not set, which is harmless.
        let _ = rustix::io::read(&self.waker.0, &mut [0; 8]);
        let mut released = Vec::new();
        for (key, result) in self.results.try_iter() {
            let calls = self.waiting.extract_if(.., |(known, _)| *known == key).flat_map(|(_, calls)| calls);
            let calls: Vec<Notification> = calls.collect();
            let recorder = operations
                .iter_mut()
                .filter_map(RunningCommand::open_recorder)
                .find(|open| *open.id() == key.0);
            match (result, recorder) {
                (Ok(content), Some(recorder)) => recorder.saver().record_copy(key.1, content),
                (Err(error), Some(_)) => {
                    let again = || io::Error::from_raw_os_error(error.raw_os_error().unwrap_or(libc::EIO));
                    self.failures.extend(calls.iter().map(|call| (call.id, again())));
                }
                (_, None) => {}
            }
            released.extend(calls);
        }
        released
    }
}

impl AsFd for BackgroundCopies {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.waker.0.as_fd()
    }
}
