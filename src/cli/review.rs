//! `guard review`: shows the agents' changes that the user has not yet kept, committed or undone, and undoes them on
//! request.

use serde_json::json;

use super::keep::PendingSelection;
use crate::config::{Config, Overrides};
use crate::error::{ErrorKind, Result};
use crate::history::review::Review;
use crate::pipeline::approver::auto_confirmed;
use crate::platform::exit::Exit;
use crate::store::Store;
use crate::text::words::count;
use crate::ui::prompt::undo::{Confirmation, Console};
use crate::ui::{output, review, timeline};
use crate::undo::Status;
use crate::undo::pending::{Choice, Decider, OnConflict, Undone};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: PendingSelection,
    /// Print a plain list, instead of opening the full-screen review
    #[arg(long, conflicts_with = "undo")]
    list: bool,
    /// Print each hunk with its id; in JSON, add each file's accepted and current text
    #[arg(long, conflicts_with = "undo")]
    diff: bool,
    /// Read only the recorded history, and skip the scan for changes by tool calls that are still running
    #[arg(long, conflicts_with = "undo")]
    pub quick: bool,
    /// Undo the pending changes; what you have kept, committed or written yourself stays
    #[arg(long)]
    undo: bool,
    /// Skip the files in which a later change is in the way, and undo the others
    #[arg(long, requires = "undo")]
    skip_conflicts: bool,
    /// Undo even the lines that you have edited since the agent wrote them; your edits are saved first
    #[arg(long, short, requires = "undo", conflicts_with = "skip_conflicts")]
    force: bool,
    /// Show what an undo would change, and change nothing
    #[arg(long, short = 'n', requires = "undo")]
    dry_run: bool,
    /// Undo without asking for confirmation
    #[arg(long, short, requires = "undo")]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let (store, places) = (&Store::open(&config)?, &config.places);
    let choice = args.selection.choice(places);
    if args.undo {
        return undo(store, &config, &choice, &args);
    }
    let pending = Review::read(store, places, output::report_error)?;
    let files = match choice.apply_to(&pending, places) {
        Err(error) if error.kind() == ErrorKind::NotFound && choice.paths.len() <= 1 => Vec::new(),
        Err(error) => return Err(error),
        Ok((files, _)) => files,
    };
    if args.json {
        output::print_json(&review::json(store, places, &pending, &files, args.diff))?;
    } else if files.is_empty() {
        output::say("nothing is pending");
    } else if args.diff {
        output::print(&review::diff(&files, places))?;
    } else if timeline::has_terminal() && !args.list && files.len() == pending.files.len() {
        timeline::review::run(store, &config, pending)?;
    } else {
        output::print(&review::list(&pending, &files, places))?;
        output::hint("`guard keep [PATH]` accepts changes; `guard review --undo [PATH]` takes them back");
    }
    Ok(Exit::Success)
}

fn undo(store: &Store, config: &Config, choice: &Choice, args: &Args) -> Result<Exit> {
    let places = &config.places;
    let on_conflict = match (args.force, args.skip_conflicts) {
        (true, _) => OnConflict::Force,
        (_, true) => OnConflict::Skip,
        _ => OnConflict::Refuse,
    };
    let confirmation = if auto_confirmed(args.yes) { Confirmation::Waived } else { Confirmation::Required };
    let mut console = Console::new(places, confirmation, !args.json);
    let decider = Decider::new(store, config, output::report_error)?;
    let undone = decider.undo(choice, on_conflict, args.dry_run, &mut console);
    let notes_shown = console.finish();
    let Undone { outcome, files, skipped } = match undone {
        Ok(Some(undone)) => undone,
        Ok(None) => {
            output::say("nothing is pending");
            if args.json {
                output::print_json(&json!({"status": "nothing", "complete": false, "changes": []}))?;
            }
            return Ok(Exit::Failure);
        }
        Err(error) if error.kind() == ErrorKind::Conflict => {
            output::report_error(&error);
            if args.json {
                output::report_error_as_json(&error);
            }
            return Ok(Exit::Failure);
        }
        Err(error) => return Err(error),
    };
    skipped.iter().for_each(|why| output::say(&format!("skipped: {why}")));
    if let Some(refusal) = &outcome.refusal {
        output::report_error(refusal);
    } else if outcome.was_carried_out() {
        outcome.warnings(places).iter().filter(|it| !notes_shown.contains(it)).for_each(|it| output::say(it));
        let is_whole =
            outcome.is_complete() && !outcome.only_finished && outcome.plan.report.skipped.is_empty();
        output::say(&match is_whole {
            true => {
                format!("undid changes to {}; `guard redo` brings them back", count(files as u64, "file"))
            }
            false => outcome.headline(),
        });
    }
    if args.json {
        let mut json = outcome.json(places);
        json["complete"] = (outcome.is_complete() && skipped.is_empty()).into();
        output::print_json(&json)?;
    }
    Ok(match outcome.status {
        Status::Refused => Exit::Refused,
        _ if outcome.refusal.is_some() || outcome.has_failed() => Exit::Failure,
        _ => Exit::Success,
    })
}
