//! What one row of the table says about a program.

use super::arg::Arg;
use super::options::Options;
use crate::text::matching::one_of;

/// What guard knows about one program: its options, what it does to files, and whether it starts other programs.
///
/// The lists in the fields are separated by spaces, and options are written as [`Options::parse`] takes them.
#[derive(Debug, Clone, Copy)]
pub struct Program {
    /// The program's names, with the usual one first.
    pub names: &'static str,
    /// The program's options. If it has subcommands, these are the options that may stand anywhere.
    pub options: &'static str,
    /// The options that stand only before the subcommand.
    pub leading: &'static str,
    /// Words such as `compose`, after which the subcommand is still to come.
    pub groups: &'static str,
    /// Subcommands, each with the syntax of its own options.
    pub subcommands: &'static [(&'static str, &'static str)],
    /// Whether `-name` is one option, and not a bundle of four letters.
    pub has_one_dash_words: bool,
    /// For a program with nested subcommands, the verbs after which only names follow. In `functions call delete`,
    /// `delete` is a name.
    pub last_verbs: &'static str,
    /// Whether only options follow the subcommands, so that any word after an option is that option's value.
    pub takes_no_names: bool,
    /// The flags that make the program do a dry run, besides the usual `--dry-run`, written as in `-n|--no-act`.
    pub dry_run_flags: &'static str,
    pub files: FileEffect,
    pub wraps: Option<WrapperSyntax>,
    /// The subcommands after which another program's name follows. If the list is empty, the first operand may be
    /// such a name. Unlike a wrapper, the program is still judged itself, since it may do more than start the
    /// other.
    pub runs_after: Option<&'static str>,
    /// Whether the subcommand `run` starts a program in a fresh container or machine.
    pub starts_in_container: bool,
    pub interprets: Option<InterpreterSyntax>,
}

/// What a program does to files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileEffect {
    Unknown,
    /// The program changes no files.
    Reads,
    /// The program changes no files, unless it is given one of these options.
    ReadsUnless(&'static str),
    /// The program deletes its operands, folders included.
    Deletes,
    /// The effects are too complex for the table, so `preview::tools` has a model under the program's usual name.
    Modelled,
}

/// How a wrapper names the command that it starts.
#[derive(Debug, Clone, Copy)]
pub struct WrapperSyntax {
    /// The subcommands with which the program is a wrapper. The list is empty if it always is one.
    pub under: &'static str,
    /// How many operands come before the command.
    pub skips: usize,
    /// Options with which no command is run.
    pub inert: &'static str,
    /// Whether the command starts on another machine or in a container. If `skips` is not zero, the first operand
    /// names that place.
    pub is_remote: bool,
    /// Set if the command is a line of shell. The line is the value of this option, or else the operands.
    pub line: Option<&'static str>,
}

/// How an interpreter is given code.
#[derive(Debug, Clone, Copy)]
pub struct InterpreterSyntax {
    /// The option whose value is code.
    pub inline: &'static str,
    /// Options with which no code is read.
    pub idle: &'static str,
}

/// Returns a row of the table that gives only a program's names and options. The row's methods add more facts.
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

    pub(super) const fn wraps(self, skips: usize, inert: &'static str) -> Self {
        Self { wraps: Some(WrapperSyntax { under: "", skips, inert, is_remote: false, line: None }), ..self }
    }

    pub(super) const fn wraps_under(self, under: &'static str, skips: usize) -> Self {
        Self { wraps: Some(WrapperSyntax { under, skips, inert: "", is_remote: false, line: None }), ..self }
    }

    /// Marks the program as one that starts a command elsewhere: see [`WrapperSyntax::is_remote`]. If `under` is empty,
    /// it does so with any subcommand.
    pub(super) const fn runs_remotely(self, under: &'static str, skips: usize) -> Self {
        Self { wraps: Some(WrapperSyntax { under, skips, inert: "", is_remote: true, line: None }), ..self }
    }

    /// Marks the program as one that hands a line of shell to another machine: see [`WrapperSyntax::line`].
    pub(super) const fn runs_line_remotely(
        self,
        under: &'static str,
        skips: usize,
        option: &'static str,
    ) -> Self {
        Self {
            wraps: Some(WrapperSyntax { under, skips, inert: "", is_remote: true, line: Some(option) }),
            ..self
        }
    }

    pub(super) const fn runs_after(self, subcommands: &'static str) -> Self {
        Self { runs_after: Some(subcommands), ..self }
    }

    pub(super) const fn starts_in_container(self) -> Self {
        Self { starts_in_container: true, ..self }
    }

    pub(super) const fn interprets(self, inline: &'static str, idle: &'static str) -> Self {
        Self { interprets: Some(InterpreterSyntax { inline, idle }), ..self }
    }

    pub fn usual_name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    /// Reads the arguments of a program that has no subcommands.
    pub fn read(&self, args: &[Arg]) -> Options {
        Options::parse(args, self.options)
    }

    /// Reads the options that stand before the subcommand. The subcommand is then the first operand.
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

    /// Reads what follows a subcommand.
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

    pub fn options_of(&self, subcommand: &str) -> Option<&'static str> {
        self.subcommands.iter().find(|(names, _)| one_of(subcommand, names)).map(|(_, syntax)| *syntax)
    }
}

/// The name that rules know a program by: `/usr/bin/python3.12` is `python`, and `prisma@latest` is `prisma`.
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
