//! A change that has been committed is no longer pending review.

use crate::common::Scratch;
use crate::{repository, turn};

#[test]
fn an_undo_takes_nothing_that_was_kept_or_committed() {
    let scratch = repository();
    turn(&scratch, "echo one > a; echo one > b; echo one > c");
    scratch.bash("echo mine > notes").ok();
    assert_eq!(scratch.pending(), "modified a, modified b, created c");
    assert_eq!(scratch.guard(&["status", "--json"]).ok().json()["pending"], 3);
    scratch.bash("guard keep a && git commit -qm second b").ok();
    assert_eq!(scratch.pending(), "created c");
    turn(&scratch, "echo two >> a; echo b > b");
    scratch.undo_pending(&[]).ok();
    assert_eq!(["a", "b", "notes"].map(|it| scratch.words(it)), ["one", "one", "mine"]);
    assert!(!scratch.has("c"));
    scratch.undo_pending(&[]).exits(1).says("nothing is pending");
}

#[test]
fn a_commit_of_some_hunks_leaves_the_others_pending() {
    let scratch = repository();
    turn(&scratch, "sed -i 's/2/two/; s/8/eight/' a");
    scratch.bash("sed -i s/5/mine/ a; printf 's\\ny\\nn\\nn\\n' | git add -p; git commit -qm part").ok();
    scratch.undo_pending(&[]).ok();
    assert_eq!(scratch.words("a"), "1 two 3 4 mine 6 7 8 9");
}

#[test]
fn a_commit_takes_the_users_rewriting_and_other_line_endings() {
    let scratch = repository();
    turn(&scratch, "sed -i s/2/two/ a; printf 'c\\r\\n' > c; rm b");
    scratch
        .bash("sed -i s/two/mine/ a; git -c core.autocrlf=true add -A; git commit -qm all; echo more >> a")
        .ok();
    assert_eq!(scratch.pending(), "");
}

#[test]
fn lost_work_that_git_never_had_stays_pending() {
    let scratch = repository();
    scratch.bash("echo draft > untracked; echo mine >> a").ok();
    turn(&scratch, "rm untracked; git checkout -q a");
    scratch.bash("echo other > b; git commit -qm unrelated b").ok();
    assert_eq!(scratch.pending(), "modified a, deleted untracked");
    scratch.undo_pending(&[]).ok();
    assert_eq!(["a", "untracked"].map(|it| scratch.words(it)), ["1 2 3 4 5 6 7 8 9 mine", "draft"]);
}

#[test]
fn the_agents_own_commit_counts_also_as_the_first_one_and_with_no_reflog() {
    for setup in ["git init -q", "git init -q; git config core.logAllRefUpdates false"] {
        let scratch = Scratch::new(setup);
        turn(&scratch, "echo a > a; echo b > b");
        assert_eq!(scratch.pending(), "created a, created b");
        turn(&scratch, "git add a; git commit -qm first");
        assert_eq!(scratch.pending(), "created b");
    }
}
