//! `guard trash list`.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use owo_colors::OwoColorize;
use serde_json::json;

use super::saved::{self, Saved, Source};
use crate::change::Size;
use crate::cli::{rollback::absolute, show::sizes_of};
use crate::disk::{self, Time};
use crate::error::Result;
use crate::escape::{escape, for_json};
use crate::exit::Exit;
use crate::places::Places;
use crate::rollback::concerns;
use crate::store::{Operation, Store};
use crate::ui::{history, output};
use crate::words::{bytes, count};

const DEFAULT_ENTRIES: usize = 50;
/// With no bound given, the search for more entries ends after this many operations in a row without one.
const PATIENCE: usize = 1000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only the saved versions of this file, or what was in this folder
    path: Option<PathBuf>,
    /// At most N entries [default: 50; no limit with --all or --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Everything: every workspace, and git's own files
    #[arg(long, short)]
    all: bool,
    /// Print the entries as JSON
    #[arg(long)]
    json: bool,
}

struct Entry {
    operation: Rc<Operation>,
    saved: Saved,
    size: Size,
}

pub fn run(args: &Args, store: &Store, places: &Places) -> Result<Exit> {
    let limit = args.limit.unwrap_or(if args.all || args.json { usize::MAX } else { DEFAULT_ENTRIES });
    let wanted = args.path.as_ref().map(|path| absolute(path, places));
    let is_here = |operation: &Operation| match &wanted {
        Some(wanted) => saved::is_near(operation, wanted),
        None => args.all || concerns(store, operation, &places.workspace),
    };
    let shows_git =
        args.all || wanted.as_ref().is_some_and(|wanted| wanted.iter().any(|name| name == ".git"));
    let is_bounded = args.limit.is_none() && limit == DEFAULT_ENTRIES && wanted.is_none();
    let (mut entries, mut passed_over) = (Vec::new(), 0);
    let mut operations = history::readable(store)?.peekable();
    while entries.len() <= limit
        && (!is_bounded || entries.is_empty() || passed_over < PATIENCE)
        && let Some(operation) = operations.next()
    {
        let before = entries.len();
        if saved::may_hold(&operation) && is_here(&operation) {
            let found = entries_of(store, operation, wanted.as_deref());
            entries.extend(found.into_iter().filter(|entry| shows_git || !is_in_git(&entry.saved.path)));
        }
        passed_over = if entries.len() == before { passed_over + 1 } else { 0 };
    }
    let has_more = entries.len() > limit || operations.peek().is_some();
    entries.truncate(limit);
    let sizes = sizes_of(entries.iter().filter_map(|entry| entry.saved.tree()));
    for (entry, size) in entries.iter_mut().filter(|entry| entry.saved.tree().is_some()).zip(sizes) {
        entry.size = size.unwrap_or_default();
    }
    if args.json {
        output::print_json(&json!({"entries": entries.iter().map(to_json).collect::<Vec<_>>()}))?;
        return Ok(Exit::Success);
    }
    let now = Time::now();
    output::print(&history::table(&entries.iter().map(|entry| row(entry, places, now)).collect::<Vec<_>>()))?;
    if has_more && args.limit.is_none() {
        output::hint("`guard trash list PATH` looks for one file, and `--all` lists everything");
    } else if entries.is_empty() && !has_more {
        output::say(&match wanted.as_ref().or((!args.all).then_some(&places.workspace)) {
            Some(place) => format!("the trash holds nothing from {}", escape(place)),
            None => "the trash is empty".into(),
        });
    }
    Ok(Exit::Success)
}

fn is_in_git(path: &Path) -> bool {
    path.ancestors().skip(1).any(|up| up.ends_with(".git"))
}

/// A folder that is asked for by name gives way to what it held, as with `ls`.
fn opened(saved: Saved, wanted: &Path) -> Vec<Saved> {
    if saved.path != wanted || !saved.stat.is_dir() {
        return vec![saved];
    }
    let mut names = saved.tree().and_then(|tree| disk::names_in(tree).ok()).unwrap_or_default();
    names.sort();
    names.into_iter().filter_map(|name| saved.inside(&wanted.join(name))).collect()
}

/// A folder that was deleted piece by piece is one entry, like one that went whole.
fn entries_of(store: &Store, operation: Operation, wanted: Option<&Path>) -> Vec<Entry> {
    let mut saved = saved::by(store, &operation).inspect_err(output::report_error).unwrap_or_default();
    if let Some(wanted) = wanted {
        let narrowed = saved.into_iter().filter_map(|it| it.narrowed_to(wanted));
        saved = narrowed.flat_map(|it| opened(it, wanted)).collect();
    }
    let operation = Rc::new(operation);
    let mut entries: Vec<Entry> = Vec::new();
    for saved in saved {
        let is_file = !saved.stat.is_dir();
        let mut size =
            Size { files: is_file.into(), bytes: if is_file { saved.stat.size } else { 0 }, partial: false };
        match entries.last_mut() {
            Some(folder)
                if matches!(folder.saved.source, Source::Shell)
                    && saved.path.starts_with(&folder.saved.path) =>
            {
                size.partial = saved.tree().is_some();
                folder.size.files += size.files;
                folder.size.bytes = folder.size.bytes.saturating_add(size.bytes);
                folder.size.partial |= size.partial;
            }
            _ => entries.push(Entry { operation: operation.clone(), saved, size }),
        }
    }
    entries
}

fn how(saved: &Saved) -> &'static str {
    if saved.deleted { "deleted" } else { "overwritten" }
}

fn row(Entry { operation, saved, size }: &Entry, places: &Places, now: Time) -> Vec<String> {
    let (mut name, mut amount) = (places.show(&saved.path), bytes(size.bytes));
    if saved.stat.is_dir() {
        name.push('/');
        amount =
            format!("{}{}, {amount}", if size.partial { "at least " } else { "" }, count(size.files, "file"));
    }
    let age = history::age(operation.begin.at, now);
    vec![
        operation.id.yellow().to_string(),
        age.green().to_string(),
        how(saved).into(),
        name,
        amount.dimmed().to_string(),
    ]
}

fn to_json(Entry { operation, saved, size }: &Entry) -> serde_json::Value {
    json!({
        "id": operation.id,
        "time": history::timestamp(operation.begin.at),
        "how": how(saved),
        "original_path": for_json(&saved.path),
        "backup_path": saved.backup().map(for_json),
        "folder": saved.stat.is_dir(),
        "files": size.files,
        "bytes": size.bytes,
        "partial": size.partial,
    })
}
