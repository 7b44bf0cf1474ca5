//! Sorts a program's arguments into flags, values and operands, so that rules can match them.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::zones::normalize;
use crate::preview::{Action, Arg, Options};
use crate::programs::options::{TakesValue, takes};
use crate::programs::windows::bare_name;
use crate::programs::{self, Program, program_name};
use crate::text::matching::{one_of, wildcard};

/// The database tools to look for among the arguments of a command such as `docker run`. Even a fresh container
/// can reach the real database.
const CARRIED: &str = "psql dropdb mysql mariadb mysqladmin mongo mongosh redis-cli rails rake manage.py artisan \
    prisma alembic flyway sequelize mix";

/// The deepest nesting of programs that start other programs. `conda run python -m django flush` is three deep.
const MAX_RUNNERS: usize = 5;

/// The part that a word plays on a command line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WordRole {
    Flag,
    /// The value of the flag before it.
    Value,
    Operand,
    /// The word follows a flag that guard does not know, so it is either an operand or that flag's value.
    Either,
}

/// One argument of a [`ProgramCall`], with the role that it plays.
pub struct CallWord<'a> {
    pub text: Cow<'a, str>,
    pub role: WordRole,
    pub arg: &'a Arg,
    /// For a bundle such as `-am`, how many letters are options. The rest is a value.
    letters: usize,
}

/// One run of a program, in the form that the rules match.
///
/// An [`Action`] gives one call for its own program, and one more for each program that a runner such as
/// `python -m` starts. Rules test a call with short patterns: see [`Self::fits`].
pub struct ProgramCall<'a> {
    pub action: &'a Action,
    /// The action's whole command line, or the part of it that a runner such as `python -m` starts.
    pub argv: &'a [Arg],
    /// The program's name. It is empty for a redirect with no command.
    pub program: String,
    pub words: Vec<CallWord<'a>>,
    row: &'static Program,
}

/// Which of a program's options hold at one point of its command line.
struct OptionsInForce {
    row: &'static Program,
    /// The options that apply here: the program's leading options at first, and then the subcommand's.
    own: &'static str,
    is_before_subcommand: bool,
}

impl OptionsInForce {
    fn takes(&self, name: &str) -> Option<TakesValue> {
        takes(self.own, name).or_else(|| takes(self.row.options, name))
    }

    fn pass_operand(&mut self, text: &str, role: WordRole) {
        if !self.is_before_subcommand || one_of(text, self.row.groups) {
            return;
        }
        let own = self.row.options_of(text);
        if own.is_some() || role == WordRole::Operand {
            (self.own, self.is_before_subcommand) = (own.unwrap_or_default(), false);
        }
    }

    /// How many of the flag's letters are options, and the role of the word after it.
    fn read_flag(&self, flag: &str) -> (usize, WordRole) {
        // guard knows every option that can stand before git's subcommand, so the next word is surely an operand.
        let after_other = if self.row.names == "git" { WordRole::Operand } else { WordRole::Either };
        let after_flag = if flag.contains('=') { WordRole::Operand } else { after_other };
        if flag.starts_with("--") || self.row.has_one_dash_words {
            let name = flag.trim_start_matches('-');
            let is_valued = (name.len() > 1 || self.row.has_one_dash_words)
                && self.takes(name) == Some(TakesValue::Value);
            return (0, if is_valued { WordRole::Value } else { after_flag });
        }
        let letters = flag.bytes().skip(1).take_while(u8::is_ascii_alphanumeric).count();
        // The loop stops at 64 letters, since no program has more options and a word may be megabytes long.
        for at in 1..=letters.min(64) {
            match self.takes(&flag[at..=at]) {
                Some(TakesValue::Value) if at + 1 == flag.len() => return (at, WordRole::Value),
                Some(TakesValue::Value | TakesValue::AttachedValue) => return (at, WordRole::Operand),
                Some(TakesValue::Nothing) | None => {}
            }
        }
        (letters, after_flag)
    }
}

impl<'a> ProgramCall<'a> {
    pub fn of(action: &'a Action) -> Self {
        Self::new(action, &action.argv)
    }

