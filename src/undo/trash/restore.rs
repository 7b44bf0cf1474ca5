//! Works out what `guard trash restore` brings back, where that goes, and whether the caller may do so.

use std::collections::hash_map::Entry;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::put_back;
pub use super::put_back::{Item, Job};
use super::saved::{self, Saved};
use crate::config::Config;
use crate::disk;
use crate::disk::path_map::rebased;

use crate::disk::places::{self, Places, is_separator};
use crate::error::{Error, ErrorKind, Result};
use crate::history::names::{self, Named as Id, Prefer};
use crate::history::{OnDamage, readable};
use crate::store::{Fault, Operation, OperationId, Store};
use crate::text::escape::escape;

/// An argument that is shorter than this is never taken for the start of an id.
const SHORTEST_ID: usize = 3;

/// The arguments of `guard trash restore`.
pub struct Request<'a> {
    pub paths: Vec<Named<'a>>,
    /// The id of the operation whose version is wanted.
    pub from: Option<&'a str>,
    pub to: Option<Named<'a>>,
    pub force: bool,
}

/// A path argument from the command line.
pub struct Named<'a> {
    /// The absolute path.
    pub path: PathBuf,
    /// The argument as the user typed it. It may turn out to be an operation's id, or end in a slash.
    pub typed: &'a Path,
}

/// What a search of the trash found.
pub enum Found {
    Jobs(Vec<Job>),
    /// There is nothing to restore, and the error says why. It is a normal result, and not a failure of guard.
    Nothing(Error),
}

/// Works out which saved files to restore, and to which paths. It changes no file.
pub fn plan(request: &Request<'_>, store: &Store, places: &Places, on_damage: OnDamage) -> Result<Found> {
    let mut jobs = match jobs(request, store, places, on_damage)? {
        Found::Jobs(jobs) => jobs,
        absence => return Ok(absence),
    };
    check_permitted(request, store, places, &jobs)?;
    let mut items = jobs.iter().flat_map(|job| job.items.iter().map(move |item| (job, &item.saved)));
    if let Some((job, saved)) = items.find(|(_, saved)| saved.version.is_database() && request.to.is_none()) {
        let (id, path) = (&job.operation.id, places.show(&saved.path));
        let hint =
            format!("`guard rollback {id} --path {path}` restores it, and `--to FILE` writes its dump out");
        return Err(Error::of(ErrorKind::Input, format!("{path} is a database, not a file")).with_hint(hint));
    }
    for job in &mut jobs {
        job.items =
            std::mem::take(&mut job.items).into_iter().flat_map(split_into_existing_folders).collect();
    }
    jobs.retain(|job| !job.items.is_empty());
    if jobs.is_empty() {
        return Ok(Found::Nothing(Error::of(
            ErrorKind::NotFound,
            "nothing to restore: only folders were saved, and they are there",
        )));
    }
    Ok(Found::Jobs(jobs))
}

/// Returns the paths whose saved copies have been altered. This reads each copy in the content store to its end.
pub fn altered(jobs: &[Job], store: &Store) -> Vec<PathBuf> {
    let saved = jobs.iter().flat_map(|job| &job.items).map(|item| &item.saved);
    saved
        .filter(|saved| saved.version.fault(store) == Some(Fault::Altered))
        .map(|saved| saved.path.clone())
        .collect()
}

/// Returns the existing paths that are in the way of the jobs.
pub fn obstacles(jobs: &[Job]) -> Vec<&Path> {
    let mut obstacles: Vec<&Path> =
        jobs.iter().flat_map(|job| &job.items).filter_map(|item| put_back::obstacle(&item.to)).collect();
    obstacles.dedup();
    obstacles
}

/// Restores the files, and returns the guard subcommand that would reverse that, if a single one would. `shown` is the
/// command line to record in the log.
pub fn carry_out(
    jobs: &[Job],
    request: &Request<'_>,
    shown: &OsStr,
    store: &Store,
    config: &Config,
) -> Result<Option<&'static str>> {
    let (mut rollbacks, mut copies) = (0, Vec::new());
    for job in jobs {
        match request.to.is_none() && put_back::by_rollback(store, config, job, request.force)? {
            true => rollbacks += 1,
            false => copies.extend(&job.items),
        }
    }
    if !copies.is_empty() {
        put_back::by_copying(store, &config.places, shown, &copies)?;
    }
    Ok(match (rollbacks, copies.len()) {
        (0, _) => Some("rollback"),
        (1, 0) => Some("redo"),
        // The restore made several operations, and no single command undoes them all.
        _ => None,
    })
}

