//! `guard run -- bash` and `guard run -- zsh`: records each line that a person types as an operation.
//!
//! The shell runs a *marker*, `guard shell-line`, before and after each line. The supervisor, the guard process that
//! traps the shell's system calls, reads the marker's arguments at `execve`. If there is no supervisor, the marker
//! takes snapshots itself.

mod marker;
mod startup;

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use marker::Marker;
pub use startup::Startup;

use crate::capture::{AgentBehavior, AgentDescription, Line};
use crate::disk::places::{Places, resolve};
use crate::store::SessionId;

/// Tells the code that records changes how a person's shell behaves: where each line begins and ends, and which files
/// are the shell's own.
pub struct PersonsShell<'a> {
    /// What guard knows about agents. The person may start an agent, whose state files must stay out of a rollback too.
    agents: &'a dyn AgentBehavior,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    session: SessionId,
    /// The shell's history files: `~/.bash_history`, `~/.zsh_history`, and each `$HISTFILE` that the shell has
    /// reported.
    histories: RefCell<Vec<PathBuf>>,
}

impl<'a> PersonsShell<'a> {
    pub fn new(agents: &'a dyn AgentBehavior, session: SessionId, places: &Places) -> Self {
        let usual = [".bash_history", ".zsh_history"].map(|name| places.home.join(name));
        Self { agents, session, histories: RefCell::new(usual.into()) }
    }
}

impl AgentBehavior for PersonsShell<'_> {
    fn describe(&self) -> AgentDescription {
        AgentDescription { typed_session: Some(self.session.clone()), ..self.agents.describe() }
    }

    /// Returns `None`. In a person's shell only `guard shell-line` begins an operation, and a nested `sh -c` does not.
    fn command_in(&self, _argv: &[OsString]) -> Option<OsString> {
        None
    }

    fn line_in(&self, argv: &[OsString]) -> Option<Line> {
        let marker = Marker::parse(argv).filter(|marker| marker.session == self.session)?;
        let mut histories = self.histories.borrow_mut();
        if marker.history.is_absolute() {
            // The history file may be a symlink. Its lock file then lies beside the link and not beside the target, so
            // both paths are noted.
            let beside = marker.history.parent().zip(marker.history.file_name());
            histories.extend(beside.map(|(folder, name)| resolve(folder).join(name)));
            histories.push(resolve(&marker.history));
            histories.sort();
            histories.dedup();
        }
        Some(marker.line)
    }

    fn is_shell_history(&self, path: &Path) -> bool {
        self.histories.borrow().iter().any(|history| belongs_to(history, path))
    }

    fn owns(&self, path: &Path) -> bool {
        let is_completion_cache =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".zcompdump"));
        self.is_shell_history(path) || is_completion_cache || self.agents.owns(path)
    }

    fn leads_to(&self, _path: &Path) -> bool {
        false
    }
}

/// Returns whether `path` is the file `history`, its lock, or a temporary copy of it.
fn belongs_to(history: &Path, path: &Path) -> bool {
    match path.as_os_str().as_encoded_bytes().strip_prefix(history.as_os_str().as_encoded_bytes()) {
        Some(b"" | b".LOCK" | b".new") => true,
        Some([b'-', pid @ .., b'.', b't', b'm', b'p']) => pid.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}
