//! The Docker and Podman back end. The command runs in an image, and each allowed path is mounted at the same path as
//! on the host.

mod engine;
mod reaper;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use self::engine::Engine;
use self::engine::EngineInfo;
use self::reaper::Reaper;
use super::description::Description;
use super::{Backend, Program, confined, find_program};
use crate::capture::Launch;
use crate::dry_run::Access;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::user;
use crate::text::escape::escape;

/// Variables that describe this machine, and would mislead programs in the image.
const HOST_VARIABLES: [&str; 8] =
    ["PATH", "TMPDIR", "PWD", "SHELL", "HOSTNAME", "LD_LIBRARY_PATH", "LD_PRELOAD", "XDG_RUNTIME_DIR"];

/// The back end that runs commands with Docker or Podman.
pub struct Container {
    engine: Engine,
    client: PathBuf,
    engine_info: OnceLock<EngineInfo>,
}

impl Container {
    pub fn new(engine: Engine, allowed: &Description) -> Result<Self> {
        let name = engine.name();
        if allowed.image.as_ref().is_none_or(|image| image.is_empty() || image.starts_with('-')) {
            return Err(Error::of(
                ErrorKind::Config,
                format!("the {name} sandbox needs an image to run the command in"),
            )
            .with_hint("name one that has bash, such as `--image debian:stable-slim`"));
        }
        if allowed.access(Path::new("/")) == Access::Write {
            return Err(Error::of(ErrorKind::Input, format!("{name} cannot mount / for writing"))
                .with_hint("run from the project's folder"));
        }
        let client = find_program(name, allowed).ok_or_else(|| {
            Error::of(ErrorKind::Unsupported, format!("{name} is not installed"))
                .with_hint(format!("install it, or use `--sandbox {}`", super::built_in()))
        })?;
        Ok(Self { engine, client, engine_info: OnceLock::new() })
    }

    /// Returns the facts about the engine. The engine is first asked when a command starts, so that a preview needs no
    /// running engine.
    fn engine_info(&self) -> Result<&EngineInfo> {
        if let Some(engine_info) = self.engine_info.get() {
            return Ok(engine_info);
        }
        let engine_info = EngineInfo::ask(self.engine, &self.client)?;
        Ok(self.engine_info.get_or_init(|| engine_info))
    }
}

impl Backend for Container {
    fn launch(&self, allowed: &Description, program: &Program<'_>) -> Result<Launch> {
        let ids = (user::id(), user::group_id());
        let mut command = program.command(&self.client);
        command.args(arguments(self.engine_info()?, ids, allowed, program)?);
        let reaper = Reaper::start(&self.client, &name_of(program), program.temp)?;
        Ok(Launch { held: Some(Box::new(reaper)), ..confined(command, program) })
    }

    fn why_no_syscall_capture(&self) -> Option<&'static str> {
        Some("guard cannot see the calls made in a container")
    }
}

/// Fails if the engine cannot enforce a limit. The engine itself would only warn, and run the command without it.
fn check_limits(engine_info: &EngineInfo, allowed: &Description) -> Result<()> {
    let flag = if allowed.limits.memory_bytes.is_some() && !engine_info.limits_memory {
        "--memory"
    } else if allowed.limits.processes.is_some() && !engine_info.limits_processes {
        "--processes"
    } else {
        return Ok(());
    };
    let name = engine_info.engine.name();
    Err(Error::of(ErrorKind::Unsupported, format!("this {name} has no cgroup to enforce `{flag}` with"))
        .with_hint("leave the limit out; a rootless engine needs cgroup v2 and systemd for it"))
}

fn name_of(program: &Program<'_>) -> String {
    format!("guard-{:016x}", program.id)
}

