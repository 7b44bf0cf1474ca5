//! Finds the shell lines that `npm run`, `make` and `just` would run, by reading their files and running nothing.
//!
//! Such a program is called a *runner*, and its lines are a *recipe*. A recipe only adds to what the preview knows.
//! The runner itself still counts as a program with unknown effects.

mod just;
mod make;
mod package;

use std::path::{Path, PathBuf};

use super::Arg;

/// The name of a placeholder variable, which is put into a recipe's line wherever a value could not be worked out.
/// The interpreter treats its value as unknown.
pub const UNKNOWN_VARIABLE: &str = "UNKNOWN_IN_RECIPE";
const UNKNOWN: &str = "${UNKNOWN_IN_RECIPE}";

/// The most lines of a recipe that are simulated. A generated Makefile has thousands, which would only bury the
/// preview.
const MAX_LINES: usize = 200;

/// The shell lines that one call of a task runner such as `make` would run.
#[derive(Debug, Default)]
pub struct Recipe {
    /// The folder in which the lines run.
    pub folder: PathBuf,
    /// The lines of shell, each of which runs in a shell of its own.
    pub lines: Vec<String>,
    /// The files that the runner can build again, such as a Makefile's targets. Deleting them loses nothing.
    pub products: Vec<PathBuf>,
}

/// The working folder, files and variables that a task runner would see when it starts.
pub struct RunnerEnvironment<'a> {
    pub cwd: &'a Path,
    /// Returns the text of a file, as it would be when the runner starts.
    pub read: &'a dyn Fn(&Path) -> Option<String>,
    /// Returns a variable of the runner's environment.
    pub variable: &'a dyn Fn(&str) -> Option<Arg>,
}

/// A function that takes a runner's name and arguments, and returns its recipe if that can be found.
type Reader = fn(&str, &[Arg], &RunnerEnvironment<'_>) -> Option<Recipe>;

/// Returns the function that reads the recipes of `program`, if it is a task runner.
pub fn reader_for(program: &str) -> Option<Reader> {
    match program {
        "npm" | "pnpm" | "yarn" | "bun" | "node" | "run-s" | "run-p" | "npm-run-all" => Some(package::read),
        "make" | "gmake" => Some(make::read),
        "just" => Some(just::read),
        _ => None,
    }
}

impl RunnerEnvironment<'_> {
    /// Returns the folder that options such as `-C` lead to. Each option is relative to the one before.
    fn folder_after<'a>(&self, steps: impl IntoIterator<Item = &'a Arg>) -> Option<PathBuf> {
        let mut folder = self.cwd.to_owned();
        for step in steps {
            if !step.known {
                return None;
            }
            folder.push(&step.text);
        }
        Some(folder)
    }

    /// Returns the nearest folder from `start` upwards that has a file with one of `names`, and that file's text.
    fn search_upwards(&self, start: &Path, names: &[&str]) -> Option<(PathBuf, String)> {
        start.ancestors().find_map(|folder| {
            let text = names.iter().find_map(|name| (self.read)(&folder.join(name)))?;
            Some((folder.to_owned(), text))
        })
    }
}

/// Returns an argument's value for insertion into a line without quoting, or the placeholder variable if it is
/// unknown.
fn spliced(arg: &Arg) -> String {
    if arg.known { arg.lossy().into_owned() } else { UNKNOWN.to_owned() }
}

/// Returns the lines of `text`, with each line that ends in a backslash joined to the next.
fn logical_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut continues = false;
    for line in text.lines() {
        let content = line.strip_suffix('\\').unwrap_or(line);
        match lines.last_mut() {
            Some(last) if continues => {
                last.push(' ');
                last.push_str(content.trim_start());
            }
            _ => lines.push(content.to_owned()),
        }
        continues = line.ends_with('\\');
    }
    lines
}
