//! `guard review`, `guard keep` and `guard saving`, end to end.

#[path = "../common/mod.rs"]
mod common;

mod commits;
mod files;
mod hunks;
mod terminal;

use common::agent::Agent;
use common::{Done, Scratch};
use serde_json::Value;

/// Makes a repository whose file `a` holds the numbers from 1 to 9, one on each line.
fn repository() -> Scratch {
    Scratch::new("git init -q; seq 9 > a; echo b > b; git add .; git commit -qm first")
}

/// Runs one turn of an agent that has only hooks, and returns the turn's id.
#[track_caller]
fn turn(scratch: &Scratch, command: &str) -> String {
    Agent::new(scratch, "s1").turn("change things", command)
}

impl Scratch {
    #[track_caller]
    fn review(&self) -> Value {
        self.guard(&["review", "--json", "--diff"]).ok().json()
    }

    /// Returns each pending file's status and path, as in "modified a, created b".
    #[track_caller]
    fn pending(&self) -> String {
        let describe = |file: &Value| {
            let path = std::path::Path::new(file["path"].as_str().unwrap());
            format!(
                "{} {}",
                file["status"].as_str().unwrap(),
                path.strip_prefix(&self.workspace).unwrap().display()
            )
        };
        self.review()["files"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    /// Returns the ids of the hunks of the first pending file.
    #[track_caller]
    fn hunks(&self) -> Vec<String> {
        let review = self.review();
        let hunks = review["files"][0]["hunks"].as_array().into_iter().flatten();
        hunks.map(|hunk| hunk["id"].as_str().unwrap().into()).collect()
    }

    fn undo_pending(&self, args: &[&str]) -> Done {
        self.guard(&[&["review", "--undo", "--yes"], args].concat())
    }

    /// Returns the lines of a file, joined by spaces.
    #[track_caller]
    fn words(&self, path: &str) -> String {
        self.read(path).lines().collect::<Vec<_>>().join(" ")
    }
}
