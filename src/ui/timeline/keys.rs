//! The timeline's key bindings.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::{App, Mode, Pane};

const SIDEWAYS_SCROLL_COLUMNS: i16 = 16;

pub const HELP: [(&str, &str); 13] = [
    ("↑ ↓  k j", "move"),
    ("PgUp PgDn  b space", "move a page"),
    ("Home End  g G", "go to the first or the last"),
    ("→ ←  l h  tab", "go between turns, files and diff"),
    ("n p", "go to the next or previous hunk"),
    ("< >", "scroll the diff sideways"),
    ("/", "search prompts, commands and file names"),
    ("esc", "go back; end the search"),
    ("u", "undo the turn, file or hunk in focus"),
    ("U", "go back to before this prompt, keeping your edits"),
    ("r", "redo what was undone last"),
    ("?", "show these keys"),
    ("q", "quit"),
];

pub fn press(app: &mut App<'_>, key: KeyEvent) {
    app.notice = None;
    let key = match (key.modifiers.contains(KeyModifiers::CONTROL), key.code) {
        (false, key) => key,
        // Some terminals send Backspace as Ctrl-H, and Enter as Ctrl-J.
        (true, KeyCode::Char('h')) => KeyCode::Backspace,
        (true, KeyCode::Char('j')) => KeyCode::Enter,
        (true, key) => {
            app.is_done = key == KeyCode::Char('c');
            return;
        }
    };
    // Any key returns to browsing, unless the code below sets the mode again.
    match std::mem::replace(&mut app.mode, Mode::Browse) {
        Mode::Browse => browse(app, key),
        Mode::Search => search(app, key),
        Mode::Confirm(proposal) if matches!(key, KeyCode::Char('y' | 'Y')) => app.carry_out(*proposal),
        Mode::Confirm(_) => app.notice = Some("nothing was changed".into()),
        Mode::Help | Mode::Failure(_) => {}
    }
}

fn browse(app: &mut App<'_>, key: KeyCode) {
    use KeyCode::*;
    let (left, right) = match app.focus {
        Pane::Turns => (Pane::Turns, Pane::Files),
        Pane::Files => (Pane::Turns, Pane::Diff),
        Pane::Diff => (Pane::Files, Pane::Diff),
    };
    match key {
        Char('q') => app.is_done = true,
        Up | Char('k') => app.step(-1),
        Down | Char('j') => app.step(1),
        PageUp | Char('b') => app.page(-1),
        PageDown | Char(' ') => app.page(1),
        Home | Char('g') => app.step(isize::MIN),
        End | Char('G') => app.step(isize::MAX),
        Tab if app.focus == Pane::Diff => app.focus = Pane::Turns,
        Right | Char('l') | Tab | Enter => app.focus = right,
        Esc if app.focus == Pane::Turns && !app.query.is_empty() => app.end_search(),
        Left | Char('h') | BackTab | Esc => app.focus = left,
        Char(key @ ('n' | 'p')) => {
            if let Some(diff) = app.diff() {
                diff.jump(if key == 'n' { 1 } else { -1 });
                app.focus = Pane::Diff;
            }
        }
        Char(key @ ('<' | '>')) => {
            if let Some(diff) = app.diff() {
                let columns = if key == '>' { SIDEWAYS_SCROLL_COLUMNS } else { -SIDEWAYS_SCROLL_COLUMNS };
                diff.shift = diff.shift.saturating_add_signed(columns).min(super::detail::LONGEST_ROW as u16);
            }
        }
        Char('/') => {
            app.mode = Mode::Search;
            app.query.clear();
            app.search();
        }
        Char('u') => app.propose_undo(),
        Char('U') => app.propose_going_back(),
        Char('r') => app.propose_redo(),
        Char('?') => app.mode = Mode::Help,
        _ => {}
    }
}

fn search(app: &mut App<'_>, key: KeyCode) {
    app.mode = Mode::Search;
    match key {
        KeyCode::Enter => app.mode = Mode::Browse,
        KeyCode::Esc => {
            app.mode = Mode::Browse;
            app.end_search();
        }
        KeyCode::Up => app.step(-1),
        KeyCode::Down => app.step(1),
        KeyCode::Backspace => {
            app.query.pop();
            app.search();
        }
        KeyCode::Char(typed) => {
            app.query.push(typed);
            app.search();
        }
        _ => {}
    }
}
