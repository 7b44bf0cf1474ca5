//! The bytes of a snapshot's files. Small ones go into one pack, which is several times quicker than a
//! file for each. Large ones are cloned where the disk can, and else copied.
//!
//! A live file is never hard-linked: `gzip` would refuse it, and a write in place would alter the copy.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::tree::{Held, Why};
use crate::disk::content;
use crate::error::OrLog;
use crate::platform::files::clone_file;

pub const LARGEST_PACKED: u64 = 256 << 10;

pub struct Contents {
    folder: PathBuf,
    pack_number: u64,
    /// Only ever added to, so that checkpoints can share it.
    pack: File,
    pack_length: AtomicU64,
    is_damaged: AtomicBool,
}

/// Names are random, so that equal names in two shelves mean one file.
pub fn file_name(number: u64) -> String {
    format!("{number:016x}")
}

impl Contents {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let number = fastrand::u64(..);
        content::create_private(&folder.join(file_name(number)))?;
        Self::open(folder, number)
    }

    pub fn open(folder: &Path, pack_number: u64) -> io::Result<Self> {
        let path = folder.join(file_name(pack_number));
        let pack = OpenOptions::new().read(true).write(true).mode(0o600).open(path)?;
        let pack_length = pack.metadata()?.len().into();
        Ok(Self { folder: folder.into(), pack_number, pack, pack_length, is_damaged: false.into() })
    }

    pub fn pack_number(&self) -> u64 {
        self.pack_number
    }

    pub fn pack(&self) -> &File {
        &self.pack
    }

    pub fn path_of(&self, number: u64) -> PathBuf {
        self.folder.join(file_name(number))
    }

    /// Whether something that was asked for could not be read back.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    /// `earlier` is used again if it has the same bytes.
    pub fn save_small(&self, source: &File, size: u64, earlier: Option<&Held>) -> Held {
        let mut bytes = vec![0; size as usize];
        if let Err(error) = source.read_exact_at(&mut bytes, 0) {
            return Held::LeftOut(why_of(&error, Why::Unreadable));
        }
        let hash = hash_of(&bytes);
        match earlier {
            Some(held @ Held::Packed { hash: known, .. }) if *known == hash => held.clone(),
            _ => self.add_to_pack(&bytes, hash).unwrap_or(Held::LeftOut(Why::NoSpace)),
        }
    }

    pub fn add_to_pack(&self, bytes: &[u8], hash: [u8; 16]) -> io::Result<Held> {
        let offset = self.pack_length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.pack.write_all_at(bytes, offset)?;
        Ok(Held::Packed { offset, hash })
    }

    /// Whether the saved file has the bytes that `source` has.
    pub fn matches(&self, number: u64, source: &File, size: u64) -> bool {
        File::open(self.path_of(number)).is_ok_and(|saved| content::start_alike(&saved, source, size))
    }

    /// `None` where the disk cannot.
    pub fn save_clone(&self, source: &File) -> Option<Held> {
        let number = fastrand::u64(..);
        clone_file(source, &self.path_of(number)).ok().map(|()| Held::Whole(number))
    }

    pub fn save_copy(&self, source: &File, size: u64) -> Held {
        let number = fastrand::u64(..);
        let path = self.path_of(number);
        let never_cancelled = AtomicBool::new(false);
        match content::create_private(&path)
            .and_then(|copy| content::copy(source, &copy, size, &never_cancelled))
        {
            Ok(()) => Held::Whole(number),
            Err(error) => {
                fs::remove_file(&path).or_log("remove half a copy");
                Held::LeftOut(why_of(&error, Why::NoSpace))
            }
        }
    }

    /// The first `length` bytes of a file that is `size` long.
    pub fn read(&self, held: &Held, size: u64, length: u64) -> io::Result<Vec<u8>> {
        let Held::Packed { offset, hash } = held else {
            let mut bytes = vec![0; length as usize];
            return self.open_whole(held, size)?.read_exact_at(&mut bytes, 0).map(|()| bytes);
        };
        let mut bytes = vec![0; size as usize];
        if self.pack.read_exact_at(&mut bytes, *offset).is_err() || hash_of(&bytes) != *hash {
            return Err(self.damage());
        }
        bytes.truncate(length as usize);
        Ok(bytes)
    }

    pub fn open_whole(&self, held: &Held, size: u64) -> io::Result<File> {
        let Held::Whole(number) = held else { return Err(io::ErrorKind::NotFound.into()) };
        match content::open(&self.path_of(*number)) {
            Ok(file) if file.metadata()?.len() >= size => Ok(file),
            _ => Err(self.damage()),
        }
    }

    fn damage(&self) -> io::Error {
        self.is_damaged.store(true, Ordering::Relaxed);
        io::Error::new(io::ErrorKind::InvalidData, "its copy in the snapshot is damaged")
    }
}

fn hash_of(bytes: &[u8]) -> [u8; 16] {
    let mut hash = [0; 16];
    hash.copy_from_slice(&blake3::hash(bytes).as_bytes()[..16]);
    hash
}

fn why_of(error: &io::Error, otherwise: Why) -> Why {
    if error.kind() == io::ErrorKind::UnexpectedEof { Why::Changing } else { otherwise }
}
