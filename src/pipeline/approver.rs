//! The interface through which guard asks a person, or a program, for approval.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::assessment::Assessment;
use crate::policy::Reason;

/// An answer to "may this command run?".
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// Run the command.
    Yes,
    /// Do not run the command.
    No,
    /// Run the command, and store a narrow rule in the user's configuration that allows it from now on.
    Always,
    /// Check this edited command in place of the original.
    Edit(OsString),
    /// There is nobody to ask. guard does not run the command, and files a request for `guard approve`.
    Unavailable,
}

/// Answers guard's questions, for example by prompting a person. It is never asked to approve a command that the policy
/// allows or denies.
///
/// A closure from `&Assessment` to [`Approval`] is an approver.
pub trait Approver {
    /// Decides whether the command may run. guard asks again if the command would change more by the time of the
    /// answer than the approver was shown.
    fn approve(&mut self, assessment: &Assessment) -> Approval;

    /// Decides whether the running command may destroy `path`, which its preview did not list.
    ///
    /// The command waits for the answer. If that is `false`, as by default, the system call fails and `path` is kept.
    fn allow_destruction(&mut self, path: &Path, reason: &Reason) -> bool {
        let _ = (path, reason);
        false
    }

    /// Decides whether the running command may start `command`, which its preview did not show and whose effects cannot
    /// be undone.
    ///
    /// The running command waits for the answer. If that is `false`, as by default, `command` does not start.
    fn allow_program(&mut self, _command: &OsStr, _reason: &Reason) -> bool {
        false
    }

    /// Receives a warning as soon as it arises. Most warnings are also collected in
    /// [`Report::warnings`](crate::Report::warnings).
    fn warn(&mut self, message: &str) {
        let _ = message;
    }
}

impl<F: FnMut(&Assessment) -> Approval> Approver for F {
    fn approve(&mut self, assessment: &Assessment) -> Approval {
        self(assessment)
    }
}

/// Returns whether `--yes` or `AGENT_AUTO_CONFIRM=true` approves on the user's behalf.
pub fn auto_confirmed(yes_flag: bool) -> bool {
    yes_flag || std::env::var_os("AGENT_AUTO_CONFIRM").is_some_and(|value| value == "true")
}
