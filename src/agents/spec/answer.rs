//! guard's replies to hook events, and the forms in which agents expect them.

use serde_json::{Value, json};

/// The exit status with which a hook blocks a tool in every agent. After any other non-zero status, the tool runs.
pub const BLOCK: u8 = 2;

/// guard's reply to an event, before it is put in one agent's form. There is no "allow", since that would override the
/// user's own rules in the agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    /// guard has no objection, and nothing to say.
    Silence,
    /// The user must approve the call, for this reason.
    Ask(String),
    /// The call must not run, for this reason.
    Deny(String),
    /// Text to add to the model's context.
    Tell(String),
    /// The prompt was meant for guard. The user sees this text, and the model is not called.
    Handled(String),
}

/// A reply in the form that one agent expects: the hook's output and exit status.
#[derive(Debug, Default)]
pub struct Answer {
    /// The JSON to print on stdout.
    pub json: Option<Value>,
    pub stderr: Option<String>,
    pub status: u8,
}

impl Answer {
    pub fn json(json: Value) -> Self {
        Self { json: Some(json), ..Self::default() }
    }

    /// Puts a reply in Claude Code's form, which most agents share.
    pub fn common(reply: &Reply, event: &str) -> Self {
        let verdict = |decision: &str, reason: &str| {
            json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": decision,
                "permissionDecisionReason": reason,
            }})
        };
        Self::json(match reply {
            Reply::Silence => return Self::default(),
            Reply::Ask(reason) => verdict("ask", reason),
            Reply::Deny(reason) => verdict("deny", reason),
            Reply::Tell(text) => {
                json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
            }
            Reply::Handled(text) => json!({"decision": "block", "reason": text}),
        })
    }

    /// Puts a reply in the form that guard's own JavaScript plugins read.
    pub fn for_plugin(reply: &Reply, _event: &str) -> Self {
        Self::json(match reply {
            Reply::Silence => return Self::default(),
            Reply::Ask(reason) => json!({"decision": "ask", "reason": reason}),
            Reply::Deny(reason) => json!({"decision": "deny", "reason": reason}),
            Reply::Tell(text) => json!({"context": text}),
            Reply::Handled(text) => json!({"decision": "handled", "reason": text}),
        })
    }

    /// Adds warnings to stderr, and also to `field` of the JSON if the agent shows such a field.
    pub fn with_warnings(mut self, warnings: &[String], field: Option<&str>) -> Self {
        if warnings.is_empty() {
            return self;
        }
        let lines: Vec<String> = warnings.iter().map(|warning| format!("guard: {warning}")).collect();
        if let Some(field) = field {
            self.json.get_or_insert_with(|| json!({}))[field] = lines.join("\n").into();
        }
        self.stderr = Some(self.stderr.into_iter().chain(lines).collect::<Vec<_>>().join("\n"));
        self
    }
}
