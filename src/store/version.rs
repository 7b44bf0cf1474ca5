//! The model of history: a version of a file, and a change from one version to the next.

use std::io::Read;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::trashed::{Fault, Trashed, TrashedInode};
use super::{Store, Threshold};
use crate::disk::change::{Change, ChangeKind, Size};
use crate::disk::hash::Hash;
use crate::disk::meta::{self, Patch, Xattrs};
use crate::disk::{self, Stat, Time, content};
use crate::text::bytes_json;

/// A file, folder or symlink as it was at one moment. A version does not include the file's path.
///
/// One operation can have hundreds of thousands of versions, and an undo copies each of them several times. So a
/// version is a copy-on-write pointer to its [`Fields`], and is cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Version(Arc<Fields>);

/// The metadata and the content of a [`Version`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fields {
    pub stat: Stat,
    pub content: Content,
    /// The extended attributes, or `None` if they were not read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub xattrs: Option<Xattrs>,
}

impl Deref for Version {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.0
    }
}

impl DerefMut for Version {
    fn deref_mut(&mut self) -> &mut Fields {
        Arc::make_mut(&mut self.0)
    }
}

/// Where a [`Version`]'s content is. Snapshots store a variant by its position, so new variants go at the end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// The version has no content. The files in a folder have versions of their own.
    None,
    /// The hash of a file's bytes. The content store has those bytes unless they have expired, or unless guard only
    /// hashed the file, as it does with build output that a command wrote.
    Blob(Hash),
    /// The target of a symlink.
    Target(#[serde(with = "bytes_json")] PathBuf),
    Trashed(Trashed),
    NotSaved(Unsaved),
}

/// Why guard does not have a version's content. Snapshots store a variant by its position, so new variants go at the
/// end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unsaved {
    /// There was no need to read the file, as when it only moved. Its size and mtime identify its content.
    Unread,
    /// The version is a folder that was moved into place in one step, and whose files were not listed. The version
    /// represents everything that the folder held then.
    Unlisted,
    /// Somebody else replaced the file before guard could read it. Such a version never has the same content as
    /// another.
    Overwritten,
    /// The version is a folder of build output that is too big for a snapshot, such as a large `node_modules`.
    BuildOutput,
    /// The file or folder is larger than guard saves.
    TooMuch,
    /// Reading the file or folder failed, for example for lack of permission.
    Unreadable,
    /// The file was truncated or replaced each time that guard tried to read it.
    Changing,
    /// Saving the file would have exceeded the store's limits, or the disk was full.
    NoSpace,
    /// The file is a placeholder for a file in cloud storage, and reading it would have downloaded it.
    NotDownloaded,
}

impl Unsaved {
    /// Returns the reason as words that follow a path in a sentence.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Unread | Self::Unlisted => "was not saved",
            Self::Overwritten => "was changed again before guard could read it",
            Self::BuildOutput => "is big build output",
            Self::TooMuch => "is more than a snapshot holds",
            Self::Unreadable => "cannot be read",
            Self::Changing => "kept changing while it was read",
            Self::NoSpace => "does not fit within the store's limits or on its disk",
            Self::NotDownloaded => "is only in the cloud",
        }
    }
}

/// Who made a change. The author decides whether an undo reverts the change. The change's versions are saved in any
/// case.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// The operation that recorded the change made it.
    #[default]
    Operation,
    /// The operation or somebody working at the same time made the change. By default, only a deletion is undone.
    Unsure,
    /// The agent changed its own state folder. An undo reverts the change only if `--path` names it.
    AgentState,
}

/// What one operation did at one path: the version before, and the version after. `before` or `after` is `None` if
/// nothing was there. Every kind of capture produces a list of these changes.
///
/// All changes of an operation count as happening at once. `from` and the path of a deletion are paths from before the
/// operation, and every other path is from after the operation. A moved folder is one change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathChange {
    #[serde(with = "bytes_json")]
    pub path: PathBuf,
    /// Where the file was before, if it or a folder above it has moved.
    #[serde(default, with = "bytes_json::option", skip_serializing_if = "Option::is_none")]
    pub from: Option<PathBuf>,
    /// The kind that reports show. It is `None` for a change that nobody would notice, as when git refreshes its index.
    pub kind: Option<ChangeKind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Version>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Version>,
    /// Whether both versions exist and their content may differ.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rewritten: bool,
    /// When `before` and `after` were seen, each as the `order` of a [`Stamp`](super::Stamp).
    pub order: (u64, u64),
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Author,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Box<Extra>>,
}

