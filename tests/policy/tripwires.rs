//! Tripwires stop a running command from doing harm that its text did not show.

#![cfg(target_os = "linux")]

use crate::common::Scratch;
use crate::common::terminal::Terminal;
use crate::write_user_config;

/// Makes a home folder with files in it, and a project in which `./job` runs `script`. Under syscall capture, guard
/// leaves it to the tripwires to judge what `./job` does.
fn with_job(script: &str) -> Scratch {
    let home = "mkdir -p ~/Documents ~/.ssh ~/.cache/app; touch ~/Documents/{a,b,c} ~/.cache/app/x; echo key > ~/.ssh/id";
    Scratch::new(&format!("{home}; touch own; cat > job <<'END'\n#!/bin/bash\n{script}\nEND\nchmod +x job"))
}

#[test]
fn a_catastrophe_inside_a_script_never_starts_even_with_yes() {
    let scratch = with_job("rm -rf \"$(printenv HOME)/$UNSET\"; echo went on");
    scratch.exec("./job").says("catastrophe.delete").prints("went on");
    assert!(scratch.home.join("Documents/a").exists());
}

#[test]
fn the_users_deny_rules_reach_inside_scripts() {
    let scratch = with_job("env touch forbidden; touch fine");
    write_user_config(&scratch, "deny = ['touch forbidden']");
    scratch.exec("./job").says("deny rule");
    assert!(scratch.has("fine") && !scratch.has("forbidden"));
}

#[test]
fn with_nobody_to_ask_only_the_unannounced_calls_fail() {
    let scratch = with_job("rm -r ~/Documents; echo x > ~/.ssh/id; rm -r own ~/.cache/app \"$(mktemp)\"");
    scratch.guard(&["exec", "./job"]).ok().says("outside the workspace").says("protected");
    assert!(scratch.home.join("Documents/a").exists());
    assert_eq!(std::fs::read_to_string(scratch.home.join(".ssh/id")).unwrap(), "key\n");
    assert!(!scratch.has("own") && !scratch.home.join(".cache/app").exists());
}

#[test]
fn a_workspace_that_is_renamed_under_an_agent_keeps_its_rules() {
    let scratch = Scratch::new(
        "mkdir ~/app; touch ~/app/{draft,keep.pem} ~/other
         echo 'mv ~/app ~/renamed; rm ~/renamed/draft ~/renamed/keep.pem ~/other' > ~/app/agent.sh",
    );
    write_user_config(&scratch, "protected_paths = ['*.pem']");
    scratch.bash("cd ~/app && guard run -- bash agent.sh").says("it is a protected path");
    let exists = ["renamed/draft", "renamed/keep.pem", "other"].map(|path| scratch.home.join(path).exists());
    assert_eq!(exists, [false, true, true]);
}

#[test]
fn one_answer_covers_a_tree() {
    let scratch = with_job("find ~/Documents -delete");
    assert_eq!(Terminal::start(&scratch, &["guard", "exec", "./job"]).expect("[y/N] ").send("y\r").wait(), 0);
    assert!(!scratch.home.join("Documents").exists());
}

#[test]
fn what_the_preview_announced_trips_nothing() {
    let scratch = with_job("");
    scratch.guard(&["--profile", "auto", "exec", "rm -r ~/Documents"]).ok();
    assert!(!scratch.home.join("Documents").exists());
}

#[test]
fn git_works_in_a_linked_worktree() {
    let scratch = Scratch::new(
        "git init -q ~/main; cd ~/main; git commit -q --allow-empty -m a; git worktree add -q ~/linked",
    );
    let done =
        scratch.bash("cd ~/linked; touch f; guard exec 'git add f && git commit -qm b && git gc -q'").ok();
    assert!(!done.stderr.contains("outside"), "{done:?}");
}
