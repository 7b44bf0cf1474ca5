//! `guard mcp`: serves guard's tools to an MCP client.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use super::sandbox_flags::SandboxFlags;
use crate::agents::under_guard::session_from_env;
use crate::api::mcp;
use crate::capture::Capture;
use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::pipeline::approver::auto_confirmed;
use crate::pipeline::request::parse_timeout;
use crate::pipeline::stages::{Pipeline, StdioMode};
use crate::platform::exit::Exit;
use crate::ui::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Approve whatever guard would ask about; a denied command stays denied
    #[arg(short, long)]
    yes: bool,
    /// Use this folder as the current folder, for MCP clients that start guard somewhere else
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Choose how file changes are recorded
    #[arg(long, value_name = "MODE", default_value = "auto")]
    capture: Capture,
    /// The time limit for a command when the model gives none; 0 is no limit [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Keep at most this many characters of a command's output in a tool result [default: 10000]
    #[arg(long, value_name = "N")]
    max_output: Option<usize>,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let mut config = Config::load(overrides, args.cwd.as_deref())?;
    // An MCP client may start guard in any folder. If that folder is outside the configured workspace, commands run in
    // the workspace instead.
    if !config.places.cwd.starts_with(&config.places.workspace) {
        config.places.cwd.clone_from(&config.places.workspace);
    }
    args.sandbox.apply_to(&mut config)?;
    config.command_timeout = args.timeout.unwrap_or(config.command_timeout);
    config.max_output_length = args.max_output.unwrap_or(config.max_output_length);
    let mut pipeline = Pipeline::new(config, StdioMode::Detached, session_from_env())?;
    pipeline.capture = args.capture;
    pipeline.approved = auto_confirmed(args.yes);
    if std::io::stdin().is_terminal() {
        output::say("waiting for an MCP client on stdin; Ctrl-D ends it");
    }
    mcp::serve(pipeline)?;
    Ok(Exit::Success)
}
