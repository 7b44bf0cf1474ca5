//! Opens the controlling terminal, writes prompts to it and reads the answers.

use std::io;
use std::process::Command;

use anstream::{AutoStream, ColorChoice};

use crate::error::OrLog;
use crate::platform::terminal::Console;
use crate::text::layout::plain;

/// The controlling terminal, opened for a question. It adds the handling of colour to the platform's console.
pub struct Terminal {
    console: Console,
    colour: ColorChoice,
}

impl Terminal {
    /// Opens the terminal, or returns `None` if nobody could answer there.
    pub fn open() -> Option<Self> {
        Console::open().map(|console| Self { colour: AutoStream::choice(console.file()), console })
    }

    /// Connects the stdin, stdout and stderr of `editor` to the terminal.
    pub fn share_with<'a>(&self, editor: &'a mut Command) -> io::Result<&'a mut Command> {
        let (input, output) = (self.console.input(), self.console.file());
        Ok(editor.stdin(input.try_clone()?).stdout(output.try_clone()?).stderr(output.try_clone()?))
    }

    pub fn write(&self, text: &str) {
        let text = match self.colour {
            ColorChoice::Never => plain(text),
            _ => text.to_owned(),
        };
        self.console.write(&text).or_log("write to the terminal");
    }

    /// Shows `prompt` and returns the line that is typed after it, or `None` on Ctrl-C or end of input.
    pub fn ask(&self, prompt: &str) -> Option<Vec<u8>> {
        let line = self.console.ask(|| self.write(prompt));
        if line.is_none() {
            self.write("\n");
        }
        line
    }

    /// Shows `prompt`, and returns the answer trimmed and in lower case, or `None` on Ctrl-C or end of input.
    pub fn ask_word(&self, prompt: &str) -> Option<String> {
        self.ask(prompt).map(|line| String::from_utf8_lossy(&line).trim().to_lowercase())
    }
}
