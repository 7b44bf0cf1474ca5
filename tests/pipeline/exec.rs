//! `guard exec` behaves like `bash -c`, and says what a command destroyed.

use crate::common::{GUARD, Scratch, finish};
use crate::listed;

#[test]
fn passes_streams_and_status_through_and_says_nothing() {
    let scratch = Scratch::new("");
    let command = r"cat; printf '\e[31m%s' $0 >&2; touch new; exit 7";
    let done = scratch.guard_with_input(&["exec", command], b"in\0put").exits(7);
    assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("in\0put", "\x1b[31mbash"));
}

#[test]
fn dies_of_the_signal_that_ended_the_command() {
    use std::os::unix::process::ExitStatusExt;
    let status = Scratch::new("").command(GUARD).args(["exec", "--yes", "kill -TERM $$"]).status().unwrap();
    assert_eq!(status.signal(), Some(libc::SIGTERM));
}

#[test]
fn one_line_says_what_was_destroyed_and_how_to_undo_it() {
    let scratch = Scratch::new("echo 1 > a; echo 2 > b; echo 3 > c");
    let before = scratch.snapshot();
    let done = scratch.exec("rm a b; echo x > c").ok().says("deleted 2 files, overwrote 1 file");
    assert_eq!(done.stderr.lines().count(), 1);
    assert!(!done.stderr.contains("trash"));
    let undo: Vec<&str> = done.stderr.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    scratch.guard(&[&undo[..], &["--yes"]].concat()).ok();
    scratch.snapshot().assert_is(&before);
}

/// This test is for Linux, since only syscall capture moves a whole tree to the trash.
#[cfg(target_os = "linux")]
#[test]
fn says_that_deleting_has_freed_no_space() {
    let scratch =
        Scratch::new("head -c $((110 << 20)) /dev/zero > big; mkdir -p tree/sub; touch tree/sub/{1..2000}");
    scratch.exec("rm big").ok().says("110.0 MB").says("guard trash empty");
    scratch.exec("rm -rf tree").ok().says("guard trash empty");
}

/// This test is for Linux, since snapshots do not save large build output.
#[cfg(target_os = "linux")]
#[test]
fn every_way_in_says_so_even_of_build_output() {
    let scratch = Scratch::new(
        "mkdir target; head -c $((110 << 20)) /dev/zero > target/big; echo 'rm target/big' > clean",
    );
    let clean = |way: &[&str]| {
        let done = scratch.guard(way).ok();
        scratch.guard(&["rollback", "--yes"]).ok();
        done
    };
    for way in [&["exec", "sh clean"][..], &["-c", "sh clean"], &["run", "--", "sh", "clean"]] {
        clean(way).says("the trash holds 110.0 MB").says("guard trash empty");
    }
    let warnings = clean(&["exec", "--json", "sh clean"]).json()["warnings"].to_string();
    assert!(warnings.contains("110.0 MB") && warnings.contains("guard trash empty"), "{warnings}");

    scratch.bash("echo 'rm target/big; touch target/new' > rebuild").ok();
    assert_eq!(clean(&["exec", "sh rebuild"]).stderr, "");
}

#[test]
fn several_words_keep_their_quoting() {
    let scratch = Scratch::new("touch a.txt");
    let words = ["exec", "printf", "[%s]", "two words", "*.txt", "$HOME", "it's", "", ";", "--json"];
    assert_eq!(scratch.guard(&words).ok().stdout, "[two words][*.txt][$HOME][it's][][;][--json]");
    assert_eq!(scratch.guard(&["exec", "--", "A=x y", "printenv", "A"]).ok().stdout, "x y\n");
}

#[test]
fn options_after_a_quoted_command_are_guards() {
    let scratch = Scratch::new("touch a");
    scratch.guard(&["exec", "rm -f a", "--dry-run", "--profile", "auto"]).ok().prints("dry run");
    scratch.guard(&["exec", "--yes", "rm -f a", "stray"]).exits(125).says("unexpected stray");
    assert!(scratch.has("a"));
}

#[test]
fn cwd_must_stay_inside_the_workspace() {
    let scratch = Scratch::new("mkdir sub ../ws2; ln -s ../ws2 out; ln -s sub in; touch file");
    scratch.guard(&["exec", "--cwd", "in", "pwd -P"]).ok().prints("/ws/sub\n");
    for outside in ["..", "../ws2", "out", "sub/../../ws2"] {
        scratch.guard(&["exec", "--cwd", outside, "touch x"]).exits(125).says("outside the workspace");
    }
    scratch.guard(&["exec", "--cwd", "file", "true"]).exits(125).says("not a folder");
    scratch.guard(&["exec", "--cwd", "absent", "true"]).exits(125).says("No such file");
}

#[test]
fn a_missing_bash_is_explained() {
    let scratch = Scratch::new("");
    let done = finish(scratch.command(GUARD).env("PATH", &scratch.home).args(["exec", "true"]), b"");
    done.exits(125).says("no bash on PATH").says("hint:");
}

