//! Calls that add, remove or move a name in a folder.

use std::path::Path;

use super::changes::{Handled, PASS, Stop};
use super::failure::Unresolved;
use super::resolve::Target;
use super::{Monitor, Trap};
use crate::disk;
use crate::platform::calls::At;
use crate::platform::seccomp::Reply;
use crate::store::Touch;

impl Monitor<'_> {
    pub(super) fn create(&mut self, trap: &mut Trap<'_>, target: &Target) -> Handled {
        if target.found.is_some() {
            let recorder = self.operations[trap.operation].open_recorder();
            let known = recorder.zip(target.folder()?);
            known.filter(|(recorder, folder)| recorder.is_vacating(folder, &target.path)).ok_or(PASS)?;
        }
        self.admit(trap, target)?;
        let (recorder, spot) = self.spot(trap, target)?;
        trap.record_may_wait = recorder.may_hold_back(&spot);
        recorder.touch(&spot, Touch::Fill);
        Ok(())
    }

    pub(super) fn remove(&mut self, trap: &mut Trap<'_>, at: At, flags: i32) -> Handled {
        let target = self.target(trap, at)?;
        let found = target
            .found
            .filter(|found| flags == if found.is_dir() { libc::AT_REMOVEDIR } else { 0 })
            .ok_or(PASS)?;
        // A sweep such as `git clean -x` would succeed if guard had put no trash in its way.
        if self.is_in_trash(&target.path) {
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
        if found.is_dir() {
            self.resolver.forget();
        }
        let may_move = spot.holds_old() && !found.is_dir() && self.may_act_for(trap, &target);
        let recorder = self.operations[trap.operation].open_recorder().ok_or(PASS)?;
        // The supervisor moves the file to the trash in the caller's place. One rename is quicker than a link and
        // an unlink, and the kernel checks the same permissions.
        if may_move && recorder.move_to_trash(&spot)? {
            recorder.saw_emptied(&spot);
            return Err(Stop::Reply(Reply::Return(0)));
        }
        Ok(recorder.save_inode(&spot)?)
    }

    pub(super) fn rename(&mut self, trap: &mut Trap<'_>, from: At, to: At, flags: u32) -> Handled {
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
            // The target is in a place that is not recorded, so the journal must see a deletion. `EXDEV` makes the
            // caller copy the folder and then delete it.
            Err(Stop::Reply(Reply::Continue)) if takes_source.is_ok() && moved.is_dir() => {
                return Err(Stop::Reply(Reply::Fail(libc::EXDEV)));
            }
            Err(Stop::Reply(Reply::Continue)) if takes_source.is_ok() => {
                let (recorder, source) = self.spot(trap, &from)?;
                recorder.save_content(&source)?;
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
                self.last_rename = Some((trap.caller.tid, from.path.clone(), moved));
            }
        }
        // The target is looked up again, since the operation may have been closed in between.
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

    pub(super) fn link(&mut self, trap: &mut Trap<'_>, from: At, to: At) -> Handled {
        let to = self.target(trap, to)?;
        // A source with no name, as after `O_TMPFILE`, is a new file.
        let from = match self.target(trap, from) {
            Err(failure @ Stop::Unresolved(Unresolved::Failed(_) | Unresolved::NoFolder(_))) => {
                return Err(failure);
            }
            from => from.ok(),
        };
        if let Some(from) = from.filter(|from| from.found.is_some() && !from.is_nameless) {
            if self.is_guards_own(&from.path) {
                return Err(self.refuse_own(trap, &from.path));
            }
            if to.found.is_none() && self.admit(trap, &to).is_ok() {
                self.spot(trap, &from)?;
            }
        }
        self.create(trap, &to)?;
        // The record is written at once, so that after a crash a new name for an old file is not mistaken for a
        // new file.
        trap.record_may_wait = false;
        Ok(())
    }
}

/// Returns false if the kernel will refuse the change anyway, so that there is nothing to save.
fn may_change_entry(path: &Path) -> bool {
    let is_anothers = |folder: &Path| matches!(disk::lstat(folder), Ok(Some(stat)) if !stat.is_mine());
    !path.parent().is_some_and(|folder| disk::refuses_writing(folder) && is_anothers(folder))
}
