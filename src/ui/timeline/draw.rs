//! Draws one frame of the timeline. Prompts, commands and paths are escaped first, since ratatui would send their
//! control characters to the terminal.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph, Wrap};

use super::app::{App, Mode, Pane};
use super::detail::{Detail, FileDiff, RowKind};
use super::keys::HELP;
use super::theme::Theme;
use crate::disk::Time;
use crate::disk::change::ChangeKind;
use crate::disk::places::Places;
use crate::history::delta::Delta;
use crate::history::entries::Entry;
use crate::history::lines::Sign;
use crate::pipeline::describe::history::{entry_states, entry_title};
use crate::pipeline::describe::log::mark;
use crate::pipeline::describe::time::clock_time;
use crate::text::escape::{escape, escape_lines};
use crate::text::words::{count, grouped, shortened};

/// On a screen narrower than this, only one side is shown at a time: the turns, or what they changed.
const NARROWEST_SPLIT: u16 = 80;
/// On a screen narrower than this, the footer lists fewer keys.
const ROOMY_FOOTER: u16 = 100;
const LINES_PER_ENTRY: usize = 2;
/// The pane that shows the prompt has at most this many lines of text.
const PROMPT_LINES: u16 = 4;
/// On a screen with fewer rows than this, the prompt's pane is left out to make room for the files and the diff.
const MIN_HEIGHT_FOR_PROMPT: u16 = 16;
/// The rows that a pane's top and bottom borders take.
const BORDER_ROWS: u16 = 2;
/// The columns that a padded pane's borders and padding take.
const BORDER_COLUMNS: u16 = 4;
const LONGEST_PROMPT: usize = 2000;
const WIDEST_DIALOG: u16 = 76;

pub fn screen(frame: &mut Frame<'_>, app: &mut App<'_>, theme: &Theme) {
    let [body, foot] = Layout::vertical([Fill(1), Length(1)]).areas(frame.area());
    if body.width >= NARROWEST_SPLIT {
        let [left, right] = Layout::horizontal([Percentage(38), Fill(1)]).areas(body);
        turns(frame, left, app, theme);
        changes(frame, right, app, theme);
    } else if app.focus == Pane::Turns {
        turns(frame, body, app, theme);
    } else {
        changes(frame, body, app, theme);
    }
    frame.render_widget(footer(app, theme, foot.width), foot);
    match &app.mode {
        Mode::Browse | Mode::Search => {}
        Mode::Help => {
            let line = |(keys, does): &(&str, &'static str)| {
                Line::from(vec![Span::styled(format!("{keys:<20}"), theme.accent), Span::raw(*does)])
            };
            dialog(frame, "Keys", HELP.iter().map(line).collect(), "any key closes this");
        }
        Mode::Confirm(proposal) => {
            dialog(frame, &proposal.question, text_lines(&proposal.preview), "y yes   n no");
        }
        Mode::Failure(error) => {
            let text = format!("{error}\n\n{}", error.hint().unwrap_or_default());
            dialog(frame, "guard", text_lines(text.trim_end()), "any key closes this");
        }
    }
}

pub fn text_lines(text: &str) -> Vec<Line<'static>> {
    escape_lines(text).lines().map(|line| Line::raw(line.replace('\t', " "))).collect()
}

/// Returns a pane's titled border, which is thick if the pane has the focus.
pub fn pane<'a>(title: String, has_focus: bool, theme: &Theme) -> Block<'a> {
    let block = Block::bordered().title(format!(" {title} "));
    if has_focus {
        block.border_type(BorderType::Thick).border_style(theme.accent)
    } else {
        block.border_style(theme.remark).title_style(Style::new().not_dim())
    }
}

/// Returns the marker at the start of a list's row, which is blank unless the row is selected.
pub fn pointer(is_selected: bool, theme: &Theme) -> Span<'static> {
    Span::styled(if is_selected { "▌" } else { " " }, theme.accent)
}

pub fn emphasis(is_selected: bool) -> Style {
    if is_selected { Style::new().bold() } else { Style::new() }
}

