use crate::common::{Done, Scratch};
use crate::write_config;

#[track_caller]
fn status(done: &Done, name: &str) -> String {
    let report = done.json();
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    check.expect(name)["status"].as_str().unwrap().to_owned()
}

#[test]
fn proves_capture_and_leaves_no_trace() {
    let scratch = Scratch::new("mkdir ~/tmp");
    scratch.guard(&["init", "gemini", "--yes"]).ok();
    scratch.guard(&["init", "codex", "--yes"]).ok();
    let done = scratch.bash("TMPDIR=~/tmp guard doctor --json").ok();
    for (name, wanted) in
        [("static", "ok"), ("store", "ok"), ("gemini", "ok"), ("codex", "warning"), ("cursor", "absent")]
    {
        assert_eq!(status(&done, name), wanted, "{name}");
    }
    assert_eq!(status(&done, "syscall"), if cfg!(target_os = "linux") { "ok" } else { "warning" });
    assert_eq!(scratch.bash("ls -A . ~/tmp | grep -vc -e : -e ^$").stdout, "0\n");
    assert!(!scratch.guard(&["log", "--json"]).ok().stdout.contains("probe"));
}

#[test]
fn fails_when_something_is_broken() {
    let scratch = Scratch::new("touch file");
    assert_eq!(
        status(&scratch.bash("GUARD_HOME=file/store guard doctor --json").exits(1), "store"),
        "broken"
    );

    scratch.exec("rm file").ok();
    scratch.bash("rm $GUARD_HOME/ops/*.journal").ok();
    assert_eq!(status(&scratch.guard(&["doctor", "--json"]).exits(1), "journal"), "broken");

    // An rm that deletes nothing: the proof must notice.
    scratch.bash("mkdir bin; ln -s $(type -P true) bin/rm").ok();
    scratch.bash("PATH=$PWD/bin:$PATH guard doctor").exits(1).prints("did not delete the scratch file");

    write_config(&scratch, "profile = ");
    scratch.guard(&["doctor"]).exits(1).prints("FAIL").prints("config.toml");
}

#[test]
fn warns_of_less_free_space_than_was_configured() {
    let scratch = Scratch::new("");
    write_config(&scratch, "[store]\nmin_free = '100000G'");
    assert_eq!(status(&scratch.guard(&["doctor", "--json"]).ok(), "store"), "warning");
}
