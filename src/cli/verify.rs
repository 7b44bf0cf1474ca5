//! `guard verify`: checks that the store still holds what its records say.

use std::collections::BTreeSet;

use owo_colors::OwoColorize;
use serde_json::json;

use crate::config::{Config, Overrides};
use crate::disk::places::Places;
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::store::Store;
use crate::store::verify::{self, Finding, Report};
use crate::text::escape::{escape, for_json};
use crate::text::words::count;
use crate::ui::output;
use crate::ui::progress::Progress;

/// The text report lists at most this many findings for one operation.
const MOST_PER_OPERATION: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let mut progress = Progress::new("checking");
    let report = verify::all(&Store::open(&config)?, &mut |done, total| progress.set(done, total))?;
    drop(progress);
    if args.json {
        output::print_json(&to_json(&report))?;
    } else {
        output::print(&render(&report, &config.places))?;
        let hints: BTreeSet<&str> = report.findings.iter().map(|finding| finding.kind.hint()).collect();
        hints.into_iter().for_each(output::hint);
    }
    Ok(if report.faults().next().is_none() { Exit::Success } else { Exit::Failure })
}

fn to_json(report: &Report) -> serde_json::Value {
    let describe = |it: &Finding| {
        json!({
            "id": it.id,
            "kind": it.kind,
            "path": it.path.as_ref().map(for_json),
            "file": for_json(&it.file),
            "message": it.message,
            "hint": it.kind.hint(),
        })
    };
    let (faults, notes): (Vec<_>, Vec<_>) = report.findings.iter().partition(|it| it.kind.is_fault());
    json!({
        "ok": report.faults().next().is_none(),
        "operations": report.operations,
        "saved_files": report.saved_files,
        "faults": faults.into_iter().map(describe).collect::<Vec<_>>(),
        "notes": notes.into_iter().map(describe).collect::<Vec<_>>(),
    })
}

fn render(report: &Report, places: &Places) -> String {
    let mut text = String::new();
    for findings in report.findings.chunk_by(|one, other| one.id == other.id) {
        for Finding { id, kind, path, file, message } in findings.iter().take(MOST_PER_OPERATION) {
            let mark = if kind.is_fault() { "fault".red().to_string() } else { "note ".yellow().to_string() };
            let about = path.as_ref().map(|path| places.show(path) + ": ").unwrap_or_default();
            let file = escape(file);
            let place = if kind.is_fault() && !message.contains(&file) {
                format!(" ({file})")
            } else {
                String::new()
            };
            text += &format!("{mark} {id}  {about}{message}{place}\n");
        }
        if findings.len() > MOST_PER_OPERATION {
            text +=
                &format!("      and {} more, which `--json` lists\n", findings.len() - MOST_PER_OPERATION);
        }
    }
    let outcome = match report.faults().count() {
        0 => "no faults".into(),
        faults => count(faults as u64, "fault"),
    };
    let checked = [count(report.operations, "operation"), count(report.saved_files, "saved file")];
    text + &format!("checked {}: {outcome}\n", checked.join(" and "))
}
