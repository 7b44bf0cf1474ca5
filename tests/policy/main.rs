//! Verdicts, settings, prompts and tripwires, through the binary.

#[path = "../common/mod.rs"]
mod common;

mod balanced;
mod check;
mod config;
mod kinds;
mod prompt;
mod recipes;
mod scripts;
mod starts;
mod tripwires;
mod windows;
mod workspace;

use common::Scratch;

const TREE: &str = "mkdir src build; echo a > src/a.txt; echo o > build/a.o; echo top > top.txt";

/// Asserts what `guard check` says of each command. None is run.
#[track_caller]
fn expect(scratch: &Scratch, verdict: &str, commands: &[&str]) {
    expect_with(scratch, &[], verdict, commands);
}

/// Asserts the verdict of `guard check OPTIONS` on each command. No command is run.
#[track_caller]
fn expect_with(scratch: &Scratch, options: &[&str], verdict: &str, commands: &[&str]) {
    let lines: String = commands.iter().map(|command| format!("{}\n", serde_json::json!(command))).collect();
    let done = scratch.guard_with_input(&[&["check", "--batch"], options].concat(), lines.as_bytes()).ok();
    assert_eq!(done.stdout.lines().count(), commands.len());
    let mut wrong = Vec::new();
    for (command, line) in commands.iter().zip(done.stdout.lines()) {
        let report: serde_json::Value = serde_json::from_str(line).unwrap();
        if report["verdict"] != verdict {
            wrong.push(format!("{command}: {}", report["reasons"]));
        }
    }
    assert!(wrong.is_empty(), "wanted {verdict}:\n{}", wrong.join("\n"));
}

fn write_user_config(scratch: &Scratch, text: &str) {
    std::fs::create_dir_all(&scratch.store).unwrap();
    std::fs::write(scratch.store.join("config.toml"), text).unwrap();
}
