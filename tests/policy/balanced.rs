//! The verdicts of the `balanced` profile, and those on git commands that discard work, in real repositories. Commands
//! are only checked and not run, unless a test says otherwise.

use crate::common::Scratch;
use crate::{expect, write_user_config};

const PROJECT: &str = "git init -q -b main; mkdir -p src dist node_modules/x data build
    printf 'dist\\nnode_modules\\n.env\\ndata\\n*.pyc\\n' > .gitignore
    for f in src/app.js src/old.js README.md build/tracked.sh; do echo 1 > $f; done; git add .; git commit -qm one
    echo o > dist/app.js; echo m > node_modules/x/i.js; echo A=1 > .env; echo rows > data/users.csv; echo c > src/a.pyc";
const EDITS: &str = "echo 2 >> src/app.js; echo mine > draft.md";

fn balanced(setup: &str) -> Scratch {
    let scratch = Scratch::new(&format!("{PROJECT}\n{setup}"));
    write_user_config(&scratch, "profile = 'balanced'");
    scratch
}

#[test]
fn what_can_be_had_again_goes_without_a_question() {
    let scratch =
        balanced(&format!("{EDITS}; mkdir -p ~/.cache/app; echo x > ~/.cache/app/x; git branch merged"));
    expect(
        &scratch,
        "allow",
        &[
            "rm -rf dist node_modules && npm ci",
            "rm src/old.js",
            "rm -r build",
            "echo new > README.md",
            "sed -i s/1/2/ src/old.js README.md",
            "perl -pi -e s/1/2/ README.md",
            "npx rimraf dist",
            "yarn rimraf dist",
            "find . -name '*.pyc' -delete",
            "pytest; find . -name __pycache__ -exec rm -rf {} +",
            "npm run build && rm -rf not-there-yet",
            "[ -d out ] && rm -rf out",
            "cp draft.md copy.md && rm copy.md",
            "git stash -u && git reset --hard",
            "git rm -f src/old.js",
            "git branch -D merged",
            "chmod -R u+w src",
            "rm -rf ~/.cache/app",
        ],
    );
}

#[test]
fn what_exists_nowhere_else_is_asked_about() {
    let setup = "echo 3 > src/staged.js; git add src/staged.js; echo 4 > build/new.sh; git init -q ../lib; echo x > ../lib/x
        git update-index --assume-unchanged README.md; echo 2 >> README.md; mkdir ~/.config; echo x > ~/.config/app
        git branch own $(git commit-tree -m own 'HEAD^{tree}'); ln -s draft.md link";
    expect(
        &balanced(&format!("{EDITS}; {setup}")),
        "ask",
        &[
            "rm src/app.js",
            "rm src/staged.js",
            "rm README.md",
            "rm -r build",
            "rm draft.md",
            "rm -r data",
            "echo A= > .env",
            "echo x > link",
            "cp src/old.js draft.md",
            "mv draft.md src/old.js && rm src/old.js",
            "mv draft.md dist/ && rm -r dist",
            "mv draft.md new.md && echo x > new.md",
            "test -f nothing && rm draft.md",
            "rm dist/app.js $(cat list)",
            "npx rimraf '*.md'",
            "git reset --hard",
            "git clean -fd",
            "git stash clear",
            "git branch -D own",
            "rm -rf .git",
            "rm .git/index",
            "rm -rf ../lib",
            "rm ~/.config/app",
            "git push --force",
        ],
    );
}

#[test]
fn the_question_says_what_is_at_stake() {
    let scratch = balanced(&format!("{EDITS}; echo 2 >> src/old.js; touch src/new.js"));
    let lost = "2 files with uncommitted changes and 1 file that git has no copy of";
    scratch.guard(&["check", "rm -r src"]).exits(3).prints(lost);
}

#[test]
fn the_temp_folder_is_scratch_but_for_a_repository_in_it() {
    let temp = tempfile::tempdir().unwrap();
    let temp = temp.path().display();
    let scratch = balanced(&format!("mkdir {temp}/out; echo x > {temp}/out/x; git init -q {temp}/clone"));
    expect(&scratch, "allow", &[&format!("rm -r {temp}/out"), &format!("echo y > {temp}/out/x")]);
    expect(&scratch, "ask", &[&format!("rm -r {temp}/clone"), &format!("rm -r {temp}")]);
}

#[test]
fn another_work_tree_is_weighed_like_this_one() {
    let scratch = balanced("git worktree add -q ../wt; echo mine > ../wt/draft.md");
    expect(&scratch, "allow", &["rm ../wt/README.md"]);
    expect(&scratch, "ask", &["rm ../wt/draft.md", "git worktree remove -f ../wt"]);
}

