//! Serialises paths and other OS strings to JSON without loss: as a string if they are UTF-8, and otherwise as an array
//! of bytes.

use std::ffi::{OsStr, OsString};

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::platform::bytes::{OsStrExt, OsStringExt};

/// An OS string that serialises without loss, for use inside collections.
///
/// A plain field can use `#[serde(with = "bytes_json")]` instead.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bytes(#[serde(with = "self")] pub OsString);

impl std::borrow::Borrow<OsStr> for Bytes {
    fn borrow(&self) -> &OsStr {
        &self.0
    }
}

pub fn serialize<S: Serializer>(bytes: &impl AsRef<OsStr>, serializer: S) -> Result<S::Ok, S::Error> {
    match bytes.as_ref().to_str().filter(|_| serializer.is_human_readable()) {
        Some(text) => serializer.serialize_str(text),
        None => serializer.collect_seq(bytes.as_ref().as_bytes()),
    }
}

pub fn deserialize<'de, D: Deserializer<'de>, T: From<OsString>>(deserializer: D) -> Result<T, D::Error> {
    if !deserializer.is_human_readable() {
        return Vec::deserialize(deserializer).map(|bytes| OsString::from_vec(bytes).into());
    }
    deserializer.deserialize_any(BytesVisitor).map(T::from)
}

/// Serialises an optional path without loss.
pub mod option {
    use std::path::PathBuf;

    use super::{Bytes, Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
        path.clone().map(|path| Bytes(path.into())).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
        Ok(Option::<Bytes>::deserialize(deserializer)?.map(|bytes| bytes.0.into()))
    }
}

/// Serialises a list of paths without loss.
pub mod list {
    use std::path::PathBuf;

    use super::{Bytes, Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| Bytes(path.into())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<Bytes>::deserialize(deserializer)?.into_iter().map(|bytes| bytes.0.into()).collect())
    }
}

struct BytesVisitor;

impl<'de> Visitor<'de> for BytesVisitor {
    type Value = OsString;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a string or an array of bytes")
    }

    fn visit_str<E>(self, text: &str) -> Result<OsString, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut numbers: A) -> Result<OsString, A::Error> {
        let bytes: Result<_, _> = std::iter::from_fn(|| numbers.next_element::<u8>().transpose()).collect();
        bytes.map(OsString::from_vec)
    }
}
