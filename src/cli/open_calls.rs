//! An agent may be killed between its two hooks. So a command that reads or changes the history first
//! records what the tool calls that are still open here have done.

use super::Command;
use crate::capture::snapshot::{self, Errand};
use crate::config::{Config, Overrides};
use crate::disk::places::Places;
use crate::ui::output;

/// A failure is only reported: it must not keep the user from undoing what is on record.
pub fn settle_for(command: &Command, overrides: &Overrides) {
    let errand = match command {
        Command::Undo(_) => Errand::Undoes,
        Command::Rollback(_) | Command::Redo(_) => Errand::RollsBack,
        Command::Trash(args) => args.errand(),
        Command::Log(_) | Command::Show(_) | Command::Diff(_) | Command::Blame(_) => Errand::ReadsHistory,
        Command::Status(_) | Command::Timeline(_) => Errand::ReadsHistory,
        _ => return,
    };
    // The command itself will say why there are no places.
    let Ok(places) = Places::find(None) else { return };
    if let Err(error) = snapshot::settle(&places, errand, || Config::load_for_recovery(overrides, None)) {
        output::say(&format!("an unfinished tool call is not on record yet: {error}"));
    }
}
