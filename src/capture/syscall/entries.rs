//! Calls that add, remove or move a name in a folder.

use std::path::Path;

use super::failure::Unresolved;
use super::outcome::{Handled, PASS, Stop};
use super::resolve::Target;
use super::state::ChangeState;
use super::trap::Trap;
use super::{admission, lookup};
use crate::disk;
use crate::platform::calls::PathArgument;
use crate::platform::seccomp::Reply;
use crate::store::Touch;

pub fn create(trap: &mut Trap<'_>, target: &Target) -> Handled {
    if target.found.is_some() {
        let recorder = trap.operations[trap.operation].open_recorder();
        let known = recorder.zip(target.folder()?);
        known.filter(|(recorder, folder)| recorder.log.is_vacating(folder, &target.path)).ok_or(PASS)?;
    }
    admission::admit(trap, target)?;
    let (recorder, change_target) = lookup::change_target(trap, target)?;
    let may_wait = recorder.log.may_delay_flush(&change_target);
    recorder.log.touch(&change_target, Touch::Fill);
    trap.record_may_wait = may_wait;
    Ok(())
}

pub fn remove(state: &mut ChangeState, trap: &mut Trap<'_>, at: PathArgument, flags: i32) -> Handled {
    let target = state.target(trap, at)?;
    let found = target
        .found
        .filter(|found| flags == if found.is_dir() { libc::AT_REMOVEDIR } else { 0 })
        .ok_or(PASS)?;
    // A sweep such as `git clean -x` would succeed if guard had put no trash in its way.
    if admission::is_in_trash(trap, &target.path) {
        trap.tell_once("kept guard's trash, which commands cannot delete; `guard trash empty` does that");
        return Err(Stop::Reply(Reply::Return(0)));
    }
    admission::admit(trap, &target)?;
    let (_, change_target) = lookup::change_target(trap, &target)?;
    if change_target.holds_old() && !found.is_mine() && !may_change_entry(&target.path) {
        return Err(PASS);
    }
    admission::pass_tripwire(trap, &change_target)?;
    if found.is_dir() {
        state.resolver.forget();
    }
    let may_move = change_target.holds_old() && !found.is_dir() && state.may_act_for(trap, &target);
    let recorder = trap.operations[trap.operation].open_recorder().ok_or(PASS)?;
    // The supervisor moves the file to the trash in the caller's place. One rename is quicker than a link and
    // an unlink, and the kernel checks the same permissions.
    if may_move && recorder.saver().move_to_trash(&change_target)? {
        recorder.log.mark_emptied(&change_target);
        return Err(Stop::Reply(Reply::Return(0)));
    }
    Ok(recorder.saver().save_inode(&change_target)?)
}

pub fn rename(
    state: &mut ChangeState,
    trap: &mut Trap<'_>,
    from: PathArgument,
    to: PathArgument,
    flags: u32,
) -> Handled {
    let (from, to) = (state.target(trap, from)?, state.target(trap, to)?);
    let moved = from.found.ok_or(PASS)?;
    state.resolver.forget();
    let exchanges = flags & libc::RENAME_EXCHANGE != 0;
    for (path, real) in [(&from.path, &from.path), (&to.path, &from.path), (&to.path, &to.path)] {
        if admission::is_guards_own(trap, path)
            || (!moved.is_file() && admission::holds_guards_own(trap, path, real))
        {
            return Err(admission::refuse_own(trap, path));
        }
    }
    let (takes_source, takes_target) = (admission::admit(trap, &from), admission::admit(trap, &to));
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
            let (recorder, source) = lookup::change_target(trap, &from)?;
            recorder.saver().save_content(&source)?;
            recorder.log.touch(&source, Touch::Fill);
            return Ok(());
        }
        other => other?,
    }
    let replaces = to.found.is_some() && flags & libc::RENAME_NOREPLACE == 0;
    let (_, target) = lookup::change_target(trap, &to)?;
    if replaces && !to.found.is_some_and(|found| found.is_mine()) && !may_change_entry(&to.path) {
        return Err(PASS);
    }
    if takes_source.is_ok() {
        let (_, source) = lookup::change_target(trap, &from)?;
        admission::pass_tripwire(trap, &source)?;
        let recorder = trap.operations[trap.operation].open_recorder().ok_or(PASS)?;
        recorder
            .log
            .touch(&source, if flags & !libc::RENAME_NOREPLACE == 0 { Touch::Vacate } else { Touch::Fill });
        if source.holds_old() || moved.is_dir() {
            state.last_rename = Some((trap.caller.tid, from.path.clone(), moved));
        }
    }
    // The target is looked up again, since the operation may have been closed in between.
    let target = if takes_source.is_ok() { lookup::change_target(trap, &to)?.1 } else { target };
    if replaces {
        admission::pass_tripwire(trap, &target)?;
    }
    let recorder = trap.operations[trap.operation].open_recorder().ok_or(PASS)?;
    if replaces && !exchanges {
        recorder.saver().save_inode(&target)?;
    }
    recorder.log.touch(&target, Touch::Fill);
    Ok(())
}

pub fn link(state: &mut ChangeState, trap: &mut Trap<'_>, from: PathArgument, to: PathArgument) -> Handled {
    let to = state.target(trap, to)?;
    // A source with no name, as after `O_TMPFILE`, is a new file.
    let from = match state.target(trap, from) {
        Err(failure @ Stop::Unresolved(Unresolved::Failed(_) | Unresolved::NoFolder(_))) => {
            return Err(failure);
        }
        from => from.ok(),
    };
    if let Some(from) = from.filter(|from| from.found.is_some() && !from.is_nameless) {
        if admission::is_guards_own(trap, &from.path) {
            return Err(admission::refuse_own(trap, &from.path));
        }
        if to.found.is_none() && admission::admit(trap, &to).is_ok() {
            lookup::change_target(trap, &from)?;
        }
    }
    create(trap, &to)?;
    // The record is written at once, so that after a crash a new name for an old file is not mistaken for a
    // new file.
    trap.record_may_wait = false;
    Ok(())
}

/// Returns false if the kernel will refuse the change anyway, so that there is nothing to save.
fn may_change_entry(path: &Path) -> bool {
    let is_anothers = |folder: &Path| matches!(disk::lstat(folder), Ok(Some(stat)) if !stat.is_mine());
    !path.parent().is_some_and(|folder| disk::refuses_writing(folder) && is_anothers(folder))
}
