//! The plan of an undo, and the messages about its conflicts and about what it leaves out.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::conflict::{Conflict, ConflictKind};
use super::report::Report;
use super::request::Hunk;
use super::step::Steps;
use crate::disk::change::{Change, ChangeKind};
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind};
use crate::store::tracks::Source;
use crate::store::{Kind, Operation, OperationId, Progress, SideEffect, Turn};

use crate::text::escape::escape;

const MOST_CONFLICTS_NAMED: usize = 20;
const MOST_PATHS_NAMED: usize = 3;

/// What an undo would do: the changes to show the user, the conflicts, and the steps that carry it out.
///
/// Making a plan changes no file. A plan with conflicts describes what `--force` would do, and is not carried out
/// without that flag.
#[derive(Debug, Default)]
pub struct Plan {
    /// The operations to undo, newest first.
    pub operations: Vec<Operation>,
    /// The oldest of the turns to undo, if the request selected turns.
    pub turn: Option<Turn>,
    pub turn_count: usize,
    pub changes: Vec<Change>,
    pub conflicts: Vec<Conflict>,
    pub remedy: Remedy,
    /// The titles of the later turns and commands that the conflicts come from.
    pub in_the_way: Vec<String>,
    /// The branch that the operations ran on, if another is checked out now.
    pub other_branch: Option<String>,
    pub report: Report,
    /// The present and the wanted text of each file that is rewritten in place. The list is empty unless the request
    /// sets `lists_texts`.
    pub texts: Vec<Hunk>,
    pub(super) steps: Steps,
    /// The operations' changes that the plan leaves in effect. The list is sorted once the plan is complete.
    pub(super) not_undone: Vec<NotUndone>,
    /// The indexes in `operations` of the operations that have at least one change undone.
    pub(super) touched: FxHashSet<usize>,
    /// The operations whose journals cannot be read.
    pub(super) unread: Vec<OperationId>,
    /// Whether the operations changed git's `HEAD` themselves, as by switching branch.
    pub(super) moves_head: bool,
}

/// A recorded change that a plan leaves in effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NotUndone {
    /// The index of the operation in `Plan::operations`, and the index of the change in that operation's journal.
    pub source: Source,
    /// Whether the operation counts as only partly undone because of this change. Build output does not count.
    pub makes_partial: bool,
}

/// Which flags would resolve a plan's conflicts. A refusal suggests them.
#[derive(Debug, Default, Clone, Copy)]
pub struct Remedy {
    /// `--merge` would resolve at least one conflict.
    pub merge: bool,
    /// Some conflict lies in a repository, and `--keep-git` would avoid it.
    pub keep_git: bool,
    /// `--with-later` would resolve every conflict.
    pub with_later: bool,
    /// `--markers` would resolve every conflict.
    pub markers: bool,
    /// Some conflicts would remain even with `--merge` and `--keep-git`.
    pub leaves_some: bool,
}

impl Plan {
    /// Sorts the plan's lists, and names each path once, however many operations changed it.
    pub(super) fn tidy(&mut self) {
        self.not_undone.sort_unstable();
        // Only one conflict is kept for each path. A missing or altered saved copy wins, since it matters more than an
        // edit.
        self.conflicts
            .sort_by(|one, other| (&one.path, !one.why.is_loss()).cmp(&(&other.path, !other.why.is_loss())));
        self.conflicts.dedup_by(|one, other| one.path == other.path);
        self.changes.sort_unstable_by(|one, other| {
            (one.path.as_os_str(), !one.destroys()).cmp(&(other.path.as_os_str(), !other.destroys()))
        });
        // A file that is removed and then created again is shown as one modification.
        self.changes.dedup_by(|later, earlier| {
            let are_files = !later.is_dir && !earlier.is_dir;
            let refills = !matches!(later.kind, ChangeKind::Move | ChangeKind::Delete);
            let is_one_edit = later.path == earlier.path && are_files && earlier.destroys() && refills;
            if is_one_edit {
                earlier.kind = ChangeKind::Modify;
            }
            is_one_edit
        });
        let Report {
            merged,
            marked,
            skipped,
            unsure,
            stale,
            caches,
            lost,
            kept,
            unlinked,
            expired,
            spared,
            ..
        } = &mut self.report;
        for paths in [merged, marked, skipped, unsure, stale, caches, lost, kept, unlinked, expired, spared] {
            paths.sort();
            paths.dedup_by(|inner, outer| inner.starts_with(outer));
        }
    }

