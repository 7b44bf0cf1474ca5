//! The error for a file whose content is only in the cloud, and the retrying of file operations that fail briefly.

use std::time::{Duration, Instant};
use std::{fmt, io};

/// How long guard waits for another program to close a file. Virus scanners and indexers usually need far less.
const RETRY_PERIOD: Duration = Duration::from_secs(2);

/// The cause of an error on a file that iCloud or OneDrive would have to download before it could be read.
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

/// Calls `act`, and retries it for up to two seconds while it fails with an error for which `is_transient` is true.
pub fn retry_transient<T>(
    is_transient: impl Fn(&io::Error) -> bool,
    mut act: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let (mut first_failure, mut pause) = (None, Duration::from_millis(1));
    loop {
        match act() {
            Err(error)
                if is_transient(&error)
                    && first_failure.get_or_insert_with(Instant::now).elapsed() < RETRY_PERIOD =>
            {
                std::thread::sleep(pause);
                pause = (pause * 2).min(RETRY_PERIOD / 10);
            }
            outcome => return outcome,
        }
    }
}
