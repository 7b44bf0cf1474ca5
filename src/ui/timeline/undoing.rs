//! Undoes or redoes from the timeline. It shows a dry run first, and then runs the same request for real.

use crate::capture::snapshot::{CommandIntent, flush_open_calls};
use crate::config::Config;
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::history::delta::Delta;
use crate::history::entries::Entry;
use crate::history::lines;
use crate::history::names::{title_of, title_of_turn};
use crate::pipeline::describe::history::entry_title;
use crate::pipeline::describe::{Length, changeset};
use crate::store::{Kind, OperationId, Store};
use crate::text::layout::plain;
use crate::undo::{Frontend, Hunk, Outcome, Plan, Request, Review, Selector, Status, perform};

const CONFLICTS_NAMED: usize = 8;

/// What the user has asked to undo, or a redo.
pub enum Target<'a> {
    Entry(&'a Entry),
    /// A turn and all the turns after it.
    Since(&'a Entry),
    File(&'a Entry, &'a Delta),
    /// One hunk of a file. `sides` holds the file's old and new text, and `number` is the hunk's index in their diff.
    Hunk {
        entry: &'a Entry,
        file: &'a Delta,
        sides: &'a [Vec<u8>; 2],
        number: usize,
    },
    /// Redo what was undone last.
    Redo,
}

/// An undo or redo that waits for confirmation, with the question and the preview that the user sees.
pub struct PendingUndo {
    pub question: String,
    pub preview: String,
    request: Request,
    shown: ConfirmedOperations,
}

/// The ids of the operations that the confirmation dialog covered.
struct ConfirmedOperations(Vec<OperationId>);

impl Frontend for ConfirmedOperations {
    /// Lets the undo proceed only if it covers no more operations than the user was shown. While the dialog was open, a
    /// running turn may have made more changes, or a new rollback may have become the one to redo.
    fn review(&mut self, plan: &Plan, _request: &Request) -> Result<Review> {
        if plan.operations.iter().all(|it| it.summary.total() == 0 || self.0.contains(&it.id)) {
            return Ok(Review::Proceed);
        }
        Err(Error::of(ErrorKind::Conflict, "more has happened since you were asked, so nothing was changed")
            .with_hint("try again to see what it would do now"))
    }
}

impl Target<'_> {
    fn request(&self) -> Request {
        let of_entry = |entry: &Entry| match &entry.turn {
            Some(turn) => Request::turn(Some(turn.id.to_string())),
            None => {
                let selector =
                    Selector::Operations(entry.operations.iter().map(|it| it.id.clone()).collect());
                Request { selector, merge: true, ..Request::default() }
            }
        };
        match self {
            Self::Redo => Request { selector: Selector::Redo, merge: true, ..Request::default() },
            Self::Entry(entry) => of_entry(entry),
            Self::Since(entry) => {
                Request { selector: Selector::SinceTurn(entry.id().into()), ..Request::turn(None) }
            }
            Self::File(entry, file) => Request { only: vec![file.path().to_owned()], ..of_entry(entry) },
            Self::Hunk { entry, file, sides: [old, new], number } => {
                let wanted =
                    lines::hunks(old, new).get(*number).map_or_else(|| new.clone(), |it| it.reverted_in(new));
                let hunk = Hunk { path: file.path().to_owned(), written: new.clone(), wanted };
                Request { only: vec![hunk.path.clone()], hunks: vec![hunk], ..of_entry(entry) }
            }
        }
    }

    fn question(&self) -> String {
        match self {
            Self::Redo => "Redo?".into(),
            Self::Since(_) => "Go back to before this prompt?".into(),
            Self::Entry(entry) if entry.turn.is_some() => "Undo this turn?".into(),
            Self::Entry(entry) if entry.lead().begin.kind == Kind::Rollback => "Undo this rollback?".into(),
            Self::Entry(_) => "Undo this operation?".into(),
            Self::File(..) => "Undo only the changes to this file?".into(),
            Self::Hunk { number, .. } => format!("Undo hunk {} of this file?", number + 1),
        }
    }

    fn title(&self, store: &Store, config: &Config, plan: &Plan) -> String {
        match (self, &plan.turn) {
            (
                Self::Entry(entry) | Self::Since(entry) | Self::File(entry, _) | Self::Hunk { entry, .. },
                _,
            ) => {
                format!("{}  {}", entry.id(), entry_title(store, entry, &config.places))
            }
            (Self::Redo, Some(turn)) => title_of_turn(turn),
            (Self::Redo, None) => plan.operations.first().map(title_of).unwrap_or_default(),
        }
    }
}

