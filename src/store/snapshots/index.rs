//! Reads and writes the file that holds a workspace's current snapshot: a header, a checksum, a table of the folders,
//! and the folders' entries. The file is mapped into memory and read in place, so an unchanged folder is never
//! unpacked.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::entries::{Entries, Totals, append};
use super::tree::Tree;
use crate::platform::files::map_own_file;
use crate::store::files::replace_with;
use crate::store::{OperationId, Stamp};

const HEADER: &[u8] = b"guard snapshot 3\n";
const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// What the table says of one folder: its totals, and the byte range of its entries, counted from the end of the table.
type TableEntry = (Totals, Range<usize>);

/// When a snapshot was taken, relative to the recorded operations. The next scan uses this to find the operations whose
/// changes the snapshot does not include.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// The position in the store's order of changes just before the scan.
    pub began: Stamp,
    /// The position in the store's order of changes just after the scan.
    pub ended: Stamp,
    /// The newest operation in the store's index when the scan began.
    pub newest: Option<OperationId>,
    /// The operations that were still being recorded during the scan, and so may have changes that the snapshot lacks.
    pub pending: Vec<OperationId>,
    /// The snapshot's scan roots, except for those that are only the target of a symlink.
    #[serde(with = "crate::text::bytes_json::list")]
    pub roots: Vec<PathBuf>,
}

/// What a workspace held at one moment: a tree for each scan root, and when the trees were scanned.
#[derive(Default)]
pub struct Snapshot {
    pub position: Position,
    pub trees: Vec<Tree>,
}

impl Snapshot {
    /// Rewrites the snapshot's paths for a workspace that has been renamed.
    pub fn rebase(&mut self, from: &Path, to: &Path) {
        self.trees.iter_mut().for_each(|tree| tree.rebase(from, to));
        self.position
            .roots
            .iter_mut()
            .for_each(|root| *root = crate::disk::path_map::rebased(root, from, to));
    }
}

/// Reads the snapshot at `path`. Returns `None` if the file is missing, and an `InvalidData` error if it is damaged.
pub fn read(path: &Path) -> io::Result<Option<Snapshot>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => Arc::new(map_own_file(&file?)?),
    };
    let decode = || {
        let (checksum, body) = file.strip_prefix(HEADER)?.split_first_chunk()?;
        (crc32fast::hash(body) == u32::from_le_bytes(*checksum)).then_some(())?;
        let ((position, trees), after): ((Position, Vec<Tree<TableEntry>>), _) =
            postcard::take_from_bytes(body).ok()?;
        let base = file.len() - after.len();
        let entries_at = |(totals, span): TableEntry| {
            Entries::within(&file, base + span.start..base + span.end, totals).map(Arc::new).ok_or(())
        };
        let trees = trees.into_iter().map(|tree| tree.try_map(entries_at)).collect::<Result<_, _>>().ok()?;
        Some(Snapshot { position, trees })
    };
    decode().map(Some).ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "the snapshot is damaged"))
}

/// Replaces the file at `path` atomically. With `syncs`, the result survives a power cut.
pub fn write(path: &Path, snapshot: &Snapshot, syncs: bool) -> io::Result<()> {
    let (mut folders, mut length) = (Vec::new(), 0);
    let mut place = |entries: Arc<Entries>| -> io::Result<TableEntry> {
        let (span, totals) = (length..length + entries.bytes().len(), entries.totals.clone());
        length = span.end;
        folders.push(entries);
        Ok((totals, span))
    };
    let trees =
        snapshot.trees.iter().map(|tree| tree.clone().try_map(&mut place)).collect::<io::Result<Vec<_>>>()?;
    let table = append(&(&snapshot.position, trees), Vec::new());
    let body = || [&table[..]].into_iter().chain(folders.iter().map(|entries| entries.bytes()));
    let mut checksum = crc32fast::Hasher::new();
    body().for_each(|part| checksum.update(part));
    replace_with(path, syncs, |file| {
        let mut file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        file.write_all(HEADER)?;
        file.write_all(&checksum.finalize().to_le_bytes())?;
        body().try_for_each(|part| file.write_all(part))?;
        file.flush()
    })
}
