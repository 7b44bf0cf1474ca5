//! Records each line that a person types as an operation. The shell itself carries the line's tag until the next
//! prompt, so that its own redirects count and everything that it starts inherits the tag.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::exec::PredictedCommand;
use super::{FIRST, Monitor, Trap};
use crate::capture::Line;
use crate::error::OrLog;

impl Monitor<'_> {
    /// Ends the last line's operation and begins the next. The caller is `guard shell-line`, which the shell waits
    /// for.
    pub(super) fn follow_line(&mut self, trap: &mut Trap<'_>, line: Line, cwd: PathBuf, env: &[OsString]) {
        let Some(shell) = self.program else { return };
        // Both processes lose their tag, since either would keep the last line's operation open.
        for process in [trap.caller, shell] {
            process.set_tag(0).or_log("take a line's tag off");
        }
        // Several lines that are pasted at once have no prompt between them, and so no status.
        let ending = if let Line::Ends(ending) = line { Some(ending) } else { None };
        let running = self.running_shells().next().map(|(index, _)| index);
        if let Some(index) = running {
            self.operations[index].end(ending);
            self.operations.checkpoint(index);
            self.close_database_call(index, trap.front);
        }
        self.retire_commands();
        trap.operation = FIRST;
        let Line::Starts(text) = line else { return };
        let marker = std::mem::replace(&mut trap.caller, shell);
        // A typed line runs even if it is denied. None of it is then announced, so each of its steps meets the
        // tripwires.
        if let Some(denial) =
            self.begin_command(trap, &PredictedCommand::new(text, cwd, env, self.job.config))
        {
            log::debug!("a typed line is denied by {}", denial.rule);
        }
        (trap.caller, trap.operation) = (marker, FIRST);
    }

    /// Returns whether the shell is writing its history file. It may do so in the middle of a line, which is not
    /// that line's doing.
    pub(super) fn is_shell_keeping_history(&self, trap: &Trap<'_>, path: &Path) -> bool {
        self.program.is_some_and(|shell| shell.tid == trap.caller.tid)
            && self.job.agent.is_some_and(|agent| agent.is_shell_history(path))
    }
}
