//! Decides when to clean up, and lets only one clean-up run at a time.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

use super::Report;
use crate::config::Config;
use crate::disk::Time;
use crate::error::{OrLog, Result};
use crate::platform::files::FileExt;
use crate::platform::locks;
use crate::store::Store;
use crate::store::space::FreeSpace;
use crate::store::tally::{self, Tally};

const HOUR: u64 = 3600;
/// While a disk is below `min_free`, a clean-up is due once this many bytes have been saved since the last clean-up.
const LOW_DISK_BYTES: u64 = 1 << 20;
/// While a disk is below `min_free`, a clean-up is also due after this many seconds, if anything has been saved.
const LOW_DISK_SECONDS: u64 = 60;

/// Returns whether enough time has passed, or enough has been saved, for another clean-up.
pub fn is_due(store: &Store, config: &Config) -> bool {
    let Some(Tally { at, held, saved }) = Tally::read(store) else { return false };
    let (limits, waited) = (&config.store, Time::now().0.abs_diff(at));
    // A full store may grow by a twentieth of `max_size` first, because otherwise every deletion would start a
    // clean-up.
    let too_big = saved > limits.max_size / 20 && held.saturating_add(saved) > limits.max_size;
    let is_low = |folder: &Path| FreeSpace::at(folder, limits).is_some_and(|space| space.lacking > 0);
    waited > limits.max_age.as_secs().min(HOUR)
        || too_big
        || (saved > 0
            && (saved >= LOW_DISK_BYTES || waited >= LOW_DISK_SECONDS)
            && (is_low(store.root()) || is_low(&config.places.workspace)))
}

/// Cleans up if a clean-up [`is_due`]. This can take long, so call it in the background.
pub fn clean_up_if_due(store: &Store, config: &Config) {
    // The check is repeated under the lock, because the lock's previous holder may have done the work.
    if let Ok(lock) = CleanupLock::wait(store)
        && is_due(store, config)
    {
        // There is nobody to report a failure to. `guard gc` will meet the same failure, and report it.
        lock.tidy(store, config).or_log("clean up");
    }
}

/// The lock that lets only one clean-up run at a time. It is a lock on the `tally` file, which counts the bytes saved
/// since the last clean-up. So it does not block rollbacks, which take [`Store::lock`].
pub struct CleanupLock(File);

impl CleanupLock {
    /// Waits for the lock. Creates the `tally` file if that is missing, unless the store itself has been deleted.
    pub fn wait(store: &Store) -> io::Result<Self> {
        let open = || OpenOptions::new().write(true).open(tally::path(store));
        let file = open().or_else(|_| {
            store.root().join("format").metadata()?;
            // On a full disk, the file may have been created although its first line could not be written.
            let created = tally::create_files(store);
            open().map_err(|error| created.err().unwrap_or(error))
        })?;
        locks::exclusive(&file)?;
        Ok(Self(file))
    }

    /// Runs a clean-up, and restarts the tally of what has been saved since.
    pub fn tidy(&self, store: &Store, config: &Config) -> Result<Report> {
        // The tally is overwritten and then truncated, which needs no free space.
        let line = format!("at {}\n", Time::now().0);
        self.0
            .write_all_at(line.as_bytes(), 0)
            .and_then(|()| self.0.set_len(line.len() as u64))
            .or_log("reset the tally");
        let report = super::tidy(store, config, false)?;
        tally::add(store, "held", report.left.bytes);
        tally::keep_reserve(store).or_log("fill the reserve");
        Ok(report)
    }
}
