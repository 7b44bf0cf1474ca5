//! Static capture: what the preview names is saved before the command starts.
//!
//! What it would delete is linked into the trash, and the real `rm` then runs. No bytes are copied, and
//! its options, messages and failures stay exactly its own. A file that a program may mind being linked,
//! as `gzip` does, is copied instead.

use std::io;
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
use super::supervisor::{Front, Recording};
use super::{Job, Role};
use crate::disk::change::{Change, ChangeKind};
use crate::disk::{self, Time};
use crate::error::{Error, OrLog, Result, describe};
use crate::preview::Action;
use crate::store::{Begin, Ending, OperationId, Recorder, Store, Summary, Touch};
use crate::text::escape::escape;

/// These refuse a file that has other links.
const MIND_LINKS: [&str; 12] = [
    "gzip",
    "gunzip",
    "pigz",
    "unpigz",
    "bzip2",
    "bunzip2",
    "xz",
    "unxz",
    "lzma",
    "unlzma",
    "compress",
    "uncompress",
];
/// A program that guard does not know may mind them too, which is worth a copy of up to this size.
const CHEAP_COPY: u64 = 4 << 20;

pub struct Predicted {
    recorder: Option<Recorder>,
    /// Where orphans cannot be adopted, there is no telling when a background job has ended.
    may_hide_jobs: bool,
}

impl Predicted {
    pub fn save(job: &Job<'_>, store: &Store) -> Result<Self> {
        let begin = Begin { static_capture: true, ..job.begin() };
        let mut recorder = store.begin(begin).map_err(|error| store.unwritable(error))?;
        let mut moves: Vec<(&Path, &Path)> = Vec::new();
        let actions = || job.prediction.actions.iter().filter(|action| action.remote.is_none());
        // A file of up to this size is copied, since what has run by then must not meet a link.
        let mut copies_up_to = None;
        for action in actions() {
            copies_up_to = copies_up_to.max(worth_copying_for(action));
            for change in &action.changes {
                if let Err(error) = save_change(&mut recorder, change, &moves, copies_up_to, job) {
                    recorder.discard().or_log("discard an operation that never ran");
                    let message = format!("cannot save {}, so nothing was run", escape(&change.path));
                    return Err(Error::caused(message, error).with_hint(
                        "`guard trash empty` frees space; the store and the files must be writable",
                    ));
                }
                moves.extend(change.from.as_deref().map(|from| (from, change.path.as_path())));
            }
        }
        for gap in actions().flat_map(uncovered) {
            recorder.gap(&gap);
        }
        if job.prediction.partial || job.prediction.parse_error.is_some() {
            recorder.gap("static capture could not work out all that the command changes");
        }
        recorder.flush().map_err(|error| store.unwritable(error))?;
        let text = job.shown.as_encoded_bytes();
        let has_jobs = text.split(|byte| *byte != b'&').any(|run| run.len() == 1);
        Ok(Self { recorder: Some(recorder), may_hide_jobs: has_jobs && !cfg!(target_os = "linux") })
    }
}

fn worth_copying_for(action: &Action) -> Option<u64> {
    let program = Path::new(&action.argv.first()?.text).file_name()?;
    if MIND_LINKS.iter().any(|name| program == *name) {
        return Some(u64::MAX);
    }
    if action.understood { None } else { Some(CHEAP_COPY) }
}

fn uncovered(action: &Action) -> impl Iterator<Item = String> {
    let program = if action.understood { None } else { action.argv.first() };
    let program = program.map(|program| format!("what {} does", escape(&program.text)));
    program
        .into_iter()
        .chain(action.unknown.iter().map(escape))
        .map(|what| format!("static capture does not cover {what}"))
}

/// Every place where what will be at `path` may be now: a predicted move may or may not happen.
fn present_paths(path: &Path, moves: &[(&Path, &Path)]) -> Vec<PathBuf> {
    let mut paths = vec![path.to_owned()];
    for (from, to) in moves.iter().rev() {
        let earlier =
            paths.iter().filter_map(|path| Some(from.iter().chain(path.strip_prefix(to).ok()?).collect()));
        let earlier: Vec<PathBuf> = earlier.filter(|earlier| !paths.contains(earlier)).collect();
        paths.extend(earlier);
    }
    paths
}

