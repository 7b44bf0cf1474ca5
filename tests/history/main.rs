//! `log`, `show`, `diff`, `blame`, `status`, `timeline` and `trash`.

#[path = "../common/mod.rs"]
mod common;
mod diff;
mod log;
mod one_file;
mod patch;
mod screen;
mod status;
mod timeline;
mod trash;
mod turns;

use common::{Done, Scratch};
use serde_json::Value;

/// A command that deletes `tree` file by file, so that guard cannot move the folder to the trash in one rename.
const PIECE_BY_PIECE: &str = "find tree -depth -delete";

impl Scratch {
    /// Runs `command` under guard, and returns its id.
    #[track_caller]
    fn did(&self, command: &str) -> String {
        common::run(self, command)
    }

    /// Runs guard with the space-separated arguments in `words`.
    fn run(&self, words: &str) -> Done {
        self.guard(&words.split(' ').collect::<Vec<_>>())
    }

    #[track_caller]
    fn logged(&self, id: &str) -> Value {
        let log = self.run("log --all --json").ok().json();
        log["operations"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap().clone()
    }
}

impl Done {
    #[track_caller]
    fn omits(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text), "{text:?} in {self:#?}");
        self
    }
}
