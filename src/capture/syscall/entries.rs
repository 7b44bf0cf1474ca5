//! Handles the system calls that add, remove or rename a directory entry.

use std::path::Path;
use std::{fs, io};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::failure::Unresolved;
use super::outcome::{Handled, PASS, Stop};
use super::resolve::Target;
use super::state::{ChangeState, Rename};
use super::trap::Trap;
use super::{admission, lookup};
use crate::disk::{self, git};
use crate::platform::calls::PathArgument;
use crate::platform::seccomp::Reply;
use crate::store::Touch;

/// Handles a system call that creates `target`, such as `mkdir` or an `open` with `O_CREAT`.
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
    trap.may_delay_flush = may_wait;
    Ok(())
}

/// Handles `unlink` and `rmdir`, and saves the file that is deleted.
pub fn remove(state: &mut ChangeState, trap: &mut Trap<'_>, at: PathArgument, flags: i32) -> Handled {
    let target = state.target(trap, at)?;
    let found = target
        .found
        .filter(|found| flags == if found.is_dir() { libc::AT_REMOVEDIR } else { 0 })
        .ok_or(PASS)?;
    // Deleting from a trash inside the project is skipped and reported as done, so that `git clean -x` succeeds as it
    // would without guard.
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
    let may_act = change_target.holds_old() && state.may_act_for(trap, &target);
    let recorder = trap.operations[trap.operation].open_recorder().ok_or(PASS)?;
    // The supervisor moves the file to the trash in the caller's place. One rename is quicker than a link and
    // an unlink, and the kernel checks the same permissions.
    if may_act && !found.is_dir() && recorder.saver().move_to_trash(&change_target)? {
        recorder.log.mark_emptied(&change_target);
        return Err(Stop::Reply(Reply::Return(0)));
    }
    recorder.saver().save_inode(&change_target)?;
    // The supervisor removes a folder itself too, so that the removal is ordered before whatever a command under a
    // second guard then creates at the path.
    if may_act && found.is_dir() {
        recorder.flush()?;
        let reply = match fs::remove_dir(&target.path) {
            Ok(()) => Reply::Return(0),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Reply::Fail(libc::ENOENT),
            Err(_) => return Ok(()),
        };
        recorder.log.mark_emptied(&change_target);
        return Err(Stop::Reply(reply));
    }
    Ok(())
}

/// Handles `rename`, and saves any file that it replaces.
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
    let (source_admitted, target_admitted) = (admission::admit(trap, &from), admission::admit(trap, &to));
    if let Err(stop @ Stop::Reply(Reply::Fail(_))) = source_admitted {
        return Err(stop);
    }
    match target_admitted {
        // The folder is moving to a place that is not recorded, such as a sandbox's scratch folder, so the log must see
        // it as deleted. `EXDEV` makes `mv` copy the folder and then delete it file by file.
        Err(Stop::Reply(Reply::Continue)) if source_admitted.is_ok() && moved.is_dir() => {
            return Err(Stop::Reply(Reply::Fail(libc::EXDEV)));
        }
        Err(Stop::Reply(Reply::Continue)) if source_admitted.is_ok() => {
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

    if source_admitted.is_ok() {
        let (_, source) = lookup::change_target(trap, &from)?;
        admission::pass_tripwire(trap, &source)?;
        let recorder = trap.operations[trap.operation].open_recorder().ok_or(PASS)?;
        recorder
            .log
            .touch(&source, if flags & !libc::RENAME_NOREPLACE == 0 { Touch::Vacate } else { Touch::Fill });

        if source.holds_old() || moved.is_dir() {
            state.last_rename = Some(Rename { caller: trap.caller, source: from.path.clone(), moved });
        }
    }
    // The rename's target is looked up again, since looking up the source may have closed the operation and begun a new
    // one.
    let target = if source_admitted.is_ok() { lookup::change_target(trap, &to)?.1 } else { target };
    if replaces {
        admission::pass_tripwire(trap, &target)?;
    }
    let recorder = trap.operations[trap.operation].open_recorder().ok_or(PASS)?;
    if replaces && !exchanges {
        recorder.saver().save_inode(&target)?;
    }
    recorder.log.touch(&target, Touch::Fill);

    if source_admitted.is_ok() && rename_for_caller(state, trap, &from, &to, flags)? {
        return Err(Stop::Reply(Reply::Return(0)));
    }
    Ok(())
}

/// Carries out a rename in the caller's place, and records its outcome at once. Returns false, and leaves the rename to
/// the kernel, if the supervisor cannot do exactly what the caller would.
///
/// The outcome of a call that the kernel carries out is recorded some milliseconds later. If another process, such as a
/// command under a second guard, moved or deleted the file in between, the log would lose track of the file.
fn rename_for_caller(
    state: &mut ChangeState,
    trap: &mut Trap<'_>,
    from: &Target,
    to: &Target,
    flags: u32,
) -> Handled<bool> {
    let tag = trap.operations[trap.operation].tag;
    let is_possible = flags & !libc::RENAME_NOREPLACE == 0
        // Renames inside `.git` are left to the kernel. An editor may refresh git's index just after a command has
        // replaced it, and an outcome that was recorded at once would make that refresh look like a later edit.
        && git::name_in_git_folder(&to.path).is_none()
        // If a signal could restart the call, its second attempt would find the source gone.
        && trap.settings.listener.get().is_some_and(|listener| listener.shields_from_signals)
        && state.may_act_for(trap, from)
        && state.may_act_for(trap, to)
        && trap.operations.view.in_flight.oldest(tag).is_none();
    let Some(recorder) = trap.operations[trap.operation].open_recorder().filter(|_| is_possible) else {
        return Ok(false);
    };
    let source = recorder.log.target(from.folder.as_ref(), &from.path, from.found)?;
    let destination = recorder.log.target(to.folder.as_ref(), &to.path, to.found)?;
    recorder.flush()?;
    if renameat_with(CWD, &from.path, CWD, &to.path, RenameFlags::from_bits_retain(flags)).is_err() {
        return Ok(false);
    }
    state.last_rename = None;
    recorder.log.mark_renamed(&source, &destination);
    Ok(true)
}

/// Handles `link`, which gives the file at `from` another hard link at `to`.
pub fn link(state: &mut ChangeState, trap: &mut Trap<'_>, from: PathArgument, to: PathArgument) -> Handled {
    let to = state.target(trap, to)?;
    // A source with no name, such as a file opened with `O_TMPFILE`, counts as a new file and needs no lookup.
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
    // The log is flushed at once, so that after a crash a new hard link to an old file is not mistaken for a new file.
    trap.may_delay_flush = false;
    Ok(())
}

/// Returns whether the kernel may allow deleting or replacing `path`. It will not in another user's read-only folder,
/// and nothing needs saving then.
fn may_change_entry(path: &Path) -> bool {
    let is_anothers = |folder: &Path| matches!(disk::lstat(folder), Ok(Some(stat)) if !stat.is_mine());
    !path.parent().is_some_and(|folder| disk::refuses_writing(folder) && is_anothers(folder))
}
