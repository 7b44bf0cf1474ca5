//! Damages one file of a small store, and reads the store back.
//!
//! The fuzzer's input is a list of edits to a valid file, and not the file itself, so the fuzzer's saved inputs stay
//! useful when the format changes. The checksums can be recomputed after the edits, since a fuzzer would otherwise
//! never get past them.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use super::places_in;
use crate::config::{Config, StoreConfig};
use crate::disk::hash::Hash;
use crate::disk::places::Places;
use crate::store::snapshots::{self, Position, Rules, ScanRootKind, Snapshot, SnapshotDir};
use crate::store::{Begin, Finished, Kind, PathChange, Store, Version, verify};

/// The name and the content of each file in the sample workspace.
const FILES: [(&str, &str); 3] = [("a", "one\n"), ("b", "two\n"), ("folder/c", "three three three three\n")];

/// The kinds of file in the store that have a reader of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoreFile {
    /// A pack of compressed objects.
    Pack,
    /// The index that finds an object in the packs.
    ContentIndex,
    /// A workspace's current snapshot.
    Snapshot,
    /// The list of an operation's changes.
    Journal,
    /// The record of what an operation ran, and of what has become of it.
    Head,
    /// The list of all operations.
    OperationIndex,
}

/// Makes a store in `scratch`, edits one of its files as `input` says, and runs the store's readers. Returns whether
/// the store still passed `guard verify`.
///
/// The checksums are recomputed if the first byte of `input` is odd. Each group of four bytes after it is one edit.
///
/// # Panics
///
/// Panics if a reader panics, or if the store returns the wrong content for a hash.
pub fn read_damaged_store(file: StoreFile, input: &[u8], scratch: &Path) -> bool {
    let folder = tempfile::tempdir_in(scratch).unwrap();
    let workspace = folder.path().join("workspace");
    let defaults = Config::defaults(Places { workspace, ..places_in(folder.path()) });
    let config = Config { store: StoreConfig { sync: false, ..defaults.store.clone() }, ..defaults };

    let path = make_sample(&config, file);
    let sound = fs::read(&path).unwrap();
    let (&mode, edits) = input.split_first().unwrap_or((&0, &[]));
    let mut bytes = sound.clone();
    edits.as_chunks().0.iter().for_each(|edit| apply_edit(&mut bytes, *edit));
    if mode % 2 == 1 {
        set_checksums(file, &mut bytes, &sound);
    }
    fs::write(path, bytes).unwrap();
    read_everything(&config)
}

/// Creates [`FILES`] in the workspace, and a store with a snapshot of them and one operation that created them. Returns
/// the path of the store's file of the kind `file`.
fn make_sample(config: &Config, file: StoreFile) -> PathBuf {
    let (places, workspace) = (&config.places, &config.places.workspace);
    fs::create_dir_all(workspace.join("folder")).unwrap();
    let create = |(name, content): (&str, &str)| {
        let path = workspace.join(name);
        fs::write(&path, content).unwrap();
        let version = Version::unread(&path, path.metadata().unwrap().into());
        PathChange::between(path, None, Some(version), (1, 2))
    };
    let changes = FILES.map(create).into();

    let store = Store::open(config).unwrap();
    let (writer, seen) = (store.content().writer().unwrap(), AtomicU64::new(0));
    let rules = Rules {
        places,
        writer: &writer,
        root_kind: ScanRootKind::Workspaces,
        trusts_earlier: true,
        seen: &seen,
    };
    let trees = snapshots::scan(std::slice::from_ref(workspace), &[], &rules).trees;
    writer.commit().unwrap();
    let snapshot_dir = SnapshotDir::of(store.root(), workspace);
    let _lock = snapshot_dir.lock().unwrap();
    snapshot_dir.write(&Snapshot { position: Position::default(), trees }, false).unwrap();

    let begin = Begin::new(Kind::Exec, "touch a b folder/c", places);
    let (id, _) = Finished { begin, changes, gaps: Vec::new(), ending: None }.record(&store).unwrap();
    let head = store.root().join("ops").join(id.as_str());
    match file {
        StoreFile::Pack => store.content().folder().join("0.pack"),
        StoreFile::ContentIndex => store.content().folder().join("recent"),
        StoreFile::Snapshot => snapshot_dir.file("index"),
        StoreFile::Journal => head.with_extension("journal"),
        StoreFile::Head => head,
        StoreFile::OperationIndex => store.root().join("index"),
    }
}

