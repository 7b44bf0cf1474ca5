//! `guard trash`: lists, restores and deletes the files that guard has saved.

mod empty;
mod list;
mod restore;

use crate::capture::snapshot::CommandIntent;
use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::store::{Store, retention};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List deleted files and the old versions of overwritten ones, newest first
    List(list::Args),
    /// Bring saved files back
    Restore(restore::Args),
    /// Delete saved files for good, and free their space
    Empty(empty::Args),
}

impl Args {
    pub fn intent(&self) -> CommandIntent {
        match self.command {
            Command::List(_) | Command::Restore(_) => CommandIntent::OpensTrash,
            Command::Empty(_) => CommandIntent::EmptiesTrash,
        }
    }
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let store = Store::open(&config)?;
    retention::import_lost_trashes(&store, &config.places.cwd)?;
    match args.command {
        Command::List(args) => list::run(&args, &store, &config.places),
        Command::Restore(args) => restore::run(&args, &store, &config),
        Command::Empty(args) => empty::run(&args, &store, &config.places),
    }
}
