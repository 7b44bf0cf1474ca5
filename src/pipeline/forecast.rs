//! Predicts a command's changes and chooses how they will be recorded, which is its capture mode. The two go together,
//! because the mode depends on the prediction, and some modes need a more thorough prediction.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use crate::capture::{self, Capture, Mode};
use crate::disk::change::Change;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::preview::{self, Prediction, PreviewSetup};
use crate::sandbox::Sandbox;

/// The time allowed for a prediction when guard will save only the files that it lists.
pub const THOROUGH_BUDGET: Duration = Duration::from_secs(20);

/// Predicts the command's changes and chooses its capture mode. A prediction that ran out of time is repeated with more
/// time if guard could save only the predicted files. That is so under static capture, and under snapshot capture for
/// changes outside the workspace.
pub fn of(
    shell: &Path,
    command: &OsStr,
    setup: &PreviewSetup<'_>,
    sandbox: Option<&Sandbox>,
    wanted: Capture,
) -> Result<(Prediction, Mode)> {
    let prediction = preview::predict_in(shell, command, setup);
    let mode = capture_for(&prediction, setup.places, sandbox, wanted)?;
    let is_outside = |change: &Change| !change.path.starts_with(&setup.places.workspace);
    let saves_only_listed_files = match mode {
        Mode::Static(_) => true,
        Mode::Snapshot(_) => prediction.changes.iter().any(is_outside),
        Mode::Syscall | Mode::Joined => false,
    };
    if prediction.partial && saves_only_listed_files && setup.budget < THOROUGH_BUDGET {
        return of(shell, command, &PreviewSetup { budget: THOROUGH_BUDGET, ..*setup }, sandbox, wanted);
    }
    Ok((prediction, mode))
}

/// Chooses the capture mode for a program, taking into account the sandbox that it will run in.
pub fn capture_for(
    prediction: &Prediction,
    places: &Places,
    sandbox: Option<&Sandbox>,
    wanted: Capture,
) -> Result<Mode> {
    match (sandbox.and_then(Sandbox::why_no_syscall_capture), wanted) {
        (Some(why), Capture::Syscall) => {
            Err(Error::of(ErrorKind::Unsupported, format!("cannot use syscall capture: {why}"))
                .with_hint("leave out `--capture syscall`, or choose another sandbox"))
        }
        (Some(why), _) if capture::is_guarded() => Ok(Mode::Static(Some(why.to_owned()))),
        (Some(why), wanted) => capture::without_trap(wanted, why, places),
        (None, wanted) => capture::choose(wanted, prediction, places),
    }
}
