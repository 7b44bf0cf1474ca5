//! `guard diff` shows what an operation changed, whatever has happened to the files since.

use std::process::{Child, Stdio};

use crate::PIECE_BY_PIECE;
use crate::common::{GUARD, Scratch, wait_until};

const TREE: &str = "mkdir -p tree/sub; echo one > tree/one; echo two > tree/sub/two";

fn start_agent(scratch: &Scratch, script: &str) -> Child {
    std::fs::write(scratch.root.join("agent"), script).unwrap();
    scratch.detached(GUARD).args(["run", "--", "bash", "../agent"]).stderr(Stdio::null()).spawn().unwrap()
}

#[test]
fn git_can_apply_it_before_and_after_a_rollback() {
    let setup =
        format!("{TREE}; seq 9 > a; seq 20 > b; echo m > m; echo s > s; seq 30000 > big; cp -a . ../copy");
    let scratch = Scratch::new(&setup);
    let id = scratch.did(
        "rm -rf tree; sed -i s/5/five/ a; echo 21 >> b; mv b c; mv m n; chmod +x s; ln -s a l; echo end >> big
         mkdir -p made/deep; echo new > made/deep/new; touch empty",
    );
    let patch =
        scratch.run("diff").ok().prints("rename from m\nrename to n\n").prints("new mode 100755").stdout;
    std::fs::write(scratch.root.join("patch"), &patch).unwrap();
    scratch.bash("cd ../copy && git apply ../patch && diff -r . ../ws && test -x s").ok();
    for step in ["rollback --yes", "redo --yes", "rollback --yes --path a", "rollback --yes"] {
        scratch.run(step).ok();
        assert_eq!(scratch.run(&format!("diff {id}")).ok().stdout, patch, "after {step}");
    }
}

#[test]
fn shows_a_deleted_tree_however_it_went() {
    for command in ["rm -rf tree", PIECE_BY_PIECE] {
        let scratch =
            Scratch::new(&format!("{TREE}; seq 300 | (mkdir tree/many; cd tree/many; xargs touch)"));
        let id = scratch.did(command);
        let diff = || scratch.run(&format!("diff {id}")).ok().prints("-two\n").prints("too many to show");
        let before = diff().prints("-one\n").stdout;
        scratch.run("diff --path tree/sub").ok().prints("-two\n").omits("-one");
        scratch.run("diff --all --stat").ok().prints("302 files changed, 0 insertions(+), 2 deletions(-)");
        for step in ["trash restore tree/one", "rollback --yes"] {
            scratch.run(step).ok();
            assert_eq!(diff().stdout, before, "after {step}");
        }
        scratch.bash("echo later > tree/one; echo later > tree/added").ok();
        diff().omits("-later");
    }
}

#[test]
fn finds_what_was_written_after_later_operations() {
    // In the second case the command writes so many files that guard has not read the last ones when the command
    // returns.
    for many in ["", "for n in {1..300}; do echo $n > pad$n; done;"] {
        let scratch = Scratch::new("mkdir d; for f in a b c d/e; do echo old > $f; done");
        let id = scratch.did(&format!("{many} for f in a b c d/e; do echo mine > $f; done"));
        for later in
            ["echo theirs > a", "mv b moved", "sed -i s/mine/theirs/ moved", "rm c", "mv d x", "rm -rf x"]
        {
            scratch.did(later);
        }
        let diff = scratch.run(&format!("diff {id} --all")).ok().omits("theirs");
        assert_eq!(diff.stdout.matches("-old\n+mine\n").count(), 4, "{diff:?}");
    }
}

#[test]
fn shows_what_was_written_and_never_a_later_edit() {
    let scratch = Scratch::new("echo old > a; seq 30000 > grown; echo old > big");
    let id = scratch.did("echo mine > a; echo mine >> grown; yes mine | head -c 17M > big");
    scratch.run("diff --stat").ok().prints("3 files changed");
    scratch.bash("cp -p a ../time; echo hers > a; touch -r ../time a; sed -i s/^29999/hers/ grown; echo hers > big").ok();
    scratch.did("touch unrelated");
    scratch.run("diff --path a").ok().prints("-old\n+mine\n").omits("hers");
    scratch.run("diff --path grown").ok().prints(" 29999\n 30000\n+mine\n");
    scratch.run("diff --path big").ok().prints("too large to compare, 4 B -> 17.0 MB").omits("hers");
    scratch.run("diff --path untouched").exits(125).says("no operation has changed");
    scratch.run("trash empty --yes").ok();
    scratch
        .run(&format!("diff {id}"))
        .ok()
        .says("expired")
        .prints("the old content is no longer saved")
        .omits("mine");
}

#[test]
fn a_job_that_began_first_may_write_last() {
    let scratch = Scratch::new("echo 1 > a; mkfifo ../gate");
    let script = "bash -c 'touch early; read < ../gate; echo 3 >> a' &\nuntil [ -e early ]; do :; done\nbash -c 'echo 2 >> a'\necho > ../gate; wait";
    assert!(start_agent(&scratch, script).wait().unwrap().success());
    scratch.run("diff --session last --path a").ok().prints(" 1\n+2\n+3\n");
    let blame = scratch.run("blame a").ok().stdout;
    assert!(blame.contains("echo 2 >> a") && blame.contains("touch early"), "{blame}");
}

