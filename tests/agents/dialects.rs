//! guard records a prompt from the hook events of each agent, in that agent's own format. The events of Cursor and
//! Windsurf follow their manuals, and the others follow what the agents were seen to send.

use serde_json::{Value, json};

use crate::common::{Done, Scratch};
use crate::conversation::logged;

#[derive(Clone, Copy)]
enum Step<'a> {
    Prompt(&'a str),
    Edit { done: bool },
    Run { done: bool, command: &'a str },
}

/// Pairs of an agent and the agent whose hook file its events come through. VS Code, for example, runs the hooks of
/// both Copilot and Claude Code.
const ROUTES: [(&str, &str); 10] = [
    ("codex", "codex"),
    ("gemini", "gemini"),
    ("copilot", "copilot"),
    ("vscode", "copilot"),
    ("vscode", "claude"),
    ("cursor", "cursor"),
    ("cursor", "claude"),
    ("windsurf", "windsurf"),
    ("cline", "cline"),
    ("pi", "pi"),
];

fn event(agent: &str, cwd: &str, step: Step<'_>) -> Value {
    let patch = "*** Begin Patch\n*** Update File: ../outside\n@@\n-old\n+new\n*** End Patch\n";
    let path = format!("{cwd}/../outside");
    let (moment, prompt, (tool, input)) = match step {
        Step::Prompt(text) => (0, Some(text), ("", Value::Null)),
        Step::Edit { done } => (
            1 + usize::from(done),
            None,
            match agent {
                "codex" => ("apply_patch", json!({"command": patch})),
                "gemini" => ("replace", json!({"file_path": path})),
                "vscode" => ("multi_replace_string_in_file", json!({"replacements": [{"filePath": path}]})),
                "cursor" => ("Write", json!({"file_path": path})),
                "windsurf" => ("write_code", json!({"file_path": path})),
                "cline" => ("editor", json!({"path": path})),
                _ => ("edit", json!({"path": path})),
            },
        ),
        Step::Run { done, command } => (
            1 + usize::from(done),
            None,
            match agent {
                "gemini" => ("run_shell_command", json!({"command": command})),
                "vscode" => ("run_in_terminal", json!({"command": command})),
                "cursor" => ("Shell", json!({"command": command, "cwd": cwd})),
                "windsurf" => ("run_command", json!({"command_line": command, "cwd": cwd})),
                "cline" => ("run_commands", json!({"commands": json!([command]).to_string()})),
                _ => ("bash", json!({"command": command})),
            },
        ),
    };
    let name = ["UserPromptSubmit", "PreToolUse", "PostToolUse"][moment];
    let mut event = match agent {
        "copilot" if moment == 0 => json!({"sessionId": "s", "cwd": cwd, "timestamp": 1, "prompt": prompt}),
        "copilot" => {
            json!({"sessionId": "s", "cwd": cwd, "timestamp": 1, "toolName": tool, "toolArgs": input})
        }
        "windsurf" if moment == 0 => {
            json!({"agent_action_name": "pre_user_prompt", "trajectory_id": "s", "tool_info": {"user_prompt": prompt}})
        }
        "windsurf" => {
            let name = format!("{}_{tool}", ["", "pre", "post"][moment]);
            json!({"agent_action_name": name, "trajectory_id": "s", "tool_info": input})
        }
        "cline" => {
            let part = ["userPromptSubmit", "preToolUse", "postToolUse"][moment];
            let fields = json!({"prompt": prompt, "toolName": tool, "parameters": input});
            json!({"hookName": name, "taskId": "s", "workspaceRoots": [cwd], part: fields})
        }
        _ => {
            json!({"hook_event_name": name, "session_id": "s", "cwd": cwd, "prompt": prompt, "tool_name": tool, "tool_input": input})
        }
    };
    match agent {
        "copilot" if moment == 2 => event["toolResult"] = json!({"resultType": "success"}),
        "gemini" => event["hook_event_name"] = ["BeforeAgent", "BeforeTool", "AfterTool"][moment].into(),
        "vscode" => event["timestamp"] = "2026-02-09T10:30:00.000Z".into(),
        "cursor" => {
            event["hook_event_name"] = ["beforeSubmitPrompt", "preToolUse", "postToolUse"][moment].into();
            (event["cursor_version"], event["conversation_id"]) = ("2.4".into(), "s".into());
            (event["cwd"], event["workspace_roots"]) = ("".into(), json!([cwd]));
        }
        _ => {}
    }
    event
}

fn send(scratch: &Scratch, (agent, via): (&str, &str), step: Step<'_>) -> Done {
    let event = event(agent, scratch.workspace.to_str().unwrap(), step);
    scratch.guard_with_input(&["hook", via], event.to_string().as_bytes())
}

#[test]
fn each_agents_turn_is_recorded_and_undone() {
    for route in ROUTES {
        let scratch = Scratch::new("echo old > ../outside; echo a > a");
        let send = |step| send(&scratch, route, step).ok();
        send(Step::Prompt("go"));
        send(Step::Edit { done: false });
        scratch.bash("echo new > ../outside").ok();
        send(Step::Edit { done: true });
        send(Step::Run { done: false, command: "./tidy" });
        scratch.bash("rm a").ok();
        let told = send(Step::Run { done: true, command: "./tidy" }).stdout;
        assert_eq!(told.contains("It deleted a"), route.0 != "windsurf", "{route:?}: {told}");
        scratch.bash("echo mine > b").ok();
        assert_eq!(logged(&scratch, "turns", "prompt"), ["go"], "{route:?}");
        scratch.guard(&["undo", "--yes"]).ok();
        assert_eq!(scratch.bash("cat ../outside a b").stdout, "old\na\nmine\n", "{route:?}");

        let news = send(Step::Prompt("next")).stdout + &send(Step::Edit { done: true }).stdout;
        assert_eq!(
            news.matches("were undone").count(),
            usize::from(route.0 != "windsurf"),
            "{route:?}: {news}"
        );
    }
}

#[test]
fn each_agent_gets_a_refusal_that_it_understands() {
    let scratch = Scratch::new("");
    for route in ROUTES {
        let done = send(&scratch, route, Step::Run { done: false, command: "rm -rf ~" });
        let (pointer, wanted) = match route.0 {
            "windsurf" => {
                done.exits(2).says("No approval lifts this");
                continue;
            }
            "codex" | "vscode" => ("/hookSpecificOutput/permissionDecision", json!("deny")),
            "copilot" => ("/permissionDecision", json!("deny")),
            "cursor" => ("/permission", json!("deny")),
            "cline" => ("/cancel", json!(true)),
            _ => ("/decision", json!("deny")),
        };
        assert_eq!(done.ok().json().pointer(pointer), Some(&wanted), "{route:?}");
    }
}

#[test]
fn an_edit_that_vs_code_saves_after_its_event_is_recorded() {
    let scratch = Scratch::new("echo old > ../outside; echo a > a");
    let send = |step| send(&scratch, ("vscode", "copilot"), step).ok();
    send(Step::Prompt("go"));
    send(Step::Edit { done: false });
    send(Step::Edit { done: true });
    scratch.bash("echo new > ../outside; echo mine > a").ok();
    send(Step::Prompt("guard undo")).prints("undid turn");
    assert_eq!(scratch.bash("cat ../outside a").stdout, "old\nmine\n");
}

#[test]
fn cline_gets_a_turn_with_or_without_the_prompts_text() {
    let scratch = Scratch::new("");
    let start = json!({"hookName": "agent_start", "taskId": "s", "workspaceRoots": [scratch.workspace], "taskStart": {}});
    for prompt in [None, Some("go")] {
        let send = |step| send(&scratch, ("cline", "cline"), step).ok();
        prompt.map(Step::Prompt).map(send);
        scratch.guard_with_input(&["hook", "cline"], start.to_string().as_bytes()).ok();
        send(Step::Run { done: false, command: "./build" });
        scratch.bash("echo more >> a").ok();
        send(Step::Run { done: true, command: "./build" });
    }
    assert_eq!(logged(&scratch, "turns", "prompt"), [Value::Null, json!("go")]);
}

#[test]
fn clines_scripts_work_from_an_odd_path_until_guard_is_gone() {
    let scratch =
        Scratch::new("mkdir \"it's \\$here\"; cp $(type -P guard) it*/; it*/guard init cline --yes");
    let run = |script| {
        scratch
            .bash(&format!("echo '{{\"hookName\": \"x\"}}' | ~/Documents/Cline/Hooks/{script}"))
            .ok()
            .json()
    };
    assert_eq!(run("PreToolUse")["cancel"], false);
    scratch.bash("rm -r it*").ok();
    assert_eq!(run("PreToolUse")["cancel"], true);
    scratch.guard(&["doctor"]).exits(1).prints("`guard init cline` fixes this");
}
