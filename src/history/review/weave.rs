//! Tracks the lines of one file under review, with who added and who removed each.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use similar::DiffTag;

use super::Author;
use crate::history::lines::{self, Sign};

/// The accepted text and the current text of a file, interleaved in one list of lines, as SCCS stores versions.
///
/// The accepted text is the file with all the agents' pending changes undone, so it has every line that no pending
/// change added. The current text is the file as it is now, so it has every line that no pending change removed. An
/// edit by the user goes into both, so it is never pending.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Weave(Vec<Line>);

/// One line of the accepted text, the current text or both. A line that one pending change added and another removed is
/// in neither.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Line {
    text: Vec<u8>,
    /// The author of the pending change that added the line, if any.
    added: Option<Author>,
    /// The author of the pending change that removed the line, if any.
    removed: Option<Author>,
    /// Whether the user wrote this line to replace a pending line. `added` is then the author of the replaced line.
    is_edited: bool,
    /// Whether a later turn reverted part of an earlier turn's change here, so that the two cannot be undone
    /// separately.
    is_shared: bool,
}

/// A stretch of consecutive pending lines, which the user can keep or undo as one.
#[derive(Debug, Clone)]
pub struct Hunk {
    /// The hunk's id, which stays the same for as long as its lines do.
    pub id: String,
    /// The lines that the hunk covers in the accepted text, counted from 0.
    pub old: Range<usize>,
    /// The lines that the hunk covers in the current text.
    pub new: Range<usize>,
    /// The authors of the hunk's changes, oldest first.
    pub authors: Vec<Author>,
    /// Whether the user has rewritten some of the lines, so that an undo would destroy the user's edit too.
    pub is_edited: bool,
    /// The hunk's range in the weave's list of lines.
    span: Range<usize>,
}

/// One edit to the text: a range of its old lines, and the range of lines in the new text that replaces them.
#[derive(Clone)]
struct Region {
    old: Range<usize>,
    new: Range<usize>,
}

impl Line {
    fn new(text: &[u8], added: Option<Author>) -> Self {
        Self { text: text.into(), added, ..Self::default() }
    }

    fn is_pending(&self) -> bool {
        self.added.is_some() || self.removed.is_some()
    }

    fn is_accepted(&self) -> bool {
        self.added.is_none()
    }

    fn is_current(&self) -> bool {
        self.removed.is_none()
    }

    /// Strips the line ending, since git may have converted the ending of a committed line.
    fn without_ending(text: &[u8]) -> &[u8] {
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        text.strip_suffix(b"\r").unwrap_or(text)
    }
}

/// Joins lines into a text. A line with no line feed, which once ended the file, gets one if other lines follow it now.
fn join<'a>(lines: impl Iterator<Item = &'a Line>) -> Vec<u8> {
    let mut text = Vec::new();
    for line in lines {
        if text.last().is_some_and(|last| *last != b'\n') {
            text.push(b'\n');
        }
        text.extend(&line.text);
    }
    text
}

impl Weave {
    /// Makes the weave of a text in which nothing is pending.
    pub fn of(text: &[u8]) -> Self {
        Self(lines::split(text).into_iter().map(|line| Line::new(line, None)).collect())
    }

    pub fn accepted(&self) -> Vec<u8> {
        join(self.0.iter().filter(|line| line.is_accepted()))
    }

    pub fn current(&self) -> Vec<u8> {
        join(self.0.iter().filter(|line| line.is_current()))
    }

    /// Makes `next` the current text. With an `author`, the difference becomes pending. Without one, it is the user's
    /// own edit.
    pub fn advance(&mut self, next: &[u8], author: Option<Author>) {
        if self.current() == next {
            return;
        }
        if author.is_none() && (!self.0.iter().any(Line::is_pending) || self.accepted() == next) {
            return *self = Self::of(next);
        }
        let places: Vec<usize> = (0..self.0.len()).filter(|at| self.0[*at].is_current()).collect();
        let new = lines::split(next);
        let regions = self.regions(&places, &new);
        let length = self.0.len();
        let mut rest = std::mem::take(&mut self.0).into_iter();
        for Region { old, new: inserted } in regions {
            // The span also takes in the lines just above and below the edit that pending changes removed, since the
            // edit may put them back.
            let done = length - rest.len();
            let start = old.start.checked_sub(1).map_or(0, |before| places[before] + 1).max(done);
            let end = places.get(old.end).copied().unwrap_or(length);
            self.0.extend(rest.by_ref().take(start - done));
            let span = rest.by_ref().take(end.saturating_sub(start)).collect();
            self.0.extend(replace(span, &new[inserted], author));
        }
        self.0.extend(rest);
    }

