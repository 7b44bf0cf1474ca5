//! The side of a dry run that stays in the caller, guard's main process. It starts the isolated processes and collects
//! what they found.
//!
//! ```text
//! caller ─ keeper (makes the namespaces) ─ init (mounts, watches, compares) ─ bash
//! ```
//!
//! Init is process 1 of the dry run's pid namespace. Each process dies with its parent, and the overlays live in memory
//! in init's mount namespace. So however the caller ends, nothing is left to clean up.
//!
//! The terms are those of overlayfs. The files on the disk are the *lower layer*, which this module also calls the
//! *real* tree. Changes go to an *upper layer* in a tmpfs, and a file is *copied up* before its first change.

mod calls;
mod compare;
mod fences;
mod files;
mod fixer;
mod init;
mod inspect;
mod mounts;
mod report;

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

pub use self::init::run_keeper;
use self::report::{Preparation, Report};
use super::{DryRun, Fence};
use crate::disk::places::Places;
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::platform::linux::filter::Filter;
use crate::platform::subprocess;

/// How many bytes are kept from the start, and again from the end, of each output stream.
const KEPT_OUTPUT: usize = 512 << 10;
/// The most restarts of one dry run. Some repairs to the overlays are possible only before the command starts, so the
/// command is run again when it turns out to need such a repair.
const MAX_RESTARTS: usize = 12;
/// How long the dry run's init process may take, after the command's time limit, to find the changes and report them.
const TIME_TO_COMPARE: Duration = Duration::from_secs(60);

/// The command to try, with the settings that stay the same across restarts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub command: OsString,
    pub places: Places,
    pub env: Vec<(OsString, OsString)>,
    pub fences: Vec<Fence>,
}

/// One run of the command on fresh overlays. The caller sends it to the keeper, the process that makes the namespaces.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    request: Request,
    /// The repairs that earlier attempts found necessary, to be made before the command starts.
    preparations: Vec<Preparation>,
    may_restart: bool,
    /// What is left of the dry run's time limit.
    timeout: Option<Duration>,
}

impl subprocess::Request for Attempt {
    const KIND: &'static str = "dry run";
}

/// Runs the command on overlays, and starts it again on fresh ones each time that it needs a repair to be made first.
pub fn dry_run(request: &Request, timeout: Option<Duration>) -> Result<DryRun> {
    let (start, mut preparations) = (Instant::now(), Vec::new());
    check_listener()?;
    loop {
        let attempt = Attempt {
            request: request.clone(),
            preparations: preparations.clone(),
            may_restart: preparations.len() < MAX_RESTARTS,
            timeout: timeout.map(|timeout| timeout.saturating_sub(start.elapsed())),
        };
        let [report, stdout, stderr] = attempt.run().context(|| "cannot start the dry run")?;
        match Report::decode(&report).ok_or_else(|| Error::new("the dry run was interrupted"))? {
            (Report::Failed(why), _) => return Err(Error::of(ErrorKind::Unsupported, why)),
            (Report::Restart(preparation), _) => preparations.push(preparation),
            (Report::Done(findings), contents) => return Ok(findings.into_dry_run(contents, stdout, stderr)),
        }
    }
}

/// Checks that this process can install a seccomp listener, which it cannot under an outer guard. This comes before
/// anything is mounted, since an outer guard would record the set-up as changes to files on the disk.
fn check_listener() -> Result<()> {
    let probe = std::thread::spawn(|| Filter::new().listen().map(drop));
    match probe.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())) {
        Err(error) if error.raw_os_error() == Some(libc::EBUSY) => Err(Error::of(
            ErrorKind::Unsupported,
            "another supervisor, such as an outer guard, already watches this process",
        )),
        result => result.context(|| "the kernel lacks seccomp notifications"),
    }
}

impl Attempt {
    /// Returns when the attempt must end, if it starts now.
    fn deadline(&self) -> Option<Instant> {
        self.timeout.and_then(|timeout| Instant::now().checked_add(timeout))
    }

    /// Runs the attempt, and returns the encoded report with the command's stdout and stderr.
    fn run(&self) -> io::Result<[Vec<u8>; 3]> {
        let (mut from_init, report) = io::pipe()?;
        let (from_stdout, stdout) = io::pipe()?;
        let (from_stderr, stderr) = io::pipe()?;
        let pipes = [report, stdout, stderr].map(OwnedFd::from).into();
        let keeper = subprocess::start(self.clone(), pipes, run_keeper)?;
        let collected = std::thread::scope(|scope| {
            let outputs = [from_stdout, from_stderr].map(|pipe| scope.spawn(|| head_and_tail(pipe)));
            let mut report = Vec::new();
            if !self.reports_in_time(&from_init) {
                rustix::process::kill_process(keeper, Signal::KILL).or_log("end a dry run");
                return Err(io::ErrorKind::TimedOut.into());
            }
            from_init.read_to_end(&mut report)?;
            let [stdout, stderr] = outputs.map(|reader| reader.join().unwrap_or_default());
            Ok([report, stdout, stderr])
        });
        wait_for(keeper);
        collected
    }

    /// Waits for the report of the dry run's init process, and returns whether it came in time. Init enforces the
    /// deadline itself, so it is late only if it is stuck on something like a dead network mount.
    fn reports_in_time(&self, from_init: &PipeReader) -> bool {
        let Some(deadline) = self.deadline() else { return true };
        let wait = || {
            let left = deadline.saturating_duration_since(Instant::now()).saturating_add(TIME_TO_COMPARE);
            rustix::event::poll(&mut [PollFd::new(from_init, PollFlags::IN)], left.try_into().ok().as_ref())
        };
        rustix::io::retry_on_intr(wait) != Ok(0)
    }
}

fn wait_for(child: Pid) {
    rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(child), WaitOptions::empty()))
        .or_log("wait for a dry run");
}

/// Reads a pipe to its end, and returns the first and the last [`KEPT_OUTPUT`] bytes with a note of how much is left
/// out.
fn head_and_tail(mut pipe: PipeReader) -> Vec<u8> {
    let (mut head, mut tail, mut left_out) = (Vec::new(), Vec::new(), 0);
    let mut read_more = |into: &mut Vec<u8>| pipe.by_ref().take(KEPT_OUTPUT as u64).read_to_end(into);
    read_more(&mut head).or_log("read a dry run's output");
    while read_more(&mut tail).is_ok_and(|length| length > 0) {
        left_out += tail.drain(..tail.len().saturating_sub(KEPT_OUTPUT)).len() as u64;
    }
    if left_out > 0 {
        head.extend(format!("\n[{} left out]\n", crate::text::words::bytes(left_out)).bytes());
    }
    [head, tail].concat()
}
