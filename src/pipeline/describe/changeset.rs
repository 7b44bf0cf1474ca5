//! Renders a list of file changes as coloured text.

use std::collections::BTreeMap;
use std::path::Path;

use owo_colors::{OwoColorize, Style};
use unicode_width::UnicodeWidthStr;

use super::Length;
use crate::disk::change::{Change, ChangeKind, Size};
use crate::disk::places::Places;
use crate::disk::worktrees;
use crate::policy::{Decision, Risk, Verdict};
use crate::preview::{self, Prediction, QUICK_BUDGET, Unsaved};
use crate::text::escape::escape;
use crate::text::words::{bytes, count, grouped};
use crate::text::{put, put_line};

/// A shortened list has at most this many lines for each kind of change.
const ROWS_PER_KIND: usize = 10;
/// The column of sizes starts after the longest name. A name wider than this is ignored, so that it cannot push the
/// column far to the right.
const NAME_COLUMN: usize = 48;
/// A warning names at most this many paths as examples.
const EXAMPLES: usize = 3;

fn verb_and_style(kind: ChangeKind) -> (&'static str, Style) {
    match kind {
        ChangeKind::Delete => ("delete", Style::new().red()),
        ChangeKind::Modify => ("overwrite", Style::new().red()),
        ChangeKind::Metadata => ("metadata", Style::new().yellow()),
        ChangeKind::Move => ("move", Style::new().green()),
        ChangeKind::Append => ("append", Style::new().green()),
        ChangeKind::Create => ("create", Style::new().green()),
    }
}

struct Row {
    kind: ChangeKind,
    name: String,
    amount: String,
}

/// Renders the changes as lines with ANSI colours, which are stripped later where they are unwanted.
pub fn render(changes: &[Change], places: &Places, length: Length) -> String {
    let (mut rows, mut totals) = (Vec::new(), Vec::new());
    for kind in ChangeKind::ALL {
        let same: Vec<&Change> = changes.iter().filter(|change| change.kind == kind).collect();
        if same.is_empty() {
            continue;
        }
        let (verb, _) = verb_and_style(kind);
        totals.push(format!("{verb} {}", amount(&same)));
        if length == Length::Full || same.len() <= ROWS_PER_KIND {
            rows.extend(same.iter().map(|change| row(change, places)));
        } else {
            rows.extend(folded(kind, &same, places));
        }
    }
    let column = rows.iter().map(|row| row.name.width()).filter(|width| *width <= NAME_COLUMN).max();
    let mut text = String::new();
    for Row { kind, name, amount } in &rows {
        let (verb, style) = verb_and_style(*kind);
        put!(text, "  {}", format_args!("{verb:<9} {name}").style(style));
        if !amount.is_empty() {
            let gap = column.unwrap_or(0).saturating_sub(name.width()) + 2;
            put!(text, "{:gap$}{}", "", amount.dimmed());
        }
        text.push('\n');
    }
    if rows.len() > totals.len() {
        put_line!(text, "  {} {}", "in all:".bold(), totals.join("; "));
    }
    text
}

fn row(change: &Change, places: &Places) -> Row {
    let name = match &change.from {
        Some(from) => {
            format!("{} -> {}", name(from, change.is_dir, places), name(&change.path, change.is_dir, places))
        }
        None => name(&change.path, change.is_dir, places),
    };
    let amount = match change.size {
        Some(size) if change.is_dir && size.files == 0 && !size.partial => String::new(),
        Some(_) if change.is_dir => amount(&[change]),
        Some(size) if size.bytes > 0 || change.destroys() => bytes(size.bytes),
        _ => String::new(),
    };
    Row { kind: change.kind, name, amount }
}

fn name(path: &Path, is_dir: bool, places: &Places) -> String {
    let shown = places.show(path);
    if is_dir && !shown.ends_with('/') { shown + "/" } else { shown }
}

