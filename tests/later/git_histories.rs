//! Random git commands, guarded and not, with rollbacks between them. `GUARD_SEEDS=100..2000` runs more.

use fastrand::Rng;

use crate::common::{Scratch, seeds};
use crate::git::{LAYOUTS, STATE};

/// A script that prints the faults that git finds. A work tree that its repository no longer lists counts as a plain
/// folder.
const FAULTS: &str = "exec 2>&1
    git fsck --no-dangling --no-progress
    git log --all --reflog --raw > /dev/null; git stash list --stat > /dev/null
    git worktree list --porcelain | sed -n 's/^worktree //p' | while read -r tree; do
        if [ -e $tree/.git ]; then git -C $tree diff --cached > /dev/null; fi
    done";

fn step(random: &mut Rng) -> String {
    let branch = ["main", "x", "y", "x/z"][random.usize(..4)];
    let (file, text) = (["a", "b", "c"][random.usize(..3)], random.u32(..));
    // The linked work tree lies inside the workspace, where every capture sees it.
    match random.usize(..30) {
        0..=4 => format!("echo {text} > {file}; git add {file}; git commit -qm {text}"),
        5 | 6 => format!("echo {text} > {file}; git add {file}"),
        7 => format!("git commit -qm {text}"),
        8 => format!("git commit -q --amend -m {text}"),
        9 => format!("git branch {branch}"),
        10 => format!("git branch -D {branch}"),
        11 => format!("git branch -m {branch}"),
        12 | 13 => format!("git checkout -q {branch}"),
        14 => format!("git checkout -qB {branch}"),
        15 => "git checkout -q --detach".into(),
        16 => format!("git reset -q --{} HEAD~", ["hard", "soft", "mixed"][random.usize(..3)]),
        17 | 18 => format!("echo {text} > {file}; git stash -qu"),
        19 => format!("git stash {} -q", ["pop", "drop"][random.usize(..2)]),
        20 => format!("git tag -f {} t{file}", ["", "-am note"][random.usize(..2)]),
        21 => format!("git tag -d t{file}"),
        22 => format!("git {} {branch}", ["merge --no-edit", "rebase", "cherry-pick"][random.usize(..3)]),
        23 => "git pack-refs --all".into(),
        24 => "git gc -q".into(),
        25 => "git reflog expire --expire=now --all; git gc -q --prune=now".into(),
        26 => "git worktree add -q linked".into(),
        27 => format!("git -C linked commit -q --allow-empty -m {text}"),
        28 => "git worktree remove --force linked".into(),
        _ => "touch a; git status".into(),
    }
}

fn steps(random: &mut Rng) -> String {
    (0..random.usize(1..=3)).map(|_| step(random)).collect::<Vec<_>>().join("; ")
}

/// Runs a rollback or a redo, and returns whether it went ahead.
fn take_back(scratch: &Scratch, words: &str) -> bool {
    let faults = || scratch.bash(FAULTS).stdout;
    let (old_faults, state) = (faults(), scratch.bash(STATE).stdout);
    let (commits, tree) = (scratch.bash("git rev-list --all --reflog").stdout, scratch.snapshot());
    let done = scratch.run(words);
    eprintln!("guard {words}\n{}", done.stderr);
    assert!(done.code <= 1 || done.stderr.contains("already rolled back"));
    assert!(!done.stderr.contains("cannot restore"));
    if done.code != 0 {
        scratch.snapshot().assert_is(&tree);
        let names_files = [".git/", "git's objects", "git's logs"].iter().any(|it| done.stderr.contains(it));
        assert!(!names_files, "a refusal speaks of git's files");
    }
    let new_faults = faults();
    assert!(new_faults.lines().all(|line| old_faults.contains(line)), "{new_faults}\nafter {old_faults}");
    if done.code != 0 || words.contains("--keep-git") {
        assert_eq!(scratch.bash(STATE).stdout, state);
    }
    // Every commit is still whole, whether or not a ref has it.
    scratch.user(&format!("git rev-list --objects --quiet --stdin <<< '{}'", commits.trim()));
    done.code == 0
}

fn check(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let (layout, setup) = LAYOUTS[seed as usize % LAYOUTS.len()];
    // A snapshot covers the workspace alone, so the repository has to lie in it.
    let capture = if seed % 2 == 1 && !setup.contains("../") { "snapshot" } else { "auto" };
    eprintln!("=== seed {seed}, {layout}, {capture}");
    let scratch = Scratch::new(&format!("{setup}; echo linked >> $(git rev-parse --git-path info/exclude)"));
    let mut ids = Vec::new();
    for _ in 0..6 {
        let (command, state) = (steps(&mut random), scratch.bash(STATE).stdout);
        eprintln!("guarded: {command}");
        let report = scratch.guard(&["exec", "--yes", "--json", "--capture", capture, &command]).json();
        ids.push(report["id"].as_str().unwrap().to_owned());
        let changed = scratch.bash(STATE).stdout;
        if changed != state && random.usize(..4) == 0 {
            // With no other change in between, a rollback and a redo must each restore the repository exactly.
            assert!(take_back(&scratch, "rollback"));
            assert_eq!(scratch.bash(STATE).stdout, state);
            assert!(take_back(&scratch, "redo"));
            assert_eq!(scratch.bash(STATE).stdout, changed);
        }
        for _ in 0..random.usize(..3) {
            let command = steps(&mut random);
            eprintln!("unguarded: {command}");
            scratch.bash(&command);
            let id = format!("rollback {}", ids[random.usize(..ids.len())]);
            let verb = ["rollback", "rollback --last 3", &id, "redo"][random.usize(..4)];
            let flags = ["", "--force", "--force", "--keep-git --force", "--merge --skip-conflicts"];
            take_back(&scratch, &format!("{verb} {}", flags[random.usize(..flags.len())]));
        }
    }
}

#[test]
fn git_stays_sound() {
    seeds().for_each(check);
}

#[test]
fn a_ref_that_took_the_place_of_an_empty_folder_is_redone() {
    check(14);
}

#[test]
fn an_index_can_be_restored_again_after_a_forced_undo_and_a_forced_redo() {
    check(19);
}

#[test]
fn a_reflog_that_is_in_the_way_is_named_by_its_branch() {
    let scratch = Scratch::new(LAYOUTS[0].1);
    scratch.agent("git branch -m renamed");
    scratch.user("git branch main; git pack-refs --all");
    scratch.run("rollback").exits(1).says("the reflog of branch main was created after it ran");
}

#[test]
fn a_forced_undo_moves_a_renamed_branch_back_with_its_reflog() {
    let scratch = Scratch::new(LAYOUTS[0].1);
    let branches = || scratch.user("git for-each-ref refs/heads; git symbolic-ref HEAD");
    let before = branches();
    scratch.agent("git branch -m renamed; git commit -q --allow-empty -m later");
    scratch.user("git checkout -q --detach");
    assert!(take_back(&scratch, "rollback --force"));
    assert_eq!(branches(), before);
}
