//! Decides whether a change may happen at all, given guard's own files, the sandbox and the tripwires.

use std::path::Path;

use super::changes::{Handled, PASS, Stop};
use super::resolve::Target;
use super::{Monitor, Trap};
use crate::disk::places::is_within;
use crate::platform::seccomp::Reply;
use crate::store::Spot;
use crate::store::trash::outside;

impl Monitor<'_> {
    /// Refuses a change to guard's own files, and lets a change that needs no recording go ahead unsaved.
    pub(super) fn admit(&mut self, trap: &mut Trap<'_>, target: &Target) -> Handled {
        let path = &target.path;
        if target.is_nameless {
            return Ok(());
        }
        if self.is_guards_own(path) {
            return Err(self.refuse_own(trap, path));
        }
        if self.is_shell_keeping_history(trap, path) {
            return Err(PASS);
        }
        let is_agents_state = || self.job.agent.is_some_and(|agent| agent.owns(path));
        let is_scratch = self.job.sandbox.scratch.as_ref().is_some_and(|scratch| path.starts_with(scratch));
        let is_forbidden =
            self.job.sandbox.writable.as_ref().is_some_and(|writable| !writable.contains(path));
        match is_scratch || (self.operations[trap.operation].is_agents() && is_agents_state()) {
            true => Err(PASS),
            false if is_forbidden => Err(Stop::Reply(Reply::Fail(libc::EACCES))),
            false => Ok(()),
        }
    }

    pub(super) fn is_guards_own(&self, path: &Path) -> bool {
        let places = &self.job.config.places;
        is_within(path, &places.store) || is_within(path, &places.config_dir) || self.is_in_trash(path)
    }

    /// Returns whether the path lies in one of guard's trash folders. A copy of one, as `cp -r` of the project
    /// makes, belongs to the command instead.
    pub(super) fn is_in_trash(&self, path: &Path) -> bool {
        let Some(root) = outside::root_of(path) else { return false };
        let is_being_made = || self.operations.all().iter().any(|live| live.is_making(root));
        outside::is_original(root).unwrap_or_else(|| root.is_dir() && !is_being_made())
    }

    /// Whether `real`, if it were at `path`, would hold the store or the config.
    pub(super) fn holds_guards_own(&self, path: &Path, real: &Path) -> bool {
        let places = &self.job.config.places;
        let inside =
            [&places.store, &places.config_dir].into_iter().filter_map(|own| own.strip_prefix(path).ok());
        inside.map(|rest| real.join(rest)).any(|own| own.symlink_metadata().is_ok())
    }

    pub(super) fn refuse_own(&mut self, trap: &mut Trap<'_>, path: &Path) -> Stop {
        let shown = path.ancestors().take_while(|up| self.is_guards_own(up)).last().unwrap_or(path);
        let shown = self.job.config.places.show(shown);
        self.tell_once(
            trap,
            &format!(
                "refused a change to {shown}: guard's store, trash and config are read-only to commands"
            ),
        );
        Stop::Reply(Reply::Fail(libc::EPERM))
    }

    /// Lets an existing file be destroyed only if that was announced, is harmless, or the user agrees.
    pub(super) fn pass_tripwire(&mut self, trap: &mut Trap<'_>, spot: &Spot<'_>) -> Handled {
        let live = &mut self.operations[trap.operation];
        let is_named = spot.holds_old() && !spot.is_nameless;
        let Some(reason) = is_named.then(|| live.tripwires.on_destroy(spot.path)).flatten() else {
            return Ok(());
        };
        if self.job.agent.is_some_and(|agent| agent.owns(spot.path)) {
            return Ok(());
        }
        let scope = live.tripwires.scope(spot.path);
        let known = live.answers.iter().find(|(answered, _)| answered == scope).map(|(_, allowed)| *allowed);
        let allowed = known.unwrap_or_else(|| trap.front.ask(spot.path, &reason));
        // A refusal is not remembered for the agent's own edits. Those go on for hours, and a person may approve
        // meanwhile.
        if known.is_none() && (allowed || !live.is_agents()) {
            live.answers.push((scope.into(), allowed));
        }
        if known.is_none() && !allowed && (self.job.role == super::Role::Agent || !trap.front.is_listening())
        {
            let path = self.job.config.places.show(spot.path);
            self.tell(
                trap,
                &format!(
                    "refused to destroy {path}: {}; a person can allow it with `guard approve`",
                    reason.message
                ),
            );
        }
        if allowed { Ok(()) } else { Err(Stop::Reply(Reply::Fail(libc::EPERM))) }
    }
}
