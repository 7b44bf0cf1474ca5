//! An agent's events, with paths in each form that Windows has for them.

use std::os::windows::process::CommandExt;

use serde_json::json;

use crate::project::{Project, guard_exe, run};

#[test]
fn an_edit_is_undone_however_its_paths_are_spelt() {
    let forms: [fn(&str) -> String; 5] = [
        |path| path.to_lowercase(),
        |path| path.to_uppercase().replace('\\', "/"),
        |path| format!(r"\\?\{path}"),
        |path| format!("/{}{}", path[..1].to_lowercase(), path[2..].replace('\\', "/")),
        |path| format!("/{}", path.replace('\\', "/")),
    ];
    let project = Project::with(&["Src/App.cs"]);
    let before = project.state();
    for form in forms {
        let [cwd, file] =
            [project.root.clone(), project.root.join(r"Src\App.cs")].map(|it| form(it.to_str().unwrap()));
        let call =
            json!({"cwd": cwd, "tool_name": "Edit", "tool_use_id": file, "tool_input": {"file_path": file}});
        project.event("UserPromptSubmit", json!({"cwd": cwd, "prompt": "edit"}));
        project.event("PreToolUse", call.clone());
        project.write("Src/App.cs", "edited\r\n");
        project.event("PostToolUse", call);
        project.event("Stop", json!({"cwd": cwd}));
        project.guard(&["undo", "--yes"]).ok();
        assert_eq!(project.state(), before, "{file}");
    }
}

#[test]
fn the_users_later_lines_are_kept() {
    let project = Project::with(&[]);
    project.write("a.txt", "1\r\n2\r\n3\r\n4\r\n5\r\n");
    project.turn("edit", || project.write("a.txt", "agent\r\n2\r\n3\r\n4\r\n5\r\n"));
    project.write("a.txt", "agent\r\n2\r\n3\r\n4\r\nmine\r\n");
    project.guard(&["undo", "--yes"]).ok();
    assert_eq!(project.read("a.txt"), "1\r\n2\r\n3\r\n4\r\nmine\r\n");
}

#[test]
fn a_catastrophe_is_denied_in_either_shell() {
    let project = Project::with(&[]);
    for (tool, command) in [("PowerShell", "Remove-Item -Recurse -Force $HOME"), ("Bash", "rm -rf /c/")] {
        let answer =
            project.event("PreToolUse", json!({"tool_name": tool, "tool_input": {"command": command}}));
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny", "{command}");
    }
}

#[test]
fn calls_that_overlap_are_all_recorded() {
    let names = ["a", "b", "c", "d"];
    let project = &Project::with(&names);
    let before = project.state();
    project.event("UserPromptSubmit", json!({"prompt": "edit all"}));
    std::thread::scope(|scope| {
        for name in names {
            let input = json!({"file_path": project.root.join(name)});
            scope.spawn(move || project.call("Edit", input, || project.write(name, "new")));
        }
    });
    project.event("Stop", json!({}));
    project.guard(&["undo", "--yes"]).ok();
    assert_eq!(project.state(), before);
}

#[test]
fn a_call_outlives_the_shell_that_started_its_hook() {
    let project = Project::with(&["a.txt", "b.txt"]);
    let send = |name: &str, id: &str| {
        let input = json!({"command": r".\tidy.ps1"});
        let event = json!({"hook_event_name": name, "session_id": "s1", "cwd": project.root, "tool_name": "PowerShell", "tool_use_id": id, "tool_input": input});
        let mut shell = project.command_of("cmd.exe".as_ref());
        run(
            shell.raw_arg(format!(r#"/d /s /c ""{}" hook claude""#, guard_exe().display())),
            &event.to_string(),
        )
        .ok();
    };
    project.event("UserPromptSubmit", json!({"prompt": "tidy"}));
    send("PreToolUse", "slow");
    // Each of these two commands would close the open call `slow`, if guard took the agent to have exited.
    project.guard(&["status"]).ok();
    project.cmd("del b.txt").ok();
    project.write("a.txt", "new");
    send("PostToolUse", "slow");
    project.event("Stop", json!({}));
    project.guard(&["log", "a.txt"]).ok().says("tidy.ps1");
}

#[test]
fn doctor_finds_nothing_wrong_and_the_store_private() {
    let report = Project::with(&[]).guard(&["doctor", "--json"]).ok().json();
    let checks = report["checks"].as_array().unwrap();
    for name in ["hooks", "snapshot", "static", "store"] {
        let check = checks.iter().find(|check| check["name"] == name).unwrap();
        assert_eq!(check["status"], "ok", "{check}");
    }
}
