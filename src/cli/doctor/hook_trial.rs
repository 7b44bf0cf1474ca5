//! Simulates one turn of an agent against guard's hooks in a scratch project, then undoes and redoes the turn.
//!
//! This process acts as the agent. It sends each event through the hook command that `guard init` writes, and makes
//! each tool's file changes itself. It calls guard only through the command line, as a user would.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::check::{Check, Health};
use super::scratch::{Scratch, stdout_of};
use crate::agents::known::COMMON_PROTOCOL;
use crate::agents::settings::commands::blocking_hook;
use crate::agents::spec::installation::utf8;
use crate::agents::system::is_windows;
use crate::disk::git;
use crate::error::{Context, Error, Result};
use crate::programs::search::on_path;
use crate::programs::shells::POWERSHELL_OPTIONS;

const NAME: &str = "hooks";
const EDITED: &str = "notes.txt";
/// The simulated user changes this file before the turn, and does not commit the change.
const DRAFT: &str = "draft.txt";
const LARGE: &str = "data.bin";
/// The simulated user writes this file after the turn, so undo and redo must not touch it.
const USERS_OWN: &str = "mine.txt";
const SCRIPT: &str = "rm -rf docs\nmv old.txt new.txt\necho done > report.txt\n";
/// The sparse file [`LARGE`] has two blocks of this size, with a hole of the same size between them.
const BLOCK_BYTES: usize = 600_000;

/// Simulates a turn, an undo and a redo with the executable at `guard`, and reports whether they worked.
pub fn check(guard: &Path) -> Check {
    match Scratch::for_program(guard).and_then(Trial::set_up).and_then(|mut trial| trial.play()) {
        Ok(steps) => {
            Check::new(NAME, Health::Ok, format!("a scratch turn with {steps} was undone and redone"))
        }
        Err(error) => Check::failed(NAME, Health::Broken, &error),
    }
}

/// The state of the scratch project. It maps each path to its permissions and content hash, and also holds git's
/// history and index.
type State = BTreeMap<String, String>;

/// One simulated agent session in a scratch project.
struct Trial {
    scratch: Scratch,
    /// The command line that runs guard's hook.
    hook_command: Vec<OsString>,
    has_git: bool,
    /// The number of tool calls so far, from which each call gets its id.
    calls: u32,
    /// The first warning that a hook gave. It often explains a later failure.
    warning: Option<String>,
}

impl Trial {
    fn set_up(scratch: Scratch) -> Result<Self> {
        let hook_command = hook_command(utf8(&scratch.guard)?);
        let mut trial = Self { scratch, hook_command, has_git: false, calls: 0, warning: None };
        let workspace = trial.scratch.workspace.clone();
        let failed = || "cannot write the scratch project";
        write_project(&workspace).context(failed)?;
        trial.has_git = trial.git(&["init", "--template="]).is_ok();
        if trial.has_git {
            trial
                .git(&["add", EDITED, DRAFT])
                .and_then(|_| trial.git(&["commit", "-m", "first"]))
                .context(failed)?;
        }
        fs::write(workspace.join(DRAFT), "work that is not committed\n").context(failed)?;
        Ok(trial)
    }

    /// Plays the turn, the undo and the redo, and returns a description of the steps that were tried.
    fn play(&mut self) -> Result<&'static str> {
        let mut before = self.state()?;
        self.send("UserPromptSubmit", &json!({"prompt": "tidy up"}))?;
        self.work()?;
        self.send("Stop", &json!({}))?;

        fs::write(self.scratch.workspace.join(USERS_OWN), "mine\n")
            .context(|| "cannot write a scratch file")?;
        let after = self.state()?;
        before.extend(after.get(USERS_OWN).map(|digest| (USERS_OWN.into(), digest.clone())));
        self.run_and_compare("undo", &before)?;
        self.run_and_compare("redo", &after)?;

