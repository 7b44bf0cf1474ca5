//! Reads justfiles: recipes with their dependencies, parameters and aliases, and variables that are plain text.
//!
//! `options.only("f d")` asks whether no option was given other than `-f` and `-d`.

use std::collections::{HashMap, HashSet};

use super::{MAX_LINES, Recipe, RunnerEnvironment, UNKNOWN, logical_lines, spliced};
use crate::preview::Arg;
use crate::programs::{self, shells};

const NAMES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
/// The deepest nesting of dependencies that is followed.
const MAX_DEPTH: usize = 24;
/// The most bytes that a line may have once its variables are filled in. A longer line is skipped.
const LONGEST_LINE: usize = 64 << 10;

type Values = HashMap<String, String>;

/// One recipe of a justfile.
#[derive(Default)]
struct Task {
    /// The parameters as they were written: `name`, `name=default` or `*rest`.
    parameters: Vec<String>,
    dependencies: Vec<String>,
    body: Vec<String>,
}

#[derive(Default)]
struct Justfile {
    variables: Values,
    aliases: Values,
    tasks: HashMap<String, Task>,
    first_task: Option<String>,
}

/// Returns the lines that `just` would run with `args`.
pub fn read(runner: &str, args: &[Arg], environment: &RunnerEnvironment<'_>) -> Option<Recipe> {
    let options = programs::find(runner).read(args);
    // The options listed here still run a recipe. Any other option of `just` lists, shows or formats instead.
    if !options.only("f d color shell dotenv-path dotenv-filename yes q quiet v verbose") {
        return None;
    }
    let (home, text) = match options.value("f") {
        Some(file) => {
            let file = environment.folder_after([file])?;
            (file.parent()?.to_owned(), (environment.read)(&file)?)
        }
        None => environment.search_upwards(environment.cwd, &NAMES)?,
    };
    let folder = if options.has("d") { environment.folder_after(options.value("d"))? } else { home };
    let mut justfile = Justfile::parse(&text);
    let mut words = &options.operands[..];
    while let [first, rest @ ..] = words
        && let Some((name, _)) = first.lossy().split_once('=')
    {
        justfile.variables.insert(name.to_owned(), spliced(&first.tail(name.len() + 1)));
        words = rest;
    }
    let mut words: Vec<String> = words.iter().map(spliced).collect();
    if words.is_empty() {
        words.extend(justfile.first_task.clone());
    }
    let (mut lines, mut seen, mut words) = (Vec::new(), HashSet::new(), &words[..]);
    while let [name, rest @ ..] = words {
        let taken = justfile.collect(name, rest, 0, &mut seen, &mut lines);
        words = &rest[taken..];
    }
    Some(Recipe { folder, lines, ..Recipe::default() })
}

/// Returns the text of an expression that is a plain quoted string, and otherwise [`UNKNOWN`], the placeholder for an
/// unknown value.
fn literal(expression: &str) -> String {
    let inside = |quote: char| {
        let text = expression.strip_prefix(quote)?.strip_suffix(quote)?;
        (!text.contains([quote, '\\'])).then_some(text)
    };
    inside('"').or(inside('\'')).unwrap_or(UNKNOWN).to_owned()
}

