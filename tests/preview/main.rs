//! Compares the changes that guard predicts with what real bash and real programs do.

mod actions;
#[path = "../common/mod.rs"]
mod common;
mod expansion;
mod limits;
mod mac;
mod powershell;
mod real_runs;

use common::Scratch;
use serde_json::Value;

/// Returns the JSON report of `guard check` on each command. No command is run.
fn check_all(scratch: &Scratch, commands: &[impl AsRef<str>]) -> Vec<Value> {
    let lines: String =
        commands.iter().map(|command| format!("{}\n", Value::from(command.as_ref()))).collect();
    let done = scratch.guard_with_input(&["check", "--batch"], lines.as_bytes()).ok();
    let reports: Vec<Value> = done.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(reports.len(), commands.len());
    reports
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn strings(value: &Value) -> Vec<&str> {
    list(value).iter().map(|item| item.as_str().unwrap()).collect()
}
