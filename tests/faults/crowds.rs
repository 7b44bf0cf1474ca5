//! Many guards at once, on a store that none of them finds ready.

use crate::common::Scratch;

fn all_at_once(scratch: &Scratch, command: &str) {
    let script = format!(
        "for n in $(seq 32); do guard exec --yes \"{command}\" & pids+=($!); done
        for pid in ${{pids[@]}}; do wait $pid || exit; done"
    );
    scratch.bash(&script).ok();
    scratch.guard(&["verify"]).ok().prints("checked 32 operations");
}

#[test]
fn thirty_two_guards_on_their_own_files_roll_back() {
    let scratch = Scratch::new("for n in $(seq 32); do mkdir d$n; echo same | tee a$n b$n d$n/f; done");
    let before = scratch.snapshot();
    all_at_once(&scratch, "echo $n > a$n; rm b$n; rm -rf d$n; echo $n > new$n");
    let after = scratch.snapshot();
    scratch.guard(&["rollback", "--last", "32", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
    scratch.guard(&["redo", "--yes"]).ok();
    scratch.snapshot().assert_is(&after);
}

#[test]
fn thirty_two_guards_on_one_log_roll_back() {
    // A small file is copied before an append, and of a large one only the length is kept.
    for lines in [3, 100_000] {
        let scratch = Scratch::new(&format!("seq {lines} > log; touch -d yesterday log"));
        let before = scratch.snapshot();
        all_at_once(&scratch, "echo guard $n >> log");
        assert_eq!(scratch.read("log").matches("guard").count(), 32);
        scratch.guard(&["rollback", "--last", "32", "--yes"]).ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn clean_ups_and_checks_do_not_disturb_commands_and_rollbacks() {
    let scratch = Scratch::new("mkdir -p tree/build; seq 999 | tee file tree/a tree/build/b");
    let before = scratch.snapshot();
    let script = "for n in $(seq 10); do
            guard exec --yes 'rm -rf tree; echo x > file' && guard rollback --yes || exit; done & work=$!
        while [ -n \"$(jobs -r)\" ]; do guard gc && guard verify || exit; done; wait $work";
    scratch.bash(script).ok();
    scratch.snapshot().assert_is(&before);
}
