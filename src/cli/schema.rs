//! `guard schema`: prints JSON definitions for other programs, such as those of guard's tools.

use serde_json::Value;

use crate::api::tools::{Dialect, definitions};
use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::reorganize;
use crate::ui::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to print
    #[arg(default_value = "openai")]
    format: Format,
    /// Print the JSON on one line, without indentation
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Tools for OpenAI's Chat Completions API, and APIs compatible with it
    Openai,
    /// Tools for OpenAI's Responses API
    OpenaiResponses,
    /// Tools for Anthropic's Messages API
    Anthropic,
    /// Tools as `guard mcp` lists them
    Mcp,
    /// The JSON Schema of a plan for `guard apply`
    Plan,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let tools =
        |dialect| Config::load(overrides, None).map(|config| Value::from(definitions(dialect, &config)));
    let schema = match args.format {
        Format::Openai => tools(Dialect::OpenAiChat)?,
        Format::OpenaiResponses => tools(Dialect::OpenAiResponses)?,
        Format::Anthropic => tools(Dialect::Anthropic)?,
        Format::Mcp => tools(Dialect::Mcp)?,
        Format::Plan => reorganize::schema(),
    };
    output::print(&if args.json { format!("{schema}\n") } else { format!("{schema:#}\n") })?;
    Ok(Exit::Success)
}
