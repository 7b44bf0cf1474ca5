//! Windows' programs that start other commands or copy trees, whichever shell starts them.

use super::Interpreter;
use super::windows::{Wildcards, child_path, has_wildcards, local_path};
use super::wrappers::shell_running;
use crate::preview::disk::Kind;
use crate::preview::{Arg, Options};
use crate::programs::windows::bare_name;
use crate::shell::command_line;

/// Returns the name of a switch such as `/MIR` or `/R:3`, or `None` for a Unix path. In Git Bash the slash is
/// doubled.
pub fn switch_name(arg: &Arg) -> Option<String> {
    let text = arg.lossy().to_lowercase();
    let name = text.strip_prefix("//").or(text.strip_prefix('/'))?.split(':').next()?;
    (!name.is_empty() && !name.contains(['/', '\\', '*', '.'])).then(|| name.to_owned())
}

impl Interpreter {
    /// Follows a program for which `programs::windows::is_shell_or_copier` holds.
    pub(super) fn start_windows_tool(&mut self, argv: Vec<Arg>) {
        let name = argv[0].name().to_lowercase();
        // When a shell is really starting, its script is not followed. The supervisor sees each of its programs as
        // that starts.
        let is_starting_now = !self.sees_disk() && self.context.remote.is_none();
        // Android has a `cmd` too, which takes the name of a service.
        let is_androids = name == "cmd" && argv.get(1).is_some_and(|first| !first.bytes().starts_with(b"/"));
        if is_starting_now || is_androids {
            return self.start_unknown(argv);
        }
        let is_windows_program = name != "pwsh" && !name.ends_with(".ps1");
        let written = Arg::join(&argv, b" ").lossy().into();
        self.in_context(
            |context| {
                (context.is_windows_program, context.written) =
                    (context.is_windows_program || is_windows_program, Some(written))
            },
            |this| match bare_name(&name) {
                "cmd" => {
                    let quoted: Vec<Arg> = argv[1..]
                        .iter()
                        .map(|arg| arg.with_text(command_line::quote(&arg.lossy())))
                        .collect();
                    this.start_cmd(argv[0].clone(), &Arg::join(&quoted, b" "));
                }
                "robocopy" => this.robocopy(&argv[1..]),
                "xcopy" => this.xcopy(&argv[1..]),
                "wsl" => this.start_wsl(argv),
                _ => this.start_powershell(argv),
            },
        );
    }

    fn start_wsl(&mut self, argv: Vec<Arg>) {
        let options = Options::parse(&argv[1..], "+d|distribution= u|user= cd= shell-type= e|exec");
        if options.operands.is_empty() || !options.only("d u cd shell-type e") {
            return self.start_unknown(argv);
        }
        let command = if options.has("e") {
            options.operands
        } else {
            shell_running(Arg::join(&options.operands, b" "))
        };
        self.in_context(
            |context| context.is_windows_program = false,
            |this| this.subshell(|this| this.start_for("wsl", command, None)),
        );
    }

    /// Follows `robocopy SOURCE TARGET [FILES…] [SWITCHES…]`.
    fn robocopy(&mut self, args: &[Arg]) {
        let (mut switches, mut operands, mut excluded) = (Vec::<String>::new(), Vec::new(), Vec::new());
        for arg in args {
            match switch_name(arg).filter(|_| operands.len() >= 2) {
                Some(name) => switches.push(name),
                None if switches.last().is_some_and(|last| last == "xd" || last == "xf") => {
                    excluded.extend([Arg::new("--exclude"), local_path(arg)]);
                }
                None => operands.push(local_path(arg)),
            }
        }
        let has = |names: &[&str]| switches.iter().any(|name| names.contains(&name.as_str()));
        let ([source, target, files @ ..], false) = (&operands[..], has(&["l"])) else {
            return self.restate_as_harmless();
        };
        let mut program = "rsync -r -t".to_owned();
        for (names, option) in
            [(&["mir", "purge"][..], " --delete"), (&["mov", "move"], " --remove-source-files")]
        {
            program += if has(names) { option } else { "" };
        }
        if !has(&["s", "e", "mir"]) {
            program += " --exclude */";
        }
        let included = files
            .iter()
            .filter(|name| name.text != "*.*")
            .flat_map(|name| [Arg::new("--include"), name.clone()]);
        let ends = [Arg::new("--"), child_path(source, &Arg::new("")), child_path(target, &Arg::new(""))];
        self.make_missing_folder(target);
        self.restate(&program, excluded.into_iter().chain(included).chain(ends));
        self.shell.set_status(None);
    }

    /// Follows `xcopy SOURCE [TARGET] [SWITCHES…]`.
    fn xcopy(&mut self, args: &[Arg]) {
        let has = |name: &str| args.iter().any(|arg| switch_name(arg).is_some_and(|given| given == name));
        let mut operands = args.iter().filter(|arg| switch_name(arg).is_none()).map(local_path);
        let (Some(source), false) = (operands.next(), has("l")) else { return self.restate_as_harmless() };
        let target = operands.next().unwrap_or_else(|| Arg::new("."));
        let is_folder = self.kind_at(&source) == Some(Kind::Folder);
        let source = if is_folder { child_path(&source, &Arg::new("*")) } else { source };
        if has_wildcards(&source, false) || target.bytes().ends_with(b"/") {
            self.make_missing_folder(&target);
        }
        let sources = self.matching_paths(&source, Wildcards { shows_hidden: true, ..Wildcards::default() });
        self.restate(
            if has("s") || has("e") { "cp -r --" } else { "cp --" },
            sources.into_iter().chain([target]),
        );
    }

    pub(super) fn make_missing_folder(&mut self, folder: &Arg) {
        if self.kind_at(folder).is_none() {
            self.restate("mkdir -p --", [folder.clone()]);
        }
    }
}
