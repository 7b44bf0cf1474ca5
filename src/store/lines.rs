//! The line format of the store's text records: a checksum, a space, JSON and a line feed.

use std::io::{self, BufRead, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::disk::parallel;

/// How many items of a long list are stored on one line.
const ITEMS_PER_LINE: usize = 128;
/// How many lines of a long list are held in memory at a time.
const LINES_AT_ONCE: usize = 40;
/// The length of a line's checksum, which is a CRC-32 in hex.
const CHECKSUM_DIGITS: usize = 8;
/// Where a line's JSON starts, after the checksum and a space.
const JSON_START: usize = CHECKSUM_DIGITS + 1;

/// Appends `value` to `out` as one line.
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(b"00000000 ");
    // Serializing cannot fail: JSON can represent all of the store's types, and writing to a `Vec` always succeeds.
    let _ = serde_json::to_writer(&mut *out, value);
    let checksum = crc32fast::hash(&out[start + JSON_START..]);
    // This write cannot fail, because a CRC-32 always fits in eight hex digits.
    let _ = write!(&mut out[start..start + CHECKSUM_DIGITS], "{checksum:08x}");
    out.push(b'\n');
}

/// Returns `value` as one line.
pub fn encoded(value: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    encode(value, &mut line);
    line
}

/// Decodes one line, which must include its line feed. Returns `None` if the line is incomplete, fails its checksum or
/// does not hold a `T`.
pub fn decode<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let (checksum, json) = line.strip_suffix(b"\n")?.split_at_checked(JSON_START)?;
    let checksum = u32::from_str_radix(str::from_utf8(checksum).ok()?.trim_end(), 16).ok()?;
    (checksum == crc32fast::hash(json)).then(|| serde_json::from_slice(json).ok())?
}

/// Splits a file's bytes into lines. Skips blank lines, and lines that end in zero bytes, which a power cut leaves
/// behind.
pub fn split(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let was_written = |line: &&[u8]| !matches!(line, [b'\n'] | [.., 0] | [.., 0, b'\n']);
    bytes.split_inclusive(|byte| *byte == b'\n').filter(was_written)
}

/// Writes a list of any length, encoding it on several threads. `encode_line` turns a slice of items into one line.
pub fn write_list<T: Sync>(
    out: &mut impl Write,
    items: &[T],
    encode_line: impl Fn(&[T]) -> Vec<u8> + Sync,
) -> io::Result<()> {
    let mut parts = items.chunks(LINES_AT_ONCE * ITEMS_PER_LINE);
    parts.try_for_each(|part| {
        out.write_all(&parallel::map(part.chunks(ITEMS_PER_LINE).collect(), &encode_line).concat())
    })
}

/// Reads a file that has one header line followed by a list from [`write_list`], and calls `adjust` on each item. An
/// unfinished last line is ignored. A damaged line gives an `InvalidData` error.
pub fn read_list<H: DeserializeOwned, T: DeserializeOwned + Send>(
    file: std::fs::File,
    adjust: impl Fn(&mut T) + Sync,
) -> io::Result<(H, Vec<T>)> {
    let damaged = |number: usize| io::Error::new(io::ErrorKind::InvalidData, format!("line {number}"));
    let (mut reader, mut bytes) = (io::BufReader::with_capacity(1 << 16, file), Vec::new());
    reader.read_until(b'\n', &mut bytes)?;
    let header = decode(&bytes).ok_or_else(|| damaged(1))?;
    let decode_line = |line: &[u8]| {
        let mut items: Vec<T> = decode(line)?;
        items.iter_mut().for_each(&adjust);
        Some(items)
    };
    let (mut items, mut numbers) = (Vec::new(), 2..);
    while !reader.fill_buf()?.is_empty() {
        bytes.clear();
        for _ in 0..LINES_AT_ONCE {
            if reader.read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
        }
        let whole_lines = split(&bytes).filter(|line| line.ends_with(b"\n")).collect();
        for (line, number) in parallel::map(whole_lines, decode_line).into_iter().zip(&mut numbers) {
            items.extend(line.ok_or_else(|| damaged(number))?);
        }
    }
    Ok((header, items))
}
