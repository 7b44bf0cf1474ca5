//! Collects a command's output in bounded memory, and turns it into plain text of bounded length for a model.

use std::collections::VecDeque;
use std::io::{ErrorKind, PipeReader, Read};
use std::time::{Duration, Instant};

use crate::platform::pipes::{output_as_utf8, wait_readable, waiting_bytes};
use crate::text::words;

/// How long output is still read after the shell has ended, since the `tee` in `make > >(tee log)` may yet print.
const GRACE: Duration = Duration::from_millis(50);
/// How many bytes of output are kept for each character that will be shown. Escape codes and non-ASCII characters take
/// many bytes.
const BYTES_PER_CHARACTER: usize = 16;
const CHUNK: usize = 64 * 1024;

/// The start and the end of what a command wrote to stdout or stderr. The middle of a long stream is dropped.
#[derive(Debug, Default)]
pub struct Stream {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    length: u64,
}

/// The text of one stream, cleaned and shortened for a report.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DisplayedStream {
    pub text: String,
    /// The length in bytes of the whole stream, before it was shortened.
    pub length: u64,
    pub truncated: bool,
}

impl Stream {
    pub fn whole(bytes: Vec<u8>) -> Self {
        Self { length: bytes.len() as u64, head: bytes, tail: VecDeque::new() }
    }

    /// Appends `bytes`, and keeps at most `room` bytes at each end of the stream.
    fn push(&mut self, bytes: &[u8], room: usize) {
        self.length += bytes.len() as u64;
        let (first, rest) = bytes.split_at(bytes.len().min(room.saturating_sub(self.head.len())));
        self.head.extend_from_slice(first);
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(room));
    }

    /// Decodes the stream as text without escape codes, or replaces it with a summary if it is binary.
    fn clean(mut self) -> Cleaned {
        let mut tail = Vec::from(self.tail);
        let has_gap = self.length > (self.head.len() + tail.len()) as u64;
        if !has_gap {
            self.head.append(&mut tail);
        }
        (self.head, tail) = (output_as_utf8(self.head), output_as_utf8(tail));
        if is_binary(&self.head) {
            let kind =
                infer::get(&self.head).map(|kind| format!(", {}", kind.mime_type())).unwrap_or_default();
            let head = format!("[binary output: {}{kind}]", words::count(self.length, "byte"));
            return Cleaned { head, tail: None, length: self.length, binary: true };
        }
        let tail = has_gap.then(|| if is_binary(&tail) { "[binary output]".into() } else { plain(&tail) });
        Cleaned { head: plain(&self.head), tail, length: self.length, binary: false }
    }
}

/// A stream as plain text, before it is shortened.
struct Cleaned {
    head: String,
    /// The end of the stream, or `None` if `head` holds the whole stream.
    tail: Option<String>,
    length: u64,
    binary: bool,
}

impl Cleaned {
    /// Returns how many characters it takes to show the whole stream, or `usize::MAX` if its middle is already lost.
    fn full_length(&self) -> usize {
        if self.tail.is_some() { usize::MAX } else { self.head.chars().count() }
    }

    /// Shortens the text to `limit` characters by replacing its middle with a marker.
    fn fit(self, limit: usize) -> DisplayedStream {
        if self.binary || self.full_length() <= limit {
            return DisplayedStream { text: self.head, length: self.length, truncated: self.binary };
        }
        let marker = format!("\n[... truncated: {} bytes in all ...]\n", self.length);
        let text = match limit.checked_sub(marker.len()) {
            Some(room) => {
                let (head, tail) = (&self.head, self.tail.as_ref().unwrap_or(&self.head));
                format!("{}{marker}{}", first(head, room.div_ceil(2)), last(tail, room / 2))
            }
            None => first(&self.head, limit).to_owned(),
        };
        DisplayedStream { text, length: self.length, truncated: true }
    }
}

/// Shortens both streams to `limit` characters in total. Each stream gets half, plus whatever the other does not
/// use.
pub fn show(stdout: Stream, stderr: Stream, limit: usize) -> [DisplayedStream; 2] {
    let (stdout, stderr) = (stdout.clean(), stderr.clean());
    let for_stderr = stderr.full_length().min((limit / 2).max(limit.saturating_sub(stdout.full_length())));
    [stdout.fit(limit - for_stderr), stderr.fit(for_stderr)]
}

fn first(text: &str, characters: usize) -> &str {
    &text[..text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at)]
}

fn last(text: &str, characters: usize) -> &str {
    &text[text.char_indices().rev().take(characters).last().map_or(text.len(), |(at, _)| at)..]
}

