//! Writes the old values of refs whose files cannot simply be restored, and adds a reflog entry for each ref that the
//! undo moves.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::log_of;
use super::values::{PACKED, PackedRefs, RefChange, RefValue, STASH, heads, log_entries};
use crate::disk::Time;
use crate::disk::git_index::MAX_GIT_FILE_BYTES;
use crate::platform::paths;
use crate::undo::goal::{Goal, Wanted};
use crate::undo::pass::PlanningPass;
use crate::undo::view::Handle;

/// The refs of one repository that an undo moves.
pub struct RefUpdate {
    pub folder: PathBuf,
    pub changes: Vec<RefChange>,
    /// Whether the refs must be written by value. If not, other goals already restore their files.
    pub writes_refs: bool,
}

/// One git folder as the undo planned so far would leave it. A write changes the file's [`Goal`], and not the disk.
struct Folder<'p, 'a> {
    pass: &'p mut PlanningPass<'a>,
    path: PathBuf,
    goals: &'p mut Vec<Goal>,
    /// Maps each file's path inside the git folder to the index of its goal, if it has one.
    goal_of: FxHashMap<PathBuf, usize>,
    /// The files that a goal moves to another path, such as the reflog of a renamed branch.
    moved_away: FxHashSet<Handle>,
}

/// Adds the goals that write refs and reflogs. `goals` must already hold the goals for the repositories' other files.
pub fn add_goals(pass: &mut PlanningPass<'_>, updates: Vec<RefUpdate>, goals: &mut Vec<Goal>) {
    for RefUpdate { folder: path, changes, writes_refs } in updates {
        let old_path = pass.moves.old_paths.follow(&path);
        let inside = |(at, goal): (usize, &Goal)| {
            Some((goal.destination.strip_prefix(&old_path).ok()?.to_owned(), at))
        };
        let goal_of = goals.iter().enumerate().filter_map(inside).collect();
        let moved_away = goals.iter().filter(|goal| goal.is_moved).filter_map(|goal| goal.found).collect();
        let mut folder = Folder { pass, path, goals, goal_of, moved_away };
        if writes_refs {
            folder.write_refs(&changes);
        }
        let packed = PackedRefs::parse(Some(folder.read(Path::new(PACKED)).unwrap_or_default()));
        for change in changes.iter().filter(|change| change.name != Path::new(STASH)) {
            folder.log_change(change, &packed);
        }
    }
}

impl Folder<'_, '_> {
    /// Returns the file `name` as it is on the disk, unless the undo moves it away.
    fn find_staying(&mut self, name: &Path) -> Option<Handle> {
        let found = self.pass.view.find(&paths::native(&self.path.join(name)))?;
        (!self.pass.view.stat(found).is_dir() && !self.moved_away.contains(&found)).then_some(found)
    }

    fn read(&mut self, name: &Path) -> Option<Vec<u8>> {
        let Some(goal) = self.goal_of.get(name).map(|at| &self.goals[*at]) else {
            let found = self.find_staying(name)?;
            return self.pass.view.read(found, MAX_GIT_FILE_BYTES);
        };
        match &goal.want {
            Wanted::Nothing => None,
            Wanted::Found => self.pass.view.read(goal.found?, MAX_GIT_FILE_BYTES),
            Wanted::Saved(version) => version.read(self.pass.store, MAX_GIT_FILE_BYTES),
            Wanted::Text(bytes) => Some(bytes.clone()),
        }
    }

    /// Plans to write `bytes` to the file `name`, or with `None` to remove the file.
    fn write(&mut self, name: &Path, bytes: Option<Vec<u8>>) {
        let (found, path) = (self.find_staying(name), paths::native(&self.path.join(name)).into_owned());
        let at = *self.goal_of.entry(name.to_owned()).or_insert_with(|| {
            self.goals.push(Goal::new(self.pass.moves.old_paths.follow(&path), found));
            self.goals.len() - 1
        });
        let goal = &mut self.goals[at];
        (goal.want, goal.patch) = (bytes.map_or(Wanted::Nothing, Wanted::Text), Default::default());
        goal.forget_place_in_trash();
    }

