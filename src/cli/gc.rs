//! `guard gc`.

use serde_json::json;

use crate::config::{Config, Overrides};
use crate::error::Result;
use crate::escape::{escape, for_json};
use crate::exit::Exit;
use crate::places::Places;
use crate::store::Store;
use crate::store::retention::{self, Cause, Expiry, Pin, Report};
use crate::ui::{approval, output};
use crate::words::{bytes, count};

const MOST_LISTED: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show what would expire, and delete nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    // Not the lenient load: with a broken config, the defaults could delete what the user meant to keep.
    let config = Config::load(overrides, None)?;
    let report = retention::collect(&Store::open(&config)?, &config, args.dry_run)?;
    match args.json {
        true => output::print_json(&to_json(&report, args.dry_run))?,
        false => output::print(&render(&report, &config, args.dry_run))?,
    }
    report.failures.iter().for_each(|failure| output::say(failure));
    if report.failures.is_empty() {
        return Ok(Exit::Success);
    }
    output::hint(
        "the next `guard gc` tries again; files of another user need that user, or root, to delete them",
    );
    Ok(Exit::Failure)
}

fn to_json(report: &Report, dry_run: bool) -> serde_json::Value {
    let expired = report.expired.iter().map(|it| {
        json!({
            "id": it.operation.id,
            "cause": it.cause,
            "whole": it.paths.is_empty(),
            "paths": it.paths.iter().map(for_json).collect::<Vec<_>>(),
            "bytes": it.bytes,
        })
    });
    json!({
        "dry_run": dry_run,
        "expired": expired.collect::<Vec<_>>(),
        "freed": report.freed,
        "left": report.left,
        "kept": report.pinned.iter().map(|(id, why)| json!({"id": id, "why": why})).collect::<Vec<_>>(),
        "forgotten": report.forgotten,
        "failures": report.failures,
    })
}

fn render(report: &Report, config: &Config, dry_run: bool) -> String {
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
    lines.extend(report.pinned.iter().map(|(id, pin)| match pin {
        Pin::Newest => format!("kept {id}: it is the newest; `guard trash empty` releases it"),
        Pin::Running => format!("kept {id}: it is still running"),
        Pin::Replay => format!("kept {id}: a rollback needs it; `guard rollback` finishes that"),
    }));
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

fn describe(expiry: &Expiry, places: &Places) -> String {
    let command = approval::shortened(&escape(&expiry.operation.begin.command), 40);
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
