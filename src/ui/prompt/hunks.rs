//! The prompts of `rollback --patch`: one for each hunk of a text file, and one for each other change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use owo_colors::OwoColorize;
use similar::{ChangeTag, DiffOp, TextDiff};

use super::terminal::Terminal;
use crate::disk::change::Change;
use crate::disk::places::Places;
use crate::disk::value::ValueClassifier;
use crate::pipeline::describe::{Length, changeset};
use crate::text::escape::escape;
use crate::undo::{Hunk, Plan, Request};

const CONTEXT_LINES: usize = 3;
const HELP: &str = "y  yes\nn  no, leave it\na  yes to the rest of this file\nd  no to the rest of this file\n\
    q  no to all the rest, and carry out what was chosen\nCtrl-C changes nothing.\n";

/// Asks the questions, and remembers the answers that cover more than one hunk.
struct HunkChooser<'a> {
    terminal: &'a Terminal,
    /// The answer that the user gave for all the remaining hunks of this file.
    answer_for_rest: Option<bool>,
    has_quit: bool,
    /// Whether the user has said yes to anything.
    has_chosen: bool,
}

/// Asks about each change in `plan`, and returns a request for just the changes that the user chose. Returns `None` if
/// the user chose none, or pressed Ctrl-C.
pub fn choose(terminal: &Terminal, plan: &Plan, request: &Request, places: &Places) -> Option<Request> {
    let mut chooser = HunkChooser { terminal, answer_for_rest: None, has_quit: false, has_chosen: false };
    let mut chosen = Request { lists_texts: false, ..request.clone() };
    for (top, changes) in group_by_question(plan, places) {
        chooser.answer_for_rest = None;
        let Some(text) = plan.texts.iter().find(|text| text.path == top) else {
            if !chooser.agrees(&changeset::render(&changes, places, Length::Short))? {
                match top.ends_with(".git") {
                    true => chosen.keep_git = true,
                    false => chosen.exclude.push(top),
                }
            }
            continue;
        };
        let wanted = chooser.pick(text, &places.show(&top))?;
        if wanted == text.written {
            chosen.exclude.push(top);
        } else if wanted != text.wanted {
            chosen.hunks.push(Hunk { wanted, ..text.clone() });
        }
    }
    chooser.has_chosen.then_some(chosen)
}

/// Groups the changes so that each group gets one question: a repository, a build folder, a folder that is created
/// or deleted, or a file.
fn group_by_question(plan: &Plan, places: &Places) -> BTreeMap<PathBuf, Vec<Change>> {
    let classifier = ValueClassifier::new(&places.workspace, &places.home);
    let mut groups: BTreeMap<PathBuf, Vec<Change>> = BTreeMap::new();
    for change in &plan.changes {
        let value = classifier.value(&change.path, change.is_dir);
        let repository = change.path.ancestors().filter(|up| up.ends_with(".git")).last();
        let folder = change.path.ancestors().find(|up| groups.contains_key(*up));
        let top: &Path = value.folder().or(repository).or(folder).unwrap_or(&change.path);
        groups.entry(top.to_owned()).or_default().push(change.clone());
    }
    groups
}

impl HunkChooser<'_> {
    /// Asks about each hunk, and returns the text with the chosen ones applied, or `None` on Ctrl-C.
    fn pick(&mut self, text: &Hunk, name: &str) -> Option<Vec<u8>> {
        let diff = TextDiff::from_lines(text.written.as_slice(), text.wanted.as_slice());
        let hunks = diff.grouped_ops(CONTEXT_LINES);
        let mut taken: Vec<DiffOp> = Vec::new();
        for (number, hunk) in (1..).zip(&hunks) {
            let line = hunk.first().map_or(0, |op| op.old_range().start) + 1;
            let mut shown = format!("{}\n", format!("{name}:{line} ({number} of {})", hunks.len()).bold());
            for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
                shown += &show_line(change.tag(), change.value());
            }
            if self.agrees(&shown)? {
                taken.extend(hunk);
            }
        }
        let mut result = Vec::new();
        for op in diff.ops() {
            let left_out = if taken.contains(op) { ChangeTag::Delete } else { ChangeTag::Insert };
            result.extend(diff.iter_changes(op).filter(|it| it.tag() != left_out).flat_map(|it| it.value()));
        }
        Some(result)
    }

    /// Asks whether to make one change. Returns `None` on Ctrl-C.
    fn agrees(&mut self, shown: &str) -> Option<bool> {
        if self.has_quit || self.answer_for_rest.is_some() {
            return Some(self.answer_for_rest == Some(true));
        }
        self.terminal.write(shown);
        let prompt = format!("{} [y/n/a/d/q/?] ", "Make this change?".bold());
        loop {
            let answer = self.terminal.ask_word(&prompt)?;
            let is_yes = matches!(answer.as_str(), "y" | "yes" | "a");
            match answer.as_str() {
                "y" | "yes" | "n" | "no" => {}
                "a" | "d" => self.answer_for_rest = Some(is_yes),
                "q" | "quit" => self.has_quit = true,
                _ => {
                    self.terminal.write(HELP);
                    continue;
                }
            }
            self.has_chosen |= is_yes;
            return Some(is_yes);
        }
    }
}

fn show_line(tag: ChangeTag, line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let cells: Vec<String> = line.trim_end_matches(['\r', '\n']).split('\t').map(escape).collect();
    let line = cells.join("\t");
    match tag {
        ChangeTag::Equal => format!(" {line}\n"),
        ChangeTag::Delete => format!("{}\n", format!("-{line}").red()),
        ChangeTag::Insert => format!("{}\n", format!("+{line}").green()),
    }
}
