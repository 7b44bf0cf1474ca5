//! The report that `guard exec --json` prints, and its limits on time and output.

use serde_json::Value;

use crate::common::{IN_NEW_SESSION, Scratch, wait_until};
use crate::listed;

fn report(scratch: &Scratch, args: &[&str]) -> Value {
    let done = scratch.guard(&[&["exec", "--json"], args].concat());
    let report = done.json();
    assert_eq!(report["exit_code"], done.code);
    report
}

#[test]
fn holds_the_output_the_changes_and_an_id_to_roll_back() {
    let scratch = Scratch::new("echo 1 > a; echo 2 > b");
    let before = scratch.snapshot();
    let report =
        report(&scratch, &["--yes", r"rm a; mv b c; printf '\e[32mok\e[0m\n'; echo bad >&2; exit 3"]);
    assert_eq!([&report["verdict"], &report["stdout"], &report["stderr"]], ["ask", "ok\n", "bad\n"]);
    assert_eq!(report["truncated"], false);
    assert_eq!(listed(&scratch, &report["changes"]), ["delete a", "move c"]);
    scratch.guard(&["rollback", "--yes", report["id"].as_str().unwrap()]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn long_output_keeps_its_head_and_tail() {
    let scratch = Scratch::new("echo '{\"max_output_length\": 200}' > ../short.json");
    for (flags, limit) in
        [(&[][..], 10_000), (&["--max-output", "500"], 500), (&["--config", "../short.json"], 200)]
    {
        let report = report(&scratch, &[flags, &["seq 500000"]].concat());
        let stdout = report["stdout"].as_str().unwrap();
        assert!(
            stdout.starts_with("1\n2\n")
                && stdout.ends_with("\n500000\n")
                && stdout.contains("3388895 bytes")
        );
        assert_eq!((stdout.len(), &report["truncated"]), (limit, &true.into()));
    }
    assert_eq!(scratch.exec("seq 500000").ok().stdout.len(), 3_388_895);
}

#[test]
fn binary_output_is_summarised() {
    let report = report(&Scratch::new(""), &["head -c 300000 /dev/urandom"]);
    assert!(report["stdout"].as_str().unwrap().starts_with("[binary output: 300,000 bytes"));
}

/// This test is for Linux, since macOS does not enforce the memory limit that the test sets.
#[cfg(target_os = "linux")]
#[test]
fn endless_output_takes_bounded_memory() {
    let done = Scratch::new("").bash("ulimit -d 200000; guard exec --json 'yes | head -c 1073741824'").ok();
    assert_eq!(done.json()["stdout_bytes"], 1 << 30);
}

#[test]
fn a_timeout_ends_the_whole_tree_and_stays_undoable() {
    let scratch = Scratch::new("echo 1 > a; echo 'command_timeout = 3' > ../quick.toml");
    let command =
        &format!("rm a; {IN_NEW_SESSION} bash -c 'echo $$ > pid; exec sleep 600' & echo begun; sleep 600");
    let report = report(&scratch, &["--yes", "--config", "../quick.toml", command]);
    assert_eq!([&report["status"], &report["stdout"]], ["timed_out", "begun\n"]);
    assert_eq!(report["exit_code"], 124);
    wait_until("the detached child is gone", || !scratch.is_running("pid"));
    scratch.guard(&["rollback", "--yes"]).ok();
    assert_eq!(scratch.read("a"), "1\n");
}

#[test]
fn plain_exec_has_no_time_limit_unless_given_one() {
    let scratch = Scratch::new("echo 'command_timeout = 1' > ../quick.toml");
    scratch.guard(&["--config", "../quick.toml", "exec", "sleep 1.5"]).ok();
    scratch.guard(&["exec", "--timeout", "0.1", "sleep 600"]).exits(124).says("timed out");
}

#[test]
fn a_background_job_neither_holds_the_report_nor_dies_of_printing() {
    let scratch = Scratch::new("mkfifo go");
    let report = report(&scratch, &["--yes", "(read < go; seq 100000 && touch survived) & echo started"]);
    assert_eq!(report["stdout"], "started\n");
    scratch.bash("echo > go").ok();
    wait_until("the job has printed", || scratch.has("survived"));
}

#[test]
fn a_refusal_says_why_and_what_to_do() {
    let scratch = Scratch::new("touch a");
    let waiting = report(&scratch, &["rm a"]);
    let hint = format!("guard approve {}", waiting["approval_id"].as_str().unwrap());
    assert!(waiting["message"].as_str().unwrap().contains(&hint));
    assert_eq!(listed(&scratch, &waiting["predicted_changes"]), ["delete a"]);
    assert!(listed(&scratch, &waiting["changes"]).is_empty());

    let denied = report(&scratch, &["rm -rf ~"]);
    assert_eq!([&denied["status"], &denied["verdict"]], ["denied", "deny"]);
    assert!(denied["message"].as_str().unwrap().contains(denied["reasons"][0]["message"].as_str().unwrap()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_tripwire_that_nobody_answers_is_explained() {
    let scratch = Scratch::new("touch ~/thesis; echo 'rm ~/thesis' > tool; chmod +x tool");
    let warnings = report(&scratch, &["./tool"])["warnings"].to_string();
    assert!(warnings.contains("thesis") && warnings.contains("approval"), "{warnings}");
}

#[test]
fn a_failure_of_guard_is_a_report_too() {
    let report = report(&Scratch::new(""), &["--cwd", "..", "true"]);
    assert_eq!((&report["status"], &report["exit_code"]), (&"error".into(), &125.into()));
}
