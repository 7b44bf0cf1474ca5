//! `guard keep`: accepts an agent's pending changes. This file also has the options that `keep` and `review` share.

use std::path::PathBuf;

use serde_json::json;

use crate::config::{Config, Overrides};
use crate::disk::places::Places;
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::store::Store;
use crate::text::escape::for_json;
use crate::text::words::count;
use crate::ui::output;
use crate::undo::pending::{Choice, Decider};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: PendingSelection,
    /// Print the kept files as JSON
    #[arg(long)]
    json: bool,
}

// The options that select pending changes. A doc comment here would become the help text of the command.
#[derive(Debug, clap::Args)]
pub struct PendingSelection {
    /// Only these files or folders
    paths: Vec<PathBuf>,
    /// Only this hunk, by the id that `guard review --diff` shows; may be repeated
    #[arg(long, value_name = "ID")]
    hunk: Vec<String>,
    /// Only the changes made for this prompt, by the id that `guard review` shows
    #[arg(long, conflicts_with = "hunk")]
    turn: Option<String>,
}

impl PendingSelection {
    pub fn choice(&self, places: &Places) -> Choice {
        let paths = self.paths.iter().map(|path| places.absolute(path)).collect();
        Choice { paths, hunks: self.hunk.clone(), turn: self.turn.clone() }
    }
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let store = Store::open(&config)?;
    let kept =
        Decider::new(&store, &config, output::report_error)?.keep(&args.selection.choice(&config.places))?;
    if args.json {
        output::print_json(&json!({"status": "done", "kept": Vec::from_iter(kept.iter().map(for_json))}))?;
    } else if kept.is_empty() {
        output::say("nothing is pending");
    } else {
        output::say(&format!("kept changes to {}", count(kept.len() as u64, "file")));
    }
    Ok(Exit::Success)
}
