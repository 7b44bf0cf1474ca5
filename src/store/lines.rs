//! The framing of every file that the store appends to: a checksum, a space, JSON, a line feed.

use std::io::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(b"00000000 ");
    // The store's types have no maps with odd keys, and memory takes every write.
    let _ = serde_json::to_writer(&mut *out, value);
    let checksum = crc32fast::hash(&out[start + 9..]);
    // Eight digits always fit.
    let _ = write!(&mut out[start..start + 8], "{checksum:08x}");
    out.push(b'\n');
}

pub fn encoded(value: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    encode(value, &mut line);
    line
}

/// `None` for a line that is torn or altered. `line` includes its line feed.
pub fn decode<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let (checksum, json) = line.strip_suffix(b"\n")?.split_at_checked(9)?;
    let checksum = u32::from_str_radix(str::from_utf8(checksum).ok()?.trim_end(), 16).ok()?;
    (checksum == crc32fast::hash(json)).then(|| serde_json::from_slice(json).ok())?
}

/// Without blank lines, and those that end in zeros: a power cut leaves these where nothing was written.
pub fn split(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let was_written = |line: &&[u8]| !matches!(line, [b'\n'] | [.., 0] | [.., 0, b'\n']);
    bytes.split_inclusive(|byte| *byte == b'\n').filter(was_written)
}
