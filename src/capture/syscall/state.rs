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

/// Tracks which threads have exactly the supervisor's permissions, so that it may act for them.
pub struct SameCredentials {
    /// Whether any process has used Landlock. That cannot be seen from outside, so afterwards no thread counts as
    /// a peer.
    confined: bool,
    own: Option<Vec<String>>,
    known: Vec<(Caller, bool)>,
}

impl SameCredentials {
    pub fn new(confined: bool) -> Self {
        Self { confined, own: None, known: Vec::new() }
    }

    pub fn forget(&mut self) {
        self.known.clear();
    }

    pub fn distrust_all(&mut self) {
        self.confined = true;
    }

    fn contains(&mut self, caller: Caller) -> bool {
        if let Some((_, is_peer)) = self.known.iter().find(|(known, _)| *known == caller) {
            return *is_peer && !self.confined;
        }
        let is_peer = !self.confined
            && *self.own.get_or_insert_with(|| Caller::supervisor().credentials()) == caller.credentials();
        self.known.truncate(31);
        self.known.insert(0, (caller, is_peer));
        is_peer
    }
}

/// The caches and the unfinished work that the handlers of changes share.
pub struct ChangeState {
    pub resolver: Resolver,
    pub same_credentials: SameCredentials,
    pub copies: BackgroundCopies,
    /// The last rename that was let through: the thread that made it, and the path and `stat` of its source.
    pub last_rename: Option<(i32, PathBuf, Stat)>,
    /// The time of the last call that was about to change something.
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

    /// Finds the file that a path argument names.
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
        // A descriptor of a file that the command has deleted leads into the trash, which is no attack on guard's
        // own files.
        if !target.is_direct && at.last != LastSymlink::Entry && admission::is_guards_own(trap, &target.path)
        {
            let known =
                trap.operations[trap.operation].open_recorder().zip(target.found.filter(|it| !it.is_dir()));
            target.is_nameless |= known
                .is_some_and(|(recorder, stat)| recorder.log.nameless_target(&target.path, stat).is_some());
        }
        Ok(target)
    }

    /// Whether the supervisor can make this change itself, with exactly the effect that the caller would have.
    pub fn may_act_for(&mut self, trap: &Trap<'_>, target: &Target) -> bool {
        target.is_direct
            && trap.notification.arch == NATIVE_ARCH
            && self.same_credentials.contains(trap.caller)
    }

    /// Waits until the last rename has happened. Another thread's call must not be judged before that, since it
    /// could delete a file that has just arrived under a name that looked empty.
    pub fn await_rename(&mut self, caller: Caller, in_flight: &mut InFlight) {
        if let Some((tid, source, moved)) = self.last_rename.take().filter(|it| it.0 != caller.tid) {
            let is_there =
                || crate::disk::lstat(&source).ok().flatten().is_some_and(|it| it.is_same_inode(&moved));
            in_flight::wait_while(|| is_there() && in_flight.has(tid));
        }
    }
}
