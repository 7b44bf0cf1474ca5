//! A shelf's index as a file: a header, a checksum of the rest, a table of the folders, and their entries.
//!
//! Nothing in it is labelled, and all goes by position. Checkpoints outlive releases, so a change to any
//! type in it needs a new header, and a reader for the old one.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use memmap2::Mmap;

use super::entries::{Entries, Totals, append};
use super::tree::{Entry, Tree};

const HEADER: &[u8] = b"guard snapshot 2\n";
/// It has each folder's entries in the table itself, unpacked.
const FIRST_HEADER: &[u8] = b"guard snapshot 1\n";

/// A folder's totals, and where its entries lie after the table.
type Place = (Totals, Range<usize>);

pub struct Index {
    pub pack_number: u64,
    pub pack_length: u64,
    pub trees: Vec<Tree>,
}

impl Index {
    /// `None` if it is damaged.
    pub fn decode(file: Mmap) -> Option<Self> {
        let file = Arc::new(file);
        let (header, rest) = file.split_at_checked(HEADER.len())?;
        let (checksum, body) = rest.split_first_chunk()?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return None;
        }
        match header {
            HEADER => {
                let (table, after) = postcard::take_from_bytes(body).ok()?;
                let base = file.len() - after.len();
                Self::from_table(table, |(totals, span): Place| {
                    Entries::within(&file, base.checked_add(span.start)?..base.checked_add(span.end)?, totals)
                })
            }
            FIRST_HEADER => Self::from_table(postcard::from_bytes(body).ok()?, |list: Vec<Entry>| {
                Some(Entries::pack(list))
            }),
            _ => None,
        }
    }

    fn from_table<E>(
        (pack_number, pack_length, trees): (u64, u64, Vec<Tree<E>>),
        entries_of: impl Fn(E) -> Option<Entries>,
    ) -> Option<Self> {
        let trees = trees.into_iter().map(|tree| tree.try_map(|it| entries_of(it).map(Arc::new).ok_or(())));
        Some(Self { pack_number, pack_length, trees: trees.collect::<Result<_, _>>().ok()? })
    }

    pub fn write(self, file: &mut impl Write) -> io::Result<()> {
        let (mut folders, mut length) = (Vec::new(), 0);
        let mut place = |entries: Arc<Entries>| -> io::Result<Place> {
            let span = length..length + entries.bytes().len();
            let totals = entries.totals.clone();
            length = span.end;
            folders.push(entries);
            Ok((totals, span))
        };
        let trees = self.trees.into_iter().map(|tree| tree.try_map(&mut place));
        let trees = trees.collect::<io::Result<Vec<_>>>()?;
        let table = append(&(self.pack_number, self.pack_length, trees), Vec::new());
        let body = || [&table[..]].into_iter().chain(folders.iter().map(|entries| entries.bytes()));
        let mut checksum = crc32fast::Hasher::new();
        body().for_each(|part| checksum.update(part));
        file.write_all(HEADER)?;
        file.write_all(&checksum.finalize().to_le_bytes())?;
        body().try_for_each(|part| file.write_all(part))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::platform::files::map_own_file;

    /// Of one folder, made by `fixtures/snapshot-index/make.sh` with the guard of each format.
    const SAMPLES: [&[u8]; 2] = [
        include_bytes!("../../../fixtures/snapshot-index/1"),
        include_bytes!("../../../fixtures/snapshot-index/2"),
    ];

    fn decode(bytes: &[u8]) -> Option<Index> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        Index::decode(map_own_file(file.as_file()).unwrap())
    }

    fn entries(index: &Index) -> Vec<Entry> {
        ["", "src"]
            .iter()
            .flat_map(|it| index.trees[0].listing(Path::new(it)).unwrap().entries())
            .cloned()
            .collect()
    }

    #[test]
    fn each_format_gives_the_same_entries_and_is_written_again_whole() {
        let [first, second] = SAMPLES.map(|sample| decode(sample).unwrap());
        let wanted = entries(&first);
        assert_eq!(wanted.iter().map(|entry| &entry.name).collect::<Vec<_>>(), ["link", "src", "a.txt"]);
        assert_eq!(wanted[2].xattrs, [("user.note".into(), "kept".into())]);
        assert_eq!(entries(&second), wanted);
        for index in [first, second] {
            let mut bytes = Vec::new();
            index.write(&mut bytes).unwrap();
            let again = decode(&bytes).unwrap();
            assert_eq!(entries(&again), wanted);
            assert_eq!((again.trees[0].files(), again.trees[0].totals().packed_bytes), (2, 6));
        }
    }

    #[test]
    fn a_changed_or_missing_byte_is_damage() {
        for sample in SAMPLES {
            for at in 0..sample.len() {
                let mut changed = sample.to_vec();
                changed[at] ^= 0x10;
                assert!(decode(&changed).is_none() && decode(&sample[..at]).is_none(), "{at}");
            }
        }
    }
}
