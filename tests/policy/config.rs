//! How config files combine, and what a workspace's config may do before the user trusts it.

use serde_json::{Value, json};

use crate::common::Scratch;
use crate::{TREE, write_user_config};

/// Returns the values that `guard config` lists for `key`.
fn values(scratch: &Scratch, flags: &[&str], key: &str) -> Value {
    let report = scratch.guard(&[flags, &["config", "--json"]].concat()).ok().json();
    let settings = report["settings"].as_array().unwrap().iter();
    settings
        .filter(|setting| setting["key"] == key && setting["ignored"].is_null())
        .map(|setting| setting["value"].clone())
        .collect()
}

fn write(scratch: &Scratch, name: &str, bytes: impl AsRef<[u8]>) {
    std::fs::write(scratch.workspace.join(name), bytes).unwrap();
}

#[test]
fn each_value_names_its_origin_and_later_layers_win() {
    let scratch = Scratch::new("");
    write_user_config(
        &scratch,
        "command_timeout = 60\nmax_output_length = 500\ndeny = ['a']\n[store]\nmax_age = '7d'",
    );
    write(&scratch, ".guard.toml", "\nmax_output_length = 400\ndeny = ['b']");
    write(&scratch, "extra.toml", "command_timeout = '2m'\nprofile = 'auto'");
    let done = scratch.guard(&["config", "--config", "extra.toml", "--profile", "strict"]).ok();
    for (setting, origin) in [
        ("profile = \"strict\"", "# command line"),
        ("command_timeout = \"2m\"", "# extra.toml, line 1"),
        ("max_output_length = 400", "# .guard.toml, line 2"),
        ("deny = \"a\"", "config.toml, line 3"),
        ("deny = \"b\"", "# .guard.toml, line 3"),
        ("store.max_age = \"7d\"", "config.toml, line 5"),
        ("store.sync = false", "# default"),
    ] {
        assert!(
            done.stdout.lines().any(|line| line.starts_with(setting) && line.ends_with(origin)),
            "{setting}\n{}",
            done.stdout
        );
    }
}

