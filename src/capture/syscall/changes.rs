//! What the supervisor does about each call that changes a file: refuse it, or save and let it through.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Instant;

use super::failure::{Unresolved, unless_own, unreadable};
use super::operations::Handover;
use super::resolve::Target;
use super::{Monitor, Trap};
use crate::error::describe;
use crate::platform::calls::{At, Call, LastSymlink, WRITING};
use crate::platform::seccomp::Reply;
use crate::store::{Recorder, Spot, Trouble};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Write {
    Append,
    InPlace,
    Truncate,
}

/// How many times a call is handled again when its file vanishes meanwhile.
const VANISHING_TRIES: usize = 3;

/// Why a call is not simply saved and continued.
pub(super) enum Stop {
    Reply(Reply),
    /// The call must wait for a copy to finish.
    Later,
    Unresolved(Unresolved),
    Trouble(Trouble),
}

impl From<Trouble> for Stop {
    fn from(trouble: Trouble) -> Self {
        Self::Trouble(trouble)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Trouble(error.into())
    }
}

impl From<Unresolved> for Stop {
    fn from(why: Unresolved) -> Self {
        Self::Unresolved(why)
    }
}

/// There is nothing to save: the call changes no file, or the kernel will refuse it.
pub(super) const PASS: Stop = Stop::Reply(Reply::Continue);

pub(super) type Handled<T = ()> = Result<T, Stop>;

