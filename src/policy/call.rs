//! Sorts a program's arguments into flags, values and operands, and matches the rules' patterns against them.
//!
//! [`ProgramCall::fits`] explains the patterns.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::zones::normalize;
use crate::preview::{Action, Arg, Options};
use crate::programs::options::{TakesValue, takes};
use crate::programs::windows::bare_name;
use crate::programs::{self, Program, program_name};
use crate::text::matching::{one_of, wildcard};

/// The database tools to look for among the arguments of a command such as `docker run`. They are judged too, since
/// even a new container can connect to a real database.
const DATABASE_TOOLS: &str = "psql dropdb mysql mariadb mysqladmin mongo mongosh redis-cli rails rake manage.py artisan \
    prisma alembic flyway sequelize mix";

/// The most programs that are followed when each starts the next. `conda run python -m django flush` is a chain of
/// three.
const MAX_CHAIN: usize = 5;

/// The most letters of a bundle of short options that are looked up. No program has more options than this.
const MAX_BUNDLE: usize = 64;

/// The part that a word plays on a command line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WordRole {
    Flag,
    /// The word is the value of the flag before it, as `out` is in `-o out`.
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
    /// For a bundle of short options, the number of letters that are options. It is 2 for git's `-amFix`, where
    /// `Fix` is the value of `-m`.
    letters: usize,
}

/// One run of a program, in the form that the rules match.
///
/// An [`Action`] gives one call for its own program, and one more for each program that this program starts by name.
/// `python -m django flush` gives a call of `python` and a call of `django`. Rules test a call with short patterns:
/// see [`Self::fits`].
pub struct ProgramCall<'a> {
    pub action: &'a Action,
    /// The program and its arguments. For the inner call of `python -m django flush`, this is `django flush`.
    pub argv: &'a [Arg],
    /// The program's name, without its folder or version. It is empty for a redirect with no command.
    pub program: String,
    /// The arguments after the program's name.
    pub words: Vec<CallWord<'a>>,
    /// The program's row in the table of programs.
    row: &'static Program,
}

/// Tracks which options a program accepts while its command line is read from left to right, since they change at
/// the subcommand.
struct OptionsInForce {
    row: &'static Program,
    /// The option string that applies in addition to the row's general options: the leading options at first, and
    /// the subcommand's options once it has been read.
    own: &'static str,
    is_before_subcommand: bool,
}

impl OptionsInForce {
    fn takes(&self, name: &str) -> Option<TakesValue> {
        takes(self.own, name).or_else(|| takes(self.row.options, name))
    }

    /// Switches to the subcommand's options if the operand `text` is the subcommand.
    fn pass_operand(&mut self, text: &str, role: WordRole) {
        if !self.is_before_subcommand || one_of(text, self.row.groups) {
            return;
        }
        let own = self.row.options_of(text);
        if own.is_some() || role == WordRole::Operand {
            (self.own, self.is_before_subcommand) = (own.unwrap_or_default(), false);
        }
    }

