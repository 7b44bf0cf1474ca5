//! Matches file names in the text of a scan or a plan to the names on the disk, which may use another Unicode
//! normalisation or not be UTF-8 at all.

use std::ffi::{OsStr, OsString};

use unicode_normalization::UnicodeNormalization;

use crate::platform::bytes::OsStringExt;
use crate::text::escape::for_json;

/// Returns whether a shell would have expanded `name` at the start of a path, as it does `~user`, `$DIR` or `%TEMP%`.
pub fn looks_like_variable(name: &str) -> bool {
    name.starts_with(['~', '$']) || (name.len() > 2 && name.starts_with('%') && name.ends_with('%'))
}

/// Reverses a scan's escaping of bytes that are not UTF-8, so that the text `caf\xe9` gives a name with the byte 0xE9.
/// Returns `None` if `name` has no such escape.
pub fn raw_name(name: &str) -> Option<OsString> {
    if !name.contains('\\') {
        return None;
    }
    let mut pieces = name.split("\\x");
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte @ 0x80..) => bytes.extend([&[byte], &piece.as_bytes()[2..]].concat()),
            _ => bytes.extend([b"\\x", piece.as_bytes()].concat()),
        }
    }
    let raw = OsString::from_vec(bytes);
    (raw != name && for_json(&raw).eq_ignore_ascii_case(name)).then_some(raw)
}

/// Returns the name in Unicode's composed form (NFC). Returns `None` for a name that is ASCII or is not UTF-8, since it
/// has no other form.
pub fn composed(name: &OsStr) -> Option<String> {
    name.to_str().filter(|name| !name.is_ascii()).map(|name| name.nfc().collect())
}

/// Returns whether two names are equal after Unicode normalisation.
pub fn same_when_normalized(one: &OsStr, other: &OsStr) -> bool {
    one == other || composed(one).is_some_and(|one| Some(one) == composed(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_back_only_what_a_scan_writes() {
        assert_eq!(raw_name(r"caf\xe9\x41.txt"), Some(OsString::from_vec(b"caf\xe9\\x41.txt".into())));
        for literal in ["plain", r"a\x2fb", r"\xc3\xa9", r"end\x", r"\xé"] {
            assert_eq!(raw_name(literal), None, "{literal}");
        }
    }
}
