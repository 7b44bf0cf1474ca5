//! Two snapshots side by side: what differs, and which file of the later is which of the earlier.
//!
//! An inode's number is used again after a delete, macOS lowers birth times, and FUSE and overlays change
//! numbers as they please. So a match takes more than a number. A wrong guess costs only words: a move that
//! is missed is undone as a deletion and a creation, and content is compared whatever is matched.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::contents::Contents;
use super::tree::{Entry, Held, Listing, Tree, Why, find};
use crate::disk::meta::Xattrs;
use crate::disk::{self, Stat, content};

/// A tree, with the place where its content is.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(super) tree: &'a Tree,
    pub(super) contents: &'a Contents,
}

/// One name in one of the snapshots.
pub struct Side<'a> {
    pub path: PathBuf,
    pub stat: Stat,
    /// Its folder's place in the same list. `/` is its own.
    pub parent: usize,
    /// `None` for a folder above the trees, of which only the `stat` is known.
    entry: Option<&'a Entry>,
    listing: Option<&'a Listing>,
    contents: &'a Contents,
}

/// Both lists hold what differs and the folders that lead to it, each folder ahead of what is in it.
pub struct Comparison<'a> {
    pub before: Vec<Side<'a>>,
    pub after: Vec<Side<'a>>,
    /// For each of `after`, which of `before` it is: for an inode with several names, the first of them.
    pub origins: Vec<Option<usize>>,
    /// For each of `before`, the first name of its inode.
    pub first_names: Vec<usize>,
}

type Sides<'a> = BTreeMap<PathBuf, Side<'a>>;

