//! Takes and finds checkpoints. A checkpoint is a saved state of the whole workspace, taken on request or at a prompt.
//!
//! Going back to a checkpoint is an ordinary rollback of the differences between the checkpoint and the workspace. So
//! it is previewed, saves what it overwrites, and can be reversed by `redo`.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};
use std::{fs, io};

use super::meter::{Meter, metered};
use super::tracker::Tracker;
use super::why_not;
use crate::capture::{databases, is_guarded};
use crate::disk::identity::Identity;
use crate::disk::places::Places;
use crate::disk::{Time, worktrees};
use crate::error::{Error, ErrorKind, Result};
use crate::history::names::turn_named;
pub use crate::store::snapshots::checkpoints::Checkpoint;
use crate::store::snapshots::{Difference, Tree, frozen};
use crate::store::{Store, TurnId, Unsaved};
use crate::text::escape::escape;
use crate::undo::CheckpointChanges;

const LONGEST_NAME: usize = 100;
/// How long to wait for a prompt's checkpoint that is still being taken.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Takes a checkpoint called `name`. With `replaces`, it replaces an earlier checkpoint of that name.
pub fn create(
    store: &Store,
    places: &Places,
    name: &str,
    replaces: bool,
    meter: Option<Meter>,
) -> Result<Checkpoint> {
    check_name(name)?;
    if let Some(why) = why_not(places) {
        return Err(Error::of(ErrorKind::Unsupported, format!("cannot make a checkpoint here: {why}"))
            .with_hint("run it in a project's folder"));
    }
    store.borrow()?;
    let _lock = store.checkpoints().lock().map_err(|error| store.unwritable(error))?;
    let earlier = find(store, places, name)?;
    if earlier.is_some() && !replaces {
        return Err(Error::of(
            ErrorKind::Conflict,
            format!("there is a checkpoint called {} already", escape(name)),
        )
        .with_hint("choose another name, or replace it with `guard checkpoint --force`"));
    }
    if earlier.is_some() {
        refuse_if_guarded()?;
    }
    let keep = |checkpoint: &Checkpoint, is_whole| {
        if is_whole {
            store.checkpoints().add_named(checkpoint)
        } else {
            Err(io::ErrorKind::StorageFull.into())
        }
    };
    let checkpoint = metered(meter, |seen| take(&mut Tracker::lock(store, places, seen)?, name, &[], keep))?;
    // The earlier checkpoint is removed last, so that it survives a failure.
    earlier.map_or(Ok(()), |(file, _)| fs::remove_file(file)).map_err(|error| store.unwritable(error))?;
    Ok(checkpoint)
}

/// Takes the checkpoint of the prompt that began `turn`, unless the workspace gets no snapshots.
pub(super) fn take_for_prompt(tracker: &mut Tracker<'_>, turn: &TurnId, roots: &[PathBuf]) -> Result<()> {
    let store = tracker.store;
    if why_not(&tracker.places).is_some() {
        return Ok(());
    }
    take(tracker, turn, roots, |checkpoint, _| store.checkpoints().add_of_prompt(checkpoint)).map(drop)
}

/// Takes a checkpoint, and calls `keep` to store its record. The second argument of `keep` is whether the store had
/// room for every file.
fn take(
    tracker: &mut Tracker<'_>,
    name: &str,
    roots: &[PathBuf],
    keep: impl FnOnce(&Checkpoint, bool) -> io::Result<()>,
) -> Result<Checkpoint> {
    let (store, places, at) = (tracker.store, tracker.places.clone(), Time::now());
    tracker.writing(|tracker, writer| {
        let trees = tracker.snapshot(roots, writer)?;
        let left_out: Vec<_> = trees.iter().flat_map(Tree::left_out).collect();
        let mut checkpoint = Checkpoint {
            databases: Vec::new(),
            name: name.into(),
            at,
            identity: Identity::of(&places.workspace),
            files: trees.iter().map(Tree::files).sum(),
            left_out: left_out
                .iter()
                .map(|(path, why)| format!("{} {}", places.show(path), why.in_words()))
                .collect(),
            trees: frozen::freeze(trees, writer)?,
            workspace: places.workspace.clone(),
        };
        databases::add_to_checkpoint(store, &places, &mut checkpoint);
        writer.commit()?;
        keep(&checkpoint, left_out.iter().all(|(_, why)| *why != Unsaved::NoSpace)).map(|()| checkpoint)
    })
}

/// Lists the named checkpoints of one workspace or of all, newest first.
pub fn list(store: &Store, workspace: Option<&Path>) -> Result<Vec<Checkpoint>> {
    let known = store
        .checkpoints()
        .named()
        .map_err(|error| store.unwritable(error))?
        .into_iter()
        .filter_map(|(_, it)| it);
    Ok(known.filter(|it| workspace.is_none_or(|workspace| it.is_of(workspace))).collect())
}

/// Deletes the checkpoint called `name`, and the content that nothing else needs.
pub fn discard(store: &Store, places: &Places, name: &str) -> Result<()> {
    refuse_if_guarded()?;
    let _lock = store.checkpoints().lock().map_err(|error| store.unwritable(error))?;
    let (file, _) = find(store, places, name)?.ok_or_else(|| not_found(name, places))?;
    fs::remove_file(file)
        .and_then(|()| crate::store::retention::sweep_content(store))
        .map_err(|error| store.unwritable(error))
}

