//! Keeps git repositories sound. Their files cannot be put back one by one, since later commits, branches and
//! stashes lean on them without changing them. So:
//!
//! - an object that the operation added stays, and one that it destroyed comes back;
//! - a ref is compared and restored by its value, whichever file holds that now;
//! - nothing comes back that names an object which git has pruned since;
//! - a remote-tracking ref is never rewound, since the remote is not;
//! - one branch's index is never put under another;
//! - a repository is undone whole or left whole.

mod ask;
mod layout;
mod refs;
mod update;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use self::ask::Git;
use self::layout::{Place, place_of};
use self::update::Update;
use super::conflict::Why;
use super::planner::{IfChanged, Item, Planner, place_now};
use super::reach::Left;
use crate::disk::git;
use crate::disk::git_index::{self, Index, LARGEST};
use crate::store::Version;
use crate::text::escape::escape;

/// The repositories that a plan changes.
#[derive(Default)]
pub struct Repositories {
    folders: Vec<PathBuf>,
    updates: Vec<Update>,
}

impl Repositories {
    /// The innermost git folder that is or holds `path`.
    pub fn repository_of(&self, path: &Path) -> Option<PathBuf> {
        let around = self.folders.iter().filter(|folder| path.starts_with(folder));
        around.max_by_key(|folder| folder.as_os_str().len()).cloned()
    }
}

/// The items in one git folder.
struct Repository<'e> {
    folder: PathBuf,
    items: Vec<Item<'e>>,
    /// For each file, by its path inside the folder, the item that has its old state, and its new one.
    old: BTreeMap<PathBuf, usize>,
    new: BTreeMap<PathBuf, usize>,
    /// The path inside the folder that each item has now, or had last.
    names: Vec<PathBuf>,
    /// The operations made it.
    is_made: bool,
    /// They replaced it, or deleted it.
    is_replaced: bool,
    /// Files to leave as they are.
    untouched: FxHashSet<PathBuf>,
    /// Refs are restored by value, since their files are no longer as the operation left them.
    rewrites_refs: bool,
}

impl<'e> Repository<'e> {
    fn new(folder: PathBuf, items: Vec<Item<'e>>, moves: &crate::store::tracks::FolderMoves) -> Self {
        let (mut old, mut new, mut names) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (at, Item { track, .. }) in items.iter().enumerate() {
            let inside = |path: &Path| path.strip_prefix(&folder).ok().map(Path::to_owned);
            let from = track.before().and_then(|_| inside(&place_now(moves, &track.origin)?));
            let to = track.after().and_then(|_| inside(&track.path));
            names.push(to.clone().or(from.clone()).unwrap_or_default());
            if !track.is_dir() {
                old.extend(from.map(|name| (name, at)));
                new.extend(to.map(|name| (name, at)));
            }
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

    fn old(&self, name: &Path) -> Option<&Item<'e>> {
        self.old.get(name).map(|at| &self.items[*at])
    }

    fn left(&self, name: &Path) -> Option<&Item<'e>> {
        self.new.get(name).map(|at| &self.items[*at])
    }

    fn has_changed(&self, name: &Path) -> bool {
        self.old.contains_key(name) || self.new.contains_key(name)
    }

    /// The files of this kind that the operation changed, each once.
    fn changed(&self, place: Place) -> Vec<PathBuf> {
        let made = self.new.keys().filter(|name| !self.old.contains_key(*name));
        self.old.keys().chain(made).filter(|name| place_of(name) == place).cloned().collect()
    }

    /// The items that are to be undone as files, each told what to do if its path has changed since.
    fn into_items(self) -> impl Iterator<Item = Item<'e>> {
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

/// Whether `--force` can get past a conflict and leave the repository sound, with all the user's work in it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Force {
    Can,
    Cannot,
}