    /// Returns whether there is nothing to take back. Commits on a branch that is no longer checked out count as
    /// nothing, since their changes to the work tree could not be undone with them.
    pub(super) fn is_empty(&self) -> bool {
        let is_on_other_branch = self.conflicts.iter().all(|it| it.why == ConflictKind::Git)
            && self.other_branch.as_ref().is_some_and(|branch| {
                let own_ref = Path::new("refs/heads").join(branch);
                !self.conflicts.is_empty()
                    || self.changes.iter().any(|change| change.path.ends_with(&own_ref))
            });
        let is_git_file = |change: &Change| crate::disk::git::name_in_git_folder(&change.path).is_some();
        (self.changes.is_empty() && self.conflicts.is_empty())
            || (is_on_other_branch && self.changes.iter().all(is_git_file))
    }

    /// Returns whether this plan has a change or a conflict at a path where the plan `shown` to the user had none.
    pub(super) fn does_more_than(&self, shown: &Self) -> bool {
        let changed: FxHashSet<&PathBuf> = shown.changes.iter().map(|change| &change.path).collect();
        let overridden: FxHashSet<&PathBuf> = shown.conflicts.iter().map(|conflict| &conflict.path).collect();
        self.changes.iter().any(|it| !changed.contains(&it.path))
            || self.conflicts.iter().any(|it| !overridden.contains(&it.path))
    }

    /// Copies the turns and the warnings about incomplete records from an `earlier` plan for the same operations. Both
    /// come from selecting the operations, which is not repeated when a plan is made again.
    pub(super) fn take_over_from(&mut self, mut earlier: Self) {
        (self.turn, self.turn_count) = (earlier.turn, earlier.turn_count);
        earlier.report.doubts.retain(|doubt| !self.report.doubts.contains(doubt));
        self.report.doubts.append(&mut earlier.report.doubts);
    }

    /// Returns the error that names the plan's conflicts, and the flags that would get past them.
    pub fn refusal(&self, places: &Places) -> Error {
        let Some(first) = self.conflicts.first() else {
            return Error::of(ErrorKind::Conflict, "nothing is in conflict");
        };
        // The user knows a turn by its own id, and not by those of its operations.
        let (verb, id) = match &self.turn {
            Some(turn) => (if self.is_redo() { "redo turn" } else { "undo turn" }, turn.id.as_str()),
            None => (self.verb(), first.id.as_str()),
        };
        let mut message = format!("cannot {}: {}", format!("{verb} {id}").trim_end(), first.describe(places));
        for conflict in self.conflicts.iter().skip(1).take(MOST_CONFLICTS_NAMED) {
            let other = if conflict.id == first.id || self.turn.is_some() {
                String::new()
            } else {
                format!("nor {}: ", conflict.id)
            };
            message += &format!("\n  {other}{}", conflict.describe(places));
        }
        let more = self.conflicts.len().saturating_sub(MOST_CONFLICTS_NAMED + 1);
        if more > 0 {
            message += &format!("\n  and {more} more, which `--dry-run --json` lists");
        }
        if !self.in_the_way.is_empty() {
            message += &format!(
                "\n  changed since by {}",
                self.in_the_way[..self.in_the_way.len().min(MOST_PATHS_NAMED)].join(", and by ")
            );
        }
        if let Some(branch) = &self.other_branch {
            message += &format!(
                "\n  it ran on the branch {}, and another has been checked out since",
                escape(branch)
            );
        }
        let mut hint = if id.is_empty() {
            "nothing was changed".into()
        } else {
            format!("nothing was changed. `guard diff {id}` shows what it did")
        };
        for (flag, effect) in self.suggested_flags() {
            hint += &format!("\n  {flag:<16}  {effect}");
        }
        Error::of(ErrorKind::Conflict, message).with_hint(hint)
    }

