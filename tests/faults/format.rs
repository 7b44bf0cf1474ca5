//! Stores that earlier releases wrote, whose operations every later release must be able to roll back.

use crate::common::{Done, GUARD, Scratch, finish, tree};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");

/// Runs `script` with the paths that the fixture was made at: the scratch folder is mounted at `/tmp`, and the folders
/// `disk` and `bare` are mount points.
fn inside(scratch: &Scratch, script: &str) -> Done {
    let enter = "mount --bind .. /tmp; cd /tmp/fixture; mount --bind disk disk; mount --bind bare bare; cd ws
        export HOME=/tmp/home GUARD_HOME=/tmp/fixture/store PATH=/tmp/bin:$PATH";
    let mut command = scratch.detached("unshare");
    command.args(["--map-root-user", "--mount", "bash", "-ec", &format!("{enter}\n{script}")]);
    finish(&mut command, b"")
}

#[test]
#[ignore = "needs user namespaces and GNU tar"]
fn a_store_of_format_1_rolls_back() {
    let scratch = Scratch::new("mkdir ../bin ../fixture");
    std::fs::copy(GUARD, scratch.root.join("bin/guard")).unwrap();
    let mut tar = scratch.command("tar");
    tar.args(["-C", "../fixture", "--xattrs", "--no-same-owner", "-xpzf"]);
    finish(tar.arg(format!("{FIXTURES}/store-format-1/store.tar.gz")), b"").ok();
    let snapshot = |folder: &str| tree::snapshot(&scratch.root.join("fixture").join(folder));
    let after = snapshot("ws");
    assert_ne!(after, snapshot("before/ws"));

    inside(&scratch, "guard verify").ok().prints("no faults");
    inside(&scratch, "guard log").ok().prints("rm expired");
    inside(&scratch, "guard rollback --last 100 --yes").says("expired, and cannot come back: expired");
    // The file that the first command deleted has expired and did not come back, so the workspace folder's mtime is set
    // by hand before the comparison.
    scratch.bash("cd ../fixture; touch -r before/ws ws").ok();
    snapshot("ws").assert_is(&snapshot("before/ws"));
    snapshot("bare").assert_is(&snapshot("before/bare"));
    assert_eq!(scratch.read("../fixture/disk/far"), "far\n");

    inside(&scratch, "guard redo --yes; guard verify").ok();
    snapshot("ws").without_times().assert_is(&after.without_times());
}

/// Runs `script` in the workspace of a fixture that is a whole filesystem.
fn on_image(image: &str, script: &str) -> Done {
    let enter = r#"gunzip < "$1" > disk.img; mount -o loop disk.img /mnt; cd /mnt/ws
        export HOME=/mnt/home GUARD_HOME=/mnt/store"#;
    let scratch = Scratch::new("");
    let mut command = scratch.detached("unshare");
    command.args(["--mount", "bash", "-exc", &format!("{enter}\n{script}"), "bash"]);
    finish(command.arg(format!("{FIXTURES}/{image}")), b"")
}

#[test]
#[ignore = "needs root"]
fn a_rollback_that_was_killed_in_format_1_is_finished_by_asking_again() {
    let script = "test ! -e a; guard rollback --yes --last 2; guard verify; diff -r . ../before/ws; guard redo --yes; cat *";
    on_image("store-format-1/unfinished.img.gz", script).ok().prints("new\nold f\n");
}

#[test]
#[ignore = "needs root"]
fn a_store_of_format_2_or_3_rolls_back() {
    let script = "mount --bind /mnt/lent /mnt/lent
        guard verify; guard log; guard checkpoint --list; guard diff --patch --since 2000-01-01 | grep '^+last'
        guard rollback --yes --merge --last 100; diff -r . ../before/ws; test ../lent/far -ef ../lent/twin
        guard redo --yes; test ! -e hooked; head -1 edited; tail -1 edited; guard verify";
    for image in ["store-format-2/disk.img.gz", "store-format-3/disk.img.gz"] {
        on_image(image, script).ok().prints("Tidy up").prints("tidy").prints("mine\nlast\n");
    }
}

#[test]
#[ignore = "needs root"]
fn a_checkpoint_with_the_first_kind_of_index_leads_back() {
    let script = "grep -q 'guard snapshot 1' $GUARD_HOME/snapshots/checkpoints/*/shelf/index
        guard rollback --yes --to tidy; tail -n 1 killed; head -n 1 edited
        guard trash empty --yes > /dev/null; rm -r made; guard rollback --yes --to tidy; cat made/file";
    on_image("store-format-2/disk.img.gz", script).ok().prints("killed 20\nedited 1\nnew\n");
}

/// Converts an old store again and again, with strace injecting `fault` at each of the conversion's system calls in
/// turn. After each fault, it rolls everything back.
fn convert_with_a_fault_at_every(calls: &[&str], fault: &str) {
    for call in calls {
        for number in 1.. {
            let script = format!(
                "mount --bind /mnt/lent /mnt/lent
                strace -o /mnt/trace -e 'inject={call}:{fault}:when={number}' guard checkpoint --list || true
                grep -q -e INJECTED -e 'killed by' /mnt/trace || {{ echo no such call; exit; }}
                guard verify; guard rollback --yes --merge --last 100; diff -r . ../before/ws
                guard rollback --yes --to tidy; cat made/file"
            );
            println!("{fault} at {call} number {number}");
            let done = on_image("store-format-2/disk.img.gz", &script).ok();
            if done.stdout.contains("no such call") {
                assert!(number > 1, "the conversion never calls {call}");
                break;
            }
            assert!(done.stdout.ends_with("new\n"), "{done:#?}");
        }
    }
}

#[test]
#[ignore = "needs root and strace"]
fn a_conversion_survives_a_kill_at_every_step() {
    convert_with_a_fault_at_every(&["/^rename", "/^(unlink|rmdir)", "pwrite64"], "error=EIO:signal=KILL");
}

#[test]
#[ignore = "needs root and strace"]
fn a_conversion_survives_a_full_disk_at_every_write() {
    convert_with_a_fault_at_every(&["write", "pwrite64", "/^mkdir"], "error=ENOSPC");
}
