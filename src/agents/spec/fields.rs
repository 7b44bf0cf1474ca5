//! The fields that guard needs from a hook event, whichever agent sent it.

use std::path::PathBuf;

use serde_json::Value;

/// The point in a conversation at which an event is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    /// The user has sent a prompt.
    Prompt,
    /// A tool is about to run.
    Before,
    /// A tool has run, or has failed.
    After,
    /// The agent has finished its answer.
    Stop,
}

/// The values that guard needs from an event's JSON, as the agent's `Hooks::read` function picks them out. Nothing here
/// is checked or interpreted yet. That happens once for all agents, in `hook::event::Event::read`.
pub struct Fields<'a> {
    /// The event's name, such as `PreToolUse`.
    pub name: Option<&'a str>,
    /// The kind of the event, if its name does not show that.
    pub kind: Option<EventKind>,
    /// Whether the event needs neither a verdict nor a record.
    pub is_ignored: bool,
    pub session: Option<&'a str>,
    /// The id of the subagent that sent the event, if one did.
    pub subagent: Option<&'a str>,
    /// The session that started the subagent, in an agent whose subagents have sessions of their own.
    pub parent_session: Option<&'a str>,
    pub cwd: Option<&'a str>,
    /// The folders that the agent was opened in.
    pub roots: Vec<PathBuf>,
    /// The path of the file in which the agent logs the conversation.
    pub transcript: Option<&'a str>,
    pub prompt: Option<&'a str>,
    pub prompt_id: Option<&'a str>,
    /// An MCP tool's server, if the tool's name does not include it.
    pub server: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub call_id: Option<&'a str>,
    /// The tool's arguments.
    pub input: &'a Value,
    pub exit_code: Option<u8>,
    /// Whether the event says that its tool failed.
    pub failed: bool,
    /// Whether the event says that its command is still running, even if the tool's arguments did not ask for that.
    pub in_background: bool,
    /// Whether subagents or background commands are still running when the agent finishes its answer.
    pub has_background_work: bool,
    /// Whether the agent runs with no user to answer a question.
    pub unattended: bool,
}

impl<'a> Fields<'a> {
    /// Reads the fields by Claude Code's names. Some agents that copy those names spell them in camel case.
    pub fn common(event: &'a Value) -> Self {
        let either = |first: &str, second: &str| event.get(first).unwrap_or(&event[second]);
        let name = text(either("hook_event_name", "hookEventName"));
        let background_tasks = either("background_tasks", "backgroundTasks").as_array();
        Self {
            name,
            kind: None,
            // Codex sets this for a command that it only reviews. Nothing runs, and no `PostToolUse` event follows.
            is_ignored: event["review_only"] == true,
            session: text(either("session_id", "sessionId")),
            subagent: text(either("agent_id", "agentId")),
            parent_session: None,
            cwd: text(&event["cwd"]),
            roots: paths_in(&event["workspace_roots"]),
            transcript: text(&event["transcript_path"]),
            prompt: text(&event["prompt"]),
            prompt_id: text(either("prompt_id", "promptId")),
            server: None,
            tool: text(either("tool_name", "toolName")),
            call_id: text(either("tool_use_id", "toolUseId")),
            input: event.get("tool_input").or(event.get("toolInput")).unwrap_or(event),
            exit_code: event["exit_code"].as_u64().and_then(|code| code.try_into().ok()),
            failed: name.is_some_and(|name| name.to_ascii_lowercase().ends_with("failure"))
                || event["is_error"] == true,
            in_background: false,
            has_background_work: background_tasks.is_some_and(|tasks| !tasks.is_empty()),
            unattended: event["unattended"] == true,
        }
    }
}

/// Returns the value, if it is a string that is not empty.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Returns the strings of a JSON array as paths.
pub fn paths_in(list: &Value) -> Vec<PathBuf> {
    list.as_array().into_iter().flatten().filter_map(text).map(PathBuf::from).collect()
}

/// Returns the number that follows the last `label` in a tool's output, such as the 2 in `Exit code 2`.
pub fn number_after(output: &Value, label: &str) -> Option<u8> {
    let (_, rest) = output.as_str()?.rsplit_once(label)?;
    rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}