impl<'a> Planner<'a> {
    /// Applies git's rules to the items that lie in a repository.
    pub(super) fn sort_out_git(&mut self, all: Vec<Item<'a>>) -> Vec<Item<'a>> {
        let (mut items, mut known) = (Vec::with_capacity(all.len()), FxHashMap::default());
        let mut by_folder: BTreeMap<PathBuf, Vec<Item<'a>>> = BTreeMap::new();
        for item in all {
            let path = &item.track.path;
            let nearest = if item.track.is_dir() { path } else { path.parent().unwrap_or(path) };
            let folder = layout::folder_around(&mut self.view, nearest, &mut known);
            if let Some(top) = self.kept_git_at(&item, path, folder.as_deref()) {
                self.note_left(&item.track, &top, Left::Git);
                self.reach.leave(&top, Left::Git);
            } else if let Some(folder) = folder {
                by_folder.entry(folder).or_default().push(item);
            } else {
                items.push(item);
            }
        }
        self.git.folders.extend(by_folder.keys().cloned());
        for (folder, own) in by_folder {
            let mut repository = Repository::new(folder, own, &self.moves);
            self.current = repository
                .items
                .iter()
                .flat_map(|item| &item.track.sources)
                .map(|(list, _)| *list)
                .min()
                .unwrap_or(0);
            self.plan.moves_head |=
                repository.new.keys().any(|name| layout::split_off_work_tree(name).1 == Path::new("HEAD"));
            self.check_deleted_repository(&mut repository);
            let conflicts = self.plan.conflicts.len();
            self.sort_out_refs(&mut repository);
            self.sort_out_logs(&mut repository);
            self.sort_out_indexes(&mut repository, self.plan.conflicts.len() > conflicts);
            items.extend(repository.into_items());
        }
        items
    }

    /// What the item's file held before. Returns `None` if that is not known.
    fn bytes_before(&self, item: &Item<'_>) -> Option<Vec<u8>> {
        let saved = item.track.before()?.read(self.setting.store, LARGEST);
        saved.or_else(|| (!item.track.is_rewritten()).then(|| self.bytes_after(item))?)
    }

    /// What the operations left in the item's file.
    fn bytes_after(&self, item: &Item<'_>) -> Option<Vec<u8>> {
        match item.found.filter(|_| self.is_as_left(item)) {
            Some(found) => self.view.read(found, LARGEST),
            None => self.bytes_left(item.track.after()?, &item.track.path),
        }
    }

    /// Whether it undoes a rollback or a redo, as opposed to what git itself did.
    fn undoes_guard(&self) -> bool {
        self.setting.operations.iter().any(|operation| operation.begin.reverts.is_some())
    }

    /// What of git's is to stay as it is, if `path` lies in such.
    fn kept_git_at(&self, item: &Item<'_>, path: &Path, folder: Option<&Path>) -> Option<PathBuf> {
        if self.request.keep_git {
            return path.ancestors().filter(|up| up.ends_with(".git")).last().or(folder).map(Into::into);
        }
        // The file that ties a linked work tree or a submodule to its repository shares that one's fate.
        let is_tie = !item.track.is_dir() && path.ends_with(".git");
        let follows = is_tie && self.reach.left_in(Path::new("/")).any(|(_, why)| why == Left::Git);
        follows.then(|| path.into())
    }

    /// Notes a change at `path`, in a tree that is about to go whole.
    pub(super) fn conflict_in_tree(&mut self, path: &Path, is_dir: bool) {
        let Some(folder) = layout::folder_around(&mut self.view, path, &mut FxHashMap::default()) else {
            return self.conflict(path, Why::Edited);
        };
        if !self.git.folders.contains(&folder) {
            self.git.folders.push(folder.clone());
        }
        match place_of(path.strip_prefix(&folder).unwrap_or(path)) {
            Place::Ref | Place::Packed | Place::Table if !is_dir => {
                let account = "commits or branches were made after it ran".into();
                self.git_conflict(&folder, Path::new("HEAD"), account, Force::Cannot);
            }
            Place::Other if !is_dir => self.conflict(path, Why::Edited),
            _ => {}
        }
    }

    /// A git folder that was deleted is never mixed with one that has been made in its place.
    fn check_deleted_repository(&mut self, repository: &mut Repository<'_>) {
        let is_top = |(_, name): &(&mut Item<'_>, &PathBuf)| name.as_os_str().is_empty();
        let Some((top, _)) = repository.items.iter_mut().zip(&repository.names).find(is_top) else { return };
        let is_resumed = self.operations_of(&top.track).any(|operation| !operation.reversals.is_empty());
        let is_back = top
            .found
            .zip(top.track.before())
            .is_some_and(|(found, old)| self.view.stat(found).is_same_inode(&old.stat));
        if top.track.after().is_some() || top.found.is_none() || is_resumed || is_back {
            return;
        }
        top.if_changed = IfChanged::Prevail;
        let folder = repository.folder.clone();
        self.git_conflict(
            &folder,
            Path::new("HEAD"),
            "a new repository was made after it ran".into(),
            Force::Can,
        );
        // The newer one goes whole, so nothing in it is in the way.
        for (item, _) in repository.items.iter_mut().zip(&repository.names).filter(|pair| !is_top(pair)) {
            item.found = None;
        }
        (repository.old, repository.new) = Default::default();
    }

    /// A conflict at one of git's own files, in git's terms.
    pub(super) fn account_of_file(&self, folder: &Path, path: &Path, why: Why) -> Option<String> {
        let name = path.strip_prefix(folder).ok().filter(|name| name.file_name().is_some())?;
        let what = match place_of(name) {
            Place::Ref => refs::in_words(name),
            Place::Table => "git's table of refs".into(),
            Place::Log => format!("the reflog of {}", refs::in_words(&layout::ref_of_log(name))),
            _ => format!("git's {}", escape(name)),
        };
        Some(self.located(folder, format!("{what} {}", why.in_words())))
    }

    /// Says which repository an account is of, unless that is the workspace's.
    fn located(&self, folder: &Path, account: String) -> String {
        let places = self.setting.places;
        if folder.parent() == Some(&places.workspace) {
            return account;
        }
        if let Some(name) = layout::submodule_of(folder) {
            return format!("in the submodule {}, {account}", escape(name));
        }
        let top = if folder.ends_with(".git") { folder.parent().unwrap_or(folder) } else { folder };
        format!("in {}, {account}", places.show(top))
    }

    fn git_conflict(&mut self, folder: &Path, name: &Path, account: String, force: Force) {
        let account = self.located(folder, account);
        if force == Force::Cannot && self.request.force {
            let remark = format!("{account}; so git is left as it is, even with --force");
            self.leave(folder, Left::Git, Some(remark));
        }
        self.conflict(&folder.join(name), Why::Git);
        if let Some(conflict) = self.plan.conflicts.last_mut() {
            conflict.account = Some(account);
        }
    }

    fn git_in(&mut self, folder: &Path) -> Option<Git> {
        let handle = self.view.find(folder)?;
        Some(Git::new(self.view.real(handle)?))
    }

    /// Whether the repository will have these objects, and all that they lead to. True if git cannot say.
    fn will_have(&mut self, repository: &Repository<'_>, ids: &[String]) -> bool {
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
        // If damaged objects are mended, git's word on what it has now means nothing.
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
            || self
                .git_in(&repository.folder)
                .and_then(|git| git.has_all(ids, &returning, self.setting.store))
                .unwrap_or(true)
    }

    /// Whether the work tree that an index belongs to is on another branch than the item's last operation left it on.
    fn has_switched_branch(&self, repository: &Repository<'_>, index: &Path) -> Option<String> {
        let own_folder = repository.folder.join(layout::split_off_work_tree(index).0);
        let operation = self.operations_of(&repository.left(index)?.track).last()?;
        let is_its_own = crate::disk::places::resolve(&git::own_folder(&operation.begin.workspace))
            == own_folder.components().collect::<PathBuf>();
        let branch = operation
            .begin
            .branch
            .clone()
            .filter(|_| is_its_own && !repository.has_changed(&index.with_file_name("HEAD")))?;
        (git::branch_in(&own_folder).as_ref() != Some(&branch)).then_some(branch)
    }

    /// Whether the file, or its absence, is as the operation left it.
    fn is_file_as_left(&mut self, repository: &Repository<'_>, name: &Path) -> bool {
        match repository.left(name) {
            Some(item) => self.is_as_left(item),
            None => self.view.find(&repository.folder.join(name)).is_none(),
        }
    }

    /// `is_explained`: a ref has moved, which says more than that the index has changed with it.
    fn sort_out_indexes(&mut self, repository: &mut Repository<'_>, is_explained: bool) {
        for name in repository.changed(Place::Index) {
            let home = repository.folder.join(&name);
            let old = repository.old(&name).and_then(|item| self.bytes_before(item));
            let now = self.view.read_at(&home, LARGEST);
            let is_refresh = repository.left(&name).is_some_and(|item| !item.track.is_reported);
            let is_as_left = now.is_none() || self.is_file_as_left(repository, &name);
            let digest = |bytes: &Option<Vec<u8>>| git_index::digest_of(bytes.as_ref()?, &home);
            let is_as_before = !is_as_left && digest(&old).is_some() && digest(&old) == digest(&now);
            if is_as_before || (is_refresh && !is_as_left) {
                repository.untouched.insert(name);
                continue;
            }
            let left_branch = self
                .has_switched_branch(repository, &name)
                .filter(|branch| !is_as_left || repository.has_changed(Path::new(branch)));
            if let Some(branch) = left_branch {
                let account = format!(
                    "it ran on {}, and git's index belongs to another by now",
                    refs::in_words(Path::new(&branch))
                );
                self.git_conflict(&repository.folder, &name, account, Force::Cannot);
            } else if !is_as_left && !is_explained {
                let account =
                    "git's index was changed after it ran, by staging, a commit or a checkout".into();
                self.git_conflict(&repository.folder, &name, account, Force::Can);
            }
            if old.is_none_or(|old| self.index_will_be_sound(repository, &home, &old, now.as_deref())) {
                continue;
            }
            if is_refresh {
                repository.untouched.insert(name);
            } else {
                let account = "git has since pruned what was staged before it ran".into();
                self.git_conflict(&repository.folder, &name, account, Force::Cannot);
            }
        }
    }

    fn index_will_be_sound(
        &mut self,
        repository: &Repository<'_>,
        home: &Path,
        old: &[u8],
        now: Option<&[u8]>,
    ) -> bool {
        let Some(mut ids) = git_index::objects(old, home) else {
            // It was never sound, or its shared part is gone, in which case that must come back too.
            return Index::parse(old).is_none()
                || repository.old.keys().any(|name| layout::is_shared_index(name));
        };
        let present: FxHashSet<String> =
            now.and_then(|now| git_index::objects(now, home)).into_iter().flatten().collect();
        ids.retain(|id| !present.contains(id));
        self.will_have(repository, &ids)
    }
}
