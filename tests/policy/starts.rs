//! guard stops a program whose effects cannot be undone when a script starts it, by checking each `execve`. The
//! dangerous tools are fakes that only log their arguments.
#![cfg(target_os = "linux")]

use crate::common::Scratch;
use crate::common::terminal::Terminal;
use crate::write_user_config;

/// Makes a project in which `./job` runs `script`. The fake `./apt-get` starts `./dpkg`, as the real one does.
fn with_job(script: &str) -> Scratch {
    Scratch::new(&format!(
        "for tool in terraform dpkg; do printf '#!/bin/sh\\necho \"$*\" >> ran\\n' > $tool; done
        printf '#!/bin/sh\\n./dpkg -i a.deb; true\\n' > apt-get
        cat > job <<'END'\n#!/bin/bash\n{script}\nEND\nchmod +x job terraform dpkg apt-get"
    ))
}

#[test]
fn a_force_push_inside_a_script_waits_for_a_yes() {
    let scratch = with_job("git push -q --force ~/origin main");
    let setup = "git init -q -b main; git init -q --bare ~/origin; git commit -q --allow-empty -m one
        git push -q ~/origin main; git commit -q --allow-empty --amend -m other";
    scratch.bash(setup).ok();
    let pushed = || scratch.bash("git -C ~/origin log -1 --format=%s main").stdout;
    scratch.guard(&["exec", "./job"]).says("not started").says("git.force-push");
    assert_eq!(pushed(), "one\n");
    scratch.guard(&["exec", "--yes", "./job"]).ok();
    assert_eq!(pushed(), "other\n");
}

#[test]
fn every_profile_stops_only_that_program() {
    for profile in ["default", "balanced", "auto"] {
        let scratch = with_job("./terraform plan; ./terraform destroy; ./terraform show");
        scratch.guard(&["--profile", profile, "exec", "./job"]).ok().says("infra.destroy");
        assert_eq!(scratch.read("ran"), "plan\nshow\n");
    }
}

#[test]
fn a_terminal_is_asked_once_for_each_program() {
    let scratch = with_job("./terraform apply; ./terraform apply; ./terraform destroy; ./apt-get install a");
    let mut terminal = Terminal::start(&scratch, &["guard", "exec", "./job"]);
    terminal.expect("./terraform apply").expect("[y/N] ").send("y\r");
    terminal.expect("./terraform destroy").expect("CONFIRM").send("no\r");
    terminal.expect("./apt-get install a").expect("[y/N] ").send("y\r");
    assert_eq!(terminal.wait(), 0);
    assert_eq!(scratch.read("ran"), "apply\napply\n-i a.deb\n");
}

#[test]
fn what_the_text_shows_runs_under_an_agent_and_what_it_hides_does_not() {
    let command = "./terraform apply; ./apt-get install a; ./job; true";
    let agent = format!("bash -c '{command}'; true");
    for route in
        [&["-c", command][..], &["run", "--", "bash", "-c", command], &["run", "--", "bash", "-c", &agent]]
    {
        let scratch = with_job("./terraform destroy");
        scratch.guard(route).says("infra.destroy").says("guard approve");
        assert_eq!(scratch.read("ran"), "apply\n-i a.deb\n", "{route:?}");
    }
}

#[test]
fn a_person_approves_one_go() {
    let scratch = with_job("./terraform apply");
    let refused = scratch.guard(&["-c", "./job"]).stderr;
    let id = refused.split("`guard approve ").nth(1).and_then(|rest| rest.split('`').next()).unwrap();
    assert_eq!(Terminal::start(&scratch, &["guard", "approve", id]).expect("[y/N] ").send("y\r").wait(), 0);
    scratch.guard(&["-c", "./job"]).ok();
    scratch.guard(&["-c", "./job"]).says("not started");
    assert_eq!(scratch.read("ran"), "apply\n");
}

#[test]
fn a_recipe_counts_as_shown_only_where_guard_has_shown_it() {
    let scratch = with_job("");
    std::fs::write(scratch.workspace.join("Makefile"), "up:\n\t./terraform apply\n").unwrap();
    scratch.guard(&["-c", "make up"]).says("not started");
    assert!(!scratch.has("ran"));
    assert_eq!(Terminal::start(&scratch, &["guard", "exec", "make up"]).expect("[y/").send("y\r").wait(), 0);
    assert_eq!(scratch.read("ran"), "apply\n");
}

#[test]
fn a_download_is_not_held_for_the_ssh_that_carries_it() {
    let scratch = with_job("./rsync -a host:logs/ logs; ./rsync -a logs/ host:www");
    scratch.bash("cp terraform ssh; printf '#!/bin/sh\\n./ssh host rsync --server --sender . logs\\n' > rsync; chmod +x rsync").ok();
    scratch.guard(&["exec", "./job"]).says("remote.overwrite");
    assert_eq!(scratch.read("ran"), "host rsync --server --sender . logs\n");
}

#[test]
fn the_allow_list_reaches_inside_scripts() {
    let scratch = with_job("./terraform apply; ./terraform destroy");
    write_user_config(&scratch, "allow = ['rule:infra.apply']");
    scratch.guard(&["exec", "./job"]).says("infra.destroy");
    assert_eq!(scratch.read("ran"), "apply\n");
}

#[test]
#[ignore = "needs root and setcap"]
fn a_program_that_gets_no_capabilities_is_named() {
    let scratch = Scratch::unprivileged("cp /bin/cat capable; touch f");
    let mut setcap = std::process::Command::new("setcap");
    assert!(
        setcap
            .arg("cap_dac_read_search+ep")
            .arg(scratch.workspace.join("capable"))
            .status()
            .unwrap()
            .success()
    );
    scratch.exec("./capable f").says("./capable gets no privileges");
    assert!(!scratch.exec("cat f").ok().stderr.contains("privileges"));
}