#[test]
fn a_bad_timeout_is_a_usage_error() {
    for bad in ["soon", "-1", "nan"] {
        Scratch::new("").guard(&["exec", &format!("--timeout={bad}"), "true"]).exits(2).says("give seconds");
    }
}

#[test]
fn static_capture_says_what_it_cannot_cover() {
    let scratch = Scratch::new("touch a; printf 'true' > tool; chmod +x tool");
    scratch
        .guard(&["exec", "--yes", "--capture", "static", "./tool"])
        .ok()
        .says("cannot undo")
        .says("./tool");
    let done = scratch.guard(&["exec", "--yes", "--capture", "static", "rm a"]).ok();
    assert!(!done.stderr.contains("cannot undo"), "{done:?}");
}

#[test]
fn secrets_are_withheld_unless_the_config_passes_them() {
    let scratch = Scratch::new("echo 'pass_env = [\"NPM_*\"]' > ../pass.toml");
    let secret = [
        ("GITHUB_TOKEN", "s3cr3t"),
        ("AWS_SECRET_ACCESS_KEY", "s3cr3t"),
        ("DATABASE_URL", "postgres://app:s3cr3t@db/app"),
        ("INNOCENT", "ghp_s3cr3tAbCdEfGhIjKlMnOpQrStUvWx"),
    ];
    let passed =
        [("SSH_AUTH_SOCK", "/a"), ("AWS_REGION", "b"), ("NPM_TOKEN", "c"), ("REDIS_URL", "redis://d:1")];
    let run = |command: &str| {
        let args = ["--config", "../pass.toml", "exec", "--yes", command];
        finish(scratch.detached(GUARD).envs(secret).envs(passed).args(args), b"").ok()
    };
    let done = run("env");
    assert!(!done.stdout.contains("s3cr3t") && done.stderr.is_empty(), "{done:?}");
    assert!(passed.iter().all(|(name, value)| done.stdout.contains(&format!("{name}={value}\n"))));
    run("echo \"[$GITHUB_TOKEN]\"").prints("[]").says("GITHUB_TOKEN looks secret and is withheld");
}

#[test]
fn a_typed_secret_reaches_the_command_but_not_the_store() {
    let scratch = Scratch::new("");
    scratch.exec("API_KEY=hunter2 printenv API_KEY; touch made").ok().prints("hunter2");
    scratch.bash("grep -rF 'API_KEY=***' \"$GUARD_HOME\"").ok();
    scratch.bash("grep -r hunter2 \"$GUARD_HOME\"").exits(1);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn an_exact_dry_run_sees_inside_scripts() {
    let scratch = Scratch::new("echo old > a; touch b; echo 'echo new > a; rm b; echo hi; exit 3' > s.sh");
    let before = scratch.snapshot();
    let report = scratch.guard(&["exec", "--dry-run", "--json", "bash s.sh"]).ok().json();
    assert_eq!(listed(&scratch, &report["changes"]), ["delete b", "modify a"]);
    assert_eq!(
        (&report["dry_run"], &report["exit_code"], &report["stdout"]),
        (&"exact".into(), &3.into(), &"hi\n".into())
    );
    scratch.guard(&["exec", "--dry-run", "bash s.sh"]).ok().prints("exact").prints("-old").prints("+new");
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_dry_run_without_overlays_is_labelled_as_predicted() {
    // An exact dry run is not possible under another guard, so the inner guard can only predict.
    let scratch = Scratch::new("touch a");
    let report = scratch.exec("guard exec --dry-run --json 'rm a'").ok().json();
    assert_eq!(report["dry_run"], "predicted");
    assert_eq!(listed(&scratch, &report["changes"]), ["delete a"]);
    scratch.exec("guard exec --dry-run 'rm a'").ok().prints("dry run, predicted");
    assert!(scratch.has("a"));
}

#[test]
fn a_dry_run_never_runs_a_denied_command() {
    let report =
        Scratch::new("").guard(&["exec", "--dry-run", "--json", "echo ran; rm -rf ~"]).exits(126).json();
    assert_eq!((&report["status"], &report["stdout"]), (&"denied".into(), &"".into()));
}

#[test]
fn a_dry_run_shows_nothing_that_a_real_run_would_keep_back() {
    let scratch = Scratch::new("mkdir ~/.ssh ../vault; echo s3cr3t | tee ~/.ssh/id_rsa > ../vault/plans");
    let unapproved = scratch.guard(&["exec", "--dry-run", "cat ~/.ssh/id_rsa | tee copy"]).ok();
    let flags = ["exec", "--dry-run", "--yes", "--sandbox", "landlock", "--hide", "../vault"];
    let hidden = scratch.guard(&[&flags[..], &["cat ../vault/* | tee copy; rm ../vault/*"]].concat()).ok();
    for done in [unapproved, hidden] {
        assert!(
            done.stdout.contains("copy") && !done.stdout.contains("s3cr3t") && !done.stdout.contains("plans"),
            "{done:?}"
        );
    }
}
