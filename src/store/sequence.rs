//! The order of changes. One counter serves every guard that uses the store, so the order holds between
//! operations that overlap, and whatever the clock does.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::disk::Time;
use crate::error::OrLog;

const DIGITS: usize = 20;

/// A place in the sequence. Changes in a row by one operation share it, if nothing came between them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub order: u64,
    /// Right to a second. For people only: it decides no order.
    pub at: Time,
}

impl Stamp {
    /// For what has only a time, as in format 1. The counter never runs behind the clock, so the two mix.
    pub fn of_time(at: Time) -> Self {
        Self { order: at.nanos().try_into().unwrap_or(0), at }
    }
}

#[derive(Debug)]
pub struct Sequence {
    path: PathBuf,
    /// Its users keep their stamps while only they count.
    has_disjoint_writers: bool,
    counter: Mutex<Option<Counter>>,
}

#[derive(Debug)]
struct Counter {
    file: File,
    /// The first and last of the latest counts in a row that were made here.
    own_run: (u64, u64),
}

impl Sequence {
    pub fn new(path: PathBuf) -> Self {
        Self { path, has_disjoint_writers: false, counter: Mutex::new(None) }
    }

    pub fn for_disjoint_writers(&self) -> Self {
        Self { has_disjoint_writers: true, ..Self::new(self.path.clone()) }
    }

    /// The stamp for a change that is made now, by one whose last had `last`.
    pub fn after(&self, last: Option<Stamp>) -> Stamp {
        let now = Stamp::of_time(Time::now());
        // With no counter the clock is the best guess, and better than refusing the change.
        let guess =
            Stamp { order: now.order.max(last.map_or(0, |last| last.order.saturating_add(1))), ..now };
        self.count(last, guess).or_log("count a change").unwrap_or(guess)
    }

    fn count(&self, last: Option<Stamp>, least: Stamp) -> io::Result<Stamp> {
        let mut opened = self.counter.lock().map_err(|_| io::Error::other("a thread panicked"))?;
        let Counter { file, own_run } = match &mut *opened {
            Some(counter) => counter,
            None => {
                let mut options = OpenOptions::new();
                let file = options.read(true).write(true).create(true).mode(0o600).open(&self.path)?;
                opened.insert(Counter { file, own_run: (u64::MAX, u64::MAX) })
            }
        };
        if let Some(last) = last.filter(|last| last.at.0 == least.at.0) {
            let is_in_own_run = self.has_disjoint_writers && last.order >= own_run.0;
            if read(file)? == if is_in_own_run { own_run.1 } else { last.order } {
                return Ok(last);
            }
        }
        file.lock()?;
        let counted = read(file).and_then(|count| {
            let order = least.order.max(count.saturating_add(1));
            file.write_all_at(format!("{order:0DIGITS$}\n").as_bytes(), 0)?;
            *own_run = (if count == own_run.1 { own_run.0 } else { order }, order);
            Ok(Stamp { order, ..least })
        });
        file.unlock().and(counted)
    }
}

/// 0 if a power cut has emptied it. The clock then takes it past all that was counted.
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

    #[test]
    fn disjoint_writers_keep_their_stamps_until_somebody_else_counts() {
        let folder = tempfile::tempdir().unwrap();
        let other = Sequence::new(folder.path().join("sequence"));
        let shared = other.for_disjoint_writers();
        // A fixed time, since each new second brings a new stamp.
        let count = |sequence: &Sequence, last| sequence.count(last, Stamp::default()).unwrap();
        let (first, second) = (count(&shared, None), count(&shared, None));
        assert!(second > first && count(&shared, Some(first)) == first);
        let foreign = count(&other, None);
        assert!(count(&shared, Some(second)) > foreign && count(&shared, Some(first)) > foreign);
    }
}
