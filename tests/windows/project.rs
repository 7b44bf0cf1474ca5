//! A scratch project with a home and a store of its own, and the ways in which a user and an agent reach guard.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

pub struct Project {
    _scratch: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub store: PathBuf,
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, 0, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }
}

/// Returns `path` with the prefix `\\?\`, with which Windows accepts any name and any length.
pub fn literal(path: &Path) -> PathBuf {
    format!(r"\\?\{}", path.display()).into()
}

impl Project {
    /// Makes a project with these files, each of which holds its own name.
    pub fn with(files: &[&str]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let real = scratch.path().canonicalize().unwrap();
        let top = Path::new(real.to_str().unwrap().trim_start_matches(r"\\?\"));
        let [root, home, store] = [r"My Code\App", "home", "store"].map(|name| top.join(name));
        let project = Self { _scratch: scratch, root, home, store };
        for folder in [&project.root, &project.home.join("Temp")] {
            fs::create_dir_all(folder).unwrap();
        }
        files.iter().for_each(|name| project.write(name, name));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        literal(&self.root.join(name.replace('/', r"\")))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Opens a file as Word and Excel do, so that others can only read it.
    pub fn hold(&self, name: &str) -> fs::File {
        const SHARE_READ: u32 = 1;
        fs::File::options().read(true).share_mode(SHARE_READ).open(self.path(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Returns every file and folder, spelt as the disk has it, with its content and whether it is read-only.
    pub fn state(&self) -> BTreeMap<String, (Option<Vec<u8>>, bool)> {
        let top = literal(&self.root);
        let describe = |entry: walkdir::DirEntry| {
            let name = format!("{:?}", entry.path().strip_prefix(&top).unwrap());
            let content = entry.file_type().is_file().then(|| fs::read(entry.path()).unwrap());
            (name, (content, entry.metadata().unwrap().permissions().readonly()))
        };
        walkdir::WalkDir::new(&top).min_depth(1).into_iter().map(|entry| describe(entry.unwrap())).collect()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut guard = self.command_of(&guard_exe());
        guard.args(args);
        guard
    }

    /// Returns a command for `program` that starts in the project, and sees none of the real user's folders.
    pub fn command_of(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env("GUARD_HOME", &self.store).env("USERPROFILE", &self.home);
        command.env_remove("APPDATA").env_remove("LOCALAPPDATA").env_remove("HOME").env_remove("SHELL");
        command.env("TEMP", self.home.join("Temp")).env("TMP", self.home.join("Temp"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn guard(&self, args: &[&str]) -> Run {
        run(&mut self.command(args), "")
    }

    /// Runs a cmd command through `guard exec`, with every question answered yes.
    pub fn cmd(&self, text: &str) -> Run {
        self.guard(&["exec", "--yes", "--shell", "cmd", text])
    }

    /// Sends one of Claude Code's events, and returns the answer, which is null if guard says nothing.
    #[track_caller]
    pub fn event(&self, name: &str, mut fields: Value) -> Value {
        (fields["hook_event_name"], fields["session_id"]) = (json!(name), json!("s1"));
        if fields["cwd"].is_null() {
            fields["cwd"] = json!(self.root);
        }
        serde_json::from_str(&run(&mut self.command(&["hook", "claude"]), &fields.to_string()).ok().stdout)
            .unwrap_or_default()
    }

    /// Does `work` between the two events of a tool call.
    pub fn call(&self, tool: &str, input: Value, work: impl FnOnce()) {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        let id = CALLS.fetch_add(1, Ordering::Relaxed).to_string();
        let call = json!({"tool_name": tool, "tool_input": input, "tool_use_id": id});
        self.event("PreToolUse", call.clone());
        work();
        self.event("PostToolUse", call);
    }

    /// Simulates a prompt for which the agent runs a script. `work` makes the script's changes.
    pub fn turn(&self, prompt: &str, work: impl FnOnce()) {
        self.event("UserPromptSubmit", json!({"prompt": prompt}));
        self.call("PowerShell", json!({"command": r".\tidy.ps1"}), work);
        self.event("Stop", json!({}));
    }

    /// Checks that undo takes back all that `work` did, and that redo brings it back.
    #[track_caller]
    pub fn round_trip(&self, work: impl FnOnce()) {
        let before = self.state();
        self.turn("tidy up", work);
        let after = self.state();
        assert_ne!(before, after);
        self.guard(&["undo", "--yes"]).ok();
        assert_eq!(self.state(), before);
        self.guard(&["redo", "--yes"]).ok();
        assert_eq!(self.state(), after);
        self.guard(&["verify"]).ok();
    }
}

pub fn run(guard: &mut Command, input: &str) -> Run {
    let mut child = guard.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let done = child.wait_with_output().unwrap();
    let [stdout, stderr] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
    Run { code: done.status.code().unwrap(), stdout, stderr }
}

/// Finds guard.exe from the test program's own path. The path that cargo gives at build time is not a Windows path
/// after a cross build.
pub fn guard_exe() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("guard.exe")
}
