//! What a snapshot knows of one file or folder, and of everything below it.
//!
//! The fields of these types are stored by position, so changing any of them changes the store's format.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::entries::{Entries, Entry, Record};
use crate::disk::hash::Hash;

use crate::disk::places::below;
use crate::disk::spelling::Spellings;
use crate::disk::{Stat, Time};
use crate::store::{Content, Unsaved, Version};
use crate::text::bytes_json::{self, Bytes};

/// A snapshot of one file or folder, called the *top*, and of everything below it.
///
/// A tree holds stats and hashes, while the files' bytes are in the content store. It can describe a top that does not
/// exist, and it marks each folder that the scan left out. `E` is the type of a folder's entries, which the index file
/// holds in another form.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tree<E = Arc<Entries>> {
    #[serde(with = "bytes_json")]
    pub(in crate::store) top: PathBuf,
    /// The folders above the top, from its parent upwards.
    pub(in crate::store) above: Vec<Stat>,
    /// The entry of the top itself, or `None` if nothing is there.
    pub(in crate::store) root: Option<Entry>,
    /// Each folder's listing by its path below the top, which is empty for the top. The map is flat to avoid recursion.
    pub(in crate::store) folders: FxHashMap<Bytes, Listing<E>>,
}

/// What a tree knows about the inside of one folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Listing<E = Arc<Entries>> {
    /// The folder's entries. They are shared with the earlier snapshot if none of them changed.
    Entries(E),
    LeftOut(Unsaved),
    /// Big build output. Only the mtime of each folder is kept, which shows whether a file was added or removed.
    Outline(Arc<[(Bytes, Time)]>),
}

impl Listing {
    pub(super) fn packed(&self) -> Option<&Arc<Entries>> {
        if let Self::Entries(entries) = self { Some(entries) } else { None }
    }

    pub(super) fn entries(&self) -> &[Entry] {
        self.packed().map_or(&[], |entries| entries.unpacked())
    }

    /// Whether a scan reused one listing for the other, which means that all their entries are the same.
    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Entries(one), Self::Entries(other)) => Arc::ptr_eq(one, other),
            (Self::Outline(one), Self::Outline(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    pub(super) fn left_out(&self) -> Option<Unsaved> {
        match self {
            Self::Entries(_) => None,
            Self::LeftOut(why) => Some(*why),
            Self::Outline(_) => Some(Unsaved::BuildOutput),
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
                Listing::Outline(times) => Listing::Outline(times),
            };
            folders.insert(inside, listing);
        }
        Ok(Tree { top: self.top, above: self.above, root: self.root, folders })
    }
}

impl Tree {
    pub(in crate::store) fn empty(top: &Path) -> Self {
        Self { top: top.into(), above: Vec::new(), root: None, folders: FxHashMap::default() }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Follows a renamed folder: a top at or below `from` gets the matching path below `to`.
    pub fn rebase(&mut self, from: &Path, to: &Path) {
        self.top = crate::disk::path_map::rebased(&self.top, from, to);
    }

    /// Returns the full path of `inside`. A plain `Path::join` would add a trailing slash to the top's own path.
    pub(super) fn path_of(&self, inside: &Path) -> PathBuf {
        if inside.as_os_str().is_empty() { self.top.clone() } else { self.top.join(inside) }
    }

    pub(super) fn listing(&self, inside: &Path) -> Option<&Listing> {
        self.folders.get(inside.as_os_str())
    }

    pub(super) fn entry_at(&self, inside: &Path) -> Option<&Entry> {
        match inside.parent().zip(inside.file_name()) {
            Some((folder, name)) => find(self.listing(folder)?.entries(), name),
            None => self.root.as_ref(),
        }
    }

    /// Returns the version at `inside`. A folder that is left out stands for everything in it, and takes the newest
    /// mtime in its outline.
    pub(super) fn version_at(&self, inside: &Path) -> Option<Version> {
        Some(self.version_of(self.entry_at(inside)?, inside))
    }

    /// As [`Self::version_at`], for a caller that has the entry at `inside` already.
    pub(super) fn version_of(&self, entry: &Entry, inside: &Path) -> Version {
        let mut version = Version::new(entry.stat, entry.content.clone(), Some(entry.xattrs.clone()));
        let listing = self.listing(inside).filter(|_| entry.stat.is_dir());
        if let Some(why) = listing.and_then(Listing::left_out) {
            version.content = Content::NotSaved(why);
        }
        if let Some(Listing::Outline(times)) = listing {
            version.stat.mtime = times.iter().map(|(_, mtime)| *mtime).max().unwrap_or(entry.stat.mtime);
        }
        version
    }

    /// Returns the records of everything below the top.
    pub(super) fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.folders.values().filter_map(Listing::packed).flat_map(|entries| entries.records())
    }

