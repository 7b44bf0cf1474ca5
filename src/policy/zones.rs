//! Classifies paths for the policy, as system folders, protected files, caches or part of the workspace. [`Zones`]
//! explains the classes.
//!
//! Paths are judged by name. The few facts that need the disk are looked up once, and only if a command needs them.

use std::env;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use super::windows_zones;
use crate::config::{Config, PathPattern, WORKSPACE_FILES};
use crate::disk::case::ignores_case;
use crate::disk::git::common_folder;
use crate::disk::places::{Places, below, in_trash, is_separator, is_within, resolve};
use crate::disk::worktrees::siblings_of;
use crate::platform::bytes::OsStrExt;
use crate::platform::paths;
use crate::programs::agent_settings;

/// The folders whose loss wrecks the machine.
#[rustfmt::skip]
const VITAL: &[&str] = &[
    "/", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib32", "/lib64", "/libx32", "/media", "/mnt",
    "/nix",
    "/nix/store", "/opt", "/proc", "/root", "/run", "/sbin", "/snap", "/srv", "/sys", "/usr", "/usr/bin",
    "/usr/include", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/local", "/usr/sbin",
    "/usr/share",
    "/var", "/var/lib", "/Applications", "/Library", "/System", "/Users", "/Volumes", "/private",
    "/private/etc",
    "/private/var",
];

/// The system folders that are protected even if the workspace lies inside them.
const SYSTEM_SETTINGS: &[&str] = &["/etc", "/private/etc", "/boot"];

/// The system folders that are protected, except for a workspace or a home that lies inside them.
#[rustfmt::skip]
const SYSTEM_FILES: &[&str] = &[
    "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/var/lib", "/var/spool", "/System", "/Library",
];

const KERNEL_SETTINGS: &[&str] = &["/proc/sys", "/proc/sysrq-trigger", "/sys"];

/// The protected paths below home: keys, and files that run at each login.
#[rustfmt::skip]
const PROTECTED_IN_HOME: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".netrc", ".pgpass", ".password-store", ".local/share/keyrings",
    "Library/Keychains",
    ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshrc",
    ".zshenv",
    ".zprofile", ".zlogin", ".zlogout", ".kshrc", ".cshrc", ".tcshrc", ".login", ".xprofile", ".xinitrc",
    ".pam_environment", ".config/fish/config.fish", ".config/fish/conf.d", ".config/autostart",
    ".config/environment.d", ".config/systemd/user", "Library/LaunchAgents",
    ".config/powershell", "AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup",
];

/// The settings files below home that their own programs rewrite all the time, as git does `~/.gitconfig`. guard asks
/// if a command's text changes such a file, but does not stop a running program that changes it.
#[rustfmt::skip]
const SETTINGS_IN_HOME: &[&str] = &[
    ".gitconfig", ".git-credentials", ".npmrc", ".pypirc", ".kube/config", ".docker/config.json",
    "Documents/PowerShell", "Documents/WindowsPowerShell",
];

#[rustfmt::skip]
const CREDENTIALS_IN_HOME: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".azure", ".oci", ".netrc", ".pgpass", ".my.cnf", ".npmrc", ".pypirc",
    ".git-credentials", ".vault-token", ".password-store", ".kube/config", ".docker/config.json", ".s3cfg", ".boto",
    ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".terraform.d/credentials.tfrc.json",
    ".config/gh/hosts.yml", ".config/glab-cli/config.yml", ".config/hub", ".config/gcloud", ".config/doctl",
    ".config/git/credentials", ".config/containers/auth.json", ".config/rclone/rclone.conf", ".config/sops/age",
    ".config/op", ".local/share/keyrings", ".local/share/kwalletd", "Library/Keychains",
    ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".cache/huggingface/token",
];

const SYSTEM_CREDENTIALS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/ssl/private",
    "/etc/master.passwd",
    "/run/secrets",
];

const TEMP_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/private/tmp", "/private/var/tmp", "/dev/shm"];

