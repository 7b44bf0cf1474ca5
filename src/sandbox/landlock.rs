//! The Landlock back end. Landlock is the Linux kernel's own sandbox, so it needs nothing installed.
//!
//! Landlock can only grant rights, each to a whole tree. To hide a path, the folders above it get no right to read, and
//! their other entries get it one by one. What Landlock cannot restrict is left to a seccomp filter (sockets, file
//! flags) and to guard's supervisor, which traps system calls (modes, owners, times and extended attributes).

use std::fs;
use std::path::{Path, PathBuf};

use landlock::{Access as _, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr};

use super::description::Description;
use super::{Backend, Program, confined};
use crate::capture::{Launch, WritablePaths};
use crate::dry_run::Access;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::confinement::{Confinement, NEWEST_KNOWN_ABI, OLDEST_USABLE_ABI};
use crate::platform::linux::filter::{ArgumentTest, Filter};
use crate::text::escape::escape;

/// The devices that a command may use. The rest of `/dev` is hidden, since root could read any hidden file from the
/// disk's device.
const DEVICES: [&str; 8] = ["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts"];
/// The folders of the sockets through which the C library looks up host names.
pub const RESOLVERS: [&str; 2] = ["/run/nscd", "/run/systemd/resolve"];
/// The number of the `file_setattr` system call, which is the same on every architecture.
const SYS_FILE_SETATTR: libc::c_long = 469;
/// The `ioctl` request that sets a file's extended flags and project id.
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;
/// How many processes are allowed on top of the user's `--processes` limit, for guard's own processes.
const HELPER_PROCESSES: u64 = 2;

/// The back end that uses Linux's Landlock.
pub struct Landlock {
    /// Whether this kernel's Landlock can restrict connections to Unix sockets by their path.
    governs_unix_sockets: bool,
}

fn supports(rights: BitFlags<AccessFs>) -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(rights).is_ok()
}

impl Landlock {
    pub fn new(allowed: &Description) -> Result<Self> {
        if !supports(AccessFs::from_all(OLDEST_USABLE_ABI)) {
            return Err(Error::of(
                ErrorKind::Unsupported,
                "this kernel has no Landlock, or one from before Linux 6.2",
            )
            .with_hint("use `--sandbox bwrap`"));
        }
        allowed.limits.check_for("landlock")?;
        Ok(Self { governs_unix_sockets: supports(AccessFs::ResolveUnix.into()) })
    }

    /// Returns the seccomp filter that refuses the system calls that Landlock cannot restrict.
    fn filter(&self, allowed: &Description) -> Filter {
        let mut filter = Filter::new();
        filter.refuse_escape_routes();
        // These `ioctl` requests are refused, since they change a file's flags through a descriptor that is only open
        // for reading.
        for request in [libc::FS_IOC_SETFLAGS as u32, FS_IOC_FSSETXATTR] {
            filter.refuse(libc::SYS_ioctl, ArgumentTest::Is(1, request), libc::EPERM);
        }
        filter.refuse(SYS_FILE_SETATTR, ArgumentTest::Always, libc::ENOSYS);
        if !allowed.network {
            // Creating a socket is refused outright, since Landlock's own rules cover only some protocols.
            let harmless: &[i32] = if self.governs_unix_sockets { &[libc::AF_UNIX] } else { &[] };
            filter.refuse(libc::SYS_socket, ArgumentTest::IsNoneOf(0, harmless), libc::EACCES);
        }
        filter
    }
}

impl Backend for Landlock {
    fn launch(&self, allowed: &Description, program: &Program<'_>) -> Result<Launch> {
        check_nesting(allowed)?;
        let mut command = program.command(program.name);
        command.args(program.args);
        allowed.limits.apply_to(&mut command, HELPER_PROCESSES);
        let mut launch = confined(command, program);
        let fences =
            allowed.fences.iter().map(|fence| (fence.path.clone().into(), fence.access == Access::Write));
        launch.sandbox.writable = Some(WritablePaths(fences.collect()));
        let grants = grants(allowed).into_iter().map(|(path, rights)| (path.into(), rights.bits())).collect();
        launch.sandbox.confinement = Some(Confinement::Landlock { grants, filter: self.filter(allowed) });
        Ok(launch)
    }
}

/// Fails if a hidden or read-only path lies inside a writable folder, which Landlock cannot enforce.
fn check_nesting(allowed: &Description) -> Result<()> {
    for inner in allowed.existing().filter(|fence| fence.access != Access::Write) {
        if let Some(outer) = allowed.enclosing(inner).filter(|outer| outer.access == Access::Write) {
            let verb = if inner.access == Access::Hidden { "hide" } else { "write-protect" };
            let (inner, outer) = (allowed.places.show(&inner.path), escape(&outer.path));
            return Err(Error::of(
                ErrorKind::Unsupported,
                format!("landlock cannot {verb} {inner} inside the writable folder {outer}"),
            )
            .with_hint(
                "use `--sandbox bwrap`, or give that folder to `--ro` and only parts of it to `--rw`",
            ));
        }
    }
    Ok(())
}

/// The rights that Landlock grants on a path and all below it.
type Grant = (PathBuf, BitFlags<AccessFs>);

fn grants(allowed: &Description) -> Vec<Grant> {
    let mut grants = Vec::new();
    for fence in allowed.existing() {
        match fence.access {
            Access::Hidden => {}
            Access::Read => grant_reading(allowed, &fence.path, &mut grants),
            Access::Write => {
                let devices = AccessFs::MakeBlock | AccessFs::MakeChar;
                grants.push((fence.path.clone(), AccessFs::from_all(NEWEST_KNOWN_ABI) & !devices));
            }
        }
    }
    let device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    grants.extend(DEVICES.iter().map(|name| (Path::new("/dev").join(name), device)));
    if allowed.network {
        grants.extend(RESOLVERS.iter().map(|folder| (folder.into(), AccessFs::ResolveUnix.into())));
    }
    grants
}

/// Grants the right to read `path` and all below it, except the hidden paths. Landlock cannot subtract a right, so a
/// folder with a hidden path below it is granted entry by entry.
fn grant_reading(allowed: &Description, path: &Path, grants: &mut Vec<Grant>) {
    let hidden: Vec<_> = allowed.below(path).filter(|fence| fence.access == Access::Hidden).collect();
    if hidden.is_empty() && !Path::new("/dev").starts_with(path) {
        return grants.push((path.to_owned(), AccessFs::from_read(NEWEST_KNOWN_ABI)));
    }
    // The right to list a folder extends to the hidden folders below it. It is granted so that `ls ~` works, but
    // not if the user has named a folder to hide, whose file names may be secret.
    if !hidden.iter().any(|fence| allowed.named.contains(&fence.path) && fence.path.is_dir()) {
        grants.push((path.to_owned(), AccessFs::ReadDir.into()));
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    // The entry that leads to the home folder is always included, since `path` may be a folder that can be entered but
    // not listed.
    let home = allowed.places.home.ancestors().find(|above| above.parent() == Some(path));
    let mut inside: Vec<PathBuf> = entries.chain(home.map(Path::to_owned)).collect();
    inside.sort();
    inside.dedup();
    for entry in inside.iter().filter(|entry| allowed.fence_of(entry).path != **entry) {
        if path != Path::new("/dev") || entry.ends_with("shm") {
            grant_reading(allowed, entry, grants);
        }
    }
}
