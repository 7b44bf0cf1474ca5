//! Renders one file's change for people, in the form that git uses.

use owo_colors::OwoColorize;

use super::{LineCounts, compare, label};
use crate::database::{Outline, outline_of};
use crate::disk::Stat;
use crate::disk::places::Places;
use crate::history::delta::Delta;
use crate::history::delta::PlacedVersion;
use crate::history::lines::LARGEST_COMPARED;
use crate::store::Store;
use crate::text::words::bytes;

/// The diff of one file, ready to be shown.
#[derive(Default)]
pub struct Patch {
    /// The diff, with colour codes.
    pub text: String,
    /// Lines added and removed, for a text file whose two sides are known.
    pub lines: Option<LineCounts>,
    /// Why there are no line counts, such as "binary, 2 B -> 2.0 KB".
    pub note: Option<String>,
}

/// Renders a file's change. Returns `None` if the file ended up as it began.
pub fn of(delta: &Delta, store: &Store, places: &Places) -> Option<Patch> {
    let (name, old_name) = (places.show(delta.path()), places.show(delta.from().unwrap_or(delta.path())));
    let headers = headers(delta, &old_name, &name);
    let (mut patch, mut body) = (Patch::default(), String::new());
    let is_database = delta.sides().any(|side| side.is_database());
    match if is_database { outlines(delta, store) } else { contents(delta, store, LARGEST_COMPARED) } {
        Err(note) => patch.note = Some(note),
        Ok([old, new]) if old != new => {
            (body, patch.lines) = compare([&old_name, &name], old.as_deref(), new.as_deref());
            match patch.lines {
                None => patch.note = Some(format!("binary, {}", sizes(delta))),
                Some(LineCounts { added: 0, removed: 0 }) => body.clear(),
                Some(_) => {}
            }
        }
        Ok(_)
            if is_database
                && delta.old.as_ref().map(|it| it.hash()) != delta.new.as_ref().map(|it| it.hash()) =>
        {
            patch.note = Some("rows or sequences changed; the schema and the number of rows did not".into())
        }
        Ok(_) if !headers.is_empty() => patch.lines = (!delta.is_dir()).then(LineCounts::default),
        Ok(_) if delta.rewritten => return None,
        Ok(_) => patch.note = Some("only its times or attributes changed".into()),
    }
    let title = format!("diff --git {} {}", label("a", &old_name), label("b", &name));
    for line in [title].iter().chain(&headers) {
        patch.text += &format!("{}\n", line.bold());
    }
    match &patch.note {
        Some(note) if body.is_empty() => patch.text += &format!("{}\n", format_args!("({note})").yellow()),
        _ => patch.text += &body,
    }
    Some(patch)
}

/// Returns the header lines that say what changed besides the content, such as `new file mode 100644` or `rename from
/// a`.
pub fn headers(delta: &Delta, old_name: &str, name: &str) -> Vec<String> {
    let what = if delta.is_dir() { "folder" } else { "file" };
    let [old, new] = [&delta.old, &delta.new].map(|side| side.as_ref().map(|version| version.stat));
    let mut headers = Vec::new();
    match (old, new) {
        (None, Some(new)) => headers.push(format!("new {what} mode {}", mode(&new))),
        (Some(old), None) => headers.push(format!("deleted {what} mode {}", mode(&old))),
        (Some(old), Some(new)) => {
            if old.mode != new.mode {
                headers.extend([format!("old mode {}", mode(&old)), format!("new mode {}", mode(&new))]);
            }
            if (old.uid, old.gid) != (new.uid, new.gid) {
                headers.push(format!("old owner {}:{}", old.uid, old.gid));
                headers.push(format!("new owner {}:{}", new.uid, new.gid));
            }
        }
        (None, None) => {}
    }
    if delta.from().is_some() {
        headers.extend([format!("rename from {old_name}"), format!("rename to {name}")]);
    }
    headers
}

/// Formats a mode in octal. A symlink's permissions mean nothing, so they are left out, as git does.
pub fn mode(stat: &Stat) -> String {
    format!("{:06o}", if stat.is_symlink() { stat.file_type() } else { stat.mode })
}

/// Formats the size of each side that exists, as in "2 B -> 2.0 KB".
pub fn sizes(delta: &Delta) -> String {
    let sides = delta.old.iter().chain(&delta.new);
    sides.map(|version| bytes(version.stat.size)).collect::<Vec<_>>().join(" -> ")
}

/// Returns a database's schema and row counts as text, before and after the change, or the reason why they cannot be
/// compared.
fn outlines(delta: &Delta, store: &Store) -> Result<[Option<Vec<u8>>; 2], String> {
    let outline = |side: &PlacedVersion| {
        let dump = side.hash().ok_or("the database could not be read at that time")?;
        outline_of(store, dump)
            .map(Outline::into_text)
            .map_err(|_| "that state of the database is no longer saved")
    };
    Ok([delta.old.as_ref().map(outline).transpose()?, delta.new.as_ref().map(outline).transpose()?])
}

/// Returns a file's old and new content, or the reason why they cannot be compared. A side is `None` if the file is
/// absent there, and both are `None` for a folder or if the content did not change. `largest` is the size limit for
/// each side.
pub fn contents(delta: &Delta, store: &Store, largest: u64) -> Result<[Option<Vec<u8>>; 2], String> {
    if delta.has_unknown_files {
        return Err("its files are not all shown: some have expired, or were changed later".into());
    }
    if !delta.rewritten || delta.is_dir() {
        return Ok([None, None]);
    }
    if delta.sides().any(|version| !version.stat.is_file() && !version.stat.is_symlink()) {
        return Err("not a regular file".into());
    }
    if delta.sides().any(|version| version.stat.size > largest) {
        return Err(format!("too large to compare, {}", sizes(delta)));
    }
    let read = |side: &Option<PlacedVersion>, lack: &str| {
        let read =
            |version: &PlacedVersion| version.read(store).ok_or_else(|| format!("{lack}; {}", sizes(delta)));
        side.as_ref().map(read).transpose()
    };
    Ok([
        read(&delta.old, "the old content is no longer saved")?,
        read(&delta.new, "the new content is not known: the file was changed later, and guard has no copy")?,
    ])
}
