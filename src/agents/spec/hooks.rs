//! How one agent's hooks work.

use serde_json::Value;

use super::answer::{Answer, Reply};
use super::fields::{EventKind, Fields};
use super::inspection::{AgentSettings, Findings};
use super::installation::{Installation, InstallationContext};
use crate::disk::places::Places;
use crate::error::Result;

/// An agent's hook protocol: which events it sends, how to read and answer them, and where they are set up. Each
/// agent's description starts from [`Hooks::COMMON`], and states only what differs.
pub struct Hooks {
    /// The events that `guard init` subscribes to.
    pub events: &'static [(&'static str, EventKind)],
    /// The agent's other events that follow a tool. guard does not subscribe to them, but a user's formatter may.
    pub other_after_events: &'static [&'static str],
    /// The files in a project that may hold hooks, or folders of such files. An earlier file overrides a later one.
    pub project_settings: &'static [&'static str],
    pub tools: Tools,
    /// The tool that starts a subagent, in an agent whose subagents' events do not say who started them.
    pub subagent_tool: Option<&'static str>,
    /// Works out what `guard init` writes.
    pub installation: fn(&InstallationContext<'_>) -> Result<Installation>,
    /// Looks for settings of this agent that keep guard from working.
    pub inspect: fn(&AgentSettings<'_>) -> Findings,
    /// Picks the fields that guard needs out of an event.
    pub read: fn(&Value) -> Fields<'_>,
    /// Turns a reply to the named event into the output that the agent expects.
    pub answer: fn(&Reply, &str) -> Answer,
    /// The names of the agents whose hook files this agent loads as well.
    pub also_loads: &'static [&'static str],
    /// Returns whether this agent sent an event that came through the hook file of an agent in `also_loads`.
    pub is_sender: fn(&Value) -> bool,
    /// Whether the agent can be answered with "ask": it then prompts its user, or refuses the call if no user is
    /// present.
    pub can_ask: bool,
    /// Whether the hook for a prompt can add text to the model's context. If it cannot, guard sends that text after the
    /// next tool call.
    pub can_add_context_at_prompt: bool,
    /// Whether the agent may write an edit to the disk only after it has reported the tool's end. guard then goes on
    /// recording the edit until the agent finishes its answer.
    pub saves_edits_late: bool,
    /// The prompt that a user types in the agent to undo, such as `/guard:undo`. It is `None` if this agent's hooks
    /// cannot keep a prompt from reaching the model.
    pub undo: Option<&'static str>,
    /// The field of a JSON answer that the agent shows to its user.
    pub warning_field: Option<&'static str>,
    /// Returns whether the agent that started this process runs its commands through `guard -c`.
    pub shell_is_guard: fn(&Places) -> bool,
    /// Given a call's id, returns the strings that one line of the agent's transcript will hold if the user refuses
    /// that call.
    pub refusal_marks: Option<fn(&str) -> Vec<String>>,
    /// A note that `guard init` prints after it has changed the agent's hooks.
    pub note_after_init: Option<&'static str>,
    /// What the agent's hooks do not cover, for `guard init` and `guard doctor` to say.
    pub limitation: Option<&'static str>,
}

impl Hooks {
    /// Claude Code's protocol, which most agents have copied.
    pub const COMMON: Self = Self {
        events: &[
            ("UserPromptSubmit", EventKind::Prompt),
            ("PreToolUse", EventKind::Before),
            ("PostToolUse", EventKind::After),
            ("Stop", EventKind::Stop),
        ],
        other_after_events: &[],
        project_settings: &[],
        tools: Tools { shell: &[], edit: &[], read: "" },
        subagent_tool: None,
        installation: |_| Ok(Installation::default()),
        inspect: |_| Findings::default(),
        read: |event| Fields::common(event),
        answer: Answer::common,
        also_loads: &[],
        is_sender: |_| false,
        can_ask: false,
        can_add_context_at_prompt: true,
        saves_edits_late: false,
        undo: Some("guard undo"),
        warning_field: Some("systemMessage"),
        shell_is_guard: |_| false,
        refusal_marks: None,
        note_after_init: None,
        limitation: None,
    };
}

/// One agent's tools, by name. guard assumes that any other tool may write anywhere, as an MCP server's may.
pub struct Tools {
    /// The tools that run a shell command.
    pub shell: &'static [&'static str],
    /// The tools that change only the files that their arguments name.
    pub edit: &'static [&'static str],
    /// The tools that change no file of the user's, separated by spaces. A tool that starts a subagent belongs
    /// here, since the subagent's calls have events of their own. So does a tool that only waits.
    pub read: &'static str,
}
