//! The result of `exec --dry-run`, and the JSON report on it.

use serde_json::{Value, json};

use super::assessment::Assessment;
use super::output::{self, Stream};
use super::report::{Report, Status};
use crate::disk::change::Change;
use crate::dry_run;
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::policy::Verdict;

/// The result of `exec --dry-run`: the verdict and the prediction, and the exact changes if the command could run
/// on overlays.
pub struct DryRun {
    pub assessment: Assessment,
    /// What the command did on throwaway overlay filesystems, or why it could not be run there.
    pub exact: Result<dry_run::DryRun>,
    /// Whether the command's output and diffs may be shown. They are withheld if they could reveal something that
    /// needs the user's approval, such as credentials.
    pub shows_content: bool,
    pub(super) max_output_length: usize,
}

impl DryRun {
    pub fn changes(&self) -> &[Change] {
        self.exact.as_ref().map_or(self.assessment.changes(), |run| &run.changes)
    }

    /// Returns guard's exit status, which is success if the changes were listed, whatever the command's own status
    /// was.
    pub fn exit(&self) -> Exit {
        match &self.exact {
            _ if self.assessment.verdict() == Verdict::Deny => Exit::Refused,
            Ok(run) if run.exit_code.is_none() => Exit::TimedOut,
            _ => Exit::Success,
        }
    }

    /// Returns what the command printed in the dry run: stdout, then stderr.
    pub fn output(&self) -> [output::DisplayedStream; 2] {
        let Some(run) = self.exact.as_ref().ok().filter(|_| self.shows_content) else {
            return Default::default();
        };
        output::show(
            Stream::whole(run.stdout.clone()),
            Stream::whole(run.stderr.clone()),
            self.max_output_length,
        )
    }

    /// Lists the reasons why the real run could differ, and what the dry run leaves out.
    pub fn caveats(&self) -> Vec<String> {
        let Ok(run) = &self.exact else { return Vec::new() };
        let mut caveats = run.caveats.clone();
        if run.exit_code.is_none() {
            caveats.push("the command timed out, so it may change more".into());
        }
        if !self.shows_content {
            caveats.push(
                "output and diffs are left out, since the command needs approval; `--yes` shows them".into(),
            );
        }
        caveats
    }

    pub fn to_json(&self) -> Value {
        let status = match &self.exact {
            Ok(run) => run.exit_code.map_or(Status::TimedOut, Status::Exited),
            Err(_) => Status::Denied,
        };
        let mut report = Report::new(self.assessment.clone(), status);
        report.set_output(self.output());
        report.predicted_changes.clear();
        report.changes = self.changes().to_vec();
        report.warnings = self.caveats();
        if self.exit() == Exit::Refused {
            report.explain_refusal();
        }
        let mut object = report.to_json();
        object["dry_run"] = json!(if self.exact.is_ok() { "exact" } else { "predicted" });
        object["exact"] = json!(self.exact.is_ok());
        if let (Err(why), Exit::Success) = (&self.exact, self.exit()) {
            object["status"] = json!("predicted");
            object["exit_code"] = Value::Null;
            object["partial"] = json!(self.assessment.is_partial());
            object["message"] = json!(format!("The changes are predicted from the command's text: {why}."));
        }
        object
    }
}