/// The temp folders, and the other system folders whose contents are short-lived.
#[rustfmt::skip]
const SHORT_LIVED_FOLDERS: &[&str] = &[
    "/tmp", "/var/tmp", "/dev", "/proc", "/sys", "/run/user", "/run/lock", "/var/cache", "/private/tmp",
    "/private/var/tmp", "/private/var/folders",
];

/// The environment variables that name caches and other folders whose contents tools replace freely.
#[rustfmt::skip]
const SCRATCH_VARIABLES: &[&str] = &[
    "TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "XDG_STATE_HOME", "CARGO_HOME", "CARGO_TARGET_DIR",
    "RUSTUP_HOME",
    "GOCACHE", "GOMODCACHE", "CCACHE_DIR", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR",
    "GRADLE_USER_HOME",
];

/// The folders below home in which programs keep their settings and data on Windows.
const APP_DATA: [&str; 3] = ["AppData", "AppData/Local", "AppData/Roaming"];

const CACHES_IN_HOME: &[&str] = &[
    "go/pkg",
    "Library/Caches",
    "Library/Logs",
    "Library/Developer/Xcode/DerivedData",
    "AppData/Local/Temp",
];

#[rustfmt::skip]
const DISK_NAMES: &[&str] = &[
    "sd", "hd", "vd", "xvd", "nvme", "mmcblk", "md", "dm-", "mapper/", "disk", "rdisk", "block/", "nbd",
    "rbd", "loop",
    "mtd", "dasd", "pmem", "zvol/", "bcache", "root", "mem", "kmem", "port", "vg", "ada", "da0", "da1",
];

/// Answers what a path means to the policy under one configuration.
///
/// Deleting a *vital* folder, such as `/` or home, is always denied. Changing a *protected* path, such as
/// `~/.ssh`, is asked about. In a *scratch* folder, such as a cache, programs may destroy files freely.
#[derive(Debug, Clone)]
pub struct Zones {
    pub places: Places,
    /// The user's own protected paths.
    patterns: Vec<PathPattern>,
    /// The scratch folders that [`Self::with_scratch`] has found.
    scratch: Vec<PathBuf>,
    /// The folders that the user has added to the workspace with `--add-dir`.
    added: Vec<PathBuf>,
    /// The other git work trees of the workspace's repository, which count as part of the workspace.
    worktrees: OnceLock<Vec<PathBuf>>,
    home_ignores_case: OnceLock<bool>,
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Returns the entry of `list` that `path` is or lies in.
fn listed(path: &[u8], list: &[&'static str]) -> Option<&'static str> {
    list.iter().copied().find(|entry| below(path, entry.as_bytes()).is_some())
}

/// Removes `.`, `..` and doubled slashes from a path, without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => {
                plain.pop();
            }
            Component::CurDir => {}
            _ => plain.push(part),
        }
    }
    plain
}

/// Returns whether the path is a folder such as `/`, `/usr` or `/home/NAME`, whose loss wrecks the machine or an
/// account.
pub fn is_system_folder(path: &Path) -> bool {
    VITAL.iter().any(|vital| vital.as_bytes() == bytes(path))
        || path.to_str().is_some_and(windows_zones::is_vital)
        || path.parent().is_some_and(|parent| parent == Path::new("/home") || parent == Path::new("/Users"))
}

/// Returns whether the path has the name of a disk device. The device need not exist on this machine.
pub fn is_disk(path: &Path) -> bool {
    below(bytes(path), b"/dev")
        .is_some_and(|name| DISK_NAMES.iter().any(|disk| name.starts_with(disk.as_bytes())))
}

impl Zones {
    pub fn new(config: &Config) -> Self {
        Self {
            places: config.places.clone(),
            patterns: config.protected_paths.clone(),
            scratch: Vec::new(),
            added: config.added_folders.clone(),
            worktrees: OnceLock::new(),
            home_ignores_case: OnceLock::new(),
        }
    }

