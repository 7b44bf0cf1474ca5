//! Handles the event before a tool call: gives a command its verdict, and saves what the call may change.

use super::hook_run::HookRun;
use super::prediction::predict;
use super::recorder::Recorder;
use super::session::Session;
use super::tool::{FileAccess, ToolCall};
use super::verdict::{self, CommandToJudge, UndoCoverage};
use super::{loss_notice, snapshot_call};
use crate::agents::spec::answer::Reply;
use crate::capture::{self, snapshot};
use crate::config::Config;
use crate::database::calls::{Caller, Pending, Task};
use crate::disk::Time;
use crate::error::{OrLog, Result};
use crate::policy::databases;
use crate::policy::effects::{self, Writes};
use crate::preview::Prediction;
use crate::store::{Begin, Kind, databases_folder};
use crate::text::bytes_json::Bytes;

/// A save of the workspace's databases that is under way before a command.
struct DatabaseSave {
    pending: Pending,
    /// Whether the command's verdict relied on the databases being saved.
    was_promised: bool,
}

/// Judges a shell command and, unless it is denied, starts recording it. If something cannot be saved after all, the
/// command is judged again as one that cannot be undone.
pub fn on_command(run: &mut HookRun<'_>, command: &str) -> Result<Reply> {
    let event = run.event;
    // A current folder that no longer exists is ignored, so that the agent can still `cd` out of it.
    let config = Config::load(run.overrides, event.cwd.as_deref().filter(|cwd| cwd.is_dir()))?;
    let prediction = predict(command, event, &config);
    let session = Session::of(event, &config).unwrap_or_else(|error| {
        run.warn_unrecorded(&error);
        None
    });
    let recorder = Recorder::of(event, session.as_ref(), &prediction, &config.places);
    let recording = (recorder == Recorder::Hooks).then(|| run.recording_config());
    let coverage = recorder.coverage(event, &prediction, recording.as_ref().and_then(|it| it.as_ref().ok()));
    let session = session.as_ref();
    let mut to_judge = CommandToJudge {
        event,
        config: &config,
        session,
        command: command.as_ref(),
        prediction,
        approved: false,
    };
    let reply = to_judge.reply(&coverage)?;
    let (Some(session), Some(call)) = (session, &event.call) else { return Ok(reply) };
    if recorder == Recorder::Nobody || matches!(reply, Reply::Deny(_)) {
        return Ok(reply);
    }

    let prediction = &to_judge.prediction;
    note_running(call, prediction, session);
    let saving =
        databases_config(run, &config).filter(|_| databases::may_write(prediction)).map(|recording| {
            let was_promised = databases::is_promised(prediction, &config);
            let begin = session.begin(Kind::Exec, command, &recording.places);
            DatabaseSave { pending: start_saving_databases(run, call, begin, &recording), was_promised }
        });
    let Some(recording) = recording else {
        // A supervisor process records the command, so the hook takes no snapshot. But the command must not change
        // files while the checkpoint of the last prompt is still being taken.
        if effects::writes(prediction) != Writes::Listed || !prediction.changes.is_empty() {
            let recording = run.recording_config().or_log("find the prompt's checkpoint");
            recording.inspect(|recording| snapshot::await_checkpoint(&recording.places, run.deadline));
        }
        return await_databases(run, saving, reply, &mut to_judge);
    };

    if (event.hooks.shell_is_guard)(&config.places) {
        snapshot::note_recording(&session.store, &session.id);
    }
    let opened = recording.and_then(|recording| {
        let begin = session.begin(Kind::Exec, command, &recording.places);
        let call = snapshot::Call::of_command(call.key(&session.id), begin, prediction, &config);
        open_call(run, &recording, call)
    });
    let reply = await_databases(run, saving, reply, &mut to_judge)?;
    // The verdict relied on the snapshot, so it is given again if the snapshot is incomplete or has failed.
    match opened {
        Ok(Some(why)) if coverage.why_no_undo.is_none() => {
            to_judge.reply(&UndoCoverage::nothing(format!("guard cannot undo all of this, since {why}.")))
        }
        Ok(_) => Ok(reply),
        Err(error) => {
            run.warn_unrecorded(&error);
            to_judge.reply(&UndoCoverage::nothing(format!("guard could not take a snapshot first: {error}.")))
        }
    }
}

