//! Undoing an operation after later edits, builds, commits and changes to caches.

#[path = "../common/mod.rs"]
mod common;

mod caches;
mod choosing;
mod damage;
mod git;
mod git_histories;
mod merge;
mod order;
mod same_bytes;
mod still_reachable;
mod turns;

use common::{Done, Scratch};

/// A repository with `a` and the 30 lines of `f` committed.
const REPOSITORY: &str =
    "git init -q -b main .; echo a > a; seq 30 > f; git add .; git commit -qm one; mkdir ../tmp";

impl Scratch {
    /// Runs `command` under guard, and returns its operation's id.
    #[track_caller]
    fn agent(&self, command: &str) -> String {
        common::run(self, &format!("set -e; {command}"))
    }

    /// Runs `script` outside guard, and returns what it printed.
    #[track_caller]
    fn user(&self, script: &str) -> String {
        self.bash(&format!("set -e; {script}")).ok().stdout.trim_end().to_owned()
    }

    /// Runs guard with the space-separated arguments in `words`, and `--yes`.
    fn run(&self, words: &str) -> Done {
        self.guard(&words.split_whitespace().chain(["--yes"]).collect::<Vec<_>>())
    }

    /// Asserts that `guard` with these words exits 1 and changes nothing.
    #[track_caller]
    fn refuses(&self, words: &str) -> Done {
        let before = self.snapshot();
        let done = self.run(words).exits(1);
        self.snapshot().assert_is(&before);
        done
    }

    /// Returns the lines of the file `f` that are not numbers, in order.
    #[track_caller]
    fn marks(&self) -> String {
        self.user("tr -d '0-9' < f | xargs")
    }

    /// Returns the paths in an array from guard's JSON output, relative to the workspace.
    #[track_caller]
    fn paths(&self, list: &serde_json::Value) -> Vec<String> {
        let top = format!("{}/", self.workspace.display());
        list.as_array().unwrap().iter().map(|path| path.as_str().unwrap().replace(&top, "")).collect()
    }
}

impl Done {
    #[track_caller]
    fn never_says(self, text: &str) -> Self {
        assert!(!self.stderr.contains(text), "{text:?} in {self:#?}");
        self
    }
}

/// Returns the command that turns line `number` of the file `f` into `word`.
fn mark(number: u32, word: &str) -> String {
    format!("sed -i 's/^{number}$/{word}/' f")
}
