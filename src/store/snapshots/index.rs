//! A workspace's current snapshot as a file: a header, a checksum of the rest, a table of the folders, and
//! their entries. The file is mapped into memory and read in place, so an unchanged folder is never unpacked.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::SnapshotDir;
use super::entries::{Entries, Totals, append};
use super::tree::Tree;
use crate::platform::files::map_own_file;
use crate::store::files::{replace_with, unless_missing};
use crate::store::{OperationId, Stamp, lines, replace_private};

const HEADER: &[u8] = b"guard snapshot 3\n";
const WRITTEN_AT_ONCE: usize = 256 << 10;

/// A folder's totals, and where its entries lie after the table.
type Place = (Totals, Range<usize>);

/// A snapshot's place in the history, which tells which recorded changes the snapshot does not show yet.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// The stamp from just before the snapshot's scan. `ended` is the stamp from just after it.
    pub began: Stamp,
    pub ended: Stamp,
    /// The newest operation in the index when the scan began.
    pub newest: Option<OperationId>,
    /// Older operations that had not closed by then.
    pub pending: Vec<OperationId>,
    /// The tops of the snapshot's trees, except for trees that only a symlink leads to.
    #[serde(with = "crate::text::bytes_json::list")]
    pub roots: Vec<PathBuf>,
}

/// What a workspace held at one moment: its trees, and their place in the history.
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

impl SnapshotDir {
    /// Reads the snapshot. Returns `None` if there is none, and an `InvalidData` error if it is damaged.
    pub fn read(&self) -> io::Result<Option<Snapshot>> {
        let file = match File::open(self.index()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => Arc::new(map_own_file(&file?)?),
        };
        let decode = || {
            let (checksum, body) = file.strip_prefix(HEADER)?.split_first_chunk()?;
            (crc32fast::hash(body) == u32::from_le_bytes(*checksum)).then_some(())?;
            let ((position, trees), after): ((Position, Vec<Tree<Place>>), _) =
                postcard::take_from_bytes(body).ok()?;
            let base = file.len() - after.len();
            let entries_at = |(totals, span): Place| {
                Entries::within(&file, base + span.start..base + span.end, totals).map(Arc::new).ok_or(())
            };
            let trees =
                trees.into_iter().map(|tree| tree.try_map(entries_at)).collect::<Result<_, _>>().ok()?;
            Some(Snapshot { position, trees })
        };
        let mut snapshot =
            decode().ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "the snapshot is damaged"))?;
        let later: Option<Position> =
            fs::read(self.file("position")).ok().and_then(|line| lines::decode(&line));
        if let Some(later) = later.filter(|later| later.began > snapshot.position.began) {
            snapshot.position = later;
        }
        Ok(Some(snapshot))
    }

    pub fn write(&self, snapshot: &Snapshot, syncs: bool) -> io::Result<()> {
        let (mut folders, mut length) = (Vec::new(), 0);
        let mut place = |entries: Arc<Entries>| -> io::Result<Place> {
            let (span, totals) = (length..length + entries.bytes().len(), entries.totals.clone());
            length = span.end;
            folders.push(entries);
            Ok((totals, span))
        };
        let trees = snapshot
            .trees
            .iter()
            .map(|tree| tree.clone().try_map(&mut place))
            .collect::<io::Result<Vec<_>>>()?;
        let table = append(&(&snapshot.position, trees), Vec::new());
        let body = || [&table[..]].into_iter().chain(folders.iter().map(|entries| entries.bytes()));
        let mut checksum = crc32fast::Hasher::new();
        body().for_each(|part| checksum.update(part));
        replace_with(&self.index(), syncs, |file| {
            let mut file = BufWriter::with_capacity(WRITTEN_AT_ONCE, file);
            file.write_all(HEADER)?;
            file.write_all(&checksum.finalize().to_le_bytes())?;
            body().try_for_each(|part| file.write_all(part))?;
            file.flush()
        })
    }

    /// Records that the stored snapshot was still current at a later position, which saves writing it again.
    pub fn advance(&self, position: &Position) -> io::Result<()> {
        replace_private(&self.file("position"), &lines::encoded(position))
    }

    /// Deletes the snapshot, so that the next scan starts from nothing.
    pub fn remove_snapshot(&self) -> io::Result<()> {
        unless_missing(fs::remove_file(self.index()))
    }
}