    /// Returns the flags that would get past the plan's conflicts, each with what it does.
    fn suggested_flags(&self) -> Vec<(&'static str, String)> {
        let mut flags = Vec::new();
        if self.remedy.merge {
            flags.push(("--merge", "keeps the later edits, unless they overlap the lines to undo".into()));
        }
        if self.remedy.with_later {
            flags.push(("--with-later", "also takes back what is in the way, and nothing else".into()));
        }
        if self.remedy.markers {
            flags.push(("--markers", "goes ahead, with git's conflict markers where lines overlap".into()));
        }
        if self.remedy.keep_git {
            flags.push((
                "--keep-git",
                "changes only the files, and leaves commits, branches and the index".into(),
            ));
        }
        if self
            .conflicts
            .iter()
            .any(|conflict| matches!(conflict.why, ConflictKind::Written | ConflictKind::Unreachable))
        {
            flags.push((
                "--keep-databases",
                "changes only the files, and leaves each database as it is".into(),
            ));
        }
        if self.remedy.leaves_some {
            flags.push(("--skip-conflicts", "leaves what is in conflict, and does the rest".into()));
        }
        let back = if self.is_redo() { "rollback" } else { "redo" };
        if self.conflicts.iter().any(|conflict| conflict.why != ConflictKind::Unreachable) {
            flags.push(("--force", format!("goes ahead, and keeps the later work for `guard {back}`")));
        }
        flags
    }

    pub fn is_redo(&self) -> bool {
        self.operations.first().is_some_and(|operation| operation.begin.kind == Kind::Rollback)
    }

    pub fn verb(&self) -> &'static str {
        if self.is_redo() { "redo" } else { "roll back" }
    }

    pub(super) fn has_conflict_in_git(&self) -> bool {
        self.conflicts
            .iter()
            .any(|conflict| conflict.repository.is_some() || conflict.why == ConflictKind::Git)
    }

    /// Returns a message for each thing that the undo should restore but cannot, or may have missed.
    pub fn shortfalls(&self, places: &Places) -> Vec<String> {
        let lists = [
            ("expired, and cannot come back", &self.report.expired),
            ("cannot be restored", &self.report.lost),
        ];
        let lists = lists.into_iter().filter_map(|(what, paths)| listed(what, paths, places));
        lists.chain(self.report.unreadable.iter().chain(&self.report.doubts).cloned()).collect()
    }

    /// Returns the warnings to show along with the plan's list of changes.
    pub fn warnings(&self, places: &Places) -> Vec<String> {
        let mut warnings = self.shortfalls(places);
        let lists = [
            ("merged with later edits", &self.report.merged),
            ("conflict markers are in", &self.report.marked),
            (
                "not undone, since you or another agent may have made the change (--include-unsure undoes it)",
                &self.report.unsure,
            ),
            ("skipped, and left for later", &self.report.skipped),
            ("build output stays as it is; rebuild it", &self.report.stale),
            ("a shared cache stays as it is, unless --path names it", &self.report.caches),
            ("restored as a copy, and no longer a hard link to a file elsewhere", &self.report.unlinked),
            ("folder kept, since others have put files in it", &self.report.kept),
            ("the agent's own state comes back only with --path", &self.report.spared),
        ];
        warnings.extend(lists.into_iter().filter_map(|(what, paths)| listed(what, paths, places)));
        warnings.extend(self.report.stays.iter().map(|SideEffect { message, command, .. }| match command {
            Some(command) => {
                format!("this stays: {} To repair that, run `{}`.", escape(message), escape(command))
            }
            None => format!("this stays: {}", escape(message)),
        }));
        warnings.extend(self.report.remarks.iter().cloned());
        for Operation { id, .. } in self.operations.iter().filter(|it| it.progress == Progress::Running) {
            warnings
                .push(format!("{id} is still running; what it changes from now on will be a new operation"));
        }
        warnings
    }

    /// Returns the plan's warnings, and the conflicts that `--force` overrides.
    pub fn notes(&self, places: &Places) -> Vec<String> {
        let forced = self.conflicts.iter().take(MOST_CONFLICTS_NAMED).map(|it| it.describe(places));
        self.warnings(places).into_iter().chain(forced).collect()
    }
}

/// Returns the message "`what`: a, b, c" for the first few `paths`, or `None` if there are no paths.
fn listed(what: &str, paths: &[PathBuf], places: &Places) -> Option<String> {
    (!paths.is_empty()).then(|| format!("{what}: {}", places.show_some(paths, MOST_PATHS_NAMED)))
}
