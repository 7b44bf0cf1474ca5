//! Describes what a sandbox allows, whichever back end enforces it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::limits::Limits;
use super::presets;
use crate::config::SandboxConfig;
use crate::disk::places::{self, Places};
use crate::dry_run::{Access, Fence};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::store;
use crate::text::escape::escape;

/// What a sandbox allows: paths, the network and resources.
///
/// A *fence* gives one path, and everything below it, one kind of access: hidden, read-only or writable. The
/// deepest fence around a path applies.
#[derive(Debug, Clone)]
pub struct Description {
    /// The fences, sorted so that `/` is first and parents come before their children. Their symlinks are
    /// resolved.
    pub fences: Vec<Fence>,
    /// The paths that the user named, as opposed to those fenced by default.
    pub named: Vec<PathBuf>,
    pub network: bool,
    pub limits: Limits,
    pub image: Option<String>,
    pub places: Places,
    /// The folders, such as caches, that are created before a launch if they are missing.
    own_folders: Vec<PathBuf>,
}

/// Returns the command-line flag, such as `--ro`, of the first setting in `config` that needs a sandbox to enforce it.
pub fn first_setting(config: &SandboxConfig) -> Option<&'static str> {
    let settings = [
        ("--ro", !config.ro.is_empty()),
        ("--rw", !config.rw.is_empty()),
        ("--hide", !config.hide.is_empty()),
        ("--no-network", config.no_network),
        ("--preset", !config.presets.is_empty()),
        ("--memory", config.memory_bytes.is_some()),
        ("--cpu", config.cpu_seconds.is_some()),
        ("--processes", config.processes.is_some()),
        ("--image", config.image.is_some()),
    ];
    settings.into_iter().find_map(|(flag, is_set)| is_set.then_some(flag))
}

impl Description {
    pub fn new(config: &SandboxConfig, places: &Places) -> Result<Self> {
        let resolved = |paths: &[PathBuf]| paths.iter().map(|path| places::resolve(path)).collect::<Vec<_>>();
        let (rw, ro, hide) = (resolved(&config.rw), resolved(&config.ro), resolved(&config.hide));
        let mut caches = Vec::new();
        for preset in &config.presets {
            caches.extend(resolved(&presets::writable(preset, places)?));
        }
        let credentials = resolved(&presets::credentials(places));
        let is_within =
            |path: &Path, folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        caches.retain(|cache| ![&ro, &hide, &credentials].iter().any(|folders| is_within(cache, folders)));

        // If two lines below set the same path, the later one wins.
        let mut access = BTreeMap::from([(PathBuf::from("/"), Access::Read)]);
        let mut set = |paths: &[PathBuf], to| access.extend(paths.iter().map(|path| (path.clone(), to)));
        if !is_within(&places.workspace, &credentials) {
            let to = if is_within(&places.workspace, &ro) { Access::Read } else { Access::Write };
            set(std::slice::from_ref(&places.workspace), to);
        }
        set(&caches, Access::Write);
        set(&credentials, Access::Hidden);
        set(&rw, Access::Write);
        set(&ro, Access::Read);
        set(&hide, Access::Hidden);
        access.retain(|path, access| !path.starts_with(&places.config_dir) || *access != Access::Write);
        access.retain(|path, _| !path.starts_with(&places.store));
        access.insert(places.store.clone(), Access::Hidden);

        let mut description = Self {
            fences: access.into_iter().map(|(path, access)| Fence { path, access }).collect(),
            named: [rw, ro, hide].concat(),
            network: !config.no_network,
            limits: Limits::new(config)?,
            image: config.image.clone(),
            places: places.clone(),
            own_folders: caches,
        };
        if description.access(&places.config_dir) == Access::Write {
            description.insert(&places.config_dir, Access::Read);
            description.own_folders.push(places.config_dir.clone());
        }
        description.own_folders.push(places.store.clone());
        // A trash folder, where guard keeps deleted files, is hidden if it is in a read-only path. A trash folder
        // inside a writable folder is protected by the supervisor, which traps the command's system calls, since
        // Landlock could not hide it.
        for trash in config
            .rw
            .iter()
            .chain(&config.ro)
            .chain([&places.cwd])
            .flat_map(|path| Fence::around_trashes(path))
        {
            let around = description.fence_of(&trash.path);
            if around.access == Access::Read && around.path != trash.path {
                description.insert(&trash.path, trash.access);
            }
        }
        description.check()?;
        Ok(description)
    }

    /// Fails if `/` is hidden, or if the user has made a path in guard's config folder writable.
    fn check(&self) -> Result<()> {
        if self.access(Path::new("/")) == Access::Hidden {
            return Err(Error::of(ErrorKind::Config, "with / hidden, no program could start")
                .with_hint("hide ~ or a folder in it"));
        }
        let is_overruled = |path: &&PathBuf| !self.fences.iter().any(|fence| fence.path == **path);
        match self.named.iter().find(is_overruled).filter(|path| !path.starts_with(&self.places.store)) {
            Some(path) => Err(Error::of(
                ErrorKind::Config,
                format!("no sandbox may change guard's config, {}", escape(path)),
            )
            .with_hint("take it out of the writable paths")),
            None => Ok(()),
        }
    }

    fn insert(&mut self, path: &Path, access: Access) {
        let index = self.fences.partition_point(|fence| fence.path.as_path() < path);
        self.fences.insert(index, Fence { path: path.to_owned(), access });
    }

    pub fn with_writable(&self, folder: &Path) -> Self {
        let mut wider = self.clone();
        wider.insert(folder, Access::Write);
        wider
    }

    pub fn resolve(&self, path: &Path) -> PathBuf {
        places::resolve(&self.places.cwd.join(path))
    }

