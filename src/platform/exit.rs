//! guard's exit statuses.

/// How guard itself ends. [`Exit::code`] gives the exit status of each variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success,
    /// The subcommand ran and found a problem, such as a conflict, a damaged store or an invalid plan.
    Failure,
    /// `guard check` found that the policy would ask before running the command.
    Ask,
    /// `guard check` found that the policy would deny the command.
    Deny,
    TimedOut,
    GuardFailed,
    /// The command did not run: the policy denied it, the user declined it, or nobody was there to ask.
    Refused,
    /// The guarded command's own status.
    Code(u8),
    /// The guarded command died of this signal, and guard does the same.
    Signal(i32),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Failure => 1,
            Self::Ask => 3,
            Self::Deny => 4,
            Self::TimedOut => 124,
            Self::GuardFailed => 125,
            Self::Refused => 126,
            Self::Code(code) => code,
            Self::Signal(signal) => 128u8.saturating_add(u8::try_from(signal).unwrap_or(0)),
        }
    }
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Termination {
    Exited(u8),
    Signaled(i32),
}
