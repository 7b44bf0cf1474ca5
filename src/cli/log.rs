//! `guard log`: lists the history, newest first.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use serde_json::Value;

use crate::config::{Config, Overrides};
use crate::disk::Time;
use crate::disk::places::Places;
use crate::error::{Context, Result};
use crate::history::entries::{Entries, Filter, is_idle, is_undo_of_turns};
use crate::history::names::session_named;
use crate::pipeline::describe::history::{self, TurnsJson};
use crate::pipeline::describe::log::{Log, fold_together};
use crate::platform::exit::Exit;
use crate::store::{Operation, Store};
use crate::text::escape::escape;
use crate::text::words;
use crate::ui::output;

const DEFAULT_ENTRIES: usize = 20;
/// After reading this many operations in a row that it does not list, the log prints what it has found so far. It also
/// stops searching, unless the user gave a path, `-n`, `--since` or `--session`.
const MAX_SKIPPED: usize = 500;
/// The log is aligned and printed in batches of this many entries.
const PAGE: usize = 200;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// List only the operations that changed this file or folder, following its renames
    path: Option<PathBuf>,
    /// List at most N entries [default: 20; no limit with --since, --session or --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// List only what happened since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"
    #[arg(long, value_name = "TIME", value_parser = super::time::parse)]
    since: Option<Time>,
    /// List only this agent session; `last` is the newest session in this workspace
    #[arg(long)]
    session: Option<String>,
    /// List only the operations that changed something
    #[arg(long)]
    changed: bool,
    /// Also list the changes that no recorded command or agent made, such as your own edits
    #[arg(long)]
    outside: bool,
    /// List every command and every undo on a line of its own
    #[arg(long, short)]
    verbose: bool,
    /// List the history of every workspace, not only this one
    #[arg(long, short)]
    all: bool,
    /// Print the operations and their turns as JSON
    #[arg(long)]
    json: bool,
}

/// An operation from the history, and whether it matches the user's filters.
type Judged = (Operation, bool);

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let (store, places) = (&Store::open(&config)?, &config.places);
    let session =
        args.session.as_ref().map(|name| session_named(store, &places.workspace, name)).transpose()?;
    let workspace = if args.all { None } else { Some(places.workspace.as_path()) };
    let path = args.path.as_ref().map(|path| places.absolute(path));
    let mut filter = Filter::new(store, workspace, session, path.as_deref());
    (filter.since, filter.only_changed) = (args.since, args.changed);
    filter.with_outside |= args.outside;

    let mut exit = Exit::Success;
    let judged = filter.history_with_matches()?.filter_map(|judged| {
        let report = |error: &_| {
            output::report_error(error);
            exit = Exit::Failure;
        };
        judged.inspect_err(report).ok()
    });
    if args.json { print_json(&args, store, judged) } else { print(&args, store, places, judged) }?;
    Ok(exit)
}

/// Prints the log as JSON while reading it, so that a long history takes little memory.
fn print_json(args: &Args, store: &Store, judged: impl Iterator<Item = Judged>) -> Result<()> {
    let wanted = judged.filter_map(|(operation, is_wanted)| is_wanted.then_some(operation));
    let write = || {
        let mut out = BufWriter::new(std::io::stdout().lock());
        let mut turns = TurnsJson::default();
        out.write_all(b"{\"operations\":[")?;
        for (index, operation) in wanted.take(args.limit.unwrap_or(usize::MAX)).enumerate() {
            write!(out, "{}{}", if index == 0 { "" } else { "," }, history::json(&operation))?;
            turns.add(store, &operation);
        }
        writeln!(out, "],\"turns\":{}}}", Value::from(turns.turns))?;
        out.flush()
    };
    write().context(|| "cannot write to stdout")
}

/// Prints the log for people. A page is printed only once every turn on it has been read in full, since the operations
/// of one turn may lie far apart in the history.
fn print(args: &Args, store: &Store, places: &Places, judged: impl Iterator<Item = Judged>) -> Result<()> {
    let has_default_limit = args.limit.is_none() && args.since.is_none() && args.session.is_none();
    let limit = args.limit.unwrap_or(if has_default_limit { DEFAULT_ENTRIES } else { usize::MAX });
    let mut log = Log::new(store, places);
    (log.folds, log.names_folders) = (!args.verbose, args.all);
    if args.verbose || args.session.is_some() {
        log.rows_per_turn = usize::MAX;
    }
    let mut entries = Entries::default();
    let (mut found, mut skipped, mut has_more) = (0, 0, false);
    for (operation, is_wanted) in judged {
        entries.mark_read(&operation);
        let is_shown_on_its_turn = || log.folds && args.path.is_none() && is_undo_of_turns(store, &operation);
        let is_listed = is_wanted && !is_idle(&operation) && !is_shown_on_its_turn();
        if is_listed && entries.has_turn_of(&operation) {
            entries.add(store, operation);
            skipped = 0;
            continue;
        }
        let is_page_full = entries.list.len() >= PAGE;
        if (is_page_full || skipped == MAX_SKIPPED) && entries.are_complete() {
            output::print(&log.render(&entries.take()))?;
        }
        // Commands that are collapsed into one line count as one entry towards the limit, up to `PAGE` of them. With
        // `-n`, every command counts.
        let may_fold = log.folds && args.limit.is_none() && !is_page_full;
        let folds = may_fold && entries.list.last().is_some_and(|it| fold_together(it.lead(), &operation));
        if is_listed && (found < limit || folds) {
            entries.add(store, operation);
            (found, skipped) = (found + usize::from(!folds), 0);
            continue;
        }
        skipped += 1;
        has_more |= is_listed;
        // A search by path reads the whole history if need be, since the operations on one file usually lie far apart.
        let gives_up = has_default_limit && args.path.is_none() && found > 0 && skipped > MAX_SKIPPED;
        if (has_more || gives_up) && entries.are_complete() {
            has_more = true;
            break;
        }
    }
    output::print(&log.render(&entries.take()))?;
    if found == 0 && limit > 0 {
        explain_emptiness(args, places);
    } else if has_default_limit && has_more {
        let further = words::grouped(5 * DEFAULT_ENTRIES as u64);
        output::hint(&format!("`guard log -n {further}` or `--since TIME` looks further back"));
    }
    Ok(())
}

fn explain_emptiness(args: &Args, places: &Places) {
    if let Some(path) = &args.path {
        return output::say(&format!("no operations changed {}", escape(path)));
    }
    if args.all || args.session.is_some() {
        return output::say("no operations");
    }
    output::say(&format!("no operations in {}", escape(&places.workspace)));
    output::hint("`guard log --all` lists those of every workspace");
}
