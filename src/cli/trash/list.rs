//! `guard trash list`: lists the saved files.

use std::path::PathBuf;

use owo_colors::OwoColorize;
use serde_json::json;

use crate::disk::Time;
use crate::disk::places::Places;
use crate::error::Result;
use crate::pipeline::describe::time;
use crate::platform::exit::Exit;
use crate::store::Store;
use crate::text::escape::{escape, for_json};
use crate::text::layout::table;
use crate::text::words::{bytes, count};
use crate::ui::output;
use crate::undo::trash::listing::{self, Entry, Query};

const DEFAULT_ENTRIES: usize = 50;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// List only the saved versions of this file, or of the files in this folder
    path: Option<PathBuf>,
    /// List at most N entries [default: 50; no limit with --all or --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// List the saved files of every workspace, including those from .git
    #[arg(long, short)]
    all: bool,
    /// Print the entries as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, store: &Store, places: &Places) -> Result<Exit> {
    let wanted = args.path.as_ref().map(|path| places.absolute(path));
    let has_default_limit = args.limit.is_none() && !args.all && !args.json;
    let query = Query {
        path: wanted.as_deref(),
        workspace: (!args.all).then_some(&places.workspace),
        limit: args.limit.unwrap_or(if has_default_limit { DEFAULT_ENTRIES } else { usize::MAX }),
        may_give_up: has_default_limit && wanted.is_none(),
    };
    let (entries, has_more) = listing::list(store, &query, output::report_error)?;
    if args.json {
        output::print_json(&json!({"entries": entries.iter().map(to_json).collect::<Vec<_>>()}))?;
        return Ok(Exit::Success);
    }
    let now = Time::now();
    output::print(&table(&entries.iter().map(|entry| row(entry, places, now)).collect::<Vec<_>>()))?;
    if has_more && args.limit.is_none() {
        output::hint("`guard trash list PATH` looks for one file, and `--all` lists everything");
    } else if entries.is_empty() && !has_more {
        output::say(&match query.path.or(query.workspace) {
            Some(place) => format!("the trash holds nothing from {}", escape(place)),
            None => "the trash is empty".into(),
        });
    }
    Ok(Exit::Success)
}

fn how(was_deleted: bool) -> &'static str {
    if was_deleted { "deleted" } else { "overwritten" }
}

fn row(Entry { operation, saved, size }: &Entry, places: &Places, now: Time) -> Vec<String> {
    let (mut name, mut amount) = (places.show(&saved.path), bytes(size.bytes));
    if saved.stat().is_dir() {
        name.push('/');
        amount =
            format!("{}{}, {amount}", if size.partial { "at least " } else { "" }, count(size.files, "file"));
    }
    let age = time::age(operation.begin.at, now);
    vec![
        operation.id.yellow().to_string(),
        age.green().to_string(),
        how(saved.deleted).into(),
        name,
        amount.dimmed().to_string(),
    ]
}

fn to_json(Entry { operation, saved, size }: &Entry) -> serde_json::Value {
    json!({
        "id": operation.id,
        "time": time::timestamp(operation.begin.at),
        "how": how(saved.deleted),
        "original_path": for_json(&saved.path),
        "backup_path": saved.version.trashed().map(for_json),
        "folder": saved.stat().is_dir(),
        "files": size.files,
        "bytes": size.bytes,
        "partial": size.partial,
    })
}