#[test]
fn a_session_may_destroy_what_it_made_and_nobody_has_touched() {
    let scratch = balanced(EDITS);
    let in_session =
        |name: &str, words: &str| scratch.bash(&format!("CLAUDE_CODE_SESSION_ID={name} guard {words}"));
    let made = "mkdir t; echo 1 > t/a; echo 1 > own.py; echo 1 > shared.py; perl -pi -e s/m/M/ draft.md";
    in_session("one", &format!("-c '{made}'")).ok();
    scratch.bash("echo mine >> shared.py").ok();
    in_session("one", "-c 'perl -pi -e s/1/2/ own.py shared.py; mv t u'").ok();
    in_session("one", "check 'rm -r u; echo 3 > own.py'").ok();
    in_session("two", "check 'rm own.py'").exits(3);
    in_session("one", "check 'rm shared.py'").exits(3);
    in_session("one", "check 'rm draft.md'").exits(3);
}

#[test]
fn restoring_what_has_no_changes_is_no_alarm_under_default() {
    let scratch = Scratch::new(&format!("{PROJECT}; echo 2 >> src/app.js"));
    expect(&scratch, "allow", &["git checkout -- README.md", "git restore src/old.js", "git clean -fd"]);
    let discards = [
        "git checkout -- src",
        "git --attr-source HEAD reset --hard",
        "git stash pop; git restore README.md",
    ];
    expect(&scratch, "ask", &discards);
}

#[test]
fn a_session_may_discard_its_own_edit_of_a_committed_file() {
    let scratch = balanced("echo mine >> src/app.js; echo staged >> build/tracked.sh; git add build");
    let in_session = |words: &str| scratch.bash(&format!("CLAUDE_CODE_SESSION_ID=one guard {words}"));
    in_session("-c 'for f in README.md src/*.js build/tracked.sh; do echo 2 >> $f; done'").ok();
    in_session("-c 'echo 3 >> README.md'").ok();
    scratch.bash("echo mine >> src/old.js").ok();
    in_session("check 'git checkout README.md; sed -i.bak s/2/3/ README.md'").ok();
    for mine in ["src/app.js", "src/old.js", "build/tracked.sh"] {
        in_session(&format!("check 'rm {mine}'")).exits(3);
    }
}

#[test]
fn one_side_of_a_conflict_may_be_taken_until_someone_starts_to_resolve_it() {
    let scratch = balanced(
        "git switch -qc side; echo side | tee README.md > src/app.js; git commit -qam side; git switch -q main
        echo main | tee README.md > src/app.js; git commit -qam main; git merge side; echo resolved > src/app.js",
    );
    let sides =
        ["git checkout --theirs README.md", "git restore --ours README.md", "git checkout side -- README.md"];
    expect(&scratch, "allow", &sides);
    expect(&scratch, "ask", &["git checkout --theirs src/app.js", "git checkout --ours ."]);
}

#[test]
fn a_repository_that_the_command_makes_holds_no_work() {
    let scratch = balanced(EDITS);
    let trials = [
        "mkdir t && cd t && git init -q && echo 1 > f && git add f && git commit -m x && git reset --hard",
        "git init -q ../t && git -C ../t clean -fdx",
        "git clone -q . ../t && cd ../t && git checkout -- . && git branch -D old",
        "cd \"$(mktemp -d)\" && git init -q && git stash clear && git reset --hard",
    ];
    expect(&scratch, "allow", &trials);
    let real = [
        "git init -q ../t && git reset --hard",
        "git init -q && git reset --hard",
        "mkdir t && mv draft.md t && cd t && git init -q && git clean -fd",
        "git clone -q . ../t; cd ../t; git reset --hard",
        "cd \"$(mktemp -d)\" && git init -q && cd - && git reset --hard",
    ];
    expect(&scratch, "ask", &real);
}

#[test]
fn a_nested_repository_says_what_its_build_folder_is() {
    let scratch = balanced(
        "git init -q lib; mkdir lib/build lib/dist; echo 1 > lib/build/make.sh; git -C lib add .
        git -C lib commit -qm one; echo mine >> lib/build/make.sh; echo o > lib/dist/a",
    );
    expect(&scratch, "ask", &["rm -rf lib/build", "rm lib/build/make.sh"]);
    expect(&scratch, "allow", &["rm -rf lib/dist"]);
}

#[test]
fn a_schema_tool_finds_its_database_in_the_env_file() {
    let scratch = balanced("echo 'DATABASE_URL=\"postgres://app:hunter2@db.example.invalid/app\"' > .env");
    let asked = scratch.guard(&["check", "npx prisma db push"]).exits(3).prints("db.example.invalid");
    assert!(!asked.stdout.contains("hunter2"));
    expect(
        &scratch,
        "allow",
        &["DATABASE_URL=postgres://localhost/app npx prisma db push", "npx prisma generate"],
    );
}
