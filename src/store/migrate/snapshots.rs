//! Converts old snapshots. Each was a folder with an index, one pack of small files, and a file for each large file.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use super::Staging;
use crate::disk::{Stat, content};
use crate::platform::bytes::OsStrExt;
use crate::platform::files::FileExt;
use crate::store::content::Writer;
use crate::store::files::paths_in;
use crate::store::snapshots::checkpoints::Checkpoint;
use crate::store::snapshots::{
    Entries, Entry, Listing, Position, Snapshot, SnapshotDir, Tree, frozen, open_calls, take_stat,
};
use crate::store::{Content, Stamp, Store, Unsaved, lines};
use crate::text::bytes_json::Bytes;

/// A tree of an older format. `E` is a folder's entries in format 1, and an [`OldTableEntry`] in format 2.
#[derive(Deserialize)]
struct OldTree<E> {
    root_path: OsString,
    above: Vec<Stat>,
    root: Option<OldEntry>,
    folders: FxHashMap<OsString, OldListing<E>>,
}

#[derive(Deserialize)]
enum OldListing<E> {
    Entries(E),
    LeftOut(OldUnsaved),
}

#[derive(Deserialize)]
struct OldEntry {
    name: OsString,
    stat: Stat,
    xattrs: Vec<(OsString, OsString)>,
    old_content: OldContent,
    is_racy: bool,
}

/// Where an old snapshot kept a file's content: at an offset in its pack, or `Whole` in a numbered file.
#[derive(Deserialize)]
enum OldContent {
    Nothing,
    Packed { offset: u64, hash: [u8; 16] },
    Whole(u64),
    Target(OsString),
    LeftOut(OldUnsaved),
}

#[derive(Clone, Copy, Deserialize)]
enum OldUnsaved {
    BuildOutput,
    LargeFile,
    TooMuch,
    Unreadable,
    Changing,
    NoSpace,
}

/// What format 2's table says of one folder: its totals, which are not needed, and the byte range of its entries.
type OldTableEntry = ((u64, u64, u64, Vec<u64>, bool), Range<usize>);

struct OldSnapshot<'a> {
    folder: &'a Path,
    pack: Option<File>,
    writer: &'a Writer,
}

/// Converts the named checkpoints, and the snapshots that unfinished tool calls need.
pub fn convert_all(store: &Store, writer: &Writer, staging: &mut Staging) -> io::Result<()> {
    let json_in = |file: &Path| lines::decode::<Value>(&fs::read(file).ok()?);
    for folder in paths_in(&store.root.join("snapshots/checkpoints"))? {
        let Some(mut about) = json_in(&folder.join("about")).filter(Value::is_object) else { continue };
        // A checkpoint whose trees cannot be read is still listed, and is reported as damaged when it is needed.
        let trees = read(&folder.join("shelf"), writer)?.unwrap_or_default();
        about["trees"] = frozen::freeze(&trees, writer)?.to_string().into();
        let file = staging.store.checkpoints().named_folder().join(folder.file_name().unwrap_or_default());
        Checkpoint::deserialize(&about).map_or(Ok(()), |checkpoint| checkpoint.write(&file, false))?;
    }
    // A workspace's snapshot is converted only if an unfinished tool call needs it. Any other snapshot can be taken
    // again.
    for list in paths_in(&open_calls(&store.root))?.into_iter().filter(|list| list.extension().is_none()) {
        let snapshot =
            store.root.join("snapshots/areas").join(list.file_name().unwrap_or_default()).join("workspace");
        if let Some(trees) = read(&snapshot, writer)?.filter(|trees| trees.len() == 1) {
            let (stamp, dir) = (
                Stamp::of_time(crate::disk::Time::now()),
                SnapshotDir::of(&staging.store.root, trees[0].root_path()),
            );
            let newest = store.listed().map_err(io::Error::other)?.next();
            let position = Position {
                began: stamp,
                ended: stamp,
                newest,
                pending: Vec::new(),
                roots: vec![trees[0].root_path().into()],
            };
            dir.lock().and_then(|_lock| dir.write(&Snapshot { position, trees }, false))?;
        }
        staging.obsolete.push(list);
    }
    Ok(())
}

/// Converts the old snapshot in `folder`. Returns `None` if its index is missing or damaged.
fn read(folder: &Path, writer: &Writer) -> io::Result<Option<Vec<Tree>>> {
    let bytes = fs::read(folder.join("index")).unwrap_or_default();
    let Some((pack, trees)) = decode(&bytes) else { return Ok(None) };
    let snapshot = OldSnapshot { folder, pack: File::open(folder.join(format!("{pack:016x}"))).ok(), writer };
    trees.into_iter().map(|tree| snapshot.convert_tree(tree)).collect::<io::Result<_>>().map(Some)
}

