//! A damaged store: `verify` finds the fault, and the rest stays usable.

use std::fs;

use serde_json::Value;

use crate::common::{Scratch, tree};
use crate::{gc, run};

fn scratch() -> Scratch {
    Scratch::new("for f in a b c other; do echo old $f > $f; done")
}

/// Returns the kind of each fault that `verify` reports.
#[track_caller]
fn faults(scratch: &Scratch) -> Vec<String> {
    let report = scratch.guard(&["verify", "--json"]).exits(1).json();
    let kind = |fault: &Value| fault["kind"].as_str().unwrap().to_owned();
    report["faults"].as_array().unwrap().iter().map(kind).collect()
}

/// Finds the file in the trash that holds `text`, and runs the script `harm` with that file's path in `$f`.
fn harm_saved(scratch: &Scratch, id: &str, text: &str, harm: &str) {
    scratch.bash(&format!("f=$(grep -rl '{text}' ../store/trash/{id}) && {harm}")).ok();
}

#[test]
fn a_sound_store_has_no_faults_whatever_was_rolled_back() {
    let scratch = scratch();
    scratch.guard(&["verify"]).ok().prints("checked 0 operations and 0 saved files: no faults");
    run(&scratch, "rm a b; echo new > c");
    scratch.guard(&["verify"]).ok().prints("checked 1 operation and 3 saved files: no faults");
    for undo in ["rollback --path a", "rollback", "redo", "rollback --path b"] {
        scratch.bash(&format!("guard {undo} --yes && guard verify")).ok().prints("no faults");
    }
}

#[test]
fn a_partial_rollback_excuses_only_what_it_took() {
    let scratch = scratch();
    let id = run(&scratch, "rm a b");
    scratch.guard(&["rollback", "--path", "a", "--yes"]).ok();
    harm_saved(&scratch, &id, "old b", "rm $f");
    assert_eq!(faults(&scratch), ["missing"]);
}