#[test]
fn an_untrusted_workspace_loosens_nothing() {
    let scratch = Scratch::new(TREE);
    write_user_config(
        &scratch,
        "[sandbox]\nbackend = 'bwrap'\nno_network = true\nmemory = '1G'\ncpu_time = 5\nprocesses = 9",
    );
    let in_force = || {
        let report = scratch.guard(&["config", "--json"]).ok().json();
        report["settings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|setting| setting["ignored"].is_null())
            .cloned()
            .collect::<Vec<_>>()
    };
    let before = in_force();
    let loose = "profile = 'auto'\nworkspace = '/'\ncommand_timeout = 999\nmax_output_length = 99999\nallow = ['rm']\nsafe_commands = ['mv']\n\
        pass_env = ['*']\n[sandbox]\nbackend = 'docker'\nro = ['~/.ssh']\nrw = ['/']\npresets = ['npm']\nimage = 'x'\nno_network = false\n\
        memory = '2G'\ncpu_time = 6\nprocesses = 10\n[store]\nmax_size = 0";
    write(&scratch, ".guard.toml", loose);
    assert_eq!(in_force(), before);
    scratch.guard(&["check", "rm top.txt"]).exits(3).says("guard config trust");
    write(&scratch, ".guard.toml", "ask = ['make']");
    scratch.guard(&["--profile", "strict", "check", "make"]).exits(4);
}

#[test]
fn an_untrusted_workspace_may_tighten() {
    let scratch = Scratch::new(&format!("{TREE}; mkdir .guard"));
    write(
        &scratch,
        ".guard/config.toml",
        "ask = ['ls']\nprotected_paths = ['src']\ndeny = [{ command = 'make', reason = 'use just' }]",
    );
    scratch.guard(&["check", "ls"]).exits(3);
    scratch.guard(&["check", "touch src/new"]).exits(3);
    scratch.guard(&["check", "make all"]).exits(4).prints("use just");
}

#[test]
fn trust_is_for_one_text_of_one_file() {
    let scratch = Scratch::new(&format!("{TREE}; mkdir other"));
    let text = "profile = 'auto'\n[store]\nmax_size = 0\n";
    write(&scratch, ".guard.toml", text);
    write(&scratch, "other/.guard.toml", text);
    scratch.bash("AGENT_AUTO_CONFIRM=true guard config trust").exits(126).says("profile");
    scratch.guard(&["config", "trust", "--yes"]).ok();
    scratch.guard(&["check", "rm top.txt"]).ok();
    assert_eq!(values(&scratch, &[], "store.max_size"), json!(["10.0 GB"]));
    scratch.bash("cd other; guard check 'rm ../top.txt'").exits(3);
    write(&scratch, ".guard.toml", format!("{text}# more"));
    scratch.guard(&["check", "rm top.txt"]).exits(3);
    write(&scratch, ".guard.toml", text);
    scratch.guard(&["config", "untrust"]).ok();
    scratch.guard(&["check", "rm top.txt"]).exits(3);
}

#[test]
fn trust_can_be_taken_back_from_a_file_that_names_another_workspace() {
    let scratch = Scratch::new(TREE);
    write(&scratch, ".guard.toml", "profile = 'auto'\nworkspace = 'src'");
    scratch.guard(&["config", "trust", "--yes"]).ok();
    scratch.guard(&["check", "rm src/a.txt"]).ok();
    scratch.guard(&["config", "untrust"]).ok().says("only tighten");
    scratch.guard(&["check", "rm src/a.txt"]).exits(3);
}

#[test]
fn the_users_protected_paths_follow_the_workspace_that_a_flag_names() {
    let scratch = Scratch::new("mkdir ~/app; touch ~/app/.env; echo 'workspace = \"~/app\"' > app.toml");
    for own in ["", "workspace = '../ws'"] {
        write_user_config(&scratch, &format!("profile = 'auto'\nprotected_paths = ['.env']\n{own}"));
        scratch
            .guard(&["--config", "app.toml", "check", "rm ~/app/.env"])
            .exits(3)
            .prints("[files.protected]");
    }
}

#[test]
fn an_entry_that_names_no_rule_is_pointed_out() {
    let scratch = Scratch::new("");
    write_user_config(
        &scratch,
        "allow = ['rule:tripwire.outside', 'rule:docker.*']\ndeny = ['rule:git.force_push']",
    );
    let done = scratch.guard(&["config"]).ok().says("line 2: \"rule:git.force_push\" names no built-in rule");
    assert!(!done.stderr.contains("line 1"), "{done:?}");
}

#[test]
fn a_guarded_command_cannot_grant_trust_or_change_rules() {
    let scratch = Scratch::new(&format!("{TREE}; echo 'profile = \"auto\"' > .guard.toml"));
    for command in ["guard config trust --yes", "guard config untrust", "guard config forget --all"] {
        for capture in ["auto", "snapshot", "static"] {
            let done = scratch.guard(&["exec", "--yes", "--capture", capture, command]);
            done.exits(126).says("a guarded command cannot");
        }
        scratch.guard(&["run", "--capture", "snapshot", "--", "sh", "-c", command]).exits(126);
    }
    for command in ["guard approve 1234 --yes", "guard trash empty --yes", "guard init --remove --yes"] {
        scratch.guard(&["exec", "--yes", "--capture", "snapshot", command]).exits(126).says("a guarded");
    }
    scratch.guard(&["check", "rm top.txt"]).exits(3);
}

#[test]
fn a_shared_file_is_read_however_it_was_saved() {
    let scratch = Scratch::new(TREE);
    let json = r#"{"llm": {"model": "m", "timeout": 1}, "sandbox": {"kind": "vm"}, "version": 2,
        "agent": {"name": "a", "workspace": "src", "command_timeout": 5, "max_output_length": "200",
                  "safe_commands": ["rm"], "dangerous_commands": ["ls"]}}"#;
    let toml = "version = 2\nworkspace = 'src'\ncommand_timeout = 5.0\n[llm]\nmodel = 'm'\n[agent]\nmax_output_length = 200\n\
        safe_commands = ['rm']\ndangerous_commands = ['ls']\n";
    for text in [json, toml] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for bytes in
            [text.into(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into_bytes()]
        {
            write(&scratch, "shared.conf", bytes);
            let flags = ["--config", "shared.conf"];
            let read = ["workspace", "command_timeout", "max_output_length", "allow", "ask"]
                .map(|key| values(&scratch, &flags, key)[0].clone());
            assert_eq!(json!(read), json!([scratch.workspace.join("src"), "5s", 200, "rm", "ls"]));
        }
    }
    scratch.guard(&["--config", "shared.conf", "check", "rm src/a.txt"]).ok();
    scratch.guard(&["--config", "shared.conf", "check", "ls"]).exits(3);
}

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    let scratch = Scratch::new("");
    for (text, line, advice) in [
        ("[llm]\na = 1\n[agent]\ncomand_timeout = 5", "line 4", "`command_timeout`"),
        ("{\r\n\"agent\": {\r\n\"safeCommands\": []}}", "line 3", "`safe_commands`"),
        ("[agnet]\nworkspace = '.'", "line 1", "`agent`"),
        ("[sandbox]\nbackend = 'bwrap'\nnetwork = false", "line 3", "`no_network`"),
        ("[store]\nsync = true\ndeny = []", "line 3", "`deny`, above every [table]"),
        ("\nprofile = 'strcit'", "line 2", "strict, default, balanced or auto"),
        ("command_timeout = -1", "line 1", "not a duration"),
        ("[store]\nmax_age = 30", "line 2", "needs a unit"),
        ("deny = 'rm, mv'", "line 1", "must be a list"),
        ("deny = [\n'a',\n5]", "line 3", "expected text"),
        ("workspace = 'gone'", "line 1", "is not a folder"),
        ("profile = 'auto'\n[agent]\nprofile = 'strict'", "line 3", "already set on line 1"),
        ("a = 1\nb = ", "line 2", "TOML or JSON"),
        ("{\n\"a\": [}", "line 2", "TOML or JSON"),
    ] {
        write(&scratch, "c", text);
        scratch.guard(&["--config", "c", "check", "ls"]).exits(125).says(line).says(advice);
    }
    scratch.guard(&["--config", "missing.toml", "check", "ls"]).exits(125).says("missing.toml");
    write_user_config(&scratch, "timeout = 5");
    scratch.guard(&["check", "ls"]).exits(125).says("`command_timeout`");
}

