//! The `rollback` and `undo` tools. Neither can force an undo over a conflict.

use std::path::PathBuf;

use rmcp::model::{CallToolResult, JsonObject};
use serde::Deserialize;
use serde_json::json;

use super::call::{Client, parse};
use super::form::seek_approval;
use super::history::shorten_prompt;
use super::result;
use crate::api::tools::undo_options;
use crate::capture::snapshot::{CommandIntent, checkpoint, flush_open_calls};
use crate::disk::change::Change;
use crate::error::{Error, ErrorKind, OrLog, Result};
use crate::history::names::{title_of, title_of_turn};
use crate::pipeline::stages::Pipeline;
use crate::policy::{Decision, Risk, Verdict};
use crate::store::Store;
use crate::text::escape::escape;
use crate::undo::{Frontend, Outcome, Plan, Request, Review, Selector, Status, perform};

pub fn rollback(pipeline: &Pipeline, mut arguments: JsonObject, client: &Client) -> Result<CallToolResult> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        id: Option<String>,
        checkpoint: Option<String>,
        #[serde(default)]
        merge: bool,
    }
    let base = take_shared_options(&mut arguments, pipeline)?;
    let Arguments { id, checkpoint, merge } = parse(arguments)?;
    let store = Store::open(&pipeline.config)?;
    let request = |selector| Request { selector, merge, ..base };
    let mut call = UndoTool { pipeline, client, checkpoint: None, refusal: None };
    match (non_empty(id), non_empty(checkpoint)) {
        (id, None) => call.run(&store, request(id.map(Selector::Id).unwrap_or_default())),
        (None, Some(name)) => {
            let Some(way_back) = checkpoint::way_back(&store, &pipeline.config.places, &name, false, None)?
            else {
                let message = "Nothing has changed since that checkpoint.";
                return Ok(result::success(json!({"status": "done", "message": message, "changes": []})));
            };
            call.checkpoint = Some(name);
            call.run(&store, request(Selector::Checkpoint(way_back.into())))
        }
        _ => Err(Error::of(ErrorKind::Input, "invalid arguments: give `id` or `checkpoint`, not both")),
    }
}

pub fn undo(pipeline: &Pipeline, mut arguments: JsonObject, client: &Client) -> Result<CallToolResult> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        #[serde(alias = "id")]
        turn: Option<String>,
        since: Option<String>,
    }
    let base = take_shared_options(&mut arguments, pipeline)?;
    let Arguments { turn, since } = parse(arguments)?;
    let selector = match (non_empty(turn), non_empty(since)) {
        (turn, None) => Selector::Turn(turn),
        (None, Some(first)) => Selector::SinceTurn(first),
        _ => return Err(Error::of(ErrorKind::Input, "invalid arguments: give `turn` or `since`, not both")),
    };
    let call = UndoTool { pipeline, client, checkpoint: None, refusal: None };
    call.run(&Store::open(&pipeline.config)?, Request { selector, merge: true, ..base })
}

/// Removes the options that `rollback` and `undo` share from `arguments`, and returns a request with them set. They are
/// parsed separately, since serde cannot both flatten a struct and refuse unknown fields.
fn take_shared_options(arguments: &mut JsonObject, pipeline: &Pipeline) -> Result<Request> {
    #[derive(Deserialize, Default)]
    #[serde(default)]
    struct Arguments {
        skip_conflicts: bool,
        keep_git: bool,
        keep_databases: bool,
        with_later: bool,
        markers: bool,
        include_unsure: bool,
        exclude: Vec<PathBuf>,
    }
    let shared = undo_options().filter_map(|(name, _)| arguments.remove_entry(name));
    let Arguments { skip_conflicts, keep_git, keep_databases, with_later, markers, include_unsure, exclude } =
        parse(shared.collect())?;
    let exclude = exclude.iter().map(|path| pipeline.config.places.absolute(path)).collect();
    Ok(Request {
        skip_conflicts,
        keep_git,
        keep_databases,
        with_later,
        markers,
        include_unsure,
        exclude,
        ..Request::default()
    })
}

/// Treats an empty string as absent, because some models send one for an argument that they leave out.
fn non_empty(argument: Option<String>) -> Option<String> {
    argument.filter(|text| !text.is_empty())
}

/// One call of the `rollback` or the `undo` tool. It reviews the undo's plan, and asks the user if the plan needs
/// approval.
struct UndoTool<'a> {
    pipeline: &'a Pipeline,
    client: &'a Client,
    /// The name of the checkpoint to go back to, if the call gives one.
    checkpoint: Option<String>,
    /// The answer to the model, if the user did not approve.
    refusal: Option<CallToolResult>,
}

