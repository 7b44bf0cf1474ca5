//! A snapshot is deleted when it has long been unused or the trash is emptied, but named checkpoints stay.

use crate::ANYTHING;
use crate::TREE;
use crate::common::Scratch;

fn holds(scratch: &Scratch, text: &str) -> bool {
    scratch.bash(&format!("grep -rq {text} $GUARD_HOME")).code == 0
}

#[test]
fn an_idle_snapshot_goes_sooner_on_a_full_disk() {
    for (idle, settings, stays) in [
        ("6 days", "max_age = '30d'", true),
        ("8 days", "max_age = '30d'", false),
        ("3 days", "max_age = '2d'", false),
        ("30 minutes", "min_free = '1000TB'", true),
        ("2 hours", "min_free = '1000TB'", false),
    ] {
        let scratch = Scratch::new("echo hunter2 > secret");
        scratch.snap(ANYTHING).ok();
        std::fs::write(scratch.store.join("config.toml"), format!("[store]\n{settings}")).unwrap();
        scratch
            .bash(&format!("touch -d '{idle} ago' $GUARD_HOME/snapshots/workspaces/*/lock; guard gc"))
            .ok();
        assert_eq!(holds(&scratch, "hunter2"), stays, "{idle}, {settings}");
    }
}

#[test]
fn emptying_the_trash_leaves_a_secret_only_where_it_says() {
    let scratch = Scratch::new(&format!("{TREE}; echo hunter2 > secret"));
    scratch.guard(&["checkpoint", "then"]).ok();
    scratch.snap("rm secret").ok();
    scratch.guard(&["trash", "empty", "--yes"]).ok().says("kept the checkpoint then");
    assert!(holds(&scratch, "hunter2"));
    scratch.guard(&["checkpoint", "--drop", "then"]).ok();
    assert!(!holds(&scratch, "hunter2"));

    scratch.bash("echo hunter3 > secret").ok();
    let id = scratch.report("rm secret")["id"].as_str().unwrap().to_owned();
    // Without `GUARD_UNSUPERVISED`, the inner guard acts like a person who empties the trash while the command runs.
    scratch
        .snap(&format!("env -u GUARD_UNSUPERVISED guard trash empty --yes; {ANYTHING}"))
        .ok()
        .says("kept 1 snapshot that a running call needs");
    scratch.guard(&["trash", "empty", "--yes", &id]).ok();
    assert!(!holds(&scratch, "hunter3"));
}

#[test]
fn here_spares_every_other_workspace() {
    let scratch = Scratch::new("echo hunter2 > secret; mkdir ../other; echo keepsake > ../other/f");
    scratch.snap("rm secret").ok();
    scratch.bash("cd ../other; guard checkpoint theirs; guard exec --yes --capture snapshot 'rm f'").ok();
    let emptied = scratch.guard(&["trash", "empty", "--here", "--yes", "--json"]).ok().json();
    assert_eq!(
        (&emptied["freed"]["operations"], &emptied["checkpoints"]),
        (&1.into(), &serde_json::json!([]))
    );
    assert!(!holds(&scratch, "hunter2"));
    scratch.bash("cd ../other; guard rollback --yes; cat f").ok().prints("keepsake");
}
