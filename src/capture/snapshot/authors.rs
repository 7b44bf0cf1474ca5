//! Decides whose each change is. A snapshot cannot see who wrote, so this goes by the evidence, from the strongest
//! to the weakest. It only decides a label: every change is kept, as an outside one if nobody claims it.

use std::path::{Path, PathBuf};

use super::calls::{Call, Caller, OpenCall, State};
use crate::disk::path_map::PathMap;
use crate::disk::places::Places;
use crate::disk::value::ValueClassifier;
use crate::disk::{clock, worktrees};
use crate::policy::effects::{Writes, is_usual_output};
use crate::store::tracks::numbered;
use crate::store::{Author, PathChange, SideEffectKind};

/// The changes of one look, by whose they are.
pub struct Claims {
    /// In the order of the open calls.
    pub of_calls: Vec<Vec<PathChange>>,
    pub outside: Vec<PathChange>,
}

/// How good a reason there is to put a change down to a call. The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    NamesIt,
    IsItsUsualOutput,
    MayWriteAnything,
    /// The user has asked guard to run it, and to record all that happens meanwhile.
    WasRunByHand,
    /// It runs a tool that is not expected to write this.
    IsAtWork,
    /// It is a whole agent, whose hooks say nothing.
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

    /// Each claimant's changes, as if they were on record already.
    pub fn lists(&self) -> impl Iterator<Item = Vec<(u32, PathChange)>> {
        self.of_calls.iter().chain([&self.outside]).map(|changes| numbered(changes.clone()))
    }

    /// `ending` is the call that has just reported its end. It is preferred among calls of the same turn.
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
    /// An edit tool changes only the files that it names, and makes the folders above them. Whatever else happened
    /// there in the workspace is left for the next walk, which also sees where things were moved to.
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

    /// Whether it is a new name for a file that was made before the call. That file came from where no snapshot
    /// reaches, so it may be the user's only copy.
    fn is_older_file(&self, change: &PathChange) -> bool {
        let new = change.after.as_ref().filter(|_| change.before.is_none()).map(|new| new.stat);
        let began = self.open.call.begin.at.nanos() - clock::LAG;
        new.is_some_and(|new| new.is_file() && new.links == 1 && (1..began).contains(&new.born))
    }
}

/// What belongs to the repository's other work trees, but for one that has only just been made.
fn of_other_work_trees(changes: &[PathChange], workspace: &Path) -> PathMap<()> {
    let is_new = |tree: &PathBuf| {
        let tie = tree.join(".git");
        changes.iter().any(|change| change.path == tie && (change.before.is_none() || change.from.is_some()))
    };
    let others = worktrees::siblings_of(workspace).into_iter().filter(|tree| !is_new(tree));
    others.flat_map(|tree| worktrees::own_paths(&tree, workspace)).map(|path| (path, ())).collect()
}
