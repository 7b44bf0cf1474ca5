//! Handles the event after a tool call: records what the call changed, and tells the model of any files that the call
//! destroyed unexpectedly.

use std::path::PathBuf;

use super::event::Event;
use super::hook_run::HookRun;
use super::prediction::predict;
use super::recorder::Recorder;
use super::session::Session;
use super::tool::{FileAccess, ToolCall};
use super::undo_notice::join_notices;
use super::{loss_notice, snapshot_call};
use crate::agents::spec::answer::Reply;
use crate::capture::snapshot;
use crate::config::Config;
use crate::database::calls::Task;
use crate::error::{OrLog, Result};
use crate::store::{Ending, Finished, Kind};
use crate::text::bytes_json::Bytes;

/// How many ended calls are remembered between hook processes, in order to recognise an end that is reported twice.
const ENDS_REMEMBERED: usize = 32;

/// Ends the recording of the event's tool call. The reply holds up to two notices for the model: what was undone, if
/// the prompt's hook could not say that, and which files the call destroyed without naming them.
pub fn on_end(run: &mut HookRun<'_>) -> Result<Reply> {
    let event = run.event;
    let Some(call) = &event.call else { return Ok(Reply::Silence) };
    // After a tool that only reads, the only possible work is to send a notice that the prompt's hook could not.
    if call.access == FileAccess::Nothing && event.hooks.can_add_context_at_prompt {
        return Ok(Reply::Silence);
    }
    let config = run.recording_config()?;
    let Some(session) = Session::of(event, &config)? else { return Ok(Reply::Silence) };
    let key = call.key(&session.id);
    let closes_call = match call.access {
        FileAccess::Nothing => false,
        FileAccess::Edit(_) => !event.hooks.saves_edits_late,
        _ => true,
    };
    // Two hooks may run for one event. The call is closed while the session's notes are locked, so that the hook that
    // closes it also gets the call's entry in `notes.running`.
    let (closed, running, deferred_notice) = session.update_notes(|notes| {
        notes.last_prompt = None;
        let mut closed = None;
        if session.outer.is_none() && closes_call {
            let is_edit = matches!(call.access, FileAccess::Edit(_));
            let end = snapshot::End {
                ending: event.command().and(call.exit_code).map(Ending::Exited),
                was_not_made: is_edit && call.failed,
                lingers: call.in_background
                    || (is_edit && !call.failed && event.has_other_after_hook(&config.places)),
            };
            closed = snapshot::close(&config, &key, end, run.deadline)?;
            if closed.is_none() && !notes.running.contains_key(&key) && !notes.ended.contains(&key) {
                record_missed_start(event, call, &session, &config)?;
            }
            notes.ended.push_front(key.clone());
            notes.ended.truncate(ENDS_REMEMBERED);
        }
        Ok((closed, notes.running.remove(&key), notes.deferred_notice.take()))
    })?;
    let gaps = closed.iter().flat_map(|closed| &closed.gaps);
    run.warnings.extend(gaps.map(|gap| format!("this cannot be undone in full: {gap}")));

    let closed_id = closed.as_ref().map(|closed| closed.id.clone()).filter(|id| !id.is_empty());
    let operations = match (closed, event.command().zip(running.as_ref())) {
        (Some(closed), _) if closed.summary.total() > 0 => vec![session.store.find(&closed.id)?],
        (None, Some((command, (began, _)))) => loss_notice::operations_of(command, *began, &session)?,
        _ => Vec::new(),
    };
    let operation = closed_id.or(operations.first().map(|operation| operation.id.clone()));
    run.warnings.extend(Task::Close { key, operation }.start(&config).wait(Some(run.deadline)));

    let named: Vec<PathBuf> = match &call.access {
        FileAccess::Edit(_) => return Ok(deferred_notice.map_or(Reply::Silence, Reply::Tell)),
        FileAccess::Unknown(paths) => {
            paths.iter().map(|path| snapshot_call::absolute(path, &config.places)).collect()
        }
        _ => running.into_iter().flat_map(|(_, named)| named).map(|Bytes(path)| path.into()).collect(),
    };
    let losses = loss_notice::report(&operations, &named, &session.store, &config.places);
    let losses = losses.or_log("work out what a call destroyed").flatten();
    Ok(join_notices(deferred_notice, losses).map_or(Reply::Silence, Reply::Tell))
}

/// Records a call whose start the agent never reported. Nothing was saved for it, so its operation has no changes, only
/// a gap (a note of what guard missed) that marks the turn as incomplete.
fn record_missed_start(event: &Event, call: &ToolCall, session: &Session, config: &Config) -> Result<()> {
    let prediction = event.command().map(|command| predict(command, event, config)).unwrap_or_default();
    let missed = match event.command() {
        Some(command) => {
            let begin = session.begin(Kind::Exec, command, &config.places);
            Some(snapshot::Call::of_command(String::new(), begin, &prediction, config))
        }
        None => snapshot_call::of_tool(call, session, &config.places).filter(|_| !call.failed),
    };
    let is_recorded_by_hooks =
        || Recorder::of(event, Some(session), &prediction, &config.places) == Recorder::Hooks;
    let Some(missed) = missed.filter(|call| !call.writes_nothing() && is_recorded_by_hooks()) else {
        return Ok(());
    };
    let gaps = vec![
        "the agent did not report this call before it ran, so its changes are recorded as made outside guard"
            .into(),
    ];
    let finished = Finished {
        begin: missed.begin,
        changes: Vec::new(),
        gaps,
        ending: call.exit_code.map(Ending::Exited),
    };
    finished.record(&session.store).map(drop).map_err(|error| session.store.unwritable(error))
}
