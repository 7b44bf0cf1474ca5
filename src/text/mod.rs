//! General helpers for text and bytes: escaping, decoding, matching, formatting numbers and masking secrets.

pub mod bytes_json;
pub mod encoding;
pub mod escape;
pub mod layout;
pub mod matching;
pub mod pattern;
pub mod secrets;
pub mod words;

/// Appends formatted text to a `String`. Unlike `write!`, it returns no `Result`.
macro_rules! put {
    ($text:expr, $($format:tt)*) => { $text.push_str(&format!($($format)*)) };
}

/// Appends formatted text and a line feed to a `String`.
macro_rules! put_line {
    ($text:expr, $($format:tt)*) => { $text.push_str(&(format!($($format)*) + "\n")) };
}

pub(crate) use {put, put_line};
