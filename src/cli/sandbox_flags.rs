//! The sandbox flags that `exec`, `run`, `mcp`, `scan` and `apply` share.

use crate::config::Config;
use crate::error::Result;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct SandboxFlags {}

impl SandboxFlags {
    /// Lays the flags over the `[sandbox]` table.
    pub fn apply_to(&self, config: &mut Config) -> Result<()> {
        Ok(())
    }
}
