//! The full-screen form of `guard review`. It shows the pending changes in the timeline's three panes, and has keys
//! to keep and to undo them.

use std::time::SystemTime;

use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::app::Pane;
use super::cursor::Cursor;
use super::detail::{FileDiff, hunk_rows};
use super::draw::{dialog, diff_pane, emphasis, key_hints, pane, pointer, text_lines};
use super::theme::Theme;
use super::{Screen, show};
use crate::capture::snapshot::{CommandIntent, flush_open_calls};
use crate::config::Config;
use crate::error::{Error, OrLog, Result};
use crate::history::review::{Cause, PendingFile, Review};
use crate::store::Store;
use crate::text::escape::escape;
use crate::text::words::count;
use crate::ui::review::{cause_line, name, size, with_context};
use crate::undo::pending::{Choice, Decider, OnConflict};

const KEYS: [(&str, &str); 4] = [("↑↓", "move"), ("←→", "pane"), ("n p", "hunk"), ("q", "quit")];

enum Dialog {
    /// A confirmation before an undo. It holds words for the changes, such as "a hunk of a.rs", and their selection.
    Confirm(String, Choice),
    Failure(Error),
}

/// All the state of the full-screen review. Keys change it, and each frame is drawn from it.
struct ReviewApp<'a> {
    store: &'a Store,
    config: &'a Config,
    review: Review,
    /// When the store had last changed, as of the moment that `review` was read. Another time means that `review` is
    /// out of date.
    read_at: Option<SystemTime>,
    focus: Pane,
    /// The cursor in the list of prompts. Row 0 is "all", which selects every prompt's changes.
    prompts: Cursor,
    files: Cursor,
    diff: Option<FileDiff>,
    dialog: Option<Dialog>,
    notice: Option<String>,
    is_done: bool,
}

pub fn run(store: &Store, config: &Config, review: Review) -> Result<()> {
    let mut app = ReviewApp {
        store,
        config,
        review,
        read_at: None,
        focus: Pane::Files,
        prompts: Cursor::default(),
        files: Cursor::default(),
        diff: None,
        dialog: None,
        notice: None,
        is_done: false,
    };
    app.work();
    show(&mut app)
}

