//! Syscall capture, which records a command on Linux by watching its system calls.
//!
//! A seccomp filter stops each call that changes a file. The supervisor saves what the call would destroy, and
//! then lets the kernel go on. In this folder, a *call* is a system call and the *caller* is the thread that makes
//! it.

mod admission;
mod caller;
mod changes;
mod cleared;
mod contents;
mod copies;
mod databases;
mod entries;
mod exec;
mod failure;
mod filter;
mod host;
mod in_flight;
mod kernel;
mod lines;
mod live;
mod open_files;
mod operations;
mod resolve;
mod shortcuts;
mod support;

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, getrlimit};
pub use support::why_unavailable;

use self::caller::Caller;
use self::cleared::Cleared;
use self::copies::Copies;
use self::databases::DatabaseSaves;
use self::kernel::Kernel;
use self::live::RunningCommand;
use self::operations::{FIRST, Operations};
use self::resolve::Resolver;
use self::shortcuts::Peers;

use super::recording::{Filter, Front, Recording};
use super::request::CaptureRequest;
use super::{AgentWays, Role, SandboxSpec, wait_for};
use crate::config::Config;
use crate::disk::{Stat, Time};
use crate::error::{Context, OrLog, Result, describe};
use crate::platform::calls::{self, Call};
use crate::platform::outer;
use crate::platform::seccomp::{self, Listener, Notification, Reply};
use crate::policy::Tripwires;
use crate::store::{Begin, Ending, Kind, OperationId, SessionId, Stake, Store, Summary, retention};

/// Calls are answered back to back for at most this long. Then signals, copies and time limits get their turn.
const BURST: Duration = Duration::from_millis(5);
/// The descriptors that each running command holds: its head, its journal and its shell.
const DESCRIPTORS_PER_COMMAND: u64 = 3;
/// The descriptors that are kept free, since saving a file takes a few for a moment.
const SPARE_DESCRIPTORS: u64 = 32;

/// The supervisor's side of syscall capture: it receives each trapped call and decides the reply.
///
/// For a call that changes a file, it finds the file, checks that the change is permitted, and has the caller's
/// operation save the old version. The caller is stopped until the reply, so the file is always saved first.
pub struct Monitor<'a> {
    job: Settings<'a>,
    store: Store,
    /// The seccomp listener, which is set by the thread that installs the filter.
    listener: Arc<OnceLock<Listener>>,
    operations: Operations<Kernel>,
    commands_begun: u64,
    /// The process that guard was asked to run, once it has started.
    program: Option<Caller>,
    cleared: Cleared,
    /// Whether every process with the filter has ended. The listener is then left out of `poll`, which it would
    /// wake at once.
    has_hung_up: bool,
    resolver: Resolver,
    peers: Peers,
    copies: Copies,
    database_saves: DatabaseSaves,
    /// The guards inside this one that may write to the store, each with a pidfd that tells when it is gone.
    borrowers: Vec<(i32, OwnedFd)>,
    /// The last rename that was let through: the thread that made it, and the path and `stat` of its source.
    last_rename: Option<(i32, PathBuf, Stat)>,
    /// The time of the last call that was about to change something.
    changed: Option<Instant>,
    /// Whether a hook has used the store since the agent's turn was last looked up.
    may_have_new_turn: bool,
    /// An open file that keeps the operations of the agent's session from expiring while it runs.
    session: Option<File>,
}

/// What stays the same for as long as the supervisor runs.
struct Settings<'a> {
    config: &'a Config,
    role: Role,
    agent: Option<&'a dyn AgentWays>,
    session: Option<SessionId>,
    sandbox: SandboxSpec,
}

/// One trapped call, on its way to a reply.
struct Trap<'t> {
    notification: Notification,
    caller: Caller,
    operation: usize,
    front: &'t mut Front,
    /// Whether the call may go ahead before its record is written to the journal.
    record_may_wait: bool,
    stake: Stake,
}

