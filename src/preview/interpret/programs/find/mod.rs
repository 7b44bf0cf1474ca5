//! Simulates `find`. The simulated disk is walked only if the matches can affect which files change.

mod expression;

use std::mem;
use std::path::Path;

use self::expression::{Execution, Expression, Search};
use super::xargs::substitute;
use crate::platform::Stat;
use crate::platform::bytes::OsStrExt;
use crate::preview::disk::{Kind, MAX_PATH, Place};
use crate::preview::interpret::folders::PathMode;
use crate::preview::interpret::{Interpreter, Status, folders, launch, record, relevance};
use crate::preview::tools::{ToolRun, WriteMode};
use crate::preview::{Action, Arg};

/// A note for `Action::unknown` that says that a filter could not be evaluated. Every other note there means that more
/// files may change than are listed, whereas this note means that fewer may.
pub const MAY_SELECT_FEWER: &str = "the search may select fewer files than are listed";

/// A search from `/` is walked only if its `-maxdepth` is at most this.
const MAX_DEPTH_FROM_ROOT: usize = 2;

/// Evaluating this many tests of a long expression counts as one step against the interpreter's limits.
const TESTS_PER_STEP: usize = 64;

/// The progress of one `-exec` command during a walk.
#[derive(Clone, Default)]
struct CommandState {
    /// The matches collected so far for `-exec … {} +`, which runs after the walk.
    batch: Vec<Arg>,
    has_run: bool,
}

/// A file or folder that the walk has yet to visit.
struct Entry {
    /// The entry's path as find would print it.
    shown: Vec<u8>,
    place: Place,
    depth: usize,
    /// Whether this is the second visit to a folder, after its contents, as with `-depth`.
    revisited: bool,
}

impl Entry {
    fn name(&self) -> &[u8] {
        self.shown.rsplit(|&byte| byte == b'/').find(|part| !part.is_empty()).unwrap_or(b"/")
    }
}

/// The state of one `find` command while it walks its starting points.
struct FindWalk<'a> {
    interpreter: &'a mut Interpreter,
    search: &'a Search,
    /// The index of the [`Action`] for `find` itself.
    action: usize,
    root: &'a Arg,
    /// The progress of each command in `search.commands`, in the same order.
    command_states: Vec<CommandState>,
    pruned: bool,
    /// Whether an entry was selected although a test could not be evaluated for it, so that the real `find` may skip
    /// it.
    may_select_fewer: bool,
}

pub fn start(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let (search, expression) = expression::parse(&argv[1..]);
    let action = interpreter.actions.len();
    record::harmless(interpreter, argv);
    update_action(interpreter, action, |tool| {
        search.output_files.iter().for_each(|file| tool.write(file, WriteMode::Overwrite))
    });
    let changes_files =
        search.deletes || search.commands.iter().any(|command| relevance::may_change_files(&command.argv));
    let matters = changes_files || search.prints && interpreter.output.wanted;
    let printed = interpreter.output.text.as_ref().map(Vec::len);
    let command_states = vec![CommandState::default(); search.commands.len()];
    let mut walk = FindWalk {
        interpreter,
        search: &search,
        action,
        root: &search.roots[0],
        command_states,
        pruned: false,
        may_select_fewer: false,
    };
    for root in &search.roots {
        walk.root = root;
        let is_worth_walking = matters && !search.is_unclear && !walk.interpreter.is_ruled_out();
        let place = if !is_worth_walking {
            None
        } else if search.follows_roots {
            walk.interpreter.locate(root)
        } else {
            walk.interpreter.locate_no_follow(root)
        };
        if !place.is_some_and(|place| walk.walk_root(&expression, place)) {
            walk.use_unknown_match();
        }
    }
    let FindWalk { command_states, may_select_fewer, .. } = walk;
    for (command, CommandState { batch: paths, has_run }) in search.commands.iter().zip(command_states) {
        if !paths.is_empty() {
            launch::start_wrapped(
                interpreter,
                "find",
                [&command.argv[..command.argv.len() - 1], &paths].concat(),
                None,
            );
        } else if !has_run {
            let unknown = unknown_match(&search.roots[0]);
            launch::start_without_input(interpreter, "find", with_path(command, &unknown), unknown);
        }
    }
    // If nothing matched but an earlier program with unknown effects may have created matching files, the output is
    // unknown. An empty list would hide the body of a loop over the matches from the policy.
    if search.prints
        && !interpreter.disk.is_certain()
        && interpreter.output.text.as_ref().map(Vec::len) == printed
    {
        interpreter.print(None);
    }
    if may_select_fewer && changes_files {
        update_action(interpreter, action, |tool| tool.note(MAY_SELECT_FEWER.into()));
    }
    interpreter.shell.set_status(None);
}

