//! A rollback restores exactly, or says what it did not.

use crate::common::Scratch;

/// Makes a folder with enough files that guard handles `rm -r` by moving it to the trash in one rename.
const BIG_TREE: &str =
    "mkdir -p big/sub; for n in {1..120}; do echo $n > big/$n; done; echo deep > big/sub/f";

#[test]
fn a_tree_that_was_altered_in_the_trash_is_not_passed_off_as_the_original() {
    for harm in ["echo changed > $(find $GUARD_HOME/trash -name f)", "rm $(find $GUARD_HOME/trash -name 77)"]
    {
        let scratch = Scratch::new(BIG_TREE);
        scratch.agent("rm -rf big");
        scratch.user(harm);
        scratch.refuses("rollback").says("has been altered");
        scratch.run("rollback --force").exits(1).says("cannot be restored").says("part of");
        assert_eq!(scratch.read("big/1"), "1\n");
    }
}

#[test]
fn a_write_in_the_instant_after_a_tree_went_to_the_trash_is_noticed() {
    for _ in 0..10 {
        let scratch = Scratch::new(BIG_TREE);
        scratch.user(
            "mkfifo ../gone; (read < ../gone; echo changed >> $(echo $GUARD_HOME/trash/*/*/1)) &
            guard exec --yes 'rm -rf big; echo > ../gone'; wait $!",
        );
        scratch.refuses("rollback").says("has been altered");
    }
}

#[test]
fn any_change_inside_a_restored_tree_stops_the_redo() {
    for later in ["echo mine > big/sub/new", "mv big/1 big/sub/1", "chmod 600 big/2", "echo mine >> big/3"] {
        let scratch = Scratch::new(BIG_TREE);
        scratch.agent("rm -rf big");
        scratch.run("rollback").ok();
        scratch.user(later);
        scratch.refuses("redo").says("cannot redo");
    }
}

#[test]
fn a_torn_journal_never_ends_in_a_plain_success() {
    let scratch = Scratch::new("touch {1..200}");
    let id = scratch.agent("rm *");
    scratch.user(&format!(
        "guard verify; cd $GUARD_HOME/ops; grep . {id}.journal | head -2 > cut; mv cut {id}.journal"
    ));
    let done = scratch.run("rollback --json").says("cut off").never_says(&format!("rolled back {id}"));
    assert_eq!((&done.json()["status"], &done.json()["complete"]), (&"incomplete".into(), &false.into()));
}

#[test]
fn content_that_is_gone_is_named_even_with_force() {
    let scratch = Scratch::new("seq 100000 > log; echo a > a");
    scratch.agent("echo x >> log; rm a");
    scratch.user("guard verify; : > log; rm $GUARD_HOME/content/*.pack");
    scratch.run("rollback --force").exits(1).says("cannot be restored: log").says("part of");
    assert_eq!(scratch.user("cat log a"), "a");
}

#[test]
fn an_empty_record_blocks_only_itself() {
    let scratch = Scratch::new("touch a b c");
    let ids = ["rm a", "rm b", "rm c"].map(|command| scratch.agent(command));
    scratch.user(&format!("cd $GUARD_HOME/ops; : > {0}; : > {0}.journal", ids[1]));
    scratch.run("rollback").ok();
    scratch.run("rollback").ok().says("skipped a newer operation");
    assert_eq!(scratch.user("ls | xargs"), "a c");
    scratch.run(&format!("rollback {}", ids[1])).exits(125).says("damaged");
}

#[test]
fn a_file_that_is_appended_to_again_and_again_is_stored_once() {
    let scratch = Scratch::new("head -c 8M /dev/urandom > log; cp log ../old");
    for _ in 0..5 {
        scratch.agent("echo x >> log");
    }
    scratch.user("cp log ../new");
    for (words, wanted) in [("rollback --last 5", "old"), ("redo", "new"), ("rollback --last 5", "old")] {
        scratch.run(words).ok();
        scratch.user(&format!("cmp log ../{wanted}"));
    }
    let kilobytes: u64 = scratch.user("du -sk $GUARD_HOME | cut -f1").parse().unwrap();
    assert!(kilobytes < 11 << 10, "{kilobytes} KB");
}

#[test]
fn another_project_at_the_same_path_gets_nothing() {
    let scratch = Scratch::new("git init -q; echo key > .env");
    let id = scratch.agent("rm .env");
    scratch.user("cd ..; mv ws moved; git init -q ws");
    scratch.refuses("rollback").says("nothing to roll back");
    scratch.refuses("undo").says("nothing to undo");
    // A rollback that names the operation's id restores the file in the project's new place.
    scratch.run(&format!("rollback {id}")).ok();
    assert_eq!(scratch.user("ls -A; cat ../moved/.env"), ".git\nkey");

    let id = scratch.agent("echo key > .env; git status");
    scratch.user("cd ..; mkdir -p far/away; mv ws far/away; git init -q ws; echo key > ws/.env");
    scratch.run(&format!("rollback {id}")).exits(125).says("another project");
    assert!(scratch.has(".env"));
}
