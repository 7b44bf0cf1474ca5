//! Describes the commands and tool calls that have begun and not ended. Each *call*, as both are called here, has a
//! file in the store, since the process that closes a call may not be the process that opened it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::{RefusalSign, outer_session};
use crate::config::Config;
use crate::disk::change::ChangeKind;
use crate::disk::hash::Hash;
use crate::disk::identity::Identity;
use crate::disk::path_map::rebased;
use crate::disk::{Time, git};
use crate::error::OrLog;
use crate::platform::ProcessId;
use crate::policy::effects::{self, Writes};
use crate::preview::{Action, Prediction};
use crate::store::content::Writer;
use crate::store::files::{paths_in, unless_missing};
use crate::store::snapshots::{self, Position, SnapshotDir, frozen};
use crate::store::{Begin, OperationId, Store, lines, replace_private};
use crate::text::bytes_json;
use crate::text::escape::escape;

/// A call that a hook opened is dropped after this time, since no agent waits so long for a tool.
const LONGEST_CALL_SECONDS: i64 = 60 * 60;

/// For a command that names more files than this, scanning the whole workspace is quicker than saving each file.
const MOST_SAVED_ALONE: usize = 32;

/// A command or one call of an agent's tool, as it is known before it runs: who runs it, and what it may write.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    /// The call's id among the open calls. Opening a call whose key is already open does nothing.
    pub key: String,
    pub begin: Begin,
    /// The absolute paths that the call is expected to change. These *named paths* are saved even if they are outside
    /// the workspace.
    #[serde(with = "bytes_json::list")]
    pub named: Vec<PathBuf>,
    pub writes: Writes,
    /// Phrases that tell the user what the call may change beyond `named`, such as "what make does".
    pub unlisted: Vec<String>,
    /// Further folders to scan, such as the other folders of an editor window that has several.
    #[serde(with = "bytes_json::list")]
    pub roots: Vec<PathBuf>,
    /// The process that waits for the call. If that process dies, the call's end is unlikely to be reported.
    pub owner: Option<ProcessId>,
    /// Whether a subagent made the call, which may then go on while the user gives the next prompt.
    pub is_subagents: bool,
    /// The line that the agent would write to its log if the user refused the call.
    pub refusal: Option<RefusalSign>,
}

/// Who opened a call, and so who is to close it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    /// An agent's hook. The matching hook at the call's end may never run.
    Hook,
    /// A guard process that runs one command and waits for it.
    Command,
    /// `guard run`. Its single call lasts as long as the agent does, and gets the changes that no other call explains.
    Run,
}

/// Whether an open call is still running. The state decides which changes are attributed to the call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    /// The call has ended, but guard still watches its named paths, because a formatter or a background job may yet
    /// change them.
    #[serde(rename = "lingering")]
    EndedButWatched,
    /// guard assumes that the call has ended, although no end was reported. No more changes are attributed to the call,
    /// unless it reports its end after all.
    #[serde(rename = "lapsed")]
    PresumedEnded,
}

/// A small snapshot that belongs to one call. It holds the paths that the call is expected to change, except for any
/// that the workspace's snapshot already covers for this call.
#[derive(Debug, Serialize, Deserialize)]
pub struct NamedSnapshot {
    /// The hash from which [`frozen::thaw`] loads the trees.
    pub trees: Hash,
    /// When the paths were scanned, relative to the recorded operations.
    pub position: Position,
}

/// A call that has begun, with all that guard needs to record it later.
///
/// An open call is stored in a file of its own, since another process may close it. Each time that guard compares the
/// disk with the snapshots, it records what the call has changed since the last comparison, so one call may become
/// several operations.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenCall {
    #[serde(flatten)]
    pub call: Call,
    pub caller: Caller,
    pub state: State,
    /// Whether the user ran the command through guard, as with `guard exec`.
    pub is_by_hand: bool,
    /// Whether the call's changes are found by scanning the whole workspace. If not, only its named paths are compared.
    #[serde(rename = "walks")]
    pub needs_full_scan: bool,
    /// The state of the call's named paths when they were last scanned, if the call has a snapshot of its own.
    pub frozen: Option<NamedSnapshot>,
    /// The newest operation that has been recorded for this call.
    pub recorded_as: Option<OperationId>,
    /// Messages about changes that could not be recorded, which go into the call's next operation.
    pub gaps: Vec<String>,
}

