//! What a snapshot knows of one file or folder, and of all below it.
//!
//! These types are part of the format in `index.rs`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::entries::{Entries, Record, Totals};
use super::limits::LARGEST_FILE;
use crate::disk::Stat;
use crate::disk::meta::Xattrs;
use crate::disk::places::below;
use crate::text::bytes_json::Bytes;
use crate::text::words;

/// `E` stands for a folder's entries, which the index file holds in another form.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tree<E = Arc<Entries>> {
    top: OsString,
    /// The folders above the top, from its parent up to `/`.
    pub(super) above: Vec<Stat>,
    /// `None` if nothing is there.
    pub(super) root: Option<Entry>,
    /// By path below the top, whose own is empty. Flat, so that no depth of folders needs a deep stack.
    pub(super) folders: FxHashMap<OsString, Listing<E>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Listing<E = Arc<Entries>> {
    /// Shared with the earlier snapshot where nothing changed.
    Entries(E),
    LeftOut(Why),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: OsString,
    pub stat: Stat,
    pub xattrs: Vec<(OsString, OsString)>,
    pub held: Held,
    /// It was read so soon after a change that another might leave its times as they are.
    pub is_racy: bool,
}

/// Where an entry's content is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Held {
    /// It has none: a folder, a FIFO, a device.
    Nothing,
    Packed {
        offset: u64,
        hash: [u8; 16],
    },
    /// In a file of its own, by this number.
    Whole(u64),
    Target(OsString),
    LeftOut(Why),
}

/// Why something is not in a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Why {
    BuildOutput,
    LargeFile,
    TooMuch,
    Unreadable,
    Changing,
    NoSpace,
}

impl Why {
    /// Follows the path in a sentence.
    pub fn in_words(self) -> String {
        match self {
            Self::BuildOutput => "is big build output".into(),
            Self::LargeFile => {
                format!("is over {}, and this disk cannot clone it", words::bytes(LARGEST_FILE))
            }
            Self::TooMuch => "is more than a snapshot holds".into(),
            Self::Unreadable => "cannot be read".into(),
            Self::Changing => "kept changing while it was read".into(),
            Self::NoSpace => "could not be written to the store".into(),
        }
    }
}

impl Entry {
    pub fn xattrs(&self) -> Xattrs {
        self.xattrs.iter().map(|(name, value)| (Bytes(name.clone()), Bytes(value.clone()))).collect()
    }

    /// Whether both say the same of the disk.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        // What could not be saved before may be saved by now, which changes nothing on the disk.
        let same_content = self.held == other.held || self.is_left_out() || other.is_left_out();
        self.stat == other.stat && self.xattrs == other.xattrs && same_content
    }

    /// Whether it still holds for as long as the file's times stay.
    pub(super) fn is_dependable(&self) -> bool {
        let may_succeed_now = matches!(self.held, Held::LeftOut(why) if why != Why::LargeFile);
        !self.is_racy && !may_succeed_now
    }

    fn is_left_out(&self) -> bool {
        matches!(self.held, Held::LeftOut(_))
    }
}

impl Listing {
    pub(super) fn packed(&self) -> Option<&Arc<Entries>> {
        match self {
            Self::Entries(entries) => Some(entries),
            Self::LeftOut(_) => None,
        }
    }

    pub(super) fn entries(&self) -> &[Entry] {
        self.packed().map_or(&[], |entries| entries.unpacked())
    }

    /// Whether a scan took the one from the other, so that all in it is the same.
    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        self.packed().zip(other.packed()).is_some_and(|(one, other)| Arc::ptr_eq(one, other))
    }

    pub(super) fn left_out(&self) -> Option<Why> {
        match self {
            Self::Entries(_) => None,
            Self::LeftOut(why) => Some(*why),
        }
    }
}

pub(super) fn find<'a>(entries: &'a [Entry], name: &OsStr) -> Option<&'a Entry> {
    entries.binary_search_by(|entry| entry.name.as_os_str().cmp(name)).ok().map(|at| &entries[at])
}

