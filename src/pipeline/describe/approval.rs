//! The text that a person sees when asked to approve a command.

use std::ffi::OsStr;
use std::path::Path;

use owo_colors::OwoColorize;

use super::{Length, changeset};
use crate::capture::Mode;
use crate::disk::places::Places;
use crate::pipeline::assessment::Assessment;
use crate::policy::Reason;
use crate::text::escape::{escape, escape_lines};
use crate::text::words::{self, shortened};

/// The word that a person must type instead of "y" to approve a high-risk command.
pub const CONFIRM: &str = "CONFIRM";
/// The reason that a model gives for a command is cut to this length, so that it cannot push the preview off the
/// screen.
const LONGEST_REASON: usize = 400;
/// A command is cut to this length, so that a huge script cannot push the preview off the screen.
const LONGEST_COMMAND: usize = 4000;

/// Returns the coloured text that a person should read before approving a command.
pub fn preview(assessment: &Assessment, length: Length) -> String {
    let Assessment { prediction, decision, places, mode, .. } = assessment;
    let mut text = command(assessment.command(), length) + &stated_reason(assessment.stated_reason());
    text += &changeset::preview(prediction, decision, places, length);
    if let Some(Mode::Static(Some(why))) = mode {
        text += &format!(
            "{} only the files listed here are saved, since {}\n",
            "static capture:".yellow(),
            escape(why)
        );
    }
    text
}

/// Renders the command, since the person who is asked has often not typed it. Each line starts with `$` or `>`, so that
/// no line can be mistaken for guard's own output.
pub fn command(command: &OsStr, length: Length) -> String {
    let whole = escape_lines(command);
    let shown = match length {
        Length::Full => &whole[..],
        Length::Short => &whole[..whole.floor_char_boundary(LONGEST_COMMAND)],
    };
    let mut text = String::new();
    for (index, line) in shown.lines().enumerate() {
        text += &format!("{} {}\n", if index == 0 { "$" } else { ">" }.dimmed(), line.bold());
    }
    if let more @ 1.. = whole.len() - shown.len() {
        text += &format!(
            "{} {} more of the command is not shown\n",
            "!".yellow().bold(),
            words::bytes(more as u64)
        );
    }
    text
}

/// Renders the reason that the model gave for a command, labelled so that nobody takes it for guard's own finding.
pub fn stated_reason(reason: Option<&str>) -> String {
    let Some(reason) = reason else { return String::new() };
    format!("{} {}\n", "the model's reason:".dimmed(), shortened(&escape(reason), LONGEST_REASON))
}

/// Says that a running command is about to destroy a path that its preview did not list, for a prompt.
pub fn tripwire(path: &Path, reason: &Reason, places: &Places) -> String {
    let (path, why) = (places.show(path), escape(&reason.message));
    format!("the command is about to destroy {path}, which its preview did not show: {why}")
}

/// Says that a running command is about to start the program `line`, whose effects cannot be undone, for a prompt.
pub fn hidden_program(line: &OsStr, reason: &Reason) -> String {
    let (line, why) = (command(line, Length::Short), escape(&reason.message));
    format!(
        "the command is about to start what its preview did not show:\n{line}{why} This cannot be undone.\n"
    )
}
