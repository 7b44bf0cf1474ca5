//! An agent's event, in a form that is the same for every agent.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::other_hooks::AfterHookSearch;
use super::tool::{FileAccess, ToolCall};
use super::{input, process};
use crate::agents::known::every_agent;
use crate::agents::spec::Agent;
use crate::agents::spec::answer::{Answer, Reply};
pub use crate::agents::spec::fields::EventKind;
use crate::agents::spec::hooks::Hooks;
use crate::agents::under_guard::is_plain_id;
use crate::capture::snapshot::RefusalSign;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{ProcessId, paths};
use crate::store::SessionId;

/// One hook event, in a form that is the same for every agent. If `kind` is `Before`, `call` is always set.
pub struct Event {
    /// The agent whose hook file the event came through.
    pub via: &'static Agent,
    /// The agent that sent the event, which may have loaded another agent's hook file.
    pub sender: &'static Agent,
    /// The sender's hook protocol.
    pub hooks: &'static Hooks,
    /// The event's name as the agent sent it, such as `PreToolUse`.
    pub name: String,
    /// The point in the conversation that the event marks, or `None` if guard has nothing to do for it.
    pub kind: Option<EventKind>,
    /// The id of the agent's conversation. An event without this id gets a verdict, but is not recorded.
    pub session: Option<SessionId>,
    /// The id of the subagent that sent the event, if one did. `session` is then the main conversation.
    pub subagent: Option<String>,
    /// The session that started the subagent, if the event gives the subagent a session of its own.
    pub(super) parent_session: Option<SessionId>,
    /// The folder that the call runs in, or else the agent's current folder.
    pub cwd: Option<PathBuf>,
    /// The folder in `roots` that holds `cwd`, or else the first of `roots`.
    pub project: Option<PathBuf>,
    /// Every folder that the agent was opened in.
    pub roots: Vec<PathBuf>,
    transcript: Option<PathBuf>,
    pub prompt: Option<String>,
    pub prompt_id: Option<String>,
    pub call: Option<ToolCall>,
    /// On a `Stop` event, whether subagents or background commands are still at work.
    pub has_background_work: bool,
    /// Whether the agent runs with no user to answer a question.
    pub unattended: bool,
}