/// Returns the arguments of the `docker run` or `podman run` command that starts `program`. `ids` are the user's uid
/// and gid.
fn arguments(
    engine_info: &EngineInfo,
    ids: (u32, u32),
    allowed: &Description,
    program: &Program<'_>,
) -> Result<Vec<OsString>> {
    check_limits(engine_info, allowed)?;
    let fixed = "run --rm --interactive --init --read-only --cap-drop=ALL --security-opt=no-new-privileges";
    let mut args: Vec<String> = fixed.split(' ').map(String::from).collect();
    args.push(format!("--name={}", name_of(program)));
    args.extend(engine_info.owner_flags(ids));
    if program.on_terminal {
        args.push("--tty".into());
    }
    if !allowed.network {
        args.push("--network=none".into());
    }
    let limits = allowed.limits;
    // `--memory-swap` limits memory and swap together, so the same figure allows no swap.
    args.extend(
        limits.memory_bytes.iter().flat_map(|n| [format!("--memory={n}"), format!("--memory-swap={n}")]),
    );
    args.extend(limits.cpu_seconds.map(|seconds| format!("--ulimit=cpu={seconds}:{seconds}")));
    args.extend(limits.processes.map(|count| format!("--pids-limit={count}")));
    args.extend(mounts(engine_info.engine, allowed, program.cwd)?);
    args.extend([
        format!("--workdir={}", text(program.cwd)?),
        format!("--env=TMPDIR={}", text(program.temp)?),
    ]);
    // Variables are passed by name only. The client takes the values from its environment, so `ps` does not show
    // them.
    let names = program.env.iter().filter_map(|(name, _)| name.to_str());
    let passed = names.filter(|name| !HOST_VARIABLES.contains(name) && !name.contains('*'));
    args.extend(passed.map(|name| format!("--env={name}")));
    args.push(format!("--entrypoint={}", text(program.name)?));
    args.extend(allowed.image.clone());
    for arg in program.args {
        args.push(text(arg)?.into());
    }
    Ok(args.into_iter().map(OsString::from).collect())
}

/// Returns the `--mount` flags: one for each path that has an access rule, except `/`, which the image provides. `cwd`
/// is mounted read-only if no other mount covers it.
fn mounts(engine: Engine, allowed: &Description, cwd: &Path) -> Result<Vec<String>> {
    let fences = allowed.existing().filter(|fence| fence.path.parent().is_some());
    let mut wanted: BTreeMap<&Path, Access> = fences.map(|fence| (&*fence.path, fence.access)).collect();
    wanted.extend(allowed.folders_to_pin().into_iter().map(|folder| (folder, Access::Write)));
    let is_mounted = |wanted: &BTreeMap<&Path, Access>, path: &Path| {
        path.ancestors().find_map(|above| wanted.get(above)).is_some_and(|access| *access != Access::Hidden)
    };
    if !is_mounted(&wanted, cwd) && cwd.parent().is_some() {
        wanted.insert(cwd, Access::Read);
    }
    let mut args = Vec::new();
    for (path, access) in &wanted {
        let (source, target) = (field("source", path)?, field("target", path)?);
        let options = match access {
            Access::Write => format!("type=bind,{source},{target}"),
            Access::Read => format!("type=bind,{source},{target},readonly"),
            Access::Hidden if !path.parent().is_some_and(|parent| is_mounted(&wanted, parent)) => continue,
            Access::Hidden if !path.is_dir() => format!("type=bind,source=/dev/null,{target},readonly"),
            // Podman would otherwise fill the tmpfs with a copy of what it covers.
            Access::Hidden if engine == Engine::Podman => {
                format!("type=tmpfs,{target},tmpfs-mode=0555,notmpcopyup")
            }
            Access::Hidden => format!("type=tmpfs,{target},tmpfs-mode=0555"),
        };
        args.push(format!("--mount={options}"));
    }
    Ok(args)
}

/// Returns `KEY=PATH` as one field of `--mount`, which both engines read as a line of CSV.
fn field(key: &str, path: &Path) -> Result<String> {
    let value = text(path)?;
    if value.contains(char::is_control) || value.trim() != value {
        return Err(Error::of(ErrorKind::Input, format!("a container cannot mount \"{}\"", escape(path)))
            .with_hint("the name has a control character or ends in a space; rename it"));
    }
    let needs_quotes = value.contains([',', '"']);
    Ok(if needs_quotes {
        format!("\"{key}={}\"", value.replace('"', "\"\""))
    } else {
        format!("{key}={value}")
    })
}

