//! Finds the shared caches, such as `~/.npm`, that a command changes on purpose.
//!
//! An undo leaves a shared cache alone if a tool changed it only as a side effect, as `npm install` does, since other
//! projects use the cache too. It restores the cache if the command named it, as `rm -r ~/.npm` does.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use crate::disk::places::{Places, resolve};
use crate::disk::value::shared_caches;
use crate::platform::bytes::OsStrExt;
use crate::preview::{Action, Arg, Prediction};

/// If a command names more paths than this, as a glob can, each path is replaced by the cache that holds it. That keeps
/// the stored list short.
const MOST_PATHS: usize = 32;

/// Returns the paths that the command's own text names, and that lie in a shared cache or contain one. Paths that only
/// a script file or a Makefile names do not count.
pub fn named_cache_paths(prediction: &Prediction, places: &Places) -> Vec<PathBuf> {
    let own_actions = prediction.actions.iter().filter(|it| it.runner.is_none() && it.remote.is_none());
    // Resolving symlinks takes system calls, so the paths that are clearly inside the project are dropped first.
    let stays_in_project = |path: &PathBuf| {
        path.starts_with(&places.workspace)
            && !places.home.starts_with(&places.workspace)
            && !path.components().any(|part| part == Component::ParentDir)
    };
    let outside: BTreeSet<PathBuf> =
        own_actions.flat_map(|action| paths_in(action, places)).filter(|it| !stays_in_project(it)).collect();
    if outside.is_empty() {
        return Vec::new();
    }
    let caches = shared_caches(&places.workspace, &places.home);
    let cache_around = |path: &Path| caches.iter().find(|cache| path.starts_with(cache));
    let mut named: Vec<PathBuf> = outside.iter().map(|path| resolve(path)).collect();
    named.retain(|path| cache_around(path).is_some() || caches.iter().any(|cache| cache.starts_with(path)));
    if named.len() > MOST_PATHS {
        named = named.iter().map(|path| cache_around(path).unwrap_or(path).clone()).collect();
        named.dedup();
    }
    named
}

/// Returns an action's arguments read as paths, the targets of its redirects, and its working folder if a `cd` has
/// changed that.
fn paths_in(action: &Action, places: &Places) -> Vec<PathBuf> {
    let cwd = action.cwd.as_ref().unwrap_or(&places.cwd);
    let arguments = action.argv.iter().skip(1).filter_map(known_start).map(|path| cwd.join(path));
    let entered = (*cwd != places.cwd).then(|| cwd.clone());
    arguments.chain(action.redirects_to.iter().cloned()).chain(entered).collect()
}

/// Returns an argument as a path, without any `--option=` before it. If the argument is known only in part, the known
/// folders are returned: `cache/$(cat list)` gives `cache`.
fn known_start(argument: &Arg) -> Option<PathBuf> {
    let value = argument.bytes().splitn(2, |byte| *byte == b'=').last()?;
    let is_known = |name: &&OsStr| argument.known || !name.as_bytes().iter().any(|it| b"*?[{$`".contains(it));
    let path: PathBuf = Path::new(OsStr::from_bytes(value)).iter().take_while(is_known).collect();
    (!path.as_os_str().is_empty()).then_some(path)
}
