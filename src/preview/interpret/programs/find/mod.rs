//! Follows `find`. It walks the simulated disk, but only if the matches affect the prediction.

mod expression;

use std::mem;
use std::path::Path;

use self::expression::{Execution, Expression, Search};
use super::xargs::substitute;
use crate::platform::Stat;
use crate::platform::bytes::OsStrExt;
use crate::preview::disk::{Kind, Place};
use crate::preview::interpret::{Interpreter, Status, folders, launch, record, relevance};
use crate::preview::tools::{ToolRun, WriteMode};
use crate::preview::{Action, Arg};

/// A note for an action's unknowns. Unlike the other notes, it means that less may change than is listed, not
/// more.
pub const MAY_SELECT_FEWER: &str = "the search may select fewer files than are listed";

struct Entry {
    /// The entry's path as find would print it.
    shown: Vec<u8>,
    place: Place,
    depth: usize,
    /// Whether the folder's contents have been visited already.
    revisited: bool,
}

impl Entry {
    fn name(&self) -> &[u8] {
        self.shown.rsplit(|&byte| byte == b'/').find(|part| !part.is_empty()).unwrap_or(b"/")
    }
}

/// One run of `find`, while it goes through its roots.
struct FindWalk<'a> {
    interpreter: &'a mut Interpreter,
    search: &'a Search,
    /// The index of find's own action.
    action: usize,
    root: &'a Arg,
    /// For each command, the paths waiting for a batch, and whether it has run.
    batches: Vec<(Vec<Arg>, bool)>,
    pruned: bool,
    /// Whether something was selected by a test that could not be worked out.
    unsure: bool,
}

pub fn start(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let (search, expression) = expression::parse(&argv[1..]);
    let action = interpreter.actions.len();
    record::harmless(interpreter, argv);
    as_find(interpreter, action, |tool| {
        search.reports.iter().for_each(|file| tool.write(file, WriteMode::Overwrite))
    });
    let changes_files =
        search.deletes || search.commands.iter().any(|command| relevance::may_change_files(&command.argv));
    let matters = changes_files || search.prints && interpreter.output.wanted;
    let printed = interpreter.output.text.as_ref().map(Vec::len);
    let batches = vec![(Vec::new(), false); search.commands.len()];
    let mut walk = FindWalk {
        interpreter,
        search: &search,
        action,
        root: &search.roots[0],
        batches,
        pruned: false,
        unsure: false,
    };
    for root in &search.roots {
        walk.root = root;
        let is_worth_walking = matters && !search.unclear && !walk.interpreter.is_ruled_out();
        let place = if is_worth_walking { walk.interpreter.locate(root, search.follows_roots) } else { None };
        if !place.is_some_and(|place| walk.walk_root(&expression, place)) {
            walk.give_up();
        }
    }
    let FindWalk { batches, unsure, .. } = walk;
    for (command, (paths, has_run)) in search.commands.iter().zip(batches) {
        if !paths.is_empty() {
            launch::start_for(
                interpreter,
                "find",
                [&command.argv[..command.argv.len() - 1], &paths].concat(),
                None,
            );
        } else if !has_run {
            let unknown = any_match(&search.roots[0]);
            launch::start_for_nothing(interpreter, "find", with_path(command, &unknown), unknown);
        }
    }
    // With no matches on an uncertain disk, the output counts as unknown. An earlier program may make matching
    // files, and a loop over an empty list would hide its body from the policy.
    if search.prints
        && !interpreter.disk.is_certain()
        && interpreter.output.text.as_ref().map(Vec::len) == printed
    {
        interpreter.print(None);
    }
    if unsure && changes_files {
        as_find(interpreter, action, |tool| tool.note(MAY_SELECT_FEWER.into()));
    }
    interpreter.shell.set_status(None);
}