/// Finds the newest saved version of each requested path, and groups them by operation.
fn jobs(request: &Request<'_>, store: &Store, places: &Places, on_damage: OnDamage) -> Result<Found> {
    let from = request.from.map(|id| names::find(store, id, Prefer::Operation)).transpose()?;
    let mut jobs: Vec<Job> = Vec::new();
    let mut taken = FxHashSet::default();
    let mut named: Vec<(PathBuf, &Path)> =
        request.paths.iter().map(|it| (it.path.clone(), it.typed)).collect();
    named.sort();
    named.dedup_by(|(inner, _), (outer, _)| inner.starts_with(outer) && request.to.is_none());
    let mut search = Search { store, on_damage, read: FxHashMap::default() };
    for (mut wanted, typed) in named {
        let mut found = search.newest(&wanted, from.as_ref())?;
        let mut is_operation = false;
        if found.is_none()
            && from.is_none()
            && let Some(operation) =
                typed.to_str().filter(|id| id.len() >= SHORTEST_ID).and_then(|id| store.find(id).ok())
        {
            (wanted, is_operation) = (operation.root.clone().unwrap_or_default(), true);
            found = search.newest(&wanted, Some(&Id::Operation(Box::new(operation))))?;
        }
        let Some((operation, saved)) = found else {
            if let Some(Ok(Id::Turn(turn))) = typed
                .to_str()
                .filter(|id| id.len() >= SHORTEST_ID)
                .map(|id| names::find(store, id, Prefer::Turn))
            {
                let hint = format!(
                    "`guard undo {0}` takes it back, and `--from {0}` restores single paths",
                    turn.id
                );
                return Ok(Found::Nothing(
                    Error::of(ErrorKind::NotFound, format!("{} is a turn, and not a path", turn.id))
                        .with_hint(hint),
                ));
            }
            let by = request.from.map(|from| format!(" from {}", escape(from))).unwrap_or_default();
            let absence =
                Error::of(ErrorKind::NotFound, format!("the trash holds nothing of {}{by}", escape(typed)));
            return Ok(Found::Nothing(
                absence.with_hint("`guard trash list` shows what it holds, and `guard log` what has expired"),
            ));
        };
        let target = destination(request, &wanted, is_operation);
        let items: Vec<Item> =
            saved.into_iter().map(|it| Item { to: rebased(&it.path, &wanted, &target), saved: it }).collect();
        if let Some(twice) = items.iter().find(|item| !taken.insert(item.to.clone())) {
            return Err(Error::of(
                ErrorKind::Input,
                format!("two files would be restored to {}", places.show(&twice.to)),
            )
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
    Ok(Found::Jobs(jobs))
}

/// A search of the trash that reads each journal once, however many paths are asked for.
struct Search<'a> {
    store: &'a Store,
    on_damage: OnDamage,
    read: FxHashMap<OperationId, Vec<Saved>>,
}

impl Search<'_> {
    /// Returns the newest operation that saved anything at or under `wanted`, and what it saved there.
    fn newest(&mut self, wanted: &Path, from: Option<&Id>) -> Result<Option<(Operation, Vec<Saved>)>> {
        let is_requested = |one: &Operation| match from {
            Some(Id::Operation(from)) => one.id == from.id,
            Some(Id::Turn(turn)) => one.begin.turn.as_ref() == Some(&turn.id),
            None => true,
        };
        let may_have_it = |one: &Operation| saved::may_hold(one) && is_requested(one) && one.is_near(wanted);
        for operation in readable(self.store, self.on_damage)?.filter(may_have_it) {
            let all = match self.read.entry(operation.id.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unread) => {
                    unread.insert(saved::by(self.store, &operation).map_err(|error| {
                        (self.on_damage)(&error);
                        Error::of(
                            ErrorKind::Damaged,
                            format!("cannot tell whether {} saved {}", operation.id, escape(wanted)),
                        )
                        .with_hint("`--from ID` names an operation to restore from")
                    })?)
                }
            };
            // The list is sorted, so a trashed folder that holds `wanted` comes just before the paths under `wanted`.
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

/// Returns the path to restore `wanted` to. As with `cp`, a `--to` that is a folder receives the file under its own
/// name. If the user named an operation, `wanted` is the folder that holds its changes, and its contents go straight
/// into `--to`.
fn destination(request: &Request<'_>, wanted: &Path, is_operation: bool) -> PathBuf {
    let Some(Named { path: to, typed }) = &request.to else { return wanted.to_owned() };
    let is_folder = request.paths.len() > 1
        || typed.as_os_str().as_encoded_bytes().last().is_some_and(is_separator)
        || to.is_dir();
    match wanted.file_name() {
        Some(name) if is_folder && !is_operation => places::resolve(to).join(name),
        _ if is_folder => places::resolve(to),
        _ => to.clone(),
    }
}

/// Refuses a restore into guard's own files. If this process runs under guard, nothing else checks its writes, so this
/// also refuses `--force`, `--to`, and the files of other sessions.
fn check_permitted(request: &Request<'_>, store: &Store, places: &Places, jobs: &[Job]) -> Result<()> {
    let is_guards_own_file = |to: &Path| {
        to.starts_with(&places.store)
            || places::in_trash(to)
            || (request.to.is_some() && to.starts_with(&places.config_dir))
    };
    if let Some(item) = jobs.iter().flat_map(|job| &job.items).find(|item| is_guards_own_file(&item.to)) {
        return Err(Error::of(
            ErrorKind::Refused,
            format!("{} is among guard's own files", places.show(&item.to)),
        )
        .with_hint("`--to DEST` restores it somewhere else"));
    }
    let Some(own) = store.borrow()?.map(|outer| outer.session_or_id()) else { return Ok(()) };
    let what = match jobs.iter().find(|job| job.operation.session_or_id() != own) {
        _ if request.force || request.to.is_some() => "may not use --force or --to".into(),
        Some(job) => format!("may restore only what its own session deleted, not from {}", job.operation.id),
        None => return Ok(()),
    };
    Err(Error::of(ErrorKind::Refused, format!("a guarded command {what}"))
        .with_hint("run `guard trash restore` yourself, in a terminal outside guard"))
}

/// Splits a saved folder into its contents if a folder is at its destination, so that what others put there stays.
fn split_into_existing_folders(item: Item) -> Vec<Item> {
    let (mut items, mut pending) = (Vec::new(), vec![item]);
    while let Some(Item { saved, to }) = pending.pop() {
        if !saved.stat().is_dir() || !matches!(disk::lstat(&to), Ok(Some(stat)) if stat.is_dir()) {
            items.push(Item { saved, to });
            continue;
        }
        let inner = |child: Saved| Item { to: rebased(&child.path, &saved.path, &to), saved: child };
        pending.extend(saved.children().into_iter().map(inner));
    }
    items
}
