//! A throwaway workspace, home and store, in which a trial runs guard without touching the user's own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs, io};

use crate::error::{Context, Error, Result};
use crate::platform::paths;
use crate::platform::process::own_program;

/// The config for a trial. It turns the free-space limit off, since a nearly full temp disk says nothing about the disk
/// that holds the user's store.
const CONFIG: &str = "[store]\nmin_free = \"0B\"\n";

/// The environment variables that a trial inherits. Many programs on Windows cannot start without the last five.
const NEEDED_VARIABLES: [&str; 7] = ["PATH", "TMPDIR", "TEMP", "TMP", "SystemRoot", "ComSpec", "PATHEXT"];

/// The folders for one trial. They are deleted when this value is dropped.
pub struct Scratch {
    _folder: tempfile::TempDir,
    pub workspace: PathBuf,
    pub home: PathBuf,
    store: PathBuf,
    /// The path of the guard executable that is being tested.
    pub guard: PathBuf,
}

impl Scratch {
    /// Makes the folders for a trial of the current executable.
    pub fn new() -> Result<Self> {
        Self::for_program(&own_program().context(|| "cannot tell where guard is")?)
    }

    pub fn for_program(guard: &Path) -> Result<Self> {
        let create = || -> io::Result<Self> {
            let folder = tempfile::Builder::new().prefix("guard-doctor-").tempdir()?;
            let root = paths::canonicalize(folder.path())?;
            let [workspace, home, store] = ["workspace", "home", "store"].map(|name| root.join(name));
            fs::create_dir(&home)?;
            crate::store::private_folder(&store)?;
            fs::write(store.join("config.toml"), CONFIG)?;
            // The workspace gets a `.git` of its own, so that guard does not take a repository above the temp folder
            // for the workspace.
            fs::create_dir_all(workspace.join(".git"))?;
            fs::write(workspace.join(".git/HEAD"), "ref: refs/heads/main\n")?;
            Ok(Self { _folder: folder, workspace, home, store, guard: guard.into() })
        };
        create().context(|| "cannot create a scratch folder")
    }

    /// Builds a command that runs in the scratch workspace with the scratch home and store, and so reads none of the
    /// user's settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.workspace).stdin(Stdio::null()).env_clear();
        command.envs(NEEDED_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.env(paths::HOME_VARIABLE, &self.home).env("GUARD_HOME", &self.store);
        command
    }

    /// Runs guard and returns its stdout.
    pub fn run_guard(&self, args: &[&str]) -> Result<Vec<u8>> {
        let done = self.command(&self.guard).args(args).output().context(|| "cannot start guard")?;
        stdout_of(done, &format!("guard {}", args[0]))
    }
}

/// Returns the stdout of a finished guard process. If the process failed, the message and the hint on its stderr become
/// the error. `what` names the process in case it printed nothing.
pub fn stdout_of(done: Output, what: &str) -> Result<Vec<u8>> {
    if done.status.success() {
        return Ok(done.stdout);
    }
    let said = String::from_utf8_lossy(&done.stderr);
    let line = |prefix| said.lines().rev().find_map(|line| line.strip_prefix(prefix));
    let error = match line("guard: ").or(said.lines().last()) {
        Some(message) => Error::new(message),
        None => Error::new(format!("`{what}` ended with {}", done.status)),
    };
    Err(line("hint: ").into_iter().fold(error, Error::with_hint))
}
