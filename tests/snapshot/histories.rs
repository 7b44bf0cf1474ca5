//! Random histories under snapshot capture. `GUARD_SEEDS=100..2000` runs more of them.

use std::path::Path;

use fastrand::Rng;
use serde_json::json;

use crate::ANYTHING;
use crate::common::{Scratch, seeds};

const START: &str = "mkdir -p a/a a/b b/c; for f in c a/c a/a/a a/b/c b/a; do echo $f > $f; done
    seq 60000 > b/b; ln c b/c/a; ln -s ../c a/a/b; mkfifo a/a/c.fifo
    find . -exec touch -h -d '2020-02-02 02:02:02.5' {} +";
const ROUNDS: usize = 4;

/// Returns a random path. There are so few names that commands collide, and that the filesystem reuses inode numbers.
fn path(random: &mut Rng) -> String {
    let names: Vec<&str> = (0..random.usize(1..=3)).map(|_| ["a", "b", "c"][random.usize(..3)]).collect();
    names.join("/")
}

fn step(random: &mut Rng) -> String {
    let (one, other, text) = (path(random), path(random), random.u32(..));
    let mode = ["700", "555", "640", "0", "u+rwx", "-R u+rwX"][random.usize(..6)];
    let steps = [
        format!("mv {one} {other}"),
        format!("mv -T {one} {other}"),
        format!("mv -T {one} aside; mv -T {other} {one}; mv -T aside {other}"),
        format!("ln -f {one} {other}"),
        format!("ln -sfn missing{text} {other}"),
        format!("chmod {mode} {one}"),
        format!("echo {text} > {one}"),
        format!("echo {text} >> {one}"),
        format!("printf X 1<> {one}"),
        format!("rm -f {one}; echo {text} > {other}"),
        format!("rm -rf {one}"),
        format!("rm -rf {one}; mkdir -p {other}"),
        format!("mkdir -p {one}"),
        format!("cp -a {one} {other}"),
        format!("cp -a {one} aside && rm -rf {one} && mv -T aside {one}"),
        format!("sed -i s/^/{text}/ {one}"),
        format!("truncate -s {} {one}", text % 9),
        format!("touch -h -d @{text} {one}"),
    ];
    steps[random.usize(..steps.len())].clone()
}

fn command(random: &mut Rng, seed: u64) -> String {
    let steps: Vec<String> = (0..random.usize(2..14)).map(|_| step(random)).collect();
    let command = format!("echo {} > log; {}", random.u32(..), steps.join("; "));
    eprintln!("seed {seed}: {command}");
    command
}

fn check(make: fn(&str) -> Scratch, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let scratch = make(START);
    // The user's first change is newer than the snapshot, and must survive the rollbacks.
    scratch.snap(ANYTHING).ok();
    scratch.bash(&command(&mut random, seed));
    let (mut trees, mut ids) = (vec![scratch.snapshot()], Vec::new());
    for _ in 0..ROUNDS {
        ids.push(scratch.report(&command(&mut random, seed))["id"].as_str().unwrap().to_owned());
        trees.push(scratch.snapshot());
    }
    for (id, tree) in ids.iter().zip(&trees).rev() {
        scratch.rollback(&[id]).ok();
        scratch.snapshot().assert_is(tree);
    }
    for tree in &trees[1..] {
        scratch.guard(&["redo", "--yes"]).ok();
        scratch.snapshot().assert_is(tree);
    }
    scratch.rollback(&["--last", &ROUNDS.to_string()]).ok();
    scratch.snapshot().assert_is(&trees[0]);
    scratch.bash("chmod -R u+rwx ..");
}

#[test]
fn roll_back_exactly() {
    seeds().for_each(|seed| check(Scratch::new, seed));
}

#[test]
fn roll_back_exactly_where_modes_bind() {
    seeds().for_each(|seed| check(Scratch::unprivileged, seed + 1_000_000));
}

