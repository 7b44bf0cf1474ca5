//! No version of a file that guard has seen is lost, whatever else happens during a tool call.

use serde_json::json;

use crate::common::agent::Agent;
use crate::common::{Scratch, finish};

const REPOSITORY: &str = "git init -q -b main .; echo a > a; echo b > b; git add .; git commit -qm one";

fn store_kilobytes(scratch: &Scratch) -> u64 {
    scratch.bash("du -sk ../store | cut -f1").ok().stdout.trim().parse().unwrap()
}

#[test]
fn no_command_of_guards_ends_the_recording_of_a_call() {
    for meanwhile in ["status", "log", "diff", "gc", "verify", "trash list", "checkpoint", "exec --yes true"]
    {
        let scratch = Scratch::new(REPOSITORY);
        let agent = Agent::new(&scratch, "s");
        let call = agent.hears("tidy").begins("Bash", json!({"command": "./tidy"}));
        scratch.bash(&format!("rm a; guard {meanwhile}")).ok();
        agent.finishes(call, "rm b").stops();
        assert_eq!(scratch.guard(&["undo", "--yes", "--json"]).ok().json()["complete"], true, "{meanwhile}");
        assert_eq!(scratch.read("a") + &scratch.read("b"), "a\nb\n", "{meanwhile}");
    }
}

#[test]
fn the_git_state_of_a_linked_work_tree_comes_back() {
    let scratch = Scratch::new(&format!(
        "mkdir ../main; cd ../main; {REPOSITORY}; git worktree add -q ../ws; cd ../ws; echo mine > a; git stash -q"
    ));
    Agent::new(&scratch, "s").turn("tidy", "git stash drop && git rm -q b && git commit -qm less");
    scratch.guard(&["undo", "--yes"]).ok();
    let state = scratch
        .bash("git fsck --no-dangling && git status -s && git show stash:a && git log --format=%s")
        .ok();
    assert_eq!(state.stdout, "mine\none\n");
}

#[test]
fn what_a_script_does_behind_a_symlink_comes_back() {
    let scratch = Scratch::new("mkdir ../data; echo mine > ../data/n; ln -s ../data data");
    let agent = Agent::new(&scratch, "s");
    agent.hears("go").finishes(agent.begins("Bash", json!({"command": "./tool"})), "rm data/n").stops();
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(scratch.read("data/n"), "mine\n");
}

#[test]
fn my_own_deletion_is_kept_but_never_undone_as_the_agents() {
    let scratch = Scratch::new(REPOSITORY);
    let agent = Agent::new(&scratch, "s");
    agent.turn("one", "./none || echo one > a");
    scratch.bash("rm b").ok();
    agent.turn("two", "./none || echo two > a");
    scratch.rollback(&["--session", "last"]).ok();
    assert!(scratch.read("a") == "a\n" && !scratch.has("b"));
    scratch.guard(&["log", "--outside"]).ok().prints("outside");
    scratch.guard(&["trash", "restore", "b"]).ok();
    assert_eq!(scratch.read("b"), "b\n");
}

#[test]
fn a_large_file_that_changes_a_little_is_stored_about_once() {
    let scratch = Scratch::new("head -c 16M /dev/urandom > data; cp data ../first");
    for place in 1..=4 {
        scratch.snap(&format!("printf X | dd of=data bs=1M seek={place} conv=notrunc")).ok();
    }
    assert!(store_kilobytes(&scratch) < 20 << 10);
    scratch.rollback(&["--last", "4"]).ok();
    scratch.bash("cmp data ../first").ok();
}

#[test]
fn a_second_copy_of_a_project_adds_little_to_the_store() {
    let scratch = Scratch::new("head -c 4M /dev/urandom | split -b 40K; cp -r . ../twin");
    scratch.guard(&["checkpoint"]).ok();
    let first = store_kilobytes(&scratch);
    scratch.bash("cd ../twin; guard checkpoint").ok();
    assert!(store_kilobytes(&scratch) - first < first / 10);
}

#[test]
fn after_a_forced_undo_and_a_redo_my_line_is_mine_again() {
    let scratch = Scratch::new(REPOSITORY);
    Agent::new(&scratch, "s").hears("go").edits("a", "echo its > a").stops();
    scratch.bash("echo 'its, and mine' > a; guard undo --yes --force && guard redo --yes").ok();
    scratch.guard(&["undo", "--yes"]).exits(1);
    assert_eq!(scratch.read("a"), "its, and mine\n");
}

#[test]
fn emptying_the_trash_leaves_no_deleted_secret_in_the_store() {
    let scratch = Scratch::new("echo Kk8pLm3Xv9Tr > secret");
    Agent::new(&scratch, "s").turn("get rid of Zq7wRt2Yb5Nc", "./none || rm secret");
    scratch.bash("grep -rq Kk8pLm3Xv9Tr ../store && grep -rq Zq7wRt2Yb5Nc ../store").ok();
    scratch.guard(&["trash", "empty", "--yes"]).ok();
    scratch.bash("grep -r -e Kk8pLm3Xv9Tr -e Zq7wRt2Yb5Nc ../store").exits(1);
}

#[test]
fn a_build_folder_that_a_nested_repository_tracks_is_work() {
    let scratch = Scratch::new(
        "git init -q lib; mkdir lib/build; echo good > lib/build/deploy.sh; git -C lib add .; echo a > a",
    );
    let agent = Agent::new(&scratch, "s");
    agent.turn("one", "echo wanted > a");
    agent.turn("two", "echo bad > lib/build/deploy.sh");
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(scratch.read("a") + &scratch.read("lib/build/deploy.sh"), "wanted\ngood\n");
}

#[test]
fn a_deleted_work_tree_comes_back_by_an_undo_in_the_main_one() {
    let scratch =
        Scratch::new(&format!("mkdir ../main; cd ../main; {REPOSITORY}; git worktree add -q ../ws"));
    let agent = Agent::new(&scratch, "s");
    agent.turn("commit", "echo two > a; git commit -qam two; echo unsaved > b");
    let before = scratch.snapshot();
    agent.hears("wipe").begins("Bash", json!({"command": "./wipe"}));
    scratch.bash("rm -rf ../ws").ok();
    let mut undo = scratch.detached("guard");
    finish(undo.args(["undo", "--yes"]).current_dir(scratch.root.join("main")), b"").ok();
    scratch.snapshot().assert_is(&before);
    scratch.bash("git fsck --no-dangling && git status -s").ok().prints(" M b");
}

#[test]
fn a_script_with_the_name_of_a_program_that_only_reads_gets_a_snapshot() {
    for name in ["test", "find", "git", "ls"] {
        let scratch = Scratch::new(&format!(
            "echo a > a; echo 'rev ../do | sh' > {name}; chmod +x {name}; echo 'a mr' > ../do"
        ));
        Agent::new(&scratch, "s").turn("go", &format!("./{name}"));
        scratch.guard(&["undo", "--yes"]).ok();
        assert_eq!(scratch.read("a"), "a\n", "{name}");
    }
}
