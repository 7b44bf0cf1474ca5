//! Which operations, and which paths, a rollback takes.

use crate::common::Scratch;
use crate::common::terminal::Terminal;
use crate::{BIG_TREE, TREE};

#[test]
fn repeating_it_walks_back_past_what_changed_nothing() {
    let scratch = Scratch::new(TREE);
    let mut trees = Vec::new();
    for command in ["echo 1 > top", "mv src code", "rm -r code top"] {
        trees.push(scratch.snapshot());
        scratch.exec(command).ok();
        scratch.exec("ls").ok();
    }
    for tree in trees.iter().rev() {
        scratch.rollback(&[]).ok();
        scratch.snapshot().assert_is(tree);
    }
    scratch.rollback(&[]).exits(1).says("nothing to roll back");
}

#[test]
fn an_older_operation_goes_by_id_if_nothing_builds_on_it() {
    let scratch = Scratch::new(TREE);
    let [deletion, edit, _] =
        ["rm -r docs", "echo 1 > top", "echo 22 > top"].map(|command| scratch.operation(command));
    scratch.rollback(&[&edit]).exits(1).says("top was edited");
    scratch.rollback(&[&deletion[..4]]).ok();
    assert_eq!((scratch.read("docs/n"), scratch.read("top")), ("note\n".into(), "22\n".into()));
    scratch.rollback(&[&deletion]).exits(1).says("already rolled back");
    scratch.redo().ok();
    scratch.rollback(&[&deletion]).ok();
    assert!(scratch.has("docs/n"));
    scratch.rollback(&["zzzzzz"]).exits(125).says("no operation has the id zzzzzz").says("hint:");
}

#[test]
fn several_operations_go_all_or_not_at_all() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    for command in ["echo 1 > top", "mv src code; echo 2 > code/a", "rm -r code"] {
        scratch.exec(command).ok();
    }
    scratch.bash("cp -p top ../top; echo mine > top").ok();
    let edited = scratch.snapshot();
    scratch.rollback(&["--last", "3"]).exits(1);
    scratch.snapshot().assert_is(&edited);
    scratch.bash("cp -p ../top top").ok();
    scratch.rollback(&["--since", "10m"]).ok().says("3 operations");
    scratch.snapshot().assert_is(&before);
}

#[test]
fn other_workspaces_are_left_alone() {
    let scratch = Scratch::new("echo a > a; mkdir ../other; echo b > ../other/b; echo c > c");
    scratch
        .bash("guard exec --yes 'rm a'; cd ../other; guard exec --yes 'rm ../ws/c'; guard exec --yes 'rm b'")
        .ok();
    scratch.rollback(&["--last", "9"]).ok();
    assert!(scratch.has("a") && scratch.has("c") && !scratch.has("../other/b"));
}

#[test]
fn a_path_comes_back_alone_and_the_rest_later() {
    for (setup, command, path, left_out) in [
        (TREE, "rm -r src; echo x > top; touch new", "src/lib/c", "src/a"),
        (TREE, "sed -i s/o/0/ src/a; mv docs papers; rm top", "src/a", "top"),
        (BIG_TREE, "rm -rf big", "big/sub/f", "big/1"),
        ("echo a > a; ln a b", "rm a b", "a", "b"),
    ] {
        let scratch = Scratch::new(setup);
        let (before, content) = (scratch.snapshot(), scratch.read(path));
        scratch.exec(command).ok();
        scratch.rollback(&["--path", path]).ok().says("part of");
        assert!(scratch.read(path) == content && !scratch.has(left_out), "{command}");
        scratch.rollback(&[]).ok();
        scratch.snapshot().assert_is(&before);
        scratch.rollback(&[]).exits(1);
    }
}

#[test]
fn it_shows_what_it_will_do_and_asks() {
    let scratch = Scratch::new(TREE);
    scratch.exec("rm top").ok();
    let plan = scratch.guard(&["rollback", "--dry-run", "--json"]).ok().json();
    assert_eq!(plan["changes"][0]["kind"], "create");
    scratch.guard_with_input(&["rollback"], b"y\n").exits(126).says("top");
    assert_eq!(
        Terminal::start(&scratch, &["guard", "rollback"]).expect("top").expect("[y/N").send("\n").wait(),
        126
    );
    assert!(!scratch.has("top"));
    assert_eq!(Terminal::start(&scratch, &["guard", "rollback"]).expect("[y/N").send("y\n").wait(), 0);
    assert!(scratch.has("top"));
}

#[test]
fn it_works_from_inside_the_folder_that_was_deleted() {
    let scratch = Scratch::new(TREE);
    scratch.bash("cd src; guard exec --yes 'rm -r ../src'; guard rollback --yes").ok();
    assert_eq!(scratch.read("src/lib/c"), "deep\n");
}

#[test]
fn a_new_folder_that_replaced_one_with_the_same_names_goes_back() {
    for capture in ["auto", "snapshot"] {
        let scratch = Scratch::new("mkdir -p site/css; echo old > site/css/a; echo old > site/index");
        let before = scratch.snapshot();
        for command in ["mkdir -p new/css; echo new | tee new/css/b new/index", "rm -r site; mv new site"] {
            scratch.guard(&["exec", "--yes", "--capture", capture, command]).ok();
        }
        let after = scratch.snapshot();
        scratch.rollback(&["--last", "2"]).ok();
        scratch.snapshot().assert_is(&before);
        scratch.guard(&["redo", "--yes"]).ok();
        scratch.snapshot().assert_is(&after);
    }
}
