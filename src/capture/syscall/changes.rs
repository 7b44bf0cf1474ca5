//! What the supervisor does about each call that changes a file: refuse it, or save and let it through.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Instant;

use super::resolve::{Target, Unresolved, unreadable};
use super::{Monitor, Trap, shortcuts};
use crate::disk::{self, Stat};
use crate::error::describe;
use crate::store::{Recorder, Spot, Touch, Trouble};
use crate::sys::calls::{At, Call, Last, WRITING};
use crate::sys::seccomp::Reply;

/// From this size a copy is made on another thread.
const SLOW_COPY: u64 = 4 << 20;
const BLOCK_DEVICE: u32 = 0o060_000;

/// Why a call is not simply saved and continued.
pub(super) enum Stop {
    Reply(Reply),
    /// It waits for a copy.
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Write {
    Append,
    InPlace,
    Truncate,
}

impl Monitor<'_> {
    pub(super) fn change(&mut self, trap: &mut Trap<'_>, call: Call) -> Option<Reply> {
        let mut handled = self.save_for(trap, call);
        if let Err(Stop::Trouble(Trouble::Overtaken(path))) = &handled {
            // A new operation saves the other process's version, and the old one keeps the original.
            let live = &mut self.operations[trap.operation];
            let (id, is_waited_for) = (live.id.clone(), !live.is_agents() && live.ended.is_none());
            let _ = live.close();
            if is_waited_for {
                let path = self.job.config.places.show(path);
                self.tell(
                    trap,
                    &format!("another process changed {path}; what came before that is operation {id}"),
                );
            }
            handled = self.save_for(trap, call);
        }
        let live = &mut self.operations[trap.operation];
        let error = match handled.and_then(|()| Ok(live.open_recorder().map_or(Ok(()), Recorder::flush)?)) {
            Ok(()) => {
                live.in_flight.insert(trap.notification);
                return Some(Reply::Continue);
            }
            Err(Stop::Reply(reply)) => return Some(reply),
            Err(Stop::Later) => return None,
            Err(Stop::Unresolved(_))
                if self.job.launch.may_change.is_some() && matches!(call, Call::Meta(_)) =>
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
        // Somebody deleted it first, as the kernel is about to say.
        if error.kind() == io::ErrorKind::NotFound && self.store.exists() {
            return Some(Reply::Continue);
        }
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

    fn save_for(&mut self, trap: &mut Trap<'_>, call: Call) -> Handled {
        match call {
            Call::Open(at, flags) => self.open(trap, at, flags),
            Call::OpenHow(at, how) => {
                let mut fields = [0; 24];
                trap.caller.read(how, &mut fields).map(Some).or_else(unreadable)?.ok_or(PASS)?;
                let flags = i32::from_ne_bytes([fields[0], fields[1], fields[2], fields[3]]);
                // RESOLVE_IN_ROOT: the descriptor stands for `/`.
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
                if is_agents && self.agent_state.as_ref().is_some_and(|state| state.leads_to(&target.path)) {
                    return Err(PASS);
                }
                self.create(trap, &target)
            }
            Call::Bind { address, length } => {
                let mut socket = [0; 110];
                let socket = &mut socket[..length.clamp(2, 110) as usize];
                trap.caller.read(address, socket).map_err(|_| PASS)?;
                let name = socket[2..].split(|byte| *byte == 0).next().unwrap_or_default();
                if i32::from(u16::from_ne_bytes([socket[0], socket[1]])) != libc::AF_UNIX || name.is_empty() {
                    return Err(PASS);
                }
                let target = self.resolver.resolve(
                    trap.caller,
                    libc::AT_FDCWD,
                    OsStr::from_bytes(name),
                    Last::Entry,
                )?;
                self.create(trap, &target.ok_or(PASS)?)
            }
            Call::Rewrite(at) => {
                let target = self.target(trap, at)?;
                self.write(trap, &target, Write::InPlace)
            }
            Call::StopAppending(at) => {
                let stat = std::fs::metadata(trap.caller.link_to(at.fd)).map(Stat::from).map_err(|_| PASS)?;
                let recorder = self.operations[trap.operation].open_recorder().ok_or(PASS)?;
                let keeps_appending = trap.notification.args[1] as i32 == libc::F_SETFL
                    && trap.notification.args[2] as i32 & libc::O_APPEND != 0;
                if keeps_appending || !recorder.has_only_length_of(&stat) {
                    Err(PASS)
                } else {
                    self.save_for(trap, Call::Rewrite(at))
                }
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

    fn target(&mut self, trap: &Trap<'_>, at: At) -> Handled<Target> {
        let text = self.text(trap, at)?;
        if (text == "/dev/null" || text == "/dev/tty")
            && at.last == Last::Follow
            && self.job.launch.may_change.is_none()
            && !self.resolver.views_differ
        {
            return Err(PASS);
        }
        let mut target = self.resolver.resolve(trap.caller, at.fd, &text, at.last)?.ok_or(PASS)?;
        // Through a descriptor, a file that the command has deleted is found in the trash.
        if !target.is_direct && at.last != Last::Entry && self.is_guards_own(&target.path) {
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
        self.changed = Some(Instant::now());
        let recorder = self.operations[trap.operation].recorder(&self.store)?;
        let spot = match target.found.filter(|_| target.is_nameless) {
            Some(stat) => recorder.nameless(&target.path, stat).ok_or(PASS)?,
            None => recorder.spot_in(target.folder.as_ref(), &target.path, target.found)?,
        };
        if self.agent_state.as_ref().is_some_and(|state| state.contains(&target.path)) {
            recorder.spare(&spot);
        }
        Ok((recorder, spot))
    }

    fn open(&mut self, trap: &mut Trap<'_>, at: At, flags: i32) -> Handled {
        let has = |flag: i32| flags & flag == flag;
        let exclusive = has(libc::O_CREAT | libc::O_EXCL);
        let last = if exclusive {
            Last::Entry
        } else if has(libc::O_NOFOLLOW) {
            Last::NoFollow
        } else {
            Last::Follow
        };
        if has(libc::O_PATH) || has(libc::O_DIRECTORY) {
            return Err(PASS);
        }
        let target = self.target(trap, At { last, ..at })?;
        let writes = flags & (libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) != 0;
        let Some(found) = target.found.filter(|_| writes && !exclusive) else {
            return if has(libc::O_CREAT) { self.create(trap, &target) } else { Err(PASS) };
        };
        if found.file_type() == BLOCK_DEVICE {
            return Err(Stop::Reply(
                self.gap(trap, &format!("opened the disk {} for writing", target.path.display())),
            ));
        }
        // touch opens a file only to date it, and copying a huge one for that would be absurd.
        if has(libc::O_NOCTTY | libc::O_NONBLOCK)
            && !has(libc::O_TRUNC)
            && trap.caller.is_system_tool("touch")
        {
            return self.alter(trap, &target).map(drop);
        }
        let how = match () {
            () if has(libc::O_TRUNC) => Write::Truncate,
            () if has(libc::O_APPEND) && !has(libc::O_RDWR) => Write::Append,
            () => Write::InPlace,
        };
        self.write(trap, &target, how)?;
        // Another process may be deleting it this instant, in which case this call makes it anew.
        if has(libc::O_CREAT) { self.create(trap, &target).or(Ok(())) } else { Ok(()) }
    }

    fn create(&mut self, trap: &mut Trap<'_>, target: &Target) -> Handled {
        if target.found.is_some() {
            let recorder = self.operations[trap.operation].open_recorder();
            recorder.filter(|recorder| recorder.is_vacating(&target.path)).ok_or(PASS)?;
        }
        self.admit(trap, target)?;
        let (recorder, spot) = self.spot(trap, target)?;
        recorder.touch(&spot, Touch::Fill);
        Ok(())
    }

    fn write(&mut self, trap: &mut Trap<'_>, target: &Target, how: Write) -> Handled {
        let found = target.found.filter(Stat::is_file).ok_or(PASS)?;
        self.admit(trap, target)?;
        // In a user namespace a caller can overrule the mode of its owner's files, and no others'.
        if !found.is_mine() && !disk::is_writable(&target.path) {
            return Err(PASS);
        }
        let (_, spot) = self.spot(trap, target)?;
        if how != Write::Append {
            self.pass_tripwire(trap, &spot)?;
        }
        let may_swap =
            how == Write::Truncate && shortcuts::is_worth_swapping(&found) && self.may_act_for(trap, target);
        let recorder = self.operations[trap.operation].open_recorder().ok_or(PASS)?;
        if may_swap && shortcuts::swap_inode(recorder, &spot)? {
            return Ok(());
        }
        match recorder.prepare_copy(&spot, how == Write::Append)? {
            Some(job) if job.length >= SLOW_COPY => {
                self.copies.start(recorder.id(), job, trap.notification)?;
                return Err(Stop::Later);
            }
            Some(job) => recorder.copied(job.node, job.run()?),
            None => {}
        }
        Ok(())
    }

    /// Returns whether the file is older than the operation.
    fn alter(&mut self, trap: &mut Trap<'_>, target: &Target) -> Handled<bool> {
        target.found.ok_or(PASS)?;
        self.admit(trap, target)?;
        let (recorder, spot) = self.spot(trap, target)?;
        recorder.save_meta(&spot);
        Ok(spot.holds_old())
    }

    fn remove(&mut self, trap: &mut Trap<'_>, at: At, flags: i32) -> Handled {
        let target = self.target(trap, at)?;
        let found = target
            .found
            .filter(|found| flags == if found.is_dir() { libc::AT_REMOVEDIR } else { 0 })
            .ok_or(PASS)?;
        // A sweep such as `git clean -x` would succeed if guard had put no trash in its way.
        if crate::places::in_trash(&target.path) {
            self.tell_once(
                trap,
                "kept guard's trash, which commands cannot delete; `guard trash empty` does that",
            );
            return Err(Stop::Reply(Reply::Return(0)));
        }
        self.admit(trap, &target)?;
        let (_, spot) = self.spot(trap, &target)?;
        if spot.holds_old() && !found.is_mine() && !may_change_entry(&target.path) {
            return Err(PASS);
        }
        self.pass_tripwire(trap, &spot)?;
        let may_move = spot.holds_old() && !found.is_dir() && self.may_act_for(trap, &target);
        let recorder = self.operations[trap.operation].open_recorder().ok_or(PASS)?;
        // One rename is quicker than a link and an unlink, and the kernel checks it the same way.
        if may_move && recorder.move_to_trash(&spot, false)? {
            return Err(Stop::Reply(Reply::Return(0)));
        }
        Ok(recorder.save_inode(&spot)?)
    }

    fn rename(&mut self, trap: &mut Trap<'_>, from: At, to: At, flags: u32) -> Handled {
        let (from, to) = (self.target(trap, from)?, self.target(trap, to)?);
        let moved = from.found.ok_or(PASS)?;
        self.resolver.forget();
        let exchanges = flags & libc::RENAME_EXCHANGE != 0;
        for (path, real) in [(&from.path, &from.path), (&to.path, &from.path), (&to.path, &to.path)] {
            if self.is_guards_own(path) || (!moved.is_file() && self.holds_guards_own(path, real)) {
                return Err(self.refuse_own(trap, path));
            }
        }
        let (takes_source, takes_target) = (self.admit(trap, &from), self.admit(trap, &to));
        if let Err(stop @ Stop::Reply(Reply::Fail(_))) = takes_source {
            return Err(stop);
        }
        match takes_target {
            // Into a place that is not recorded, so to the journal it is a deletion.
            Err(Stop::Reply(Reply::Continue)) if takes_source.is_ok() && moved.is_dir() => {
                return Err(Stop::Reply(Reply::Fail(libc::EXDEV)));
            }
            Err(Stop::Reply(Reply::Continue)) if takes_source.is_ok() => {
                let (recorder, source) = self.spot(trap, &from)?;
                recorder.save_content(&source, false)?;
                recorder.touch(&source, Touch::Fill);
                return Ok(());
            }
            other => other?,
        }
        let replaces = to.found.is_some() && flags & libc::RENAME_NOREPLACE == 0;
        let (_, target) = self.spot(trap, &to)?;
        if replaces && !to.found.is_some_and(|found| found.is_mine()) && !may_change_entry(&to.path) {
            return Err(PASS);
        }
        if takes_source.is_ok() {
            let (_, source) = self.spot(trap, &from)?;
            self.pass_tripwire(trap, &source)?;
            let recorder = self.operations[trap.operation].open_recorder().ok_or(PASS)?;
            recorder.touch(
                &source,
                if flags & !libc::RENAME_NOREPLACE == 0 { Touch::Vacate } else { Touch::Fill },
            );
            if source.holds_old() || moved.is_dir() {
                self.last_rename = Some((trap.caller.tid, trap.operation, from.path.clone(), moved));
            }
        }
        // Again, since the operation may have been closed in between.
        let target = if takes_source.is_ok() { self.spot(trap, &to)?.1 } else { target };
        if replaces {
            self.pass_tripwire(trap, &target)?;
        }
        let recorder = self.operations[trap.operation].open_recorder().ok_or(PASS)?;
        if replaces && !exchanges {
            recorder.save_inode(&target)?;
        }
        recorder.touch(&target, Touch::Fill);
        Ok(())
    }

    fn link(&mut self, trap: &mut Trap<'_>, from: At, to: At) -> Handled {
        let to = self.target(trap, to)?;
        // Without a name, as after O_TMPFILE, the source is new.
        if let Some(from) =
            self.target(trap, from).ok().filter(|from| from.found.is_some() && !from.is_nameless)
        {
            if self.is_guards_own(&from.path) {
                return Err(self.refuse_own(trap, &from.path));
            }
            if to.found.is_none() && self.admit(trap, &to).is_ok() {
                self.spot(trap, &from)?;
            }
        }
        self.create(trap, &to)
    }
}

/// False where the kernel will refuse anyway, so that there is nothing to save.
fn may_change_entry(path: &Path) -> bool {
    let is_mine = |folder: &Path| disk::lstat(folder).ok().flatten().is_some_and(|stat| stat.is_mine());
    path.parent().is_some_and(|folder| disk::is_writable(folder) || is_mine(folder))
}
