//! Does a snapshot's work in a process of its own. An agent kills a hook that takes too long, and no
//! deadline can interrupt a read from a hung disk, so the hook waits only as long as it may and the work
//! goes on without it.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use rustix::process::{WaitOptions, waitpid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::meter::{Meter, reporting};
use crate::capture::channel::Channel;
use crate::capture::{supervisor, wait_for};
use crate::config::Config;
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::platform::process::{self, Inherited};
use crate::store::{Store, retention};

/// How long the caller waits.
#[derive(Clone, Copy)]
pub enum Wait {
    /// A hook has only so long.
    Until(Instant),
    /// A person waits to the end, and has Ctrl-C.
    Shown(Option<Meter>),
}

impl From<Instant> for Wait {
    fn from(deadline: Instant) -> Self {
        Self::Until(deadline)
    }
}

#[derive(Serialize, Deserialize)]
enum Message<T> {
    FilesSeen(u64),
    Done(Answer<T>),
}

#[derive(Serialize, Deserialize)]
struct Answer<T> {
    /// A failure is its message and its hint.
    outcome: Result<T, (String, Option<String>)>,
    /// Whether the process goes on to hash files or clean up.
    stays: bool,
}

/// `what` names the work's result in an error.
pub fn detached<T: Serialize + DeserializeOwned>(
    store: &Store,
    config: &Config,
    wait: Wait,
    what: &str,
    work: impl FnOnce(&AtomicU64) -> Result<T>,
) -> Result<T> {
    let (deadline, meter) = match wait {
        Wait::Until(deadline) => (Some(deadline), None),
        Wait::Shown(meter) => (None, meter),
    };
    let starting = || format!("cannot start on {what}");
    let (mut ours, mut theirs) = Channel::pair().context(starting)?;
    let worker = process::fork(move || {
        supervisor::detach(Inherited::note(), &[theirs.as_fd().as_raw_fd()]);
        let report = meter.is_some().then_some(|files| theirs.send(&Message::<T>::FilesSeen(files)));
        let outcome =
            reporting(report, work).map_err(|error| (error.to_string(), error.hint().map(String::from)));
        let is_due = retention::is_due(store, config);
        theirs.send(&Message::Done(Answer { outcome, stays: is_due || store.has_background_work() }));
        store.finish_background();
        if is_due {
            rustix::process::nice(19).or_log("lower the clean-up's priority");
            retention::tidy_unattended(store, config);
        }
    });
    let worker = worker.context(starting)?;
    let reap = move || {
        waitpid(Some(worker), WaitOptions::empty()).or_log("wait for a snapshot");
    };
    let reap_later = || drop(std::thread::Builder::new().spawn(reap).or_log("start a thread"));

    let time_left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let mut show = meter.map(|meter| meter());
    let answer: Option<Answer<T>> = loop {
        if ours.has_buffered() || !wait_for(&[ours.as_fd()], time_left())[0].is_empty() {
            match ours.receive() {
                Some(Message::FilesSeen(files)) => show.iter_mut().for_each(|show| show(files)),
                Some(Message::Done(answer)) => break Some(answer),
                None => break None,
            }
        } else if time_left().is_some_and(|left| left.is_zero()) {
            reap_later();
            let message = format!("{what} is not ready in time; guard finishes it in the background");
            return Err(Error::of(ErrorKind::Io, message));
        }
    };
    if answer.as_ref().is_some_and(|answer| answer.stays) {
        reap_later();
    } else {
        reap();
    }
    let Some(Answer { outcome, .. }) = answer else {
        return Err(Error::of(ErrorKind::Io, format!("guard was killed while it made {what}"))
            .with_hint("nothing is lost: the next guard command finishes it"));
    };
    outcome.map_err(|(message, hint)| {
        hint.into_iter().fold(Error::of(ErrorKind::Store, message), Error::with_hint)
    })
}