impl UndoTool<'_> {
    fn run(mut self, store: &Store, request: Request) -> Result<CallToolResult> {
        let config = &self.pipeline.config;
        let dry_run = || perform(store, config, Request { dry_run: true, ..request.clone() }, &mut ());
        if self.pipeline.sandbox.is_some() && dry_run()?.status == Status::Interrupted {
            let message = "an earlier rollback was interrupted, and may reach outside the sandbox";
            return Err(Error::of(ErrorKind::Refused, message)
                .with_hint("ask the user to finish it with `guard rollback`"));
        }
        // What the agent's unfinished tool calls have changed so far is recorded first. Their recording is not ended,
        // since the model may be in the middle of such a call.
        flush_open_calls(&config.places, CommandIntent::OpensTrash, || Ok(config.clone()))
            .or_log("flush the open calls");
        let outcome = perform(store, config, request, &mut self)?;
        self.refusal.take().map_or_else(|| self.report(outcome), Ok)
    }

    /// Turns the undo's outcome into the result for the model.
    fn report(&self, mut outcome: Outcome) -> Result<CallToolResult> {
        let places = &self.pipeline.config.places;
        if let (Status::Nothing, Some(why)) = (outcome.status, outcome.refusal.take()) {
            let reasons: Vec<String> =
                [why.to_string()].into_iter().chain(outcome.warnings(places)).collect();
            return Err(Error::of(why.kind(), reasons.join(": ")));
        }
        let mut object = outcome.json(places);
        shorten_prompt(&mut object["turn"]);
        if outcome.status == Status::Conflict {
            object["in_the_way"] = json!(outcome.plan.in_the_way);
            object["message"] = json!(
                "Nothing was changed, since these files were changed afterwards. Where `merges` is true, `merge` \
                 keeps those edits; `skip_conflicts` undoes the other files, and `keep_databases` all but databases. \
                 `with_later` also undoes what is `in_the_way`, or ask the user, who can force it."
            );
            // The listed changes are what a forced undo would do, and a model would mistake them for what was
            // done.
            object["changes"] = json!([]);
        }
        Ok(if outcome.status == Status::Done { result::success(object) } else { result::error(object) })
    }

    /// Fails if the undo would change a path that the sandbox does not let commands write.
    fn check_sandbox(&self, plan: &Plan) -> Result<()> {
        let Some(sandbox) = &self.pipeline.sandbox else { return Ok(()) };
        let changed = plan.changes.iter().flat_map(Change::paths);
        if changed
            .chain(plan.conflicts.iter().map(|conflict| &conflict.path))
            .all(|path| sandbox.may_change_all_of(path))
        {
            return Ok(());
        }
        Err(Error::of(ErrorKind::Refused, "that rollback would change files that the sandbox protects")
            .with_hint("ask the user to run `guard rollback`"))
    }

    /// Returns the question for the user and the command that `guard approve` shows for it, or `None` if the undo needs
    /// no approval. It needs approval if it may take back the user's own work: by going back to a checkpoint, by
    /// including changes that the user may have made while a command ran, or by undoing another session's operations.
    fn question(&self, plan: &Plan, request: &Request) -> Option<(String, String)> {
        if let Some(name) = &self.checkpoint {
            let question = format!(
                "Go back to the checkpoint {}? That undoes every change since, yours too.\n\n",
                escape(name)
            );
            return Some((question, format!("guard rollback --to {name}")));
        }
        if request.include_unsure {
            let id = plan.turn.as_ref().map_or_else(
                || plan.operations.first().map_or("", |it| it.id.as_str()),
                |turn| turn.id.as_str(),
            );
            let question = "Also take back files that you may have written yourself while a command ran?\n\n";
            return Some((question.into(), format!("guard undo --include-unsure {id}")));
        }
        if matches!(request.selector, Selector::Newest | Selector::Turn(None)) && !request.with_later {
            return None;
        }
        let foreign = plan.operations.iter().find(|it| it.begin.session != self.pipeline.session)?;
        let (title, command) = match &plan.turn {
            Some(turn) => (title_of_turn(turn), format!("guard undo {}", turn.id)),
            None => (title_of(foreign), format!("guard rollback {}", foreign.id)),
        };
        Some((format!("Roll back {title}, which this session did not run?\n\n"), command))
    }
}

impl Frontend for UndoTool<'_> {
    fn review(&mut self, plan: &Plan, request: &Request) -> Result<Review> {
        self.check_sandbox(plan)?;
        if !plan.conflicts.is_empty() {
            return Ok(Review::Stop);
        }
        let Some((question, command)) = self.question(plan, request) else { return Ok(Review::Proceed) };
        let decision = Decision { verdict: Verdict::Ask, risk: Risk::Medium, reasons: Vec::new() };
        self.refusal =
            seek_approval(self.pipeline, self.client, &question, command.as_ref(), &decision, &plan.changes)?;
        Ok(if self.refusal.is_some() { Review::Stop } else { Review::Confirmed })
    }

    fn progress(&mut self, done: u64, total: u64) {
        self.client.report_progress(done, total);
    }
}
