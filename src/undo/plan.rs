//! What a rollback would do, and the words for what stands against it or stays undone.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::conflict::{Conflict, Why};
use super::request::Hunk;
use super::step::Step;
use crate::disk::change::{Change, ChangeKind};
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind};
use crate::store::{Kind, Operation, OperationId, Progress, Turn};

const MOST_CONFLICTS_NAMED: usize = 20;
const MOST_PATHS_NAMED: usize = 3;

/// Where there are conflicts, it is what `--force` would do.
#[derive(Debug, Default)]
pub struct Plan {
    /// In the order that they are undone.
    pub operations: Vec<Operation>,
    /// If it is about one turn.
    pub turn: Option<Turn>,
    pub changes: Vec<Change>,
    pub conflicts: Vec<Conflict>,
    pub remedy: Remedy,
    /// Keep their later edits.
    pub merged: Vec<PathBuf>,
    /// Left out, and can be rolled back later.
    pub skipped: Vec<PathBuf>,
    /// Build folders that have changed since, and stay.
    pub stale: Vec<PathBuf>,
    /// Shared caches, which stay.
    pub caches: Vec<PathBuf>,
    /// Cannot come back, since what was saved of them has expired.
    pub expired: Vec<PathBuf>,
    /// Cannot come back as they were, since what was saved of them is gone or altered.
    pub lost: Vec<PathBuf>,
    /// Folders that the operation made, and that stay for what others have put in them.
    pub kept: Vec<PathBuf>,
    /// Deleted from an agent's own state, and restored only when asked for by path.
    pub spared: Vec<PathBuf>,
    /// Why the records may not tell all that was changed.
    pub doubts: Vec<String>,
    /// Why some of the operations cannot be undone at all.
    pub unreadable: Vec<String>,
    pub remarks: Vec<String>,
    /// Each text file that stays in its place, as it is and as it would be. Only if the request asks.
    pub texts: Vec<Hunk>,
    pub(super) parts: Vec<Part>,
    /// As the view says of itself.
    pub(super) has_plain_paths: bool,
}

/// The steps that undo one operation.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub target: OperationId,
    pub steps: Vec<Step>,
    pub complete: bool,
}

/// What would settle a plan's conflicts.
#[derive(Debug, Default, Clone, Copy)]
pub struct Remedy {
    /// Merging settles some.
    pub merge: bool,
    /// Leaving git alone settles some.
    pub keep_git: bool,
    /// Some remain all the same.
    pub leaves_some: bool,
}

impl Plan {
    /// Sorts its lists, and names each path once, however many operations met it.
    pub(super) fn tidy(&mut self) {
        // That something cannot come back matters more than that it was edited.
        self.conflicts
            .sort_by(|one, other| (&one.path, !one.why.is_loss()).cmp(&(&other.path, !other.why.is_loss())));
        self.conflicts.dedup_by(|one, other| one.path == other.path);
        self.changes.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        self.changes.dedup_by(|later, earlier| {
            let are_files = !later.is_dir && !earlier.is_dir;
            let refills = !matches!(later.kind, ChangeKind::Move | ChangeKind::Delete);
            let is_one_edit = later.path == earlier.path && are_files && earlier.destroys() && refills;
            if is_one_edit {
                earlier.kind = ChangeKind::Modify;
            }
            is_one_edit
        });
        for paths in [
            &mut self.merged,
            &mut self.skipped,
            &mut self.stale,
            &mut self.caches,
            &mut self.lost,
            &mut self.kept,
        ] {
            paths.sort();
            paths.dedup_by(|inner, outer| inner.starts_with(outer));
        }
    }

