//! Read-only questions to git, asked so that no program named by a repository can run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::disk::budget::Budget;
use crate::disk::change::Change;
use crate::disk::git;
use crate::disk::places::work_tree;
use crate::error::OrLog;
use crate::preview::{Arg, Options};
use crate::shell::escapes::{self, Dialect};

/// How long past the budget git may take: an answer cannot be partial, and is worth a short wait.
const PATIENCE: Duration = Duration::from_millis(700);

pub struct Repository {
    root: PathBuf,
    /// Where git is started, which relative paths depend on.
    folder: PathBuf,
    paths: Vec<OsString>,
    literal: bool,
    deadline: Instant,
}

/// Work that git has no copy of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsaved {
    Uncommitted,
    Untracked,
}

/// The files that `changes` would destroy and that no commit holds. Ignored files do not count.
pub fn unsaved_work(changes: &[Change], budget: Duration) -> Vec<(PathBuf, Unsaved)> {
    let budget = Budget::new(budget);
    let mut roots = BTreeMap::new();
    let mut victims: BTreeMap<&Path, BTreeSet<&Path>> = BTreeMap::new();
    for change in changes.iter().filter(|change| change.destroys()) {
        let folder = if change.is_dir { &change.path } else { change.path.parent().unwrap_or(&change.path) };
        if let Some(root) = *roots.entry(folder).or_insert_with(|| work_tree(folder)) {
            victims.entry(root).or_default().insert(&change.path);
        }
    }
    let mut unsaved = Vec::new();
    for (root, victims) in victims {
        let paths = pathspecs(&Vec::from_iter(victims.iter().copied()));
        let status = Repository::around(root, &budget)
            .and_then(|repository| repository.limited_to(paths, true).status(true));
        for (path, [staged, edited]) in status.into_iter().flatten() {
            if staged != b'D' && edited != b'D' && path.ancestors().any(|path| victims.contains(path)) {
                unsaved.push((path, if staged == b'?' { Unsaved::Untracked } else { Unsaved::Uncommitted }));
            }
        }
    }
    unsaved
}

/// Naming the paths saves git a look at the rest, while they fit on a command line.
fn pathspecs(paths: &[&Path]) -> Vec<OsString> {
    const MAX_NAMED: usize = 200;
    if paths.len() > MAX_NAMED { Vec::new() } else { paths.iter().map(Into::into).collect() }
}

/// How a tracked file compares with the last commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Committed,
    Changed,
}

/// Each tracked file at or below `paths` in the work tree `root`. `None` if git does not say.
pub fn standings(root: &Path, paths: &[&Path], budget: Duration) -> Option<FxHashMap<OsString, Standing>> {
    let repository = Repository::around(root, &Budget::new(budget))?.limited_to(pathspecs(paths), true);
    let listed = repository.run_on_paths("ls-files -z -v", &[])?;
    let mut standings = FxHashMap::default();
    for line in fields(&listed) {
        // Any other tag marks a conflict, or a file whose changes git has been told to overlook.
        let standing = if line.starts_with(b"H") { Standing::Committed } else { Standing::Changed };
        standings.insert(root.join(OsStr::from_bytes(line.get(2..)?)).into_os_string(), standing);
    }
    if !standings.is_empty() {
        standings
            .extend(repository.status(false)?.into_iter().map(|(path, _)| (path.into(), Standing::Changed)));
    }
    Some(standings)
}

/// Whether other branches, tags or remotes hold every commit of these branches.
pub fn are_held_elsewhere(folder: &Path, branches: &[Arg], budget: Duration) -> bool {
    let named = |prefix: &str, branch: &Arg| [OsStr::new(prefix), &branch.text].join(OsStr::new(""));
    let mut args: Vec<OsString> = vec!["rev-list".into(), "--max-count=1".into()];
    args.extend(branches.iter().map(|branch| named("refs/heads/", branch)));
    args.push("--not".into());
    args.extend(branches.iter().map(|branch| named("--exclude=", branch)));
    args.extend(["--branches", "--remotes", "--tags", "--"].map(Into::into));
    let args: Vec<&OsStr> = args.iter().map(OsString::as_os_str).collect();
    let own_commits =
        Repository::around(folder, &Budget::new(budget)).and_then(|repository| repository.run(&args));
    own_commits.is_some_and(|commits| commits.is_empty())
}

fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

impl Repository {
    pub fn around(folder: &Path, budget: &Budget) -> Option<Self> {
        if budget.is_overdue_by(PATIENCE) {
            return None;
        }
        let root = work_tree(folder)?.to_owned();
        let deadline = Instant::now() + budget.left().min(Duration::from_secs(60)) + PATIENCE;
        Some(Self { root, folder: folder.into(), paths: Vec::new(), literal: false, deadline })
    }

    pub fn limited_to(self, paths: Vec<OsString>, literal: bool) -> Self {
        Self { paths, literal, ..self }
    }

