//! `guard diff`.

mod delta;
mod finder;
mod patch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use owo_colors::OwoColorize;
use rustc_hash::FxHashSet;
use serde_json::json;

pub use finder::rebased;

use self::delta::Delta;
use self::finder::Finder;
use self::patch::Patch;
use crate::change::{Change, ChangeKind, Size};
use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::escape::for_json;
use crate::exit::Exit;
use crate::places::Places;
use crate::rollback::session_named;
use crate::store::{Kind, Operation, Store};
use crate::ui::history::{self, Extent, Standing};
use crate::ui::{changeset, output};
use crate::words::{count, grouped};

/// With more files than this, the fullest folders are summed up.
const MOST_FILES: usize = 100;
const WIDEST_BAR: u64 = 30;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The operation; by default the newest one here that changed something
    id: Option<String>,
    /// The net change of an agent session; `last` is the newest one here
    #[arg(long, conflicts_with = "id")]
    session: Option<String>,
    /// Only this file or folder; may be repeated
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Count the changed lines of each file
    #[arg(long)]
    stat: bool,
    /// Show every file, however many there are, and those in .git
    #[arg(long, short)]
    all: bool,
    /// Print each file's change as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let (store, places) = (&Store::open(&config)?, &config.places);
    let only: Vec<PathBuf> = args.path.iter().map(|path| super::rollback::absolute(path, places)).collect();
    let operations = match &args.session {
        Some(name) => of_session(store, &session_named(store, &places.workspace, name)?)?,
        None => {
            history::entry_of(store, &super::show::named_or_newest(store, places, args.id.as_deref(), &only)?)
        }
    };
    let finder = Finder::new(store, &operations);
    let mut deltas = delta::net(store, &operations, &finder)?;
    let is_wanted = |delta: &Delta, wanted: &PathBuf| {
        let may_hold_it = delta.has_unknown_files || (delta.is_dir() && delta.from().is_some());
        delta
            .sides()
            .any(|side| side.path.starts_with(wanted) || (may_hold_it && wanted.starts_with(&side.path)))
    };
    deltas.retain(|delta| only.is_empty() || only.iter().any(|wanted| is_wanted(delta, wanted)));
    drop_implied_folders(&mut deltas);
    let (shown, folded) = if args.all { (deltas, Folded::default()) } else { fold(deltas, &only) };
    let patches = shown.iter().filter_map(|delta| Some((delta, patch::of(delta, &finder, places)?)));
    if args.json {
        let files = patches.map(|(delta, patch)| file_json(delta, Some(patch)));
        let summed_up = folded.git.values().flatten().chain(&folded.bulk).map(|delta| file_json(delta, None));
        let ids: Vec<&str> = operations.iter().map(|operation| operation.id.as_str()).collect();
        output::print_json(&json!({"operations": ids, "files": files.chain(summed_up).collect::<Vec<_>>()}))?;
        return Ok(Exit::Success);
    }
    introduce(store, &operations, args.id.is_none() && args.session.is_none());
    let mut printed = 0;
    let mut patches = patches.inspect(|_| printed += 1);
    if args.stat {
        output::print(&stat(&patches.collect::<Vec<_>>(), places))?;
    } else {
        patches.try_for_each(|(_, patch)| output::print(&patch.text))?;
    }
    if printed == 0 && folded.git.is_empty() && folded.bulk.is_empty() {
        output::say(if only.is_empty() { "no differences" } else { "no differences there" });
    }
    folded.print(places).map(|()| Exit::Success)
}

/// Oldest first. What was rolled back is left out, unless that is everything.
fn of_session(store: &Store, session: &str) -> Result<Vec<Operation>> {
    let sound = history::readable(store)?;
    let own =
        sound.filter(|one| one.begin.session.as_deref() == Some(session) && one.begin.reverts.is_none());
    let (mut undone, mut standing): (Vec<_>, Vec<_>) = own
        .filter(|one| one.summary.total() > 0 || !one.gaps.is_empty())
        .partition(|one| Standing::of(store, one).undone == Extent::Wholly);
    if standing.iter().all(|one| one.summary.total() == 0) {
        standing.append(&mut undone);
    }
    standing.sort_by_key(|one| one.begin.at);
    Ok(standing)
}

/// Says on stderr what the diff is of, where that is not plain.
fn introduce(store: &Store, operations: &[Operation], was_guessed: bool) {
    let states = |operation: &Operation| Standing::of(store, operation).states(operation);
    if let [only] = operations {
        let states = states(only);
        let remark = if states.is_empty() { String::new() } else { format!(" ({})", states.join(", ")) };
        if was_guessed || !states.is_empty() {
            output::say(&format!("{} {}{remark}", only.id, history::title(only)));
        }
    } else if let Some(last) = operations.last().filter(|last| last.begin.reverts.is_some()) {
        let what = if last.begin.kind == Kind::Redo { "redo" } else { "rollback" };
        output::say(&format!("{} {what} of several operations", last.id));
    } else if operations
        .iter()
        .any(|operation| states(operation).iter().any(|it| it.ends_with("rolled back")))
    {
        output::say("this is what the session did; it has since been rolled back, in whole or in part");
    }
    for operation in operations {
        operation.gaps.iter().for_each(|gap| output::say(&format!("{} is incomplete: {gap}", operation.id)));
    }
}

/// As in git, a folder that came or went is spoken for by the files in it.
fn drop_implied_folders(deltas: &mut Vec<Delta>) {
    let sides = deltas.iter().flat_map(Delta::sides);
    let parents: FxHashSet<PathBuf> =
        sides.filter_map(|side| side.path.parent().map(Path::to_owned)).collect();
    deltas.retain(|delta| {
        let came_or_went = matches!(delta.kind(), ChangeKind::Create | ChangeKind::Delete);
        !(delta.is_dir() && came_or_went && !delta.has_unknown_files && parents.contains(delta.path()))
    });
}

