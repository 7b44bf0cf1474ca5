//! Decides which open call (a command or a use of an agent's tool that has not ended) made each change. A snapshot
//! cannot see who wrote a file, so the strongest evidence decides. A wrong guess loses nothing, since every change is
//! recorded: a change that no call explains goes into an *outside* operation, which mostly holds the user's own edits.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::calls::{Call, Caller, OpenCall, State};
use crate::disk::path_map::PathMap;
use crate::disk::places::Places;
use crate::disk::value::ValueClassifier;
use crate::disk::{Stat, Time, clock, worktrees};
use crate::policy::effects::{Writes, is_usual_output};
use crate::store::tracks::numbered;
use crate::store::{Author, Operation, PathChange, SideEffectKind, Store};

/// The changes that one comparison of snapshots found, grouped by the call to which they are attributed.
pub struct Claims {
    /// The changes of each open call, in the order of the calls.
    pub of_calls: Vec<Vec<PathChange>>,
    /// The changes that no call explains, which are mostly the user's own edits.
    pub outside: Vec<PathChange>,
}

/// A reason to attribute a change to a call. The variants are ordered from strongest to weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// The call is expected to change this path, as `rm a` is for `a`.
    NamesPath,
    /// The call builds, tests or installs, and the path is what such a tool usually writes.
    UsualOutput,
    /// guard cannot predict what the call writes, as with a script.
    MayWriteAnything,
    /// The user ran the command through guard, as with `guard exec`, and so expects all changes during it to be
    /// recorded.
    WasRunByHand,
    /// The call builds, tests or installs, but is not expected to write this path. The change is marked as unsure.
    RunningMeanwhile,
    /// The call is a whole agent under `guard run`, and no hook has reported its tool calls.
    WholeAgent,
}

/// An open call to which changes may be attributed.
struct Claimant<'a> {
    /// The call's index in [`Claims::of_calls`].
    at: usize,
    open: &'a OpenCall,
    named: PathMap<()>,
}

impl Claims {
    pub fn new(calls: usize) -> Self {
        Self { of_calls: vec![Vec::new(); calls], outside: Vec::new() }
    }

    /// Returns the changes claimed so far, as lists for [`compose`](crate::store::tracks::compose()). Later comparisons
    /// can then treat them like changes that are already recorded.
    pub fn lists(&self) -> impl Iterator<Item = Vec<(u32, PathChange)>> {
        self.of_calls.iter().chain([&self.outside]).map(|changes| numbered(changes.clone()))
    }

    /// Gives each change to the call with the best evidence. If calls from different turns (prompts) tie, each of them
    /// gets a copy that is marked as unsure.
    ///
    /// `ending` is the index of the call that has just reported its end. That call wins a tie with other calls of its
    /// turn.
    pub fn attribute(
        &mut self,
        changes: Vec<PathChange>,
        calls: &[OpenCall],
        ending: Option<usize>,
        store: &Store,
        places: &Places,
    ) {
        let claims = |(at, open): &(usize, &OpenCall)| {
            open.needs_full_scan && (open.state == State::Running || Some(*at) == ending)
        };
        let mut claimants: Vec<Claimant<'_>> = (calls.iter().enumerate().filter(claims))
            .map(|(at, open)| Claimant {
                at,
                open,
                named: open.call.named.iter().map(|path| (path.clone(), ())).collect(),
            })
            .collect();
        if claimants.is_empty() || changes.is_empty() {
            return self.outside.extend(changes);
        }
        claimants.sort_by_key(|it| (Some(it.at) != ending, std::cmp::Reverse(it.open.call.begin.at)));
        let (foreign, classifier) = (
            paths_of_other_work_trees(&changes, &places.workspace),
            ValueClassifier::new(&places.workspace, &places.home),
        );

        let since = claimants.iter().map(|it| it.open.call.begin.at).min().unwrap_or_default();
        let claimed_as_deleted = deleted_inodes(self.of_calls.iter().flatten().chain(&self.outside));
        let recorded_as_deleted = LazyCell::new(|| inodes_deleted_since(store, since));
        // A scan that overlaps a rename may find the file under neither name. The next scan then finds it as new.
        let was_missed = |change: &PathChange| {
            let inode = change.after.as_ref().map(|new| identity_of(&new.stat));
            inode.is_some_and(|it| claimed_as_deleted.contains(&it) || recorded_as_deleted.contains(&it))
        };

        for change in changes {
            let is_foreign = change.paths().all(|path| foreign.nearest(path).is_some());
            let weighed = claimants.iter().filter_map(|it| Some((it.evidence(&change, &classifier)?, it)));
            let weighed: Vec<_> =
                weighed.filter(|(evidence, _)| !is_foreign || *evidence == Evidence::NamesPath).collect();
            let Some(best) = weighed.iter().map(|(evidence, _)| *evidence).min() else {
                self.outside.push(change);
                continue;
            };
            // Calls of one turn are undone together, so it does not matter which of them gets the change.
            let mut rivals: Vec<&Claimant<'_>> = Vec::new();
            for (_, claimant) in weighed.iter().filter(|(evidence, _)| *evidence == best) {
                if rivals.is_empty()
                    || (best != Evidence::NamesPath
                        && !rivals.iter().any(|rival| rival.is_same_turn(claimant)))
                {
                    rivals.push(claimant);
                }
            }
            let is_moved_in =
                best > Evidence::UsualOutput && rivals[0].adds_older_file(&change) && !was_missed(&change);
            let is_sure = rivals.len() == 1 && best != Evidence::RunningMeanwhile && !is_moved_in;
            let change =
                PathChange { author: if is_sure { Author::Operation } else { Author::Unsure }, ..change };
            rivals[1..].iter().for_each(|rival| self.of_calls[rival.at].push(change.clone()));
            self.of_calls[rivals[0].at].push(change);
        }
    }
}

