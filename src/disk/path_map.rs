//! A map keyed by absolute paths, which can also list every entry below a folder.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use crate::platform::bytes::OsStrExt;
use crate::platform::paths::native;

/// A map whose keys are absolute paths. Keys are compared as bytes, so they must have no `.`, `..`, or repeated or
/// trailing separator. A folder sorts before its contents.
#[derive(Debug, Clone)]
pub struct PathMap<T>(BTreeMap<OsString, T>);

impl<T> Default for PathMap<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> PathMap<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, path: &Path) -> Option<&T> {
        self.0.get(native(path).as_os_str())
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.get(path).is_some()
    }

    pub fn insert(&mut self, path: PathBuf, value: T) -> Option<T> {
        self.0.insert(key(path), value)
    }

    pub fn remove(&mut self, path: &Path) -> Option<T> {
        self.0.remove(native(path).as_os_str())
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Path, &T)> {
        self.0.iter().map(|(path, value)| (Path::new(path), value))
    }

    pub fn into_entries(self) -> impl DoubleEndedIterator<Item = (PathBuf, T)> {
        self.0.into_iter().map(|(path, value)| (path.into(), value))
    }

    /// Returns the entry for `path`, or else for the closest folder above it that has an entry.
    pub fn nearest<'p>(&self, path: &'p Path) -> Option<(&'p Path, &T)> {
        if self.is_empty() {
            return None;
        }
        path.ancestors().find_map(|up| Some((up, self.get(up)?)))
    }

    /// Returns the entries below `folder`, without the entry for `folder` itself.
    pub fn below(&self, folder: &Path) -> impl Iterator<Item = (&Path, &T)> {
        self.0.range(range_below(folder)).map(|(path, value)| (Path::new(path), value))
    }

    pub fn has_below(&self, folder: &Path) -> bool {
        !self.is_empty() && self.below(folder).next().is_some()
    }

    /// Removes and returns the entries below `folder`, and leaves the entry for `folder` itself.
    pub fn take_below(&mut self, folder: &Path) -> Vec<(PathBuf, T)> {
        self.0
            .extract_if(range_below(folder), |_, _| true)
            .map(|(path, value)| (path.into(), value))
            .collect()
    }
}

impl<T> FromIterator<(PathBuf, T)> for PathMap<T> {
    fn from_iter<I: IntoIterator<Item = (PathBuf, T)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(path, value)| (key(path), value)).collect())
    }
}

/// Converts a path to a key. On Windows this turns `/` into `\`, since joining a name from git gives a path with both,
/// such as `C:\app\src/main.rs`.
fn key(path: PathBuf) -> OsString {
    match native(&path) {
        Cow::Owned(respelt) => respelt.into(),
        Cow::Borrowed(_) => path.into(),
    }
}

/// Returns the range of keys below `folder`. For `/a` that is `/a/` up to `/a0`, since `0` follows `/` in ASCII.
fn range_below(folder: &Path) -> Range<OsString> {
    let folder = native(folder);
    let bytes = folder.as_os_str().as_bytes();
    // A root ends in a separator already.
    let stem = OsStr::from_bytes(bytes.strip_suffix(&[MAIN_SEPARATOR as u8]).unwrap_or(bytes));
    let ending_in = |character: u8| {
        let mut text = stem.to_owned();
        text.push(char::from(character).encode_utf8(&mut [0; 4]));
        text
    };
    ending_in(MAIN_SEPARATOR as u8)..ending_in(MAIN_SEPARATOR as u8 + 1)
}

/// Returns where `path` is after `from` has moved to `to`. A path outside `from` stays as it is.
pub fn rebased(path: &Path, from: &Path, to: &Path) -> PathBuf {
    match path.strip_prefix(from) {
        Ok(inside) if inside.as_os_str().is_empty() => to.to_owned(),
        Ok(inside) => to.join(inside),
        Err(_) => path.to_owned(),
    }
}

impl PathMap<PathBuf> {
    /// Returns where `path` ends up, reading each entry of the map as a move from its key to its value.
    pub fn follow(&self, path: &Path) -> PathBuf {
        match self.nearest(path) {
            Some((from, to)) => rebased(path, from, to),
            None => path.to_owned(),
        }
    }
}
