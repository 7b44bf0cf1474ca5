//! The Seatbelt back end, which uses macOS's own sandbox through `sandbox-exec`.

use std::ffi::OsString;
use std::path::Path;

use super::description::Description;
use super::{Backend, Program, confined};
use crate::capture::Launch;
use crate::dry_run::Access;
use crate::error::{Error, ErrorKind, Result};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// The start of the Seatbelt profile, which allows what any command-line program needs. Where rules overlap, the last
/// one decides.
const BASE: &str = r#"(version 1)
(deny default)
(deny process-info*)
(allow process-fork process-exec sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger" "com.apple.logd" "com.apple.bsd.dirhelper"))
"#;

/// The rules that follow the sandbox's rules for paths, and so override them. They let a program read any path's
/// metadata, as looking up a path below it requires, and keep harmless devices usable.
const DEVICES: &str = r#"(allow file-read-metadata)
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
"#;

/// The rules that allow the network. They allow only IP, since a command could use a Unix socket such as Docker's to
/// act outside the sandbox.
const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (control-name "com.apple.netsrc") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SystemConfiguration.configd" "com.apple.trustd.agent" "com.apple.networkd"))
"#;

/// The back end that uses macOS's `sandbox-exec`.
pub struct Seatbelt;

impl Seatbelt {
    pub fn new(allowed: &Description) -> Result<Self> {
        if !Path::new(SANDBOX_EXEC).is_file() {
            return Err(Error::of(ErrorKind::Unsupported, format!("{SANDBOX_EXEC} is missing"))
                .with_hint("use `--sandbox docker`"));
        }
        allowed.limits.check_for("seatbelt").map(|()| Self)
    }
}

impl Backend for Seatbelt {
    fn launch(&self, allowed: &Description, program: &Program<'_>) -> Result<Launch> {
        let mut command = program.command(SANDBOX_EXEC);
        command.args(arguments(allowed)).arg("--").arg(program.name).args(program.args);
        allowed.limits.apply_to(&mut command, 0);
        Ok(confined(command, program))
    }
}

/// Returns the arguments for `sandbox-exec`. Paths are passed as parameters, so that no name is ever read as part
/// of the profile.
fn arguments(allowed: &Description) -> Vec<OsString> {
    let (mut profile, mut parameters) = (String::from(BASE), Vec::new());
    let mut parameter = |path: &Path| {
        let name = format!("P{}", parameters.len());
        parameters
            .push([format!("-D{name}=").as_ref(), path.as_os_str()].join("".as_ref() as &std::ffi::OsStr));
        format!("(param \"{name}\")")
    };
    for fence in &allowed.fences {
        let tree = format!("(subpath {})", parameter(&fence.path));
        profile += &match fence.access {
            Access::Hidden => format!("(deny file-read* file-write* network* {tree})\n"),
            Access::Read => format!("(allow file-read* {tree})\n(deny file-write* network* {tree})\n"),
            Access::Write => format!("(allow file-read* file-write* network* {tree})\n"),
        };
    }
    // Seatbelt's rules match paths, so renaming a folder above a protected path would remove the protection.
    for folder in allowed.folders_to_pin() {
        profile += &format!("(deny file-write-unlink (literal {}))\n", parameter(folder));
    }
    profile += DEVICES;
    if allowed.network {
        profile += NETWORK;
    }
    ["-p".into(), profile.into()].into_iter().chain(parameters).collect()
}

#[cfg(test)]
mod tests {
    use super::super::description::tests::{config, scratch};
    use super::*;

    /// Returns the profile with each parameter's value written in its place, and the profile as it is.
    fn profiles(files: &[&str], rules: [&[&str]; 3], network: bool) -> (String, String) {
        let (_folder, places) = scratch(files);
        let mut allowed = Description::new(&config(&places, rules), &places).unwrap();
        allowed.network = network;
        let args: Vec<_> = arguments(&allowed).into_iter().map(|arg| arg.into_string().unwrap()).collect();
        let filled = args[2..].iter().fold(args[1].clone(), |profile, definition| {
            let (name, value) = definition.strip_prefix("-D").unwrap().split_once('=').unwrap();
            profile.replace(&format!("(param \"{name}\")"), value)
        });
        (filled.replace(places.home.to_str().unwrap(), "~"), args[1].clone())
    }

    #[test]
    fn deeper_rules_come_later() {
        let (profile, _) = profiles(&["ws/conf/.env"], [&[], &[], &["ws/conf/.env"]], false);
        let rules: Vec<_> =
            profile.lines().filter(|line| line.contains("~/ws") || line.contains(" /)")).collect();
        insta::assert_snapshot!(rules.join("\n"), @r"
        (allow file-read* (subpath /))
        (deny file-write* network* (subpath /))
        (allow file-read* file-write* network* (subpath ~/ws))
        (deny file-read* file-write* network* (subpath ~/ws/conf/.env))
        (deny file-write-unlink (literal ~/ws/conf))
        ");
        assert!(profile.starts_with("(version 1)\n(deny default)\n"));
        assert!(profile.contains("(deny file-read* file-write* network* (subpath ~/.ssh))"));
        assert!(!profile.contains("remote ip"));
        assert!(profiles(&[], [&[], &[], &[]], true).0.contains("remote ip"));
    }

    #[test]
    fn a_name_cannot_add_rules() {
        let name = "x\"))\n(allow default";
        let (filled, profile) = profiles(&[], [&[name], &[], &[]], false);
        assert!(filled.contains(name));
        assert!(!profile.contains("allow default"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
    }
}
