//! Operations as `log` and `show` present them, to people and as JSON.

mod standing;

use std::fmt::Write;
use std::path::Path;

use chrono::{DateTime, Local, SecondsFormat};
use owo_colors::OwoColorize;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

pub use standing::{Extent, Standing};

use super::approval::shortened;
use crate::disk::Time;
use crate::error::Result;
use crate::escape::{escape, escape_lines, for_json};
use crate::places::Places;
use crate::store::{Ending, Kind, Operation, Store, Summary};
use crate::words::{count, grouped};

const LONGEST_BATCH_SECONDS: i64 = 3600;
const LONGEST_COMMAND: usize = 100;
/// What follows a cell lines up as long as the cell is no wider than this.
const WIDEST_COLUMN: usize = 44;

/// Every operation, newest first. One that is damaged is reported, and passed over.
pub fn readable(store: &Store) -> Result<impl Iterator<Item = Operation>> {
    Ok(store.history()?.filter_map(|operation| operation.inspect_err(super::output::report_error).ok()))
}

/// One operation, without its list of changes.
pub fn json(store: &Store, operation: &Operation) -> Value {
    let (begin, standing) = (&operation.begin, Standing::of(store, operation));
    let (status, exit_code, signal) = match operation.ending {
        Some(Ending::Exited(code)) => (Some("exited"), Some(code), None),
        Some(Ending::Signaled(signal)) => (Some("signaled"), None, Some(signal)),
        Some(Ending::TimedOut) => (Some("timed_out"), None, None),
        Some(Ending::Cancelled) => (Some("cancelled"), None, None),
        None => (None, None, None),
    };
    let counts = counts(&operation.summary).map(|(name, n)| (name.to_owned(), Value::from(n)));
    json!({
        "id": operation.id,
        "kind": begin.kind,
        "command": for_json(&begin.command),
        "cwd": for_json(&begin.cwd),
        "workspace": for_json(&begin.workspace),
        "session": begin.session,
        "started": timestamp(begin.at),
        "ended": operation.ended.map(timestamp),
        "status": status,
        "exit_code": exit_code,
        "signal": signal,
        "counts": Value::from_iter(counts),
        "states": standing.states(operation).iter().map(|state| state.replace(' ', "_")).collect::<Vec<_>>(),
        "can_undo": standing.can_undo(operation),
        "gaps": operation.gaps,
        "reverts": begin.reverts,
    })
}

fn local(time: Time) -> DateTime<Local> {
    DateTime::from_timestamp(time.0, time.1).unwrap_or_default().into()
}

pub fn timestamp(time: Time) -> String {
    local(time).to_utc().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// "3 hours ago".
pub fn age(time: Time, now: Time) -> String {
    const DAY: u64 = 86_400;
    let seconds = u64::try_from(now.0.saturating_sub(time.0)).unwrap_or(0);
    // Each unit is used from two of it on, so that rounding down is never far off.
    let units = [(365 * DAY, "year"), (30 * DAY, "month"), (7 * DAY, "week"), (DAY, "day"), (3600, "hour")];
    let unit =
        units.into_iter().chain([(60, "minute"), (1, "second")]).find(|(length, _)| seconds >= 2 * length);
    unit.map_or_else(|| "just now".into(), |(length, name)| format!("{} ago", count(seconds / length, name)))
}

fn counts(summary: &Summary) -> [(&'static str, u64); 6] {
    [
        ("deleted", summary.deleted),
        ("modified", summary.modified),
        ("appended", summary.appended),
        ("moved", summary.moved),
        ("created", summary.created),
        ("metadata", summary.metadata),
    ]
}

/// "2 deleted, 1 created".
fn counts_in_words(operations: &[Operation]) -> String {
    let mut totals = counts(&Summary::default());
    for operation in operations {
        totals.iter_mut().zip(counts(&operation.summary)).for_each(|(total, (_, n))| total.1 += n);
    }
    let parts = totals.iter().filter(|(_, n)| *n > 0).map(|(name, n)| format!("{} {name}", grouped(*n)));
    parts.collect::<Vec<_>>().join(", ")
}

fn ending_in_words(ending: Ending) -> String {
    match ending {
        Ending::Exited(code) => format!("exit {code}"),
        Ending::Signaled(signal) => format!("killed by signal {signal}"),
        Ending::TimedOut => "timed out".into(),
        Ending::Cancelled => "cancelled".into(),
    }
}

fn described(operation: &Operation, command: &str) -> String {
    match operation.begin.kind {
        Kind::Edits => format!("edits by {command}"),
        Kind::Rollback => format!("rollback of {}: {command}", operation.origin()),
        Kind::Redo => format!("redo of {}: {command}", operation.origin()),
        Kind::Exec | Kind::Apply | Kind::Restore => command.into(),
    }
}

/// What the operation was, on one line.
pub fn title(operation: &Operation) -> String {
    described(operation, &shortened(&escape(&operation.begin.command), LONGEST_COMMAND))
}

/// What is shared by all that one `rollback` or `redo` did.
pub fn batch_of(operation: &Operation) -> Option<&str> {
    operation.begin.reverts.as_ref().map(|reverts| reverts.batch.as_str())
}

/// The entry of the log that the operation belongs to, oldest first.
pub fn entry_of(store: &Store, operation: &Operation) -> Vec<Operation> {
    let mut entry = Vec::new();
    if let (batch @ Some(_), Ok(history)) = (batch_of(operation), store.history()) {
        let from_its_end = history.flatten().skip_while(|one| batch_of(one) != batch);
        // Rollbacks hold a lock, so no other one lies between those of a batch, though a command may.
        let nearby = from_its_end.take_while(|one| match batch_of(one) {
            None => one.begin.at.plus_seconds(LONGEST_BATCH_SECONDS) > operation.begin.at,
            other => other == batch,
        });
        entry.extend(nearby.filter(|one| batch_of(one) == batch && one.summary.total() > 0));
        entry.reverse();
    }
    if entry.is_empty() { vec![operation.clone()] } else { entry }
}

/// One line of the log. An entry is an operation, or all that one `rollback` or `redo` did, newest first.
pub fn log_row(store: &Store, entry: &[Operation], folder: Option<String>, now: Time) -> Vec<String> {
    let Some(first) = entry.first() else { return Vec::new() };
    let counted: Vec<&Operation> = entry.iter().filter(|one| one.summary.total() > 0).collect();
    let shown = counted.first().copied().unwrap_or(first);
    let origins: FxHashSet<&str> = counted.iter().map(|one| one.origin()).collect();
    let what = match (origins.len() as u64, first.begin.kind) {
        (0 | 1, _) => title(shown),
        (many, Kind::Redo) => format!("redo of {}", count(many, "operation")),
        (many, _) => format!("rollback of {}", count(many, "operation")),
    };
    let mut states: Vec<String> = Vec::new();
    for operation in entry {
        let failure = operation.ending.filter(|ending| *ending != Ending::Exited(0)).map(ending_in_words);
        let own = Standing::of(store, operation).states(operation).into_iter().map(String::from);
        for state in failure.into_iter().chain(own) {
            if !states.contains(&state) {
                states.push(state);
            }
        }
    }
    let session = shown.begin.session.as_ref().map(|session| format!("session {}", escape(session)));
    let notes = [
        Some(counts_in_words(entry))
            .filter(|counts| !counts.is_empty())
            .map(|counts| counts.cyan().to_string()),
        (!states.is_empty()).then(|| format!("({})", states.join(", ")).magenta().to_string()),
        session.map(|session| session.dimmed().to_string()),
        folder.map(|folder| format!("in {folder}").dimmed().to_string()),
    ];
    let notes: Vec<String> = notes.into_iter().flatten().collect();
    vec![shown.id.yellow().to_string(), age(shown.begin.at, now).green().to_string(), what, notes.join("  ")]
}

/// Lines up rows of cells, which may hold colour codes.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |cell: &str| anstream::adapter::strip_str(cell).map(UnicodeWidthStr::width).sum::<usize>();
    let mut columns = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        columns[column] = columns[column].max(width(cell).min(WIDEST_COLUMN));
    }
    let mut text = String::new();
    for row in rows {
        let mut gap = 0;
        for (cell, column) in row.iter().zip(&columns).filter(|(_, column)| **column > 0) {
            if !cell.is_empty() {
                let _ = write!(text, "{:gap$}{cell}", "");
                gap = 0;
            }
            gap += column.saturating_sub(width(cell)) + 2;
        }
        text.push('\n');
    }
    text
}

