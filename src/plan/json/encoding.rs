//! Text from the bytes that editors and Windows shells save.

use std::borrow::Cow;

use crate::error::{Error, Result};

/// UTF-8 or UTF-16, with or without a byte-order mark. Legacy encodings cannot be told apart, so fail.
pub fn decode(input: &[u8]) -> Result<Cow<'_, str>> {
    match input {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, ..] => Err(unreadable("the input is binary or UTF-32".into())),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [_, 0, ..] => utf16(input, u16::from_le_bytes),
        [0, _, ..] => utf16(input, u16::from_be_bytes),
        _ => match str::from_utf8(input) {
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
            Err(error) => {
                let line = input[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
                Err(unreadable(format!("line {line} is not UTF-8 text")))
            }
        },
    }
}

fn utf16(input: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>> {
    let (pairs, odd_byte) = input.as_chunks();
    match char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>() {
        Ok(text) if odd_byte.is_empty() => Ok(text.into()),
        _ => Err(unreadable("the input is binary, or damaged UTF-16".into())),
    }
}

fn unreadable(message: String) -> Error {
    Error::new(message).with_hint("save it as UTF-8")
}
