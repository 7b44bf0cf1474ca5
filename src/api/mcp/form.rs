//! Asks for approval through a form in the MCP client's own user interface.

use std::ffi::OsStr;
use std::path::Path;

use rmcp::model::{CallToolResult, ElicitRequestParams, ElicitationAction};
use serde_json::{Value, json};

use super::call::Client;
use super::result;
use crate::disk::change::Change;
use crate::disk::places::Places;
use crate::error::Result;
use crate::pipeline::approver::{Approval, Approver};
use crate::pipeline::assessment::Assessment;
use crate::pipeline::describe::approval;
use crate::pipeline::describe::approval::CONFIRM;
use crate::pipeline::describe::{Length, changeset};
use crate::pipeline::pending;
use crate::pipeline::report::{Status, refusal_message};
use crate::pipeline::stages::Pipeline;
use crate::policy::{Decision, Reason, Risk};
use crate::text::escape::escape;
use crate::text::layout;

/// An approver that shows the preview in a form of the MCP client.
pub struct FormApprover<'a> {
    pub client: &'a Client,
    pub places: &'a Places,
}

impl Approver for FormApprover<'_> {
    fn approve(&mut self, assessment: &Assessment) -> Approval {
        let (cwd, preview) = (escape(&assessment.places.cwd), approval::preview(assessment, Length::Short));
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

/// Shows the user a form with `message`, and returns the answer. As on a terminal, the user must type CONFIRM for a
/// high risk.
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
        // The form could not be shown, or was dismissed without an answer, as it is by a client with no user present.
        _ => Approval::Unavailable,
    }
}

/// Asks the user to approve changes that guard would make itself, such as a rollback. `name` is the command that
/// `guard approve` shows for them. Returns `None` if they are approved, and otherwise the refusal to send to the model.
pub fn seek_approval(
    pipeline: &Pipeline,
    client: &Client,
    question: &str,
    name: &OsStr,
    decision: &Decision,
    changes: &[Change],
) -> Result<Option<CallToolResult>> {
    let config = &pipeline.config;
    if pipeline.approved || pending::redeem(config, name, changes)? {
        return Ok(None);
    }
    let mut message = question.to_owned() + &changeset::render(changes, &config.places, Length::Short);
    message.extend(decision.reasons.iter().map(|reason| escape(&reason.message) + "\n"));
    Ok(match confirm(client, &message, decision.risk) {
        Approval::Yes => None,
        Approval::Unavailable => {
            let id = pending::request(config, name, decision, changes)?;
            Some(refusal(&Status::NeedsApproval, decision, Some(&id)))
        }
        _ => Some(refusal(&Status::Declined, decision, None)),
    })
}

/// Returns the tool result that tells the model why its request was not carried out. `approval_id` is the id that the
/// user can give to `guard approve`.
pub fn refusal(status: &Status, decision: &Decision, approval_id: Option<&str>) -> CallToolResult {
    let message = refusal_message("request", status, &decision.reasons, approval_id);
    let mut object = json!({"status": status.name(), "message": message, "reasons": decision.reasons});
    if let Some(id) = approval_id {
        object["approval_id"] = json!(id);
    }
    result::error(object)
}
