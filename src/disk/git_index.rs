//! What a git index stages, apart from its cache of file times.
//!
//! `git status`, which shell prompts and editors run all the time, rewrites the index to refresh that
//! cache. That is neither a change worth reporting nor a conflict.

use std::io::Read;
use std::path::Path;

use super::content;

const LARGEST: u64 = 64 << 20;

/// Equal for two indexes that stage the same things. `None` for any other file.
pub fn staged_digest(path: &Path) -> Option<u32> {
    let mut file = content::open(path).ok()?.take(LARGEST);
    let mut bytes = vec![0; 4];
    file.read_exact(&mut bytes).ok().filter(|()| bytes == b"DIRC")?;
    file.read_to_end(&mut bytes).ok()?;
    // Nothing in the file says whether its ids are SHA-1 or SHA-256.
    [20, 32].into_iter().find_map(|id_length| digest(&bytes, id_length))
}

pub fn has_index_name(path: &Path) -> bool {
    path.ends_with("index") && path.components().any(|part| part.as_os_str() == ".git")
}

fn digest(bytes: &[u8], id_length: usize) -> Option<u32> {
    let word = |at: usize| Some(u32::from_be_bytes(bytes.get(at..at + 4)?.try_into().ok()?));
    let compressed_names = word(4)? == 4;
    let mut hasher = crc32fast::Hasher::new();
    let mut at = 12;
    for _ in 0..word(8)? {
        let (mode, id, flags) = (at + 24, at + 40, at + 40 + id_length);
        let mut name = flags + if bytes.get(flags)? & 0x40 == 0 { 2 } else { 4 };
        if compressed_names {
            name += bytes.get(name..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
        }
        let end = name + bytes.get(name..)?.iter().position(|byte| *byte == 0)?;
        hasher.update(&bytes[mode..mode + 4]);
        hasher.update(&bytes[id..end]);
        at = if compressed_names { end + 1 } else { at + (end - at + 8) / 8 * 8 };
    }
    while at + id_length < bytes.len() {
        let extension = bytes.get(at..at + 8 + word(at + 4)? as usize)?;
        // Those in upper case are optional caches; the others, such as a split index, hold entries.
        if extension[0].is_ascii_lowercase() {
            hasher.update(extension);
        }
        at += extension.len();
    }
    (at + id_length == bytes.len()).then(|| hasher.finalize())
}
