//! One git folder with the items that lie in it, and the questions that all of git's rules ask about those.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::ask::Git;
use super::layout::{self, Place, place_of};
use crate::disk::git_index::LARGEST;
use crate::store::Version;
use crate::store::tracks::FolderMoves;
use crate::text::escape::escape;
use crate::undo::conflict::ConflictKind;
use crate::undo::filter::SkipReason;
use crate::undo::goal::{IfChanged, Item};
use crate::undo::pass::Pass;

/// The items in one git folder.
pub struct Repository {
    pub folder: PathBuf,
    pub items: Vec<Item>,
    /// Maps each file's path inside the folder, before the operations, to its index in `items`.
    pub old: BTreeMap<PathBuf, usize>,
    /// The same for the paths after the operations.
    pub new: BTreeMap<PathBuf, usize>,
    /// The path inside the folder that each item has now, or had last.
    pub names: Vec<PathBuf>,
    /// Whether the operations created the repository.
    pub is_made: bool,
    /// Whether the operations replaced or deleted the repository.
    pub is_replaced: bool,
    /// Files to leave as they are.
    pub untouched: FxHashSet<PathBuf>,
    /// Whether refs are restored by value, because putting their old files back would not give the old values.
    pub rewrites_refs: bool,
}

/// Whether `--force` can get past a conflict and leave the repository sound, with all the user's work in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Force {
    Can,
    Cannot,
}

impl Repository {
    pub fn new(folder: PathBuf, items: Vec<Item>, moves: &FolderMoves) -> Self {
        let (mut old, mut new, mut names) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (at, Item { track, .. }) in items.iter().enumerate() {
            let inside = |path: &Path| path.strip_prefix(&folder).ok().map(Path::to_owned);
            let from = track.before().and_then(|_| inside(&moves.new_place_of(&track.origin)?));
            let to = track.after().and_then(|_| inside(&track.path));
            names.push(to.clone().or(from.clone()).unwrap_or_default());
            // A ref's file may take the place of a folder, such as the one that a deleted ref `a/b` left at `a`.
            let is_file = |side: Option<&Version>| side.is_some_and(|version| !version.stat.is_dir());
            old.extend(from.filter(|_| is_file(track.before())).map(|name| (name, at)));
            new.extend(to.filter(|_| is_file(track.after())).map(|name| (name, at)));
        }
        let track_of = |name: &str| {
            items.iter().zip(&names).find(|(_, own)| *own == Path::new(name)).map(|(item, _)| &item.track)
        };
        let is_made = ["objects", "HEAD"]
            .iter()
            .all(|name| track_of(name).is_some_and(|track| track.before().is_none()));
        let is_replaced = track_of("objects").is_some_and(|track| track.is_rewritten());
        Self {
            folder,
            items,
            old,
            new,
            names,
            is_made,
            is_replaced,
            untouched: FxHashSet::default(),
            rewrites_refs: false,
        }
    }

    pub fn old(&self, name: &Path) -> Option<&Item> {
        self.old.get(name).map(|at| &self.items[*at])
    }

    pub fn left(&self, name: &Path) -> Option<&Item> {
        self.new.get(name).map(|at| &self.items[*at])
    }

    pub fn has_changed(&self, name: &Path) -> bool {
        self.old.contains_key(name) || self.new.contains_key(name)
    }

    /// The files of this kind that the operation changed, each once.
    pub fn changed(&self, place: Place) -> Vec<PathBuf> {
        let made = self.new.keys().filter(|name| !self.old.contains_key(*name));
        self.old.keys().chain(made).filter(|name| place_of(name) == place).cloned().collect()
    }

    /// Returns the items that are to be undone as files, with `if_changed` set by git's rules.
    pub fn into_items(self) -> impl Iterator<Item = Item> {
        let Self { folder, items, old, names, is_made, is_replaced, untouched, rewrites_refs, .. } = self;
        items.into_iter().zip(names).filter_map(move |(mut item, name)| {
            let (place, track) = (place_of(&name), &item.track);
            let is_new = track.before().is_none()
                || (item.is_moved && !old.contains_key(&name) && !track.origin.starts_with(&folder));
            let goes_whole =
                track.is_dir() && track.before().is_none() && (is_made || layout::is_work_tree_folder(&name));
            item.if_changed = match place {
                _ if untouched.contains(&name) => return None,
                _ if track.after().is_some_and(Version::is_tree) && place != Place::Object => {
                    IfChanged::Conflict
                }
                _ if goes_whole => IfChanged::Prevail,
                Place::Other | Place::Table => item.if_changed,
                _ if is_made => IfChanged::Prevail,
                Place::Object if is_new && !is_replaced => return None,
                Place::Ref | Place::Packed if rewrites_refs => return None,
                Place::Object | Place::Log | Place::Scratch => IfChanged::Yield,
                Place::Index if track.is_reported => IfChanged::Prevail,
                Place::Ref | Place::Packed | Place::Index => item.if_changed,
            };
            Some(item)
        })
    }
}