impl ReviewApp<'_> {
    /// Returns the selected prompt, or `None` on the row "all".
    fn selected_prompt(&self) -> Option<&Cause> {
        let at = self.prompts.at.checked_sub(1)?;
        self.review.files_by_cause().into_iter().nth(at).map(|(_, cause, _)| cause)
    }

    /// Returns the files that the selected prompt changed, or every pending file on the row "all".
    fn listed_files(&self) -> Vec<&PendingFile> {
        let selected =
            self.prompts.at.checked_sub(1).and_then(|at| self.review.files_by_cause().into_iter().nth(at));
        match selected {
            Some((_, _, files)) => files,
            None => self.review.files.iter().collect(),
        }
    }

    fn file(&self) -> Option<&PendingFile> {
        self.listed_files().get(self.files.at).copied()
    }

    /// Returns words for the changes in focus, and the selection that keeps or undoes them. Selecting a file selects
    /// every prompt's changes to it, since the diff pane shows them all.
    fn choice(&self) -> Option<(String, Choice)> {
        let file = self.file()?;
        let hunk = self.diff.as_ref().and_then(FileDiff::hunk).and_then(|at| file.hunks.get(at));
        let (all, shown) = (Choice::default(), self.config.places.show(file.path()));
        Some(match (self.focus, self.selected_prompt(), hunk) {
            (Pane::Turns, None, _) => ("all that is pending".into(), all),
            (Pane::Turns, Some(cause), _) => {
                (format!("prompt {}", cause.id()), Choice { turn: Some(cause.id().into()), ..all })
            }
            (Pane::Diff, _, Some(hunk)) => {
                (format!("a hunk of {shown}"), Choice { hunks: vec![hunk.id.clone()], ..all })
            }
            _ => (shown, Choice { paths: vec![file.path().to_owned()], ..all }),
        })
    }

    /// Keeps or undoes changes by calling `decide`, shows `notice` or the error, and reloads the review.
    fn decide(&mut self, notice: String, decide: impl FnOnce(&Decider<'_>) -> Result<()>) {
        let config = self.config;
        flush_open_calls(&config.places, CommandIntent::ReadsHistory, || Ok(config.clone()))
            .or_log("flush the open calls");
        match Decider::new(self.store, config, |_| ()).and_then(|decider| decide(&decider)) {
            Ok(()) => self.notice = Some(notice),
            Err(error) => self.dialog = Some(Dialog::Failure(error)),
        }
        self.read_again();
    }

    fn undo(&mut self, what: &str, choice: &Choice) {
        let places = &self.config.places;
        self.decide(format!("undid {what}; `guard redo` brings it back"), |decider| {
            let undone = decider.undo(choice, OnConflict::Refuse, false, &mut ())?;
            undone.map_or(Ok(()), |undone| undone.outcome.into_result(places).map(drop))
        });
    }

    /// Reads the pending changes again. The cursor stays on the same file, or in the same row if that file has
    /// gone.
    fn read_again(&mut self) {
        self.read_at = self.changed_at();
        let Some(review) = Review::read(self.store, &self.config.places, |_| ()).or_log("read the review")
        else {
            return;
        };
        let (cause, path) =
            (self.selected_prompt().map(|it| it.id().to_owned()), self.file().map(|it| it.path().to_owned()));
        let old_diff = self.diff.take();
        self.review = review;
        let causes = self.review.files_by_cause();
        self.prompts.at =
            causes.iter().position(|(_, it, _)| Some(it.id()) == cause.as_deref()).map_or(0, |at| at + 1);
        let files = self.listed_files();
        let row = files.iter().position(|file| Some(file.path()) == path.as_deref());
        self.files.at = row.unwrap_or(self.files.at).min(files.len().saturating_sub(1));
        self.work();
        if row.is_some()
            && let (Some(diff), Some(old_diff)) = (&mut self.diff, old_diff)
        {
            let wanted = old_diff.hunk().map(|hunk| hunk.min(diff.hunk_count().saturating_sub(1)));
            diff.cursor = old_diff.cursor;
            if diff.hunk() != wanted {
                diff.cursor.at = diff.rows.iter().position(|row| row.hunk == wanted).unwrap_or(0);
            }
        }
    }

    fn changed_at(&self) -> Option<SystemTime> {
        self.store.watched_file().metadata().and_then(|info| info.modified()).ok()
    }

    fn step(&mut self, rows: isize) {
        match (self.focus, &mut self.diff) {
            (Pane::Diff, Some(diff)) => return diff.cursor.step(rows, diff.rows.len()),
            (Pane::Turns, _) => {
                self.prompts.step(rows, self.review.files_by_cause().len() + 1);
                self.files = Cursor::default();
            }
            _ => {
                let length = self.listed_files().len();
                self.files.step(rows, length);
            }
        }
        self.diff = None;
    }

    fn browse(&mut self, key: KeyCode) {
        use KeyCode::*;
        let page = self.diff.as_ref().map_or(1, |diff| diff.cursor.height as isize);
        match key {
            Char('q') => self.is_done = true,
            Up | Char('k') => self.step(-1),
            Down | Char('j') => self.step(1),
            PageUp | Char('b') => self.step(-page),
            PageDown | Char(' ') => self.step(page),
            Right | Char('l') | Tab | Enter => {
                self.focus = if self.focus == Pane::Turns { Pane::Files } else { Pane::Diff }
            }
            Left | Char('h') | BackTab | Esc => {
                self.focus = if self.focus == Pane::Diff { Pane::Files } else { Pane::Turns }
            }
            Char(key @ ('n' | 'p')) => {
                self.work();
                self.diff.iter_mut().for_each(|diff| diff.jump(if key == 'n' { 1 } else { -1 }));
                self.focus = Pane::Diff;
            }
            Char('a') => {
                self.work();
                if let Some((what, choice)) = self.choice() {
                    self.decide(format!("kept {what}"), |decider| decider.keep(&choice).map(drop));
                }
            }
            Char('u') => {
                self.work();
                self.dialog = self.choice().map(|(what, choice)| Dialog::Confirm(what, choice));
            }
            _ => {}
        }
    }

    fn list(&mut self, frame: &mut Frame<'_>, area: Rect, which: Pane, theme: &Theme) {
        let (title, rows): (String, Vec<[String; 2]>) = if which == Pane::Turns {
            let causes =
                self.review.files_by_cause().into_iter().map(|(_, it, _)| [it.id().into(), cause_line(it)]);
            ("Pending prompts".into(), [["all".into(), String::new()]].into_iter().chain(causes).collect())
        } else {
            let row = |file: &&PendingFile| {
                [
                    file.status().letter().into(),
                    format!("{}  {}", name(file, &self.config.places), size(file)),
                ]
            };
            let files = self.listed_files();
            (count(files.len() as u64, "file"), files.iter().map(row).collect())
        };
        let block = pane(title, self.focus == which, theme);
        let cursor = if which == Pane::Turns { &mut self.prompts } else { &mut self.files };
        let window = cursor.window(rows.len(), block.inner(area).height.into());
        let line = |at: usize| {
            let ([mark, text], is_selected) = (&rows[at], at == cursor.at);
            let spans = [
                Span::styled(format!("{mark} "), theme.id),
                Span::styled(text.clone(), emphasis(is_selected)),
            ];
            Line::from_iter([pointer(is_selected, theme)].into_iter().chain(spans))
        };
        frame.render_widget(Paragraph::new(Vec::from_iter(window.map(line))).block(block), area);
    }
}