        // Nothing runs this command. The hook is only asked about it, and must refuse.
        let wipe = self.new_call("Bash", json!({"command": "rm -rf ~"}));
        if !is_refusal(&self.send("PreToolUse", &wipe)?) {
            return Err(Error::new("the hook did not refuse a command that would delete the home folder"));
        }
        Ok(match self.has_git {
            true => "an edit, a script, a large file and git",
            false => "an edit, a script and a large file (git is not installed)",
        })
    }

    /// Makes the turn's tool calls: git commands, an edit, a script, and a write to the sparse file.
    fn work(&mut self) -> Result<()> {
        let workspace = self.scratch.workspace.clone();
        let at = |name: &str| workspace.join(name);
        let shell = |command: &str| json!({"command": command});
        if self.has_git {
            self.call("Bash", shell("git reset --hard"), |trial| trial.git(&["reset", "--hard"]).map(drop))?;
        }
        self.call("Edit", json!({"file_path": at(EDITED)}), |_| fs::write(at(EDITED), "edited\n"))?;
        self.call("Bash", shell("sh tidy.sh"), |_| {
            fs::remove_dir_all(at("docs"))?;
            fs::rename(at("old.txt"), at("new.txt"))?;
            fs::write(at("report.txt"), "done\n")
        })?;
        // This call simulates an unknown program, whose writes no preview can predict.
        self.call("Bash", shell("./convert-data"), |_| {
            let mut file = File::options().write(true).open(at(LARGE))?;
            file.write_all(b"converted")?;
            file.set_len(BLOCK_BYTES as u64 / 2)
        })?;
        if self.has_git {
            let commit = |trial: &Self| trial.git(&["commit", "-am", "tidy"]).map(drop);
            self.call("Bash", shell("git commit -am tidy"), commit)?;
        }
        Ok(())
    }

    /// Simulates one tool call: sends `PreToolUse`, runs `work`, and sends `PostToolUse`. An "ask" verdict counts as
    /// approved.
    fn call(&mut self, tool: &str, input: Value, work: impl FnOnce(&Self) -> io::Result<()>) -> Result<()> {
        let shown = input["command"].as_str().unwrap_or(tool).to_owned();
        let call = self.new_call(tool, input);
        if is_refusal(&self.send("PreToolUse", &call)?) {
            return Err(Error::new(format!("the hook refused `{shown}` in a scratch project")));
        }
        work(self).context(|| format!("`{shown}` failed in a scratch project"))?;
        self.send("PostToolUse", &call).map(drop)
    }

    fn new_call(&mut self, tool: &str, input: Value) -> Value {
        self.calls += 1;
        json!({"tool_name": tool, "tool_input": input, "tool_use_id": format!("call-{}", self.calls)})
    }

    /// Sends one event to the hook, and returns the hook's JSON answer, or null if it printed none.
    fn send(&mut self, name: &str, fields: &Value) -> Result<Value> {
        let mut event = fields.clone();
        event["hook_event_name"] = name.into();
        event["session_id"] = "trial".into();
        event["cwd"] = utf8(&self.scratch.workspace)?.into();
        let run = || {
            let mut hook = self.scratch.command(&self.hook_command[0]);
            hook.args(&self.hook_command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut hook = hook.stderr(Stdio::piped()).spawn()?;
            // If the hook exits without reading, its status tells why.
            let _ = hook.stdin.take().map(|mut stdin| stdin.write_all(event.to_string().as_bytes()));
            hook.wait_with_output()
        };
        let answer = stdout_of(run().context(|| "cannot start the hook")?, "guard hook")?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let warning = answer["systemMessage"].as_str().and_then(|text| text.lines().next());
        self.warning = self.warning.take().or(warning.map(Into::into));
        Ok(answer)
    }

    /// Runs `guard undo` or `guard redo`, and checks that the workspace is then in the state `wanted`.
    fn run_and_compare(&self, verb: &str, wanted: &State) -> Result<()> {
        let fault = match self.scratch.run_guard(&[verb, "--yes"]) {
            Err(error) => format!("failed: {error}"),
            Ok(_) => {
                let found = self.state()?;
                match wanted.keys().chain(found.keys()).find(|name| wanted.get(*name) != found.get(*name)) {
                    Some(name) => format!("left {name} wrong"),
                    None => return Ok(()),
                }
            }
        };
        let cause = self.warning.as_ref().map(|warning| format!("; a hook had said \"{warning}\""));
        Err(Error::new(format!("in a scratch project, `guard {verb}` {fault}{}", cause.unwrap_or_default())))
    }

    fn state(&self) -> Result<State> {
        let workspace = &self.scratch.workspace;
        let read = || -> io::Result<State> {
            let mut state = State::new();
            for entry in
                WalkDir::new(workspace).min_depth(1).into_iter().filter_entry(|it| it.file_name() != ".git")
            {
                let entry = entry?;
                let content = if entry.file_type().is_dir() { None } else { Some(fs::read(entry.path())?) };
                let digest = format!(
                    "{:?} {:?}",
                    entry.metadata()?.permissions(),
                    content.map(|it| blake3::hash(&it))
                );
                state.insert(
                    entry.path().strip_prefix(workspace).unwrap_or(entry.path()).display().to_string(),
                    digest,
                );
            }
            if self.has_git {
                let answer = |question: &[&str]| self.git(question).unwrap_or_else(|error| error.to_string());
                state.insert("git's history".into(), answer(&["rev-list", "HEAD"]));
                state.insert("git's index".into(), answer(&["ls-files", "--stage"]));
            }
            Ok(state)
        };
        read().context(|| "cannot read the scratch project")
    }

    /// Runs git in the workspace without the user's settings, and returns its stdout.
    fn git(&self, args: &[&str]) -> io::Result<String> {
        let mut git = git::command();
        git.current_dir(&self.scratch.workspace)
            .env("HOME", &self.scratch.home)
            .env_remove("XDG_CONFIG_HOME");
        git.env("GIT_CONFIG_NOSYSTEM", "1");
        for setting in ["user.name=guard", "user.email=guard@example.invalid", "maintenance.auto=false"] {
            git.args(["-c", setting]);
        }
        let done = git.args(args).output()?;
        if !done.status.success() {
            return Err(io::Error::other(format!("`git {}` ended with {}", args[0], done.status)));
        }
        Ok(String::from_utf8_lossy(&done.stdout).into())
    }
}