    /// Diffs the current text against `new`, and returns the replaced ranges in order. `places` holds the index in the
    /// weave of each current line.
    fn regions(&self, places: &[usize], new: &[&[u8]]) -> Vec<Region> {
        let old: Vec<&[u8]> = places.iter().map(|at| &self.0[*at].text[..]).collect();
        let mut regions: Vec<Region> = Vec::new();
        let (mut old_at, mut new_at) = (0, 0);
        for edit in lines::edits(&old, new) {
            let (old_end, new_end) = (old_at + edit.old_range().len(), new_at + edit.new_range().len());
            match regions.last_mut() {
                _ if edit.tag() == DiffTag::Equal => {}
                Some(Region { old, new }) if old.end == old_at => (old.end, new.end) = (old_end, new_end),
                _ => regions.push(Region { old: old_at..old_end, new: new_at..new_end }),
            }
            (old_at, new_at) = (old_end, new_end);
        }
        // Among lines that repeat, a deletion or an insertion fits in several places. Slide it to a place where it
        // reverses a pending change, if there is one, since that reversal is most likely what its author meant.
        for at in 0..regions.len() {
            let Region { old: deleted, new: inserted } = regions[at].clone();
            let (text, range) = match (deleted.is_empty(), inserted.is_empty()) {
                (false, true) => (&old[..], &deleted),
                (true, false) => (new, &inserted),
                _ => continue,
            };
            let above = deleted.start - at.checked_sub(1).map_or(0, |before| regions[before].old.end + 1);
            let below = regions.get(at + 1).map_or(old.len(), |next| next.old.start - 1) - deleted.end;
            let up = (1..=above).take_while(|by| text[range.start - by] == text[range.end - by]).count();
            let down = (0..below).take_while(|by| text[range.start + by] == text[range.end + by]).count();
            let reverses = |start: &usize| {
                let after_previous = start.checked_sub(1).map_or(0, |before| places[before] + 1);
                match deleted.len() {
                    0 => places.get(*start).copied().unwrap_or(self.0.len()) > after_previous,
                    count => places[*start..start + count].iter().all(|at| !self.0[*at].is_accepted()),
                }
            };
            if let Some(start) =
                [deleted.start].into_iter().chain(deleted.start - up..=deleted.start + down).find(reverses)
            {
                let new_start = inserted.start + start - deleted.start;
                regions[at] =
                    Region { old: start..start + deleted.len(), new: new_start..new_start + inserted.len() };
            }
        }
        regions
    }

    /// Accepts each pending change that is also in `committed`, the text of the file in a commit.
    pub fn commit(&mut self, committed: &[u8]) {
        let theirs: Vec<&[u8]> = lines::split(committed).into_iter().map(Line::without_ending).collect();
        let current = self.0.iter().filter(|line| line.is_current());
        let ours: Vec<&[u8]> = current.map(|line| Line::without_ending(&line.text)).collect();
        let (mut is_committed, mut only_theirs) = (Vec::new(), FxHashMap::<&[u8], usize>::default());
        for edit in lines::edits(&ours, &theirs) {
            let is_equal = edit.tag() == DiffTag::Equal;
            is_committed.extend(edit.old_range().map(|_| is_equal));
            for at in edit.new_range().filter(|_| !is_equal) {
                *only_theirs.entry(theirs[at]).or_default() += 1;
            }
        }
        let mut is_committed = is_committed.into_iter();
        self.0.retain_mut(|line| {
            let is_in_commit = if line.is_current() {
                is_committed.next() == Some(true)
            } else {
                let left = only_theirs.get_mut(Line::without_ending(&line.text)).filter(|left| **left > 0);
                left.map(|left| *left -= 1).is_some()
            };
            if is_in_commit {
                (line.added, line.is_edited) = (None, false);
            }
            is_in_commit || line.is_current()
        });
    }

