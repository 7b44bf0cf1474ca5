//! The commands that git starts: aliases, `rebase --exec`, `bisect run` and `submodule foreach`.

use std::path::{Path, PathBuf};

use super::Interpreter;
use super::wrappers::{shell_running, split_words};
use crate::disk::git::common_folder;
use crate::disk::places::work_tree;
use crate::preview::git::aliases;
use crate::preview::{Arg, Options};
use crate::programs;

/// No alias can replace one of git's own commands, so for the usual ones no config is read.
const OWN_COMMANDS: &str = "add am apply archive blame branch cat-file checkout cherry-pick clean clone commit \
    describe diff fetch gc grep init log ls-files ls-remote ls-tree merge merge-base mv pull push reflog remote \
    reset restore rev-list rev-parse revert rm shortlog show stash status switch tag worktree";
const SUBMODULE_VARIABLES: [&str; 6] = ["name", "path", "sm_path", "displaypath", "sha1", "toplevel"];

/// Returns the shell command with which git runs a script. git passes the further arguments as `"$@"`.
fn shell_with(script: &Arg, args: &[Arg]) -> Vec<Arg> {
    let mut line = script.clone();
    if !args.is_empty() {
        line.push(&Arg::new(" \"$@\""));
    }
    [&shell_running(line), std::slice::from_ref(script), args].concat()
}

impl Interpreter {
    /// Follows a git command. git stays an action of its own, before the actions of the commands that it starts.
    pub(super) fn start_git(&mut self, argv: Vec<Arg>) {
        let global = programs::find("git").read_leading(&argv[1..]);
        let before_subcommand = argv[..argv.len() - global.operands.len()].to_vec();
        self.start_tool("git", argv);
        let Some((subcommand, args)) = global.operands.split_first() else { return };
        if !subcommand.known || OWN_COMMANDS.split(' ').any(|own| subcommand.text == own) {
            return;
        }
        let outer = self.context.clone();
        self.context.git_settings.extend(global.values("c").cloned());
        self.subshell(|this| match subcommand.bytes() {
            b"config" => this.note_alias(args),
            b"rebase" => {
                this.enter_work_tree(&global);
                for script in programs::find("git").read_after("rebase", args).values("x") {
                    this.maybe(|this| this.start_for("git-rebase", shell_running(script.clone()), None));
                }
            }
            b"bisect" => {
                if let [verb, command @ ..] = args
                    && verb.text == "run"
                {
                    this.enter_work_tree(&global);
                    this.maybe(|this| this.start_for("git-bisect", command.to_vec(), None));
                }
            }
            b"submodule" => this.for_each_submodule(args),
            _ => this.start_alias(&global, &before_subcommand, subcommand, args),
        });
        self.context = outer;
        self.shell.set_status(None);
    }

    fn enter_named_folders(&mut self, global: &Options) {
        global.values("C").for_each(|folder| self.enter_folder(Some(folder)));
    }

    /// Moves to the top of the work tree, which is where git starts commands.
    fn enter_work_tree(&mut self, global: &Options) {
        self.enter_named_folders(global);
        let is_redirected = global.has("git-dir work-tree")
            || self.git_variable("GIT_DIR").or(self.git_variable("GIT_WORK_TREE")).is_some();
        let can_find_root = self.sees_disk() && !is_redirected;
        let (Some(here), true) = (self.shell.cwd(), can_find_root) else {
            self.export_to_command("GIT_PREFIX", Arg::unknown("$GIT_PREFIX"));
            return self.shell.enter(None);
        };
        let top = work_tree(here).unwrap_or(here);
        let prefix = here.strip_prefix(top).unwrap_or(Path::new("")).join("");
        let [top, prefix] = [top, &prefix].map(|path| Arg::new(path.as_os_str().as_encoded_bytes()));
        self.export_to_command("GIT_PREFIX", prefix);
        self.enter_folder(Some(&top));
    }

    pub(super) fn export_to_command(&mut self, name: &str, value: Arg) {
        self.shell.set(name, value);
        self.shell.export(name);
    }

