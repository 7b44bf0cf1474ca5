//! Saves a workspace's databases before and after each call, and decides which call made each change. A call is a
//! command, or one use of an agent's tool.
//!
//! A call may begin and end in different processes, so the store holds a record of each open call. A background worker
//! does the saving, since a dump may take longer than an agent waits for its hook.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::versions::Saver;
use super::{Database, Databases, Saved};
use crate::config::{Config, StoreConfig};
use crate::disk::Time;
use crate::disk::places::Places;
use crate::error::{ErrorKind, OrLog, Result};
use crate::platform::worker::{self, Received, Worker};
use crate::store::{
    Begin, Finished, OperationId, PathChange, SessionId, Store, Version, amend, lines, replace_private,
};
use crate::text::escape::escape;

/// For how long after a call's start the writes that guard finds are attributed to that call. A command that runs for
/// longer is most likely a server, whose writes are really made by its users.
const CLAIMS_FOR_SECONDS: i64 = 10 * 60;

/// The kind of a call, which decides for how long writes to databases are attributed to it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caller {
    /// A command, or a call of an agent's tool.
    Command,
    /// A subagent's command or tool call, which may go on while the user gives the next prompt.
    Subagent,
    /// A whole `guard run`. All writes are attributed to it until the agent's hooks report single calls.
    Run,
    /// A command within a `guard run` that guard detects without an agent's hook, such as a line typed into a shell.
    /// The writes between such commands are still attributed to the `guard run`.
    CommandInRun,
}

/// A call that has begun and not ended.
#[derive(Serialize, Deserialize)]
struct OpenCall {
    begin: Begin,
    caller: Caller,
    /// The databases that could not be saved before the call, each as its name, the reason, and whether its server was
    /// down.
    unsaved: Vec<(String, String, bool)>,
}

/// A point in a call or a session at which the databases must be saved.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// A call is about to begin. `key` identifies it, and is unique in the store.
    Open { key: String, begin: Box<Begin>, caller: Caller },
    /// A call has ended. Its changes to databases are added to `operation`, which holds its changes to files. If that
    /// is `None`, they become a new operation.
    Close { key: String, operation: Option<OperationId> },
    /// A prompt has arrived or a turn has ended, so the session's calls that never reported their end are closed. With
    /// `spares_subagents`, those of subagents stay open.
    CloseSession { session: SessionId, spares_subagents: bool },
}

/// A [`Task`] with the settings that the background worker needs to carry it out.
#[derive(Serialize, Deserialize)]
pub struct Request {
    task: Task,
    places: Places,
    /// The fields of [`StoreConfig`], in their order.
    limits: (Duration, u64, u64, bool),
}

/// A handle on a [`Task`] that runs in the background, for example while the caller takes its snapshot of files.
pub struct Pending(Option<worker::Running<Vec<String>>>);

impl Task {
    /// Starts the task in a background worker. In a workspace with no database, this does nothing.
    pub fn start(self, config: &Config) -> Pending {
        let places = &config.places;
        let has_work = |databases: &Databases| match &self {
            Self::Open { .. } => true,
            Self::Close { key, .. } => databases.file(key, "call").exists(),
            Self::CloseSession { session, .. } => {
                open_calls(databases).iter().any(|(_, it)| it.is_of(session))
            }
        };
        if !Databases::find(&places.store, &places.workspace).is_some_and(|it| has_work(&it)) {
            return Pending(None);
        }
        let StoreConfig { max_age, max_size, min_free, sync } = config.store;
        let request =
            Request { task: self, places: places.clone(), limits: (max_age, max_size, min_free, sync) };
        Pending(worker::start(&request).or_log("start saving the databases"))
    }
}

impl Pending {
    /// Waits for the task, at most until `deadline`. Returns a warning for each database that newly failed to be saved.
    pub fn wait(self, deadline: Option<Instant>) -> Vec<String> {
        match self.0.map(|running| running.receive(deadline)) {
            None => Vec::new(),
            Some(Received::Reply(warnings)) => warnings,
            Some(Received::TimedOut) => {
                vec!["a database was not saved in time; guard goes on saving it in the background".into()]
            }
            Some(Received::Ended) => vec!["guard was killed while it saved a database".into()],
        }
    }
}

