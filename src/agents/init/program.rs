//! Chooses the path by which an agent's settings call guard. The path must still work after an upgrade, because a hook
//! that cannot find guard blocks every tool that may write.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::disk::content::persist;
use crate::disk::places::Places;
use crate::error::{Context, Result};
use crate::platform::{files, paths};
use crate::programs::search::on_path;
use crate::store;
use crate::text::escape::escape;

/// The names of the folders in which `npx`, `uvx` and similar launchers cache the programs that they download.
const CACHES: [&str; 4] = ["_npx", ".cache", "Caches", "archive-v0"];

/// Returns whether `path`, with its symlinks resolved, is the running executable.
fn is_running_program(path: &Path) -> bool {
    running().is_ok_and(|own| paths::canonicalize(path).is_ok_and(|real| real == own))
}

/// Returns a path to guard that will still work after an upgrade.
///
/// The first choice is guard's entry on PATH, since a package manager keeps that symlink up to date. The second is the
/// running executable. If an upgrade may delete the chosen file, the result is the path of a copy in the store.
pub fn lasting_path(places: &Places) -> Result<PathBuf> {
    let path = on_path("guard").filter(|listed| is_running_program(listed)).map_or_else(running, Ok)?;
    Ok(if may_be_deleted(&path) { copy_path(places) } else { path })
}

/// Returns where the store keeps its copy of the guard executable.
pub fn copy_path(places: &Places) -> PathBuf {
    places.store.join("bin").join(format!("guard{}", env::consts::EXE_SUFFIX))
}

/// Returns whether the store's copy of guard is missing, or differs from the running executable.
pub fn is_copy_stale(places: &Places) -> Result<bool> {
    let own = fs::read(running()?).context(|| "cannot read guard's own program")?;
    Ok(!fs::read(copy_path(places)).is_ok_and(|copy| copy == own))
}

/// Copies the running executable into the store. The old copy is replaced by one rename, since hooks may be running it.
pub fn renew_copy(places: &Places) -> Result<()> {
    let (own, path) = (running()?, copy_path(places));
    let copy = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(&path);
        store::private_folder(folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        fs::copy(own, draft.path())?;
        files::sync(draft.as_file())?;
        persist(draft, &path)
    };
    copy().context(|| format!("cannot copy guard to {}", escape(&path)))
}

fn running() -> Result<PathBuf> {
    env::current_exe().and_then(|own| paths::canonicalize(&own)).context(|| "cannot tell where guard is")
}

/// Returns whether an upgrade or a clean-up may delete `path`. That is so in a cache, and in a folder that is named for
/// a version, such as `node/v22.1.0`.
fn may_be_deleted(path: &Path) -> bool {
    let has_version = |name: &str| {
        let mut numbers = name.split(|it: char| !it.is_ascii_digit() && it != '.');
        numbers.any(|number| number.split('.').filter(|part| !part.is_empty()).count() >= 3)
    };
    path.iter().map(|name| name.to_string_lossy()).any(|name| CACHES.contains(&&*name) || has_version(&name))
}
