//! Tracks whether a script continues normally after a command, or jumps elsewhere.

/// Whether the next command runs, or is skipped by `break`, `continue`, `return` or `exit`.
///
/// The number in `Break` and `Continue` counts the loops that the jump still has to leave, as in `break 2`. The
/// simulation of cmd uses `Break` for `goto` instead, and the number is then the index of the target line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    Break(usize),
    Continue(usize),
    Return,
    Exit,
}
