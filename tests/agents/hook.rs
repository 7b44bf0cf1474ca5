//! `guard hook` gives each command a verdict in the agent's format, and blocks the command if guard fails.

use serde_json::json;

use crate::common::{GUARD, Scratch, finish};
use crate::{decision, event, hook, write_config};

const AGENTS: [&str; 6] = ["claude", "codex", "gemini", "opencode", "copilot", "cursor"];
const FILES: &str = "mkdir src; echo a > src/a; echo b > src/b; echo d > draft";

#[test]
fn an_everyday_command_gets_no_answer_and_no_store() {
    let scratch = Scratch::new(FILES);
    for agent in AGENTS {
        for command in ["ls -la", "cargo test", "mv draft final"] {
            let done = hook(&scratch, agent, command).ok();
            assert_eq!((&*done.stdout, &*done.stderr), (if agent == "cursor" { "{}\n" } else { "" }, ""));
        }
    }
    assert!(!scratch.store.exists());
}

#[test]
fn asks_where_the_agent_can_and_files_a_request_elsewhere() {
    let scratch = Scratch::new(FILES);
    for agent in AGENTS {
        let (verdict, reason) = decision(agent, &hook(&scratch, agent, "rm -r src").ok());
        let can_ask = ["claude", "copilot"].contains(&agent);
        assert_eq!(verdict, if can_ask { "ask" } else { "deny" });
        assert_eq!(reason.contains("guard approve "), !can_ask, "{reason}");
        assert!(
            reason.contains("src/") && reason.contains("2 files") && !reason.contains('\x1b'),
            "{reason}"
        );
        assert!(reason.contains("undo needs `guard run"), "{reason}");
    }
    assert!(scratch.has("src/a"));
}

#[test]
fn a_denied_command_cannot_be_approved() {
    let scratch = Scratch::new("");
    for agent in AGENTS {
        assert_eq!(decision(agent, &hook(&scratch, agent, "rm -rf ~").ok()).0, "deny");
    }
    assert_eq!(scratch.guard(&["approve", "--json"]).ok().json(), json!([]));
}

#[test]
fn an_agent_with_only_the_hook_cannot_approve_for_itself() {
    let scratch = Scratch::new("");
    for command in ["guard approve 1234 --yes", "env guard init codex --remove -y"] {
        assert_eq!(decision("codex", &hook(&scratch, "codex", command).ok()).0, "deny", "{command}");
    }
}

#[test]
fn every_failure_blocks() {
    let scratch = Scratch::new("");
    let deep = "[".repeat(100_000);
    for agent in AGENTS {
        for input in ["", "{", "[]", &deep, r#"{"tool_name":"Bash","tool_input":{"command":7}}"#] {
            let done = scratch.guard_with_input(&["hook", agent], input.as_bytes()).exits(2).says("blocked");
            assert_eq!(decision(agent, &done).0, "deny");
        }
    }
    scratch.guard(&["hook", "no-such-agent"]).exits(2);
    write_config(&scratch, "profile = ");
    hook(&scratch, "claude", "ls").exits(2).says("config.toml");
}

#[test]
fn reads_each_agents_own_forms() {
    let scratch = Scratch::new(FILES);
    let send = |agent, event: serde_json::Value| {
        scratch.guard_with_input(&["hook", agent], event.to_string().as_bytes()).ok()
    };
    let cwd = &scratch.workspace;
    let patch =
        json!({"cwd": cwd, "tool_name": "apply_patch", "tool_input": {"command": "*** (\nrm -r src"}});
    assert_eq!(send("codex", patch).stdout, "");
    let elsewhere = json!({"command": "rm a", "dir_path": "src"});
    send("gemini", json!({"cwd": cwd, "tool_name": "run_shell_command", "tool_input": elsewhere}))
        .prints("delete");
    send("copilot", json!({"cwd": cwd, "toolName": "bash", "toolArgs": r#"{"command":"rm draft"}"#}))
        .prints("draft");
    let shell = json!({"command": "rm a", "cwd": cwd.join("src")});
    send("cursor", json!({"workspace_roots": [cwd], "tool_name": "Shell", "tool_input": shell}))
        .prints("delete");
    let gone = json!({"cwd": cwd.join("gone"), "tool_name": "Bash", "tool_input": {"command": "cd .."}});
    assert_eq!(send("claude", gone).stdout, "");
}

#[test]
fn auto_runs_a_delete_only_where_it_can_be_undone() {
    let scratch = Scratch::new(FILES);
    write_config(&scratch, "profile = 'auto'");
    assert_eq!(decision("claude", &hook(&scratch, "claude", "rm draft").ok()).0, "ask");
    let mut recorded = scratch.detached(GUARD);
    recorded.args(["hook", "claude"]).env("CLAUDE_CODE_SHELL_PREFIX", format!("{GUARD} -c"));
    let input = event(&scratch, "claude", "rm draft").to_string();
    assert_eq!(finish(&mut recorded, input.as_bytes()).ok().stdout, "");
}
