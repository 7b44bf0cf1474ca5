//! Asks git what was last committed of each file, and when.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::disk::places::join_git_name;
use crate::disk::{self, Time, git};

/// The last move of `HEAD` that changed one path. Besides a commit, that can be a checkout or a pull.
#[derive(Debug, Clone)]
pub struct Commit {
    /// The latest time at which the commit can have happened.
    pub at: Time,
    pub content: Committed,
}

/// The content that a commit has at one path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Committed {
    Deleted,
    Bytes(Vec<u8>),
    /// git cannot say what was committed. All earlier changes then count as committed, so an undo leaves them in place.
    Unknown,
}

/// Returns the last commit that changed each of `paths`, leaving out commits before `since`. The paths are absolute,
/// and lie in `work_tree`.
pub fn last_commits(work_tree: &Path, paths: &FxHashSet<&Path>, since: Time) -> FxHashMap<PathBuf, Commit> {
    let folder = git::own_folder(work_tree);
    let last_move = latest_write_time(&folder.join("logs/HEAD"));
    if last_move.is_some_and(|at| at < since) {
        return FxHashMap::default();
    }
    let latest = last_move.unwrap_or_else(Time::now);
    ask_git(&folder, work_tree, paths, since, latest).unwrap_or_else(|| {
        // git could not answer. If `HEAD` has a reflog, any path may have been committed at its last move. If it has
        // none, the repository has no commit yet.
        let unknown =
            |path: &&Path| Some((path.to_path_buf(), Commit { at: last_move?, content: Committed::Unknown }));
        paths.iter().filter_map(unknown).collect()
    })
}

/// Returns the latest time at which the file can have been written. That is a little after its mtime, since the kernel
/// takes file times from a coarse clock that lags behind the real time.
fn latest_write_time(file: &Path) -> Option<Time> {
    const CLOCK_LAG_NANOS: u32 = 10_000_000;
    let Time(seconds, nanos) = disk::lstat(file).ok()??.mtime;
    let nanos = nanos + CLOCK_LAG_NANOS;
    Some(Time(seconds + i64::from(nanos / 1_000_000_000), nanos % 1_000_000_000))
}

/// Returns, for each of `paths`, the newest move of `HEAD` since `since` that changed it. `folder` is the git folder,
/// and the times are capped at `latest`. Returns `None` if git fails.
fn ask_git(
    folder: &Path,
    work_tree: &Path,
    paths: &FxHashSet<&Path>,
    since: Time,
    latest: Time,
) -> Option<FxHashMap<PathBuf, Commit>> {
    let run = |words: &str, input: &str| {
        let mut git = git::command();
        git.env("GIT_DIR", folder).current_dir(work_tree).args(words.split(' '));
        git::output_with_input(&mut git, input).filter(|it| it.status.success()).map(|it| it.stdout)
    };
    let mut log = run("log --no-show-signature --walk-reflogs --date=unix --format=%H:%gd:%gs HEAD --", "")?;
    if log.is_empty() {
        log = run("log --no-show-signature --first-parent --format=%H:%ct:commit HEAD --", "")?;
    }
    let log = String::from_utf8_lossy(&log);
    let objects = git::common_folder(work_tree)?.join("objects");
    let heads = log.lines().map(|line| {
        let (id, (when, action)) =
            line.split_once(':').and_then(|(id, rest)| Some((id, rest.split_once(':')?)))?;
        let second: i64 = when.trim_matches(|it: char| !it.is_ascii_digit()).parse().ok()?;
        // The log has whole seconds, but the mtime of a new commit's object file gives the fraction.
        let object = objects.join(id.get(..2)?).join(id.get(2..)?);
        let is_new = second >= since.0 && action.starts_with("commit");
        let exact = is_new.then(|| latest_write_time(&object)).flatten().filter(|at| at.0 == second);
        Some((id, exact.unwrap_or(Time(second, 999_999_999)).min(latest)))
    });
    let heads: Vec<(&str, Time)> = heads.collect::<Option<_>>()?;
    let recent = heads.iter().take_while(|(_, at)| *at >= since).count();
    let pair = |at: usize| match heads.get(at + 1) {
        Some((earlier, _)) => format!("{} {earlier}\n", heads[at].0),
        None => format!("{}\n", heads[at].0),
    };
    let pairs: String = (0..recent).map(pair).collect();
    let differences = run("diff-tree --stdin --always --root -r --raw --no-renames --no-abbrev -z", &pairs)?;

    // The output has a commit id for each move of HEAD, then ":MODE MODE OLD NEW STATUS" and a path for each file.
    let (mut blobs, mut times, mut at) = (FxHashMap::default(), heads.iter().map(|(_, at)| *at), latest);
    let mut fields = differences.split(|byte| *byte == 0).filter(|field| !field.is_empty());
    while let Some(field) = fields.next() {
        if !field.starts_with(b":") {
            at = times.next()?;
            continue;
        }
        let path = join_git_name(work_tree, fields.next()?);
        if paths.contains(path.as_path()) {
            blobs.entry(path).or_insert((at, str::from_utf8(field).ok()?.split(' ').nth(3)?));
        }
    }
    let ids: String = blobs.values().map(|(_, id)| format!("{id}\n")).collect();
    let contents = if ids.is_empty() { Vec::new() } else { run("cat-file --batch", &ids)? };
    let mut rest = &contents[..];
    let commit = |(path, (at, id)): (&PathBuf, &(Time, &str))| {
        let content = next_object(&mut rest)?;
        let is_deleted = id.bytes().all(|digit| digit == b'0');
        Some((
            path.clone(),
            Commit { at: *at, content: if is_deleted { Committed::Deleted } else { content } },
        ))
    };
    blobs.iter().map(commit).collect()
}

/// Parses the first object in the output of `git cat-file --batch`, and advances `output` past it. A missing object or
/// a Git LFS pointer gives `Committed::Unknown`.
fn next_object(output: &mut &[u8]) -> Option<Committed> {
    let (header, rest) = output.split_at(output.iter().position(|byte| *byte == b'\n')? + 1);
    *output = rest;
    let Some(size) = str::from_utf8(header).ok()?.split_whitespace().nth(2) else {
        return Some(Committed::Unknown);
    };
    let (bytes, rest) = rest.split_at_checked(size.parse().ok()?)?;
    *output = rest.get(1..)?;
    let is_pointer = bytes.starts_with(b"version https://git-lfs.");
    Some(if is_pointer { Committed::Unknown } else { Committed::Bytes(bytes.into()) })
}
