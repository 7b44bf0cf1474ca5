//! Asks the user questions on the controlling terminal. An answer is never read from stdin, so a pipe cannot approve
//! anything.

mod edit;
mod hunks;
mod terminal;
pub mod undo;

use std::ffi::{OsStr, OsString};

use owo_colors::OwoColorize;

use self::terminal::Terminal;
use super::output;
use crate::pipeline::describe::Length;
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

/// Shows `preview`, and asks a yes-or-no question whose default is no. At high risk the user must type the word CONFIRM
/// instead of "y". Without a terminal, it prints the preview on stderr and asks nothing.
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

/// Asks a yes-or-no question for a subcommand that has a `--yes` flag, and returns whether the answer is yes. If not,
/// it prints `otherwise`, and suggests `--yes` if there was no terminal.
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

/// Asks whether to run `command`. Besides yes and no, the user can edit the command, allow it from now on, or list
/// every file. `preview` renders the preview at the length that it is given.
pub fn approve_command(command: &OsStr, preview: &dyn Fn(Length) -> String, risk: Risk) -> Answer {
    let Some(terminal) = Terminal::open() else {
        output::eprint(&preview(Length::Short));
        return Answer::NoTerminal;
    };
    terminal.write(&preview(Length::Short));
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
            Reply::List => terminal.write(&preview(Length::Full)),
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

/// One line that the user typed at a prompt, before it is resolved to an [`Answer`].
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
