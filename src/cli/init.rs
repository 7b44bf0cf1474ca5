//! `guard init`.

use crate::config::Overrides;
use crate::error::{Error, Result};
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    Err(Error::new("`guard init` is not available"))
}
