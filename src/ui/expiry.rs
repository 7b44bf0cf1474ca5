//! The messages that `gc` and `trash empty` print about what they deleted and kept.

use serde_json::{Value, json};

use crate::config::Config;
use crate::disk::places::Places;
use crate::store::retention::{Cause, Expiry, Pin, Report};
use crate::text::escape::escape;
use crate::text::words::{bytes, count, shortened};

/// Outside a dry run, `gc` lists at most this many expired operations.
const MOST_LISTED: usize = 20;
const LONGEST_COMMAND: usize = 40;

/// Returns a message for each operation whose saved files could not be deleted yet, with the reason.
pub fn kept(report: &Report) -> impl Iterator<Item = String> {
    report.pinned.iter().map(|(id, pin)| match pin {
        Pin::Newest => {
            format!("kept {id}: it is the newest operation; `guard trash empty` deletes its saved files")
        }
        Pin::Running => format!("kept {id}: it is still running"),
        Pin::Replay => format!("kept {id}: an interrupted rollback needs it; `guard rollback` finishes that"),
    })
}

pub fn kept_json(report: &Report) -> Value {
    report.pinned.iter().map(|(id, why)| json!({"id": id, "why": why})).collect()
}

pub fn render(report: &Report, config: &Config, dry_run: bool) -> String {
    let [expired, forgot, freed, holds] = match dry_run {
        true => ["would expire", "would forget", "would free", "would hold"],
        false => ["expired", "forgot", "freed", "holds"],
    };
    let listed = if dry_run { usize::MAX } else { MOST_LISTED };
    let mut lines: Vec<String> = report
        .expired
        .iter()
        .take(listed)
        .map(|it| format!("{expired} {}", describe(it, &config.places)))
        .collect();
    if report.expired.len() > listed {
        lines.push(format!("and {} more", report.expired.len() - listed));
    }
    lines.extend(kept(report));
    if report.forgotten > 0 {
        lines.push(format!("{forgot} {}", count(report.forgotten, "old operation")));
    }
    let outcome = match report.freed.operations {
        0 => "nothing to expire".into(),
        _ => format!("{freed} {}", bytes(report.freed.bytes)),
    };
    let (left, limit) = (bytes(report.left.bytes), bytes(config.store.max_size));
    lines.push(format!("{outcome}; the trash {holds} {left} (limit {limit})\n"));
    lines.join("\n")
}

/// Describes what the clean-up deleted of one operation, and why, as in "k3f9 `rm a`: 2.0 KB, older than max_age".
fn describe(expiry: &Expiry, places: &Places) -> String {
    let command = shortened(&escape(&expiry.operation.begin.command), LONGEST_COMMAND);
    let cause = match expiry.cause {
        Cause::MaxAge => "older than max_age",
        Cause::MaxSize => "over max_size",
        Cause::MinFree => "under min_free",
        Cause::Emptied | Cause::Unfinished => "left by an interrupted clean-up",
    };
    let part = match expiry.paths.as_slice() {
        [] => String::new(),
        [only] => format!("{} of ", places.show(only)),
        [first, rest @ ..] => format!("{} and {} more of ", places.show(first), rest.len()),
    };
    format!("{part}{} `{command}`: {}, {cause}", expiry.operation.id, bytes(expiry.bytes))
}
