//! Writes the changes to many files as one patch for `git apply`, and reports what such a patch cannot hold.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::git_format::{self, Side};
use super::patch::contents;
use crate::disk::change::ChangeKind;
use crate::disk::places::Places;
use crate::error::Result;
use crate::history::delta::Delta;
use crate::history::delta::PlacedVersion;
use crate::history::git_folder_of;
use crate::store::Store;
use crate::undo::merge::merge;

/// The largest file that goes into a patch, since both of its sides are held in memory.
const LARGEST_PATCHED: u64 = 256 << 20;

/// The ways in which a patch differs from what the operations did.
#[derive(Default)]
pub struct Caveats {
    /// The number of changes that are left out because git takes only paths inside its work tree.
    pub outside: usize,
    /// The files that are left out because their content is not known, each as "path: reason".
    pub unknown: Vec<String>,
    /// The files whose patch includes somebody else's edit, which was made between two of the operations and overlaps
    /// their changes.
    pub mixed: Vec<String>,
}

/// The content of one file before and after a series of changes.
struct Joined {
    /// The content before the first change. It is `None` if the file was absent, or if its content never changed.
    old: Option<Vec<u8>>,
    /// The content after the last change. It is `None` if the file is absent, or if its content never changed.
    new: Option<Vec<u8>>,
    /// Whether `new` includes somebody else's edit, which overlaps the changes and so could not be left out.
    is_mixed: bool,
}

/// Passes the patch for each file to `write`. git's own files are left out, since `git apply` refuses them.
pub fn write(
    mut deltas: Vec<Delta>,
    store: &Store,
    places: &Places,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Caveats> {
    let mut caveats = Caveats::default();
    let is_gits = |path: &Path| git_folder_of(path).is_some() || path.ends_with(".git");
    deltas.retain(|delta| !delta.sides().any(|side| is_gits(&side.path)));
    for delta in &mut deltas {
        // A move into or out of the workspace is written as a file that was created or deleted.
        let is_outside = |side: &mut PlacedVersion| !side.path.starts_with(&places.workspace);
        let crossed = [delta.old.take_if(is_outside), delta.new.take_if(is_outside)];
        delta.rewritten |= crossed.iter().any(Option::is_some);
    }
    caveats.outside = deltas.extract_if(.., |delta| delta.sides().next().is_none()).count();
    // A deletion is put before a move to the same path, since git would otherwise delete the moved file.
    let arrivals: FxHashSet<_> =
        deltas.iter().filter(|it| it.from().is_some()).map(|it| it.path().to_owned()).collect();
    deltas.sort_by_key(|delta| !(delta.kind() == ChangeKind::Delete && arrivals.contains(delta.path())));

    // Somebody's edit between two operations splits a file's change in two, but git needs one patch for each file.
    let is_one_file = |one: &Delta, next: &Delta| {
        one.path() == next.path() && next.from().is_none() && !one.is_dir() && !next.is_dir()
    };
    for run in deltas.chunk_by(is_one_file) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        match join(run, store) {
            Err(why) => caveats.unknown.push(format!("{}: {why}", places.show(first.path()))),
            Ok(_) if first.is_dir() => {}
            Ok(Joined { old, new, is_mixed }) => {
                caveats.mixed.extend(is_mixed.then(|| places.show(first.path())));
                let old = first.old.as_ref().map(|version| side(version, old.as_deref(), places));
                let new = last.new.as_ref().map(|version| side(version, new.as_deref(), places));
                write(&git_format::patch(old.as_ref(), new.as_ref()))?;
            }
        }
    }
    Ok(caveats)
}

/// Combines the consecutive changes to one file in `run`. An edit that somebody else made between two of them is left
/// out by a three-way merge, if that merge succeeds. The error says why a content is not known.
fn join(run: &[Delta], store: &Store) -> Result<Joined, String> {
    let mut joined = Joined { old: None, new: None, is_mixed: false };
    for (index, delta) in run.iter().enumerate() {
        let [old, new] = contents(delta, store, LARGEST_PATCHED)?;
        match (&joined.new, &old, &new) {
            _ if !delta.rewritten => {}
            _ if !run[..index].iter().any(|earlier| earlier.rewritten) => {
                (joined.old, joined.new) = (old, new)
            }
            (Some(ours), Some(base), Some(theirs)) if ours != base => {
                let merged = merge(base, ours, theirs);
                joined.is_mixed |= merged.is_none();
                joined.new = merged.or(new);
            }
            _ => joined.new = new,
        }
    }
    Ok(joined)
}

fn side<'a>(version: &'a PlacedVersion, content: Option<&'a [u8]>, places: &Places) -> Side<'a> {
    Side {
        name: version.path.strip_prefix(&places.workspace).unwrap_or(&version.path),
        stat: &version.stat,
        content: content.unwrap_or_default(),
    }
}
