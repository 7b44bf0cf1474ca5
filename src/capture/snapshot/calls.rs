//! The calls that are open in one workspace, and which of them a change is put down to.
//!
//! A snapshot cannot tell who wrote. So each change goes to exactly one open call, the likeliest, and a
//! change made while none is open is the user's.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use super::{Call, RefusalSign, outer_session, paths};
use crate::config::Config;
use crate::disk::Time;
use crate::error::OrLog;
use crate::store::snapshots::{self, unless_missing};
use crate::store::{Begin, OperationId, Store, lines, replace_private};
use crate::text::bytes_json;

/// No agent waits this long for a tool.
const LONGEST_CALL_SECONDS: i64 = 60 * 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    /// An agent's hook, which may never be heard from again.
    Hook,
    /// A guard that waits for one command.
    Command,
    /// `guard run`, which takes whatever no other call does.
    Run,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpenCall {
    pub key: String,
    pub begin: Begin,
    pub caller: Caller,
    /// The process that will close it.
    owner: i32,
    #[serde(with = "paths")]
    pub named: Vec<PathBuf>,
    pub names_all: bool,
    /// The trees on the shelf of named paths that it needs.
    #[serde(with = "paths")]
    pub tops: Vec<PathBuf>,
    /// It claims no more changes, unless it reports its end after all.
    pub has_lapsed: bool,
    /// The operation with what it had done when last asked.
    pub recorded_as: Option<OperationId>,
    /// For its next operation.
    pub gaps: Vec<String>,
    pub refusal: Option<RefusalSign>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Calls {
    #[serde(with = "bytes_json")]
    pub workspace: PathBuf,
    /// False while the workspace needs no snapshot or gets none, and only named paths do.
    pub is_whole: bool,
    /// Oldest first.
    pub open: Vec<OpenCall>,
    /// The operation that is being written. Whoever finds one here finishes a dead writer's job.
    pub writing: Option<OperationId>,
}

impl OpenCall {
    pub fn new(call: Call, caller: Caller, owner: i32, store: &Store, config: &Config) -> Self {
        let Call { key, mut begin, mut named, names_all } = call;
        if !names_all {
            named.extend(config.added_folders.iter().cloned());
        }
        // Its operation may be written after the next prompt has come.
        if begin.turn.is_none() {
            begin.turn = begin.session.as_ref().and_then(|session| store.current_turn(session));
        }
        if caller != Caller::Run {
            begin.session = outer_session().or(begin.session);
        }
        begin.command = crate::text::secrets::mask(&begin.command);
        let (tops, gaps) = (Vec::new(), Vec::new());
        Self {
            key,
            begin,
            caller,
            owner,
            named,
            names_all,
            tops,
            has_lapsed: false,
            recorded_as: None,
            gaps,
            refusal: None,
        }
    }

    pub fn claims(&self) -> bool {
        !self.has_lapsed
    }

    pub fn ends_with(&self, session: &str) -> bool {
        let own = self.begin.session.as_deref();
        self.caller == Caller::Hook
            && (own == Some(session) || (own.is_some() && own == outer_session().as_deref()))
    }

    /// Whether nobody is likely to report its end.
    pub fn is_orphaned(&self) -> bool {
        let is_dead = |owner| test_kill_process(owner) == Err(rustix::io::Errno::SRCH);
        self.is_overdue() || Pid::from_raw(self.owner.max(0)).is_some_and(is_dead)
    }

    pub fn is_overdue(&self) -> bool {
        self.caller == Caller::Hook && self.begin.at.plus_seconds(LONGEST_CALL_SECONDS) < Time::now()
    }

    pub fn was_refused(&self) -> bool {
        self.refusal.as_ref().is_some_and(RefusalSign::has_appeared)
    }

    pub fn add_gap(&mut self, gap: &str) {
        if !self.gaps.iter().any(|known| known == gap) {
            self.gaps.push(gap.into());
        }
    }
}

/// The parent, or if that is a shell which only starts this hook, the one above. Where there is no `/proc`
/// to ask, `sh` is bash, which steps aside by itself.
pub fn agent_of_this_hook() -> i32 {
    let parent = Pid::as_raw(rustix::process::getppid());
    let above_shell = || {
        let words = fs::read(format!("/proc/{parent}/cmdline")).ok()?;
        let mut words = words.split(|byte| *byte == 0);
        let is_shell = words.next()?.ends_with(b"sh")
            && words.any(|word| word.starts_with(b"-") && word.ends_with(b"c"));
        if !is_shell {
            return None;
        }
        let status = fs::read_to_string(format!("/proc/{parent}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    above_shell().unwrap_or(parent)
}

impl Calls {
    /// `None` if no call is open, and `InvalidData` if the list is damaged.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            line => lines::decode(&line?).map(Some).ok_or(io::ErrorKind::InvalidData.into()),
        }
    }

    pub fn all(store_root: &Path) -> Vec<Self> {
        let lists = snapshots::inside(&snapshots::open_calls(store_root)).or_log("list the open calls");
        // A name with a dot is a draft.
        let is_list =
            |path: &&PathBuf| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
        lists
            .iter()
            .flatten()
            .filter(is_list)
            .filter_map(|path| Self::read(path).or_log("read open calls")?)
            .collect()
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        if self.open.is_empty() {
            return unless_missing(fs::remove_file(path));
        }
        let mut line = Vec::new();
        lines::encode(self, &mut line);
        replace_private(path, &line)
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.open.iter().position(|call| call.key == key)
    }

    /// Who gets the changes since the last look, if no call has just ended.
    pub fn claimant(&self) -> Option<usize> {
        let claiming = self.open.iter().enumerate().filter(|(_, call)| call.claims());
        claiming.max_by_key(|(_, call)| (call.caller != Caller::Run, !call.names_all)).map(|(at, _)| at)
    }

    /// The only paths that open calls can have changed, if each of them names all of its own.
    pub fn reach(&self, claimant: usize) -> Option<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for (at, call) in self.open.iter().enumerate() {
            if at != claimant && !call.claims() {
                continue;
            }
            if !call.names_all {
                return None;
            }
            paths.extend(call.named.iter().chain(&call.tops).cloned());
        }
        Some(paths)
    }
}
