//! Keeps or undoes pending changes: an agent's changes that the user has not yet kept, committed or undone.
//!
//! Undoing a pending change is an ordinary rollback. It checks the disk for conflicts, saves what it overwrites, and
//! can be reversed with `guard redo`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::step::UNORDERED;
use super::{CheckpointChanges, Frontend, Outcome, Request, Selector, perform};
use crate::config::Config;
use crate::disk::change::ChangeKind;
use crate::disk::places::Places;
use crate::disk::{self, Time, content};
use crate::error::{Error, ErrorKind, Result};
use crate::history::OnDamage;
use crate::history::review::{Decision, Part, PendingFile, Review};
use crate::platform::outer;
use crate::store::content::Writer;
use crate::store::{Content, Kind, Lock, OperationId, PathChange, Store, Version};
use crate::text::escape::escape;
use crate::text::words::count;

const MOST_CONFLICTS_NAMED: usize = 20;

/// The pending changes that the user has chosen. The default is all of them.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    /// Absolute paths of files or folders.
    pub paths: Vec<PathBuf>,
    /// The ids of hunks, as `guard review` shows them.
    pub hunks: Vec<String>,
    /// The id of a turn, or the start of one.
    pub turn: Option<String>,
}

/// What to do if undoing a pending change would also destroy the user's edit or another turn's change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnConflict {
    #[default]
    Refuse,
    Skip,
    Force,
}

/// Keeps or undoes pending changes. It holds a lock, so that no other process can decide on the same changes and make
/// `review` out of date.
pub struct Decider<'a> {
    store: &'a Store,
    config: &'a Config,
    pub review: Review,
    _lock: Lock,
}

/// The result of undoing pending changes.
pub struct Undone {
    pub outcome: Outcome,
    /// How many files the undo covered.
    pub files: usize,
    /// A message for each file that was skipped, which says why.
    pub skipped: Vec<String>,
}

impl<'a> Decider<'a> {
    pub fn new(store: &'a Store, config: &'a Config, on_damage: OnDamage) -> Result<Self> {
        if outer::operation().is_some() {
            return Err(Error::of(
                ErrorKind::Refused,
                "a guarded command may not keep or undo pending changes",
            )
            .with_hint("run this yourself, in a terminal outside guard"));
        }
        let _lock = store.decisions().lock()?;
        Ok(Self { store, config, review: Review::read(store, &config.places, on_damage)?, _lock })
    }

    /// Accepts the chosen changes, and returns the paths of their files.
    pub fn keep(&self, choice: &Choice) -> Result<Vec<PathBuf>> {
        let (files, part) = choice.apply_to(&self.review, &self.config.places)?;
        let keep = || {
            let writer = self.store.content().writer()?;
            let kept: Vec<PendingFile> = files.iter().map(|file| file.kept(part)).collect();
            let kept =
                kept.into_iter().map(|file| with_content(file, &writer)).collect::<io::Result<Vec<_>>>()?;
            self.record(&kept, self.review.order, None, &writer)
        };
        keep().map_err(|error| self.store.unwritable(error))?;
        Ok(files.iter().map(|file| file.path().to_owned()).collect())
    }

    /// Takes back the chosen changes. Returns `None` if none are pending.
    pub fn undo(
        &self,
        choice: &Choice,
        on_conflict: OnConflict,
        dry_run: bool,
        frontend: &mut dyn Frontend,
    ) -> Result<Option<Undone>> {
        let (store, places) = (self.store, &self.config.places);
        let (mut files, part) = choice.apply_to(&self.review, places)?;
        let mut skipped = Vec::new();
        files.retain(|file| {
            let obstacle = file.obstacle(part).filter(|_| on_conflict != OnConflict::Force);
            let Some(why) = obstacle else { return true };
            skipped.push(format!("{} {why}", places.show(file.path())));
            false
        });
        if !skipped.is_empty() && (on_conflict == OnConflict::Refuse || files.is_empty()) {
            return Err(refusal(&skipped));
        }
        if files.is_empty() {
            return Ok(None);
        }
        let unwritable = |error| store.unwritable(error);
        // The writer lives to the end, so that no clean-up deletes the new texts before a journal names them.
        let writer = store.content().writer().map_err(unwritable)?;
        let undone =
            files.iter().map(|file| with_content(out_of_trash(file.undone(part), store, &writer)?, &writer));
        let undone: Vec<PendingFile> = undone.collect::<io::Result<_>>().map_err(unwritable)?;
        writer.commit().map_err(unwritable)?;

        let mut changes: Vec<PathChange> =
            undone.iter().zip(&files).map(|(old, new)| change(old, new)).collect();
        changes.extend(self.folder_changes(&changes));
        let what = match &files[..] {
            [only] => places.show_in_full(only.path()),
            all => count(all.len() as u64, "file"),
        };
        let way_back =
            CheckpointChanges { title: format!("the reviewed version of {what}"), at: Time::now(), changes };
        let request = Request {
            selector: Selector::Checkpoint(way_back.into()),
            force: on_conflict == OnConflict::Force,
            skip_conflicts: on_conflict == OnConflict::Skip,
            dry_run,
            ..Request::default()
        };
        let outcome = perform(store, self.config, request, frontend)?;
        if outcome.is_complete() && !outcome.only_finished && outcome.plan.report.skipped.is_empty() {
            let is_rollback = |it: &crate::store::Operation| it.begin.kind == Kind::Rollback;
            let rollback = store.history()?.flatten().find(is_rollback).map(|it| it.id);
            self.record(&undone, store.stamp().order, rollback, &writer).map_err(unwritable)?;
        }
        Ok(Some(Undone { outcome, files: files.len(), skipped }))
    }

