//! `guard show`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::change::{Change, ChangeKind, Size};
use crate::config::{Config, Overrides};
use crate::disk;
use crate::error::{Error, Result};
use crate::escape::{escape, for_json};
use crate::exit::Exit;
use crate::places::Places;
use crate::preview::{self, QUICK_BUDGET};
use crate::rollback::{changed, concerns};
use crate::store::{Operation, Store};
use crate::ui::{changeset, history, output};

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
    let operation = named_or_newest(store, places, args.id.as_deref(), &[])?;
    if !args.json {
        // First, so that what ran can be read even if its journal cannot.
        output::print(&history::heading(store, &operation, places))?;
    }
    let mut changes = store.changes(&operation)?;
    for change in &mut changes {
        change.backup.take_if(|backup| !matches!(disk::lstat(backup), Ok(Some(_))));
    }
    measure_trees(&mut changes);
    if args.json {
        let mut shown = history::json(store, &operation);
        shown["changes"] = changes.iter().map(change_json).collect();
        output::print_json(&shown)?;
    } else if changes.is_empty() {
        output::print("no file was changed\n")?;
    } else {
        let listed = changeset::render(&changes, places, args.all);
        output::print(&listed)?;
        if listed.lines().count() < changes.len() {
            output::hint(&format!("`guard show {} --all` lists every change", operation.id));
        }
    }
    Ok(Exit::Success)
}

/// The operation with this id, or else the newest that changed one of `paths`, or with none, anything here.
pub fn named_or_newest(
    store: &Store,
    places: &Places,
    id: Option<&str>,
    paths: &[PathBuf],
) -> Result<Operation> {
    if let Some(id) = id {
        return store.find(id);
    }
    let fits = |one: &Operation| match paths {
        [] => concerns(store, one, &places.workspace),
        paths => paths.iter().any(|path| changed(store, one, path)),
    };
    history::readable(store)?.find(|one| one.summary.total() > 0 && fits(one)).ok_or_else(|| {
        let place =
            paths.first().map_or_else(|| format!("anything in {}", escape(&places.workspace)), escape);
        Error::new(format!("no operation has changed {place}"))
            .with_hint("`guard log --all` lists the operations of every workspace")
    })
}

/// The journal does not know what a folder held that went to the trash whole.
fn measure_trees(changes: &mut [Change]) {
    let mut trees: Vec<&mut Change> =
        changes.iter_mut().filter(|it| it.is_dir && it.backup.is_some()).collect();
    let sizes = sizes_of(trees.iter().filter_map(|tree| tree.backup.as_deref()));
    trees.iter_mut().zip(sizes).for_each(|(tree, size)| tree.size = size);
}

/// What each saved tree holds, as far as it can be counted without keeping anybody waiting.
pub fn sizes_of<'a>(trees: impl Iterator<Item = &'a Path>) -> Vec<Option<Size>> {
    let mut trees: Vec<Change> =
        trees.map(|tree| Change { is_dir: true, ..Change::new(ChangeKind::Delete, tree) }).collect();
    preview::measure(&mut trees, QUICK_BUDGET);
    trees.into_iter().map(|tree| tree.size).collect()
}

fn change_json(change: &Change) -> Value {
    let mut shown = json!(change);
    shown["action"] = json!(change.kind);
    shown["original_path"] = json!(for_json(change.from.as_ref().unwrap_or(&change.path)));
    shown["backup_path"] = json!(change.backup.as_ref().map(for_json));
    shown
}
