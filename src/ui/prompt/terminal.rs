//! The controlling terminal, for one question.

use std::fs::File;
use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};

use crate::error::OrLog;
use crate::platform::terminal::Console;
use crate::text::layout::plain;

pub struct Terminal {
    console: Console,
    colour: ColorChoice,
}

impl Terminal {
    /// Returns `None` where nobody could answer.
    pub fn open() -> Option<Self> {
        Console::open().map(|console| Self { colour: AutoStream::choice(console.file()), console })
    }

    /// Another handle on it, for an editor.
    pub fn share(&self) -> io::Result<File> {
        self.console.file().try_clone()
    }

    pub fn write(&self, text: &str) {
        let mut text = match self.colour {
            ColorChoice::Never => plain(text),
            _ => text.to_owned(),
        };
        if self.console.needs_carriage_returns() {
            text = text.replace('\n', "\r\n");
        }
        self.console.file().write_all(text.as_bytes()).or_log("write to the terminal");
    }

    /// One line typed after `prompt` appeared. `None` on Ctrl-C or end of input.
    pub fn ask(&self, prompt: &str) -> Option<Vec<u8>> {
        let line = self.console.ask(|| self.write(prompt));
        if line.is_none() {
            self.write("\n");
        }
        line
    }

    /// As [`Self::ask`], trimmed and in lower case.
    pub fn ask_word(&self, prompt: &str) -> Option<String> {
        self.ask(prompt).map(|line| String::from_utf8_lossy(&line).trim().to_lowercase())
    }
}
