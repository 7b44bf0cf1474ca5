//! `guard redo`: reverses an undo or a rollback.

use super::rollback::{self, Flags};
use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::undo::{Request, Selector};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Keep later edits to other lines of the same files
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let request = Request { selector: Selector::Redo, merge: args.merge, ..Request::default() };
    rollback::undo(request, &args.flags, &Config::load_for_recovery(overrides, None)?)
}
