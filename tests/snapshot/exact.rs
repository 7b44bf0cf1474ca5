//! Under snapshots, undoing a command restores the files exactly, and guard describes the changes correctly.

use crate::ANYTHING;
use crate::common::Scratch;
use crate::{TREE, round_trip};

/// Returns `command` in an encoded form, so that guard cannot predict its changes.
fn hidden(command: &str) -> String {
    let hex: String = command.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    format!("printf '{hex}' | rev | rev | bash")
}

#[test]
fn whatever_a_program_does_is_undone() {
    let setup = format!(
        "{TREE}; ln top twin; ln -s top link; mkfifo pipe; seq 100000 > long; seq 900000 > longer; echo x > $'odd\\xff'
        python3 -c 'import os; os.setxattr(\"src/a\", \"user.tag\", b\"\\xff\")'"
    );
    for command in [
        "rm -r src link pipe odd* long longer",
        "mv src code; echo new > code/lib/c; rm code/a; mkdir src; mv code/lib src",
        "mv src x; mv docs src; mv x docs",
        "rm top; mkdir top; mv src top; rm -r docs; echo file > docs",
        "rm top; echo junk > twin",
        "rm top twin",
        "ln src/b second; echo more >> second; echo x > made; ln made again",
        "sed -i s/top/TOP/ top; ln -sfn docs link",
        "chmod -R go-rx src; touch -d 2001-01-01 docs top",
        "echo more >> long; echo more >> longer; echo 1 1<> src/b",
        "printf X 1<> long; printf X 1<> longer",
        "python3 -c 'import os; os.removexattr(\"src/a\", \"user.tag\"); os.setxattr(\"docs\", \"user.new\", b\"1\")'",
        "touch docs/for-a-moment; rm docs/for-a-moment; echo new > top",
    ] {
        round_trip(Scratch::new, &setup, "snapshot", &hidden(command));
    }
}

#[test]
fn modes_that_shut_the_owner_out_hide_nothing() {
    let scratch = Scratch::unprivileged(&format!("{TREE}; chmod 0 src/lib/c src/lib src"));
    scratch.snap(&hidden("chmod -R u+rwx src; rm -r src; chmod 0 docs")).ok();
    scratch.rollback(&[]).ok();
    scratch.bash("stat -c %a src docs; chmod -R u+rwx src; cat src/lib/c").ok().prints("0\n755\ndeep\n");
}

