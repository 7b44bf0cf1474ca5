//! The timeline in a real pseudo-terminal, as an emulator shows it.

use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use crate::common::Scratch;
use crate::common::terminal::Terminal;

pub struct Screen {
    pub terminal: Terminal,
    pub emulator: vt100::Parser,
    processed: usize,
}

fn size(cells: u16) -> NonZeroU16 {
    cells.try_into().unwrap()
}

impl Screen {
    /// Runs `script`, which must start the timeline, in a terminal of 120 columns and 40 rows.
    pub fn start(scratch: &Scratch, script: &str) -> Self {
        let terminal = Terminal::start(scratch, &["sh", "-c", script]);
        Self { terminal, emulator: vt100::Parser::new(size(40), size(120), 0), processed: 0 }
    }

    pub fn timeline(scratch: &Scratch) -> Self {
        Self::start(scratch, "exec guard timeline")
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.terminal.send(keys);
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.emulator.screen_mut().set_size(size(rows), size(columns));
        self.terminal.resize(columns, rows);
        self
    }

    /// Resizes the terminal to a size that is too small for the emulator, and waits until a frame has been drawn.
    pub fn resize_blindly(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.terminal.skip_shown().resize(columns, rows);
        self.terminal.expect("\x1b[2J");
        self
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.until(&format!("{text:?} shows"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn hides(&mut self, text: &str) -> &mut Self {
        self.until(&format!("{text:?} is gone"), |screen| !screen.contains(text))
    }

    #[track_caller]
    pub fn quit(&mut self) {
        self.press("q").ends();
    }

    /// Waits until the timeline has exited with status 0 and restored the terminal's screen.
    #[track_caller]
    pub fn ends(&mut self) {
        assert_eq!(self.terminal.wait(), 0);
        self.catch_up();
        assert!(!self.emulator.screen().alternate_screen() && !self.emulator.screen().hide_cursor());
    }

    /// Whether any cell on the screen has a colour.
    pub fn has_colour(&self) -> bool {
        let (screen, (rows, columns)) = (self.emulator.screen(), self.emulator.screen().size());
        let mut cells = (0..rows.get())
            .flat_map(|row| (0..columns.get()).filter_map(move |column| screen.cell(row, column)));
        cells.any(|cell| cell.fgcolor() != vt100::Color::Default || cell.bgcolor() != vt100::Color::Default)
    }

    fn catch_up(&mut self) {
        self.emulator.process(&self.terminal.bytes[self.processed..]);
        self.processed = self.terminal.bytes.len();
    }

    /// Waits until `holds` is true of the screen's text. The time limit is only there to end a hung test.
    #[track_caller]
    fn until(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> &mut Self {
        let start = Instant::now();
        loop {
            let text = self.emulator.screen().contents();
            if holds(&text) {
                return self;
            }
            let is_open = self.terminal.read_some();
            assert!(
                is_open && start.elapsed() < Duration::from_secs(60),
                "gave up waiting until {what}:\n{text}"
            );
            self.catch_up();
        }
    }
}