impl<'a> Monitor<'a> {
    pub fn new(
        request: CaptureRequest,
        sandbox: SandboxSpec,
        config: &'a Config,
        agent: Option<&'a dyn AgentWays>,
        store: Store,
    ) -> Result<(Self, Filter)> {
        let CaptureRequest { role, begin, announced, .. } = request;
        let job = Settings { config, role, agent, session: begin.session.clone(), sandbox };
        let mut tripwires = Tripwires::with_announced(config, announced);
        if matches!(role, Role::Agent | Role::AgentHelper) {
            tripwires.expect_agents_upkeep();
        }
        let kind = if role == Role::Agent { Kind::Edits } else { Kind::Exec };
        let mut first = RunningCommand::new(Begin { kind, at: Time::now(), ..begin }, tripwires);
        first.is_logged_anyway = matches!(job.role, Role::Command | Role::AgentShell);

        let listener = Arc::new(OnceLock::new());
        let (shared, program) = (Arc::clone(&listener), filter::program());
        let (installed, copies) = Copies::new().context(|| "cannot start the supervisor")?;
        let filter = move || {
            // Setting the listener cannot fail, because nothing else sets it.
            let _ = shared.set(seccomp::install(&program)?);
            installed.wake();
            Ok(())
        };
        let monitor = Self {
            peers: Peers::new(job.sandbox.is_active),
            operations: Operations::new(
                store.clone(),
                Kernel::new(&store, &job.config.places.workspace),
                first,
            ),
            job,
            store,
            listener,
            commands_begun: 0,
            program: None,
            cleared: Cleared::default(),
            has_hung_up: false,
            resolver: Resolver::default(),
            copies,
            database_saves: DatabaseSaves::default(),
            borrowers: Vec::new(),
            last_rename: None,
            changed: None,
            may_have_new_turn: false,
            session: None,
        };
        Ok((monitor, Box::new(filter)))
    }

    fn has_room_for_command(&self) -> bool {
        let needed = (self.operations.all().len() as u64 + 1) * DESCRIPTORS_PER_COMMAND + SPARE_DESCRIPTORS;
        getrlimit(Resource::Nofile).current.is_none_or(|limit| needed < limit)
    }

    /// Answers calls for as long as they keep coming. They come in runs, and waiting on the listener alone is
    /// cheaper than a full round of the event loop.
    fn handle_burst(&mut self, front: &mut Front) {
        let start = Instant::now();
        while let Some(notification) = self.listener.get().and_then(Listener::receive) {
            self.handle(notification, front);
            let is_changing_files = self.changed >= Some(start);
            if !is_changing_files || start.elapsed() > BURST || !self.next_is_a_call() {
                return;
            }
        }
    }

    /// Waits briefly for another call. Returns false if none comes, or if one of an agent's shells has exited,
    /// which must be handled first.
    fn next_is_a_call(&self) -> bool {
        let Some(listener) = self.listener.get() else { return false };
        let sources = std::iter::once(listener.as_fd()).chain(self.running_shells().map(|(_, shell)| shell));
        let mut polled: Vec<PollFd<'_>> =
            sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        poll(&mut polled, Timespec::try_from(BURST).ok().as_ref()) == Ok(1)
            && polled[0].revents().contains(PollFlags::IN)
    }

    fn handle(&mut self, notification: Notification, front: &mut Front) {
        let caller = Caller { tid: notification.tid };
        let has_commands = self.operations.all().len() > 1;
        let operation = if has_commands { self.operations.of_tag(caller.tag()) } else { FIRST };
        self.await_rename(caller);
        self.operations.surroundings.in_flight.remove(caller.tid);
        let mut trap =
            Trap { notification, caller, operation, front, record_may_wait: false, stake: Stake::More };
        let reply = self.decide(&mut trap);
        if let Some((listener, reply)) = self.listener.get().zip(reply) {
            listener.reply(notification.id, reply);
        }
    }

    /// Waits until the last rename has happened. Another thread's call must not be judged before that, since it
    /// could delete a file that has just arrived under a name that looked empty.
    fn await_rename(&mut self, caller: Caller) {
        if let Some((tid, source, moved)) = self.last_rename.take().filter(|it| it.0 != caller.tid) {
            let is_there =
                || crate::disk::lstat(&source).ok().flatten().is_some_and(|it| it.is_same_inode(&moved));
            in_flight::wait_while(|| is_there() && self.operations.surroundings.in_flight.has(tid));
        }
    }

