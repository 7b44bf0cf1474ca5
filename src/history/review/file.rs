//! Describes one file with pending changes, and works out its state after some of them are kept or undone.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::commits::Committed;
use super::weave::{Hunk, Weave};
use super::{Author, Decision};
use crate::disk::content;
use crate::disk::hash::Hash;
use crate::error::OrLog;
use crate::store::{OperationId, Store, Version};
use crate::text::bytes_json;

/// A file's path and version at one moment. The version is `None` if the file did not exist.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    #[serde(with = "bytes_json")]
    pub path: PathBuf,
    pub version: Option<Version>,
}

/// What the pending changes did to a file, taken together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Created,
    Deleted,
    Moved,
    Modified,
}

/// A file that agents have changed, as it is on the disk and as the user last accepted it.
///
/// Changes to the lines of a text file are in `weave`. Every other change affects the whole file, and is in `earlier`:
/// a creation, a deletion, a move, a new mode, or new content in a file that is not text.
#[derive(Debug, Clone)]
pub struct PendingFile {
    pub now: Entry,
    /// For each pending whole-file change, its author and the file's state before it. Oldest first.
    pub earlier: Vec<(Author, Entry)>,
    /// The file's lines, with who added and who removed each. `None` if the file is not text, or if one of its versions
    /// is not saved.
    pub weave: Option<Weave>,
    pub hunks: Vec<Hunk>,
    /// Whether the user has changed the file's content after an agent did. This is set only if `weave` is `None`, since
    /// `weave` marks the user's edits line by line.
    pub is_edited: bool,
    /// The agents' operations that changed the file.
    pub operations: Vec<OperationId>,
}

/// The part of a file's pending changes that the user wants to keep or undo.
#[derive(Debug, Clone, Copy)]
pub enum Part<'a> {
    All,
    /// The hunks that have one of these ids.
    Hunks(&'a [String]),
    /// The changes of one turn, or of one operation outside any turn.
    By(Author),
}

impl Entry {
    fn mode(&self) -> Option<u32> {
        self.version.as_ref().map(|version| version.stat.mode)
    }

    fn has_content_of(&self, other: &Self) -> bool {
        let hash = |version: &Version| {
            let in_trash = || Hash::of_file(&content::open(version.trashed()?).ok()?, version.stat.size).ok();
            version.hash().or_else(in_trash)
        };
        match (&self.version, &other.version) {
            (Some(one), Some(other)) => {
                one.has_content_of(other)
                    || (one.stat.size == other.stat.size
                        && hash(one).is_some_and(|it| Some(it) == hash(other)))
            }
            (one, other) => one.is_none() && other.is_none(),
        }
    }
}

impl Status {
    /// Returns the letter that `git status` shows for this status.
    pub fn letter(self) -> char {
        match self {
            Self::Created => 'A',
            Self::Deleted => 'D',
            Self::Moved => 'R',
            Self::Modified => 'M',
        }
    }
}

impl PendingFile {
    pub(super) fn new(now: Entry, weave: Option<Weave>, operations: Vec<OperationId>) -> Self {
        Self { now, earlier: Vec::new(), weave, hunks: Vec::new(), is_edited: false, operations }
    }

    /// Loads the changes that were still pending after the user last kept or undid part of this file. If the lines that
    /// were stored then cannot be read, those changes count as kept.
    pub(super) fn resume(&mut self, decision: &Decision, store: &Store) {
        let read = |hash| postcard::from_bytes(&store.content().read(hash).or_log("read a review")?).ok();
        let weave = decision.lines.and_then(read).filter(|_| self.weave.is_some());
        if weave.is_some() || (decision.lines.is_none() && self.weave.is_none()) {
            (self.weave, self.is_edited) = (weave, decision.is_edited);
            self.earlier.clone_from(&decision.earlier);
        }
    }

    /// Makes `next` the file's current state. `text` is its content, if it is a text file. With an `author`, the
    /// difference becomes pending. Without one, the difference is the user's own change.
    pub(super) fn advance(&mut self, next: &Entry, text: Option<&[u8]>, author: Option<Author>) {
        match author {
            Some(author) if !self.is_same(&self.now, next) => self.earlier.push((author, self.now.clone())),
            Some(_) => {}
            None => self.follow_user(next),
        }
        if let Some((weave, text)) = self.weave.as_mut().zip(text) {
            weave.advance(text, author);
        }
        self.now = next.clone();
    }

