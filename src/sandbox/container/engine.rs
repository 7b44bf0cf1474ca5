//! Asks a container engine about itself. The same flags mean different things to a rootless engine and a rootful
//! one, and an engine that cannot enforce a limit runs the container without it.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::text::escape::escape;

/// The container engines that guard can use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Docker,
    Podman,
}

impl Engine {
    pub fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
        }
    }
}

/// The facts about an installed engine that decide which flags it needs.
#[derive(Debug, Clone, Copy)]
pub struct EngineInfo {
    /// The engine that answered. The program called `docker` may be Podman.
    pub engine: Engine,
    pub is_rootless: bool,
    /// Whether Docker's `userns-remap` is on, which maps the users in a container to ids that nobody has on the host.
    pub remaps_users: bool,
    pub uses_selinux: bool,
    /// Whether the engine can enforce a limit on memory.
    pub limits_memory: bool,
    /// Whether the engine can enforce a limit on the number of processes.
    pub limits_processes: bool,
}

impl EngineInfo {
    /// Runs `docker info` or `podman info` with the program `client`, and reads the answer.
    pub fn ask(engine: Engine, client: &Path) -> Result<Self> {
        let name = engine.name();
        let mut info = Command::new(client);
        info.args(["info", "--format", "{{json .}}"]).stdin(Stdio::null());
        let answer = info.output().context(|| format!("cannot start {}", escape(client)))?;
        // If the answer cannot be parsed, the engine is assumed to be rootful and to enforce no limit.
        let info: Value = serde_json::from_slice(&answer.stdout).or_log("read `info`").unwrap_or_default();
        // Docker's client reports a daemon that is down in `ServerErrors`, and some versions then exit with 0.
        let server_error = info["ServerErrors"][0].as_str();
        if server_error.is_some() || !answer.status.success() {
            let stderr = String::from_utf8_lossy(&answer.stderr);
            let why = server_error.or(stderr.trim().lines().last()).unwrap_or("it gave no reason");
            return Err(Error::of(ErrorKind::Unsupported, format!("cannot reach {name}: {}", escape(why)))
                .with_hint(format!("`{name} info` must work for this user")));
        }
        let engine_info = Self::read(engine, &info);
        log::debug!("container engine: {engine_info:?}");
        Ok(engine_info)
    }

    /// Reads the JSON that `info` printed. Only Podman's has a `host` key.
    pub fn read(engine: Engine, info: &Value) -> Self {
        let lists = |list: &Value, item: &str| list.as_array().is_some_and(|all| all.contains(&item.into()));
        let Some(host) = info.get("host") else {
            let options = &info["SecurityOptions"];
            // Rootless Docker ignores every limit unless systemd gives it a cgroup.
            let has_cgroup = info["CgroupDriver"] != "none";
            return Self {
                engine,
                is_rootless: lists(options, "name=rootless"),
                remaps_users: lists(options, "name=userns"),
                uses_selinux: lists(options, "name=selinux"),
                limits_memory: has_cgroup && info["MemoryLimit"] == true,
                limits_processes: has_cgroup && info["PidsLimit"] == true,
            };
        };
        let is_rootless = host["security"]["rootless"] == true;
        let has_cgroup = !is_rootless || host["cgroupVersion"] == "v2";
        Self {
            engine: Engine::Podman,
            is_rootless,
            remaps_users: false,
            uses_selinux: host["security"]["selinuxEnabled"] == true,
            limits_memory: has_cgroup && lists(&host["cgroupControllers"], "memory"),
            limits_processes: has_cgroup && lists(&host["cgroupControllers"], "pids"),
        }
    }

    /// Returns the flags that let the container use the mounted files as their owner, the user with these ids.
    pub fn owner_flags(&self, (uid, gid): (u32, u32)) -> Vec<String> {
        let user = format!("--user={uid}:{gid}");
        let mut flags = match self.engine {
            // In rootless Docker, the container's root is the user who runs the daemon, and no other id owns the
            // files.
            Engine::Docker if self.is_rootless => vec!["--user=0:0".into()],
            Engine::Docker if self.remaps_users => vec![user, "--userns=host".into()],
            Engine::Podman if self.is_rootless => vec![user, "--userns=keep-id".into()],
            _ => vec![user],
        };
        // SELinux keeps a container from files that are not labelled for it, so labelling is turned off. The
        // alternative, `:z`, relabels the user's files for good, and can lock other programs out of them.
        if self.uses_selinux {
            flags.push("--security-opt=label=disable".into());
        }
        flags
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn flags(info: Value) -> String {
        EngineInfo::read(Engine::Docker, &info).owner_flags((1000, 100)).join(" ")
    }

    #[test]
    fn the_container_is_the_owner_of_the_files_under_each_kind_of_engine() {
        let docker = |option| json!({"SecurityOptions": ["name=seccomp,profile=builtin", option]});
        assert_eq!(flags(docker("name=cgroupns")), "--user=1000:100");
        assert_eq!(flags(docker("name=rootless")), "--user=0:0");
        assert_eq!(flags(docker("name=userns")), "--user=1000:100 --userns=host");
        assert_eq!(flags(docker("name=selinux")), "--user=1000:100 --security-opt=label=disable");

        let podman = |setting: &str| json!({"host": {"security": {setting: true}}});
        assert_eq!(flags(podman("rootless")), "--user=1000:100 --userns=keep-id");
        assert_eq!(flags(podman("selinuxEnabled")), "--user=1000:100 --security-opt=label=disable");
    }

    #[test]
    fn a_rootless_engine_limits_only_with_a_cgroup_of_its_own() {
        let limits = |info: Value| EngineInfo::read(Engine::Docker, &info).limits_memory;
        assert!(limits(json!({"CgroupDriver": "systemd", "MemoryLimit": true})));
        assert!(!limits(json!({"CgroupDriver": "none", "MemoryLimit": true})));

        let podman = |version| {
            let security = json!({"rootless": true});
            json!({"host": {"security": security, "cgroupVersion": version, "cgroupControllers": ["memory"]}})
        };
        assert!(limits(podman("v2")));
        assert!(!limits(podman("v1")));
    }
}
