//! `guard init` adds hooks to an agent's settings without harming them, and `--remove` takes the hooks out again.

use std::fs;

use serde_json::{Value, json};

use crate::common::terminal::Terminal;
use crate::common::{GUARD, Scratch, finish};
use crate::{decision, event, write_config, write_in_home};

const CLAUDE: &str = ".claude/settings.json";
const OPENCODE: &str = ".config/opencode/opencode.json";
const FILES: [(&str, &str); 8] = [
    ("claude", CLAUDE),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("opencode", OPENCODE),
    ("copilot", ".copilot/hooks/guard.json"),
    ("cursor", ".cursor/hooks.json"),
    ("windsurf", ".codeium/windsurf/hooks.json"),
    ("vscode", ".copilot/hooks/guard.json"),
];

fn read(scratch: &Scratch, path: &str) -> String {
    fs::read_to_string(scratch.home.join(path)).unwrap()
}

fn parsed(scratch: &Scratch, path: &str) -> Value {
    serde_json::from_str(&read(scratch, path)).unwrap()
}

#[test]
fn is_safe_to_repeat_and_remove_gives_back_the_same_bytes() {
    let originals = [
        "",
        "{}",
        r#"{"a":1,"hooks":{},"env":{}}"#,
        "\u{feff}{\r\n\t// mine\r\n\t\"a\": [1, 2,], /* too */\r\n}\r\n",
        r#"{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "other hook claude"}]}]}}"#,
    ];
    for (agent, path) in FILES {
        for original in originals {
            let scratch = Scratch::new("");
            write_in_home(&scratch, path, original);
            scratch.guard(&["init", agent, "--yes"]).ok().prints(&format!("+++ ~/{path}"));
            let installed = read(&scratch, path);
            assert!(installed.contains(GUARD), "{installed}");
            for kept in ["\u{feff}{", "// mine", "/* too */", "[1, 2,]", "other hook claude"] {
                assert_eq!(installed.contains(kept), original.contains(kept), "{installed}");
            }
            assert!(
                !original.contains('\r') || !installed.replace("\r\n", "").contains('\n'),
                "{installed:?}"
            );
            scratch.guard(&["init", agent, "--dry-run"]).ok().says("already");
            assert_eq!(read(&scratch, path), installed);
            scratch.guard(&["init", agent, "--remove", "--yes"]).ok();
            assert_eq!(read(&scratch, path), original);
        }
    }
}

#[test]
fn remove_leaves_no_file_in_a_new_home_even_with_a_broken_config() {
    let scratch = Scratch::new("");
    FILES.iter().for_each(|(agent, _)| drop(scratch.guard(&["init", agent, "--yes"]).ok()));
    write_config(&scratch, "profile = ");
    FILES.iter().for_each(|(agent, _)| drop(scratch.guard(&["init", agent, "--remove", "--yes"]).ok()));
    assert_eq!(scratch.bash("find ~ ! -type d ! -name config.toml").stdout, "");
    scratch.guard(&["init", "claude", "--remove"]).ok().says("nothing to remove");
}

#[test]
fn remove_keeps_later_edits_and_restores_a_replaced_value() {
    let scratch = Scratch::new("");
    write_in_home(&scratch, CLAUDE, "{\n  \"model\": \"a\"\n}\n");
    write_in_home(&scratch, OPENCODE, "{\n  \"model\": \"a\",\n  \"shell\": \"/bin/zsh\"\n}\n");
    for (agent, path) in [("claude", CLAUDE), ("opencode", OPENCODE)] {
        let edited = read(&scratch, path).replace("\"a\"", "\"b\"");
        scratch.guard(&["init", agent, "--yes"]).ok();
        assert!(read(&scratch, path).contains(GUARD));
        write_in_home(&scratch, path, &read(&scratch, path).replace("\"a\"", "\"b\""));
        scratch.guard(&["init", agent, "--yes"]).ok();
        scratch.guard(&["init", agent, "--remove", "--yes"]).ok();
        assert_eq!(read(&scratch, path), edited);
    }
}

