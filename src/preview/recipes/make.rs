//! Reads Makefiles as people write them by hand: variables, conditionals, includes and explicit rules.
//!
//! The value of a function such as `$(shell …)` is unknown, and pattern rules are skipped. A target that exists as a
//! file is skipped too, since only `make` can tell whether it is out of date.
//!
//! `options.has("n q")` asks whether `-n` or `-q` was given.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{MAX_LINES, Recipe, RunnerEnvironment, UNKNOWN, logical_lines, spliced};
use crate::preview::Arg;
use crate::programs;
use crate::text::matching::one_of;

const MAX_INCLUDES: usize = 16;
/// The deepest nesting of variables, and of prerequisites, that is followed.
const MAX_DEPTH: usize = 24;
/// The most bytes that all expansions together may produce. Ten nested variables can expand to gigabytes.
const MAX_EXPANDED: usize = 4 << 20;

/// The variables that `make` sets by itself.
const BUILT_IN: &str =
    "AR ARFLAGS AS CC CPP CXX FC LD LEX MAKECMDGOALS MAKEFILE_LIST MAKEFLAGS MAKELEVEL SHELL YACC";

#[derive(Default)]
struct Rule {
    prerequisites: Vec<String>,
    lines: Vec<String>,
}

/// The variables and rules that have been read from a Makefile and the files that it includes.
struct Makefile<'a> {
    environment: &'a RunnerEnvironment<'a>,
    folder: &'a Path,
    /// The variables as they were written. They are expanded when they are used.
    variables: HashMap<String, String>,
    /// The variables from the command line, which override those in the file.
    overrides: HashMap<String, String>,
    rules: HashMap<String, Rule>,
    first_target: Option<String>,
    /// Whether part of the Makefile was not read, so that a variable which seems unset may be set.
    is_incomplete: bool,
    includes_left: usize,
    /// The bytes of [`MAX_EXPANDED`] that are still unused.
    expansion_left: Cell<usize>,
}

/// Returns the lines that `make` would run with `args`.
pub fn read(runner: &str, args: &[Arg], environment: &RunnerEnvironment<'_>) -> Option<Recipe> {
    let options = programs::find(runner).read(args);
    if options.has("n q t v h") {
        return None;
    }
    let folder = environment.folder_after(options.values("C"))?;
    let text = match options.value("f") {
        Some(file) => (environment.read)(&folder.join(&file.text))?,
        None => ["GNUmakefile", "makefile", "Makefile"]
            .iter()
            .find_map(|name| (environment.read)(&folder.join(name)))?,
    };
    let (mut goals, mut overrides) = (Vec::new(), HashMap::new());
    for operand in &options.operands {
        let word = operand.lossy();
        match word.split_once('=') {
            Some((name, _)) => {
                overrides.insert(name.to_owned(), escaped(&operand.tail(name.len() + 1)));
            }
            // A bare number is the count of `-j 8`, not a goal.
            None if word.parse::<u32>().is_ok() => {}
            None => goals.push(word.into_owned()),
        }
    }
    let mut makefile = Makefile {
        environment,
        folder: &folder,
        variables: HashMap::new(),
        overrides,
        rules: HashMap::new(),
        first_target: None,
        is_incomplete: options.has("E") || options.values("f").count() > 1,
        includes_left: MAX_INCLUDES,
        expansion_left: Cell::new(MAX_EXPANDED),
    };
    makefile.parse(&text);
    if goals.is_empty() {
        let chosen = makefile.variables.get(".DEFAULT_GOAL").map(|goal| makefile.expand(goal, None, 0));
        goals.extend(chosen.or(makefile.first_target.clone()));
    }
    let (mut lines, mut seen) = (Vec::new(), HashSet::new());
    for goal in &goals {
        makefile.collect(goal, 0, &mut seen, &mut lines);
    }
    let is_product = |(target, rule): &(&String, &Rule)| {
        !makefile.is_phony(target) && !rule.prerequisites.is_empty() && !folder.join(target).is_dir()
    };
    let products = makefile.rules.iter().filter(is_product).map(|(target, _)| folder.join(target)).collect();
    Some(Recipe { folder, lines, products })
}

/// Returns a value from the command line or the environment with each `$` doubled, so that expanding the result gives
/// the original value.
fn escaped(value: &Arg) -> String {
    spliced(value).replace('$', "$$")
}