/// Returns whether the output is binary data. A stray NUL or a few Latin-1 letters in a log do not count.
fn is_binary(bytes: &[u8]) -> bool {
    let is_odd = |byte: &&u8| matches!(byte, 0..=6 | 0x10..=0x1a | 0x1c..=0x1f);
    let controls = bytes.iter().filter(is_odd).count();
    let invalid: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    controls * 10 > bytes.len() || (invalid >= 4 && (controls + invalid) * 10 > bytes.len() * 3)
}

/// Removes escape sequences. It works line by line, so that a sequence that never ends swallows at most one line.
fn plain(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes).replace('\0', "\\0");
    let lines: Vec<String> =
        text.split('\n').map(|line| anstream::adapter::strip_str(line).to_string()).collect();
    lines.join("\n")
}

/// Reads stdout and stderr until they close, or until shortly after `ended` becomes readable, since a background
/// job may keep them open forever. `limit` is the number of characters that will be shown.
pub fn collect(pipes: [PipeReader; 2], ended: &PipeReader, limit: usize) -> [Stream; 2] {
    let room = limit.saturating_mul(BYTES_PER_CHARACTER).max(CHUNK);
    let mut open = pipes.map(Some);
    let mut streams = [Stream::default(), Stream::default()];
    let mut buffer = vec![0; CHUNK];
    let mut deadline: Option<Instant> = None;
    while open.iter().any(Option::is_some) {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let watched = open.iter().flatten().chain(deadline.is_none().then_some(ended));
        let Ok(ready) = wait_readable(&watched.collect::<Vec<_>>(), left) else { break };
        let mut ready = ready.into_iter();
        let is_last_round = left == Some(Duration::ZERO);
        for (slot, stream) in open.iter_mut().zip(&mut streams) {
            let Some(pipe) = slot.as_mut().filter(|_| ready.next() == Some(true)) else { continue };
            if is_last_round {
                // A command can enlarge its pipe, so the buffer grows to take everything that is waiting there.
                buffer.resize(CHUNK.max(waiting_bytes(pipe)), 0);
            }
            match pipe.read(&mut buffer) {
                Ok(length @ 1..) => stream.push(&buffer[..length], room),
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                _ => *slot = None,
            }
        }
        if is_last_round {
            break;
        }
        if ready.next() == Some(true) {
            deadline = Some(Instant::now() + GRACE);
        }
    }
    streams
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(stdout: &[u8], stderr: &[u8], limit: usize) -> [DisplayedStream; 2] {
        show(Stream::whole(stdout.into()), Stream::whole(stderr.into()), limit)
    }

    #[test]
    fn both_streams_share_the_limit_at_every_size() {
        for limit in [0, 1, 39, 80, 81, 500] {
            for (out, err) in [(0, 0), (500, 0), (501, 0), (10, 900), (900, 10), (900, 900), (250, 250)] {
                let [stdout, stderr] = shown("日".repeat(out).as_bytes(), "é".repeat(err).as_bytes(), limit);
                let kept = stdout.text.chars().count() + stderr.text.chars().count();
                assert_eq!(kept, limit.min(out + err), "{limit} {out} {err}");
                assert_eq!(stdout.truncated || stderr.truncated, out + err > limit);
            }
        }
    }

    #[test]
    fn endless_output_keeps_only_its_ends() {
        let mut stream = Stream::default();
        (0..10_000).for_each(|line| stream.push(format!("{line}\n").as_bytes(), 100));
        assert_eq!((stream.head.len(), stream.tail.len()), (100, 100));
        let [stdout, _] = show(stream, Stream::default(), 61);
        assert_eq!(stdout.text, "0\n1\n2\n3\n4\n\n[... truncated: 48890 bytes in all ...]\n9998\n9999\n");
    }

    #[test]
    fn text_survives_what_is_odd_in_it() {
        let text = |bytes: &[u8]| shown(bytes, b"", 1000)[0].text.clone();
        assert_eq!(text(b"\x1b[1;31mred\x1b[0m \x1b]8;;http://x\x1b\\link\x1b]8;;\x07\r\n"), "red link\r\n");
        assert_eq!(text(b"\x1b]0;a title without an end\nnext\n"), "\nnext\n");
        assert_eq!(text(b"caf\xe9\n"), "caf\u{fffd}\n");
        assert_eq!(text(b"./src/main.rs\0./src/library.rs\0"), r"./src/main.rs\0./src/library.rs\0");
        assert_eq!(text(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), "[binary output: 16 bytes, image/png]");
    }
}
