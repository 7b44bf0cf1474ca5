//! A progress bar that appears only on a terminal, and only after a short delay, so that quick work shows none.
//!
//! guard draws the bar itself, because the `indicatif` crate would make every command load libm at start-up.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::error::OrLog;
use crate::platform::terminal::stderr_columns;
use crate::text::words::grouped;

const QUIET_START: Duration = Duration::from_millis(300);
const REDRAW_EVERY: Duration = Duration::from_millis(80);
const BAR_WIDTH: usize = 30;
const ERASE_LINE: &str = "\r\x1b[K";

/// A progress bar on stderr. It erases itself when it is dropped.
pub struct Progress {
    label: &'static str,
    /// When to draw next, or `None` if stderr is not a terminal that can redraw a line.
    next_draw: Option<Instant>,
    is_drawn: bool,
}

impl Progress {
    pub fn new(label: &'static str) -> Self {
        let can_draw = stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { label, next_draw: can_draw.then(|| Instant::now() + QUIET_START), is_drawn: false }
    }

    /// Updates the progress. `total` is 0 while it is not known. This is cheap enough to call for every file.
    pub fn set(&mut self, done: u64, total: u64) {
        if self.next_draw.is_some_and(|due| Instant::now() >= due) {
            self.draw(&line(self.label, done, total));
        }
    }

    fn draw(&mut self, line: &str) {
        (self.next_draw, self.is_drawn) = (Some(Instant::now() + REDRAW_EVERY), true);
        // The line is cut to the terminal's width, since a line that wraps could not be erased.
        let room = stderr_columns().unwrap_or(80) - 1;
        stderr().write_all(format!("{ERASE_LINE}{line:.room$}").as_bytes()).or_log("draw progress");
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_drawn {
            stderr().write_all(ERASE_LINE.as_bytes()).or_log("erase progress");
        }
    }
}

/// Shows the elapsed seconds on stderr, for work that cannot report its progress. It erases its line when it is
/// dropped.
pub struct Stopwatch {
    /// A channel and the thread that draws the line, which stops when the channel closes. `None` without a terminal.
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Stopwatch {
    pub fn start(label: &'static str) -> Self {
        let (mut progress, (running, is_stopped)) = (Progress::new(label), mpsc::channel());
        let can_draw = progress.next_draw.is_some();
        let count = move || {
            let mut seconds = 0;
            while is_stopped.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                seconds += 1;
                progress.draw(&format!("{label} ({seconds} s)"));
            }
        };
        let thread =
            if can_draw { thread::Builder::new().spawn(count).or_log("show progress") } else { None };
        Self { ticker: thread.map(|thread| (running, thread)) }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.ticker.take() {
            drop(running);
            // The thread erases its line as it ends, which must happen before anything else is printed.
            _ = thread.join();
        }
    }
}

/// Runs `work` while a [`Stopwatch`] shows the elapsed seconds.
pub fn timing<T>(label: &'static str, work: impl FnOnce() -> T) -> T {
    let _stopwatch = Stopwatch::start(label);
    work()
}

/// Returns a callback that shows how many files a snapshot has scanned. Dropping the callback erases the line.
pub fn snapshot_meter() -> Box<dyn FnMut(u64) + Send> {
    let mut progress = Progress::new("taking a snapshot:");
    Box::new(move |files| progress.set(files, 0))
}

fn line(label: &str, done: u64, total: u64) -> String {
    let Some(filled) = done.min(total).saturating_mul(BAR_WIDTH as u64).checked_div(total) else {
        return format!("{label} {}", grouped(done));
    };
    format!("{label} [{:BAR_WIDTH$}] {}/{}", "=".repeat(filled as usize), grouped(done), grouped(total))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_a_bar_once_the_total_is_known() {
        assert_eq!(line("scanning", 1500, 0), "scanning 1,500");
        assert_eq!(line("moving", 1000, 3000), "moving [==========                    ] 1,000/3,000");
    }
}