impl Call {
    /// Makes a call that may write anything, and has no named paths.
    pub fn new(key: String, begin: Begin) -> Self {
        let (named, unlisted, roots) = Default::default();
        Self {
            key,
            begin,
            named,
            writes: Writes::Anything,
            unlisted,
            roots,
            owner: None,
            is_subagents: false,
            refusal: None,
        }
    }

    /// Makes the call for a shell command from the command's preview.
    pub fn of_command(key: String, begin: Begin, prediction: &Prediction, config: &Config) -> Self {
        let local = || prediction.actions.iter().filter(|action| action.remote.is_none());
        // Creating a folder that already exists changes nothing. Otherwise `mkdir -p ~` would save the whole home
        // folder.
        let changes = local().flat_map(|action| &action.changes);
        let real = changes.filter(|change| change.kind != ChangeKind::Create || !change.path.is_dir());
        let named =
            real.flat_map(|change| change.paths()).filter(|path| can_hold_files(path)).cloned().collect();
        let program = |action: &Action| {
            let is_opaque = !action.understood && action.runner.is_none();
            action
                .argv
                .first()
                .filter(|_| is_opaque)
                .map(|program| format!("what {} does", escape(&program.text)))
        };
        let unlisted =
            local().flat_map(|action| program(action).into_iter().chain(action.unknown.iter().map(escape)));
        let is_unread = prediction.partial || prediction.parse_error.is_some();
        let unlisted = unlisted.chain(is_unread.then(|| "all that the command changes".into())).collect();
        let begin = effects::describe_for_undo(begin, prediction, config);
        Self { named, writes: effects::writes(prediction), unlisted, ..Self::new(key, begin) }
    }

    /// Returns whether the preview shows that the call changes no file, as for `ls`.
    pub fn writes_nothing(&self) -> bool {
        self.writes == Writes::Listed && self.named.is_empty()
    }
}

impl OpenCall {
    pub fn new(mut call: Call, caller: Caller, store: &Store, config: &Config) -> Self {
        let begin = &mut call.begin;
        if caller != Caller::Run {
            begin.session = outer_session().or(begin.session.take());
        }
        // The turn, the workspace's identity and the branch are read now, since they may have changed by the end of the
        // call.
        begin.turn = begin.session.as_ref().and_then(|session| store.turns().current(session));
        (begin.identity, begin.branch) = (Identity::of(&begin.workspace), git::branch_of(&begin.workspace));
        begin.command = crate::text::secrets::mask(&begin.command);
        call.roots.extend(config.added_folders.iter().cloned());

        let is_small =
            || call.named.len() <= MOST_SAVED_ALONE && !call.named.iter().any(|path| path.is_dir());
        let writes_only_named =
            call.writes_nothing() || (call.writes == Writes::Listed && caller == Caller::Hook && is_small());
        let needs_full_scan = !writes_only_named && !call.begin.static_capture && !call.begin.is_edit_tool;
        Self {
            call,
            caller,
            state: State::Running,
            is_by_hand: false,
            needs_full_scan,
            frozen: None,
            recorded_as: None,
            gaps: Vec::new(),
        }
    }

    pub fn session(&self) -> Option<&str> {
        self.call.begin.session.as_deref()
    }

    /// Returns whether the call belongs to `session`, or to the `guard run` that this process runs under.
    pub fn is_of_session(&self, session: &str) -> bool {
        let own = self.session();
        own == Some(session) || (own.is_some() && own == outer_session().as_deref())
    }

    pub fn may_have_unrecorded_changes(&self) -> bool {
        self.frozen.is_some() || (self.needs_full_scan && self.state == State::Running)
    }

