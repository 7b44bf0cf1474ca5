//! Decodes settings and plans from the encodings that editors and Windows shells save them in.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Why some bytes are not text.
pub enum Undecodable {
    /// The bytes are binary data, UTF-32, or damaged UTF-16.
    Binary,
    /// The line with this number is not valid UTF-8. guard does not guess at legacy encodings, which cannot be told
    /// apart.
    NotUtf8 { line: usize },
}

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
pub fn decode(input: &[u8]) -> Result<Cow<'_, str>, Undecodable> {
    let (encoding, mark) = match input {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, ..] => return Err(Undecodable::Binary),
        // A config or a plan starts with an ASCII character, so a zero in the first two bytes means UTF-16 without a
        // byte-order mark.
        [_, 0, ..] => (UTF_16LE, 0),
        [0, _, ..] => (UTF_16BE, 0),
        _ => Encoding::for_bom(input).unwrap_or((UTF_8, 0)),
    };
    if encoding != UTF_8 {
        return encoding
            .decode_without_bom_handling_and_without_replacement(&input[mark..])
            .ok_or(Undecodable::Binary);
    }
    match str::from_utf8(input) {
        // There may be several byte-order marks, since each tool that saved the file may have added one.
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
        Err(error) => Err(Undecodable::NotUtf8 {
            line: input[..error.valid_up_to()].split(|&byte| byte == b'\n').count(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_utf16_in_both_orders_with_or_without_a_mark() {
        for text in ["a = 'é😀'", "\u{feff}a = 'é😀'"] {
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = text.encode_utf16().flat_map(to_bytes).collect();
                assert_eq!(decode(&bytes).ok().as_deref(), Some("a = 'é😀'"));
                assert!(matches!(decode(&bytes[..bytes.len() - 1]), Err(Undecodable::Binary)));
            }
        }
        assert!(matches!(decode(b"a\ncaf\xe9"), Err(Undecodable::NotUtf8 { line: 2 })));
    }
}
