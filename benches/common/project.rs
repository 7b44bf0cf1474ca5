//! A scratch project in which guard's hooks are timed against a shadow git repository. That is a separate repository in
//! which other tools save the project after each tool call.

#![allow(dead_code, reason = "each benchmark uses a part")]

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

pub const GUARD: &str = env!("CARGO_BIN_EXE_guard");

pub struct Bench {
    pub root: PathBuf,
    pub workspace: PathBuf,
}

impl Bench {
    pub fn new(scratch: &tempfile::TempDir) -> Self {
        let root = scratch.path().canonicalize().unwrap();
        let workspace = root.join("home/work");
        fs::create_dir_all(&workspace).unwrap();
        Self { root, workspace }
    }

    pub fn megabytes(&self, folder: &str) -> f64 {
        let size = self.output(self.command("du").arg("-sk").arg(self.root.join(folder)));
        size.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.workspace).stdin(Stdio::null());
        command.env("HOME", self.root.join("home")).env("GUARD_HOME", self.root.join("store"));
        // cargo's library path would slow the start of every program.
        for name in ["LD_LIBRARY_PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
            command.env_remove(name);
        }
        command
    }

    pub fn output(&self, command: &mut Command) -> String {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{command:?}: {output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Runs `command`, and returns the seconds that it took and what it printed.
    pub fn timed(&self, command: &mut Command) -> (f64, String) {
        let start = Instant::now();
        let printed = self.output(command);
        (start.elapsed().as_secs_f64(), printed)
    }

    pub fn git(&self, args: &[&str]) -> f64 {
        let mut git = self.command("git");
        git.env("GIT_DIR", self.root.join("shadow")).env("GIT_WORK_TREE", &self.workspace);
        self.timed(git.args(args)).0
    }

    pub fn shadow_snapshot(&self) -> f64 {
        self.git(&["add", "-A"]) + self.git(&["write-tree"])
    }

    /// Returns the seconds that the hook takes for the event `name`. The event's command is a program that guard does
    /// not know, so guard must scan the whole workspace.
    pub fn hook(&self, name: &str) -> f64 {
        self.hook_for(name, "Bash", &json!({"command": "./tool"}))
    }

    pub fn hook_for(&self, name: &str, tool: &str, input: &Value) -> f64 {
        let event = json!({
            "session_id": "bench", "cwd": self.workspace, "hook_event_name": name, "prompt": "go on",
            "tool_name": tool, "tool_use_id": "call", "tool_input": input,
        });
        let path = self.root.join("event");
        fs::write(&path, event.to_string()).unwrap();
        let (seconds, printed) =
            self.timed(self.command(GUARD).args(["hook", "claude"]).stdin(fs::File::open(path).unwrap()));
        assert!(!printed.contains("systemMessage"), "the hook warned: {printed}");
        seconds
    }

    pub fn call(&self, work: impl FnOnce()) -> f64 {
        let before = self.hook("PreToolUse");
        work();
        before + self.hook("PostToolUse")
    }

    /// Moves guard's store and the shadow repository aside, so that the next round starts with neither. They are not
    /// deleted, since ext4 is slow to reuse the inodes of files that were just deleted.
    pub fn start_afresh(&self) {
        for old in ["store", "shadow"].map(|name| self.root.join(name)).iter().filter(|it| it.exists()) {
            fs::rename(old, self.root.join(format!("aside-{}", fastrand::u64(..)))).unwrap();
        }
        self.git(&["init", "-q"]);
        rustix::fs::sync();
    }
}
