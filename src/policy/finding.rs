//! Defines a [`Finding`], which is one rule's verdict on one action, and quotes actions for its message.

use super::rules::Level;
use super::{Reason, Risk, Verdict};
use crate::disk::change::ChangeKind;
use crate::disk::places::Places;
use crate::preview::Action;
use crate::text::escape::{escape, for_json};

/// A message quotes about this many characters of a command.
const QUOTED: usize = 60;

/// One rule's verdict on one action. The strictest findings of a command make up its decision.
pub struct Finding {
    /// The index of the action in the prediction, or `None` if the finding is about the whole command.
    pub action: Option<usize>,
    /// The level of the built-in rule that matched. It is `None` for a finding from the user's lists, the profile or
    /// the capture mode.
    pub level: Option<Level>,
    pub verdict: Verdict,
    pub risk: Risk,
    pub reason: Reason,
}

impl Finding {
    pub fn new(verdict: Verdict, risk: Risk, rule: &str, message: String, undoable: bool) -> Self {
        Self {
            action: None,
            level: None,
            verdict,
            risk,
            reason: Reason { rule: rule.into(), message, safer: None, undoable },
        }
    }

    pub fn safer(mut self, safer: &str) -> Self {
        self.reason.safer = Some(safer.into());
        self
    }

    /// Changes the verdict to allow, and appends the sentence `because` to the message.
    pub fn allow(&mut self, because: &str) {
        self.verdict = Verdict::Allow;
        self.reason.safer = None;
        self.reason.message = format!("{} {because}", self.reason.message);
    }
}

/// Returns the action in backticks, as the subject of a message.
pub fn subject(action: &Action, places: &Places) -> String {
    format!("`{}`", quoted(action, places, QUOTED))
}

/// Returns the action as one line of shell, cut to about `width` characters.
pub fn quoted(action: &Action, places: &Places, width: usize) -> String {
    let elevated = action.wrappers.iter().filter(|wrapper| *wrapper == "sudo" || *wrapper == "doas").cloned();
    let args = action.argv.iter().map(|arg| {
        let text = for_json(&arg.text);
        let is_plain =
            !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || "'\"$`;&|<>()\\".contains(c));
        if is_plain || !arg.known { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
    });
    let files = action.redirects_to.iter().filter(|path| !path.ends_with("dev/null"));
    let redirects = files.map(|path| {
        let appends =
            action.changes.iter().any(|change| change.path == *path && change.kind == ChangeKind::Append);
        format!("{} {}", if appends { ">>" } else { ">" }, places.show(path))
    });
    let restated = || elevated.chain(args).chain(redirects).take(width).collect::<Vec<_>>().join(" ");
    let line = action.written.clone().unwrap_or_else(restated);
    match line.char_indices().nth(width) {
        Some((end, _)) => format!("{}...", escape(&line[..end])),
        None => escape(line),
    }
}
