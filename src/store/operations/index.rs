//! The index lists the ids of all operations, one on each line, oldest first. It is read from the end, so finding
//! recent operations is quick however long it grows.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashSet;

use crate::disk;
use crate::error::{Context, Result};
use crate::platform::files::FileExt;
use crate::store::{Operation, OperationId, Store};
use crate::text::escape::escape;

pub const ID_LENGTH: usize = 6;
/// The characters of an id. Letters and digits that look alike are left out.
const ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
/// How many bytes of the index are read at a time.
const CHUNK: u64 = 4096;
/// How many characters at the start of [`ALPHABET`] are letters.
const LETTERS: usize = 23;

/// Makes a random id. It starts with a letter, so that no id looks like a number.
pub fn new_id() -> String {
    // The generator is seeded afresh, because a forked supervisor would otherwise repeat its parent's ids.
    let seed = crate::disk::Time::now().nanos() as u64 ^ u64::from(std::process::id()) << 40;
    let mut random = fastrand::Rng::with_seed(seed ^ fastrand::u64(..));
    (0..ID_LENGTH)
        .map(|at| char::from(ALPHABET[random.usize(..if at == 0 { LETTERS } else { ALPHABET.len() })]))
        .collect()
}

pub fn is_id(text: &[u8]) -> bool {
    text.len() == ID_LENGTH && text.iter().all(|byte| ALPHABET.contains(byte))
}

pub fn append(path: &Path, id: &str, sync: bool) -> io::Result<()> {
    let mut file = crate::store::private_log(path)?;
    file.write_all(format!("{id}\n").as_bytes())?;
    if sync { file.sync_data() } else { Ok(()) }
}

/// An iterator over the ids in the index, newest first.
pub struct Newest {
    file: Option<File>,
    /// How many bytes at the start of the file have not been read yet.
    unread: u64,
    /// The bytes that have been read, and whose ids have not been returned yet.
    buffer: Vec<u8>,
}

impl Newest {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => Some(file?),
        };
        let unread = file.as_ref().map_or(Ok(0), |file| file.metadata().map(|info| info.len()))?;
        Ok(Self { file, unread, buffer: Vec::new() })
    }

    fn read_more(&mut self) -> Option<()> {
        let mut chunk = vec![0; self.unread.min(CHUNK) as usize];
        self.unread -= chunk.len() as u64;
        self.file.as_ref()?.read_exact_at(&mut chunk, self.unread).ok()?;
        self.buffer.splice(..0, chunk);
        Some(())
    }
}

impl Iterator for Newest {
    type Item = OperationId;

    /// Returns the id at the end of the next line. An interrupted write may have left part of another id at the line's
    /// start.
    fn next(&mut self) -> Option<OperationId> {
        loop {
            if self.buffer.len() <= ID_LENGTH && self.unread > 0 {
                self.read_more()?;
            }
            if self.buffer.pop()? == b'\n' {
                let id = &self.buffer[self.buffer.len().saturating_sub(ID_LENGTH)..];
                if is_id(id) {
                    return Some(String::from_utf8_lossy(id).into_owned().into());
                }
            }
        }
    }
}

/// Returns the id of every operation that has a record or saved files, whether or not the index lists the operation.
pub fn all_ids(store: &Store) -> Result<BTreeSet<OperationId>> {
    Ok(&ids_in(&store.heads())? | &ids_in(&store.own_trash())?)
}

fn ids_in(folder: &Path) -> Result<BTreeSet<OperationId>> {
    let names = match disk::names_in(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        names => names.context(|| format!("cannot read {}", escape(folder)))?,
    };
    let stems = names.iter().filter_map(|name| name.to_str()?.split('.').next());
    Ok(stems.filter(|stem| is_id(stem.as_bytes())).map(Into::into).collect())
}

/// Returns the ids of the unfinished rollbacks, and of the operations that those rollbacks are undoing.
pub fn needed_by_unfinished_rollbacks(store: &Store) -> Result<FxHashSet<OperationId>> {
    let mut needed = FxHashSet::default();
    for id in ids_in(&store.replays())? {
        let reverts =
            Operation::read(&id, &store.head_path(&id)).ok().flatten().and_then(|it| it.begin.reverts);
        needed.extend(
            reverts.into_iter().flat_map(|reverts| reverts.targets).map(|target| target.id).chain([id]),
        );
    }
    Ok(needed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_backwards_across_chunks_and_torn_lines() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("index");
        let ids: Vec<String> = (0..2000).map(|_| new_id()).collect();
        let text = format!("{}\nab{}\nxy", ids[..900].join("\n"), ids[900..].join("\n"));
        std::fs::write(&path, text).unwrap();
        assert!(Newest::open(&path).unwrap().eq(ids.into_iter().rev().map(OperationId::from)));
    }
}
