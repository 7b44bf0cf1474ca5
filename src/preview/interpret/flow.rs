//! Where a script goes on after a command.

/// Whether the next command runs, or `break`, `continue`, `return` or `exit` skips it.
///
/// The number in `Break` and `Continue` counts the loops that the jump still has to leave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    Break(usize),
    Continue(usize),
    Return,
    Exit,
}
