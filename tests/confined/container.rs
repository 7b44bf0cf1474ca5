//! The container sandbox against a real Podman, with an image made of this machine's bash.
//!
//! Podman has no daemon, so it can be kept from the machine's own network, cgroups and folders. Docker
//! cannot, and `scripts/check-docker` tries it in a virtual machine.

use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::common::podman::Podman;
use crate::common::{Done, GUARD, Scratch, finish, wait_until};

impl Podman {
    fn sandboxed(&self, subcommand: &str, args: &[&str]) -> Command {
        let mut command = self.command(GUARD);
        command.arg(subcommand);
        command.args(["--sandbox", "podman", "--image", "localhost/bash", "--no-network"]).args(args);
        command
    }

    fn guard(&self, subcommand: &str, args: &[&str]) -> Done {
        finish(&mut self.sandboxed(subcommand, args), b"")
    }

    fn has_containers(&self) -> bool {
        !self.ask(&["ps", "--all", "--quiet"]).ok().stdout.is_empty()
    }

    /// With a command whose preview names nothing, so that only a snapshot can bring the file back.
    fn undoes_what_a_container_did(&self) {
        let script =
            r#"cat .env; read -r name <<< "$(cat <<< src)"; bash <<< "rm -r $name; touch new"; exit 7"#;
        let before = self.place.snapshot().without_times();
        for (subcommand, flags) in [("exec", &["--yes"][..]), ("run", &[])] {
            let args = [flags, &["--hide=.env", "--", "bash", "-c", script]].concat();
            assert_eq!(self.guard(subcommand, &args).exits(7).stdout, "");
            assert!(!self.place.has("src") && !self.has_containers());
            self.place.bash(r#"[ "$(stat -c %u:%g new)" = "$(stat -c %u:%g .env)" ]"#).ok();
            self.place.guard(&["rollback", "--yes"]).ok();
            self.place.snapshot().without_times().assert_is(&before);
        }
    }

    fn leaves_no_container_after(&self, kill: fn(Pid, Signal) -> rustix::io::Result<()>) {
        let mut command = self.sandboxed("exec", &["--yes", "rm -r src; touch started; sleep 600"]);
        let mut guard = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the container runs", || self.place.has("started"));
        assert!(self.has_containers());
        kill(Pid::from_child(&guard), Signal::KILL).unwrap();
        guard.wait().unwrap();
        wait_until("the container is gone", || !self.has_containers());
        self.place.guard(&["rollback", "--yes"]).ok();
        assert_eq!(self.place.read("src/file"), "precious\n");
        assert!(!self.place.has("started"));
    }
}

#[test]
#[ignore = "needs root, podman, crun and catatonit"]
fn a_command_and_an_agent_in_a_container_are_undone() {
    Podman::start().undoes_what_a_container_did();
}

#[test]
#[ignore = "needs root, podman, crun and catatonit"]
fn a_container_does_not_outlive_a_killed_guard() {
    let podman = Podman::start();
    podman.leaves_no_container_after(kill_process);
    podman.leaves_no_container_after(kill_process_group);
}

#[test]
#[ignore = "needs root, podman, crun and catatonit"]
fn a_container_that_ignores_the_timeout_is_gone_before_its_changes_are_recorded() {
    let podman = Podman::start();
    let stubborn = "trap '' TERM; while :; do echo more >> log; sleep 0.01; done";
    podman.guard("exec", &["--yes", "--timeout=10", stubborn]).exits(124);
    assert!(podman.place.has("log") && !podman.has_containers());
    podman.place.guard(&["rollback", "--yes"]).ok();
    assert!(!podman.place.has("log"));
}

#[test]
fn an_engine_that_is_down_is_named_and_nothing_runs() {
    let scratch = Scratch::new(
        r#"mkdir ../bin; printf '#!/bin/sh\necho the daemon is down >&2; exit 1' > ../bin/docker; chmod +x ../bin/docker"#,
    );
    let run = scratch.bash("PATH=$PWD/../bin:$PATH guard exec --yes --sandbox docker --image any true");
    run.exits(125).says("cannot reach docker: the daemon is down");
}