#[test]
fn a_stump_after_the_journal_costs_nothing() {
    let scratch = scratch();
    let before = scratch.snapshot();
    let id = run(&scratch, "rm a; echo new > b");
    scratch.bash(&format!("printf '1234abcd [{{\"node\\0\\0\\0' >> ../store/ops/{id}.journal")).ok();
    scratch.guard(&["verify"]).ok();
    scratch.guard(&["rollback", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_journal_that_lost_its_tail_rolls_back_what_is_left_and_says_so() {
    for cut in ["truncate -s -9", "sed -i '$d'"] {
        let scratch = Scratch::new("for f in {1..200}; do echo old $f > $f; done");
        let id = run(&scratch, "for f in *; do rm $f; done");
        scratch.bash(&format!("guard verify && {cut} ../store/ops/{id}.journal")).ok();
        assert_eq!(faults(&scratch), ["torn_journal"]);
        let done = scratch.guard(&["rollback", "--yes", "--json"]).says("cut off");
        assert_eq!(done.json()["status"], "incomplete");
        // The journal's one intact line holds 128 changes, so 128 files are back. The other 72 are still in the trash.
        scratch.bash(&format!("ls | wc -l; ls ../store/trash/{id} | wc -l")).prints("128\n72\n");
    }
}

#[test]
fn a_damaged_record_spoils_only_its_own_operation() {
    for (harm, fault) in [
        ("sed -i 1s/changes/chances/ $op.journal", "damaged_journal"),
        ("rm $op.journal", "damaged_journal"),
        ("sed -i 1s/exec/oops/ $op", "damaged_head"),
        (": > $op", "damaged_head"),
        ("rm $op", "orphaned"),
    ] {
        let scratch = scratch();
        let (older, id) = (run(&scratch, "rm other"), run(&scratch, "rm a"));
        run(&scratch, "rm b");
        scratch.bash(&format!("op=../store/ops/{id}; {harm}")).ok();
        assert_eq!(faults(&scratch), [fault], "{harm}");
        let untouched = scratch.snapshot();
        assert_ne!(scratch.guard(&["rollback", &id, "--yes"]).says("hint:").code, 0);
        scratch.snapshot().assert_is(&untouched);

        gc(&scratch, "").ok();
        harm_saved(&scratch, &id, "old a", "true");
        scratch.guard(&["rollback", "--yes"]).ok();
        scratch.guard(&["rollback", &older, "--yes"]).ok();
        assert!(scratch.has("b") && scratch.has("other"));
    }
}

#[test]
fn a_missing_or_altered_saved_file_is_named_and_the_rest_comes_back() {
    for (file, harm, fault) in [
        ("a", "rm $f", "missing"),
        ("a", "echo more >> $f", "altered"),
        ("b", "rm $pack", "missing"),
        ("b", "sed -i 's/old b/old X/' $pack", "altered"),
    ] {
        let scratch = scratch();
        let id = run(&scratch, "rm a c; echo new > b");
        harm_saved(&scratch, &id, "old a", &format!("pack=../store/content/0.pack && {harm}"));
        assert_eq!(faults(&scratch), [fault], "{harm}");
        scratch.guard(&["verify"]).exits(1).prints(&format!("{id}  {file}: its saved copy")).says("--force");

        let untouched = scratch.snapshot();
        scratch.guard(&["rollback", "--yes"]).exits(1).says(&format!("{file} cannot be restored"));
        scratch.snapshot().assert_is(&untouched);
        scratch.guard(&["rollback", "--yes", "--force"]).says(&format!("{file} cannot be restored"));
        assert_eq!(scratch.read("c"), "old c\n");
        assert_eq!(scratch.read("b"), if file == "b" { "new\n" } else { "old b\n" });
    }
}

#[test]
fn a_record_that_cannot_be_opened_does_not_stop_gc() {
    let scratch = scratch();
    let [shut, old, _] = ["rm a", "rm b", "rm c"].map(|command| run(&scratch, command));
    scratch.bash(&format!("cd ../store/ops; rm {shut}; mkdir {shut}")).ok();
    let report = gc(&scratch, "max_size = 1").exits(1).says(&shut).json();
    assert_eq!(report["expired"][0]["id"], old);
    harm_saved(&scratch, &shut, "old a", "true");
}

#[test]
fn gc_rebuilds_a_lost_index() {
    let scratch = scratch();
    let ids = ["rm a", "rm b", "rm c"].map(|command| run(&scratch, command));
    fs::remove_file(scratch.store.join("index")).unwrap();
    assert_eq!(faults(&scratch), ["unlisted"; 3]);
    gc(&scratch, "").ok();
    assert_eq!(scratch.read("../store/index"), ids.join("\n") + "\n");
    scratch.guard(&["verify"]).ok();
}

#[test]
fn the_helper_files_of_a_store_can_be_lost_or_garbled() {
    for harm in ["rm tally sizes reserve lock", "for f in tally sizes; do head -c 99 /dev/urandom > $f; done"]
    {
        let scratch = scratch();
        run(&scratch, "rm a");
        scratch.bash(&format!("cd ../store; {harm}")).ok();
        assert_eq!(gc(&scratch, "").ok().json()["left"]["files"], 1);
        run(&scratch, "rm b");
        scratch.guard(&["rollback", "--last", "2", "--yes"]).ok();
    }
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_alone() {
    let scratch = scratch();
    run(&scratch, "rm a");
    fs::write(scratch.store.join("format"), "guard store 4\n").unwrap();
    let before = tree::snapshot(&scratch.root);
    for args in [&["exec", "--yes", "rm b"][..], &["rollback", "--yes"], &["gc"], &["verify"]] {
        scratch
            .guard(args)
            .exits(125)
            .says("has format 4, and this guard reads only up to format 3")
            .says("upgrade");
    }
    tree::snapshot(&scratch.root).assert_is(&before);
}

#[test]
fn a_read_only_store_runs_nothing() {
    let scratch = scratch();
    run(&scratch, "rm a");
    scratch.bash("chmod -R a-w ../store").ok();
    let before = scratch.snapshot();
    let bound_by_modes = "$([ $UID = 0 ] && echo setpriv --bounding-set -dac_override)";
    for args in ["exec --yes 'rm b'", "exec --yes --capture static 'rm b'", "rollback --yes", "gc"] {
        let done = scratch.bash(&format!("{bound_by_modes} guard {args}"));
        done.exits(125).says("cannot write to the store").says("hint:");
    }
    scratch.bash(&format!("{bound_by_modes} guard verify")).ok();
    scratch.snapshot().assert_is(&before);
    scratch.bash("chmod -R u+w ../store; guard rollback --yes").ok();
    assert_eq!(scratch.read("a"), "old a\n");
}

#[test]
fn gc_keeps_a_chunk_whose_entry_in_the_index_is_damaged() {
    let scratch = Scratch::new("head -c 600K /dev/urandom > big");
    let before = scratch.snapshot();
    run(&scratch, "echo new > big");
    // The file's chunks are the first objects in the store.
    scratch
        .bash("guard verify && printf XXXX | dd of=../store/content/recent seek=20 bs=1 conv=notrunc")
        .ok();
    gc(&scratch, "").ok();
    scratch.guard(&["rollback", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
#[ignore = "needs faketime"]
fn a_large_file_is_saved_again_once_its_copy_is_known_to_be_damaged() {
    let scratch = Scratch::new("head -c 2M /dev/urandom | tee ../original > big");
    // guard reuses a file's saved copy only if the file has not been written for a minute, so `later` moves the clock
    // on.
    let script = "later() { NO_FAKE_STAT=1 faketime -f +2m guard \"$@\"; }
        later exec --yes ': <> big'; later checkpoint one
        printf XXXX | dd of=../store/content/0.pack seek=999 bs=1 conv=notrunc
        later verify && exit 1
        later exec --yes 'printf X 1<> big' && later rollback --yes && cmp big ../original";
    scratch.bash(script).ok();
}
