//! Runs a program so that every change it makes is saved and journaled first.

pub mod agents;

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::policy::Reason;
use crate::preview::Prediction;
use crate::store::Summary;

/// How changes are recorded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Capture {
    /// Syscall capture where the kernel can, else static
    #[default]
    Auto,
    /// Record every call that changes a file, whatever program makes it
    Syscall,
    /// Save only what the preview names
    Static,
}

/// The capture that a command will really get.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mode {
    Syscall,
    /// With the reason, unless the user asked for it.
    Static(Option<String>),
    /// An outer guard already captures this process.
    Joined,
}

/// Resolves `auto`. Fails if syscall capture was asked for and cannot be had.
pub fn choose(wanted: Capture, prediction: &Prediction) -> Result<Mode> {
    Ok(Mode::Syscall)
}

/// Whether this process runs under a guard. Asks the supervisor, so it cannot go stale.
pub fn is_guarded() -> bool {
    false
}

/// Under a guard the store is read-only. This asks the supervisor to let this guard process (not its
/// children) write to it. Does nothing outside a guard.
pub fn borrow_store() -> Result<()> {
    Ok(())
}

/// A program to start, with its arguments, folder, environment and stdio set.
pub struct Launch {
    pub command: Command,
    /// Runs on the short-lived thread that starts the program, so that Landlock binds only that.
    pub confine: Option<Box<dyn FnOnce() -> io::Result<()> + Send>>,
    /// In a sandbox the supervisor only saves and observes: it takes no short cuts on the command's behalf.
    pub sandboxed: bool,
}

impl Launch {
    pub fn new(command: Command) -> Self {
        Self { command, confine: None, sandboxed: false }
    }
}

pub struct Job<'a> {
    pub launch: Launch,
    pub config: &'a Config,
    /// The command as the log shows it.
    pub shown: &'a OsStr,
    pub session: Option<String>,
    pub mode: Mode,
    pub prediction: &'a Prediction,
    /// Ends the whole process tree when it passes.
    pub timeout: Option<Duration>,
    /// Ends the whole process tree once set.
    pub cancel: Option<&'a AtomicBool>,
    /// Passes this process's signals on to the program. For a CLI that runs one command.
    pub forward_signals: bool,
    /// Read ends of output pipes, drained after `run` returns so that background jobs get no SIGPIPE.
    pub drain: Vec<OwnedFd>,
}

/// Hears from the supervisor while the program runs.
pub trait Watcher {
    /// Something the user must know at once: a change that was not captured, a call that was refused.
    fn warn(&mut self, message: &str);
    /// A tripwire: may the program destroy `path`? The call fails unless this is true.
    fn allow(&mut self, path: &Path, reason: &Reason) -> bool;
    /// The program has ended. [`Job::drain`] is left alone until this returns.
    fn ended(&mut self) {}
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(u8),
    Signaled(i32),
    TimedOut,
    Cancelled,
}

#[derive(Debug)]
pub struct Outcome {
    /// The operation; `Store::changes` lists what it did. When joined, the outer one.
    pub id: String,
    pub ending: Ending,
    pub summary: Summary,
}

/// Returns when the program does. Its background jobs stay captured.
pub fn run(job: Job<'_>, watcher: &mut dyn Watcher) -> Result<Outcome> {
    Err(Error::new("capture is not available"))
}
