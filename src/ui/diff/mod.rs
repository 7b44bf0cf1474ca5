//! Renders changes to files as diffs: coloured and escaped for people, or byte for byte for `git apply`.

pub mod appliable;
mod git_format;
pub mod overview;
pub mod patch;

use std::io::{IsTerminal, Write};

use owo_colors::{OwoColorize, Style};

use super::output;
use crate::error::{Context, Result};
use crate::history::lines::{self, Hunk, Sign, is_binary};
use crate::text::escape::{escape, escape_content};
use crate::text::words;

/// The numbers of lines that a diff adds and removes.
#[derive(Clone, Copy, Default)]
pub struct LineCounts {
    pub added: u64,
    pub removed: u64,
}

/// Renders the diff of one file, or a one-line summary if either version is binary. `old` or `new` is `None` if the
/// file did not exist then. The result is empty if the two are the same.
pub fn render(name: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    if old == new {
        return String::new();
    }
    let name = escape(name);
    let (text, _) = compare([&name, &name], old, new);
    text
}

/// Renders a diff, given the escaped name of each side. For a text file it also counts the lines added and
/// removed.
fn compare(
    [old_name, name]: [&str; 2],
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> (String, Option<LineCounts>) {
    if [old, new].into_iter().flatten().any(is_binary) {
        return (format!("{}\n", binary_summary(name, old, new).bold()), None);
    }
    let from = old.map_or_else(|| "/dev/null".into(), |_| label("a", old_name));
    let to = new.map_or_else(|| "/dev/null".into(), |_| label("b", name));
    let mut text = format!("{}\n{}\n", format_args!("--- {from}").bold(), format_args!("+++ {to}").bold());
    let hunks = lines::hunks(old.unwrap_or_default(), new.unwrap_or_default());
    text.extend(hunks.iter().map(render_hunk));
    let total = |sign| hunks.iter().map(|hunk| hunk.count(sign)).sum();
    (text, Some(LineCounts { added: total(Sign::Added), removed: total(Sign::Removed) }))
}

/// Puts git's `a/` or `b/` before a relative name. An absolute name, or one that starts with `~`, stays as it is.
fn label(side: &str, name: &str) -> String {
    if name.starts_with('~') || std::path::Path::new(name).has_root() {
        name.into()
    } else {
        format!("{side}/{name}")
    }
}

fn binary_summary(name: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let size = |content: &[u8]| words::bytes(content.len() as u64);
    match (old, new) {
        (Some(old), Some(new)) => format!("Binary file {name} changed ({} -> {})", size(old), size(new)),
        (Some(old), None) => format!("Binary file {name} deleted ({})", size(old)),
        (None, new) => format!("Binary file {name} created ({})", size(new.unwrap_or_default())),
    }
}

pub fn render_hunk(hunk: &Hunk<'_>) -> String {
    let mut text = format!("{}\n", hunk.header.cyan());
    for (sign, line) in &hunk.lines {
        let style = match sign {
            Sign::Same => Style::new(),
            Sign::Removed => Style::new().red(),
            Sign::Added => Style::new().green(),
        };
        text += &format!("{}\n", format_args!("{}{}", sign.mark(), escape_line(line)).style(style));
        if !line.ends_with(b"\n") {
            text += "\\ No newline at end of file\n";
        }
    }
    text
}

/// Returns a line of a file without its line feed, and with control characters escaped.
pub fn escape_line(line: &[u8]) -> String {
    escape_content(line.strip_suffix(b"\n").unwrap_or(line))
}

/// Prints `bytes` unchanged if stdout is a file or a pipe. On a terminal it escapes them, so that they cannot send
/// control codes.
pub fn print_exactly(bytes: &[u8]) -> Result<()> {
    let mut out = std::io::stdout().lock();
    if out.is_terminal() {
        return output::print(&escape_content(bytes));
    }
    out.write_all(bytes).and_then(|()| out.flush()).context(|| "cannot write to stdout")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(old: Option<&[u8]>, new: Option<&[u8]>) -> String {
        crate::text::layout::plain(&render("f", old, new))
    }

    #[test]
    fn reads_like_git() {
        assert_eq!(
            plain(Some(b"1\n2\n3\n4\n5\n6\n"), Some(b"1\n2\n3\n4\nfive\n6")),
            "--- a/f\n+++ b/f\n@@ -2,5 +2,5 @@\n 2\n 3\n 4\n-5\n-6\n+five\n+6\n\\ No newline at end of file\n"
        );
        assert_eq!(plain(None, Some(b"a\n")), "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+a\n");
        assert_eq!(plain(Some(b""), None), "--- a/f\n+++ /dev/null\n");
        assert_eq!(plain(Some(b"a"), Some(b"a")), "");
        assert!(render("f", Some(b"a\n"), None).contains("\x1b[31m-a"));
    }

    #[test]
    fn content_cannot_steer_the_terminal() {
        assert!(plain(None, Some(b"\x1b[2J\tcaf\xe9\r\n")).ends_with("+\\x1b[2J\tcaf\\xe9\\r\n"));
    }

    #[test]
    fn sums_up_binary_files() {
        assert_eq!(plain(Some(b"a\n"), Some(&[0; 2048])), "Binary file f changed (2 B -> 2.0 KB)\n");
        assert_eq!(plain(Some(&[0]), None), "Binary file f deleted (1 B)\n");
    }
}