    /// The refusal that its conflicts call for.
    pub fn refusal(&self, places: &Places) -> Error {
        let Some(first) = self.conflicts.first() else {
            return Error::of(ErrorKind::Conflict, "nothing is in conflict");
        };
        let mut message = format!("cannot {} {}: {}", self.verb(), first.id, first.describe(places));
        for conflict in self.conflicts.iter().skip(1).take(MOST_CONFLICTS_NAMED) {
            let other =
                if conflict.id == first.id { String::new() } else { format!("nor {}: ", conflict.id) };
            message += &format!("\n  {other}{}", conflict.describe(places));
        }
        let more = self.conflicts.len().saturating_sub(MOST_CONFLICTS_NAMED + 1);
        if more > 0 {
            message += &format!("\n  and {more} more, which `--dry-run --json` lists");
        }
        let mut hint = format!("nothing was changed. `guard diff {}` shows what it did", first.id);
        for (flag, effect) in self.ways_on() {
            hint += &format!("\n  {flag:<16}  {effect}");
        }
        Error::of(ErrorKind::Conflict, message).with_hint(hint)
    }

    /// The flags that would get past its conflicts, each with what it does.
    fn ways_on(&self) -> Vec<(&'static str, String)> {
        let mut ways = Vec::new();
        if self.remedy.merge {
            ways.push(("--merge", "keeps your edits where they do not overlap its own".into()));
        }
        if self.remedy.keep_git {
            ways.push((
                "--keep-git",
                "changes only the files, and leaves commits, branches and the index".into(),
            ));
        }
        if self.remedy.leaves_some {
            ways.push(("--skip-conflicts", "leaves what is in conflict, and does the rest".into()));
        }
        let back = if self.is_redo() { "rollback" } else { "redo" };
        ways.push(("--force", format!("goes ahead, and keeps the later work for `guard {back}`")));
        ways
    }

    pub fn is_redo(&self) -> bool {
        self.operations.first().is_some_and(|operation| operation.begin.kind == Kind::Rollback)
    }

    pub fn verb(&self) -> &'static str {
        if self.is_redo() { "redo" } else { "roll back" }
    }

    pub(super) fn has_conflict_in_git(&self) -> bool {
        self.conflicts.iter().any(|conflict| conflict.repository.is_some() || conflict.why == Why::Git)
    }

    /// What should come back and will not, or may not.
    pub fn shortfalls(&self, places: &Places) -> Vec<String> {
        let lists = [("expired, and cannot come back", &self.expired), ("cannot be restored", &self.lost)];
        let lists = lists.into_iter().filter_map(|(what, paths)| listed(what, paths, places));
        lists.chain(self.unreadable.iter().chain(&self.doubts).cloned()).collect()
    }

    /// What the user must know beforehand, beyond the changes.
    pub fn warnings(&self, places: &Places) -> Vec<String> {
        let mut warnings = self.shortfalls(places);
        let lists = [
            ("merged with later edits", &self.merged),
            ("skipped, and left for later", &self.skipped),
            ("build output that has changed since stays as it is; rebuild it", &self.stale),
            ("a shared cache stays as it is, unless --path names it", &self.caches),
            ("kept, for what others have put there", &self.kept),
            ("the agent's own state comes back only with --path", &self.spared),
        ];
        warnings.extend(lists.into_iter().filter_map(|(what, paths)| listed(what, paths, places)));
        warnings.extend(self.remarks.iter().cloned());
        for Operation { id, .. } in self.operations.iter().filter(|it| it.progress == Progress::Running) {
            warnings
                .push(format!("{id} is still running; what it changes from now on will be a new operation"));
        }
        warnings
    }

    /// Its warnings, and the conflicts that `--force` overrides.
    pub fn notes(&self, places: &Places) -> Vec<String> {
        let forced = self.conflicts.iter().take(MOST_CONFLICTS_NAMED).map(|it| it.describe(places));
        self.warnings(places).into_iter().chain(forced).collect()
    }
}

fn listed(what: &str, paths: &[PathBuf], places: &Places) -> Option<String> {
    let named: Vec<String> = paths.iter().take(MOST_PATHS_NAMED).map(|path| places.show(path)).collect();
    match paths.len() - named.len() {
        0 if named.is_empty() => None,
        0 => Some(format!("{what}: {}", named.join(", "))),
        more => Some(format!("{what}: {} and {more} more", named.join(", "))),
    }
}