    /// Decides the reply to a call. Returns `None` if the reply must wait for a copy or for a database's dump.
    fn decide(&mut self, trap: &mut Trap<'_>) -> Option<Reply> {
        let Some(call) = calls::decode(&trap.notification) else {
            return Some(self.gap(trap, "runs on an architecture whose calls guard does not know"));
        };
        match call {
            Call::Remove(at, request) if at.fd == outer::MAGIC_FD => {
                return Some(self.answer_inner_guard(trap, request));
            }
            Call::Harmless => {}
            Call::Absent => return Some(Reply::Fail(libc::ENOSYS)),
            Call::ChangeView => self.resolver.views_differ = true,
            Call::ChangeCredentials => self.peers.forget(),
            Call::Landlock => self.peers.distrust_all(),
            Call::Exec { program, argv, envp } => {
                let reply = self.exec(trap, program, argv, envp);
                return self.database_saves.hold(trap, reply);
            }
            _ if self.is_borrower(trap.caller) => {}
            _ => {
                self.follow_turn();
                return self.change(trap, call);
            }
        }
        Some(Reply::Continue)
    }

    fn answer_inner_guard(&mut self, trap: &mut Trap<'_>, request: i32) -> Reply {
        if request == outer::BORROW_STORE {
            let is_guard =
                trap.caller.runs_same_program_as(Caller::supervisor()) && !self.job.sandbox.is_active;
            let (Some(borrower), true) = (trap.caller.pidfd(), is_guard) else {
                return Reply::Fail(libc::EACCES);
            };
            self.borrowers.push(borrower);
            self.may_have_new_turn = true;
            (0..self.operations.all().len()).for_each(|index| self.operations.checkpoint(index));
        }
        if !self.operations[trap.operation].is_open() {
            self.operations.open(trap.operation).or_log("begin an operation to name");
        }
        Reply::Return(outer::encode(&self.operations[trap.operation].id))
    }

    fn follow_turn(&mut self) {
        if self.may_have_new_turn {
            self.drop_ended_borrowers();
            self.may_have_new_turn = !self.borrowers.is_empty();
            self.operations.follow_turn();
        }
    }

    fn drop_ended_borrowers(&mut self) {
        self.borrowers.retain(|(_, pidfd)| wait_for(&[pidfd.as_fd()], Some(Duration::ZERO))[0].is_empty());
    }

    fn is_borrower(&mut self, caller: Caller) -> bool {
        self.drop_ended_borrowers();
        self.borrowers
            .iter()
            .any(|(pid, _)| Caller { tid: *pid }.proc(&format!("task/{}", caller.tid)).exists())
    }

    /// Shows a message at once, through the front process or, where that is not possible, on the caller's stderr.
    fn tell(&mut self, trap: &mut Trap<'_>, message: &str) {
        trap.front.warn(message);
        let under_agent = self.job.role == Role::Agent;
        // Nothing is written to the agent's own stderr, since that is its screen.
        if (under_agent || !trap.front.is_listening()) && !self.operations[trap.operation].is_agents() {
            trap.caller.tell(&format!("guard: {message}\n"));
        }
    }

    /// Shows a message unless the operation has shown it already, since a loop could repeat it a thousand times.
    fn tell_once(&mut self, trap: &mut Trap<'_>, message: &str) {
        let said = &mut self.operations[trap.operation].said;
        if said.len() < 20 && !said.iter().any(|earlier| earlier == message) {
            said.push(message.into());
            self.tell(trap, message);
        }
    }

    /// Handles a change that cannot be captured. It goes ahead and is reported, unless the profile is strict.
    fn gap(&mut self, trap: &mut Trap<'_>, why: &str) -> Reply {
        let what = format!("{} {why}", trap.caller.name());
        if self.job.config.profile == crate::config::Profile::Strict {
            self.tell_once(trap, &format!("refused a change that could not be undone: {what}"));
            return Reply::Fail(libc::EPERM);
        }
        if self.operations.open(trap.operation).map_or(true, |recorder| recorder.gap(&what)) {
            self.tell(trap, &format!("not captured, so it cannot be undone: {what}"));
        }
        Reply::Continue
    }

    fn retire_commands(&mut self) {
        if self.operations.retire() {
            self.tidy_if_due();
        }
    }

    /// Cleans the store up if that is due. An agent may run for days, so this cannot wait for its end.
    fn tidy_if_due(&self) {
        if retention::is_due(&self.store, self.job.config) {
            let (store, config) = (self.store.clone(), self.job.config.clone());
            let tidy = move || retention::tidy_unattended(&store, &config);
            std::thread::Builder::new().spawn(tidy).or_log("start a clean-up");
        }
    }