    /// Returns whether nobody is likely to report the call's end, because the process that waited for the call has died
    /// or the call is overdue.
    pub fn is_orphaned(&self) -> bool {
        self.is_overdue()
            || (self.state != State::EndedButWatched
                && self.call.owner.is_some_and(|owner| !owner.is_alive()))
    }

    /// Returns whether the call has been open for too long. The limit applies only to a hook's call, and to an ended
    /// call that is still watched.
    pub fn is_overdue(&self) -> bool {
        let may_be_forgotten = self.caller == Caller::Hook || self.state == State::EndedButWatched;
        may_be_forgotten && self.call.begin.at.plus_seconds(LONGEST_CALL_SECONDS) < Time::now()
    }

    pub fn was_refused(&self) -> bool {
        self.call.refusal.as_ref().is_some_and(RefusalSign::has_appeared)
    }

    /// Notes that some of the call's changes could not be recorded. `gap` is the message for the user.
    pub fn add_gap(&mut self, gap: &str) {
        if !self.gaps.iter().any(|known| known == gap) {
            self.gaps.push(gap.into());
        }
    }

    /// Switches the call to static capture, which compares only its named paths. Whatever else the call may change is
    /// noted in `gaps` as not recorded.
    pub fn make_static(&mut self) {
        (self.needs_full_scan, self.call.begin.static_capture) = (false, true);
        for what in std::mem::take(&mut self.call.unlisted) {
            self.add_gap(&format!("static capture does not cover {what}"));
        }
    }

    /// Moves the call's paths from `from` to `to`, after the workspace has been renamed.
    pub fn rebase(&mut self, from: &Path, to: &Path, store: &Store, writer: &Writer) -> io::Result<()> {
        let Call { begin, named, roots, .. } = &mut self.call;
        for path in [&mut begin.workspace, &mut begin.cwd].into_iter().chain(named).chain(roots) {
            *path = rebased(path, from, to);
        }
        if let Some(saved) = &mut self.frozen {
            let mut trees = frozen::thaw(saved.trees, store.content())?;
            trees.iter_mut().for_each(|tree| tree.rebase(from, to));
            saved.trees = frozen::freeze(&trees, writer)?;
        }
        writer.commit()
    }

    /// Returns the file in the store that holds this open call.
    pub fn file(&self, store: &Store) -> PathBuf {
        SnapshotDir::of(store.root(), &self.call.begin.workspace).call_file(store.root(), &self.call.key)
    }

    pub fn write(&self, store: &Store) -> io::Result<()> {
        replace_private(&self.file(store), &lines::encoded(self))
    }

    pub fn remove(&self, store: &Store) -> io::Result<()> {
        unless_missing(fs::remove_file(self.file(store)))
    }

    /// Reads a call's file. Returns `None` if the file is gone because the call has ended. The error is `InvalidData`
    /// if the file is damaged.
    pub fn read(file: &Path) -> io::Result<Option<Self>> {
        match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            line => lines::decode(&line?).map(Some).ok_or(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Returns the open calls of every workspace. This costs one `readdir` if there are none.
    pub fn all(store_root: &Path) -> Vec<Self> {
        let files =
            paths_in(&snapshots::open_calls(store_root)).or_log("list the open calls").unwrap_or_default();
        files.iter().filter_map(|file| Self::read(file).or_log("read an open call")?).collect()
    }

    /// Finds a call by its key in any workspace, since the agent's current folder may have changed during the call.
    pub fn find(store_root: &Path, key: &str) -> Option<Self> {
        let (files, name) = (paths_in(&snapshots::open_calls(store_root)).ok()?, snapshots::call_name(key));
        files
            .iter()
            .filter(|file| file.extension().is_some_and(|it| *it == *name))
            .find_map(|file| Self::read(file).ok()?)
    }
}

/// Returns whether `path` is worth saving. `/` is not, and nor are paths such as `/dev/null`, which commands often name
/// and whose times change by themselves.
pub fn can_hold_files(path: &Path) -> bool {
    let is_virtual = ["/dev", "/proc", "/sys"].iter().any(|system| path.starts_with(system));
    path.parent().is_some() && (!is_virtual || path.starts_with("/dev/shm"))
}
