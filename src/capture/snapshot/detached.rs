//! Runs snapshot tasks in a background worker, so that the caller can stop waiting for them.
//!
//! An agent kills a hook that takes too long, and a read from a hung disk cannot be interrupted. So a hook waits only
//! until its deadline, and the task goes on in a separate process. A task that is likely to be brief begins in a thread
//! instead, which starts sooner. If that thread misses the deadline, a process does the task again.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::calls::OpenCall;
use super::meter::{Meter, reporting};
use super::tracker::Tracker;
use super::{End, checkpoint};
use crate::config::{Config, StoreConfig};
use crate::disk::Time;
use crate::disk::places::Places;
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::platform::worker::{self, Received, Worker};
use crate::store::snapshots::SnapshotDir;
use crate::store::{Store, TurnId, retention};
use crate::text::bytes_json;

/// How long a hook waits for a prompt's checkpoint once the scan has begun. A small workspace's checkpoint is complete
/// by then, so it cannot include an edit made after the hook returned.
const BRIEF_WAIT: Duration = Duration::from_millis(25);

/// How long the caller waits for a worker.
#[derive(Clone, Copy)]
pub enum Wait {
    /// Wait until this deadline, as a hook must.
    Until(Instant),
    /// Wait until this deadline for the worker to lock the workspace, and from then on for [`BRIEF_WAIT`] at most.
    Begun(Instant),
    /// Wait until the task is done, and show progress on the meter. This is for a person at a terminal, who can press
    /// Ctrl-C.
    Shown(Option<Meter>),
}

impl From<Instant> for Wait {
    fn from(deadline: Instant) -> Self {
        Self::Until(deadline)
    }
}

/// What a worker is to do: open a call, close a call, close all of a session's calls, or take a prompt's checkpoint.
/// The worker does each through the workspace's [`Tracker`].
#[derive(Serialize, Deserialize)]
pub enum Task {
    Open(Box<OpenCall>),
    Close {
        places: Places,
        key: String,
        end: End,
        gap: Option<String>,
    },
    CloseSession {
        workspaces: Vec<Places>,
        session: String,
        spares_subagents: bool,
    },
    Checkpoint {
        turn: TurnId,
        #[serde(with = "bytes_json::list")]
        roots: Vec<PathBuf>,
    },
}

/// A task, with the settings that the worker needs for it.
#[derive(Serialize, Deserialize)]
pub struct Request {
    task: Task,
    places: Places,
    /// The `max_age`, `max_size`, `min_free` and `sync` of the [`StoreConfig`].
    limits: (Duration, u64, u64, bool),
    /// When the caller stops waiting, in nanoseconds since 1970.
    deadline: Option<i64>,
    reports_progress: bool,
    /// Whether the worker may go on to clean up the store. A thread may not, since it ends with the hook.
    may_clean_up: bool,
}

/// What a worker sends back to its caller.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The worker has locked the workspace, so any later task must wait until this task is done.
    Begun,
    FilesSeen(u64),
    Done {
        /// The task's result, or the message and the hint of its error.
        outcome: Result<Value, (String, Option<String>)>,
        /// Whether the worker keeps running to clean up the store. If not, the caller waits for it to exit.
        stays: bool,
    },
}

impl Worker for Request {
    const KIND: &'static str = "snapshot";
    type Reply = Message;

    fn run(self, reply: &(dyn Fn(Message) + Sync)) {
        let failure = |error: Error| (error.to_string(), error.hint().map(String::from));
        let (max_age, max_size, min_free, sync) = self.limits;
        let store = StoreConfig { max_age, max_size, min_free, sync };
        let config = Config { store, ..Config::defaults(self.places) };
        let store = match Store::open(&config).and_then(|store| store.borrow().map(|_| store)) {
            Ok(store) => store,
            Err(error) => return reply(Message::Done { outcome: Err(failure(error)), stays: false }),
        };
        let report = self.reports_progress.then_some(|files| reply(Message::FilesSeen(files)));
        let outcome = reporting(report, |seen| {
            self.task.run(&store, &config.places, self.deadline, seen, &|| reply(Message::Begun))
        });
        let is_due = self.may_clean_up && retention::is_due(&store, &config) && !crate::capture::is_guarded();
        reply(Message::Done { outcome: outcome.map_err(failure), stays: is_due });
        if is_due {
            worker::lower_priority();
            retention::clean_up_if_due(&store, &config);
        }
    }
}

