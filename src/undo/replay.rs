//! Takes a plan's steps. The plan is in the store meanwhile, so that another process can finish it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::lanes::{self, Work};
use super::plan::Part;
use super::step::Step;
use crate::disk::places::Places;
use crate::disk::{clock, parallel};
use crate::error::{Context, Error, ErrorKind, OrLog, Result, describe};
use crate::store::{
    self, Begin, Editor, Event, Kind, Operation, OperationId, Progress, Reverts, Store, lines,
};
use crate::text::bytes_json;
use crate::text::escape::escape;

/// Keeping what a rollback writes lets its redo merge, and costs a copy. So only the last parts of a long
/// one do.
const MOST_PARTS_KEPT: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Plan(#[serde(with = "bytes_json")] PathBuf, Vec<Part>),
    /// The next part is being carried out by this operation.
    Started(OperationId),
}

pub struct Replay {
    path: PathBuf,
    batch: String,
    workspace: PathBuf,
    parts: Vec<Part>,
    started: Vec<OperationId>,
    threads: usize,
}

/// A replay that is under way.
struct Run<'a> {
    replay: &'a Replay,
    targets: &'a [Operation],
    store: Store,
    places: &'a Places,
    force: bool,
    steps_done: AtomicU64,
}

/// A part that has its operation.
struct Started {
    by: OperationId,
    /// `None` if an earlier run has finished it.
    editor: Option<Editor>,
}

#[derive(Debug, Default)]
pub struct Replayed {
    /// What was rolled back, or for a redo, the rollbacks that were undone.
    pub targets: Vec<Operation>,
    /// Steps that failed, and that `--force` passed over.
    pub failures: Vec<String>,
    /// Some of what they changed was left as it is.
    pub partly: bool,
}

impl Replay {
    /// Parts may run side by side if the plan `has_plain_paths`.
    pub fn write(store: &Store, places: &Places, parts: Vec<Part>, has_plain_paths: bool) -> Result<Self> {
        let batch = store::new_id();
        let path = store.replays().join(&batch);
        let line = Line::Plan(places.workspace.clone(), parts);
        let written = store::private_folder(&store.replays()).and_then(|()| append(store, &path, &line));
        if let Err(error) = written {
            fs::remove_file(&path).or_log("remove an unfinished plan");
            return Err(store.unwritable(error));
        }
        let Line::Plan(workspace, parts) = line else { unreachable!("it was made above") };
        let threads = if has_plain_paths && parts.len() > 1 { parallel::threads() } else { 1 };
        Ok(Self { path, batch, workspace, parts, started: Vec::new(), threads })
    }

    /// A replay that concerns `workspace` and was not finished. The caller holds the store's lock.
    pub fn interrupted(store: &Store, workspace: &Path) -> Option<Self> {
        let files = fs::read_dir(store.replays()).ok()?.flatten();
        files.filter_map(|file| Self::read(file.path())).find(|replay| {
            let mut steps = replay.parts.iter().flat_map(|part| &part.steps);
            replay.workspace == workspace || steps.any(|step| step.path.starts_with(workspace))
        })
    }

    fn read(path: PathBuf) -> Option<Self> {
        let bytes = fs::read(&path).ok()?;
        let mut lines = lines::split(&bytes).filter_map(lines::decode::<Line>);
        let Some(Line::Plan(workspace, parts)) = lines.next() else {
            // Torn while it was being written, so no step was taken.
            fs::remove_file(&path).or_log("remove a torn plan");
            return None;
        };
        let started =
            lines.filter_map(|line| if let Line::Started(id) = line { Some(id) } else { None }).collect();
        Some(Self {
            batch: path.file_name()?.to_str()?.to_owned(),
            path,
            workspace,
            parts,
            started,
            threads: 1,
        })
    }

    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|part| part.target.as_str())
    }

    /// `targets` are the operations that [`Self::targets`] names.
    pub fn run(
        self,
        targets: &[Operation],
        store: &Store,
        places: &Places,
        force: bool,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Replayed> {
        let total = self.parts.iter().map(|part| part.steps.len() as u64).sum();
        let steps_done = AtomicU64::new(0);
        let run =
            Run { replay: &self, targets, store: store.for_disjoint_edits(), places, force, steps_done };
        log::debug!("replaying on {} threads", self.threads);
        let mut tick = || progress(run.steps_done.load(Relaxed), total);
        let mut replayed = Replayed { targets: targets.into(), ..Replayed::default() };
        for (failures, partly) in lanes::run(&self.parts, self.threads, &run, &mut tick)? {
            replayed.failures.extend(failures);
            replayed.partly |= partly;
        }
        tick();
        fs::remove_file(&self.path).context(|| format!("cannot remove {}", escape(&self.path)))?;
        store.await_holders();
        // Only its time shows that a file was changed after its tree came or went in one rename.
        clock::await_tick();
        Ok(replayed)
    }

    fn start(&self, store: &Store, places: &Places, target: &Operation) -> Result<Editor> {
        let kind = if target.begin.kind == Kind::Rollback { Kind::Redo } else { Kind::Rollback };
        let reverts =
            Reverts { target: target.id.clone(), origin: target.origin().clone(), batch: self.batch.clone() };
        let begin = Begin::new(kind, &target.begin.command, places);
        let editor = store.edit_as(Begin {
            session: target.begin.session.clone(),
            reverts: Some(reverts),
            ..begin
        })?;
        append(store, &self.path, &Line::Started(editor.id().clone()))
            .map_err(|error| store.unwritable(error))?;
        Ok(editor)
    }
}

