//! Snapshot capture: the workspace is compared before and after a call, with no help from the kernel.
//!
//! A call opens in one process and may close in another, as between an agent's two hooks, so the store
//! holds all that is known of it. Its operation is written only once there is something to compare.

mod calls;
pub mod checkpoint;
mod command;
mod detached;
mod meter;
mod refusal;
mod tracker;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use serde::{Deserialize, Serialize};

pub(super) use command::record;
pub use detached::{Request, Wait, tidy_if_due};
pub use meter::Meter;
pub use refusal::RefusalSign;

use self::calls::{Caller, Calls, OpenCall};
use self::detached::{Task, detached};
use self::tracker::Tracker;
use crate::config::Config;
use crate::disk::change::ChangeKind;
use crate::disk::places::Places;
use crate::error::{OrLog, Result};
use crate::preview::Prediction;
pub use crate::store::snapshots::why_not;
use crate::store::{Begin, Ending, OperationId, SessionId, Store, Summary};
use crate::text::bytes_json;

/// `guard run` sets it where no supervisor can be asked.
const SESSION_VARIABLE: &str = "GUARD_RUN_SESSION";

/// A command, or one call of an agent's tool.
pub struct Call {
    /// Unique in the store. Opening it twice does nothing.
    pub key: String,
    pub begin: Begin,
    /// Absolute. These are covered wherever they are.
    pub named: Vec<PathBuf>,
    /// It can change nothing else. So it needs no walk, and what else changes meanwhile is somebody else's doing.
    pub names_all: bool,
}

/// What a call did.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Closed {
    pub id: OperationId,
    pub summary: Summary,
    /// What it changed that cannot be undone.
    pub gaps: Vec<String>,
}

/// The paths that a command is predicted to change.
pub fn named_by(prediction: &Prediction) -> Vec<PathBuf> {
    let local = prediction.actions.iter().filter(|action| action.remote.is_none());
    // `mkdir -p ~` is no reason to save all of home.
    let changes = local.flat_map(|action| &action.changes);
    let real = changes.filter(|change| change.kind != ChangeKind::Create || !change.path.is_dir());
    real.flat_map(|change| change.paths()).map(|path| path.to_path_buf()).collect()
}

/// The session of the `guard run` that this process runs under, if that captures by snapshot.
pub fn outer_session() -> Option<SessionId> {
    std::env::var(SESSION_VARIABLE).ok().filter(|id| !id.is_empty()).map(SessionId::from)
}

/// The beginnings of the `guard run`s that capture this workspace by snapshot right now.
pub fn runs_in(places: &Places) -> Vec<Begin> {
    let here = Calls::all(&places.store).into_iter().filter(|calls| calls.workspace == places.workspace);
    let runs =
        here.flat_map(|calls| calls.open).filter(|call| call.caller == Caller::Run && !call.is_orphaned());
    runs.map(|call| call.begin).collect()
}

/// Before a tool call. Returns warnings for the user. After an error the call is not covered.
pub fn open(
    config: &Config,
    call: Call,
    refusal: Option<RefusalSign>,
    wait: impl Into<Wait>,
) -> Result<Vec<String>> {
    let store = Store::open(config)?;
    let mut call = OpenCall::new(call, Caller::Hook, calls::agent_of_this_hook(), &store, config);
    call.refusal = refusal;
    detached(config, wait.into(), "the snapshot before this call", Task::Open(Box::new(call)))
}

/// After a tool call. `None` if no such call is open.
pub fn close(
    config: &Config,
    key: &str,
    ending: Option<Ending>,
    wait: impl Into<Wait>,
) -> Result<Option<Closed>> {
    let has_it = |calls: &Calls| calls.open.iter().any(|call| call.key == key);
    // If it is in no list, its snapshot may still be under way here.
    let places = workspaces_with(&config.places, has_it).pop().unwrap_or_else(|| config.places.clone());
    let task = Task::Close { places, key: key.into(), ending, has_jobs: false };
    detached(config, wait.into(), "the record of this call", task)
}

/// At a prompt, or the end of a turn: whatever the session left open will never report its end.
pub fn close_session(config: &Config, session: &str, deadline: Instant) -> Result<()> {
    let is_concerned = |calls: &Calls| {
        calls.open.iter().any(|call| call.ends_with(session) || (call.claims() && call.is_orphaned()))
    };
    let workspaces = workspaces_with(&config.places, is_concerned);
    if workspaces.is_empty() {
        return Ok(());
    }
    let task = Task::CloseSession { workspaces, session: session.into() };
    detached(config, deadline.into(), "the record of an unfinished call", task)
}

/// What a guard command is about to do, which decides what becomes of the calls that are open here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Errand {
    ReadsHistory,
    ChangesFiles,
    EmptiesTrash,
}

/// Records what open calls have done so far, since their end may never be reported. What guard itself
/// changes until the result is dropped is kept out of them. One `readdir` if no call is open.
pub fn settle(places: &Places, errand: Errand, load: impl FnOnce() -> Result<Config>) -> Result<Settled> {
    let is_here = |calls: &Calls| {
        calls.workspace.starts_with(&places.workspace) || places.cwd.starts_with(&calls.workspace)
    };
    let workspaces = workspaces_with(places, is_here);
    // Under a supervisor the store is read-only, and no hook opens a call.
    if workspaces.is_empty() || super::is_guarded() {
        return Ok(Settled(None));
    }
    let store = Store::open(&load()?)?;
    for places in &workspaces {
        Tracker::lock(&store, places, &AtomicU64::new(0))?.settle(errand)?;
    }
    Ok(Settled((errand == Errand::ChangesFiles).then_some((store, workspaces))))
}

#[must_use]
pub struct Settled(Option<(Store, Vec<Places>)>);

impl Drop for Settled {
    fn drop(&mut self) {
        let Some((store, workspaces)) = &self.0 else { return };
        for places in workspaces {
            let seen = AtomicU64::new(0);
            let passed =
                Tracker::lock(store, places, &seen).and_then(|mut tracker| tracker.pass_over_changes());
            passed.or_log("keep guard's own changes out of the open calls");
        }
    }
}

/// A call is looked for in every workspace, since it may have changed the agent's folder.
fn workspaces_with(places: &Places, is_wanted: impl Fn(&Calls) -> bool) -> Vec<Places> {
    let wanted = Calls::all(&places.store).into_iter().filter(is_wanted);
    wanted.map(|calls| Places { workspace: calls.workspace, ..places.clone() }).collect()
}

/// Paths are bytes, which serde's own form of a path refuses.
mod paths {
    use serde::{Deserializer, Serializer};

    use super::bytes_json::Bytes;
    use super::{Deserialize, Path, PathBuf};

    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| Bytes(Path::as_os_str(path).into())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<Bytes>::deserialize(deserializer)?.into_iter().map(|bytes| bytes.0.into()).collect())
    }
}