    fn new(action: &'a Action, argv: &'a [Arg]) -> Self {
        let program = argv.first().map(|arg| program_name(&arg.lossy()).to_owned()).unwrap_or_default();
        let row = programs::find(&program);
        let mut syntax = OptionsInForce { row, own: row.leading, is_before_subcommand: true };
        let (mut words, mut next, mut past_dashes) = (Vec::new(), WordRole::Operand, false);
        for arg in argv.iter().skip(1) {
            let text = arg.lossy();
            let is_flag = !past_dashes && next != WordRole::Value && text.len() > 1 && text.starts_with('-');
            let is_toolchain = program == "cargo" && text.starts_with('+');
            let role = match next {
                _ if is_flag || is_toolchain => WordRole::Flag,
                WordRole::Either if row.takes_no_names && !syntax.is_before_subcommand => WordRole::Value,
                role => role,
            };
            past_dashes |= is_flag && text == "--";
            let letters;
            (letters, next) =
                if is_flag && !past_dashes { syntax.read_flag(&text) } else { (0, WordRole::Operand) };
            let word = CallWord { text, role, arg, letters };
            if word.is_operand() {
                syntax.pass_operand(&word.text, role);
            }
            words.push(word);
        }
        Self { action, argv, program, words, row }
    }

    /// Returns the call of the action's program, followed by each call that a runner in it starts.
    pub fn chain(action: &'a Action) -> Vec<Self> {
        std::iter::successors(Some(Self::of(action)), Self::inner).take(MAX_RUNNERS).collect()
    }

    fn inner(&self) -> Option<Self> {
        let mut places = (0..self.words.len()).filter(|at| self.words[*at].is_operand());
        let first = places.next();
        let module = self.words.iter().position(|word| self.is("python") && word.text == "-m");
        let at = match module.filter(|flag| first.is_none_or(|first| *flag < first)) {
            Some(flag) => flag + 1,
            // The words after inline code are arguments for that code, and not options of the interpreter.
            None if self.row.interprets.is_some_and(|it| self.options().has(it.inline)) => return None,
            None if self.starts_in_container() => {
                places.rfind(|at| one_of(program_name(&self.words[*at].text), CARRIED))?
            }
            None => match self.row.runs_after? {
                "" => first?,
                subcommands if one_of(&self.words[first?].text, subcommands) => places.next()?,
                _ => return None,
            },
        };
        Some(Self::new(self.action, self.argv.get(at + 1..).filter(|rest| !rest.is_empty())?))
    }

    /// Returns whether the call starts a program in a container, as `docker run` does. guard cannot tell where the
    /// options and the image end.
    fn starts_in_container(&self) -> bool {
        self.row.starts_in_container
            && (self.operands_fit(&["run"], any_of) || self.operands_fit(&["compose", "run"], any_of))
    }

    /// Whether the program is named in `programs`, which is a list separated by spaces.
    pub fn is(&self, programs: &str) -> bool {
        one_of(&self.program, programs)
    }

