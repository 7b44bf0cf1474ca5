//! Work that must be able to outlive its caller, such as a snapshot that an agent's hook cannot wait for.
//!
//! In guard's own binary a worker is the hidden subcommand `guard __worker KIND`. It reads one request from stdin,
//! detaches, and writes each reply as one line of JSON to its original stdout. A plain fork would not do: Windows has
//! none, and macOS kills a forked child that uses threads.
//!
//! A program that uses guard as a library has no such subcommand, so there the worker is a thread and ends with that
//! program. The worker is also a thread if the subcommand cannot be started, or belongs to another version of guard.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::process;
use crate::error::OrLog;

/// The first argument of a worker's command line.
pub const SUBCOMMAND: &str = "__worker";

const VERSION: &str = env!("CARGO_PKG_VERSION");

static HAS_SUBCOMMAND: AtomicBool = AtomicBool::new(false);
static IS_WORKER_PROCESS: AtomicBool = AtomicBool::new(false);

/// One kind of background work. The implementing type is the request, and `cli::worker` must list it.
///
/// A worker's current folder is not its caller's, so paths in a request must be absolute. A path must also go through
/// `text::bytes_json`, since serde refuses paths that are not UTF-8.
pub trait Worker: Serialize + DeserializeOwned + 'static {
    /// The name of this kind on the command line.
    const KIND: &'static str;
    type Reply: Serialize + DeserializeOwned + Send + 'static;

    /// Does the work. It may reply any number of times, from any thread, and go on after its last reply.
    /// Replies are dropped once the caller has gone.
    fn run(self, reply: &(dyn Fn(Self::Reply) + Sync));
}

/// The caller's handle on a worker. If the handle is dropped, the worker keeps running.
pub struct Running<R>(Receiver<R>);

/// The outcome of waiting for a worker's next reply.
#[derive(Debug, PartialEq, Eq)]
pub enum Received<R> {
    Reply(R),
    /// The deadline has passed, and the worker goes on.
    TimedOut,
    /// The worker has finished or was killed, and all its replies have been received.
    Ended,
}

impl<R> Running<R> {
    /// Waits for the worker's next reply or its end, at most until `deadline`.
    pub fn receive(&self, deadline: Option<Instant>) -> Received<R> {
        let received = match deadline {
            Some(deadline) => self.0.recv_timeout(deadline.saturating_duration_since(Instant::now())),
            None => self.0.recv().map_err(RecvTimeoutError::from),
        };
        match received {
            Ok(reply) => Received::Reply(reply),
            Err(RecvTimeoutError::Timeout) => Received::TimedOut,
            Err(RecvTimeoutError::Disconnected) => Received::Ended,
        }
    }
}

/// Declares that this binary handles [`SUBCOMMAND`] by calling [`serve`], so that workers can be processes.
pub fn enable_subcommand() {
    HAS_SUBCOMMAND.store(true, Ordering::Relaxed);
}

/// Lowers the calling worker's scheduling priority. If the worker is a thread, this does nothing, since it could slow
/// down the program that the thread belongs to.
pub fn lower_priority() {
    if IS_WORKER_PROCESS.load(Ordering::Relaxed) {
        process::lower_priority();
    }
}

/// Starts a worker. The request has been handed over when this returns, so the caller may exit at once.
pub fn start<W: Worker>(request: &W) -> io::Result<Running<W::Reply>> {
    start_in(request, if HAS_SUBCOMMAND.load(Ordering::Relaxed) { Host::Process } else { Host::Thread })
}

/// Starts a worker as a thread, which ends with this process. That saves the time of starting a process.
pub fn start_as_thread<W: Worker>(request: &W) -> io::Result<Running<W::Reply>> {
    start_in(request, Host::Thread)
}

/// Where a worker runs.
enum Host {
    /// A new process, or a thread if that process does not accept the request.
    Process,
    Thread,
}

