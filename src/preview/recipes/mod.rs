//! The shell lines behind `npm run`, `make` and `just`, learnt by reading their files and running nothing.
//!
//! This only adds to what the preview knows: the runner stays a program whose effects are not all known.

mod just;
mod make;
mod package;

use std::path::{Path, PathBuf};

use super::Arg;

/// The shell variable that stands in a line for a value that could not be worked out.
pub const UNKNOWN_VARIABLE: &str = "UNKNOWN_IN_RECIPE";
const UNKNOWN: &str = "${UNKNOWN_IN_RECIPE}";

/// The most lines of a recipe that are followed. A generated Makefile has thousands, and none of them would
/// interest a person.
const MAX_LINES: usize = 200;

/// What a runner would do for one command line.
#[derive(Debug, Default)]
pub struct Recipe {
    /// The folder in which the lines run.
    pub folder: PathBuf,
    /// The lines of shell, each of which runs in a shell of its own.
    pub lines: Vec<String>,
    /// The files that the runner knows how to make again.
    pub products: Vec<PathBuf>,
}

/// What a runner can see when it starts.
pub struct RunnerEnvironment<'a> {
    pub cwd: &'a Path,
    /// Returns the text of a file, as it would be when the runner starts.
    pub read: &'a dyn Fn(&Path) -> Option<String>,
    /// Returns a variable of the runner's environment.
    pub variable: &'a dyn Fn(&str) -> Option<Arg>,
}

type Reader = fn(&str, &[Arg], &RunnerEnvironment<'_>) -> Option<Recipe>;

/// How to find the recipe behind a program, if it is a runner.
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

    /// The nearest folder from `start` upwards that has one of these files, and that file's text.
    fn search_upwards(&self, start: &Path, names: &[&str]) -> Option<(PathBuf, String)> {
        start.ancestors().find_map(|folder| {
            let text = names.iter().find_map(|name| (self.read)(&folder.join(name)))?;
            Some((folder.to_owned(), text))
        })
    }
}

/// An argument's value, to be spliced into a line as it is.
fn spliced(arg: &Arg) -> String {
    if arg.known { arg.lossy().into_owned() } else { UNKNOWN.to_owned() }
}

/// The lines of a file, with those that end in a backslash joined to the next.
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
