//! Reads what has happened since the operations that are being undone.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::disk::value::has_build_name;
use crate::disk::{self, Inode, Stat, Time, clock};
use crate::error::OrLog;
use crate::store::tracks::Renames;
use crate::store::{Kind, Operation, OperationId, PathChange, Store, Version};

/// How many more entries of the store's index are read after the oldest operation being undone. Operations that overlap
/// in time can be listed out of order.
const OVERLAP: usize = 20;

/// The most directory entries that a search of the workspace visits.
const MOST_SEARCHED: usize = 200_000;

/// Changes to one file's mtime, as pairs of old and new.
type NewTimes = Vec<(Time, Time)>;

/// The other operations that have changed files since the first change that is being undone. They show where a file was
/// renamed to, who caused a conflict, and who saved a copy of a version. Each field is read when it is first needed.
pub struct LaterHistory<'a> {
    pub store: &'a Store,
    /// The operations that are being undone.
    pub undone: &'a [Operation],
    /// The later operations, newest first, each with its changes.
    operations: OnceCell<Vec<(Operation, OnceCell<Vec<PathChange>>)>>,
    /// The versions that later operations saved, by inode and mtime.
    saved: OnceCell<FxHashMap<(Inode, Time), Version>>,
    /// The files in the workspace whose ctime is later than the operations being undone.
    arrivals: OnceCell<Vec<(PathBuf, Stat)>>,
    /// For each inode, the mtimes that rollbacks have changed, as pairs of old and new, oldest first.
    new_times: OnceCell<FxHashMap<Inode, NewTimes>>,
}

impl<'a> LaterHistory<'a> {
    pub fn new(store: &'a Store, undone: &'a [Operation]) -> Self {
        let (operations, saved, arrivals, new_times) = Default::default();
        Self { store, undone, operations, saved, arrivals, new_times }
    }

    /// Returns the later operations that changed something in the same folders as those being undone, newest first.
    fn operations(&self) -> &[(Operation, OnceCell<Vec<PathChange>>)] {
        self.operations.get_or_init(|| {
            let Some(start) = self.undone.iter().map(Operation::first_change).min() else {
                return Vec::new();
            };
            let ids: FxHashSet<&OperationId> = self.undone.iter().map(|operation| &operation.id).collect();
            let roots: FxHashSet<&PathBuf> =
                self.undone.iter().filter_map(|operation| operation.root.as_ref()).collect();
            let (mut later, mut not_yet_seen, mut read_after_oldest) = (Vec::new(), ids.len(), 0);
            for id in self.store.listed().or_log("list the operations").into_iter().flatten() {
                read_after_oldest += usize::from(not_yet_seen == 0);
                if read_after_oldest > OVERLAP {
                    break;
                } else if ids.contains(&id) {
                    not_yet_seen = not_yet_seen.saturating_sub(1);
                } else if let Ok(operation) = self.store.find(&id)
                    && operation.last_change() > start
                    && roots.iter().any(|root| operation.is_near(root))
                {
                    later.push((operation, OnceCell::new()));
                }
            }
            later
        })
    }

    /// Returns each later operation that `is_wanted` accepts, with its changes. Each journal is read only once.
    fn changes_of(
        &self,
        is_wanted: impl Fn(&Operation) -> bool,
    ) -> impl Iterator<Item = (&Operation, &[PathChange])> {
        self.operations().iter().filter(move |(operation, _)| is_wanted(operation)).map(
            |(operation, changes)| {
                let read = || {
                    self.store.outline(operation).or_log("read a later operation").unwrap_or_default().changes
                };
                (operation, &changes.get_or_init(read)[..])
            },
        )
    }

    /// Returns the later renames that the undo must follow: those by rollbacks, and with `follows_all` all others too.
    /// `created` says whether the operations being undone created a path. If the user has renamed such a file, it now
    /// counts as the user's, so that rename is not followed.
    pub fn renames(&self, follows_all: bool, created: &dyn Fn(&Path) -> bool) -> Vec<Renames> {
        let is_later = |id: &OperationId| self.operations().iter().any(|(operation, _)| operation.id == *id);
        let is_followed = |operation: &Operation| match operation.targets() {
            _ if operation.summary.moved == 0 || operation.is_undone() => false,
            [] => follows_all,
            // A rollback that undid only later operations merely cancels their renames, so neither side is followed.
            targets => !targets.iter().all(|target| is_later(&target.id)),
        };
        let renames_of = |(operation, changes): (&Operation, &[PathChange])| {
            let is_users_rename_of_new_file =
                |change: &PathChange| operation.begin.kind == Kind::Outside && created(change.path_before());
            let in_effect = (0..).zip(changes).filter(|(at, change)| {
                operation.is_change_in_effect(*at) && !is_users_rename_of_new_file(change)
            });
            Renames::of(
                &Vec::from_iter(in_effect.map(|(_, change)| change.clone())),
                operation.begin.reverts.is_some(),
            )
        };
        self.changes_of(is_followed).filter_map(renames_of).collect()
    }

