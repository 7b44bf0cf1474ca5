//! Finds the real spelling of a name on a disk that ignores case.
//!
//! A Mac's disk finds `readme.md` when asked for `README.md`, and `é` in either Unicode form. `lstat` then says
//! that both are there, and only the folder's listing tells which name the file really has.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::{lstat, names_in};
use crate::platform::{metadata, paths};

/// How long to wait for Linux to drop a deleted name from its cache of directory entries, where other spellings of the
/// name can outlive the file.
const LONGEST_CACHED: Duration = Duration::from_secs(3);

/// Finds the letter case and the Unicode form in which the disk stores names. It caches folders' listings, which go
/// stale, so do not keep it for long. On a case-sensitive disk it lists nothing, and costs about two `lstat` calls for
/// each folder.
#[derive(Default)]
pub struct Spellings {
    folders: FxHashMap<OsString, Folder>,
}

/// What is known about how one folder compares names.
enum Folder {
    CaseSensitive,
    /// The folder ignores case. The map holds its entries' names, keyed by their [`folded`] form.
    CaseInsensitive(FxHashMap<String, OsString>),
}

impl Spellings {
    /// Returns `path` with its last component spelt as the disk stores it, or `None` if it is spelt that way already.
    pub fn respelt(&mut self, path: &Path) -> Option<PathBuf> {
        let (folder, name) = path.parent().zip(path.file_name())?;
        let text = name.to_str()?;
        if let Some(long) = paths::long_name(path) {
            return Some(folder.join(long));
        }
        let needs_listing = match self.folders.get(folder.as_os_str()) {
            // The folder is listed again only if the cached listing has another spelling of this name, which may be
            // outdated. Listing it for every name would take quadratic time.
            Some(Folder::CaseInsensitive(names)) => {
                names.get(&folded(text)).is_some_and(|listed| listed != name) && is_there(path)
            }
            Some(Folder::CaseSensitive) if text.is_ascii() => false,
            _ => self.seems_to_ignore_case(folder, text),
        };
        if !needs_listing {
            return None;
        }
        let listed = names_in(folder).ok()?;
        let is_listed = listed.iter().any(|listed| listed == name);
        let count = listed.len();
        let by_folded = |listed: OsString| (folded(&listed.to_string_lossy()), listed);
        let names: FxHashMap<String, OsString> = listed.into_iter().map(by_folded).collect();
        let real = if is_listed { None } else { names.get(&folded(text)).map(|real| folder.join(real)) };
        // Two names that fold alike, such as `Makefile` and `makefile`, show that the folder does not ignore case
        // after all.
        let kind = if names.len() == count { Folder::CaseInsensitive(names) } else { Folder::CaseSensitive };
        self.folders.insert(folder.into(), kind);
        real
    }

    /// Adds the name of a file that is about to be created to the cached listing of its folder.
    pub fn expect(&mut self, path: &Path) {
        let folder = path.parent().and_then(|folder| self.folders.get_mut(folder.as_os_str()));
        if let (Some(Folder::CaseInsensitive(names)), Some(name)) = (folder, path.file_name()) {
            names.insert(folded(&name.to_string_lossy()), name.into());
        }
    }

    /// Returns whether the path's folder has been found to ignore case.
    pub fn ignores_case_at(&self, path: &Path) -> bool {
        matches!(
            path.parent().and_then(|folder| self.folders.get(folder.as_os_str())),
            Some(Folder::CaseInsensitive(_))
        )
    }

    /// Returns whether `name` is found in `folder` both as given and in another letter case or Unicode form.
    fn seems_to_ignore_case(&mut self, folder: &Path, name: &str) -> bool {
        let other = |candidates: [String; 2]| candidates.into_iter().find(|it| it != name);
        let by_case = other([name.to_lowercase(), name.to_uppercase()]);
        let by_form =
            if name.is_ascii() { None } else { other([name.nfc().collect(), name.nfd().collect()]) };
        if !is_there(&folder.join(name)) {
            return false;
        }
        let ignores_case =
            by_case.iter().chain(&by_form).any(|other| is_there(&folder.join(OsStr::new(other))));
        if !ignores_case && by_case.is_some() && name.is_ascii() {
            self.folders.insert(folder.into(), Folder::CaseSensitive);
        }
        ignores_case
    }
}

/// Returns whether `path` is known to exist, bypassing the kernel's cache of directory entries.
pub fn is_there(path: &Path) -> bool {
    presence(path).unwrap_or(false)
}

/// Returns whether the path is known not to exist. If it cannot be looked up, both this and [`is_there`] are
/// false.
pub fn is_gone(path: &Path) -> bool {
    presence(path).is_ok_and(|is_there| !is_there)
}

/// Returns whether the path exists, bypassing the kernel's cache. After a file is deleted under one spelling,
/// Linux may go on finding the other spellings for a second.
fn presence(path: &Path) -> std::io::Result<bool> {
    match metadata::exists_uncached(path) {
        Some(exists) => Ok(exists),
        None => Ok(lstat(path)?.is_some()),
    }
}

/// Returns whether `path`, which seemed to exist, was only a stale entry in Linux's cache of directory entries. If so,
/// this waits until the entry has expired, since no file can be created under that name before then.
pub fn was_only_cached(path: &Path) -> bool {
    let give_up = Instant::now() + LONGEST_CACHED;
    while !is_there(path) && Instant::now() < give_up {
        if matches!(lstat(path), Ok(None)) {
            return true;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    false
}

/// Returns the form that all spellings of a name share: lower case, in Unicode's decomposed form.
pub fn folded(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.nfd().collect::<String>().to_lowercase() }
}