impl Worker for Request {
    const KIND: &'static str = "database";
    type Reply = Vec<String>;

    fn run(self, reply: &(dyn Fn(Vec<String>) + Sync)) {
        let (max_age, max_size, min_free, sync) = self.limits;
        let config = Config {
            store: StoreConfig { max_age, max_size, min_free, sync },
            ..Config::defaults(self.places)
        };
        let run = || {
            let store = Store::open(&config)?;
            store.borrow()?;
            let databases = Databases::find(store.root(), &config.places.workspace);
            databases.map_or(Ok(Vec::new()), |databases| Calls::new(&store, &databases).carry_out(self.task))
        };
        reply(run().unwrap_or_else(|error| vec![format!("the databases are not saved: {error}")]));
    }
}

impl OpenCall {
    fn is_of(&self, session: &SessionId) -> bool {
        self.begin.session.as_ref() == Some(session)
    }

    /// Returns the warning to record with this call, if guard failed to save `database` just before it. There is no
    /// warning if the server was down and the database has not changed.
    fn gap(&self, database: &Database, has_changed: bool) -> Option<String> {
        let (name, why, was_down) = self.unsaved.iter().find(|(name, ..)| name == database.name())?;
        let name = escape(name);
        if has_changed {
            Some(format!(
                "the database {name} was not saved before this command, so an undo restores its last saved state"
            ))
        } else if *was_down {
            None
        } else {
            Some(format!("the database {name} was not saved: {why}"))
        }
    }

    /// Records `changes` as a new operation of this call.
    fn record(&self, store: &Store, changes: Vec<PathChange>, gaps: Vec<String>) -> Result<()> {
        let finished = Finished { begin: self.begin.clone(), changes, gaps, ending: None };
        finished.record(store).map(drop).map_err(|error| store.unwritable(error))
    }
}

fn open_calls(databases: &Databases) -> Vec<(PathBuf, OpenCall)> {
    databases.read_all("call")
}

/// Saves a workspace's databases, and attributes each change to the running command or tool call that made it.
pub struct Calls<'a> {
    store: &'a Store,
    databases: &'a Databases,
}

impl<'a> Calls<'a> {
    pub fn new(store: &'a Store, databases: &'a Databases) -> Self {
        Self { store, databases }
    }

    /// Saves each database as it is now.
    pub fn save_all(&self) -> Vec<Saved> {
        let save =
            |database| Saved { path: self.databases.path_of(database), version: self.save_one(database) };
        self.databases.list().iter().map(save).collect()
    }

    /// Saves `database` as it is now, and returns that version, or `None` if the database does not exist.
    pub fn save_one(&self, database: &Database) -> Result<Option<Version>> {
        let _lock = self.databases.lock().map_err(|error| self.store.unwritable(error))?;
        self.save_between_calls(database)
    }

    /// Records what open calls have written so far, since their end may never be reported.
    pub fn record_open_calls(&self) {
        if !open_calls(self.databases).is_empty() {
            self.save_all();
        }
    }