impl PendingUndo {
    /// Plans the undo without changing any file. An error says why it cannot be done.
    pub fn new(store: &Store, config: &Config, target: &Target<'_>) -> Result<Self> {
        flush_open_calls(&config.places, CommandIntent::ReadsHistory, || Ok(config.clone()))
            .or_log("flush the open calls");
        let dry_run =
            |request: &Request| perform(store, config, Request { dry_run: true, ..request.clone() }, &mut ());
        let (mut request, mut question) = (target.request(), target.question());
        let mut outcome = dry_run(&request)?;
        let conflicts = conflicts_of(&outcome, config);
        if outcome.status == Status::Conflict {
            // Plan again without the conflicting files, to offer the part of the undo that harms no later work.
            request.keep_git = outcome.plan.remedy.keep_git;
            request.skip_conflicts = true;
            outcome = dry_run(&request)?;
            if outcome.status != Status::DryRun || outcome.plan.changes.is_empty() {
                return Err(refusal(&conflicts));
            }
            question = "Some changes are in conflict. Go ahead without them?".into();
        }
        match (outcome.status, outcome.refusal) {
            (_, Some(refusal)) => return Err(refusal),
            (Status::Interrupted, _) => {
                return Err(Error::of(ErrorKind::Conflict, "an earlier rollback here was interrupted")
                    .with_hint("`guard rollback` finishes it"));
            }
            _ => {}
        }
        let plan = outcome.plan;
        let mut preview = format!("{}\n\n{conflicts}", target.title(store, config, &plan));
        preview.extend(plan.warnings(&config.places).iter().map(|warning| format!("note: {warning}\n")));
        preview += &plain(&changeset::render(&plan.changes, &config.places, Length::Short));
        Ok(Self {
            question,
            preview,
            request,
            shown: ConfirmedOperations(plan.operations.into_iter().map(|it| it.id).collect()),
        })
    }

    /// Performs the undo, and returns a message that says what was done. After an error, part of it may have been
    /// done.
    pub fn carry_out(mut self, store: &Store, config: &Config) -> Result<String> {
        flush_open_calls(&config.places, CommandIntent::RollsBack, || Ok(config.clone()))
            .or_log("flush the open calls");
        let outcome = perform(store, config, self.request, &mut self.shown)?;
        let headline = outcome.headline();
        // The headline ends with the command that reverses the undo. That part is cut off, since the timeline has a key
        // for it.
        let done = headline.rsplit_once("; ").map_or(headline.as_str(), |(done, _)| done).to_owned();
        match outcome.status {
            Status::Conflict => Err(refusal(&conflicts_of(&outcome, config))),
            Status::Done if !outcome.only_finished && outcome.plan.is_redo() => Ok(done),
            Status::Done if !outcome.only_finished => Ok(format!("{done}; r brings it back")),
            _ => {
                let shortfall = format!("{done}\n\n{}", outcome.warnings(&config.places).join("\n"));
                Err(outcome.refusal.unwrap_or_else(|| Error::of(ErrorKind::Damaged, shortfall)))
            }
        }
    }
}

/// Describes the conflicts, one on each line.
fn conflicts_of(outcome: &Outcome, config: &Config) -> String {
    let conflicts = &outcome.plan.conflicts;
    let mut text: String =
        conflicts.iter().take(CONFLICTS_NAMED).map(|it| it.describe(&config.places) + "\n").collect();
    if conflicts.len() > CONFLICTS_NAMED {
        text += &format!("and {} more\n", conflicts.len() - CONFLICTS_NAMED);
    }
    text
}

fn refusal(conflicts: &str) -> Error {
    Error::of(ErrorKind::Conflict, conflicts.trim_end())
        .with_hint("Nothing was changed. Undo the later change first, or use `guard undo --force`.")
}
