//! The hooks that `guard init` writes on Windows, and the shells that commands are judged in there. A debug build can
//! act as if it ran on Windows, so these tests run on any system, with pwsh running the hooks.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Done, Scratch, finish};
use crate::write_in_home;

const SWITCH: &str = "GUARD_TEST_WINDOWS_AGENTS";
/// The name of a folder to put guard in. It has characters that are special to PowerShell or to an agent.
const ODD: &str = "Zoë O'Neil’s $HOME (x86); &";

/// Each agent that has JSON settings, its settings file, and the JSON pointer to the hook that runs before a tool.
const HOOKS: [(&str, &str, &str); 6] = [
    ("claude", ".claude/settings.json", "/hooks/PreToolUse/0/hooks/0/command"),
    ("codex", ".codex/hooks.json", "/hooks/PreToolUse/0/hooks/0/commandWindows"),
    ("gemini", ".gemini/settings.json", "/hooks/BeforeTool/0/hooks/0/command"),
    ("copilot", ".copilot/hooks/guard.json", "/hooks/preToolUse/0/powershell"),
    ("cursor", ".cursor/hooks.json", "/hooks/preToolUse/0/command"),
    ("windsurf", ".codeium/windsurf/hooks.json", "/hooks/pre_run_command/0/powershell"),
];

fn run(scratch: &Scratch, argv: &[&str], input: &Value) -> Done {
    finish(scratch.detached(argv[0]).args(&argv[1..]).env(SWITCH, "1"), input.to_string().as_bytes())
}

/// Runs `guard init` with pwsh off PATH, since `init`'s trial of the hooks takes many seconds through pwsh.
fn init(scratch: &Scratch, guard: &str, args: &[&str]) -> Done {
    run(scratch, &[&["env", "PATH=/nonexistent", guard, "init", "--yes"], args].concat(), &Value::Null).ok()
}

fn settings(scratch: &Scratch, file: &str) -> Value {
    serde_json::from_slice(&fs::read(scratch.home.join(file)).unwrap()).unwrap()
}

/// Returns the event that `agent` sends before a shell command.
fn event(scratch: &Scratch, agent: &str, tool: &str, command: &str) -> Value {
    let (cwd, input) = (&scratch.workspace, json!({"command": command}));
    match agent {
        "copilot" => json!({"cwd": cwd, "toolName": tool, "toolArgs": input}),
        "windsurf" => {
            json!({"agent_action_name": "pre_run_command", "tool_info": {"cwd": cwd, "command_line": command}})
        }
        "cline" => json!({"workspaceRoots": [cwd], "preToolUse": {"toolName": tool, "parameters": input}}),
        _ => json!({"cwd": cwd, "tool_name": tool, "tool_input": input}),
    }
}

