//! The user's and the workspace's configuration, resolved once.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::Result;
use crate::places::Places;

/// How much runs without asking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Profile {
    /// Runs only what is listed as safe
    Strict,
    /// Asks before anything that destroys files or cannot be undone
    #[default]
    Default,
    /// Asks only before what cannot be undone
    Auto,
}

/// What the command line says, which outranks every file.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub profile: Option<Profile>,
    pub config_file: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Config {
    pub places: Places,
    pub profile: Profile,
    /// Limits for reports to models (`--json`, MCP). Plain `exec` has neither.
    pub command_timeout: Duration,
    pub max_output_length: usize,
    /// Names (globs) of secret-looking variables that commands get all the same.
    pub pass_env: Vec<String>,
    pub sandbox: SandboxConfig,
    pub store: StoreConfig,
}

/// The `[sandbox]` table. Paths are absolute.
#[derive(Debug, Clone, Default)]
pub struct SandboxConfig {
    pub backend: Option<String>,
    pub ro: Vec<PathBuf>,
    pub rw: Vec<PathBuf>,
    pub hide: Vec<PathBuf>,
    pub presets: Vec<String>,
    pub no_network: bool,
    pub memory_bytes: Option<u64>,
    pub cpu_seconds: Option<u64>,
    pub processes: Option<u64>,
    /// For docker and podman.
    pub image: Option<String>,
}

/// The `[store]` table.
#[derive(Debug, Clone)]
pub struct StoreConfig {
    pub max_age: Duration,
    pub max_size: u64,
    pub min_free: u64,
    /// Whether the journal and saved files reach the disk before each destructive step.
    pub sync: bool,
}

impl Default for StoreConfig {
    fn default() -> Self {
        Self { max_age: Duration::from_secs(30 * 86_400), max_size: 10 << 30, min_free: 1 << 30, sync: false }
    }
}

impl Config {
    /// The configuration for a command run in `cwd`, by default the current folder.
    pub fn load(overrides: &Overrides, cwd: Option<&Path>) -> Result<Self> {
        Ok(Self {
            places: Places::find(cwd)?,
            profile: overrides.profile.unwrap_or_default(),
            command_timeout: Duration::from_secs(30),
            max_output_length: 10_000,
            pass_env: Vec::new(),
            sandbox: SandboxConfig::default(),
            store: StoreConfig::default(),
        })
    }
}
