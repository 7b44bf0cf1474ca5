//! Loads guard's settings from the user's files, the workspace's files and the command line.

mod document;
mod keys;
mod layer;
mod patterns;
pub mod remembered;
mod units;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use patterns::{CommandPattern, PathPattern, expand_home, strip_home_prefix};
pub use units::{parse_duration, parse_size};

use self::document::Document;
use self::layer::Layer;
use crate::disk::places::Places;
use crate::error::{Error, Result};
use crate::text::bytes_json;
use crate::text::escape::escape;

const USER_FILE: &str = "config.toml";
/// The environment variable by which `guard run --add-dir` passes its folders on to the agent's hooks.
const ADDED_FOLDERS: &str = "GUARD_ADDED_FOLDERS";

/// The paths of a workspace's own config files, relative to the workspace.
pub const WORKSPACE_FILES: [&str; 2] = [".guard.toml", ".guard/config.toml"];

/// A setting for how much may run without the user's approval.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Profile {
    /// Runs only the commands that are listed as safe
    Strict,
    /// Asks before anything that destroys files or cannot be undone
    #[default]
    Default,
    /// Asks only before anything that cannot be undone
    Auto,
    /// Asks before anything that cannot be undone, and before destroying work that exists nowhere else
    Balanced,
}

impl Profile {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Strict => "strict",
            Self::Default => "default",
            Self::Auto => "auto",
            Self::Balanced => "balanced",
        }
    }
}

/// The settings from the command line, which override those of every file.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub profile: Option<Profile>,
    pub config_file: Option<PathBuf>,
}

/// All of guard's settings for one command, with the paths of its workspace, home and store.
///
/// [`Self::load`] starts from the defaults and applies each file in turn, and then the command line. Until the user
/// trusts a workspace's file, it can only make the settings stricter. The config is serialised to send it to guard's
/// recording process. That form leaves out `files` and `settings`, which only say where the values came from.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Config {
    pub places: Places,
    /// Folders that count as part of the workspace, from `--add-dir`.
    #[serde(with = "bytes_json::list")]
    pub added_folders: Vec<PathBuf>,
    pub profile: Profile,
    /// The time limit for a command whose output is returned to a model, with `--json` or over MCP. A plain
    /// `guard exec` has no limit on time or output.
    pub command_timeout: Duration,
    /// The most characters of a command's output that a report for a model keeps.
    pub max_output_length: usize,
    /// Patterns for the names of environment variables that are passed to commands even though they look like secrets.
    pub pass_env: Vec<String>,
    pub sandbox: SandboxConfig,
    pub store: StoreConfig,
    /// Whether the history stores the text of each prompt.
    pub keep_prompts: bool,
    pub allow: Vec<CommandPattern>,
    pub ask: Vec<CommandPattern>,
    pub deny: Vec<CommandPattern>,
    pub protected_paths: Vec<PathPattern>,
    /// The files that were read, from the lowest priority to the highest.
    #[serde(skip)]
    pub files: Vec<(PathBuf, Source)>,
    /// The paths at which guard looked for the workspace's config files. They may lie outside `places.workspace`, since
    /// a trusted file can name another workspace.
    #[serde(with = "bytes_json::list")]
    pub workspace_files: Vec<PathBuf>,
    /// Every value that a file or a flag gave, from the lowest priority to the highest.
    #[serde(skip)]
    pub settings: Vec<Setting>,
}

/// Where a config file comes from, which decides how far it is trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    User,
    TrustedWorkspace,
    /// A workspace file that the user has not trusted. It may only make the settings stricter.
    UntrustedWorkspace,
    /// A file that was named with `--config`. Other programs may keep their settings in it too.
    Flag,
}

/// One value of a config key, or one item of a list key, and where it was set.
#[derive(Debug, Clone)]
pub struct Setting {
    pub key: &'static str,
    pub value: serde_json::Value,
    pub origin: Origin,
    /// The reason why the value is ignored, or `None` if it takes effect.
    pub ignored: Option<&'static str>,
}

/// Where a setting was given. `File` holds the file's path and the line number.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Origin {
    Default,
    CommandLine,
    File(#[serde(with = "bytes_json")] PathBuf, usize),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::CommandLine => f.write_str("command line"),
            Self::File(path, line) => write!(f, "{}, line {line}", escape(path)),
        }
    }
}

/// The `[sandbox]` table. Paths are absolute.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct SandboxConfig {
    pub backend: Option<String>,
    #[serde(with = "bytes_json::list")]
    pub ro: Vec<PathBuf>,
    #[serde(with = "bytes_json::list")]
    pub rw: Vec<PathBuf>,
    #[serde(with = "bytes_json::list")]
    pub hide: Vec<PathBuf>,
    pub presets: Vec<String>,
    pub no_network: bool,
    pub memory_bytes: Option<u64>,
    pub cpu_seconds: Option<u64>,
    pub processes: Option<u64>,
    /// The container image for the docker and podman back ends.
    pub image: Option<String>,
}

/// The `[store]` table.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct StoreConfig {
    pub max_age: Duration,
    pub max_size: u64,
    pub min_free: u64,
    /// Whether the record of changes and the saved files are flushed to disk before each destructive step.
    pub sync: bool,
}

impl Default for StoreConfig {
    fn default() -> Self {
        Self { max_age: Duration::from_secs(30 * 86_400), max_size: 10 << 30, min_free: 1 << 30, sync: false }
    }
}

