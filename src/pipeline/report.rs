//! The report on a command that ran or was refused, for programs and models to read.

use std::ffi::OsString;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::assessment::Assessment;
use super::output::DisplayedStream;
use crate::capture::Mode;
use crate::disk::change::Change;
use crate::error::Error;
use crate::platform::exit::Exit;
use crate::platform::signals;
use crate::policy::{Reason, Risk, Verdict};
use crate::store::{Ending, Summary};
use crate::text::escape::for_json;
use crate::text::words;

/// A command that deletes at least this many bytes may be meant to free space, so it gets a warning that the trash
/// still holds them.
const MUCH_SPACE: u64 = 100 << 20;
/// The message about a refusal gives at most this many reasons.
const MOST_REASONS: usize = 3;

/// How a request ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The command ran, and exited with this code.
    Exited(u8),
    /// The command ran, and this signal ended it.
    Signaled(i32),
    /// The command ran longer than its time limit, and was ended with every process that it started.
    TimedOut,
    /// The caller cancelled the command.
    Cancelled,
    /// The policy denies the command, so it did not run.
    Denied,
    /// The approver said no, so the command did not run.
    Declined,
    /// The command needs approval and there was nobody to ask, so it did not run.
    NeedsApproval,
}

impl Status {
    pub(crate) fn of(ending: Ending) -> Self {
        match ending {
            Ending::Exited(code) => Self::Exited(code),
            Ending::Signaled(signal) => Self::Signaled(signal),
            Ending::TimedOut => Self::TimedOut,
            Ending::Cancelled => Self::Cancelled,
        }
    }

    pub(crate) fn exit(&self) -> Exit {
        match self {
            Self::Exited(code) => Exit::Code(*code),
            Self::Signaled(signal) => Exit::Signal(*signal),
            Self::TimedOut => Exit::TimedOut,
            Self::Cancelled => Exit::Signal(signals::INTERRUPT),
            Self::Denied | Self::Declined | Self::NeedsApproval => Exit::Refused,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Exited(_) => "exited",
            Self::Signaled(_) => "signaled",
            Self::TimedOut => "timed_out",
            Self::Cancelled => "cancelled",
            Self::Denied => "denied",
            Self::Declined => "declined",
            Self::NeedsApproval => "needs_approval",
        }
    }
}

/// The report on a command that ran or was refused. It serializes to the object that `guard exec --json` prints.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// The id to pass to [`Guard::rollback`](crate::Guard::rollback). It is `None` if nothing ran, or if guard did not
    /// record the command.
    pub id: Option<String>,
    /// The command, after any edit by the approver.
    pub command: OsString,
    /// How the command ended, or why it did not run.
    pub status: Status,
    /// The policy's verdict.
    pub verdict: Verdict,
    /// The command's risk, which is the higher of guard's rating and the one that the request claims.
    pub risk: Risk,
    /// The reasons for the verdict.
    pub reasons: Vec<Reason>,
    /// The command's stdout as plain text, with escape codes stripped and binary data summarised.
    pub stdout: String,
    /// The command's stderr as plain text, with escape codes stripped and binary data summarised.
    pub stderr: String,
    /// How many bytes the command wrote to stdout, before any shortening.
    pub stdout_bytes: u64,
    /// How many bytes the command wrote to stderr, before any shortening.
    pub stderr_bytes: u64,
    /// Whether `stdout` or `stderr` was shortened.
    pub truncated: bool,
    /// The changes that the command made.
    pub changes: Vec<Change>,
    /// What a refused command was predicted to change.
    pub predicted_changes: Vec<Change>,
    /// Why the command was refused or stopped, and what to do instead, in words for a model.
    pub message: Option<String>,
    /// The id to pass to `guard approve`, if the status is [`Status::NeedsApproval`].
    pub approval_id: Option<String>,
    /// Warnings about refused system calls, uncaptured changes, withheld variables, and space that the trash still
    /// holds.
    pub warnings: Vec<String>,
    pub(crate) mode: Option<Mode>,
    pub(crate) summary: Summary,
    /// Whether the command as typed was predicted to delete or overwrite something. That holds for `rm a`, but not for
    /// `sh tidy.sh`, whose deletions are inside a script.
    pub(crate) destroys_by_name: bool,
}

impl Report {
    pub(super) fn new(assessment: Assessment, status: Status) -> Self {
        let refused = status.exit() == Exit::Refused;
        let Assessment { command, decision, prediction, mode, .. } = assessment;
        Self {
            id: None,
            destroys_by_name: prediction.changes.iter().any(Change::destroys),
            command,
            status,
            verdict: decision.verdict,
            risk: decision.risk,
            reasons: decision.reasons,
            stdout: String::new(),
            stderr: String::new(),
            stdout_bytes: 0,
            stderr_bytes: 0,
            truncated: false,
            changes: Vec::new(),
            predicted_changes: if refused { prediction.changes } else { Vec::new() },
            message: None,
            approval_id: None,
            warnings: Vec::new(),
            mode,
            summary: Summary::default(),
        }
    }

    /// Returns the status that `guard exec` would exit with. That is the command's own, or 128 plus the signal that
    /// ended it, or 124 after a timeout, or 126 if it was refused.
    pub fn exit_code(&self) -> u8 {
        self.status.exit().code()
    }