/// Details that only a few changes need.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extra {
    /// Where in a trash a rollback took the file from. A redo puts the file back there, so that the operation which
    /// first deleted it can be undone again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken_from: Option<Trashed>,
    /// Where the trash keeps the inode of a deleted hard link. A journal has this only if the operation also wrote to
    /// the file, whereas a track has it for any hard link that went to the trash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trashed_inode: Option<TrashedInode>,
    /// Set if the change created the loose file of a git branch or tag, such as `.git/refs/heads/main`. Holds the ref's
    /// value in `packed-refs`, which the new file overrides, or an empty string if the ref was not packed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_ref: Option<String>,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The largest old version of an overwritten file that is moved from the trash to the content store.
const LARGEST_PACKED: u64 = 256 << 20;

/// The made-up device number that marks a version as the dump of a database.
const DATABASE_DEVICE: u64 = u64::MAX;

impl Version {
    pub fn new(stat: Stat, content: Content, xattrs: Option<Xattrs>) -> Self {
        Self(Arc::new(Fields { stat, content, xattrs }))
    }

    pub fn with_stat(&self, stat: Stat) -> Self {
        Self::new(stat, self.content.clone(), self.xattrs.clone())
    }

    pub fn with_content(&self, content: Content) -> Self {
        Self::new(self.stat, content, self.xattrs.clone())
    }

    /// Makes a version of a database from its dump. The version gets the made-up stat of a file of `size` bytes with
    /// mode 600.
    pub fn of_database(content: Content, size: u64) -> Self {
        let (dev, mode, mtime) = (DATABASE_DEVICE, 0o100_600, Time::default());
        let stat = Stat { dev, ino: 0, born: 0, mode, uid: 0, gid: 0, links: 1, size, mtime, ctime: 0 };
        Self::new(stat, content, None)
    }

    /// Makes the version of a database that could not be dumped.
    pub fn of_unread_database() -> Self {
        Self::of_database(Content::NotSaved(Unsaved::Unreadable), 0)
    }

    pub fn is_database(&self) -> bool {
        self.stat.dev == DATABASE_DEVICE
    }

    /// Makes a version of the file, folder or symlink at `path`, without reading a file's content.
    pub fn unread(path: &Path, stat: Stat) -> Self {
        let content = match disk::read_link(path, &stat) {
            Some(target) => Content::Target(target),
            None if stat.is_file() || stat.is_symlink() => Content::NotSaved(Unsaved::Unread),
            None => Content::None,
        };
        Self::new(stat, content, None)
    }

    /// Makes a version of the file or folder at `place` in a trash. Returns `None` if nothing can be found there.
    pub fn in_trash(place: PathBuf) -> Option<Self> {
        let stat = disk::lstat(&place).ok()??;
        let xattrs = Some(meta::xattrs(&place));
        Some(Self::new(stat, Content::Trashed(Trashed::new(place, stat.mtime)), xattrs))
    }

    pub fn hash(&self) -> Option<Hash> {
        if let Content::Blob(hash) = self.content { Some(hash) } else { None }
    }

    /// Returns the hash of whatever the content store holds for this version: its content, or a trashed file's backup.
    pub fn stored_hash(&self) -> Option<Hash> {
        if let Content::Trashed(trashed) = &self.content { trashed.backup } else { self.hash() }
    }

    /// Returns the version that can be restored now, which is `self` unless the file is missing or altered in the
    /// trash. If a program that kept the file open has written to it, the result is the file with those writes.
    /// Otherwise the result is the file's backup, if it has one.
    pub fn restorable(&self) -> Self {
        let Content::Trashed(trashed) = &self.content else { return self.clone() };
        if !trashed.was_open && trashed.backup.is_none() {
            return self.clone();
        }
        let found = disk::lstat(&trashed.place).ok().flatten();
        match (found, trashed.backup) {
            _ if trashed.fault(&self.stat, found).is_none() => self.clone(),
            (Some(now), _) if trashed.was_open && now.is_file() => {
                let written = Trashed { mtime: now.mtime, backup: None, ..trashed.clone() };
                Self::new(Stat { links: self.stat.links, ..now }, Content::Trashed(written), None)
            }
            (_, Some(backup)) => self.with_content(Content::Blob(backup)),
            (_, None) => self.clone(),
        }
    }

