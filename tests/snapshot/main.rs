//! Snapshot capture and checkpoints, end to end.

#[path = "../common/mod.rs"]
mod common;

mod calls;
mod checkpoints;
mod days;
mod disks;
mod exact;
mod faults;
mod histories;
mod intent;
mod keeping;
mod limits;
mod typed;
mod upkeep;

use common::{Done, Scratch};
use serde_json::{Value, json};

const TREE: &str = "mkdir -p src/lib docs; echo one > src/a; echo two > src/b; echo deep > src/lib/c
    echo note > docs/n; echo top > top; find . -exec touch -h -d '2021-03-04 05:06:07.123456789' {} +";

/// A command that changes nothing. guard cannot know that, so it takes a snapshot.
const ANYTHING: &str = "rev /dev/null | sh";

impl Scratch {
    /// Runs `command` with `guard exec` under snapshot capture.
    fn snap(&self, command: &str) -> Done {
        self.guard(&["exec", "--yes", "--capture", "snapshot", command])
    }

    /// Runs `command` with `guard exec --json` under snapshot capture, and returns the report.
    #[track_caller]
    fn report(&self, command: &str) -> Value {
        self.guard(&["exec", "--yes", "--json", "--capture", "snapshot", command]).json()
    }

    fn rollback(&self, args: &[&str]) -> Done {
        self.guard(&[&["rollback", "--yes"], args].concat())
    }

    /// Returns the operations that `guard log --json` lists, newest first.
    #[track_caller]
    fn operations(&self) -> Vec<Value> {
        self.guard(&["log", "--json"]).ok().json()["operations"].as_array().unwrap().clone()
    }

    /// Sends one of Claude Code's events. `call` is a tool call's id and command.
    #[track_caller]
    fn event(&self, session: &str, name: &str, call: Option<(&str, &str)>) -> Done {
        self.tool_event(session, name, call.map(|(id, command)| (id, "Bash", json!({"command": command}))))
    }

    /// Sends one of Claude Code's events. `call` is a tool call's id, the tool's name and its input.
    #[track_caller]
    fn tool_event(&self, session: &str, name: &str, call: Option<(&str, &str, Value)>) -> Done {
        let mut event =
            json!({"session_id": session, "cwd": self.workspace, "hook_event_name": name, "prompt": "go"});
        if let Some((id, tool, input)) = call {
            event["tool_name"] = tool.into();
            event["tool_use_id"] = id.into();
            event["tool_input"] = input;
        }
        self.guard_with_input(&["hook", "claude"], event.to_string().as_bytes()).ok()
    }

    /// Sends the event that comes before the command `./ID`, a program whose effects guard does not know.
    #[track_caller]
    fn before(&self, id: &str) -> Done {
        self.event("s1", "PreToolUse", Some((id, &format!("./{id}"))))
    }

    #[track_caller]
    fn after(&self, id: &str) -> Done {
        self.event("s1", "PostToolUse", Some((id, &format!("./{id}"))))
    }
}

/// Checks that `command` does under guard what it does in bash, and that an undo, a redo and a second undo are exact.
#[track_caller]
fn round_trip(make: fn(&str) -> Scratch, setup: &str, capture: &str, command: &str) {
    let (plain, scratch) = (make(setup), make(setup));
    let before = scratch.snapshot();
    let (expected, done) =
        (plain.bash(command), scratch.guard(&["exec", "--yes", "--capture", capture, command]));
    assert_eq!((done.code, &done.stdout), (expected.code, &expected.stdout), "{command}: {}", done.stderr);
    let after = scratch.snapshot();
    assert_ne!(after, before, "{command} changed nothing");
    assert_eq!(after.paths(), plain.snapshot().paths(), "{command}");
    for (verb, wanted) in [("rollback", &before), ("redo", &after), ("rollback", &before)] {
        eprintln!("{verb} of {command}");
        let undone = scratch.snapshot();
        scratch.guard(&[verb, "--yes"]).ok();
        scratch.snapshot().assert_is(wanted);
        if verb == "rollback" {
            scratch.snapshot().assert_times(&undone, wanted);
        }
    }
    scratch.guard(&["verify"]).ok();
    for each in [plain, scratch] {
        each.bash("chmod -R u+rwx .");
    }
}

/// A filesystem that is mounted in the scratch folder until this value is dropped.
struct Mount(std::path::PathBuf);

impl Mount {
    /// Runs `script`, which must mount a filesystem at the path `$at`.
    #[track_caller]
    fn new(scratch: &Scratch, script: &str) -> Self {
        scratch.bash(&format!("set -e; at=../disk; mkdir $at; {script}")).ok();
        Self(scratch.root.join("disk"))
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        std::process::Command::new("umount").arg("--lazy").arg(&self.0).status().unwrap();
    }
}
