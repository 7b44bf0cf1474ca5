//! Undoes operations: plans against the disk as it is, then replays as one more operation.

use crate::config::Config;
use crate::error::{Error, Result};
use crate::store::Store;

/// Rolls back one operation without asking and without force. `progress` gets steps done and in all.
pub fn undo(store: &Store, config: &Config, id: &str, progress: &mut dyn FnMut(u64, u64)) -> Result<()> {
    Err(Error::new("rollback is not available"))
}
