//! Handles the events that begin and end a turn: the user's prompt, and the end of the agent's answer.

use super::hook_run::HookRun;
use super::session::{SeenPrompt, Session};
use super::undo;
use super::undo_notice::{self, join_notices};
use crate::agents::spec::answer::Reply;
use crate::capture::snapshot;
use crate::config::Config;
use crate::database::calls::Task;
use crate::disk::Time;
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::text::words::shortened;

/// The most characters of a prompt that are stored. A prompt may hold a pasted file, and people recognise it by its
/// start.
const LONGEST_PROMPT: usize = 8000;

/// How long after its start a command whose end was never reported is dropped from the session's notes.
const FORGET_RUNNING_AFTER_SECONDS: i64 = 3600;

/// Handles a prompt. guard carries out `/guard:undo` and `/guard:redo` itself, and any other prompt begins a turn.
pub fn on_prompt(run: &mut HookRun<'_>) -> Result<Reply> {
    let event = run.event;
    let text = event.prompt.as_deref().unwrap_or_default();
    let request = undo::Request::in_event(event);
    let outcome = undo_or_begin_turn(run, text, request.as_ref());
    match (outcome, request) {
        // The model must not get a prompt that was meant for guard, even if the undo failed.
        (Err(error), Some(_)) => Ok(Reply::Handled(undo::failure(&error))),
        (outcome, _) => outcome,
    }
}

/// Carries out `request` if there is one, and otherwise begins a turn for the prompt `text`. A prompt that arrives
/// twice, as through two hook files, takes effect once.
fn undo_or_begin_turn(run: &mut HookRun<'_>, text: &str, request: Option<&undo::Request>) -> Result<Reply> {
    let (event, config) = (run.event, run.recording_config()?);
    let session = match (Session::of(event, &config)?, request) {
        (Some(session), _) => session,
        (None, None) => return Ok(Reply::Silence),
        (None, Some(_)) => {
            return Err(Error::of(
                ErrorKind::Unsupported,
                "guard cannot open this conversation's history from this hook",
            )
            .with_hint("run `guard undo` or `guard redo` in a terminal"));
        }
    };
    // The user may send a prompt while a subagent is in the middle of a call.
    let spares_subagents = true;
    if let Err(error) = close_open_calls(run, &config, &session, spares_subagents) {
        run.warn_unrecorded(&error);
    }
    let digest = blake3::hash(format!("{:?} {text}", event.prompt_id).as_bytes()).to_string();
    let route = format!("{} {}", event.via.name, event.name);
    session.update_notes(|notes| {
        let is_duplicate = |last: &&SeenPrompt| {
            // If prompts have no ids, a second `guard undo` through the same hook is not a duplicate: the user wants to
            // undo one more turn.
            let may_be_duplicate = request.is_none() || event.prompt_id.is_some() || last.route != route;
            // A prompt event with no text counts as a duplicate of the prompt that came just before it.
            (last.digest == digest && may_be_duplicate) || (text.is_empty() && last.answer.is_none())
        };
        if let Some(last) = notes.last_prompt.as_ref().filter(is_duplicate) {
            return Ok(last.answer.clone().map_or(Reply::Silence, Reply::Handled));
        }
        let answer = request
            .map(|request| request.carry_out(&session, &config).unwrap_or_else(|it| undo::failure(&it)));
        notes.last_prompt = Some(SeenPrompt { digest, route, answer: answer.clone() });
        if let Some(answer) = answer {
            return Ok(Reply::Handled(answer));
        }
        if session.has_own_turns() {
            begin_turn(run, text, &session, &config)?;
        }
        notes.running.retain(|_, (began, _)| began.plus_seconds(FORGET_RUNNING_AFTER_SECONDS) > Time::now());
        let notice = match notes.prompted_at.replace(Time::now()) {
            Some(since) => undo_notice::since(since, &session.store, &config.places)?,
            None => None,
        };
        if event.hooks.can_add_context_at_prompt {
            return Ok(notice.map_or(Reply::Silence, Reply::Tell));
        }
        notes.deferred_notice = join_notices(notes.deferred_notice.take(), notice);
        Ok(Reply::Silence)
    })
}

/// Ends the session's previous turn, begins a turn for `prompt`, and starts taking that turn's checkpoint.
fn begin_turn(run: &HookRun<'_>, prompt: &str, session: &Session, config: &Config) -> Result<()> {
    let prompt = shortened(prompt, LONGEST_PROMPT);
    let stores_prompt = config.keep_prompts && !prompt.is_empty();
    session.store.turns().finish(&session.id, None)?;
    let turn = session.store.turns().begin(&session.id, stores_prompt.then_some(prompt.as_str()))?;
    snapshot::begin_checkpoint(config, turn.id, run.roots(), run.deadline)
        .or_log("take the checkpoint of a prompt");
    Ok(())
}

/// Handles the end of the agent's answer, which ends the turn.
pub fn on_stop(run: &HookRun<'_>) -> Result<Reply> {
    let (config, has_background_work) = (run.recording_config()?, run.event.has_background_work);
    let Some(session) = Session::of(run.event, &config)? else { return Ok(Reply::Silence) };
    // A subagent that works in the background may be in the middle of a call.
    close_open_calls(run, &config, &session, has_background_work)?;
    session.update_notes(|notes| {
        notes.last_prompt = None;
        if !has_background_work {
            notes.running.clear();
        }
        let oldest_call = notes.running.values().map(|(began, _)| *began).min();
        if session.has_own_turns() { session.store.turns().finish(&session.id, oldest_call) } else { Ok(()) }
    })?;
    Ok(Reply::Silence)
}

/// Stops recording the session's tool calls whose end the agent never reported. With `spares_subagents`, the calls of
/// subagents stay open.
fn close_open_calls(
    run: &HookRun<'_>,
    config: &Config,
    session: &Session,
    spares_subagents: bool,
) -> Result<()> {
    Task::CloseSession { session: session.id.clone(), spares_subagents }
        .start(config)
        .wait(Some(run.deadline));
    match session.outer {
        Some(_) => Ok(()),
        None => snapshot::close_session(config, &session.id, spares_subagents, run.deadline),
    }
}