impl Work for Run<'_> {
    type Started = Started;
    /// The steps that failed, and whether anything was left.
    type Done = (Vec<String>, bool);

    fn start(&self, number: usize) -> Result<Started> {
        let (store, replay) = (&self.store, self.replay);
        let editor = match replay.started.get(number).map(|id| store.find(id)).transpose()? {
            Some(finished) if finished.progress == Progress::Closed && finished.ended.is_some() => {
                return Ok(Started { by: finished.id, editor: None });
            }
            Some(unfinished) => store.resume(&unfinished)?,
            None => replay.start(store, self.places, &self.targets[number])?,
        };
        Ok(Started { by: editor.id().clone(), editor: Some(editor) })
    }

    fn finish(&self, number: usize, started: Started, tick: &mut dyn FnMut()) -> Result<Self::Done> {
        let (Started { by, editor }, parts) = (started, &self.replay.parts);
        let mut failures = Vec::new();
        if let Some(mut editor) = editor {
            if number + MOST_PARTS_KEPT < parts.len() {
                editor.keep_no_content();
            }
            let (reached, is_resumed) = (editor.last_step(), !self.replay.started.is_empty());
            for (index, step) in parts[number].steps.iter().enumerate().skip(reached.unwrap_or(0)) {
                editor.mark_step(index);
                let result = match reached {
                    Some(reached) if reached == index => step.retake(&mut editor),
                    _ if is_resumed && !self.force && step.is_outdated() => {
                        Err(io::Error::other("it was edited after the rollback began"))
                    }
                    _ => step.take(&mut editor),
                };
                failures.extend(settle(result, step, &mut editor, self.places, self.force)?);
                self.steps_done.fetch_add(1, Relaxed);
                tick();
            }
            editor.finish(u8::from(!failures.is_empty()))?;
        }
        let partly = !parts[number].complete || !failures.is_empty();
        self.store.append(&parts[number].target, &Event::Reverted { by, partly })?;
        Ok((failures, partly))
    }
}

/// A failed step stops the replay, which stays to be finished. With `force` it is only reported.
fn settle(
    mut result: io::Result<()>,
    step: &Step,
    editor: &mut Editor,
    places: &Places,
    force: bool,
) -> Result<Option<String>> {
    if force && result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists) {
        result = editor.remove(&step.path).and_then(|()| step.take(editor));
    }
    let Err(error) = result else { return Ok(None) };
    let failure = format!("cannot restore {}: {}", places.show(&step.path), describe(&error));
    if force && error.kind() != io::ErrorKind::StorageFull {
        return Ok(Some(failure));
    }
    Err(Error::of(ErrorKind::Io, failure).with_hint(
        "nothing is lost: once that is mended, `guard rollback` finishes the job; with `--force` it passes over what fails",
    ))
}

fn append(store: &Store, path: &Path, line: &Line) -> io::Result<()> {
    let mut bytes = vec![b'\n'];
    lines::encode(line, &mut bytes);
    let mut file = store::private_log(path)?;
    file.write_all(&bytes)?;
    if store.syncs() { file.sync_data().and_then(|()| store::sync_folder_of(path)) } else { Ok(()) }
}
