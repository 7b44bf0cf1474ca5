//! Parses one JSON document. A key that is given twice with different values is an error, whereas most parsers silently
//! keep the last value.

use std::fmt;

use jsonc_parser::ParseOptions;
use jsonc_parser::errors::ParseErrorKind;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Value};

/// Why a document does not parse, and where.
pub struct SyntaxError {
    pub offset: usize,
    pub cause: String,
    /// Whether the text ended inside an array or an object.
    pub ran_out: bool,
}

pub fn parse_strict(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().map(|UniqueKeys(value)| value)
}

/// Parses JSON, and also accepts the departures from the standard that have one clear meaning, such as comments and
/// trailing commas.
pub fn parse_lenient(text: &str) -> Result<Value, SyntaxError> {
    let options = ParseOptions {
        allow_missing_commas: false,
        // `\x` escapes stay off. They would turn `\xe9` into "é", but `guard scan` writes `\xe9` for a raw byte in a
        // file name.
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    jsonc_parser::parse_to_serde_value(text, &options).map(|UniqueKeys(value)| value).map_err(|error| {
        let mut cause = error.kind().to_string();
        if let Some(initial) = cause.get_mut(..1) {
            initial.make_ascii_lowercase();
        }
        let ran_out =
            matches!(error.kind(), ParseErrorKind::UnterminatedArray | ParseErrorKind::UnterminatedObject);
        SyntaxError { offset: error.range().start, cause, ran_out }
    })
}

/// A JSON value that fails to deserialise if an object gives one key two different values.
struct UniqueKeys(Value);

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder).map(Self)
    }
}

struct Builder;

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(UniqueKeys(item)) = source.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((key, UniqueKeys(value))) = source.next_entry::<String, _>()? {
            match members.entry(key) {
                Entry::Vacant(free) => drop(free.insert(value)),
                Entry::Occupied(taken) if *taken.get() == value => {}
                Entry::Occupied(taken) => {
                    return Err(de::Error::custom(format!("the key {:?} is given twice", taken.key())));
                }
            }
        }
        Ok(members.into())
    }
}
