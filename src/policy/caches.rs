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
    // A named folder covers what is in it. That also drops words such as passwords, which look like paths after a `cd`.
    named.sort();
    named.dedup_by(|inner, outer| inner.starts_with(&*outer) && cache_around(outer).is_some());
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
    let arguments = action.argv.iter().skip(1).flat_map(readings_of).map(|path| cwd.join(path));
    let entered = (*cwd != places.cwd).then(|| cwd.clone());
    arguments.chain(action.redirects_to.iter().cloned()).chain(entered).collect()
}

/// Returns the paths that an argument may be: the whole argument, and the part after an `=`, as in `--dir=PATH`. An
/// argument such as `cache/$(cat list)`, which is known only in part, gives the folder in which it starts.
fn readings_of(argument: &Arg) -> impl Iterator<Item = PathBuf> {
    let whole = argument.bytes();
    let value = whole.iter().position(|byte| *byte == b'=').map(|at| &whole[at + 1..]);
    let is_known = |name: &&OsStr| argument.known || !name.as_bytes().iter().any(|it| b"*?[{$`".contains(it));
    let known_start =
        move |text| Path::new(OsStr::from_bytes(text)).iter().take_while(is_known).collect::<PathBuf>();
    [whole].into_iter().chain(value).map(known_start).filter(|path| !path.as_os_str().is_empty())
}
