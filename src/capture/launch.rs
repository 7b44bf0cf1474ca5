//! A program to start, and the sandbox to start it in.
//!
//! All of this is plain data, where `std::process::Command` could hold closures, because it may have to be sent to a
//! supervisor that is a new process.

use std::ffi::{OsStr, OsString};
use std::io::PipeWriter;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

#[cfg(unix)]
use crate::platform::command::{Resource, limit};
use crate::platform::command::{add_unquoted, set_name, start_in_new_session};
#[cfg(target_os = "linux")]
use crate::platform::confinement::{Confinement, ignore_signals};
use crate::text::bytes_json;

/// How to start the program of a job.
pub struct Launch {
    pub command: CommandSpec,
    /// The pipes for the program's stdout and stderr. Without them the program shares this process's streams.
    pub output: Option<[PipeWriter; 2]>,
    pub sandbox: SandboxSpec,
    /// A resource that must live as long as the program, such as its container. It is dropped as soon as the program
    /// has ended, before a snapshot records what the program left.
    pub held: Option<Box<dyn Send>>,
}

impl Launch {
    /// Describes a start of `command` outside any sandbox, with this process's stdout and stderr.
    pub fn new(command: CommandSpec) -> Self {
        Self { command, output: None, sandbox: SandboxSpec::default(), held: None }
    }
}

/// A program with its arguments, folder, environment and limits. The methods work like those of [`Command`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CommandSpec {
    pub program: OsString,
    /// The `argv[0]` that the program gets, if that is not `program`.
    pub name: Option<OsString>,
    arguments: Vec<OsString>,
    /// Text that is appended to the command line without quoting. Windows' cmd needs this, since it does not follow the
    /// usual rules for quoted arguments.
    pub unquoted_end: Option<OsString>,
    #[serde(with = "bytes_json::option")]
    folder: Option<PathBuf>,
    clears_env: bool,
    env: Vec<(OsString, OsString)>,
    /// Whether the program gets a session of its own, with no terminal and no stdin.
    pub is_detached: bool,
    pub max_data_bytes: Option<u64>,
    pub max_cpu_seconds: Option<u64>,
    /// The most threads that the program's user may have, inside the sandbox and outside it.
    pub max_threads: Option<u64>,
    #[cfg(target_os = "linux")]
    pub ignored_signals: Vec<i32>,
}

impl CommandSpec {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { program: program.as_ref().into(), ..Self::default() }
    }

    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.args([argument])
    }

    pub fn args(&mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    pub fn current_dir(&mut self, folder: &Path) -> &mut Self {
        self.folder = Some(folder.into());
        self
    }

    pub fn env_clear(&mut self) -> &mut Self {
        (self.clears_env, self.env) = (true, Vec::new());
        self
    }

    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        self.env
            .extend(variables.into_iter().map(|(name, value)| (name.as_ref().into(), value.as_ref().into())));
        self
    }

    /// Returns the command that starts the program, with `output` as its stdout and stderr if that is given.
    pub fn to_command(&self, output: Option<[PipeWriter; 2]>) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        if let Some(text) = &self.unquoted_end {
            add_unquoted(&mut command, text);
        }
        if let Some(name) = &self.name {
            set_name(&mut command, name);
        }
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        if self.clears_env {
            command.env_clear();
        }
        command.envs(self.env.iter().cloned());
        if let Some([stdout, stderr]) = output {
            command.stdout(stdout).stderr(stderr);
        }
        #[cfg(target_os = "linux")]
        if !self.ignored_signals.is_empty() {
            ignore_signals(&mut command, self.ignored_signals.clone());
        }
        #[cfg(unix)]
        for (resource, value) in [
            (Resource::Data, self.max_data_bytes),
            (Resource::Cpu, self.max_cpu_seconds),
            (Resource::Nproc, self.max_threads),
        ] {
            value.into_iter().for_each(|value| limit(&mut command, resource, value));
        }
        if self.is_detached {
            start_in_new_session(command.stdin(Stdio::null()));
        }
        command
    }
}

/// What capture must know of the sandbox that a program runs in. The default stands for no sandbox.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SandboxSpec {
    /// Whether there is a sandbox. The supervisor then never deletes or swaps a file on the command's behalf, since the
    /// sandbox may forbid the change.
    pub is_active: bool,
    /// The limits, such as a Landlock ruleset, that the thread which starts the program applies to itself. The program
    /// inherits them, and the supervisor does not.
    #[cfg(target_os = "linux")]
    pub confinement: Option<Confinement>,
    /// The paths that the command may change, if the supervisor must enforce that. Landlock needs this, since it
    /// does not govern modes and times.
    pub writable: Option<WritablePaths>,
    /// A folder that is removed when the command ends, so that nothing in it needs recording.
    #[serde(with = "bytes_json::option")]
    pub scratch: Option<PathBuf>,
    /// Whether the program is a sandbox wrapper that does not forward signals, as bubblewrap is. Signals are then sent
    /// to the wrapper's grandchild, which is the real command.
    #[cfg(target_os = "linux")]
    pub is_wrapper: bool,
}

/// A list of paths, each with whether it and everything below it is writable. Parents come before their children, and
/// the deepest match applies.
#[derive(Debug, Serialize, Deserialize)]
pub struct WritablePaths(pub Vec<(OsString, bool)>);

impl WritablePaths {
    #[cfg(target_os = "linux")]
    pub fn contains(&self, path: &Path) -> bool {
        self.0.iter().rfind(|(top, _)| path.starts_with(top)).is_some_and(|(_, is_writable)| *is_writable)
    }
}
