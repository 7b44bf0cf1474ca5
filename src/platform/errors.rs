//! The failures on files that no system has an error number for, and waiting for one that passes.

use std::time::{Duration, Instant};
use std::{fmt, io};

/// How long guard waits for another program to let go of a file. Virus scanners and indexers do well within it.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
struct NotDownloaded;

impl fmt::Display for NotDownloaded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("its content is only in the cloud, and guard does not download it")
    }
}

impl std::error::Error for NotDownloaded {}

pub(super) fn not_downloaded() -> io::Error {
    io::Error::other(NotDownloaded)
}

pub fn is_not_downloaded(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<NotDownloaded>())
}

/// Calls `act` again for as long as it fails in a way that `may_pass`, but for at most two seconds.
pub fn patiently<T>(
    may_pass: impl Fn(&io::Error) -> bool,
    mut act: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let (mut first_failure, mut pause) = (None, Duration::from_millis(1));
    loop {
        match act() {
            Err(error)
                if may_pass(&error)
                    && first_failure.get_or_insert_with(Instant::now).elapsed() < PATIENCE =>
            {
                std::thread::sleep(pause);
                pause = (pause * 2).min(PATIENCE / 10);
            }
            outcome => return outcome,
        }
    }
}
