//! The Bubblewrap back end. The command gets its own mount and PID namespaces, and with `--no-network` its own network
//! namespace.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::description::Description;
use super::landlock::RESOLVERS;
use super::{Backend, Program, confined, find_program};
use crate::capture::Launch;
use crate::dry_run::Access;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::confinement::Confinement;
use crate::platform::linux::filter::Filter;
use crate::text::escape::escape;

/// The sockets of container daemons, through which a command could act outside the sandbox. They are listed here
/// because `/proc/net/unix` misses a socket that was bound in another network namespace.
const DAEMONS: [&str; 3] = ["/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock"];

/// How many processes are allowed on top of the user's `--processes` limit, for the processes of guard and bwrap
/// themselves.
const HELPER_PROCESSES: u64 = 4;

/// The back end that runs commands under `bwrap`.
pub struct Bubblewrap {
    program: PathBuf,
    /// Whether this system's `env` has `--default-signal`, and so can give the command back the signals that bwrap is
    /// made to ignore.
    restores_signals: bool,
}

impl Bubblewrap {
    pub fn new(allowed: &Description) -> Result<Self> {
        let program = find_program("bwrap", allowed).ok_or_else(|| {
            Error::of(ErrorKind::Unsupported, "bwrap is not installed")
                .with_hint("install bubblewrap, or use `--sandbox landlock`")
        })?;
        allowed.limits.check_for("bwrap")?;
        // bwrap is tried once here, since its own failure would otherwise be mistaken for the command's.
        let mut trial = Command::new(&program);
        trial.args(isolation(allowed)).args(["--ro-bind", "/", "/"]).args(OWN_MOUNTS);
        let outcome = (trial.args(RESTORE_SIGNALS).arg("true").stdin(Stdio::null()).output())
            .context(|| format!("cannot run {}", escape(&program)))?;
        if let Some(complaint) = outcome.stderr.strip_prefix(b"bwrap: ").filter(|_| !outcome.status.success())
        {
            let complaint = escape(OsStr::from_bytes(complaint.trim_ascii()));
            return Err(Error::of(
                ErrorKind::Unsupported,
                format!("bwrap cannot make a sandbox here: {complaint}"),
            )
            .with_hint("`--sandbox landlock` needs no namespaces"));
        }
        Ok(Self { program, restores_signals: outcome.status.success() })
    }
}

/// bwrap's flags for a minimal `/dev`, and for a `/proc` that shows only the sandbox's processes.
const OWN_MOUNTS: [&str; 4] = ["--dev", "/dev", "--proc", "/proc"];
/// The signals that bwrap itself is made to ignore, so that it lives as long as the command does.
const WRAPPER_IGNORES: [i32; 4] = [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP];
/// The words that go before the command, to restore the default handling of the signals that bwrap ignores.
const RESTORE_SIGNALS: [&str; 3] = ["/usr/bin/env", "--default-signal=INT,QUIT,TERM,HUP", "--"];

impl Backend for Bubblewrap {
    fn launch(&self, allowed: &Description, program: &Program<'_>) -> Result<Launch> {
        let mut command = program.command(&self.program);
        command.args(isolation(allowed)).args(mounts(allowed)).arg("--chdir").arg(program.cwd).arg("--");
        // bwrap is made to ignore Ctrl-C, which would otherwise end it while a command that handles the signal
        // lives on. `env` restores the signals for the command, unless the program's name has a `=`, which `env`
        // would take for a variable.
        if self.restores_signals && !program.name.as_bytes().contains(&b'=') {
            command.ignored_signals = WRAPPER_IGNORES.into();
            command.args(RESTORE_SIGNALS);
        }
        command.arg(program.name).args(program.args);
        allowed.limits.apply_to(&mut command, HELPER_PROCESSES);
        let mut launch = confined(command, program);
        launch.sandbox.is_wrapper = true;
        let mut filter = Filter::new();
        filter.refuse_escape_routes();
        if !allowed.network {
            filter.keep_sockets_in_namespace();
        }
        launch.sandbox.confinement = Some(Confinement::Namespaces { filter });
        Ok(launch)
    }
}

/// Returns bwrap's flags for namespaces and capabilities. Root keeps only the capabilities that concern files.
fn isolation(allowed: &Description) -> Vec<&'static str> {
    let mut args = vec!["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"];
    if rustix::process::geteuid().is_root() {
        let for_files = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID"];
        args.extend(for_files.into_iter().flat_map(|capability| ["--cap-add", capability]));
    }
    if !allowed.network {
        args.push("--unshare-net");
    }
    args
}

/// Returns bwrap's flags for the mounts that make each path hidden, read-only or writable.
fn mounts(allowed: &Description) -> Vec<OsString> {
    let mut wanted: BTreeMap<&Path, Access> =
        allowed.existing().map(|fence| (&*fence.path, fence.access)).collect();
    wanted.extend(allowed.folders_to_pin().into_iter().map(|folder| (folder, Access::Write)));
    let sockets = host_sockets(allowed);
    wanted.extend(sockets.iter().map(|socket| (socket.as_path(), Access::Hidden)));

    let (mut args, mut last): (Vec<&OsStr>, Vec<&OsStr>) = (Vec::new(), Vec::new());
    for (path, access) in wanted {
        let word = OsStr::new;
        match access {
            Access::Write if path.starts_with("/dev") && !path.starts_with("/dev/shm") => {
                args.extend([word("--dev-bind"), path.as_ref(), path.as_ref()]);
            }
            Access::Write => args.extend([word("--bind"), path.as_ref(), path.as_ref()]),
            Access::Read => args.extend([word("--ro-bind"), path.as_ref(), path.as_ref()]),
            Access::Hidden
                if path.parent().is_some_and(|parent| allowed.access(parent) == Access::Hidden) => {}
            Access::Hidden if path.is_dir() => {
                args.extend([word("--tmpfs"), path.as_ref()]);
                last.extend([word("--remount-ro"), path.as_ref()]);
            }
            // A hidden file is covered with `/dev/null`. Devices cannot be opened through this kind of bind mount, so
            // reading the file fails instead of finding it empty.
            Access::Hidden => args.extend([word("--ro-bind"), word("/dev/null"), path.as_ref()]),
        }
        if path.parent().is_none() {
            args.extend(OWN_MOUNTS.map(word));
        }
    }
    args.into_iter().chain(last).map(OsStr::to_owned).collect()
}

/// Returns the Unix sockets in the read-only paths. The sandbox must hide each of them, since a read-only mount does
/// not stop a connection.
fn host_sockets(allowed: &Description) -> Vec<PathBuf> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let bound = table.split(|byte| *byte == b'\n').filter_map(|line| {
        let start = line.windows(2).position(|pair| pair == b" /")?;
        Some(Path::new(OsStr::from_bytes(&line[start + 1..])))
    });
    let mut sockets: Vec<&Path> = bound.chain(DAEMONS.map(Path::new)).collect();
    sockets.sort();
    sockets.dedup();
    let is_exposed = |socket: &PathBuf| {
        allowed.access(socket) == Access::Read
            && !socket.starts_with("/dev")
            && !(allowed.network && RESOLVERS.iter().any(|folder| socket.starts_with(folder)))
            && socket.metadata().is_ok_and(|info| info.file_type().is_socket())
    };
    sockets.into_iter().filter_map(|socket| socket.canonicalize().ok()).filter(is_exposed).collect()
}
