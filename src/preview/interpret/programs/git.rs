//! Simulates the commands that git starts: aliases, `rebase --exec`, `bisect run` and `submodule foreach`.

use std::path::{Path, PathBuf};

use crate::disk::git::common_folder;
use crate::disk::places::work_tree;
use crate::preview::git::aliases;
use crate::preview::interpret::launch::{self, sh_command, split_words};
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::{Interpreter, control, external, folders};
use crate::preview::{Arg, Options};
use crate::programs;

/// Common git subcommands that start no command from their arguments. An alias cannot override a real subcommand, so
/// for these the config files need not be read.
const OWN_COMMANDS: &str = "add am apply archive blame branch cat-file checkout cherry-pick clean clone commit \
    describe diff fetch gc grep init log ls-files ls-remote ls-tree merge merge-base mv pull push reflog remote \
    reset restore rev-list rev-parse revert rm shortlog show stash status switch tag worktree";

/// The variables that `git submodule foreach` sets for its script.
const SUBMODULE_VARIABLES: [&str; 6] = ["name", "path", "sm_path", "displaypath", "sha1", "toplevel"];

/// Returns the shell command with which git runs a script. git passes the further arguments as `"$@"`.
fn shell_with(script: &Arg, args: &[Arg]) -> Vec<Arg> {
    let mut line = script.clone();
    if !args.is_empty() {
        line.push(&Arg::new(" \"$@\""));
    }
    [&sh_command(line), std::slice::from_ref(script), args].concat()
}

/// Simulates a git command. git itself is recorded first, and then any commands that it would start.
pub fn start(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let global = programs::find("git").read_leading(&argv[1..]);
    let before_subcommand = argv[..argv.len() - global.operands.len()].to_vec();
    external::start_tool(interpreter, "git", argv);
    let Some((subcommand, args)) = global.operands.split_first() else { return };
    if !subcommand.known || OWN_COMMANDS.split(' ').any(|own| subcommand.text == own) {
        return;
    }
    let outer = interpreter.context.clone();
    interpreter.context.git_settings.extend(global.values("c").cloned());
    interpreter.subshell(|interpreter| match subcommand.bytes() {
        b"config" => note_alias(interpreter, args),
        b"rebase" => {
            enter_work_tree(&mut interpreter.process(), &global);
            for script in programs::find("git").read_after("rebase", args).values("x") {
                control::run_optional(interpreter, |interpreter| {
                    launch::start_wrapped(interpreter, "git-rebase", sh_command(script.clone()), None)
                });
            }
        }
        b"bisect" => {
            if let [verb, command @ ..] = args
                && verb.text == "run"
            {
                enter_work_tree(&mut interpreter.process(), &global);
                control::run_optional(interpreter, |interpreter| {
                    launch::start_wrapped(interpreter, "git-bisect", command.to_vec(), None)
                });
            }
        }
        b"submodule" => for_each_submodule(interpreter, args),
        _ => start_alias(interpreter, &global, &before_subcommand, subcommand, args),
    });
    interpreter.context = outer;
    interpreter.shell.set_status(None);
}

/// Changes to each folder that git's `-C` options name, in order.
fn enter_named_folders(process: &mut Process<'_>, global: &Options) {
    global.values("C").for_each(|folder| folders::enter_folder(process, Some(folder)));
}

/// Changes to the root of the work tree, which is where git runs aliases and `--exec` commands.
fn enter_work_tree(process: &mut Process<'_>, global: &Options) {
    enter_named_folders(process, global);
    let is_redirected = global.has("git-dir work-tree")
        || git_variable(process.shell, "GIT_DIR").or(git_variable(process.shell, "GIT_WORK_TREE")).is_some();
    let can_find_root = process.sees_disk() && !is_redirected;
    let (Some(here), true) = (process.shell.cwd(), can_find_root) else {
        process.shell.set_exported("GIT_PREFIX", Arg::unknown("$GIT_PREFIX"));
        return process.shell.enter(None);
    };
    let top = work_tree(here).unwrap_or(here);
    let prefix = here.strip_prefix(top).unwrap_or(Path::new("")).join("");
    let [top, prefix] = [top, &prefix].map(|path| Arg::new(path.as_os_str().as_encoded_bytes()));
    process.shell.set_exported("GIT_PREFIX", prefix);
    folders::enter_folder(process, Some(&top));
}