impl Event {
    /// Parses the JSON `input` that came through the hook file of the agent `via`.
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
        let (sender, hooks) = other_sender(via, &json).unwrap_or((via, own_hooks));
        let fields = (hooks.read)(&json);
        let stated = fields.kind.or_else(|| kind_of_event(fields.name?));
        let names_a_call = fields.tool.is_some() || fields.input.get("command").is_some();
        let kind = match stated {
            _ if fields.is_ignored => None,
            // A subagent's task is not a prompt from the user, and the subagent's end does not end the turn.
            Some(EventKind::Prompt | EventKind::Stop) if fields.subagent.is_some() => None,
            Some(kind) => Some(kind),
            // An unknown event that names a tool is treated as a call, so that no command goes unchecked.
            None if names_a_call || fields.name.is_none() => Some(EventKind::Before),
            None => None,
        };
        let native = |path: &Path| paths::native(path).into_owned();
        let named_roots: Vec<PathBuf> = fields.roots.iter().map(|root| native(root)).collect();
        let agents_folder = fields.cwd.map(|cwd| native(cwd.as_ref())).or(named_roots.first().cloned());
        let call = match kind {
            Some(EventKind::Before) => Some(ToolCall::read(&fields, hooks).map_err(|what| fault(&what))?),
            Some(EventKind::After) => ToolCall::read(&fields, hooks).ok(),
            _ => None,
        };
        let cwd = match (&agents_folder, call.as_ref().and_then(|call| call.folder.as_ref())) {
            (Some(base), Some(own)) => Some(base.join(own)),
            (base, own) => base.as_ref().or(own).cloned(),
        };
        let roots = if named_roots.is_empty() { Vec::from_iter(agents_folder) } else { named_roots };
        let holds_cwd = |root: &&PathBuf| cwd.as_ref().is_some_and(|cwd| cwd.starts_with(root));
        let project = roots.iter().find(holds_cwd).or(roots.first()).cloned();
        Ok(Self {
            via,
            sender,
            hooks,
            name: fields.name.unwrap_or_default().into(),
            kind,
            // An event of an unknown kind is not recorded, since no after-event would close its call.
            session: stated.and(fields.session).map(session_id),
            subagent: fields.subagent.map(Into::into),
            parent_session: fields.parent_session.map(session_id),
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

    /// Returns the text of the event's call, if that is a shell command.
    pub fn command(&self) -> Option<&str> {
        match &self.call.as_ref()?.access {
            FileAccess::Command(command) => Some(command),
            _ => None,
        }
    }

    /// Returns the text that will appear in the agent's transcript file if the user refuses the call.
    pub fn refusal_sign(&self) -> Option<RefusalSign> {
        let marks = self.hooks.refusal_marks?(self.call.as_ref()?.id.as_ref()?);
        Some(RefusalSign::new(self.transcript.clone()?, marks))
    }

    /// Returns whether the user's or the project's settings run a hook besides guard's after this event's tool, such as
    /// a formatter. The settings are read anew on each call.
    pub fn has_other_after_hook(&self, places: &Places) -> bool {
        let Some(call) = &self.call else { return false };
        let event_name =
            (self.kind == Some(EventKind::After) && !self.name.is_empty()).then_some(&*self.name);
        AfterHookSearch { agent: self.sender, event_name, tool: &call.tool, roots: &self.roots }
            .finds_hook(places)
    }

    /// Returns the process of the agent that sent the event, or `None` if the system hides that process from guard.
    pub fn agent_process(&self) -> Option<ProcessId> {
        process::agent_above(std::process::id(), self.hooks)
    }

    /// Returns whether the event announces a shell command, which the policy must judge before it runs.
    pub fn needs_verdict(&self) -> bool {
        let has_command = |call: &ToolCall| self.command().is_some() || call.possible_command.is_some();
        self.kind == Some(EventKind::Before) && self.call.as_ref().is_some_and(has_command)
    }

    /// Puts `reply` and `warnings` in the form that the sending agent expects.
    pub fn answer(&self, reply: &Reply, warnings: &[String]) -> Answer {
        (self.hooks.answer)(reply, &self.name).with_warnings(warnings, self.hooks.warning_field)
    }
}

/// Returns the agent that sent `event` through `owner`'s hook file, if that agent is not `owner`. Cursor, for example,
/// also runs Claude Code's hooks.
fn other_sender(owner: &Agent, event: &Value) -> Option<(&'static Agent, &'static Hooks)> {
    // The search starts at the end of the list, where the agents that are easier to recognise are.
    let mut with_hooks = every_agent().rev().filter_map(|agent| Some((agent, agent.hooks.as_ref()?)));
    with_hooks.find(|(_, hooks)| hooks.also_loads.contains(&owner.name) && (hooks.is_sender)(event))
}

/// Returns the kind of the event with this name. Agents load one another's hooks, so any agent's name for an event
/// counts, in camel case or with underscores.
fn kind_of_event(name: &str) -> Option<EventKind> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }
    let mut events = every_agent().flat_map(|agent| &agent.hooks).flat_map(|hooks| hooks.events);
    events.find(|(known, _)| letters(known).eq(letters(name))).map(|(_, kind)| *kind)
}

/// Returns guard's id for an agent's session. An id that is long or needs quoting is hashed. Other ids are kept, so
/// that they equal the id that `guard -c` reads from the agent's environment.
fn session_id(id: &str) -> SessionId {
    if is_plain_id(id) { id.into() } else { blake3::hash(id.as_bytes()).to_hex()[..16].into() }
}
