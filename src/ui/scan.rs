//! Renders the summary that `guard scan` prints for people.

use owo_colors::OwoColorize;

use crate::reorganize::{Duplicates, Scan};
use crate::text::escape::escape;
use crate::text::words::{bytes, count};
use crate::text::{put, put_line};

const TYPES_SHOWN: usize = 12;
const GROUPS_SHOWN: usize = 10;
const PATHS_SHOWN: usize = 5;

pub fn render(scan: &Scan, name: &str) -> String {
    let mut out = format!("{}: {}, {}", name.bold(), count(scan.files, "file"), bytes(scan.bytes));
    if scan.folders > 0 {
        put!(out, ", {}", count(scan.folders, "folder"));
    }
    if scan.others > 0 {
        put!(out, ", {}", count(scan.others, "linked or special file"));
    }
    out.push('\n');
    write_types(&mut out, scan);
    if scan.files > 1 && !scan.largest.is_empty() {
        heading(&mut out, "Largest");
        for (size, path) in &scan.largest {
            put_line!(out, "{:>11}  {}", bytes(*size), escape(path));
        }
    }
    if let Some(groups) = &scan.duplicates {
        write_duplicates(&mut out, groups);
    }
    if scan.unreadable > 0 {
        heading(&mut out, "Could not read");
        for entry in &scan.errors {
            put_line!(out, "  {}: {}", escape(&entry.path), entry.error.yellow());
        }
        write_rest(&mut out, 2, scan.unreadable - scan.errors.len() as u64, "more path");
    }
    out
}

fn heading(out: &mut String, text: &str) {
    put_line!(out, "\n{}", text.bold());
}

/// Writes a line such as "and 3 more types (see --json)", unless `number` is 0.
fn write_rest(out: &mut String, indent: usize, number: u64, noun: &str) {
    if number > 0 {
        put_line!(out, "{:indent$}{}", "", format!("and {} (see --json)", count(number, noun)).dimmed());
    }
}

fn write_types(out: &mut String, scan: &Scan) {
    if scan.types.is_empty() {
        return;
    }
    heading(out, "By type");
    let width = count(scan.files, "file").len() + 1;
    for total in scan.types.iter().take(TYPES_SHOWN) {
        let files = count(total.files, "file") + if total.files == 1 { " " } else { "" };
        put_line!(out, "{:>11} {files:>width$}  {}", bytes(total.bytes), total.mime);
    }
    write_rest(out, 2, scan.types.len().saturating_sub(TYPES_SHOWN) as u64, "more type");
}

fn write_duplicates(out: &mut String, groups: &[Duplicates]) {
    if groups.is_empty() {
        return heading(out, "No duplicates");
    }
    let wasted = groups.iter().fold(0, |sum: u64, group| sum.saturating_add(group.wasted));
    heading(out, &format!("Duplicates: {}, wasting {}", count(groups.len() as u64, "group"), bytes(wasted)));
    for group in groups.iter().take(GROUPS_SHOWN) {
        let mut label = bytes(group.size);
        for path in group.paths.iter().take(PATHS_SHOWN) {
            put_line!(out, "{:>11}  {}", std::mem::replace(&mut label, "=".into()), escape(path));
        }
        write_rest(out, 13, group.paths.len().saturating_sub(PATHS_SHOWN) as u64, "more file");
    }
    write_rest(out, 2, groups.len().saturating_sub(GROUPS_SHOWN) as u64, "more group");
}
