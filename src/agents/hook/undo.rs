//! `/guard:undo` and `/guard:redo`: prompts that guard answers itself, with no call to the model.

use std::path::PathBuf;

use clap::Parser;

use super::event::{Event, EventKind};
use super::session::Session;
use super::undo_notice::listed;
use crate::capture::snapshot::{self, CommandIntent};
use crate::config::Config;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::history::git_folder_of;
use crate::text::escape::escape;
use crate::undo::{self, Selector, Status};

/// The longest word that counts as an id in a prompt such as `guard undo k3f9`.
const LONGEST_ID: usize = 12;

/// The options of an undo that is typed as a prompt. `--force` is not among them, since a hook cannot ask the user to
/// confirm it.
#[derive(Debug, clap::Parser)]
#[command(name = "undo", no_binary_name = true, disable_help_flag = true)]
struct Options {
    #[command(flatten)]
    selection: undo::UndoSelection,
    #[command(flatten)]
    options: undo::UndoOptions,
    #[arg(long, short = 'n')]
    dry_run: bool,
}

/// An undo or a redo that the user has typed as a prompt, with its arguments.
pub struct Request {
    is_redo: bool,
    words: Vec<String>,
}

impl Request {
    /// Returns the request in a prompt that is meant for guard, or `None` for any other event. Some agents refuse
    /// a slash command that they do not know, so a prompt of just `guard undo` counts too.
    pub fn in_event(event: &Event) -> Option<Self> {
        if event.kind != Some(EventKind::Prompt) || event.hooks.undo.is_none() {
            return None;
        }
        let prompt = event.prompt.as_deref()?;
        let words: Vec<&str> = prompt.split_whitespace().take(4).collect();
        let is_id =
            |word: &str| word.len() <= LONGEST_ID && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let (verb, skipped) = match words[..] {
            [verb @ ("/guard:undo" | "/guard:redo"), ..] => (verb, 1),
            ["guard", verb @ ("undo" | "redo")] => (verb, 2),
            ["guard", "undo", id] if is_id(id) => ("undo", 2),
            ["guard", verb @ ("undo" | "redo"), option, ..] if option.starts_with("--") => (verb, 2),
            ["guard", "undo", id, option] if is_id(id) && option.starts_with("--") => ("undo", 2),
            _ => return None,
        };
        let words =
            shlex::split(prompt).unwrap_or_else(|| prompt.split_whitespace().map(Into::into).collect());
        Some(Self { is_redo: verb.ends_with("redo"), words: words.into_iter().skip(skipped).collect() })
    }

    fn parse(&self, session: &Session, places: &Places) -> Result<undo::Request> {
        let Options { selection, options, dry_run } =
            Options::try_parse_from(&self.words).map_err(|error| {
                let fault = error
                    .to_string()
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
                    .to_owned();
                Error::of(ErrorKind::Input, escape(fault)).with_hint(
                    "`guard undo --help` lists the options; `--force` and `--patch` need a terminal",
                )
            })?;
        let mut request = undo::Request { dry_run, ..options.apply_to(selection.request(places), places) };
        // The undo is limited to this conversation, since another may have worked in the same folder meanwhile, and
        // nobody asked to undo that work.
        request.conversation = Some(session.id.clone());
        request.selector = if self.is_redo { Selector::Redo } else { request.selector };
        Ok(request)
    }

    /// Performs the undo or the redo, and returns the text for the user.
    pub(super) fn carry_out(&self, session: &Session, config: &Config) -> Result<String> {
        let places = &config.places;
        let request = self.parse(session, places)?;
        let is_bare = matches!(request.selector, Selector::Turn(None));
        snapshot::flush_open_calls(places, CommandIntent::Undoes, || Ok(config.clone()))?;
        let mut outcome = undo::perform(&session.store, config, request, &mut ())?;
        if let Some(refusal) = outcome.refusal.take() {
            let found_no_turn = outcome.status == Status::Nothing && outcome.plan.operations.is_empty();
            if found_no_turn && is_bare {
                let reach = if session.is_a_run() { "`guard run`" } else { "conversation" };
                return Err(Error::of(ErrorKind::NotFound, format!("nothing to undo in this {reach}"))
                    .with_hint("`guard undo` takes back the newest turn of any conversation here"));
            }
            let warnings =
                if outcome.status == Status::Nothing { outcome.warnings(places) } else { Vec::new() };
            let message = [vec![refusal.to_string()], warnings].concat().join("\n");
            return Err(refusal
                .hint()
                .into_iter()
                .fold(Error::of(refusal.kind(), message), Error::with_hint));
        }
        let headline = if outcome.was_carried_out() {
            outcome.headline()
        } else {
            "nothing was changed, since this was a dry run".into()
        };
        let mut lines = vec![format!("guard: {headline}")];
        let changed = outcome.plan.changes.iter().flat_map(|change| change.paths());
        let shown = |path: &PathBuf| git_folder_of(path).unwrap_or(path).to_owned();
        let files: Vec<_> = changed.chain(&outcome.plan.report.merged).map(shown).collect();
        if !files.is_empty() {
            lines.push(format!("files: {}", listed(files, places)));
        }
        lines.extend(outcome.warnings(places));
        Ok(lines.join("\n"))
    }
}

/// Returns the text that the user sees when an undo or a redo fails.
pub fn failure(error: &Error) -> String {
    let hint = error.hint().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    format!("guard: {error}{hint}")
}