    /// Returns the changes to take back in the folders above `files`. A missing folder is restored, and a folder that
    /// an agent created or moved is removed if it ends up empty.
    fn folder_changes(&self, files: &[PathChange]) -> Vec<PathChange> {
        let Review { folders, moved_folders, .. } = &self.review;
        let on_disk = |path: &Path| Some(Version::unread(path, disk::lstat(path).ok()??));
        let (mut changes, mut seen) = (Vec::new(), FxHashSet::default());
        for file in files.iter().filter(|file| file.before.is_some()) {
            let above = file.path_before().ancestors().skip(1).take_while(|folder| seen.insert(*folder));
            for (depth, folder) in above.enumerate().filter(|(_, folder)| !folder.is_dir()) {
                // A folder that was only moved takes its mode from the folder that holds the file now.
                let saved = folders.get(folder).cloned().flatten();
                let like =
                    || file.path.ancestors().skip(depth + 1).filter_map(on_disk).find(|it| it.stat.is_dir());
                let before = saved.or_else(like).map(|it| it.with_content(Content::None));
                changes.push(PathChange::between(folder.into(), before, None, UNORDERED));
            }
        }
        for file in files.iter().filter(|file| file.after.is_some()) {
            for folder in file.path.ancestors().skip(1).take_while(|folder| seen.insert(*folder)) {
                let is_moved = file.from.is_some() && moved_folders.nearest(folder).is_some();
                if is_moved || folders.get(folder).is_some_and(Option::is_none) {
                    changes.push(PathChange::between(folder.into(), None, on_disk(folder), UNORDERED));
                }
            }
        }
        changes
    }

    /// Stores the state of each file after a keep or an undo, so that the next review starts from it. The record is
    /// filed under every operation that changed the file.
    fn record(
        &self,
        files: &[PendingFile],
        order: u64,
        rollback: Option<OperationId>,
        writer: &Writer,
    ) -> io::Result<()> {
        let mut by_operation = BTreeMap::<&OperationId, Vec<Decision>>::new();
        for file in files {
            let weave = file.weave.as_ref().filter(|_| file.is_pending());
            let lines =
                weave.map(|weave| writer.put_bytes(&postcard::to_stdvec(weave).map_err(io::Error::other)?));
            let decision = Decision {
                order,
                rollback: rollback.clone(),
                entry: file.now.clone(),
                earlier: if file.is_pending() { file.earlier.clone() } else { Vec::new() },
                is_edited: file.is_edited,
                lines: lines.transpose()?,
            };
            file.operations.iter().for_each(|id| by_operation.entry(id).or_default().push(decision.clone()));
        }
        writer.commit()?;
        for (id, mut decisions) in by_operation {
            let Some(operation) = self.store.head_of(id).map_err(io::Error::other)? else { continue };
            let relative =
                |path: &Path| path.strip_prefix(&operation.begin.workspace).unwrap_or(path).to_owned();
            decisions.iter_mut().for_each(|decision| decision.map_paths(relative));
            self.store.decisions().add(id, &decisions)?;
        }
        Ok(())
    }
}

