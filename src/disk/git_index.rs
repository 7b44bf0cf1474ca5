//! Reads what a git index stages, ignoring its cache of file times.
//!
//! `git status`, which shell prompts and editors run all the time, rewrites the index to refresh that cache. guard must
//! not report such a rewrite as a change, or let it block an undo. gitformat-index(5) describes the file's layout.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use super::content;

/// The size in bytes of the largest index, or other file of git's, that guard reads into memory.
pub const MAX_GIT_FILE_BYTES: u64 = 64 << 20;
/// The bits of an entry's flags that hold the length of its name.
const NAME_LENGTH: u16 = 0xfff;
/// The bits in the first byte of an entry's flags that hold its merge stage.
const STAGE: u8 = 0x30;
/// The bit in the first byte of an entry's flags that says that two more bytes of flags follow.
const EXTENDED: u8 = 0x40;
/// The length of the file metadata at the start of each entry.
const STAT_BYTES: usize = 40;
const SHORTEST_ENTRY: usize = 64;
const SUBMODULE: u32 = 0o160_000;

/// One staged path.
pub struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    /// The ctime and mtime as seconds and nanoseconds, then the device, inode, mode, owner, group and size: ten
    /// big-endian 32-bit numbers.
    pub stat: &'a [u8],
    /// The object id of the entry's content, followed by the entry's flags.
    pub id_and_flags: &'a [u8],
}

/// A parsed git index, which borrows from the file's bytes.
pub struct Index<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The bytes of each extension, with its name and length in front.
    pub extensions: Vec<&'a [u8]>,
    /// The length of an object id in bytes: 20 for SHA-1, or 32 for SHA-256.
    pub id_length: usize,
}

/// Returns a digest of what the index at `path` stages, or `None` if the file is not an index. Two indexes that differ
/// only in cached data or in layout have the same digest.
pub fn staged_digest(path: &Path) -> Option<u32> {
    staged_digest_as(path, path)
}

/// Returns the [`staged_digest`] of a saved copy of an index. `index_path` is where the index was, since the shared
/// part of a split index is in the same folder.
pub fn staged_digest_as(saved: &Path, index_path: &Path) -> Option<u32> {
    digest_of(&read(saved)?, index_path)
}

/// Returns the [`staged_digest`] of the `bytes` of an index that is, or was, at `index_path`.
pub fn digest_of(bytes: &[u8], index_path: &Path) -> Option<u32> {
    with_parsed(bytes, index_path, |index| {
        let mut hasher = crc32fast::Hasher::new();
        for entry in &index.entries {
            let (id, flags) = entry.id_and_flags.split_at(index.id_length);
            // In a split index, an entry that replaces a shared entry has a name length of 0 in its flags. Put the real
            // length back, so that splitting does not change the digest.
            let length = entry.name.len().min(NAME_LENGTH.into()) as u16;
            hasher.update(entry.mode());
            hasher.update(id);
            hasher.update(&(u16::from_be_bytes([flags[0], flags[1]]) | length).to_be_bytes());
            hasher.update(&flags[2..]);
            hasher.update(&entry.name);
        }
        // An extension whose name starts with a capital is an optional cache, so it is left out.
        for extension in index.extensions.iter().filter(|extension| extension[0].is_ascii_lowercase()) {
            hasher.update(extension);
        }
        hasher.finalize()
    })
}

/// Returns the paths that an index stages, relative to the work tree.
pub fn tracked_names(path: &Path) -> Option<Vec<Vec<u8>>> {
    with_parsed(&read(path)?, path, |index| {
        index.entries.into_iter().map(|entry| entry.name.into()).collect()
    })
}

/// Returns the ids of the objects that an index refers to, given the `bytes` that are, or were, at `index_path`.
pub fn objects(bytes: &[u8], index_path: &Path) -> Option<Vec<String>> {
    with_parsed(bytes, index_path, |index| {
        let files = index.entries.iter().filter(|entry| !entry.is_submodule());
        let ids = files.map(|entry| &entry.id_and_flags[..index.id_length]);
        ids.chain(index.cached_trees().unwrap_or_default()).map(hex).collect()
    })
}

