//! Asks the user questions on the controlling terminal, and reads the terminal's width.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};

use rustix::termios::{
    InputModes, LocalModes, OptionalActions, OutputModes, QueueSelector, SpecialCodeIndex, Termios, tcflush,
    tcgetattr, tcgetpgrp, tcsetattr,
};

use super::process::group_of;
use crate::error::OrLog;

const CTRL_C: u8 = 0x03;
const CTRL_BACKSLASH: u8 = 0x1c;

/// Returns the width of the terminal on stderr, or `None` if stderr is not a terminal or the width is unknown.
pub fn stderr_columns() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stderr()).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}

/// This process's controlling terminal, opened for asking a question.
pub struct Console {
    file: File,
    original: Termios,
}

impl Console {
    /// Opens the controlling terminal. Returns `None` if there is none, if this is a background job, which a read would
    /// suspend, or if reading would steal a full-screen program's input.
    pub fn open() -> Option<Self> {
        let file = File::options().read(true).write(true).open("/dev/tty").ok()?;
        if Some(tcgetpgrp(&file).ok()?.as_raw_pid()) != group_of(None) {
            return None;
        }
        let original = tcgetattr(&file).ok()?;
        let attached = io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
        // If the terminal is in raw mode and no standard stream leads to it, then a full-screen program, such as an
        // agent, has started this process on pipes and is still using the terminal.
        if !attached && !original.local_modes.contains(LocalModes::ICANON) {
            return None;
        }
        Some(Self { file, original })
    }

    /// Returns the handle that writes to the terminal.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Returns the handle that reads from the terminal.
    pub fn input(&self) -> &File {
        &self.file
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        // A line must end in `\r\n` while another program has the terminal in raw mode.
        let adds_returns = self.original.output_modes.contains(OutputModes::OPOST | OutputModes::ONLCR);
        (&self.file).write_all(text.replace('\n', if adds_returns { "\n" } else { "\r\n" }).as_bytes())
    }

    /// Calls `show_prompt`, and returns one line that was typed after that, or `None` on Ctrl-C or end of input.
    pub fn ask(&self, show_prompt: impl FnOnce()) -> Option<Vec<u8>> {
        tcsetattr(&self.file, OptionalActions::Now, &self.line_mode()).ok()?;
        // Discard earlier input, since keys typed before the question appeared are not an answer to it.
        let line = tcflush(&self.file, QueueSelector::IFlush).ok().and_then(|()| {
            show_prompt();
            self.read_line()
        });
        tcsetattr(&self.file, OptionalActions::Now, &self.original).or_log("restore the terminal");
        line
    }

    /// Returns the terminal settings for reading one line, which the kernel lets the user edit. Ctrl-C ends the line
    /// instead of sending a signal, which would also reach a running command that is paused for this question.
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
