//! Decides whether an action can write anything beyond the changes that are listed for it.
//!
//! If no action of a command can, snapshot capture skips its scan of the workspace. A wrong answer could thus leave a
//! change unrecorded, so in any doubt an action counts as able to write more.

use super::{Action, Arg, is_device, tools};
use crate::text::matching::one_of;

/// The wrappers that may install packages, read start-up files or keep logs before they start a command.
const WRAPPERS_THAT_WRITE: &str =
    "npx bunx pnpx npm pnpm yarn bun uv poetry pipenv pdm hatch bundle su runuser parallel";

/// Returns whether the action is certain to write nothing but what its `changes` and `unknown` list.
pub fn lists_every_change(action: &Action) -> bool {
    // A remote action may still write local files: a container may mount the workspace, and `ssh` may lead back to
    // this machine.
    let is_local = action.remote.is_none();
    let may_write = action.argv.first().is_some_and(|program| tools::may_write(program.name()));
    let has_redirect = action.redirects_to.iter().any(|path| !is_device(path));
    // No changes are worked out for an action that is not expected to run, yet it may run if an earlier command
    // fails unexpectedly.
    let is_unlisted = action.is_ruled_out && !action.has_no_input && (may_write || has_redirect);
    action.is_modelled
        && action.argv.first().is_none_or(tools::is_system_program)
&& is_local

        && !is_unlisted
        // A PowerShell or cmd command is translated to a Unix program, which only approximates its effects.
        && !(may_write && action.written.is_some())
        && !(may_write && action.argv.iter().any(may_be_anything) && !action.has_no_input)
        && !action.wrappers.iter().any(|wrapper| one_of(wrapper, WRAPPERS_THAT_WRITE))
}

/// Returns whether an argument may turn out to be an option such as `-i`, or a path other than the one that guard
/// sees.
fn may_be_anything(arg: &Arg) -> bool {
    !arg.known || arg.empty_variable.is_some()
}
