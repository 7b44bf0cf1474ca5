//! What a snapshot knows of one file or folder, and of everything below it.
//!
//! The fields of these types are stored by position, so changing any of them changes the store's format.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::entries::{Entries, Entry, PackedEntry};
use crate::disk::hash::Hash;
use crate::disk::places::below;
use crate::disk::spelling::Spellings;
use crate::disk::{Stat, Time};
use crate::store::{Content, Unsaved, Version};
use crate::text::bytes_json::{self, Bytes};

/// A snapshot of one file or folder, the *scan root*, and of everything below it.
///
/// A tree holds stats and hashes, while the files' bytes are in the content store. A tree can describe a root that does
/// not exist, and it marks each folder that the scan left out. `E` is the type of a folder's entries. In the table of
/// the snapshot's index file, `E` only says where in the file the entries are.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tree<E = Arc<Entries>> {
    #[serde(with = "bytes_json")]
    pub(in crate::store) root_path: PathBuf,
    /// The stats of the existing folders above the scan root, from the nearest upwards.
    pub(in crate::store) above: Vec<Stat>,
    /// The entry of the scan root itself, or `None` if nothing is there.
    pub(in crate::store) root: Option<Entry>,
    /// Each folder's listing, by the folder's path relative to the scan root. The root has the empty path. The map is
    /// flat so that deep trees need no recursion.
    pub(in crate::store) folders: FxHashMap<Bytes, Listing<E>>,
}

/// What a tree knows about the inside of one folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Listing<E = Arc<Entries>> {
    /// The folder's entries. They are shared with the earlier snapshot if none of them changed.
    Entries(E),
    /// The folder's contents are not in the snapshot, for this reason.
    LeftOut(Unsaved),
    /// The folder is build output that is too big to save. Only the mtime of each folder in it is kept, which shows
    /// whether a file was added or removed.
    Outline(Arc<[(Bytes, Time)]>),
}

impl Listing {
    pub(super) fn packed(&self) -> Option<&Arc<Entries>> {
        if let Self::Entries(entries) = self { Some(entries) } else { None }
    }

    pub(super) fn entries(&self) -> &[Entry] {
        self.packed().map_or(&[], |entries| entries.unpacked())
    }

    /// Returns whether a scan reused one of the two listings as the other, which means that all their entries are the
    /// same.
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
    /// Converts each folder's entries with `change`.
    pub(super) fn try_map<F, Error>(
        self,
        mut change: impl FnMut(E) -> Result<F, Error>,
    ) -> Result<Tree<F>, Error> {
        let mut folders = FxHashMap::with_capacity_and_hasher(self.folders.len(), FxBuildHasher);
        for (relative, listing) in self.folders {
            let listing = match listing {
                Listing::Entries(entries) => Listing::Entries(change(entries)?),
                Listing::LeftOut(why) => Listing::LeftOut(why),
                Listing::Outline(times) => Listing::Outline(times),
            };
            folders.insert(relative, listing);
        }
        Ok(Tree { root_path: self.root_path, above: self.above, root: self.root, folders })
    }
}

impl Tree {
    pub(in crate::store) fn empty(root_path: &Path) -> Self {
        Self { root_path: root_path.into(), above: Vec::new(), root: None, folders: FxHashMap::default() }
    }

    pub fn root_path(&self) -> &Path {
        &self.root_path
    }

    /// Updates the tree after the folder `from` was renamed to `to`. A scan root outside `from` keeps its path.
    pub fn rebase(&mut self, from: &Path, to: &Path) {
        self.root_path = crate::disk::path_map::rebased(&self.root_path, from, to);
    }

    /// Returns the absolute path of `relative`. A plain `Path::join` would add a trailing slash if `relative` is empty.
    pub(super) fn path_of(&self, relative: &Path) -> PathBuf {
        if relative.as_os_str().is_empty() { self.root_path.clone() } else { self.root_path.join(relative) }
    }

    pub(super) fn listing(&self, relative: &Path) -> Option<&Listing> {
        self.folders.get(relative.as_os_str())
    }

    pub(super) fn entry_at(&self, relative: &Path) -> Option<&Entry> {
        match relative.parent().zip(relative.file_name()) {
            Some((folder, name)) => find(self.listing(folder)?.entries(), name),
            None => self.root.as_ref(),
        }
    }

