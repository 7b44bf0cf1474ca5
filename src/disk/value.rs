//! Classifies paths as work, which a person would miss, or as build output and caches, which a tool can make again.
//!
//! Whether git ignores a file plays no part, since it also ignores files such as `.env`.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::places::{below, work_tree};
use super::{git, git_index};
use crate::platform::bytes::OsStrExt;
use crate::platform::paths;

const BUILD_FOLDERS: &str = "node_modules bower_components target build dist __pycache__ .cache .gradle .venv \
    venv .tox .nox .next .nuxt .svelte-kit .astro .angular .vite .turbo .parcel-cache .pytest_cache \
    .mypy_cache .ruff_cache .hypothesis .nyc_output coverage htmlcov .dart_tool .zig-cache zig-out _build \
    .stack-work DerivedData";

/// The caches that projects share, as paths relative to the home folder.
const SHARED_CACHES: &str = ".cache .npm .cargo/registry .cargo/git .cargo/.global-cache .cargo/.package-cache \
    .cargo/.package-cache-mutate .local/share/pnpm/store .pnpm-store .yarn/berry/cache .bun/install/cache \
    .gradle/caches .gradle/daemon .m2/repository .ivy2/cache .nuget/packages go/pkg/mod .ccache .node-gyp \
    .pub-cache .composer/cache Library/Caches Library/pnpm/store Library/Developer/Xcode/DerivedData \
    AppData/Local/npm-cache AppData/Local/pip/cache AppData/Local/uv/cache AppData/Local/go-build \
    AppData/Local/pnpm/store AppData/Local/Yarn/Cache";

/// The environment variables that move a tool's cache to another folder.
const CACHE_VARIABLES: &str = "XDG_CACHE_HOME npm_config_cache NPM_CONFIG_CACHE PIP_CACHE_DIR UV_CACHE_DIR GOCACHE GOMODCACHE CCACHE_DIR";

/// The first bytes of a valid `CACHEDIR.TAG` file, by which tools mark a folder as a cache.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// Whether a path is work, which a person would miss, or something that a tool can make again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Work,
    /// The path is build output. The field is the outermost build folder that holds it, such as `target`, or the path
    /// itself for a generated file such as `.eslintcache`.
    BuildOutput(PathBuf),
    /// The path is in a cache outside the workspace. The field is the cache's folder, such as `~/.npm`.
    SharedCache(PathBuf),
}

impl Value {
    pub fn is_work(&self) -> bool {
        *self == Self::Work
    }

    /// Returns the build folder or the cache that holds the path, or `None` for work.
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Work => None,
            Self::BuildOutput(folder) | Self::SharedCache(folder) => Some(folder),
        }
    }
}

/// Classifies the paths of one workspace as work, build output or shared cache. It caches what it reads from the disk
/// and never refreshes that, so do not keep it for long.
pub struct ValueClassifier {
    workspace: PathBuf,
    caches: Vec<PathBuf>,
    /// Whether each folder that was examined is build output.
    folders: RefCell<FxHashMap<PathBuf, bool>>,
    /// The sorted paths that each repository tracks. A repository's index is read only once a path in it looks like
    /// build output.
    tracked: RefCell<FxHashMap<PathBuf, Vec<Vec<u8>>>>,
}

/// Returns the folders outside `workspace` in which tools cache files for all of a user's projects, such as `~/.npm`.
pub fn shared_caches(workspace: &Path, home: &Path) -> Vec<PathBuf> {
    let moved = CACHE_VARIABLES.split_whitespace().filter_map(std::env::var_os).map(PathBuf::from);
    let mut caches: Vec<PathBuf> = SHARED_CACHES
        .split_whitespace()
        .map(|cache| home.join(paths::native(cache.as_ref())))
        .chain(moved)
        .collect();
    // A cache that contains the workspace or the home folder is left out, or the user's own files would count as cache.
    caches.retain(|cache| cache.is_absolute() && !workspace.starts_with(cache) && !home.starts_with(cache));
    caches
}

impl ValueClassifier {
    pub fn new(workspace: &Path, home: &Path) -> Self {
        Self {
            workspace: workspace.to_owned(),
            caches: shared_caches(workspace, home),
            folders: RefCell::default(),
            tracked: RefCell::default(),
        }
    }

    /// Classifies an absolute path, which need not exist. `is_dir` matters because a folder called `build` is build
    /// output, while a file of that name is work.
    pub fn value(&self, path: &Path, is_dir: bool) -> Value {
        if let Some(cache) = self.caches.iter().find(|cache| super::places::is_within(path, cache)) {
            return Value::SharedCache(cache.clone());
        }
        let Ok(inside) = path.strip_prefix(&self.workspace) else { return Value::Work };
        let folders = if is_dir { inside } else { inside.parent().unwrap_or(inside) };
        let mut folder = self.workspace.clone();
        // Nothing inside `.git` is build output. A folder called `build` there belongs to a branch such as `build/fix`.
        for name in folders.iter().take_while(|name| *name != ".git") {
            folder.push(name);
            if self.is_build_output(&folder) {
                return Value::BuildOutput(folder);
            }
        }
        let is_made_file = !is_dir && path.file_name().is_some_and(has_output_name);
        if is_made_file && !self.is_tracked(path, false) {
            return Value::BuildOutput(path.to_owned());
        }
        Value::Work
    }