/// A folder by a name that means the same from anywhere.
pub fn folder(path: &Path, places: &Places) -> String {
    match path.strip_prefix(&places.home) {
        Ok(inside) if inside.as_os_str().is_empty() => "~".into(),
        Ok(inside) if places.home.parent().is_some() => format!("~/{}", escape(inside)),
        _ => escape(path),
    }
}

/// All that `show` says above the changes.
pub fn heading(store: &Store, operation: &Operation, places: &Places) -> String {
    let (begin, standing) = (&operation.begin, Standing::of(store, operation));
    let mut text = format!("{}\n", format_args!("operation {}", operation.id).yellow());
    let mut field = |name: &str, value: String| text += &format!("{:<9}{value}\n", format!("{name}:"));
    field("Folder", folder(&begin.cwd, places));
    let date = local(begin.at).format("%a %b %-d %H:%M:%S %Y %z");
    field("Date", format!("{date} ({})", age(begin.at, Time::now())));
    begin.session.iter().for_each(|session| field("Session", escape(session)));
    let others = entry_of(store, operation).into_iter().map(|one| one.id).filter(|id| *id != operation.id);
    let others = others.collect::<Vec<_>>().join(" ");
    if !others.is_empty() {
        field("With", shortened(&others, LONGEST_COMMAND));
    }
    let mut status: Vec<String> = operation.ending.map(ending_in_words).into_iter().collect();
    status.extend(standing.states(operation).into_iter().map(String::from));
    if !status.is_empty() {
        field("Status", status.join(", "));
    }
    operation.gaps.iter().for_each(|gap| field("Gap", escape(gap).red().to_string()));
    if standing.expired == Extent::Partly {
        operation.expired.iter().take(10).for_each(|path| field("Expired", places.show(path)));
        if let Some(more @ 1..) = operation.expired.len().checked_sub(10) {
            field("Expired", format!("and {} more", grouped(more as u64)));
        }
    }
    if standing.can_undo(operation) {
        field("Undo", format!("guard rollback {}", operation.id));
    }
    text.push('\n');
    for line in described(operation, &escape_lines(&begin.command)).lines() {
        let _ = writeln!(text, "    {line}");
    }
    text + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_read_as_in_git() {
        let ages = [-5, 1, 119, 120, 7200, 172_800, 70_000_000].map(|ago| age(Time(0, 0), Time(ago, 0)));
        assert_eq!(
            ages,
            [
                "just now",
                "just now",
                "119 seconds ago",
                "2 minutes ago",
                "2 hours ago",
                "2 days ago",
                "2 years ago"
            ]
        );
    }

    #[test]
    fn columns_line_up_by_what_a_terminal_shows() {
        let rows =
            [["日本".red().to_string(), "a".into(), String::new()], ["b".into(), String::new(), "c".into()]];
        let text = table(&rows.map(Vec::from));
        assert_eq!(anstream::adapter::strip_str(&text).to_string(), "日本  a\nb        c\n");
    }
}
