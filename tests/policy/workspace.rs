//! Folders that belong to the workspace though they lie outside it.
#![cfg(target_os = "linux")]

use crate::common::Scratch;

const JOB: &str = "printf '#!/bin/sh\\necho new > ~/lib/x; echo new > ~/other/x\\n' > job; chmod +x job";

#[test]
fn an_added_folder_is_changed_and_restored_like_the_workspace() {
    let scratch = Scratch::new(&format!("mkdir ~/lib ~/other; echo old | tee ~/lib/x > ~/other/x; {JOB}"));
    scratch.bash("guard run --add-dir ~/lib -- ./job; cat ~/lib/x ~/other/x").prints("new\nold\n");
    scratch.bash("guard rollback --session last --yes >&2; cat ~/lib/x ~/other/x").prints("old\nold\n");
}

#[test]
fn home_and_missing_folders_cannot_be_added() {
    let scratch = Scratch::new("");
    scratch.bash("guard run --add-dir ~ -- touch ran").says("contains your home");
    scratch.bash("guard run --add-dir ~/missing -- touch ran").says("not a folder");
    assert!(!scratch.has("ran"));
}

#[test]
fn git_merges_in_a_sibling_worktree() {
    let scratch = Scratch::new(
        "git init -q -b main; echo a > a; git add a; git commit -qm one; git worktree add -q ~/side -b side
        echo b > a; git commit -qam two",
    );
    scratch.guard(&["run", "--", "bash", "-c", "bash -c 'cd ~/side && git merge -q main'; true"]).ok();
    scratch.bash("cat ~/side/a").prints("b\n");
}