/// Handles a call of a tool that is not a known shell. Such a call gets a verdict only if it has a `command` argument.
pub fn on_other_tool(run: &mut HookRun<'_>) -> Result<Reply> {
    let reply = verdict::on_unknown_tool(run.event, run.overrides)?;
    // A call that the user is asked about is recorded too, since the user may agree to it.
    if !matches!(reply, Reply::Deny(_))
        && let Err(error) = start_recording_tool(run)
    {
        run.warn_unrecorded(&error);
    }
    Ok(reply)
}

/// Saves the files and databases that a call of a tool other than a shell may change.
fn start_recording_tool(run: &mut HookRun<'_>) -> Result<()> {
    let event = run.event;
    let Some(call) = &event.call else { return Ok(()) };
    if call.access == FileAccess::Nothing || event.session.is_none() {
        return Ok(());
    }
    let config = run.recording_config()?;
    // An unknown tool may belong to an MCP server that writes to a database.
    if matches!(call.access, FileAccess::Unknown(_))
        && databases_folder(&config.places.store).exists()
        && let Some(session) = Session::of(event, &config)?
    {
        let begin = session.begin(Kind::Edits, &call.tool, &config.places);
        let saving = start_saving_databases(run, call, begin, &config);
        run.warnings.extend(saving.wait(Some(run.deadline)));
    }
    if capture::is_guarded() {
        snapshot::await_checkpoint(&config.places, run.deadline);
    } else if let Some(session) = Session::of(event, &config)?
        && let Some(call) = snapshot_call::of_tool(call, &session, &config.places)
        && Recorder::of(event, Some(&session), &Prediction::default(), &config.places) == Recorder::Hooks
    {
        open_call(run, &config, call)?;
    }
    Ok(())
}

/// Notes when a command began and which paths it is predicted to change. The hook after the command uses both to
/// tell the model of any other files that were lost.
fn note_running(call: &ToolCall, prediction: &Prediction, session: &Session) {
    let foreseen = loss_notice::foreseen(prediction).into_iter().map(|path| Bytes(path.into()));
    let noted = session.update_notes(|notes| {
        notes.running.insert(call.key(&session.id), (Time::now(), foreseen.collect()));
        Ok(())
    });
    noted.or_log("note what a command names");
}

/// Starts the snapshot capture of `call`. Returns the reason if some of what the call may change could not be saved.
fn open_call(run: &mut HookRun<'_>, config: &Config, call: snapshot::Call) -> Result<Option<String>> {
    let event = run.event;
    let (owner, is_subagents, refusal) =
        (event.agent_process(), event.subagent.is_some(), event.refusal_sign());
    let call = snapshot::Call { roots: run.roots(), owner, is_subagents, refusal, ..call };
    let opened = snapshot::open(config, call, run.deadline)?;
    run.warnings.extend(opened.warnings);
    Ok(opened.lack)
}

/// Returns the configuration for saving databases, or `None` if the user has added no database to any workspace.
fn databases_config(run: &HookRun<'_>, config: &Config) -> Option<Config> {
    if databases_folder(&config.places.store).exists() { run.recording_config().ok() } else { None }
}

/// Starts saving the workspace's databases before a call that may write to them.
fn start_saving_databases(run: &HookRun<'_>, call: &ToolCall, begin: Begin, config: &Config) -> Pending {
    let key = begin.session.as_ref().map(|session| call.key(session)).unwrap_or_default();
    let caller = if run.event.subagent.is_some() { Caller::Subagent } else { Caller::Command };
    Task::Open { key, begin: Box::new(begin), caller }.start(config)
}

/// Waits until the databases are saved, and returns `reply`. If saving failed and the verdict relied on it, the
/// command is judged again as one that cannot be undone.
fn await_databases(
    run: &mut HookRun<'_>,
    saving: Option<DatabaseSave>,
    reply: Reply,
    to_judge: &mut CommandToJudge<'_>,
) -> Result<Reply> {
    let Some(DatabaseSave { pending, was_promised }) = saving else { return Ok(reply) };
    let warnings = pending.wait(Some(run.deadline));
    let failure = warnings.first().cloned();
    run.warnings.extend(warnings);
    match failure {
        Some(why) if was_promised => {
            to_judge.reply(&UndoCoverage::nothing(format!("guard cannot undo this, since {why}.")))
        }
        _ => Ok(reply),
    }
}
