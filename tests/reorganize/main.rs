//! `guard scan` and `guard apply`.

mod apply;
mod checking;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod scan;

use common::{Done, Scratch};
use serde_json::{Value, json};

/// Makes the files that the plans in fixtures/plans refer to.
const DOWNLOADS: &str = "mkdir -p Downloads/holiday Organized; echo old > Organized/todo.txt; cd Downloads
    echo '%PDF-1.7 march' | tee invoice-march.pdf > 'invoice-march (1).pdf'
    echo soup > 'café menu.txt'; echo new > todo.txt; echo 1 > holiday/1.jpg; echo 2 > holiday/2.jpg";

/// Builds a plan's JSON from lines such as "move a b". A final `!` sets `overwrite`.
fn plan(lines: &[impl AsRef<str>]) -> String {
    let step = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        json!({"action": words[0], "path": words[1], "to": words.get(2), "overwrite": words.len() > 3})
    };
    lines.iter().map(|line| step(line.as_ref())).collect::<Value>().to_string()
}

fn apply(scratch: &Scratch, lines: &[impl AsRef<str>]) -> Done {
    scratch.guard_with_input(&["apply", "-", "--yes"], plan(lines).as_bytes())
}

fn save_plan(scratch: &Scratch, lines: &[impl AsRef<str>]) -> &'static str {
    std::fs::write(scratch.root.join("plan.json"), plan(lines)).unwrap();
    "../plan.json"
}

/// Returns every path in the workspace, sorted, on one line.
fn listing(scratch: &Scratch) -> String {
    scratch.bash("find . -mindepth 1 | cut -c 3- | sort | paste -sd ' ' -").ok().stdout.trim_end().to_owned()
}

/// Runs `script` without the capabilities that let root ignore permissions.
fn bash_unprivileged(scratch: &Scratch, script: &str) -> Done {
    let drop = if cfg!(target_os = "linux") && rustix::process::geteuid().is_root() {
        "setpriv --bounding-set -all"
    } else {
        ""
    };
    scratch.bash(&format!("{drop} {script}"))
}