    /// Returns the pidfd of each shell that is still running, with the index of its operation.
    fn running_shells(&self) -> impl Iterator<Item = (usize, BorrowedFd<'_>)> {
        let running = self.operations.all().iter().enumerate().filter(|(_, live)| live.ended.is_none());
        running.filter_map(|(index, live)| Some((index, live.shell.as_ref()?.pidfd.as_fd())))
    }
}

impl Recording for Monitor<'_> {
    /// Opens the first operation. For an agent, that only proves that the store can be written.
    fn open(&mut self) -> Result<()> {
        if let (Role::Agent, Some(session)) = (self.job.role, &self.job.session) {
            self.session = self.store.turns().hold_session(session).or_log("hold the session");
        }
        self.operations.open(FIRST).map(drop).map_err(|error| self.store.unwritable(error))
    }

    /// Returns what to wait on, in this order: finished copies, closed files, the listener, and the shells.
    fn sources(&self) -> (Vec<BorrowedFd<'_>>, Option<Duration>) {
        let closings = self.operations.surroundings.closings();
        let mut sources = vec![self.copies.as_fd(), closings.unwrap_or(self.copies.as_fd())];
        if let Some(listener) = self.listener.get()
            && !self.has_hung_up
        {
            sources.push(listener.as_fd());
            sources.extend(self.running_shells().map(|(_, shell)| shell));
        }
        (sources, self.operations.patience())
    }

    fn serve(&mut self, ready: &[PollFlags], front: &mut Front) {
        let [copies, closings, rest @ ..] = ready else { return };
        let (calls, shells) = rest.split_first().unwrap_or((&PollFlags::ERR, &[]));
        // Exits are handled first, so that a command has ended before the agent's next step is seen.
        let exited = self.running_shells().zip(shells).filter(|(_, events)| !events.is_empty());
        let exited: Vec<usize> = exited.map(|((index, _), _)| index).collect();
        if !exited.is_empty() {
            for index in exited {
                self.operations[index].end(None);
                self.operations.checkpoint(index);
                self.close_database_call(index, front);
            }
            self.retire_commands();
        }
        if !closings.is_empty() && self.operations.surroundings.closings().is_some() {
            self.operations.surroundings.clear_closings();
            self.operations.tick_soon();
            self.operations.note_release();
        }
        if !copies.is_empty() {
            for notification in self.copies.collect(self.operations.all_mut()) {
                self.handle(notification, front);
            }
        }
        if calls.contains(PollFlags::IN) {
            self.handle_burst(front);
        }
        self.has_hung_up |= *calls == PollFlags::HUP;
        self.follow_turn();
        self.operations.look_after();
    }

    fn databases_saved(&mut self, front: &mut Front) {
        self.finish_database_save(front);
    }

    fn orphan_ended(&mut self) {
        self.retire_commands();
    }

    fn program_ended(&mut self, ending: Ending, alone: bool, front: &mut Front) -> (OperationId, Summary) {
        self.close_all_database_calls(front);
        let is_agent = self.operations[FIRST].is_agents();
        if !is_agent {
            self.operations[FIRST].end(Some(ending));
        }
        let id = self.operations[FIRST].id.clone();
        let summary = if alone {
            self.operations.close_alone(FIRST)
        } else if is_agent {
            self.operations.close(FIRST)
        } else {
            self.operations.checkpoint(FIRST);
            Ok(self.operations[FIRST]
                .open_recorder()
                .map(|recorder| recorder.summary_so_far())
                .unwrap_or_default())
        };
        if let Err(error) = &summary {
            front.warn(&format!("cannot finish the journal: {}", describe(error)));
        }
        if alone {
            self.finish();
        }
        (id, summary.unwrap_or_default())
    }

    fn finish(&mut self) {
        for index in 0..self.operations.all().len() {
            let live = &mut self.operations[index];
            if live.shell.is_some() && live.ended.is_none() {
                live.end(None);
            }
            self.operations.close_alone(index).or_log("close an operation");
        }
        self.operations.surroundings.let_go();
        self.session = None;
    }

    fn discard(&mut self) {
        self.operations.all_mut().iter_mut().for_each(RunningCommand::discard);
    }
}
