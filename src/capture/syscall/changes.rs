//! Handles each system call that changes a file: refuses the call, or saves what it would destroy and lets it through.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Instant;

use super::contents::{self, Write};
use super::failure::{Unresolved, unless_own, unreadable};
use super::operations::Handover;
use super::outcome::{Handled, PASS, Stop};
use super::state::ChangeState;
use super::trap::Trap;
use super::{entries, lookup};
use crate::error::describe;
use crate::platform::calls::{FileCall, LastSymlink, PathArgument, WRITING};
use crate::platform::seccomp::Reply;
use crate::store::RecordError;

/// How many times a system call is handled again if another process deletes its file while the file is being saved.
const VANISHING_TRIES: usize = 3;

/// Saves what the call would destroy, and returns the reply. Returns `None` if the call must wait until another thread
/// has copied a large file.
pub fn change(state: &mut ChangeState, trap: &mut Trap<'_>, call: FileCall) -> Option<Reply> {
    let arrived = Instant::now();
    state.changed = Some(arrived);
    let mut handled = save_for(state, trap, call);
    if let Err(Stop::Unsaved(RecordError::ChangedByOthers(path))) = &handled {
        handled = split_at(state, trap, call, &path.clone()).and_then(|()| save_for(state, trap, call));
    }
    // If another process has just deleted the file, a second try finds nothing to save and succeeds. A "not found" that
    // persists is guard's own failure, and fails the call.
    for _ in 0..VANISHING_TRIES {
        if matches!(&handled, Err(Stop::Unsaved(RecordError::Io(error))) if error.kind() == io::ErrorKind::NotFound)
        {
            state.resolver.forget();
            handled = save_for(state, trap, call);
        }
    }
    let command = &mut trap.operations[trap.operation];
    let tag = command.tag;
    let flushed = handled.and_then(|()| match command.open_recorder() {
        Some(recorder) if !trap.may_delay_flush => Ok(recorder.flush()?),
        _ => Ok(()),
    });
    let error = match flushed {
        Ok(()) => {
            trap.operations.view.in_flight.insert(trap.notification, tag, arrived);
            return Some(Reply::Continue);
        }
        Err(Stop::Unresolved(Unresolved::Failed(error))) => error,
        Err(Stop::Reply(reply)) => return Some(reply),
        Err(Stop::Later) => return None,
        Err(Stop::Unresolved(Unresolved::NoFolder(errno))) => return Some(Reply::Fail(errno)),
        Err(Stop::Unresolved(_))
            if trap.settings.sandbox.writable.is_some() && matches!(call, FileCall::Meta(_)) =>
        {
            return Some(Reply::Fail(libc::EACCES));
        }
        Err(Stop::Unresolved(Unresolved::Unreadable)) => {
            return Some(trap.gap("changes files, and does not let guard see which"));
        }
        Err(Stop::Unresolved(Unresolved::OutOfReach)) => {
            return Some(trap.gap("changed a file at a path that guard cannot reach"));
        }
        Err(Stop::Unsaved(error)) => io::Error::from(error),
    };
    log::warn!("refused call {} of {}: {error}", trap.notification.number, trap.caller.name());
    let full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    let hint = if full { "; `guard trash empty` frees space" } else { "" };
    let message = format!(
        "refused a change by {}, because it could not be saved first: {}{hint}",
        trap.caller.name(),
        describe(&error)
    );
    trap.tell_once(&message);
    Some(Reply::Fail(error.raw_os_error().filter(|errno| *errno != libc::ENOENT).unwrap_or(libc::EIO)))
}

/// Closes the command's operation and begins a new one, because an unrelated process has changed `path`. The new
/// operation saves that process's version, and the old one keeps the original.
fn split_at(state: &mut ChangeState, trap: &mut Trap<'_>, call: FileCall, path: &Path) -> Handled {
    // If the call is a rename, its source goes to the new operation too. Writing a temporary file and renaming it over
    // `path`, as editors do, then stays one change.
    let draft = match call {
        FileCall::Rename(from, ..) => Some(state.target(trap, from)?.path).filter(|from| from != path),
        _ => None,
    };
    let command = &trap.operations[trap.operation];
    let (id, is_waited_for) = (command.id.clone(), !command.is_agents_own_work() && command.ended.is_none());
    log::debug!("another process changed {}, so {id} ends here", path.display());
    trap.operations
        .split_with(trap.operation, draft.as_deref().map_or(Handover::Nothing, Handover::Draft))?;
    if is_waited_for {
        let path = trap.settings.config.places.show(path);
        trap.tell(&format!(
            "another process changed {path}; the command's changes up to then are operation {id}"
        ));
    }
    Ok(())
}

