//! The sandbox flags that `exec`, `run`, `mcp`, `scan` and `apply` share.

use std::path::{Path, PathBuf};

use clap::ValueHint;
use clap::builder::PossibleValuesParser;

use crate::config::{Config, parse_size};
use crate::disk::places::{self, Places};
use crate::error::{Error, ErrorKind, Result};
use crate::sandbox::{BACKENDS, PRESETS};
use crate::text::escape::escape;

const HEADING: &str = "Sandbox";

#[derive(Debug, Clone, Default, clap::Args)]
pub struct SandboxFlags {
    /// Run in this sandbox, which allows writes only in the workspace and hides credentials
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(BACKENDS), help_heading = HEADING)]
    sandbox: Option<String>,
    /// Make this path read-only, even if it is the workspace
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, help_heading = HEADING)]
    ro: Vec<PathBuf>,
    /// Make this path writable
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, help_heading = HEADING)]
    rw: Vec<PathBuf>,
    /// Make this path unreadable
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, help_heading = HEADING)]
    hide: Vec<PathBuf>,
    /// Cut off the network, this machine's own servers included
    #[arg(long, help_heading = HEADING)]
    no_network: bool,
    /// Make a build tool's caches writable
    #[arg(long, value_name = "TOOL", value_delimiter = ',', help_heading = HEADING)]
    #[arg(value_parser = PossibleValuesParser::new(PRESETS))]
    preset: Vec<String>,
    /// Limit memory, as in 512M or 2G
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = HEADING)]
    memory: Option<u64>,
    /// Limit the CPU time of each process
    #[arg(long, value_name = "SECONDS", help_heading = HEADING)]
    cpu: Option<u64>,
    /// Limit the number of processes and threads
    #[arg(long, value_name = "N", help_heading = HEADING)]
    processes: Option<u64>,
    /// The image that docker or podman runs the command in
    #[arg(long, value_name = "IMAGE", help_heading = HEADING)]
    image: Option<String>,
}

impl SandboxFlags {
    /// Applies the flags on top of the config's `[sandbox]` table.
    pub fn apply_to(&self, config: &mut Config) -> Result<()> {
        let Config { sandbox, places, .. } = config;
        // A path that does not exist is refused, since a typo would leave the intended path unprotected.
        if let Some(path) = self.ro.iter().chain(&self.hide).find(|path| !absolute(path, places).exists()) {
            return Err(Error::of(
                ErrorKind::Input,
                format!("cannot protect {}, which does not exist", escape(path)),
            )
            .with_hint("check the path given to `--ro` or `--hide`"));
        }
        for (list, given) in
            [(&mut sandbox.ro, &self.ro), (&mut sandbox.rw, &self.rw), (&mut sandbox.hide, &self.hide)]
        {
            list.extend(given.iter().map(|path| absolute(path, places)));
        }
        sandbox.presets.extend(self.preset.iter().cloned());
        sandbox.no_network |= self.no_network;
        sandbox.memory_bytes = self.memory.or(sandbox.memory_bytes);
        sandbox.cpu_seconds = self.cpu.or(sandbox.cpu_seconds);
        sandbox.processes = self.processes.or(sandbox.processes);
        if self.sandbox.is_some() && self.sandbox != sandbox.backend && sandbox.backend.is_some() {
            // The configured image is dropped if the flag chooses a back end that is not a container.
            sandbox.image.take_if(|_| !matches!(self.sandbox.as_deref(), Some("docker" | "podman")));
        }
        sandbox.image = self.image.clone().or(sandbox.image.take());
        sandbox.backend = self.sandbox.clone().or(sandbox.backend.take());
        Ok(())
    }
}

/// Makes a path absolute, and expands a leading `~`, since no shell expands it in `--ro=~/x` or in an MCP server's
/// arguments.
pub(super) fn absolute(path: &Path, places: &Places) -> PathBuf {
    let from_here = || std::env::current_dir().unwrap_or_else(|_| places.cwd.clone()).join(path);
    places::resolve(&path.strip_prefix("~").map_or_else(|_| from_here(), |inside| places.home.join(inside)))
}