impl Task {
    /// Returns whether the task is likely to be quick, because it needs neither a first snapshot nor a clean-up
    /// afterwards.
    fn is_brief(&self, config: &Config) -> bool {
        let is_first = matches!(self, Self::Open(open) if open.needs_full_scan)
            && !SnapshotDir::of(&config.places.store, &config.places.workspace).has_snapshot();
        !is_first && Store::open(config).is_ok_and(|store| !retention::is_due(&store, config))
    }

    fn run(
        self,
        store: &Store,
        here: &Places,
        deadline: Option<i64>,
        seen: &AtomicU64,
        begun: &dyn Fn(),
    ) -> Result<Value> {
        match self {
            Self::Open(call) => {
                let mut tracker = Tracker::lock(store, here, seen)?;
                let (key, saves) = (call.call.key.clone(), !call.call.writes_nothing());
                let opened = tracker.open(*call)?;
                if saves && deadline.is_some_and(|deadline| Time::now().nanos() > deadline) {
                    let gap = "it began before the snapshot was ready, so its first changes may be missing";
                    tracker.add_gap(&key, gap)?;
                }
                Ok(json!(opened))
            }
            Self::Close { places, key, end, gap } => {
                let mut tracker = Tracker::lock(store, &places, seen)?;
                gap.map_or(Ok(()), |gap| tracker.add_gap(&key, &gap))?;
                Ok(json!(tracker.close(&key, end)?))
            }
            Self::Checkpoint { turn, roots } => {
                let mut tracker = Tracker::lock(store, here, seen)?;
                begun();
                // A failure loses only the checkpoint, and the agent's next tool call will meet the same error and
                // report it.
                checkpoint::take_for_prompt(&mut tracker, &turn, &roots)
                    .or_log("take the checkpoint of a prompt");
                Ok(Value::Null)
            }
            Self::CloseSession { workspaces, session, spares_subagents } => {
                let close =
                    |places| Tracker::lock(store, places, seen)?.close_session(&session, spares_subagents);
                workspaces.iter().try_for_each(close).map(|()| Value::Null)
            }
        }
    }
}

/// Runs `task` in a worker, and waits for its result as `wait` says. `what` describes the result in error messages, as
/// in "the record of this call".
pub fn detached<T: DeserializeOwned>(config: &Config, wait: Wait, what: &str, task: Task) -> Result<T> {
    let (mut deadline, meter) = match wait {
        Wait::Until(deadline) | Wait::Begun(deadline) => (Some(deadline), None),
        Wait::Shown(meter) => (None, meter),
    };
    let StoreConfig { max_age, max_size, min_free, sync } = config.store;
    let nanos_until = |then: Instant| then.saturating_duration_since(Instant::now()).as_nanos() as i64;
    let is_brief = matches!(wait, Wait::Until(_)) && task.is_brief(config);
    let request = Request {
        task,
        places: config.places.clone(),
        limits: (max_age, max_size, min_free, sync),
        deadline: deadline.map(|deadline| Time::now().nanos().saturating_add(nanos_until(deadline))),
        reports_progress: meter.is_some(),
        may_clean_up: !is_brief,
    };
    let running = if is_brief { worker::start_as_thread(&request) } else { worker::start(&request) };
    let running = running.context(|| format!("cannot start making {what}"))?;
    let mut show = meter.map(|meter| meter());
    loop {
        match running.receive(deadline) {
            Received::Reply(Message::Begun) => deadline = Some(Instant::now() + BRIEF_WAIT),
            Received::TimedOut if matches!(wait, Wait::Begun(_)) => {
                return serde_json::from_value(Value::Null).context(|| format!("cannot read {what}"));
            }
            Received::Reply(Message::FilesSeen(files)) => show.iter_mut().for_each(|show| show(files)),
            Received::Reply(Message::Done { outcome, stays }) => {
                if !stays {
                    running.receive(deadline);
                }
                let value = outcome.map_err(|(message, hint)| {
                    hint.into_iter().fold(Error::of(ErrorKind::Store, message), Error::with_hint)
                })?;
                return serde_json::from_value(value).context(|| format!("cannot read {what}"));
            }
            Received::TimedOut => {
                if is_brief {
                    worker::start(&request).or_log("hand a snapshot over to a process");
                }
                let message = format!("{what} is not ready in time; guard finishes it in the background");
                return Err(Error::of(ErrorKind::Io, message));
            }
            Received::Ended => {
                return Err(Error::of(ErrorKind::Io, format!("guard was killed while it made {what}"))
                    .with_hint("nothing is lost: the next guard command finishes it"));
            }
        }
    }
}
