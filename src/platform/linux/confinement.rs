//! The restrictions that a sandbox applies to the thread that starts a command. The command inherits them.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::{ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset};
use landlock::{RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope};
use rustix::fs::{FileType, Mode, OFlags};

use super::filter::Filter;
use super::isolate::{FILE_CAPABILITIES, keep_capabilities};

/// The newest version of Landlock whose rights guard knows how to grant.
pub const NEWEST_KNOWN_ABI: ABI = ABI::V9;
/// The oldest version of Landlock that guard can use. Earlier versions cannot stop a file from being truncated.
pub const OLDEST_USABLE_ABI: ABI = ABI::V3;

/// The restrictions of one of the Linux sandboxes.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub enum Confinement {
    /// Landlock controls all access to files. Each grant is a path, and the `AccessFs` bits that are allowed at and
    /// below that path.
    Landlock { grants: Vec<(OsString, u64)>, filter: Filter },
    /// bubblewrap isolates the command in namespaces, so guard only has to block the ways to escape from them.
    Namespaces { filter: Filter },
}

impl Confinement {
    /// Restricts the calling thread, and every process that it starts from now on.
    pub fn apply(&self) -> io::Result<()> {
        match self {
            Self::Landlock { grants, filter } => {
                let restricted =
                    ruleset(grants).and_then(RulesetCreated::restrict_self).map_err(io::Error::other)?;
                if restricted.ruleset == RulesetStatus::NotEnforced {
                    return Err(io::Error::other("the kernel did not enforce the Landlock rules"));
                }
                keep_capabilities(FILE_CAPABILITIES)?;
                filter.install()
            }
            Self::Namespaces { filter } => {
                scope_abstract_sockets();
                filter.install()
            }
        }
    }
}

/// Builds a Landlock ruleset that denies all access to files except `grants`.
fn ruleset(grants: &[(OsString, u64)]) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = (Ruleset::default().set_compatibility(CompatLevel::HardRequirement))
        .handle_access(AccessFs::from_all(OLDEST_USABLE_ABI))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST_KNOWN_ABI))?
        .scope(Scope::from_all(NEWEST_KNOWN_ABI))?
        .create()?;
    for (path, rights) in grants {
        let rights = BitFlags::<AccessFs>::from_bits_truncate(*rights);
        // A path that has gone, or cannot be reached, is skipped and gets no rights.
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(file) = rustix::fs::open(path.as_os_str(), flags, Mode::empty()) else { continue };
        let rights = match rustix::fs::fstat(&file).map(|info| FileType::from_raw_mode(info.st_mode)) {
            Ok(FileType::Directory) => rights,
            Ok(FileType::Symlink) | Err(_) => continue,
            Ok(_) => rights & AccessFs::from_file(NEWEST_KNOWN_ABI),
        };
        if !rights.is_empty() {
            ruleset = ruleset.add_rule(PathBeneath::new(file, rights))?;
        }
    }
    Ok(ruleset)
}

/// Stops the calling thread from connecting to abstract Unix sockets outside the sandbox, if the kernel supports that.
fn scope_abstract_sockets() {
    let ruleset = Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create);
    // A failure is ignored, since an older kernel has no such scope.
    let _ = ruleset.and_then(RulesetCreated::restrict_self);
}

/// Makes `command` start with `signals` ignored.
pub fn ignore_signals(command: &mut Command, signals: Vec<i32>) {
    let ignore = move || {
        for signal in &signals {
            // SAFETY: no handler is installed, and `signal` is async-signal-safe.
            unsafe { libc::signal(*signal, libc::SIG_IGN) };
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(ignore) };
}
