//! Keeps git repositories sound. Their files cannot be put back one by one, since later commits, branches and
//! stashes lean on them without changing them. So:
//!
//! - an object that the operation added stays, and one that it destroyed comes back;
//! - a ref is compared and restored by its value, whichever file holds that now;
//! - nothing comes back that names an object which git has pruned since;
//! - a repository is undone whole or left whole.

mod ask;
mod layout;
mod refs;
mod update;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use self::ask::Git;
pub use self::layout::is_upkeep;
use self::layout::{Place, place_of};
use self::update::Update;
use super::conflict::{self, Why};
use super::planner::Planner;
use super::reach::Left;
use super::triage::{IfChanged, Item};
use crate::disk::git_index::{self, Index, LARGEST};
use crate::text::escape::escape;

/// What the operations planned so far do to each repository, by its git folder.
pub type Repositories = FxHashMap<PathBuf, Planned>;

#[derive(Default)]
pub struct Planned {
    /// Objects and folders of them that come back: the path below `objects`, and where they are now.
    returning: Vec<(PathBuf, PathBuf)>,
    /// Damaged objects are mended, so that git's word on what it has now means nothing.
    is_mended: bool,
    /// The account of a ref that `--force` takes later commits off.
    overridden: Option<String>,
}

/// What one operation did to repositories.
#[derive(Default)]
pub struct Pending {
    folders: Vec<PathBuf>,
    updates: Vec<Update>,
}

impl Pending {
    /// The innermost git folder that is or holds `path`.
    pub fn repository_of(&self, path: &Path) -> Option<PathBuf> {
        let around = self.folders.iter().filter(|folder| path.starts_with(folder));
        around.max_by_key(|folder| folder.as_os_str().len()).cloned()
    }

    /// Whether a file that git has put at `path` since is as good as the one that would come back.
    pub fn gives_way(&self, path: &Path) -> bool {
        let name = self.repository_of(path).and_then(|folder| path.strip_prefix(folder).ok());
        name.is_some_and(|name| matches!(place_of(name), Place::Object | Place::Log | Place::Scratch))
    }
}

/// One operation's items in one git folder.
struct Repository<'e> {
    folder: PathBuf,
    items: Vec<Item<'e>>,
    /// For each file, by its path inside the folder, the item that has its old state, and its new one.
    old: BTreeMap<PathBuf, usize>,
    new: BTreeMap<PathBuf, usize>,
    /// The operation made it.
    is_made: bool,
    /// Files to leave as they are.
    untouched: FxHashSet<PathBuf>,
    /// Refs are restored by value, since their files are no longer as the operation left them.
    rewrites_refs: bool,
}