    fn saver(&self, database: &'a Database) -> Saver<'a> {
        Saver { store: self.store, databases: self.databases, database }
    }

    /// Saves `database`, and attributes any change to the newest open call. If no call is open, or all have run for too
    /// long, the change is recorded as made outside guard.
    fn save_between_calls(&self, database: &Database) -> Result<Option<Version>> {
        self.saver(database).save(&mut |change| {
            let claims = |call: &OpenCall| {
                call.caller == Caller::Run || call.begin.at.plus_seconds(CLAIMS_FOR_SECONDS) > Time::now()
            };
            match open_calls(self.databases)
                .into_iter()
                .map(|(_, call)| call)
                .filter(claims)
                .max_by_key(|call| call.begin.at)
            {
                Some(call) => call.record(self.store, vec![change], Vec::from_iter(call.gap(database, true))),
                None => self.saver(database).record_as_outside(change),
            }
        })
    }

    /// Carries out `task`, and returns a warning for each database that newly failed to be saved.
    fn carry_out(&self, task: Task) -> Result<Vec<String>> {
        let unwritable = |error| self.store.unwritable(error);
        let _lock = self.databases.lock().map_err(unwritable)?;
        let (all, mut warnings) = (self.databases.list(), Vec::new());
        let failures: Vec<_> = all.iter().map(|database| self.databases.failure_of(database)).collect();
        let forget = |is_over: &dyn Fn(&OpenCall) -> bool| {
            let mut over = open_calls(self.databases).into_iter().filter(|(_, call)| is_over(call));
            over.try_for_each(|(file, _)| fs::remove_file(file)).map_err(unwritable)
        };
        match task {
            Task::Open { key, begin, caller } => {
                if caller != Caller::CommandInRun {
                    forget(&|call| call.caller == Caller::Run && call.begin.session == begin.session)?;
                }
                let unsaved = all.iter().filter_map(|database| {
                    let error = self.save_between_calls(database).err()?;
                    Some((database.name().into(), error.to_string(), error.kind() == ErrorKind::NotFound))
                });
                let unsaved = unsaved.collect();
                let begin = Begin {
                    command: crate::text::secrets::mask(&begin.command),
                    turn: begin.session.as_ref().and_then(|session| self.store.turns().current(session)),
                    side_effects: Vec::new(),
                    ..*begin
                };
                let call = OpenCall { begin, caller, unsaved };
                replace_private(&self.databases.file(&key, "call"), &lines::encoded(&call))
                    .map_err(unwritable)?;
            }
            Task::Close { key, operation } => {
                let file = self.databases.file(&key, "call");
                let Some((_, call)) = open_calls(self.databases).into_iter().find(|(own, _)| *own == file)
                else {
                    return Ok(warnings);
                };
                fs::remove_file(file).map_err(unwritable)?;
                all.iter().try_for_each(|database| self.close(database, &call, operation.as_ref()))?;
            }
            Task::CloseSession { session, spares_subagents } => {
                forget(&|call| call.caller == Caller::Run && call.is_of(&session))?;
                all.iter()
                    .for_each(|database| _ = self.save_between_calls(database).or_log("save a database"));
                forget(&|call| {
                    call.is_of(&session) && !(spares_subagents && call.caller == Caller::Subagent)
                })?;
            }
        }
        for (database, earlier) in all.iter().zip(failures) {
            let new = self.databases.failure_of(database).filter(|why| earlier.as_ref() != Some(why));
            warnings.extend(
                new.map(|why| format!("the database {} cannot be saved: {why}", escape(database.name()))),
            );
        }
        Ok(warnings)
    }

    /// Records what a call that has ended did to one database.
    fn close(&self, database: &Database, call: &OpenCall, operation: Option<&OperationId>) -> Result<()> {
        let record = |change: Option<PathChange>| {
            let (gaps, changes) =
                (Vec::from_iter(call.gap(database, change.is_some())), Vec::from_iter(change));
            match operation {
                _ if changes.is_empty() && gaps.is_empty() => Ok(()),
                Some(id) => amend(self.store, id, changes, gaps),
                None => call.record(self.store, changes, gaps),
            }
        };
        let (before, mut is_recorded) = (self.databases.state_of(database), false);
        let saved = self.saver(database).save(&mut |change| {
            is_recorded = true;
            record(Some(change))
        });
        let was_saved = call.unsaved.iter().all(|(name, ..)| name != database.name());
        match saved {
            Err(error) if is_recorded => Err(error),
            // The call may have destroyed the database along with its server, as `docker compose down -v` does. So a
            // change to an unknown state is recorded, which an undo can take back.
            Err(_) if was_saved => {
                let unknown = Version::of_unread_database();
                let order = (before.seen, self.store.stamp().order);
                record(Some(PathChange::between(
                    self.databases.path_of(database),
                    before.version,
                    Some(unknown),
                    order,
                )))
            }
            _ if is_recorded => Ok(()),
            _ => record(None),
        }
    }
}
