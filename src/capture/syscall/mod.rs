//! Syscall capture, which records a command on Linux by watching its system calls.
//!
//! A seccomp filter stops each call that changes a file. The supervisor saves what the call would destroy, and
//! then lets the kernel go on. In this folder, a *call* is a system call and the *caller* is the thread that makes
//! it.

mod admission;
mod caller;
mod changes;
mod cleared;
mod command;
mod contents;
mod copies;
mod databases;
mod entries;
mod exec;
mod failure;
mod filter;
mod host;
mod in_flight;
mod inner_guards;
mod kernel;
mod lookup;
mod open_files;
mod operations;
mod outcome;
mod resolve;
mod shortcuts;
mod state;
mod support;
mod trap;

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::caller::Caller;
use self::command::RunningCommand;
use self::copies::BackgroundCopies;
use self::exec::{ExecHandler, retire_commands, running_shells};
use self::inner_guards::InnerGuards;
use self::kernel::Kernel;
use self::operations::{FIRST, Operations};
use self::state::ChangeState;
use self::trap::{Settings, Trap};
use super::recording::{Filter, Front, Recording};
use super::request::CaptureRequest;
use super::{AgentBehavior, Role, SandboxSpec};
use crate::config::Config;
use crate::disk::Time;
use crate::error::{Context, OrLog, Result, describe};
use crate::platform::calls::{self, FileCall};
use crate::platform::outer;
use crate::platform::seccomp::{self, Listener, Notification, Reply};
use crate::policy::Tripwires;
use crate::store::{Begin, Ending, Involvement, Kind, OperationId, Store, Summary};

pub use support::why_unavailable;

/// The longest that the supervisor answers system calls back to back, before it turns to signals, finished copies and
/// time limits.
const BURST: Duration = Duration::from_millis(5);

/// The supervisor's side of syscall capture: it receives each trapped call, and passes it to the handler for its kind.
///
/// For a call that changes a file, `changes` finds the file, checks that the change is permitted, and has the caller's
/// operation save the old version. The caller is stopped until the reply, so the file is always saved first.
pub struct Monitor<'a> {
    settings: Settings<'a>,
    operations: Operations<Kernel>,
    changes: ChangeState,
    execs: ExecHandler,
    inner_guards: InnerGuards,
    /// Whether every process with the seccomp filter has ended. The filter's listener is then left out of `poll`, which
    /// would otherwise return at once.
    has_hung_up: bool,
    /// A lock that keeps the operations of the agent's session from expiring while the agent runs.
    session: Option<File>,
}

impl<'a> Monitor<'a> {
    /// Returns the monitor, and the filter that the thread which starts the program must install.
    pub fn new(
        request: CaptureRequest,
        sandbox: SandboxSpec,
        config: &'a Config,
        agent: Option<&'a dyn AgentBehavior>,
        store: Store,
    ) -> Result<(Self, Filter)> {
        let CaptureRequest { role, begin, announced, .. } = request;
        let session = begin.session.clone();
        let mut tripwires = Tripwires::with_announced(config, announced);
        if matches!(role, Role::Agent | Role::AgentHelper) {
            tripwires.mark_as_agents_own();
        }
        let kind = if role == Role::Agent { Kind::Edits } else { Kind::Exec };
        let mut first = RunningCommand::new(Begin { kind, at: Time::now(), ..begin }, tripwires);
        first.is_logged_anyway = matches!(role, Role::Command | Role::AgentShell);

        let listener = Arc::new(OnceLock::new());
        let (shared, program) = (Arc::clone(&listener), filter::program());
        let (installed, copies) = BackgroundCopies::new().context(|| "cannot start the supervisor")?;
        let filter = move || {
            // Setting the listener cannot fail, because this closure runs once and nothing else sets it.
            let _ = shared.set(seccomp::install(&program)?);
            installed.wake();
            Ok(())
        };
        let kernel = Kernel::new(&store, &config.places.workspace);
        let monitor = Self {
            operations: Operations::new(store.clone(), kernel, first),
            changes: ChangeState::new(copies, sandbox.is_active),
            execs: ExecHandler::default(),
            inner_guards: InnerGuards::default(),
            settings: Settings { config, role, agent, session, sandbox, store, listener },
            has_hung_up: false,
            session: None,
        };
        Ok((monitor, Box::new(filter)))
    }

