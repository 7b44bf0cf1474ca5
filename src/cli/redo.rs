//! `guard redo`.

use crate::config::Overrides;
use crate::error::Result;
use crate::exit::Exit;
use crate::rollback::Selector;

pub type Args = super::rollback::Flags;

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    super::rollback::undo(Selector::Redo, &[], &args, overrides)
}
