//! Describes operations and turns as `guard log` and `guard show` present them, to people and as JSON.

use std::path::Path;

use owo_colors::OwoColorize;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::time::{date, timestamp};
use crate::disk::places::Places;
use crate::history::entries::{Entry, Key, is_idle};
use crate::history::names::turn_of;
use crate::history::{Extent, UndoStatus, git_folder_of};
use crate::pipeline::report::Status;
use crate::store::{Ending, Kind, Operation, Store, Summary, Turn, TurnId};
use crate::text::escape::{escape, escape_lines, for_json};
use crate::text::words::{count, grouped, shortened};

const LONGEST_COMMAND: usize = 100;
const LONGEST_PROMPT: usize = 72;
const FILES_NAMED: usize = 3;
const EXPIRED_PATHS_NAMED: usize = 10;

/// Describes one operation as JSON, without its list of changes.
pub fn json(operation: &Operation) -> Value {
    let (begin, undo_status) = (&operation.begin, UndoStatus::of(operation));
    let (exit_code, signal) = match operation.ending {
        Some(Ending::Exited(code)) => (Some(code), None),
        Some(Ending::Signaled(signal)) => (None, Some(signal)),
        _ => (None, None),
    };
    let counts = Summary::KINDS
        .iter()
        .zip(operation.summary.counts())
        .map(|((_, name), n)| ((*name).to_owned(), Value::from(n)));
    let reverts = begin.reverts.as_ref().map(|_| {
        let targets: Vec<_> = operation.targets().iter().map(|target| &target.id).collect();
        let target = targets.first().copied().unwrap_or(&operation.id);
        json!({"target": target, "origin": operation.origin(), "batch": operation.id, "targets": targets})
    });
    json!({
        "id": operation.id,
        "kind": begin.kind,
        "command": for_json(&begin.command),
        "cwd": for_json(&begin.cwd),
        "workspace": for_json(&begin.workspace),
        "session": begin.session,
        "turn": if begin.reverts.is_none() { begin.turn.as_ref() } else { None },
        "started": timestamp(begin.at),
        "ended": operation.ended.map(timestamp),
        "status": operation.ending.map(|ending| Status::of(ending).name()),
        "exit_code": exit_code,
        "signal": signal,
        "counts": Value::from_iter(counts),
        "states": undo_status.states().iter().map(|state| state.replace(' ', "_")).collect::<Vec<_>>(),
        "can_undo": undo_status.can_undo(),
        "gaps": operation.gaps,
        "reverts": reverts,
        "commits": operation.summary.commits,
        "stays": begin.side_effects,
    })
}

/// Collects, as JSON, the turns that a series of operations belong to. The operations are added newest first.
#[derive(Default)]
pub struct TurnsJson {
    pub turns: Vec<Value>,
    /// The index in `turns` of each turn that has been seen.
    indexes: FxHashMap<TurnId, usize>,
}

impl TurnsJson {
    pub fn add(&mut self, store: &Store, operation: &Operation) {
        let Key::Turn(id) = Key::of(operation) else { return };
        let index = *self.indexes.entry(id).or_insert(self.turns.len());
        if index == self.turns.len() {
            self.turns.extend(turn_of(store, operation).as_ref().map(empty_turn_json));
        }
        let turn = &mut self.turns[index];
        if let Some(operations) = turn["operations"].as_array_mut() {
            operations.push(json!(operation.id));
        }
        if UndoStatus::of(operation).can_undo() {
            turn["can_undo"] = json!(true);
        }
    }
}

fn empty_turn_json(turn: &Turn) -> Value {
    json!({
        "id": turn.id,
        "prompt": turn.prompt,
        "session": turn.session,
        "started": timestamp(turn.at),
        "operations": [],
        "can_undo": false,
    })
}

/// Describes an entry's turn as JSON, or returns null if the entry is not a turn.
pub fn turn_json(store: &Store, entry: &Entry) -> Value {
    let mut turns = TurnsJson::default();
    entry.operations.iter().for_each(|operation| turns.add(store, operation));
    turns.turns.pop().unwrap_or_default()
}