/// Simulates the script of `git submodule foreach` once, in an unknown folder.
fn for_each_submodule(interpreter: &mut Interpreter, args: &[Arg]) {
    let operands = Options::parse(args, "+").operands;
    let Some((_, args)) = operands.split_first().filter(|(verb, _)| verb.text == "foreach") else {
        return;
    };
    let operands = Options::parse(args, "+").operands;
    let Some((script, args)) = operands.split_first() else { return };
    interpreter.shell.enter(None);
    for name in SUBMODULE_VARIABLES {
        interpreter.shell.set_exported(name, Arg::unknown(format!("${name}")));
    }
    control::run_optional(interpreter, |interpreter| {
        launch::start_wrapped(interpreter, "git-submodule", shell_with(script, args), None)
    });
}

/// Remembers the alias that `git config alias.NAME VALUE` defines, since a later part of the command may use it.
fn note_alias(interpreter: &mut Interpreter, args: &[Arg]) {
    let operands = programs::find("git").read_after("config", args).operands;
    if let Some([key, value]) =
        operands.windows(2).find(|pair| pair[0].lossy().to_lowercase().starts_with("alias."))
    {
        interpreter.new_aliases.insert(key.bytes().to_ascii_lowercase(), value.clone());
    }
}

/// Simulates each command that the alias `name` may expand to. `before` holds git's name and its global options.
fn start_alias(interpreter: &mut Interpreter, global: &Options, before: &[Arg], name: &Arg, args: &[Arg]) {
    for alias in alias_definitions(interpreter, global, name) {
        interpreter.subshell(|interpreter| {
            let command = if alias.bytes().starts_with(b"!") {
                enter_work_tree(&mut interpreter.process(), global);
                shell_with(&alias.tail(1), args)
            } else {
                [before, &split_words(&alias), args].concat()
            };
            control::run_optional(interpreter, |interpreter| {
                launch::start_wrapped(interpreter, "git-alias", command, None)
            });
        });
    }
}

/// Returns each definition that the alias `name` may have: from `git -c`, from an earlier `git config` in the same
/// command, or from git's config files.
fn alias_definitions(interpreter: &mut Interpreter, global: &Options, name: &Arg) -> Vec<Arg> {
    let key = [b"alias.", name.bytes()].concat().to_ascii_lowercase();
    let sets_key = |setting: &&Arg| {
        setting
            .bytes()
            .split_at_checked(key.len())
            .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(&key) && rest.starts_with(b"="))
    };
    if let Some(setting) = interpreter.context.git_settings.iter().rfind(sets_key) {
        return vec![setting.tail(key.len() + 1)];
    }
    let mut stored = None;
    if interpreter.sees_disk() {
        interpreter.subshell(|interpreter| {
            enter_named_folders(&mut interpreter.process(), global);
            let home = git_variable(&interpreter.shell, "HOME");
            stored = aliases::look_up(&key, &config_files(&interpreter.shell, global), home.as_deref())
                .map(Arg::new);
        });
    }
    // The stored definition may still apply after a `git config`, which may write to a file of lower priority. So both
    // definitions are returned.
    let new = interpreter.new_aliases.get(&key).filter(|new| Some(*new) != stored.as_ref()).cloned();
    new.into_iter().chain(stored).collect()
}

/// Returns git's config files, in the order in which git reads them.
fn config_files(shell: &Shell, global: &Options) -> Vec<PathBuf> {
    let in_home = |name: &str| Some(git_variable(shell, "HOME")?.join(name));
    let system = git_variable(shell, "GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into());
    let user = match git_variable(shell, "GIT_CONFIG_GLOBAL") {
        Some(file) => [None, Some(file)],
        None => {
            let folder = git_variable(shell, "XDG_CONFIG_HOME").or_else(|| in_home(".config"));
            [folder.map(|folder| folder.join("git/config")), in_home(".gitconfig")]
        }
    };
    let named =
        global.value("git-dir").map(|folder| PathBuf::from(&folder.text)).or(git_variable(shell, "GIT_DIR"));
    let repository = shell.cwd().and_then(|here| match named {
        Some(folder) => Some(here.join(folder)),
        None => common_folder(work_tree(here)?),
    });
    let files = user.into_iter().chain([repository.map(|folder| folder.join("config"))]).flatten();
    [system].into_iter().chain(files).filter(|file| file.is_absolute()).collect()
}

/// Returns the exported variable `name` as a path, or `None` if it is not exported, is empty or is unknown.
fn git_variable(shell: &Shell, name: &str) -> Option<PathBuf> {
    if !shell.variable(name).exported {
        return None;
    }
    let value = shell.get(name)?;
    (value.known && !value.text.is_empty()).then(|| value.text.into())
}