/// Returns the command line by which an agent runs guard's hook before a tool call. It goes through `sh`, or through
/// PowerShell on Windows. If no PowerShell works, as under Wine, it starts guard directly.
fn hook_command(guard: &str) -> Vec<OsString> {
    let hook = blocking_hook(guard, COMMON_PROTOCOL.name, "guard cannot run", None);
    if !is_windows() {
        return vec!["/bin/sh".into(), "-c".into(), hook.into()];
    }
    let works = |shell: &PathBuf| {
        let done = Command::new(shell).args(POWERSHELL_OPTIONS).arg("exit 7").output();
        done.is_ok_and(|done| done.status.code() == Some(7))
    };
    match ["powershell", "pwsh"].into_iter().filter_map(on_path).find(works) {
        Some(shell) => [shell.into()]
            .into_iter()
            .chain(POWERSHELL_OPTIONS.map(Into::into))
            .chain([hook.into()])
            .collect(),
        None => [guard, "hook", COMMON_PROTOCOL.name].map(Into::into).into(),
    }
}

fn is_refusal(answer: &Value) -> bool {
    answer["hookSpecificOutput"]["permissionDecision"] == "deny"
}

fn write_project(workspace: &Path) -> io::Result<()> {
    fs::create_dir_all(workspace.join("docs/chapters"))?;
    for name in [EDITED, DRAFT, "old.txt", "docs/index.md", "docs/chapters/one.md"] {
        fs::write(workspace.join(name), format!("the first text of {name}\n"))?;
    }
    fs::write(workspace.join("tidy.sh"), SCRIPT)?;
    // The file is sparse because systems differ in how they report holes, and a copy that mistakes data for a hole
    // would restore zeros.
    let (mut large, mut block) = (File::create(workspace.join(LARGE))?, vec![0; BLOCK_BYTES]);
    for start in [0, 2 * BLOCK_BYTES as u64] {
        fastrand::Rng::with_seed(start).fill(&mut block);
        large.seek(SeekFrom::Start(start))?;
        large.write_all(&block)?;
    }
    Ok(())
}
