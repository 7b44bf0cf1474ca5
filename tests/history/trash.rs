//! `guard trash` lists, restores and deletes saved files.

use crate::PIECE_BY_PIECE;
use crate::common::terminal::Terminal;
use crate::common::{GUARD, Scratch, tree};

const TREE: &str =
    "mkdir -p tree/sub tree/void; echo one > tree/one; echo two > tree/sub/two; ln -s one tree/link
    chmod 750 tree/sub tree/one";

#[test]
fn lists_and_restores_a_tree_however_it_went() {
    for command in ["rm -rf tree", PIECE_BY_PIECE] {
        let scratch = Scratch::new(TREE);
        let (before, tree_before) = (scratch.snapshot(), tree::snapshot(&scratch.workspace.join("tree")));
        let id = scratch.did(command);
        let list = scratch.run("trash list").ok().prints(&id).prints("deleted  tree/  3 files, 11 B");
        assert_eq!(list.stdout.lines().count(), 1);
        scratch.run("trash list tree").ok().prints("tree/one").prints("tree/sub/");

        scratch.run("trash restore tree --to ../copy").ok();
        tree::snapshot(&scratch.root.join("copy")).assert_is(&tree_before);
        scratch.run("trash restore tree/sub/two").ok();
        assert!(scratch.read("tree/sub/two") == "two\n" && !scratch.has("tree/one"));
        scratch.run(&format!("rollback {id} --yes")).ok();
        scratch.snapshot().without_times().assert_is(&before.without_times());
        scratch.run("trash list").ok().says("holds nothing");
    }
}

#[test]
fn restores_the_rest_of_a_folder_and_keeps_what_is_new_in_it() {
    for command in ["rm -rf tree", PIECE_BY_PIECE] {
        let scratch = Scratch::new(TREE);
        scratch.did(command);
        scratch.bash("mkdir tree; echo hers > tree/new").ok();
        scratch.run("trash restore tree/one").ok();
        scratch.bash("rm tree/one").ok();
        scratch.run("trash restore tree").ok();
        assert_eq!(["tree/new", "tree/sub/two"].map(|path| scratch.read(path)), ["hers\n", "two\n"]);
        assert!(scratch.has("tree/void"));
    }
}

#[test]
fn a_big_tree_comes_back_in_pieces() {
    let scratch = Scratch::new("mkdir -p tree/many; echo one > tree/one; touch tree/many/{1..300}");
    let before = scratch.snapshot().without_times();
    scratch.did("rm -rf tree");
    assert!(scratch.run("show --json").json()["changes"][0]["backup_path"].is_string(), "it went whole");
    scratch.run("trash restore tree/one").ok();
    scratch.run("log -n 1").ok().prints("(partial)");
    scratch.run("trash list").ok().prints("300 files");
    scratch.run("trash restore tree").ok();
    scratch.snapshot().without_times().assert_is(&before);
    scratch.run("trash restore tree").exits(1).says("holds nothing");
    scratch.run("verify").ok();
}

#[test]
fn takes_the_newest_version_and_never_clobbers_unasked() {
    let scratch = Scratch::new("echo 1 > a; echo b > b");
    let first = scratch.did("echo 2 > a");
    scratch.did("echo 3 > a; rm b");
    assert_eq!(scratch.run("trash list a").ok().stdout.matches("overwritten").count(), 2);
    scratch.run("trash restore b a").exits(1).says("a already exists").says("--force");
    scratch.run("trash restore b absent").exits(1).says("holds nothing of absent");
    assert!(!scratch.has("b"));

    scratch.run(&format!("trash restore a --from {first} --to out/")).ok();
    scratch.run("trash restore a --to out").exits(1).says("out/a already exists");
    scratch.bash("echo hers > a").ok();
    scratch.run("trash restore a --force").ok().says("`guard redo` undoes this");
    assert_eq!([scratch.read("a"), scratch.read("out/a")], ["2\n", "1\n"]);
    scratch.run("redo --yes").ok();
    assert_eq!(scratch.read("a"), "hers\n");
}

#[test]
fn restores_by_id_without_undoing_anything_else() {
    let scratch = Scratch::new("echo a > a; echo b > b; echo m > m; echo n > n");
    let id = scratch.did("rm a b; touch made");
    assert_eq!(
        scratch.run(&format!("trash restore {id} --json")).ok().json()["restored"].as_array().unwrap().len(),
        2
    );
    assert!(scratch.has("a") && scratch.has("b") && scratch.has("made"));

    scratch.did("mv m n");
    scratch.run("trash restore n --force").ok().says("`guard rollback` undoes this");
    assert!(scratch.read("n") == "n\n" && !scratch.has("m"));
    scratch.run("rollback --yes").ok();
    assert_eq!(scratch.read("n"), "m\n");
}

#[test]
fn restores_what_a_rollback_removed_and_names_that_are_not_text() {
    let scratch = Scratch::new("echo x > $'caf\\xe9\\n'");
    scratch.did("rm caf*");
    scratch.run("trash list").ok().prints("caf\\xe9\\n");
    scratch.bash("guard trash restore $'caf\\xe9\\n' && cat caf*").ok().prints("x\n");

    scratch.did("echo made > made");
    scratch.run("rollback --yes").ok();
    scratch.run("trash restore made").ok();
    assert_eq!(scratch.read("made"), "made\n");
}

#[test]
fn refuses_an_altered_copy_and_places_that_are_not_the_users() {
    let scratch = Scratch::new("echo a > a; echo b > b");
    scratch.did("rm a b");
    scratch.bash("echo more >> $(grep -rlx a ../store/trash)").ok();
    scratch.run("trash restore a").exits(1).says("has been altered");
    scratch.run("trash restore b --to ../store/b").exits(125).says("guard's own files");
    scratch.exec("guard trash restore b").exits(125).says("only what its own session deleted");
    assert!(!scratch.has("a") && !scratch.has("b"));
}

#[test]
fn the_list_is_bounded() {
    let scratch = Scratch::new("touch f{1..60}");
    scratch.did("rm f*");
    assert_eq!(scratch.run("trash list").ok().says("`--all` lists everything").stdout.lines().count(), 50);
    assert_eq!(scratch.run("trash list --json").ok().json()["entries"].as_array().unwrap().len(), 60);
}

#[test]
fn emptying_asks_first() {
    let scratch = Scratch::new("head -c 2000000 /dev/urandom > a; echo b > b; echo c > c");
    scratch.did("rm a");
    let second = scratch.did("rm b");
    scratch
        .run("trash empty")
        .exits(126)
        .says("frees at least 1.9 MB")
        .says("2 operations can then no longer be undone");
    scratch.exec("guard trash empty --yes").exits(126);
    assert_eq!(Terminal::start(&scratch, &[GUARD, "trash", "empty"]).expect("[y/N]").send("n\n").wait(), 126);
    scratch.run(&format!("trash empty {second} --yes")).ok();
    scratch.run("trash list").ok().prints(" a ").omits(" b ");

    let mut terminal = Terminal::start(&scratch, &[GUARD, "trash", "empty"]);
    terminal.expect("[y/N]");
    scratch.did("rm c");
    assert_eq!(terminal.send("y\n").expect("freed 1.9 MB").wait(), 0);
    scratch.run("trash restore a").exits(1).says("holds nothing");
    scratch.run("trash restore c").ok();
}
