//! Finds the processes that a program has started, on a system that reparents orphans to `init`. The program and those
//! descendants are the members of its tree.
//!
//! An orphan's parent says nothing about where it came from, so the program gets two marks that its descendants
//! inherit: an open file descriptor and an environment variable. Both are needed, since either can be lost. Python and
//! Node close the descriptor in their children, while `env -i` clears the variable and macOS hides it in its own
//! programs.
//!
//! A process with either mark is a member, and so is a child of a member. No weaker evidence counts, since guard may
//! kill the members.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::platform::posix::check;
use crate::platform::unix::os;
use crate::platform::{ProcessId, ProcessInfo, ProcessState};

/// The lowest number for the marking file descriptor. It avoids the low and round numbers that scripts use, and is
/// below the default limit of 256 on macOS.
const LOWEST_DESCRIPTOR: i32 = 137;

/// The file descriptor and the environment variable by which a program's descendants are recognised.
pub struct Marks {
    /// One end of a pipe that is never used. Holding it keeps the system from reusing the pipe's identity.
    descriptor: OwnedFd,
    /// The environment variable, as `NAME=1`. The name is unique, so a nested guard does not overwrite an outer guard's
    /// mark.
    variable: OsString,
}

impl Marks {
    /// Creates new marks, and makes `command` start with them.
    pub fn put_on(command: &mut Command) -> io::Result<Self> {
        let (pipe, _) = io::pipe()?;
        let descriptor =
            rustix::io::fcntl_dupfd_cloexec(&pipe, LOWEST_DESCRIPTOR).unwrap_or_else(|_| pipe.into());
        let number = descriptor.as_raw_fd();
        // SAFETY: the closure makes one system call, on a descriptor that stays open until the program has started.
        unsafe { command.pre_exec(move || check(libc::fcntl(number, libc::F_SETFD, 0)).map(drop)) };
        let name = format!("GUARD_JOB_{}_{:08X}", std::process::id(), fastrand::u32(..));
        command.env(&name, "1");
        Ok(Self { descriptor, variable: format!("{name}=1").into() })
    }

    /// Returns whether the process `pid` has either mark.
    fn are_on(&self, pid: u32) -> bool {
        let pipe_in = |pid| os::process::pipe_identity(pid, self.descriptor.as_raw_fd());
        pipe_in(pid).is_some_and(|pipe| pipe_in(std::process::id()) == Some(pipe))
            || os::process::variables(pid).is_some_and(|variables| variables.contains(&self.variable))
    }
}

/// Tracks which processes belong to a program's tree: the program itself and its descendants.
pub struct Members {
    program: ProcessId,
    marks: Marks,
    /// The members that [`Self::list`] last found. They are remembered so that a process without marks stays a member
    /// after its parent has died.
    known: Vec<ProcessId>,
}

impl Members {
    pub fn new(program: ProcessId, marks: Marks) -> Self {
        Self { program, marks, known: vec![program] }
    }

    /// Returns the processes of the tree that have not ended.
    pub fn list(&mut self) -> Vec<ProcessId> {
        let own = std::process::id();
        // This process's other children are excluded, since each holds the marking descriptor between its fork and its
        // exec.
        let may_be_member = |it: &ProcessInfo| {
            it.state != ProcessState::Ended
                && it.id.started >= self.program.started
                && it.id.pid != own
                && (it.parent != own || it.id == self.program)
        };
        let all = os::process::all().into_iter().filter_map(os::process::info).filter(may_be_member);
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            all.partition(|it| self.known.contains(&it.id) || self.marks.are_on(it.id.pid));
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.id.pid) {
            members.extend(others.extract_if(.., |other| other.parent == parent));
            next += 1;
        }
        self.known = members.into_iter().map(|member| member.id).collect();
        self.known.clone()
    }
}
