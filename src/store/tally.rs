//! The tally is a small file that counts what has been saved since the last clean-up, so that a command can tell
//! whether a clean-up is due without measuring the trash.
//!
//! The last clean-up wrote the lines `at SECONDS` and `held BYTES`, and each operation since has added `saved BYTES`.
//! The tally is only a hint: if it is lost, a clean-up runs too early or too late.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use super::{Store, Summary, private_log};
use crate::disk::{Stat, Time};
use crate::error::OrLog;
use crate::platform::files::FileExt;

/// The file in which a clean-up remembers the size of each trash folder, so that no tree is walked twice.
pub const SIZES: &str = "sizes";

/// The size assumed for a folder that was moved to the trash whole, until a clean-up measures it.
const TREE_GUESS: u64 = 256 << 20;

/// The disk block size. One block is added for each saved file, since its space on the disk is rounded up.
const BLOCK: u64 = 4096;

/// A file that reserves disk space. A clean-up on a full disk empties it to make room for its first record.
const RESERVE: &str = "reserve";

const RESERVE_BYTES: usize = 16 << 10;

/// The totals that the tally file adds up to.
#[derive(Default)]
pub struct Tally {
    /// When the last clean-up ran, in seconds since 1970.
    pub at: i64,
    /// The bytes that the last clean-up left.
    pub held: u64,
    /// The bytes that have been saved since.
    pub saved: u64,
}

impl Tally {
    /// Reads the tally. If the file cannot be read, the store's creation counts as the last clean-up. Returns `None` if
    /// the store is gone.
    pub fn read(store: &Store) -> Option<Self> {
        let Ok(bytes) = fs::read(path(store)) else {
            let created = Stat::from(store.root().join("format").metadata().ok()?).mtime;
            return Some(Self { at: created.0, ..Self::default() });
        };
        let mut tally = Self::default();
        for (word, number) in String::from_utf8_lossy(&bytes).lines().filter_map(|line| line.split_once(' '))
        {
            match (word, number.parse::<u64>()) {
                ("at", Ok(seconds)) => tally.at = seconds.try_into().unwrap_or(0),
                ("held", Ok(bytes)) => tally.held = bytes,
                ("saved", Ok(bytes)) => tally.saved = tally.saved.saturating_add(bytes),
                _ => {}
            }
        }
        Some(tally)
    }
}

pub fn path(store: &Store) -> PathBuf {
    store.root().join("tally")
}

/// Appends the line `word bytes` to the tally.
pub fn add(store: &Store, word: &str, bytes: u64) {
    let file = OpenOptions::new().append(true).open(path(store));
    file.and_then(|mut file| file.write_all(format!("{word} {bytes}\n").as_bytes()))
        .or_log("add to the tally");
}

/// Creates the files that a clean-up writes to. They are made along with the store, so that a background clean-up never
/// creates a file in a store that somebody is deleting.
pub fn create_files(store: &Store) -> io::Result<()> {
    private_log(&store.root().join(SIZES))?;
    private_log(&store.root().join(RESERVE))?;
    let mut tally = private_log(&path(store))?;
    if tally.metadata()?.len() == 0 {
        tally.write_all(format!("at {}\n", Time::now().0).as_bytes())?;
    }
    keep_reserve(store)
}

/// Fills the reserve file, so that it takes up its disk space.
pub fn keep_reserve(store: &Store) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(store.root().join(RESERVE))?;
    file.write_all_at(&[b'\n'; RESERVE_BYTES], 0)
}

/// Empties the reserve file, which frees a little space on a full disk.
pub fn release_reserve(store: &Store) {
    OpenOptions::new().write(true).truncate(true).open(store.root().join(RESERVE)).or_log("free the reserve");
}

fn estimated_bytes(summary: &Summary) -> u64 {
    let rounding = (summary.deleted + summary.modified).saturating_mul(BLOCK);
    summary
        .saved_bytes
        .saturating_add(rounding)
        .saturating_add(summary.deleted_trees.saturating_mul(TREE_GUESS))
}

/// Adds an estimate of the disk space that an operation's saved files take to the tally.
pub fn count(store: &Store, summary: &Summary) {
    count_bytes(store, estimated_bytes(summary));
}

pub fn count_bytes(store: &Store, saved: u64) {
    if saved > 0 {
        add(store, "saved", saved);
    }
}