/// Runs `work` on the simulated disk, and adds its changes to find's action, which has the index `action`.
fn update_action(
    interpreter: &mut Interpreter,
    action: usize,
    work: impl FnOnce(&mut ToolRun<'_>),
) -> Status {
    let mut taken: Action = mem::take(interpreter.actions.get_mut(action)?);
    let status = record::use_tool(interpreter, &mut taken, "find", work);
    interpreter.actions[action] = taken;
    status
}

impl FindWalk<'_> {
    /// Simulates find's `-delete`, `-print` and `-exec` on one unknown path, in place of the matches below a root that
    /// was not fully walked.
    fn use_unknown_match(&mut self) {
        let unknown = unknown_match(self.root);
        if self.search.deletes {
            update_action(self.interpreter, self.action, |tool| tool.note_about("-delete in", self.root));
        }
        if self.search.prints {
            self.interpreter.print(None);
        }
        for (command, CommandState { has_run, .. }) in
            self.search.commands.iter().zip(&mut self.command_states)
        {
            *has_run = true;
            self.interpreter.subshell(|interpreter| {
                interpreter.shell.folder.take_if(|_| command.in_folder);
                launch::start_wrapped(
                    interpreter,
                    "find",
                    with_path(command, &unknown),
                    Some(unknown.clone()),
                );
            });
        }
    }

    /// Walks the tree at `root`, and returns whether the walk was complete.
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
            update_action(self.interpreter, self.action, |tool| {
                if keeps_root { tool.empty(&root) } else { tool.remove(&root) }
            });
            return true;
        }
        // A deep search from `/` is not walked. It could not finish in time, and its first few matches would tell the
        // user nothing.
        if root.path == Path::new("/") && search.max_depth.is_none_or(|depth| depth > MAX_DEPTH_FROM_ROOT) {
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
                let sure = true;
                self.evaluate(expression, &entry, sure);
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
            children.extend((shown.len() < MAX_PATH).then_some(Entry {
                shown,
                place,
                depth: folder.depth + 1,
                revisited: false,
            }));
        }
        children
    }

    /// Evaluates `expression` for one entry, and simulates any `-delete`, `-print` or `-exec` in it. `sure` is false if
    /// an earlier test had an unknown result, so that the real `find` may not get this far.
    fn evaluate(&mut self, expression: &Expression, entry: &Entry, mut sure: bool) -> Status {
        let path = &entry.place.path;
        match expression {
            Expression::All(parts) | Expression::Any(parts) => {
                let is_conjunction = matches!(expression, Expression::All(_));
                let mut result = Some(is_conjunction);
                for (index, part) in parts.iter().enumerate() {
                    if (index + 1).is_multiple_of(TESTS_PER_STEP) && !self.interpreter.limits.step() {
                        return None;
                    }
                    match self.evaluate(part, entry, sure) {
                        None => (result, sure) = (None, false),
                        Some(value) if value != is_conjunction => return Some(value),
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
                let reference = self.interpreter.locate_no_follow(reference)?;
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
                // `-quit` stops at the first match, which depends on the order of directory entries. So the walk
                // continues, and treats every match as possible.
                self.may_select_fewer = true;
                self.interpreter.print(None);
                Some(true)
            }
            Expression::Print(end) => {
                let line = if sure { end.map(|end| [&entry.shown[..], &[end]].concat()) } else { None };
                self.interpreter.print(line.as_deref());
                Some(true)
            }
            Expression::Delete => {
                self.may_select_fewer |= !sure;
                let place = self.interpreter.locate_no_follow(&Arg::new(&entry.shown))?;
                let removable = entry.name() != b"."
                    && (!place.is_folder() || self.interpreter.disk.is_empty(&place.path));
                update_action(self.interpreter, self.action, |tool| {
                    if removable { tool.remove(&place) } else { tool.fail() }
                })
            }
            Expression::Run(index) => {
                self.may_select_fewer |= !sure;
                self.run_on(*index, entry)
            }
        }
    }

    /// Simulates the `-exec` command with this `index` on `entry`, or adds the entry to the batch of an `-exec … {} +`.
    fn run_on(&mut self, index: usize, entry: &Entry) -> Status {
        let (command, CommandState { batch, has_run }) =
            (&self.search.commands[index], &mut self.command_states[index]);
        let mut path = self.root.with_text(&entry.shown);
        if command.batched {
            batch.push(path);
            return Some(true);
        }
        *has_run = true;
        self.interpreter.subshell(|interpreter| {
            if command.in_folder {
                let parent = Path::new(&path.text).parent().unwrap_or(Path::new("/"));
                folders::go_to(
                    &mut interpreter.process(),
                    &Arg::new(parent.as_os_str().as_bytes()),
                    PathMode::Physical,
                );
                path = path.with_text([b"./", entry.name()].concat());
            }
            launch::start_wrapped(interpreter, "find", with_path(command, &path), None);
        });
        self.interpreter.shell.status
    }
}

/// Returns an unknown path that represents any match below `root`. It is shown as `root/{}`.
fn unknown_match(root: &Arg) -> Arg {
    let folder = root.bytes().strip_suffix(b"/").unwrap_or(root.bytes());
    Arg { known: false, ..root.with_text([folder, b"/{}"].concat()) }
}

/// Returns the arguments of an `-exec` command, with each `{}` replaced by `path`.
fn with_path(command: &Execution, path: &Arg) -> Vec<Arg> {
    command.argv.iter().map(|arg| substitute(arg, b"{}", path)).collect()
}
