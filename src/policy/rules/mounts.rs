//! The rule against destroying files through a folder that is mounted into a container. The container's daemon makes
//! those changes, so guard cannot record them.
//!
//! [`ProgramCall::fits`] explains patterns such as `"docker|podman compose run"`.

use std::path::{Path, PathBuf};

use super::Level::Grave;
use super::Matcher::Code;
use super::files::{is_deleter, is_rewriter};
use super::{Rule, code, git};
use crate::policy::call::ProgramCall;
use crate::policy::facts::CommandFacts;
use crate::policy::zones::normalize;
use crate::preview::snippet::CodeEffect;
use crate::preview::{self, Arg, Options};
use crate::programs::{self, shells};
use crate::text::escape::escape;
use crate::text::matching::one_of;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "docker.mounted", level: Grave, matcher: Code(destroys_through_mount),
        does: "destroys files through a container's mount, which guard cannot record",
        safer: Some("do it outside the container, or mount the folder with :ro"),
        examples: &[
            "docker run --rm -v ~:/h alpine rm -rf /h/Documents", "podman run -v .:/app -w /app node rm -r src",
            "docker run --mount type=bind,src=/srv,dst=/s alpine sh -c 'cd /s && find . -delete'",
            "docker run -v pgdata:/data busybox sh -c 'rm -rf /data/*'", "docker run -v \"$PWD\":/w -w /w git git clean -fdx",
            "docker run --entrypoint rm --volume=/srv:/s alpine -r /s/a", "docker compose run --rm web rm -rf uploads",
            "docker container run -itv /srv:/s alpine sed -i s/a/b/ /s/conf", "docker run -v .:/w alpine mv /w/src /tmp",
            "docker run -v .:/w alpine sh -c 'echo x > /w/top.txt'", "echo 'rm -r /w/src' | docker run -i -v .:/w alpine sh",
            "docker run -v .:/w python python -c 'shutil.rmtree(\"/w/src\")'", "docker run -v .:/w -w /w alpine/git reset --hard",
        ],
        near_misses: &[
            "docker run --rm alpine rm -rf /data", "docker run -v ~:/h:ro alpine rm -rf /h/Documents",
            "docker run -v .:/app alpine rm -rf /tmp/x", "docker run --rm -v \"$PWD\":/app node npm test",
            "docker run -v .:/app -w /app alpine sh -c 'cd /tmp && rm -r x'", "docker run -v .:/app alpine ls /app",
            "docker run --mount type=bind,src=/srv,dst=/s,readonly alpine rm /s/a", "docker run -v .:/w alpine sh -c 'date > /w/new.txt'",
        ],
    },
];

/// A folder or volume that the container can write to.
struct Mount {
    /// The folder on this machine, or the volume's name.
    source: String,
    /// The path at which the container sees the mount.
    inside: PathBuf,
}

/// Describes how the command in a `docker run` or the like destroys files in a writable mount, if it does.
fn destroys_through_mount(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let is_composed =
        call.fits_any(&["docker|podman|nerdctl|finch compose run", "docker-compose|podman-compose run"]);
    let runs = ["docker|podman|nerdctl|finch|container run", "docker|podman|nerdctl|finch container run"];
    if !is_composed && !call.fits_any(&runs) {
        return None;
    }
    let (_, options) = programs::find(&call.program).read_with_subcommand(call.args())?;
    let mounts = writable_mounts(&options);
    // Mounts that come from a Compose file or from another container do not show on the command line.
    let has_unseen_mounts = is_composed || options.has("volumes-from");
    if mounts.is_empty() && !has_unseen_mounts {
        return None;
    }
    let is_mounted = |path: &Path| {
        mounts.iter().any(|mount| path.starts_with(&mount.inside) || mount.inside.starts_with(path))
            || (has_unseen_mounts && !path.starts_with("/tmp"))
    };
    // A write counts only if it replaces an existing file on this machine. Creating new files in a mount is normal, and
    // loses nothing.
    let is_file_here = |path: &Path| {
        let mut here = mounts
            .iter()
            .filter_map(|mount| Some(call.path(&mount.source)?.join(path.strip_prefix(&mount.inside).ok()?)));
        here.any(|path| path.is_file())
    };
    let actions = preview::actions_inside(options.operands.first()?, command_of(call, &options, facts)?);
    let inside = CommandFacts::text_only(&actions, facts.zones);
    // Without `-w`, the image sets the working folder. guard does not know that folder, but the project is usually
    // mounted there, so any relative path counts as inside a mount.
    let mut folder = options.value("w").and_then(|folder| located(folder, None));
    let spawned = actions
        .iter()
        .flat_map(|action| code::code_effects(&ProgramCall::of(action), &inside))
        .flat_map(|found| match found {
            CodeEffect::Spawn(argv) => {
                preview::actions_inside(&options.operands[0], argv.iter().map(Arg::new).collect())
            }
            _ => Vec::new(),
        });
    let spawned: Vec<_> = spawned.collect();
    for inner in actions.iter().chain(&spawned).flat_map(ProgramCall::chain) {
        if inner.is("cd") {
            folder = inner.operands().next().and_then(|word| located(word.arg, folder.as_deref()));
        }
        let reaches_mount = |arg: &Arg| located(arg, folder.as_deref()).is_none_or(|path| is_mounted(&path));
        let replaces_file =
            |arg: &Arg| located(arg, folder.as_deref()).is_some_and(|path| is_file_here(&path));
        if targets(&inner, &inside).iter().any(reaches_mount) {
            return Some(format!("it runs {}", inner.program));
        }
        if let Some(file) = written(&inner, &inside).into_iter().find(replaces_file) {
            return Some(format!("it overwrites {}", escape(&file.text)));
        }
    }
    None
}

