//! Read-only questions to git, asked so that no program named by a repository can run.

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

/// How long past the budget git may take. Its answer cannot be partial, and is worth a short wait.
const PATIENCE: Duration = Duration::from_millis(700);
pub(super) const MAX_NAMED: usize = 200;

/// A git work tree that the preview can ask about, optionally limited to some paths. A question returns `None` if
/// git fails or passes the deadline.
#[derive(Clone)]
pub struct Repository {
    root: PathBuf,
    /// The folder in which git is started, which relative paths depend on.
    folder: PathBuf,
    paths: Vec<OsString>,
    literal: bool,
    deadline: Instant,
    resized_files: ResizedFiles,
}

/// A path that differs, with git's letters for the index and the work tree.
pub(super) type Difference = (PathBuf, [u8; 2]);

/// Returns the paths as arguments for git, which saves it from looking at other files. If they are too many for a
/// command line, it returns none.
pub(super) fn pathspecs(paths: &[&Path]) -> Vec<OsString> {
    if paths.len() > MAX_NAMED { Vec::new() } else { paths.iter().map(Into::into).collect() }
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
        Some(Self {
            root,
            folder: folder.into(),
            paths: Vec::new(),
            literal: false,
            deadline,
            resized_files: ResizedFiles::default(),
        })
    }

    pub fn limited_to(self, paths: Vec<OsString>, literal: bool) -> Self {
        Self { paths, literal, ..self }
    }

    /// Shares what earlier questions about the same command have found.
    pub fn with_cache(self, resized_files: &ResizedFiles) -> Self {
        Self { resized_files: resized_files.clone(), ..self }
    }

    pub(super) fn run(&self, args: &[&OsStr]) -> Option<Vec<u8>> {
        self.answer_of(self.start(args)?)
    }

    fn start(&self, args: &[&OsStr]) -> Option<Child> {
        let mut git = git::command();
        git.env("GIT_LITERAL_PATHSPECS", if self.literal { "1" } else { "0" });
        git.args(args).current_dir(&self.folder).spawn().ok()
    }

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

    fn with_paths<'a>(&'a self, words: &'a str, more: &[&'a OsStr]) -> Vec<&'a OsStr> {
        let args = words.split(' ').map(OsStr::new).chain(more.iter().copied()).chain([OsStr::new("--")]);
        args.chain(self.paths.iter().map(OsString::as_os_str)).collect()
    }

    /// Returns the options that turn off the repository's filters. Comparing files would run those programs, and
    /// git can only turn each one off by its name.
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

    /// Returns the paths relative to the root, or `None` if they are patterns or too many, so that git should
    /// match them.
    fn plain_tops(&self) -> Option<Vec<PathBuf>> {
        let top_of = |text: &OsString| {
            let is_pattern = !self.literal && text.as_bytes().iter().any(|byte| b"*?[\\:".contains(byte));
            let path = self.folder.join(text);
            let top = path.strip_prefix(&self.root).ok()?;
            let is_plain = !is_pattern && !text.is_empty() && !top.iter().any(|name| name == "..");
            is_plain.then(|| top.iter().collect())
        };
        (self.paths.len() <= MAX_NAMED).then(|| self.paths.iter().map(top_of).collect())?
    }

    pub(super) fn looks(&self, is_wanted: fn(IndexMatch) -> bool) -> Option<Vec<(PathBuf, IndexMatch)>> {
        cached::looks(&self.root, &self.plain_tops()?, &self.resized_files, self.deadline, is_wanted)
    }

    /// Returns what [`Self::status`] does for the tracked files, but has git look only at those that the index
    /// leaves in doubt.
    fn changes(&self) -> Option<Vec<Difference>> {
        self.changes_given(|| self.looks(|look| look != IndexMatch::Unchanged))
    }

    pub(super) fn changes_given(
        &self,
        looks: impl FnOnce() -> Option<Vec<(PathBuf, IndexMatch)>>,
    ) -> Option<Vec<Difference>> {
        let words = "diff-index --cached -z --name-status --no-renames --ignore-submodules HEAD";
        let staging = self.start(&self.with_paths(words, &[]));
        let looks = looks();
        // Asking for the staged changes fails if there is no commit yet, so this falls back on `git status`.
        let Some((staged, looks)) = staging.and_then(|git| self.answer_of(git)).zip(looks) else {
            return self.status(false);
        };
        let mut changes: BTreeMap<PathBuf, [u8; 2]> =
            self.named_letters(&staged).map(|(path, letter)| (path, [letter, b' '])).collect();
        let mut is_settled = true;
        for (path, look) in looks.into_iter().filter(|(_, look)| *look != IndexMatch::Unchanged) {
            changes.entry(path).or_insert(*b"  ")[1] = b'M';
            is_settled &= look == IndexMatch::Resized;
        }
        match pathspecs(&Vec::from_iter(changes.keys().map(PathBuf::as_path))) {
            _ if is_settled => Some(changes.into_iter().collect()),
            too_many if too_many.is_empty() => self.status(false),
            suspects => self.clone().limited_to(suspects, true).status(false),
        }
    }

    /// Reads what `-z --name-status` prints.
    fn named_letters(&self, output: &[u8]) -> impl Iterator<Item = (PathBuf, u8)> {
        let mut fields = fields(output);
        std::iter::from_fn(move || fields.next().zip(fields.next()))
            .map(|(letter, name)| (self.path_of(name), letter[0]))
    }

    pub(super) fn status(&self, with_untracked: bool) -> Option<Vec<Difference>> {
        let untracked = OsStr::new(if with_untracked { "-uall" } else { "-uno" });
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

    /// The files in conflict that are still as the merge wrote them. git keeps that state as `AUTO_MERGE`.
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

    /// The paths that differ from a commit, or else from the index, and whether each exists there.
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

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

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
        // git gets this process's environment, so the test starts itself again in a scratch home.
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
                    let repository = Repository::around(&root.join(folder), &budget).unwrap();
                    let repository = repository.limited_to(paths.iter().map(Into::into).collect(), false);
                    let status = repository.status(false).map(BTreeMap::from_iter);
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