    /// Returns a copy of `version` that a later operation saved before it destroyed the file.
    pub fn saved_copy_of(&self, version: &Version) -> Option<Version> {
        let saved = self.saved.get_or_init(|| {
            let changes = self
                .changes_of(|operation| operation.summary.has_destroyed())
                .flat_map(|(_, changes)| changes);
            let files = changes.filter_map(PathChange::destroyed).filter(|old| old.unsaved().is_none());
            files.map(|old| ((old.stat.inode(), old.stat.mtime), old.clone())).collect()
        });
        saved
            .get(&(version.stat.inode(), version.stat.mtime))
            .filter(|saved| saved.stat == version.stat || saved.has_content_of(version))
            .cloned()
    }

    /// Returns whether `now` and `then` are the same inode, and only rollbacks have changed its mtime in between.
    pub fn was_only_given_new_times(&self, then: &Stat, now: &Stat) -> bool {
        let new_times = self.new_times.get_or_init(|| {
            let mut new_times: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for change in self.changes_of(|it| it.begin.reverts.is_some()).flat_map(|(_, changes)| changes) {
                let taken = change.extra.as_ref().and_then(|extra| Some(extra.taken_from.as_ref()?.mtime));
                let kept = change.before.as_ref().filter(|_| !change.rewritten).map(|old| old.stat.mtime);
                if let Some((from, new)) = taken.or(kept).zip(change.after.as_ref()) {
                    new_times.entry(new.stat.inode()).or_default().insert(0, (from, new.stat.mtime));
                }
            }
            new_times
        });
        let steps = new_times.get(&now.inode()).filter(|_| now.inode() == then.inode()).into_iter().flatten();
        steps.fold(then.mtime, |time, (from, to)| if *from == time { *to } else { time }) == now.mtime
    }

    /// Returns the inode and mtime of each file that a later undo restored, both as it was saved and as it came back.
    pub fn restored_files(&self) -> FxHashSet<(Inode, Time)> {
        let changes = self.changes_of(|it| it.is_undone() || it.begin.kind == Kind::Rollback);
        let versions = changes.flat_map(|(operation, changes)| {
            changes
                .iter()
                .flat_map(|change| if operation.is_undone() { &change.before } else { &change.after })
        });
        versions.map(|version| (version.stat.inode(), version.stat.mtime)).collect()
    }

    /// Returns the files in `workspace` that have been written or renamed since the operations being undone ended. It
    /// does not search `.git` or build folders.
    pub fn arrivals(&self, workspace: &Path) -> &[(PathBuf, Stat)] {
        self.arrivals.get_or_init(|| {
            let since =
                self.undone.iter().filter_map(|operation| operation.ended).max().unwrap_or_else(Time::now);

            files_in(workspace)
                .filter(|(_, stat)| stat.ctime > since.nanos() - clock::MAX_LAG_NANOS)
                .collect()
        })
    }

    /// Returns the later commands and tool calls that changed one of `paths` and are not undone, newest first.
    pub fn that_changed(&self, paths: &[&Path]) -> Vec<&Operation> {
        let may_have_changed_one =
            |it: &Operation| it.is_forward() && !it.is_undone() && paths.iter().any(|path| it.is_near(path));
        let changed_one = |(_, changes): &(&Operation, &[PathChange])| {
            changes.iter().any(|change| change.is_reported() && paths.iter().any(|path| change.reaches(path)))
        };
        self.changes_of(may_have_changed_one).filter(changed_one).map(|(operation, _)| operation).collect()
    }

    /// Returns the files that an earlier, partial rollback of the same operations rewrote, as when the user chose
    /// hunks.
    pub fn rewritten_in_part(&self) -> FxHashSet<PathBuf> {
        let partial: FxHashSet<&OperationId> =
            self.undone.iter().flat_map(|it| &it.reversals).map(|(by, _)| by).collect();
        if partial.is_empty() {
            return FxHashSet::default();
        }
        let changes =
            self.changes_of(|operation| partial.contains(&operation.id)).flat_map(|(_, changes)| changes);
        changes.filter(|change| change.rewritten).map(|change| change.path.clone()).collect()
    }
}

/// Returns the regular files in `workspace`, outside `.git` and build folders. A huge workspace is listed only in part.
pub fn files_in(workspace: &Path) -> impl Iterator<Item = (PathBuf, Stat)> {
    let is_searched = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || (entry.file_name() != ".git" && !has_build_name(entry.file_name()))
    };
    let entries =
        walkdir::WalkDir::new(workspace).same_file_system(true).into_iter().filter_entry(is_searched);
    let files = entries.flatten().take(MOST_SEARCHED).filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| Some((file.path().to_owned(), disk::lstat(file.path()).ok()??)))
}