    fn value(&mut self, name: &Path, packed: &PackedRefs) -> RefValue {
        self.read(name).map_or_else(|| packed.get(name), |bytes| RefValue::parse(Some(bytes)))
    }

    /// Gives each ref its old value as a loose file. A ref that did not exist loses its file, its reflog and its line
    /// in `packed-refs`.
    fn write_refs(&mut self, changes: &[RefChange]) {
        let deleted: Vec<&Path> =
            changes.iter().filter(|it| it.before == RefValue::Absent).map(|it| &*it.name).collect();
        if let Some(packed) = self.read(Path::new(PACKED)).filter(|_| !deleted.is_empty()) {
            self.write(Path::new(PACKED), Some(without_refs(&packed, &deleted)));
        }
        for RefChange { name, before, .. } in changes {
            match before {
                RefValue::Id(id) => self.write(name, Some([id.as_bytes(), b"\n"].concat())),
                RefValue::Symbolic(target) => self.write(
                    name,
                    Some(
                        [b"ref: ", &*paths::with_slashes(target.as_os_str().as_encoded_bytes()), b"\n"]
                            .concat(),
                    ),
                ),
                RefValue::Absent => {
                    [name.clone(), log_of(name)].iter().for_each(|file| self.write(file, None))
                }
                RefValue::Unknown => {}
            }
        }
    }

    /// Adds the ref's move to its reflog, and to the reflog of each `HEAD` that points to it. Later commits that
    /// `--force` discards are logged too, so that they stay reachable.
    fn log_change(&mut self, change: &RefChange, packed: &PackedRefs) {
        let mut logged = heads(&mut self.pass.view, &self.path);
        logged.retain(|head| self.value(head, packed) == RefValue::Symbolic(change.name.clone()));
        if change.was_changed_since()
            && let Some(tip) = change.now.id()
        {
            // A deleted ref loses its reflog, so the reflog of HEAD has to keep the commits reachable.
            let keeper = if change.before == RefValue::Absent { Path::new("HEAD") } else { &change.name };
            self.log_tip(keeper, Some(tip), packed);
            let remark = "the commits that --force takes off stay in `git reflog --all`".to_owned();
            if self.pass.request.force && !self.pass.plan.report.remarks.contains(&remark) {
                self.pass.plan.report.remarks.push(remark);
            }
        }
        for name in logged.iter().chain([&change.name]) {
            if !self.goal_of.contains_key(&log_of(name)) && self.read(&log_of(name)).is_some() {
                self.log_tip(name, None, packed);
            }
        }
    }

    /// Adds lines to a ref's reflog so that it ends with `via`, if given, and then with the ref's new value.
    fn log_tip(&mut self, name: &Path, via: Option<&str>, packed: &PackedRefs) {
        let tip = match self.value(name, packed) {
            RefValue::Symbolic(target) => self.value(&target, packed),
            value => value,
        };
        let mut log = self.read(&log_of(name)).unwrap_or_default();
        let (length, undone) = (log.len(), self.pass.operations.first().map_or("changes", |it| it.origin()));
        for new in via.into_iter().chain(tip.id()) {
            let last = log_entries(&log).next_back().and_then(|[_, new]| new.id().map(str::to_owned));
            let old = last.unwrap_or_else(|| "0".repeat(new.len()));
            if old != new {
                log.extend(
                    format!("{old} {new} guard <guard> {} +0000\tguard: undo of {undone}\n", Time::now().0)
                        .bytes(),
                );
            }
        }
        if log.len() > length {
            self.write(&log_of(name), Some(log));
        }
    }
}

/// Returns `packed-refs` without these refs. A line that starts with `^` belongs to the tag above it.
fn without_refs(packed: &[u8], names: &[&Path]) -> Vec<u8> {
    let mut rest = Vec::with_capacity(packed.len());
    let mut is_dropped = false;
    for line in packed.split_inclusive(|byte| *byte == b'\n') {
        if !line.starts_with(b"^") {
            let name = line.trim_ascii_end().splitn(2, |byte| *byte == b' ').nth(1);
            is_dropped =
                names.iter().any(|it| Some(&*paths::with_slashes(it.as_os_str().as_encoded_bytes())) == name);
        }
        if !is_dropped {
            rest.extend(line);
        }
    }
    rest
}
