//! Reads a system call's path argument, and finds the file in the write-ahead log of the caller's operation.

use std::ffi::OsString;

use super::failure::unreadable;
use super::outcome::{Handled, PASS};
use super::resolve::Target;
use super::trap::Trap;
use crate::platform::calls::PathArgument;
use crate::store::{ChangeTarget, Recorder};

/// Reads a path argument from the caller's memory.
pub fn text(trap: &Trap<'_>, at: PathArgument) -> Handled<OsString> {
    match at.path {
        0 => Ok(OsString::new()),
        address => trap.caller.path(address).map(Some).or_else(unreadable)?.ok_or(PASS),
    }
}

/// Returns the recorder of the caller's operation, and its entry for `target`. Any other operation that has worked on
/// the same file is closed first.
pub fn change_target<'t, 'p>(
    trap: &'t mut Trap<'_>,
    target: &'p Target,
) -> Handled<(&'t mut Recorder, ChangeTarget<'p>)> {
    log::trace!("{} is about to change {}", trap.caller.name(), target.path.display());
    if trap.operations.may_conflict()
        && !target.is_nameless
        && let Some(folder) = target.folder()?
    {
        trap.operations.close_conflicting(
            trap.operation,
            trap.involvement,
            folder,
            &target.path,
            target.found,
        )?;
    }
    let recorder = trap.operations.for_change(trap.operation)?;
    let change_target = match target.found {
        Some(stat) if target.is_nameless => recorder.log.nameless_target(&target.path, stat).ok_or(PASS)?,
        _ => recorder.log.target(target.folder.as_ref(), &target.path, target.found)?,
    };
    if trap.settings.agent.is_some_and(|agent| agent.owns(&target.path)) {
        recorder.log.mark_agent_state(&change_target);
    }
    Ok((recorder, change_target))
}