    fn run(&self, args: &[&OsStr]) -> Option<Vec<u8>> {
        let mut git = git::command();
        git.env("GIT_LITERAL_PATHSPECS", if self.literal { "1" } else { "0" });
        git.args(args).current_dir(&self.folder);
        let mut child = git.spawn().ok()?;
        let (sender, receiver) = mpsc::channel();
        let mut stdout = child.stdout.take()?;
        let reader = thread::Builder::new().spawn(move || {
            let mut output = Vec::new();
            sender.send(stdout.read_to_end(&mut output).map(|_| output)).or_log("pass on git's answer");
        });
        let output = receiver.recv_timeout(self.deadline.saturating_duration_since(Instant::now()));
        if output.is_err() {
            child.kill().or_log("end a slow git");
        }
        let succeeded = child.wait().ok()?.success();
        let output = output.ok()?.ok()?;
        reader.ok()?.join().ok()?;
        succeeded.then_some(output)
    }

    fn run_on_paths(&self, words: &str, more: &[&OsStr]) -> Option<Vec<u8>> {
        self.run(&self.with_paths(words, more))
    }

    fn with_paths<'a>(&'a self, words: &'a str, more: &[&'a OsStr]) -> Vec<&'a OsStr> {
        let args = words.split(' ').map(OsStr::new).chain(more.iter().copied()).chain([OsStr::new("--")]);
        args.chain(self.paths.iter().map(OsString::as_os_str)).collect()
    }

    /// The options for a git that compares files. That runs their filters, which only go off by name.
    fn without_filters(&self) -> Option<Vec<OsString>> {
        let keys = self.run(&["config", "--list", "--name-only", "-z"].map(OsStr::new))?;
        let mut options = Vec::new();
        for key in fields(&keys).filter(|key| key.starts_with(b"filter.")) {
            // `-c` works in every version of git, but cannot carry a key with `=` in it.
            if key.contains(&b'=') {
                return None;
            }
            options.extend(["-c".into(), OsStr::from_bytes(&[key, b"="].concat()).into()]);
        }
        Some(options)
    }

    /// Each path that differs, with git's letters for the index and the work tree.
    fn status(&self, with_untracked: bool) -> Option<Vec<(PathBuf, [u8; 2])>> {
        let untracked = OsStr::new(if with_untracked { "-uall" } else { "-uno" });
        let options = self.without_filters()?;
        let mut args: Vec<&OsStr> = options.iter().map(OsString::as_os_str).collect();
        args.extend(
            self.with_paths("status --porcelain -z --no-renames --ignore-submodules=all", &[untracked]),
        );
        let output = self.run(&args)?;
        fields(&output)
            .map(|line| Some((self.root.join(OsStr::from_bytes(line.get(3..)?)), *line.first_chunk()?)))
            .collect()
    }

    pub fn has_commit(&self, name: &OsStr) -> bool {
        !name.as_bytes().starts_with(b"-")
            && self.run(&[OsStr::new("cat-file"), OsStr::new("commit"), name]).is_some()
    }

    /// The paths that differ from a commit, or else from the index, and whether each exists there.
    pub fn differences(&self, commit: Option<&OsStr>) -> Option<BTreeMap<PathBuf, bool>> {
        let changed =
            self.status(false)?.into_iter().filter(|(_, [_, edited])| commit.is_some() || *edited != b' ');
        let mut paths: BTreeMap<_, _> =
            changed.map(|(path, [staged, _])| (path, commit.is_none() || staged != b'A')).collect();
        if let Some(commit) = commit.filter(|commit| *commit != "HEAD") {
            if commit.as_bytes().starts_with(b"-") {
                return None;
            }
            let words = "diff-tree -r -z --name-status --no-renames --ignore-submodules HEAD";
            let output = self.run_on_paths(words, &[commit])?;
            let mut fields = fields(&output);
            while let Some((letter, path)) = fields.next().zip(fields.next()) {
                paths.insert(self.root.join(OsStr::from_bytes(path)), letter != b"D");
            }
        }
        Some(paths)
    }

    pub fn tracked(&self) -> Option<Vec<PathBuf>> {
        Some(
            fields(&self.run_on_paths("ls-files -z", &[])?)
                .map(|path| self.folder.join(OsStr::from_bytes(path)))
                .collect(),
        )
    }

    /// What `git clean` with these options would remove.
    pub fn cleanable(&self, options: &Options) -> Option<Vec<PathBuf>> {
        let mut flags = Vec::<OsString>::new();
        for (name, value) in
            options.given.iter().filter(|(name, _)| ["d", "x", "X", "f", "e"].contains(&name.as_str()))
        {
            flags.push(format!("-{name}").into());
            if name == "e" {
                flags.push(value.as_ref().filter(|pattern| pattern.known)?.text.clone());
            }
        }
        let output = self.run_on_paths(
            "-c clean.requireForce=false clean --dry-run",
            &flags.iter().map(OsString::as_os_str).collect::<Vec<_>>(),
        )?;
        let names =
            output.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"Would remove "));
        let unquote = |name: &[u8]| match name {
            [b'"', quoted @ .., b'"'] => escapes::decode(quoted, Dialect::Printf).text,
            _ => name.to_vec(),
        };
        Some(
            names
                .map(|name| self.folder.join(OsStr::from_bytes(&unquote(name))).components().collect())
                .collect(),
        )
    }
}