    pub fn trashed(&self) -> Option<&Path> {
        if let Content::Trashed(trashed) = &self.content { Some(&trashed.place) } else { None }
    }

    pub fn unsaved(&self) -> Option<Unsaved> {
        if let Content::NotSaved(why) = self.content { Some(why) } else { None }
    }

    /// Returns whether the version represents a folder together with everything in it, such as a folder that was moved
    /// to the trash in one rename. The files in such a folder have no versions of their own.
    pub fn is_tree(&self) -> bool {
        self.stat.is_dir() && self.content != Content::None
    }

    /// Returns whether the version is a file with more than one hard link.
    pub fn has_other_names(&self) -> bool {
        self.stat.links > 1 && !self.stat.is_dir()
    }

    /// Returns the patch that gives a file this version's metadata.
    pub fn metadata(&self) -> Patch {
        Patch::all_of(&self.stat, self.xattrs.as_ref())
    }

    /// Returns whether the two versions have the same type and content, without reading the disk. Unless both files
    /// have a hash, equal size and mtime count as equal content.
    pub fn has_content_of(&self, other: &Self) -> bool {
        let (one, two) = (&self.stat, &other.stat);
        if one.file_type() != two.file_type() {
            return false;
        }
        match (&self.content, &other.content) {
            (Content::NotSaved(Unsaved::Overwritten), _) | (_, Content::NotSaved(Unsaved::Overwritten)) => {
                false
            }
            (Content::Blob(one), Content::Blob(two)) => one == two,
            (Content::Target(one), Content::Target(two)) => one == two,
            _ if one.is_file() || one.is_symlink() => (one.size, one.mtime) == (two.size, two.mtime),
            _ => one.is_dir() || one.size == two.size,
        }
    }

    /// Returns what prevents this version from being restored, if anything does. This reads stored content in full.
    pub fn fault(&self, store: &Store) -> Option<Fault> {
        match &self.content {
            Content::None | Content::Target(_) => None,
            Content::NotSaved(_) => Some(Fault::Missing),
            Content::Blob(hash) => Fault::of_content(*hash, store),
            Content::Trashed(trashed) => {
                trashed.fault(&self.stat, disk::lstat(&trashed.place).ok().flatten())
            }
        }
    }

    /// Returns a file's bytes or a symlink's target, if they are saved and no longer than `limit`.
    pub fn read(&self, store: &Store, limit: u64) -> Option<Vec<u8>> {
        match &self.content {
            _ if self.stat.size > limit => None,
            Content::Blob(hash) => store.content.read(*hash).ok(),
            Content::Target(target) => Some(target.as_os_str().as_encoded_bytes().into()),
            Content::Trashed(Trashed { place, mtime, backup, .. }) => {
                read_if_unchanged(place, &self.with_stat(Stat { mtime: *mtime, ..self.stat }))
                    .or_else(|| store.content.read((*backup)?).ok())
            }
            Content::None | Content::NotSaved(_) => None,
        }
    }

    /// Returns the version's bytes if they are no longer than `limit`. They come from the store, or else from the file
    /// at `path` if that file still holds this version.
    pub fn read_or_find(&self, store: &Store, path: &Path, limit: u64) -> Option<Vec<u8>> {
        let on_disk = || (self.stat.size <= limit).then(|| read_if_unchanged(path, self))?;
        self.read(store, limit).or_else(on_disk)
    }

    /// Returns whether the two versions have the same content, mode and owner.
    pub fn is_like(&self, other: &Self) -> bool {
        let access = |stat: &Stat| (stat.mode, stat.uid, stat.gid);
        self.has_content_of(other) && access(&self.stat) == access(&other.stat)
    }
}