#[test]
fn writes_in_place_are_undone_last_first() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    for command in ["echo 1 > top; chmod 600 src/a", "echo 2 > top; chmod 700 src/a", "echo 3 >> top"] {
        scratch.snap(command).ok();
    }
    scratch.rollback(&["--last", "3"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_write_that_keeps_size_and_mtime_is_seen() {
    let scratch = Scratch::new(TREE);
    for text in ["ONE", "One", "oNE"] {
        let before = scratch.snapshot();
        scratch.snap(&hidden(&format!("echo {text} > src/a; touch -r src/b src/a"))).ok();
        scratch.rollback(&[]).ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn paths_deeper_than_the_kernel_takes_are_covered() {
    let descend = "name=$(printf 'd%.0s' {1..200}); for _ in {1..30}; do mkdir -p $name; cd $name; done";
    let scratch = Scratch::new(&format!("{descend}; echo deep > f"));
    scratch.snap(&hidden("rm -r d*")).ok();
    scratch.rollback(&[]).ok();
    scratch.bash(&format!("{descend}; cat f")).ok().prints("deep");
}

#[test]
fn changes_have_their_true_kinds() {
    let scratch = Scratch::new(TREE);
    let report = scratch
        .report(&hidden("mv src code; rm top; echo other > fresh; echo more >> docs/n; chmod 600 code/a"));
    assert_eq!(report["capture"], "snapshot");
    let word = |change: &serde_json::Value| {
        let path = change["path"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{} {path}", change["kind"].as_str().unwrap())
    };
    let changes: Vec<String> = report["changes"].as_array().unwrap().iter().map(word).collect();
    assert_eq!(changes, ["move code", "metadata a", "append n", "create fresh", "delete top"]);
}

#[test]
fn git_is_covered_and_never_written_to() {
    let scratch = Scratch::new(
        "git init -q; echo .env > .gitignore; echo key > .env; echo a > a; git add .; git commit -qm one",
    );
    let (before, times) = (scratch.snapshot(), scratch.bash("find . -printf '%C@ %n %p\\n'").stdout);
    scratch.snap(ANYTHING).ok();
    assert_eq!(scratch.bash("find . -printf '%C@ %n %p\\n'").stdout, times);

    scratch.snap(&hidden("rm -rf .git .env")).ok();
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);

    scratch.bash("touch -d 2020-01-01 a").ok();
    assert_eq!(
        scratch.report("git status")["changes"],
        serde_json::json!([]),
        "a refreshed index is no change"
    );
}

#[test]
fn what_is_named_outside_the_workspace_is_covered() {
    let scratch = Scratch::new(&format!(
        "{TREE}; mkdir -p ~/old/sub; echo f > ~/old/sub/f; echo rc > ~/rc; ln -s ~/rc link"
    ));
    let trees = || [scratch.snapshot(), crate::common::tree::snapshot(&scratch.home)];
    let before = trees();
    for command in [
        "rm -r ~/old",
        "echo new > link",
        "mv src ~/src; mv ~/old .",
        "mkdir -p ~/x/y; cp top ~/x/y",
        "gzip ~/rc",
    ] {
        scratch.snap(command).ok();
        assert_ne!(trees(), before, "{command}");
        scratch.rollback(&[]).ok();
        trees().iter().zip(&before).for_each(|(tree, wanted)| tree.assert_is(wanted));
    }
    let copies = scratch.bash("grep -rlx rc $GUARD_HOME/snapshots");
    assert_eq!(copies.stdout, "", "what a call named is kept only while it is open");
}

#[test]
fn a_workspace_that_is_deleted_or_moved_comes_back() {
    for command in ["rm -rf \"$PWD\"", "cd ..; mv ws elsewhere", &hidden("cd ..; rm -rf ws")] {
        let scratch = Scratch::new(TREE);
        let before = scratch.snapshot();
        let id = scratch.report(command)["id"].as_str().unwrap().to_owned();
        let mut rollback = scratch.detached("guard");
        crate::common::finish(rollback.args(["rollback", "--yes", &id]).current_dir(&scratch.root), b"").ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn no_capture_gives_a_file_the_link_that_gzip_minds() {
    let setup = format!("{TREE}; printf 'gzip top' > pack; chmod +x pack");
    for capture in ["static", "snapshot"] {
        for command in
            ["gzip top", "echo new > top; gzip top", "gzip -k top; rm top", "gzip src/a; rm -r src"]
        {
            round_trip(Scratch::new, &setup, capture, command);
        }
        let scratch = Scratch::new(&setup);
        scratch.guard(&["exec", "--yes", "--capture", capture, "./pack && rm -f top"]).ok();
    }
}

#[test]
fn a_whole_agent_is_one_session() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    let agent = "rm top; guard exec --yes --capture snapshot 'echo new > src/a'; mv docs papers";
    scratch.guard(&["run", "--capture", "snapshot", "--", "bash", "-c", agent]).ok().says("in 3 operations");
    scratch.rollback(&["--session", "last"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn auto_falls_back_to_it() {
    // sudo cannot gain privileges under syscall capture, so guard uses snapshots for any command that names sudo.
    let scratch = Scratch::unprivileged(&format!("{TREE}; ln -s $(type -P env) sudo"));
    let (before, command) = (scratch.snapshot(), format!("./sudo true; {}", hidden("rm -r src")));
    for route in [&["exec", "--yes"][..], &["-c"]] {
        scratch.guard(&[route, &[&command]].concat()).ok();
        assert!(!scratch.has("src"));
        scratch.rollback(&[]).ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn a_link_comes_back_though_its_other_name_is_locked_away() {
    round_trip(
        Scratch::unprivileged,
        "mkdir d; echo x > one; ln one d/other",
        "snapshot",
        "rm one; chmod 0 d",
    );
}