/// Sums up operations as in "2 deleted, 1 created, 1 commit". Commits and changes to the user's own files are counted.
/// Changes to generated files are only named, as in "packages" or "build output".
pub fn counts_in_words(operations: &[Operation]) -> String {
    let total = |part: &dyn Fn(&Summary) -> u64| {
        operations.iter().map(|operation| part(&operation.summary)).sum::<u64>()
    };
    let work = (0..).zip(Summary::KINDS).map(|(at, (_, name))| (total(&|summary| summary.work[at]), name));
    let mut parts: Vec<String> =
        work.filter(|(n, _)| *n > 0).map(|(n, name)| format!("{} {name}", grouped(n))).collect();
    let (commits, has_work) = (total(&|summary| summary.commits), !parts.is_empty());
    parts.extend((commits > 0).then(|| count(commits, "commit")));
    let rest = [
        (commits == 0 && total(&|summary| summary.changed_git.into()) > 0, "git"),
        (total(&|summary| summary.changed_packages.into()) > 0, "packages"),
        (!has_work && total(&|summary| summary.changed_build_output.into()) > 0, "build output"),
    ];
    parts.extend(rest.into_iter().filter(|(has_changed, _)| *has_changed).map(|(_, what)| what.into()));
    if parts.is_empty() && total(&Summary::total) > 0 { "caches".into() } else { parts.join(", ") }
}

fn ending_in_words(ending: Ending) -> String {
    match ending {
        Ending::Exited(code) => format!("exit {code}"),
        Ending::Signaled(signal) => format!("killed by signal {signal}"),
        Ending::TimedOut => "timed out".into(),
        Ending::Cancelled => "cancelled".into(),
    }
}

/// Returns `command` with a prefix that says what the operation did, as in "rollback of k3f9: rm a". An ordinary
/// command gets no prefix.
fn described(operation: &Operation, command: &str) -> String {
    match operation.begin.kind {
        Kind::Edits => format!("edits by {command}"),
        Kind::Rollback if operation.checkpoint().is_some() => command.into(),
        Kind::Rollback | Kind::Redo if operation.origins().len() > 1 && operation.checkpoint().is_none() => {
            let verb = if operation.begin.kind == Kind::Redo { "redo" } else { "rollback" };
            format!("{verb} of several operations, the last of them {}: {command}", operation.origin())
        }
        Kind::Rollback => format!("rollback of {}: {command}", operation.origin()),
        Kind::Redo => format!("redo of {}: {command}", operation.origin()),
        Kind::Exec | Kind::Apply | Kind::Restore | Kind::Outside => command.into(),
    }
}

/// Returns a one-line title for the operation, which is usually its command.
pub fn title(operation: &Operation) -> String {
    described(operation, &shortened(&escape(&operation.begin.command), LONGEST_COMMAND))
}

/// Returns a one-line title for the operation. The edits that an agent makes without a shell have no command to tell
/// them apart, so their title starts with the files, as in "a.rs, b.rs (edits by claude)".
pub fn title_with_files(store: &Store, operation: &Operation, places: &Places) -> String {
    if operation.begin.kind != Kind::Edits {
        return title(operation);
    }
    // If the list of changes cannot be read, the title only lacks the file names. `guard show` reports the damage.
    let changes = store.changes(operation).unwrap_or_default();
    let mut files: Vec<&Path> = changes.iter().filter(|it| !it.is_dir).map(|it| it.path.as_path()).collect();
    files.dedup();
    files.sort_by_key(|file| !file.starts_with(&places.workspace) || git_folder_of(file).is_some());
    let named: Vec<String> = files.iter().take(FILES_NAMED).map(|file| places.show(file)).collect();
    let by = shortened(&escape(&operation.begin.command), LONGEST_COMMAND / 4);
    match files.len() - named.len() {
        _ if files.is_empty() => title(operation),
        // A title such as "Edit src/app.py" names the file already.
        0 if escape(&operation.begin.command)
            .split_once(' ')
            .is_some_and(|(_, rest)| rest == named.join(", ")) =>
        {
            shortened(&escape(&operation.begin.command), LONGEST_COMMAND)
        }
        0 => format!("{} (edits by {by})", named.join(", ")),
        more => format!("{} and {} more (edits by {by})", named.join(", "), grouped(more as u64)),
    }
}

/// Returns the start of the turn's prompt, on one line.
pub fn prompt_line(turn: &Turn) -> String {
    let Some(prompt) = &turn.prompt else { return "(prompt not kept)".into() };
    let words: Vec<&str> = prompt.split_whitespace().take(LONGEST_PROMPT).collect();
    shortened(&escape(words.join(" ")), LONGEST_PROMPT)
}

/// Returns a one-line title for an entry of the log: a turn's prompt, a command, or what a rollback undid.
pub fn entry_title(store: &Store, entry: &Entry, places: &Places) -> String {
    if let Some(turn) = &entry.turn {
        return prompt_line(turn);
    }
    let verb = match entry.lead().begin.kind {
        Kind::Rollback => "rollback",
        Kind::Redo => "redo",
        _ => return title_with_files(store, entry.lead(), places),
    };
    let lead = entry.lead();
    match lead.begin.reverts.as_ref().and_then(|reverts| store.turns().get(reverts.turn.as_ref()?)) {
        Some(turn) => format!("{verb} of {}: {}", turn.id, prompt_line(&turn)),
        None if lead.origins().len() > 1 && lead.checkpoint().is_none() => {
            format!("{verb} of {}", count(lead.origins().len() as u64, "operation"))
        }
        None => title(lead),
    }
}

