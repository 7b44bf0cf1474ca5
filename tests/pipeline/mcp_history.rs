//! The MCP server's turns, `undo` and checkpoints.

use serde_json::json;

use crate::common::Scratch;
use crate::common::agent::Agent;
use crate::mcp_client::{Client, Protocol, yes};

#[tokio::test]
async fn undo_merges_and_says_what_it_merged_and_skipped() {
    let scratch = Scratch::new("seq 20 > far; echo 1 > near");
    let client = Client::start(&scratch, Protocol::New, true, &["--yes"]).await;
    client.exec("perl -pi -e 's/^2$/theirs/' far; echo theirs > near").await;
    scratch.bash("echo mine >> far; echo mine > near").ok();
    let before = scratch.snapshot();
    let refusal = client.call("undo", json!({})).await;
    assert_eq!((&refusal["status"], &refusal["is_error"]), (&json!("conflict"), &json!(true)));
    assert_eq!(refusal["changes"], json!([]));
    scratch.snapshot().assert_is(&before);

    let result = client.call("undo", json!({"skip_conflicts": true})).await;
    assert_eq!(result["merged"], json!([scratch.workspace.join("far")]), "{result}");
    assert_eq!(result["skipped"], json!([scratch.workspace.join("near")]));
    assert_eq!(result["complete"], false);
    assert_eq!(scratch.bash("grep -h '[a-z]' far near").stdout, "mine\nmine\n");
}

#[tokio::test]
async fn rollback_merges_only_when_asked() {
    let scratch = Scratch::new("seq 20 > a");
    let client = Client::start(&scratch, Protocol::Old, false, &["--yes"]).await;
    client.exec("perl -pi -e 's/^2$/theirs/' a").await;
    scratch.bash("echo mine >> a").ok();
    assert_eq!(client.call("rollback", json!({})).await["conflicts"][0]["merges"], true);
    assert_eq!(client.call("rollback", json!({"merge": true})).await["status"], "done");
    assert_eq!(scratch.bash("grep '[a-z]' a").stdout, "mine\n");
}

#[tokio::test]
async fn undo_can_leave_git_and_chosen_files() {
    let scratch = Scratch::new("git init -q; git commit -q --allow-empty -m one");
    let client = Client::start(&scratch, Protocol::Old, false, &["--yes"]).await;
    client.exec("touch a b; git add .; git commit -qm two").await;
    assert_eq!(client.call("undo", json!({"exclude": "b"})).await["is_error"], true);
    assert_eq!(client.call("undo", json!({"keep_git": true, "exclude": ["b"]})).await["status"], "done");
    assert_eq!(scratch.bash("ls; git log --format=%s").stdout, "b\ntwo\none\n");
}

#[tokio::test]
async fn undo_can_leave_databases() {
    let scratch = Scratch::new(r"printf 'SQLite format 3\0%496s' old > app.db");
    let client = Client::start(&scratch, Protocol::Old, false, &["--yes"]).await;
    client.exec(r"touch a; printf 'SQLite format 3\0%496s' new > app.db").await;
    let result = client.call("undo", json!({"keep_databases": true})).await;
    assert_eq!(result["skipped"], json!([scratch.workspace.join("app.db")]), "{result}");
    assert!(!scratch.has("a") && scratch.read("app.db").ends_with("new"));
}

#[tokio::test]
async fn lists_turns_and_undoes_one_if_the_user_agrees() {
    let scratch = Scratch::new("");
    let agent = Agent::new(&scratch, "one");
    let first = agent.turn(&"long prompt ".repeat(500), "touch a");
    agent.turn("second", "touch b");
    let client = Client::start(&scratch, Protocol::New, true, &[]).await;
    let turns = client.call("log", json!({})).await["turns"].take();
    assert_eq!((&turns[0]["prompt"], &turns[1]["id"]), (&json!("second"), &json!(first)));
    assert!(turns[1]["prompt"].as_str().unwrap().len() < 250);
    assert_eq!(client.call("log", json!({"path": "a"})).await["turns"][0]["id"], first);

    client.will_answer(json!({"action": "decline"}));
    assert_eq!(client.call("undo", json!({"turn": first})).await["status"], "declined");
    assert!(scratch.has("a") && client.last_question().contains("long prompt"));
    assert_eq!(client.will_answer(yes()).call("undo", json!({"turn": first})).await["turn"]["id"], first);
    assert_eq!(client.call("undo", json!({"turn": ""})).await["turn"]["prompt"], "second");
    assert!(!scratch.has("a") && !scratch.has("b"));
    assert_eq!(client.call("undo", json!({})).await["is_error"], true);
}

#[tokio::test]
async fn an_undo_is_not_put_down_to_the_tool_call_that_asked_for_it() {
    let scratch = Scratch::new("");
    let agent = Agent::new(&scratch, "one");
    agent.turn("first", "echo a > a");
    let client = Client::start(&scratch, Protocol::Old, false, &[]).await;
    let call = agent.hears("take that back").begins("mcp__renamed__undo", json!({}));
    assert_eq!(client.call("undo", json!({})).await["status"], "done");
    agent.finishes(call, "true").stops();
    scratch.guard(&["undo", "--yes"]).exits(1).says("nothing to undo");
}

#[tokio::test]
async fn makes_a_checkpoint_and_goes_back_only_if_the_user_agrees() {
    let scratch = Scratch::new("echo 1 > a");
    let client = Client::start(&scratch, Protocol::New, true, &[]).await;
    let go_back = || client.call("rollback", json!({"checkpoint": "start"}));
    assert_eq!(client.call("checkpoint", json!({"name": "start"})).await["files"], 1);
    assert_eq!(go_back().await["changes"], json!([]));
    scratch.bash("echo mine > a").ok();
    assert_eq!(client.call("checkpoint", json!({"name": "start"})).await["is_error"], true);
    assert_eq!(client.call("checkpoint", json!({})).await["checkpoints"][0]["name"], "start");

    client.will_answer(json!({"action": "decline"}));
    assert_eq!((&go_back().await["status"], scratch.read("a").as_str()), (&json!("declined"), "mine\n"));
    client.will_answer(yes());
    assert_eq!((&go_back().await["status"], scratch.read("a").as_str()), (&json!("done"), "1\n"));
    scratch.guard(&["redo", "--yes"]).ok();
    assert_eq!(scratch.read("a"), "mine\n");
    assert_eq!(client.call("rollback", json!({"checkpoint": "nosuch"})).await["is_error"], true);
}
