//! `guard trash restore`: what is to come back, where to, and whether it may.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use super::put_back;
use super::saved::{self, Saved};
use crate::cli::{diff::rebased, rollback::absolute};
use crate::config::Config;
use crate::disk;
use crate::error::{Error, Result};
use crate::escape::{escape, for_json};
use crate::exit::Exit;
use crate::places::{self, Places, TRASH_PREFIX};
use crate::store::{Kind, Operation, Store};
use crate::ui::{history, output};
use crate::words::count;

const MOST_NAMED: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where a file or folder was; or an operation's id, for all that it saved
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The version that this operation saved; by default the newest
    #[arg(long, value_name = "ID")]
    from: Option<String>,
    /// Put a copy here, or in this folder, and not where it was
    #[arg(long, value_name = "DEST")]
    to: Option<PathBuf>,
    /// Replace what is in the way, which is saved first
    #[arg(long, short)]
    force: bool,
    /// Accepted for symmetry with `rollback`; restoring never asks
    #[arg(long, short, hide = true)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// All that is to come back from one operation.
pub struct Job {
    pub operation: Operation,
    /// The paths that were asked for.
    pub wanted: Vec<PathBuf>,
    pub items: Vec<Item>,
}

pub struct Item {
    pub saved: Saved,
    pub to: PathBuf,
}

pub fn run(args: &Args, store: &Store, config: &Config) -> Result<Exit> {
    let places = &config.places;
    let mut jobs = match jobs(args, store, places)? {
        Ok(jobs) => jobs,
        Err(absence) => return refuse("nothing", &absence, args),
    };
    check_leave(args, store, places, &jobs)?;
    for job in &mut jobs {
        job.items = std::mem::take(&mut job.items).into_iter().flat_map(merged).collect();
    }
    jobs.retain(|job| !job.items.is_empty());
    if jobs.is_empty() {
        return refuse(
            "nothing",
            &Error::new("nothing to restore: only folders were saved, and they are there"),
            args,
        );
    }
    if let Some(conflict) = conflict(&jobs, args, store, places)? {
        return refuse("conflict", &conflict, args);
    }
    let (mut rollbacks, mut copies) = (0, Vec::new());
    for job in &jobs {
        match args.to.is_none() && put_back::by_rollback(store, config, job, args.force)? {
            true => rollbacks += 1,
            false => copies.extend(&job.items),
        }
    }
    if !copies.is_empty() {
        put_back::by_copying(store, places, &copies, args.force)?;
    }
    let undo = match (rollbacks, copies.len()) {
        (0, _) => Some("rollback"),
        (1, 0) => Some("redo"),
        // Several entries in the log, each undone on its own.
        _ => None,
    };
    report(&jobs, undo, args, places).map(|()| Exit::Success)
}

/// The inner error names something that the trash does not hold.
fn jobs(args: &Args, store: &Store, places: &Places) -> Result<Result<Vec<Job>>> {
    let from = args.from.as_ref().map(|id| store.find(id)).transpose()?;
    let mut jobs: Vec<Job> = Vec::new();
    let mut taken = FxHashSet::default();
    let mut named: Vec<(PathBuf, &PathBuf)> =
        args.paths.iter().map(|it| (absolute(it, places), it)).collect();
    named.sort();
    named.dedup_by(|inner, outer| inner.0.starts_with(&outer.0) && args.to.is_none());
    let mut finder = Finder { store, read: FxHashMap::default() };
    for (mut wanted, typed) in named {
        let mut found = finder.newest(&wanted, from.as_ref())?;
        let mut is_operation = false;
        if found.is_none()
            && from.is_none()
            && let Some(operation) =
                typed.to_str().filter(|id| id.len() >= 3).and_then(|id| store.find(id).ok())
        {
            (wanted, is_operation) = (operation.root.clone().unwrap_or_default(), true);
            found = finder.newest(&wanted, Some(&operation))?;
        }
        let Some((operation, saved)) = found else {
            let by = from.as_ref().map(|from| format!(" from {}", from.id)).unwrap_or_default();
            let absence = Error::new(format!("the trash holds nothing of {}{by}", escape(typed)));
            return Ok(Err(
                absence.with_hint("`guard trash list` shows what it holds, and `guard log` what has expired")
            ));
        };
        let target = destination(args, &wanted, is_operation, places);
        let items: Vec<Item> =
            saved.into_iter().map(|it| Item { to: rebased(&it.path, &wanted, &target), saved: it }).collect();
        if let Some(twice) = items.iter().find(|item| !taken.insert(item.to.clone())) {
            return Err(Error::new(format!("two files would be restored to {}", places.show(&twice.to)))
                .with_hint("restore them one at a time, each with its own `--to`"));
        }
        match jobs.iter_mut().find(|job| job.operation.id == operation.id) {
            Some(job) => {
                job.wanted.push(wanted);
                job.items.extend(items);
            }
            None => jobs.push(Job { operation, wanted: vec![wanted], items }),
        }
    }
    Ok(Ok(jobs))
}