/// Returns the changes since the checkpoint or turn called `name`, or `None` if nothing differs. With `force`, also
/// accepts a checkpoint of a different folder that used to have the workspace's path.
pub fn way_back(
    store: &Store,
    places: &Places,
    name: &str,
    force: bool,
    meter: Option<Meter>,
) -> Result<Option<CheckpointChanges>> {
    if is_guarded() {
        return Err(Error::of(ErrorKind::Refused, "a guarded command may roll back only its own operations")
            .with_hint("run `guard rollback --to` yourself, in a terminal outside guard"));
    }
    let (checkpoint, title) = match find(store, places, name)? {
        Some((_, checkpoint)) => (checkpoint, format!("the checkpoint {}", escape(name))),
        None => of_prompt(store, places, name)?,
    };
    let places = &Places {
        workspace: if checkpoint.is_of(&places.workspace) {
            &places.workspace
        } else {
            &checkpoint.workspace
        }
        .clone(),
        ..places.clone()
    };
    if checkpoint.is_foreign_to(&places.workspace) && !force {
        return Err(Error::of(
            ErrorKind::Conflict,
            format!("{} was made of an earlier folder at this path", escape(name)),
        )
        .with_hint("`--force` puts its files here all the same, and saves the present ones first"));
    }
    let then = frozen::thaw(checkpoint.trees, store.content()).ok().filter(|trees| !trees.is_empty());
    let mut then = then.ok_or_else(|| {
        Error::of(ErrorKind::Damaged, format!("{title} is damaged"))
            .with_hint("`guard log` lists what can still be rolled back")
    })?;
    then.iter_mut().for_each(|tree| tree.rebase(&checkpoint.workspace, &places.workspace));

    let mut changes = metered(meter, |seen: &AtomicU64| {
        Tracker::lock(store, places, seen)?.writing(|tracker, writer| {
            let mut difference = Difference::between(&then, tracker.snapshot_again(writer)?, 0);
            // The repository's other git work trees are not rolled back, except for a work tree that was created inside
            // this workspace after the checkpoint.
            let is_older =
                |tree: &PathBuf| Identity::of(tree).is_none_or(|it| it.born < checkpoint.at.nanos());
            for tree in worktrees::siblings_of(&places.workspace)
                .iter()
                .filter(|tree| is_older(tree) || !tree.starts_with(&places.workspace))
            {
                worktrees::own_paths(tree, &places.workspace).iter().for_each(|path| difference.ignore(path));
            }
            Ok(difference.into_changes(store, store.stamp().order))
        })
    })?;
    changes.extend(databases::changes_since(store, &checkpoint));
    Ok(changes.iter().any(|change| change.kind.is_some()).then_some(CheckpointChanges {
        title,
        at: checkpoint.at,
        changes,
    }))
}

/// Returns the checkpoint of the turn `name`, and how messages refer to that checkpoint.
fn of_prompt(store: &Store, places: &Places, name: &str) -> Result<(Checkpoint, String)> {
    let turn = turn_named(store, name)?.ok_or_else(|| not_found(name, places))?;
    // The turn's checkpoint may still be under way in the background.
    super::await_checkpoint(places, Instant::now() + LONGEST_WAIT);
    let checkpoint = store.checkpoints().of_prompt(&turn.id).ok_or_else(|| {
        Error::of(
            ErrorKind::NotFound,
            format!("turn {} has no checkpoint: it has expired, or its folder gets no snapshot", turn.id),
        )
        .with_hint(format!("`guard undo --since {}` takes back the prompts from there on", turn.id))
    })?;
    Ok((checkpoint, format!("the start of turn {}", turn.id)))
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = !name.trim().is_empty() && !name.starts_with('-') && !name.contains(char::is_control);
    if is_plain && name.chars().count() <= LONGEST_NAME {
        return Ok(());
    }
    Err(Error::of(ErrorKind::Input, "that cannot be a checkpoint's name")
        .with_hint(format!("use 1 to {LONGEST_NAME} characters on one line, and do not start with `-`")))
}

fn refuse_if_guarded() -> Result<()> {
    if !is_guarded() {
        return Ok(());
    }
    Err(Error::of(ErrorKind::Refused, "a guarded command may not drop or replace a checkpoint")
        .with_hint("run this yourself, in a terminal outside guard"))
}

/// Returns the path of the record of this workspace's checkpoint called `name`, and the checkpoint itself.
fn find(store: &Store, places: &Places, name: &str) -> Result<Option<(PathBuf, Checkpoint)>> {
    let all = store.checkpoints().named().map_err(|error| store.unwritable(error))?.into_iter();
    Ok(all
        .filter_map(|(file, it)| Some((file, it?)))
        .find(|(_, it)| it.name == name && it.is_of(&places.workspace)))
}

fn not_found(name: &str, places: &Places) -> Error {
    let message = format!("no checkpoint is called {} in {}", escape(name), escape(&places.workspace));
    Error::of(ErrorKind::NotFound, message)
        .with_hint("`guard checkpoint --list` lists the checkpoints, and `guard log` lists the turns")
}
