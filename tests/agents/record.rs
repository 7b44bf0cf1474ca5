//! Hooks record each prompt and tool call, once.

use serde_json::json;

use crate::common::{GUARD, Scratch};
use crate::conversation::{Conversation, logged};
use crate::{decision, write_config, write_in_home};

const FILES: &str = "git init -q; echo a > a; echo b > b; echo c > c";

#[test]
fn edits_commands_and_unknown_tools_are_undone_by_prompt_and_the_users_work_stays() {
    let scratch = Scratch::new(FILES);
    let agent = Conversation::new(&scratch, "s");
    agent.turn("first", "a", "one");
    scratch.bash("echo mine > c").ok();
    agent.prompt("second");
    agent.runs("echo 'rm b' | sh");
    agent.tool("Read", json!({"file_path": "a"}), "echo mine > d");
    agent.tool("mcp__files__touch", json!({}), "touch e");
    assert_eq!(logged(&scratch, "turns", "prompt"), ["first", "second"]);
    assert_eq!(
        logged(&scratch, "operations", "command"),
        ["Write a", "echo 'rm b' | sh", "mcp__files__touch"]
    );
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(scratch.bash("cat *").stdout, "one\nb\nmine\nmine\n");
    assert!(!scratch.has("e"));
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(scratch.read("a"), "a\n");
}

#[test]
fn an_event_that_comes_twice_counts_once() {
    let scratch = Scratch::new(FILES);
    let agent = Conversation::new(&scratch, "s");
    let call = agent.call("Bash", json!({"command": "./tidy"}));
    agent.prompt("tidy");
    agent.prompt("tidy");
    agent.send("PreToolUse", &call);
    scratch.bash("rm a").ok();
    agent.send("PreToolUse", &call);
    agent.send("PostToolUse", &call);
    agent.send("PostToolUse", &call);
    assert_eq!(logged(&scratch, "operations", "command"), ["./tidy"]);
    agent.turn("tidy", "b", "two");
    assert_eq!(logged(&scratch, "turns", "prompt"), ["tidy", "tidy"]);
    scratch.guard(&["rollback", "--session", "s", "--yes"]).ok();
    assert_eq!(scratch.bash("cat a b").stdout, "a\nb\n");
}

/// Two hooks get each event when both Claude Code's plugin and `guard init` are in use.
#[test]
fn two_hooks_at_once_record_once() {
    let scratch = Scratch::new("touch named{0..5}");
    write_config(&scratch, "profile = 'auto'");
    let agent = Conversation::new(&scratch, "s");
    let twice = |name, fields: &_| {
        let hook = format!("echo '{}' | guard hook claude", agent.event(name, fields));
        scratch.bash(&format!("{hook} & {hook}; wait $!")).ok().stdout
    };
    for n in 0..6 {
        let call = agent.call("Bash", json!({"command": format!("rm named{n}")}));
        twice("UserPromptSubmit", &json!({"prompt": "tidy", "prompt_id": n.to_string()}));
        twice("PreToolUse", &call);
        scratch.bash(&format!("rm named{n}")).ok();
        assert_eq!(twice("PostToolUse", &call), "");
        twice("Stop", &json!({}));
    }
    assert_eq!([logged(&scratch, "turns", "id").len(), logged(&scratch, "operations", "id").len()], [6, 6]);
    twice("UserPromptSubmit", &json!({"prompt": "/guard:undo", "prompt_id": "last"}));
    assert_eq!(scratch.bash("echo named*").stdout, "named5\n");
}

#[test]
fn one_approval_serves_both_events_of_a_call_and_no_other_call() {
    let scratch = Scratch::new(FILES);
    let agent = Conversation::new(&scratch, "s");
    let ask = |call| {
        scratch.guard_with_input(&["hook", "codex"], agent.event("PreToolUse", call).to_string().as_bytes())
    };
    let calls = [(); 3].map(|()| agent.call("Bash", json!({"command": "rm a"})));
    assert_eq!(decision("codex", &ask(&calls[0])).0, "deny");
    let pending = scratch.guard(&["approve", "--json"]).json();
    scratch.guard(&["approve", pending[0]["id"].as_str().unwrap(), "--yes"]).ok();
    assert_eq!([ask(&calls[1]).ok().stdout, ask(&calls[1]).ok().stdout], ["", ""]);
    assert_eq!(decision("codex", &ask(&calls[2])).0, "deny");
}

#[test]
fn a_call_that_never_ends_belongs_to_its_own_turn() {
    let scratch = Scratch::new(FILES);
    let agent = Conversation::new(&scratch, "s");
    agent.prompt("tidy");
    agent.send("PreToolUse", &agent.call("Bash", json!({"command": "./tidy"})));
    scratch.bash("rm a").ok();
    agent.turn("next", "b", "two");
    scratch.guard(&["undo", "--yes"]).ok();
    assert!(!scratch.has("a") && scratch.read("b") == "b\n");
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(scratch.read("a"), "a\n");
}