/// Reads each journal once, however many paths are asked for.
struct Finder<'a> {
    store: &'a Store,
    read: FxHashMap<String, Vec<Saved>>,
}

impl Finder<'_> {
    /// What the newest operation that saved anything of `wanted` holds of it.
    fn newest(&mut self, wanted: &Path, from: Option<&Operation>) -> Result<Option<(Operation, Vec<Saved>)>> {
        // A redo holds the files of the operation that it brought back.
        let is_meant = |one: &Operation| {
            from.is_none_or(|from| {
                one.id == from.id || (one.begin.kind == Kind::Redo && one.origin() == from.id)
            })
        };
        let may_have_it =
            |one: &Operation| saved::may_hold(one) && is_meant(one) && saved::is_near(one, wanted);
        for operation in history::readable(self.store)?.filter(may_have_it) {
            let all = match self.read.entry(operation.id.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unread) => {
                    unread.insert(saved::by(self.store, &operation).map_err(|error| {
                        output::report_error(&error);
                        Error::new(format!("cannot tell whether {} saved {}", operation.id, escape(wanted)))
                            .with_hint("`--from ID` names an operation to restore from")
                    })?)
                }
            };
            // They are sorted, so a tree that holds it comes just before what lies under it.
            let start = all.partition_point(|saved| saved.path.as_path() < wanted);
            let within = all[..start].last().and_then(|tree| tree.inside(wanted));
            let under = all[start..].iter().take_while(|saved| saved.path.starts_with(wanted)).cloned();
            let saved: Vec<Saved> = within.into_iter().chain(under).collect();
            if !saved.is_empty() {
                return Ok(Some((operation, saved)));
            }
        }
        Ok(None)
    }
}

/// Where `wanted` goes, by the rules of `cp`.
fn destination(args: &Args, wanted: &Path, is_operation: bool, places: &Places) -> PathBuf {
    let Some(typed) = &args.to else { return wanted.to_owned() };
    let to = absolute(typed, places);
    let is_folder =
        args.paths.len() > 1 || typed.as_os_str().as_encoded_bytes().ends_with(b"/") || to.is_dir();
    match wanted.file_name() {
        Some(name) if is_folder && !is_operation => places::resolve(&to).join(name),
        _ if is_folder => places::resolve(&to),
        _ => to,
    }
}

/// Under a guard this process writes unwatched, so it may do no more than a guarded `rollback` may.
fn check_leave(args: &Args, store: &Store, places: &Places, jobs: &[Job]) -> Result<()> {
    let is_trash = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(TRASH_PREFIX.as_bytes());
    let is_guards = |to: &Path| {
        to.starts_with(&places.store)
            || to.iter().any(is_trash)
            || (args.to.is_some() && to.starts_with(&places.config_dir))
    };
    if let Some(item) = jobs.iter().flat_map(|job| &job.items).find(|item| is_guards(&item.to)) {
        return Err(Error::new(format!("{} is among guard's own files", places.show(&item.to)))
            .with_hint("`--to DEST` restores it somewhere else"));
    }
    let Some(own) = store.borrow()?.map(|outer| outer.session_or_id()) else { return Ok(()) };
    let what = match jobs.iter().find(|job| job.operation.session_or_id() != own) {
        _ if args.force || args.to.is_some() => "may not use --force or --to".into(),
        Some(job) => format!("may restore only what its own session deleted, not from {}", job.operation.id),
        None => return Ok(()),
    };
    Err(Error::new(format!("a guarded command {what}"))
        .with_hint("run `guard trash restore` yourself, in a terminal outside guard"))
}

