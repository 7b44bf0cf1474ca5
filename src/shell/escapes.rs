//! Decodes backslash escapes, as `$'…'`, `printf` and `echo -e` do.

/// The construct whose escape rules apply: `$'…'`, `printf` or `echo -e`.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Quote,
    Printf,
    Echo,
}

/// Text whose backslash escapes have been decoded.
pub struct Decoded {
    pub text: Vec<u8>,
    /// Whether the text had a `\c` escape, at which `echo -e` stops printing.
    pub stopped: bool,
}

/// Replaces each backslash escape with the bytes that it denotes. An unrecognised escape is kept as it is.
pub fn decode(mut rest: &[u8], dialect: Dialect) -> Decoded {
    let mut text = Vec::with_capacity(rest.len());
    loop {
        rest = match rest {
            [] => return Decoded { text, stopped: false },
            [b'\\', b'c', ..] if dialect == Dialect::Echo => return Decoded { text, stopped: true },
            [b'\\', b'c', letter, after @ ..] if dialect == Dialect::Quote => {
                // `\cX` is the control character Ctrl-X.
                text.push(letter & 0x1f);
                after
            }
            [b'\\', escape @ ..] => decode_one(escape, dialect, &mut text),
            [byte, after @ ..] => {
                text.push(*byte);
                after
            }
        };
    }
}

/// Appends to `text` the decoded form of the escape that follows a backslash. Returns the bytes after the escape.
fn decode_one<'a>(escape: &'a [u8], dialect: Dialect, text: &mut Vec<u8>) -> &'a [u8] {
    let (digits, radix, max_digits) = match escape {
        [b'0', digits @ ..] if dialect == Dialect::Echo => (digits, 8, 3),
        [b'0'..=b'7', ..] if dialect != Dialect::Echo => (escape, 8, 3),
        [b'x', digits @ ..] => (digits, 16, 2),
        [b'u', digits @ ..] => (digits, 16, 4),
        [b'U', digits @ ..] => (digits, 16, 8),
        [quote @ (b'\'' | b'"' | b'?'), after @ ..] if dialect != Dialect::Echo => {
            text.push(*quote);
            return after;
        }
        _ => {
            let known =
                escape.first().and_then(|letter| b"abeEfnrtv\\".iter().position(|known| known == letter));
            text.push(known.map_or(b'\\', |index| b"\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\"[index]));
            return &escape[usize::from(known.is_some())..];
        }
    };
    let values = digits.iter().take(max_digits).map_while(|&digit| char::from(digit).to_digit(radix));
    let (count, value) = values.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
    if count == 0 && radix == 16 {
        text.push(b'\\');
        return escape;
    }
    // Only `\u` and `\U` take more than three digits. They give a character, and the other escapes give one byte.
    match char::from_u32(value).filter(|_| max_digits > 3) {
        Some(character) => text.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        None => text.push(value as u8),
    }
    &digits[count..]
}
