//! Confines a command: one description of what is allowed, and a back end that enforces it.

use std::ffi::OsString;
use std::path::Path;

use crate::capture::Launch;
use crate::config::Config;
use crate::error::{Error, Result};

pub struct Sandbox {}

impl Sandbox {
    /// The sandbox that `config.sandbox` asks for, if any. Fails if its back end cannot enforce that.
    pub fn from_config(config: &Config) -> Result<Option<Self>> {
        Ok(None)
    }

    /// Why syscall capture cannot see inside this back end, where it cannot.
    pub fn blinds_capture(&self) -> Option<&'static str> {
        None
    }

    pub fn may_read(&self, path: &Path) -> bool {
        true
    }

    pub fn may_write(&self, path: &Path) -> bool {
        true
    }

    /// `argv` inside the sandbox, with exactly the variables in `env`. The caller sets stdio.
    pub fn launch(&self, argv: &[OsString], cwd: &Path, env: &[(OsString, OsString)]) -> Result<Launch> {
        Err(Error::new("sandboxes are not available"))
    }
}
