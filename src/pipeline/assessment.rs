//! The verdict and the prediction that guard has for a command before it runs.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use crate::capture::Mode;
use crate::disk::change::{Change, ChangeKind};
use crate::disk::places::Places;
use crate::policy::{Decision, Reason, Risk, Verdict};
use crate::preview::{self, Action, Prediction};
use crate::text::escape::escape;

/// The time limit for counting the files in the folders that a command would change, since a person waits meanwhile.
const MEASURE_BUDGET: Duration = Duration::from_millis(500);
/// A warning names at most this many parts of a command that cannot be undone.
const MOST_UNCOVERED_PARTS: usize = 8;

/// The verdict on a command, and the changes predicted for it.
#[derive(Debug, Clone)]
pub struct Assessment {
    pub(crate) command: OsString,
    pub(crate) stated_reason: Option<String>,
    pub(crate) prediction: Prediction,
    pub(crate) decision: Decision,
    /// How the command's changes will be recorded. It is `None` if a custom back end runs the command, since guard then
    /// records nothing.
    pub(crate) mode: Option<Mode>,
    pub(crate) places: Places,
}

impl Assessment {
    /// Returns the command's text. It may hold control characters, so escape it before you print it to a terminal.
    pub fn command(&self) -> &OsStr {
        &self.command
    }

    /// Returns the reason that came with the request. It is the model's claim, which guard has not checked.
    pub fn stated_reason(&self) -> Option<&str> {
        self.stated_reason.as_deref()
    }

    /// Returns the policy's verdict: allow, ask or deny.
    pub fn verdict(&self) -> Verdict {
        self.decision.verdict
    }

    /// Returns the command's risk, which is the higher of guard's rating and the one that the request claims.
    pub fn risk(&self) -> Risk {
        self.decision.risk
    }

    /// Returns the reasons for the verdict, with the most serious first.
    pub fn reasons(&self) -> &[Reason] {
        &self.decision.reasons
    }

    /// Returns the changes that the command is predicted to make to files.
    pub fn changes(&self) -> &[Change] {
        &self.prediction.changes
    }

    /// Returns whether the command may change more than [`changes`](Self::changes) lists.
    pub fn is_partial(&self) -> bool {
        let Prediction { parse_error, actions, partial, .. } = &self.prediction;
        *partial
            || parse_error.is_some()
            || actions
                .iter()
                .any(|action| !action.unknown.is_empty() || !(action.understood || action.argv.is_empty()))
    }

    /// Counts the files and bytes in the folders that would change. That needs a walk of each folder, so it is
    /// done only when someone will read the result.
    pub(crate) fn measure(&mut self) {
        preview::measure(&mut self.prediction.changes, MEASURE_BUDGET);
    }

    /// Adds a reason, and raises the verdict from allow to ask. A deny stays a deny.
    pub(crate) fn require_approval(&mut self, rule: &str, message: &str, undoable: bool) {
        self.decision.verdict = self.decision.verdict.max(Verdict::Ask);
        self.decision.reasons.push(Reason {
            rule: rule.into(),
            message: message.into(),
            safer: None,
            undoable,
        });
    }

    /// Removes the paths that a sandbox hides from the changes and the reasons. The prediction reads the disk from
    /// outside the sandbox, so it could otherwise reveal their names.
    pub(crate) fn redact_hidden(&mut self, is_hidden: impl Fn(&Path) -> bool) {
        let typed = self.command.to_string_lossy();
        let mut has_found_hidden_name = false;
        let mut hides = |path: &Path| {
            let hidden = is_hidden(path);
            let is_typed = || path.file_name().is_none_or(|name| typed.contains(&*name.to_string_lossy()));
            has_found_hidden_name |= hidden && !is_typed();
            hidden
        };
        let mut is_visible = |change: &Change| !change.paths().any(|path| hides(path));
        self.prediction.changes.retain(&mut is_visible);
        let is_from_hidden_script =
            |action: &Action| action.script.as_deref().is_some_and(|it| it.is_absolute() && is_hidden(it));
        let has_read_hidden_script = self.prediction.actions.iter().any(is_from_hidden_script);
        self.prediction.actions.iter_mut().for_each(|action| action.changes.retain(&mut is_visible));
        for action in &self.prediction.actions {
            let cwd = action.cwd.as_ref().unwrap_or(&self.places.cwd);
            action.argv.iter().for_each(|arg| _ = hides(&cwd.join(&arg.text)));
        }
        if !has_found_hidden_name && !has_read_hidden_script {
            return;
        }
        // A reason quotes the command with its globs expanded, which could name hidden files.
        for reason in &mut self.decision.reasons {
            reason.message =
                format!("rule {} applies; the details would name files that the sandbox hides", reason.rule);
        }
    }

    /// Returns whether this assessment has another command or folder, a higher risk or more changes than `approved`,
    /// which the user agreed to earlier. The user must then be asked again.
    pub(crate) fn exceeds(&self, approved: &Self) -> bool {
        self.command != approved.command
            || self.places.cwd != approved.places.cwd
            || self.risk() > approved.risk()
            // A prediction that ran out of time stops at a different point on each try, so it cannot be compared. The
            // user was warned that the list was partial.
            || (!approved.prediction.partial && has_grown(approved.changes(), self.changes()))
    }

    /// Describes the parts of the command whose changes are not predicted, such as "what `make` changes". Static
    /// capture saves only the predicted files, so it cannot undo these parts.
    pub(crate) fn uncovered(&self) -> Vec<String> {
        let mut parts = Vec::new();
        if self.prediction.parse_error.is_some() {
            parts.push("any of this command".to_owned());
        }
        if self.prediction.partial {
            parts.push("changes to files that the preview had no time to list".to_owned());
        }
        for action in &self.prediction.actions {
            let program = action.argv.first().filter(|_| !action.understood && action.unknown.is_empty());
            let program = program.map(|name| format!("what `{}` changes", escape(&name.text)));
            for part in action.unknown.iter().cloned().chain(program) {
                if parts.len() < MOST_UNCOVERED_PARTS && !parts.contains(&part) {
                    parts.push(part);
                }
            }
        }
        parts
    }
}

/// Returns whether the changes `now` go beyond those `before`: they include a new change, or destroy a folder that has
/// gained files.
pub fn has_grown(before: &[Change], now: &[Change]) -> bool {
    let known: HashMap<(&Path, ChangeKind), &Change> =
        before.iter().map(|change| ((change.path.as_path(), change.kind), change)).collect();
    now.iter().any(|change| match known.get(&(change.path.as_path(), change.kind)) {
        None => true,
        Some(old) => {
            let gained =
                old.size.zip(change.size).is_some_and(|(old, new)| !old.partial && new.files > old.files);
            old.from != change.from || old.is_dir != change.is_dir || (change.destroys() && gained)
        }
    })
}
