//! Operations that overlapped are undone in the order of their changes, whichever began first.

use crate::common::{Scratch, wait_until};

/// Starts `job` in the background, runs `meanwhile` as another operation when the job reaches `pause`, and
/// lets the job finish.
fn overlap(scratch: &Scratch, job: &str, meanwhile: &str) {
    overlap_after(scratch, ":", job, meanwhile);
}

/// Runs a command that does `first` and starts `job` in the background. When the job calls `pause`, runs `meanwhile` as
/// another operation, and then lets the job finish.
fn overlap_after(scratch: &Scratch, first: &str, job: &str, meanwhile: &str) {
    scratch.user("mkfifo ../paused ../go");
    let pause = "pause() { echo > ../paused; read < ../go; }";
    scratch.agent(&format!("{first}; {pause}; ({job}) > /dev/null 2>&1 &"));
    scratch.user("read < ../paused");
    scratch.agent(meanwhile);
    scratch.user("echo > ../go");
    wait_until("the job ends", || !scratch.guard(&["log"]).stdout.contains("running"));
}

#[test]
fn each_path_gets_its_earliest_state() {
    for (job, meanwhile) in [
        ("pause; echo job > f", "rm f"),
        ("echo job > f; pause; echo job > g", "echo other > f; echo other > g"),
        ("exec 3>> f; echo one >&3; pause; echo two >&3", "echo other >> f"),
        ("chmod 700 f; exec 3>> f; pause", "echo other > f"),
        ("echo job > g; rm -r d; pause; echo job >> g", "echo other > d"),
        ("echo job > g; rm -r d; pause; echo job >> g", "mkdir d; echo other > d/file"),
        ("pause; echo job > made/file", "mkdir made"),
        ("mkdir made; pause; rm -r made", "mv f made/f"),
    ] {
        eprintln!("{job}, and meanwhile {meanwhile}");
        let scratch = Scratch::new("echo f > f; echo g > g; mkdir d; echo inside > d/file");
        let before = scratch.snapshot().without_times();
        overlap(&scratch, job, meanwhile);
        let after = scratch.snapshot().without_times();
        scratch.run("rollback --since 1h").ok();
        scratch.snapshot().without_times().assert_is(&before);
        scratch.run("redo").ok();
        scratch.snapshot().without_times().assert_is(&after);
    }
}

const FILES: &str = "seq 1000000 > big; echo a > a; echo b > b; mkdir d";
const OVERWRITE_MIDDLE: &str = "printf X | dd of=big bs=1 seek=3000000 conv=notrunc";

#[test]
fn what_an_earlier_state_replaces_anyway_is_not_missed() {
    for (job, meanwhile) in [
        ("exec 3>> big; echo a >&3; echo new > big; pause; echo b >&3", OVERWRITE_MIDDLE),
        ("exec 3>> big; echo a >&3; pause; echo b >&3", OVERWRITE_MIDDLE),
        ("exec 3<> big; pause; echo new >&3", "echo more >> big"),
        ("exec 3<> a; pause; echo new >&3", "mv b a"),
    ] {
        let scratch = Scratch::new(FILES);
        let before = scratch.snapshot();
        overlap(&scratch, job, meanwhile);
        assert_eq!(scratch.run("rollback --since 1h --json").ok().json()["complete"], true, "{job}");
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn what_two_commands_wrote_at_once_comes_back_exactly() {
    let rewrite = "exec 3>> big; echo a >&3; pause; echo new > big";
    for (job, meanwhile) in [
        (rewrite, "printf X 1<> big"),
        (rewrite, OVERWRITE_MIDDLE),
        ("exec 3> new; pause; mv a new", "echo more > new"),
    ] {
        let scratch = Scratch::new(FILES);
        let before = scratch.snapshot();
        overlap(&scratch, job, meanwhile);
        let after = scratch.snapshot();
        assert_eq!(scratch.run("rollback --since 1h --json").ok().json()["complete"], true, "{job}");
        scratch.snapshot().assert_is(&before);
        scratch.run("redo").ok();
        scratch.snapshot().assert_is(&after);
    }
}

#[test]
fn a_folder_gets_its_mode_back_after_it_has_come_back() {
    let scratch = Scratch::new(FILES);
    let before = scratch.snapshot();
    overlap_after(&scratch, "chmod 700 d", "pause; echo more >> a", "rmdir d");
    scratch.run("rollback --since 1h").ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn my_edit_to_a_file_that_both_wrote_is_still_a_conflict() {
    let scratch = Scratch::new("echo f > f");
    overlap(&scratch, "exec 3>> f; echo one >&3; pause; echo two >&3", "echo other >> f");
    scratch.user("echo mine >> f");
    scratch.refuses("rollback --since 1h").says("f was edited");
}

#[test]
fn operations_in_different_folders_keep_their_order_where_a_link_or_a_lock_joins_them() {
    for setup in ["ln top/a/file top/b/file", "echo b > top/b/file; chmod 500 top"] {
        let scratch = Scratch::new(&format!("mkdir -p top/a top/b; echo a > top/a/file; {setup}"));
        let before = scratch.snapshot();
        for (round, folder) in ["a", "b", "a", "b"].into_iter().enumerate() {
            scratch.agent(&format!("echo {round} > top/{folder}/file"));
        }
        scratch.run("rollback --since 1h").ok();
        scratch.snapshot().assert_is(&before);
    }
}
