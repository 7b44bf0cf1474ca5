//! `guard show`.

use serde_json::{Value, json};

use crate::change::Change;
use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::escape::for_json;
use crate::exit::Exit;
use crate::history;
use crate::store::Store;
use crate::ui::{self, changeset, output};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The operation; by default the newest one here that changed something
    id: Option<String>,
    /// List every change, however many there are
    #[arg(long, short)]
    all: bool,
    /// Print the operation and every change as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let (store, places) = (&Store::open(&config)?, &config.places);
    let operation = history::named_or_newest(store, places, args.id.as_deref(), &[], output::report_error)?;
    if !args.json {
        // First, so that what ran can be read even if its journal cannot.
        output::print(&ui::history::heading(store, &operation, places))?;
    }
    let changes = history::changes(store, &operation)?;
    if args.json {
        let mut shown = ui::history::json(store, &operation);
        shown["changes"] = changes.iter().map(change_json).collect();
        output::print_json(&shown)?;
    } else if changes.is_empty() {
        output::print("no file was changed\n")?;
    } else {
        output::print(&changeset::render(&changes, places, args.all))?;
        if !args.all && changeset::is_long(&changes) {
            output::hint(&format!("`guard show {} --all` lists every change", operation.id));
        }
    }
    Ok(Exit::Success)
}

fn change_json(change: &Change) -> Value {
    let mut shown = json!(change);
    shown["action"] = json!(change.kind);
    shown["original_path"] = json!(for_json(change.from.as_ref().unwrap_or(&change.path)));
    shown["backup_path"] = json!(change.backup.as_ref().map(for_json));
    shown
}