impl Choice {
    /// Returns the chosen files, and which of their changes are chosen. Fails if the choice names something not
    /// pending.
    pub fn apply_to<'a>(
        &'a self,
        review: &'a Review,
        places: &Places,
    ) -> Result<(Vec<&'a PendingFile>, Part<'a>)> {
        let missing =
            |kind, message| Error::of(kind, message).with_hint("`guard review` lists what is pending");
        let part = match &self.turn {
            Some(name) => {
                let causes = review.files_by_cause();
                let named: Vec<_> =
                    causes.iter().filter(|(_, cause, _)| cause.id().starts_with(name)).collect();
                match named[..] {
                    [(author, ..)] => Part::By(*author),
                    [] => {
                        return Err(missing(
                            ErrorKind::NotFound,
                            format!("nothing of turn {} is pending", escape(name)),
                        ));
                    }
                    _ => {
                        return Err(missing(
                            ErrorKind::Input,
                            format!("more than one turn starts with {}", escape(name)),
                        ));
                    }
                }
            }
            None if self.hunks.is_empty() => Part::All,
            None => Part::Hunks(&self.hunks),
        };
        let lies_in = |file: &PendingFile, path: &Path| {
            file.path().starts_with(path) || file.from().is_some_and(|from| from.starts_with(path))
        };
        let is_chosen = |file: &&PendingFile| {
            file.has(part) && (self.paths.is_empty() || self.paths.iter().any(|path| lies_in(file, path)))
        };
        let files: Vec<&PendingFile> = review.files.iter().filter(is_chosen).collect();
        let is_pending = |id: &&String| files.iter().flat_map(|file| &file.hunks).any(|hunk| hunk.id == **id);
        if let Some(id) = self.hunks.iter().find(|id| !is_pending(id)) {
            let message = format!("hunk {} has changed since it was shown, so nothing was done", escape(id));
            return Err(missing(ErrorKind::Conflict, message));
        }
        match self.paths.iter().find(|path| !files.iter().any(|file| lies_in(file, path))) {
            Some(path) => {
                Err(missing(ErrorKind::NotFound, format!("nothing is pending in {}", places.show(path))))
            }
            None => Ok((files, part)),
        }
    }
}

/// If the file is reviewed line by line, stores its current text and makes that the content of its version.
fn with_content(mut file: PendingFile, writer: &Writer) -> io::Result<PendingFile> {
    if let Some((version, weave)) = file.now.version.as_mut().zip(file.weave.as_ref()) {
        let text = weave.current();
        (version.stat.size, version.content) = (text.len() as u64, Content::Blob(writer.put_bytes(&text)?));
    }
    Ok(file)
}

/// If the file's version is in the trash, copies it to the content store. The undo must not move it, since the trashed
/// file belongs to the operation that deleted it.
fn out_of_trash(mut file: PendingFile, store: &Store, writer: &Writer) -> io::Result<PendingFile> {
    if let Some(version) = file.now.version.as_mut().filter(|_| file.weave.is_none())
        && let Some(place) = version.trashed().filter(|_| version.fault(store).is_none())
    {
        version.content = match version.stat.is_file() {
            true => Content::Blob(writer.put_file(&content::open(place)?, version.stat.size)?),
            false => Version::unread(place, version.stat).content.clone(),
        };
    }
    Ok(file)
}

/// Returns the change from `wanted` to `now`, so that rolling it back turns `now` into `wanted`.
fn change(wanted: &PendingFile, now: &PendingFile) -> PathChange {
    let (mut before, after) = (wanted.now.version.clone(), now.now.version.clone());
    // The old version is given the present inode, so that the undo writes into the existing file. An editor may have
    // that file open.
    if let Some((before, after)) = before.as_mut().zip(after.as_ref()).filter(|_| now.weave.is_some()) {
        (before.stat, before.xattrs) =
            (disk::Stat { mode: before.stat.mode, size: before.stat.size, ..after.stat }, None);
    }
    let path = if after.is_some() { now.path() } else { wanted.path() };
    let from = Some(wanted.path().to_owned()).filter(|from| before.is_some() && from != path);
    let change = PathChange::between(path.to_owned(), before, after, UNORDERED);
    PathChange { kind: from.as_ref().and(Some(ChangeKind::Move)).or(change.kind), from, ..change }
}

/// Returns the error for an undo of pending changes that has these conflicts.
fn refusal(conflicts: &[String]) -> Error {
    let mut message =
        format!("cannot undo: {}", conflicts[..conflicts.len().min(MOST_CONFLICTS_NAMED)].join("\n  "));
    if conflicts.len() > MOST_CONFLICTS_NAMED {
        message += &format!("\n  and {} more", conflicts.len() - MOST_CONFLICTS_NAMED);
    }
    Error::of(ErrorKind::Conflict, message).with_hint(
        "nothing was changed. `--skip-conflicts` undoes the other files; `--force` takes the later work too",
    )
}