impl<'a> Comparison<'a> {
    /// Each pair is an earlier and a later view of one top. Pairs may overlap. If `only` is given,
    /// differences elsewhere are passed over.
    pub fn of(pairs: &[(View<'a>, View<'a>)], only: Option<&[PathBuf]>) -> Self {
        let (mut before, mut after) = (Sides::new(), Sides::new());
        for (old, new) in pairs {
            add_differences(*old, *new, only, &mut before, &mut after);
        }
        for (old, new) in pairs {
            add_folders_above(*old, *new, &mut before, &mut after);
        }
        let (before, after) = (in_order(before), in_order(after));
        let mut first_of_inode = FxHashMap::default();
        let first_name = |(at, side): (usize, &Side<'_>)| {
            if side.has_other_names() { *first_of_inode.entry(side.stat.inode()).or_insert(at) } else { at }
        };
        let first_names = before.iter().enumerate().map(first_name).collect();
        let mut comparison = Self { origins: vec![None; after.len()], before, after, first_names };
        comparison.find_origins();
        comparison
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    fn find_origins(&mut self) {
        let Self { before, after, origins, first_names } = self;
        let by_inode: FxHashMap<_, _> =
            before.iter().enumerate().map(|(at, old)| (old.stat.inode(), first_names[at])).collect();
        let by_slot: FxHashMap<_, _> =
            before.iter().enumerate().map(|(at, old)| ((old.parent, old.name()), at)).collect();
        // For each of `before`, the inode that it is now.
        let mut claimed: Vec<Option<(u64, u64)>> = vec![None; before.len()];
        // Folders come first, since a name is known by its folder.
        for wants_folders in [true, false] {
            for goes_by_inode in [true, false] {
                for (at, new) in after.iter().enumerate() {
                    if new.stat.is_dir() != wants_folders || origins[at].is_some() {
                        continue;
                    }
                    let folder = if at == new.parent { Some(0) } else { origins[new.parent] };
                    let in_its_slot = folder.and_then(|folder| by_slot.get(&(folder, new.name())).copied());
                    let candidate =
                        if goes_by_inode { by_inode.get(&new.stat.inode()).copied() } else { in_its_slot };
                    let Some(candidate) = candidate.map(|it| first_names[it]) else { continue };
                    let old = &before[candidate];
                    let is_other_name = new.has_other_names() && claimed[candidate] == Some(new.stat.inode());
                    let is_it = if goes_by_inode {
                        let stayed =
                            old.path == new.path || in_its_slot.map(|it| first_names[it]) == Some(candidate);
                        stayed || is_other_name || old.may_have_moved_to(new)
                    } else {
                        wants_folders || old.is_twin_of(new)
                    };
                    if is_it && old.can_become(new) && (claimed[candidate].is_none() || is_other_name) {
                        (origins[at], claimed[candidate]) = (Some(candidate), Some(new.stat.inode()));
                    }
                }
            }
        }
        // A name that came before the one which proved the match is still the same inode.
        let proved: FxHashMap<_, _> =
            claimed.iter().enumerate().filter_map(|(at, it)| Some(((*it)?, at))).collect();
        for (new, origin) in after.iter().zip(origins).filter(|(new, _)| new.has_other_names()) {
            *origin = origin.or(proved.get(&new.stat.inode()).copied());
        }
    }
}

fn in_order(sides: Sides<'_>) -> Vec<Side<'_>> {
    let mut ordered: Vec<Side<'_>> = Vec::with_capacity(sides.len());
    // The folders that lead to the last side.
    let mut way: Vec<usize> = Vec::new();
    for mut side in sides.into_values() {
        if let Some(parent) = side.path.parent() {
            // It has none if a folder above its tree gave way to a symlink.
            let Some(depth) = way.iter().rposition(|folder| ordered[*folder].path == parent) else {
                continue;
            };
            side.parent = way[depth];
            way.truncate(depth + 1);
        }
        way.push(ordered.len());
        ordered.push(side);
    }
    ordered
}

impl<'a> View<'a> {
    fn side(self, inside: &Path, entry: &'a Entry) -> Side<'a> {
        let listing = if entry.stat.is_dir() { self.tree.listing(inside) } else { None };
        let path = self.tree.path_of(inside);
        Side { path, stat: entry.stat, parent: 0, entry: Some(entry), listing, contents: self.contents }
    }

    fn entry_at(self, inside: &Path) -> Option<&'a Entry> {
        match inside.parent().zip(inside.file_name()) {
            Some((folder, name)) => find(self.tree.listing(folder)?.entries(), name),
            None => self.tree.root.as_ref(),
        }
    }

    /// Adds what is at `inside`, and the folders above it that this tree has.
    fn add(self, inside: &Path, sides: &mut Sides<'a>) {
        for step in inside.ancestors() {
            let Some(entry) = self.entry_at(step) else { continue };
            let side = self.side(step, entry);
            // Of two trees that overlap, the one that holds more counts.
            if sides
                .get(&side.path)
                .is_some_and(|known| known.left_out().is_none() || side.left_out().is_some())
            {
                if step == inside {
                    continue;
                }
                break;
            }
            sides.insert(side.path.clone(), side);
        }
    }
}

fn add_differences<'a>(
    old: View<'a>,
    new: View<'a>,
    only: Option<&[PathBuf]>,
    before: &mut Sides<'a>,
    after: &mut Sides<'a>,
) {
    let is_wanted = |path: PathBuf| {
        only.is_none_or(|only| only.iter().any(|it| path.starts_with(it) || it.starts_with(&path)))
    };
    let to_enter = folders_to_enter(old.tree, new.tree);
    // The flag says that the folder is another inode, so that even what looks the same in it has moved.
    let mut pending = vec![(PathBuf::new(), old.tree.root.as_ref(), new.tree.root.as_ref(), false)];
    while let Some((inside, was, now, has_moved)) = pending.pop() {
        if only.is_some() && !is_wanted(old.tree.path_of(&inside)) {
            continue;
        }
        if has_moved || !was.zip(now).map_or(was.is_none() && now.is_none(), |(was, now)| was.is_like(now)) {
            old.add(&inside, before);
            new.add(&inside, after);
        }
        let listing = |view: View<'a>, entry: Option<&Entry>| entry.and(view.tree.listing(&inside));
        let (old_names, new_names) = match (listing(old, was), listing(new, now)) {
            (None, None) => continue,
            // What is inside cannot be compared.
            (Some(Listing::LeftOut(_)), Some(_)) | (Some(_), Some(Listing::LeftOut(_))) => continue,
            pair => pair,
        };
        let is_replaced = was.zip(now).is_some_and(|(was, now)| was.stat.inode() != now.stat.inode());
        let is_shared = old_names.zip(new_names).is_some_and(|(old, new)| old.is_shared_with(new));
        let [old_names, new_names] = [old_names, new_names].map(|it| it.map_or(&[][..], Listing::entries));
        for was in old_names {
            let now = if is_shared { Some(was) } else { find(new_names, &was.name) };
            let is_same = is_shared || now.is_some_and(|now| was.is_like(now));
            let leads_on = || was.stat.is_dir() && to_enter.contains(&*inside.join(&was.name));
            if is_replaced || !is_same || leads_on() {
                pending.push((inside.join(&was.name), Some(was), now, is_replaced));
            }
        }
        if !is_shared {
            let added = new_names.iter().filter(|now| find(old_names, &now.name).is_none());
            pending.extend(added.map(|now| (inside.join(&now.name), None, Some(now), false)));
        }
    }
}

/// Those in which something may differ, and those that lead to them.
fn folders_to_enter<'a>(old: &Tree, new: &'a Tree) -> FxHashSet<&'a Path> {
    let mut folders = FxHashSet::default();
    for (inside, listing) in &new.folders {
        if !old.folders.get(inside).is_some_and(|earlier| earlier.is_shared_with(listing)) {
            for folder in Path::new(inside).ancestors() {
                if !folders.insert(folder) {
                    break;
                }
            }
        }
    }
    folders
}

