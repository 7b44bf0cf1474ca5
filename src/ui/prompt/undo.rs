//! The prompts of `rollback`, `redo` and `undo`. They show what would change, offer ways to resolve a conflict, and ask
//! for confirmation.

use owo_colors::OwoColorize;

use super::hunks;
use super::terminal::Terminal;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::history::names::{title_of, title_of_turn};
use crate::pipeline::describe::{Length, changeset};
use crate::policy::Risk;
use crate::text::words;
use crate::ui::output;
use crate::ui::progress::{Progress, Stopwatch};
use crate::undo::{Frontend, Plan, Request, Review, Selector};

const MAX_OPERATIONS_LISTED: usize = 10;

/// Whether the user still has to confirm an undo.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Confirmation {
    /// The user must confirm before anything changes.
    Required,
    /// `--yes` or `AGENT_AUTO_CONFIRM` has answered already.
    Waived,
    /// The user has chosen hunk by hunk, which counts as a yes.
    Done,
}

/// Shows an undo's plan and progress on the terminal, and asks the user to confirm it or to resolve its conflicts.
pub struct Console<'a> {
    places: &'a Places,
    confirmation: Confirmation,
    /// Whether a dry run may print its list on stdout.
    may_print: bool,
    /// The progress bar. It is made only when the undo starts, so that time spent at a prompt does not use up the delay
    /// before the bar appears.
    progress: Option<Progress>,
    /// The display of elapsed seconds, which runs until there is a plan to show.
    planning: Option<Stopwatch>,
    /// The plan's notes that the user has already seen.
    notes_shown: Vec<String>,
}

impl<'a> Console<'a> {
    pub fn new(places: &'a Places, confirmation: Confirmation, may_print: bool) -> Self {
        Self {
            places,
            confirmation,
            may_print,
            progress: None,
            planning: Some(Stopwatch::start("planning")),
            notes_shown: Vec::new(),
        }
    }

    /// Erases the progress bar, and returns the notes that the user has seen, so that the caller does not repeat them.
    pub fn finish(self) -> Vec<String> {
        self.notes_shown
    }

    /// Renders what the undo would take back: the turn or operations, the changes to files, and any notes.
    fn preview(&self, plan: &Plan, request: &Request, length: Length) -> String {
        let verb = if request.selector.is_by_turn() { "undo" } else { plan.verb() };
        let mut text = String::new();
        let mut indented_verb = format!("{verb} ");
        if let Selector::Checkpoint(way_back) = &request.selector {
            text = format!("go back to {}\n", way_back.title.bold());
            indented_verb = "  ".into();
        }
        if let Some(turn) = &plan.turn {
            text = format!("{verb} {}\n", title_of_turn(turn).bold());
            indented_verb = "  ".into();
        }
        let counted = || plan.operations.iter().filter(|operation| operation.summary.total() > 0);
        text.extend(
            counted()
                .take(MAX_OPERATIONS_LISTED)
                .map(|operation| format!("{indented_verb}{}\n", title_of(operation))),
        );
        let more = counted().count().saturating_sub(MAX_OPERATIONS_LISTED);
        if more > 0 {
            text += &format!("and {more} more\n");
        }
        text += &changeset::render(&plan.changes, self.places, length);
        text.extend(plan.notes(self.places).into_iter().map(|note| format!("note: {note}\n")));
        text
    }

