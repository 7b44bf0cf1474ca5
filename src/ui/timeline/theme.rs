//! The timeline's colours, which are those of `log` and `diff`. No information is given by colour alone.

use anstream::{AutoStream, ColorChoice};
use ratatui::style::{Color, Style};

/// The style of each kind of text in the timeline.
pub struct Theme {
    pub id: Style,
    pub age: Style,
    pub state: Style,
    pub accent: Style,
    pub added: Style,
    pub removed: Style,
    pub remark: Style,
}

impl Theme {
    /// Returns the theme. It has no colours if colour is off for stdout, as under `NO_COLOR`.
    pub fn for_stdout() -> Self {
        let has_colours = AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
        let paint = |colour| if has_colours { Style::new().fg(colour) } else { Style::new() };
        Self {
            id: paint(Color::Yellow),
            age: paint(Color::Green),
            state: paint(Color::Magenta),
            accent: paint(Color::Cyan),
            added: paint(Color::Green),
            removed: paint(Color::Red),
            remark: Style::new().dim(),
        }
    }
}
