//! The paths that a sandbox hides by default, and the paths that `--preset` makes writable for a build tool.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::disk::places::{self, Places};
use crate::error::{Error, ErrorKind, Result};
use crate::text::escape::escape;

pub const PRESETS: [&str; 4] = ["cargo", "npm", "pip", "git"];

const CREDENTIALS_IN_HOME: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".oci",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".s3cfg",
    ".boto",
    ".vault-token",
    ".password-store",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".mozilla",
    ".thunderbird",
    ".bash_history",
    ".zsh_history",
    "Library/Keychains",
    "Library/Cookies",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
];

const CREDENTIALS_IN_CONFIG: &[&str] = &[
    "gcloud",
    "gh",
    "glab-cli",
    "hub",
    "git/credentials",
    "containers/auth.json",
    "doctl",
    "op",
    "rclone",
    "sops",
    "chromium",
    "google-chrome",
    "BraveSoftware",
    "microsoft-edge",
];

const CREDENTIALS_OF_SYSTEM: &[&str] = &["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssl/private"];

/// Returns the folder that the environment variable names, if that is an absolute path.
fn folder_from(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute())
}

fn cargo_home(places: &Places) -> PathBuf {
    folder_from("CARGO_HOME").unwrap_or_else(|| places.home.join(".cargo"))
}

/// Returns the paths that commonly hold credentials, which a sandbox hides by default.
pub fn credentials(places: &Places) -> Vec<PathBuf> {
    let config = folder_from("XDG_CONFIG_HOME").unwrap_or_else(|| places.home.join(".config"));
    let groups: [(&Path, &[&str]); 4] = [
        (&places.home, CREDENTIALS_IN_HOME),
        (&config, CREDENTIALS_IN_CONFIG),
        (&cargo_home(places), &["credentials", "credentials.toml"]),
        (Path::new("/"), CREDENTIALS_OF_SYSTEM),
    ];
    let listed = groups.into_iter().flat_map(|(folder, names)| names.iter().map(|name| folder.join(name)));
    // A path that leads into `/dev` is not hidden, since people link a history file to `/dev/null`, which must
    // stay usable.
    listed.chain(folder_from("GNUPGHOME")).filter(|path| !places::resolve(path).starts_with("/dev")).collect()
}

/// Returns the folders that a preset, such as `cargo`, makes writable.
pub fn writable(preset: &str, places: &Places) -> Result<Vec<PathBuf>> {
    Ok(match preset {
        // Only cargo's caches are writable. The rest of its home holds programs and settings that are used outside
        // the sandbox.
        "cargo" => ["registry", "git"].map(|name| cargo_home(places).join(name)).into(),
        "npm" => vec![folder_from("npm_config_cache").unwrap_or_else(|| places.home.join(".npm"))],
        "pip" => {
            let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
            let caches = folder_from("XDG_CACHE_HOME").unwrap_or_else(|| places.home.join(usual));
            vec![folder_from("PIP_CACHE_DIR").unwrap_or_else(|| caches.join("pip"))]
        }
        "git" => repository_elsewhere(&places.workspace).into_iter().collect(),
        _ => {
            return Err(Error::of(
                ErrorKind::Config,
                format!("there is no sandbox preset called `{}`", escape(preset)),
            )
            .with_hint(format!("choose from {}", PRESETS.join(", "))));
        }
    })
}

/// Returns the git folder of a workspace that is a linked work tree or a submodule, and whose `.git` is therefore a
/// file that points outside the workspace.
///
/// A sandboxed command can rewrite that file to point anywhere, so the git folder counts only if it points back to the
/// workspace.
fn repository_elsewhere(workspace: &Path) -> Option<PathBuf> {
    let read = |path: PathBuf| fs::read_to_string(path).ok();
    let pointer = read(workspace.join(".git"))?;
    let own = places::resolve(&workspace.join(pointer.strip_prefix("gitdir: ")?.trim_end()));
    let leads_to = |text: &str, path: &Path| places::resolve(&own.join(text.trim())) == path;
    if read(own.join("gitdir")).is_some_and(|back| leads_to(&back, &workspace.join(".git"))) {
        let shared = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
        return (!own.starts_with(workspace) && shared.join("HEAD").is_file()).then(|| shared.to_owned());
    }
    let config = read(own.join("config"))?;
    let back = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    leads_to(back, workspace).then_some(own)
}
