//! Simulates an agent that has only guard's hooks. It sends the hook events, and does the tools' work outside guard.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::common::{Done, Scratch};

pub struct Conversation<'a> {
    scratch: &'a Scratch,
    id: &'static str,
    calls: Cell<u32>,
}

impl<'a> Conversation<'a> {
    pub fn new(scratch: &'a Scratch, id: &'static str) -> Self {
        Self { scratch, id, calls: Cell::new(0) }
    }

    pub fn event(&self, name: &str, fields: &Value) -> Value {
        let mut event =
            json!({"session_id": self.id, "cwd": self.scratch.workspace, "hook_event_name": name});
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        event
    }

    #[track_caller]
    pub fn send(&self, name: &str, fields: &Value) -> Done {
        self.scratch
            .guard_with_input(&["hook", "claude"], self.event(name, fields).to_string().as_bytes())
            .ok()
    }

    #[track_caller]
    pub fn prompt(&self, text: &str) -> Done {
        self.send("UserPromptSubmit", &json!({"prompt": text}))
    }

    pub fn call(&self, tool: &str, input: Value) -> Value {
        self.calls.set(self.calls.get() + 1);
        json!({"tool_name": tool, "tool_input": input, "tool_use_id": format!("t{}", self.calls.get())})
    }

    /// Runs the script `work` between the two hook events of a tool call, and returns guard's answer to the second.
    #[track_caller]
    pub fn tool(&self, tool: &str, input: Value, work: &str) -> Done {
        let call = self.call(tool, input);
        self.send("PreToolUse", &call);
        self.scratch.bash(work).ok();
        self.send("PostToolUse", &call)
    }

    #[track_caller]
    pub fn runs(&self, command: &str) -> Done {
        self.tool("Bash", json!({"command": command}), command)
    }

    #[track_caller]
    pub fn writes(&self, file: &str, text: &str) -> Done {
        self.tool("Write", json!({"file_path": file}), &format!("echo {text} > {file}"))
    }

    /// Simulates a prompt for which the agent writes `text` to `file`.
    #[track_caller]
    pub fn turn(&self, prompt: &str, file: &str, text: &str) {
        self.prompt(prompt);
        self.writes(file, text);
        self.send("Stop", &json!({}));
    }
}

/// Returns `field` of each entry in the array `list` of `guard log --json`, oldest first.
#[track_caller]
pub fn logged(scratch: &Scratch, list: &str, field: &str) -> Vec<Value> {
    let log = scratch.guard(&["log", "--json"]).ok().json();
    log[list].as_array().unwrap().iter().rev().map(|entry| entry[field].clone()).collect()
}