impl Config {
    /// Returns the settings that apply when no file sets anything.
    pub fn defaults(places: Places) -> Self {
        Self {
            places,
            added_folders: Vec::new(),
            profile: Profile::default(),
            command_timeout: Duration::from_secs(30),
            max_output_length: 10_000,
            pass_env: Vec::new(),
            sandbox: SandboxConfig::default(),
            store: StoreConfig::default(),
            keep_prompts: true,
            allow: Vec::new(),
            ask: Vec::new(),
            deny: Vec::new(),
            protected_paths: Vec::new(),
            files: Vec::new(),
            workspace_files: Vec::new(),
            settings: Vec::new(),
        }
    }

    /// Loads the settings for a command that runs in `cwd`, by default the current folder.
    pub fn load(overrides: &Overrides, cwd: Option<&Path>) -> Result<Self> {
        Self::assemble(overrides, cwd, Err)
    }

    /// Loads the settings for undo and history commands. An error in a workspace's config file is ignored, so that the
    /// command that broke the file can still be undone.
    pub fn load_for_recovery(overrides: &Overrides, cwd: Option<&Path>) -> Result<Self> {
        Self::assemble(overrides, cwd, |_| Ok(()))
    }

    /// Reads and applies every config file. `on_broken_workspace_file` gets any error in a workspace's own file, and
    /// decides whether loading fails.
    fn assemble(
        overrides: &Overrides,
        cwd: Option<&Path>,
        on_broken_workspace_file: fn(Error) -> Result<()>,
    ) -> Result<Self> {
        let mut config = Self::defaults(Places::find(cwd)?);
        if let Some(folders) = std::env::var_os(ADDED_FOLDERS) {
            config
                .added_folders
                .extend(std::env::split_paths(&folders).filter(|folder| folder.is_absolute()));
        }
        let mut own = Vec::new();
        for path in config.user_files() {
            own.extend(Document::read_if_present(&path)?);
        }
        let own: Vec<Layer<'_>> =
            own.iter().map(|document| Layer::new(document, Source::User)).collect::<Result<_>>()?;
        let named = overrides.config_file.as_deref().map(Document::read).transpose()?;
        let named = named.as_ref().map(|document| Layer::new(document, Source::Flag)).transpose()?;
        // The workspace is chosen first, because the paths in every config file are relative to it, and because the
        // workspace's own config file must be found.
        for layer in own.iter().chain(&named) {
            layer.choose_workspace(&mut config)?;
        }
        for layer in &own {
            layer.apply_to(&mut config)?;
        }
        config.workspace_files = WORKSPACE_FILES.map(|name| config.places.workspace.join(name)).into();
        for path in config.workspace_files.clone() {
            config.read_workspace_file(&path).or_else(on_broken_workspace_file)?;
        }
        if let Some(layer) = &named {
            layer.apply_to(&mut config)?;
        }
        if let Some(profile) = overrides.profile {
            config.profile = profile;
            let (value, origin) = (profile.name().into(), Origin::CommandLine);
            config.settings.push(Setting { key: "profile", value, origin, ignored: None });
        }
        Ok(config)
    }

    /// Returns the environment variable that passes `--add-dir` on to an agent's hooks, which load their own
    /// configuration.
    pub fn added_folders_variable(&self) -> Option<(&'static str, OsString)> {
        // The variable is a list like PATH, so a folder with a colon in its path is left out. The hooks then treat that
        // folder as outside the workspace.
        let carried =
            self.added_folders.iter().filter(|folder| !folder.as_os_str().as_encoded_bytes().contains(&b':'));
        let folders = std::env::join_paths(carried).ok()?;
        (!folders.is_empty()).then_some((ADDED_FOLDERS, folders))
    }

    /// Lists the files that may hold the user's settings, from the lowest priority to the highest.
    pub fn user_files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.places.config_dir.join(USER_FILE)];
        if std::env::var_os("GUARD_HOME").is_some_and(|home| !home.is_empty()) {
            files.push(self.places.store.join(USER_FILE));
        }
        files.dedup();
        files
    }

    fn read_workspace_file(&mut self, path: &Path) -> Result<()> {
        if self.files.iter().any(|(read, _)| read == path) {
            return Ok(());
        }
        let Some(document) = Document::read_if_present(path)? else { return Ok(()) };
        let trusted = remembered::is_trusted(&self.places, &document)?;
        let source = if trusted { Source::TrustedWorkspace } else { Source::UntrustedWorkspace };
        Layer::new(&document, source)?.apply_to(self)
    }

    /// Returns the effective value of every key, each followed by any ignored values for that key. `guard config`
    /// prints this list.
    pub fn explain(&self) -> Vec<Setting> {
        let defaults = Self::defaults(self.places.clone());
        let mut shown = Vec::new();
        for key in keys::KEYS {
            let given = self.settings.iter().filter(|setting| setting.key == key.name);
            let (ignored, used): (Vec<_>, Vec<_>) = given.cloned().partition(|given| given.ignored.is_some());
            match used.last() {
                Some(_) if key.is_list => shown.extend(used),
                Some(last) => shown.push(last.clone()),
                None => {
                    let value = keys::current_value(key.name, &defaults);
                    shown.push(Setting { key: key.name, value, origin: Origin::Default, ignored: None });
                }
            }
            shown.extend(ignored);
        }
        shown
    }

    /// Returns whether a setting in a workspace file is ignored only because the user has not trusted the file.
    pub fn awaits_trust(&self) -> bool {
        self.settings.iter().any(|setting| setting.ignored == Some(layer::NEEDS_TRUST))
    }
}
