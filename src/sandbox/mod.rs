//! Confines a command: one description of what is allowed, and a back end that enforces it.

#[cfg(target_os = "linux")]
mod bwrap;
mod container;
mod description;
#[cfg(target_os = "linux")]
mod landlock;
mod limits;
mod presets;
mod seatbelt;
mod temp;

use std::ffi::OsString;
use std::io::{IsTerminal, stdin, stdout};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use self::description::Description;
pub use self::presets::PRESETS;
use self::temp::PrivateTemp;
use crate::capture::{self, CommandSpec, Launch, SandboxSpec};
use crate::config::{Config, Overrides, SandboxConfig};
use crate::dry_run::{Access, Fence};
use crate::error::{Error, ErrorKind, Result};
use crate::programs::search;
use crate::text::escape::escape;

pub const BACKENDS: [&str; 5] = ["landlock", "bwrap", "docker", "podman", "seatbelt"];

/// The environment variable that tells a guard inside a sandbox that the sandbox is already in force.
const MARKER: &str = "GUARD_SANDBOXED";

/// One way to enforce a [`Description`]. A back end's constructor fails if the description asks for something that it
/// cannot enforce.
trait Backend: Send + Sync {
    fn launch(&self, allowed: &Description, program: &Program<'_>) -> Result<Launch>;

    /// Returns the reason why syscall capture cannot see inside this back end, or `None` if it can.
    fn why_no_syscall_capture(&self) -> Option<&'static str> {
        None
    }
}

/// The program that a back end is to start in the sandbox.
struct Program<'a> {
    /// A random number that identifies this launch, as in a container's name.
    id: u64,
    name: &'a OsString,
    args: &'a [OsString],
    cwd: &'a Path,
    env: &'a [(OsString, OsString)],
    /// The private temp folder.
    temp: &'a Path,
    on_terminal: bool,
}

impl Program<'_> {
    /// Returns a command for `executable`, which is the program or a wrapper, with the program's folder and
    /// variables.
    fn command(&self, executable: impl AsRef<std::ffi::OsStr>) -> CommandSpec {
        let mut command = CommandSpec::new(executable);
        command.current_dir(self.cwd).env_clear().envs(self.env.iter().cloned()).env("TMPDIR", self.temp);
        command
    }
}

/// A configured sandbox, which can launch any number of commands.
///
/// It pairs a [`Description`] of what is allowed with the back end that enforces it. Dropping it removes the
/// private temp folder, so it must outlive the commands that it launches.
pub struct Sandbox {
    backend: Box<dyn Backend>,
    allowed: Description,
    temp: OnceLock<PrivateTemp>,
    on_terminal: bool,
}

/// Returns the sandbox's access rules for paths, or an empty list if there is no sandbox.
pub fn fences(sandbox: Option<&Sandbox>) -> &[Fence] {
    sandbox.map_or(&[], Sandbox::fences)
}

impl Sandbox {
    /// Returns the sandbox that `config.sandbox` asks for, if any. Fails if the chosen back end cannot enforce the
    /// settings.
    pub fn from_config(config: &Config) -> Result<Option<Self>> {
        let is_wanted =
            config.sandbox.backend.is_some() || description::first_setting(&config.sandbox).is_some();
        if cfg!(windows) && is_wanted {
            return Err(Error::of(
                ErrorKind::Unsupported,
                "a sandbox needs Linux or macOS; on Windows, run guard in WSL for one",
            ));
        }
        let Some(name) = &config.sandbox.backend else {
            return match description::first_setting(&config.sandbox) {
                None => Ok(None),
                Some(setting) => {
                    Err(Error::of(ErrorKind::Config, format!("`{setting}` needs a sandbox to enforce it"))
                        .with_hint(format!(
                            "add `--sandbox {}`, or set `backend` under [sandbox]",
                            built_in()
                        )))
                }
            };
        };
        if is_inside(&config.sandbox) {
            return Ok(None);
        }
        let mut settings = config.sandbox.clone();
        settings.rw.extend(config.added_folders.iter().cloned());
        let allowed = Description::new(&settings, &config.places)?;
        let backend = backend(name, &allowed)?;
        Ok(Some(Self { backend, allowed, temp: OnceLock::new(), on_terminal: false }))
    }

    /// Tells the sandbox that commands will get this process's stdin and stdout. If both are a terminal, a container is
    /// given a terminal too.
    pub fn inherit_streams(&mut self) {
        self.on_terminal = stdin().is_terminal() && stdout().is_terminal();
    }

