//! Answers the guard processes that run under this supervisor, such as a hook or a `guard rollback` that an agent
//! starts.

use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use super::caller::Caller;
use super::kernel::Kernel;
use super::operations::Operations;
use super::trap::Trap;
use crate::capture::wait_for;
use crate::error::OrLog;
use crate::platform::outer;
use crate::platform::seccomp::Reply;

/// The guard processes under this supervisor that have been allowed to write to the store. Their system calls are let
/// through unrecorded.
#[derive(Default)]
pub struct InnerGuards {
    /// The id of each process that may write to the store, with a pidfd that tells when the process has exited.
    store_writers: Vec<(i32, OwnedFd)>,
    /// Whether a hook has used the store since the last check, and so may have reported a new prompt.
    may_have_new_turn: bool,
}

impl InnerGuards {
    /// Tells a guard process under this supervisor which operation it runs in, and lets it write to the store if it
    /// asks for that.
    pub fn answer(&mut self, trap: &mut Trap<'_>, request: i32) -> Reply {
        if request == outer::BORROW_STORE {
            let is_guard =
                trap.caller.runs_same_program_as(Caller::supervisor()) && !trap.settings.sandbox.is_active;
            let (Some(writer), true) = (trap.caller.pidfd(), is_guard) else {
                return Reply::Fail(libc::EACCES);
            };
            self.store_writers.push(writer);
            self.may_have_new_turn = true;
            (0..trap.operations.all().len()).for_each(|index| trap.operations.observe_now(index));
        }
        if !trap.operations[trap.operation].is_open() {
            trap.operations.open(trap.operation).or_log("begin an operation to name");
        }
        Reply::Return(outer::encode(&trap.operations[trap.operation].id))
    }

    /// Closes the agent's operation if a hook has reported a new prompt since the last check.
    pub fn follow_turn(&mut self, operations: &mut Operations<Kernel>) {
        if self.may_have_new_turn {
            self.drop_ended_writers();
            self.may_have_new_turn = !self.store_writers.is_empty();
            operations.follow_turn();
        }
    }

    /// Withdraws the right to write to the store from a process that is about to `execve` another program.
    pub fn forget(&mut self, caller: Caller) {
        self.store_writers.retain(|(pid, _)| *pid != caller.tid);
    }

    fn drop_ended_writers(&mut self) {
        self.store_writers
            .retain(|(_, pidfd)| wait_for(&[pidfd.as_fd()], Some(Duration::ZERO))[0].is_empty());
    }

    pub fn may_write_store(&mut self, caller: Caller) -> bool {
        self.drop_ended_writers();
        self.store_writers
            .iter()
            .any(|(pid, _)| Caller { tid: *pid }.proc(&format!("task/{}", caller.tid)).exists())
    }
}