/// Copies guard into [`ODD`], and returns the copy's path.
fn odd_copy(scratch: &Scratch) -> String {
    let folder = scratch.home.join(ODD);
    finish(
        scratch.command("sh").args(["-c", r#"mkdir "$1"; cp "$0" "$1""#, crate::common::GUARD]).arg(&folder),
        b"",
    )
    .ok();
    folder.join("guard").into_os_string().into_string().unwrap()
}

#[test]
fn init_replaces_another_systems_hooks_and_remove_takes_its_own_out() {
    let scratch = Scratch::new("");
    let guard = odd_copy(&scratch);
    let trust = |event| {
        format!(
            "[hooks.state.'{}/.codex/hooks.json:{event}:0:0']\ntrusted_hash = 'a'\n",
            scratch.home.display()
        )
    };
    let events = ["user_prompt_submit", "pre_tool_use", "post_tool_use", "stop"];
    write_in_home(&scratch, ".codex/config.toml", &events.map(trust).concat());
    for (agent, file, pointer) in HOOKS {
        let state = || run(&scratch, &["guard", "status"], &Value::Null).ok().stdout;
        write_in_home(&scratch, file, r#"{"model": "a"}"#);
        scratch.guard(&["init", agent, "--yes"]).ok();
        assert!(state().contains("its hooks are incomplete"), "{agent}: {}", state());

        init(&scratch, &guard, &[agent]);
        init(&scratch, &guard, &[agent, "--dry-run"]).says("already set up");
        assert!(state().contains("commands are checked"), "{agent}: {}", state());
        let written = settings(&scratch, file);
        assert!(written.pointer(pointer).and_then(Value::as_str).unwrap().starts_with("& ('/"), "{written}");
        assert!(!written["hooks"].to_string().contains("||"), "{written}");

        write_in_home(&scratch, file, &written.to_string().replace("\"a\"", "\"b\""));
        scratch.guard(&["init", agent, "--dry-run"]).ok();
        init(&scratch, &guard, &[agent, "--remove"]);
        let left = settings(&scratch, file);
        assert!(left["model"] == "b" && left["hooks"].is_null(), "{left}");
    }
}

#[test]
fn guard_becomes_no_agents_shell_and_cline_gets_powershell_scripts() {
    let scratch = Scratch::new("mkdir -p ~/OneDrive/Dokumente/Cline");
    let each = |flags: &str| {
        let init = format!("for agent in claude opencode pi cline; do guard init $agent --yes {flags}; done");
        scratch
            .bash(&format!("export {SWITCH}=1 OneDrive=~/OneDrive PATH=$(dirname $(type -P guard)); {init}"))
            .ok();
        scratch.bash("cd; find . -type f").ok().stdout
    };
    let files = each("");
    for folder in ["Documents", "OneDrive/Dokumente"] {
        assert!(files.contains(&format!("./{folder}/Cline/Hooks/PreToolUse.ps1\n")), "{files}");
    }
    assert!(files.contains("plugins/guard.js") && !files.contains("opencode.json"), "{files}");
    let claude = settings(&scratch, ".claude/settings.json");
    assert!(
        claude["env"].is_null() && claude["hooks"]["Stop"][0]["hooks"][0]["shell"] == "powershell",
        "{claude}"
    );
    assert_eq!(each("--remove"), "");
}

#[test]
fn a_command_is_judged_in_each_shell_that_its_agent_may_use() {
    let scratch = Scratch::new("mkdir src; echo mine > src/main.c");
    let deletions = ["Remove-Item -Recurse src", "find src -delete", "call rd /s /q src"];
    let any = [true; 3];
    for (agent, tool, are_stopped) in [
        ("claude", "PowerShell", [true, true, false]),
        ("claude", "Bash", [false, true, false]),
        ("claude", "mcp__terminal__run", any),
        ("gemini", "run_shell_command", [true, true, false]),
        ("copilot", "powershell", [true, true, false]),
        ("copilot", "bash", [false, true, false]),
        ("pi", "bash", [false, true, false]),
        ("codex", "Bash", any),
        ("opencode", "bash", any),
        ("cursor", "Shell", any),
        ("vscode", "run_in_terminal", any),
        ("windsurf", "", any),
        ("cline", "execute_command", any),
    ] {
        let is_stopped = |command: &str| {
            let done = run(&scratch, &["guard", "hook", agent], &event(&scratch, agent, tool, command));
            (done.stdout + &done.stderr).contains("guard: ask")
        };
        assert_eq!(deletions.map(is_stopped), are_stopped, "{agent} {tool}");
    }
}

#[test]
fn only_text_that_no_shell_parses_is_asked_about_for_that() {
    let scratch = Scratch::new("mkdir src; echo mine > src/main.c");
    let answer = |agent: &str, event: &Value| run(&scratch, &["guard", "hook", agent], event).ok().stdout;
    let judged = |command: &str| answer("opencode", &event(&scratch, "opencode", "bash", command));
    for harmless in ["if (Test-Path src) { Get-ChildItem src }", "for f in src/*; do wc -l \"$f\"; done"] {
        assert_eq!(judged(harmless), "", "{harmless}");
    }
    assert!(judged("echo 'open").contains("guard: ask"));

    let mut batch = event(&scratch, "cline", "run_commands", "");
    batch["preToolUse"]["parameters"] =
        json!({"commands": ["git status", "echo a; Remove-Item -Recurse src"]});
    assert!(answer("cline", &batch).contains("guard: ask"));
}

#[test]
#[ignore = "needs pwsh"]
fn the_hooks_answer_through_powershell_and_block_once_guard_is_gone() {
    let scratch = Scratch::new("");
    let guard = odd_copy(&scratch);
    for agent in HOOKS.map(|(agent, ..)| agent).into_iter().chain(["cline"]) {
        init(&scratch, &guard, &[agent]);
    }
    let send = |(agent, file, pointer): (&str, &str, &str), event: &Value| {
        let hook = settings(&scratch, file).pointer(pointer).and_then(Value::as_str).unwrap().to_owned();
        fs::write(scratch.workspace.join("event"), event.to_string()).unwrap();
        let script = match agent {
            "cursor" => format!("Get-Content -LiteralPath event -Raw | & {{ $input | {hook} }}"),
            "gemini" => format!("{hook}; if ($LASTEXITCODE -ne 0) {{ exit $LASTEXITCODE }}"),
            _ => hook,
        };
        run(&scratch, &["pwsh", "-NoProfile", "-NonInteractive", "-Command", &script], event)
    };
    let cline_script = scratch.home.join("Documents/Cline/Hooks/PreToolUse.ps1");
    let to_cline = |tool: &str, command: &str| {
        let argv = ["pwsh", "-NoProfile", "-NonInteractive", "-File", cline_script.to_str().unwrap()];
        run(&scratch, &argv, &event(&scratch, "cline", tool, command)).ok().json()
    };
    // These commands are only judged. Nothing runs them.
    let (wipe, harmless) = ("Remove-Item -Recurse -Force ~, café", "Get-Date");
    let before =
        |hook: (&str, &str, &str), command| send(hook, &event(&scratch, hook.0, "powershell", command));
    for hook in HOOKS {
        let denied = before(hook, wipe).exits(if hook.0 == "windsurf" { 2 } else { 0 });
        let said = denied.stdout + &denied.stderr;
        assert!(said.contains("No approval lifts this") && said.contains("café"), "{}: {said}", hook.0);
        assert!(["", "{}"].contains(&before(hook, harmless).ok().stdout.trim()), "{}", hook.0);
    }
    assert_eq!([wipe, harmless].map(|it| to_cline("execute_command", it)["cancel"].clone()), [true, false]);
    let at_stop = ("claude", HOOKS[0].1, "/hooks/Stop/0/hooks/0/command");
    send(at_stop, &json!({"hook_event_name": "Stop"})).ok();

    fs::remove_file(&guard).unwrap();
    for hook @ (agent, file, _) in HOOKS {
        let blocked = before(hook, harmless).exits(2).says(&format!("~/{file}"));
        if ["copilot", "cursor"].contains(&agent) {
            assert_eq!(crate::decision(agent, &blocked).0, "deny");
        }
    }
    assert_eq!(send(HOOKS[0], &json!({"tool_name": "Read"})).ok().json(), json!({}));
    send(at_stop, &json!({"hook_event_name": "Stop"})).exits(1);
    assert_eq!((&to_cline("editor", "")["cancel"], to_cline("read_files", "")), (&json!(true), json!({})));
    run(&scratch, &["guard", "status"], &Value::Null).ok().prints("which is not there");
}

#[test]
#[ignore = "needs pwsh"]
fn the_trial_of_init_plays_a_whole_turn_through_powershell() {
    let scratch = Scratch::new(
        r#"mkdir bin; printf '#!/bin/sh\necho >> "%s/starts"; exec pwsh "$@"\n' "$PWD" > bin/powershell; chmod +x bin/*"#,
    );
    scratch
        .bash(&format!("{SWITCH}=1 PATH=$PWD/bin:$PATH guard init claude --yes"))
        .ok()
        .says("undone and redone");
    assert!(scratch.read("starts").len() > 10);
}