    /// Returns whether the command ran and exited with 0.
    pub fn succeeded(&self) -> bool {
        self.status == Status::Exited(0)
    }

    /// Returns the warning that the trash still holds what the command deleted. If another guard process recorded the
    /// command, there is no warning, because that process gives it.
    pub(crate) fn held_space(&self) -> Option<String> {
        match self.mode {
            Some(Mode::Joined) => None,
            _ if self.destroys_by_name => held_space(&self.summary),
            _ => held_space_unless_rebuild(&self.summary),
        }
    }

    pub(super) fn set_output(&mut self, [stdout, stderr]: [DisplayedStream; 2]) {
        self.truncated = stdout.truncated || stderr.truncated;
        (self.stdout, self.stdout_bytes) = (stdout.text, stdout.length);
        (self.stderr, self.stderr_bytes) = (stderr.text, stderr.length);
    }

    pub(super) fn explain_refusal(&mut self) {
        self.message =
            Some(refusal_message("command", &self.status, &self.reasons, self.approval_id.as_deref()));
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut object = base_json(self.status.name(), Some(self.exit_code()));
        let mut set = |key: &str, value: Value| drop(object.insert(key.into(), value));
        set("id", json!(self.id.as_deref().unwrap_or_default()));
        set("verdict", json!(self.verdict));
        set("stdout", json!(self.stdout));
        set("stderr", json!(self.stderr));
        set("truncated", json!(self.truncated));
        set("changes", json!(self.changes));
        set("stdout_bytes", json!(self.stdout_bytes));
        set("stderr_bytes", json!(self.stderr_bytes));
        set("command", json!(for_json(crate::text::secrets::mask(&self.command))));
        set("risk", json!(self.risk));
        set("reasons", json!(self.reasons));
        if self.id.is_some() {
            set("capture", json!(self.mode.as_ref().map(Mode::name)));
        }
        if !self.predicted_changes.is_empty() {
            set("predicted_changes", json!(self.predicted_changes));
        }
        if let Some(message) = &self.message {
            set("message", json!(message));
        }
        if let Some(id) = &self.approval_id {
            set("approval_id", json!(id));
        }
        if !self.warnings.is_empty() {
            set("warnings", json!(self.warnings));
        }
        object.into()
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

/// Returns a warning that the trash still holds the deleted bytes, for a user who may have meant to free space. There
/// is no warning if only a little was deleted.
pub fn held_space(summary: &Summary) -> Option<String> {
    let amount = match summary {
        Summary { deleted_trees: 1.., .. } => "the space".into(),
        Summary { saved_bytes: MUCH_SPACE.., .. } => words::bytes(summary.saved_bytes),
        _ => return None,
    };
    Some(format!("the trash holds {amount} until `guard trash empty`"))
}

/// Returns the warning that the trash still holds the deleted bytes, unless the command looks like a build replacing
/// its own output. A command that mostly deleted files, such as `make clean`, does get the warning.
pub fn held_space_unless_rebuild(summary: &Summary) -> Option<String> {
    let is_rebuild = is_routine(summary) && summary.deleted <= summary.created + summary.modified;
    if is_rebuild { None } else { held_space(summary) }
}

/// Returns whether everything that an operation destroyed was in `.git`, caches or build output.
pub fn is_routine(summary: &Summary) -> bool {
    summary.deleted + summary.modified <= summary.routine
}

/// Returns the JSON fields that every report has, with the values for a command that did not run.
pub fn base_json(status: &str, exit_code: Option<u8>) -> Map<String, Value> {
    let fields = [
        ("id", json!("")),
        ("status", json!(status)),
        ("verdict", Value::Null),
        ("exit_code", json!(exit_code)),
        ("stdout", json!("")),
        ("stderr", json!("")),
        ("truncated", json!(false)),
        ("changes", json!([])),
    ];
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// Describes a failure of guard itself as JSON in the shape of a report.
pub fn error_json(error: &Error) -> Value {
    let mut object = base_json("error", Some(Exit::GuardFailed.code()));
    object.insert("message".into(), json!(error.to_string()));
    object.extend(error.hint().map(|hint| ("hint".to_owned(), json!(hint))));
    object.into()
}

/// Returns the message that tells a model why its request was refused, and what to do instead. `thing` is the noun for
/// what was refused, such as "command".
pub fn refusal_message(
    thing: &str,
    status: &Status,
    reasons: &[Reason],
    approval_id: Option<&str>,
) -> String {
    let (what, advice) = match (status, approval_id) {
        (Status::Denied, _) => (
            format!("guard's policy denies this {thing}"),
            "Do not try to reach the same effect another way. If it is needed, ask the user to do it.".into(),
        ),
        (Status::Declined, _) => {
            (format!("the user declined this {thing}"), "Do not retry it. Ask the user what to do instead.".into())
        }
        (_, id) => (
            format!("this {thing} needs a person's approval"),
            id.map_or("Ask the user to run it.".into(), |id| {
                format!("Ask the user to run `guard approve {id}` in their own terminal, then send the same {thing} again.")
            }),
        ),
    };
    let mut message = format!("Not run: {what}.");
    for reason in reasons.iter().take(MOST_REASONS) {
        message += &format!(" Reason: {}", sentence(&reason.message));
        if let Some(safer) = &reason.safer {
            message += &format!(" Safer: {}", sentence(safer));
        }
    }
    format!("{message} {advice}")
}

fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}
