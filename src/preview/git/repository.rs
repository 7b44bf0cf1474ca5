//! Runs read-only git queries, in such a way that no program named in a repository's config can run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::cached::{self, IndexMatch, ResizedFiles};
use crate::disk::budget::Budget;
use crate::disk::git;
use crate::disk::places::join_git_name;
use crate::disk::places::work_tree;
use crate::error::OrLog;
use crate::platform::bytes::OsStrExt;
use crate::preview::Options;
use crate::shell::escapes::{self, Dialect};

/// The time that git may take beyond the preview's time budget. A partial answer from git is useless, so a whole one
/// is worth a short wait.
const GRACE_PERIOD: Duration = Duration::from_millis(700);
/// The most paths that are put on git's command line.
pub(super) const MAX_NAMED: usize = 200;

/// A git work tree on which the preview runs read-only queries, optionally limited to some paths. Each query returns
/// `None` if git fails or misses the deadline.
#[derive(Clone)]
pub struct Repository {
    root: PathBuf,
    /// The folder in which git is started, which relative paths depend on.
    folder: PathBuf,
    /// The pathspecs that each query is limited to. An empty list means the whole work tree.
    paths: Vec<OsString>,
    syntax: PathSyntax,
    deadline: Instant,
    resized_files: ResizedFiles,
}

/// How git reads the paths that a query is limited to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PathSyntax {
    /// Each path names exactly one file or folder.
    Literal,
    /// A path may be a pattern such as `*.rs`, which is git's default.
    Patterns,
}

/// Whether `git status` lists untracked files.
pub(super) enum UntrackedFiles {
    Listed,
    Omitted,
}

/// A changed path, with the two status letters that `git status --porcelain` prints for the index and the work tree.
pub(super) type Difference = (PathBuf, [u8; 2]);

/// Returns `paths` as pathspecs, so that git need not examine other files. If they are too many for a command line,
/// this returns an empty list, which to git means all files.
pub(super) fn pathspecs(paths: &[&Path]) -> Vec<OsString> {
    if paths.len() > MAX_NAMED { Vec::new() } else { paths.iter().map(Into::into).collect() }
}

/// Splits the output of a git command that was given `-z`.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

impl Repository {
    /// Returns the work tree that contains `folder`, or `None` if there is none or the time is up.
    pub fn containing(folder: &Path, budget: &Budget) -> Option<Self> {
        if budget.is_overdue_by(GRACE_PERIOD) {
            return None;
        }
        let root = work_tree(folder)?.to_owned();
        let deadline = Instant::now() + budget.left().min(Duration::from_secs(60)) + GRACE_PERIOD;
        Some(Self {
            root,
            folder: folder.into(),
            paths: Vec::new(),
            syntax: PathSyntax::Patterns,
            deadline,
            resized_files: ResizedFiles::default(),
        })
    }

    pub fn limited_to(self, paths: Vec<OsString>, syntax: PathSyntax) -> Self {
        Self { paths, syntax, ..self }
    }

    /// Makes this repository use a cache of resized files, which other queries for the same command share.
    pub fn with_cache(self, resized_files: &ResizedFiles) -> Self {
        Self { resized_files: resized_files.clone(), ..self }
    }

    pub(super) fn run(&self, args: &[&OsStr]) -> Option<Vec<u8>> {
        self.answer_of(self.start(args)?)
    }

    fn start(&self, args: &[&OsStr]) -> Option<Child> {
        let mut git = git::command();
        git.env("GIT_LITERAL_PATHSPECS", if self.syntax == PathSyntax::Literal { "1" } else { "0" });
        git.args(args).current_dir(&self.folder).spawn().ok()
    }