/// Returns the offset of the first colon outside quotes. A quoted default, as in `serve host="a:80":`, may hold a
/// colon too.
fn colon_in(head: &str) -> Option<usize> {
    let mut quote = None;
    for (at, character) in head.char_indices() {
        match character {
            ':' if quote.is_none() => return Some(at),
            '"' | '\'' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
    }
    None
}

impl Justfile {
    fn parse(text: &str) -> Self {
        let mut justfile = Self::default();
        let mut current: Option<String> = None;
        for line in logical_lines(text) {
            if line.starts_with([' ', '\t']) {
                if let Some(task) = current.as_ref().and_then(|name| justfile.tasks.get_mut(name)) {
                    task.body.push(line.trim().to_owned());
                }
            } else if !line.is_empty() && !line.starts_with(['#', '[']) {
                current = justfile.item(&line);
            }
        }
        justfile
    }

    /// Parses and stores an unindented line: an assignment, an alias or the header of a recipe. Returns the name if
    /// the line starts a recipe.
    fn item(&mut self, line: &str) -> Option<String> {
        let (left, right) = line.split_at(colon_in(line)?);
        if let Some(value) = right.strip_prefix(":=").map(str::trim) {
            match left.split_whitespace().collect::<Vec<_>>()[..] {
                ["alias", name] => self.aliases.insert(name.to_owned(), value.to_owned()),
                [name] | ["export", name] => self.variables.insert(name.to_owned(), literal(value)),
                _ => None,
            };
            return None;
        }
        let mut head = shlex::split(left.trim_start_matches('@'))?.into_iter();
        let name = head.next()?;
        let dependencies = shlex::split(&right[1..].replace(['(', ')'], " ")).unwrap_or_default();
        self.tasks.insert(name.clone(), Task { parameters: head.collect(), dependencies, body: Vec::new() });
        self.first_task.get_or_insert(name.clone());
        Some(name)
    }

    /// Appends the lines of the recipe `name` to `lines`, after those of its dependencies. Returns how many of
    /// `arguments` the recipe takes.
    fn collect(
        &self,
        name: &str,
        arguments: &[String],
        depth: usize,
        seen: &mut HashSet<String>,
        lines: &mut Vec<String>,
    ) -> usize {
        let name = self.aliases.get(name).map_or(name, String::as_str);
        let Some(task) = self.tasks.get(name) else { return 0 };
        let (mut values, mut rest) = (Values::new(), arguments);
        for parameter in &task.parameters {
            let (written, default) = parameter.split_once('=').unwrap_or((parameter, ""));
            let count = if written.starts_with(['*', '+']) { rest.len() } else { rest.len().min(1) };
            let value = match count {
                // A dependency's arguments are expressions, which are not worked out.
                _ if depth > 0 => UNKNOWN.to_owned(),
                0 => self.variables.get(default).cloned().unwrap_or(default.to_owned()),
                _ => rest[..count].join(" "),
            };
            values.insert(written.trim_start_matches(['*', '+', '$']).to_owned(), value);
            rest = &rest[count..];
        }
        if depth <= MAX_DEPTH && lines.len() < MAX_LINES && seen.insert(name.to_owned()) {
            for dependency in &task.dependencies {
                self.collect(dependency, &[], depth + 1, seen, lines);
            }
            lines.extend(self.lines_of(task, &values));
        }
        arguments.len() - rest.len()
    }

    /// Returns a recipe's lines of shell. A recipe that starts with `#!` is one script, and is skipped unless it is
    /// for a shell.
    fn lines_of(&self, task: &Task, parameters: &Values) -> Vec<String> {
        let body = task.body.iter().take(MAX_LINES).filter_map(|line| self.fill_in(line, parameters));
        match task.body.first().and_then(|first| first.strip_prefix("#!")) {
            Some(interpreter) if interpreter.split(['/', ' ']).any(shells::is_like_bash) => {
                vec![body.collect::<Vec<_>>().join("\n")]
            }
            Some(_) => Vec::new(),
            None => body.map(|line| line.trim_start_matches(['@', '-']).to_owned()).collect(),
        }
    }

    /// Replaces each `{{name}}` in `line` with its value. Returns `None` if the line grows too long.
    fn fill_in(&self, line: &str, parameters: &Values) -> Option<String> {
        let (mut filled, mut rest) = (String::new(), line);
        while let Some((before, after)) = rest.split_once("{{")
            && let Some((expression, after)) = after.split_once("}}")
        {
            let name = expression.trim();
            filled.push_str(before);
            filled.push_str(parameters.get(name).or(self.variables.get(name)).unwrap_or(&literal(name)));
            if filled.len() > LONGEST_LINE {
                return None;
            }
            rest = after;
        }
        Some(filled + rest)
    }
}
