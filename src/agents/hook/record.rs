//! What each event adds to the record: a prompt begins a turn, and a tool call is an operation.
//!
//! A call is recorded once. The hooks take snapshots around it only if no supervisor sees it.

use std::path::{Path, PathBuf};

use super::job::HookRun;
use super::prediction::predict;
use super::session::{SeenPrompt, Session};
use super::tool::{FileAccess, ToolCall};
use super::verdict::{CommandToJudge, UndoCoverage};
use super::{loss_notice, undo, undo_notice};
use crate::agents::init::status::Status;
use crate::agents::spec::answer::Reply;
use crate::agents::under_guard::AgentState;
use crate::capture::{self, Capture, snapshot};
use crate::config::Config;
use crate::database::calls::{Caller, Pending, Task};
use crate::disk::Time;
use crate::disk::git::is_linked_work_tree;
use crate::disk::places::{Places, project_of};
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::platform::paths;
use crate::policy::effects::{self, Writes};
use crate::policy::{Coverage, databases};
use crate::preview::{self, Prediction};
use crate::programs::shells::Language;
use crate::store::{Begin, Ending, Finished, Kind, databases_folder};
use crate::text::bytes_json::Bytes;
use crate::text::words::shortened;

/// A prompt may hold a pasted file. Its start is what people know it by.
const LONGEST_PROMPT: usize = 8000;

/// How many ended calls a session remembers.
const ENDS_REMEMBERED: usize = 32;

/// Who records a call.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    /// `guard run`, or some other guard around the agent.
    Supervisor,
    /// `guard -c`, as the agent's shell.
    Shell,
    Hooks,
    Nobody,
}

/// The warning for an event that could not be recorded.
pub fn unrecorded(error: &Error) -> String {
    let hint = error.hint().unwrap_or("`guard doctor` checks the set-up");
    format!("this step may be missing from the record: {error}\nhint: {hint}")
}

