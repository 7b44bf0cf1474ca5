//! guard's side of an agent's hooks: a verdict before each command, and a record of each prompt and tool call.
//!
//! Only a verdict may block. Whatever else fails is a warning, since it must not lock the user out of their
//! agent.

pub mod answer;
mod damage;
pub mod event;
mod input;
mod news;
mod other_hooks;
mod record;
mod session;
pub mod tool;
pub mod undo;
mod verdict;

use std::time::Instant;

use serde_json::Value;

use self::answer::{Answer, Reply};
use self::event::{Event, Fields, Moment};
use self::tool::Tools;
use super::init::recipe::{Recipe, Site};
use super::init::status::{Found, Status};
use crate::config::Overrides;
use crate::disk::places::Places;
use crate::error::Result;

/// How one agent's hooks work.
pub struct Hooks {
    /// The events that `guard init` subscribes to.
    pub events: &'static [(&'static str, Moment)],
    /// Events that `guard init` does not subscribe to, whose hooks also run after a tool.
    pub other_after_events: &'static [&'static str],
    /// The files in a project that may hold hooks, or folders of such files. An earlier file overrides a later one.
    pub project_settings: &'static [&'static str],
    pub tools: Tools,
    /// What `guard init` writes.
    pub recipe: fn(&Site<'_>) -> Result<Recipe>,
    /// Adds to what `guard doctor` finds in its settings.
    pub inspect: fn(&Found<'_>, &mut Status),
    pub read: fn(&Value) -> Fields<'_>,
    /// Puts a reply to the named event in its words.
    pub answer: fn(&Reply, &str) -> Answer,
    /// The agents whose hook files it loads as well.
    pub also_loads: &'static [&'static str],
    /// Whether an event that came through one of those files is its own.
    pub sent: fn(&Value) -> bool,
    /// Whether it puts an "ask" to its user, and refuses the command when nobody is there.
    pub can_ask: bool,
    /// Whether the prompt's hook can speak to the model. If not, news waits for the next tool call.
    pub hears_at_prompt: bool,
    /// Whether an edit may reach the disk after its after-event. Its call then lasts until the answer ends.
    pub saves_edits_late: bool,
    /// What a user types in it to undo, if a hook can keep a prompt from the model.
    pub undo: Option<&'static str>,
    /// The field of an answer that it shows to its user.
    pub warning_field: Option<&'static str>,
    /// Whether the agent that started this process runs its commands through `guard -c`.
    pub shell_is_guard: fn(&Places) -> bool,
    /// The parts of the line in its transcript that shows that the call with this id was refused unrun.
    pub refusal_marks: Option<fn(&str) -> Vec<String>>,
    /// What the user must know once `guard init` has changed its hooks.
    pub after_a_change: Option<&'static str>,
    /// What its hooks do not cover.
    pub gap: Option<&'static str>,
}

impl Hooks {
    /// The dialect that most agents share.
    pub const COMMON: Self = Self {
        events: &[
            ("UserPromptSubmit", Moment::Prompt),
            ("PreToolUse", Moment::Before),
            ("PostToolUse", Moment::After),
            ("Stop", Moment::Stop),
        ],
        other_after_events: &[],
        project_settings: &[],
        tools: Tools { shell: &[], edit: &[], read: "" },
        recipe: |_| Ok(Recipe::default()),
        inspect: |_, _| {},
        read: |event| Fields::common(event),
        answer: Answer::common,
        also_loads: &[],
        sent: |_| false,
        can_ask: false,
        hears_at_prompt: true,
        saves_edits_late: false,
        undo: Some("guard undo"),
        warning_field: Some("systemMessage"),
        shell_is_guard: |_| false,
        refusal_marks: None,
        after_a_change: None,
        gap: None,
    };
}

/// One event, while it is handled.
struct Job<'a> {
    event: &'a Event,
    overrides: &'a Overrides,
    /// When recording must give up, so that the agent gets its answer in time.
    deadline: Instant,
    /// For the user.
    warnings: Vec<String>,
}

/// Fails only if a command could not be checked.
pub fn handle(event: &Event, overrides: &Overrides, deadline: Instant) -> Result<Answer> {
    let mut job = Job { event, overrides, deadline, warnings: Vec::new() };
    let reply = match (event.moment, event.command()) {
        (Some(Moment::Before), Some(command)) => Ok(job.before_command(command)?),
        (Some(Moment::Before), None) => job.before_tool(),
        (Some(Moment::After), _) => job.after_tool(),
        (Some(Moment::Prompt), _) => job.prompt(),
        (Some(Moment::Stop), _) => job.stop(),
        (None, _) => Ok(Reply::Silence),
    };
    let reply = reply.unwrap_or_else(|error| {
        job.warnings.push(record::unrecorded(&error));
        Reply::Silence
    });
    Ok(event.answer(&reply, &job.warnings))
}
