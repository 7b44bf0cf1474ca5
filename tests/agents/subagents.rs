//! Subagents, unknown tools, and agents that load another agent's hooks. The events of Codex and Copilot CLI
//! follow what those were seen to send. The others follow each agent's source or manual.

use serde_json::{Value, json};

use crate::common::{Done, Scratch};
use crate::conversation::{Conversation, logged};
use crate::decision;

/// Sends events through one hook file, each with the same base fields.
struct Sender<'a> {
    scratch: &'a Scratch,
    via: &'a str,
    base: Value,
}

impl Sender<'_> {
    #[track_caller]
    fn send(&self, parts: &[&Value]) -> Done {
        let mut event = json!({"cwd": self.scratch.workspace});
        for part in [&self.base].iter().chain(parts) {
            event.as_object_mut().unwrap().extend(part.as_object().unwrap().clone());
        }
        self.scratch.guard_with_input(&["hook", self.via], event.to_string().as_bytes()).ok()
    }

    /// Runs the script `work` between the two events of a tool call. `moments` has the fields that mark one event as
    /// before the call and the other as after it.
    #[track_caller]
    fn call(&self, moments: &[Value; 2], call: &[&Value], work: &str) {
        self.send(&[call, &[&moments[0]]].concat());
        self.scratch.bash(work).ok();
        self.send(&[call, &[&moments[1]]].concat());
    }
}

fn named(name: &str) -> Value {
    json!({"hook_event_name": name})
}

fn prompt(text: &str) -> Value {
    json!({"hook_event_name": "UserPromptSubmit", "prompt": text})
}

fn tool(name: &str, input: Value) -> Value {
    json!({"tool_name": name, "tool_input": input})
}

fn tool_events() -> [Value; 2] {
    ["PreToolUse", "PostToolUse"].map(named)
}

/// Checks that the one prompt was "go", and that undoing it leaves only these files.
#[track_caller]
fn assert_one_turn_leaving(scratch: &Scratch, files: &str) {
    assert_eq!(logged(scratch, "turns", "prompt"), ["go"]);
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(scratch.bash("ls").stdout, files);
}

#[test]
fn codexs_subagents_work_for_the_users_prompt_and_its_waiting_claims_nothing() {
    let scratch = Scratch::new("");
    let codex = Sender { scratch: &scratch, via: "codex", base: json!({"session_id": "s"}) };
    let (child, step) = (json!({"agent_id": "c"}), tool("Bash", json!({"command": "./step"})));
    codex.send(&[&prompt("go")]);
    codex.call(&tool_events(), &[&step], "touch by-parent");
    codex.send(&[&prompt("a task"), &child]);
    codex.call(&tool_events(), &[&step, &child], "touch by-child");
    for waiting in ["collaborationwait_agent", "multi_agent_v1wait_agent"] {
        codex.call(&tool_events(), &[&tool(waiting, json!({}))], "echo more >> mine");
    }
    codex.send(&[&named("PreToolUse"), &step, &json!({"review_only": true})]);
    scratch.bash("touch mine-too").ok();
    codex.send(&[&named("Stop")]);
    assert_one_turn_leaving(&scratch, "mine\nmine-too\n");
}

#[test]
fn codexs_workdir_does_not_shrink_the_workspace() {
    let scratch = Scratch::new("mkdir sub; echo a > a");
    let codex = Sender { scratch: &scratch, via: "codex", base: json!({"session_id": "s"}) };
    let in_sub = json!({"cwd": scratch.workspace.join("sub")});
    codex.send(&[&prompt("go")]);
    codex.call(&tool_events(), &[&tool("Bash", json!({"command": "./step"})), &in_sub], "rm a");
    assert_one_turn_leaving(&scratch, "a\nsub\n");
}

#[test]
fn copilots_subagents_join_the_main_session_at_any_depth() {
    let scratch = Scratch::new("");
    let copilot = Sender { scratch: &scratch, via: "copilot", base: json!({"sessionId": "main"}) };
    let moments = [json!({}), json!({"toolResult": {"resultType": "success"}})];
    let step = json!({"toolName": "bash", "toolArgs": {"command": "./step"}});
    copilot.send(&[&json!({"prompt": "go"})]);
    copilot.call(&moments, &[&step], "touch main");
    for (id, parent) in [("child", "main"), ("grandchild", "child")] {
        let subagent = json!({"sessionId": id, "agentId": id, "parentAgentId": parent});
        copilot.send(&[&subagent, &json!({"prompt": "a task"})]);
        copilot.call(&moments, &[&subagent, &step], &format!("touch {id}"));
    }
    copilot.call(&moments, &[&json!({"toolName": "read_bash", "toolArgs": {}})], "touch mine");
    assert_one_turn_leaving(&scratch, "mine\n");
}