impl PathChange {
    /// Makes a change from its two versions, and works out its kind.
    pub fn between(
        path: PathBuf,
        before: Option<Version>,
        after: Option<Version>,
        order: (u64, u64),
    ) -> Self {
        let both = before.as_ref().zip(after.as_ref());
        let rewritten = both.is_some_and(|(before, after)| !before.has_content_of(after));
        let kind = match (&before, &after) {
            (None, None) => None,
            (None, Some(_)) => Some(ChangeKind::Create),
            (Some(_), None) => Some(ChangeKind::Delete),
            _ if rewritten => Some(ChangeKind::Modify),
            _ => Some(ChangeKind::Metadata),
        };
        Self {
            path,
            from: None,
            kind,
            before,
            after,
            rewritten,
            order,
            author: Author::Operation,
            extra: None,
        }
    }

    pub fn path_before(&self) -> &Path {
        self.from.as_ref().unwrap_or(&self.path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.from.iter().chain([&self.path])
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.before.iter().chain(&self.after)
    }

    pub fn is_dir(&self) -> bool {
        self.versions().next().is_some_and(|version| version.stat.is_dir())
    }

    pub fn is_database(&self) -> bool {
        self.versions().any(Version::is_database)
    }

    /// Returns the old version, if the change deleted or overwrote it.
    pub fn destroyed(&self) -> Option<&Version> {
        self.before.as_ref().filter(|_| self.rewritten || self.after.is_none())
    }

    /// Returns whether the change overwrote a large file whose old version is still in the trash. guard soon moves such
    /// a version to the content store, where successive versions of a file share their unchanged chunks.
    pub fn may_be_packed(&self) -> bool {
        let is_large = |old: &Version| (Threshold::Large.bytes()..=LARGEST_PACKED).contains(&old.stat.size);
        let is_large_file = |old: &Version| old.stat.is_file() && old.trashed().is_some() && is_large(old);
        self.rewritten && self.before.as_ref().is_some_and(is_large_file)
    }

    /// Returns whether the change affects `path`. That is so if the change is at or below `path`, or if it moved, added
    /// or deleted a folder above `path` with everything in it.
    pub fn reaches(&self, path: &Path) -> bool {
        let covers_its_files =
            self.is_dir() && (self.from.is_some() || self.versions().any(Version::is_tree));
        self.paths().any(|own| own.starts_with(path) || (covers_its_files && path.starts_with(own)))
    }

    pub fn extra_mut(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }

    /// Returns the entries that reports show for this change. A file that was moved and edited gets two entries, and a
    /// change that is not reported gets none.
    pub fn reported(&self) -> impl Iterator<Item = Change> {
        let version = self.versions().next().filter(|_| self.is_reported());
        let change = self.kind.zip(version).map(|(kind, version)| Change {
            from: self.from.clone().filter(|_| kind == ChangeKind::Move),
            is_dir: version.stat.is_dir(),
            size: (!version.stat.is_dir()).then_some(Size {
                files: 1,
                bytes: version.stat.size,
                partial: false,
            }),
            backup: self
                .destroyed()
                .and_then(Version::trashed)
                .filter(|_| !self.may_be_packed())
                .map(Path::to_owned),
            ..Change::new(kind, &self.path)
        });
        let moved_and_edited =
            change.as_ref().filter(|change| change.kind == ChangeKind::Move && self.rewritten);
        let edit =
            moved_and_edited.map(|change| Change { kind: ChangeKind::Modify, from: None, ..change.clone() });
        change.into_iter().chain(edit)
    }

    /// Returns whether reports list the change. Among changes to an agent's own state folder, only deletions are
    /// listed.
    pub fn is_reported(&self) -> bool {
        self.kind.is_some_and(|kind| kind == ChangeKind::Delete || self.author != Author::AgentState)
    }
}

/// Reads the file or symlink at `path`. Returns `None` unless its content is that of `version`.
fn read_if_unchanged(path: &Path, version: &Version) -> Option<Vec<u8>> {
    let found = Version::unread(path, disk::lstat(path).ok()??);
    let may_match = version.hash().is_some() || found.has_content_of(version);
    if !may_match
        || (found.stat.file_type(), found.stat.size) != (version.stat.file_type(), version.stat.size)
    {
        return None;
    }
    if let Content::Target(target) = &found.content {
        return Some(target.as_os_str().as_encoded_bytes().into());
    }
    let mut bytes = Vec::new();
    content::open(path).ok()?.take(found.stat.size).read_to_end(&mut bytes).ok()?;
    version.hash().is_none_or(|hash| Hash::of_bytes(&bytes) == hash).then_some(bytes)
}