#[test]
fn lead_back_to_a_checkpoint() {
    for seed in seeds() {
        let (mut random, scratch) = (Rng::with_seed(seed + 2_000_000), Scratch::new(START));
        let then = scratch.snapshot();
        scratch.guard(&["checkpoint", "then"]).ok();
        scratch.bash(&command(&mut random, seed));
        scratch.snap(&command(&mut random, seed));
        scratch.bash(&command(&mut random, seed));
        let now = scratch.snapshot();
        for (args, tree) in [("rollback --to then", &then), ("redo", &now), ("rollback --to then", &then)] {
            scratch.bash(&format!("guard {args} --yes")).ok();
            scratch.snapshot().assert_is(tree);
        }
    }
}

/// One tool call of an agent. It is an edit of `file` if that is set, and otherwise a shell command.
struct Call {
    number: usize,
    file: Option<String>,
}

impl Call {
    fn send(&self, scratch: &Scratch, name: &str) {
        let Self { number, file } = self;
        eprintln!("{name} of {number}, for {file:?}");
        let (tool, input) = match file {
            Some(file) => ("Write", json!({"file_path": scratch.workspace.join(file), "content": ""})),
            None => ("Bash", json!({"command": "./tool"})),
        };
        scratch.tool_event(&format!("s{}", number % 2), name, Some((&number.to_string(), tool, input)));
    }
}

#[test]
fn a_folder_moves_after_the_edit_that_an_overlapping_call_made_inside_it() {
    let scratch = Scratch::new("mkdir draft");
    let before = scratch.snapshot();
    let (command, edit) =
        (Call { number: 0, file: None }, Call { number: 1, file: Some("draft/notes".into()) });
    command.send(&scratch, "PreToolUse");
    edit.send(&scratch, "PreToolUse");
    scratch.bash("echo new > draft/notes").ok();
    edit.send(&scratch, "PostToolUse");
    scratch.bash("mv draft final").ok();
    command.send(&scratch, "PostToolUse");
    scratch.rollback(&["--since", "1h"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn what_a_command_puts_in_a_folder_that_an_overlapping_edit_made_is_recorded() {
    let scratch = Scratch::new("echo a > a");
    let before = scratch.snapshot();
    let (command, edit) =
        (Call { number: 0, file: None }, Call { number: 1, file: Some("new/notes".into()) });
    command.send(&scratch, "PreToolUse");
    edit.send(&scratch, "PreToolUse");
    scratch.bash("mkdir new; echo edited > new/notes; echo made > new/other").ok();
    command.send(&scratch, "PostToolUse");
    edit.send(&scratch, "PostToolUse");
    scratch.rollback(&["--since", "1h"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn of_two_agents_whose_calls_overlap_roll_back_exactly() {
    const CALLS: usize = 8;
    for seed in seeds() {
        let (mut random, scratch) = (Rng::with_seed(seed + 3_000_000), Scratch::new(START));
        scratch.snap(ANYTHING).ok();
        scratch.bash(&command(&mut random, seed));
        let (before, mut open) = (scratch.snapshot(), Vec::new());
        // A symlink that comes or goes during an edit would send it to a file that it did not name.
        let is_direct = |file: &str| !scratch.workspace.join(file).ancestors().any(Path::is_symlink);
        for number in 0..CALLS {
            let call = Call {
                number,
                file: Some(path(&mut random)).filter(|file| random.usize(..3) == 0 && is_direct(file)),
            };
            call.send(&scratch, "PreToolUse");
            open.push(call);
            while !open.is_empty() {
                if open.iter().any(|call| call.file.is_none()) {
                    scratch.bash(&command(&mut random, seed));
                }
                if number + 1 < CALLS && random.bool() {
                    break;
                }
                let call = open.swap_remove(random.usize(..open.len()));
                if let Some(file) = call.file.as_ref().filter(|file| is_direct(file)) {
                    scratch.bash(&format!("mkdir -p $(dirname {file}); echo {} > {file}", call.number));
                }
                call.send(&scratch, "PostToolUse");
            }
        }
        let after = scratch.snapshot();
        scratch.rollback(&["--since", "1h", "--include-unsure"]).ok();
        scratch.snapshot().assert_is(&before);
        scratch.guard(&["redo", "--yes"]).ok();
        scratch.snapshot().assert_is(&after);
    }
}