    /// Returns the reason why syscall capture cannot see inside this sandbox, or `None` if it can.
    pub fn why_no_syscall_capture(&self) -> Option<&'static str> {
        self.backend.why_no_syscall_capture()
    }

    /// Returns the fences, which say what may be done below each path. Parents come before their children.
    pub fn fences(&self) -> &[Fence] {
        &self.allowed.fences
    }

    /// Returns whether the sandbox lets a command read `path`, following symlinks.
    pub fn may_read(&self, path: &Path) -> bool {
        self.allowed.access(&self.allowed.resolve(path)) != Access::Hidden
    }

    /// Returns whether the sandbox lets a command write `path` and everything below it. `path` must have its symlinks
    /// resolved.
    pub fn may_change_all_of(&self, path: &Path) -> bool {
        let mut inside = self.fences().iter().filter(|fence| fence.path.starts_with(path));
        self.allowed.access(path) == Access::Write && inside.all(|fence| fence.access == Access::Write)
    }

    /// Prepares to run `argv` inside the sandbox. Its environment is `env`, plus `TMPDIR` and perhaps
    /// `GUARD_SANDBOXED`. The caller sets the standard streams.
    pub fn launch(&self, argv: &[OsString], cwd: &Path, env: &[(OsString, OsString)]) -> Result<Launch> {
        let (name, args) =
            argv.split_first().ok_or_else(|| Error::of(ErrorKind::Input, "there is no program to run"))?;
        if !self.may_read(cwd) {
            return Err(Error::of(
                ErrorKind::Input,
                format!("the sandbox hides the current folder, {}", escape(cwd)),
            )
            .with_hint("run from another folder, or add `--ro .`"));
        }
        self.allowed.prepare()?;
        let temp = match self.temp.get() {
            Some(temp) => temp,
            None => {
                let made = PrivateTemp::new()?;
                self.temp.get_or_init(|| made)
            }
        };
        let env = &[env, marker(cwd).as_slice()].concat();
        let program = Program {
            id: fastrand::u64(..),
            name,
            args,
            cwd,
            env,
            temp: temp.path(),
            on_terminal: self.on_terminal,
        };
        self.backend.launch(&self.allowed.with_writable(program.temp), &program)
    }
}

/// Returns the name and value of a variable that tells a guard inside the sandbox, such as an agent's shell, that the
/// config's `[sandbox]` is already in force. Returns `None` if the config names no sandbox.
fn marker(cwd: &Path) -> Option<(OsString, OsString)> {
    let configured = Config::load(&Overrides::default(), Some(cwd)).ok()?.sandbox;
    configured.backend.is_some().then(|| (MARKER.into(), fingerprint(&configured)))
}

/// Returns whether an outer guard has already put this process in the `wanted` sandbox, which cannot be set up twice.
/// Forging `GUARD_SANDBOXED` gains nothing, since whoever starts this guard could also start the command without guard.
fn is_inside(wanted: &SandboxConfig) -> bool {
    std::env::var_os(MARKER).is_some_and(|marker| marker == fingerprint(wanted))
        && (cfg!(target_os = "macos") || capture::is_guarded())
}

fn fingerprint(config: &SandboxConfig) -> OsString {
    blake3::hash(format!("{config:?}").as_bytes()).to_hex()[..16].into()
}

/// Returns the name of the back end that comes with this operating system.
fn built_in() -> &'static str {
    if cfg!(target_os = "macos") { "seatbelt" } else { "landlock" }
}

fn backend(name: &str, allowed: &Description) -> Result<Box<dyn Backend>> {
    if allowed.image.is_some() && matches!(name, "landlock" | "bwrap" | "seatbelt") {
        return Err(Error::of(
            ErrorKind::Config,
            format!("{name} runs this machine's programs, and cannot use an image"),
        )
        .with_hint("use `--sandbox docker` or `--sandbox podman`, or leave the image out"));
    }
    Ok(match name {
        #[cfg(target_os = "linux")]
        "landlock" => Box::new(landlock::Landlock::new(allowed)?),
        #[cfg(target_os = "linux")]
        "bwrap" => Box::new(bwrap::Bubblewrap::new(allowed)?),
        "docker" => Box::new(container::Container::new(container::Engine::Docker, allowed)?),
        "podman" => Box::new(container::Container::new(container::Engine::Podman, allowed)?),
        "seatbelt" if cfg!(target_os = "macos") => Box::new(seatbelt::Seatbelt::new(allowed)?),
        _ if BACKENDS.contains(&name) => {
            return Err(Error::of(
                ErrorKind::Unsupported,
                format!("the {name} sandbox does not exist on this system"),
            )
            .with_hint(format!("use `--sandbox {}`", built_in())));
        }
        _ => {
            return Err(Error::of(
                ErrorKind::Config,
                format!("there is no sandbox called `{}`", escape(name)),
            )
            .with_hint(format!("choose one of {}", BACKENDS.join(", "))));
        }
    })
}

/// Finds a back end's program on PATH. It skips any file that a sandboxed command could have written.
fn find_program(name: &str, allowed: &Description) -> Option<PathBuf> {
    let is_writable_in_sandbox = |path: &Path| {
        let fence = allowed.fence_of(&allowed.resolve(path));
        fence.access == Access::Write && fence.path.parent().is_some()
    };
    let path = std::env::var_os("PATH");
    search::all_in(path.as_deref(), name.as_ref())
        .find(|program| !program.ancestors().take(2).any(is_writable_in_sandbox))
}

/// Returns a launch of `command` that is marked as sandboxed, with the program's private temp folder.
fn confined(command: CommandSpec, program: &Program<'_>) -> Launch {
    let sandbox = SandboxSpec { is_active: true, scratch: Some(program.temp.into()), ..Default::default() };
    Launch { sandbox, ..Launch::new(command) }
}
