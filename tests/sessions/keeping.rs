//! The store's limits keep the newest sessions whole, and identical content is stored once.

use crate::common::{Scratch, run, wait_until};
use crate::puppet::Puppet;

fn limited_to(size: &str, setup: &str) -> Scratch {
    Scratch::new(&format!(
        "mkdir ../store; printf '[store]\\nmax_size = \"{size}\"' > ../store/config.toml; {setup}"
    ))
}

fn megabytes_in_store(scratch: &Scratch) -> u64 {
    scratch.bash("du -sm ../store | cut -f1").ok().stdout.trim().parse().unwrap()
}

#[test]
fn nothing_expires_that_cannot_bring_the_store_under_its_limit() {
    let scratch = limited_to("2MB", "echo essay > essay; head -c 3M /dev/urandom > film");
    let small = run(&scratch, "rm essay");
    run(&scratch, "rm film");
    scratch.guard(&["gc"]).ok();
    scratch.guard(&["rollback", &small, "--yes"]).ok();
    assert_eq!(scratch.read("essay"), "essay\n");
}

#[test]
#[ignore = "needs python3"]
fn a_session_keeps_all_it_deleted_while_it_runs_and_while_it_is_the_newest() {
    let scratch = limited_to("2MB", "for f in a b c; do head -c 2M /dev/urandom > $f; done");
    let before = scratch.snapshot();
    let mut agent = Puppet::start(&scratch);
    agent.runs("rm a").runs("rm b");
    scratch.guard(&["gc"]).ok();
    agent.runs("rm c");
    agent.ends();
    scratch.guard(&["gc"]).ok();
    scratch.session_rolls_back_to(&before);
}

#[test]
fn a_workspace_below_a_folder_called_build_is_work() {
    let mut scratch = limited_to("2MB", "mkdir -p build/app/dist; git init -q build/app");
    scratch.workspace.push("build/app");
    scratch.bash("for f in source dist/bundle; do head -c 1200K /dev/urandom > $f; done").ok();
    let [source, _] = ["rm source", "rm dist/bundle"].map(|it| run(&scratch, it));
    scratch.guard(&["gc"]).ok();
    scratch.guard(&["rollback", &source, "--yes"]).ok();
    assert!(scratch.has("source"));
}

#[test]
fn identical_versions_of_a_big_file_are_stored_once() {
    for replace in ["cp master copy", "cp master draft; mv draft copy", "rm copy; cp master copy"] {
        let scratch = Scratch::new("head -c 3M /dev/urandom > master; cp master copy");
        (0..6).for_each(|_| drop(run(&scratch, replace)));
        wait_until("the store holds one version", || megabytes_in_store(&scratch) < 6);
        scratch.bash("guard verify && guard rollback --last 6 --yes && cmp master copy").ok();
    }
}

#[test]
fn a_file_that_is_appended_to_and_undone_is_stored_once() {
    let scratch = Scratch::new("head -c 6M /dev/urandom > log");
    let before = scratch.snapshot();
    (0..5).for_each(|_| drop(run(&scratch, "echo line >> log")));
    let after = scratch.snapshot();
    scratch.guard(&["rollback", "--last", "5", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
    assert!(megabytes_in_store(&scratch) < 9);
    scratch.guard(&["redo", "--yes"]).ok();
    scratch.snapshot().assert_is(&after);
}

#[test]
fn a_database_that_is_only_read_is_stored_once() {
    let scratch = Scratch::new("head -c 5M /dev/urandom > db");
    scratch.bash("for n in 1 2 3; do guard exec --yes ': <> db'; done").ok();
    assert!(megabytes_in_store(&scratch) < 7);
}

#[test]
fn emptying_the_trash_leaves_nothing_of_what_was_written() {
    let scratch = Scratch::new("echo hunter2 > ../secret");
    run(&scratch, "cp ../secret key");
    run(&scratch, "echo blank > key");
    scratch.bash("grep -rq hunter2 ../store/content").ok();
    scratch.guard(&["trash", "empty", "--yes"]).ok();
    scratch.bash("grep -rl hunter2 ../store").exits(1);
}