/// Decodes an old index, and returns the number of its pack and its trees.
fn decode(index: &[u8]) -> Option<(u64, Vec<OldTree<Vec<OldEntry>>>)> {
    let (header, rest) = index.split_at_checked(b"guard snapshot 1\n".len())?;
    let (checksum, body) = rest.split_first_chunk()?;
    (crc32fast::hash(body) == u32::from_le_bytes(*checksum)).then_some(())?;
    if header == b"guard snapshot 1\n" {
        let (pack, _length, trees): (u64, u64, _) = postcard::from_bytes(body).ok()?;
        return Some((pack, trees));
    }
    let ((pack, _length, trees), packed): ((u64, u64, Vec<OldTree<OldTableEntry>>), _) =
        postcard::take_from_bytes(body).ok()?;
    let unpack_listing = |(inside, listing)| match listing {
        OldListing::Entries((_, span)) => {
            Some((inside, OldListing::Entries(unpack(packed.get::<Range<usize>>(span)?)?)))
        }
        OldListing::LeftOut(why) => Some((inside, OldListing::LeftOut(why))),
    };
    let unpack_tree = |OldTree { root_path, above, root, folders }: OldTree<OldTableEntry>| {
        Some(OldTree {
            root_path,
            above,
            root,
            folders: folders.into_iter().map(unpack_listing).collect::<Option<_>>()?,
        })
    };
    Some((pack, trees.into_iter().map(unpack_tree).collect::<Option<_>>()?))
}

/// Decodes the packed entries of one folder in format 2.
fn unpack(mut bytes: &[u8]) -> Option<Vec<OldEntry>> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let stat = take_stat(&mut bytes)?;
        let ((name, _, rest), after): ((&[u8], bool, &[u8]), _) = postcard::take_from_bytes(bytes).ok()?;
        let (xattrs, old_content, is_racy) = postcard::from_bytes(rest).ok()?;
        entries.push(OldEntry { name: OsStr::from_bytes(name).into(), stat, xattrs, old_content, is_racy });
        bytes = after;
    }
    Some(entries)
}

impl OldUnsaved {
    fn converted(self) -> Unsaved {
        match self {
            Self::BuildOutput => Unsaved::BuildOutput,
            Self::LargeFile | Self::TooMuch => Unsaved::TooMuch,
            Self::Unreadable => Unsaved::Unreadable,
            Self::Changing => Unsaved::Changing,
            Self::NoSpace => Unsaved::NoSpace,
        }
    }
}

impl OldSnapshot<'_> {
    fn convert_tree(&self, old: OldTree<Vec<OldEntry>>) -> io::Result<Tree> {
        let root = old.root.map(|root| self.convert_entry(root)).transpose()?;
        let mut tree = Tree { above: old.above, root, ..Tree::empty(Path::new(&old.root_path)) };
        for (inside, listing) in old.folders {
            let listing = match listing {
                OldListing::LeftOut(why) => Listing::LeftOut(why.converted()),
                OldListing::Entries(entries) => {
                    let entries = entries.into_iter().map(|entry| self.convert_entry(entry));
                    Listing::Entries(Arc::new(Entries::pack(entries.collect::<io::Result<Vec<_>>>()?)))
                }
            };
            tree.folders.insert(Bytes(inside), listing);
        }
        Ok(tree)
    }

    fn convert_entry(
        &self,
        OldEntry { name, stat, xattrs, old_content, is_racy }: OldEntry,
    ) -> io::Result<Entry> {
        let lost = Content::NotSaved(Unsaved::Unread);
        let content = match old_content {
            OldContent::Nothing => Content::None,
            OldContent::Target(target) => Content::Target(PathBuf::from(target)),
            OldContent::LeftOut(why) => Content::NotSaved(why.converted()),
            OldContent::Packed { offset, hash } => {
                let mut bytes = vec![0; stat.size as usize];
                let is_read =
                    self.pack.as_ref().is_some_and(|pack| pack.read_exact_at(&mut bytes, offset).is_ok());
                let is_sound = is_read && blake3::hash(&bytes).as_bytes().starts_with(&hash);
                if is_sound { Content::Blob(self.writer.put_bytes(&bytes)?) } else { lost }
            }
            OldContent::Whole(number) => match content::open(&self.folder.join(format!("{number:016x}"))) {
                Ok(file) if file.metadata()?.len() >= stat.size => {
                    Content::Blob(self.writer.put_file(&file, stat.size)?)
                }
                _ => lost,
            },
        };
        let xattrs = xattrs.into_iter().map(|(name, value)| (Bytes(name), Bytes(value))).collect();
        Ok(Entry { name, stat, xattrs, content, is_racy })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The index of one folder in formats 1 and 2, as made by `fixtures/snapshot-index/make.sh`.
    const SAMPLES: [&[u8]; 2] = [
        include_bytes!("../../../fixtures/snapshot-index/1"),
        include_bytes!("../../../fixtures/snapshot-index/2"),
    ];

    #[test]
    fn both_kinds_of_index_give_the_same_entries() {
        for sample in SAMPLES {
            let (_, trees) = decode(sample).unwrap();
            let entries = ["", "src"].iter().flat_map(|folder| match &trees[0].folders[OsStr::new(folder)] {
                OldListing::Entries(entries) => entries,
                OldListing::LeftOut(_) => panic!("{folder} is left out"),
            });
            let entries: Vec<&OldEntry> = entries.collect();
            assert_eq!(entries.iter().map(|entry| &entry.name).collect::<Vec<_>>(), ["link", "src", "a.txt"]);
            assert_eq!(
                (entries[2].stat.size, &entries[2].xattrs[..]),
                (6, &[("user.note".into(), "kept".into())][..])
            );
            assert!(decode(&sample[..sample.len() - 1]).is_none());
        }
    }
}
