//! Defines what a verdict depends on besides the command and the configuration.

/// Which files guard saves while a command runs, and so what a rollback could bring back. It depends on the capture
/// mode, which is the way in which changes are recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// Every change of every program is saved, as syscall capture does.
    Everything,
    /// Every change in the workspace is saved, and elsewhere only the files that the preview names, as snapshot
    /// capture does.
    Workspace,
    /// Only the files that the preview names are saved, as static capture does.
    Named,
    /// Nothing records the command.
    Nothing,
}

/// The circumstances in which a command is judged: what will be saved, and which agent session it belongs to.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub coverage: Coverage,
    /// The id of the agent's session. The `balanced` profile lets a session destroy files that it has made itself.
    pub session: Option<&'a str>,
}

impl From<Coverage> for Context<'_> {
    /// Makes the context for a command that belongs to no session.
    fn from(coverage: Coverage) -> Self {
        Self { coverage, session: None }
    }
}