#[test]
fn a_task_that_vs_code_sends_as_a_prompt_begins_no_turn() {
    let scratch = Scratch::new("");
    let base = json!({"session_id": "s", "timestamp": "2026-02-09T10:30:00.000Z"});
    let code = Sender { scratch: &scratch, via: "copilot", base };
    let step = tool("run_in_terminal", json!({"command": "./step"}));
    code.send(&[&prompt("go")]);
    code.call(&tool_events(), &[&step], "touch by-parent");
    code.send(&[&named("PreToolUse"), &tool("runSubagent", json!({"prompt": "a task"}))]);
    code.send(&[&prompt("a task")]);
    code.call(&tool_events(), &[&step], "touch by-child");
    assert_one_turn_leaving(&scratch, "");

    // In another conversation, the text of the subagent's task counts as a prompt from the user.
    let other = json!({"session_id": "other"});
    code.send(&[&prompt("a task"), &other]);
    code.call(&tool_events(), &[&step, &other], "touch later");
    assert!(logged(&scratch, "turns", "prompt").contains(&json!("a task")));

    let task = tool("create_and_run_task", json!({"task": {"command": "rm", "args": ["-rf", scratch.home]}}));
    assert_eq!(decision("claude", &code.send(&[&named("PreToolUse"), &task])).0, "deny");
}

#[test]
fn grok_is_checked_and_recorded_through_either_hook_file() {
    for via in ["claude", "cursor"] {
        let scratch = Scratch::new("");
        let base = json!({"sessionId": "s", "workspaceRoot": scratch.workspace, "timestamp": "2026-04-14T12:00:00Z"});
        let grok = Sender { scratch: &scratch, via, base };
        let moments = ["pre_tool_use", "post_tool_use"].map(|name| json!({"hookEventName": name}));
        let runs = |command| json!({"toolName": "run_terminal_command", "toolInput": {"command": command}});
        let prompt = |text| json!({"hookEventName": "user_prompt_submit", "prompt": text});
        grok.send(&[&prompt("go")]);
        let (verdict, reason) =
            decision("grok", &grok.send(&[&moments[0], &runs("git push --force origin main")]));
        assert!(verdict == "deny" && reason.contains("guard approve"), "{reason}");
        grok.call(&moments, &[&runs("./step")], "touch by-parent");
        grok.call(&moments, &[&json!({"toolName": "spawn_subagent", "toolInput": {"prompt": "a task"}})], "");
        let child = json!({"sessionId": "c", "subagentType": "general"});
        grok.send(&[&prompt("a task"), &child]);
        grok.call(&moments, &[&runs("./step"), &child], "touch by-child");
        assert_one_turn_leaving(&scratch, "");
    }
}

#[test]
fn devin_gets_a_refusal_in_its_own_form() {
    let scratch = Scratch::new("");
    let devin = Sender { scratch: &scratch, via: "claude", base: named("PreToolUse") };
    let done = devin.send(&[&tool("exec", json!({"command": "git push --force origin main"}))]);
    assert_eq!([decision("devin", &done).0, decision("claude", &done).0], ["block", "deny"]);
    assert_eq!(devin.send(&[&tool("exec", json!({"command": "ls"}))]).stdout, "");
}

#[test]
fn an_unknown_tool_with_a_command_gets_a_verdict_and_is_recorded() {
    let scratch = Scratch::new("echo a > a; echo b > b");
    let claude = Conversation::new(&scratch, "s");
    let before = |name, input| claude.send("PreToolUse", &claude.call(name, input));
    claude.prompt("go");
    assert_eq!(decision("claude", &before("run_it", json!({"command": "rm -rf ~"}))).0, "deny");
    let call = claude.call("mcp__ssh__run", json!({"command": "rm a"}));
    let (verdict, reason) = decision("claude", &claude.send("PreToolUse", &call));
    assert!(verdict == "ask" && reason.contains("cannot promise undo"), "{reason}");
    scratch.bash("rm a").ok();
    claude.send("PostToolUse", &call);
    // This tool's `command` is no shell command, and says nothing of what the tool writes.
    let call = claude.call("mcp__files__editor", json!({"command": "ls"}));
    assert_eq!(claude.send("PreToolUse", &call).stdout, "");
    scratch.bash("rm b").ok();
    claude.send("PostToolUse", &call);
    assert_one_turn_leaving(&scratch, "a\nb\n");
}
