//! The JSON Schema that models are asked to follow when they write a plan. The parser in `read` also accepts synonyms
//! and other layouts.

use serde_json::{Value, json};

/// Returns the JSON Schema of a whole plan.
pub fn schema() -> Value {
    let mut step = step_schema();
    step["if"] = json!({"properties": {"action": {"enum": ["move", "copy"]}}});
    step["then"] = json!({"required": ["to"]});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "guard plan",
        "description": "Steps run in order, and each sees the result of those before it. \
                        Either all of them are applied or none is.",
        "type": "array",
        "items": step,
    })
}

/// Returns the schema of one step. It uses only the subset of JSON Schema that every tool-calling API accepts.
pub fn step_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": ["move", "copy", "delete", "mkdir"]},
            "path": {
                "type": "string",
                "description": "The file or folder, as a scan lists it: absolute, starting with ~/, or \
                                relative to the current folder. Wildcards are not expanded.",
            },
            "to": {
                "type": "string",
                "description": "For move and copy: the new path, or a folder to put it in, ending in /. \
                                Missing parent folders are created.",
            },
            "overwrite": {
                "type": "boolean",
                "description": "Whether a file already at the target goes to the trash. \
                                Without it, that is an error.",
            },
            "reason": {"type": "string", "description": "Why, for the person who approves the plan."},
        },
        "required": ["action", "path"],
        "additionalProperties": false,
    })
}
