//! An undo keeps a git repository sound, and explains a refusal in terms of commits and branches.

use crate::REPOSITORY;
use crate::common::Scratch;

/// The name and the setup script of each kind of repository. Each script leaves the workspace on `main`, with `a`
/// committed.
pub const LAYOUTS: [(&str, &str); 5] = [
    ("plain", "git init -q -b main .; echo a > a; git add .; git commit -qm one"),
    ("packed", "git init -q -b main .; echo a > a; git add .; git commit -qm one; git gc -q"),
    (
        "split index",
        "git init -q -b main .; git config core.splitIndex true; echo a > a; git add .; git commit -qm one",
    ),
    (
        "work tree of a bare repository",
        "git init -q -b main ../seed; cd ../seed; echo a > a; git add .; git commit -qm one
        git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../ws main",
    ),
    (
        "separate git folder",
        "git init -q -b main --separate-git-dir ../git .; echo a > a; git add .; git commit -qm one",
    ),
];

/// A script that prints a repository's refs, HEAD, index, stashes and work trees.
pub const STATE: &str = "git for-each-ref; git symbolic-ref -q HEAD; git rev-parse HEAD; git ls-files --stage
    git stash list --format=%H; git worktree list --porcelain | grep -v ^prunable";

const COMMIT: &str = "echo agent > a; git commit -qam agent";
const MY_COMMIT: &str = "echo b > b; git add b; git commit -qm 'my own work'";

fn in_each_layout(test: impl Fn(&Scratch)) {
    for (layout, setup) in LAYOUTS {
        eprintln!("layout: {layout}");
        let scratch = Scratch::new(setup);
        test(&scratch);
        assert_eq!(scratch.user("git fsck --no-dangling --no-progress 2>&1; git status > /dev/null"), "");
    }
}

#[test]
fn a_commit_that_a_later_branch_needs_stays() {
    in_each_layout(|scratch| {
        scratch.agent(COMMIT);
        scratch.user("git branch backup");
        scratch.run("rollback").ok();
        assert_eq!(scratch.user("git log --format=%s; git show backup:a; git status -s"), "one\nagent");
    });
}

#[test]
fn what_it_staged_and_i_committed_stays_readable() {
    in_each_layout(|scratch| {
        scratch.agent("echo b > b; git add b");
        scratch.user("git commit -qm mine");
        scratch.run("rollback").ok();
        assert_eq!(scratch.user("git show HEAD:b"), "b");
    });
}

#[test]
fn my_commit_is_named_and_keep_git_undoes_the_files_alone() {
    in_each_layout(|scratch| {
        scratch.agent(COMMIT);
        let mine = scratch.user(&format!("{MY_COMMIT}; git rev-parse --short HEAD"));
        let named = format!("branch main was moved after it ran: {mine} \"my own work\"");
        scratch.refuses("rollback").says(&named).says("--keep-git").never_says(".git/");
        scratch.run("rollback --keep-git").ok();
        assert_eq!(scratch.user("cat a b; git log --format=%s"), "a\nb\nmy own work\nagent\none");
    });
}

#[test]
fn a_commit_that_is_forced_off_stays_in_the_reflog_and_redo_brings_it_back() {
    in_each_layout(|scratch| {
        scratch.agent(COMMIT);
        let mine = scratch.user(&format!("{MY_COMMIT}; git rev-parse --short HEAD"));
        scratch.run("rollback --force").ok().says(&mine);
        assert_eq!(scratch.user("git log --format=%s"), "one");
        assert!(scratch.user("git gc -q --prune=now; git reflog --all").contains(&mine));
        scratch.run("redo").ok();
        assert_eq!(scratch.user("git rev-parse --short HEAD"), mine);
    });
}

#[test]
fn housekeeping_in_between_is_no_conflict() {
    for housekeeping in ["touch a; git status", "git pack-refs --all", "git gc -q --prune=now"] {
        in_each_layout(|scratch| {
            let before = scratch.user(STATE);
            scratch.agent(&format!("{COMMIT}; git tag v1; git checkout -qb feature"));
            let after = scratch.user(STATE);
            scratch.user(housekeeping);
            scratch.run("rollback").ok();
            assert_eq!(scratch.user(STATE), before);
            scratch.run("redo").ok();
            assert_eq!(scratch.user(STATE), after);
        });
    }
}