/// Returns the offset of the first of the `wanted` characters that is outside any `$(…)` or `${…}`.
fn find_outside_references(text: &str, wanted: &[char]) -> Option<usize> {
    let mut depth = 0_usize;
    for (at, character) in text.char_indices() {
        match character {
            _ if depth == 0 && wanted.contains(&character) => return Some(at),
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

impl Makefile<'_> {
    fn parse(&mut self, text: &str) {
        // Whether each enclosing conditional holds, or `None` where that is unknown.
        let mut conditions: Vec<Option<bool>> = Vec::new();
        // The targets that the next recipe lines belong to.
        let mut targets: Vec<String> = Vec::new();
        let mut lines = logical_lines(text).into_iter();
        while let Some(line) = lines.next() {
            let is_skipped = conditions.contains(&Some(false));
            if let Some(recipe_line) = line.strip_prefix('\t')
                && !targets.is_empty()
            {
                if !is_skipped {
                    self.add_line(&targets, recipe_line);
                }
                continue;
            }
            let statement = line.split('#').next().unwrap_or_default().trim();
            let (word, rest) = statement.split_once([' ', '\t']).unwrap_or((statement, ""));
            match word {
                "" => {}
                "ifeq" | "ifneq" | "ifdef" | "ifndef" => conditions.push(self.holds(word, rest.trim())),
                "else" => {
                    if let Some(condition) = conditions.last_mut() {
                        *condition = if rest.is_empty() { condition.map(|held| !held) } else { None };
                    }
                }
                "endif" => conditions.truncate(conditions.len().saturating_sub(1)),
                "define" => {
                    let body = lines.by_ref().take_while(|line| line.trim() != "endef");
                    let body = body.collect::<Vec<_>>().join("\n");
                    self.variables.insert(rest.trim_end_matches(['=', ':', ' ']).to_owned(), body);
                }
                _ if is_skipped => {}
                "include" | "-include" | "sinclude" => self.include(rest),
                "export" | "override" => targets = self.statement(rest, conditions.contains(&None)),
                _ => targets = self.statement(statement, conditions.contains(&None)),
            }
        }
    }

    /// Evaluates a conditional such as `ifeq (a,b)`. Returns `None` if it depends on an unknown value.
    fn holds(&self, test: &str, operands: &str) -> Option<bool> {
        let (left, right) = if test.ends_with("def") {
            (self.value_of(operands, None, 0), String::new())
        } else {
            let pair = operands.strip_prefix('(')?.strip_suffix(')')?;
            let comma = find_outside_references(pair, &[','])?;
            (self.expand(&pair[..comma], None, 0), self.expand(&pair[comma + 1..], None, 0))
        };
        if left.contains(UNKNOWN) || right.contains(UNKNOWN) {
            return None;
        }
        Some((left.trim() == right.trim()) == one_of(test, "ifeq ifndef"))
    }

    fn include(&mut self, names: &str) {
        for name in self.expand(names, None, 0).split_whitespace() {
            self.includes_left = self.includes_left.saturating_sub(1);
            // An included `.env` file is not read, since its values would show in the preview, which agents read.
            let may_hold_secrets = name.contains(".env");
            let may_read = self.includes_left > 0 && !may_hold_secrets;
            match may_read.then(|| (self.environment.read)(&self.folder.join(name))).flatten() {
                Some(text) => self.parse(&text),
                None => self.is_incomplete = true,
            }
        }
    }

    /// Parses and stores an assignment or the header of a rule, and returns the rule's targets. `is_doubtful` says
    /// that an enclosing conditional may not hold, which makes an assigned value unknown.
    fn statement(&mut self, statement: &str, is_doubtful: bool) -> Vec<String> {
        let Some(at) = find_outside_references(statement, &[':', '=']) else {
            // A line such as `$(eval …)` may define anything.
            self.is_incomplete |= statement.contains('$');
            return Vec::new();
        };
        let (left, right) = statement.split_at(at);
        let after_colons = right.trim_start_matches(':');
        if let Some(value) = after_colons.strip_prefix('=') {
            let value = if is_doubtful { escaped(&Arg::unknown("")) } else { value.trim().to_owned() };
            self.assign(left, value, right.starts_with(':'));
            return Vec::new();
        }
        let (prerequisites, first_line) = after_colons.split_once(';').unwrap_or((after_colons, ""));
        if let Some((name, _)) = prerequisites.split_once('=') {
            // An assignment such as `debug: CFLAGS = -g` holds for one target alone, so the variable's value counts
            // as unknown.
            let name =
                name.trim_end_matches([':', '?', '+', ' ']).split_whitespace().last().unwrap_or_default();
            self.overrides.entry(name.to_owned()).or_insert(escaped(&Arg::unknown("")));
            return Vec::new();
        }
        let words = |text: &str| -> Vec<String> {
            self.expand(text, None, 0).split_whitespace().take(MAX_LINES).map(str::to_owned).collect()
        };
        let (targets, prerequisites) = (words(left), words(prerequisites));
        for target in &targets {
            if self.first_target.is_none() && !target.starts_with('.') && !target.contains('%') {
                self.first_target = Some(target.clone());
            }
            if self.spend(prerequisites.len() * size_of::<String>()) {
                self.rules.entry(target.clone()).or_default().prerequisites.extend_from_slice(&prerequisites);
            }
        }
        if !first_line.is_empty() {
            self.add_line(&targets, first_line);
        }
        targets
    }

    /// Stores an assignment. `left` is the name with any `?`, `+` or `!` that came before the `=`. `expands_now` is
    /// true for `:=`.
    fn assign(&mut self, left: &str, value: String, expands_now: bool) {
        let name = left.trim_end_matches(['?', '+', '!']).trim();
        let value = match left.chars().last() {
            Some('?') if self.variables.contains_key(name) => return,
            Some('?') => match (self.environment.variable)(name) {
                Some(inherited) => escaped(&inherited),
                None => value,
            },
            Some('+') => self.variables.remove(name).unwrap_or_default() + " " + &value,
            Some('!') => escaped(&Arg::unknown("")),
            _ if expands_now => self.expand(&value, None, 0).replace('$', "$$"),
            _ => value,
        };
        self.variables.insert(name.to_owned(), value);
    }

    fn add_line(&mut self, targets: &[String], line: &str) {
        for target in targets {
            if self.spend(line.len() + size_of::<String>()) {
                self.rules.entry(target.clone()).or_default().lines.push(line.to_owned());
            }
        }
    }

    /// Counts `bytes` against [`MAX_EXPANDED`], and returns whether any of that limit is left.
    fn spend(&self, bytes: usize) -> bool {
        self.expansion_left.set(self.expansion_left.get().saturating_sub(bytes));
        self.expansion_left.get() > 0
    }

    /// Expands the references in `text`. `target` is the target whose recipe the text belongs to.
    fn expand(&self, text: &str, target: Option<&str>, depth: usize) -> String {
        if depth > MAX_DEPTH || !self.spend(text.len() + 1) {
            return UNKNOWN.to_owned();
        }
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push_str(before);
            let (reference, length) = match after.chars().next() {
                Some('(' | '{') => match find_outside_references(&after[1..], &[')', '}']) {
                    Some(end) => (&after[1..=end], end + 2),
                    None => return expanded + UNKNOWN,
                },
                Some(letter) => (&after[..letter.len_utf8()], letter.len_utf8()),
                None => return expanded,
            };
            expanded.push_str(&self.value_of(reference, target, depth + 1));
            rest = &after[length..];
        }
        expanded + rest
    }

    /// Returns the expanded value of the reference `$(name)`. `target` is the target whose recipe contains the
    /// reference.
    fn value_of(&self, name: &str, target: Option<&str>, depth: usize) -> String {
        if let Some(value) = self.overrides.get(name).or(self.variables.get(name)) {
            return self.expand(value, target, depth);
        }
        let prerequisites = target.and_then(|target| self.rules.get(target)).map(|rule| &rule.prerequisites);
        let is_plain_name = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        let value = match name {
            "$" => Some("$".to_owned()),
            "@" => target.map(str::to_owned),
            "<" => prerequisites.and_then(|all| all.first().cloned()),
            "^" => prerequisites.map(|all| all.join(" ")),
            "MAKE" => Some("make".to_owned()),
            "RM" => Some("rm -f".to_owned()),
            "CURDIR" => self.folder.to_str().map(str::to_owned),
            _ if !is_plain_name || one_of(name, BUILT_IN) => None,
            _ => match (self.environment.variable)(name) {
                Some(inherited) => Some(spliced(&inherited)),
                None => (!self.is_incomplete).then(String::new),
            },
        };
        match value {
            Some(value) if self.spend(value.len()) => value,
            _ => UNKNOWN.to_owned(),
        }
    }

    fn is_phony(&self, target: &str) -> bool {
        self.rules.get(".PHONY").is_some_and(|rule| rule.prerequisites.iter().any(|name| name == target))
    }

    /// Appends the lines that making `target` runs to `lines`, after those of its prerequisites.
    fn collect(&self, target: &str, depth: usize, seen: &mut HashSet<String>, lines: &mut Vec<String>) {
        let Some(rule) = self.rules.get(target) else { return };
        if depth > MAX_DEPTH || lines.len() >= MAX_LINES || !seen.insert(target.to_owned()) {
            return;
        }
        for prerequisite in &rule.prerequisites {
            self.collect(prerequisite, depth + 1, seen, lines);
        }
        let has_phony_prerequisite = rule.prerequisites.iter().any(|name| self.is_phony(name));
        if !self.is_phony(target) && !has_phony_prerequisite && self.folder.join(target).exists() {
            return;
        }
        let mut own = Vec::new();
        for line in &rule.lines {
            let expanded = self.expand(line, Some(target), 0);
            own.extend(
                expanded.lines().map(|line| line.trim_start_matches(['@', '-', '+', ' ', '\t']).to_owned()),
            );
        }
        if self.rules.contains_key(".ONESHELL") {
            lines.push(own.join("\n"));
        } else {
            lines.extend(own.into_iter().take(MAX_LINES));
        }
    }
}