fn as_find(interpreter: &mut Interpreter, action: usize, work: impl FnOnce(&mut ToolRun<'_>)) -> Status {
    let mut taken: Action = mem::take(interpreter.actions.get_mut(action)?);
    let status = record::use_tool(interpreter, &mut taken, "find", work);
    interpreter.actions[action] = taken;
    status
}

impl FindWalk<'_> {
    /// Uses an unknown path in place of the matches below a root that was not walked to the end.
    fn give_up(&mut self) {
        let unknown = any_match(self.root);
        if self.search.deletes {
            as_find(self.interpreter, self.action, |tool| tool.note_about("-delete in", self.root));
        }
        if self.search.prints {
            self.interpreter.print(None);
        }
        for (command, (_, has_run)) in self.search.commands.iter().zip(&mut self.batches) {
            *has_run = true;
            self.interpreter.subshell(|interpreter| {
                interpreter.shell.folder.take_if(|_| command.in_folder);
                launch::start_for(interpreter, "find", with_path(command, &unknown), Some(unknown.clone()));
            });
        }
    }

    /// Walks one root, and returns whether it got through the whole tree.
    fn walk_root(&mut self, expression: &Expression, root: Place) -> bool {
        let search = self.search;
        if !root.exists() {
            return self.interpreter.disk.is_certain();
        }
        if search.deletes
            && expression.deletes_everything()
            && search.max_depth.is_none()
            && search.min_depth <= 1
            && !search.one_filesystem
            && !search.follows_links
        {
            let keeps_root = search.min_depth == 1 || self.root.last_part() == b".";
            as_find(self.interpreter, self.action, |tool| {
                if keeps_root { tool.empty(&root) } else { tool.remove(&root) }
            });
            return true;
        }
        // A deep search from `/` is not walked. No budget would reach its end, and its first entries say nothing.
        if root.path == Path::new("/") && search.max_depth.is_none_or(|depth| depth > 2) {
            self.interpreter.disk.budget.partial = true;
            return false;
        }
        let device = self.interpreter.disk.metadata(&root.path).map(|metadata| Stat::from(metadata).dev);
        let mut entries =
            vec![Entry { shown: self.root.bytes().to_vec(), place: root, depth: 0, revisited: false }];
        while let Some(entry) = entries.pop() {
            if !self.interpreter.disk.budget.spend_late() || self.interpreter.limits.is_halted() {
                return false;
            }
            let is_elsewhere = || {
                self.interpreter
                    .disk
                    .metadata(&entry.place.path)
                    .is_some_and(|metadata| Some(Stat::from(metadata).dev) != device)
            };
            let descends = entry.place.is_folder()
                && !entry.revisited
                && search.max_depth.is_none_or(|most| entry.depth < most)
                && !(search.one_filesystem && is_elsewhere());
            self.pruned = false;
            if !(descends && search.contents_first) && entry.depth >= search.min_depth {
                self.evaluate(expression, &entry, true);
            }
            if descends && !self.pruned {
                let children = self.children(&entry);
                entries.extend(search.contents_first.then_some(Entry { revisited: true, ..entry }));
                entries.extend(children);
            }
        }
        !self.interpreter.disk.budget.partial
    }

    /// Returns a folder's entries in reverse order, to be pushed on a stack.
    fn children(&mut self, folder: &Entry) -> Vec<Entry> {
        let search = self.search;
        let slash: &[u8] = if folder.shown.ends_with(b"/") { b"" } else { b"/" };
        let mut children = Vec::new();
        for (name, mut place) in self.interpreter.disk.list(&folder.place.path).into_iter().rev() {
            if search.follows_links && place.kind == Some(Kind::Link) {
                match self.interpreter.disk.follow(&place).filter(Place::exists) {
                    Some(target) if folder.place.path.starts_with(&target.path) => continue,
                    Some(target) => place = target,
                    None => {}
                }
            }
            let shown = [&folder.shown, slash, name.as_bytes()].concat();
            children.extend((shown.len() < 4096).then_some(Entry {
                shown,
                place,
                depth: folder.depth + 1,
                revisited: false,
            }));
        }
        children
    }

    /// Evaluates the expression for one entry. `sure` is false if an earlier test could not be worked out.
    fn evaluate(&mut self, expression: &Expression, entry: &Entry, mut sure: bool) -> Status {
        let path = &entry.place.path;
        match expression {
            Expression::All(parts) | Expression::Any(parts) => {
                let goes_on = matches!(expression, Expression::All(_));
                let mut result = Some(goes_on);
                for (index, part) in parts.iter().enumerate() {
                    if index % 64 == 63 && !self.interpreter.limits.step() {
                        return None;
                    }
                    match self.evaluate(part, entry, sure) {
                        None => (result, sure) = (None, false),
                        Some(value) if value != goes_on => return Some(value),
                        Some(_) => {}
                    }
                }
                result
            }
            Expression::Each(parts) => parts.iter().fold(None, |_, part| {
                self.interpreter.limits.step().then(|| self.evaluate(part, entry, sure))?
            }),
            Expression::Not(inner) => self.evaluate(inner, entry, sure).map(|value| !value),
            Expression::Constant(value) => Some(*value),
            Expression::Name(pattern) => pattern.matches(entry.name()),
            Expression::Path(pattern) => pattern.matches(&entry.shown),
            Expression::Regex(regex) => Some(regex.is_match(str::from_utf8(&entry.shown).ok()?)),
            Expression::Type(letters) => Some(match entry.place.kind? {
                Kind::File => letters.contains(&b'f'),
                Kind::Folder => letters.contains(&b'd'),
                Kind::Link => letters.contains(&b'l'),
                Kind::Special => false,
            }),
            Expression::Empty => match entry.place.kind? {
                Kind::Folder => Some(self.interpreter.disk.is_empty(path)),
                Kind::File => Some(self.interpreter.disk.metadata(path)?.len() == 0),
                Kind::Link | Kind::Special => Some(false),
            },
            Expression::Metadata(test) => Some(test(&self.interpreter.disk.metadata(path)?)),
            Expression::Newer(reference) => {
                let reference = self.interpreter.locate(reference, false)?;
                Some(
                    self.interpreter.disk.metadata(path)?.modified().ok()?
                        > self.interpreter.disk.metadata(&reference.path)?.modified().ok()?,
                )
            }
            Expression::Unknown => None,
            Expression::Prune => {
                self.pruned |= sure;
                Some(true)
            }
            Expression::Quit => {
                // The result is unknown, since which match comes first depends on the order of entries on the
                // disk.
                self.unsure = true;
                self.interpreter.print(None);
                Some(true)
            }
            Expression::Print(end) => {
                let line = if sure { end.map(|end| [&entry.shown[..], &[end]].concat()) } else { None };
                self.interpreter.print(line.as_deref());
                Some(true)
            }
            Expression::Delete => {
                self.unsure |= !sure;
                let place = self.interpreter.locate(&Arg::new(&entry.shown), false)?;
                let removable = entry.name() != b"."
                    && (!place.is_folder() || self.interpreter.disk.is_empty(&place.path));
                as_find(self.interpreter, self.action, |tool| {
                    if removable { tool.remove(&place) } else { tool.fail() }
                })
            }
            Expression::Run(index) => {
                self.unsure |= !sure;
                self.run_on(*index, entry)
            }
        }
    }

    fn run_on(&mut self, index: usize, entry: &Entry) -> Status {
        let (command, (batch, has_run)) = (&self.search.commands[index], &mut self.batches[index]);
        let mut path = self.root.with_text(&entry.shown);
        if command.batched {
            batch.push(path);
            return Some(true);
        }
        *has_run = true;
        self.interpreter.subshell(|interpreter| {
            if command.in_folder {
                let parent = Path::new(&path.text).parent().unwrap_or(Path::new("/"));
                folders::go_to(&mut interpreter.process(), &Arg::new(parent.as_os_str().as_bytes()), true);
                path = path.with_text([b"./", entry.name()].concat());
            }
            launch::start_for(interpreter, "find", with_path(command, &path), None);
        });
        self.interpreter.shell.status
    }
}

fn any_match(root: &Arg) -> Arg {
    let folder = root.bytes().strip_suffix(b"/").unwrap_or(root.bytes());
    Arg { known: false, ..root.with_text([folder, b"/{}"].concat()) }
}

fn with_path(command: &Execution, path: &Arg) -> Vec<Arg> {
    command.argv.iter().map(|arg| substitute(arg, b"{}", path)).collect()
}
