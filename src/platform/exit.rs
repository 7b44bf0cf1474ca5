//! guard's exit statuses.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success,
    /// The answer is no: a conflict, a damaged store, an invalid plan.
    Failure,
    /// `check` would ask.
    Ask,
    /// `check` would deny.
    Deny,
    TimedOut,
    GuardFailed,
    /// Denied by policy, declined by the user, or nobody was there to ask.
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
