//! What an operation changed, in numbers. The summary is stored with the operation, so that `guard log` need not read
//! each operation's list of changes.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::classify::ChangeClassifier;
use crate::disk::change::ChangeKind;
use crate::disk::places::is_within;
use crate::disk::value::{self, Value};
use crate::disk::{content, git};
use crate::platform::metadata::allocated_bytes;
use crate::store::{Author, Begin, PathChange, Store, Threshold, Version};

/// The counts of those changes of an operation that are shown to the user. The first six fields count the changes of
/// each kind, and a file that was both moved and edited counts as `moved` and as `modified`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub created: u64,
    pub deleted: u64,
    pub modified: u64,
    pub appended: u64,
    pub moved: u64,
    pub metadata: u64,
    /// How many of `deleted` are folders.
    pub deleted_folders: u64,
    /// How many of `deleted` are databases.
    pub deleted_databases: u64,
    /// How many of `modified` are databases.
    pub modified_databases: u64,
    /// How many folders were moved to the trash with everything in them. `deleted` does not count their contents.
    pub deleted_trees: u64,
    /// How many of `deleted` and `modified` lie inside `.git`, caches and build output.
    pub routine: u64,
    /// The bytes that the store holds for the operation, not counting `deleted_trees`.
    pub saved_bytes: u64,
    /// The number of changes of each kind, in the order of [`Summary::KINDS`], without those to `.git`, caches and
    /// build output.
    pub work: [u64; 6],
    /// How many git commits the operation made.
    pub commits: u64,
    /// Whether the operation changed a branch, git's index, or something else in `.git` that people notice.
    pub changed_git: bool,
    /// Whether the operation changed the packages that are installed in the workspace.
    pub changed_packages: bool,
    /// Whether the operation changed build output or a cache in the workspace.
    pub changed_build_output: bool,
}

impl Summary {
    /// The kinds of change in the order in which reports list them, each with its label.
    pub const KINDS: [(ChangeKind, &'static str); 6] = [
        (ChangeKind::Delete, "deleted"),
        (ChangeKind::Modify, "modified"),
        (ChangeKind::Append, "appended"),
        (ChangeKind::Move, "moved"),
        (ChangeKind::Create, "created"),
        (ChangeKind::Metadata, "metadata"),
    ];

    /// Returns the summary of an operation whose changes cannot be read. It claims one modified file, so that the
    /// operation does not look as if it had changed nothing.
    pub fn unknown() -> Self {
        Self { modified: 1, work: [0, 1, 0, 0, 0, 0], ..Self::default() }
    }

    /// Returns the number of changes of each kind, in the order of [`Self::KINDS`].
    pub fn counts(&self) -> [u64; 6] {
        [self.deleted, self.modified, self.appended, self.moved, self.created, self.metadata]
    }

    pub fn total(&self) -> u64 {
        self.counts().iter().sum()
    }

    /// Returns whether the operation deleted or wrote to existing files, so that undoing it needs saved data.
    pub fn has_destroyed(&self) -> bool {
        self.deleted + self.modified + self.appended > 0
    }

    /// Returns whether the operation changed the user's files, a git repository or the installed packages, as opposed
    /// to only caches and other build output.
    pub fn changed_work(&self) -> bool {
        self.work != [0; 6] || self.changed_git || self.changed_packages
    }

    /// Sums up `changes`, and also returns the deepest folder that contains every reported change.
    pub(in crate::store) fn of(
        changes: &[PathChange],
        store: &Store,
        begin: &Begin,
    ) -> (Self, Option<PathBuf>) {
        let (mut summary, mut root) = (Self::default(), None::<PathBuf>);
        let classifier = store.classifier(begin);
        let change_classifier = ChangeClassifier::new(begin, &classifier);
        for change in changes {
            for folder in change.paths().map(|path| path.parent().unwrap_or(path)) {
                // Only changes that are shown to the user count towards `root`.
                if change.is_reported() {
                    let root = root.get_or_insert_with(|| folder.to_owned());
                    while !is_within(folder, root) && root.pop() {}
                }
            }
            let Some(kind) = change.kind.filter(|_| change.is_reported()) else { continue };
            let is_work = summary.classify(change, &change_classifier);
            summary.count(kind, is_work);
            summary.deleted_databases += u64::from(change.is_database() && kind == ChangeKind::Delete);
            summary.modified_databases += u64::from(change.is_database() && kind == ChangeKind::Modify);
            if kind == ChangeKind::Move && change.rewritten {
                summary.count(ChangeKind::Modify, is_work);
            }
            match change.destroyed() {
                Some(old) if old.stat.is_dir() => {
                    summary.deleted_folders += u64::from(change.after.is_none());
                    summary.deleted_trees += u64::from(old.trashed().is_some());
                }
                Some(old) => summary.saved_bytes += space_taken(old, store),
                None => {}
            }
        }
        (summary, root)
    }

    /// Returns whether `change` is to one of the user's own files. For a change to `.git`, installed packages or build
    /// output, sets the summary's matching flag instead, and counts any commits.
    fn classify(&mut self, change: &PathChange, change_classifier: &ChangeClassifier<'_>) -> bool {
        if let Some(inside) = git::name_in_git_folder(&change.path) {
            self.changed_git |= git::is_visible_to_user(inside) || change.after.is_none();
            self.commits += if inside.ends_with("logs/HEAD") { commits_logged(change) } else { 0 };
            return false;
        }
        match change_classifier.of(change) {
            Value::Work => return change.author != Author::AgentState,
            Value::BuildOutput(_) if value::is_installed_package(&change.path) => {
                self.changed_packages = true
            }
            Value::BuildOutput(_) => self.changed_build_output = true,
            Value::SharedCache(_) => {}
        }
        false
    }

    fn count(&mut self, kind: ChangeKind, is_work: bool) {
        *match kind {
            ChangeKind::Create => &mut self.created,
            ChangeKind::Delete => &mut self.deleted,
            ChangeKind::Modify => &mut self.modified,
            ChangeKind::Append => &mut self.appended,
            ChangeKind::Move => &mut self.moved,
            ChangeKind::Metadata => &mut self.metadata,
        } += 1;
        for (count, _) in self.work.iter_mut().zip(Self::KINDS).filter(|(_, (own, _))| *own == kind) {
            *count += u64::from(is_work);
        }
        self.routine += u64::from(!is_work && matches!(kind, ChangeKind::Modify | ChangeKind::Delete));
    }
}

/// Counts the commits among the lines that the change added to the reflog of `HEAD`.
fn commits_logged(change: &PathChange) -> u64 {
    let [start, end] = [&change.before, &change.after].map(|side| side.as_ref().map_or(0, |it| it.stat.size));
    let read = |log: &Path| {
        let (mut file, mut added) = (content::open(log)?, Vec::new());
        file.seek(SeekFrom::Start(start))?;
        file.take(end.saturating_sub(start)).read_to_end(&mut added).map(|_| added)
    };
    String::from_utf8_lossy(&read(&change.path).unwrap_or_default()).matches("\tcommit").count() as u64
}

/// Estimates a saved version's disk space. A large file is measured, because it may be sparse or compress well.
fn space_taken(version: &Version, store: &Store) -> u64 {
    let size = if version.stat.is_file() && version.unsaved().is_none() { version.stat.size } else { 0 };
    if size < Threshold::Large.bytes() {
        return size;
    }
    let in_trash = version.trashed().and_then(|place| Some(allocated_bytes(&place.symlink_metadata().ok()?)));
    in_trash.or_else(|| store.content.stored_size(version.hash()?)).map_or(size, |taken| taken.min(size))
}