    /// Applies the user's deletion, rename or change of mode to the states in `earlier` too, so that undoing an agent's
    /// change does not undo the user's.
    fn follow_user(&mut self, next: &Entry) {
        if self.is_same(&self.now, next) {
            return;
        }
        if next.version.is_none() {
            self.weave.iter_mut().for_each(|weave| *weave = Weave::default());
            return self.earlier.clear();
        }
        if let Some(at) = self.earlier.iter().rposition(|(_, entry)| self.is_same(entry, next)) {
            self.is_edited &= at > 0;
            return self.earlier.truncate(at);
        }
        self.is_edited |= self.weave.is_none() && !self.earlier.is_empty() && !self.now.has_content_of(next);
        let new_mode = next.mode().filter(|mode| self.now.mode().is_some_and(|old| old != *mode));
        for (_, entry) in &mut self.earlier {
            if next.path != self.now.path {
                entry.path.clone_from(&next.path);
            }
            if let Some((version, mode)) = entry.version.as_mut().zip(new_mode)
                && version.stat.file_type() == next.version.as_ref().map_or(0, |it| it.stat.file_type())
            {
                version.stat.mode = mode;
            }
        }
    }

    /// Returns whether two states have the same path, mode and content. The content of a text file is not compared,
    /// since `weave` tracks it.
    fn is_same(&self, one: &Entry, other: &Entry) -> bool {
        (one.version.is_none() && other.version.is_none())
            || (one.path == other.path
                && one.mode() == other.mode()
                && (self.weave.is_some() || one.has_content_of(other)))
    }

    /// Accepts the pending changes that a commit contains. This is for committed content that matches none of the
    /// file's known versions, as after `git add -p`.
    pub(super) fn commit(&mut self, committed: &Committed) {
        let bytes = if let Committed::Bytes(bytes) = committed { &bytes[..] } else { &[] };
        if let Some(weave) = &mut self.weave {
            // A filter such as git-crypt makes git store a text as binary data. Every line then counts as committed.
            let is_comparable = !crate::history::lines::is_binary(bytes);
            if is_comparable { weave.commit(bytes) } else { *weave = Weave::of(&weave.current()) }
        }
        if self.now.version.is_some() == (*committed != Committed::Deleted) {
            self.earlier.clear();
            self.is_edited = false;
        }
    }

    pub(super) fn find_hunks(&mut self) {
        let name = self.now.path.as_os_str().as_encoded_bytes();
        self.hunks = self.weave.as_ref().map(|weave| weave.hunks(name)).unwrap_or_default();
    }

    pub fn path(&self) -> &Path {
        &self.now.path
    }

    /// Returns the state that the file would have if all pending whole-file changes were undone.
    pub fn accepted(&self) -> &Entry {
        self.earlier.first().map_or(&self.now, |(_, entry)| entry)
    }

    /// Returns the file's old path, if an agent has moved it.
    pub fn from(&self) -> Option<&Path> {
        let accepted = self.accepted();
        (accepted.version.is_some() && accepted.path != self.now.path).then_some(&accepted.path)
    }

    pub fn is_pending(&self) -> bool {
        !self.hunks.is_empty() || !self.is_same(self.accepted(), &self.now)
    }

    pub fn status(&self) -> Status {
        match (&self.accepted().version, &self.now.version) {
            (_, None) => Status::Deleted,
            (None, _) => Status::Created,
            _ if self.from().is_some() => Status::Moved,
            _ => Status::Modified,
        }
    }

    /// Returns the number of added lines and the number of removed lines.
    pub fn line_counts(&self) -> (usize, usize) {
        self.hunks.iter().fold((0, 0), |(added, removed), it| (added + it.new.len(), removed + it.old.len()))
    }

    /// Returns the authors of the file's pending changes, oldest first.
    pub fn authors(&self) -> Vec<Author> {
        let of_lines = self.hunks.iter().flat_map(|hunk| hunk.authors.iter().copied());
        let of_file = self.earlier.iter().filter(|_| !self.is_same(self.accepted(), &self.now));
        let mut authors: Vec<Author> = of_lines.chain(of_file.map(|(author, _)| *author)).collect();
        authors.sort_unstable();
        authors.dedup();
        authors
    }

