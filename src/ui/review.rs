//! Renders the changes that are pending review as a list, as a diff or as JSON.

use owo_colors::OwoColorize;
use serde_json::{Value, json};

use super::diff::render_hunk;
use crate::disk::places::Places;
use crate::history::lines;
use crate::history::review::{Author, Cause, Hunk, PendingFile, Review};
use crate::pipeline::describe::history::{prompt_line, title};
use crate::pipeline::describe::time::timestamp;
use crate::store::Store;
use crate::text::escape::for_json;
use crate::text::layout;
use crate::text::words::count;

const CONTEXT_LINES: usize = 3;

/// Describes on one line what caused a change: the start of the prompt, or the command if there was no prompt.
pub fn cause_line(cause: &Cause) -> String {
    cause.turn.as_ref().map_or_else(|| title(&cause.operation), prompt_line)
}

/// Returns the file's path, or "old → new" if the file has moved.
pub fn name(file: &PendingFile, places: &Places) -> String {
    let from = file.from().map(|from| format!("{} → ", places.show(from))).unwrap_or_default();
    format!("{from}{}", places.show(file.path()))
}

/// Formats the numbers of added and removed lines, as in "+3 -1", or says that the file is not compared as text.
pub fn size(file: &PendingFile) -> String {
    match file.line_counts() {
        _ if file.weave.is_none() => "(not compared as text)".into(),
        (0, 0) => String::new(),
        (added, removed) => format!("+{added} -{removed}"),
    }
}

pub fn list(review: &Review, files: &[&PendingFile], places: &Places) -> String {
    let row = |file: &&PendingFile| {
        vec![
            file.status().letter().to_string(),
            name(file, places),
            size(file),
            ids(review, &file.authors()).join(" "),
        ]
    };
    let mut text = format!("{} to review\n", count(files.len() as u64, "file").bold());
    text += &layout::table(&Vec::from_iter(files.iter().map(row)));
    text.push('\n');
    for (author, cause, _) in review.files_by_cause() {
        if files.iter().any(|file| file.authors().contains(&author)) {
            text += &format!("{} {}\n", cause.id().yellow(), cause_line(cause));
        }
    }
    text
}

/// Returns the hunk with its context lines, under a header that holds the hunk's id.
pub fn with_context<'a>(file: &'a PendingFile, hunk: &Hunk) -> lines::Hunk<'a> {
    let remark = if hunk.is_edited { ", with your own edit" } else { "" };
    let header = format!("@@ line {} @@ hunk {}{remark}", hunk.new.start + 1, hunk.id);
    let lines = file.weave.as_ref().map(|weave| weave.lines_of(hunk, CONTEXT_LINES)).unwrap_or_default();
    lines::Hunk { header, new_lines: hunk.new.clone(), lines }
}

pub fn diff(files: &[&PendingFile], places: &Places) -> String {
    let mut text = String::new();
    for file in files {
        let heading = format!("{} {} {}", file.status().letter(), name(file, places), size(file));
        text += &format!("{}\n", heading.trim_end().bold());
        text.extend(file.hunks.iter().map(|hunk| render_hunk(&with_context(file, hunk))));
    }
    text
}

fn ids<'a>(review: &'a Review, authors: &[Author]) -> Vec<&'a str> {
    authors.iter().filter_map(|author| Some(review.causes.get(author)?.id())).collect()
}

/// Describes the pending changes to `files` as JSON, for editors and scripts. `with_texts` adds each file's accepted
/// and current text. The `watch` key lists the files that an editor should watch, to know when to ask again.
pub fn json(
    store: &Store,
    places: &Places,
    review: &Review,
    files: &[&PendingFile],
    with_texts: bool,
) -> Value {
    let hunk = |hunk: &Hunk| {
        json!({
            "id": hunk.id,
            "old_start": hunk.old.start + 1,
            "old_lines": hunk.old.len(),
            "new_start": hunk.new.start + 1,
            "new_lines": hunk.new.len(),
            "turns": ids(review, &hunk.authors),
            "edited": hunk.is_edited,
        })
    };
    let file = |file: &&PendingFile| {
        let (added, removed) = file.line_counts();
        let mut json = json!({
            "path": for_json(file.path()),
            "from": file.from().map(for_json),
            "status": file.status(),
            "text": file.weave.is_some(),
            "added": added,
            "removed": removed,
            "turns": ids(review, &file.authors()),
        });
        json["hunks"] = file.hunks.iter().map(hunk).collect();
        if let Some(weave) = file.weave.as_ref().filter(|_| with_texts) {
            json["accepted"] = decoded(&weave.accepted()).into();
            json["current"] = decoded(&weave.current()).into();
        }
        json
    };
    let turn = |(_, cause, _): &(Author, &Cause, _)| {
        json!({
            "id": cause.id(),
            "is_prompt": cause.turn.is_some(),
            "prompt": cause.turn.as_ref().and_then(|turn| turn.prompt.as_ref()),
            "title": cause_line(cause),
            "at": timestamp(cause.turn.as_ref().map_or(cause.operation.begin.at, |turn| turn.at)),
        })
    };
    let mut json = json!({"workspace": for_json(&places.workspace)});
    let reflog = crate::disk::git::own_folder(&places.workspace).join("logs/HEAD");
    json["watch"] = json!([for_json(store.watched_file()), for_json(reflog)]);
    json["files"] = files.iter().map(file).collect();
    json["turns"] = review.files_by_cause().iter().map(turn).collect();
    json
}

/// Decodes UTF-8 lossily, and drops a byte-order mark, so that the text matches what an editor shows.
fn decoded(text: &[u8]) -> String {
    let (decoded, _had_errors) = encoding_rs::UTF_8.decode_with_bom_removal(text);
    decoded.into_owned()
}
