//! Shortcuts in which the supervisor destroys a file or a tree on the command's behalf by moving it to the trash. That
//! is far quicker than copying a huge file, or than trapping one system call for each file of a tree.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};
use std::{fs, io};

use super::resolve::Target;
use super::state::ChangeState;
use super::trap::Trap;
use super::{admission, lookup, open_files};
use crate::disk::meta::{self, Patch};
use crate::disk::{self, Stat, clock, content, mounts};
use crate::error::OrLog;
use crate::platform::calls::LastSymlink;
use crate::store::{ChangeTarget, Recorder, Threshold, Touch};

/// The fewest entries for which `rm -r` of a tree is done in one rename. A smaller tree is left to `rm`, which is quick
/// enough and closer to what happens without guard.
const BIG_TREE: usize = 100;

/// The longest argument list of `rm`, in bytes, for which trees are moved to the trash before `rm` starts. `execve`
/// always accepts this much, so `rm` is sure to start.
const LONGEST_ARGUMENTS: usize = 64 << 10;

/// Returns whether a file that is about to be truncated should be replaced by an empty file instead of being copied.
pub fn is_worth_swapping(file: &Stat) -> bool {
    file.size >= Threshold::Swap.bytes()
        && file.links == 1
        && file.mode & (libc::S_ISUID | libc::S_ISGID) == 0
}

/// Moves a big file to the trash before it is truncated, and puts an empty file with the same metadata in its place.
/// Returns false, and changes nothing, if the swap could be noticed or is not possible.
pub fn swap_inode(recorder: &mut Recorder, change_target: &ChangeTarget<'_>) -> io::Result<bool> {
    let (Some(old), Some(folder)) = (change_target.found, change_target.path.parent()) else {
        return Ok(false);
    };
    if !recorder.log.is_pristine(change_target) {
        return Ok(false);
    }
    // If another process has the file open, it must see the truncation, so the file is copied instead.
    let lease = content::open(change_target.path).ok().filter(crate::platform::files::take_lease);
    if lease.is_none() || !disk::is_writable(change_target.path) || !disk::is_writable(folder) {
        return Ok(false);
    }
    let Some(replacement) = recorder.saver().scratch_near(change_target)? else { return Ok(false) };
    let xattrs = meta::xattrs(change_target.path);
    let made = content::create_private(&replacement)
        .and_then(|_| Patch::all_of(&old, Some(&xattrs)).apply(&replacement));
    let is_alike = made.is_ok()
        && disk::lstat(&replacement)?.is_some_and(|new| old.looks_like(&Stat { size: old.size, ..new }))
        && meta::xattrs(&replacement) == xattrs;
    let mut swapped = false;
    if is_alike && recorder.saver().link_into_trash(change_target)? {
        recorder.log.touch(change_target, Touch::Fill);
        recorder.flush()?;
        swapped = disk::keeping_mtime(folder, || fs::rename(&replacement, change_target.path)).is_ok();
    }
    // The empty file is left over only if the swap did not happen, so a failure to remove it is the usual case.
    let _ = fs::remove_file(replacement);
    Ok(swapped)
}

/// If `program` is an `rm -r` that is about to start, moves each of its big folders to the trash in one rename.
pub fn remove_trees_at_once(
    state: &mut ChangeState,
    trap: &mut Trap<'_>,
    program: &OsStr,
    argv: &[OsString],
    cwd: &Path,
) {
    let Some((forced, operands)) = recursive_rm(program, argv) else { return };
    // At a terminal and without `-f`, `rm` asks about each read-only file, so it must do the deleting itself.
    let asks = !forced
        && fs::read_link(trap.caller.link_to(0))
            .is_ok_and(|it| it.starts_with("/dev") && it != Path::new("/dev/null"));
    if asks {
        return;
    }
    let mut has_moved_any = false;
    for operand in operands {
        let name = operand.as_bytes();
        let name = OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name));
        let Ok(Some(target)) = state.resolver.resolve(trap.caller, libc::AT_FDCWD, name, LastSymlink::Entry)
        else {
            continue;
        };
        if !target.found.is_some_and(|found| found.is_dir())
            || cwd.starts_with(&target.path)
            || !may_remove_whole(state, trap, &target)
        {
            continue;
        }
        state.resolver.forget();
        let Ok((recorder, change_target)) = lookup::change_target(trap, &target) else { continue };
        let is_moved = recorder.saver().move_to_trash(&change_target).unwrap_or(false);
        has_moved_any |= is_moved;
        // Without `-f`, `rm` fails on a missing operand, so an empty folder is left for it to remove.
        if is_moved && !forced {
            recorder.log.touch(&change_target, Touch::Fill);
            recorder.flush().and_then(|()| fs::create_dir(&target.path)).or_log("leave rm a folder");
        }
    }
    if has_moved_any {
        // A later write to a file in the trashed tree is recognised by an mtime after the move. File times advance in
        // ticks of a few milliseconds, so the next tick is awaited.
        clock::await_tick();
    }
}