#[test]
fn a_call_that_the_user_refused_is_not_put_down_for_their_edits() {
    for (was_refused, wanted) in [(true, "a\nmine\n"), (false, "a\nb\n")] {
        let scratch = Scratch::new(FILES);
        let (agent, transcript) = (Conversation::new(&scratch, "s"), scratch.root.join("transcript"));
        agent.prompt("go");
        agent.writes("a", "one");
        let mut call = agent.call("Edit", json!({"file_path": "b"}));
        call["transcript_path"] = json!(transcript);
        agent.send("PreToolUse", &call);
        let result = |id: &_, is_refusal| json!({"message": {"content": [{"tool_use_id": id}]}, "toolDenialBeforeRun": is_refusal});
        let lines =
            format!("{}\n{}\n", result(&json!("other"), true), result(&call["tool_use_id"], was_refused));
        std::fs::write(&transcript, lines).unwrap();
        scratch.bash("echo mine > b; guard undo --yes").ok();
        assert_eq!(scratch.bash("cat a b").stdout, wanted);
    }
}

#[test]
fn a_users_hook_that_logs_to_the_agents_folder_is_no_part_of_a_turn() {
    let scratch = Scratch::new("mkdir ~/.claude; echo 0 > a");
    let agent = Conversation::new(&scratch, "s");
    agent.turn("go", "a", "1");
    // `setarch` makes the kernel report version 2.6, so guard does not use syscall capture.
    let untrapped = if cfg!(target_os = "linux") { "setarch --uname-2.6" } else { "" };
    let hook = format!("{untrapped} guard -c 'echo stopped >> ~/.claude/log'");
    scratch.bash(&format!("CLAUDE_PROJECT_DIR=$PWD CLAUDE_CODE_SESSION_ID=s {hook}")).ok();
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(scratch.bash("cat a ~/.claude/log").stdout, "0\nstopped\n");
}

#[test]
fn an_edit_is_covered_outside_the_workspace_and_through_a_link() {
    let scratch = Scratch::new("mkdir ~/lib; echo x > ~/lib/x; echo y > ~/lib/y; ln -s ~/lib/y link");
    let agent = Conversation::new(&scratch, "s");
    agent.prompt("edit");
    agent.writes("~/lib/x", "new");
    agent.writes("link", "new");
    scratch.bash("mkdir ~/.claude").ok();
    agent.writes("~/.claude/plan.md", "plan");
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(scratch.bash("cat ~/lib/* ~/.claude/plan.md").stdout, "x\ny\nplan\n");
}

#[test]
fn a_commands_own_folder_does_not_shrink_the_workspace() {
    let scratch = Scratch::new("mkdir sub; echo a > a");
    let agent = Conversation::new(&scratch, "s");
    agent.prompt("tidy");
    agent.tool("Bash", json!({"command": "./tidy", "workdir": "sub"}), "rm a");
    scratch.guard(&["undo", "--yes"]).ok();
    assert!(scratch.has("a"));
}

#[test]
fn settings_that_send_no_after_event_get_only_a_verdict() {
    let scratch = Scratch::new(FILES);
    let hook = json!({"type": "command", "command": format!("{GUARD} hook claude || exit 2")});
    let settings = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}});
    write_in_home(&scratch, ".claude/settings.json", &settings.to_string());
    let agent = Conversation::new(&scratch, "s");
    agent.send("PreToolUse", &agent.call("Bash", json!({"command": "rm a"}))).prints("is not recording");
    scratch.bash("echo mine > b").ok();
    assert!(logged(&scratch, "operations", "id").is_empty());
}

#[test]
fn undo_is_promised_only_for_what_the_snapshot_covers() {
    let scratch = Scratch::new("echo a > a; echo ~/data > list");
    let agent = Conversation::new(&scratch, "s");
    let ask = |command: &str| agent.send("PreToolUse", &agent.call("Bash", json!({"command": command})));
    ask("rm a").prints("can undo this");
    write_config(&scratch, "profile = 'auto'");
    assert_eq!(ask("rm a").stdout, "");
    let (verdict, reason) = decision("claude", &ask("rm -r $(./list)"));
    assert!(verdict == "ask" && !reason.contains("can undo this"), "{reason}");
}

#[test]
fn a_failure_to_record_warns_and_blocks_nothing() {
    let scratch = Scratch::new("echo a > a; touch ../store");
    let agent = Conversation::new(&scratch, "s");
    for done in
        [agent.prompt("go"), agent.writes("b", "one"), agent.runs("ls"), agent.send("Stop", &json!({}))]
    {
        let answer = done.says("missing from the record").json();
        assert_eq!(answer.as_object().unwrap().keys().collect::<Vec<_>>(), ["systemMessage"]);
    }
    let scratch = Scratch::new("echo 'profile = ' > .guard.toml");
    Conversation::new(&scratch, "s").turn("mend it", ".guard.toml", "");
    assert_eq!(logged(&scratch, "operations", "command"), ["Write .guard.toml"]);
}

