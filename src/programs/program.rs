//! Defines one row of the table of programs, and the builder methods with which `table/` writes the rows.

use super::arg::Arg;
use super::options::Options;
use crate::text::matching::one_of;

/// What guard knows about one program: its options, what it does to files, and whether it starts other programs.
///
/// Options are described by option strings such as `"r|R|recursive o|output="`, which the top of `options.rs`
/// explains. Every other list in a field is separated by spaces, unless the field says otherwise. A row is built by
/// [`program`] and the methods that are named after the fields:
///
/// ```text
/// program("npm", "C|prefix= w|workspace=")           npm takes -C DIR and -w NAME anywhere.
///     .subcommands(&[("exec x", "+p|package=")])     `npm exec` and `npm x` also take -p NAME.
///     .wraps_after("exec x", 0)                      Their operands are a command to start.
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Program {
    /// The program's names, with the usual one first.
    pub names: &'static str,
    /// The option string for the program's options. If the program has subcommands, these options are accepted both
    /// before and after the subcommand.
    pub options: &'static str,
    /// The option string for the options that are accepted only before the subcommand, such as git's `-C`.
    pub leading: &'static str,
    /// The words that may come before the real subcommand, such as `compose` in `docker compose run`.
    pub groups: &'static str,
    /// Pairs of subcommand names and the option string for those subcommands' own options.
    pub subcommands: &'static [(&'static str, &'static str)],
    /// Whether `-name` is one option, and not a bundle of four letters.
    pub has_one_dash_words: bool,
    /// For a program with nested subcommands, the innermost ones, whose operands are the names of things and not
    /// further subcommands. In `gcloud functions call delete`, `call` is listed here, so `delete` is a function's name.
    /// A `*` matches any text.
    pub last_verbs: &'static str,
    /// Whether only options follow the subcommands, as with `az`, so that any word after an option is that option's
    /// value.
    pub takes_no_names: bool,
    /// The flags that make the program do a dry run, besides the usual `--dry-run`. They are written with their
    /// dashes and separated by `|`, as in `-n|--no-act`, and a `*` matches any text.
    pub dry_run_flags: &'static str,
    pub files: FileEffect,
    /// Set if the program is a wrapper such as `sudo`, which the preview replaces by the command that it starts.
    pub wraps: Option<WrapperSyntax>,
    /// Set if the program may start a second program, which the policy should judge too. The value lists the
    /// subcommands after which the second program is named, such as `run` for `conda run python`. If the list is empty,
    /// the first operand names it, as in `strace rm`. Unlike a wrapper, the first program is also judged, since it may
    /// have effects of its own.
    pub runs_after: Option<&'static str>,
    /// Whether the subcommand `run` starts a program in a fresh container or machine.
    pub starts_in_container: bool,
    /// Set if the program is an interpreter such as `python`.
    pub interprets: Option<InterpreterSyntax>,
}

/// What a program does to files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileEffect {
    Unknown,
    /// The program changes no files.
    Reads,
    /// The program changes no files, unless it is given one of the listed options, as in `tree -o FILE`.
    ReadsUnless(&'static str),
    /// The program deletes its operands, folders included.
    Deletes,
    /// The effects are too complex for the table, so a function in `preview/tools/` predicts them.
    Modelled,
}

/// How to find the command that a wrapper such as `sudo` or `docker exec` starts, among the wrapper's arguments.
#[derive(Debug, Clone, Copy)]
pub struct WrapperSyntax {
    /// The subcommands that make the program a wrapper, such as `exec` for `bundle`. The list is empty if the
    /// program is always a wrapper.
    pub subcommands: &'static str,
    /// The number of operands before the command. It is 1 for `timeout 5 make`.
    pub operands_before_command: usize,
    /// The options with which the wrapper starts no command, such as `l` for `sudo -l`.
    pub no_command_options: &'static str,
    /// Whether the command starts on another machine or in a container. If any operands come before the command, the
    /// first of them names that machine or container.
    pub is_remote: bool,
    /// Set if the wrapper takes its command as one line of shell. It names the option that holds the line, such as
    /// `c` for `vagrant ssh -c 'ls'`. If the name is empty, the operands together are the line.
    pub line: Option<&'static str>,
}

/// How an interpreter is given code.
#[derive(Debug, Clone, Copy)]
pub struct InterpreterSyntax {
    /// The option whose value is code, such as `c` for `python -c`.
    pub code_option: &'static str,
    /// The options with which the interpreter reads no script, such as `V` for `python -V`.
    pub no_script_options: &'static str,
}

/// Returns a row of the table that gives only a program's names and its option string. The row's methods add more
/// facts.
pub(super) const fn program(names: &'static str, options: &'static str) -> Program {
    Program {
        names,
        options,
        leading: "",
        groups: "",
        subcommands: &[],
        has_one_dash_words: false,
        last_verbs: "",
        takes_no_names: false,
        dry_run_flags: "",
        files: FileEffect::Unknown,
        wraps: None,
        runs_after: None,
        starts_in_container: false,
        interprets: None,
    }
}

impl Program {
    pub(super) const fn leading(self, leading: &'static str) -> Self {
        Self { leading, ..self }
    }

    pub(super) const fn groups(self, groups: &'static str) -> Self {
        Self { groups, ..self }
    }

    pub(super) const fn subcommands(self, subcommands: &'static [(&'static str, &'static str)]) -> Self {
        Self { subcommands, ..self }
    }

