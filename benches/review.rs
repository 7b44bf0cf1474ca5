//! Times `guard review --quick --json`, which the editor extension waits for, with 1,000 pending files in a repository
//! of 80,000. It alternates with `git status` in the same repository, and prints the medians.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "common/figures.rs"]
mod figures;

use std::fs;
use std::time::Instant;

use common::agent::Agent;
use common::{GUARD, Scratch};
use figures::{heading, report};

const FOLDERS: usize = 1000;
const FILES_PER_FOLDER: usize = 80;
const LINES_PER_FILE: usize = 200;
const ROUNDS: usize = 21;

fn main() {
    let scratch = Scratch::new("git init -q; git config gc.auto 0");
    // Only the first file of each folder is changed, so the others can be short.
    for folder in (0..FOLDERS).map(|number| scratch.workspace.join(format!("d{number}"))) {
        fs::create_dir(&folder).unwrap();
        let text = (0..LINES_PER_FILE).map(|line| format!("line {line} of {}\n", folder.display()));
        fs::write(folder.join("f0"), String::from_iter(text)).unwrap();
        (1..FILES_PER_FOLDER).for_each(|file| fs::write(folder.join(format!("f{file}")), "short\n").unwrap());
    }
    scratch.bash("git add . && git commit -qm first && guard checkpoint first").ok();
    let agent = Agent::new(&scratch, "s1");
    let change_line =
        |line: usize| agent.turn("change a line", &format!("sed -i '{line}s/$/ changed/' d*/f0"));

    heading("median, guard review against git status");
    change_line(10);
    compare(&scratch, "1,000 files pending, from 1 prompt");
    (2..=5).for_each(|prompt| drop(change_line(prompt * 10)));
    compare(&scratch, "the same files, from 5 prompts");
    scratch.bash("git commit -qam second").ok();
    change_line(100);
    compare(&scratch, "after a commit of those, and 1 more prompt");
}

fn compare(scratch: &Scratch, name: &str) {
    let time = |program: &str, args: &[&str]| {
        let start = Instant::now();
        let output = scratch.command(program).args(args).output().unwrap();
        (start.elapsed().as_secs_f64(), output.stdout)
    };
    let round = |_| {
        let (seconds, json) = time(GUARD, &["review", "--quick", "--json"]);
        let review: serde_json::Value = serde_json::from_slice(&json).unwrap();
        assert_eq!(review["files"].as_array().unwrap().len(), FOLDERS);
        (time("git", &["status", "--porcelain"]).0, seconds)
    };
    report(name, (0..ROUNDS).map(round));
}
