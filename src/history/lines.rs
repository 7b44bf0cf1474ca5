//! Compares two versions of a text line by line, for `diff`, `blame`, `review` and the timeline.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};

/// The size in bytes of the largest file that is compared line by line.
pub const LARGEST_COMPARED: u64 = 16 << 20;
const CONTEXT_LINES: usize = 3;
/// How long the search for the shortest diff may take. After that, the diff is still correct but may be longer.
const DIFF_TIME_LIMIT: Duration = Duration::from_secs(1);
/// How many bytes are searched for a NUL to tell whether a file is binary. git uses the same number.
const BINARY_PROBE: usize = 8000;

/// What a diff says of one line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Same,
    Removed,
    Added,
}

impl Sign {
    pub fn mark(self) -> char {
        match self {
            Self::Same => ' ',
            Self::Removed => '-',
            Self::Added => '+',
        }
    }
}

/// A group of changed lines that lie close together, with a few lines of context around them.
pub struct Hunk<'a> {
    /// The hunk's header line, such as `@@ -2,5 +2,6 @@`.
    pub header: String,
    /// The lines of the new text that the hunk covers.
    pub new_lines: Range<usize>,
    /// The hunk's lines, each with its line feed if it has one.
    pub lines: Vec<(Sign, &'a [u8])>,
}

impl Hunk<'_> {
    pub fn count(&self, sign: Sign) -> u64 {
        self.lines.iter().filter(|(own, _)| *own == sign).count() as u64
    }

    /// Takes the whole new text of the diff, and returns that text with only this hunk reverted.
    pub fn reverted_in(&self, new: &[u8]) -> Vec<u8> {
        let mut lines = split(new);
        let old_lines = self.lines.iter().filter(|(sign, _)| *sign != Sign::Added).map(|(_, line)| *line);
        lines.splice(self.new_lines.clone(), old_lines);
        lines.concat()
    }
}

pub fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(BINARY_PROBE)].contains(&0)
}

/// Splits `content` into lines. Each line keeps its line feed, so that joining them gives the same bytes.
pub fn split(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|&byte| byte == b'\n').collect()
}

pub fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIME_LIMIT))
}

pub fn hunks<'a>(old: &'a [u8], new: &'a [u8]) -> Vec<Hunk<'a>> {
    let (old, new) = (split(old), split(new));
    let mut hunks = Vec::new();
    for group in similar::group_diff_ops(edits(&old, &new), CONTEXT_LINES) {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
        let new_lines = first.new_range().start..last.new_range().end;
        let mut lines = Vec::new();
        for edit in &group {
            if edit.tag() == DiffTag::Equal {
                lines.extend(old[edit.old_range()].iter().map(|line| (Sign::Same, *line)));
            } else {
                lines.extend(old[edit.old_range()].iter().map(|line| (Sign::Removed, *line)));
                lines.extend(new[edit.new_range()].iter().map(|line| (Sign::Added, *line)));
            }
        }
        hunks.push(Hunk { header: UnifiedHunkHeader::new(&group).to_string(), new_lines, lines });
    }
    hunks
}