impl HookRun<'_> {
    pub(super) fn prompt(&mut self) -> Result<Reply> {
        let event = self.event;
        let text = event.prompt.as_deref().unwrap_or_default();
        let request = undo::Request::in_event(event);
        let outcome = self.hear_prompt(text, request.as_ref());
        match (outcome, request) {
            // The model must not get a prompt that was meant for guard.
            (Err(error), Some(_)) => Ok(Reply::Handled(undo::failure(&error))),
            (outcome, _) => outcome,
        }
    }

    fn hear_prompt(&mut self, text: &str, request: Option<&undo::Request>) -> Result<Reply> {
        let (event, config) = (self.event, self.recording_config()?);
        let session = match (Session::of(event, &config)?, request) {
            (Some(session), _) => session,
            (None, None) => return Ok(Reply::Silence),
            (None, Some(_)) => {
                return Err(Error::of(ErrorKind::Unsupported, "this conversation's record is out of reach")
                    .with_hint("run `guard undo` or `guard redo` there"));
            }
        };
        // The user may type while a subagent is at work.
        if let Err(error) = self.close_calls(&config, &session, true) {
            self.warnings.push(unrecorded(&error));
        }
        let digest = blake3::hash(format!("{:?} {text}", event.prompt_id).as_bytes()).to_string();
        let route = format!("{} {}", event.via.name, event.name);
        session.remember(|memory| {
            // With no id to go by, a second "undo" by the same route is the user walking further back.
            // An event without text adds nothing to the prompt that came just before it.
            let is_echo = |heard: &&SeenPrompt| {
                let is_other_route = heard.route != route;
                let may_repeat = request.is_none() || event.prompt_id.is_some() || is_other_route;
                (heard.digest == digest && may_repeat) || (text.is_empty() && heard.answer.is_none())
            };
            if let Some(heard) = memory.heard.as_ref().filter(is_echo) {
                return Ok(heard.answer.clone().map_or(Reply::Silence, Reply::Handled));
            }
            let answer = request
                .map(|request| request.carry_out(&session, &config).unwrap_or_else(|it| undo::failure(&it)));
            memory.heard = Some(SeenPrompt { digest, route, answer: answer.clone() });
            if let Some(answer) = answer {
                return Ok(Reply::Handled(answer));
            }
            if session.has_own_turns() {
                let kept = shortened(text, LONGEST_PROMPT);
                let keeps = config.keep_prompts && !kept.is_empty();
                session.store.turns().finish(&session.id, None)?;
                let turn = session.store.turns().begin(&session.id, keeps.then_some(kept.as_str()))?;
                snapshot::begin_checkpoint(&config, turn.id, self.roots(), self.deadline)
                    .or_log("take the checkpoint of a prompt");
            }
            memory.running.retain(|_, (began, _)| began.plus_seconds(3600) > Time::now());
            let news = match memory.prompted.replace(Time::now()) {
                Some(since) => undo_notice::since(since, &session.store, &config.places)?,
                None => None,
            };
            if event.hooks.hears_at_prompt {
                return Ok(news.map_or(Reply::Silence, Reply::Tell));
            }
            memory.untold = paragraphs([memory.untold.take(), news]);
            Ok(Reply::Silence)
        })
    }

    pub(super) fn stop(&mut self) -> Result<Reply> {
        let (config, has_background_work) = (self.recording_config()?, self.event.has_background_work);
        let Some(session) = Session::of(self.event, &config)? else { return Ok(Reply::Silence) };
        // A subagent may be in the middle of a call.
        self.close_calls(&config, &session, has_background_work)?;
        session.remember(|memory| {
            memory.heard = None;
            memory.running.retain(|_, _| has_background_work);
            let oldest_call = memory.running.values().map(|(began, _)| *began).min();
            if session.has_own_turns() {
                session.store.turns().finish(&session.id, oldest_call)
            } else {
                Ok(())
            }
        })?;
        Ok(Reply::Silence)
    }

    /// Ends the calls whose after-event never came.
    fn close_calls(&self, config: &Config, session: &Session, spares_subagents: bool) -> Result<()> {
        Task::CloseSession { session: session.id.clone(), spares_subagents }
            .start(config)
            .wait(Some(self.deadline));
        match session.outer {
            Some(_) => Ok(()),
            None => snapshot::close_session(config, &session.id, spares_subagents, self.deadline),
        }
    }

    pub(super) fn before_command(&mut self, command: &str) -> Result<Reply> {
        let event = self.event;
        // An agent whose folder was deleted must still be able to leave it.
        let config = Config::load(self.overrides, event.cwd.as_deref().filter(|cwd| cwd.is_dir()))?;
        let prediction = predict(command, event, &config);
        let session = Session::of(event, &config).unwrap_or_else(|error| {
            self.warnings.push(unrecorded(&error));
            None
        });
        let route = self.route(session.as_ref(), &prediction, &config.places);
        let recording = (route == Route::Hooks).then(|| self.recording_config());
        let cover = self.cover(route, &prediction, recording.iter().flatten().next());
        let session = session.as_ref();
        let mut to_judge = CommandToJudge {
            event,
            config: &config,
            session,
            command: command.as_ref(),
            prediction,
            approved: false,
        };
        let reply = to_judge.reply(&cover)?;
        let (Some(session), Some(call)) = (session, &event.call) else { return Ok(reply) };
        if route == Route::Nobody || matches!(reply, Reply::Deny(_)) {
            return Ok(reply);
        }
        let foreseen = loss_notice::foreseen(&to_judge.prediction).into_iter().map(|path| Bytes(path.into()));
        let noted = session.remember(|memory| {
            memory.running.insert(call.key(&session.id), (Time::now(), foreseen.collect()));
            Ok(())
        });
        noted.or_log("note what a command names");
        let saving = self
            .databases_config(&config)
            .filter(|_| databases::may_write(&to_judge.prediction))
            .map(|own| {
                let was_promised = databases::is_promised(&to_judge.prediction, &config);
                (
                    self.save_databases(call, self.begin_of(Kind::Exec, command, session, &own), &own),
                    was_promised,
                )
            });
        let Some(recording) = recording else {
            if effects::writes(&to_judge.prediction) != Writes::Listed
                || !to_judge.prediction.changes.is_empty()
            {
                snapshot::await_checkpoint(&self.recording_config()?.places, self.deadline);
            }
            return self.once_databases_are_saved(saving, reply, &mut to_judge);
        };
        if (event.hooks.shell_is_guard)(&config.places) {
            snapshot::note_recording(&session.store, &session.id);
        }
        let opened = recording.and_then(|recording| {
            let begin = self.begin_of(Kind::Exec, command, session, &recording);
            self.open(
                &recording,
                snapshot::Call::of_command(call.key(&session.id), begin, &to_judge.prediction, &config),
            )
        });
        let reply = self.once_databases_are_saved(saving, reply, &mut to_judge)?;
        // The verdict counted on the snapshot.
        match opened {
            Ok(Some(lack)) if cover.lack.is_none() => to_judge
                .reply(&UndoCoverage::nothing(format!("guard cannot undo all of this, since {lack}."))),
            Ok(_) => Ok(reply),
            Err(error) => {
                self.warnings.push(unrecorded(&error));
                to_judge
                    .reply(&UndoCoverage::nothing(format!("guard could not take a snapshot first: {error}.")))
            }
        }
    }

    /// The configuration to record under, if any database has been added to any workspace.
    fn databases_config(&self, config: &Config) -> Option<Config> {
        databases_folder(&config.places.store).exists().then(|| self.recording_config().ok())?
    }

    /// Starts saving the workspace's databases before a call that may write to them.
    fn save_databases(&self, call: &ToolCall, begin: Begin, config: &Config) -> Pending {
        let key = begin.session.as_ref().map(|session| call.key(session)).unwrap_or_default();
        let caller = if self.event.subagent.is_some() { Caller::Subagent } else { Caller::Command };
        Task::Open { key, begin: Box::new(begin), caller }.start(config)
    }

    /// The verdict may have counted on a database being saved, so it is given again if that failed.
    fn once_databases_are_saved(
        &mut self,
        saving: Option<(Pending, bool)>,
        reply: Reply,
        to_judge: &mut CommandToJudge<'_>,
    ) -> Result<Reply> {
        let Some((saving, was_promised)) = saving else { return Ok(reply) };
        let warnings = saving.wait(Some(self.deadline));
        let lack = warnings
            .first()
            .filter(|_| was_promised)
            .map(|why| format!("guard cannot undo this, since {why}."));
        self.warnings.extend(warnings);
        lack.map_or(Ok(reply), |lack| to_judge.reply(&UndoCoverage::nothing(lack)))
    }

    pub(super) fn before_tool(&mut self) -> Result<Reply> {
        let Some(call) = self
            .event
            .call
            .as_ref()
            .filter(|call| call.work != FileAccess::Nothing && self.event.session.is_some())
        else {
            return Ok(Reply::Silence);
        };
        let config = self.recording_config()?;
        // An unknown tool may be an MCP server's, which writes to a database.
        if matches!(call.work, FileAccess::Unknown(_))
            && databases_folder(&config.places.store).exists()
            && let Some(session) = Session::of(self.event, &config)?
        {
            let saving =
                self.save_databases(call, self.begin_of(Kind::Edits, &call.tool, &session, &config), &config);
            self.warnings.extend(saving.wait(Some(self.deadline)));
        }
        if capture::is_guarded() {
            snapshot::await_checkpoint(&config.places, self.deadline);
        } else if let Some(session) = Session::of(self.event, &config)?
            && let Some(call) = self.tool_call(call, &session, &config)
            && self.route(Some(&session), &Prediction::default(), &config.places) == Route::Hooks
        {
            self.open(&config, call)?;
        }
        Ok(Reply::Silence)
    }

    /// Describes a call of a tool that is no shell. Returns `None` if it changes none of the user's files.
    fn tool_call(&self, call: &ToolCall, session: &Session, config: &Config) -> Option<snapshot::Call> {
        let (FileAccess::Edit(paths) | FileAccess::Unknown(paths)) = &call.work else { return None };
        let (places, state, is_edit) =
            (&config.places, AgentState::new(&config.places), matches!(call.work, FileAccess::Edit(_)));
        let named = paths.iter().map(|path| absolute(path, places)).filter(|path| !state.contains(path));
        // A folder among an unknown tool's arguments is as likely one to search, and may be huge.
        let named: Vec<PathBuf> = named.filter(|path| is_edit || !path.is_dir()).collect();
        let shown = named
            .iter()
            .filter(|_| is_edit)
            .fold(call.tool.clone(), |shown, path| format!("{shown} {}", places.show(path)));
        let begin = Begin { is_edit_tool: is_edit, ..self.begin_of(Kind::Edits, &shown, session, config) };
        let writes = if is_edit { Writes::Listed } else { Writes::Anything };
        Some(snapshot::Call { named, writes, ..snapshot::Call::new(call.key(&session.id), begin) })
            .filter(|call| !call.writes_nothing())
    }

    fn begin_of(&self, kind: Kind, shown: &str, session: &Session, config: &Config) -> Begin {
        Begin {
            session: Some(session.id.clone()),
            turn: session.store.turns().current(&session.id),
            ..Begin::new(kind, shown, &config.places)
        }
    }

    /// Returns why not all that the call changes has been saved, if that is so.
    fn open(&mut self, config: &Config, call: snapshot::Call) -> Result<Option<String>> {
        let event = self.event;
        let (owner, is_subagents, refusal) =
            (event.agent_process(), event.subagent.is_some(), event.refusal_sign());
        let opened = snapshot::open(
            config,
            snapshot::Call { roots: self.roots(), owner, is_subagents, refusal, ..call },
            self.deadline,
        )?;
        self.warnings.extend(opened.warnings);
        Ok(opened.lack)
    }

    /// The folders that the agent was opened in.
    fn roots(&self) -> Vec<PathBuf> {
        self.event.roots.iter().filter_map(|root| paths::canonicalize(root).ok()).collect()
    }

    /// For the end of a call whose beginning was never heard. Its turn must not pass for whole.
    fn note_unheard(&self, call: &ToolCall, session: &Session, config: &Config) -> Result<()> {
        let prediction =
            self.event.command().map(|command| predict(command, self.event, config)).unwrap_or_default();
        let unheard = match self.event.command() {
            Some(command) => Some(snapshot::Call::of_command(
                String::new(),
                self.begin_of(Kind::Exec, command, session, config),
                &prediction,
                config,
            )),
            None => self.tool_call(call, session, config).filter(|_| !call.failed),
        };
        let is_recorded_here = || self.route(Some(session), &prediction, &config.places) == Route::Hooks;
        let Some(unheard) = unheard.filter(|call| !call.writes_nothing() && is_recorded_here()) else {
            return Ok(());
        };
        let gaps =
            vec!["guard did not hear of it before it ran, so its changes count as outside ones".into()];
        let finished = Finished {
            begin: unheard.begin,
            changes: Vec::new(),
            gaps,
            ending: call.exit_code.map(Ending::Exited),
        };
        finished.record(&session.store).map(drop).map_err(|error| session.store.unwritable(error))
    }

    pub(super) fn after_tool(&mut self) -> Result<Reply> {
        let event = self.event;
        let Some(call) = &event.call else { return Ok(Reply::Silence) };
        if call.work == FileAccess::Nothing && event.hooks.hears_at_prompt {
            return Ok(Reply::Silence);
        }
        let config = self.recording_config()?;
        let Some(session) = Session::of(event, &config)? else { return Ok(Reply::Silence) };
        let key = call.key(&session.id);
        let has_ended = match call.work {
            FileAccess::Nothing => false,
            FileAccess::Edit(_) => !event.hooks.saves_edits_late,
            _ => true,
        };
        // In one step, so that of two hooks for one event, the one that closes the call knows what it named.
        let (closed, running, untold) = session.remember(|memory| {
            memory.heard = None;
            let mut closed = None;
            if session.outer.is_none() && has_ended {
                let is_edit = matches!(call.work, FileAccess::Edit(_));
                let end = snapshot::End {
                    ending: event.command().and(call.exit_code).map(Ending::Exited),
                    was_not_made: is_edit && call.failed,
                    lingers: call.in_background
                        || (is_edit && !call.failed && event.has_other_after_hook(&config.places)),
                };
                closed = snapshot::close(&config, &key, end, self.deadline)?;
                if closed.is_none() && !memory.running.contains_key(&key) && !memory.ended.contains(&key) {
                    self.note_unheard(call, &session, &config)?;
                }
                memory.ended.push_front(key.clone());
                memory.ended.truncate(ENDS_REMEMBERED);
            }
            Ok((closed, memory.running.remove(&key), memory.untold.take()))
        })?;
        let gaps = closed.iter().flat_map(|closed| &closed.gaps);
        self.warnings.extend(gaps.map(|gap| format!("this cannot be undone in full: {gap}")));
        let closed_as = closed.as_ref().map(|closed| closed.id.clone()).filter(|id| !id.is_empty());
        let operations = match (closed, event.command().zip(running.as_ref())) {
            (Some(closed), _) if closed.summary.total() > 0 => vec![session.store.find(&closed.id)?],
            (None, Some((command, (began, _)))) => loss_notice::operations_of(command, *began, &session)?,
            _ => Vec::new(),
        };
        let operation = closed_as.or(operations.first().map(|operation| operation.id.clone()));
        self.warnings.extend(Task::Close { key, operation }.start(&config).wait(Some(self.deadline)));
        let named: Vec<PathBuf> = match &call.work {
            FileAccess::Edit(_) => return Ok(untold.map_or(Reply::Silence, Reply::Tell)),
            FileAccess::Unknown(paths) => paths.iter().map(|path| absolute(path, &config.places)).collect(),
            _ => running.into_iter().flat_map(|(_, named)| named).map(|path| path.0.into()).collect(),
        };
        let damage = loss_notice::report(&operations, &named, &session.store, &config.places);
        let damage = damage.or_log("work out what a call destroyed").flatten();
        Ok(paragraphs([untold, damage]).map_or(Reply::Silence, Reply::Tell))
    }

    fn route(&self, session: Option<&Session>, prediction: &Prediction, places: &Places) -> Route {
        let event = self.event;
        if capture::is_guarded() {
            return Route::Supervisor;
        }
        // With no supervisor, the hooks know more than the shell: when a call returns, and which subagent made it.
        let is_supervised = || capture::choose(Capture::Syscall, prediction, places).is_ok();
        // An agent starts PowerShell by itself, even where guard is its shell.
        let is_for_unix_shell = event.command().is_some()
            && event.call.as_ref().is_some_and(|it| it.language != Some(Language::PowerShell));
        if is_for_unix_shell && (event.hooks.shell_is_guard)(places) && is_supervised() {
            return Route::Shell;
        }
        let Some(session) = session else { return Route::Nobody };
        // Incomplete hooks may send no event after a call, whose snapshot would then take in the user's own edits.
        let has_incomplete_hooks = session.store.turns().current(&session.id).is_none()
            && Status::of(event.via, places).is_ok_and(|status| status.is_incomplete());
        if has_incomplete_hooks { Route::Nobody } else { Route::Hooks }
    }

    fn cover(&self, route: Route, prediction: &Prediction, recording: Option<&Config>) -> UndoCoverage {
        let only_named = match (route, recording) {
            (Route::Supervisor | Route::Shell, _) => return UndoCoverage::of(Coverage::Everything),
            (Route::Nobody, _) => return UndoCoverage::nothing(self.how_to_record()),
            // It needs no snapshot, and finding out whether there can be one may take a walk.
            _ if effects::writes(prediction) == Writes::Listed && prediction.changes.is_empty() => None,
            (_, Some(config)) if config.places.cwd.starts_with(&config.places.workspace) => {
                snapshot::why_not(&config.places)
            }
            _ => Some("it runs outside the workspace".into()),
        };
        let is_foreseen = |action: &preview::Action| action.understood && action.unknown.is_empty();
        match only_named {
            None => UndoCoverage::of(Coverage::Workspace),
            Some(_) if !prediction.partial && prediction.actions.iter().all(is_foreseen) => {
                UndoCoverage::of(Coverage::Named)
            }
            // Not `Named`, under which every build and test run would need approval.
            Some(why) => {
                UndoCoverage::nothing(format!("guard saves only the files listed here, since {why}."))
            }
        }
    }

    fn how_to_record(&self) -> String {
        let agent = self.event.sender;
        let run = agent.program.map(|program| format!("`guard run -- {program}` or ")).unwrap_or_default();
        format!("guard is not recording this agent: undo needs {run}`guard init {}`.", self.event.via.name)
    }

    /// The workspace is the folder that the agent was opened in, so that a `cd` does not shrink it. A repository
    /// elsewhere, and a linked work tree, are workspaces of their own. A broken `.guard.toml` is skipped, so that the
    /// agent can mend it.
    fn recording_config(&self) -> Result<Config> {
        let [cwd, project] =
            [&self.event.cwd, &self.event.project].map(|it| paths::canonicalize(it.as_ref()?).ok());
        let mut config = Config::load_for_recovery(self.overrides, project.as_deref().or(cwd.as_deref()))?;
        let Some(cwd) = cwd else { return Ok(config) };
        let Places { workspace, home, .. } = &config.places;
        let is_apart = |top: &&Path| {
            !top.starts_with(workspace) || is_linked_work_tree(top) || snapshot::is_refused(&config.places)
        };
        if let Some(top) = project_of(&cwd, home).filter(|top| top != workspace).filter(is_apart) {
            config = Config::load_for_recovery(self.overrides, Some(top))?;
        }
        config.places.cwd = cwd;
        Ok(config)
    }
}

/// A path as a tool takes it.
fn absolute(path: &Path, places: &Places) -> PathBuf {
    places.absolute(&path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| places.home.join(rest)))
}

fn paragraphs(parts: [Option<String>; 2]) -> Option<String> {
    parts.into_iter().flatten().reduce(|first, second| format!("{first}\n\n{second}"))
}
