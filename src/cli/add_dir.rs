//! The `--add-dir` flag, which makes folders outside the workspace count as part of it.

use std::path::PathBuf;

use clap::ValueHint;

use super::sandbox_flags::absolute;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::policy::Zones;
use crate::text::escape::escape;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct AddDir {
    /// Treat this folder as part of the workspace too
    #[arg(long = "add-dir", value_name = "DIR", value_hint = ValueHint::DirPath)]
    folders: Vec<PathBuf>,
}

impl AddDir {
    /// Adds the folders to `config`. It refuses a folder such as `/` or `~`, which holds the system or the user's home.
    pub fn apply_to(&self, config: &mut Config) -> Result<()> {
        for given in &self.folders {
            let folder = absolute(given, &config.places);
            let cannot =
                |why: &str| Error::new(format!("cannot add {} to the workspace: {why}", escape(given)));
            if !folder.is_dir() {
                return Err(cannot("it is not a folder").with_hint("check the path given to `--add-dir`"));
            }
            if Zones::new(config).is_vital(&folder) {
                return Err(cannot("it contains your home folder or system files")
                    .with_hint("name the project's own folder"));
            }
            config.added_folders.push(folder);
        }
        Ok(())
    }
}
