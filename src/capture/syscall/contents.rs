//! Handles the system calls that change a file's content or its metadata.

use super::outcome::{Handled, PASS, Stop};
use super::resolve::Target;
use super::state::ChangeState;
use super::trap::Trap;
use super::{admission, entries, lookup, shortcuts};
use crate::disk::{self, Stat};
use crate::platform::calls::{LastSymlink, PathArgument};
use crate::platform::seccomp::Reply;
use crate::store::{Involvement, Threshold};

/// How a call writes to a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Write {
    Append,
    InPlace,
    Truncate,
}

/// Handles an `open` with these `flags`, which may create the file, truncate it or allow writing to it.
pub fn open(state: &mut ChangeState, trap: &mut Trap<'_>, at: PathArgument, flags: i32) -> Handled {
    let has = |flag: i32| flags & flag == flag;
    let exclusive = has(libc::O_CREAT | libc::O_EXCL);
    let last = if exclusive {
        LastSymlink::Entry
    } else if has(libc::O_NOFOLLOW) {
        LastSymlink::NoFollow
    } else {
        LastSymlink::Follow
    };
    if has(libc::O_PATH) || has(libc::O_DIRECTORY) {
        return Err(PASS);
    }
    let target = state.target(trap, PathArgument { last, ..at })?;
    let writes = flags & (libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC) != 0;
    let (Some(found), true) = (target.found, writes && !exclusive) else {
        return if has(libc::O_CREAT) { entries::create(trap, &target) } else { Err(PASS) };
    };
    if found.file_type() == libc::S_IFBLK {
        return Err(Stop::Reply(trap.gap(&format!("opened the disk {} for writing", target.path.display()))));
    }
    // `touch` opens a file for writing only to set its time, so the content is not saved.
    if has(libc::O_NOCTTY | libc::O_NONBLOCK) && !has(libc::O_TRUNC) && trap.caller.is_system_tool("touch") {
        return alter(trap, &target).map(drop);
    }
    let how = match () {
        () if has(libc::O_TRUNC) => Write::Truncate,
        () if has(libc::O_APPEND) && !has(libc::O_RDWR) => Write::Append,
        () => Write::InPlace,
    };
    write(state, trap, &target, how)?;
    // Another process may be deleting the file right now, in which case this call creates it again.
    if has(libc::O_CREAT) { entries::create(trap, &target).or(Ok(())) } else { Ok(()) }
}

/// Saves the content of a file that is about to be written to.
pub fn write(state: &mut ChangeState, trap: &mut Trap<'_>, target: &Target, how: Write) -> Handled {
    let found = target.found.filter(Stat::is_file).ok_or(PASS)?;
    admission::admit(trap, target)?;
    // A write to another user's read-only file will fail. The user's own files are saved anyway, since a
    // caller in a user namespace can override their modes.
    if !found.is_mine() && disk::refuses_writing(&target.path) {
        return Err(PASS);
    }
    let may_swap =
        how == Write::Truncate && shortcuts::is_worth_swapping(&found) && state.may_act_for(trap, target);
    trap.involvement = if may_swap { Involvement::More } else { Involvement::Writes };
    let (_, change_target) = lookup::change_target(trap, target)?;
    if how != Write::Append {
        admission::pass_tripwire(trap, &change_target)?;
    }
    let recorder = trap.operations[trap.operation].open_recorder().ok_or(PASS)?;
    if may_swap && shortcuts::swap_inode(recorder, &change_target)? {
        log::debug!("swapped {} for an empty file, since it is big", target.path.display());
        return Ok(());
    }
    let change_target = recorder.log.stamp(change_target);
    match recorder.saver().prepare_copy(&change_target)? {
        Some(job) if job.length >= Threshold::SlowCopy.bytes() => {
            state.copies.start(recorder.id(), job, trap.notification)?;
            return Err(Stop::Later);
        }
        Some(job) => recorder.saver().record_copy(job.node, job.run()?),
        None => {}
    }
    Ok(())
}

/// Saves a file's metadata before it changes, and returns whether the file existed before the operation.
pub fn alter(trap: &mut Trap<'_>, target: &Target) -> Handled<bool> {
    target.found.ok_or(PASS)?;
    // A change to a trash inside the project is skipped and reported as done, so that `chmod -R .` succeeds as it would
    // without guard.
    if admission::is_in_trash(trap, &target.path) {
        return Err(Stop::Reply(Reply::Return(0)));
    }
    admission::admit(trap, target)?;
    let (recorder, change_target) = lookup::change_target(trap, target)?;
    recorder.saver().save_meta(&change_target);
    Ok(change_target.holds_old())
}
