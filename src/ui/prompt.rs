//! Questions on the controlling terminal. An answer never comes from stdin.

mod edit;
mod hunks;
mod terminal;
pub mod undo;

use std::ffi::{OsStr, OsString};

use owo_colors::OwoColorize;

use self::terminal::Terminal;
use super::output;
use crate::pipeline::describe::approval::CONFIRM;
use crate::policy::Risk;

/// What the person answered, or `NoTerminal` if nobody could be asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    Always,
    Edited(OsString),
    NoTerminal,
}

/// Shows `preview` (on stderr if there is no terminal), and asks y/N; high risk needs CONFIRM.
pub fn confirm(preview: &str, question: &str, risk: Risk) -> Answer {
    let Some(terminal) = Terminal::open() else {
        output::eprint(preview);
        return Answer::NoTerminal;
    };
    terminal.write(preview);
    let prompt = format!("{} [{}/N] ", question.bold(), word_for_yes(risk));
    loop {
        match Reply::read(&terminal, &prompt, risk) {
            Reply::Yes => return Answer::Yes,
            Reply::No => return Answer::No,
            _ => terminal.write(&help(risk, "")),
        }
    }
}

/// Asks as [`confirm`] does, for a subcommand that takes `--yes`. Prints `otherwise` unless the answer is yes.
pub fn agrees(preview: &str, question: &str, risk: Risk, otherwise: &str) -> bool {
    let answer = confirm(preview, question, risk);
    if answer != Answer::Yes {
        output::say(otherwise);
    }
    if answer == Answer::NoTerminal {
        output::hint("there is no terminal to ask on; `--yes` goes ahead");
    }
    answer == Answer::Yes
}

/// Asks as [`confirm`] does, and also offers "edit" and "always". `preview(true)` gives the preview with its lists
/// unfolded.
pub fn approve_command(command: &OsStr, preview: &dyn Fn(bool) -> String, risk: Risk) -> Answer {
    let Some(terminal) = Terminal::open() else {
        output::eprint(&preview(false));
        return Answer::NoTerminal;
    };
    terminal.write(&preview(false));
    let prompt = format!("{} [{}/N/edit/always/list] ", "Run it?".bold(), word_for_yes(risk));
    loop {
        match Reply::read(&terminal, &prompt, risk) {
            Reply::Yes => return Answer::Yes,
            Reply::No => return Answer::No,
            Reply::Always if risk < Risk::High => return Answer::Always,
            Reply::Always => {
                let prompt =
                    format!("{} [{CONFIRM}/N] ", "Run it now and from now on, without asking?".bold());
                let confirmed = Reply::read(&terminal, &prompt, risk) == Reply::Yes;
                return if confirmed { Answer::Always } else { Answer::No };
            }
            Reply::Edit => {
                if let Some(edited) = edit::edit(&terminal, command) {
                    return Answer::Edited(edited);
                }
            }
            Reply::List => terminal.write(&preview(true)),
            Reply::Other => {
                let more = ", e to edit the command, a to allow it here from now on, l to list every file";
                terminal.write(&help(risk, more));
            }
        }
    }
}

fn word_for_yes(risk: Risk) -> &'static str {
    if risk == Risk::High { CONFIRM } else { "y" }
}

fn help(risk: Risk, more: &str) -> String {
    format!("Type {} to go ahead, n to stop{more}.\n", word_for_yes(risk))
}

#[derive(PartialEq, Eq)]
enum Reply {
    Yes,
    No,
    Edit,
    Always,
    List,
    Other,
}

impl Reply {
    fn read(terminal: &Terminal, prompt: &str, risk: Risk) -> Self {
        let Some(line) = terminal.ask(prompt) else { return Self::No };
        let line = String::from_utf8_lossy(&line);
        if line.trim() == CONFIRM {
            return Self::Yes;
        }
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" if risk < Risk::High => Self::Yes,
            // A plain yes is refused here, because CONFIRM exists to stop a "y" that is typed out of habit.
            "y" | "yes" => {
                terminal.write(&format!("The risk is high, so only the word {CONFIRM} approves.\n"));
                Self::No
            }
            "" | "n" | "no" | "q" | "quit" => Self::No,
            "e" | "edit" => Self::Edit,
            "a" | "always" => Self::Always,
            "l" | "list" | "list all" | "all" => Self::List,
            _ => Self::Other,
        }
    }
}