fn save_change(
    recorder: &mut Recorder,
    change: &Change,
    moves: &[(&Path, &Path)],
    mut copies_up_to: Option<u64>,
    job: &Job<'_>,
) -> io::Result<()> {
    let sources = change.from.iter().flat_map(|from| present_paths(from, moves)).map(|path| (path, None));
    let targets = present_paths(&change.path, moves).into_iter().map(|path| (path, Some(change.kind)));
    let mut pending: Vec<(PathBuf, Option<ChangeKind>)> = sources.chain(targets).collect();
    if change.is_dir {
        // `make && rm -r target` must not copy a whole tree.
        copies_up_to = None;
    }
    while let Some((path, kind)) = pending.pop() {
        let mut unrecorded = job.launch.scratch.iter().chain([&job.config.places.store]);
        // A user's hook that logs to the agent's folder would tie every turn to the next.
        let is_housekeeping =
            job.role == Role::AgentHelper && job.agent.is_some_and(|agent| agent.owns(&path));
        if is_housekeeping || unrecorded.any(|skipped| path.starts_with(skipped)) {
            continue;
        }
        match save_path(recorder, &path, kind, &change.path, copies_up_to) {
            Ok(inside) => {
                pending.extend(inside.into_iter().map(|path| (path, kind.or(Some(ChangeKind::Delete)))))
            }
            // sudo reaches what guard cannot.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                recorder.gap(&format!("{} could not be saved: {}", escape(&path), describe(&error)));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Returns what is inside, where that needs saving too. Without a `kind`, it is the source of a move.
fn save_path(
    recorder: &mut Recorder,
    path: &Path,
    kind: Option<ChangeKind>,
    target: &Path,
    copies_up_to: Option<u64>,
) -> io::Result<Vec<PathBuf>> {
    let Some(stat) = disk::lstat(path)? else {
        // Whatever is made below a new folder is found from its top afterwards.
        let top = path.ancestors().take_while(|up| !up.parent().is_some_and(is_folder)).last();
        let spot = recorder.look(top.and_then(Path::parent).unwrap_or(path))?;
        recorder.touch(&spot, Touch::Fill);
        return Ok(Vec::new());
    };
    let spot = recorder.spot(path, Some(stat))?;
    let mount = |path: &Path| path.ancestors().skip(1).find_map(|up| disk::mount_of(up).ok());
    // One that has other links already can come back as one of them only through a link.
    let is_lone_file = stat.is_file() && stat.links == 1;
    let is_copied = Some(stat.size) <= copies_up_to || !recorder.is_pristine(&spot);
    match kind {
        None if mount(path) == mount(target) => {
            recorder.touch(&spot, Touch::Fill);
            return Ok(Vec::new());
        }
        Some(ChangeKind::Create) if stat.is_dir() => return Ok(Vec::new()),
        Some(ChangeKind::Metadata) => recorder.save_meta(&spot),
        Some(ChangeKind::Append) => recorder.save_content(&spot, true)?,
        // The preview does not say whether it is written in place or replaced, so a file gets a copy.
        Some(ChangeKind::Modify) if stat.is_file() => {
            recorder.save_content(&spot, false)?;
            if !is_lone_file {
                recorder.save_inode(&spot)?;
            }
        }
        _ if is_lone_file && is_copied => recorder.save_content(&spot, false)?,
        _ => recorder.save_inode(&spot)?,
    }
    if !matches!(kind, Some(ChangeKind::Metadata | ChangeKind::Append)) {
        recorder.touch(&spot, Touch::Fill);
    }
    let goes_deep = stat.is_dir() && kind != Some(ChangeKind::Move);
    let names = if goes_deep { disk::names_in(path)? } else { Vec::new() };
    Ok(names.into_iter().map(|name| path.join(name)).collect())
}

fn is_folder(path: &Path) -> bool {
    disk::lstat(path).is_ok_and(|stat| stat.is_some_and(|stat| stat.is_dir()))
}

impl Predicted {
    pub fn end(&mut self, ending: Ending, alone: bool, warn: &mut dyn FnMut(&str)) -> (OperationId, Summary) {
        let Some(mut recorder) = self.recorder.take() else { return Default::default() };
        let id = recorder.id().to_owned();
        let ended = recorder.end(Time::now(), Some(ending));
        // While jobs run, nothing is observed: what they have yet to delete must stay saved.
        let summary = if alone && !self.may_hide_jobs {
            ended.and_then(|()| recorder.close())
        } else {
            ended.map(|()| self.recorder.insert(recorder).summary_so_far())
        };
        let summary =
            summary.inspect_err(|error| warn(&format!("cannot finish the journal: {}", describe(error))));
        (id, summary.unwrap_or_default())
    }

    pub fn discard(&mut self) {
        if let Some(recorder) = self.recorder.take() {
            recorder.discard().or_log("discard an operation that never ran");
        }
    }
}

#[cfg(target_os = "linux")]
impl Recording for Predicted {
    fn program_ended(&mut self, ending: Ending, alone: bool, front: &mut Front) -> (OperationId, Summary) {
        self.end(ending, alone, &mut |message| front.warn(message))
    }

    fn finish(&mut self) {
        if let Some(recorder) = self.recorder.take()
            && !self.may_hide_jobs
        {
            recorder.close().or_log("close the operation");
        }
    }

    fn discard(&mut self) {
        Self::discard(self);
    }
}
