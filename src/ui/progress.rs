//! A progress bar that appears only on a terminal, and only once the work proves slow.

use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const QUIET_START: Duration = Duration::from_millis(300);
const REDRAW_EVERY: Duration = Duration::from_millis(80);

/// Draws on stderr, and wipes itself when dropped.
pub struct Progress {
    label: &'static str,
    /// `None` where stderr is no terminal.
    next_draw: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(label: &'static str) -> Self {
        Self { label, next_draw: stderr().is_terminal().then(|| Instant::now() + QUIET_START), bar: None }
    }

    /// `total` is 0 while it is not known. Cheap enough to call for every file.
    pub fn set(&mut self, done: u64, total: u64) {
        if self.next_draw.is_none_or(|due| Instant::now() < due) {
            return;
        }
        self.next_draw = Some(Instant::now() + REDRAW_EVERY);
        let bar = self.bar.get_or_insert_with(|| {
            ProgressBar::no_length().with_prefix(self.label).with_finish(ProgressFinish::AndClear)
        });
        if bar.length() != Some(total) {
            bar.set_style(style(total));
        }
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
    }
}

fn style(total: u64) -> ProgressStyle {
    let template = match total {
        0 => "{prefix} {spinner} {human_pos}",
        _ => "{prefix} [{bar:30}] {human_pos}/{human_len}",
    };
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ")
}
