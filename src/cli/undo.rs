//! `guard undo`: takes back what an agent did for a prompt. Unlike `guard rollback`, it merges with later edits by
//! default.

use super::rollback::{self, Flags};
use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::undo::UndoSelection;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: UndoSelection,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    rollback::undo(args.selection.request(&config.places), &args.flags, &config)
}
