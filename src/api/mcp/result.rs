//! Builds tool results, shortened so that none floods a model's context.

use rmcp::model::CallToolResult;
use serde_json::{Map, Value, json};

use crate::error::Error;
use crate::text::words::shortened;

/// The most characters of JSON that each list in a result may take.
const LIST_BUDGET: usize = 5000;
const LONGEST_MESSAGE: usize = 3000;

/// Returns the result of a call that succeeded, with the long lists in `object` shortened.
pub fn success(object: Value) -> CallToolResult {
    CallToolResult::structured(bounded(object))
}

/// Returns the result of a call that failed or was refused, with the long lists in `object` shortened.
pub fn error(object: Value) -> CallToolResult {
    CallToolResult::structured_error(bounded(object))
}

/// Shortens the `message` and each long list in `object`. For each shortened list it adds a field, such as
/// `changes_omitted`, that counts the dropped entries.
fn bounded(object: Value) -> Value {
    let Value::Object(fields) = object else { return object };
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
    kept.into()
}

/// Turns an error into a tool result, so that the model can read it and correct its call.
pub fn failure(error: &Error) -> CallToolResult {
    self::error(error.to_json())
}

/// Cuts a list down to [`LIST_BUDGET`], and returns the number of entries dropped.
fn shorten_list(entries: &mut Vec<Value>) -> usize {
    let (mut used, all) = (0, entries.len());
    let fits = |entry: &mut Value| {
        // The `backup` field says where the trash keeps a file, which is of no use to a model.
        entry.as_object_mut().map(|fields| fields.shift_remove("backup"));
        used += entry.to_string().len() + 1;
        used <= LIST_BUDGET
    };
    let kept = entries.iter_mut().map(fits).take_while(|fits| *fits).count();
    entries.truncate(kept);
    all - kept
}
