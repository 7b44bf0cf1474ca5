//! Matches the patterns in the user's `allow`, `ask` and `deny` lists against calls.
//!
//! A user's pattern is a command's words with `*` for any text, such as `git push *`, or is `rule:ID`. That differs
//! from the patterns of the built-in rules. `ask` and `deny` patterns match loosely, and `allow` patterns match word
//! for word.

use std::path::Path;

use super::call::{ProgramCall, WordRole};
use super::facts::CommandFacts;
use super::lists::is_on_path;
use super::rules::{self, Level, OUTSIDE, Rule};
use crate::config::{CommandPattern, Config};
use crate::preview::{Action, Arg};
use crate::programs::program_name;
use crate::text::escape::escape;
use crate::text::matching::{is_typographic, one_of, wildcard};

/// The tools that exist to change files, so that allowing one by name means allowing those changes.
const FILE_TOOLS: &str = "rm unlink shred rimraf mv cp ln truncate tee";

/// The programs that start another program only when one of `WRAPPING_VERBS` follows, as in `docker exec`. Without this
/// list, the pattern `docker rm` would be read as "`rm`, started by docker", and match `docker exec db rm a`.
const VERBED_WRAPPERS: &str =
    "npm pnpm yarn bun uv poetry pipenv pdm hatch bundle docker docker-compose podman nerdctl kubectl oc";
const WRAPPING_VERBS: &str = "run exec dlx x compose container";

/// Splits a pattern's words into those that name the action's wrappers and host, and the remainder. `ssh prod ls -l`
/// gives `ssh prod` and `ls -l`.
fn split_wrappers<'p>(words: &'p [String], action: &Action) -> (&'p [String], &'p [String]) {
    let (mut wrappers, mut count) = (action.wrappers.iter(), 0);
    while let Some(word) = words.get(count).filter(|word| wrappers.any(|wrapper| wrapper == *word)) {
        let after = &words[count + 1..];
        let verbs = after.iter().take_while(|verb| one_of(verb, WRAPPING_VERBS)).count();
        if one_of(word, VERBED_WRAPPERS) && verbs == 0 && after.first().is_some_and(|next| next != "*") {
            break;
        }
        count += 1 + verbs;
    }
    let names_host = |host: &String| words.get(count).is_some_and(|word| word != "*" && wildcard(word, host));
    count += usize::from(count > 0 && action.remote.as_ref().is_some_and(names_host));
    words.split_at(count)
}

/// Returns whether a pattern's `word` names the call's program. A word with a slash is compared as a path.
fn names_program(word: &str, call: &ProgramCall<'_>) -> bool {
    let Some(written) = call.argv.first() else { return false };
    if !word.contains('/') {
        return wildcard(program_name(word), &call.program);
    }
    wildcard(word, &written.lossy())
        || (call.path(word).is_some() && call.path(word) == call.path(&written.text))
}

/// Returns whether an `ask` or `deny` pattern matches the call. The match is loose, so that it is hard to evade: flags
/// may come anywhere and be bundled, and the call may have extra operands. The pattern's first operand is taken for a
/// subcommand and must come first, unless the program is a file tool such as `rm`. So `git push` matches
/// `git -C src push origin`, but not `git stash push`.
pub fn matches_loosely(pattern: &CommandPattern, call: &ProgramCall<'_>) -> bool {
    let (wrappers, words) = split_wrappers(&pattern.words, call.action);
    let Some((program, rest)) = words.split_first() else { return !wrappers.is_empty() };
    if !names_program(program, call) {
        return false;
    }
    let (flags, operands): (Vec<&str>, Vec<&str>) =
        rest.iter().map(String::as_str).partition(|word| word.len() > 1 && word.starts_with('-'));
    let has_flag = |flag: &&str| {
        let is_bundle = !flag.starts_with("--") && flag[1..].bytes().all(|byte| byte.is_ascii_alphabetic());
        call.has(flag)
            || call.has(&with_synonyms(flag))
            || (is_bundle && flag[1..].chars().all(|letter| call.has(&with_synonyms(&format!("-{letter}")))))
    };
    let same = |wanted: &str, given: &str| {
        wildcard(wanted, given)
            || call.path(wanted).is_some_and(|path| {
                call.path(given)
                    .is_some_and(|given| wildcard(&path.to_string_lossy(), &given.to_string_lossy()))
            })
    };
    // In a pattern such as `git -C src push`, `src` looks like an operand. It is skipped if the call has it as a flag's
    // value.
    let is_value = |wanted: &&str| {
        call.words.iter().any(|word| word.role == WordRole::Value && wildcard(wanted, &word.text))
            && !flags.is_empty()
    };
    let mut sequence = Vec::new();
    if one_of(&call.program, FILE_TOOLS) || call.is("cat") || rest.first().is_some_and(|word| word == "*") {
        sequence.push("..");
    }
    for operand in operands.into_iter().filter(|operand| *operand != "*" && !is_value(operand)) {
        sequence.extend([operand, ".."]);
    }
    flags.iter().all(has_flag) && call.operands_fit(&sequence, same)
}

