//! Records what unfinished tool calls have done so far, before a subcommand reads or changes the history. An agent may
//! be killed in the middle of a tool call, and then never runs the hook that reports the call's end.

use super::Command;
use crate::capture::snapshot::{self, CommandIntent};
use crate::config::{Config, Overrides};
use crate::disk::places::Places;
use crate::ui::{output, progress};

/// Records the changes of unfinished tool calls, if `command` reads or changes the history. A failure is only reported,
/// since it must not keep the user from undoing what is already recorded.
pub fn flush_for(command: &Command, overrides: &Overrides) {
    let intent = match command {
        Command::Undo(_) => CommandIntent::Undoes,
        Command::Rollback(_) | Command::Redo(_) => CommandIntent::RollsBack,
        Command::Trash(args) => args.intent(),
        Command::Log(_) | Command::Show(_) | Command::Diff(_) | Command::Blame(_) => {
            CommandIntent::ReadsHistory
        }
        Command::Status(_) | Command::Timeline(_) => CommandIntent::ReadsHistory,
        Command::Review(args) if !args.quick => CommandIntent::ReadsHistory,
        Command::Keep(_) => CommandIntent::ReadsHistory,
        _ => return,
    };
    // If the workspace or the store cannot be located, the subcommand itself will report why.
    let Ok(places) = Places::find(None) else { return };
    let flush = || snapshot::flush_open_calls(&places, intent, || Config::load_for_recovery(overrides, None));
    if let Err(error) = progress::timing("looking for changes", flush) {
        output::say(&format!("cannot record the changes of an unfinished tool call: {error}"));
    }
}
