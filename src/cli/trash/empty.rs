//! `guard trash empty`: deletes saved files for good.

use std::path::PathBuf;

use serde_json::json;

use crate::capture;
use crate::capture::snapshot::checkpoint::{self, Checkpoint};
use crate::disk::Time;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::history::entries::Entry;
use crate::pipeline::approver::auto_confirmed;
use crate::platform::exit::Exit;
use crate::policy::Risk;
use crate::store::retention::{self, Filter, Report};
use crate::store::{Operation, Store};
use crate::text::escape::{escape, for_json};
use crate::text::words::{bytes, count};
use crate::ui::{expiry, output, progress, prompt};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Delete only the files saved for these prompts or commands; by default, the saved files of every workspace are
    /// deleted
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Delete only the files saved in this workspace
    #[arg(long, conflicts_with = "ids")]
    here: bool,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, store: &Store, places: &Places) -> Result<Exit> {
    if capture::is_started_by_guard() {
        let refusal = Error::of(ErrorKind::Refused, "a guarded command may not empty the trash");
        output::report_error(
            &refusal.with_hint("run `guard trash empty` yourself, in a terminal outside guard"),
        );
        return print_json_if_asked("refused", &Report::default(), &[], args).map(|()| Exit::Refused);
    }
    let entries = args
        .ids
        .iter()
        .map(|id| Entry::named(store, id, output::report_error))
        .collect::<Result<Vec<_>>>()?;
    let named: Vec<Operation> = entries.into_iter().flat_map(|entry| entry.operations).collect();
    let workspaces: Option<Vec<PathBuf>> = match (args.here, named.is_empty()) {
        (true, _) => Some(vec![places.workspace.clone()]),
        (false, true) => None,
        (false, false) => Some(named.iter().map(|operation| operation.begin.workspace.clone()).collect()),
    };
    let start = Time::now();
    let is_selected = |one: &Operation| {
        let is_named =
            named.is_empty() || named.iter().any(|it| one.origins().contains(&it.id) || it.id == one.id);
        one.begin.at <= start && is_named && (!args.here || one.begin.workspace == places.workspace)
    };
    let mut filter: Filter<'_> = if workspaces.is_none() { None } else { Some(&is_selected) };
    if !auto_confirmed(args.yes) {
        let held = retention::usage(store, filter)?;
        let (files, operations) = (count(held.files, "saved file"), count(held.operations, "operation"));
        let scope = match (args.here, named.is_empty()) {
            (true, _) => format!(", in {}", escape(&places.workspace)),
            (false, true) => ", in every workspace".into(),
            (false, false) => String::new(),
        };
        let warning = format!(
            "This deletes {files} for good{scope}, and frees at least {}.\n{operations} can then no longer be undone.\n",
            bytes(held.bytes)
        );
        if held.operations + held.files > 0
            && !prompt::agrees(&warning, "Empty the trash?", Risk::Medium, "nothing was deleted")
        {
            return print_json_if_asked("refused", &Report { left: held, ..Report::default() }, &[], args)
                .map(|()| Exit::Refused);
        }
        // Files that were saved while the prompt was waiting for an answer are kept, since the user did not agree to
        // lose them.
        if store.history()?.flatten().next().is_some_and(|newest| newest.begin.at > start) {
            filter = Some(&is_selected);
        }
    }
    let report = progress::timing("emptying the trash", || {
        retention::empty(store, filter, workspaces.as_deref(), named.is_empty())
    })?;
    let mut checkpoints = checkpoint::list(store, None)?;
    checkpoints.retain(|it| workspaces.as_ref().is_none_or(|only| only.iter().any(|one| it.is_of(one))));
    print_summary(&report, &checkpoints, places);
    let (status, exit) =
        if report.failures.is_empty() { ("done", Exit::Success) } else { ("incomplete", Exit::Failure) };
    print_json_if_asked(status, &report, &checkpoints, args).map(|()| exit)
}

fn print_summary(report: &Report, checkpoints: &[Checkpoint], places: &Places) {
    expiry::kept(report).for_each(|line| output::say(&line));
    if report.snapshots_in_use > 0 {
        let snapshots = count(report.snapshots_in_use, "snapshot");
        output::say(&format!(
            "kept {snapshots} that a running call needs; it holds only files that still exist"
        ));
    }
    for Checkpoint { name, workspace, .. } in checkpoints {
        let (name, workspace) = (escape(name), places.show_in_full(workspace));
        output::say(&format!("kept the checkpoint {name} of {workspace}, with the files that it holds"));
    }
    report.failures.iter().for_each(|failure| output::say(failure));
    output::say(&match (report.freed.operations, bytes(report.freed.bytes)) {
        (0, _) if report.freed.bytes == 0 => "there was nothing to delete".into(),
        (0, freed) => format!("freed {freed}"),
        (operations, freed) => {
            format!("freed {freed}; {} can no longer be undone", count(operations, "operation"))
        }
    });
    if !checkpoints.is_empty() {
        output::hint("`guard checkpoint --drop NAME` deletes a checkpoint");
    }
}

fn print_json_if_asked(status: &str, report: &Report, checkpoints: &[Checkpoint], args: &Args) -> Result<()> {
    if !args.json {
        return Ok(());
    }
    let checkpoints =
        checkpoints.iter().map(|it| json!({"name": it.name, "workspace": for_json(&it.workspace)}));
    output::print_json(&json!({
        "status": status,
        "freed": report.freed,
        "left": report.left,
        "kept": expiry::kept_json(report),
        "checkpoints": checkpoints.collect::<Vec<_>>(),
        "snapshots_in_use": report.snapshots_in_use,
        "failures": report.failures,
    }))
}
