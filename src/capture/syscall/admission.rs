//! Decides whether a change may happen at all, given guard's own files, the sandbox and the *tripwires*, which are the
//! policy's checks on what a running command does.

use std::path::Path;

use super::operations::ProcessView;
use super::outcome::{Handled, PASS, Stop};
use super::resolve::Target;
use super::trap::Trap;
use crate::capture::Role;
use crate::disk::places::is_within;
use crate::platform::seccomp::Reply;
use crate::policy::Reason;
use crate::store::ChangeTarget;
use crate::store::trash::outside;

/// Returns `Ok` if the change to `target` is permitted and must be recorded. Otherwise returns the system call's reply,
/// which refuses a change to guard's own files or outside the sandbox, and lets a change that needs no recording go
/// ahead.
pub fn admit(trap: &mut Trap<'_>, target: &Target) -> Handled {
    let path = &target.path;
    if target.is_nameless {
        return Ok(());
    }
    if is_guards_own(trap, path) {
        return Err(refuse_own(trap, path));
    }
    if is_shell_keeping_history(trap, path) {
        return Err(PASS);
    }
    let is_agents_state = || trap.settings.agent.is_some_and(|agent| agent.owns(path));
    let is_scratch = trap.settings.sandbox.scratch.as_ref().is_some_and(|scratch| path.starts_with(scratch));
    let is_forbidden =
        trap.settings.sandbox.writable.as_ref().is_some_and(|writable| !writable.contains(path));
    match is_scratch || (trap.operations[trap.operation].is_agents_own_work() && is_agents_state()) {
        true => Err(PASS),
        false if is_forbidden => Err(Stop::Reply(Reply::Fail(libc::EACCES))),
        false => Ok(()),
    }
}

/// Returns whether the user's interactive shell is writing its history file. It may do so while a typed command runs,
/// but the write is not that command's change.
fn is_shell_keeping_history(trap: &Trap<'_>, path: &Path) -> bool {
    trap.program.is_some_and(|shell| shell.tid == trap.caller.tid)
        && trap.settings.agent.is_some_and(|agent| agent.is_shell_history(path))
}

/// Returns whether `path` lies in guard's store, its config folder or one of its trash folders.
pub fn is_guards_own(trap: &Trap<'_>, path: &Path) -> bool {
    let places = &trap.settings.config.places;
    is_within(path, &places.store) || is_within(path, &places.config_dir) || is_in_trash(trap, path)
}

/// Returns whether the path lies in a trash that guard made outside the store. A copy of such a trash, as `cp -r` of
/// the project makes, is an ordinary folder.
pub fn is_in_trash(trap: &Trap<'_>, path: &Path) -> bool {
    let Some(root) = outside::root_of(path) else { return false };
    let is_being_made = || trap.operations.all().iter().any(|command| command.is_creating(root));
    outside::is_original(root).unwrap_or_else(|| root.is_dir() && !is_being_made())
}

/// Returns whether the folder that is now at `real` would contain guard's store or config if it were at `path`. For a
/// folder that is not being moved, pass the same path twice.
pub fn holds_guards_own(trap: &Trap<'_>, path: &Path, real: &Path) -> bool {
    let places = &trap.settings.config.places;
    let inside =
        [&places.store, &places.config_dir].into_iter().filter_map(|own| own.strip_prefix(path).ok());
    inside.map(|rest| real.join(rest)).any(|own| own.symlink_metadata().is_ok())
}

/// Tells the user that `path` is one of guard's own files, and returns the reply that fails the system call.
pub fn refuse_own(trap: &mut Trap<'_>, path: &Path) -> Stop {
    let shown = path.ancestors().take_while(|up| is_guards_own(trap, up)).last().unwrap_or(path);
    let shown = trap.settings.config.places.show(shown);
    trap.tell_once(&format!(
        "refused a change to {shown}: guard's store, trash and config are read-only to commands"
    ));
    Stop::Reply(Reply::Fail(libc::EPERM))
}

/// Fails the system call if it would destroy an existing file, unless the command's preview showed the loss, the policy
/// finds it harmless, or the user agrees when asked.
pub fn pass_tripwire(trap: &mut Trap<'_>, change_target: &ChangeTarget<'_>) -> Handled {
    let is_named = change_target.holds_old() && !change_target.is_nameless;
    let Some(reason) = is_named.then(|| objection_to_destroying(trap, change_target.path)).flatten() else {
        return Ok(());
    };
    if trap.settings.agent.is_some_and(|agent| agent.owns(change_target.path)) {
        return Ok(());
    }
    let command = &mut trap.operations[trap.operation];
    let scope = command.tripwires.scope(change_target.path);
    let known = command.answers.iter().find(|(answered, _)| answered == scope).map(|(_, allowed)| *allowed);
    let allowed = known.unwrap_or_else(|| trap.front.ask(change_target.path, &reason));
    // A refusal is not remembered for the agent's own edits, because an agent runs for hours and the user may run
    // `guard approve` meanwhile.
    if known.is_none() && (allowed || !command.is_agents_own_work()) {
        command.answers.push((scope.into(), allowed));
    }
    if known.is_none() && !allowed && (trap.settings.role == Role::Agent || !trap.front.is_listening()) {
        let path = trap.settings.config.places.show(change_target.path);
        trap.tell(&format!(
            "refused to destroy {path}: {}; a person can allow it with `guard approve`",
            reason.message
        ));
    }
    if allowed { Ok(()) } else { Err(Stop::Reply(Reply::Fail(libc::EPERM))) }
}

/// Returns the reason why a tripwire objects to destroying `path`, if one does.
///
/// The tripwires know the workspace by the path that it had when guard started. If the workspace has been renamed
/// since, a path inside it is therefore judged by its old path.
pub fn objection_to_destroying(trap: &Trap<'_>, path: &Path) -> Option<Reason> {
    let (config, tripwires) = (trap.settings.config, &trap.operations[trap.operation].tripwires);
    let objection = tripwires.on_destroy(path);
    // Finding the workspace's current path takes system calls, so it is skipped where a rename could not change the
    // answer.
    if objection.is_none() && (config.protected_paths.is_empty() || tripwires.is_announced(path)) {
        return None;
    }
    let renamed = trap.operations.view.workspace().filter(|now| *now != config.places.workspace);
    match renamed.and_then(|now| path.strip_prefix(now).ok()) {
        Some(inside) => tripwires.on_destroy(&config.places.workspace.join(inside)),
        None => objection,
    }
}
