//! Splits a scan into pages that fit in a model's context.

use serde::Serialize;

use super::{Duplicates, Entry, Scan};
use crate::error::{Error, ErrorKind, Result};

/// The part of a scan to list. `offset` and `limit` select from the list of entries, and the same range is taken from
/// the list of all duplicates' paths.
#[derive(Debug, Clone, Copy, Default)]
pub struct Page {
    pub offset: u64,
    pub limit: Option<u64>,
    /// The most characters that the whole JSON may have.
    pub max_chars: Option<usize>,
}

/// Collects the entries of one page while the scan runs, and only counts the others.
pub struct Collector {
    page: Page,
    seen: u64,
    chars: usize,
    entries: Vec<Entry>,
}

impl Collector {
    pub fn new(page: Page) -> Self {
        Self { page, seen: 0, chars: 0, entries: Vec::new() }
    }

    /// Counts `entry`, and keeps it if it falls within the page.
    pub fn offer(&mut self, entry: Entry) {
        self.seen += 1;
        let has_room = self.page.limit.is_none_or(|limit| (self.entries.len() as u64) < limit)
            && self.page.max_chars.is_none_or(|max| self.chars <= max);
        if self.seen > self.page.offset && has_room {
            self.chars += self.page.max_chars.map_or(0, |_| chars(&entry));
            self.entries.push(entry);
        }
    }

    /// Puts as many of the collected entries into `scan` as fit in the page, and sets `next_offset`.
    pub fn fill(self, scan: &mut Scan) -> Result<()> {
        let all_duplicates = scan.duplicates.take();
        let cut = |scan: &mut Scan, length: usize| {
            let end = self.page.offset.saturating_add(length as u64);
            scan.entries = Some(self.entries[..length].to_vec());
            scan.duplicates = all_duplicates.as_deref().map(|all| window(all, self.page.offset, length));
            scan.next_offset = (end < self.seen).then_some(end);
        };
        let Some(max) = self.page.max_chars else {
            cut(scan, self.entries.len());
            return Ok(());
        };
        // The totals by type get at most a quarter of the page, and the errors an eighth.
        while chars(&scan.types) > max / 4 && scan.types.pop().is_some() {}
        while chars(&scan.errors) > max / 8 && scan.errors.pop().is_some() {}
        // A page keeps at least one entry, since its reader would otherwise ask for the same page forever.
        let lengths: Vec<usize> = (self.entries.len().min(1)..=self.entries.len()).collect();
        let fitting = lengths.partition_point(|&length| {
            cut(scan, length);
            chars(scan) < max
        });
        cut(scan, lengths[fitting.saturating_sub(1)]);
        match chars(scan) {
            needed if needed >= max => {
                Err(Error::of(ErrorKind::Input, format!("not even one entry fits in {max} characters"))
                    .with_hint(format!("allow at least {}", needed * 2)))
            }
            _ => Ok(()),
        }
    }
}

/// Returns `groups` cut down to `length` paths, starting at path number `offset` of all the groups together.
fn window(groups: &[Duplicates], offset: u64, length: usize) -> Vec<Duplicates> {
    let paths = groups.iter().flat_map(|group| group.paths.iter().map(move |path| (group, path)));
    let mut shown: Vec<Duplicates> = Vec::new();
    for (group, path) in paths.skip(usize::try_from(offset).unwrap_or(usize::MAX)).take(length) {
        match shown.last_mut() {
            Some(last) if last.group == group.group => last.paths.push(path.clone()),
            _ => shown.push(Duplicates { paths: vec![path.clone()], ..*group }),
        }
    }
    shown
}

/// Returns the number of characters that `value` takes as JSON.
fn chars(value: &impl Serialize) -> usize {
    serde_json::to_string(value).map_or(0, |text| text.chars().count())
}
