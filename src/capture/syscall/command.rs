//! The state of one running command, or of the agent itself.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::capture::processes;
use crate::disk::Time;
use crate::error::OrLog;
use crate::policy::Tripwires;
use crate::store::{Begin, Ending, Kind, OperationId, Recorder, Store, Summary};

/// The shell of one of an agent's commands.
pub struct Shell {
    pub pid: i32,
    /// A descriptor that polls as ready once the shell has exited.
    pub pidfd: OwnedFd,
}

/// One running command, or the agent itself, with the operation that currently records it.
///
/// An operation can be closed while the command's processes still run, as when a rollback asks for that. Their
/// next change then opens a new operation, so one `RunningCommand` may produce several.
pub struct RunningCommand {
    /// The number that marks this command's processes: see [`Caller::tag`](super::caller::Caller::tag). It is `None`
    /// for the program that guard started, to which every process with no known tag belongs.
    pub tag: Option<u64>,
    pub tripwires: Tripwires,
    /// The user's answer for each folder or file that guard has asked about destroying.
    pub answers: Vec<(PathBuf, bool)>,
    /// The user's answer for each program whose effect cannot be undone, by its command line and working folder.
    pub program_answers: Vec<((OsString, PathBuf), bool)>,
    /// The messages that have been shown for this command already.
    pub shown_messages: Vec<String>,
    pub shell: Option<Shell>,
    /// The key under which the workspace's databases were saved before this command, if they were. The save after the
    /// command uses the same key.
    pub database_call: Option<String>,
    /// When the command returned, and how, if that is known.
    pub ended: Option<(Time, Option<Ending>)>,
    /// The id of the open operation, or of the last one if none is open.
    pub id: OperationId,
    /// Whether the operation stays in the log even if it changes nothing.
    pub is_logged_anyway: bool,
    /// When a system call last changed a file in the open operation.
    pub(super) last_active: Option<Instant>,
    /// Since when guard has put off recording the new state of changed paths, because other changes keep coming.
    pub(super) postponed_since: Option<Instant>,
    begin: Begin,
    recorder: Option<Recorder>,
    last_change: Time,
}

impl RunningCommand {
    pub fn new(begin: Begin, tripwires: Tripwires) -> Self {
        Self {
            tag: None,
            tripwires,
            answers: Vec::new(),
            program_answers: Vec::new(),
            shown_messages: Vec::new(),
            shell: None,
            database_call: None,
            ended: None,
            id: OperationId::default(),
            is_logged_anyway: true,
            last_active: None,
            postponed_since: None,
            last_change: begin.at,
            begin,
            recorder: None,
        }
    }

    /// Returns whether this value represents the agent's own process, which edits files with its tools, rather than for
    /// a shell command.
    pub fn is_agents_own_work(&self) -> bool {
        self.begin.kind == Kind::Edits
    }

    /// Returns the recorder of the open operation, and begins an operation if none is open.
    pub(super) fn recorder(&mut self, store: &Store, now: Instant) -> io::Result<&mut Recorder> {
        self.last_change = Time::now();
        let is_agents = self.is_agents_own_work();
        let recorder = match &mut self.recorder {
            Some(recorder) => recorder,
            vacant @ None => {
                // A command's background jobs count towards the prompt that started the command until that turn ends.
                // After that they belong to no turn.
                let session = self.begin.session.as_ref();
                if is_agents || self.id.is_empty() {
                    self.begin.turn = session.and_then(|session| store.turns().current(session));
                } else if self.begin.turn != session.and_then(|session| store.turns().unfinished(session)) {
                    self.begin.turn = None;
                }
                let (at, supervisor) = (self.last_change, Some(std::process::id()));
                let recorder = Recorder::begin(store, Begin { at, supervisor, ..self.begin.clone() })?;
                self.id = recorder.id().clone();
                self.begin.side_effects.clear();
                vacant.insert(recorder)
            }
        };
        recorder.log.set_time(now);
        Ok(recorder)
    }

