//! An agent's event, in words that are the same for every agent.

use std::path::PathBuf;

use serde_json::Value;

use super::answer::{Answer, Reply};
use super::tool::{ToolCall, Work};
use super::{Hooks, input, other_hooks};
use crate::agents::known::{ALL, Agent};
use crate::agents::under_guard::is_plain_id;
use crate::capture::snapshot::RefusalSign;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::store::SessionId;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// The user has sent a prompt.
    Prompt,
    /// A tool is about to run.
    Before,
    /// It has run, or failed.
    After,
    /// The agent has finished its answer.
    Stop,
}

/// What an agent's own file picks out of its JSON.
pub struct Fields<'a> {
    pub name: Option<&'a str>,
    /// For an event whose name does not tell it.
    pub moment: Option<Moment>,
    /// The event needs neither a verdict nor a record.
    pub is_noise: bool,
    pub session: Option<&'a str>,
    /// The id of the subagent that sent the event, if one did.
    pub subagent: Option<&'a str>,
    pub cwd: Option<&'a str>,
    /// The folders that the agent was opened in.
    pub roots: Vec<PathBuf>,
    pub transcript: Option<&'a str>,
    pub prompt: Option<&'a str>,
    pub prompt_id: Option<&'a str>,
    /// An MCP tool's server, where the tool's name does not hold it.
    pub server: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub call_id: Option<&'a str>,
    pub input: &'a Value,
    pub exit_code: Option<u8>,
    /// The event says that its tool failed.
    pub failed: bool,
    /// The event says that its command goes on running, whatever the tool's arguments asked for.
    pub in_background: bool,
    /// Subagents or background commands are still at work when the answer ends.
    pub has_background_work: bool,
    /// Nobody is there to answer a question.
    pub unattended: bool,
}

impl<'a> Fields<'a> {
    /// By the names that most agents use.
    pub fn common(event: &'a Value) -> Self {
        let either = |first: &str, second: &str| text(&event[first]).or(text(&event[second]));
        let name = either("hook_event_name", "hookEventName");
        Self {
            name,
            moment: None,
            // Codex sends this for a command that it only reviews. Nothing runs, and no after-event follows.
            is_noise: event["review_only"] == true,
            subagent: either("agent_id", "agentId"),
            session: either("session_id", "sessionId"),
            cwd: text(&event["cwd"]),
            roots: paths_in(&event["workspace_roots"]),
            transcript: text(&event["transcript_path"]),
            prompt: text(&event["prompt"]),
            prompt_id: text(&event["prompt_id"]),
            server: None,
            tool: text(&event["tool_name"]),
            call_id: text(&event["tool_use_id"]),
            input: event.get("tool_input").unwrap_or(event),
            exit_code: event["exit_code"].as_u64().and_then(|code| code.try_into().ok()),
            failed: name.is_some_and(|name| name.ends_with("Failure")) || event["is_error"] == true,
            in_background: false,
            has_background_work: event["background_tasks"].as_array().is_some_and(|tasks| !tasks.is_empty()),
            unattended: event["unattended"] == true,
        }
    }
}

/// The value, if it is a string with something in it.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The paths in a list of strings.
pub fn paths_in(list: &Value) -> Vec<PathBuf> {
    list.as_array().into_iter().flatten().filter_map(text).map(PathBuf::from).collect()
}