    pub fn args(&self) -> &'a [Arg] {
        self.argv.get(1..).unwrap_or_default()
    }

    /// Parses the arguments as `getopt_long` would.
    pub fn options(&self) -> Options {
        self.row.read(self.args())
    }

    /// Returns the operands that name files, which leaves out the script of `sed` or `perl`.
    pub fn file_operands(&self) -> impl Iterator<Item = &'a Arg> {
        let starts_with_script = self.is("sed gsed perl ruby") && !self.has("-e|--expression|-f|--file");
        let operands = self.operands().map(|word| word.arg).filter(|arg| !arg.text.is_empty());
        operands.skip(usize::from(starts_with_script))
    }

    /// The value of the first flag of this name.
    pub fn value_of(&self, flag: &str) -> Option<&str> {
        (0..self.words.len())
            .filter(|at| self.words[*at].role == WordRole::Flag)
            .find_map(|at| self.value_at(at, flag))
    }

    pub fn operands(&self) -> impl Iterator<Item = &CallWord<'a>> {
        self.words.iter().filter(|word| word.is_operand())
    }

    pub fn is_wrapped_in(&self, wrappers: &str) -> bool {
        self.action.wrappers.iter().any(|wrapper| one_of(wrapper, wrappers))
    }

    /// Whether one of these flags was given: `-f|--force`, or `-X=DELETE` for one with a value.
    pub fn has(&self, flags: &str) -> bool {
        let given = self.words.iter().enumerate().filter(|(_, word)| word.role == WordRole::Flag);
        given.into_iter().any(|(at, word)| {
            flags.split('|').any(|flag| match flag.split_once('=') {
                None if flag == "--" => word.text == "--" && at + 1 < self.words.len(),
                None => self.spells(word, flag) && !is_switched_off(&word.text),
                Some((flag, wanted)) => self.value_at(at, flag).is_some_and(|value| wildcard(wanted, value)),
            })
        })
    }

    fn value_at(&self, at: usize, flag: &str) -> Option<&str> {
        let text = &self.words[at].text;
        match text.strip_prefix(flag) {
            Some("") => self.words.get(at + 1).map(|word| &*word.text),
            Some(rest) => rest.strip_prefix('=').or((flag.len() == 2).then_some(rest)),
            None if flag.len() == 2 && self.spells(&self.words[at], flag) => {
                match text.split_once(&flag[1..])?.1 {
                    "" => self.words.get(at + 1).map(|word| &*word.text),
                    attached => Some(attached),
                }
            }
            None => None,
        }
    }

    fn spells(&self, given: &CallWord<'_>, flag: &str) -> bool {
        let name = given.text.split('=').next().unwrap_or_default();
        match flag.as_bytes() {
            _ if wildcard(flag, name) => true,
            _ if name.starts_with("--") => self.program == "git" && name.len() > 3 && flag.starts_with(name),
            [b'-', letter] => given.text.as_bytes()[1..=given.letters].contains(letter),
            _ => false,
        }
    }

    pub fn fits_any(&self, patterns: &[&str]) -> bool {
        patterns.iter().any(|pattern| self.fits(pattern))
    }

    /// Matches patterns as [`Self::fits`] does, but for a Windows program or a cmdlet, whose names and switches
    /// ignore case.
    pub fn fits_any_in_lower_case(&self, patterns: &[&str]) -> bool {
        let program = self.program.to_lowercase();
        let program = bare_name(&program);
        if !patterns
            .iter()
            .any(|pattern| pattern.split(' ').next().is_some_and(|names| any_of(names, program)))
        {
            return false;
        }
        let args = self.args().iter().map(|arg| arg.with_text(arg.lossy().to_lowercase()));
        let argv: Vec<Arg> = [Arg::new(program)].into_iter().chain(args).collect();
        ProgramCall::new(self.action, &argv).fits_any(patterns) && !argv.iter().any(|arg| arg.text == "/?")
    }

    /// Whether the call fits a built-in rule's pattern, whose tokens are separated by spaces:
    ///
    /// | token | means |
    /// | --- | --- |
    /// | the first | the program |
    /// | `a\|b*` | the next operand is one of these |
    /// | `..` | any operands in between |
    /// | `$` | no further operand |
    /// | `-f\|--force` | one of these flags, anywhere |
    /// | `!-n`, `!word` | no such flag, no such operand |
    /// | `!^word` | the first operand is not this |
    pub fn fits(&self, pattern: &str) -> bool {
        let mut tokens = pattern.split(' ');
        if !tokens.next().is_some_and(|programs| any_of(programs, &self.program)) {
            return false;
        }
        let mut sequence = Vec::new();
        let flags_fit = tokens.all(|token| match token.strip_prefix('!') {
            Some(flags) if flags.starts_with('-') => !self.has(flags),
            Some(words) if words.starts_with('^') => {
                !self.operands().next().is_some_and(|word| any_of(&words[1..], &word.text))
            }
            Some(words) => !self.operands().any(|word| any_of(words, &word.text)),
            None if token.starts_with('-') => self.has(token),
            None => {
                sequence.push(token);
                true
            }
        });
        let is_last_verb = |word: &CallWord<'_>| {
            word.is_surely_operand() && self.row.last_verbs.split(' ').any(|verb| wildcard(verb, &word.text))
        };
        let up_to_verb = self.operands().position(is_last_verb).map_or(usize::MAX, |at| at + 1);
        flags_fit && starts_with(self.operands().take(up_to_verb), &sequence, any_of)
    }

    /// Whether the operands start with `sequence`.
    pub fn operands_fit(&self, sequence: &[&str], same: impl Fn(&str, &str) -> bool) -> bool {
        starts_with(self.operands(), sequence, same)
    }

    /// Returns whether the call only prints help or does a dry run.
    pub fn is_dry_run(&self) -> bool {
        // In a call such as `docker run`, the flag may be meant for the program in the container, which starts all
        // the same.
        if self.starts_in_container() {
            return false;
        }
        let ends_in_h =
            self.words.last().is_some_and(|word| word.role == WordRole::Flag && word.text == "-h");
        let asks_for_help =
            self.words.first().is_some_and(|word| word.text == "help") && self.words.len() > 1;
        self.has("--help|-help|--dryrun|--what-if|--generate-cli-skeleton")
            || self.words.iter().any(CallWord::is_dry_run)
            || (!self.row.dry_run_flags.is_empty() && self.has(self.row.dry_run_flags))
            || self.fits_any(&["aws .. help $", "mkfs -t=ext* -n", "az deployment -w"])
            || (asks_for_help && !self.is("rm unlink shred srm wipe rimraf pkill killall scp rsync"))
            || (ends_in_h && !self.is("shutdown halt poweroff reboot rsync"))
    }

    /// Returns the absolute path that `text` names from the call's folder. It resolves `..` without looking at the
    /// disk.
    pub fn path(&self, text: impl AsRef<Path>) -> Option<PathBuf> {
        self.joined(text.as_ref()).map(|path| normalize(&path))
    }

    /// Makes a path absolute as [`Self::path`] does, but leaves `..` in for the disk to resolve.
    pub fn joined(&self, text: &Path) -> Option<PathBuf> {
        match &self.action.cwd {
            _ if text.as_os_str().is_empty() => None,
            _ if text.is_absolute() => Some(text.to_owned()),
            cwd => cwd.as_ref().map(|cwd| cwd.join(text)),
        }
    }
}