fn add_folders_above<'a>(old: View<'a>, new: View<'a>, before: &mut Sides<'a>, after: &mut Sides<'a>) {
    let top = old.tree.top();
    if !before.contains_key(top) && !after.contains_key(top) {
        return;
    }
    let folders: Vec<&Path> = top.ancestors().skip(1).collect();
    let mut is_gone = false;
    for (path, was) in folders.into_iter().rev().zip(old.tree.above.iter().rev()) {
        let side = |stat, contents| Side {
            path: path.into(),
            stat,
            parent: 0,
            entry: None,
            listing: None,
            contents,
        };
        before.entry(path.into()).or_insert_with(|| side(*was, old.contents));
        let now = disk::lstat(path).ok().flatten().filter(Stat::is_dir);
        is_gone |= now.is_none();
        if let (Some(now), false) = (now, is_gone) {
            after.entry(path.into()).or_insert_with(|| side(now, new.contents));
        }
    }
}

impl<'a> Side<'a> {
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// False for a folder that only leads to the trees. What happens to that is none of their business.
    pub fn is_watched(&self) -> bool {
        self.entry.is_some()
    }

    pub fn held(&self) -> &'a Held {
        self.entry.map_or(&Held::Nothing, |entry| &entry.held)
    }

    pub fn xattrs(&self) -> Xattrs {
        self.entry.map(Entry::xattrs).unwrap_or_default()
    }

    pub fn has_other_names(&self) -> bool {
        self.stat.links > 1 && !self.stat.is_dir()
    }

    /// Why its content, or what is in it, is not known.
    pub fn left_out(&self) -> Option<Why> {
        match self.held() {
            Held::LeftOut(why) => Some(*why),
            _ => self.listing?.left_out(),
        }
    }

    pub fn read_packed(&self) -> io::Result<Vec<u8>> {
        self.contents.read(self.held(), self.stat.size, self.stat.size)
    }

    pub fn open_whole(&self) -> io::Result<File> {
        self.contents.open_whole(self.held(), self.stat.size)
    }

    /// Where a large file's content is.
    pub fn whole_path(&self) -> Option<PathBuf> {
        match self.held() {
            Held::Whole(number) => Some(self.contents.path_of(*number)),
            _ => None,
        }
    }

    /// Whether `later` begins with all the bytes of this file.
    pub fn is_start_of(&self, later: &Self) -> bool {
        let (size, later_size) = (self.stat.size, later.stat.size);
        if self.left_out().is_some() || later.left_out().is_some() {
            return (size, self.stat.mtime) == (later_size, later.stat.mtime);
        }
        match (self.held(), later.held()) {
            _ if later_size < size => false,
            (Held::Packed { hash, .. }, Held::Packed { hash: other, .. }) if size == later_size => {
                hash == other
            }
            (Held::Packed { .. }, held) => {
                let start = later.contents.read(held, later_size, size);
                start.is_ok_and(|start| self.read_packed().is_ok_and(|old| old == start))
            }
            (one, other) if one == other => true,
            _ => matches!((self.open_whole(), later.open_whole()),
                (Ok(old), Ok(new)) if content::start_alike(&old, &new, size)),
        }
    }

    pub fn has_same_bytes(&self, later: &Self) -> bool {
        !self.stat.is_file() || (self.stat.size == later.stat.size && self.is_start_of(later))
    }

    /// No inode changes its type, a symlink's target, or a device's number.
    fn can_become(&self, later: &Self) -> bool {
        let is_fixed = !self.stat.is_dir() && !self.stat.is_file();
        let is_same_thing = self.held() == later.held() && self.stat.size == later.stat.size;
        self.stat.file_type() == later.stat.file_type() && (!is_fixed || is_same_thing)
    }

    /// Whether anything but the inode's number speaks for that.
    fn may_have_moved_to(&self, later: &Self) -> bool {
        let (was, now) = (&self.stat, &later.stat);
        if (was.born != 0 && was.born == now.born) || (was.size, was.mtime) == (now.size, now.mtime) {
            return true;
        }
        match self.listing.zip(later.listing) {
            Some((old, new)) => {
                let inodes: FxHashSet<_> =
                    old.entries().iter().map(|it| (&it.name, it.stat.inode())).collect();
                new.entries().iter().any(|it| inodes.contains(&(&it.name, it.stat.inode())))
            }
            None => was.size > 0 && self.has_same_bytes(later),
        }
    }

    /// Whether only the inode's number tells them apart.
    fn is_twin_of(&self, later: &Self) -> bool {
        let is_linked = self.has_other_names() || later.has_other_names();
        !is_linked && self.stat.looks_like(&later.stat) && self.has_same_bytes(later)
    }
}