/// What the item's file held before. Returns `None` if that is not known.
pub fn bytes_before(pass: &Pass<'_>, item: &Item) -> Option<Vec<u8>> {
    let saved = item.track.before()?.read(pass.store, LARGEST);
    saved.or_else(|| (!item.track.is_rewritten()).then(|| bytes_after(pass, item))?)
}

/// What the operations left in the item's file.
pub fn bytes_after(pass: &Pass<'_>, item: &Item) -> Option<Vec<u8>> {
    match item.found.filter(|_| pass.comparer().is_as_left(item)) {
        Some(found) => pass.view.read(found, LARGEST),
        None => pass.comparer().bytes_left(item.track.after()?, &item.track.path),
    }
}

/// Whether the pass undoes a rollback or a redo, as opposed to what git itself did.
pub fn undoes_guard(pass: &Pass<'_>) -> bool {
    pass.operations.iter().any(|operation| operation.begin.reverts.is_some())
}

/// Puts the name of the repository before `account`, unless it is the workspace's own repository.
pub fn located(pass: &Pass<'_>, folder: &Path, account: String) -> String {
    let places = pass.places;
    if folder.parent() == Some(&places.workspace) {
        return account;
    }
    if let Some(name) = layout::submodule_of(folder) {
        return format!("in the submodule {}, {account}", escape(name));
    }
    let top = if folder.ends_with(".git") { folder.parent().unwrap_or(folder) } else { folder };
    format!("in {}, {account}", places.show(top))
}

pub fn git_conflict(pass: &mut Pass<'_>, folder: &Path, name: &Path, account: String, force: Force) {
    let account = located(pass, folder, account);
    if force == Force::Cannot && pass.request.force {
        let remark = format!("{account}; so git is left as it is, even with --force");
        pass.skip(folder, SkipReason::Git, Some(remark));
    }
    pass.conflict(&folder.join(name), ConflictKind::Git);
    if let Some(conflict) = pass.plan.conflicts.last_mut() {
        conflict.account = Some(account);
    }
}

pub fn git_in(pass: &mut Pass<'_>, folder: &Path) -> Option<Git> {
    let handle = pass.view.find(folder)?;
    Some(Git::new(pass.view.real(handle)?))
}

/// Whether the repository will have these objects, and all that they lead to. True if git cannot say.
pub fn will_have(pass: &mut Pass<'_>, repository: &Repository, ids: &[String]) -> bool {
    if ids.is_empty() || repository.is_made {
        return true;
    }
    let objects = || {
        repository
            .items
            .iter()
            .zip(&repository.names)
            .filter_map(|(item, name)| Some((item, name.strip_prefix("objects").ok()?)))
    };
    // If the undo repairs damaged objects, git's answer about the present objects means nothing.
    let is_mended = objects().any(|(item, name)| {
        let is_object = !name.starts_with("info") && !name.ends_with("multi-pack-index");
        is_object
            && !item.track.is_dir()
            && item.track.before().zip(item.track.after()).is_some_and(|(old, new)| {
                old.stat.size != new.stat.size
                    || old.hash().zip(new.hash()).is_some_and(|(old, new)| old != new)
            })
    });
    let gone = objects().filter(|(item, _)| item.track.after().is_none());
    let returning: Vec<_> =
        gone.filter_map(|(item, name)| Some((name.to_owned(), item.track.before()?.clone()))).collect();
    is_mended
        || git_in(pass, &repository.folder)
            .and_then(|git| git.has_all(ids, &returning, pass.store))
            .unwrap_or(true)
}

/// Whether the file, or its absence, is as the operation left it.
pub fn is_file_as_left(pass: &mut Pass<'_>, repository: &Repository, name: &Path) -> bool {
    match repository.left(name) {
        Some(item) => pass.comparer().is_as_left(item),
        None => pass.view.find(&repository.folder.join(name)).is_none(),
    }
}
