//! When to clean up. The tally, a small file in the store, answers that without a look at the trash.
//!
//! Its lines are `at SECONDS` and `held BYTES`, from the last clean-up, and `saved BYTES` for each
//! operation since. It is only a hint: losing it costs one clean-up too many or too late.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};

use std::path::{Path, PathBuf};

use super::choose::Floor;
use super::{Report, survey};
use crate::config::Config;
use crate::disk::{Stat, Time};
use crate::error::{OrLog, Result};
use crate::platform::files::FileExt;
use crate::store::{Store, Summary, private_log};

const HOUR: u64 = 3600;
/// What a tree that was trashed whole counts as, until a clean-up walks it.
const TREE_GUESS: u64 = 256 << 20;
const BLOCK: u64 = 4096;
/// A file that only holds space, for the first record that a clean-up writes on a full disk.
const RESERVE: &str = "reserve";
const RESERVE_BYTES: usize = 16 << 10;
/// On a disk that stays too full, a clean-up waits for this many bytes or seconds.
const LOW_DISK_STEP: (u64, u64) = (1 << 20, 60);

#[derive(Default)]
struct Tally {
    at: i64,
    held: u64,
    saved: u64,
}

fn tally_path(store: &Store) -> PathBuf {
    store.root().join("tally")
}

/// Made with the store, so that a clean-up in the background never adds to a store that is being deleted.
pub fn create_files(store: &Store) -> io::Result<()> {
    private_log(&store.root().join(survey::SIZES))?;
    private_log(&store.root().join(RESERVE))?;
    let mut tally = private_log(&tally_path(store))?;
    if tally.metadata()?.len() == 0 {
        tally.write_all(format!("at {}\n", Time::now().0).as_bytes())?;
    }
    keep_reserve(store)
}

fn keep_reserve(store: &Store) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(store.root().join(RESERVE))?;
    file.write_all_at(&[b'\n'; RESERVE_BYTES], 0)
}

pub fn release_reserve(store: &Store) {
    OpenOptions::new().write(true).truncate(true).open(store.root().join(RESERVE)).or_log("free the reserve");
}

impl Tally {
    fn read(store: &Store) -> Option<Self> {
        let Ok(bytes) = fs::read(tally_path(store)) else {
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

    fn add(store: &Store, word: &str, bytes: u64) {
        let file = OpenOptions::new().append(true).open(tally_path(store));
        file.and_then(|mut file| file.write_all(format!("{word} {bytes}\n").as_bytes()))
            .or_log("add to the tally");
    }

    fn is_due(&self, store: &Store, config: &Config) -> bool {
        let (limits, saved) = (&config.store, self.saved);
        let waited = Time::now().0.abs_diff(self.at);
        // A store at its limit may overshoot a little, or every deletion would start a clean-up.
        let too_big = saved > limits.max_size / 20 && self.held.saturating_add(saved) > limits.max_size;
        let is_low = |folder: &Path| Floor::at(folder, limits).is_some_and(|floor| floor.lacking > 0);
        waited > limits.max_age.as_secs().min(HOUR)
            || too_big
            || (saved > 0
                && (saved >= LOW_DISK_STEP.0 || waited >= LOW_DISK_STEP.1)
                && (is_low(store.root()) || is_low(&config.places.workspace)))
    }
}

fn weight(summary: &Summary) -> u64 {
    let rounding = (summary.deleted + summary.modified).saturating_mul(BLOCK);
    summary
        .saved_bytes
        .saturating_add(rounding)
        .saturating_add(summary.deleted_trees.saturating_mul(TREE_GUESS))
}

pub fn is_due(store: &Store, config: &Config) -> bool {
    Tally::read(store).is_some_and(|tally| tally.is_due(store, config))
}

/// Adds what an operation saved to the tally, for the next command's clean-up to see.
pub fn count(store: &Store, summary: &Summary) {
    count_bytes(store, weight(summary));
}

pub fn count_bytes(store: &Store, saved: u64) {
    if saved > 0 {
        Tally::add(store, "saved", saved);
    }
}

/// For when [`is_due`]. Nobody should wait for it.
pub fn tidy_unattended(store: &Store, config: &Config) {
    // Asked again, since whoever had the turn before may have done the work.
    if let Ok(turn) = Turn::wait(store)
        && is_due(store, config)
    {
        // There is nobody to tell. `guard gc` meets the same failure, and reports it.
        turn.tidy(store, config).or_log("clean up");
    }
}

/// One clean-up runs at a time. This is not the lock that rollbacks wait for.
pub struct Turn(File);

impl Turn {
    pub fn wait(store: &Store) -> io::Result<Self> {
        let open = || OpenOptions::new().write(true).open(tally_path(store));
        let file = open().or_else(|_| {
            store.root().join("format").metadata()?;
            // On a full disk the file is made, and only its first line is not.
            let created = create_files(store);
            open().map_err(|error| created.err().unwrap_or(error))
        })?;
        file.lock()?;
        Ok(Self(file))
    }

    pub fn tidy(&self, store: &Store, config: &Config) -> Result<Report> {
        // Overwritten and then cut, which needs no free space.
        let line = format!("at {}\n", Time::now().0);
        self.0
            .write_all_at(line.as_bytes(), 0)
            .and_then(|()| self.0.set_len(line.len() as u64))
            .or_log("reset the tally");
        let report = super::tidy(store, config, false)?;
        Tally::add(store, "held", report.left.bytes);
        keep_reserve(store).or_log("fill the reserve");
        Ok(report)
    }
}
