//! Approval through the client's own user interface.

use std::ffi::OsStr;
use std::path::Path;

use rmcp::model::{ElicitRequestParams, ElicitationAction};
use serde_json::{Value, json};

use super::call::Client;
use crate::disk::places::Places;
use crate::pipeline::approver::{Approval, Approver};
use crate::pipeline::assessment::Assessment;
use crate::pipeline::describe::approval;
use crate::pipeline::describe::approval::CONFIRM;
use crate::policy::{Reason, Risk};
use crate::text::escape::escape;
use crate::text::layout;

pub struct FormApprover<'a> {
    pub client: &'a Client,
    pub places: &'a Places,
}

impl Approver for FormApprover<'_> {
    fn approve(&mut self, assessment: &Assessment) -> Approval {
        let (cwd, preview) = (escape(&assessment.places.cwd), approval::preview(assessment, false));
        let message = format!("Run this command in {cwd}?\n\n{preview}");
        confirm(self.client, &message, assessment.risk())
    }

    fn allow_destruction(&mut self, path: &Path, reason: &Reason) -> bool {
        let message = format!("Let it go on? Right now {}.", approval::tripwire(path, reason, self.places));
        confirm(self.client, &message, Risk::Medium) == Approval::Yes
    }

    fn allow_program(&mut self, command: &OsStr, reason: &Reason) -> bool {
        let message = format!("Let it go on? Right now {}", approval::hidden_program(command, reason));
        confirm(self.client, &message, reason.risk()) == Approval::Yes
    }
}

/// Yes, no, or unavailable. As on a terminal, high risk needs the word CONFIRM.
pub fn confirm(client: &Client, message: &str, risk: Risk) -> Approval {
    let (name, field) = match risk {
        Risk::High => ("confirm", json!({"type": "string", "title": "High risk: type CONFIRM to go ahead"})),
        _ => ("approve", json!({"type": "boolean", "title": "Go ahead", "default": true})),
    };
    let schema = json!({"type": "object", "properties": {name: field}, "required": [name]});
    let message = layout::plain(message.trim_end());
    let form = serde_json::from_value(schema).map(|requested_schema| {
        ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema }
    });
    let answer = form.ok().and_then(|form| client.ask(form));
    let is_yes = |content: Option<Value>| {
        let given = content.as_ref().and_then(|content| content.get(name));
        match risk {
            Risk::High => given.and_then(Value::as_str).is_some_and(|word| word.trim() == CONFIRM),
            _ => given.is_none_or(|given| given == true),
        }
    };
    match answer {
        _ if client.is_cancelled() => Approval::No,
        Some(answer) if answer.action == ElicitationAction::Accept => {
            if is_yes(answer.content) {
                Approval::Yes
            } else {
                Approval::No
            }
        }
        Some(answer) if answer.action == ElicitationAction::Decline => Approval::No,
        // The form was dismissed unanswered, as a client with no user present does.
        _ => Approval::Unavailable,
    }
}
