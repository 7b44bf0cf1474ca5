//! Tool results, bounded so that none floods a model's context.

use rmcp::model::CallToolResult;
use serde_json::{Map, Value, json};

use crate::error::Error;
use crate::text::words::shortened;

/// Each list in a result may take this many characters of JSON.
const LIST_BUDGET: usize = 5000;
const LONGEST_MESSAGE: usize = 3000;

/// Shortens each long list in `object`, and adds a field such as `changes_omitted` that counts the dropped
/// entries.
pub fn bounded(object: Value, is_error: bool) -> CallToolResult {
    let Value::Object(fields) = object else { return CallToolResult::structured(object) };
    let mut kept = Map::new();
    for (key, mut value) in fields {
        let mut omitted = 0;
        match &mut value {
            Value::Array(entries) => omitted = shorten_list(entries),
            Value::String(text) if key == "message" => *text = shortened(text, LONGEST_MESSAGE),
            _ => {}
        }
        let count = (omitted > 0).then(|| (format!("{key}_omitted"), json!(omitted)));
        kept.insert(key, value);
        kept.extend(count);
    }
    if is_error {
        CallToolResult::structured_error(kept.into())
    } else {
        CallToolResult::structured(kept.into())
    }
}

/// Turns an error into a tool result, so that the model can read it and correct its call.
pub fn failure(error: &Error) -> CallToolResult {
    bounded(error.to_json(), true)
}

fn shorten_list(entries: &mut Vec<Value>) -> usize {
    let (mut used, all) = (0, entries.len());
    let fits = |entry: &mut Value| {
        // A model has no use for where the trash keeps a file.
        entry.as_object_mut().map(|fields| fields.shift_remove("backup"));
        used += entry.to_string().len() + 1;
        used <= LIST_BUDGET
    };
    let kept = entries.iter_mut().map(fits).take_while(|fits| *fits).count();
    entries.truncate(kept);
    all - kept
}
