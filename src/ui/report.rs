//! What guard says after a command, or after a dry run.

use std::ffi::OsStr;
use std::path::Path;

use owo_colors::OwoColorize;

use super::{diff, output};
use crate::capture::Mode;
use crate::disk::change::{Change, ChangeKind};
use crate::disk::places::Places;
use crate::dry_run;
use crate::history::git_folder_of;
use crate::pipeline::describe::{Length, approval, changeset};
use crate::pipeline::dry_run_report::DryRun;
use crate::pipeline::report::{Report, Status, is_routine};
use crate::platform::exit::Exit;
use crate::policy::{Reason, Verdict};
use crate::store::Summary;
use crate::text::escape::{escape, escape_lines};
use crate::text::words;

const LONGEST_BATCH_COMMAND: usize = 100;
const MOST_DENIAL_REASONS: usize = 3;
/// A dry run shows the diffs of at most this many files.
const MOST_DIFFS: usize = 50;
const LARGEST_DIFFED_FILE: u64 = 4 << 20;

/// Says why a command was refused or stopped, or what it destroyed. In any other case it prints nothing.
pub fn conclude(report: &Report) {
    match report.status {
        Status::Denied => explain_denial(&report.reasons),
        Status::Declined => output::say("not run"),
        Status::NeedsApproval => {
            output::say("not run: this needs approval, and there is no terminal to ask on");
            how_to_approve(report.approval_id.as_deref());
        }
        Status::TimedOut => output::say("timed out: the command and every process it started were ended"),
        _ => {}
    }
    let held = report.held_space();
    // Losses that are all in `.git`, caches or build output are usually not reported, since git and build tools replace
    // their own files all the time.
    let is_worth_reporting = report.destroys_by_name || !is_routine(&report.summary) || held.is_some();
    if is_worth_reporting
        && report.mode != Some(Mode::Joined)
        && let (Some(id), Some(destroyed)) = (&report.id, destruction(&report.summary))
    {
        let held = held.map(|held| format!("; {held}")).unwrap_or_default();
        output::say(&format!("{destroyed}; undo with `guard rollback {id}`{held}"));
    }
}

/// Tells the user how to approve a refused command. `id` is the request's id, if one could be filed.
pub fn how_to_approve(id: Option<&str>) {
    output::hint(&match id {
        Some(id) => format!("a person can run `guard approve {id}` in a terminal; then repeat the command"),
        None => "run it in a terminal".into(),
    });
}

pub fn explain_denial(reasons: &[Reason]) {
    for (index, reason) in reasons.iter().take(MOST_DENIAL_REASONS).enumerate() {
        let lead = if index == 0 { "denied" } else { "also" };
        output::say(&format!("{lead}: {} [{}]", reason.message, reason.rule));
    }
    if let Some(safer) = reasons.iter().find_map(|reason| reason.safer.as_ref()) {
        output::hint(safer);
    }
}

/// Describes what a command destroyed, as in "deleted 2 files, overwrote 1 file". Returns `None` if it destroyed
/// nothing.
fn destruction(summary: &Summary) -> Option<String> {
    let counted = |n: u64, noun: &str| (n > 0).then(|| words::count(n, noun));
    let files = summary.deleted.saturating_sub(summary.deleted_folders + summary.deleted_databases);
    let deleted = [counted(files, "file"), counted(summary.deleted_folders, "folder")];
    let deleted: Vec<String> = deleted.into_iter().flatten().collect();
    let mut parts = Vec::new();
    if !deleted.is_empty() {
        parts.push(format!("deleted {}", deleted.join(" and ")));
    }
    let overwritten = summary.modified.saturating_sub(summary.modified_databases);
    let others = [
        ("overwrote", counted(overwritten, "file")),
        ("dropped", counted(summary.deleted_databases, "database")),
        ("changed", counted(summary.modified_databases, "database")),
    ];
    parts.extend(others.into_iter().filter_map(|(verb, what)| Some(format!("{verb} {}", what?))));
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Describes what became of one command of a batch. `exit` is `None` if the command was skipped.
pub fn batch_entry(number: usize, total: usize, command: &OsStr, exit: Option<Exit>) -> String {
    let outcome = match exit {
        None => "skipped".into(),
        Some(Exit::Refused) => "refused".into(),
        Some(Exit::TimedOut) => "timed out".into(),
        Some(exit) if exit.code() == 0 => "ok".into(),
        Some(exit) => format!("failed with {}", exit.code()),
    };
    format!("[{number}/{total}] {outcome}: {}", words::shortened(&escape(command), LONGEST_BATCH_COMMAND))
}

/// Renders the result of a dry run for people, in colour.
pub fn dry_run(dry_run: &DryRun) -> String {
    let assessment = &dry_run.assessment;
    let run = match &dry_run.exact {
        Ok(run) => run,
        Err(why) => {
            let label = format!("{} {}\n", "dry run, predicted:".bold(), escape(why.to_string()));
            return label + &approval::preview(assessment, Length::Full);
        }
    };
    let mut text =
        format!("{} the command ran on throwaway overlays, with no network\n", "dry run, exact:".bold());
    text += &approval::stated_reason(assessment.stated_reason());
    for (name, stream) in ["stdout", "stderr"].into_iter().zip(dry_run.output()) {
        for line in stream.text.lines() {
            text += &format!("{} {}\n", format_args!("{name} |").dimmed(), escape_lines(line));
        }
    }
    match run.changes.is_empty() {
        true => text += "no file would change\n",
        false => text += &changeset::render(&run.changes, &assessment.places, Length::Full),
    }
    if dry_run.shows_content {
        text += &diffs(run, &assessment.places);
    }
    if let Some(code @ 1..) = run.exit_code {
        text += &format!("{} the command exited with {code}\n", "note:".yellow());
    }
    for caveat in dry_run.caveats() {
        text += &format!("{} {}\n", "note:".yellow(), escape(caveat));
    }
    if let (Verdict::Ask, Some(reason)) = (assessment.verdict(), assessment.reasons().first()) {
        text += &format!("a real run would ask first: {}\n", escape(&reason.message));
    }
    text
}

/// Renders a diff for each file that the dry run wrote, against what the file really holds now.
fn diffs(run: &dry_run::DryRun, places: &Places) -> String {
    let has_new_content = |change: &&Change| {
        !change.is_dir && matches!(change.kind, ChangeKind::Create | ChangeKind::Modify | ChangeKind::Append)
    };
    let mut written: Vec<&Change> = run.changes.iter().filter(has_new_content).collect();
    // Diffs of overwritten files come before those of new files, and git's own files are left out.
    written.retain(|change| git_folder_of(&change.path).is_none());
    written.sort_by_key(|change| change.kind == ChangeKind::Create);
    let mut text = String::new();
    for change in written.iter().take(MOST_DIFFS) {
        let Some(new) = run.new_content(&change.path) else { continue };
        let old = present_content(&change.path);
        if old.is_some() || change.kind == ChangeKind::Create {
            text += &diff::render(&places.show(&change.path), old.as_deref(), Some(&new));
        }
    }
    if let Some(more @ 1..) = written.len().checked_sub(MOST_DIFFS) {
        text += &format!("the diffs of {} are left out\n", words::count(more as u64, "more file"));
    }
    text
}

fn present_content(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(|info| info.is_file() && info.len() <= LARGEST_DIFFED_FILE)?;
    std::fs::read(path).ok()
}
