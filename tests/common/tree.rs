//! Exact snapshots of a tree: everything that a rollback must bring back.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

/// A moment before the first snapshot. It leaves room for disks whose times are whole seconds.
static STARTED: LazyLock<(i64, i64)> =
    LazyLock::new(|| (UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 - 3, 0));

/// The content of a file or folder whose mode shuts out the user who runs the tests.
const UNREADABLE: &str = "unreadable";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    mode: String,
    owner: (u32, u32),
    content: String,
    xattrs: BTreeMap<Vec<u8>, Vec<u8>>,
    /// Stands for its hard-link group. The link count would take in links in the trash.
    first_link: PathBuf,
    mtime: (i64, i64),
}

impl Entry {
    fn is_file(&self) -> bool {
        self.mode.len() == 6 && self.mode.starts_with("10")
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tree(BTreeMap<PathBuf, Entry>);

impl Tree {
    /// Asserts that an undo has brought back `wanted`, and names only the paths that differ. A file may have a
    /// later mtime, since one whose content changes must look new. [`Self::assert_times`] is exact about that.
    #[track_caller]
    pub fn assert_is(&self, wanted: &Tree) {
        let differs = |path: &&PathBuf| match (self.0.get(*path), wanted.0.get(*path)) {
            (Some(is), Some(wanted)) if is.is_file() && is.mtime != wanted.mtime => {
                is.mtime < *STARTED || *is != Entry { mtime: is.mtime, ..wanted.clone() }
            }
            (is, wanted) => is != wanted,
        };
        let paths: std::collections::BTreeSet<_> = self.0.keys().chain(wanted.0.keys()).collect();
        let differences: Vec<_> = (paths.into_iter().filter(differs))
            .map(|path| format!("{path:?}\n  is   {:?}\n  want {:?}", self.0.get(path), wanted.0.get(path)))
            .collect();
        assert!(differences.is_empty(), "{}", differences[..differences.len().min(10)].join("\n"));
    }

    /// After an undo from `undone` to `wanted`, a file that was missing has its old mtime, and one that had other
    /// content has a new one. Hard links share a time, so they are passed over.
    #[track_caller]
    pub fn assert_times(&self, undone: &Tree, wanted: &Tree) {
        let is_linked = |path: &PathBuf, is: &Entry| {
            self.0.iter().any(|(other, entry)| other != path && entry.first_link == is.first_link)
        };
        let is_git = |path: &PathBuf| path.iter().any(|name| name == ".git");
        for (path, is) in
            self.0.iter().filter(|(path, is)| is.is_file() && !is_git(path) && !is_linked(path, is))
        {
            match undone.0.get(path) {
                // Nothing is known of a file in a folder that could not be listed.
                None if path
                    .ancestors()
                    .filter_map(|it| undone.0.get(it))
                    .any(|it| it.content == UNREADABLE) => {}
                // A file that was moved and edited is rewritten too.
                None if undone.0.keys().all(|path| wanted.0.contains_key(path)) => {
                    assert_eq!(is.mtime, wanted.0[path].mtime, "{path:?} lost its time");
                }
                Some(was) if was.is_file() && was.content != is.content => {
                    assert!(is.mtime >= *STARTED, "{path:?} looks old");
                }
                _ => {}
            }
        }
    }

    pub fn paths(&self) -> Vec<&PathBuf> {
        self.0.keys().collect()
    }

    /// For comparing two separate runs, whose clocks differ.
    pub fn without_times(mut self) -> Self {
        self.0.values_mut().for_each(|entry| entry.mtime = (0, 0));
        self
    }
}

pub fn snapshot(root: &Path) -> Tree {
    LazyLock::force(&STARTED);
    let mut first_links = BTreeMap::new();
    let found = walkdir::WalkDir::new(root).sort_by_file_name().into_iter().filter_map(Result::ok);
    let entries = found.filter_map(|found| {
        let (path, info) = (found.path(), found.path().symlink_metadata().ok()?);
        let name = path.strip_prefix(root).unwrap().to_owned();
        let content = match fs::read_link(path) {
            Ok(target) => target.as_os_str().as_bytes().escape_ascii().to_string(),
            Err(_) if info.is_file() => fs::read(path).map_or(UNREADABLE.into(), |bytes| digest(&bytes)),
            Err(_) if info.is_dir() && fs::read_dir(path).is_err() => UNREADABLE.into(),
            Err(_) => String::new(),
        };
        let entry = Entry {
            mode: format!("{:o}", info.mode()),
            owner: (info.uid(), info.gid()),
            content,
            xattrs: xattrs(path),

            first_link: first_links.entry((info.dev(), info.ino())).or_insert(name.clone()).clone(),
            // A folder's time follows the names in it, and no undo sets it back.
            mtime: if info.is_dir() { (0, 0) } else { (info.mtime(), info.mtime_nsec()) },
        };
        Some((name, entry))
    });
    Tree(entries.collect())
}

fn digest(bytes: &[u8]) -> String {
    if bytes.len() <= 40 { bytes.escape_ascii().to_string() } else { blake3::hash(bytes).to_string() }
}

fn xattrs(path: &Path) -> BTreeMap<Vec<u8>, Vec<u8>> {
    let mut buffer = [0; 4096];
    let length = rustix::fs::llistxattr(path, &mut buffer[..]).unwrap_or(0);
    let names = buffer[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty());
    // macOS sets this one by itself.
    let names = names.filter(|name| *name != b"com.apple.provenance");
    let pairs = names.map(|name| {
        let mut value = [0; 4096];
        let length = rustix::fs::lgetxattr(path, name, &mut value[..]).unwrap_or(0);
        (name.to_vec(), value[..length].to_vec())
    });
    pairs.collect()
}
