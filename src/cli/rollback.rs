//! `guard rollback`: takes back operations. `guard undo` and `guard redo` share its flags and its `undo` function.

use std::path::PathBuf;

use serde_json::json;

use crate::capture::snapshot::checkpoint;
use crate::config::{Config, Overrides};
use crate::disk::Time;
use crate::error::Result;
use crate::pipeline::approver::auto_confirmed;
use crate::platform::exit::Exit;
use crate::store::Store;
use crate::text::escape::escape;
use crate::ui::prompt::undo::{Confirmation, Console};
use crate::ui::{output, progress};
use crate::undo::{self, Outcome, Request, Selector, Status, UndoOptions};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The id of a prompt or command, from `guard log`; by default the newest command or edit in this workspace that
    /// changed something
    #[arg(group = "selector")]
    id: Option<String>,
    /// Roll back the newest N commands or edits that changed something
    #[arg(long, value_name = "N", group = "selector", value_parser = clap::value_parser!(u32).range(1..))]
    last: Option<u32>,
    /// Roll back everything since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"
    #[arg(long, value_name = "TIME", group = "selector", value_parser = super::time::parse)]
    since: Option<Time>,
    /// Roll back a whole agent session; `last` is the newest session in this workspace
    #[arg(long, group = "selector")]
    session: Option<String>,
    /// Go back to a checkpoint, or to the moment of a prompt; this takes back your own edits too
    #[arg(long, value_name = "NAME|TURN", group = "selector")]
    to: Option<String>,
    /// Roll back only this file or folder; may be repeated
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Keep later edits to other lines of the same files
    #[arg(long)]
    merge: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Debug, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    options: UndoOptions,
    /// Choose hunk by hunk, at a terminal
    #[arg(long, short)]
    patch: bool,
    /// Show what would change, and change nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Overwrite later changes to the same files; guard saves them first
    #[arg(long, short, conflicts_with = "skip_conflicts")]
    force: bool,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let selector = match &args.to {
        Some(name) => match checkpoint::way_back(
            &Store::open(&config)?,
            &config.places,
            name,
            args.flags.force,
            Some(progress::snapshot_meter),
        )? {
            Some(way_back) => Selector::Checkpoint(way_back.into()),
            None => return nothing_has_changed(name, &args.flags),
        },
        None => {
            let last = args.last.map(|count| Selector::Last(count as usize));
            let selector = args.id.map(Selector::Id).or(last).or(args.since.map(Selector::Since));
            selector.or(args.session.map(Selector::Session)).unwrap_or_default()
        }
    };
    let only = args.path.iter().map(|path| config.places.absolute(path)).collect();
    undo(Request { selector, only, merge: args.merge, ..Request::default() }, &args.flags, &config)
}

fn nothing_has_changed(name: &str, flags: &Flags) -> Result<Exit> {
    output::say(&format!("nothing has changed since the checkpoint {}", escape(name)));
    if flags.json {
        output::print_json(
            &json!({"status": "done", "complete": true, "operations": [], "changes": [], "conflicts": [], "expired": []}),
        )?;
    }
    Ok(Exit::Success)
}

/// Applies `flags` to `request`, carries the request out with the terminal's prompts, and prints the outcome.
pub fn undo(request: Request, flags: &Flags, config: &Config) -> Result<Exit> {
    let (store, places) = (Store::open(config)?, &config.places);
    let request = Request {
        // `--patch` implies merging, since the user then sees each hunk as it would be merged.
        merge: request.merge || flags.patch,
        force: flags.force,
        dry_run: flags.dry_run,
        lists_texts: flags.patch,
        ..request
    };
    let request = flags.options.apply_to(request, places);
    let confirmation = if auto_confirmed(flags.yes) { Confirmation::Waived } else { Confirmation::Required };
    let mut console = Console::new(places, confirmation, !flags.json);
    let outcome = undo::perform(&store, config, request, &mut console)?;
    let notes_shown = console.finish();
    if outcome.was_carried_out() || outcome.status == Status::Nothing {
        let unseen = outcome.warnings(places).into_iter().filter(|warning| !notes_shown.contains(warning));
        unseen.for_each(|warning| output::say(&warning));
    }
    conclude(&outcome);
    if flags.json {
        output::print_json(&outcome.json(places))?;
    }
    Ok(match outcome.status {
        Status::Conflict | Status::Nothing => Exit::Failure,
        Status::Refused => Exit::Refused,
        Status::Incomplete if outcome.has_failed() => Exit::Failure,
        Status::Done | Status::Incomplete | Status::DryRun | Status::Interrupted => Exit::Success,
    })
}

fn conclude(outcome: &Outcome) {
    if let Some(refusal) = &outcome.refusal {
        output::report_error(refusal);
    } else if outcome.status == Status::Interrupted {
        output::say(
            "a rollback was interrupted here; the next undo or rollback will finish it, and do nothing more",
        );
    } else if outcome.was_carried_out() {
        output::say(&outcome.headline());
    }
}
