//! Implements `guard shell-line SESSION WORKSPACE start|end TEXT|STATUS HISTFILE`, which a person's shell runs before
//! and after each typed line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::capture::snapshot::{self, Call, End, Wait};
use crate::capture::{Ending, Line};
use crate::config::{Config, Overrides};
use crate::database::calls::{Caller, Task};
use crate::disk::places::{Places, project_of};
use crate::error::Result;
use crate::policy::{self, effects::Writes};
use crate::preview::{self, PreviewSetup};
use crate::store::{Begin, Kind, SessionId};

const SUBCOMMAND: &str = "shell-line";
/// The text that is recorded for a line that the shell keeps out of its history.
const UNKNOWN_TEXT: &str = ": a line that is kept out of the shell's history";

/// One call of `guard shell-line`, which says that a typed line starts or ends.
pub struct Marker {
    pub(super) session: SessionId,
    /// The folder to take snapshots of. It is empty if a supervisor records the shell. `guard shell-line` then does
    /// nothing, since the supervisor has already read its arguments at `execve`.
    workspace: PathBuf,
    pub(super) line: Line,
    /// The shell's history file, from `$HISTFILE`.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub(super) history: PathBuf,
}

impl Marker {
    /// Returns the first four words of each `guard shell-line` command for this shell. The shell's hooks add `start` or
    /// `end`, the line's text or exit status, and the history file.
    pub(super) fn first_words(guard: &Path, session: &SessionId, workspace: Option<&Path>) -> [OsString; 4] {
        [guard.into(), SUBCOMMAND.into(), session.as_str().into(), workspace.unwrap_or(Path::new("")).into()]
    }

    pub fn parse(argv: &[OsString]) -> Option<Self> {
        let [_, word, session, workspace, event, value, history] = argv else { return None };
        let line = match (word.to_str()?, event.to_str()?) {
            (SUBCOMMAND, "start") if value.is_empty() => Line::Starts(UNKNOWN_TEXT.into()),
            (SUBCOMMAND, "start") => Line::Starts(value.clone()),
            (SUBCOMMAND, "end") => Line::Ends(Ending::Exited(value.to_str()?.parse().ok()?)),
            _ => return None,
        };
        let session = session.to_str()?.into();
        Some(Self { session, workspace: workspace.into(), line, history: history.into() })
    }

    /// Starts or ends the recording of the typed line, by snapshots. Returns warnings for the person.
    pub fn record(self, wait: Wait) -> Result<Vec<String>> {
        if self.workspace.as_os_str().is_empty() {
            return Ok(Vec::new());
        }
        let config = self.config()?;
        let text = match self.line {
            Line::Starts(text) => text,
            Line::Ends(ending) => return end_line(&config, &self.session, Some(ending), wait),
        };
        // The previous line may still be open, since lines that are pasted at once have no prompt between them.
        let mut warnings = end_line(&config, &self.session, None, wait)?;
        let env: Vec<_> = std::env::vars_os().collect();
        let setup = PreviewSetup { places: &config.places, env: &env, budget: preview::QUICK_BUDGET };
        let prediction = preview::predict(&text, &setup);
        let begin =
            Begin { session: Some(self.session.clone()), ..Begin::new(Kind::Exec, text, &config.places) };
        let saving = policy::databases::may_write(&prediction).then(|| {
            let (key, begin) = (key_of(&self.session), Box::new(begin.clone()));
            Task::Open { key, begin, caller: Caller::CommandInRun }.start(&config)
        });
        let call = Call {
            writes: Writes::Anything,
            ..Call::of_command(key_of(&self.session), begin, &prediction, &config)
        };
        let opened = snapshot::open(&config, call, wait);
        warnings.extend(saving.into_iter().flat_map(|saving| saving.wait(None)));
        warnings.extend(opened?.warnings);
        Ok(warnings)
    }

    /// Loads the configuration. Its workspace is the git work tree around the shell's current folder, or else the
    /// folder that the shell started in.
    fn config(&self) -> Result<Config> {
        let cwd = Places::find(None).map_or_else(|_| self.workspace.clone(), |places| places.cwd);
        // The workspace may have been deleted.
        let folder =
            [&cwd, &self.workspace].into_iter().find(|it| it.is_dir()).map_or(Path::new("/"), |it| it);
        let mut config = Config::load_for_recovery(&Overrides::default(), Some(folder))?;
        config.places.workspace = project_of(&cwd, &config.places.home).unwrap_or(&self.workspace).into();
        Ok(config)
    }
}

/// Ends the recording of the session's current line, if there is one. Returns warnings for the person.
pub(super) fn end_line(
    config: &Config,
    session: &SessionId,
    ending: Option<Ending>,
    wait: Wait,
) -> Result<Vec<String>> {
    let closed = snapshot::close(config, &key_of(session), End { ending, ..End::default() }, wait)?;
    let snapshot::Closed { id, gaps, .. } = closed.unwrap_or_default();
    let task = Task::Close { key: key_of(session), operation: Some(id).filter(|id| !id.is_empty()) };
    Ok([gaps, task.start(config).wait(None)].concat())
}

/// Returns the key under which the session's current line is recorded. A shell runs one line at a time.
fn key_of(session: &SessionId) -> String {
    format!("line {session}")
}
