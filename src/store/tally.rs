//! The tally is a small file that counts what has been saved since the last clean-up. With it, a command can tell
//! whether a clean-up is due without looking at the trash.
//!
//! Its lines are `at SECONDS` and `held BYTES`, from the last clean-up, and `saved BYTES` for each
//! operation since. It is only a hint: losing it costs one clean-up too many or too late.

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

pub fn add(store: &Store, word: &str, bytes: u64) {
    let file = OpenOptions::new().append(true).open(path(store));
    file.and_then(|mut file| file.write_all(format!("{word} {bytes}\n").as_bytes()))
        .or_log("add to the tally");
}

/// Creates a clean-up's files along with the store, so that a background clean-up never has to create a file in a store
/// that is being deleted.
pub fn create_files(store: &Store) -> io::Result<()> {
    private_log(&store.root().join(SIZES))?;
    private_log(&store.root().join(RESERVE))?;
    let mut tally = private_log(&path(store))?;
    if tally.metadata()?.len() == 0 {
        tally.write_all(format!("at {}\n", Time::now().0).as_bytes())?;
    }
    keep_reserve(store)
}

pub fn keep_reserve(store: &Store) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(store.root().join(RESERVE))?;
    file.write_all_at(&[b'\n'; RESERVE_BYTES], 0)
}

pub fn release_reserve(store: &Store) {
    OpenOptions::new().write(true).truncate(true).open(store.root().join(RESERVE)).or_log("free the reserve");
}

fn weight(summary: &Summary) -> u64 {
    let rounding = (summary.deleted + summary.modified).saturating_mul(BLOCK);
    summary
        .saved_bytes
        .saturating_add(rounding)
        .saturating_add(summary.deleted_trees.saturating_mul(TREE_GUESS))
}

/// Adds what an operation saved to the tally, for the next command's clean-up to see.
pub fn count(store: &Store, summary: &Summary) {
    count_bytes(store, weight(summary));
}

pub fn count_bytes(store: &Store, saved: u64) {
    if saved > 0 {
        add(store, "saved", saved);
    }
}
