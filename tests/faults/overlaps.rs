//! Two guards, which know nothing of each other, at work on one file.

use crate::common::Scratch;

const START: &str = "mkdir d; seq 1000000 > big; echo a > a; echo b > b; mkfifo ../ready ../go";

/// Runs `inner` while `outer` is at the word `waits`.
fn overlap(scratch: &Scratch, outer: &str, inner: &str) {
    let outer = outer.replace("waits", "echo > ../ready; read < ../go");
    let script = format!(
        "set -e
        GUARD_LOG=$PWD/../debug.log guard exec --yes '{outer}' & read < ../ready
        guard exec --yes '{inner}'; echo > ../go; wait"
    );
    scratch.bash(&script).ok();
}

fn rolls_back(outer: &str, inner: &str) {
    let scratch = Scratch::new(START);
    let before = scratch.snapshot();
    overlap(&scratch, outer, inner);
    let report = scratch.guard(&["rollback", "--since", "1h", "--yes", "--json"]).json();
    assert_eq!(report["complete"], true, "{outer}: {report}");
    scratch.snapshot().assert_is(&before);
}

fn is_owned_up_to(outer: &str, inner: &str, words: &str) {
    let scratch = Scratch::new(START);
    overlap(&scratch, outer, inner);
    let after = scratch.snapshot().without_folder_times();
    let done = scratch.guard(&["rollback", "--since", "1h", "--yes", "--force", "--json"]).says(words);
    assert_eq!(done.json()["complete"], false, "{outer}");
    scratch.guard(&["redo", "--yes"]).ok();
    scratch.snapshot().without_folder_times().assert_is(&after);
}

fn overwrite_at(offset: u32) -> String {
    format!("printf X | dd of=big bs=1 seek={offset} conv=notrunc")
}

#[test]
fn an_overwrite_between_an_append_and_a_rewrite_is_owned_up_to() {
    let outer = "exec 3>> big; echo a >&3; waits; echo new > big";
    is_owned_up_to(outer, &overwrite_at(0), "another program overwrote it after an append");
    is_owned_up_to(outer, &overwrite_at(3_000_000), "changed big at once");
}

#[test]
fn an_overwrite_after_a_rewrite_or_between_appends_rolls_back() {
    rolls_back("exec 3>> big; echo a >&3; echo new > big; waits; echo b >&3", &overwrite_at(3_000_000));
    rolls_back("exec 3>> big; echo a >&3; waits; echo b >&3", &overwrite_at(3_000_000));
}

#[test]
fn a_write_to_a_held_file_after_another_appended_to_it_or_replaced_it_rolls_back() {
    rolls_back("exec 3<> big; waits; echo new >&3", "echo more >> big");
    rolls_back("exec 3<> a; waits; echo new >&3", "mv b a");
}

#[test]
fn a_folder_gets_its_mode_back_after_it_has_come_back() {
    let is_observed = "until grep -q \"observed .*/d$\" ../debug.log; do sleep 0.02; done";
    rolls_back(&format!("chmod 700 d; {is_observed}; waits; echo more >> a"), "rmdir d");
}

#[test]
fn a_move_back_that_takes_another_file_is_owned_up_to() {
    is_owned_up_to("exec 3> new; waits; mv a new", "echo more > new", "changed a at once");
}