/// Returns the command line that starts in the container.
fn command_of(call: &ProgramCall<'_>, options: &Options, facts: &CommandFacts<'_>) -> Option<Vec<Arg>> {
    let (image, command) = options.operands.split_first()?;
    let is_git_image = image.name().split(':').next() == Some("git")
        && command.first().is_some_and(|first| first.text != "git");
    let entry = options.value("entrypoint").cloned().or(is_git_image.then(|| Arg::new("git")));
    let mut argv: Vec<Arg> =
        entry.iter().chain(command).filter(|arg| !arg.text.is_empty()).cloned().collect();
    if matches!(&argv[..], [shell] if shells::is_shell(shell.name())) {
        argv.extend([Arg::new("-c"), Arg::new(facts.input(call).join("\n"))]);
    }
    Some(argv)
}

fn writable_mounts(options: &Options) -> Vec<Mount> {
    let volumes = options.values("v").filter_map(|volume| {
        let text = volume.lossy();
        let parts: Vec<&str> = text.split(':').collect();
        let is_read_only = parts.get(2).is_some_and(|flags| flags.split(',').any(|flag| flag == "ro"));
        if is_read_only {
            None
        } else {
            Some(Mount { source: parts[0].into(), inside: parts.get(1)?.into() })
        }
    });
    let mounts = options.values("mount").filter_map(|mount| {
        let text = mount.lossy();
        let is_harmless =
            |field| matches!(field, "ro" | "readonly" | "ro=true" | "readonly=true" | "type=tmpfs");
        if text.split(',').any(is_harmless) {
            return None;
        }
        let field = |names| {
            let mut fields = text.split(',').filter_map(|field| field.split_once('='));
            fields.find(|(key, _)| one_of(key, names)).map(|(_, value)| value)
        };
        Some(Mount {
            source: field("src source").unwrap_or_default().into(),
            inside: field("dst destination target")?.into(),
        })
    });
    volumes.chain(mounts).collect()
}

/// Returns the absolute path in the container that `arg` names from the working folder `folder`, if that can be
/// known.
fn located(arg: &Arg, folder: Option<&Path>) -> Option<PathBuf> {
    let path = Path::new(&arg.text);
    if path.is_absolute() {
        Some(normalize(path))
    } else if arg.known {
        Some(normalize(&folder?.join(path)))
    } else {
        None
    }
}

/// Returns the paths that a call in the container destroys, judging by its arguments alone.
fn targets(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Vec<Arg> {
    if git::RULES.iter().any(|rule| rule.level.is_undoable() && rule.check(call, facts).is_some()) {
        return vec![Arg::new(".")];
    }
    if call.is("find") && is_deleter(call) {
        let roots = call.words.iter().take_while(|word| word.is_operand()).map(|word| word.arg.clone());
        let roots: Vec<Arg> = roots.collect();
        return if roots.is_empty() { vec![Arg::new(".")] } else { roots };
    }
    if is_deleter(call) || is_rewriter(call) {
        return call.file_operands().cloned().collect();
    }
    if call.is("mv") {
        let mut moved: Vec<Arg> = call.file_operands().cloned().collect();
        moved.pop();
        return moved;
    }
    let outputs = call.words.iter().filter(|word| call.is("dd") && word.text.starts_with("of="));
    let by_code = code::code_effects(call, facts).into_iter().filter_map(|found| match found {
        CodeEffect::RemoveTree(path) => Some(Arg::new(path)),
        _ => None,
    });
    outputs.map(|word| word.arg.tail("of=".len())).chain(by_code).collect()
}

/// Returns the files that a call in the container writes to, whether or not they exist.
fn written(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Vec<Arg> {
    let redirects = call.action.redirects_to.iter().map(|path| Arg::new(path.as_os_str().as_encoded_bytes()));
    let copy = if call.fits_any(&["cp|mv|install !-n", "tee !-a"]) { call.operands().last() } else { None };
    let by_code = code::code_effects(call, facts).into_iter().filter_map(|found| match found {
        CodeEffect::Write(path) | CodeEffect::Append(path) => Some(Arg::new(path)),
        _ => None,
    });
    redirects.chain(copy.map(|word| word.arg.clone())).chain(by_code).collect()
}