/// Passes the system call to the handler for its kind, which saves what the call would destroy.
fn save_for(state: &mut ChangeState, trap: &mut Trap<'_>, call: FileCall) -> Handled {
    match call {
        FileCall::Open(at, flags) => contents::open(state, trap, at, flags),
        FileCall::OpenHow(at, how) => open_how(state, trap, at, how),
        FileCall::Remove(at, flags) => entries::remove(state, trap, at, flags),
        FileCall::Rename(from, to, flags) => entries::rename(state, trap, from, to, flags),
        FileCall::Link(from, to) => entries::link(state, trap, from, to),
        FileCall::Create(at) | FileCall::Mkdir(at) => {
            let target = state.target(trap, at)?;
            let is_agents =
                trap.operations[trap.operation].is_agents_own_work() && matches!(call, FileCall::Mkdir(_));
            if is_agents && trap.settings.agent.is_some_and(|agent| agent.leads_to(&target.path)) {
                return Err(PASS);
            }
            entries::create(trap, &target)
        }
        FileCall::Bind { address, length } => bind(state, trap, address, length),
        FileCall::Rewrite(at) => {
            let target = state.target(trap, at)?;
            contents::write(state, trap, &target, Write::InPlace)
        }
        FileCall::Meta(at) | FileCall::SetFlags(at) => {
            let target = state.target(trap, at)?;
            let is_old = contents::alter(trap, &target)?;
            if is_old && matches!(call, FileCall::SetFlags(_)) {
                let path = trap.settings.config.places.show(&target.path);
                return Err(Stop::Reply(trap.gap(&format!("set the filesystem flags of {path}"))));
            }
            Ok(())
        }
        FileCall::OpenByHandle => Err(Unresolved::OutOfReach.into()),
        _ => Err(PASS),
    }
}

/// Handles `openat2`, whose flags are in a `struct open_how` at the address `how` in the caller's memory.
fn open_how(state: &mut ChangeState, trap: &mut Trap<'_>, at: PathArgument, how: u64) -> Handled {
    const RESOLVE_IN_ROOT: u8 = 0x10;
    // The struct has three 64-bit fields: `flags`, `mode` and `resolve`.
    let mut fields = [0; 24];
    trap.caller.read(how, &mut fields).map(Some).or_else(unreadable)?.ok_or(PASS)?;
    let flags = i32::from_ne_bytes([fields[0], fields[1], fields[2], fields[3]]);
    // With `RESOLVE_IN_ROOT`, an absolute path starts at the descriptor, so its leading slashes are skipped.
    let slashes = if fields[16] & RESOLVE_IN_ROOT == 0 {
        0
    } else {
        lookup::text(trap, at)?.as_bytes().iter().take_while(|byte| **byte == b'/').count()
    };
    if flags as u32 & WRITING == 0 {
        return Err(PASS);
    }
    contents::open(state, trap, PathArgument { path: at.path + slashes as u64, ..at }, flags)
}

/// Handles `bind`, which creates a file if its address is the path of a Unix socket.
fn bind(state: &mut ChangeState, trap: &mut Trap<'_>, address: u64, length: u64) -> Handled {
    // A `sockaddr_un` has two bytes for the address family, and then the path.
    let mut socket = [0; size_of::<libc::sockaddr_un>()];
    let length = (length as usize).clamp(2, socket.len());
    let socket = &mut socket[..length];
    unless_own(trap.caller.read(address, socket))?.ok_or(PASS)?;
    let name = socket[2..].split(|byte| *byte == 0).next().unwrap_or_default();
    if i32::from(u16::from_ne_bytes([socket[0], socket[1]])) != libc::AF_UNIX || name.is_empty() {
        return Err(PASS);
    }
    let target =
        state.resolver.resolve(trap.caller, libc::AT_FDCWD, OsStr::from_bytes(name), LastSymlink::Entry)?;
    entries::create(trap, &target.ok_or(PASS)?)
}