/// The exit status after the last `label` in a tool's output.
pub fn number_after(output: &Value, label: &str) -> Option<u8> {
    let (_, rest) = output.as_str()?.rsplit_once(label)?;
    rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

pub struct Event {
    /// The agent whose hook file it came through.
    pub via: &'static Agent,
    /// The agent that sent it, which may have loaded another's file.
    pub sender: &'static Agent,
    pub hooks: &'static Hooks,
    pub name: String,
    /// `None` if there is nothing to do.
    pub moment: Option<Moment>,
    /// The agent's conversation. Without one, the event gets a verdict and no record.
    pub session: Option<SessionId>,
    /// The id of the subagent that sent the event, if one did. Its session is its parent's.
    #[expect(dead_code, reason = "recording does not tell subagents apart yet")]
    pub subagent: Option<String>,
    /// The folder that the call runs in, or else the agent's current folder.
    pub cwd: Option<PathBuf>,
    /// The one of `roots` that holds `cwd`, or else the first.
    pub project: Option<PathBuf>,
    /// Every folder that the agent was opened in.
    pub roots: Vec<PathBuf>,
    transcript: Option<PathBuf>,
    pub prompt: Option<String>,
    pub prompt_id: Option<String>,
    pub call: Option<ToolCall>,
    /// On a `Stop` event, whether subagents or background commands are still at work.
    pub has_background_work: bool,
    pub unattended: bool,
}

impl Event {
    pub fn read(via: &'static Agent, input: &[u8]) -> Result<Self> {
        let fault = |what: &str| {
            Error::of(ErrorKind::Input, format!("the hook's input {what}"))
                .with_hint(format!("`guard hook {}` reads {}'s JSON on stdin", via.name, via.title))
        };
        let Some(own_hooks) = &via.hooks else {
            return Err(Error::of(ErrorKind::Unsupported, format!("{} has no hooks", via.title))
                .with_hint(format!("start it with `guard run -- {}`", via.name)));
        };
        let json = input::parse(input).map_err(|error| fault(&format!("is not a JSON object: {error}")))?;
        let (sender, hooks) = borrower_of(via, &json).unwrap_or((via, own_hooks));
        let fields = (hooks.read)(&json);
        let stated = fields.moment.or_else(|| moment_named(fields.name?));
        let names_a_call = fields.tool.is_some() || fields.input.get("command").is_some();
        let moment = match stated {
            _ if fields.is_noise => None,
            // A subagent's task is no prompt of the user's, and its end does not end the turn.
            Some(Moment::Prompt | Moment::Stop) if fields.subagent.is_some() => None,
            Some(moment) => Some(moment),
            // It is taken for a call, so that an event which guard does not know lets no command by.
            None if names_a_call || fields.name.is_none() => Some(Moment::Before),
            None => None,
        };
        let agents_folder = fields.cwd.map(PathBuf::from).or(fields.roots.first().cloned());
        let call = match moment {
            Some(Moment::Before) => Some(ToolCall::read(&fields, hooks).map_err(|what| fault(&what))?),
            Some(Moment::After) => ToolCall::read(&fields, hooks).ok(),
            _ => None,
        };
        let cwd = match (&agents_folder, call.as_ref().and_then(|call| call.folder.as_ref())) {
            (Some(base), Some(own)) => Some(base.join(own)),
            (base, own) => base.as_ref().or(own).cloned(),
        };
        let roots = if fields.roots.is_empty() { Vec::from_iter(agents_folder) } else { fields.roots };
        let holds_cwd = |root: &&PathBuf| cwd.as_ref().is_some_and(|cwd| cwd.starts_with(root));
        let project = roots.iter().find(holds_cwd).or(roots.first()).cloned();
        Ok(Self {
            via,
            sender,
            hooks,
            name: fields.name.unwrap_or_default().into(),
            moment,
            // Nothing would end the record of an event that guard does not know.
            session: stated.and(fields.session).map(session_id),
            subagent: fields.subagent.map(Into::into),
            cwd,
            project,
            roots,
            transcript: fields.transcript.map(Into::into),
            prompt: fields.prompt.map(Into::into),
            prompt_id: fields.prompt_id.map(Into::into),
            call,
            has_background_work: fields.has_background_work,
            unattended: fields.unattended,
        })
    }

    /// The text of its call, if that is a shell command.
    pub fn command(&self) -> Option<&str> {
        match &self.call.as_ref()?.work {
            Work::Command(command) => Some(command),
            _ => None,
        }
    }

    /// How it will show if the user refuses its call.
    pub fn refusal_sign(&self) -> Option<RefusalSign> {
        let marks = self.hooks.refusal_marks?(self.call.as_ref()?.id.as_ref()?);
        Some(RefusalSign::new(self.transcript.clone()?, marks))
    }

    /// Whether the user's or the project's settings run a hook besides guard's after this event's tool, such as
    /// a formatter. It reads those settings each time.
    #[expect(dead_code, reason = "recording does not allow for formatters yet")]
    pub fn has_other_after_hook(&self, places: &Places) -> bool {
        other_hooks::exist_after(self, places)
    }

    pub fn needs_verdict(&self) -> bool {
        self.moment == Some(Moment::Before) && self.command().is_some()
    }

    pub fn answer(&self, reply: &Reply, warnings: &[String]) -> Answer {
        (self.hooks.answer)(reply, &self.name).with_warnings(warnings, self.hooks.warning_field)
    }
}

/// The agent that sent `event` through a hook file of `owner`'s, if that is another one.
fn borrower_of(owner: &Agent, event: &Value) -> Option<(&'static Agent, &'static Hooks)> {
    // From the end of the list, where the narrower tests are.
    let mut with_hooks = ALL.iter().rev().filter_map(|agent| Some((*agent, agent.hooks.as_ref()?)));
    with_hooks.find(|(_, hooks)| hooks.also_loads.contains(&owner.name) && (hooks.sent)(event))
}

/// Agents load one another's hooks, so each name is known for all of them.
fn moment_named(name: &str) -> Option<Moment> {
    let mut events = ALL.iter().flat_map(|agent| &agent.hooks).flat_map(|hooks| hooks.events);
    events.find(|(known, _)| *known == name).map(|(_, moment)| *moment)
}

/// The id as it is, so that the agent's commands under `guard -c` join the same session.
fn session_id(id: &str) -> SessionId {
    if is_plain_id(id) { id.into() } else { blake3::hash(id.as_bytes()).to_hex()[..16].into() }
}
