//! Works out which valuable files would be lost if some paths were destroyed. That decides the verdict under the
//! `balanced` profile.
//!
//! A file counts as safe to lose only if there is evidence for it. A file that cannot be checked counts as at risk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::session_files::SessionFiles;
use super::zones::Zones;
use crate::config::Config;
use crate::disk::budget::{Budget, QUICK_BUDGET};
use crate::disk::places::work_tree;
use crate::disk::value::ValueClassifier;
use crate::platform::Stat;
use crate::preview::{self, CommitStatus, ResizedFiles};
use crate::text::matching::one_of;
use crate::text::words::count;

/// The extensions of the files that compilers and file managers leave beside the sources.
const BYPRODUCT_EXTENSIONS: &str = "o pyc pyo class tsbuildinfo gcda gcno";
const BYPRODUCT_NAMES: &str = ".DS_Store .eslintcache .coverage";

/// Why losing a file would matter. The variants go from the most serious to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LossReason {
    /// The path is a `.git` folder, or lies in one.
    History,
    /// git tracks the file, but it has changed since the last commit.
    Uncommitted,
    /// git has no copy of the file.
    Untracked,
    /// The file lies outside the project.
    Elsewhere,
    /// guard could not check the file, because git did not answer or time ran out.
    Unchecked,
    /// git can bring the file back as it is.
    Committed,
}

impl LossReason {
    fn in_words(self, number: u64) -> String {
        match self {
            Self::History => "git's history".into(),
            Self::Uncommitted => format!("{} with uncommitted changes", count(number, "file")),
            Self::Untracked => format!("{} that git has no copy of", count(number, "file")),
            Self::Elsewhere => "files outside this project".into(),
            Self::Unchecked => "files that guard could not check".into(),
            Self::Committed => count(number, "committed file"),
        }
    }
}

/// The valuable files among all that a command would destroy, each with the reason why its loss would matter.
pub struct FilesAtRisk(BTreeMap<PathBuf, LossReason>);

/// The state of one search for valuable files among those that a command would destroy. The search walks the disk
/// first, and then asks git.
struct RiskSurvey<'a> {
    zones: &'a Zones,
    budget: Budget,
    session_files: SessionFiles<'a>,
    /// The classifier for each project or repository root, which tells the user's work from build output.
    classifiers: BTreeMap<PathBuf, ValueClassifier>,
    found: BTreeMap<PathBuf, LossReason>,
}

impl FilesAtRisk {
    /// Finds the valuable files at or below the `doomed` paths. It takes all the paths at once, so that git is asked
    /// only once for each repository.
    pub fn survey<'p>(
        doomed: impl IntoIterator<Item = &'p Path>,
        zones: &Zones,
        config: &Config,
        session: Option<&str>,
        cache: &ResizedFiles,
    ) -> Self {
        let mut survey = RiskSurvey {
            zones,
            budget: Budget::new(QUICK_BUDGET),
            session_files: SessionFiles::new(config, session),
            classifiers: BTreeMap::new(),
            found: BTreeMap::new(),
        };
        let mut by_repository: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
        for path in doomed {
            let before = survey.found.len();
            let Some(root) = zones.project_folder_of(path) else {
                survey.survey_outside(path);
                continue;
            };
            survey.survey_inside(path, root);
            if survey.found.len() > before
                && let Some(repository) = work_tree(path)
            {
                by_repository.entry(repository).or_default().push(path);
            }
        }
        for (repository, paths) in by_repository {
            survey.ask_git(repository, &paths, cache);
        }
        let RiskSurvey { mut found, session_files, .. } = survey;
        found.retain(|path, reason| match reason {
            LossReason::Untracked => !is_byproduct(path) && !session_files.has_made(path),
            LossReason::Uncommitted => !session_files.has_made(path) && !session_files.has_only_edited(path),
            _ => true,
        });
        Self(found)
    }

    /// Describes what would be lost with the `doomed` paths, as in "2 files with uncommitted changes and git's
    /// history". Reasons that are less serious than `least` are left out. Returns `None` if nothing remains.
    pub fn in_words(&self, doomed: &[PathBuf], least: LossReason) -> Option<String> {
        let at_or_below =
            |top| self.0.range::<PathBuf, _>(top..).take_while(move |(path, _)| path.starts_with(top));
        let lost: BTreeMap<&PathBuf, &LossReason> = doomed.iter().flat_map(at_or_below).collect();
        let mut numbers: BTreeMap<LossReason, u64> = BTreeMap::new();
        for reason in lost.into_values().filter(|reason| **reason <= least) {
            *numbers.entry(*reason).or_default() += 1;
        }
        let parts: Vec<String> =
            numbers.into_iter().map(|(reason, number)| reason.in_words(number)).collect();
        (!parts.is_empty()).then(|| parts.join(" and "))
    }
}