    /// Returns the output of a running git if it succeeds. If the deadline passes first, this kills git and returns
    /// `None`.
    fn answer_of(&self, mut child: Child) -> Option<Vec<u8>> {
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

    /// Builds git's arguments from `words`, which are separated by spaces, then `more`, and then the pathspecs.
    fn with_paths<'a>(&'a self, words: &'a str, more: &[&'a OsStr]) -> Vec<&'a OsStr> {
        let args = words.split(' ').map(OsStr::new).chain(more.iter().copied()).chain([OsStr::new("--")]);
        args.chain(self.paths.iter().map(OsString::as_os_str)).collect()
    }

    /// Returns the `-c` options that turn off the repository's content filters. Comparing files would run those
    /// programs, and git can only turn each filter off by its name.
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

    fn path_of(&self, name: &[u8]) -> PathBuf {
        join_git_name(&self.root, name)
    }

    /// Returns the pathspecs as plain paths relative to the root. Returns `None` if any is a pattern or there are
    /// too many, in which case git must do the matching.
    fn plain_paths(&self) -> Option<Vec<PathBuf>> {
        let plain_path = |text: &OsString| {
            let is_pattern = self.syntax == PathSyntax::Patterns
                && text.as_bytes().iter().any(|byte| b"*?[\\:".contains(byte));
            let path = self.folder.join(text);
            let relative = path.strip_prefix(&self.root).ok()?;
            let is_plain = !is_pattern && !text.is_empty() && !relative.iter().any(|name| name == "..");
            is_plain.then(|| relative.iter().collect())
        };
        (self.paths.len() <= MAX_NAMED).then(|| self.paths.iter().map(plain_path).collect())?
    }

    /// Compares the tracked files with git's index without starting git, and returns those whose result passes
    /// `is_wanted`.
    pub(super) fn compare_with_index(
        &self,
        is_wanted: fn(IndexMatch) -> bool,
    ) -> Option<Vec<(PathBuf, IndexMatch)>> {
        cached::compare_with_index(
            &self.root,
            &self.plain_paths()?,
            &self.resized_files,
            self.deadline,
            is_wanted,
        )
    }

    /// Returns the tracked files that have changed, as `git status` lists them. git examines only the files for
    /// which the sizes and times in the index leave a doubt.
    fn changes(&self) -> Option<Vec<Difference>> {
        self.changes_given(|| self.compare_with_index(|comparison| comparison != IndexMatch::Unchanged))
    }

    /// Returns the tracked files that have changed. `compare` compares the work tree with the index, and runs while
    /// git lists the staged changes.
    pub(super) fn changes_given(
        &self,
        compare: impl FnOnce() -> Option<Vec<(PathBuf, IndexMatch)>>,
    ) -> Option<Vec<Difference>> {
        let words = "diff-index --cached -z --name-status --no-renames --ignore-submodules HEAD";
        let staging = self.start(&self.with_paths(words, &[]));
        let comparisons = compare();
        // If either half is missing, `git status` does all the work. For example, `diff-index` fails if there is no
        // commit yet.
        let Some((staged, comparisons)) = staging.and_then(|git| self.answer_of(git)).zip(comparisons) else {
            return self.status(UntrackedFiles::Omitted);
        };
        let mut changes: BTreeMap<PathBuf, [u8; 2]> =
            self.named_letters(&staged).map(|(path, letter)| (path, [letter, b' '])).collect();
        let mut is_certain = true;
        for (path, comparison) in
            comparisons.into_iter().filter(|(_, comparison)| *comparison != IndexMatch::Unchanged)
        {
            changes.entry(path).or_insert(*b"  ")[1] = b'M';
            is_certain &= comparison == IndexMatch::Resized;
        }
        match pathspecs(&Vec::from_iter(changes.keys().map(PathBuf::as_path))) {
            _ if is_certain => Some(changes.into_iter().collect()),
            too_many if too_many.is_empty() => self.status(UntrackedFiles::Omitted),
            suspects => {
                self.clone().limited_to(suspects, PathSyntax::Literal).status(UntrackedFiles::Omitted)
            }
        }
    }

    /// Parses the output of `-z --name-status` into paths and their status letters.
    fn named_letters(&self, output: &[u8]) -> impl Iterator<Item = (PathBuf, u8)> {
        let mut fields = fields(output);
        std::iter::from_fn(move || fields.next().zip(fields.next()))
            .map(|(letter, name)| (self.path_of(name), letter[0]))
    }

    pub(super) fn status(&self, untracked: UntrackedFiles) -> Option<Vec<Difference>> {
        let untracked = OsStr::new(match untracked {
            UntrackedFiles::Listed => "-uall",
            UntrackedFiles::Omitted => "-uno",
        });
        let options = self.without_filters()?;
        let mut args: Vec<&OsStr> = options.iter().map(OsString::as_os_str).collect();
        args.extend(
            self.with_paths("status --porcelain -z --no-renames --ignore-submodules=all", &[untracked]),
        );
        let output = self.run(&args)?;
        fields(&output).map(|line| Some((self.path_of(line.get(3..)?), *line.first_chunk()?))).collect()
    }

    pub(super) fn has_nothing_staged(&self) -> bool {
        self.run_on_paths("diff-index --cached --quiet HEAD", &[]).is_some()
    }

    /// Returns the files in conflict that nobody has edited since the merge wrote them. git keeps what the merge
    /// wrote as `AUTO_MERGE`.
    pub(super) fn untouched_conflicts(&self) -> Option<Vec<PathBuf>> {
        let options = self.without_filters()?;
        let names = |words: &str| {
            let mut args: Vec<&OsStr> = options.iter().map(OsString::as_os_str).collect();
            args.extend(self.with_paths(words, &[]));
            Some(fields(&self.run(&args)?).map(|name| self.path_of(name)).collect::<Vec<_>>())
        };
        let edited = names("diff -z --name-only --no-renames --no-ext-diff --no-textconv AUTO_MERGE")?;
        let mut conflicts = names("diff-files -z --name-only --diff-filter=U")?;
        conflicts.retain(|path| !edited.contains(path));
        Some(conflicts)
    }

    pub fn has_commit(&self, name: &OsStr) -> bool {
        !name.as_bytes().starts_with(b"-")
            && self.run(&[OsStr::new("cat-file"), OsStr::new("commit"), name]).is_some()
    }

    /// Returns the paths in the work tree that differ from `commit`, or from the index if no commit is given. Each
    /// path comes with whether it exists in that commit or index.
    pub fn differences(&self, commit: Option<&OsStr>) -> Option<BTreeMap<PathBuf, bool>> {
        let changes = self.changes()?;
        let changed = changes.into_iter().filter(|(_, [_, edited])| commit.is_some() || *edited != b' ');
        let mut paths: BTreeMap<_, _> =
            changed.map(|(path, [staged, _])| (path, commit.is_none() || staged != b'A')).collect();
        if let Some(commit) = commit.filter(|commit| *commit != "HEAD") {
            if commit.as_bytes().starts_with(b"-") {
                return None;
            }
            let words = "diff-tree -r -z --name-status --no-renames --ignore-submodules HEAD";
            let output = self.run_on_paths(words, &[commit])?;
            paths.extend(self.named_letters(&output).map(|(path, letter)| (path, letter != b'D')));
        }
        Some(paths)
    }

    pub fn tracked(&self) -> Option<Vec<PathBuf>> {
        Some(
            fields(&self.run_on_paths("ls-files -z", &[])?)
                .map(|path| join_git_name(&self.folder, path))
                .collect(),
        )
    }

    /// Returns the paths that `git clean` with these options would remove.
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

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Returns a random shell command that changes the work tree or the index.
    fn step(random: &mut fastrand::Rng) -> String {
        let file = ["a", "b", "d/a", "d/e/a", "d-e"][random.usize(..5)];
        let steps = [
            "echo # > @",
            "printf X 1<> @",
            ": > @",
            "touch @",
            "rm -f @",
            "chmod +x @",
            "ln -sf a @",
            "git add @",
            "git add -N @",
            "git rm -q --cached @",
            "git update-index --chmod=+x @",
            "git update-index --assume-unchanged @",
            "git update-index --split-index",
            "git status",
            "git add -A",
            "git commit -qm next",
            "git add -A; git commit -qm all",
            "git stash; echo x >> @; git commit -qam x; git stash pop",
        ];
        let text = "x".repeat(random.usize(1..12));
        steps[random.usize(..steps.len())].replace('@', file).replace('#', &text)
    }

    #[test]
    fn the_index_leads_to_the_changes_that_git_status_finds() {
        // git inherits this process's environment, so the test runs itself again with a temporary home folder.
        if std::env::var_os("IN_SCRATCH_HOME").is_none() {
            let (home, mut again) =
                (tempfile::tempdir().unwrap(), Command::new(std::env::current_exe().unwrap()));
            again.arg("the_index_leads_to_the_changes").env("IN_SCRATCH_HOME", "1");
            let output = again.env("HOME", home.path()).env_remove("XDG_CONFIG_HOME").output().unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            return assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
        }
        for seed in 0..6 {
            let (mut random, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
            let root = folder.path().canonicalize().unwrap();
            let mut script = "git init -q; git config user.name a; git config user.email a@example.invalid
                mkdir -p d/e; for f in a b d/a d/e/a d-e; do echo $f > $f; done; touch -t 202001010000 a d/a; git add ."
                .to_owned();
            for _ in 0..20 {
                let mut bash = Command::new("bash");
                bash.args(["-c", &script]).current_dir(&root).env("HOME", &root).output().unwrap();
                for (folder, paths) in
                    [("", &[][..]), ("", &["a"]), ("", &["d", "./b"]), ("d", &["."]), ("d", &[])]
                {
                    let budget = Budget::new(Duration::from_secs(30));
                    let repository = Repository::containing(&root.join(folder), &budget).unwrap();
                    let repository =
                        repository.limited_to(paths.iter().map(Into::into).collect(), PathSyntax::Patterns);
                    let status = repository.status(UntrackedFiles::Omitted).map(BTreeMap::from_iter);
                    let found = repository.changes().map(BTreeMap::from_iter);
                    assert!(
                        found == status && (found.is_some() || folder == "d"),
                        "seed {seed}, {script}: {found:?}, {status:?}"
                    );
                }
                script = step(&mut random);
            }
        }
    }
}
