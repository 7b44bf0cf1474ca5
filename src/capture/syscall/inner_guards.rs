//! Answers the guards that run inside this one, such as a hook or a `guard rollback` that an agent starts.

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

/// The inner guards that have been allowed to write to the store. Their calls are let through unrecorded.
#[derive(Default)]
pub struct InnerGuards {
    /// Each such process, with a pidfd that tells when it is gone.
    borrowers: Vec<(i32, OwnedFd)>,
    /// Whether a hook has used the store since the agent's turn was last looked up.
    may_have_new_turn: bool,
}

impl InnerGuards {
    /// Tells an inner guard which operation it runs in, and lets it write to the store if it asks for that.
    pub fn answer(&mut self, trap: &mut Trap<'_>, request: i32) -> Reply {
        if request == outer::BORROW_STORE {
            let is_guard =
                trap.caller.runs_same_program_as(Caller::supervisor()) && !trap.settings.sandbox.is_active;
            let (Some(borrower), true) = (trap.caller.pidfd(), is_guard) else {
                return Reply::Fail(libc::EACCES);
            };
            self.borrowers.push(borrower);
            self.may_have_new_turn = true;
            (0..trap.operations.all().len()).for_each(|index| trap.operations.checkpoint(index));
        }
        if !trap.operations[trap.operation].is_open() {
            trap.operations.open(trap.operation).or_log("begin an operation to name");
        }
        Reply::Return(outer::encode(&trap.operations[trap.operation].id))
    }

    /// Looks the agent's turn up again, if a hook may have begun a new one.
    pub fn follow_turn(&mut self, operations: &mut Operations<Kernel>) {
        if self.may_have_new_turn {
            self.drop_ended_borrowers();
            self.may_have_new_turn = !self.borrowers.is_empty();
            operations.follow_turn();
        }
    }

    /// Takes the store away from a process that is about to become another program.
    pub fn forget(&mut self, caller: Caller) {
        self.borrowers.retain(|(pid, _)| *pid != caller.tid);
    }

    fn drop_ended_borrowers(&mut self) {
        self.borrowers.retain(|(_, pidfd)| wait_for(&[pidfd.as_fd()], Some(Duration::ZERO))[0].is_empty());
    }

    pub fn is_borrower(&mut self, caller: Caller) -> bool {
        self.drop_ended_borrowers();
        self.borrowers
            .iter()
            .any(|(pid, _)| Caller { tid: *pid }.proc(&format!("task/{}", caller.tid)).exists())
    }
}