/// Parses the `bytes` of the index at `index_path`, and passes the result to `look`. A split index is first joined with
/// its shared part. Returns `None` if either part cannot be read.
pub fn with_parsed<T>(bytes: &[u8], index_path: &Path, look: impl FnOnce(Index<'_>) -> T) -> Option<T> {
    let mut index = Index::parse(bytes)?;
    let Some(mut link) = index.extension(b"link") else { return Some(look(index)) };
    index.extensions.retain(|extension| !extension.starts_with(b"link"));
    let id = link.take(index.id_length)?;
    if id.iter().all(|byte| *byte == 0) {
        return Some(look(index));
    }
    let shared = read(&index_path.with_file_name(format!("sharedindex.{}", hex(id))))?;
    let mut entries = join(Index::parse(&shared)?.entries, index.entries, link)?;
    let stage = |entry: &Entry<'_>| entry.id_and_flags.get(index.id_length).map(|flags| flags & STAGE);
    entries.sort_by(|one, other| (&one.name, stage(one)).cmp(&(&other.name, stage(other))));
    Some(look(Index { entries, ..index }))
}

/// Returns whether git would keep an index at `path`: in `.git`, a bare repository, or the folder of a linked work
/// tree.
pub fn has_index_name(path: &Path) -> bool {
    path.ends_with("index")
        && (path.iter().any(|name| name == ".git") || path.with_file_name("HEAD").is_file())
}

/// Reads the file's bytes. Returns `None` if it is not an index, or is too large.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    let mut file = content::open(path).ok()?;
    let mut bytes = vec![0; 4];
    file.read_exact(&mut bytes).ok()?;
    let length = file.metadata().ok()?.len();
    if bytes != b"DIRC" || length > MAX_GIT_FILE_BYTES {
        return None;
    }
    bytes.reserve(length as usize);
    // The read is capped as well, because a FIFO has no length and a file may grow.
    file.take(MAX_GIT_FILE_BYTES - 4).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

impl Entry<'_> {
    fn mode(&self) -> &[u8] {
        &self.stat[24..28]
    }

    /// Returns the file metadata that git has cached, as the ten numbers in [`Self::stat`].
    pub fn cached(&self) -> [u32; 10] {
        let (words, _) = self.stat.as_chunks();
        std::array::from_fn(|at| u32::from_be_bytes(words[at]))
    }

    pub fn is_submodule(&self) -> bool {
        self.mode() == SUBMODULE.to_be_bytes()
    }

    /// Returns whether the entry has a flag such as assume-unchanged or skip-worktree, or is part of a merge conflict.
    pub fn has_flags(&self, id_length: usize) -> bool {
        self.id_and_flags[id_length] & 0xf0 != 0
    }
}

impl<'a> Index<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        // Nothing in the file says whether its ids are SHA-1 or SHA-256.
        [20, 32].into_iter().find_map(|id_length| Self::parse_with(bytes, id_length))
    }

    /// Parses an index whose object ids have `id_length` bytes. Returns `None` if the bytes do not fit that layout.
    fn parse_with(bytes: &'a [u8], id_length: usize) -> Option<Self> {
        let word = |at: usize| Some(u32::from_be_bytes(bytes.get(at..at + 4)?.try_into().ok()?));
        // The header has 12 bytes: the signature, the version and the number of entries.
        let has_compressed_names = word(4)? == 4;
        let entries = Vec::with_capacity((word(8)? as usize).min(bytes.len() / SHORTEST_ENTRY));
        let mut index = Self { entries, extensions: Vec::new(), id_length };
        let mut at = 12;
        for _ in 0..word(8)? {
            let (id, flags) = (at + STAT_BYTES, at + STAT_BYTES + id_length);
            let flags_end = flags + if bytes.get(flags)? & EXTENDED == 0 { 2 } else { 4 };
            let (mut shared, mut start) = (&[][..], flags_end);
            if has_compressed_names {
                // Version 4 stores how many bytes to drop from the end of the previous name, and then what to append.
                let previous = index.entries.last().map_or(&[][..], |entry| &entry.name);
                let (dropped, length) = varint(bytes.get(start..)?)?;
                shared = &previous[..previous.len().saturating_sub(dropped)];
                start += length;
            }
            let end = start + bytes.get(start..)?.iter().position(|byte| *byte == 0)?;
            let own = &bytes[start..end];
            let name = if shared.is_empty() { own.into() } else { [shared, own].concat().into() };
            index.entries.push(Entry { name, stat: &bytes[at..id], id_and_flags: &bytes[id..flags_end] });
            // Before version 4, each entry is padded with NULs to a multiple of 8 bytes.
            at = if has_compressed_names { end + 1 } else { at + (end - at + 8) / 8 * 8 };
        }
        while at + id_length < bytes.len() {
            let extension = bytes.get(at..at + 8 + word(at + 4)? as usize)?;
            index.extensions.push(extension);
            at += extension.len();
        }
        (at + id_length == bytes.len()).then_some(index)
    }

    fn extension(&self, name: &[u8]) -> Option<Cursor<'a>> {
        self.extensions.iter().find(|extension| extension.starts_with(name)).map(|found| Cursor(&found[8..]))
    }

    /// Returns the ids of the tree objects that are still valid in the `TREE` extension.
    fn cached_trees(&self) -> Option<Vec<&'a [u8]>> {
        let (mut rest, mut trees) = (self.extension(b"TREE")?, Vec::new());
        while !rest.0.is_empty() {
            rest.until(0)?;
            let is_outdated = rest.until(b'\n')?.starts_with(b"-");
            if !is_outdated {
                trees.push(rest.take(self.id_length)?);
            }
        }
        Some(trees)
    }
}