fn turns(frame: &mut Frame<'_>, area: Rect, app: &mut App<'_>, theme: &Theme) {
    let places = &app.config.places;
    let mut block =
        pane(format!("Turns in {}", places.show_in_full(&places.workspace)), app.focus == Pane::Turns, theme);
    let damaged = format!("{} damaged", grouped(app.feed.damaged as u64));
    for (holds, remark) in
        [(app.feed.is_live(), "live"), (app.wants_more(), "reading…"), (app.feed.damaged > 0, &damaged)]
    {
        if holds {
            block = block.title_bottom(Line::styled(format!(" {remark} "), theme.state).right_aligned());
        }
    }
    let rows = app.cursor.window(app.feed.len(), usize::from(block.inner(area).height) / LINES_PER_ENTRY);
    let mut lines = Vec::new();
    for row in rows {
        lines.extend(
            app.feed
                .get(row)
                .into_iter()
                .flat_map(|entry| entry_lines(app, entry, row == app.cursor.at, theme)),
        );
    }
    if lines.is_empty() && app.feed.has_ended() {
        let why = match app.query.as_str() {
            "" => {
                "Nothing has been recorded here yet. `guard status` tells whether this folder is protected."
            }
            _ => "Nothing matches.",
        };
        let block = block.padding(Padding::horizontal(1));
        return frame.render_widget(Paragraph::new(why).wrap(Wrap { trim: true }).block(block), area);
    }
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn entry_lines(
    app: &App<'_>,
    entry: &Entry,
    is_selected: bool,
    theme: &Theme,
) -> [Line<'static>; LINES_PER_ENTRY] {
    let name = format!("{} {}", mark(entry), entry_title(app.store, entry, &app.config.places));

    let style = if entry.can_undo() || is_selected { emphasis(is_selected) } else { theme.remark };
    let states = entry_states(entry).join(", ");
    let mut facts = vec![pointer(is_selected, theme), Span::styled(format!("  {} ", entry.id()), theme.id)];
    // A state such as "rolled back" comes before the time, since a narrow pane may cut off the end of the line.
    if !states.is_empty() {
        facts.push(Span::styled(format!("({states}) "), theme.state));
    }
    facts.push(Span::styled(clock_time(entry.at(), Time::now()), theme.age));
    [Line::from(vec![pointer(is_selected, theme), Span::styled(name, style)]), Line::from(facts)]
}

/// Draws the right side: the whole prompt or command, the files, and the diff of one file.
fn changes(frame: &mut Frame<'_>, area: Rect, app: &mut App<'_>, theme: &Theme) {
    let (label, text) = match app.entry() {
        Some(entry @ Entry { turn: Some(turn), .. }) => (
            "Prompt",
            turn.prompt.clone().unwrap_or_else(|| entry_title(app.store, entry, &app.config.places)),
        ),
        Some(entry) if entry.lead().begin.reverts.is_some() => {
            ("Command", entry_title(app.store, entry, &app.config.places))
        }
        Some(entry) => ("Command", escape_lines(&entry.lead().begin.command)),
        None => ("Prompt", String::new()),
    };
    let cause = text_lines(&shortened(&text, LONGEST_PROMPT));
    let cause_height = if area.height < MIN_HEIGHT_FOR_PROMPT {
        0
    } else {
        height_of(&cause, area.width.saturating_sub(BORDER_COLUMNS)).clamp(1, PROMPT_LINES) + BORDER_ROWS
    };
    let listed = app.detail.as_ref().map_or(0, |detail| detail.files.len() + detail.remarks.len());
    let files_height = listed.min(usize::from(area.height / 4)).max(1) as u16 + BORDER_ROWS;
    let [top, middle, bottom] =
        Layout::vertical([Length(cause_height), Length(files_height), Fill(1)]).areas(area);
    let block = pane(label.into(), false, theme).padding(Padding::horizontal(1));
    frame.render_widget(Paragraph::new(cause).wrap(Wrap { trim: false }).block(block), top);
    match &mut app.detail {
        Some(detail) => {
            files(frame, middle, detail, &app.config.places, app.focus == Pane::Files, theme);
            let title = detail.file().map_or_else(|| "Diff".into(), |it| app.config.places.show(it.path()));
            diff_pane(frame, bottom, title, detail.diff.as_mut(), app.focus == Pane::Diff, theme);
        }
        None => {
            frame.render_widget(pane("Files".into(), app.focus == Pane::Files, theme), middle);
            frame.render_widget(pane("Diff".into(), app.focus == Pane::Diff, theme), bottom);
        }
    }
}

fn files(
    frame: &mut Frame<'_>,
    area: Rect,
    detail: &mut Detail<'_>,
    places: &Places,
    has_focus: bool,
    theme: &Theme,
) {
    let block = pane(count(detail.files.len() as u64, "file"), has_focus, theme);
    let rows = detail.cursor.window(detail.files.len(), block.inner(area).height.into());
    let mut lines: Vec<Line<'_>> =
        rows.map(|row| file_line(&detail.files[row], row == detail.cursor.at, places, theme)).collect();
    lines.extend(
        detail.remarks.iter().map(|remark| Line::styled(format!(" {}", escape(remark)), theme.remark)),
    );
    if lines.is_empty() {
        lines.push(Line::styled(" no file was changed", theme.remark));
    }
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn file_line(delta: &Delta, is_selected: bool, places: &Places, theme: &Theme) -> Line<'static> {
    let (letter, style) = match delta.kind() {
        ChangeKind::Create => ("A ", theme.added),
        ChangeKind::Delete => ("D ", theme.removed),
        ChangeKind::Move => ("R ", theme.accent),
        _ => ("M ", theme.id),
    };
    let from = delta.from().map(|from| format!("{} → ", places.show(from))).unwrap_or_default();
    let name = format!("{from}{}{}", places.show(delta.path()), if delta.is_dir() { "/" } else { "" });
    Line::from(vec![
        pointer(is_selected, theme),
        Span::styled(letter, style),
        Span::styled(name, emphasis(is_selected)),
    ])
}

pub fn diff_pane(
    frame: &mut Frame<'_>,
    area: Rect,
    title: String,
    diff: Option<&mut FileDiff>,
    has_focus: bool,
    theme: &Theme,
) {
    let mut block = pane(title, has_focus, theme);
    let Some(diff) = diff else { return frame.render_widget(block, area) };
    if let Some(hunk) = diff.hunk() {
        let place = format!(
            " +{} -{}, hunk {} of {} ",
            diff.count(Sign::Added),
            diff.count(Sign::Removed),
            hunk + 1,
            diff.hunk_count()
        );
        block = block.title_bottom(Line::raw(place).right_aligned());
    }
    let [gutter, text] = Layout::horizontal([Length(1), Fill(1)]).areas(block.inner(area));
    let (mut marks, mut lines) = (Vec::new(), Vec::new());
    for index in diff.cursor.window(diff.rows.len(), text.height.into()) {
        let row = &diff.rows[index];
        let mark = match index == diff.cursor.at {
            _ if !has_focus => " ",
            true => "▶",
            false if row.hunk.is_some() && row.hunk == diff.hunk() => "▌",
            false => " ",
        };
        let style = match row.kind {
            RowKind::Remark => theme.remark,
            RowKind::Header => theme.accent,
            RowKind::Line(Sign::Same) => Style::new(),
            RowKind::Line(Sign::Added) => theme.added,
            RowKind::Line(Sign::Removed) => theme.removed,
        };
        marks.push(Line::styled(mark, theme.accent));
        lines.push(Line::styled(row.text.as_str(), style));
    }
    frame.render_widget(block, area);
    frame.render_widget(Paragraph::new(marks), gutter);
    frame.render_widget(Paragraph::new(lines).scroll((0, diff.shift)), text);
}

fn footer(app: &App<'_>, theme: &Theme, width: u16) -> Line<'static> {
    let query = escape(&app.query);
    if matches!(app.mode, Mode::Search) {
        return Line::from(vec![Span::raw(format!("/{query}")), " ".reversed()]);
    }
    if let Some(notice) = &app.notice {
        return Line::raw(format!(" {}", escape(notice))).bold();
    }
    let diff = app.detail.as_ref().and_then(|detail| detail.diff.as_ref());
    let undo = match app.focus {
        Pane::Turns if app.entry().is_some_and(|entry| entry.turn.is_some()) => "undo turn",
        Pane::Turns => "undo",
        Pane::Diff if diff.is_some_and(|diff| diff.sides.is_some() && diff.hunk().is_some()) => "undo hunk",
        Pane::Files | Pane::Diff => "undo file",
    };
    let search = if query.is_empty() { ("/", "search".into()) } else { ("esc", format!("end /{query}")) };
    let mut hints = Vec::new();
    if width >= NARROWEST_SPLIT {
        hints.extend([("↑↓", "move".into()), ("←→", "pane".into()), ("n p", "hunk".into())]);
    }
    if width >= NARROWEST_SPLIT || !query.is_empty() {
        hints.push(search);
    }
    hints.extend(
        [("u", undo), ("U", "back to here"), ("r", "redo"), ("?", "keys"), ("q", "quit")]
            .into_iter()
            .filter(|(key, _)| *key != "U" || width >= ROOMY_FOOTER)
            .map(|(key, does)| (key, does.to_owned())),
    );
    key_hints(hints, theme)
}

/// Renders a footer from pairs of a key and what it does, such as `("q", "quit")`.
pub fn key_hints(hints: impl IntoIterator<Item = (&'static str, String)>, theme: &Theme) -> Line<'static> {
    let spans = hints.into_iter().map(|(key, does)| {
        [Span::styled(format!(" {key}"), theme.accent.bold()), Span::raw(format!(" {does} "))]
    });
    spans.flatten().collect()
}

/// Estimates how many rows the lines take when they are wrapped. A long line counts a quarter extra, since breaking at
/// spaces leaves part of each row empty.
fn height_of(lines: &[Line<'_>], width: u16) -> u16 {
    let width = usize::from(width.max(1));
    let rows =
        |line: &Line<'_>| if line.width() <= width { 1 } else { (line.width() * 5 / 4).div_ceil(width) };
    u16::try_from(lines.iter().map(rows).sum::<usize>()).unwrap_or(u16::MAX)
}

pub fn dialog(frame: &mut Frame<'_>, title: &str, lines: Vec<Line<'_>>, answers: &str) {
    let width = frame.area().width.min(WIDEST_DIALOG);
    let height = height_of(&lines, width.saturating_sub(BORDER_COLUMNS)).saturating_add(BORDER_ROWS);
    let area = frame.area().centered(Length(width), Length(height));
    let block = Block::bordered()
        .border_type(BorderType::Double)
        .padding(Padding::horizontal(1))
        .title(Line::raw(format!(" {title} ")).bold())
        .title_bottom(Line::raw(format!(" {answers} ")).bold().right_aligned());
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: false }).block(block), area);
}