/// If `call` is an edit, drops the changes that an edit tool cannot have made. Such a tool changes only the files
/// that it names, and creates their parent folders. Other changes are left for the next full scan, which can also
/// detect moves.
pub fn keep_own_edits(call: &Call, changes: &mut Vec<PathChange>) {
    let Call { begin, named, .. } = call;
    let is_own = |change: &PathChange| match change.is_dir() {
        true => {
            change.before.is_none()
                && named.iter().any(|file| file.starts_with(&change.path) && file.is_file())
        }
        false => change.paths().any(|path| named.contains(path)),
    };
    changes.retain(|change| !begin.is_edit_tool || is_own(change));
}

impl Claimant<'_> {
    fn evidence(&self, change: &PathChange, classifier: &ValueClassifier) -> Option<Evidence> {
        let OpenCall { call, caller, is_by_hand, .. } = self.open;
        // A call that writes `a/b/c` also creates the folders `a` and `a/b`.
        let leads_to_named = change.is_dir() && change.before.is_none() && self.named.has_below(&change.path);
        let is_output = || {
            let installs =
                call.begin.side_effects.iter().any(|effect| effect.kind == SideEffectKind::Packages);
            change.paths().all(|path| {
                !classifier.value(path, change.is_dir()).is_work() || is_usual_output(path, installs)
            })
        };
        match (caller, call.writes) {
            _ if leads_to_named || change.paths().any(|path| self.named.nearest(path).is_some()) => {
                Some(Evidence::NamesPath)
            }
            (Caller::Run, _) => Some(Evidence::WholeAgent),
            (_, Writes::Anything) => Some(Evidence::MayWriteAnything),
            (_, Writes::UsualOutput) if is_output() => Some(Evidence::UsualOutput),
            _ if *is_by_hand => Some(Evidence::WasRunByHand),
            (_, Writes::UsualOutput) => Some(Evidence::RunningMeanwhile),
            (_, Writes::Listed) => None,
        }
    }

    fn is_same_turn(&self, other: &Self) -> bool {
        let (one, other) = (&self.open.call.begin, &other.open.call.begin);
        one.session.is_some() && (&one.session, &one.turn) == (&other.session, &other.turn)
    }

    /// Returns whether the change adds a file that was created before the call began. Such a file was moved in from
    /// outside the snapshot, so it may be the user's only copy.
    fn adds_older_file(&self, change: &PathChange) -> bool {
        let new = change.after.as_ref().filter(|_| change.before.is_none()).map(|new| new.stat);
        let began = self.open.call.begin.at.nanos() - clock::MAX_LAG_NANOS;
        new.is_some_and(|new| new.is_file() && new.links == 1 && (1..began).contains(&new.born))
    }
}

/// A file's device, inode number and birth time, which together stay the same through renames.
type FileIdentity = (u64, u64, i64);

fn identity_of(stat: &Stat) -> FileIdentity {
    (stat.dev, stat.ino, stat.born)
}

/// Returns the files that `changes` delete, if their content is saved.
fn deleted_inodes<'a>(changes: impl Iterator<Item = &'a PathChange>) -> FxHashSet<FileIdentity> {
    let deleted = changes.filter(|change| change.after.is_none()).filter_map(|change| change.before.as_ref());
    deleted.filter(|old| old.hash().is_some()).map(|old| identity_of(&old.stat)).collect()
}

/// Returns the files that were recorded as deleted at `time` or later, if their content is saved.
fn inodes_deleted_since(store: &Store, time: Time) -> FxHashSet<FileIdentity> {
    let is_recent = |it: &Operation| it.summary.deleted > 0 && it.closed.is_some_and(|closed| closed >= time);
    let operations = store.back_to(Some(time)).into_iter().flatten().flatten().filter(is_recent);
    operations
        .filter_map(|it| store.outline(&it).ok())
        .flat_map(|journal| deleted_inodes(journal.changes.iter()))
        .collect()
}

/// Returns the paths that belong to the repository's other git work trees, in which this workspace's calls are not
/// expected to write. A work tree that `changes` create or move is not included.
fn paths_of_other_work_trees(changes: &[PathChange], workspace: &Path) -> PathMap<()> {
    let is_new = |tree: &PathBuf| {
        let git_file = tree.join(".git");
        changes
            .iter()
            .any(|change| change.path == git_file && (change.before.is_none() || change.from.is_some()))
    };
    let others = worktrees::siblings_of(workspace).into_iter().filter(|tree| !is_new(tree));
    others.flat_map(|tree| worktrees::own_paths(&tree, workspace)).map(|path| (path, ())).collect()
}