#[test]
fn sums_up_binary_and_large_files_and_git() {
    let scratch = Scratch::new(
        "git init -q; head -c 2048 /dev/zero > bin; truncate -s 1G huge; echo a > a; mkfifo pipe",
    );
    scratch.did("git add a; git commit -qm one; rm bin huge pipe; echo b > a");
    let diff = scratch
        .run("diff")
        .ok()
        .prints("Binary file bin deleted (2.0 KB)")
        .prints("too large to compare, 1.0 GB");
    diff.prints("to git's own files").prints("not a regular file").prints("+b\n").omits(".git/objects");
    scratch.run("diff --path .git/refs").ok().prints("b/.git/refs/heads/");
    let file = scratch.run("diff --json").ok().json()["files"][0].take();
    assert_eq!((&file["kind"], &file["added"], &file["removed"]), (&"modify".into(), &1.into(), &1.into()));
}

#[test]
fn work_comes_first_and_build_output_takes_a_line() {
    let scratch = Scratch::new("git init -q; mkdir build; echo 1 > build/tracked; git add .");
    scratch.did(
        "mkdir -p dist {a,b,c}/__pycache__ ~/.cache; touch dist/{1..5} {a,b,c}/__pycache__/x ~/.cache/x
         echo 2 > build/tracked; echo work > z; echo near > ../a",
    );
    let diff = scratch.run("diff").ok().prints("+2\n").omits("dist/1").prints("1 change to shared caches");
    let diff =
        diff.prints("dist/, a/__pycache__/, b/__pycache__/ and 1 more: 8 changes to build output\n").stdout;
    assert!(diff.find("+work").unwrap() < diff.find("+near").unwrap());
    scratch.run("diff --patch").ok().omits("dist/1").says("8 changes to build output");
    for flags in ["--all", "--path dist", "--patch --all", "--json"] {
        scratch.run(&format!("diff {flags}")).ok().prints("b/dist/1");
    }
}

#[test]
fn since_gives_the_net_change_from_then_on() {
    let scratch = Scratch::new("");
    scratch.did("echo 1 > a");
    let then = scratch.logged(&scratch.did("echo 2 > a"))["started"].as_str().unwrap().to_owned();
    scratch.did("echo 3 > a");
    scratch.run(&format!("diff --since {then}")).ok().prints("-1\n+3\n");
    scratch.run("diff --since 2999-01-01").ok().says("no differences");
}

#[test]
fn a_session_has_one_net_diff_while_it_runs_and_after_its_rollback() {
    let scratch = Scratch::new("mkdir d; echo 1 > d/a; echo same > same; mkfifo ../gate");
    let agent = "bash -c 'echo 2 > d/a; echo t > passing; echo n > new'; echo own >> new; bash -c 'mv d e'
        bash -c 'echo 3 >> e/a; rm passing same'; bash -c 'echo same > same; touch ../ready'; read < ../gate";
    let mut agent = start_agent(&scratch, agent);
    wait_until("the agent waits", || scratch.has("../ready"));
    let diff = || scratch.run("diff --session last --path .").ok();
    let meanwhile = diff();
    let log = scratch.run("log --session last");
    scratch.bash("echo > ../gate").ok();
    agent.wait().unwrap();

    log.ok().prints("mv d e").prints("edits by").prints("session ");
    let net = meanwhile.prints("--- a/d/a\n+++ b/e/a\n@@ -1 +1,2 @@\n-1\n+2\n+3\n").prints("+n\n+own\n");
    let net = net.omits("passing").omits("same").stdout;
    scratch.run("rollback --session last --yes").ok();
    assert_eq!(diff().says("rolled back").stdout, net);
    scratch.run("diff").ok().says("rollback of several").prints("-2\n-3\n+1\n").prints("-n\n-own\n");
}

#[test]
fn a_session_is_not_blamed_for_an_edit_between_its_operations() {
    let scratch = Scratch::new("echo 1 > a; mkfifo ../gate");
    let agent = "bash -c 'echo 2 >> a; touch ready'\nread < ../gate\nbash -c 'echo 3 >> a'\n";
    let mut agent = start_agent(&scratch, agent);
    wait_until("its first command has ended", || {
        scratch.has("ready")
            && scratch.run("log").stdout.lines().any(|it| it.contains("ready") && !it.contains("running"))
    });
    scratch.bash("echo hers >> a; echo > ../gate").ok();
    agent.wait().unwrap();
    scratch.run("diff --session last").ok().prints(" 1\n+2\n").prints(" hers\n+3\n").omits("+hers");
}

#[test]
fn shows_what_the_rollback_of_an_append_cut_off() {
    for lines in [3, 30_000, 300_000] {
        let scratch = Scratch::new(&format!("seq {lines} > a"));
        let id = scratch.did("echo more >> a");
        scratch.run("rollback --yes").ok();
        scratch.run("diff").ok().prints(&format!(" {lines}\n-more\n"));
        scratch.run(&format!("diff {id}")).ok().prints(&format!(" {lines}\n+more\n"));
    }
}