    /// Returns how many letters of `flag` are short options, and the role of the word after it. If `-m` takes a value,
    /// `-am` gives 2 and `Value`, and `-amFix` gives 2 and `Operand`.
    fn read_flag(&self, flag: &str) -> (usize, WordRole) {
        // The table of programs lists git's options that take a value. So for git, the word after an unlisted flag is
        // taken to be an operand.
        let after_other = if self.row.names == "git" { WordRole::Operand } else { WordRole::Either };
        let after_flag = if flag.contains('=') { WordRole::Operand } else { after_other };
        if flag.starts_with("--") || self.row.has_one_dash_words {
            let name = flag.trim_start_matches('-');
            let is_valued = (name.len() > 1 || self.row.has_one_dash_words)
                && self.takes(name) == Some(TakesValue::Value);
            return (0, if is_valued { WordRole::Value } else { after_flag });
        }
        let letters = flag.bytes().skip(1).take_while(u8::is_ascii_alphanumeric).count();
        // The number of letters is capped, since a word may be megabytes long.
        for at in 1..=letters.min(MAX_BUNDLE) {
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
    /// Returns the call of the action's own program.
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

    /// Returns the call of the action's program, followed by the calls that it starts in turn.
    /// `conda run python x.py` gives `conda`, `python` and `x.py`.
    pub fn chain(action: &'a Action) -> Vec<Self> {
        std::iter::successors(Some(Self::of(action)), Self::inner).take(MAX_CHAIN).collect()
    }

    /// Returns the call that this call starts, such as `django flush` for `python -m django flush`.
    fn inner(&self) -> Option<Self> {
        let mut places = (0..self.words.len()).filter(|at| self.words[*at].is_operand());
        let first = places.next();
        let module = self.words.iter().position(|word| self.is("python") && word.text == "-m");
        let at = match module.filter(|flag| first.is_none_or(|first| *flag < first)) {
            Some(flag) => flag + 1,
            // The words after inline code are arguments for that code, and not options of the interpreter.
            None if self.row.interprets.is_some_and(|it| self.options().has(it.code_option)) => return None,
            // It is hard to tell where the options and the image's name end, so only known database tools are looked
            // for.
            None if self.starts_in_container() => {
                places.rfind(|at| one_of(program_name(&self.words[*at].text), DATABASE_TOOLS))?
            }
            None => match self.row.runs_after? {
                "" => first?,
                subcommands if one_of(&self.words[first?].text, subcommands) => places.next()?,
                _ => return None,
            },
        };
        Some(Self::new(self.action, self.argv.get(at + 1..).filter(|rest| !rest.is_empty())?))
    }

    /// Returns whether the call starts a program in a new container, as `docker run` does.
    fn starts_in_container(&self) -> bool {
        self.row.starts_in_container
            && (self.operands_fit(&["run"], any_of) || self.operands_fit(&["compose", "run"], any_of))
    }

    /// Returns whether the program is one of `programs`, which is a list separated by spaces.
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

    /// Returns the value of the first `flag` that has one. The flag is written with its dashes, as in `--name`.
    pub fn value_of(&self, flag: &str) -> Option<&str> {
        (0..self.words.len())
            .filter(|at| self.words[*at].role == WordRole::Flag)
            .find_map(|at| self.value_at(at, flag))
    }

    pub fn operands(&self) -> impl Iterator<Item = &CallWord<'a>> {
        self.words.iter().filter(|word| word.is_operand())
    }

    /// Returns whether the action is started through one of `wrappers`, which is a list such as `"sudo xargs"`.
    pub fn is_wrapped_in(&self, wrappers: &str) -> bool {
        self.action.wrappers.iter().any(|wrapper| one_of(wrapper, wrappers))
    }

    /// Returns whether the call has any of `flags`, which are separated by `|`:
    ///
    /// ```text
    /// -f|--force    -f, also in a bundle such as -rf, or --force, but not --force=false or --force=none
    /// --del*        any flag that starts with --del
    /// -X=DELETE     -X with that value, as in -X DELETE or -XDELETE; the value may hold a *
    /// --            a -- that has a word after it
    /// ```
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

    /// Returns the value of `flag`, if the word at index `at` is that flag. The value is the rest of the word, or
    /// else the next word.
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

    /// Returns whether the word `given` is `flag`, is a bundle that holds it, or is an abbreviation of it that git
    /// accepts.
    fn spells(&self, given: &CallWord<'_>, flag: &str) -> bool {
        let name = given.text.split('=').next().unwrap_or_default();
        match flag.as_bytes() {
            _ if wildcard(flag, name) => true,
            _ if name.starts_with("--") => self.program == "git" && name.len() > 3 && flag.starts_with(name),
            [b'-', letter] => given.text.as_bytes()[1..=given.letters].contains(letter),
            _ => false,
        }
    }

    /// Returns whether the call fits any of `patterns`. [`Self::fits`] explains their form.
    pub fn fits_any(&self, patterns: &[&str]) -> bool {
        patterns.iter().any(|pattern| self.fits(pattern))
    }

    /// Returns whether a Windows program or cmdlet fits any of `patterns`, ignoring case and an extension such as
    /// `.exe`. The patterns must be in lower case. A call that asks for help with `/?` fits none.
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

    /// Returns whether the call fits a pattern such as `"git push -f|--force !-n"`.
    ///
    /// A pattern is a list of tokens separated by spaces, all of which must hold. Within a token, `|` separates
    /// alternatives and `*` matches any text. The first token names the program, and the others are:
    ///
    /// ```text
    /// push|pull     the next operand is one of these; a lone * is any one operand
    /// ..            any number of operands, including none
    /// $             no further operand follows
    /// -f|--force    one of these flags is given, anywhere
    /// -X=DELETE     this flag is given with this value
    /// !-n           this flag is not given
    /// !list         no operand is this
    /// !^config      the first operand is not this
    /// ```
    ///
    /// Operands are matched in order from the first, and more may follow unless the pattern has `$`. [`Self::has`]
    /// gives the details for flags. Some examples:
    ///
    /// ```text
    /// pattern                        fits                    does not fit
    /// chmod|chown -R|--recursive     chown -hR me src        chmod 644 a
    /// git push -f|--force !-n        git push origin -f      git push -nf
    /// gcloud .. delete !^config      gcloud sql x delete     gcloud config x delete
    /// yarn $                         yarn --silent           yarn test
    /// ```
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
        // In `gcloud functions call delete`, `delete` is a name and not a verb, so matching ends at `call`.
        let is_last_verb = |word: &CallWord<'_>| {
            word.is_surely_operand() && self.row.last_verbs.split(' ').any(|verb| wildcard(verb, &word.text))
        };
        let up_to_verb = self.operands().position(is_last_verb).map_or(usize::MAX, |at| at + 1);
        flags_fit && starts_with(self.operands().take(up_to_verb), &sequence, any_of)
    }

    /// Returns whether the call's operands start with `sequence`, in which `..` matches any operands and `$` the
    /// end. `same` compares an item of the sequence with an operand.
    pub fn operands_fit(&self, sequence: &[&str], same: impl Fn(&str, &str) -> bool) -> bool {
        starts_with(self.operands(), sequence, same)
    }

    /// Returns whether the call only prints help or does a dry run.
    pub fn is_dry_run(&self) -> bool {
        // In `docker run image df -h`, the flag is meant for the program in the container, and the container starts
        // all the same.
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

    /// Returns the absolute path that `text` names from the call's working folder, or `None` if that folder is
    /// needed and unknown. It resolves `..` without looking at the disk.
    pub fn path(&self, text: impl AsRef<Path>) -> Option<PathBuf> {
        self.joined(text.as_ref()).map(|path| normalize(&path))
    }

    /// Joins `text` to the call's working folder. Unlike [`Self::path`], it leaves `..` in, so that the caller can
    /// resolve it through symlinks.
    pub fn joined(&self, text: &Path) -> Option<PathBuf> {
        match &self.action.cwd {
            _ if text.as_os_str().is_empty() => None,
            _ if text.is_absolute() => Some(text.to_owned()),
            cwd => cwd.as_ref().map(|cwd| cwd.join(text)),
        }
    }
}

