//! `guard undo`: a rollback that goes by prompts, and merges.

use std::path::PathBuf;

use super::rollback::{self, Flags};
use crate::config::Overrides;
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::undo::Request;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The turn; by default the newest one here that changed work, or with no turns the newest such command
    turn: Option<String>,
    /// Only this file or folder; may be repeated
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Refuse if a file was edited since, even in other lines
    #[arg(long)]
    no_merge: bool,
    /// What a refusal suggests, so it works here too.
    #[arg(long, hide = true, overrides_with = "no_merge")]
    merge: bool,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let request =
        Request { only: args.path, merge: args.merge || !args.no_merge, ..Request::turn(args.turn) };
    rollback::undo(request, &args.flags, overrides)
}
