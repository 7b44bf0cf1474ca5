//! Parses a hook's input as JSON, leaving out values that are too large or too deep to matter.
//!
//! An event can carry a tool's whole output, which may be huge, and which an agent written in JavaScript may have cut
//! in the middle of a surrogate pair. Neither must fail the hook, so each value is first read as raw JSON, and is
//! decoded only if it is small enough.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserializer;
use serde::de::Visitor;
use serde_json::Value;
use serde_json::value::RawValue;

/// A string or list with more bytes than this is read as null.
pub const LONGEST_VALUE: usize = 16 << 20;
/// A value that is nested more deeply than this is read as null. guard needs no such value.
const DEEPEST: usize = 6;

/// Parses a hook's input, which must be one JSON object.
pub fn parse(input: &[u8]) -> serde_json::Result<Value> {
    let text = String::from_utf8_lossy(input);
    object(text.trim_start_matches('\u{feff}'), 0)
}

fn object(text: &str, depth: usize) -> serde_json::Result<Value> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    Ok(fields.into_iter().map(|(name, raw)| (name, decode(raw, depth + 1))).collect())
}

fn decode(raw: &RawValue, depth: usize) -> Value {
    let text = raw.get();
    let decoded = match text.as_bytes().first() {
        _ if depth > DEEPEST => return Value::Null,
        Some(b'{') => object(text, depth),
        _ if text.len() > LONGEST_VALUE => return Value::Null,
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(text)
            .map(|items| items.into_iter().map(|item| decode(item, depth + 1)).collect()),
        // A string is read as bytes, since it may hold half a surrogate pair.
        Some(b'"') => serde_json::Deserializer::from_str(text).deserialize_bytes(LossyText),
        _ => serde_json::from_str(text),
    };
    // The syntax was checked already, so an error here means a number that is out of range, or a key that is not
    // valid text. guard needs neither.
    decoded.unwrap_or_default()
}

/// A serde visitor that decodes a JSON string, and replaces whatever is not valid UTF-8.
struct LossyText;

impl Visitor<'_> for LossyText {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(String::from_utf8_lossy(bytes).into())
    }
}