fn start_in<W: Worker>(request: &W, host: Host) -> io::Result<Running<W::Reply>> {
    let request = serde_json::to_vec(&(VERSION, request))?;
    let child = match host {
        Host::Process => spawn(W::KIND, &request).or_log("start a worker process"),
        Host::Thread => None,
    };
    let (replies, received) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        if !child.is_some_and(|child| relay(child, &replies))
            && let Some(work) = decode::<W>(&request).or_log("read a worker's request")
        {
            work.run(&|reply| drop(replies.send(reply)));
        }
    })?;
    Ok(Running(received))
}

/// Reads a request from stdin, detaches from the caller, and does the work. This is the body of `guard __worker`.
pub fn serve<W: Worker>() -> io::Result<()> {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    let work = decode::<W>(&request)?;
    IS_WORKER_PROCESS.store(true, Ordering::Relaxed);
    let answers = Mutex::new(process::detach()?);
    // A write fails only if the caller has gone, and the work must still be finished then.
    let write = |line: &[u8]| drop(answers.lock().unwrap_or_else(PoisonError::into_inner).write_all(line));
    // An empty line tells the caller that the request is accepted.
    write(b"\n");
    work.run(&|reply| {
        if let Some(mut line) = serde_json::to_vec(&reply).or_log("encode a worker's reply") {
            line.push(b'\n');
            write(&line);
        }
    });
    Ok(())
}

/// Parses a request, and fails if another version of guard sent it.
fn decode<W: Worker>(request: &[u8]) -> io::Result<W> {
    let (version, work): (String, W) = serde_json::from_slice(request)?;
    if version == VERSION { Ok(work) } else { Err(io::Error::other(format!("sent by guard {version}"))) }
}

/// Starts `guard __worker KIND`, and writes `request` to its stdin.
fn spawn(kind: &str, request: &[u8]) -> io::Result<Child> {
    // The debug log may go to stderr, so the worker inherits stderr and duplicates it before it detaches.
    let stderr = if log::max_level() == log::LevelFilter::Off { Stdio::null() } else { Stdio::inherit() };
    let mut command = Command::new(process::own_program()?);
    command.args([SUBCOMMAND, kind]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
    let mut child = super::command::spawn_worker(&mut command)?;
    // After a failure here the worker never accepts the request, which `relay` notices.
    child.stdin.take().and_then(|mut stdin| stdin.write_all(request).or_log("send a worker its request"));
    Ok(child)
}

/// Passes the child's replies on until it exits. Returns whether the child accepted the request.
fn relay<R: DeserializeOwned>(mut child: Child, replies: &Sender<R>) -> bool {
    let output = child.stdout.take().into_iter().flat_map(|stdout| BufReader::new(stdout).lines());
    let mut lines = output.map_while(Result::ok);
    let has_accepted = lines.by_ref().any(|line| line.is_empty());
    for reply in lines.filter_map(|line| serde_json::from_str(&line).or_log("read a worker's reply")) {
        // The caller may have stopped listening.
        let _ = replies.send(reply);
    }
    child.wait().or_log("wait for a worker");
    has_accepted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Serialize, serde::Deserialize)]
    struct CountTo(u32);

    impl Worker for CountTo {
        const KIND: &'static str = "count";
        type Reply = u32;

        fn run(self, reply: &(dyn Fn(u32) + Sync)) {
            (1..=self.0).for_each(reply);
        }
    }

    #[test]
    fn in_another_binary_the_worker_is_a_thread() {
        let running = start(&CountTo(2)).unwrap();
        let received = [(); 3].map(|()| running.receive(None));
        assert_eq!(received, [Received::Reply(1), Received::Reply(2), Received::Ended]);
    }

    #[test]
    fn a_request_from_another_version_is_refused() {
        assert!(decode::<CountTo>(format!(r#"["{VERSION}", 2]"#).as_bytes()).is_ok());
        assert!(decode::<CountTo>(br#"["0.0.0", 2]"#).is_err());
    }
}
