//! `guard timeline`: opens the history on a full screen.

use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::store::Store;
use crate::ui::timeline;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    timeline::run(&Store::open(&config)?, &config)?;
    Ok(Exit::Success)
}
