//! A store that an earlier release wrote, which every later one must roll back.

use crate::common::{GUARD, Scratch, tree};

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/store-format-1/store.tar.gz");

/// Runs `script` where the fixture was made: the scratch folder is `/tmp`, and two folders are mounts.
fn inside(scratch: &Scratch, script: &str) -> crate::common::Done {
    let enter = "mount --bind .. /tmp; cd /tmp/fixture; mount --bind disk disk; mount --bind bare bare; cd ws
        export HOME=/tmp/home GUARD_HOME=/tmp/fixture/store PATH=/tmp/bin:$PATH";
    let mut command = scratch.detached("unshare");
    command.args(["--map-root-user", "--mount", "bash", "-ec", &format!("{enter}\n{script}")]);
    crate::common::finish(&mut command, b"")
}

#[test]
#[ignore = "needs user namespaces and GNU tar"]
fn a_store_of_format_1_rolls_back() {
    let scratch = Scratch::new("mkdir ../bin ../fixture");
    std::fs::copy(GUARD, scratch.root.join("bin/guard")).unwrap();
    let mut tar = scratch.command("tar");
    tar.args(["-C", "../fixture", "--xattrs", "--no-same-owner", "-xpzf", ARCHIVE]);
    crate::common::finish(&mut tar, b"").ok();
    let snapshot = |folder: &str| tree::snapshot(&scratch.root.join("fixture").join(folder));
    let after = snapshot("ws");
    assert_ne!(after, snapshot("before/ws"));

    inside(&scratch, "guard verify").ok().prints("no faults");
    inside(&scratch, "guard log").ok().prints("rm expired");
    inside(&scratch, "guard rollback --last 100 --yes").says("expired, and cannot come back: expired");
    // The first command's file has expired, but its folder's time went back with it.
    scratch.bash("cd ../fixture; touch -r before/ws ws").ok();
    snapshot("ws").assert_is(&snapshot("before/ws"));
    snapshot("bare").assert_is(&snapshot("before/bare"));
    assert_eq!(scratch.read("../fixture/disk/far"), "far\n");

    inside(&scratch, "guard redo --yes; guard verify").ok();
    snapshot("ws").without_times().assert_is(&after.without_times());
}
