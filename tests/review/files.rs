//! Changes to whole files and folders, as snapshots and the supervisor record them.

use crate::common::{GUARD, Scratch, finish};
use crate::{repository, turn};

const TREE: &str = "mkdir -p src/lib; seq 9 > src/a; echo c > src/lib/c; printf 'x\\0y' > data; echo t > top; ln -s top link";

/// Runs a command of an agent under the best capture that the system has.
fn guarded(scratch: &Scratch, command: &str) {
    finish(scratch.detached(GUARD).env("CLAUDE_CODE_SESSION_ID", "s1").args(["exec", "--yes", command]), b"")
        .ok();
}

fn listing(scratch: &Scratch) -> String {
    scratch.bash("find . -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs cksum").ok().stdout
}

#[test]
fn every_kind_of_change_is_listed_undone_and_redone() {
    let cases: [(&[&str], &str); 10] = [
        (&["rm -r src"], "deleted src/a, deleted src/lib/c"),
        (&["mkdir -p new/deep; echo n > new/deep/n"], "created new/deep/n"),
        (&["mv top moved", "echo more >> moved"], "moved moved"),
        (&["mv src lib", "echo more >> lib/a"], "moved lib/a, moved lib/lib/c"),
        (&["mv top src/a"], "modified src/a, deleted top"),
        (&["chmod +x top"], "modified top"),
        (&["printf 'z\\0' > data", "printf more >> data"], "modified data"),
        (&["rm data link"], "deleted data, deleted link"),
        (&["ln -sf data link; touch empty"], "created empty, modified link"),
        (
            &["echo x > scratch; echo x >> top", "rm scratch top; mkdir top; echo in > top/in"],
            "deleted top, created top/in",
        ),
    ];
    for (commands, pending) in cases {
        for has_only_hooks in [true, false] {
            eprintln!("{commands:?}, with only hooks: {has_only_hooks}");
            let scratch = Scratch::new(TREE);
            let before = listing(&scratch);
            for command in commands {
                if has_only_hooks { drop(turn(&scratch, command)) } else { guarded(&scratch, command) }
            }
            let after = listing(&scratch);
            assert_eq!(scratch.pending(), pending);
            scratch.undo_pending(&[]).ok();
            assert_eq!((listing(&scratch), scratch.pending()), (before, "".into()));
            scratch.guard(&["redo", "--yes"]).ok();
            assert_eq!((listing(&scratch), scratch.pending()), (after, pending.into()));
            scratch.guard(&["keep"]).ok();
            assert_eq!(scratch.pending(), "");
            scratch.guard(&["verify"]).ok();
        }
    }
}

#[test]
fn the_users_commands_and_build_output_are_not_pending() {
    let scratch = repository();
    scratch.exec("echo mine > b").ok();
    turn(&scratch, "mkdir node_modules; echo x > node_modules/x; touch a; git branch other");
    assert_eq!(scratch.pending(), "");
}

#[test]
fn the_users_lines_in_a_new_file_and_the_users_rename_stay() {
    let scratch = repository();
    turn(&scratch, "echo new > c; sed -i s/2/two/ a");
    scratch.bash("echo mine >> c; mv a renamed").ok();
    turn(&scratch, "./script || true");
    scratch.undo_pending(&[]).ok();
    assert_eq!(["c", "renamed"].map(|it| scratch.words(it)), ["mine", "1 2 3 4 5 6 7 8 9"]);
}

#[test]
fn a_binary_file_that_the_user_changed_again_is_a_conflict() {
    let scratch = Scratch::new(TREE);
    turn(&scratch, "printf 'agent\\0' > data");
    scratch.bash("printf 'mine\\0' > data").ok();
    scratch.undo_pending(&[]).exits(1).says("data was changed again");
    assert_eq!(scratch.read("data"), "mine\0");
}

#[test]
fn what_was_kept_stays_kept_when_the_workspace_is_renamed_or_the_record_is_damaged() {
    let scratch = repository();
    turn(&scratch, "echo one > a; echo one > b");
    scratch.guard(&["keep", "a"]).ok();
    let listed = scratch.bash("mv ../ws ../new; cd ../new; guard review; mv ../new ../ws").ok().stdout;
    assert!(listed.contains("1 file to review") && listed.contains(" b "), "{listed}");
    scratch.bash("sed -i s/order/xxxxx/ ../store/ops/*.reviewed").ok();
    assert_eq!(scratch.pending(), "");
}

#[test]
fn a_path_with_nothing_pending_is_an_error_that_changes_nothing() {
    let scratch = repository();
    turn(&scratch, "echo one > a");
    assert_ne!(scratch.guard(&["keep", "a", "b"]).says("nothing is pending in b").code, 0);
    assert_eq!(scratch.pending(), "modified a");
}

#[cfg(target_os = "linux")]
#[test]
fn a_guarded_command_cannot_keep_its_own_work() {
    let scratch = repository();
    turn(&scratch, "echo one > a");
    scratch.exec("guard keep").says("may not keep");
    assert_eq!(scratch.pending(), "modified a");
}