impl<'e> Repository<'e> {
    fn new(folder: PathBuf, items: Vec<Item<'e>>) -> Self {
        let (mut old, mut new) = (BTreeMap::new(), BTreeMap::new());
        for (at, item) in items.iter().enumerate().filter(|(_, item)| !item.effect.is_dir()) {
            let from = if item.effect.stayed() { &item.to } else { &item.from };
            let inside = |end: &Option<PathBuf>| Some(end.as_ref()?.strip_prefix(&folder).ok()?.to_owned());
            old.extend(inside(from).map(|name| (name, at)));
            new.extend(inside(&item.to).map(|name| (name, at)));
        }
        let made = |name| items.iter().any(|item| item.from.is_none() && item.to == Some(folder.join(name)));
        let is_made = made("objects") && made("HEAD");
        Self { folder, items, old, new, is_made, untouched: FxHashSet::default(), rewrites_refs: false }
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
        let Self { folder, items, old, is_made, untouched, rewrites_refs, .. } = self;
        items.into_iter().filter_map(move |mut item| {
            let name = item.ends().last()?.strip_prefix(&folder).ok()?;
            let (place, is_dir) = (place_of(name), item.effect.is_dir());
            let is_new = item.to.is_some() && !item.effect.stayed() && !old.contains_key(name);
            let is_from_outside = item.from.as_ref().is_none_or(|from| !from.starts_with(&folder));
            let goes_whole = is_dir && item.from.is_none() && (is_made || layout::is_work_tree_folder(name));
            item.if_changed = match place {
                _ if untouched.contains(name) => return None,
                _ if item.effect.is_grafted() && place != Place::Object => IfChanged::Conflict,
                _ if goes_whole => IfChanged::Prevail,
                Place::Other | Place::Table => item.if_changed,
                _ if is_made => IfChanged::Prevail,
                Place::Object if is_new && is_from_outside => return None,
                Place::Ref | Place::Packed if rewrites_refs => return None,
                Place::Object | Place::Log | Place::Scratch => IfChanged::Yield,
                Place::Index if !item.effect.is_incidental() => IfChanged::Prevail,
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

impl Planner<'_, '_> {
    /// Applies git's rules to the items that lie in a repository.
    pub(super) fn sort_out_git(&mut self, items: &mut Vec<Item<'_>>) {
        let mut known = FxHashMap::default();
        let mut by_folder: BTreeMap<PathBuf, Vec<Item<'_>>> = BTreeMap::new();
        for item in std::mem::take(items) {
            let Some(path) = item.ends().last() else { continue };
            let nearest = if item.effect.is_dir() { path } else { path.parent().unwrap_or(path) };
            let folder = layout::folder_around(&mut self.shared.view, nearest, &mut known);
            if let Some(top) = self.kept_git_at(&item, path, folder.as_deref()) {
                if !item.effect.is_incidental() {
                    self.note_left(&top, Left::Git);
                }
                self.shared.reach.leave(&top, Left::Git);
            } else if let Some(folder) = folder {
                by_folder.entry(folder).or_default().push(item);
            } else {
                items.push(item);
            }
        }
        self.git.folders = by_folder.keys().cloned().collect();
        for (folder, own) in by_folder {
            let mut repository = Repository::new(folder, own);
            self.note_returning_objects(&repository);
            let conflicts = self.shared.plan.conflicts.len();
            self.sort_out_refs(&mut repository);
            self.sort_out_logs(&mut repository);
            self.sort_out_indexes(&mut repository, self.shared.plan.conflicts.len() > conflicts);
            items.extend(repository.into_items());
        }
    }

    /// What of git's is to stay as it is, if `path` lies in such.
    fn kept_git_at(&self, item: &Item<'_>, path: &Path, folder: Option<&Path>) -> Option<PathBuf> {
        if self.shared.request.keep_git {
            return path.ancestors().filter(|up| up.ends_with(".git")).last().or(folder).map(Into::into);
        }
        // The file that ties a linked work tree or a submodule to its repository shares that one's fate.
        let is_tie = !item.effect.is_dir() && path.ends_with(".git");
        let follows = is_tie && self.shared.reach.left_in(Path::new("/")).any(|(_, why)| why == Left::Git);
        follows.then(|| path.into())
    }

    /// Notes a change at `path`, in a tree that is about to go whole.
    pub(super) fn conflict_in_tree(&mut self, path: &Path, is_dir: bool) {
        let Some(folder) = layout::folder_around(&mut self.shared.view, path, &mut FxHashMap::default())
        else {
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

    /// A git folder that was deleted whole is never mixed with one that has been made in its place.
    pub(super) fn make_room_for_repository(&mut self, home: &Path) {
        if self.git.folders.iter().any(|folder| folder == home)
            && let Some(newer) = self.shared.view.find(home)
        {
            let account = "a new repository was made after it ran".into();
            self.git_conflict(home, Path::new("HEAD"), account, Force::Can);
            self.remove(home, newer);
        }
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
        let places = self.shared.places;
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
        if force == Force::Cannot && self.shared.request.force {
            let remark = format!("{account}; so git is left as it is, even with --force");
            self.leave(folder, Left::Git, Some(remark));
        }
        self.conflict(&folder.join(name), Why::Git);
        if let Some(conflict) = self.shared.plan.conflicts.last_mut() {
            conflict.account = Some(account);
        }
    }

    fn note_returning_objects(&mut self, repository: &Repository<'_>) {
        let objects = repository.folder.join("objects");
        let planned = self.shared.repositories.entry(repository.folder.clone()).or_default();
        for item in &repository.items {
            let Some(name) = item.from.as_ref().and_then(|from| from.strip_prefix(&objects).ok()) else {
                continue;
            };
            if item.effect.is_gone() {
                let saved = item.effect.copy().or_else(|| item.effect.kept());
                planned.returning.extend(saved.map(|saved| (name.to_owned(), saved)));
            }
            let successor = repository.left(&Path::new("objects").join(name)).and_then(|it| it.found);
            let kept = if item.effect.is_gone() { item.found } else { None };
            let is_object = !name.starts_with("info") && !name.ends_with("multi-pack-index");
            planned.is_mended |= is_object
                && (item.effect.is_gone() || item.effect.is_rewritten())
                && successor
                    .is_some_and(|now| !conflict::is_as_before(&self.shared.view, now, &item.effect, kept));
        }
    }

    fn git_in(&mut self, folder: &Path) -> Option<Git> {
        let handle = self.shared.view.find(folder)?;
        Some(Git::new(self.shared.view.origin(handle)?))
    }

    /// Whether the repository will have these objects, and all that they lead to. True if git cannot say.
    fn will_have(&mut self, repository: &Repository<'_>, ids: &[String]) -> bool {
        if ids.is_empty() || repository.is_made {
            return true;
        }
        let git = self.git_in(&repository.folder);
        let Some((git, planned)) = git.zip(self.shared.repositories.get(&repository.folder)) else {
            return true;
        };
        planned.is_mended || git.has_all(ids, &planned.returning).unwrap_or(true)
    }

    /// Whether the file, or its absence, is as the operation left it.
    fn is_as_left(&mut self, repository: &Repository<'_>, name: &Path) -> bool {
        match repository.left(name) {
            Some(item) => self.difference(item).is_none(),
            None => self.shared.view.find(&repository.folder.join(name)).is_none(),
        }
    }

    /// `is_explained`: a ref has moved, which says more than that the index has changed with it.
    fn sort_out_indexes(&mut self, repository: &mut Repository<'_>, is_explained: bool) {
        for name in repository.changed(Place::Index) {
            let home = repository.folder.join(&name);
            let old = repository.old(&name).and_then(|item| self.bytes_before(item, LARGEST));
            let now = self.shared.view.read_at(&home, LARGEST);
            let is_refresh = repository.left(&name).is_some_and(|item| item.effect.is_incidental());
            let is_as_left = now.is_none() || self.is_as_left(repository, &name);
            let digest = |bytes: &Option<Vec<u8>>| git_index::digest_of(bytes.as_ref()?, &home);
            let is_as_before = !is_as_left && digest(&old).is_some() && digest(&old) == digest(&now);
            if is_as_before || (is_refresh && !is_as_left) {
                repository.untouched.insert(name);
                continue;
            }
            if !is_as_left && !is_explained {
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
