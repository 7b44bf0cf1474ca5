//! Decides who made each change. A snapshot cannot see who wrote a file, so the strongest evidence decides. The result
//! is only a label: every change is kept, and one that no call claims becomes an outside change.

use std::path::{Path, PathBuf};

use super::calls::{Call, Caller, OpenCall, State};
use crate::disk::path_map::PathMap;
use crate::disk::places::Places;
use crate::disk::value::ValueClassifier;
use crate::disk::{clock, worktrees};
use crate::policy::effects::{Writes, is_usual_output};
use crate::store::tracks::numbered;
use crate::store::{Author, PathChange, SideEffectKind};

/// The changes that one update found, sorted by who made them.
pub struct Claims {
    /// The changes of each open call, in the order of the calls.
    pub of_calls: Vec<Vec<PathChange>>,
    pub outside: Vec<PathChange>,
}

/// How good a reason there is to attribute a change to a call. The strongest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    NamesIt,
    IsItsUsualOutput,
    MayWriteAnything,
    /// The user ran the command through guard, which asks it to record all that happens meanwhile.
    WasRunByHand,
    /// The call runs a tool that is not expected to write this path.
    IsAtWork,
    /// The call is a whole agent under `guard run`, and no hook has reported its tool calls.
    IsTheAgent,
}

struct Claimant<'a> {
    at: usize,
    open: &'a OpenCall,
    named: PathMap<()>,
}

impl Claims {
    pub fn new(calls: usize) -> Self {
        Self { of_calls: vec![Vec::new(); calls], outside: Vec::new() }
    }

    /// Returns the changes claimed so far, in the form of operations that are on record already.
    pub fn lists(&self) -> impl Iterator<Item = Vec<(u32, PathChange)>> {
        self.of_calls.iter().chain([&self.outside]).map(|changes| numbered(changes.clone()))
    }

    /// Gives each change to the call with the best evidence. If calls of several turns tie, each gets it as unsure.
    ///
    /// `ending` is the index of the call that has just reported its end, which is preferred among calls of its turn.
    pub fn share_out(
        &mut self,
        changes: Vec<PathChange>,
        calls: &[OpenCall],
        ending: Option<usize>,
        places: &Places,
    ) {
        let claims = |(at, open): &(usize, &OpenCall)| {
            open.walks && (open.state == State::Running || Some(*at) == ending)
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
            of_other_work_trees(&changes, &places.workspace),
            ValueClassifier::new(&places.workspace, &places.home),
        );

        for change in changes {
            let is_foreign = change.paths().all(|path| foreign.nearest(path).is_some());
            let weighed = claimants.iter().filter_map(|it| Some((it.evidence(&change, &classifier)?, it)));
            let weighed: Vec<_> =
                weighed.filter(|(evidence, _)| !is_foreign || *evidence == Evidence::NamesIt).collect();
            let Some(best) = weighed.iter().map(|(evidence, _)| *evidence).min() else {
                self.outside.push(change);
                continue;
            };
            // Calls of one turn are undone together, so it does not matter which of them gets the change.
            let mut rivals: Vec<&Claimant<'_>> = Vec::new();
            for (_, claimant) in weighed.iter().filter(|(evidence, _)| *evidence == best) {
                if rivals.is_empty()
                    || (best != Evidence::NamesIt && !rivals.iter().any(|rival| rival.is_with(claimant)))
                {
                    rivals.push(claimant);
                }
            }
            let is_moved_in = best > Evidence::IsItsUsualOutput && rivals[0].is_older_file(&change);
            let is_sure = rivals.len() == 1 && best != Evidence::IsAtWork && !is_moved_in;
            let change =
                PathChange { author: if is_sure { Author::Operation } else { Author::Unsure }, ..change };
            rivals[1..].iter().for_each(|rival| self.of_calls[rival.at].push(change.clone()));
            self.of_calls[rivals[0].at].push(change);
        }
    }
}

impl OpenCall {
    /// Drops the changes that an edit tool cannot have made. Such a tool changes only the files that it names, and
    /// makes the folders above them. Other changes are left for the next walk, which also sees where files were moved
    /// to.
    pub fn keep_own_edits(&self, changes: &mut Vec<PathChange>) {
        let Call { begin, named, .. } = &self.call;
        let is_own = |change: &PathChange| match change.is_dir() {
            true => {
                change.before.is_none()
                    && named.iter().any(|file| file.starts_with(&change.path) && file.is_file())
            }
            false => change.paths().any(|path| named.contains(path)),
        };
        changes.retain(|change| !begin.is_edit_tool || is_own(change));
    }
}

impl Claimant<'_> {
    fn evidence(&self, change: &PathChange, classifier: &ValueClassifier) -> Option<Evidence> {
        let OpenCall { call, caller, is_by_hand, .. } = self.open;
        // A new folder above a named path is made along with it.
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
                Some(Evidence::NamesIt)
            }
            (Caller::Run, _) => Some(Evidence::IsTheAgent),
            (_, Writes::Anything) => Some(Evidence::MayWriteAnything),
            (_, Writes::UsualOutput) if is_output() => Some(Evidence::IsItsUsualOutput),
            _ if *is_by_hand => Some(Evidence::WasRunByHand),
            (_, Writes::UsualOutput) => Some(Evidence::IsAtWork),
            (_, Writes::Listed) => None,
        }
    }

    fn is_with(&self, other: &Self) -> bool {
        let (one, other) = (&self.open.call.begin, &other.open.call.begin);
        one.session.is_some() && (&one.session, &one.turn) == (&other.session, &other.turn)
    }

    /// Whether the change adds a file that was created before the call began. That file was moved in from outside the
    /// snapshot, so it may be the user's only copy.
    fn is_older_file(&self, change: &PathChange) -> bool {
        let new = change.after.as_ref().filter(|_| change.before.is_none()).map(|new| new.stat);
        let began = self.open.call.begin.at.nanos() - clock::LAG;
        new.is_some_and(|new| new.is_file() && new.links == 1 && (1..began).contains(&new.born))
    }
}

/// Returns the paths that belong to the repository's other work trees, except for one that these changes create.
fn of_other_work_trees(changes: &[PathChange], workspace: &Path) -> PathMap<()> {
    let is_new = |tree: &PathBuf| {
        let tie = tree.join(".git");
        changes.iter().any(|change| change.path == tie && (change.before.is_none() || change.from.is_some()))
    };
    let others = worktrees::siblings_of(workspace).into_iter().filter(|tree| !is_new(tree));
    others.flat_map(|tree| worktrees::own_paths(&tree, workspace)).map(|path| (path, ())).collect()
}