impl CallWord<'_> {
    pub fn is_operand(&self) -> bool {
        matches!(self.role, WordRole::Operand | WordRole::Either)
    }

    pub fn is_surely_operand(&self) -> bool {
        self.role == WordRole::Operand
    }

    fn is_dry_run(&self) -> bool {
        self.role == WordRole::Flag
            && self.text.split('=').next() == Some("--dry-run")
            && !is_switched_off(&self.text)
    }
}

/// Returns whether the operands can start with `sequence`. A word may be an operand or a flag's value, so one pass
/// tracks every possible reading.
fn starts_with<'w, 'a: 'w>(
    operands: impl Iterator<Item = &'w CallWord<'a>>,
    sequence: &[&str],
    same: impl Fn(&str, &str) -> bool,
) -> bool {
    let mut reached = vec![false; sequence.len() + 1];
    reached[0] = true;
    let close = |reached: &mut [bool]| {
        for at in 0..sequence.len() {
            reached[at + 1] |= reached[at] && sequence[at] == "..";
        }
    };
    for word in operands {
        close(&mut reached);
        if reached[sequence.len()] || !reached.contains(&true) {
            break;
        }
        for at in (0..sequence.len()).rev() {
            reached[at + 1] |= reached[at] && sequence[at] != "$" && same(sequence[at], &word.text);
            reached[at] &= sequence[at] == ".." || word.role == WordRole::Either;
        }
    }
    close(&mut reached);
    reached[sequence.len()] || (sequence.last() == Some(&"$") && reached[sequence.len() - 1])
}

fn any_of(alternatives: &str, text: &str) -> bool {
    if alternatives.contains('*') {
        alternatives.split('|').any(|alternative| wildcard(alternative, text))
    } else {
        alternatives.as_bytes().split(|byte| *byte == b'|').any(|alternative| alternative == text.as_bytes())
    }
}

fn is_switched_off(flag: &str) -> bool {
    flag.ends_with("=false") || flag.ends_with("=none")
}
