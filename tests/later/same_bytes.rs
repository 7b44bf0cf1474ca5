//! A file that was touched or rewritten with the same bytes does not conflict with an undo.

use crate::REPOSITORY;
use crate::common::Scratch;

#[test]
fn the_same_bytes_are_the_same_file() {
    for later in [
        "touch a made big",
        "for f in a made big; do cat $f > ../tmp/f; cat ../tmp/f > $f; done",
        "for f in a made big; do cp $f ../tmp/f; mv ../tmp/f $f; done",
        "git stash -qu; git stash pop -q",
        "git add -A; git commit -qm mine; git checkout -q HEAD~; git checkout -q main",
    ] {
        for edit in ["echo agent > a", "echo agent >> a", "sed -i s/a/agent/ a"] {
            eprintln!("{edit}, then {later}");
            let scratch = Scratch::new(REPOSITORY);
            scratch.agent(&format!("{edit}; echo made > made; seq 300000 > big; ln -s a link; rm f"));
            scratch.user(later);
            scratch.run("rollback").ok().never_says("part of");
            assert_eq!(scratch.user("ls; cat a; wc -l < f"), "a\nf\na\n30");
        }
    }
}

#[test]
fn what_i_have_put_back_myself_is_no_conflict() {
    let scratch = Scratch::new(REPOSITORY);
    scratch.agent("echo agent > a; rm f; touch made other");
    scratch.user("git checkout -q a f; rm made");
    scratch.run("rollback").ok();
    assert_eq!(scratch.user("git status --short"), "");
}

#[test]
fn other_bytes_are_noticed_whatever_the_size_and_time() {
    let scratch = Scratch::new("");
    scratch.agent("for n in {1..400}; do echo aaaa > f$n; done");
    scratch.user("cp -p f400 ../ref; echo mine > f400; touch -r ../ref f400");
    scratch.refuses("rollback").says("f400 was edited");
}

#[test]
fn a_second_build_stays_and_blocks_nothing() {
    let build = "mkdir -p dist src/__pycache__; date +%N | tee dist/app.js src/__pycache__/a.pyc > .coverage";
    for setup in ["mkdir src", build] {
        let scratch = Scratch::new(&format!("{REPOSITORY}; {setup}"));
        scratch.agent(&format!("echo bad > a; {build}"));
        let built = scratch.user(&format!("{build}; cat dist/app.js"));
        let done = scratch.run("rollback --json").ok().says("rebuild").says("but for build output");
        assert_eq!(scratch.paths(&done.json()["stale"]), [".coverage", "dist"]);
        assert_eq!(scratch.user("cat a dist/app.js"), format!("a\n{built}"));
        scratch.refuses("rollback").says("nothing to roll back");
    }
}

#[test]
fn an_install_that_i_have_added_to_stays_whole() {
    let scratch = Scratch::new("echo a > a");
    scratch.agent("echo bad > a; mkdir -p .venv/lib; touch .venv/python .venv/lib/six.py");
    scratch.user("touch .venv/lib/seven.py");
    scratch.run("rollback").ok().says("rebuild it: .venv");
    assert_eq!(scratch.user("cat a; find .venv -type f | wc -l"), "a\n3");
}

#[test]
fn a_build_that_nobody_touched_is_undone() {
    let scratch = Scratch::new("mkdir dist; echo old > dist/app.js");
    let before = scratch.snapshot();
    scratch.agent("echo new > dist/app.js; mkdir node_modules; touch node_modules/x");
    scratch.run("rollback").ok().never_says("build output");
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_tracked_build_folder_and_an_ignored_secret_are_work() {
    for file in ["build/make.sh", ".env"] {
        let scratch = Scratch::new(&format!(
            "mkdir build; echo x > build/make.sh; echo .env > .gitignore; echo key > .env; {REPOSITORY}"
        ));
        scratch.agent(&format!("echo agent > {file}"));
        scratch.user(&format!("echo mine > {file}"));
        scratch.refuses("rollback").says(&format!("{file} was edited"));
    }
}
