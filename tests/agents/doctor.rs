//! `guard doctor` and `guard init` test that recording and undo work, and report what is broken.

use crate::common::{Done, Scratch};
use crate::{write_config, write_in_home};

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
    for (name, wanted) in [
        ("hooks", "ok"),
        ("static", "ok"),
        ("snapshot", "ok"),
        ("in use here", "ok"),
        ("store", "ok"),
        ("gemini", "ok"),
        ("codex", "warning"),
        ("cursor", "absent"),
    ] {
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

    // With an `rm` that deletes nothing, `doctor` must notice that its trial deletion did not happen.
    scratch.bash("mkdir bin; ln -s $(type -P true) bin/rm").ok();
    scratch.bash("PATH=$PWD/bin:$PATH guard doctor").exits(1).prints("did not delete the scratch file");

    write_config(&scratch, "profile = ");
    scratch.guard(&["doctor"]).exits(1).prints("FAIL").prints("config.toml");
}

#[test]
fn init_promises_undo_only_after_a_trial_has_passed() {
    let promise = "`guard undo` takes back the last prompt";
    let scratch = Scratch::new("mkdir no-git bad-git");
    scratch.guard(&["init", "gemini", "--yes"]).ok().says("a large file and git was undone").says(promise);
    let with_path =
        |folder, words| scratch.bash(&format!("G=$(type -P guard); PATH=$PWD/{folder} $G {words}"));
    with_path("no-git", "init gemini").ok().says("git is not installed").says(promise);

    // This fake git damages a file outside any tool call when it is asked for `rev-list`, so the trial's undo cannot
    // restore everything.
    let git = scratch.bash("type -P git").stdout;
    let script =
        format!("#!/bin/sh\ncase $* in *rev-list*) echo x >> tidy.sh ;; esac\nexec {} \"$@\"\n", git.trim());
    std::fs::write(scratch.workspace.join("bad-git/git"), script).unwrap();
    scratch.bash("chmod +x bad-git/git").ok();
    let done = with_path("bad-git:$PATH", "init gemini")
        .exits(1)
        .says("left tidy.sh wrong")
        .says("do not rely on guard");
    assert!(!done.stderr.contains(promise), "{done:?}");
    assert_eq!(status(&with_path("bad-git:$PATH", "doctor --json").exits(1), "hooks"), "broken");
}

#[test]
fn warns_of_less_free_space_than_was_configured() {
    let scratch = Scratch::new("");
    write_config(&scratch, "[store]\nmin_free = '100000G'");
    assert_eq!(status(&scratch.guard(&["doctor", "--json"]).ok(), "store"), "warning");
}

#[test]
fn says_where_hooks_do_not_run_or_do_not_see() {
    let scratch = Scratch::new("");
    write_in_home(&scratch, ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#);
    scratch.guard(&["init", "gemini", "--yes"]).ok().says("hooksConfig.enabled");
    scratch.guard(&["init", "codex", "--yes"]).ok();
    let done = scratch.bash("cd; guard doctor --json").ok().prints("write_stdin");
    assert_eq!([status(&done, "gemini"), status(&done, "in use here")], ["warning", "warning"]);
}

#[test]
fn knows_where_gemini_cli_distrusts_the_folder() {
    let scratch = Scratch::new("guard init gemini --yes");
    let (above, here, beside) = (&scratch.root, &scratch.workspace, scratch.workspace.join("inside"));
    let protection = |rules: &[(&std::path::PathBuf, &str)], variables: &str| {
        let rules: std::collections::BTreeMap<_, _> = rules.iter().copied().collect();
        write_in_home(&scratch, ".gemini/trustedFolders.json", &serde_json::json!(rules).to_string());
        let report = scratch.bash(&format!("{variables} guard status --json")).ok().json();
        let gemini = report["by"].as_array().unwrap().iter().find(|agent| agent["name"] == "gemini");
        gemini.unwrap()["protection"].clone()
    };
    assert_eq!(protection(&[(above, "DO_NOT_TRUST")], ""), "none");
    assert_eq!(protection(&[(above, "TRUST_FOLDER"), (here, "DO_NOT_TRUST")], ""), "none");
    assert_eq!(protection(&[(here, "TRUST_FOLDER")], "GEMINI_RESTRICTED_MODE=true"), "none");
    assert_eq!(protection(&[(above, "DO_NOT_TRUST"), (&beside, "TRUST_PARENT")], ""), "full");
    assert_eq!(protection(&[(here, "DO_NOT_TRUST")], "GEMINI_CLI_TRUST_WORKSPACE=true"), "full");
    scratch.guard(&["doctor"]).prints("does not trust this folder");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root"]
fn warns_root_of_a_missing_ptrace_capability() {
    let done = Scratch::new("").bash("setpriv --bounding-set -sys_ptrace guard doctor --json");
    assert_eq!(status(&done, "CAP_SYS_PTRACE"), "warning");
}

#[test]
fn knows_claude_codes_plugin() {
    let scratch = Scratch::new("");
    for (enabled, wanted) in [(true, "ok"), (false, "absent")] {
        let settings = serde_json::json!({"enabledPlugins": {"guard@guard": enabled}});
        write_in_home(&scratch, ".claude/settings.json", &settings.to_string());
        assert_eq!(status(&scratch.bash("guard doctor --json"), "claude"), wanted);
    }
}

#[test]
fn notices_a_project_that_switches_hooks_off() {
    let scratch = Scratch::new(
        r#"mkdir .claude .gemini; echo '{"disableAllHooks": true}' > .claude/settings.local.json
        echo '{"hooksConfig": {"enabled": false}}' > .gemini/settings.json"#,
    );
    let done = scratch.bash("guard init claude --yes && guard init gemini --yes").ok();
    done.says("disableAllHooks").says("hooksConfig.enabled");
    let done = scratch.guard(&["doctor", "--json"]);
    assert_eq!([status(&done, "claude"), status(&done, "gemini")], ["warning", "warning"]);
}