#[test]
fn installs_only_the_hook_where_it_cannot_be_the_shell() {
    for original in
        [r#"{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/opt/audit"}}"#, r#"{"sandbox": {"enabled": true}}"#]
    {
        let scratch = Scratch::new("");
        write_in_home(&scratch, CLAUDE, original);
        scratch.guard(&["init", "claude", "--yes"]).ok().says("its changes recorded");
        let settings = parsed(&scratch, CLAUDE);
        assert_eq!(settings["env"], serde_json::from_str::<Value>(original).unwrap()["env"]);
        assert!(settings["hooks"]["PostToolUse"][0]["hooks"][0]["command"].is_string());
    }
    let scratch = Scratch::new("");
    scratch.guard(&["init", "codex", "--yes"]).ok().says("write_stdin").says("/hooks");
    scratch.guard(&["init", "aider"]).ok().says("guard run -- aider");
}

#[test]
fn broken_settings_change_nothing() {
    for broken in
        ["{\"a\": 1", "[]", "{a: 1}", r#"{"hooks": []}"#, r#"{"env": 3}"#, r#"{"env": {}, "env": {}}"#]
    {
        let scratch = Scratch::new("");
        write_in_home(&scratch, CLAUDE, broken);
        scratch.guard(&["init", "claude", "--yes"]).exits(125).says("settings.json").says("hint:");
        assert_eq!(read(&scratch, CLAUDE), broken);
        assert_eq!(scratch.bash("ls -A ~/.claude").stdout, "settings.json\n");
    }
}

#[test]
fn keeps_a_link_and_the_mode_and_follows_the_agents_variables() {
    let scratch =
        Scratch::new("cd; mkdir dots c; echo {} > dots/s; chmod 640 dots/s; ln -s ../dots/s c/settings.json");
    scratch.bash("CLAUDE_CONFIG_DIR=~/c guard init claude --yes && test -L ~/c/settings.json").ok();
    scratch.bash("ls -l ~/dots/s; cat ~/dots/s").prints("-rw-r-----").prints("hook claude");
    scratch
        .bash("chmod 440 ~/dots/s; CLAUDE_CONFIG_DIR=~/c guard init claude --remove -y")
        .exits(125)
        .says("read-only");
}

#[test]
fn the_installed_commands_work_from_an_odd_path_and_block_once_guard_is_gone() {
    let scratch = Scratch::new("echo a > a");
    let folder = scratch.root.join("it's \"my\" $HOME; `bin`");
    fs::create_dir(&folder).unwrap();
    assert!(scratch.command("cp").arg(GUARD).arg(&folder).status().unwrap().success());
    finish(scratch.detached(folder.join("guard")).args(["init", "claude", "--yes"]), b"").ok();
    let call_hook = || {
        let settings = parsed(&scratch, CLAUDE);
        let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
        finish(
            scratch.detached("sh").args(["-c", command]),
            event(&scratch, "claude", "rm a").to_string().as_bytes(),
        )
    };
    assert_eq!(decision("claude", &call_hook().ok()).0, "ask");

    // Claude Code splits its shell prefix into words to run a command, but starts an MCP server with the whole prefix
    // as the program's name.
    let settings = parsed(&scratch, CLAUDE);
    let prefix = settings["env"]["CLAUDE_CODE_SHELL_PREFIX"].as_str().unwrap();
    finish(scratch.detached(prefix).arg("echo 'a server'"), b"").ok().prints("a server");
    finish(scratch.detached(prefix.strip_suffix(" -c").unwrap()).arg("--version"), b"").ok().prints("guard");

    fs::remove_dir_all(folder).unwrap();
    call_hook().exits(2);
    scratch.guard(&["doctor"]).exits(1).prints("`guard init claude` fixes this");
    scratch.guard(&["init", "claude", "--yes"]).ok();
    call_hook().ok();
    assert_eq!(read(&scratch, CLAUDE).matches("hook claude || {").count(), 1);
}

#[test]
fn claude_codes_shell_prefix_passes_the_whole_environment_on() {
    let scratch = Scratch::new("guard init claude --yes");
    let command = "greet() { echo hello; }; export -f greet; env a.b=1 ~/.claude/guard/guard -c 'greet; env'";
    scratch.bash(command).ok().prints("hello\n").prints("a.b=1");
}

#[test]
fn asks_first() {
    let scratch = Scratch::new("");
    scratch.guard(&["init", "gemini"]).exits(126).says("BeforeTool").says("--yes");
    scratch.guard(&["init", "gemini", "--dry-run"]).ok().prints("BeforeTool");
    for (answer, status) in [("n\n", 126), ("y\n", 0)] {
        let mut terminal = Terminal::start(&scratch, &[GUARD, "init", "gemini"]);
        assert_eq!(terminal.expect("BeforeTool").expect("this change?").send(answer).wait(), status);
        assert_eq!(scratch.home.join(".gemini").exists(), status == 0);
    }
}

#[test]
fn a_guarded_process_cannot_remove_guard() {
    let scratch = Scratch::new("echo 'guard init claude --remove --yes' > remove.sh");
    scratch.guard(&["init", "claude", "--yes"]).ok();
    scratch.exec("sh remove.sh").exits(126);
    assert!(read(&scratch, CLAUDE).contains(GUARD));
}

#[test]
fn completes_hooks_that_miss_events_or_tools() {
    let scratch = Scratch::new("");
    let old = json!({"type": "command", "command": format!("{GUARD} hook claude || exit 2"), "timeout": 45});
    let mine = json!({"type": "command", "command": "my-linter"});
    for entries in [json!([old]), json!([mine, old])] {
        let settings = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": entries}]}});
        write_in_home(&scratch, CLAUDE, &settings.to_string());
        scratch
            .guard(&["doctor"])
            .prints("hooks are incomplete")
            .prints("`guard init claude` brings it up to date");
        scratch.guard(&["init", "claude", "--yes"]).ok();
        let groups = parsed(&scratch, CLAUDE)["hooks"]["PreToolUse"].as_array().unwrap().clone();
        for group in &groups {
            assert_eq!(group.get("matcher").is_some(), group["hooks"] == json!([mine]), "{group}");
        }
        assert_eq!(groups.len(), entries.as_array().unwrap().len());
        assert!(!scratch.guard(&["doctor"]).stdout.contains("up to date"));
    }
}

#[test]
fn a_hook_keeps_the_users_options_and_is_removed_from_any_event() {
    let scratch = Scratch::new("");
    let hook = json!([{"command": format!("{GUARD} --profile auto hook cursor || exit 2"), "timeout": 45}]);
    let settings = json!({"hooks": {"preToolUse": hook, "beforeReadFile": hook}});
    write_in_home(&scratch, ".cursor/hooks.json", &settings.to_string());
    scratch.guard(&["init", "cursor", "--yes"]).ok();
    let entry = &parsed(&scratch, ".cursor/hooks.json")["hooks"]["preToolUse"][0];
    assert!(entry["command"].as_str().unwrap().contains("--profile auto hook cursor || {"), "{entry}");
    assert_eq!(entry["timeout"], 45);
    scratch.guard(&["init", "cursor", "--remove", "--yes"]).ok();
    assert!(!read(&scratch, ".cursor/hooks.json").contains("hook cursor"));
}

#[test]
fn claude_codes_powershell_tool_reaches_the_hook() {
    let scratch = Scratch::new("guard init claude --yes");
    assert_eq!(parsed(&scratch, CLAUDE)["hooks"]["PreToolUse"][0].get("matcher"), None);
    let mut event = event(&scratch, "claude", "git push --force origin main");
    event["tool_name"] = "PowerShell".into();
    let done = scratch.guard_with_input(&["hook", "claude"], event.to_string().as_bytes()).ok();
    assert_eq!(decision("claude", &done).0, "ask");
}

#[test]
fn with_no_name_it_takes_each_agent_that_it_finds() {
    let scratch = Scratch::new("mkdir bin; ln -s $(type -P true) bin/pi");
    let init = |flags: &str| scratch.bash(&format!("G=$(type -P guard); PATH=$PWD/bin $G init {flags}"));
    scratch.bash("G=$(type -P guard); PATH=/nowhere $G init --yes").exits(125).says("found no agent");
    write_in_home(&scratch, CLAUDE, "{ broken");
    scratch.bash("mkdir -p ~/.codex ~/Documents/Cline").ok();
    init("--yes")
        .exits(125)
        .says("found Claude Code, Codex, Cline, pi")
        .says("settings.json")
        .says("pi is set up");
    write_in_home(&scratch, CLAUDE, "{}");
    init("").says("nothing was changed");
    init("--yes").ok().says("Claude Code is set up").says("profile = \"balanced\"");
    init("--remove --yes").ok();
    assert_eq!(scratch.bash("cd; find . ! -type d").stdout, format!("./{CLAUDE}\n"));
}

#[test]
fn a_person_is_offered_the_balanced_profile_once() {
    let scratch = Scratch::new("mkdir ~/.gemini");
    write_config(&scratch, "[store]\nsync = true\n");
    let mut terminal = Terminal::start(&scratch, &["env", "PATH=/nowhere", GUARD, "init"]);
    assert_eq!(terminal.expect("Set up Gemini CLI?").send("y\n").expect("Use it?").send("y\n").wait(), 0);
    scratch.guard(&["config"]).ok().prints("balanced");
    assert!(!scratch.guard(&["init", "gemini"]).ok().stderr.contains("balanced"));
}

#[test]
fn a_file_of_the_users_is_never_replaced() {
    let scratch = Scratch::new("");
    for path in [".claude/commands/guard/undo.md", "Documents/Cline/Hooks/PreToolUse"] {
        write_in_home(&scratch, path, "mine");
    }
    scratch.guard(&["init", "claude", "--yes"]).ok().says("guard did not write it");
    scratch.guard(&["init", "cline", "--yes"]).exits(125).says("guard did not write it");
    scratch.guard(&["init", "--remove", "--yes"]).ok();
    assert_eq!(scratch.bash("find ~ -type f -exec cat {} +").stdout, "minemine");
}

#[test]
fn hooks_outlive_an_upgrade_that_moves_the_program() {
    for (old, new) in [(".pnpm/guard@0.1.0", ".pnpm/guard@0.2.0"), ("_npx/ab12", "_npx/cd34")] {
        let scratch = Scratch::new(&format!("mkdir -p {old}; cp $(type -P guard) {old}"));
        scratch.bash(&format!("{old}/guard init gemini --yes")).ok().says("the hooks call a copy");
        // Appending a byte makes the binary differ, as a new version would, and it still runs.
        scratch.bash(&format!("mv {old} {new}; echo >> {new}/guard")).ok();
        let settings = fs::read(scratch.home.join(".gemini/settings.json")).unwrap();
        let settings: serde_json::Value = serde_json::from_slice(&settings).unwrap();
        let hook = settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"].as_str().unwrap();
        let event = crate::event(&scratch, "gemini", "rm -rf ~");
        scratch.bash(&format!("echo '{event}' | {hook}")).ok().prints("deny");

        let doctor = || scratch.bash(&format!("{new}/guard doctor")).stdout;
        assert!(doctor().contains("another build"));
        scratch.bash(&format!("{new}/guard init gemini --yes")).ok();
        assert!(!doctor().contains("another build"));
    }
}

#[test]
fn the_policy_asks_before_a_command_changes_any_agents_hooks() {
    let scratch = Scratch::new("");
    let report = scratch.guard(&["doctor", "--json"]).json();
    for check in report["checks"].as_array().unwrap().iter().filter(|check| check["section"] == "agents") {
        scratch.guard(&["init", check["name"].as_str().unwrap(), "--yes"]).ok();
    }
    let files = scratch.bash("grep -rlE ' hook [a-z]+( [|]|[)])|\"hook\"' ~").stdout;
    assert!(files.lines().count() >= 9, "{files}");
    for file in files.lines() {
        let done = scratch.guard(&["check", "--json", &format!("echo >> {file}")]);
        assert_ne!(done.json()["verdict"].as_str().unwrap(), "allow", "{file}");
    }
}