/// Returns `flag` with its synonyms if it means force or recursive, which nearly every tool spells alike. `-f` gives
/// `-f|--force`.
fn with_synonyms(flag: &str) -> String {
    let groups = ["-f|--force", "-r|-R|--recursive"];
    groups
        .into_iter()
        .find(|group| group.split('|').any(|spelling| spelling == flag))
        .unwrap_or(flag)
        .to_owned()
}

/// A pattern from the user's `allow` list that matches the start of a call, word for word.
pub struct AllowMatch<'a> {
    /// The pattern's leading words that name wrappers and a host, such as `sudo`.
    wrappers: &'a [String],
    /// The pattern's remaining words, starting with the program.
    words: &'a [String],
    call: &'a ProgramCall<'a>,
    /// How many of the call's arguments the pattern accounts for.
    covered: usize,
}

impl<'a> AllowMatch<'a> {
    /// Returns the patterns of the user's `allow` list that fit one of an action's calls.
    pub fn all(config: &'a Config, calls: &'a [ProgramCall<'a>]) -> Vec<Self> {
        let fitting = |pattern| calls.iter().filter_map(move |call| Self::find(pattern, call));
        config.allow.iter().flat_map(fitting).collect()
    }

    fn find(pattern: &'a CommandPattern, call: &'a ProgramCall<'a>) -> Option<Self> {
        let (wrappers, words) = split_wrappers(&pattern.words, call.action);
        let (program, rest) = words.split_first()?;
        // The pattern `find *` allows find's own arguments, not any program that find starts.
        if (program == "*" && wrappers.last().is_some_and(|wrapper| wrapper == "find"))
            || !names_program(program, call)
            || !(program.contains('/') || is_on_path(call))
        {
            return None;
        }
        let fits = |word: &String, arg: &Arg| {
            let climbs =
                word.contains('*') && word != "*" && Path::new(&arg.text).iter().any(|part| part == "..");
            (arg.known || word == "*") && !climbs && wildcard(word, &arg.lossy())
        };
        let (args, mut covered) = (call.args(), 0);
        for (at, word) in rest.iter().enumerate() {
            // If the pattern's last word holds a `*`, it may match many arguments, since the shell expands a glob
            // into many.
            let most = if at + 1 == rest.len() && word.contains('*') { usize::MAX } else { 1 };
            match args[covered..].iter().take(most).take_while(|arg| fits(word, arg)).count() {
                0 if !(word == "*" && most > 1) => return None,
                count => covered += count,
            }
        }
        Some(Self { wrappers, words, call, covered })
    }

    /// Returns whether this `allow` pattern overrides the built-in `rule`. A pattern overrides only what it spells
    /// out: `git` overrides nothing, while `git push --force` allows a force push.
    pub fn overrides(&self, rule: &Rule, facts: &CommandFacts<'_>) -> bool {
        let action = self.call.action;
        let extra = &self.call.words[self.covered..];
        let names_operand = self.call.words[..self.covered].iter().any(|word| word.is_operand());
        if rule.level == Level::Catastrophe
            || self.words[0] == "*"
            || (names_operand && extra.iter().any(|word| word.is_operand()) && rule.id.starts_with("files."))
            || (action.remote.is_some() && self.wrappers.is_empty())
        {
            return false;
        }
        let spelled: Vec<&String> = self.words.iter().filter(|word| *word != "*").collect();
        let is_exact = extra.is_empty() && !self.words.iter().any(|word| word.contains('*'));
        match rule.id {
            "files.redirect" => false,
            "files.delete" | "files.overwrite" if self.call.is(FILE_TOOLS) => true,
            "files.delete" | "files.overwrite"
                if spelled.len() > 1
                    && extra.iter().all(|word| word.role != WordRole::Flag)
                    && self.words.last().is_some_and(|word| word != "*") =>
            {
                true
            }
            "files.protected" | "files.outside" | "files.repository" if is_exact && spelled.len() > 1 => {
                action.redirects_to.is_empty()
            }
            _ => {
                // Otherwise the pattern overrides the rule only if the pattern's own words, taken as a command, match
                // that rule.
                let argv = spelled.iter().map(|word| Arg::new(word.as_bytes())).collect();
                let (cwd, remote) = (action.cwd.clone(), action.remote.clone());
                let own =
                    [Action { argv, cwd, remote, wrappers: self.wrappers.to_vec(), ..Action::default() }];
                let facts = CommandFacts::text_only(&own, facts.zones);
                ProgramCall::chain(&own[0]).iter().any(|call| rule.check(call, &facts).is_some())
            }
        }
    }
}

/// Returns whether a `rule:ID` entry among `patterns` matches the rule id `id`.
pub fn names_rule(patterns: &[CommandPattern], id: &str) -> bool {
    patterns.iter().filter_map(CommandPattern::rule_id).any(|wanted| wildcard(wanted, id))
}

/// Returns whether the `allow` list names the Makefile target or the script that `action` comes from. The pattern
/// `make clean` names a target, and the pattern `make` does not.
pub fn allows_recipe_of(action: &Action, facts: &CommandFacts<'_>, config: &Config) -> bool {
    let runner_of = |action: &Action| facts.actions.get(action.runner?);
    std::iter::successors(runner_of(action), |runner| runner_of(runner)).any(|runner| {
        let calls = ProgramCall::chain(runner);
        AllowMatch::all(config, &calls).iter().any(|allowance| {
            allowance
                .words
                .iter()
                .skip(1)
                .any(|word| !word.starts_with('-') && !one_of(word, "* run run-script"))
        })
    })
}

/// Returns a warning and a hint for each of the user's patterns that can never match.
pub fn unmatchable_rules(config: &Config) -> Vec<(String, &'static str)> {
    let patterns = config.allow.iter().chain(&config.ask).chain(&config.deny);
    let described = patterns.filter_map(|pattern| {
        let (fault, hint) = why_unmatchable(pattern)?;
        Some((
            format!("{}: \"{}\" {fault}, so it has no effect", pattern.origin, escape(&pattern.text)),
            hint,
        ))
    });
    described.collect()
}

/// Returns what is wrong with a pattern that can never match, and a hint on how to fix it.
fn why_unmatchable(pattern: &CommandPattern) -> Option<(String, &'static str)> {
    if let Some(wanted) = pattern.rule_id() {
        let is_known = rules::all().map(|rule| rule.id).chain([OUTSIDE]).any(|id| wildcard(wanted, id));
        return (!is_known).then(|| ("names no built-in rule".into(), "`guard config rules` lists them"));
    }
    if let Some(odd) =
        pattern.words.iter().flat_map(|word| word.chars()).find(|letter| is_typographic(*letter))
    {
        return Some((
            format!("holds U+{:04X}, which no command has", u32::from(odd)),
            "type the rule again, rather than paste it",
        ));
    }
    let program = pattern.words.first()?;
    let is_operator = |word: &String| {
        let is_quoted =
            ["'", "\"", "\\"].iter().any(|quote| pattern.text.contains(&format!("{quote}{word}")));
        one_of(word, "| || && ; & > >> < 2>&1") && !is_quoted
    };
    let (fault, hint) = if pattern.words.iter().any(is_operator) || program.contains(['|', ';']) {
        ("holds a shell operator", "a rule names one program and its arguments; write one for each")
    } else if program.contains('=') {
        ("starts with a variable", "leave the variable out")
    } else if program.contains(['(', '^', '\\', ':', ' ']) && !program.contains('/') {
        (
            "does not start with a program's name",
            "write the command's words, with * for any text, as in \"git push *\"",
        )
    } else {
        return None;
    };
    Some((fault.into(), hint))
}
