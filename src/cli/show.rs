//! `guard show`: describes one operation or turn, or prints a saved version of a file.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use serde_json::{Value, json};

use crate::agents::hook::undo_notice::listed;
use crate::config::{Config, Overrides};
use crate::disk::change::Change;
use crate::disk::places::Places;
use crate::error::Result;
use crate::history;
use crate::history::entries::Entry;
use crate::history::file::{self, Side};
use crate::pipeline::describe;
use crate::pipeline::describe::log::Log;
use crate::pipeline::describe::{Length, changeset};
use crate::platform::bytes::OsStrExt;
use crate::platform::exit::Exit;
use crate::store::{Author, Operation, Store};
use crate::text::escape::content_for_json;
use crate::text::escape::for_json;
use crate::ui::{diff, output};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The id of a prompt or command, from `guard log`; by default the newest command or edit in this workspace that
    /// changed something. ID:PATH prints a file as it was afterwards, and ID^:PATH as it was before
    id: Option<OsString>,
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
    if let Some((name, side, path)) = args.id.as_deref().and_then(parse_file_version) {
        return show_file(store, places, &name, side, path, args.json);
    }
    let operation = match args.id.as_deref().map(OsStr::to_string_lossy) {
        None => history::newest(store, places, &[], output::report_error)?,
        Some(name) => match Entry::named(store, &name, output::report_error)? {
            entry if entry.turn.is_some() => return show_turn(store, places, &entry, &args),
            mut entry => entry.operations.remove(0),
        },
    };
    if !args.json {
        // The heading is printed first, so that the user sees what ran even if the list of changes cannot be read.
        output::print(&describe::history::heading(store, &operation, places))?;
    }
    let changes = history::changes(store, &operation)?;
    if args.json {
        let mut shown = describe::history::json(&operation);
        shown["changes"] = changes.iter().map(change_json).collect();
        output::print_json(&shown)?;
    } else if changes.is_empty() {
        output::print("no file was changed\n")?;
    } else {
        output::print(&changeset::render(&changes, places, Length::from_all_flag(args.all)))?;
        if !args.all && changeset::is_long(&changes) {
            output::hint(&format!("`guard show {} --all` lists every change", operation.id));
        }
        warn_of_unsure_changes(store, places, std::slice::from_ref(&operation));
    }
    Ok(Exit::Success)
}

fn show_turn(store: &Store, places: &Places, entry: &Entry, args: &Args) -> Result<Exit> {
    if let (Some(turn), false) = (&entry.turn, args.json) {
        let mut log = Log::new(store, places);
        (log.folds, log.rows_per_turn) = (false, usize::MAX);
        output::print(&(describe::history::turn_heading(entry, turn) + &log.render_operations(entry)))?;
    }
    let changes = history::net_changes(store, &entry.operations_to_diff())?;
    if args.json {
        let mut shown = describe::history::turn_json(store, entry);
        shown["changes"] = changes.iter().map(change_json).collect();
        output::print_json(&shown)?;
    } else if !changes.is_empty() {
        output::print(&format!(
            "\n{}",
            changeset::render(&changes, places, Length::from_all_flag(args.all))
        ))?;
        warn_of_unsure_changes(store, places, &entry.operations);
    }
    Ok(Exit::Success)
}

/// Warns of each file that is recorded as changed by `operations`, but that a person or another agent working at the
/// same time may have changed instead.
pub(super) fn warn_of_unsure_changes(store: &Store, places: &Places, operations: &[Operation]) {
    let changes = operations
        .iter()
        .filter_map(|operation| store.outline(operation).ok())
        .flat_map(|journal| journal.changes);
    let unsure = changes.filter(|change| change.author == Author::Unsure && change.is_reported());
    let paths: Vec<_> = unsure.map(|change| change.path).collect();
    if !paths.is_empty() {
        output::say(&format!("you or another agent may have changed these: {}", listed(paths, places)));
    }
}

/// Splits `ID:PATH` or `ID^:PATH` at the first colon. An id holds no colon, though a path may.
fn parse_file_version(text: &OsStr) -> Option<(String, Side, &Path)> {
    let bytes = text.as_bytes();
    let colon = bytes.iter().position(|byte| *byte == b':')?;
    let (name, path) =
        (String::from_utf8_lossy(&bytes[..colon]), Path::new(OsStr::from_bytes(&bytes[colon + 1..])));
    Some(match name.strip_suffix('^') {
        Some(name) => (name.into(), Side::Before, path),
        None => (name.into(), Side::After, path),
    })
}

fn show_file(
    store: &Store,
    places: &Places,
    name: &str,
    side: Side,
    path: &Path,
    json: bool,
) -> Result<Exit> {
    let operations = Entry::named(store, name, output::report_error)?.operations_to_diff();
    let path = places.absolute(path);
    let content = file::content_at(store, places, (name, &operations), side, &path, output::report_error)?;
    if json {
        output::print_json(&json!({"path": for_json(&path), "content": content_for_json(&content)}))?;
    } else {
        diff::print_exactly(&content)?;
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
