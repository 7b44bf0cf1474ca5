//! The interface through which guard asks a person, or a program, for approval.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::assessment::Assessment;
use crate::policy::Reason;

/// An answer to "may this command run?".
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// Run it.
    Yes,
    /// Do not run it.
    No,
    /// Run it, and store a narrow rule in the user's configuration that allows it from now on.
    Always,
    /// Check this command instead.
    Edit(OsString),
    /// There is nobody to ask. guard files a request for `guard approve`.
    Unavailable,
}

/// Answers guard's questions. It is never asked about a command that policy allows or denies.
///
/// A closure from `&Assessment` to [`Approval`] is an approver.
pub trait Approver {
    /// Decides whether the command may run. guard asks again if the command would change more by the time of the
    /// answer than the approver was shown.
    fn approve(&mut self, assessment: &Assessment) -> Approval;

    /// A tripwire: the running command is about to destroy `path`, which its preview did not announce.
    /// It waits for the answer, and the call fails unless that is true.
    fn allow_destruction(&mut self, path: &Path, reason: &Reason) -> bool {
        let _ = (path, reason);
        false
    }

    /// A tripwire: the running command is about to start `command`, which no rollback reaches and which its
    /// preview did not show. It waits for the answer, and does not start unless that is true.
    fn allow_program(&mut self, _command: &OsStr, _reason: &Reason) -> bool {
        false
    }

    /// Something that the user should know at once. It is in [`Report::warnings`](crate::Report) too.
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