/// Sums up changes as in "1,200 files, 3.4 MB". Folders whose contents were not counted are reported as folders.
fn amount(changes: &[&Change]) -> String {
    let (mut total, mut folders) = (Size::default(), 0);
    for change in changes {
        let size = change.size.unwrap_or(Size { files: u64::from(!change.is_dir), ..Size::default() });
        folders += u64::from(change.is_dir && size.files == 0);
        total.files += size.files;
        total.bytes = total.bytes.saturating_add(size.bytes);
        total.partial |= size.partial;
    }
    let parts = [
        (total.files > 0).then(|| count(total.files, "file")),
        (folders > 0).then(|| count(folders, "folder")),
        (total.bytes > 0).then(|| bytes(total.bytes)),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    format!("{}{}", if total.partial { "at least " } else { "" }, parts.join(", "))
}

/// Shortens a long list by grouping it below the deepest folder that holds all the changes, with rows such as
/// `src/...  120 files`. The biggest groups are shown, so that one large tree cannot hide behind many small files.
fn folded(kind: ChangeKind, changes: &[&Change], places: &Places) -> Vec<Row> {
    let holds_all = |folder: &&Path| changes.iter().all(|change| change.path.starts_with(folder));
    let top = changes[0].path.ancestors().find(holds_all).unwrap_or(Path::new(""));
    let mut groups: BTreeMap<&Path, Vec<&Change>> = BTreeMap::new();
    for change in changes {
        let entry = change.path.ancestors().find(|folder| folder.parent() == Some(top));
        groups.entry(entry.unwrap_or(&change.path)).or_default().push(change);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    let files = |change: &&Change| change.size.map_or(1, |size| size.files.max(1));
    groups.sort_by_cached_key(|(_, group)| std::cmp::Reverse(group.iter().map(files).sum::<u64>()));
    let hidden =
        groups.split_off(if groups.len() > ROWS_PER_KIND { ROWS_PER_KIND - 2 } else { groups.len() });
    groups.sort_by_key(|(entry, _)| *entry);
    let mut rows = Vec::new();
    for (entry, group) in groups {
        rows.push(match group[..] {
            [only] => row(only, places),
            _ => Row { kind, name: format!("{}...", name(entry, true, places)), amount: amount(&group) },
        });
    }
    if !hidden.is_empty() {
        let rest: Vec<&Change> = hidden.into_iter().flat_map(|(_, group)| group).collect();
        rows.push(Row {
            kind,
            name: format!("... {} more", grouped(rest.len() as u64)),
            amount: amount(&rest),
        });
    }
    rows
}

/// Returns whether there are so many changes of one kind that [`Length::Short`] shortens their list.
pub fn is_long(changes: &[Change]) -> bool {
    ChangeKind::ALL
        .iter()
        .any(|kind| changes.iter().filter(|change| change.kind == *kind).count() > ROWS_PER_KIND)
}

/// Returns whether a [`Length::Full`] preview would list more paths than a short one, because a list is long or because
/// a deleted folder has files in it.
pub fn is_folded(changes: &[Change]) -> bool {
    is_long(changes) || changes.iter().any(deletes_folder_with_files)
}

fn deletes_folder_with_files(change: &Change) -> bool {
    change.is_dir && change.kind == ChangeKind::Delete && change.size.is_none_or(|size| size.files > 0)
}

/// Renders the preview of a command: its changes, what could not be predicted, warnings, and the policy's verdict with
/// its reasons.
pub fn preview(prediction: &Prediction, decision: &Decision, places: &Places, length: Length) -> String {
    effects(prediction, places, length) + &reasons(decision)
}

/// Renders the preview without the verdict and its reasons.
pub fn effects(prediction: &Prediction, places: &Places, length: Length) -> String {
    let mut changes = prediction.changes.clone();
    preview::measure(&mut changes, QUICK_BUDGET);
    if length == Length::Full {
        changes = with_contents(&changes);
    }
    let mut text = render(&changes, places, length);
    let unknown = unknowns(prediction);
    let shown = if length == Length::Full { unknown.len() } else { ROWS_PER_KIND };
    for what in unknown.iter().take(shown) {
        put_line!(text, "  {}", format_args!("{:<9} {}", "unknown", escape(what)).yellow());
    }
    if unknown.len() > shown {
        put_line!(text, "  {}", format_args!("{:<9} ... {} more", "unknown", unknown.len() - shown).yellow());
    }
    for warning in warnings(prediction, places) {
        put_line!(text, "{} {warning}", "!".yellow().bold());
    }
    text
}

/// Lists the effects of a command that the preview could not predict, without duplicates.
pub fn unknowns(prediction: &Prediction) -> Vec<&str> {
    let mut seen = rustc_hash::FxHashSet::default();
    let all = prediction.actions.iter().flat_map(|action| &action.unknown);
    all.map(String::as_str).filter(|what| seen.insert(*what)).collect()
}

/// Returns the changes with each deleted folder replaced by the files in it.
fn with_contents(changes: &[Change]) -> Vec<Change> {
    let mut listed = Vec::new();
    for change in changes {
        if !deletes_folder_with_files(change) {
            listed.push(change.clone());
            continue;
        }
        let walk = walkdir::WalkDir::new(&change.path).follow_root_links(false).same_file_system(true);
        let before = listed.len();
        for entry in
            walk.sort_by_file_name().into_iter().flatten().filter(|entry| !entry.file_type().is_dir())
        {
            let size = entry.metadata().ok().map(|info| Size { files: 1, bytes: info.len(), partial: false });
            listed.push(Change { size, ..Change::new(ChangeKind::Delete, entry.into_path()) });
        }
        if listed.len() == before {
            listed.push(change.clone());
        }
    }
    listed
}

/// Returns warnings about a command's changes, such as that uncommitted work would be lost. They are plain lines that
/// are safe to print to a terminal.
pub fn warnings(prediction: &Prediction, places: &Places) -> Vec<String> {
    let mut lines = Vec::new();
    let mut warn_of = |what: &str, paths: Vec<&Path>| {
        let names: Vec<String> = paths.iter().take(EXAMPLES).map(|path| places.show(path)).collect();
        match paths.len() - names.len() {
            _ if names.is_empty() => {}
            0 => lines.push(format!("{what}: {}", names.join(", "))),
            more => lines.push(format!("{what}: {} and {} more", names.join(", "), grouped(more as u64))),
        }
    };
    if prediction.changes.iter().any(Change::destroys) {
        let unsaved = preview::unsaved_work(&prediction.changes, &prediction.resized_files, QUICK_BUDGET);
        let paths = |wanted| {
            unsaved.iter().filter(|(_, how)| *how == wanted).map(|(path, _)| path.as_path()).collect()
        };
        warn_of("uncommitted changes would be lost", paths(Unsaved::Uncommitted));
        warn_of("untracked, so git has no copy", paths(Unsaved::Untracked));
    }
    let touched = prediction.changes.iter().flat_map(Change::paths);
    let mut outside: Vec<&Path> =
        touched.filter(|path| !path.starts_with(&places.workspace)).map(AsRef::as_ref).collect();
    if !outside.is_empty() {
        let siblings = worktrees::siblings_of(&places.workspace);
        outside.retain(|path| !siblings.iter().any(|tree| path.starts_with(tree)));
    }
    warn_of("outside the workspace", outside);
    if prediction.partial {
        lines.push("the list is partial: there were too many files to look at in time".into());
    }
    lines
}

/// Renders the verdict, and each reason with its rule's id and its safer alternative.
pub fn reasons(decision: &Decision) -> String {
    let (verdict, style) = match decision.verdict {
        Verdict::Allow => ("allow", Style::new().green()),
        Verdict::Ask if decision.risk < Risk::High => ("ask", Style::new().yellow()),
        Verdict::Ask => ("ask", Style::new().red()),
        Verdict::Deny => ("deny", Style::new().red()),
    };
    let mut text = format!("{} ({} risk)\n", verdict.style(style.bold()), decision.risk.name());
    for reason in &decision.reasons {
        put!(text, "  {}", escape(&reason.message));
        if !reason.undoable && decision.verdict != Verdict::Deny {
            put!(text, " {}", "This cannot be undone.".red().bold());
        }
        put_line!(text, " {}", format_args!("[{}]", escape(&reason.rule)).dimmed());
        if let Some(safer) = &reason.safer {
            put_line!(text, "    {} {}", "safer:".cyan(), escape(safer));
        }
    }
    text
}
