//! A rollback keeps what other processes wrote, during the command or after it.

use crate::common::{Scratch, wait_until};
use crate::{BIG_TREE, TREE};

#[test]
fn a_later_change_is_refused_then_forced_then_brought_back() {
    for (command, later, named) in [
        ("echo x > top; rm -r docs", "echo mine >> top", "top was edited"),
        ("echo x > top", "cp -p top ../t; echo y > top; touch -r ../t top", "top was edited"),
        ("echo x > new", "chmod 600 new", "new had its mode"),
        ("rm top", "echo mine > top", "top was created"),
        ("rm -r src", "mkdir src; echo mine > src/a", "src/a was created"),
        ("mv top moved", "echo mine >> moved", "moved was edited"),
        ("echo x > top", "rm top", "top was moved or deleted"),
        ("rm src/lib/c", "rm -r src", "src was moved or deleted"),
        ("rm src/a", "mv src real; ln -s real src", "src was"),
    ] {
        let scratch = Scratch::new(TREE);
        scratch.exec(command).ok();
        scratch.bash(later).ok();
        let edited = scratch.snapshot();
        scratch.rollback(&[]).exits(1).says(named).says("--force");
        scratch.snapshot().assert_is(&edited);
        scratch.rollback(&["--force"]).ok();
        assert_ne!(scratch.snapshot(), edited);
        scratch.redo().ok();
        scratch.snapshot().assert_is(&edited);
    }
}

#[test]
fn what_others_add_to_a_new_folder_stays() {
    let scratch = Scratch::new(TREE);
    scratch.exec("mkdir -p out/a out/b; touch out/a/made out/b/made; rm top").ok();
    scratch.bash("echo mine > out/a/mine; echo mine > src/mine; rm out/b/made").ok();
    scratch.rollback(&[]).ok().says("kept");
    scratch.bash("find out top src/mine | sort | xargs").ok().prints("out out/a out/a/mine src/mine top");
}

/// Runs `first`, lets another process do `meanwhile`, then runs `then` in the same command.
fn interleave(scratch: &Scratch, first: &str, meanwhile: &str, then: &str) {
    scratch.bash("mkfifo ../go").ok();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            scratch
                .guard(&["exec", "--yes", "--timeout", "90", &format!("{first}; read < ../go; {then}")])
                .ok()
        });
        // The supervisor logs the new state of the changed files once the command has been idle for a moment.
        let observed = || scratch.bash("grep -qE '\"(seen|found)\"' $GUARD_HOME/ops/*.wal").code == 0;
        wait_until("the first part is observed", observed);
        scratch.bash(&format!("{meanwhile}; echo > ../go")).ok();
    });
}

#[test]
fn a_write_by_another_process_during_the_command_stays() {
    let scratch = Scratch::new(TREE);
    interleave(&scratch, "rm src/a", "echo theirs > src/b; echo theirs > src/new", "rm top");
    scratch.rollback(&[]).ok();
    scratch.bash("cat src/a src/b src/new top | xargs").ok().prints("one theirs theirs top");
}

#[test]
fn such_a_write_to_the_same_file_is_a_conflict() {
    let scratch = Scratch::new(TREE);
    interleave(&scratch, "echo ours > top", "echo theirs too > top", "true");
    scratch.rollback(&[]).exits(1).says("top was edited");
}

#[test]
fn and_is_saved_if_the_command_then_overwrites_it() {
    let scratch = Scratch::new(TREE);
    interleave(&scratch, "echo ours > top", "echo theirs too > top", "echo again > top");
    scratch.rollback(&[]).ok();
    assert_eq!(scratch.read("top"), "theirs too\n");
    scratch.rollback(&["--force"]).ok();
    assert_eq!(scratch.read("top"), "top\n");
}

#[test]
fn an_edit_inside_a_restored_tree_stops_the_redo() {
    let scratch = Scratch::new(BIG_TREE);
    scratch.exec("rm -rf big").ok();
    scratch.rollback(&[]).ok();
    scratch.bash("echo mine > big/sub/f").ok();
    scratch.redo().exits(1).says("big/sub/f was edited");
}

#[test]
fn a_log_that_was_rewritten_is_never_cut_to_its_old_length() {
    let scratch = Scratch::new("seq 90000 > log");
    scratch.exec("echo more >> log").ok();
    scratch.bash("seq 5 99000 > log; cp log ../expected").ok();
    scratch.rollback(&[]).exits(1);
    scratch.bash("cmp log ../expected && guard rollback --yes --force && seq 90000 | cmp - log").ok();
    scratch.bash("guard redo --yes && cmp log ../expected").ok();
}
