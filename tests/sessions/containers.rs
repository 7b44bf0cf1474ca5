//! The workspace is a bind mount, as in a dev container, so guard's store is on a different mount.

use crate::common::{Done, Scratch};

const PROJECT: &str = "git init -q; echo hunter2 > .env; mkdir -p backend node_modules/left-pad
    cp .env backend; touch backend/{1..1100} node_modules/left-pad/{1..1100}; echo node_modules > .gitignore";

fn in_container(scratch: &Scratch, script: &str) -> Done {
    let script = format!("set -e; mount --bind . .; cd $PWD\n{script}");
    std::fs::write(scratch.root.join("script"), script).unwrap();
    scratch.bash("unshare --map-root-user --mount bash ../script")
}

#[test]
#[ignore = "needs user namespaces"]
fn deleted_work_leaves_the_workspace() {
    for flags in ["", "--capture static", "--capture snapshot"] {
        let scratch = Scratch::new(PROJECT);
        let before = scratch.snapshot();
        in_container(&scratch, &format!("guard exec --yes {flags} 'rm -r .env backend'")).ok();
        assert_eq!(scratch.bash("ls -A").stdout, ".git\n.gitignore\nnode_modules\n");
        in_container(&scratch, "guard rollback --yes; guard verify").ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_trash_of_build_output_is_in_no_commands_way() {
    let scratch = Scratch::new(PROJECT);
    let script =
        "guard exec --yes 'rm -rf node_modules .env backend'; test -d .guard-trash-0; git status --short
        guard exec --yes 'cp -a . ../copy && chmod -R u+w .'; guard exec --yes 'rm -rf ../copy'
        guard exec --yes 'git clean -qfdx'; test ! -e ../copy; grep -rl hunter2 . || true
        guard rollback --yes --last 4";
    assert_eq!(in_container(&scratch, script).ok().stdout, "?? .gitignore\n");
    assert!(scratch.has("node_modules/left-pad/1100") && scratch.has(".env"));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_new_store_finds_what_the_old_one_left() {
    let scratch = Scratch::new(PROJECT);
    let rebuild = "guard exec --yes 'rm -rf node_modules .env'; guard gc; rm -r ../store";
    in_container(&scratch, rebuild).ok();
    let listed = in_container(&scratch, "guard exec --yes 'touch new'; guard trash list; guard verify").ok();
    assert!(listed.stdout.contains("node_modules"), "{listed:?}");
    in_container(&scratch, "guard rollback --yes; test ! -e new; guard trash restore node_modules").ok();
    assert!(scratch.has("node_modules/left-pad/1100"));

    in_container(&scratch, rebuild).ok();
    in_container(&scratch, "guard trash empty --yes").ok();
    assert!(!scratch.has(".guard-trash-0"));
}

#[test]
#[ignore = "needs user namespaces"]
fn nothing_is_taken_from_a_living_store_or_from_a_copy_of_a_trash() {
    let scratch = Scratch::new(PROJECT);
    let script = "guard exec --yes 'rm -rf node_modules'; cp -a . ../copy
        GUARD_HOME=$HOME/second guard trash empty --yes; guard rollback --yes
        mv ../store ../gone; cd ../copy; guard trash list --all; guard log --all";
    assert!(!in_container(&scratch, script).ok().stdout.contains("node_modules"));
    assert!(scratch.has("node_modules/left-pad/1100"));
}

#[test]
#[ignore = "needs user namespaces"]
fn the_users_own_git_clean_takes_no_work_out_of_a_trash_in_the_project() {
    let scratch =
        Scratch::new(&format!("{PROJECT}; head -c 70M /dev/urandom > big; ln .env twin; git add twin"));
    let script = "cksum big .env > ../sums; guard exec --yes 'rm -r big .env node_modules'
        guard diff > ../waited-for-the-journal; git clean -qfdx; test ! -e .guard-trash-0
        guard rollback --yes || true; cksum big .env | cmp - ../sums; test .env -ef twin";
    in_container(&scratch, script).ok().says("node_modules");
}
