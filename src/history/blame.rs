//! Works out which operation wrote each line of a file.
//!
//! The file's versions are compared oldest first, and each line keeps its author for as long as it survives. If an
//! operation starts from another text than the previous operation left, somebody else edited the file in between, and
//! those lines get no author.

use std::collections::VecDeque;
use std::io::Read;
use std::path::Path;

use rustc_hash::FxHashMap;
use similar::DiffTag;

use super::OnDamage;
use super::delta::PlacedVersion;
use super::file::{Revision, operations_on};
use super::lines::{self, LARGEST_COMPARED};
use crate::disk::places::{Places, resolve};
use crate::disk::{self, content};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::store::{Kind, Operation, Store};
use crate::text::words::bytes;

/// An index into [`Blame::operations`]. `None` for a line that no known operation wrote.
pub type Author = Option<usize>;

/// A text file as it is now, with the operation that wrote each of its lines.
pub struct Blame {
    /// The operations that changed the file, oldest first.
    pub operations: Vec<Operation>,
    /// The file as it is now.
    pub content: Vec<u8>,
    /// The author of each line.
    pub authors: Vec<Author>,
    /// How many operations could not be compared, because their versions are too large or are no longer saved.
    pub unknown: usize,
}

/// The authors of removed lines, by the text of each line. The most recently removed line comes first.
type Removed = FxHashMap<Vec<u8>, VecDeque<Author>>;

/// One version of the file, with the author of each line.
#[derive(Default)]
struct Text {
    content: Vec<u8>,
    authors: Vec<Author>,
}

impl Text {
    /// Replaces the content with `next`, and asks `author_of` for the author of each new line. Returns the authors of
    /// the lines that were removed.
    fn become_version(&mut self, next: Vec<u8>, mut author_of: impl FnMut(&[u8]) -> Author) -> Removed {
        let (old, new) = (lines::split(&self.content), lines::split(&next));
        let (mut authors, mut removed) = (Vec::with_capacity(new.len()), Removed::default());
        for edit in lines::edits(&old, &new) {
            if edit.tag() == DiffTag::Equal {
                authors.extend(&self.authors[edit.old_range()]);
                continue;
            }
            for index in edit.old_range() {
                removed.entry(old[index].to_vec()).or_default().push_back(self.authors[index]);
            }
            authors.extend(new[edit.new_range()].iter().map(|line| author_of(line)));
        }
        *self = Self { content: next, authors };
        removed
    }
}

/// Finds the author of each line of the file at `path`. It fails if the file is missing, binary or too large.
pub fn blame(store: &Store, places: &Places, path: &Path, on_damage: OnDamage) -> Result<Blame> {
    let path = &resolve(path);
    let live = read_text(path, &places.show(path))?;
    let (operations, names): (Vec<_>, Vec<_>) = operations_on(store, path, on_damage)?.into_iter().unzip();
    let read = |side: &Option<PlacedVersion>| match side {
        Some(version) if version.stat.size > LARGEST_COMPARED => None,
        Some(version) if version.stat.is_file() => version.read(store),
        _ => Some(Vec::new()),
    };
    let (mut text, mut unknown) = (Text::default(), 0);
    let mut removed = Removed::default();
    let mut revisions = Vec::new();
    for (index, (operation, names)) in operations.iter().zip(&names).enumerate() {
        revisions.extend(Revision::of(store, operation, names)?.map(|revision| (index, revision)));
    }
    revisions.sort_by_key(|(_, revision)| revision.order);
    for (index, revision) in revisions {
        let operation = &operations[index];
        let Some((old, new)) = read(&revision.old).zip(read(&revision.new)) else {
            unknown += 1;
            continue;
        };
        text.become_version(old, |_| None);
        // An undo, a redo or a restore writes no lines of its own, so a line that it brings back gets its earlier
        // author.
        let gone = match operation.begin.kind {
            Kind::Rollback | Kind::Redo | Kind::Restore => {
                text.become_version(new, |line| removed.get_mut(line)?.pop_front()?)
            }
            _ => text.become_version(new, |_| Some(index)),
        };
        for (line, authors) in gone {
            let earlier = removed.entry(line).or_default();
            authors.into_iter().rev().for_each(|author| earlier.push_front(author));
        }
    }
    text.become_version(live, |_| None);
    Ok(Blame { content: text.content, authors: text.authors, unknown, operations })
}

fn read_text(path: &Path, shown: &str) -> Result<Vec<u8>> {
    let reading = || format!("cannot read {shown}");
    let Some(stat) = disk::lstat(path).context(reading)? else {
        return Err(Error::of(ErrorKind::NotFound, format!("{shown} does not exist"))
            .with_hint(format!("`guard log {shown}` tells what became of it")));
    };
    if !stat.is_file() {
        return Err(Error::of(ErrorKind::Input, format!("{shown} is not a regular file")));
    }
    if stat.size > LARGEST_COMPARED {
        return Err(Error::of(
            ErrorKind::Input,
            format!("{shown} is over {}, too large to compare", bytes(LARGEST_COMPARED)),
        ));
    }
    let mut text = Vec::new();
    content::open(path).and_then(|mut file| file.read_to_end(&mut text)).context(reading)?;
    if lines::is_binary(&text) {
        return Err(Error::of(ErrorKind::Input, format!("{shown} is a binary file, and has no lines"))
            .with_hint(format!("`guard log {shown}` lists the operations that changed it")));
    }
    Ok(text)
}