impl<E> Tree<E> {
    pub(super) fn try_map<F, Error>(
        self,
        mut change: impl FnMut(E) -> Result<F, Error>,
    ) -> Result<Tree<F>, Error> {
        let mut folders = FxHashMap::with_capacity_and_hasher(self.folders.len(), FxBuildHasher);
        for (inside, listing) in self.folders {
            let listing = match listing {
                Listing::Entries(entries) => Listing::Entries(change(entries)?),
                Listing::LeftOut(why) => Listing::LeftOut(why),
            };
            folders.insert(inside, listing);
        }
        Ok(Tree { top: self.top, above: self.above, root: self.root, folders })
    }
}

impl Tree {
    pub(super) fn empty(top: &Path) -> Self {
        Self { top: top.into(), above: Vec::new(), root: None, folders: FxHashMap::default() }
    }

    pub fn top(&self) -> &Path {
        Path::new(&self.top)
    }

    /// For a workspace that has been renamed since. `now` is a later snapshot of it.
    pub fn move_to(&mut self, now: &Self) {
        (self.top, self.above) = (now.top.clone(), now.above.clone());
    }

    /// `Path::join` would end the top's own path with a slash.
    pub(super) fn path_of(&self, inside: &Path) -> PathBuf {
        if inside.as_os_str().is_empty() { self.top().to_owned() } else { self.top().join(inside) }
    }

    pub(super) fn listing(&self, inside: &Path) -> Option<&Listing> {
        self.folders.get(inside.as_os_str())
    }

    /// Of all that lies below the top.
    pub(super) fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.folders.values().filter_map(Listing::packed).flat_map(|entries| entries.records())
    }

    pub(super) fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.root.iter().for_each(|root| totals.add(root));
        self.folders.values().filter_map(Listing::packed).for_each(|entries| totals.merge(&entries.totals));
        totals
    }

    pub fn files(&self) -> u64 {
        let stats = self.root.iter().map(|root| root.stat).chain(self.records().map(|record| record.stat));
        stats.filter(|stat| !stat.is_dir()).count() as u64
    }

    /// What is not in it, by path.
    pub fn left_out(&self) -> Vec<(PathBuf, Why)> {
        let why_of = |entry: &Entry| match entry.held {
            Held::LeftOut(why) => Some(why),
            _ => None,
        };
        let mut found: Vec<_> =
            self.root.iter().filter_map(why_of).map(|why| (self.top().into(), why)).collect();
        for (inside, listing) in &self.folders {
            let folder = || self.path_of(Path::new(inside));
            found.extend(listing.left_out().map(|why| (folder(), why)));
            let has_some = listing.packed().filter(|entries| entries.totals.has_left_out);
            for entry in has_some.into_iter().flat_map(|entries| entries.unpacked()) {
                found.extend(why_of(entry).map(|why| (folder().join(&entry.name), why)));
            }
        }
        found.sort_by(|one, other| one.0.cmp(&other.0));
        found
    }

    /// Whether naming `path` would add nothing: this tree has it, or has left it out for good.
    pub fn answers_for(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(self.top()) else { return false };
        let Some((parent, name)) = inside.parent().zip(inside.file_name()) else { return true };
        let Some(nearest) = parent.ancestors().find_map(|folder| self.listing(folder)) else { return false };
        let entry = self.listing(parent).and_then(|listing| find(listing.entries(), name));
        let is_large = entry.is_some_and(|entry| entry.held == Held::LeftOut(Why::LargeFile));
        nearest.left_out().is_none() && !is_large
    }

    pub(super) fn leave_out(&mut self, inside: &Path, why: Why) {
        self.folders.retain(|folder, _| below(folder.as_bytes(), inside.as_os_str().as_bytes()).is_none());
        self.folders.insert(inside.into(), Listing::LeftOut(why));
    }
}
