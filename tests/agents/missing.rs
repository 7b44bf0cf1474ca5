//! What an agent's hooks do once guard's binary has gone.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Done, Scratch, finish};

/// Sets `agent` up with a copy of guard, and then deletes the copy.
fn without_guard(agent: &str) -> Scratch {
    Scratch::new(&format!("mkdir bin; cp $(type -P guard) bin; bin/guard init {agent} --yes; rm -r bin"))
}

#[track_caller]
fn text_at(scratch: &Scratch, file: &str, pointer: &str) -> String {
    let settings: Value = serde_json::from_slice(&fs::read(scratch.home.join(file)).unwrap()).unwrap();
    settings.pointer(pointer).and_then(Value::as_str).unwrap().into()
}

fn run(scratch: &Scratch, program: &str, arguments: &[&str], event: &Value) -> Done {
    finish(scratch.detached(program).args(arguments), event.to_string().as_bytes())
}

#[test]
fn reading_goes_on_and_the_refusal_names_the_file() {
    for (agent, file, pointer, key, reading_tool) in [
        ("claude", ".claude/settings.json", "/hooks/PreToolUse/0/hooks/0/command", "tool_name", "Read"),
        ("codex", ".codex/hooks.json", "/hooks/PreToolUse/0/hooks/0/command", "tool_name", "list_agents"),
        ("gemini", ".gemini/settings.json", "/hooks/BeforeTool/0/hooks/0/command", "tool_name", "read_file"),
        ("copilot", ".copilot/hooks/guard.json", "/hooks/preToolUse/0/bash", "toolName", "view"),
        ("cursor", ".cursor/hooks.json", "/hooks/preToolUse/0/command", "tool_name", "Grep"),
    ] {
        let scratch = without_guard(agent);
        let command = text_at(&scratch, file, pointer);
        for shell in ["sh", "bash"] {
            let send = |event| run(&scratch, shell, &["-c", &command], &event);
            assert_eq!(send(json!({key: reading_tool})).ok().json(), json!({}));
            let quoting_a_read = json!({"command": json!({key: reading_tool}).to_string()});
            let done =
                send(json!({key: "Bash", "tool_input": quoting_a_read})).exits(2).says(&format!("~/{file}"));
            if ["copilot", "cursor"].contains(&agent) {
                assert!(crate::decision(agent, &done).1.contains(file), "{done:?}");
            }
        }
    }
}

#[test]
fn claude_codes_hooks_still_run_through_its_shell_prefix() {
    let scratch = without_guard("claude");
    let file = ".claude/settings.json";
    let prefix = text_at(&scratch, file, "/env/CLAUDE_CODE_SHELL_PREFIX");
    let command = text_at(&scratch, file, "/hooks/PreToolUse/0/hooks/0/command");
    let send = |tool| {
        run(&scratch, prefix.strip_suffix(" -c").unwrap(), &["-c", &command], &json!({"tool_name": tool}))
    };
    send("Read").ok();
    send("Edit").exits(2).says(file);
}

#[test]
fn clines_scripts_block_only_the_tools_that_may_write() {
    let scratch = without_guard("cline");
    let send = |script: &str, tool| {
        let path = scratch.home.join("Documents/Cline/Hooks").join(script);
        run(&scratch, path.to_str().unwrap(), &[], &json!({"preToolUse": {"toolName": tool}})).ok()
    };
    assert_eq!(send("PreToolUse", "editor").prints("~/Documents/Cline/Hooks").json()["cancel"], true);
    assert_eq!(
        [send("PreToolUse", "read_files").json(), send("PostToolUse", "editor").json()],
        [json!({}), json!({})]
    );
}

#[test]
#[ignore = "needs node"]
fn the_plugins_block_only_the_tools_that_may_write() {
    let opencode = r#"const hooks = await plugin.Guard({ directory: "." })
        const attempt = (tool) => hooks["tool.execute.before"]({ tool }, { args: {} }).catch((error) => error.message)"#;
    let pi = r#"const on = {}
        plugin.default({ on: (name, handler) => (on[name] = handler), registerCommand() {} })
        const attempt = async (toolName) => (await on.tool_call({ toolName }, { sessionManager: { getSessionId() {} } }))?.reason"#;
    for (agent, file, attempt) in [
        ("opencode", "~/.config/opencode/plugins/guard.js", opencode),
        ("pi", "~/.pi/agent/extensions/guard.js", pi),
    ] {
        let scratch = without_guard(agent);
        let script = format!(
            "import * as plugin from './plugin.mjs'\n{attempt}\nconsole.log(await attempt('read'), await attempt('edit'))"
        );
        fs::write(scratch.workspace.join("try.mjs"), script).unwrap();
        scratch
            .bash(&format!("cp {file} plugin.mjs; node try.mjs"))
            .ok()
            .prints("undefined guard cannot run")
            .prints(file);
    }
}

#[test]
fn the_claude_code_plugin_has_the_hooks_that_init_writes() {
    let scratch = Scratch::new("guard init claude --yes");
    let written = fs::read_to_string(scratch.home.join(".claude/settings.json")).unwrap();
    let written = written
        .replace(crate::common::GUARD, "guard")
        .replace("delete its hooks from", "switch its plugin off in");
    let plugin = include_str!("../../packaging/claude-plugin/hooks/hooks.json");
    let [written, plugin] = [&*written, plugin].map(|text| serde_json::from_str::<Value>(text).unwrap());
    assert_eq!(plugin["hooks"], written["hooks"]);
}
