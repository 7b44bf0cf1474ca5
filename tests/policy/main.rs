//! Verdicts, settings, prompts and tripwires, through the binary.

#[path = "../common/mod.rs"]
mod common;

mod check;
mod config;
mod prompt;
mod tripwires;

use common::Scratch;

const TREE: &str = "mkdir src build; echo a > src/a.txt; echo o > build/a.o; echo top > top.txt";

fn write_user_config(scratch: &Scratch, text: &str) {
    std::fs::create_dir_all(&scratch.store).unwrap();
    std::fs::write(scratch.store.join("config.toml"), text).unwrap();
}
