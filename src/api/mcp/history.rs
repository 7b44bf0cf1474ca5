//! The `log` tool, which reads the history, and the `checkpoint` tool, which marks a state to return to.

use std::path::PathBuf;

use rmcp::model::{CallToolResult, JsonObject};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Client, parse};
use super::result;
use crate::capture::snapshot::checkpoint::{self, Checkpoint};
use crate::error::Result;
use crate::history::concerns;
use crate::history::entries::Filter;
use crate::pipeline::describe::history::{self, TurnsJson};
use crate::pipeline::describe::time::timestamp;
use crate::pipeline::stages::Pipeline;
use crate::store::{Operation, Store};
use crate::text::escape::for_json;
use crate::text::words::shortened;

const DEFAULT_ENTRIES: usize = 20;
const MOST_ENTRIES: usize = 100;
/// The most characters of a command or a prompt that the `log` tool returns.
pub const LONGEST_TEXT: usize = 200;

pub fn log(pipeline: &Pipeline, arguments: JsonObject, _client: &Client) -> Result<CallToolResult> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        limit: Option<usize>,
        path: Option<PathBuf>,
    }
    let Arguments { limit, path } = parse(arguments)?;
    let (store, places) = (&Store::open(&pipeline.config)?, &pipeline.config.places);
    let path = path.map(|path| places.absolute(&path));
    let judged = Filter::new(store, Some(&places.workspace), None, path.as_deref()).history_with_matches()?;
    // Damaged records are left out, since a model can do nothing about them. The operations of other workspaces are
    // left out too.
    let wanted =
        judged.flatten().filter(|(one, is_wanted)| *is_wanted && concerns(store, one, &places.workspace));
    let (mut operations, mut turns) = (Vec::new(), TurnsJson::default());
    for (operation, _) in wanted.take(limit.unwrap_or(DEFAULT_ENTRIES).min(MOST_ENTRIES)) {
        operations.push(entry(&operation));
        turns.add(store, &operation);
    }
    turns.turns.iter_mut().for_each(shorten_prompt);
    Ok(result::success(json!({"operations": operations, "turns": turns.turns})))
}

/// Cuts the `prompt` field of a turn's JSON to [`LONGEST_TEXT`] characters.
pub fn shorten_prompt(turn: &mut Value) {
    if let Some(Value::String(prompt)) = turn.get_mut("prompt") {
        *prompt = shortened(prompt, LONGEST_TEXT);
    }
}

/// Describes an operation as `guard log --json` does, without the parts that would only fill a model's context.
fn entry(operation: &Operation) -> Value {
    let mut entry = history::json(operation);
    entry["command"] = json!(shortened(&for_json(&operation.begin.command), LONGEST_TEXT));
    if let Some(counts) = entry["counts"].as_object_mut() {
        counts.retain(|_, count| *count != 0);
    }
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|key, value| {
            !["workspace", "ended", "gaps"].contains(&key.as_str()) && !value.is_null() && *value != json!([])
        });
    }
    entry
}

/// Makes a checkpoint, or lists the checkpoints if no name is given. A model cannot replace or delete a checkpoint,
/// since the user may need it to go back.
pub fn checkpoint(pipeline: &Pipeline, arguments: JsonObject, _client: &Client) -> Result<CallToolResult> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Arguments {
        name: Option<String>,
    }
    let Arguments { name } = parse(arguments)?;
    let (store, places) = (&Store::open(&pipeline.config)?, &pipeline.config.places);
    let about = |it: &Checkpoint| json!({"name": it.name, "created": timestamp(it.at), "files": it.files});
    let Some(name) = name.filter(|name| !name.is_empty()) else {
        let listed: Vec<Value> =
            checkpoint::list(store, Some(&places.workspace))?.iter().map(about).collect();
        return Ok(result::success(json!({"checkpoints": listed})));
    };
    let made = checkpoint::create(store, places, &name, false, None)?;
    let mut object = about(&made);
    object["status"] = json!("done");
    object["left_out"] = json!(made.left_out);
    Ok(result::success(object))
}