    /// Returns the pending hunks. The file's `name` goes into each id, so that equal hunks of two files differ.
    pub fn hunks(&self, name: &[u8]) -> Vec<Hunk> {
        let (mut hunks, mut start, mut old_at, mut new_at) = (Vec::new(), 0, 0, 0);
        for run in self.0.chunk_by(|one, next| one.is_pending() == next.is_pending()) {
            let side = |is_on_it: fn(&Line) -> bool| run.iter().filter(move |line| is_on_it(line));
            let old = old_at..old_at + side(Line::is_accepted).count();
            let new = new_at..new_at + side(Line::is_current).count();
            let span = start..start + run.len();
            (start, old_at, new_at) = (span.end, old.end, new.end);
            if !run[0].is_pending() {
                continue;
            }
            let (before, after) = (join(side(Line::is_accepted)), join(side(Line::is_current)));
            if before != after {
                let mut authors: Vec<Author> =
                    run.iter().flat_map(|it| [it.added, it.removed]).flatten().collect();
                authors.sort_unstable();
                authors.dedup();
                let id = short_hash(&[name, &before, &after]);
                let is_edited = run.iter().any(|line| line.is_edited);
                hunks.push(Hunk { id, old, new, authors, is_edited, span });
            }
        }
        let mut uses = FxHashMap::<String, usize>::default();
        hunks.iter().for_each(|hunk| *uses.entry(hunk.id.clone()).or_default() += 1);
        for twin in hunks.iter_mut().filter(|hunk| uses[&hunk.id] > 1) {
            twin.id = short_hash(&[twin.id.as_bytes(), format!("{:?}{:?}", twin.old, twin.new).as_bytes()]);
        }
        hunks
    }

    /// Returns the hunk's removed lines and then its added lines, with up to `context` unchanged lines on each side.
    pub fn lines_of(&self, hunk: &Hunk, context: usize) -> Vec<(Sign, &[u8])> {
        let is_context = |line: &&Line| !line.is_pending();
        let above = self.0[..hunk.span.start].iter().rev().take(context).take_while(is_context).count();
        let below = self.0[hunk.span.end..].iter().take(context).take_while(is_context);
        let own = &self.0[hunk.span.clone()];
        let above = self.0[hunk.span.start - above..hunk.span.start].iter().map(|line| (Sign::Same, line));
        let removed = own.iter().filter(|line| line.is_accepted()).map(|line| (Sign::Removed, line));
        let added = own.iter().filter(|line| line.is_current()).map(|line| (Sign::Added, line));
        let all = above.chain(removed).chain(added).chain(below.map(|line| (Sign::Same, line)));
        all.map(|(sign, line)| (sign, &line.text[..])).collect()
    }

    /// Returns whether another turn has changed the same lines that `author` changed in this hunk, so that `author`'s
    /// part cannot be undone alone.
    pub fn is_built_on(&self, hunk: &Hunk, author: Author) -> bool {
        self.0[hunk.span.clone()].iter().any(|line| {
            line.is_shared || (line.added == Some(author) && line.removed.is_some_and(|by| by != author))
        })
    }

    /// Accepts the hunks. If `only` names an author, this accepts just that author's part of each hunk, along with any
    /// earlier pending lines that the author rewrote.
    pub fn keep(&mut self, hunks: &[Hunk], only: Option<Author>) {
        for hunk in hunks.iter().rev() {
            let mut lines: Vec<Line> = self.0[hunk.span.clone()].into();
            let rewrites = lines.iter().any(|it| it.is_shared || (it.added.is_some() && it.removed == only));
            let is_kept = |by: Author| only.is_none_or(|only| by == only || (rewrites && by < only));
            lines.retain(|line| !line.removed.is_some_and(is_kept));
            for line in lines.iter_mut().filter(|line| line.added.is_some_and(is_kept)) {
                (line.added, line.is_edited) = (None, false);
            }
            self.0.splice(hunk.span.clone(), lines);
        }
    }

    /// Takes back the hunks. If `only` names an author, this takes back just that author's part of each hunk.
    pub fn undo(&mut self, hunks: &[Hunk], only: Option<Author>) {
        let is_undone = |by: Author| only.is_none_or(|only| by == only);
        for hunk in hunks.iter().rev() {
            let mut lines: Vec<Line> = self.0[hunk.span.clone()].into();
            lines.retain(|line| !line.added.is_some_and(is_undone));
            lines.iter_mut().for_each(|line| _ = line.removed.take_if(|by| is_undone(*by)));
            self.0.splice(hunk.span.clone(), lines);
        }
    }
}