/// What is summed up instead of shown.
#[derive(Default)]
struct Folded {
    /// By `.git` folder.
    git: BTreeMap<PathBuf, Vec<Delta>>,
    bulk: Vec<Delta>,
}

fn fold(deltas: Vec<Delta>, only: &[PathBuf]) -> (Vec<Delta>, Folded) {
    let mut folded = Folded::default();
    let mut rest = Vec::new();
    for delta in deltas {
        let git = delta.path().ancestors().skip(1).filter(|up| up.ends_with(".git")).last();
        match git.filter(|git| !only.iter().any(|wanted| wanted.starts_with(git))) {
            Some(git) => folded.git.entry(git.to_owned()).or_default().push(delta),
            None => rest.push(delta),
        }
    }
    // The few edits that matter must not drown in a deleted node_modules beside them.
    let is_shown = within_bounds(&rest.iter().map(Delta::path).collect::<Vec<_>>());
    let mut shown = Vec::new();
    for (delta, is_shown) in rest.into_iter().zip(is_shown) {
        if is_shown { &mut shown } else { &mut folded.bulk }.push(delta);
    }
    (shown, folded)
}

/// Which of these sorted paths to show: the smallest entries of the folder that holds them all.
fn within_bounds(paths: &[&Path]) -> Vec<bool> {
    let (Some(first), Some(last)) = (paths.first(), paths.last()) else { return Vec::new() };
    let depth = first.iter().zip(*last).take_while(|(one, other)| one == other).count();
    let groups: Vec<usize> = paths
        .chunk_by(|one, other| one.iter().nth(depth) == other.iter().nth(depth))
        .map(<[_]>::len)
        .collect();
    // Groups of one size go together, so that nobody takes an arbitrary hundred files for all of them.
    let fits = |most: &usize| groups.iter().filter(|size| *size <= most).sum::<usize>() <= MOST_FILES;
    let most = (1..=MOST_FILES).take_while(fits).last().unwrap_or(0);
    groups.iter().flat_map(|size| std::iter::repeat_n(*size <= most, *size)).collect()
}

impl Folded {
    fn print(&self, places: &Places) -> Result<()> {
        for (git, deltas) in &self.git {
            let line =
                format!("{}/: {} to git's own files", places.show(git), count(deltas.len() as u64, "change"));
            output::print(&format!("{}\n", line.dimmed()))?;
        }
        if !self.bulk.is_empty() {
            let changes: Vec<Change> = self.bulk.iter().map(change).collect();
            let title = format!("{}, too many to show:", count(changes.len() as u64, "change"));
            output::print(&format!("{}\n{}", title.bold(), changeset::render(&changes, places, false)))?;
            output::hint("`--path PATH` shows some of them, and `--all` every one");
        }
        Ok(())
    }
}

fn change(delta: &Delta) -> Change {
    let file = delta.sides().next().filter(|_| !delta.is_dir());
    Change {
        from: delta.from().map(Path::to_owned),
        is_dir: delta.is_dir(),
        size: file.map(|file| Size { files: 1, bytes: file.stat.size, partial: false }),
        ..Change::new(delta.kind(), delta.path())
    }
}

fn stat(patches: &[(&Delta, Patch)], places: &Places) -> String {
    let lines = || patches.iter().filter_map(|(_, patch)| patch.lines);
    let most = lines().map(|(added, removed)| added + removed).max().unwrap_or(0);
    let bar =
        |sign: &str, lines: u64| sign.repeat((lines * WIDEST_BAR).div_ceil(most.max(WIDEST_BAR)) as usize);
    let row = |(delta, patch): &(&Delta, Patch)| {
        let from = delta.from().map(|from| format!("{} => ", places.show(from))).unwrap_or_default();
        let amount = match (patch.lines, &patch.note) {
            (Some((0, 0)), _) => format!("{:>1$}", 0, grouped(most).len()),
            (Some((added, removed)), _) => {
                let (total, width) = (grouped(added + removed), grouped(most).len());
                format!("{total:>width$} {}{}", bar("+", added).green(), bar("-", removed).red())
            }
            (None, note) => note.clone().unwrap_or_else(|| "folder".into()),
        };
        vec![format!(" {from}{}", places.show(delta.path())), format!("| {amount}")]
    };
    let mut text = history::table(&patches.iter().map(row).collect::<Vec<_>>());
    if !patches.is_empty() {
        let (added, removed) = lines().fold((0, 0), |sum, lines| (sum.0 + lines.0, sum.1 + lines.1));
        let [files, added, removed] =
            [(patches.len() as u64, "file"), (added, "insertion"), (removed, "deletion")]
                .map(|(n, it)| count(n, it));
        text += &format!(" {files} changed, {added}(+), {removed}(-)\n");
    }
    text
}

fn file_json(delta: &Delta, patch: Option<Patch>) -> serde_json::Value {
    let lines = patch.as_ref().and_then(|patch| patch.lines);
    let note = patch.as_ref().map_or(Some("not compared without --all"), |patch| patch.note.as_deref());
    json!({
        "kind": delta.kind(),
        "path": for_json(delta.path()),
        "from": delta.from().map(for_json),
        "old_mode": delta.old.as_ref().map(|old| patch::mode(&old.stat)),
        "new_mode": delta.new.as_ref().map(|new| patch::mode(&new.stat)),
        "added": lines.map(|lines| lines.0),
        "removed": lines.map(|lines| lines.1),
        "patch": patch.as_ref().map(|patch| anstream::adapter::strip_str(&patch.text).to_string()),
        "note": note,
    })
}
