//! Operations that overlapped are undone in the order of their changes, whichever began first.

use crate::common::{Scratch, wait_until};

/// Starts `job` in the background, runs `meanwhile` as another operation when the job reaches `pause`, and
/// lets the job finish.
fn overlap(scratch: &Scratch, job: &str, meanwhile: &str) {
    scratch.user("mkfifo ../paused ../go");
    scratch.agent(&format!("pause() {{ echo > ../paused; read < ../go; }}; ({job}) > /dev/null 2>&1 &"));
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
        scratch.bash("GUARD_LOG=../log guard rollback --since 1h --yes").ok();
        scratch.snapshot().assert_is(&before);
        assert!(scratch.read("../log").contains("replaying on 1 threads"), "{setup}");
    }
}