/// Replaces the current lines of `span` with `inserted`. If an inserted line equals a removed line of the span, that
/// line is put back instead of being added anew.
fn replace(span: Vec<Line>, inserted: &[&[u8]], author: Option<Author>) -> Vec<Line> {
    let removed: Vec<&[u8]> = span.iter().filter(|it| !it.is_current()).map(|it| &it.text[..]).collect();
    let mut returns_as = vec![None; removed.len()];
    for edit in lines::edits(&removed, inserted).iter().filter(|edit| edit.tag() == DiffTag::Equal) {
        edit.old_range().zip(edit.new_range()).for_each(|(old, new)| returns_as[old] = Some(new));
    }
    let rewritten = span.iter().filter(|line| line.is_current()).filter_map(|line| line.added).max();
    let new_line = |text: &&[u8]| Line {
        is_edited: author.is_none() && rewritten.is_some(),
        ..Line::new(text, author.or(rewritten))
    };
    let (mut lines, mut returns_as, mut next, mut is_shared) = (Vec::new(), returns_as.into_iter(), 0, false);
    for mut line in span {
        if line.is_current() {
            line.removed = author;
            lines.extend((author.is_some() && line.added != author).then_some(line));
            continue;
        }
        if let Some(at) = returns_as.next().flatten() {
            lines.extend(inserted[next..at].iter().map(new_line));
            is_shared |= author.is_some() && line.removed != author;
            (line.removed, next) = (None, at + 1);
        }
        lines.push(line);
    }
    lines.extend(inserted[next..].iter().map(new_line));
    lines.iter_mut().filter(|line| line.is_pending()).for_each(|line| line.is_shared |= is_shared);
    lines
}

fn short_hash(parts: &[&[u8]]) -> String {
    let mut hasher = blake3::Hasher::new();
    parts.iter().for_each(|part| _ = hasher.update(&(part.len() as u64).to_le_bytes()).update(part));
    hasher.finalize().to_hex()[..10].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Replaces a few lines with lines that often repeat, which is what makes a diff ambiguous.
    fn edited(text: &[u8], random: &mut fastrand::Rng, mark: &str) -> Vec<u8> {
        let mut lines: Vec<Vec<u8>> = lines::split(text).into_iter().map(Vec::from).collect();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=lines.len());
            let end = lines.len().min(start + random.usize(..3));
            let new = (0..random.usize(..3)).map(|_| format!("{mark}{}\n", random.u8(..3)).into_bytes());
            lines.splice(start..end, Vec::from_iter(new));
        }
        lines.concat()
    }

    #[test]
    fn an_agents_edits_never_change_the_accepted_text_and_each_hunk_can_be_decided_alone() {
        for seed in 0..500 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let original = edited(b"0\n1\n2\n0\n1\n2\n0\n", random, "");
            let (mut weave, mut text) = (Weave::of(&original), original.clone());
            for author in 0..4 {
                text = edited(&text, random, "");
                weave.advance(&text, Some(Author(author)));
                assert_eq!((weave.accepted(), weave.current()), (original.clone(), text.clone()), "{seed}");
            }
            while let Some(hunk) = weave.hunks(b"").pop() {
                let (accepted, current) = (weave.accepted(), weave.current());
                if random.bool() {
                    weave.keep(&[hunk], None);
                    assert_eq!(weave.current(), current, "{seed}");
                } else {
                    weave.undo(&[hunk], None);
                    assert_eq!(weave.accepted(), accepted, "{seed}");
                }
            }
            assert_eq!(weave.accepted(), weave.current(), "{seed}");
        }
    }

    #[test]
    fn undoing_the_hunks_that_the_user_has_not_edited_takes_none_of_the_users_lines() {
        let own = |text: &[u8]| lines::split(text).iter().filter(|line| line.starts_with(b"mine")).count();
        for seed in 0..500 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let mut text = b"0\n1\n2\n0\n1\n2\n0\n".to_vec();
            let mut weave = Weave::of(&text);
            for round in 0..6 {
                let author = (round % 2 == 0).then_some(Author(round));
                text = edited(&text, random, &author.map_or(format!("mine{round}"), |_| String::new()));
                weave.advance(&text, author);
                assert_eq!(weave.current(), text, "{seed}");
            }
            let hunks: Vec<Hunk> = weave.hunks(b"").into_iter().filter(|hunk| !hunk.is_edited).collect();
            weave.undo(&hunks, None);
            assert!(own(&weave.current()) >= own(&text), "{seed}");
        }
    }
}
