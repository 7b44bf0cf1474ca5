//! Records what unfinished tool calls have done so far, before a subcommand reads or changes the history. An agent
//! may be killed between its two hooks, and then never reports the end of a call.

use super::Command;
use crate::capture::snapshot::{self, Errand};
use crate::config::{Config, Overrides};
use crate::disk::places::Places;
use crate::ui::output;

/// Records the open calls if `command` needs that. A failure is only reported, since it must not keep the user
/// from undoing what is on record.
pub fn settle_for(command: &Command, overrides: &Overrides) {
    let errand = match command {
        Command::Undo(_) => Errand::Undoes,
        Command::Rollback(_) | Command::Redo(_) => Errand::RollsBack,
        Command::Trash(args) => args.errand(),
        Command::Log(_) | Command::Show(_) | Command::Diff(_) | Command::Blame(_) => Errand::ReadsHistory,
        Command::Status(_) | Command::Timeline(_) => Errand::ReadsHistory,
        Command::Review(args) if !args.quick => Errand::ReadsHistory,
        Command::Keep(_) => Errand::ReadsHistory,
        _ => return,
    };
    // If the places cannot be found, the subcommand itself will report why.
    let Ok(places) = Places::find(None) else { return };
    if let Err(error) = snapshot::settle(&places, errand, || Config::load_for_recovery(overrides, None)) {
        output::say(&format!("an unfinished tool call is not on record yet: {error}"));
    }
}