impl CallWord<'_> {
    /// Returns whether the word may be an operand, which includes a word after an unknown flag.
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

/// Returns whether the operands can start with `sequence`, in which `..` matches any operands and `$` the end.
///
/// A word after an unknown flag may be an operand or that flag's value. So this runs like a nondeterministic
/// automaton, which tracks every possible reading in one pass.
fn starts_with<'w, 'a: 'w>(
    operands: impl Iterator<Item = &'w CallWord<'a>>,
    sequence: &[&str],
    same: impl Fn(&str, &str) -> bool,
) -> bool {
    // `reached[n]` is true if some reading of the words so far has matched the first `n` items of the sequence.
    let mut reached = vec![false; sequence.len() + 1];
    reached[0] = true;
    let skip_gaps = |reached: &mut [bool]| {
        for at in 0..sequence.len() {
            reached[at + 1] |= reached[at] && sequence[at] == "..";
        }
    };
    for word in operands {
        skip_gaps(&mut reached);
        if reached[sequence.len()] || !reached.contains(&true) {
            break;
        }
        for at in (0..sequence.len()).rev() {
            reached[at + 1] |= reached[at] && sequence[at] != "$" && same(sequence[at], &word.text);
            reached[at] &= sequence[at] == ".." || word.role == WordRole::Either;
        }
    }
    skip_gaps(&mut reached);
    reached[sequence.len()] || (sequence.last() == Some(&"$") && reached[sequence.len() - 1])
}

/// Returns whether `text` matches one of `alternatives`, which are separated by `|` and may hold `*`.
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
