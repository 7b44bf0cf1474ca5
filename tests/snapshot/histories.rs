//! Random histories under snapshot capture. `GUARD_SEEDS=100..2000` runs more of them.

use fastrand::Rng;

use crate::common::{Scratch, seeds};

const START: &str = "mkdir -p a/a a/b b/c; for f in c a/c a/a/a a/b/c b/a; do echo $f > $f; done
    seq 60000 > b/b; ln c b/c/a; ln -s ../c a/a/b; mkfifo a/a/c.fifo
    find . -exec touch -h -d '2020-02-02 02:02:02.5' {} +";
const ROUNDS: usize = 4;

/// So few names that commands collide, and that the disk hands the same inode numbers out again.
fn step(random: &mut Rng) -> String {
    let mut path = || {
        let names: Vec<&str> = (0..random.usize(1..=3)).map(|_| ["a", "b", "c"][random.usize(..3)]).collect();
        names.join("/")
    };
    let (one, other, text) = (path(), path(), random.u32(..));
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
    // What the user does first must stay, though an earlier snapshot does not have it.
    scratch.snap("true").ok();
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

/// The calls of two agents begin and end in any order.
#[test]
fn of_calls_that_overlap_roll_back_exactly() {
    for seed in seeds() {
        let (mut random, scratch) = (Rng::with_seed(seed + 3_000_000), Scratch::new(START));
        let hook = |name: &str, call: usize| {
            eprintln!("seed {seed}: {name} of {call}");
            scratch.event(["s1", "s2"][call % 2], name, Some((&call.to_string(), "./tool")));
        };
        scratch.snap("true").ok();
        scratch.bash(&command(&mut random, seed));
        let (before, mut open) = (scratch.snapshot(), Vec::new());
        for call in 0..8 {
            hook("PreToolUse", call);
            open.push(call);
            while !open.is_empty() && (call == 7 || random.bool()) {
                scratch.bash(&command(&mut random, seed));
                hook("PostToolUse", open.swap_remove(random.usize(..open.len())));
            }
            if !open.is_empty() {
                scratch.bash(&command(&mut random, seed));
            }
        }
        let after = scratch.snapshot();
        scratch.rollback(&["--since", "1h"]).ok();
        scratch.snapshot().assert_is(&before);
        scratch.guard(&["redo", "--yes"]).ok();
        scratch.snapshot().assert_is(&after);
    }
}