    /// Returns the version at `relative`, or `None` if the tree has nothing there.
    pub(super) fn version_at(&self, relative: &Path) -> Option<Version> {
        Some(self.version_of(self.entry_at(relative)?, relative))
    }

    /// Makes a version from `entry`, the entry at `relative`. The version of a folder whose contents were left out
    /// represents everything in the folder. For big build output it gets the newest mtime of any folder inside.
    pub(super) fn version_of(&self, entry: &Entry, relative: &Path) -> Version {
        let mut version = Version::new(entry.stat, entry.content.clone(), Some(entry.xattrs.clone()));
        let listing = self.listing(relative).filter(|_| entry.stat.is_dir());
        if let Some(why) = listing.and_then(Listing::left_out) {
            version.content = Content::NotSaved(why);
        }
        if let Some(Listing::Outline(times)) = listing {
            version.stat.mtime = times.iter().map(|(_, mtime)| *mtime).max().unwrap_or(entry.stat.mtime);
        }
        version
    }

    /// Returns the entries of everything below the scan root.
    pub(super) fn records(&self) -> impl Iterator<Item = PackedEntry<'_>> {
        self.folders.values().filter_map(Listing::packed).flat_map(|entries| entries.records())
    }

    /// Checks whether the scan root has been renamed to another case on a case-insensitive filesystem, as by
    /// `mv readme README`. If so, returns an empty tree for the new name, since nothing had that name when this tree
    /// was scanned.
    pub fn of_new_spelling(&self, spellings: &mut Spellings) -> Option<Self> {
        Some(Self { above: self.above.clone(), ..Self::empty(&spellings.respelt(self.root_path())?) })
    }

    pub fn entry_count(&self) -> u64 {
        self.folders.values().filter_map(Listing::packed).map(|entries| entries.totals.count).sum()
    }

    /// Returns how many entries are not folders.
    pub fn files(&self) -> u64 {
        let stats = self.root.iter().map(|root| root.stat).chain(self.records().map(|record| record.stat));
        stats.filter(|stat| !stat.is_dir()).count() as u64
    }

    /// Returns the hash of each saved file.
    pub fn hashes(&self) -> impl Iterator<Item = Hash> {
        let own = self
            .root
            .iter()
            .filter_map(|root| if let Content::Blob(hash) = root.content { Some(hash) } else { None });
        own.chain(self.records().filter_map(|record| record.hash()))
    }

    /// Returns the paths that the tree leaves out, sorted, each with the reason.
    pub fn left_out(&self) -> Vec<(PathBuf, Unsaved)> {
        let mut found = Vec::from_iter(
            self.root.as_ref().and_then(Entry::unsaved).map(|why| (self.root_path.clone(), why)),
        );
        for (relative, listing) in &self.folders {
            let folder = || self.path_of(Path::new(&relative.0));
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
        for (relative, listing) in &self.folders {
            let Some(entries) = listing.packed().filter(|entries| entries.totals.has_symlinks) else {
                continue;
            };
            let relative = Path::new(&relative.0);
            for entry in entries.records().filter(|it| it.stat.is_symlink()).filter_map(|it| it.unpack()) {
                let climbs = |target: &Path| {
                    target.iter().filter(|name| *name == "..").count() > relative.iter().count()
                };
                if matches!(&entry.content, Content::Target(target) if target.has_root() || climbs(target)) {
                    links.push(self.path_of(relative).join(entry.name));
                }
            }
        }
        links
    }

    /// Returns whether this tree would show a change at `path`.
    pub fn covers(&self, path: &Path) -> bool {
        path.starts_with(&self.root_path) && self.left_out_above(path).is_none()
    }

    /// Returns the folder above `path` whose contents are left out, if there is one.
    pub(super) fn left_out_above(&self, path: &Path) -> Option<PathBuf> {
        let relative = path.strip_prefix(&self.root_path).ok()?;
        let (folder, listing) = relative.ancestors().skip(1).find_map(|up| Some((up, self.listing(up)?)))?;
        listing.left_out().map(|_| self.path_of(folder))
    }

    /// Replaces a folder's listing with `listing`, and drops the listings of all folders below it.
    pub(super) fn leave_out(&mut self, relative: &Path, listing: Listing) {
        let relative = relative.as_os_str();
        self.folders
            .retain(|folder, _| below(folder.0.as_encoded_bytes(), relative.as_encoded_bytes()).is_none());
        self.folders.insert(Bytes(relative.into()), listing);
    }
}