    /// Returns the fence that decides the access to `path`, which is the deepest at or above it. `path` must have its
    /// symlinks resolved.
    pub fn fence_of(&self, path: &Path) -> &Fence {
        self.fences.iter().rfind(|fence| path.starts_with(&fence.path)).unwrap_or(&self.fences[0])
    }

    pub fn access(&self, path: &Path) -> Access {
        self.fence_of(path).access
    }

    /// Returns the fence that encloses `fence`, and so would apply to its path without it. The fence of `/` has none.
    pub fn enclosing(&self, fence: &Fence) -> Option<&Fence> {
        fence.path.parent().map(|parent| self.fence_of(parent))
    }

    /// Returns the fences whose paths exist. A missing path has nothing to protect.
    pub fn existing(&self) -> impl Iterator<Item = &Fence> {
        self.fences.iter().filter(|fence| fence.path.exists())
    }

    /// Returns the fences strictly inside `folder` whose paths exist.
    #[cfg(target_os = "linux")]
    pub fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Fence> {
        let inside =
            self.fences.iter().filter(move |fence| fence.path.starts_with(folder) && fence.path != folder);
        inside.filter(|fence| fence.path.exists())
    }

    /// Returns the writable folders above a hidden or read-only path, which a back end must keep from being renamed.
    /// Otherwise a command could move `conf/.env` to `old/.env`, where the next run would not protect it.
    pub fn folders_to_pin(&self) -> Vec<&Path> {
        let stricter = self.existing().filter(|fence| fence.access != Access::Write);
        let mut folders: Vec<&Path> = (stricter.flat_map(|fence| fence.path.ancestors().skip(1)))
            .filter(|folder| self.access(folder) == Access::Write && self.fence_of(folder).path != *folder)
            .collect();
        folders.sort();
        folders.dedup();
        folders
    }

    /// Creates the missing folders that the sandbox needs, such as caches. Fails if a path that the user named is
    /// missing and its rule could not hold: the command could not create a path that should be writable, or could
    /// create a path that should be protected.
    pub fn prepare(&self) -> Result<()> {
        for folder in self.own_folders.iter().filter(|folder| !folder.exists()) {
            store::private_folder(folder).context(|| format!("cannot create {}", escape(folder)))?;
        }
        for fence in
            self.fences.iter().filter(|fence| self.named.contains(&fence.path) && !fence.path.exists())
        {
            let could_be_made = self.enclosing(fence).is_some_and(|outer| outer.access == Access::Write);
            if could_be_made != (fence.access == Access::Write) {
                let purpose = if could_be_made { "protect" } else { "write to" };
                let path = self.places.show(&fence.path);
                return Err(Error::of(
                    ErrorKind::Config,
                    format!("the sandbox cannot {purpose} {path}, which does not exist"),
                )
                .with_hint("create it first"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
pub mod tests {
    use std::fs;

    use super::*;

    /// Creates a home folder with `files` in it (a trailing slash makes a folder), and `ws` as the workspace.
    pub fn scratch(files: &[&str]) -> (tempfile::TempDir, Places) {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for name in files.iter().chain(&["ws/", "store/"]) {
            let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
            fs::create_dir_all(home.join(folder)).unwrap();
            if !file.is_empty() {
                fs::write(home.join(name), "").unwrap();
            }
        }
        let [workspace, store, config_dir] = ["ws", "store", ".config/guard"].map(|name| home.join(name));
        (folder, Places { cwd: workspace.clone(), workspace, store, config_dir, home })
    }

    pub fn config(places: &Places, [rw, ro, hide]: [&[&str]; 3]) -> SandboxConfig {
        let paths = |names: &[&str]| names.iter().map(|name| places.home.join(name)).collect();
        SandboxConfig { rw: paths(rw), ro: paths(ro), hide: paths(hide), ..SandboxConfig::default() }
    }

    fn accesses<const N: usize>(rules: [&[&str]; 3], paths: [&str; N]) -> [Access; N] {
        let (_folder, places) = scratch(&[]);
        let description = Description::new(&config(&places, rules), &places).unwrap();
        paths.map(|path| description.access(&places.home.join(path)))
    }

    use Access::{Hidden, Read, Write};

    #[test]
    fn by_default_only_the_workspace_is_writable() {
        let paths = ["ws/a", "ws2", ".ssh/id", ".sshrc", "store/x"];
        assert_eq!(accesses([&[], &[], &[]], paths), [Write, Read, Hidden, Read, Hidden]);
    }

    #[test]
    fn the_deepest_path_wins_and_then_the_strictest() {
        let rules: [&[&str]; 3] = [&["a/b", "both"], &[".ssh/known_hosts", "both"], &["a"]];
        let paths = ["a/x", "a/b/x", "both", ".ssh/known_hosts", ".ssh/id"];
        assert_eq!(accesses(rules, paths), [Hidden, Write, Read, Read, Hidden]);
    }

    #[test]
    fn a_read_only_folder_takes_the_workspace_with_it() {
        assert_eq!(accesses([&["out"], &[""], &[]], ["ws/a", "out/a", ".aws"]), [Read, Write, Hidden]);
    }

    #[test]
    fn a_trash_above_the_workspace_is_hidden() {
        let trash = format!("{}/", places::trash_name());
        let (_folder, places) = scratch(&[&trash]);
        let description = Description::new(&SandboxConfig::default(), &places).unwrap();
        assert_eq!(description.access(&places.home.join(trash)), Hidden);
    }

    #[test]
    fn guards_own_files_cannot_be_opened_up() {
        let paths = ["store/trash/x", ".config/guard/config.toml", ".config/other"];
        assert_eq!(accesses([&["", "store/trash"], &["store"], &[]], paths), [Hidden, Read, Write]);
    }
}