/// Joins the two parts of a split index. The first entries of `own` replace the `shared` entries that `bitmaps` marks
/// as replaced, and the other entries of `own` are added.
fn join<'a>(
    mut shared: Vec<Entry<'a>>,
    own: Vec<Entry<'a>>,
    mut bitmaps: Cursor<'_>,
) -> Option<Vec<Entry<'a>>> {
    let mut own = own.into_iter();
    if !bitmaps.0.is_empty() {
        let (deleted, replaced) = (bitmaps.bitmap(shared.len())?, bitmaps.bitmap(shared.len())?);
        for (entry, _) in shared.iter_mut().zip(replaced).filter(|(_, is_replaced)| *is_replaced) {
            *entry = Entry { name: std::mem::take(&mut entry.name), ..own.next()? };
        }
        let mut deleted = deleted.into_iter();
        shared.retain(|_| deleted.next() != Some(true));
    }
    shared.extend(own);
    Some(shared)
}

/// Decodes git's variable-length number, and returns it with the count of bytes that it takes.
fn varint(bytes: &[u8]) -> Option<(usize, usize)> {
    let mut number = 0usize;
    for (at, byte) in bytes.iter().enumerate() {
        number = number.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some((number, at + 1));
        }
        number = number.checked_add(1)?.checked_mul(128)?;
    }
    None
}

fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A reader over a slice. It holds the bytes that have not been read yet.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn until(&mut self, end: u8) -> Option<&'a [u8]> {
        let text = self.take(self.0.iter().position(|byte| *byte == end)?)?;
        self.take(1)?;
        Some(text)
    }

    fn u32(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    fn u64(&mut self) -> Option<u64> {
        Some(u64::from_be_bytes(self.take(8)?.try_into().ok()?))
    }

    /// Decodes the first `length` bits of an EWAH bitmap, which alternates runs of all-zero or all-one words with
    /// literal words.
    fn bitmap(&mut self, length: usize) -> Option<Vec<bool>> {
        self.take(4)?;
        let count = self.u32()? as usize;
        let mut words = Cursor(self.take(count.checked_mul(8)?)?);
        self.take(4)?;
        let mut bits = Vec::new();
        while let Some(marker) = words.u64() {
            let run = ((marker >> 1) as u32 as usize).saturating_mul(64);
            bits.resize(bits.len().saturating_add(run).min(length), marker & 1 == 1);
            for _ in 0..marker >> 33 {
                let word = words.u64()?;
                bits.extend((0..64).map(|bit| (word >> bit) & 1 == 1));
            }
        }
        bits.resize(length, false);
        Some(bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_past_the_limit_is_not_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "DIRC").unwrap();
        assert_eq!(read(file.path()).unwrap(), b"DIRC");
        file.as_file().set_len(MAX_GIT_FILE_BYTES + 1).unwrap();
        assert!(read(file.path()).is_none());
    }

    #[test]
    fn the_digest_depends_on_what_is_staged_and_not_on_the_layout() {
        let folder = tempfile::tempdir().unwrap();
        let digest_after = |script: &str| {
            let mut bash = std::process::Command::new("bash");
            bash.args(["-ec", script]).current_dir(&folder).env("HOME", folder.path());
            assert!(bash.status().unwrap().success(), "{script}");
            staged_digest(&folder.path().join(".git/index")).unwrap()
        };
        let plain =
            digest_after("git init -q; mkdir d; for n in {1..200}; do echo $n > d/$n; done; git add d");
        for layout in ["--index-version 4", "--split-index", "--index-version 2"] {
            assert_eq!(digest_after(&format!("git update-index {layout}")), plain, "{layout}");
            assert_eq!(digest_after("touch -d 2020-01-01 d/7 d/150; git status > /dev/null"), plain);
        }
        let split = digest_after(
            "echo x > d/9; git rm -qf d/100; echo y > d/new; git add d; git write-tree > /dev/null",
        );
        assert_ne!(split, plain);
        assert_eq!(digest_after("git update-index --no-split-index"), split);

        let bytes = std::fs::read(folder.path().join(".git/index")).unwrap();
        assert_eq!(objects(&bytes, folder.path()).unwrap().len(), 200 + 2);
        assert!((0..300).all(|length| objects(&bytes[..length], folder.path()).is_none()));
    }
}