impl Monitor<'_> {
    pub(super) fn change(&mut self, trap: &mut Trap<'_>, call: Call) -> Option<Reply> {
        let arrived = Instant::now();
        self.changed = Some(arrived);
        let mut handled = self.save_for(trap, call);
        if let Err(Stop::Trouble(Trouble::Overtaken(path))) = &handled {
            handled = self.split_at(trap, call, &path.clone()).and_then(|()| self.save_for(trap, call));
        }
        // If another process has just deleted the file, a second try finds nothing to save. A failure that
        // persists is guard's own.
        for _ in 0..VANISHING_TRIES {
            if matches!(&handled, Err(Stop::Trouble(Trouble::Io(error))) if error.kind() == io::ErrorKind::NotFound)
            {
                self.resolver.forget();
                handled = self.save_for(trap, call);
            }
        }
        let live = &mut self.operations[trap.operation];
        let tag = live.tag;
        let flushed = handled.and_then(|()| match live.open_recorder() {
            Some(recorder) if !trap.record_may_wait => Ok(recorder.flush()?),
            _ => Ok(()),
        });
        let error = match flushed {
            Ok(()) => {
                self.operations.surroundings.in_flight.insert(trap.notification, tag, arrived);
                return Some(Reply::Continue);
            }
            Err(Stop::Unresolved(Unresolved::Failed(error))) => error,
            Err(Stop::Reply(reply)) => return Some(reply),
            Err(Stop::Later) => return None,
            Err(Stop::Unresolved(Unresolved::NoFolder(errno))) => return Some(Reply::Fail(errno)),
            Err(Stop::Unresolved(_))
                if self.job.sandbox.writable.is_some() && matches!(call, Call::Meta(_)) =>
            {
                return Some(Reply::Fail(libc::EACCES));
            }
            Err(Stop::Unresolved(Unresolved::Unreadable)) => {
                return Some(self.gap(trap, "changes files, and does not let guard see which"));
            }
            Err(Stop::Unresolved(Unresolved::OutOfReach)) => {
                return Some(self.gap(trap, "changed a file at a path that guard cannot reach"));
            }
            Err(Stop::Trouble(trouble)) => io::Error::from(trouble),
        };
        log::warn!("refused call {} of {}: {error}", trap.notification.number, trap.caller.name());
        let full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        let hint = if full { "; `guard trash empty` frees space" } else { "" };
        let message = format!(
            "refused a change by {}, because it could not be saved first: {}{hint}",
            trap.caller.name(),
            describe(&error)
        );
        self.tell_once(trap, &message);
        Some(Reply::Fail(error.raw_os_error().filter(|errno| *errno != libc::ENOENT).unwrap_or(libc::EIO)))
    }

    /// Closes the operation and goes on in a new one, because another process has changed `path`. The new
    /// operation saves that process's version, and the old one keeps the original.
    fn split_at(&mut self, trap: &mut Trap<'_>, call: Call, path: &Path) -> Handled {
        // A rename's source moves to the new operation too, so that a save by temp file and rename stays one
        // change.
        let draft = match call {
            Call::Rename(from, ..) => Some(self.target(trap, from)?.path).filter(|from| from != path),
            _ => None,
        };
        let live = &self.operations[trap.operation];
        let (id, is_waited_for) = (live.id.clone(), !live.is_agents() && live.ended.is_none());
        log::debug!("another process changed {}, so {id} ends here", path.display());
        self.operations
            .split_with(trap.operation, draft.as_deref().map_or(Handover::Nothing, Handover::Draft))?;
        if is_waited_for {
            let path = self.job.config.places.show(path);
            self.tell(
                trap,
                &format!("another process changed {path}; what came before that is operation {id}"),
            );
        }
        Ok(())
    }

    fn save_for(&mut self, trap: &mut Trap<'_>, call: Call) -> Handled {
        match call {
            Call::Open(at, flags) => self.open(trap, at, flags),
            Call::OpenHow(at, how) => {
                let mut fields = [0; 24];
                trap.caller.read(how, &mut fields).map(Some).or_else(unreadable)?.ok_or(PASS)?;
                let flags = i32::from_ne_bytes([fields[0], fields[1], fields[2], fields[3]]);
                // With `RESOLVE_IN_ROOT`, an absolute path starts at the descriptor instead of at `/`.
                let skips_root = fields[16] & 0x10 != 0 && self.text(trap, at)?.as_bytes().starts_with(b"/");
                let slashes = if skips_root {
                    self.text(trap, at)?.as_bytes().iter().take_while(|byte| **byte == b'/').count()
                } else {
                    0
                };
                if flags as u32 & WRITING == 0 {
                    Err(PASS)
                } else {
                    self.open(trap, At { path: at.path + slashes as u64, ..at }, flags)
                }
            }
            Call::Remove(at, flags) => self.remove(trap, at, flags),
            Call::Rename(from, to, flags) => self.rename(trap, from, to, flags),
            Call::Link(from, to) => self.link(trap, from, to),
            Call::Create(at) | Call::Mkdir(at) => {
                let target = self.target(trap, at)?;
                let is_agents = self.operations[trap.operation].is_agents() && matches!(call, Call::Mkdir(_));
                if is_agents && self.job.agent.is_some_and(|agent| agent.leads_to(&target.path)) {
                    return Err(PASS);
                }
                self.create(trap, &target)
            }
            Call::Bind { address, length } => {
                let mut socket = [0; 110];
                let socket = &mut socket[..length.clamp(2, 110) as usize];
                unless_own(trap.caller.read(address, socket))?.ok_or(PASS)?;
                let name = socket[2..].split(|byte| *byte == 0).next().unwrap_or_default();
                if i32::from(u16::from_ne_bytes([socket[0], socket[1]])) != libc::AF_UNIX || name.is_empty() {
                    return Err(PASS);
                }
                let target = self.resolver.resolve(
                    trap.caller,
                    libc::AT_FDCWD,
                    OsStr::from_bytes(name),
                    LastSymlink::Entry,
                )?;
                self.create(trap, &target.ok_or(PASS)?)
            }
            Call::Rewrite(at) => {
                let target = self.target(trap, at)?;
                self.write(trap, &target, Write::InPlace)
            }
            Call::Meta(at) | Call::SetFlags(at) => {
                let target = self.target(trap, at)?;
                let is_old = self.alter(trap, &target)?;
                if is_old && matches!(call, Call::SetFlags(_)) {
                    let path = self.job.config.places.show(&target.path);
                    return Err(Stop::Reply(self.gap(trap, &format!("set the filesystem flags of {path}"))));
                }
                Ok(())
            }
            Call::OpenByHandle => Err(Unresolved::OutOfReach.into()),
            _ => Err(PASS),
        }
    }

    pub(super) fn text(&self, trap: &Trap<'_>, at: At) -> Handled<OsString> {
        match at.path {
            0 => Ok(OsString::new()),
            address => trap.caller.path(address).map(Some).or_else(unreadable)?.ok_or(PASS),
        }
    }

    pub(super) fn target(&mut self, trap: &Trap<'_>, at: At) -> Handled<Target> {
        let text = self.text(trap, at)?;
        if (text == "/dev/null" || text == "/dev/tty")
            && at.last == LastSymlink::Follow
            && self.job.sandbox.writable.is_none()
            && !self.resolver.views_differ
        {
            return Err(PASS);
        }
        let mut target = self.resolver.resolve(trap.caller, at.fd, &text, at.last)?.ok_or(PASS)?;
        // A descriptor of a file that the command has deleted leads into the trash, which is no attack on guard's
        // own files.
        if !target.is_direct && at.last != LastSymlink::Entry && self.is_guards_own(&target.path) {
            let known =
                self.operations[trap.operation].open_recorder().zip(target.found.filter(|it| !it.is_dir()));
            target.is_nameless |=
                known.is_some_and(|(recorder, stat)| recorder.nameless(&target.path, stat).is_some());
        }
        Ok(target)
    }

    pub(super) fn spot<'p>(
        &mut self,
        trap: &Trap<'_>,
        target: &'p Target,
    ) -> Handled<(&mut Recorder, Spot<'p>)> {
        log::trace!("{} is about to change {}", trap.caller.name(), target.path.display());
        if self.operations.may_be_in_the_way()
            && !target.is_nameless
            && let Some(folder) = target.folder()?
        {
            self.operations.close_conflicting(
                (trap.operation, trap.stake),
                folder,
                &target.path,
                target.found,
            )?;
        }
        let recorder = self.operations.for_change(trap.operation)?;
        let spot = match target.found {
            Some(stat) if target.is_nameless => recorder.nameless(&target.path, stat).ok_or(PASS)?,
            _ => recorder.spot_in(target.folder.as_ref(), &target.path, target.found)?,
        };
        if self.job.agent.is_some_and(|agent| agent.owns(&target.path)) {
            recorder.spare(&spot);
        }
        Ok((recorder, spot))
    }
}
