//! Reads justfiles: recipes with their dependencies, parameters and aliases, and variables that are plain text.

use std::collections::{HashMap, HashSet};

use super::{MAX_LINES, Recipe, RunnerEnvironment, UNKNOWN, logical_lines, spliced};
use crate::preview::Arg;
use crate::programs::{self, shells};

const NAMES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
const MAX_DEPTH: usize = 24;
/// A line that grows past this as its variables are filled in is not followed.
const LONGEST_LINE: usize = 64 << 10;

type Values = HashMap<String, String>;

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

pub fn read(runner: &str, args: &[Arg], around: &RunnerEnvironment<'_>) -> Option<Recipe> {
    let options = programs::find(runner).read(args);
    // Any other option of `just` lists, shows or formats, and runs no recipe.
    if !options.only("f d color shell dotenv-path dotenv-filename yes q quiet v verbose") {
        return None;
    }
    let (home, text) = match options.value("f") {
        Some(file) => {
            let file = around.folder_after([file])?;
            (file.parent()?.to_owned(), (around.read)(&file)?)
        }
        None => around.search_upwards(around.cwd, &NAMES)?,
    };
    let folder = if options.has("d") { around.folder_after(options.value("d"))? } else { home };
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

/// The text of a quoted string. Any other expression is unknown.
fn literal(expression: &str) -> String {
    let inside = |quote: char| {
        let text = expression.strip_prefix(quote)?.strip_suffix(quote)?;
        (!text.contains([quote, '\\'])).then_some(text)
    };
    inside('"').or(inside('\'')).unwrap_or(UNKNOWN).to_owned()
}

/// Where the colon of a recipe's head stands. A parameter's default may hold one too.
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

    /// Takes in an assignment, an alias or the head of a recipe, and returns the recipe's name.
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

    /// Adds the lines of a recipe and of its dependencies, and returns how many of `arguments` it takes.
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
