//! Times the policy's verdict on a command in a repository of 20,000 files, against `bash -c true` in the same run.
//!
//! Run it with `cargo bench --bench verdict`. Commands are only judged, never run. The events name no tool
//! call, so the hook's time is that of its verdict, without a snapshot.

#[path = "common/figures.rs"]
mod figures;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use figures::{heading, medians, report};

const FOLDERS: usize = 200;
const FILES_PER_FOLDER: usize = 100;
const ROUNDS: usize = 101;

/// The cases to time. Each has a profile, a command, whether guard asks about the command, and the target time, which
/// is either absolute or a multiple of `bash -c true`.
const ROWS: [(&str, &str, bool, &str); 11] = [
    ("default", "git status && cargo test 2>&1 | tail -20", false, "2x"),
    ("default", "npm test", false, "2x"),
    ("default", "make test", false, "2x"),
    ("default", "lsof -ti:3000 | xargs kill", true, "2x"),
    ("balanced", "git status && cargo test 2>&1 | tail -20", false, "2x"),
    ("balanced", "rm -rf node_modules", false, "30 ms"),
    ("balanced", "rm src/7/7.js", false, "30 ms"),
    ("balanced", "rm -r src/7", false, "30 ms"),
    ("balanced", "rm draft.md", true, "30 ms"),
    ("balanced", "git reset --hard", false, "30 ms"),
    // For this last case, the repository has uncommitted changes.
    ("balanced", "git reset --hard", true, "30 ms"),
];

/// Commands that do the same in bash and in PowerShell, and whether they are asked about.
const TWINS: [(&str, &str, bool); 3] = [
    (
        "git status && cargo test 2>&1 | tail -20",
        "git status; cargo test 2>&1 | Select-Object -Last 20",
        false,
    ),
    ("rm -rf src/7", "Remove-Item -Recurse -Force src/7", true),
    ("find src/7 -name '*.js' | xargs rm", "Get-ChildItem src/7 -Recurse -Filter *.js | Remove-Item", true),
];

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    make_repository(&root);
    println!("{:<52} {:>8} {:>9} {:>7} {:>8}", "median", "bash", "the hook", "ratio", "at most");
    for (profile, command, asks, aim) in ROWS {
        if asks && command.starts_with("git") {
            fs::write(root.join("home/app/src/7/7.js"), "// an edit of some length\n").unwrap();
        }
        let hook = hook_for(&root, profile, "Bash", command, asks);
        let pairs: Vec<(f64, f64)> = (0..ROUNDS)
            .map(|_| {
                (milliseconds(in_workspace(&root, "bash").args(["-c", "true"])), milliseconds(&mut hook()))
            })
            .collect();
        let (bash, guard, ratio) = medians(&pairs);
        let name = format!("{profile}: {command}{}", if asks { ", asked" } else { "" });
        println!("{name:<52} {bash:>5.1} ms {guard:>6.1} ms {ratio:>6.2}x {aim:>8}");
    }
    heading("PowerShell's verdict, against that of its twin in bash");
    for (bash, powershell, asks) in TWINS {
        let hooks = [("Bash", bash), ("PowerShell", powershell)]
            .map(|(tool, command)| hook_for(&root, "default", tool, command, asks));
        let seconds = |side: usize| milliseconds(&mut hooks[side]()) / 1000.0;
        report(powershell, (0..ROUNDS).map(|_| (seconds(0), seconds(1))));
    }
}

/// Checks that the hook gives `command` the expected verdict, and returns a closure that builds the hook's process.
fn hook_for(root: &Path, profile: &str, tool: &str, command: &str, asks: bool) -> impl Fn() -> Command {
    let event = serde_json::json!({"cwd": ".", "tool_name": tool, "tool_input": {"command": command}});
    let file = root.join(format!("event of {tool}"));
    fs::write(&file, event.to_string()).unwrap();
    let hook = move || {
        let mut hook = in_workspace(root, env!("CARGO_BIN_EXE_guard"));
        hook.args(["--profile", profile, "hook", "claude"]).stdin(File::open(&file).unwrap());
        hook
    };
    let answer = String::from_utf8(hook().output().unwrap().stdout).unwrap();
    assert_eq!(answer.contains(r#""ask""#), asks, "{command}: {answer}");
    hook
}

fn make_repository(root: &Path) {
    let workspace = root.join("home/app");
    for (top, folders) in [("src", FOLDERS), ("node_modules", FOLDERS / 10)] {
        for number in 0..folders {
            let folder = workspace.join(format!("{top}/{number}"));
            fs::create_dir_all(&folder).unwrap();
            for file in 0..FILES_PER_FOLDER {
                fs::write(folder.join(format!("{file}.js")), format!("// {number} {file}\n")).unwrap();
            }
        }
    }
    fs::write(workspace.join("package.json"), r#"{"scripts": {"test": "tsc && node --test"}}"#).unwrap();
    fs::write(workspace.join("Makefile"), "CARGO = cargo\ntest:\n\t$(CARGO) test\n").unwrap();
    // git rereads every file whose mtime is as new as its index, so the script pauses before `git add`.
    let setup = "git init -q && echo node_modules > .gitignore && sleep 1 && git add . &&
        git -c user.name=a -c user.email=a@example.invalid -c gc.auto=0 commit -qm one && echo mine > draft.md";
    milliseconds(in_workspace(root, "bash").args(["-c", setup]));
}

fn in_workspace(root: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root.join("home/app")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", root.join("home")).env("GUARD_HOME", root.join("store"));
    command
}

fn milliseconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?}");
    start.elapsed().as_secs_f64() * 1000.0
}