    pub fn has(&self, part: Part<'_>) -> bool {
        match part {
            Part::All => true,
            Part::Hunks(_) => !self.hunks_in(part).is_empty(),
            Part::By(author) => self.authors().contains(&author),
        }
    }

    fn hunks_in(&self, part: Part<'_>) -> Vec<Hunk> {
        let is_in = |hunk: &&Hunk| match part {
            Part::All => true,
            Part::Hunks(ids) => ids.contains(&hunk.id),
            Part::By(author) => hunk.authors.contains(&author),
        };
        self.hunks.iter().filter(is_in).cloned().collect()
    }

    /// Returns `Part::All` if `part` amounts to the whole file, and otherwise `part`. That is so for all the hunks of a
    /// created or deleted file, and for the changes of a file's only author.
    fn widened<'a>(&self, part: Part<'a>) -> Part<'a> {
        let is_created_or_deleted = matches!(self.status(), Status::Created | Status::Deleted);
        match part {
            Part::Hunks(_) if is_created_or_deleted && self.hunks_in(part).len() == self.hunks.len() => {
                Part::All
            }
            Part::By(author) if self.authors() == [author] => Part::All,
            part => part,
        }
    }

    /// Returns the file as it is once `part` has been accepted.
    pub fn kept(&self, part: Part<'_>) -> Self {
        let (part, mut file) = (self.widened(part), self.clone());
        let (only, kept_count) = match part {
            Part::All => (None, self.earlier.len()),
            Part::Hunks(_) => (None, if self.status() == Status::Created { self.earlier.len() } else { 0 }),
            Part::By(author) => {
                (Some(author), self.earlier.iter().rposition(|(by, _)| *by == author).map_or(0, |at| at + 1))
            }
        };
        file.earlier.drain(..kept_count);
        file.weave.iter_mut().for_each(|weave| weave.keep(&self.hunks_in(part), only));
        file.find_hunks();
        file
    }

    /// Returns the file as it is once `part` has been taken back. For a text file only `weave` has the new content,
    /// which the caller must still store in the file's version.
    pub fn undone(&self, part: Part<'_>) -> Self {
        let (part, mut file) = (self.widened(part), self.clone());
        let (only, first) = match part {
            Part::All => (None, Some(0)),
            Part::Hunks(_) => (None, None),
            Part::By(author) => (Some(author), self.earlier.iter().position(|(by, _)| *by == author)),
        };
        if let Some((_, entry)) = first.and_then(|first| file.earlier.drain(first..).next()) {
            file.now = entry;
        }
        file.weave.iter_mut().for_each(|weave| weave.undo(&self.hunks_in(part), only));
        // Undoing a file's creation does not delete the file if the user has added lines to it.
        if file.now.version.is_none() && file.weave.as_ref().is_some_and(|it| !it.current().is_empty()) {
            file.now = if self.now.version.is_some() { &self.now } else { self.last_existing() }.clone();
        }
        file.find_hunks();
        file
    }

    fn last_existing(&self) -> &Entry {
        self.earlier.iter().map(|(_, entry)| entry).rfind(|it| it.version.is_some()).unwrap_or(&self.now)
    }

    /// If undoing `part` would also destroy the user's or another turn's work, returns the reason. The text is worded
    /// to follow the file's name in a message.
    pub fn obstacle(&self, part: Part<'_>) -> Option<String> {
        let (part, hunks) = (self.widened(part), self.hunks_in(part));
        if let Some(hunk) = hunks.iter().find(|hunk| hunk.is_edited) {
            return Some(format!(
                "has your own edit among the agent's lines, at line {}",
                hunk.new.start + 1
            ));
        }
        if self.is_edited && !self.earlier.is_empty() {
            return Some("was changed again after the agent changed it".into());
        }
        let Part::By(author) = part else { return None };
        let is_built_on = |weave: &Weave| hunks.iter().any(|hunk| weave.is_built_on(hunk, author));
        let mut from_own = self.earlier.iter().skip_while(|(by, _)| *by != author);
        let created_it = self.earlier.iter().any(|(by, entry)| *by == author && entry.version.is_none());
        let is_needed = self.weave.as_ref().is_some_and(is_built_on)
            || from_own.any(|(by, _)| *by != author)
            || (created_it && self.authors().last() != Some(&author));
        is_needed.then(|| "was changed in the same place for another prompt".into())
    }
}
