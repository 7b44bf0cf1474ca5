//! `guard diff`: shows what operations changed inside files.

use std::path::PathBuf;

use serde_json::json;

use crate::config::{Config, Overrides};
use crate::disk::Time;
use crate::disk::places::Places;
use crate::error::Result;
use crate::history::delta::{self, Delta};
use crate::history::entries::Entry;
use crate::history::names::session_named;
use crate::history::{self, Extent, UndoStatus};
use crate::pipeline::describe::history::title;
use crate::platform::exit::Exit;
use crate::store::{Operation, Store};
use crate::text::escape::for_json;
use crate::text::layout;
use crate::text::words::count;
use crate::ui::diff::overview::{self, SummedUp};
use crate::ui::diff::patch::{self, Patch};
use crate::ui::diff::{self, appliable};
use crate::ui::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The id of a prompt or command, from `guard log`; by default the newest command or edit in this workspace that
    /// changed something
    id: Option<String>,
    /// Show the net change of an agent session; `last` is the newest session in this workspace
    #[arg(long, conflicts_with = "id")]
    session: Option<String>,
    /// Show the net change since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"
    #[arg(long, value_name = "TIME", conflicts_with_all = ["id", "session"], value_parser = super::time::parse)]
    since: Option<Time>,
    /// Show only this file or folder; may be repeated
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Count the changed lines of each file
    #[arg(long)]
    stat: bool,
    /// Print a patch for `git apply`, binary files included
    #[arg(long, short, conflicts_with_all = ["stat", "json"])]
    patch: bool,
    /// Show every file, however many there are, including build output and .git
    #[arg(long, short)]
    all: bool,
    /// Print each file's change as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let (store, places) = (&Store::open(&config)?, &config.places);
    let only: Vec<PathBuf> = args.path.iter().map(|path| places.absolute(path)).collect();
    let operations = choose(&args, store, places, &only)?;
    let mut deltas = delta::net(store, &operations, &only)?;
    super::show::warn_of_unsure_changes(store, places, &operations);
    if args.patch {
        introduce(&operations, args.uses_default_selection());
        if let Some(last) = operations.last() {
            delta::expand_folder_moves(&mut deltas, last, &only);
        }
    }
    let mut folded = SummedUp::default();
    if !args.all {
        folded.take_git(&mut deltas, &only);
        // Changes to build output are summarised only for people. A program that reads the JSON can filter them out.
        if !args.json {
            folded.take_regenerated(&mut deltas, &only, places);
        }
        if !args.patch {
            folded.take_bulk(&mut deltas);
        }
    }
    if args.patch {
        folded.regenerated_lines(places).iter().for_each(|line| output::say(&format!("left out: {line}")));
        return print_patch(deltas, store, places);
    }
    let patches = deltas.iter().filter_map(|delta| Some((delta, patch::of(delta, store, places)?)));
    if args.json {
        let files = patches.map(|(delta, patch)| file_json(delta, Some(patch)));
        let summed_up = folded.deltas().map(|delta| file_json(delta, None));
        let ids: Vec<&str> = operations.iter().map(|operation| operation.id.as_str()).collect();
        output::print_json(&json!({"operations": ids, "files": files.chain(summed_up).collect::<Vec<_>>()}))?;
        return Ok(Exit::Success);
    }
    introduce(&operations, args.uses_default_selection());
    let mut printed = 0;
    let mut patches = patches.inspect(|_| printed += 1);
    if args.stat {
        output::print(&overview::stat(&patches.collect::<Vec<_>>(), places))?;
    } else {
        patches.try_for_each(|(_, patch)| output::print(&patch.text))?;
    }
    if printed == 0 && folded.deltas().next().is_none() {
        output::say(if only.is_empty() { "no differences" } else { "no differences in the given paths" });
    }
    output::print(&folded.render(places))?;

    if folded.has_bulk() {
        output::hint("`--path PATH` shows the diffs under one path, and `--all` shows every diff");
    }
    Ok(Exit::Success)
}

impl Args {
    fn uses_default_selection(&self) -> bool {
        self.id.is_none() && self.session.is_none() && self.since.is_none()
    }
}

/// Returns the operations that the arguments select, oldest first.
fn choose(args: &Args, store: &Store, places: &Places, only: &[PathBuf]) -> Result<Vec<Operation>> {
    if let Some(name) = &args.session {
        return history::of_session(
            store,
            &session_named(store, &places.workspace, name)?,
            output::report_error,
        );
    }
    if let Some(time) = args.since {
        return history::since(store, &places.workspace, time);
    }
    Ok(match &args.id {
        Some(name) => Entry::named(store, name, output::report_error)?.operations_to_diff(),
        None => vec![history::newest(store, places, only, output::report_error)?],
    })
}

/// Prints a patch for `git apply`. The exit status is a failure if a file's content is no longer known, so that a
/// script cannot mistake the patch for a complete one.
fn print_patch(mut deltas: Vec<Delta>, store: &Store, places: &Places) -> Result<Exit> {
    for database in deltas.extract_if(.., |delta| delta.sides().any(|side| side.is_database())) {
        output::say(&format!("left out: {}, which is a database", places.show(database.path())));
    }
    let caveats = appliable::write(deltas, store, places, diff::print_exactly)?;
    if caveats.outside > 0 {
        output::say(&format!("left out: {} outside the workspace", count(caveats.outside as u64, "change")));
    }
    caveats.unknown.iter().for_each(|why| output::say(&format!("left out: {why}")));
    for path in &caveats.mixed {
        output::say(&format!("the part for {path} also holds an edit that was made between the operations"));
    }
    Ok(if caveats.unknown.is_empty() { Exit::Success } else { Exit::Failure })
}

/// Says on stderr which operation the diff shows if the user named none. It also warns of operations that have since
/// been undone, or that were not recorded in full.
fn introduce(operations: &[Operation], is_default_selection: bool) {
    if let [only] = operations {
        let states = UndoStatus::of(only).states();
        let remark = if states.is_empty() { String::new() } else { format!(" ({})", states.join(", ")) };
        if is_default_selection || !states.is_empty() {
            output::say(&format!("{} {}{remark}", only.id, title(only)));
        }
    } else if operations
        .iter()
        .any(|one| one.summary.total() > 0 && UndoStatus::of(one).undone != Extent::Not)
    {
        output::say("some or all of these changes have since been rolled back");
    }
    for operation in operations {
        operation.gaps.iter().for_each(|gap| output::say(&format!("{} is incomplete: {gap}", operation.id)));
    }
}

/// Describes one file's change as JSON. `patch` is `None` for a file that is only summarised, such as one in `.git`.
fn file_json(delta: &Delta, patch: Option<Patch>) -> serde_json::Value {
    let lines = patch.as_ref().and_then(|patch| patch.lines);
    let note = patch.as_ref().map_or(Some("not compared without --all"), |patch| patch.note.as_deref());
    json!({
        "kind": delta.kind(),
        "path": for_json(delta.path()),
        "from": delta.from().map(for_json),
        "old_mode": delta.old.as_ref().map(|old| patch::mode(&old.stat)),
        "new_mode": delta.new.as_ref().map(|new| patch::mode(&new.stat)),
        "added": lines.map(|lines| lines.added),
        "removed": lines.map(|lines| lines.removed),
        "patch": patch.as_ref().map(|patch| layout::plain(&patch.text)),
        "note": note,
    })
}