impl Screen for ReviewApp<'_> {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        let [body, foot] = Layout::vertical([Fill(1), Length(1)]).areas(frame.area());
        let [left, right] = Layout::horizontal([Percentage(38), Fill(1)]).areas(body);
        let [top, bottom] = Layout::vertical([Percentage(35), Fill(1)]).areas(left);
        self.list(frame, top, Pane::Turns, theme);
        self.list(frame, bottom, Pane::Files, theme);
        let title =
            self.file().map_or_else(|| "Nothing is pending".into(), |file| name(file, &self.config.places));
        diff_pane(frame, right, title, self.diff.as_mut(), self.focus == Pane::Diff, theme);

        let what = match self.focus {
            Pane::Turns if self.prompts.at == 0 => "all",
            Pane::Turns => "prompt",
            Pane::Diff if self.diff.as_ref().is_some_and(|diff| diff.hunk().is_some()) => "hunk",
            Pane::Files | Pane::Diff => "file",
        };
        let decisions = [("a", format!("keep {what}")), ("u", format!("undo {what}"))];
        let keys = decisions.into_iter().chain(KEYS.map(|(key, does)| (key, does.into())));
        let notice = self.notice.as_ref().map(|notice| Line::raw(format!(" {}", escape(notice))).bold());
        frame.render_widget(notice.unwrap_or_else(|| key_hints(keys, theme)), foot);
        match &self.dialog {
            Some(Dialog::Confirm(what, _)) => {
                dialog(frame, "guard", text_lines(&format!("Undo {what}?")), "y yes   n no")
            }
            Some(Dialog::Failure(error)) => {
                dialog(frame, "guard", text_lines(&error.to_string()), "any key closes this")
            }
            None => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        match self.dialog.take() {
            _ if key.modifiers.contains(KeyModifiers::CONTROL) => {
                self.is_done = key.code == KeyCode::Char('c')
            }
            Some(Dialog::Confirm(what, choice)) if matches!(key.code, KeyCode::Char('y' | 'Y')) => {
                self.undo(&what, &choice)
            }
            Some(_) => {}
            None => self.browse(key.code),
        }
    }

    fn refresh(&mut self) {
        if self.dialog.is_none() && self.changed_at() != self.read_at {
            self.read_again();
        }
    }

    fn work(&mut self) {
        if self.diff.is_none() {
            let rows = self
                .file()
                .map(|file| hunk_rows(file.hunks.iter().map(|hunk| with_context(file, hunk)).collect()));
            self.diff = rows.map(|rows| FileDiff { rows, cursor: Cursor::default(), shift: 0, sides: None });
        }
    }

    fn is_done(&self) -> bool {
        self.is_done
    }
}