    pub fn open_recorder(&mut self) -> Option<&mut Recorder> {
        self.recorder.as_mut()
    }

    /// Returns whether the open operation is creating `path`, where nothing was before.
    pub fn is_creating(&self, path: &Path) -> bool {
        self.recorder.as_ref().is_some_and(|recorder| recorder.log.is_creating(path))
    }

    pub fn is_open(&self) -> bool {
        self.recorder.is_some()
    }

    /// Returns whether the open operation has changed a path whose new state is not recorded yet.
    pub(super) fn has_unobserved(&self) -> bool {
        self.recorder.as_ref().is_some_and(|recorder| recorder.log.has_unobserved())
    }

    /// Returns whether the user has given a new prompt since the open operation began.
    pub(super) fn is_in_an_earlier_turn(&self, store: &Store) -> bool {
        let Some((recorder, session)) = self.recorder.as_ref().zip(self.begin.session.as_ref()) else {
            return false;
        };
        recorder.turn() != store.turns().current(session).as_ref()
    }

    /// Updates the command's paths if the workspace has been renamed to `path`.
    pub(super) fn follow_workspace(&mut self, path: &Path) {
        if self.begin.workspace == path {
            return;
        }
        log::debug!("the workspace is now {}", path.display());
        if let Ok(inside) = self.begin.cwd.strip_prefix(&self.begin.workspace) {
            self.begin.cwd = path.iter().chain(inside).collect();
        }
        self.begin.workspace = path.to_owned();
        self.recorder.iter_mut().for_each(|recorder| recorder.follow_workspace(path));
    }

    /// Notes that the command has returned.
    pub fn end(&mut self, ending: Option<Ending>) {
        let ending = ending.or_else(|| self.ending_of_shell());
        let (at, _) = *self.ended.insert((Time::now(), ending));
        if let Some(recorder) = &mut self.recorder {
            recorder.end(at, ending).or_log("record the end of a command");
        }
    }

    /// Returns how the command's shell ended. The supervisor is not the shell's parent, so it reads the status from
    /// `/proc` while the shell is a zombie, or from Linux 6.15 on through the pidfd.
    fn ending_of_shell(&self) -> Option<Ending> {
        let shell = self.shell.as_ref()?;
        let reaped = || crate::platform::process::wait_status(shell.pidfd.as_fd());
        reaped().or_else(|| processes::zombie_status(shell.pid)).or_else(reaped).map(processes::ending)
    }

    /// Takes the recorder out, so that the command's processes are recorded in a new operation from here on.
    pub(super) fn take_recorder(&mut self) -> Option<Recorder> {
        if self.recorder.as_ref().is_some_and(Recorder::has_outlived_its_turn) {
            self.begin.turn = None;
        }
        self.recorder.take()
    }

    /// Reverses [`Self::take_recorder`], and discards any operation that has begun in between.
    pub(super) fn put_back(&mut self, recorder: Recorder) {
        self.discard();
        self.id = recorder.id().clone();
        self.recorder = Some(recorder);
    }

    /// Closes a recorder that [`Self::take_recorder`] returned, and records the command's end in it.
    pub(super) fn finish(&mut self, mut recorder: Recorder) -> io::Result<Summary> {
        (self.last_active, self.postponed_since) = (None, None);
        match self.ended {
            Some((at, None)) if self.shell.is_some() && at >= recorder.began() => {
                self.ending_of_shell().map_or(Ok(()), |ending| recorder.end(at, Some(ending)))?;
            }
            Some((at, _)) if at >= recorder.began() => {}
            _ => recorder.end(self.last_change, None)?,
        }
        let is_logged = self.is_logged_anyway;
        // Once the ended command is in the log, later operations of its background jobs are logged only if they
        // change something.
        self.is_logged_anyway &= self.ended.is_none();
        if is_logged { recorder.close() } else { recorder.close_or_discard() }
    }

    /// Removes the open operation from the history.
    pub fn discard(&mut self) {
        if let Some(recorder) = self.recorder.take() {
            recorder.discard().or_log("discard an operation");
        }
    }
}