#[test]
fn huge_or_mangled_text_does_not_fail_the_hook() {
    let scratch = Scratch::new(FILES);
    let agent = Conversation::new(&scratch, "s");
    let send = |name, fields, text: &[u8]| {
        let event = agent.event(name, fields).to_string();
        let (before, after) = event.split_once("TEXT").unwrap();
        let done = scratch
            .guard_with_input(&["hook", "claude"], &[before.as_bytes(), text, after.as_bytes()].concat());
        assert_eq!((done.code, &*done.stdout, &*done.stderr), (0, "", ""));
    };
    let (prompt, call) =
        (json!({"prompt": "TEXT"}), agent.call("Write", json!({"content": "TEXT", "file_path": "a"})));
    send("UserPromptSubmit", &prompt, b"cut \\ud83d \xff");
    send("PreToolUse", &call, b"\\ud83d");
    scratch.bash("echo new > a").ok();
    send("PostToolUse", &call, &vec![b'x'; 100 << 20]);
    assert!(logged(&scratch, "turns", "prompt")[0].as_str().unwrap().starts_with("cut "));
    assert_eq!(logged(&scratch, "operations", "command"), ["Write a"]);
}

#[test]
fn prompts_are_masked_or_not_kept() {
    let scratch = Scratch::new(FILES);
    let agent = Conversation::new(&scratch, "s");
    agent.turn(
        "use ghp_0123456789abcdefghij0123456789abcdef, it's mine; the password is: API_KEY=hunter2secret",
        "a",
        "1",
    );
    write_config(&scratch, "[history]\nprompts = false");
    agent.turn("a private matter", "a", "2");
    let prompts = logged(&scratch, "turns", "prompt");
    assert!(prompts[0].as_str().unwrap().contains("it's mine") && prompts[1].is_null(), "{prompts:?}");
    scratch.bash("grep -rl -e ghp_0123 -e hunter2 -e 'private matter' $GUARD_HOME").exits(1);
}

/// Returns a script that acts as an agent for two prompts. Each has an edit, and a command that is run with `shell`.
#[cfg(target_os = "linux")]
fn agent_script(scratch: &Scratch, shell: &str) -> String {
    let agent = Conversation::new(scratch, "s");
    let send = |name, fields: &_| format!("echo '{}' | guard hook claude\n", agent.event(name, fields));
    let tool =
        |call, work: &str| format!("{}{work}\n{}", send("PreToolUse", &call), send("PostToolUse", &call));
    let edit = |text| tool(agent.call("Write", json!({"file_path": "a"})), &format!("echo {text} > a"));
    let command =
        tool(agent.call("Bash", json!({"command": "perl tidy"})), &format!("{shell} -c 'perl tidy'"));
    let prompt = |text| send("UserPromptSubmit", &json!({"prompt": text}));
    [prompt("first"), edit("one"), prompt("second"), edit("two"), command].concat()
}

#[test]
#[cfg(target_os = "linux")]
fn under_a_supervisor_the_hooks_add_turns_and_record_nothing_twice() {
    let as_shell = "CLAUDE_CODE_SESSION_ID=s CLAUDE_CODE_SHELL_PREFIX='guard -c' bash ../agent";
    for (start, shell) in [("guard run -- bash ../agent", "bash"), (as_shell, "guard")] {
        let scratch = Scratch::new(&format!("{FILES}; echo 'unlink q(b)' > tidy"));
        std::fs::write(scratch.root.join("agent"), agent_script(&scratch, shell)).unwrap();
        let done = scratch.bash(start).ok().prints("It deleted b");
        assert!(!done.stderr.contains("not started"), "{done:?}");
        assert_eq!(logged(&scratch, "turns", "prompt"), ["first", "second"], "{start}");
        let deleted =
            logged(&scratch, "operations", "counts").into_iter().filter(|counts| counts["deleted"] == 1);
        assert_eq!(deleted.count(), 1);
        scratch.guard(&["undo", "--yes"]).ok();
        assert_eq!(scratch.bash("cat a b").stdout, "one\nb\n", "{start}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_agent_may_not_start_a_worker_of_guards() {
    for start in ["exec", "exec guard run --"] {
        let scratch = Scratch::new(&format!("echo '{start} guard __worker snapshot' > agent"));
        scratch.bash("guard run -- perl -e 'exec qw(sh agent)'").says("guard.loosen");
    }
}

#[test]
fn the_hooks_record_powershell_even_where_guard_is_the_shell() {
    let scratch = Scratch::new("mkdir data; echo mine > data/a");
    let send = |name: &str| {
        let event = json!({"session_id": "s", "cwd": scratch.workspace, "hook_event_name": name, "prompt": "tidy",
            "tool_name": "PowerShell", "tool_use_id": "t", "tool_input": {"command": "Remove-Item -Recurse data"}});
        let mut hook = scratch.detached("guard");
        hook.args(["hook", "claude"]).env("CLAUDE_CODE_SHELL_PREFIX", "guard -c");
        crate::common::finish(&mut hook, event.to_string().as_bytes()).ok()
    };
    send("UserPromptSubmit");
    send("PreToolUse").prints("`guard rollback` can undo this");
    scratch.bash("rm -r data").ok();
    send("PostToolUse");
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(scratch.read("data/a"), "mine\n");
}
