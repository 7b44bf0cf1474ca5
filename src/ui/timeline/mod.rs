//! `guard timeline`: shows the history on a full screen, where the user can browse, search and undo it.
//!
//! The timeline runs on one thread. It reads the history in short slices between frames, so the first frame does not
//! wait for a long history, and a key press never waits for a search.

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

/// How often the screen checks the store for new operations.
const REFRESH: Duration = Duration::from_millis(400);

/// A full-screen view that the event loop drives: the timeline, or the review.
trait Screen {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme);
    fn press(&mut self, key: KeyEvent);
    /// Updates the view if the store has changed since it was read.
    fn refresh(&mut self);
    /// Reads the history and works out the diffs that the next frame needs.
    fn work(&mut self);
    fn is_done(&self) -> bool;
    /// Returns whether the screen has more work to do, so that the event loop must not block on the keyboard.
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
        self.read_more();
        self.load_detail();
    }

    fn is_done(&self) -> bool {
        self.is_done
    }

    fn is_busy(&self) -> bool {
        App::is_busy(self)
    }
}

/// Returns whether stdin and stdout are a terminal that can show a full screen.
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
    app.read_more();
    show(&mut app)
}

/// Switches the terminal to a full screen, runs the event loop, and restores the terminal even after an error.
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
        let mut timeout = if app.is_busy() { Duration::ZERO } else { REFRESH };
        // All queued keys are handled before any other work, so that holding a key down does not compute a diff for
        // every row that the cursor passes.
        while !app.is_done() && event::poll(timeout).context(|| "cannot read the keyboard")? {
            if let Event::Key(key) = event::read().context(|| "cannot read the keyboard")?
                && key.kind != KeyEventKind::Release
            {
                app.press(key);
            }
            timeout = Duration::ZERO;
        }
        if refreshed.elapsed() >= REFRESH {
            app.refresh();
            refreshed = Instant::now();
        }
        app.work();
    }
    Ok(())
}