#[test]
fn a_command_that_breaks_the_workspaces_file_can_still_be_undone() {
    let scratch = Scratch::new(TREE);
    for breakage in ["echo '[' > .guard.toml", "mkfifo .guard.toml"] {
        scratch.exec(&format!("rm top.txt; {breakage}")).ok();
        scratch.guard(&["check", "ls"]).exits(125).says(".guard.toml");
        scratch.guard(&["rollback", "--yes"]).ok();
        assert!(scratch.has("top.txt") && !scratch.has(".guard.toml"));
    }
}

#[test]
fn built_in_rules_are_listed_with_their_examples() {
    let scratch = Scratch::new("");
    scratch.guard(&["config", "rules"]).ok().prints("catastrophe.delete").prints("git.force-push");
    scratch.guard(&["config", "rules", "git.force"]).ok().prints("git push origin +main");
    scratch.guard(&["config", "rules", "nothing"]).exits(125).says("guard config rules");
}

#[test]
fn what_pasting_leaves_in_a_config_is_named() {
    let scratch = Scratch::new("");
    for (text, cause) in [
        ("\nprofile\u{a0}= 'auto'", "line 2: this line holds a no-break space (U+00A0)"),
        ("\"profile\u{a0}\" = 'auto'", "which holds a no-break space (U+00A0)"),
        ("profile = \u{201c}auto\u{201d}", "line 1: this line holds a curly quote"),
        ("\n```toml\nprofile = 'auto'\n```", "line 2: this is a Markdown fence"),
        ("```json\n{\"profile\": \"auto\"}\n```", "line 1: this is a Markdown fence"),
        ("deny = ['a\u{a0}b' 'c']", "line 1: missing comma"),
    ] {
        write_user_config(&scratch, text);
        scratch.guard(&["check", "ls"]).says(cause);
    }
}