    /// Answers system calls for as long as they keep coming. Programs make them in bursts, and waiting on the seccomp
    /// listener alone is cheaper than a full round of the event loop.
    fn handle_burst(&mut self, front: &mut Front) {
        let start = Instant::now();
        while let Some(notification) = self.settings.listener.get().and_then(Listener::receive) {
            self.handle(notification, front);
            let is_changing_files = self.changes.changed >= Some(start);
            if !is_changing_files || start.elapsed() > BURST || !self.next_is_a_call() {
                return;
            }
        }
    }

    /// Waits briefly for another system call. Returns false if none comes, or if the shell of one of an agent's
    /// commands has exited, since that exit must be handled first.
    fn next_is_a_call(&self) -> bool {
        let Some(listener) = self.settings.listener.get() else { return false };
        let sources =
            std::iter::once(listener.as_fd()).chain(running_shells(&self.operations).map(|(_, shell)| shell));
        let mut polled: Vec<PollFd<'_>> =
            sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        poll(&mut polled, Timespec::try_from(BURST).ok().as_ref()) == Ok(1)
            && polled[0].revents().contains(PollFlags::IN)
    }

    fn handle(&mut self, notification: Notification, front: &mut Front) {
        let reply = self.decide(notification, front);
        if let Some((listener, reply)) = self.settings.listener.get().zip(reply) {
            listener.reply(notification.id, reply);
        }
    }

    /// Decides the reply to a system call. Returns `None` if the reply must wait until a large file has been copied or
    /// a database dumped.
    fn decide(&mut self, notification: Notification, front: &mut Front) -> Option<Reply> {
        let caller = Caller { tid: notification.tid };
        let has_commands = self.operations.all().len() > 1;
        let operation = if has_commands { self.operations.of_tag(caller.tag()) } else { FIRST };
        self.changes.await_rename(caller, &mut self.operations.view.in_flight);
        self.operations.view.in_flight.remove(caller.tid);
        let trap = &mut Trap {
            notification,
            caller,
            operation,
            operations: &mut self.operations,
            settings: &self.settings,
            front,
            program: self.execs.program,
            may_delay_flush: false,
            involvement: Involvement::More,
        };
        let Some(call) = calls::decode(&notification) else {
            return Some(trap.gap("runs on an architecture whose calls guard does not know"));
        };
        match call {
            FileCall::Remove(at, request) if at.fd == outer::MAGIC_FD => {
                return Some(self.inner_guards.answer(trap, request));
            }
            FileCall::Harmless => {}
            FileCall::Absent => return Some(Reply::Fail(libc::ENOSYS)),
            FileCall::ChangeView => self.changes.resolver.views_differ = true,
            FileCall::ChangeCredentials => self.changes.same_credentials.forget(),
            FileCall::Landlock => self.changes.same_credentials.distrust_all(),
            FileCall::Exec { program, argv, envp } => {
                self.inner_guards.forget(caller);
                let reply = self.execs.handle(&mut self.changes, trap, program, argv, envp);
                return self.execs.database_saves.hold(trap, reply);
            }
            _ if self.inner_guards.may_write_store(caller) => {}
            _ => {
                self.inner_guards.follow_turn(trap.operations);
                return changes::change(&mut self.changes, trap, call);
            }
        }
        Some(Reply::Continue)
    }
}

