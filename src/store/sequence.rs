//! The order of all changes. Every guard process that uses the store shares one counter, so the order holds between
//! operations that overlap, and even if the clock is set back.

use std::fs::File;
use std::io;

use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::disk::Time;
use crate::error::OrLog;
use crate::platform::files::{FileExt, private_options};
use crate::platform::locks;

/// The width of the counter in the `sequence` file, which fits any `u64` in decimal.
const DIGITS: usize = 20;

/// A position in the order of all changes, with the time at which it was taken.
///
/// Consecutive changes by one operation share a stamp if they fall in the same second and nobody else took a stamp
/// between them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    /// The value of the store's counter. It only grows, and is at least the time in nanoseconds since 1970.
    pub order: u64,
    /// The time of the change, accurate to a second. Changes are sorted by `order`, and not by this time.
    pub at: Time,
}

impl Stamp {
    /// Makes a stamp from a time, without using the counter. The result can be compared with other stamps, because the
    /// counter is never behind the clock.
    pub fn of_time(at: Time) -> Self {
        Self { order: at.nanos().try_into().unwrap_or(0), at }
    }
}

/// The store's `sequence` file, which holds the counter: the `order` of the newest [`Stamp`].
#[derive(Debug)]
pub struct Sequence {
    path: PathBuf,
    counter: Mutex<Option<File>>,
}

impl Sequence {
    pub fn new(path: PathBuf) -> Self {
        Self { path, counter: Mutex::new(None) }
    }

    /// Returns the stamp for a change that is made now. `last` is the stamp of the caller's previous change.
    pub fn after(&self, last: Option<Stamp>) -> Stamp {
        let now = Stamp::of_time(Time::now());
        // If the counter cannot be used, an order from the clock is better than refusing the change.
        let guess =
            Stamp { order: now.order.max(last.map_or(0, |last| last.order.saturating_add(1))), ..now };
        self.count(last, guess).or_log("count a change").unwrap_or(guess)
    }

    /// Advances the counter to `least.order` or beyond, and returns the new stamp. Returns `last` instead if that stamp
    /// is from the same second and is still the newest.
    fn count(&self, last: Option<Stamp>, least: Stamp) -> io::Result<Stamp> {
        let mut opened = self.counter.lock().map_err(|_| io::Error::other("a thread panicked"))?;
        let file = match &mut *opened {
            Some(file) => file,
            None => opened.insert(
                private_options().read(true).write(true).create(true).truncate(false).open(&self.path)?,
            ),
        };
        if let Some(last) = last.filter(|last| last.at.0 == least.at.0)
            && read(file)? == last.order
        {
            return Ok(last);
        }
        locks::exclusive(file)?;
        let counted = read(file).and_then(|count| {
            let order = least.order.max(count.saturating_add(1));
            file.write_all_at(format!("{order:0DIGITS$}\n").as_bytes(), 0)?;
            Ok(Stamp { order, ..least })
        });
        locks::release(file).and(counted)
    }
}

/// Reads the counter. A file emptied by a power cut reads as 0, and the next stamp then takes its order from the clock.
fn read(file: &File) -> io::Result<u64> {
    let mut digits = [0; DIGITS];
    file.read_at(&mut digits, 0)?;
    Ok(str::from_utf8(&digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_on_past_a_clock_that_was_ahead_and_survives_an_empty_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sequence");
        let ahead = Stamp::of_time(Time::now().plus_seconds(3600)).order;
        std::fs::write(&path, format!("{ahead:020}\n")).unwrap();
        let (one, other) = (Sequence::new(path.clone()), Sequence::new(path.clone()));
        let first = one.after(None);
        let second = other.after(None);
        let third = one.after(Some(first));
        assert_eq!([first.order, second.order, third.order], [ahead + 1, ahead + 2, ahead + 3]);

        std::fs::write(&path, "").unwrap();
        assert!(one.after(Some(third)) > third);
    }
}