#[test]
fn refs_that_it_moved_and_packed_at_once_go_back() {
    for capture in ["auto", "snapshot"] {
        let scratch = Scratch::new(&format!("{REPOSITORY}; git gc -q"));
        let before = scratch.user(STATE);
        let command = format!("{COMMIT}; git tag v1; git branch topic/x; git gc -q");
        scratch.guard(&["exec", "--yes", "--capture", capture, &command]).ok();
        scratch.user("git gc -q");
        scratch.run("rollback").ok();
        assert_eq!(scratch.user(&format!("git fsck --no-dangling; {STATE}")), before, "{capture}");
    }
}

#[test]
fn a_branch_that_it_only_packed_stays() {
    let scratch = Scratch::new(REPOSITORY);
    let before = scratch.user(STATE);
    scratch.agent("git pack-refs --all --no-prune");
    scratch.user("git gc -q");
    scratch.run("rollback").ok();
    assert_eq!(scratch.user(STATE), before);
}

#[test]
fn git_status_does_not_use_up_a_rollback() {
    in_each_layout(|scratch| {
        scratch.user("echo precious >> a");
        scratch.agent("git reset -q --hard");
        scratch.user("touch -d '1 hour ago' a");
        scratch.agent("git status");
        scratch.run("rollback").ok();
        assert_eq!(scratch.read("a"), "a\nprecious\n");
    });
}

#[test]
fn commits_that_it_pruned_come_back() {
    in_each_layout(|scratch| {
        scratch.user(&format!("git checkout -qb side; {MY_COMMIT}; git checkout -q main"));
        scratch.agent("git branch -D side; git reflog expire --expire=now --all; git gc -q --prune=now");
        scratch.user(COMMIT);
        scratch.run("rollback").ok();
        assert_eq!(scratch.user("git show side:b main:a"), "b\nagent");
    });
}

#[test]
fn a_branch_never_comes_back_to_a_commit_that_i_have_pruned() {
    in_each_layout(|scratch| {
        scratch.user(&format!("git checkout -qb side; {MY_COMMIT}; git checkout -q main"));
        scratch.agent("git branch -D side; rm a");
        scratch.user("git reflog expire --expire=now --all; git gc -q --prune=now");
        scratch.refuses("rollback").says("git has since pruned commit").says("branch side");
        scratch.run("rollback --force").ok().says("git is left as it is").says("part of");
        assert_eq!(scratch.user("cat a; git branch --list side"), "a");
    });
}

#[test]
fn my_stash_on_top_of_its_stash_is_never_dropped() {
    in_each_layout(|scratch| {
        scratch.user("echo first > a");
        scratch.agent("git stash -q");
        scratch.user("echo second > a; git stash -q");
        scratch.refuses("rollback").says("the stash");
        scratch.run("rollback --force").ok();
        assert_eq!(scratch.user("cat a; git show stash@{0}:a stash@{1}:a"), "first\nsecond\nfirst");
    });
}

#[test]
fn a_repository_that_it_made_goes_unless_i_have_committed_to_it() {
    let make = "git init -q -b main made; cd made; echo a > a; git add .; git commit -qm one";
    let scratch = Scratch::new("");
    scratch.agent(make);
    scratch.user("cd made; touch a; git status; git gc -q");
    scratch.run("rollback").ok();
    assert!(!scratch.has("made"));

    scratch.agent(make);
    scratch.user(&format!("cd made; {MY_COMMIT}"));
    scratch.refuses("rollback").says("in made, branch main was moved").says("my own work");
    scratch.run("rollback --force").ok();
    assert_eq!(scratch.user("cd made; git fsck --no-dangling; git log --format=%s"), "my own work\none");
}