    /// Shows the plan's conflicts with a menu of ways to resolve them. Returns the amended request that the user chose,
    /// or `Review::Stop`.
    fn resolve(&self, terminal: &Terminal, plan: &Plan, request: &Request) -> Review {
        let remedy = plan.remedy;
        let mut ways = Vec::new();
        if remedy.merge {
            ways.push((
                "merge",
                "keep your edits, and take back only the other lines",
                Request { merge: true, ..request.clone() },
            ));
        }
        if remedy.with_later {
            ways.push((
                "later",
                "also take back the later changes that conflict",
                Request { with_later: true, ..request.clone() },
            ));
        }
        if remedy.markers {
            ways.push((
                "conflict-markers",
                "go ahead, and mark the lines that overlap as git does",
                Request { markers: true, ..request.clone() },
            ));
        }
        if remedy.keep_git {
            let effect = "change only the files, and leave commits, branches and the index";
            ways.push(("keep-git", effect, Request { keep_git: true, ..request.clone() }));
        }
        let skipping = Request { skip_conflicts: true, ..request.clone() };
        ways.push(("skip", "leave what is in conflict, and do the rest", skipping));
        ways.push((
            "force",
            "go ahead; the later work is saved first",
            Request { force: true, ..request.clone() },
        ));
        let mut menu = format!("{}\n", plan.refusal(self.places));
        for (name, effect, _) in &ways {
            menu += &format!("  {}  {effect}\n", format!("{name:<8}").bold());
        }
        terminal.write(&menu);
        let names: Vec<&str> = ways.iter().map(|(name, ..)| *name).collect();
        let prompt = format!("{} [{}/N] ", "What now?".bold(), names.join("/"));
        loop {
            let answer = terminal.ask_word(&prompt);
            if matches!(answer.as_deref(), None | Some("" | "n" | "no" | "q" | "quit")) {
                return Review::Stop;
            }
            match names.iter().position(|name| answer.as_ref().is_some_and(|it| name.starts_with(it))) {
                Some(way) => {
                    let (_, _, amended) = ways.swap_remove(way);
                    return Review::Instead(amended);
                }
                None => terminal.write("Type one of those words, or its first letter; n changes nothing.\n"),
            }
        }
    }

    /// Lets the user pick hunks for `--patch`, and returns a request for only those hunks.
    fn choose(&mut self, plan: &Plan, request: &Request) -> Result<Review> {
        let terminal = Terminal::open().ok_or_else(|| {
            Error::of(ErrorKind::Input, "-p asks about each hunk, and there is no terminal to ask on")
                .with_hint("`--path` and `--exclude` choose whole files")
        })?;
        self.confirmation = Confirmation::Done;
        Ok(match hunks::choose(&terminal, plan, request, self.places) {
            Some(chosen) => Review::Instead(chosen),
            None => {
                output::say("nothing was changed");
                Review::Stop
            }
        })
    }
}

impl Frontend for Console<'_> {
    fn review(&mut self, plan: &Plan, request: &Request) -> Result<Review> {
        self.planning = None;
        let is_refused = !plan.conflicts.is_empty() && !request.force;
        if request.lists_texts && !is_refused {
            return self.choose(plan, request);
        }
        if request.dry_run {
            if self.may_print {
                output::print(&self.preview(plan, request, Length::Full))?;
            }
            return Ok(Review::Proceed);
        }
        if is_refused {
            let terminal = if self.confirmation == Confirmation::Waived { None } else { Terminal::open() };
            return Ok(terminal.map_or(Review::Stop, |terminal| self.resolve(&terminal, plan, request)));
        }
        self.notes_shown = plan.notes(self.places);
        if self.confirmation != Confirmation::Required {
            self.notes_shown.iter().for_each(|note| output::say(note));
            return Ok(if self.confirmation == Confirmation::Done {
                Review::Confirmed
            } else {
                Review::Proceed
            });
        }
        let question = if plan.is_redo() {
            "Redo?".into()
        } else if request.selector.is_by_turn() {
            format!("Undo {}?", words::count(plan.changes.len() as u64, "change"))
        } else {
            "Roll back?".into()
        };
        let agrees = super::agrees(
            &self.preview(plan, request, Length::Short),
            &question,
            Risk::Medium,
            "nothing was changed",
        );
        Ok(if agrees { Review::Confirmed } else { Review::Stop })
    }

    fn progress(&mut self, done: u64, total: u64) {
        self.planning = None;
        self.progress.get_or_insert_with(|| Progress::new("restoring")).set(done, total);
    }
}
