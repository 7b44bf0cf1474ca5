//! Converts paths and other system strings to bytes, and back.
//!
//! A Windows string is UTF-16 in which a surrogate may lack its pair. Its bytes are WTF-8: UTF-8, with an unpaired
//! surrogate encoded as if it were a character. So every name survives the round trip. When bytes are converted to a
//! string, each byte that is not valid WTF-8 becomes U+FFFD.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::windows::ffi::OsStringExt as _;
use std::sync::{Mutex, PoisonError};

pub trait OsStrExt {
    fn from_bytes(bytes: &[u8]) -> &Self;
    fn as_bytes(&self) -> &[u8];
}

pub trait OsStringExt {
    fn from_vec(bytes: Vec<u8>) -> Self;
}

impl OsStrExt for OsStr {
    fn from_bytes(bytes: &[u8]) -> &Self {
        /// The rare strings that were not UTF-8 and had to be decoded. The returned reference needs an owner, so each
        /// distinct string is leaked once and kept here.
        static DECODED: Mutex<BTreeSet<&'static OsStr>> = Mutex::new(BTreeSet::new());
        if let Ok(text) = str::from_utf8(bytes) {
            return text.as_ref();
        }
        let (text, mut decoded) = (decode(bytes), DECODED.lock().unwrap_or_else(PoisonError::into_inner));
        let kept = decoded.get(text.as_os_str()).copied().unwrap_or_else(|| text.leak());
        decoded.insert(kept);
        kept
    }

    fn as_bytes(&self) -> &[u8] {
        self.as_encoded_bytes()
    }
}

impl OsStringExt for OsString {
    fn from_vec(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| decode(error.as_bytes()), Self::from)
    }
}

/// Decodes WTF-8, which is UTF-8 that may also encode unpaired surrogates. Each invalid byte becomes U+FFFD.
fn decode(mut bytes: &[u8]) -> OsString {
    let mut units = Vec::new();
    while let Some(chunk) = bytes.utf8_chunks().next() {
        units.extend(chunk.valid().encode_utf16());
        bytes = match &bytes[chunk.valid().len()..] {
            [0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, rest @ ..] => {
                units.push(0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f));
                rest
            }
            [_, rest @ ..] => {
                units.push(char::REPLACEMENT_CHARACTER as u16);
                rest
            }
            [] => &[],
        };
    }
    OsString::from_wide(&units)
}