#[test]
fn a_deleted_repository_comes_back() {
    let scratch = Scratch::new(REPOSITORY);
    let before = scratch.snapshot();
    scratch.agent("rm -rf .git; git init -q .; git add .; git commit -qm anew");
    scratch.run("rollback").ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_repository_that_i_made_in_its_place_is_a_conflict() {
    for commits in [1, 50] {
        let scratch = Scratch::new(&format!(
            "{REPOSITORY}; for n in {{1..{commits}}}; do echo $n > a; git commit -qam $n; done"
        ));
        let before = scratch.user(STATE);
        scratch.agent("rm -rf .git");
        let mine = scratch.user(&format!("git init -q -b main .; {MY_COMMIT}; {STATE}"));
        scratch.refuses("rollback").says("made after it ran").never_says(".git/");
        scratch.run("rollback --force").ok();
        assert_eq!(scratch.user(&format!("git fsck --no-dangling; {STATE}")), before);
        scratch.run("redo").ok();
        assert_eq!(scratch.user(&format!("git fsck --no-dangling; {STATE}")), mine);
    }
}

#[test]
fn a_work_tree_that_it_added_goes_unless_i_have_committed_there() {
    let scratch = Scratch::new(REPOSITORY);
    scratch.agent("git worktree add -q ../linked");
    scratch.user("cd ../linked; touch a; git status");
    scratch.run("rollback").ok();
    assert_eq!(scratch.user("git worktree list | wc -l; git branch; test ! -e ../linked"), "1\n* main");

    scratch.agent("git worktree add -q ../linked");
    scratch.user(&format!("cd ../linked; {MY_COMMIT}"));
    scratch.refuses("rollback").says("branch linked was moved").says("my own work");
    scratch.run("rollback --skip-conflicts").ok();
    assert_eq!(scratch.user("git fsck --no-dangling; git -C ../linked log -1 --format=%s"), "my own work");
}

#[test]
fn a_submodule_is_a_repository_of_its_own() {
    let scratch = Scratch::new(&format!(
        "{REPOSITORY}; git clone -q . ../library; git config --global protocol.file.allow always"
    ));
    let before = scratch.user(STATE);
    scratch.agent("git submodule -q add $PWD/../library sub; git commit -qm 'add sub'");
    scratch.user("git status; git -C sub status");
    scratch.run("rollback").ok();
    assert_eq!(scratch.user(STATE), before);
    assert!(!scratch.has("sub") && !scratch.has(".git/modules"));
    scratch.run("redo").ok();

    scratch.agent(&format!("cd sub; {COMMIT}"));
    scratch.user(&format!("cd sub; {MY_COMMIT}"));
    scratch.refuses("rollback").says("in the submodule sub, branch main was moved").never_says(".git/");
    scratch.run("rollback --force").ok();
    scratch.user("git fsck; cd sub; git fsck; git reflog --all | grep 'my own work'");
    assert_eq!(scratch.user("git -C sub log --format=%s"), "one");
}

#[test]
fn a_push_to_a_bare_repository_is_undone_unless_another_has_followed() {
    let scratch = Scratch::new(&format!("{REPOSITORY}; git clone -q --bare . ../hub.git"));
    let subjects = || scratch.user("cd ../hub.git; git fsck --no-dangling; git log --format=%s main");
    scratch.user(COMMIT);
    scratch.agent("git push -q ../hub.git main");
    scratch.user("git -C ../hub.git gc -q");
    scratch.run("rollback").ok();
    assert_eq!(subjects(), "one");

    scratch.agent("git push -q ../hub.git main");
    scratch.user(&format!("{MY_COMMIT}; git push -q ../hub.git main"));
    scratch.refuses("rollback").says("hub.git, branch main was moved").says("my own work");
    assert_eq!(subjects(), "my own work\nagent\none");
}

#[test]
#[ignore = "needs git 2.45"]
fn in_the_reftable_format_a_branch_stays_once_another_work_tree_has_checked_it_out() {
    let scratch = Scratch::new(
        "git init -q --ref-format=reftable .; git commit -q --allow-empty -m one; git worktree add -q ../linked",
    );
    let state = scratch.bash(STATE).stdout;
    scratch.agent("git branch new");
    scratch.run("rollback").ok();
    assert_eq!(scratch.bash(STATE).stdout, state);
    scratch.run("redo").ok();
    scratch.user("git -C ../linked checkout -q new");
    scratch.run("rollback").exits(1).says("git's refs were changed after it ran");
}

#[test]
fn verify_misses_no_object_after_a_gc_is_undone_and_redone() {
    let scratch = Scratch::new("git init -q .; echo a > a; git add a; git commit -qm one");
    scratch.exec("git gc -q").ok();
    for verb in ["rollback", "redo"] {
        scratch.guard(&[verb, "--yes"]).ok();
        scratch.guard(&["verify"]).ok().prints("no faults");
        scratch.bash("git fsck").ok();
    }
}
