//! `guard init` with Windows' own paths. `tests/agents/windows.rs` runs the hooks that it writes.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Project, run};

#[test]
fn each_agent_is_set_up_with_guard_exe_and_set_back() {
    let project = Project::with(&[]);
    let files = || {
        let entries = walkdir::WalkDir::new(&project.home).into_iter().map(Result::unwrap);
        Vec::from_iter(entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path))
    };
    let agents = ["claude", "codex", "gemini", "opencode", "copilot", "cursor", "windsurf", "cline", "pi"];
    agents.iter().for_each(|agent| fs::create_dir_all(project.home.join(format!(".{agent}"))).unwrap());
    for folder in [".codeium/windsurf", ".pi/agent", ".vscode"] {
        fs::create_dir_all(project.home.join(folder)).unwrap();
    }
    project.guard(&["init", "--yes"]).ok().says("undone and redone");

    let settings: Value =
        serde_json::from_slice(&fs::read(project.home.join(".claude/settings.json")).unwrap()).unwrap();
    let hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let guard = hook.strip_prefix("& '").and_then(|rest| rest.split_once("' hook claude;")).unwrap().0;
    assert!(guard.ends_with(r"\guard.exe") && fs::exists(guard).unwrap(), "{hook}");

    let status = project.guard(&["status"]).ok().stdout;
    for agent in agents {
        let line = status.lines().find(|line| line.trim_start().starts_with(agent)).unwrap();
        let expected = if agent == "codex" { "its hooks are installed" } else { "commands are checked" };
        assert!(line.contains(expected), "{status}");
    }
    project.guard(&["init", "--remove", "--yes"]).ok();
    assert_eq!(files(), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn a_tool_called_bash_is_judged_in_the_shell_that_its_agent_uses() {
    let project = Project::with(&["src/main.c"]);
    let event = json!({"cwd": project.root, "tool_name": "Bash", "tool_input": {"command": r"Remove-Item -Recurse .\src"}});
    let is_stopped = |agent| {
        run(&mut project.command(&["hook", agent]), &event.to_string()).ok().stdout.contains("guard: ask")
    };
    assert_eq!(["codex", "opencode", "claude"].map(is_stopped), [true, true, false]);
}
