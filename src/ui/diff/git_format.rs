//! Writes a change as a patch that `git apply` accepts. The patch holds the file's exact bytes, whereas the diffs for
//! people escape control characters.

use std::path::Path;

use crate::disk::Stat;
use crate::history::lines;
use crate::platform::bytes::OsStrExt;
use crate::platform::paths;

/// git's own limit on the bytes that one line of a binary patch holds.
const BYTES_PER_LINE: usize = 52;
const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A file on one side of a change.
pub struct Side<'a> {
    /// The file's path, relative to the top of the workspace.
    pub name: &'a Path,
    pub stat: &'a Stat,
    /// The file's bytes. If only its name or mode changed, they are left empty on both sides.
    pub content: &'a [u8],
}

impl Side<'_> {
    /// Returns the mode as git writes it. git knows only symlinks, executables and plain files.
    fn mode(&self) -> &'static str {
        match self.stat {
            stat if stat.is_symlink() => "120000",
            stat if stat.permissions() & 0o100 != 0 => "100755",
            _ => "100644",
        }
    }
}

/// Returns the patch for one file, which is empty if git would see no difference.
pub fn patch(old: Option<&Side<'_>>, new: Option<&Side<'_>>) -> Vec<u8> {
    let (Some(first), Some(last)) = (old.or(new), new.or(old)) else { return Vec::new() };
    if first.stat.file_type() != last.stat.file_type() {
        return [patch(old, None), patch(None, new)].concat();
    }
    let [old_content, new_content] = [old, new].map(|side| side.map_or(&[][..], |side| side.content));
    let mut headers = String::new();
    match (old, new) {
        (None, _) => headers += &format!("new file mode {}\n", last.mode()),
        (_, None) => headers += &format!("deleted file mode {}\n", first.mode()),
        _ if first.mode() != last.mode() => {
            headers += &format!("old mode {}\nnew mode {}\n", first.mode(), last.mode());
        }
        _ => {}
    }
    if first.name != last.name {
        headers += &format!("rename from {}\nrename to {}\n", quoted("", first.name), quoted("", last.name));
    }
    if headers.is_empty() && old_content == new_content {
        return Vec::new();
    }
    let (old_name, new_name) = (quoted("a/", first.name), quoted("b/", last.name));
    let mut out = format!("diff --git {old_name} {new_name}\n{headers}").into_bytes();
    if old_content == new_content {
        return out;
    }
    // Unless a header above gives the mode, the `index` line must, or git would treat a symlink or an executable as a
    // plain file.
    let same_mode = if headers.contains(" mode ") { String::new() } else { format!(" {}", last.mode()) };
    out.extend(format!("index {}..{}{same_mode}\n", object_id(old), object_id(new)).bytes());
    if lines::is_binary(old_content) || lines::is_binary(new_content) {
        out.extend(b"GIT binary patch\n");
        // The old content follows the new, so that `git apply --reverse` works too.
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

/// Writes one side of a binary patch: the deflated content, in lines of base 85. Each line starts with its length in
/// bytes, as `A` to `Z` for 1 to 26 and `a` to `z` for 27 to 52.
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

/// Returns git's object id for one side. git checks a binary file against it before patching, and `--3way` uses it
/// to find the base.
fn object_id(side: Option<&Side<'_>>) -> String {
    let Some(Side { content, .. }) = side else { return "0".repeat(40) };
    let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", content.len()));
    hash.update(content);
    hash.digest().to_string()
}

/// Returns `prefix` and `name` as git writes them in a header: as a quoted C string if the name has special bytes. A
/// name with a space is quoted too, so that git need not guess where it ends.
fn quoted(prefix: &str, name: &Path) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let name = paths::with_slashes(name.as_os_str().as_bytes());
    let spell = |byte: &u8| match byte {
        _ if is_plain(byte) || *byte == b' ' => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let text: String = name.iter().map(spell).collect();
    if name.iter().all(is_plain) { format!("{prefix}{text}") } else { format!("\"{prefix}{text}\"") }
}