    pub(super) const fn one_dash_words(self) -> Self {
        Self { has_one_dash_words: true, ..self }
    }

    pub(super) const fn last_verbs(self, last_verbs: &'static str) -> Self {
        Self { last_verbs, ..self }
    }

    pub(super) const fn takes_no_names(self) -> Self {
        Self { takes_no_names: true, ..self }
    }

    pub(super) const fn dry_run_flags(self, dry_run_flags: &'static str) -> Self {
        Self { dry_run_flags, ..self }
    }

    pub(super) const fn files(self, files: FileEffect) -> Self {
        Self { files, ..self }
    }

    /// Marks the program as a wrapper, whatever its first operand is. [`WrapperSyntax`] explains the arguments.
    pub(super) const fn wraps(
        self,
        operands_before_command: usize,
        no_command_options: &'static str,
    ) -> Self {
        Self {
            wraps: Some(WrapperSyntax {
                subcommands: "",
                operands_before_command,
                no_command_options,
                is_remote: false,
                line: None,
            }),
            ..self
        }
    }

    /// Marks the program as a wrapper only when it is given one of `subcommands`, as in `npm exec`.
    pub(super) const fn wraps_after(self, subcommands: &'static str, operands_before_command: usize) -> Self {
        Self {
            wraps: Some(WrapperSyntax {
                subcommands,
                operands_before_command,
                no_command_options: "",
                is_remote: false,
                line: None,
            }),
            ..self
        }
    }

    /// Marks the program as a wrapper that starts its command on another machine or in a container, as `docker exec`
    /// does. If `subcommands` is empty, the program is always such a wrapper.
    pub(super) const fn runs_remotely(
        self,
        subcommands: &'static str,
        operands_before_command: usize,
    ) -> Self {
        Self {
            wraps: Some(WrapperSyntax {
                subcommands,
                operands_before_command,
                no_command_options: "",
                is_remote: true,
                line: None,
            }),
            ..self
        }
    }

    /// Marks the program as a wrapper that hands a line of shell to another machine. The line is the value of `option`,
    /// as in `vagrant ssh -c 'ls'`. If `option` is empty, the remaining operands are the line, as in `adb shell ls -l`.
    pub(super) const fn runs_line_remotely(
        self,
        subcommands: &'static str,
        operands_before_command: usize,
        option: &'static str,
    ) -> Self {
        Self {
            wraps: Some(WrapperSyntax {
                subcommands,
                operands_before_command,
                no_command_options: "",
                is_remote: true,
                line: Some(option),
            }),
            ..self
        }
    }

    pub(super) const fn runs_after(self, subcommands: &'static str) -> Self {
        Self { runs_after: Some(subcommands), ..self }
    }

    pub(super) const fn starts_in_container(self) -> Self {
        Self { starts_in_container: true, ..self }
    }

    /// Marks the program as an interpreter. [`InterpreterSyntax`] explains the arguments.
    pub(super) const fn interprets(self, code_option: &'static str, no_script_options: &'static str) -> Self {
        Self { interprets: Some(InterpreterSyntax { code_option, no_script_options }), ..self }
    }

    pub fn usual_name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    /// Parses the arguments of a program that has no subcommands.
    pub fn read(&self, args: &[Arg]) -> Options {
        Options::parse(args, self.options)
    }

    /// Parses the options that come before the subcommand. The subcommand is then the first operand.
    pub fn read_leading(&self, args: &[Arg]) -> Options {
        let syntax = format!("+{} {}", self.leading, self.options.trim_start_matches('+'));
        let mut options = Options::parse(args, &syntax);
        if options.operands.first().is_some_and(|first| one_of(&first.lossy(), self.groups)) {
            let rest = Options::parse(&options.operands[1..], &syntax);
            options.given.extend(rest.given);
            options.operands = rest.operands;
        }
        options
    }

    /// Parses the arguments that follow `subcommand`.
    pub fn read_after(&self, subcommand: &str, args: &[Arg]) -> Options {
        let own = self.options_of(subcommand).unwrap_or_default();
        Options::parse(args, &format!("{own} {}", self.options.trim_start_matches('+')))
    }

    /// Returns the subcommand, with the options from both sides of it and the operands after it.
    pub fn read_with_subcommand(&self, args: &[Arg]) -> Option<(Arg, Options)> {
        let leading = self.read_leading(args);
        let (subcommand, rest) = leading.operands.split_first()?;
        let mut options = self.read_after(&subcommand.lossy(), rest);
        options.given.extend(leading.given);
        Some((subcommand.clone(), options))
    }

    /// Returns the option string for a subcommand's own options, if the row lists that subcommand.
    pub fn options_of(&self, subcommand: &str) -> Option<&'static str> {
        self.subcommands.iter().find(|(names, _)| one_of(subcommand, names)).map(|(_, syntax)| *syntax)
    }
}

/// Returns the name that the rules know a program by: `/usr/bin/python3.12` is `python`, and `prisma@latest` is
/// `prisma`.
pub fn program_name(written: &str) -> &str {
    let name = written.rsplit('/').next().unwrap_or(written);
    let name = name.split_once('@').map_or(name, |(name, _)| name);
    let name = name.strip_suffix(".exe").unwrap_or(name);
    match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "python" | "pypy" => "python",
        "nodejs" => "node",
        unversioned @ ("pip" | "perl" | "ruby" | "php" | "lua" | "gpg") => unversioned,
        _ => name,
    }
}