    fn is_build_output(&self, folder: &Path) -> bool {
        if let Some(known) = self.folders.borrow().get(folder) {
            return *known;
        }
        let looks_so = folder.file_name().is_some_and(has_build_name) || has_cache_tag(folder);
        let is_output = looks_so && !self.is_tracked(folder, true);
        self.folders.borrow_mut().insert(folder.to_owned(), is_output);
        is_output
    }

    /// Returns whether git tracks the file, or any file in the folder. The repository may be nested in the workspace,
    /// or enclose it.
    fn is_tracked(&self, path: &Path, is_dir: bool) -> bool {
        let Some(top) = path.parent().and_then(work_tree) else { return false };
        let mut tracked = self.tracked.borrow_mut();
        let names = tracked.entry(top.to_owned()).or_insert_with(|| {
            let mut names = git_index::tracked_names(&git::own_folder(top).join("index")).unwrap_or_default();
            names.sort_unstable();
            names
        });
        let name = below(path.as_os_str().as_bytes(), top.as_os_str().as_bytes()).unwrap_or_default();
        let name = &*paths::with_slashes(name);
        let inside = [name, b"/"].concat();
        let first_inside = names.get(names.partition_point(|other| *other < inside));
        names.binary_search_by(|other| other[..].cmp(name)).is_ok()
            || (is_dir && first_inside.is_some_and(|other| other.starts_with(&inside)))
    }
}

/// Returns whether `name` is a usual name for a build folder, such as `target`. [`ValueClassifier`] also checks that
/// git tracks nothing in the folder.
pub fn has_build_name(name: &OsStr) -> bool {
    static NAMES: LazyLock<FxHashSet<&OsStr>> =
        LazyLock::new(|| BUILD_FOLDERS.split_whitespace().map(OsStr::new).collect());
    NAMES.contains(name) || name.as_bytes().ends_with(b".egg-info")
}

/// Returns whether `name` is a usual name for a generated file, such as `.eslintcache`.
fn has_output_name(name: &OsStr) -> bool {
    [".coverage", ".eslintcache", ".stylelintcache"].iter().any(|known| name == *known)
        || Path::new(name).extension().is_some_and(|ending| ending == "tsbuildinfo")
        || is_litter(Path::new(name))
}

/// Returns whether programs leave this file behind by themselves, so that it should never block an undo. Examples are
/// bytecode, `.DS_Store`, and editors' swap and lock files.
pub fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let is_swap_file =
        name.starts_with(b".") && [b".swp", b".swo", b".swx"].iter().any(|end| name.ends_with(*end));
    [&b".DS_Store"[..], b"Thumbs.db", b"desktop.ini", b"__pycache__"].contains(&name)
        || name.ends_with(b".pyc")
        || name.starts_with(b".#")
        || is_swap_file
}

/// Returns whether a path in build output belongs to an installed package, as opposed to a cache or a build product.
pub fn is_installed_package(path: &Path) -> bool {
    const HOMES: [&str; 5] = ["node_modules", "bower_components", "site-packages", ".venv", "venv"];
    let mut names = path.iter().skip_while(|name| !HOMES.iter().any(|home| name == home));
    let is_cache = |name: &OsStr| name.as_bytes().starts_with(b".vite") || name == ".cache" || name == ".tmp";
    names.next().is_some() && !names.any(is_cache) && !is_litter(path)
}

fn has_cache_tag(folder: &Path) -> bool {
    git::small_file(&folder.join("CACHEDIR.TAG")).is_some_and(|tag| tag.starts_with(CACHE_SIGNATURE))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    #[test]
    fn build_output_counts_from_the_workspace_down() {
        let classifier = ValueClassifier::new(Path::new("/build/app"), Path::new("/home/me"));
        let value = |path: &str, is_dir| classifier.value(Path::new(path), is_dir);
        assert_eq!(
            value("/build/app/target/dist/a.o", false),
            Value::BuildOutput("/build/app/target".into())
        );
        assert_eq!(value("/build/app/dist", true), Value::BuildOutput("/build/app/dist".into()));
        assert_eq!(value("/home/me/.cache/pip/x", false), Value::SharedCache("/home/me/.cache".into()));
        let git_branch = "/build/app/.git/refs/heads/build/x";
        for work in
            ["/build/app/main.c", "/build/app/build", git_branch, "/home/me/.cargo/config.toml", "/x/dist/a"]
        {
            assert_eq!(value(work, false), Value::Work, "{work}");
        }
    }

    #[test]
    fn a_tracked_file_makes_a_folder_work_and_a_tag_makes_it_output() {
        for version in ["2", "4"] {
            let root = tempfile::tempdir().unwrap();
            let root = root.path();
            for folder in ["build", "build-old", "dist", "tagged"] {
                fs::create_dir(root.join(folder)).unwrap();
                fs::write(root.join(folder).join("file"), "x").unwrap();
            }
            fs::write(root.join("tagged/CACHEDIR.TAG"), CACHE_SIGNATURE).unwrap();
            let script =
                format!("git init -q && git add build* && git update-index --index-version {version}");
            assert!(Command::new("sh").args(["-c", &script]).current_dir(root).status().unwrap().success());
            let classifier = ValueClassifier::new(root, Path::new("/home/me"));
            let is_work = |folder: &str| classifier.value(&root.join(folder).join("new"), false).is_work();
            assert_eq!(["build", "dist", "tagged"].map(is_work), [true, false, false]);
        }
    }
}
