//! What guard says back to an agent.

use serde_json::{Value, json};

/// The one status that stops the command in every agent. Any other failure lets it run.
pub const BLOCK: u8 = 2;

/// guard's reply to an event, before it is put in one agent's form. There is no "allow", since that would override the user's own rules in the agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Silence,
    Ask(String),
    Deny(String),
    /// Text for the model.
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

    /// Puts a reply in the form that is read by the plugins which `guard init` writes.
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
