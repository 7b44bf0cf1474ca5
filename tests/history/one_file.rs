//! `guard show ID:PATH` and `guard blame` give the history of one file.

use serde_json::Value;

use crate::common::Scratch;

/// Returns the operation that `guard blame` names for each line of `path`, with `-` for none.
#[track_caller]
fn authors(scratch: &Scratch, path: &str) -> Vec<String> {
    let blame = scratch.run(&format!("blame --json {path}")).ok().json();
    let author = |line: &Value| line["operation"].as_str().unwrap_or("-").to_owned();
    blame["lines"].as_array().unwrap().iter().map(author).collect()
}

#[test]
fn show_gives_the_bytes_before_and_after() {
    let scratch =
        Scratch::new(r"printf '\0\xff\e[1m' > 'a:b'; cp a:b ../old; mkdir tree; seq 200 | split -l1 - tree/");
    let id = scratch.did(r"printf '\r\n' >> a:b; echo made > new; rm -rf tree");
    scratch.bash("cp a:b ../new").ok();
    scratch.did("mv a:b renamed; echo later > new");
    for name in ["a:b", "renamed"] {
        scratch
            .bash(&format!("guard show {id}^:{name} | cmp - ../old && guard show {id}:{name} | cmp - ../new"))
            .ok();
    }
    assert_eq!(scratch.run(&format!("show {id}^:tree/ab")).ok().stdout, "2\n");
    assert_eq!(scratch.run(&format!("show {id}:new --json")).ok().json()["content"], "made\n");
    scratch.run(&format!("show {id}^:new")).exits(125).says("new did not exist before");
    scratch.run(&format!("show {id}:tree/ab")).exits(125).says("did not exist after");
    scratch.run(&format!("show {id}^:tree")).exits(125).says("not a regular file");
}

#[test]
fn show_gives_a_file_that_was_left_alone_only_if_that_is_sure() {
    let scratch = Scratch::new("echo one > still; echo one > guarded; echo one > edited");
    let id = scratch.did("touch other");
    scratch.did("echo two > guarded");
    scratch.bash("echo two > edited").ok();
    for name in ["still", "guarded"] {
        assert_eq!(scratch.run(&format!("show {id}:{name}")).ok().stdout, "one\n");
    }
    scratch.run(&format!("show {id}:edited")).exits(125).says("cannot tell");
}

#[test]
fn blame_follows_lines_through_edits_and_renames() {
    let scratch = Scratch::new("mkdir d; seq 3 > d/a");
    let first = scratch.did("sed -i s/2/two/ d/a");
    scratch.bash("echo mine >> d/a").ok();
    scratch.did("mv d/a d/b");
    scratch.did("mv d e");
    scratch.did("(echo top; cat e/b) > tmp");
    let second = scratch.did("mv tmp e/b");
    assert_eq!(authors(&scratch, "e/b"), [&second, "-", &first, "-", "-"]);
    scratch.run("blame e/b").ok().prints("sed -i s/2/two/ d/a 3 two\n");
}

#[test]
fn a_line_that_is_brought_back_has_its_first_author() {
    let scratch = Scratch::new("");
    let first = scratch.did("seq 2 > a");
    let second = scratch.did("sed -i s/2/two/ a");
    scratch.did("rm a");
    for (step, last_line) in
        [("rollback", &second), ("rollback", &first), ("redo", &second), ("rollback", &first)]
    {
        scratch.guard(&[step, "--yes"]).ok();
        assert_eq!(authors(&scratch, "a"), [first.as_str(), last_line], "after {step}");
    }
}

#[test]
fn blame_says_what_it_cannot_do() {
    let scratch = Scratch::new(r"printf '\0' > bin; mkfifo pipe; touch empty; echo old > a");
    scratch.run("blame bin").exits(125).says("binary");
    scratch.run("blame pipe").exits(125).says("not a regular file");
    scratch.run("blame gone").exits(125).says("does not exist");
    assert_eq!(scratch.run("blame empty").ok().stdout, "");
    scratch.did("echo new > a");
    scratch.run("trash empty --yes").ok();
    scratch.run("blame a").ok().prints("1 new").says("no longer saved");
}