/// A saved folder is merged with one that is in its place, so that what others put there stays.
fn merged(item: Item) -> Vec<Item> {
    let (mut items, mut pending) = (Vec::new(), vec![item]);
    while let Some(Item { saved, to }) = pending.pop() {
        if !saved.stat.is_dir() || !matches!(disk::lstat(&to), Ok(Some(stat)) if stat.is_dir()) {
            items.push(Item { saved, to });
            continue;
        }
        let names = saved.tree().and_then(|tree| disk::names_in(tree).ok()).unwrap_or_default();
        let inner = |name| Some(Item { saved: saved.inside(&saved.path.join(&name))?, to: to.join(&name) });
        pending.extend(names.into_iter().filter_map(inner));
    }
    items
}

fn conflict(jobs: &[Job], args: &Args, store: &Store, places: &Places) -> Result<Option<Error>> {
    let mut lines = Vec::new();
    for job in jobs {
        let paths = job.items.iter().map(|item| item.saved.path.as_path()).collect();
        let altered =
            saved::checked(store, &job.operation, &paths)?.into_iter().filter(|saved| saved.altered);
        lines.extend(
            altered.map(|saved| format!("the saved copy of {} has been altered", places.show(&saved.path))),
        );
    }
    if args.force {
        lines.iter().take(MOST_NAMED).for_each(|line| output::say(line));
        return Ok(None);
    }
    let mut obstacles: Vec<&Path> =
        jobs.iter().flat_map(|job| &job.items).filter_map(|item| put_back::obstacle(&item.to)).collect();
    obstacles.dedup();
    let hint = match obstacles.is_empty() {
        true => "nothing was changed. `--force` restores it as it now is",
        false => {
            "nothing was changed. `--to DEST` puts a copy elsewhere; `--force` replaces what is there, and saves that first"
        }
    };
    lines.extend(obstacles.iter().map(|path| format!("{} already exists", places.show(path))));
    if let Some(more @ 1..) = lines.len().checked_sub(MOST_NAMED) {
        lines.truncate(MOST_NAMED);
        lines.push(format!("and {more} more"));
    }
    Ok((!lines.is_empty())
        .then(|| Error::new(format!("cannot restore: {}", lines.join("\n  "))).with_hint(hint)))
}

fn refuse(status: &str, error: &Error, args: &Args) -> Result<Exit> {
    output::report_error(error);
    if args.json {
        output::print_json(&json!({"status": status, "restored": []}))?;
    }
    Ok(Exit::Failure)
}

fn report(jobs: &[Job], undo: Option<&str>, args: &Args, places: &Places) -> Result<()> {
    let mut restored: Vec<(&Job, &Item)> =
        jobs.iter().flat_map(|job| job.items.iter().map(move |it| (job, it))).collect();
    restored.sort_by_key(|(_, item)| &item.to);
    restored.dedup_by(|(_, inner), (_, outer)| inner.to.starts_with(&outer.to));
    let sources: Vec<&str> = jobs.iter().map(|job| job.operation.id.as_str()).collect();
    let what = match restored.as_slice() {
        [(_, only)] if only.to != only.saved.path => {
            format!("{} as {}", places.show(&only.saved.path), places.show(&only.to))
        }
        [(_, only)] => places.show(&only.to),
        all => count(all.len() as u64, "path"),
    };
    let undo = undo.map(|verb| format!("; `guard {verb}` undoes this")).unwrap_or_default();
    output::say(&format!("restored {what} from {}{undo}", sources.join(", ")));
    if !args.json {
        return Ok(());
    }
    let to_json = |(job, item): &(&Job, &Item)| json!({"id": job.operation.id, "original_path": for_json(&item.saved.path), "path": for_json(&item.to)});
    output::print_json(
        &json!({"status": "done", "restored": restored.iter().map(to_json).collect::<Vec<_>>()}),
    )
}