/// Lists the operation's states in words, such as "exit 1", "rolled back" or "expired".
pub fn operation_states(operation: &Operation) -> Vec<String> {
    let failure = operation.ending.filter(|ending| *ending != Ending::Exited(0)).map(ending_in_words);
    let states = UndoStatus::of(operation).states();
    failure.into_iter().chain(states.into_iter().map(String::from)).collect()
}

/// Lists the states of a log entry in words, such as "running" or "partly rolled back".
pub fn entry_states(entry: &Entry) -> Vec<String> {
    let mut states: Vec<String> = Vec::new();
    // `guard run` keeps an operation open for an agent's edits even between prompts. While that operation is empty, it
    // must not make the turn look as if it were still running.
    let relevant = entry.operations.iter().filter(|operation| entry.turn.is_none() || !is_idle(operation));
    for state in relevant.flat_map(operation_states) {
        if !states.contains(&state) {
            states.push(state);
        }
    }
    if entry.turn.is_none() {
        return states;
    }
    // A turn does not fail because one command did. It counts as rolled back or expired only if all its operations
    // are.
    let has_expired = states.iter().any(|state| state.ends_with("expired"));
    states.retain(|state| ["running", "interrupted", "incomplete", "damaged"].contains(&state.as_str()));
    match entry.undone() {
        Extent::Not => {}
        Extent::Partly => states.push("partly rolled back".into()),
        Extent::Wholly => states.push("rolled back".into()),
    }
    if has_expired {
        states.push(if entry.can_undo() { "partly expired" } else { "expired" }.into());
    }
    states
}

fn field(name: &str, value: &str) -> String {
    format!("{:<9}{value}\n", format!("{name}:"))
}

/// Indents text the way `git log` indents a commit message.
fn indented(text: &str) -> String {
    format!("\n{}\n", text.lines().map(|line| format!("    {line}\n")).collect::<String>())
}

/// Returns the heading that `guard show` prints above a turn's operations.
pub fn turn_heading(entry: &Entry, turn: &Turn) -> String {
    let mut text = format!("{}\n", format_args!("turn {}", turn.id).yellow());
    text += &field("Date", &date(turn.at));
    text += &field("Session", &escape(&turn.session));
    let states = entry_states(entry);
    if !states.is_empty() {
        text += &field("Status", &states.join(", "));
    }
    if entry.can_undo() {
        text += &field("Undo", &format!("guard undo {}", turn.id));
    }
    text + &indented(&turn.prompt.as_ref().map_or_else(|| prompt_line(turn), escape_lines))
}

/// Returns the heading that `guard show` prints above an operation's changes.
pub fn heading(store: &Store, operation: &Operation, places: &Places) -> String {
    let (begin, undo_status) = (&operation.begin, UndoStatus::of(operation));
    let mut text = format!("{}\n", format_args!("operation {}", operation.id).yellow());
    let mut field = |name: &str, value: String| text += &self::field(name, &value);
    field("Folder", places.show_in_full(&begin.cwd));
    field("Date", date(begin.at));
    begin.session.iter().for_each(|session| field("Session", escape(session)));
    if let Some(turn) = turn_of(store, operation) {
        field("Turn", format!("{}  {}", turn.id, prompt_line(&turn)));
    }
    let others = operation.origins().iter().skip(1).map(|id| id.as_str());
    let others = others.collect::<Vec<_>>().join(" ");
    if !others.is_empty() {
        field("With", shortened(&others, LONGEST_COMMAND));
    }
    let mut status: Vec<String> = operation.ending.map(ending_in_words).into_iter().collect();
    status.extend(undo_status.states().into_iter().map(String::from));
    if !status.is_empty() {
        field("Status", status.join(", "));
    }
    begin.side_effects.iter().for_each(|effect| field("Stays", escape(&effect.message)));
    operation.gaps.iter().for_each(|gap| field("Gap", escape(gap).red().to_string()));
    if undo_status.expired == Extent::Partly {
        operation
            .expired
            .iter()
            .take(EXPIRED_PATHS_NAMED)
            .for_each(|path| field("Expired", places.show(path)));
        if let Some(more @ 1..) = operation.expired.len().checked_sub(EXPIRED_PATHS_NAMED) {
            field("Expired", format!("and {} more", grouped(more as u64)));
        }
    }
    if undo_status.can_undo() {
        field("Undo", format!("guard rollback {}", operation.id));
    }
    text + &indented(&described(operation, &escape_lines(&begin.command)))
}