/// Applies one edit to `bytes`. The edit's four bytes are the kind of damage, a byte to write, and a 16-bit offset.
pub(super) fn apply_edit(bytes: &mut Vec<u8>, [action, byte, low, high]: [u8; 4]) {
    let Some(at) = usize::from(u16::from_le_bytes([low, high])).checked_rem(bytes.len()) else { return };
    match action % 16 {
        0 => bytes.truncate(at),
        1 => drop(bytes.remove(at)),
        2 => bytes.insert(at, byte),
        // A repeated digit makes a huge number in JSON, and a repeated high byte makes one in a binary format.
        3 => drop(bytes.splice(at..at, [bytes[at]; 9])),
        4 => bytes[at..].iter_mut().take(8).for_each(|old| *old = byte),
        _ => bytes[at] = byte,
    }
}

/// Recomputes the checksums in the edited `bytes`, at the offsets that docs/store.md gives. `sound` is the file before
/// the edits.
fn set_checksums(file: StoreFile, bytes: &mut [u8], sound: &[u8]) {
    let length = bytes.len();
    match file {
        StoreFile::Pack => {
            // A record starts with a CRC-32 of the rest (4 bytes), a hash (16) and the record's length (4).
            let mut start = 0;
            while let Some(field) = sound.get(start + 20..).and_then(<[u8]>::first_chunk) {
                let end = start + u32::from_le_bytes(*field) as usize;
                set_checksum(bytes, start, start + 4..end);
                start = end;
            }
        }
        StoreFile::ContentIndex => {
            // An entry has 32 bytes, and ends with a CRC-32 of the first 28.
            (0..length).step_by(32).for_each(|start| set_checksum(bytes, start + 28, start..start + 28));
        }
        StoreFile::Snapshot => {
            // The first line is followed by a CRC-32 of everything after that checksum.
            let header = sound.iter().position(|byte| *byte == b'\n').unwrap() + 1;
            set_checksum(bytes, header, header + 4..length);
        }
        StoreFile::Journal | StoreFile::Head => {
            // A line starts with a CRC-32 of its JSON, as eight hex digits and a space.
            for line in bytes.split_mut(|byte| *byte == b'\n') {
                if let Some((prefix, json)) = line.split_at_mut_checked(9) {
                    prefix.copy_from_slice(format!("{:08x} ", crc32fast::hash(json)).as_bytes());
                }
            }
        }
        StoreFile::OperationIndex => {}
    }
}

/// Writes the CRC-32 of the bytes in `covered` at the offset `at`, if the edits have left both in the file.
fn set_checksum(bytes: &mut [u8], at: usize, covered: Range<usize>) {
    if let Some(checksum) = bytes.get(covered).map(crc32fast::hash)
        && let Some(field) = bytes.get_mut(at..at + 4)
    {
        field.copy_from_slice(&checksum.to_le_bytes());
    }
}

/// Runs every reader on a newly opened store, and returns whether `guard verify` finds the store sound.
fn read_everything(config: &Config) -> bool {
    let store = Store::open(config).unwrap();
    let read_content = || {
        for (_, content) in FILES {
            if let Ok(found) = store.content().read(Hash::of_bytes(content.as_bytes())) {
                assert_eq!(found, content.as_bytes(), "the store returned the wrong content");
            }
        }
    };
    read_content();
    for operation in store.history().unwrap().flatten() {
        drop(store.changes(&operation));
    }
    if let Ok(Some(snapshot)) = SnapshotDir::of(store.root(), &config.places.workspace).read() {
        for tree in snapshot.trees {
            std::hint::black_box((tree.entry_count(), tree.hashes().count(), tree.left_out()));
        }
    }
    let is_sound = verify::all(&store, &mut |_, _| {}).is_ok_and(|report| report.faults().next().is_none());
    store.content().rebuild_index().unwrap();
    read_content();
    is_sound
}
