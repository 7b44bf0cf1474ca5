//! A change as a patch that `git apply` takes: the very bytes, where the other diffs spell them out for people.

use std::path::Path;

use crate::disk::Stat;
use crate::history::lines;
use crate::platform::bytes::OsStrExt;

/// git's own limit on the bytes that one line of a binary patch holds.
const BYTES_PER_LINE: usize = 52;
const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A file on one side of a change.
pub struct Side<'a> {
    /// From the top of the workspace.
    pub name: &'a Path,
    pub stat: &'a Stat,
    /// Empty on both sides if only its name or mode changed.
    pub content: &'a [u8],
}

impl Side<'_> {
    /// git knows only these three.
    fn mode(&self) -> &'static str {
        match self.stat {
            stat if stat.is_symlink() => "120000",
            stat if stat.permissions() & 0o100 != 0 => "100755",
            _ => "100644",
        }
    }
}

/// Empty if git would see no difference.
pub fn patch(old: Option<&Side<'_>>, new: Option<&Side<'_>>) -> Vec<u8> {
    let (Some(first), Some(last)) = (old.or(new), new.or(old)) else { return Vec::new() };
    if first.stat.file_type() != last.stat.file_type() {
        return [patch(old, None), patch(None, new)].concat();
    }
    let [old_content, new_content] = [old, new].map(|side| side.map_or(&[][..], |side| side.content));
    let mut facts = String::new();
    match (old, new) {
        (None, _) => facts += &format!("new file mode {}\n", last.mode()),
        (_, None) => facts += &format!("deleted file mode {}\n", first.mode()),
        _ if first.mode() != last.mode() => {
            facts += &format!("old mode {}\nnew mode {}\n", first.mode(), last.mode());
        }
        _ => {}
    }
    if first.name != last.name {
        facts += &format!("rename from {}\nrename to {}\n", quoted("", first.name), quoted("", last.name));
    }
    if facts.is_empty() && old_content == new_content {
        return Vec::new();
    }
    let (old_name, new_name) = (quoted("a/", first.name), quoted("b/", last.name));
    let mut out = format!("diff --git {old_name} {new_name}\n{facts}").into_bytes();
    if old_content == new_content {
        return out;
    }
    // Without a mode here, git would take an unchanged symlink or script for a plain file.
    let same_mode = if facts.contains(" mode ") { String::new() } else { format!(" {}", last.mode()) };
    out.extend(format!("index {}..{}{same_mode}\n", object_id(old), object_id(new)).bytes());
    if lines::is_binary(old_content) || lines::is_binary(new_content) {
        out.extend(b"GIT binary patch\n");
        // The second is for `git apply --reverse`.
        write_literal(&mut out, new_content);
        write_literal(&mut out, old_content);
    } else {
        let from = if old.is_some() { &old_name } else { "/dev/null" };
        let to = if new.is_some() { &new_name } else { "/dev/null" };
        out.extend(format!("--- {from}\n+++ {to}\n").bytes());
        write_hunks(&mut out, old_content, new_content);
    }
    out
}

fn write_hunks(out: &mut Vec<u8>, old: &[u8], new: &[u8]) {
    for hunk in lines::hunks(old, new) {
        out.extend(format!("{}\n", hunk.header).bytes());
        for (sign, line) in hunk.lines {
            out.push(sign.mark() as u8);
            out.extend(line);
            if !line.ends_with(b"\n") {
                out.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

/// The whole content, deflated, in lines of base 85 that each begin with their length.
fn write_literal(out: &mut Vec<u8>, content: &[u8]) {
    out.extend(format!("literal {}\n", content.len()).bytes());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(content, 6).chunks(BYTES_PER_LINE) {
        let length = line.len() as u8;
        out.push(if length <= 26 { b'A' + length - 1 } else { b'a' + length - 27 });
        for group in line.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(padded);
            out.extend((0..5).rev().map(|place| BASE_85[(number / 85u32.pow(place) % 85) as usize]));
        }
        out.push(b'\n');
    }
    out.push(b'\n');
}

/// git checks a binary file against this before it patches it, and `--3way` finds the base by it.
fn object_id(side: Option<&Side<'_>>) -> String {
    let Some(Side { content, .. }) = side else { return "0".repeat(40) };
    let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", content.len()));
    hash.update(content);
    hash.digest().to_string()
}

/// In C's quotes, unless every byte is plain. Quoting spaces too spares git a guess where the name ends.
fn quoted(prefix: &str, name: &Path) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let name = name.as_os_str().as_bytes();
    let spell = |byte: &u8| match byte {
        _ if is_plain(byte) || *byte == b' ' => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let text: String = name.iter().map(spell).collect();
    if name.iter().all(is_plain) { format!("{prefix}{text}") } else { format!("\"{prefix}{text}\"") }
}
