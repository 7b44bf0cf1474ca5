//! Whole sessions: servers that hold files open, a user who works beside the agent, folders that move.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod containers;
mod coverage;
mod histories;
mod identity;
mod keeping;
mod like_bash;
mod puppet;
mod two_guards;

use common::tree::Tree;
use common::{Done, Scratch};

impl Scratch {
    fn roll_back_session(&self, flags: &[&str]) -> Done {
        self.guard(&[&["rollback", "--session", "last", "--yes"], flags].concat())
    }

    #[track_caller]
    fn session_rolls_back_to(&self, before: &Tree) {
        assert_ne!(&self.snapshot(), before, "the session changed nothing");
        self.roll_back_session(&[]).ok();
        self.snapshot().assert_is(before);
    }
}
