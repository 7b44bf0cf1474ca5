//! `guard timeline`: the history on a full screen, to browse, search and undo.
//!
//! One thread does it all. Reading happens in short slices between frames, so the first frame does not wait for a
//! long history, and a key never waits for a search.

mod app;
mod cursor;
mod detail;
mod draw;
mod feed;
mod keys;
pub mod review;
mod theme;
mod undoing;

use std::io::IsTerminal;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{self, Event, KeyEvent, KeyEventKind};
use ratatui::{DefaultTerminal, Frame};

use self::app::App;
use self::theme::Theme;
use crate::config::Config;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::signals;
use crate::store::Store;

/// How often the store is checked for what an agent has done meanwhile.
const REFRESH: Duration = Duration::from_millis(400);

/// What fills the terminal: the timeline, or a review.
trait Screen {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme);
    fn press(&mut self, key: KeyEvent);
    /// Looks for what an agent has done meanwhile.
    fn refresh(&mut self);
    /// Reads the history and works out the diffs that the next frame needs.
    fn work(&mut self);
    fn is_done(&self) -> bool;
    /// Whether the screen has more work to do, and so must not wait for a key.
    fn is_busy(&self) -> bool {
        false
    }
}

impl Screen for App<'_> {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        draw::screen(frame, self, theme);
    }

    fn press(&mut self, key: KeyEvent) {
        keys::press(self, key);
    }

    fn refresh(&mut self) {
        App::refresh(self);
    }

    fn work(&mut self) {
        self.read_on();
        self.compare();
    }

    fn is_done(&self) -> bool {
        self.is_done
    }

    fn is_busy(&self) -> bool {
        App::is_busy(self)
    }
}

/// Whether stdin and stdout are a terminal that can show a full screen.
pub fn has_terminal() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    !is_dumb && std::io::stdout().is_terminal() && std::io::stdin().is_terminal()
}

pub fn run(store: &Store, config: &Config) -> Result<()> {
    if !has_terminal() {
        return Err(Error::of(ErrorKind::Unsupported, "the timeline needs a terminal")
            .with_hint("`guard log` and `guard diff` print the same history"));
    }
    let mut app = App::new(store, config)?;
    app.read_on();
    show(&mut app)
}

fn show(app: &mut dyn Screen) -> Result<()> {
    let outcome =
        ratatui::try_init().context(|| "cannot use the terminal").and_then(|mut it| interact(app, &mut it));
    let restored = ratatui::try_restore().context(|| "cannot restore the terminal");
    outcome.and(restored)
}

fn interact(app: &mut dyn Screen, terminal: &mut DefaultTerminal) -> Result<()> {
    // Interrupts are caught so that the terminal can be restored. A hang-up ends guard at once, since crossterm
    // would keep reading a closed terminal forever.
    let interrupted = signals::catch_interrupts();
    signals::die_on_hangup();
    let theme = Theme::for_stdout();
    let mut refreshed = Instant::now();
    while !app.is_done() && !interrupted.load(Ordering::Relaxed) {
        terminal.draw(|frame| app.draw(frame, &theme)).context(|| "cannot draw on the terminal")?;
        let mut patience = if app.is_busy() { Duration::ZERO } else { REFRESH };
        // All waiting keys come first, so that holding one down does not compute a diff for each step.
        while !app.is_done() && event::poll(patience).context(|| "cannot read the keyboard")? {
            if let Event::Key(key) = event::read().context(|| "cannot read the keyboard")?
                && key.kind != KeyEventKind::Release
            {
                app.press(key);
            }
            patience = Duration::ZERO;
        }
        if refreshed.elapsed() >= REFRESH {
            app.refresh();
            refreshed = Instant::now();
        }
        app.work();
    }
    Ok(())
}
