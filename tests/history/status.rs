//! `guard status` says whether the folder is protected, and what the last turn did.

use serde_json::json;

use crate::common::Scratch;
use crate::common::agent::Agent;

#[test]
fn claims_protection_only_while_the_hooks_would_record() {
    let scratch = Scratch::new("mkdir ~/.claude");
    let protection = || scratch.run("status --json").ok().json()["protection"].take();
    scratch.run("status").ok().prints("is not protected").prints("guard init claude");
    scratch.run("init claude --yes").ok();
    scratch.run("status").ok().prints("is protected under claude");
    assert_eq!(protection(), "full");
    scratch.bash("cd; guard status").ok().prints("partly protected").prints("no snapshot of home");

    let settings = scratch.home.join(".claude/settings.json");
    let text = std::fs::read_to_string(&settings).unwrap();
    std::fs::write(&settings, text.replacen('{', r#"{"disableAllHooks": true,"#, 1)).unwrap();
    scratch.run("status").ok().prints("disableAllHooks").omits("is protected");
    std::fs::write(&settings, "{ broken").unwrap();
    scratch.run("status").ok().prints("settings.json").prints("is not protected");
    assert_eq!(protection(), "none");
}

#[test]
fn knows_while_an_agent_runs_under_guard() {
    let scratch = Scratch::new("");
    for capture in ["syscall", "snapshot"] {
        scratch
            .run(&format!("run --capture {capture} -- guard status"))
            .ok()
            .prints("is protected under guard run");
    }
    scratch.run("status").ok().prints("is not protected");
}

#[test]
fn tells_what_the_last_turn_did() {
    let scratch = Scratch::new("echo a > a; guard checkpoint start");
    let agent = Agent::new(&scratch, "one");
    let tidy = agent.hears("tidy up").runs("rm a").runs("touch b").stops();
    let status = scratch.run("status").ok().prints("Last turn").prints("tidy up").prints("start (");
    status
        .prints("delete    a")
        .prints("create    b")
        .omits("Last change")
        .says(&format!("guard undo {tidy}"));

    let explain = agent.turn("explain it", "ls");
    scratch.run("status").ok().prints("explain it").prints("Last change").prints("tidy up");
    scratch.run("undo --yes").ok();
    assert_eq!(scratch.run("status").ok().prints("(rolled back)").stderr.matches("takes it back").count(), 0);
    let status = scratch.run("status --json").ok().json();
    assert_eq!(
        (&status["last_turn"]["id"], &status["last_change"]["turn"]["id"]),
        (&json!(explain), &json!(tidy))
    );

    scratch.did("touch by-hand");
    scratch.run("status").ok().prints("touch by-hand").omits("Last turn");
    scratch.bash("mkdir ../other; cd ../other; guard status").ok().prints("No change").omits("start (");
}

#[test]
fn a_turn_is_not_running_while_its_agent_only_waits() {
    let scratch = Scratch::new("");
    let event = |name: &str| {
        let event =
            json!({"hook_event_name": name, "session_id": "one", "cwd": scratch.workspace, "prompt": "go"});
        format!("guard hook claude <<< '{event}'")
    };
    let agent =
        format!("{}\nbash -c 'touch a'\n{}\nguard status\n", event("UserPromptSubmit"), event("Stop"));
    std::fs::write(scratch.root.join("agent"), agent).unwrap();
    scratch.run("run -- bash ../agent").ok().prints("go  1 created\n");
}