    /// Adds more scratch folders: those that variables such as `TMPDIR` name, and the main repository's git folder
    /// if the workspace is a linked work tree.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub fn with_scratch(mut self) -> Self {
        let named = SCRATCH_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from);
        let folders = named.filter(|folder| folder.is_absolute()).map(|folder| resolve(&folder));
        let is_linked = self.places.workspace.join(".git").is_file();
        let folders = folders.chain(is_linked.then(|| common_folder(&self.places.workspace)).flatten());
        self.scratch = folders.filter(|folder| !self.is_vital(folder)).collect();
        // The repository's other work trees are listed now. Once a command has removed a work tree, nothing shows
        // that its folder was one.
        self.worktrees = self.worktrees_now().into();
        self
    }

    /// Returns the part of `path` below home. A home of `/`, as in some containers, counts as no home.
    fn in_home<'a>(&self, path: &'a Path) -> Option<&'a [u8]> {
        self.places.home.parent().and_then(|_| below(bytes(path), bytes(&self.places.home)))
    }

    pub fn in_workspace(&self, path: &Path) -> bool {
        self.workspace_folder_of(path).is_some()
    }

    /// Returns the root of the part of the workspace that `path` lies in. That is the workspace folder itself, a
    /// folder that the user has added, or another work tree of the same repository.
    fn workspace_folder_of(&self, path: &Path) -> Option<&Path> {
        let holds = |folder: &&PathBuf| is_within(path, folder);
        let named = std::iter::once(&self.places.workspace).chain(&self.added).find(holds);
        named
            .or_else(|| self.worktrees.get_or_init(|| self.worktrees_now()).iter().find(holds))
            .map(AsRef::as_ref)
    }

    /// Returns the root of the project that `path` lies in: the workspace, an added folder or another work tree. A
    /// vital folder such as home or `/` is no project, even when it is the workspace.
    pub fn project_folder_of(&self, path: &Path) -> Option<&Path> {
        self.workspace_folder_of(path).filter(|folder| !self.is_vital(folder))
    }

    /// Reads the list of the repository's other work trees from the disk, bypassing the cached list.
    pub fn worktrees_now(&self) -> Vec<PathBuf> {
        let mut trees = siblings_of(&self.places.workspace);
        trees.retain(|tree| !self.is_vital(tree));
        trees
    }

    pub fn home_ignores_case(&self) -> bool {
        *self.home_ignores_case.get_or_init(|| ignores_case(&self.places.home))
    }

    /// Returns the entry of `list` that `inside`, a path relative to home, is or lies in. Case is ignored if the
    /// disk ignores it, since on a Mac a new `~/.BASHRC` is read as `~/.bashrc`.
    fn listed_in_home(&self, inside: &[u8], list: &[&'static str]) -> Option<&'static str> {
        listed(inside, list).or_else(|| {
            let starts_alike = |entry: &&str| {
                let Some((start, rest)) = inside.split_at_checked(entry.len()) else { return false };
                paths::with_slashes(start).eq_ignore_ascii_case(entry.as_bytes())
                    && rest.first().is_none_or(is_separator)
            };
            let entry = list.iter().copied().find(starts_alike)?;
            self.home_ignores_case().then_some(entry)
        })
    }

    /// Returns whether `path` lies in a temp folder. If the workspace or home is itself at `/tmp/job/ws`, nothing in
    /// `/tmp/job` counts.
    pub fn is_in_temp_folder(&self, path: &Path) -> bool {
        let named = env::var_os(paths::TEMP_VARIABLE).map(|folder| resolve(Path::new(&folder)));
        let named = named.filter(|folder| {
            folder.is_absolute() && *folder != self.places.home && !is_system_folder(folder)
        });
        named.iter().map(PathBuf::as_path).chain(TEMP_FOLDERS.iter().map(Path::new)).any(|temp| {
            let Some(name) = path.strip_prefix(temp).ok().and_then(|inside| inside.iter().next()) else {
                return false;
            };
            let top = temp.join(name);
            !self.places.workspace.starts_with(&top) && !self.places.home.starts_with(&top)
        })
    }

    /// Returns whether the path is `/`, a system folder, home, or a folder that holds home.
    pub fn is_vital(&self, path: &Path) -> bool {
        let holds_app_data = self.in_home(path).is_some_and(|inside| {
            APP_DATA.iter().any(|it| paths::with_slashes(inside).eq_ignore_ascii_case(it.as_bytes()))
        });
        is_system_folder(path) || is_within(&self.places.home, path) || holds_app_data
    }

    /// Returns whether the path lies in guard's store, a trash, or the user's config folder.
    pub fn is_guards_own(&self, path: &Path) -> bool {
        is_within(path, &self.places.store) || is_within(path, &self.places.config_dir) || in_trash(path)
    }

    /// Returns the protected file or folder that `path` is or lies in, such as `~/.ssh` for `~/.ssh/config`.
    pub fn protected_root<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let all = bytes(path);
        if let Some(root) = self.patterns.iter().find_map(|pattern| pattern.covering(path)) {
            return Some(root);
        }
        if let Some(inside) = self.in_home(path) {
            let entry = self.listed_in_home(inside, PROTECTED_IN_HOME)?;
            return Some(as_path(&all[..all.len() - inside.len() + entry.len()]));
        }
        let workspace = bytes(&self.places.workspace);
        let hosts_workspace = |folder: &str| {
            !is_system_folder(&self.places.workspace) && below(workspace, folder.as_bytes()).is_some()
        };
        let system =
            listed(all, SYSTEM_FILES).filter(|folder| !(self.in_workspace(path) && hosts_workspace(folder)));
        listed(all, SYSTEM_SETTINGS).or(system).map(Path::new).or_else(|| {
            windows_zones::protected_root(path).filter(|root| !self.places.workspace.starts_with(root))
        })
    }

    /// Returns whether a protected path may lie below the folder `path`.
    pub fn holds_protected(&self, path: &Path) -> bool {
        self.protected_below(path).next().is_some()
    }

    /// Returns the protected paths below the folder `path`, whether or not they exist. Only those in home and the
    /// user's own paths without wildcards are listed.
    pub fn protected_below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
        let inside = if is_within(&self.places.home, path) { Some(&b""[..]) } else { self.in_home(path) };
        let in_home = inside.into_iter().flat_map(|inside| {
            PROTECTED_IN_HOME.iter().filter(move |entry| below(entry.as_bytes(), inside).is_some())
        });
        let named = self
            .patterns
            .iter()
            .filter(move |pattern| pattern.is_literal() && is_within(pattern.base(), path));
        in_home
            .map(|entry| self.places.home.join(entry))
            .chain(named.map(|pattern| pattern.base().to_owned()))
    }

    /// Returns whether a wildcard in the user's protected paths could match something below the folder `path`.
    pub fn may_match_below(&self, path: &Path) -> bool {
        let overlaps = |base: &Path| is_within(base, path) || is_within(path, base);
        self.patterns.iter().any(|pattern| !pattern.is_literal() && overlaps(pattern.base()))
    }

    /// Returns whether the user must be asked before a command or a plan changes `path`.
    pub fn is_protected(&self, path: &Path) -> bool {
        let in_workspace = below(bytes(path), bytes(&self.places.workspace));
        self.protected_root(path).is_some()
            || self.in_home(path).is_some_and(|inside| {
                [SETTINGS_IN_HOME, agent_settings::IN_HOME]
                    .iter()
                    .any(|list| self.listed_in_home(inside, list).is_some())
            })
            || listed(bytes(path), KERNEL_SETTINGS).is_some()
            || in_workspace
                .is_some_and(|inside| inside == b".guard" || listed(inside, &WORKSPACE_FILES).is_some())
    }

    /// Returns whether `path` is the target of a protected dotfile's symlink, as when `~/.bashrc` links into
    /// `~/dotfiles`.
    pub fn is_dotfile_target(&self, path: &Path) -> bool {
        let links = PROTECTED_IN_HOME.iter().map(|entry| self.places.home.join(entry));
        links.filter(|link| link.is_symlink()).any(|link| is_within(path, &resolve(&link)))
    }

    /// Returns whether the path is a lock file, cache or host list that ssh, gpg or aws replaces in the course of
    /// its work.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the supervisor uses it"))]
    pub fn is_routinely_replaced(&self, path: &Path) -> bool {
        let Some(inside) = self.in_home(path) else { return false };
        let holds_keys = |name: &[u8]| {
            name.is_empty()
                || [&b"private-keys"[..], b"secring", b"openpgp-revocs"]
                    .iter()
                    .any(|key| name.starts_with(key))
        };
        inside.starts_with(b".ssh/known_hosts")
            || listed(inside, &[".aws/cli", ".aws/sso", ".ssh/agent", ".ssh/sockets"]).is_some()
            || below(inside, b".gnupg")
                .is_some_and(|name| !holds_keys(name) && !name.ends_with(b".kbx") && !name.ends_with(b".gpg"))
    }

    /// Returns whether the path is a well-known place for keys or tokens, such as `~/.ssh/id_rsa` or `/etc/shadow`.
    pub fn is_credential(&self, path: &Path) -> bool {
        let all = bytes(path);
        let is_public = |inside: &[u8]| {
            let inside = &*paths::with_slashes(inside);
            inside.ends_with(b".pub")
                || inside.starts_with(b".ssh/known_hosts")
                || listed(inside, &[".ssh/config", ".ssh/config.d", ".ssh/authorized_keys", ".aws/config"])
                    .is_some()
                || (inside.starts_with(b".gnupg/") && inside.ends_with(b".conf"))
        };
        // The homes of other accounts count too, since their keys are just as secret.
        let in_any_home = self.in_home(path).or_else(|| below(all, b"/root")).or_else(|| {
            let account = below(all, b"/home").or_else(|| below(all, b"/Users"))?;
            account.splitn(2, |byte| *byte == b'/').nth(1)
        });
        in_any_home.is_some_and(|inside| {
            self.listed_in_home(inside, CREDENTIALS_IN_HOME).is_some() && !is_public(inside)
        }) || listed(all, SYSTEM_CREDENTIALS).is_some()
            || (all.starts_with(b"/etc/ssh/ssh_host_") && all.ends_with(b"_key"))
            || (all.starts_with(b"/proc/") && all.ends_with(b"/environ") && !all.starts_with(b"/proc/self/"))
    }

    /// Returns whether the path lies in a temp folder, a cache or a dot-folder of home, where programs routinely
    /// destroy files.
    pub fn is_scratch(&self, path: &Path) -> bool {
        if self.scratch.iter().any(|folder| is_within(path, folder)) {
            return true;
        }
        let usual = match self.in_home(path) {
            Some(inside) => inside.starts_with(b".") || listed(inside, CACHES_IN_HOME).is_some(),
            None => listed(bytes(path), SHORT_LIVED_FOLDERS).is_some() && !self.is_vital(path),
        };
        usual || bytes(path).split(is_separator).any(|name| name == b"__pycache__")
    }

    /// Returns whether the path is a file such as `/tmp/build.log`, which is meant to be overwritten.
    pub fn is_loose_temp_file(&self, path: &Path) -> bool {
        let is_temp = |folder: &Path| {
            TEMP_FOLDERS.iter().any(|temp| folder == Path::new(temp))
                || env::var_os(paths::TEMP_VARIABLE).is_some_and(|temp| {
                    (folder == Path::new(&temp) || folder == resolve(temp.as_ref())) && !self.is_vital(folder)
                })
        };
        path.parent().is_some_and(is_temp) && !self.in_workspace(path)
    }
}
