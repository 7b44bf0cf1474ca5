//! guard names what a snapshot leaves out, and snapshots take little space.

use crate::ANYTHING;
use crate::TREE;
use crate::common::Scratch;

const BIG_BUILD: &str =
    "mkdir -p node_modules/pkg; echo js > node_modules/pkg/index.js; truncate -s 70M node_modules/blob";

fn bytes_in(scratch: &Scratch, folder: &str) -> u64 {
    scratch.bash(&format!("du -sb $GUARD_HOME/{folder} | cut -f1")).ok().stdout.trim().parse().unwrap()
}

#[test]
fn big_build_output_is_left_out_and_named() {
    let scratch = Scratch::new(&format!("{TREE}; {BIG_BUILD}; mkdir dist; echo small > dist/app"));
    scratch.snap(ANYTHING).ok().says("node_modules is big build output");
    assert_eq!(scratch.snap(ANYTHING).ok().stderr, "", "once is enough");

    scratch.snap("echo patched > node_modules/pkg/index.js").ok();
    scratch.rollback(&[]).ok();
    assert_eq!(scratch.read("node_modules/pkg/index.js"), "js\n", "a file that is named is saved");

    scratch.snap("rm -r node_modules dist top").ok().says("node_modules was deleted, and was not saved");
    scratch.guard(&["show"]).ok().prints("node_modules was deleted, and was not saved");
    scratch.rollback(&[]).says("node_modules was deleted, and was not saved");
    assert!(scratch.has("top") && scratch.has("dist/app") && !scratch.has("node_modules"));
}

#[test]
fn big_build_output_that_a_command_makes_is_undone() {
    for setup in [TREE.to_owned(), format!("{TREE}; mkdir node_modules; echo old > node_modules/old")] {
        let scratch = Scratch::new(&setup);
        let before = scratch.snapshot();
        scratch.snap(&format!("{BIG_BUILD}; rm -f node_modules/old")).ok();
        assert!(bytes_in(&scratch, "snapshots") < 1 << 20);
        scratch.rollback(&[]).ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn a_tracked_file_makes_a_build_folder_work() {
    let scratch = Scratch::new(&format!("git init -q; {BIG_BUILD}; git add node_modules/pkg"));
    scratch.snap("rm -r node_modules").ok();
    scratch.rollback(&[]).ok();
    assert_eq!(scratch.read("node_modules/pkg/index.js"), "js\n");
}

/// Whether or not the disk can clone, the file comes back or guard has said that it will not.
#[test]
fn a_huge_file_is_saved_if_named_and_else_never_lost_in_silence() {
    let scratch = Scratch::new(
        "echo start > huge; truncate -s 101M huge; echo x > small; echo 'rm moved small' > tidy",
    );
    scratch.snap("rm huge").ok();
    scratch.rollback(&[]).ok();
    scratch.bash("head -n 1 huge").ok().prints("start");

    scratch.snap("echo 'mv huge moved' | rev | rev | sh").ok();
    scratch.rollback(&[]).ok();
    scratch.bash("mv huge moved").ok();

    let said = scratch.snap("rev tidy | rev | sh").ok().stderr;
    scratch.rollback(&[]);
    assert!(scratch.has("small"));
    assert_ne!(scratch.has("moved"), said.contains("moved cannot be undone"), "{said}");
}

#[test]
fn home_gets_static_capture_and_is_told() {
    let mut scratch = Scratch::new("echo a > ~/a");
    scratch.workspace = scratch.home.clone();
    scratch.snap("rm a").ok().says("static capture").says("no snapshot of home");
    scratch.rollback(&[]).ok();
    assert_eq!(scratch.read("a"), "a\n");
    scratch.guard(&["run", "--capture", "snapshot", "--", "true"]).ok().says("cannot be undone");
}

#[test]
fn a_store_inside_the_workspace_is_no_part_of_it() {
    let mut scratch = Scratch::new(TREE);
    scratch.store = scratch.workspace.join("store");
    scratch.snap(ANYTHING).ok();
    assert_eq!(scratch.report("rm top")["changes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_changed_line_adds_little_and_old_content_does_not_pile_up() {
    let scratch = Scratch::new("for n in {1..2000}; do echo $n > f$n; done; seq 1000 > code");
    scratch.snap(ANYTHING).ok();
    let before = bytes_in(&scratch, "");
    scratch.snap("sed -i s/^500$/changed/ code; mv f1 g1").ok();
    assert!(bytes_in(&scratch, "") - before < 100_000);

    for round in 0..8 {
        scratch.bash(&format!("for n in {{1..20}}; do yes {round} | head -c 250000 > big$n; done")).ok();
        scratch.snap(ANYTHING).ok();
    }
    assert!(bytes_in(&scratch, "snapshots") < 25 << 20);
    let last = scratch.snapshot();
    scratch.snap("rm big* code").ok();
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&last);
}

#[test]
fn a_background_job_is_said_to_go_unrecorded() {
    let scratch = Scratch::new("mkfifo ../go");
    scratch.snap("cat ../go > /dev/null 2>&1 &").ok().says("background job");
    scratch.bash("echo > ../go").ok();
}