    fn for_each_submodule(&mut self, args: &[Arg]) {
        let operands = Options::parse(args, "+").operands;
        let Some((_, args)) = operands.split_first().filter(|(verb, _)| verb.text == "foreach") else {
            return;
        };
        let operands = Options::parse(args, "+").operands;
        let Some((script, args)) = operands.split_first() else { return };
        self.shell.enter(None);
        for name in SUBMODULE_VARIABLES {
            self.export_to_command(name, Arg::unknown(format!("${name}")));
        }
        self.maybe(|this| this.start_for("git-submodule", shell_with(script, args), None));
    }

    /// Remembers what `git config alias.x …` sets.
    fn note_alias(&mut self, args: &[Arg]) {
        let operands = programs::find("git").read_after("config", args).operands;
        if let Some([key, value]) =
            operands.windows(2).find(|pair| pair[0].lossy().to_lowercase().starts_with("alias."))
        {
            self.new_aliases.insert(key.bytes().to_ascii_lowercase(), value.clone());
        }
    }

    fn start_alias(&mut self, global: &Options, before: &[Arg], name: &Arg, args: &[Arg]) {
        for alias in self.meanings_of(global, name) {
            self.subshell(|this| {
                let command = if alias.bytes().starts_with(b"!") {
                    this.enter_work_tree(global);
                    shell_with(&alias.tail(1), args)
                } else {
                    [before, &split_words(&alias), args].concat()
                };
                this.maybe(|this| this.start_for("git-alias", command, None));
            });
        }
    }

    fn meanings_of(&mut self, global: &Options, name: &Arg) -> Vec<Arg> {
        let key = [b"alias.", name.bytes()].concat().to_ascii_lowercase();
        let sets_key = |setting: &&Arg| {
            setting
                .bytes()
                .split_at_checked(key.len())
                .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(&key) && rest.starts_with(b"="))
        };
        if let Some(setting) = self.context.git_settings.iter().rfind(sets_key) {
            return vec![setting.tail(key.len() + 1)];
        }
        let mut stored = None;
        if self.sees_disk() {
            self.subshell(|this| {
                this.enter_named_folders(global);
                let home = this.git_variable("HOME");
                stored = aliases::look_up(&key, &this.config_files(global), home.as_deref()).map(Arg::new);
            });
        }
        // Both meanings are followed, since an alias that the command has set may go to a config file that the
        // stored alias overrides.
        let new = self.new_aliases.get(&key).filter(|new| Some(*new) != stored.as_ref()).cloned();
        new.into_iter().chain(stored).collect()
    }

    /// Returns git's config files, in the order in which git reads them.
    fn config_files(&self, global: &Options) -> Vec<PathBuf> {
        let in_home = |name: &str| Some(self.git_variable("HOME")?.join(name));
        let system = self.git_variable("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into());
        let user = match self.git_variable("GIT_CONFIG_GLOBAL") {
            Some(file) => [None, Some(file)],
            None => {
                let folder = self.git_variable("XDG_CONFIG_HOME").or_else(|| in_home(".config"));
                [folder.map(|folder| folder.join("git/config")), in_home(".gitconfig")]
            }
        };
        let named = global
            .value("git-dir")
            .map(|folder| PathBuf::from(&folder.text))
            .or(self.git_variable("GIT_DIR"));
        let repository = self.shell.cwd().and_then(|here| match named {
            Some(folder) => Some(here.join(folder)),
            None => common_folder(work_tree(here)?),
        });
        let files = user.into_iter().chain([repository.map(|folder| folder.join("config"))]).flatten();
        [system].into_iter().chain(files).filter(|file| file.is_absolute()).collect()
    }

    /// A path that git would find in its environment.
    fn git_variable(&self, name: &str) -> Option<PathBuf> {
        if !self.shell.variable(name).exported {
            return None;
        }
        let value = self.shell.get(name)?;
        (value.known && !value.text.is_empty()).then(|| value.text.into())
    }
}
