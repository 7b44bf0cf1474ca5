//! Records each line that a person types into a shell under `guard run` as an operation of its own.
//!
//! `guard run` sets the shell up to call the hidden subcommand `guard shell-line` when a line starts and ends.

use std::ffi::OsString;

use crate::agents::typed::{Marker, Startup};
use crate::capture::snapshot::Wait;
use crate::capture::{Ending, Mode};
use crate::config::Config;
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::store::SessionId;
use crate::ui::{output, progress};

pub fn run(marker: Marker) -> Result<Exit> {
    marker
        .record(Wait::Shown(Some(progress::snapshot_meter)))?
        .iter()
        .for_each(|warning| output::say(warning));
    Ok(Exit::Success)
}

/// Prepares to record each line of an interactive shell separately. Returns `None` if `argv` does not start an
/// interactive shell, if the shell will run in a sandbox, or if another guard process already records it.
pub fn set_up(
    argv: &[OsString],
    session: &SessionId,
    mode: &Mode,
    is_sandboxed: bool,
    config: &Config,
) -> Result<Option<Startup>> {
    if !Startup::is_wanted(argv) || *mode == Mode::Joined {
        return Ok(None);
    }
    if is_sandboxed {
        output::say("in a sandbox the lines that you type are recorded together, not one by one");
        return Ok(None);
    }
    Startup::new(argv, session, mode, config).map(Some)
}

/// Ends the recording of a shell. A failure is only reported, so that guard still exits with the shell's status.
pub fn finish(shell: Startup, config: &Config, ending: Ending) {
    match shell.finish(config, ending) {
        Ok(warnings) => warnings.iter().for_each(|warning| output::say(warning)),
        Err(error) => output::report_error(&error),
    }
}