/// Returns whether the folder is worth moving to the trash in one rename, and whether that has the same effect as `rm
/// -r` would.
fn may_remove_whole(state: &mut ChangeState, trap: &Trap<'_>, target: &Target) -> bool {
    let (path, tripwires) = (&target.path, &trap.operations[trap.operation].tripwires);
    let has_mounts =
        || mounts::own().map_or(true, |all| all.iter().any(|mount| mount.point.starts_with(path)));
    admission::objection_to_destroying(trap, path).is_none()
        && !tripwires.may_protect_inside(path)
        && !admission::is_guards_own(trap, path)
        && !admission::holds_guards_own(trap, path, path)
        && state.may_act_for(trap, target)
        && is_big_and_removable(path)
        && !has_mounts()
// An undo keeps what a program writes to a deleted file, but only if the file was deleted by itself and not with a
// whole tree.
&& !open_files::is_any_written_below(path)
        && trap.settings.listener.get().is_some_and(|listener| listener.is_waiting(trap.notification.id))
}

/// Recognises the system's `rm -r` with no option that would make it ask or print. Returns whether it has `-f`,
/// and its operands.
fn recursive_rm<'a>(program: &OsStr, argv: &'a [OsString]) -> Option<(bool, &'a [OsString])> {
    let (name, arguments) = argv.split_first()?;
    let is_rm = (program == "/bin/rm" || program == "/usr/bin/rm") && Path::new(name).ends_with("rm");
    (is_rm && arguments.iter().map(|argument| argument.len() + 9).sum::<usize>() < LONGEST_ARGUMENTS)
        .then_some(())?;
    let (mut recursive, mut forced, mut operands) = (false, false, arguments);
    while let [option, rest @ ..] = operands {
        match option.as_bytes() {
            b"--" => {
                operands = rest;
                break;
            }
            b"--recursive" => recursive = true,
            b"--force" => forced = true,
            [b'-', letters @ ..]
                if !letters.is_empty() && letters.iter().all(|letter| b"rRf".contains(letter)) =>
            {
                recursive |= letters.iter().any(|letter| *letter != b'f');
                forced |= letters.contains(&b'f');
            }
            _ => break,
        }
        operands = rest;
    }
    // An option after the operands may change what `rm` does, and `a/../b` no longer resolves once `a` has been moved
    // away.
    let is_plain = |operand: &OsString| {
        let mut parts = Path::new(operand).components().skip_while(|part| *part == Component::ParentDir);
        !operand.as_bytes().starts_with(b"-") && parts.all(|part| part != Component::ParentDir)
    };
    (recursive && operands.iter().all(is_plain)).then_some((forced, operands))
}

/// Returns whether the tree has at least [`BIG_TREE`] entries and `rm` could delete all of them. Root may delete
/// anything, so for root the walk stops as soon as the tree proves big.
fn is_big_and_removable(tree: &Path) -> bool {
    let is_root = rustix::process::geteuid().is_root();
    let mut entries = 0;
    let mut folders = vec![tree.to_owned()];
    while let Some(folder) = folders.pop() {
        let Ok(stat) = fs::symlink_metadata(&folder).map(Stat::from) else { return false };
        let may_empty = is_root || (stat.is_mine() && stat.mode & 0o700 == 0o700);
        if !may_empty {
            return false;
        }
        // A folder's link count is two plus the number of its subfolders, so with a count of two there are no
        // subfolders to check.
        let is_known = |entries| entries >= BIG_TREE && (is_root || stat.links == 2);
        if is_known(entries) {
            continue;
        }
        let Ok(listing) = fs::read_dir(&folder) else { return false };
        for entry in listing.flatten() {
            entries += 1;
            folders.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
            match is_known(entries) {
                true if is_root => return true,
                true => break,
                false => {}
            }
        }
    }
    entries >= BIG_TREE
}