impl Recording for Monitor<'_> {
    /// Begins the first operation. For an agent, which may never change a file itself, the operation serves to prove
    /// that the store can be written.
    fn open(&mut self) -> Result<()> {
        if let (Role::Agent, Some(session)) = (self.settings.role, &self.settings.session) {
            self.session = self.settings.store.turns().hold_session(session).or_log("hold the session");
        }
        self.operations.open(FIRST).map(drop).map_err(|error| self.settings.store.unwritable(error))
    }

    /// Returns the descriptors for the event loop to poll. In order, they signal a finished copy, the closing of a
    /// watched file, a trapped system call, and the exit of each running shell.
    fn sources(&self) -> (Vec<BorrowedFd<'_>>, Option<Duration>) {
        let close_events = self.operations.view.close_events();
        let mut sources =
            vec![self.changes.copies.as_fd(), close_events.unwrap_or(self.changes.copies.as_fd())];
        if let Some(listener) = self.settings.listener.get()
            && !self.has_hung_up
        {
            sources.push(listener.as_fd());
            sources.extend(running_shells(&self.operations).map(|(_, shell)| shell));
        }
        (sources, self.operations.time_until_due())
    }

    fn serve(&mut self, ready: &[PollFlags], front: &mut Front) {
        let [copies, close_events, rest @ ..] = ready else { return };
        let (calls, shells) = rest.split_first().unwrap_or((&PollFlags::ERR, &[]));
        // Shells' exits are handled first, so that a command is marked as ended before the agent's next step is
        // recorded.
        let exited = running_shells(&self.operations).zip(shells).filter(|(_, events)| !events.is_empty());
        let exited: Vec<usize> = exited.map(|((index, _), _)| index).collect();
        if !exited.is_empty() {
            for index in exited {
                self.operations[index].end(None);
                self.operations.observe_now(index);
                self.execs.database_saves.close_call(&mut self.operations[index], front);
            }
            retire_commands(&mut self.operations, &self.settings);
        }
        if !close_events.is_empty() && self.operations.view.close_events().is_some() {
            self.operations.view.clear_close_events();
            self.operations.tick_soon();
            self.operations.note_release();
        }
        if !copies.is_empty() {
            for notification in self.changes.copies.collect(self.operations.all_mut()) {
                self.handle(notification, front);
            }
        }
        if calls.contains(PollFlags::IN) {
            self.handle_burst(front);
        }
        self.has_hung_up |= *calls == PollFlags::HUP;
        self.inner_guards.follow_turn(&mut self.operations);
        self.operations.do_due_work();
    }

    fn databases_saved(&mut self, front: &mut Front) {
        for call in self.execs.database_saves.finish_one() {
            self.handle(call, front);
            self.execs.database_saves.close_if_unused(call.id, front);
        }
    }

    fn orphan_ended(&mut self) {
        retire_commands(&mut self.operations, &self.settings);
    }

    fn program_ended(
        &mut self,
        ending: Ending,
        is_last_process: bool,
        front: &mut Front,
    ) -> (OperationId, Summary) {
        for call in self.execs.database_saves.close_all(self.operations.all_mut(), front) {
            self.settings.listener.get().inspect(|listener| listener.reply(call.id, Reply::Continue));
        }
        let is_agent = self.operations[FIRST].is_agents_own_work();
        if !is_agent {
            self.operations[FIRST].end(Some(ending));
        }
        let id = self.operations[FIRST].id.clone();
        let summary = if is_last_process {
            self.operations.close_without_handover(FIRST)
        } else if is_agent {
            self.operations.close(FIRST)
        } else {
            self.operations.observe_now(FIRST);
            Ok(self.operations[FIRST]
                .open_recorder()
                .map(|recorder| recorder.summary_so_far())
                .unwrap_or_default())
        };
        if let Err(error) = &summary {
            front.warn(&format!("cannot finish the journal: {}", describe(error)));
        }
        if is_last_process {
            self.finish();
        }
        (id, summary.unwrap_or_default())
    }

    fn finish(&mut self) {
        for index in 0..self.operations.all().len() {
            let command = &mut self.operations[index];
            if command.shell.is_some() && command.ended.is_none() {
                command.end(None);
            }
            self.operations.close_without_handover(index).or_log("close an operation");
        }
        self.operations.view.release_workspace();
        self.session = None;
    }

    fn discard(&mut self) {
        self.operations.all_mut().iter_mut().for_each(RunningCommand::discard);
    }
}