    /// On a disk that ignores case, the top may have been renamed to another spelling. If so, returns an empty tree for
    /// the new spelling, since nothing had that name when this tree was scanned.
    pub fn of_new_spelling(&self, spellings: &mut Spellings) -> Option<Self> {
        Some(Self { above: self.above.clone(), ..Self::empty(&spellings.respelt(self.top())?) })
    }

    pub fn entry_count(&self) -> u64 {
        self.folders.values().filter_map(Listing::packed).map(|entries| entries.totals.count).sum()
    }

    pub fn files(&self) -> u64 {
        let stats = self.root.iter().map(|root| root.stat).chain(self.records().map(|record| record.stat));
        stats.filter(|stat| !stat.is_dir()).count() as u64
    }

    /// The hash of each file.
    pub fn hashes(&self) -> impl Iterator<Item = Hash> {
        let own = self
            .root
            .iter()
            .filter_map(|root| if let Content::Blob(hash) = root.content { Some(hash) } else { None });
        own.chain(self.records().filter_map(|record| record.hash()))
    }

    /// Returns the paths that the tree leaves out, sorted, each with the reason.
    pub fn left_out(&self) -> Vec<(PathBuf, Unsaved)> {
        let mut found =
            Vec::from_iter(self.root.as_ref().and_then(Entry::unsaved).map(|why| (self.top.clone(), why)));
        for (inside, listing) in &self.folders {
            let folder = || self.path_of(Path::new(&inside.0));
            found.extend(listing.left_out().map(|why| (folder(), why)));
            let has_some = listing.packed().filter(|entries| entries.totals.has_left_out);
            for entry in has_some.into_iter().flat_map(|entries| entries.unpacked()) {
                found.extend(entry.unsaved().map(|why| (folder().join(&entry.name), why)));
            }
        }
        found.sort_by(|one, other| one.0.cmp(&other.0));
        found
    }

    /// Returns the symlinks whose targets may be outside the tree.
    pub fn outward_links(&self) -> Vec<PathBuf> {
        let mut links = Vec::new();
        for (inside, listing) in &self.folders {
            let Some(entries) = listing.packed().filter(|entries| entries.totals.has_symlinks) else {
                continue;
            };
            let inside = Path::new(&inside.0);
            for entry in entries.records().filter(|it| it.stat.is_symlink()).filter_map(|it| it.unpack()) {
                let climbs = |target: &Path| {
                    target.iter().filter(|name| *name == "..").count() > inside.iter().count()
                };
                if matches!(&entry.content, Content::Target(target) if target.has_root() || climbs(target)) {
                    links.push(self.path_of(inside).join(entry.name));
                }
            }
        }
        links
    }

    /// Whether this tree would show a change at `path`.
    pub fn covers(&self, path: &Path) -> bool {
        path.starts_with(&self.top) && self.left_out_above(path).is_none()
    }

    /// The folder above `path` whose content is left out, if there is one.
    pub(super) fn left_out_above(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(&self.top).ok()?;
        let (folder, listing) = inside.ancestors().skip(1).find_map(|up| Some((up, self.listing(up)?)))?;
        listing.left_out().map(|_| self.path_of(folder))
    }

    /// Replaces a folder's listing with `listing`, and drops the listings of all folders below it.
    pub(super) fn leave_out(&mut self, inside: &Path, listing: Listing) {
        let inside = inside.as_os_str();
        self.folders
            .retain(|folder, _| below(folder.0.as_encoded_bytes(), inside.as_encoded_bytes()).is_none());
        self.folders.insert(Bytes(inside.into()), listing);
    }
}
