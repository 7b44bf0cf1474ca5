//! Finds the handler of each MCP tool, and implements `exec`, `check`, `scan` and `apply`.

use std::path::PathBuf;
use std::sync::Arc;

use rmcp::model::{CallToolResult, JsonObject};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Client, Handler, parse};
use super::form::{FormApprover, refusal, seek_approval};
use super::{history, result, undoing};
use crate::api::proposal;
use crate::error::{Context, Result};
use crate::pipeline::describe::approval;
use crate::pipeline::report::Status;
use crate::pipeline::stages::Pipeline;
use crate::policy::Verdict;
use crate::reorganize;
use crate::reorganize::{Outcome, Page, Plan, ScanOptions};
use crate::sandbox::fences;

/// A scan's result may take at least this many characters, whatever the configured output limit. Fewer would leave room
/// for the totals but not for any files.
const SMALLEST_SCAN: usize = 4000;

pub fn find(name: &str) -> Option<Handler> {
    Some(match name {
        "exec" => exec,
        "check" => check,
        "rollback" => undoing::rollback,
        "undo" => undoing::undo,
        "checkpoint" => history::checkpoint,
        "log" => history::log,
        "scan" => scan,
        "apply" => apply,
        _ => return None,
    })
}

fn exec(pipeline: &Pipeline, arguments: JsonObject, client: &Client) -> Result<CallToolResult> {
    let request = proposal::request(&arguments)?.cancel_on(Arc::clone(&client.cancel));
    let report = pipeline.exec(&request, &mut FormApprover { client, places: &pipeline.config.places })?;
    let mut object = report.to_json();
    // The command is left out of the result, because the model wrote it and it may be huge.
    object.as_object_mut().map(|fields| fields.shift_remove("command"));
    let ran_to_its_end = matches!(report.status, Status::Exited(_) | Status::Signaled(_));
    Ok(if ran_to_its_end { result::success(object) } else { result::error(object) })
}

fn check(pipeline: &Pipeline, arguments: JsonObject, _client: &Client) -> Result<CallToolResult> {
    let assessment = pipeline.check(&proposal::request(&arguments)?)?;
    let object = json!({
        "verdict": assessment.verdict(),
        "risk": assessment.risk(),
        "parsed": assessment.prediction.parse_error.is_none(),
        "reasons": assessment.reasons(),
        "changes": assessment.changes(),
        "partial": assessment.is_partial(),
    });
    Ok(result::success(object))
}

fn scan(pipeline: &Pipeline, arguments: JsonObject, client: &Client) -> Result<CallToolResult> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        #[serde(alias = "dir")]
        path: PathBuf,
        #[serde(default)]
        duplicates: bool,
        #[serde(default)]
        offset: u64,
        limit: Option<u64>,
    }
    let Arguments { path, duplicates, offset, limit } = parse(arguments)?;
    let Pipeline { config, sandbox, .. } = pipeline;
    let page = Page { offset, limit, max_chars: Some(config.max_output_length.max(SMALLEST_SCAN)) };
    let scan = reorganize::scan(
        &path,
        &ScanOptions { duplicates, page: Some(page) },
        config,
        fences(sandbox.as_ref()),
        &mut |done, total| {
            client.report_progress(done, total);
            !client.is_cancelled()
        },
    )?;
    Ok(CallToolResult::structured(serde_json::to_value(scan).context(|| "cannot write JSON")?))
}

fn apply(pipeline: &Pipeline, arguments: JsonObject, client: &Client) -> Result<CallToolResult> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        plan: Value,
        reason: Option<String>,
        #[serde(default)]
        dry_run: bool,
    }
    let Arguments { plan, reason, dry_run } = parse(arguments)?;
    let Pipeline { config, sandbox, .. } = pipeline;
    let plan = Plan::from_value(plan)?;
    let checked = match reorganize::check(&plan, config, fences(sandbox.as_ref())) {
        Ok(checked) => checked,
        Err(problems) => {
            let message = "Nothing was changed. Fix these steps, and send the whole plan again.";
            return Ok(result::error(json!({"status": "invalid", "message": message, "problems": problems})));
        }
    };
    let (changes, decision) = (&checked.changes, &checked.decision);
    if decision.verdict == Verdict::Deny {
        return Ok(refusal(&Status::Denied, decision, None));
    }
    if dry_run {
        return Ok(result::success(
            json!({"status": "checked", "reasons": decision.reasons, "changes": changes}),
        ));
    }
    if checked.needs_approval(config) {
        let question = format!("Apply this plan?\n\n{}", approval::stated_reason(reason.as_deref()));
        if let Some(refusal) =
            seek_approval(pipeline, client, &question, &checked.command(), decision, changes)?
        {
            return Ok(refusal);
        }
        checked.confirm_unchanged(&plan, config, fences(sandbox.as_ref()))?;
    }
    let progress = &mut |done, total| client.report_progress(done, total);
    Ok(match reorganize::apply(&checked, pipeline.session.clone(), config, &client.cancel, progress)? {
        Outcome::Applied { id, .. } => {
            result::success(json!({"status": "applied", "id": id.unwrap_or_default(), "changes": changes}))
        }
        Outcome::Undone { why, .. } => {
            result::error(json!({"status": "undone", "message": format!("{why}. Every step was put back.")}))
        }
    })
}
