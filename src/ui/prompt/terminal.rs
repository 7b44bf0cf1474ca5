//! The controlling terminal, for one question.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};

use anstream::{AutoStream, ColorChoice};
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, OutputModes, QueueSelector, SpecialCodeIndex, Termios, tcflush,
    tcgetattr, tcgetpgrp, tcsetattr,
};

use crate::error::OrLog;
use crate::text::layout::plain;

const CTRL_C: u8 = 0x03;
const CTRL_BACKSLASH: u8 = 0x1c;

pub struct Terminal {
    file: File,
    original: Termios,
    colour: ColorChoice,
}

impl Terminal {
    /// `None` where nobody could answer, or where asking would stop this process or steal another's keys.
    pub fn open() -> Option<Self> {
        let file = File::options().read(true).write(true).open("/dev/tty").ok()?;
        if Some(tcgetpgrp(&file).ok()?.as_raw_pid()) != crate::platform::process::group_of(None) {
            return None;
        }
        let original = tcgetattr(&file).ok()?;
        let attached = io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
        // A full-screen program, such as an agent, started this process on pipes and kept the terminal.
        if !attached && !original.local_modes.contains(LocalModes::ICANON) {
            return None;
        }
        Some(Self { colour: AutoStream::choice(&file), file, original })
    }

    /// Another handle on it, for an editor.
    pub fn share(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    pub fn write(&self, text: &str) {
        let mut text = match self.colour {
            ColorChoice::Never => plain(text),
            _ => text.to_owned(),
        };
        if !self.original.output_modes.contains(OutputModes::OPOST | OutputModes::ONLCR) {
            text = text.replace('\n', "\r\n");
        }
        (&self.file).write_all(text.as_bytes()).or_log("write to the terminal");
    }

    /// One line typed after `prompt` appeared. `None` on Ctrl-C or end of input.
    pub fn ask(&self, prompt: &str) -> Option<Vec<u8>> {
        tcsetattr(&self.file, OptionalActions::Now, &self.line_mode()).ok()?;
        // Keys typed before the question was there to read are no answer to it.
        let line = tcflush(&self.file, QueueSelector::IFlush).ok().and_then(|()| {
            self.write(prompt);
            self.read_line()
        });
        tcsetattr(&self.file, OptionalActions::Now, &self.original).or_log("restore the terminal");
        if line.is_none() {
            self.write("\n");
        }
        line
    }

    /// As [`Self::ask`], trimmed and in lower case.
    pub fn ask_word(&self, prompt: &str) -> Option<String> {
        self.ask(prompt).map(|line| String::from_utf8_lossy(&line).trim().to_lowercase())
    }

    /// The kernel edits the line. Ctrl-C ends it instead of sending a signal, which would also hit the
    /// command that a tripwire is holding.
    fn line_mode(&self) -> Termios {
        let mut mode = self.original.clone();
        mode.local_modes
            .insert(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ECHOE | LocalModes::IEXTEN);
        mode.local_modes.remove(LocalModes::ISIG);
        mode.input_modes.insert(InputModes::ICRNL);
        mode.input_modes.remove(InputModes::IGNCR | InputModes::INLCR);
        mode.output_modes.insert(OutputModes::OPOST | OutputModes::ONLCR);
        mode.special_codes[SpecialCodeIndex::VEOL] = CTRL_C;
        mode.special_codes[SpecialCodeIndex::VEOL2] = CTRL_BACKSLASH;
        mode
    }

    fn read_line(&self) -> Option<Vec<u8>> {
        let mut buffer = [0; 4096];
        let length = loop {
            match (&self.file).read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                other => break other.ok()?,
            }
        };
        buffer[..length].strip_suffix(b"\n").map(<[u8]>::to_vec)
    }
}
