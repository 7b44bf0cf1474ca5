//! Asks the person at the terminal to approve a command, or a risky action that shows only while the command runs.

use std::ffi::OsStr;
use std::path::Path;

use owo_colors::OwoColorize;

use super::output;
use super::prompt::{self, Answer};
use crate::disk::places::Places;
use crate::pipeline::approver::{Approval, Approver};
use crate::pipeline::assessment::Assessment;
use crate::pipeline::describe::approval::{hidden_program, preview, tripwire};
use crate::policy::{Reason, Risk};

/// An approver that asks the person at the controlling terminal.
pub struct TerminalApprover<'a> {
    pub places: &'a Places,
}

impl Approver for TerminalApprover<'_> {
    fn approve(&mut self, assessment: &Assessment) -> Approval {
        match prompt::approve_command(
            assessment.command(),
            &|length| preview(assessment, length),
            assessment.risk(),
        ) {
            Answer::Yes => Approval::Yes,
            Answer::No => Approval::No,
            Answer::Always => Approval::Always,
            Answer::Edited(command) => Approval::Edit(command),
            Answer::NoTerminal => Approval::Unavailable,
        }
    }

    fn allow_destruction(&mut self, path: &Path, reason: &Reason) -> bool {
        let preview = format!("{} {}\n", "guard:".bold(), tripwire(path, reason, self.places));
        prompt::confirm(&preview, "Let the command destroy it?", Risk::Medium) == Answer::Yes
    }

    fn allow_program(&mut self, command: &OsStr, reason: &Reason) -> bool {
        let preview = format!("{} {}", "guard:".bold(), hidden_program(command, reason));
        prompt::confirm(&preview, "Let this program start?", reason.risk()) == Answer::Yes
    }

    fn warn(&mut self, message: &str) {
        output::say(message);
    }
}
