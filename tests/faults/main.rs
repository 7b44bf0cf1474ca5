//! Things that go wrong around guard. None of them may lose data.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod crowds;
mod damage;
mod disks;
mod format;
mod kills;

use common::{Scratch, run};

/// Returns the flags that apply these `[store]` settings to one command.
fn limits(scratch: &Scratch, settings: &str) -> [&'static str; 2] {
    std::fs::write(scratch.root.join("limits.toml"), format!("[store]\n{settings}\n")).unwrap();
    ["--config", "../limits.toml"]
}

fn gc(scratch: &Scratch, settings: &str) -> common::Done {
    scratch.guard(&[&limits(scratch, settings)[..], &["gc", "--json"]].concat())
}