impl RiskSurvey<'_> {
    /// Records each file at or below `top` that is not build output. `top` lies in the project whose root is `root`.
    /// Files are recorded as untracked, until [`Self::ask_git`] finds out which of them git tracks.
    fn survey_inside(&mut self, top: &Path, root: &Path) {
        let home = &self.zones.places.home;
        let outer = self.classifiers.entry(root.into()).or_insert_with(|| ValueClassifier::new(root, home));
        // A repository inside the project decides for itself what counts as build output.
        let nested =
            work_tree(top).filter(|nested| nested.starts_with(root) && outer.value(nested, true).is_work());
        let root = nested.unwrap_or(root);
        let classifier =
            self.classifiers.entry(root.into()).or_insert_with(|| ValueClassifier::new(root, home));
        let is_work = |entry: &walkdir::DirEntry| {
            let is_folder = entry.file_type().is_dir();
            // Only folders and `top` itself are classified. The walk reaches any other file only if its folder is not
            // build output.
            (entry.depth() > 0 && !is_folder) || classifier.value(entry.path(), is_folder).is_work()
        };
        let in_history = top.parent().is_some_and(|folder| folder.iter().any(|name| name == ".git"));
        let mut entries = walk(top).filter_entry(is_work);
        while let Some(entry) = entries.next() {
            let (Ok(entry), true) = (entry, self.budget.spend()) else {
                self.found.insert(top.to_owned(), LossReason::Unchecked);
                return;
            };
            let (is_folder, is_dot_git) = (entry.file_type().is_dir(), entry.file_name() == ".git");
            if is_folder && is_dot_git {
                self.found.insert(entry.into_path(), LossReason::History);
                entries.skip_current_dir();
            } else if in_history && entry.path().extension().is_none_or(|extension| extension != "lock") {
                self.found.insert(top.to_owned(), LossReason::History);
                return;
            } else if !is_folder && !is_dot_git && !in_history {
                self.found.insert(entry.into_path(), LossReason::Untracked);
            }
        }
    }

    /// Records `top`, a path outside the project, if it holds any valuable file. One such file is reason enough to ask
    /// the user, so the walk stops at the first.
    fn survey_outside(&mut self, top: &Path) {
        let places = &self.zones.places;
        if !ValueClassifier::new(&places.workspace, &places.home).value(top, false).is_work() {
            return;
        }
        let is_scratch = self.zones.is_in_temp_folder(top) && work_tree(top).is_none();
        for entry in walk(top) {
            let reason = match entry {
                _ if !self.budget.spend() => LossReason::Unchecked,
                Err(_) => LossReason::Unchecked,
                // Files in a temp folder have no value, unless the folder holds a git repository.
                Ok(entry) if is_scratch && !entry.path().ends_with(".git/HEAD") => continue,
                Ok(entry) if entry.file_type().is_dir() || self.session_files.has_made(entry.path()) => {
                    continue;
                }
                Ok(_) => LossReason::Elsewhere,
            };
            self.found.insert(top.to_owned(), reason);
            return;
        }
    }

    /// Asks git about the files at or below `paths` that were recorded as untracked, and corrects the reason for
    /// those that git tracks.
    fn ask_git(&mut self, repository: &Path, paths: &[&Path], cache: &ResizedFiles) {
        let commit_statuses = preview::commit_statuses(repository, paths, cache, QUICK_BUDGET);
        for top in paths {
            let files =
                self.found.range_mut(top.to_path_buf()..).take_while(|(path, _)| path.starts_with(top));
            for (path, reason) in files.filter(|(_, reason)| **reason == LossReason::Untracked) {
                *reason = match commit_statuses
                    .as_ref()
                    .map(|commit_statuses| commit_statuses.get(path.as_os_str()))
                {
                    Some(Some(CommitStatus::Committed)) => LossReason::Committed,
                    Some(Some(CommitStatus::Changed)) => LossReason::Uncommitted,
                    Some(None) => LossReason::Untracked,
                    None => LossReason::Unchecked,
                };
            }
        }
    }
}

/// Walks the tree at `top`. Like `rm`, it does not follow `top` if that is a symlink.
pub fn walk(top: &Path) -> walkdir::IntoIter {
    walkdir::WalkDir::new(top).follow_root_links(false).into_iter()
}

fn is_byproduct(path: &Path) -> bool {
    let is_among =
        |part: Option<&std::ffi::OsStr>, list| part.is_some_and(|part| one_of(&part.to_string_lossy(), list));
    is_among(path.extension(), BYPRODUCT_EXTENSIONS)
        || is_among(path.file_name(), BYPRODUCT_NAMES)
        || is_compiled(path)
}

/// Returns whether the file is a compiled program, such as `a.out`.
fn is_compiled(path: &Path) -> bool {
    let runs = path.symlink_metadata().is_ok_and(|info| info.is_file() && Stat::from(info).mode & 0o111 != 0);
    let mut head = [0; 64];
    runs && File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
        && (infer::app::is_elf(&head) || infer::app::is_mach(&head))
}