/// Returns the value as text, and refuses bytes that are not UTF-8. The engines use JSON, and would replace those
/// bytes.
fn text(value: &(impl AsRef<OsStr> + ?Sized)) -> Result<&str> {
    value.as_ref().to_str().ok_or_else(|| {
        Error::of(
            ErrorKind::Input,
            format!("a container cannot be given {}, which is not UTF-8", escape(value)),
        )
        .with_hint(format!("use `--sandbox {}`", super::built_in()))
    })
}

#[cfg(test)]
mod tests {
    use super::super::description::tests::{config, scratch};
    use super::*;
    use crate::config::SandboxConfig;

    fn rendered(engine: Engine, files: &[&str], rules: [&[&str]; 3]) -> Result<String> {
        let (_folder, places) = scratch(files);
        let config = SandboxConfig {
            image: Some("debian".into()),
            no_network: true,
            memory_bytes: Some(1 << 30),
            cpu_seconds: Some(60),
            processes: Some(100),
            ..config(&places, rules)
        };
        let env = [("PATH".into(), "/bin".into()), ("TOKEN".into(), "hunter2".into())];
        let (name, args) = ("bash".into(), ["-c".into(), "make".into()]);
        let program = Program {
            id: 1,
            name: &name,
            args: &args,
            cwd: &places.cwd,
            env: &env,
            temp: Path::new("/t"),
            on_terminal: false,
        };
        let plain = EngineInfo::read(engine, &serde_json::Value::Null);
        let engine_info = EngineInfo { limits_memory: true, limits_processes: true, ..plain };
        let args = arguments(&engine_info, (1000, 100), &Description::new(&config, &places)?, &program)?;
        Ok(args.join(OsStr::new("\n")).to_str().unwrap().replace(places.home.to_str().unwrap(), "~"))
    }

    #[test]
    fn docker_gets_every_restriction() {
        let files = [".ssh/id", "in/", "ws/conf/.env", "ws/keys/"];
        let args = rendered(Engine::Docker, &files, [&[], &["in"], &["ws/conf/.env", "ws/keys"]]).unwrap();
        insta::assert_snapshot!(args, @r"
        run
        --rm
        --interactive
        --init
        --read-only
        --cap-drop=ALL
        --security-opt=no-new-privileges
        --name=guard-0000000000000001
        --user=1000:100
        --network=none
        --memory=1073741824
        --memory-swap=1073741824
        --ulimit=cpu=60:60
        --pids-limit=100
        --mount=type=bind,source=~/in,target=~/in,readonly
        --mount=type=bind,source=~/ws,target=~/ws
        --mount=type=bind,source=~/ws/conf,target=~/ws/conf
        --mount=type=bind,source=/dev/null,target=~/ws/conf/.env,readonly
        --mount=type=tmpfs,target=~/ws/keys,tmpfs-mode=0555
        --workdir=~/ws
        --env=TMPDIR=/t
        --env=TOKEN
        --entrypoint=bash
        debian
        -c
        make
        ");
    }

    #[test]
    fn podman_copies_nothing_hidden() {
        let args = rendered(Engine::Podman, &[".ssh/id"], [&[], &[""], &[]]).unwrap();
        assert!(args.contains("\n--mount=type=tmpfs,target=~/.ssh,tmpfs-mode=0555,notmpcopyup\n"), "{args}");
    }

    #[test]
    fn a_name_cannot_add_mount_options() {
        let args = rendered(Engine::Docker, &["a\",source=x/"], [&[], &["a\",source=x"], &[]]).unwrap();
        assert!(
            args.contains(r#"=type=bind,"source=~/a"",source=x","target=~/a"",source=x",readonly"#),
            "{args}"
        );
        let error = rendered(Engine::Docker, &["a\nb/"], [&["a\nb"], &[], &[]]).unwrap_err();
        assert!(error.to_string().contains(r"a\nb"), "{error}");
    }
}
