//! `guard mcp` runs commands for an MCP client, and asks for approval through that client.

use std::time::Duration;

use rmcp::model::{CallToolRequest, CallToolResponse, ClientRequest};
use rmcp::service::PeerRequestOptions;
use serde_json::{Value, json};

use crate::common::terminal::Terminal;
use crate::common::{GUARD, IN_NEW_SESSION, Scratch};
use crate::listed;
use crate::mcp_client::{BOTH, Client, Protocol, request, yes};

async fn until(mut happened: impl FnMut() -> bool) {
    let waiting = async {
        while !happened() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.unwrap();
}

#[tokio::test]
async fn schema_prints_the_tools_that_the_server_lists() {
    let scratch = Scratch::new("");
    let client = Client::start(&scratch, Protocol::Old, false, &[]).await;
    let tools = json!(client.service.list_all_tools().await.unwrap());
    let [openai, anthropic] =
        ["openai", "anthropic"].map(|format| scratch.guard(&["schema", format]).ok().json());
    for (index, name) in
        ["exec", "check", "rollback", "log", "scan", "apply", "undo", "checkpoint"].into_iter().enumerate()
    {
        let (tool, function, anthropic) = (&tools[index], &openai[index]["function"], &anthropic[index]);
        assert_eq!([&tool["name"], &function["name"], &anthropic["name"]], [name; 3]);
        assert_eq!([&function["parameters"], &anthropic["input_schema"]], [&tool["inputSchema"]; 2]);
        assert_eq!([&function["description"], &anthropic["description"]], [&tool["description"]; 2]);
    }
    assert_eq!(scratch.guard(&["schema", "plan"]).ok().json()["type"], "array");
}

#[tokio::test]
async fn approves_runs_and_rolls_back() {
    for protocol in BOTH {
        let scratch = Scratch::new("echo 1 > notes.txt");
        let before = scratch.snapshot();
        let client = Client::start(&scratch, protocol, true, &[]).await;
        assert_eq!(client.call("check", json!({"command": "rm *.txt"})).await["verdict"], "ask");
        assert_eq!(
            client.will_answer(json!({"action": "decline"})).exec("rm *.txt").await["status"],
            "declined"
        );
        assert_eq!(
            client.will_answer(json!({"action": "cancel"})).exec("rm *.txt").await["status"],
            "needs_approval"
        );
        scratch.snapshot().assert_is(&before);

        let report =
            client.will_answer(yes()).call("exec", json!({"command": "rm *.txt", "reason": "tidy"})).await;
        assert_eq!(listed(&scratch, &report["changes"]), ["delete notes.txt"]);
        let question = client.last_question();
        assert!(["rm *.txt", "tidy", "notes.txt"].iter().all(|part| question.contains(part)), "{question}");
        assert!(!question.contains('\x1b'));
        assert_eq!(client.call("log", json!({})).await["operations"][0]["id"], report["id"]);
        assert_eq!(client.call("rollback", json!({})).await["is_error"], false);
        scratch.snapshot().assert_is(&before);
    }
}

#[tokio::test]
async fn high_risk_needs_the_word() {
    let scratch = Scratch::new("");
    let client = Client::start(&scratch, Protocol::New, true, &[]).await;
    for (content, status) in [
        (json!({}), "declined"),
        (json!({"confirm": "y"}), "declined"),
        (json!({"confirm": "CONFIRM"}), "exited"),
    ] {
        client.will_answer(json!({"action": "accept", "content": content}));
        assert_eq!(client.call("exec", json!({"command": "true", "risk": "high"})).await["status"], status);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn asks_again_about_growth_and_at_a_tripwire() {
    for protocol in BOTH {
        let scratch = Scratch::new("touch a.txt ~/thesis; echo 'rm ~/thesis' > tool; chmod +x tool");
        let client = Client::start(&scratch, protocol, true, &[]).await;
        let late = scratch.workspace.join("late.txt");
        client.will_answer_with(|| std::fs::write(late, "").map(|()| yes()).unwrap());
        assert_eq!(
            client.will_answer(json!({"action": "decline"})).exec("rm *.txt").await["status"],
            "declined"
        );
        assert!(client.last_question().contains("late.txt"));

        assert_eq!(client.will_answer(json!({"action": "decline"})).exec("./tool").await["exit_code"], 1);
        assert!(client.last_question().contains("thesis"));
        assert_eq!(client.will_answer(yes()).exec("./tool").await["exit_code"], 0);
    }
}

#[tokio::test]
async fn an_answer_fits_only_the_call_that_asked() {
    let scratch = Scratch::new("touch a b");
    let client = Client::start(&scratch, Protocol::New, true, &[]).await;
    let asked = client.service.call_tool_once(request("exec", json!({"command": "rm a"}))).await.unwrap();
    let CallToolResponse::InputRequired(asked) = asked else { panic!("{asked:?}") };
    let mut other = request("exec", json!({"command": "rm b"}));
    other.request_state = asked.request_state;
    other.input_responses = Some(asked.input_requests.unwrap().into_keys().map(|key| (key, yes())).collect());
    assert_eq!(client.service.call_tool(other).await.unwrap().is_error, Some(true));
    assert!(scratch.has("a") && scratch.has("b"));
}

#[tokio::test]
async fn without_elicitation_a_person_approves_from_a_terminal() {
    for protocol in BOTH {
        let scratch = Scratch::new("touch a b");
        let client = Client::start(&scratch, protocol, false, &[]).await;
        let plan = json!({"plan": [{"action": "delete", "path": "b"}]});
        for (tool, arguments) in [("exec", json!({"command": "rm a"})), ("apply", plan)] {
            let refusal = client.call(tool, arguments.clone()).await;
            assert_eq!(refusal["status"], "needs_approval");
            let approve = [GUARD, "approve", refusal["approval_id"].as_str().unwrap()];
            assert_eq!(Terminal::start(&scratch, &approve).expect("/N").send("y\n").wait(), 0);
            assert_eq!(client.call(tool, arguments).await["is_error"], false);
        }
        assert!(!scratch.has("a") && !scratch.has("b"));
    }
}

#[tokio::test]
async fn commands_get_no_stdin_no_secrets_and_a_session_of_their_own() {
    let scratch = Scratch::new("");
    let client = Client::start(&scratch, Protocol::Old, false, &["--yes"]).await;
    // `setpgrp(0, 0)` fails only in a session leader, so the error proves that the command has its own session.
    let command = r#"cat; env | grep -c s3cr3t; exec perl -e 'setpgrp(0, 0) or print $!'"#;
    assert_eq!(client.exec(command).await["stdout"], "0\nOperation not permitted");
}

#[tokio::test]
async fn a_server_is_one_session() {
    let scratch = Scratch::new("");
    Client::start(&scratch, Protocol::Old, false, &[]).await.exec("touch earlier").await;
    let client = Client::start(&scratch, Protocol::Old, false, &["--yes"]).await;
    client.exec("touch a").await;
    client.call("apply", json!({"plan": [{"action": "mkdir", "path": "b"}]})).await;
    client.exec("touch c").await;
    scratch.guard(&["rollback", "--session", "last", "--yes"]).ok();
    assert_eq!(scratch.bash("ls").stdout, "earlier\n");
}

#[tokio::test]
async fn rollback_never_forces() {
    let scratch = Scratch::new("echo 1 > a");
    let client = Client::start(&scratch, Protocol::Old, false, &["--yes"]).await;
    client.exec("echo 2 > a").await;
    scratch.bash("echo mine > a").ok();
    for arguments in [json!({}), json!({"force": true})] {
        assert_eq!(client.call("rollback", arguments).await["is_error"], true);
    }
    assert_eq!(scratch.read("a"), "mine\n");
}

#[tokio::test]
async fn rollback_is_not_done_when_nothing_can_come_back() {
    let scratch = Scratch::new("echo 1 > a");
    let client = Client::start(&scratch, Protocol::Old, false, &["--yes"]).await;
    client.exec("rm a").await;
    scratch.guard(&["trash", "empty", "--yes"]).ok();
    let result = client.call("rollback", json!({})).await;
    assert!(result["is_error"] == true && result["message"].to_string().contains("expired"), "{result}");
}

#[tokio::test]
async fn a_container_that_times_out_is_removed_while_the_server_goes_on() {
    let docker = r#"#!/bin/sh\n[ $1 = run ] && exec sleep 600; echo "$@" > ~/removed\n"#;
    let scratch =
        Scratch::new(&format!("mkdir ../bin; printf '{docker}' > ../bin/docker; chmod +x ../bin/docker"));
    let mut server = scratch.command(GUARD);
    server.args(["mcp", "--yes", "--sandbox", "docker", "--image", "any"]);
    server.env("PATH", format!("{}/bin:/usr/bin:/bin", scratch.root.display()));
    let client = Client::connect(server, Protocol::Old, false).await;
    let report = client.call("exec", json!({"command": "true", "timeout_seconds": 0.1})).await;
    assert_eq!(report["status"], "timed_out");
    assert!(scratch.read("../home/removed").starts_with("rm --force guard-"));
}

#[tokio::test]
async fn rolling_back_anothers_operation_by_id_asks() {
    let scratch = Scratch::new("");
    let theirs = scratch.guard(&["exec", "--json", "touch theirs"]).ok().json();
    let client = Client::start(&scratch, Protocol::New, true, &[]).await;
    let own = client.exec("touch own").await;
    assert_eq!(client.call("rollback", json!({"id": own["id"]})).await["status"], "done");
    client.will_answer(json!({"action": "decline"}));
    assert_eq!(client.call("rollback", json!({"id": theirs["id"]})).await["status"], "declined");
    assert_eq!(scratch.bash("ls").stdout, "theirs\n");
}

#[tokio::test]
async fn a_server_that_is_told_to_end_ends_its_commands() {
    let scratch = Scratch::new("");
    let client = Client::start(&scratch, Protocol::Old, false, &["--yes", "--timeout", "0"]).await;
    let long = request("exec", json!({"command": "echo $$ > new; mv new pid; exec sleep 600"}));
    let long = ClientRequest::CallToolRequest(CallToolRequest::new(long));
    let _running =
        client.service.send_cancellable_request(long, PeerRequestOptions::no_options()).await.unwrap();
    until(|| scratch.has("pid")).await;
    scratch.bash(&format!("kill -TERM {}", client.server_pid)).ok();
    until(|| !scratch.is_running("pid")).await;
}

#[tokio::test]
async fn results_are_bounded() {
    let scratch = Scratch::new("");
    let client = Client::start(&scratch, Protocol::New, false, &["--yes"]).await;
    let report = client.exec("touch file{1..2000}; seq 100000").await;
    assert_eq!(
        report["changes"].as_array().unwrap().len() as u64 + report["changes_omitted"].as_u64().unwrap(),
        2000
    );
    let check = client.call("check", json!({"command": "rm *"})).await;
    let scan = client.call("scan", json!({"path": "."})).await;
    assert!(scan["next_offset"].is_u64());
    for result in [report, check, scan, client.call("rollback", json!({})).await] {
        assert!(result["is_error"] == false && result.to_string().len() < 20_000, "{result}");
    }
}

#[tokio::test]
async fn bad_calls_are_explained_and_the_server_goes_on() {
    let scratch = Scratch::new("");
    let client = Client::start(&scratch, Protocol::Old, false, &[]).await;
    let message = |result: Value| result["message"].as_str().unwrap().to_owned();
    assert!(message(client.call("exec", json!({})).await).contains("`command` is missing"));
    assert!(message(client.call("exec", json!({"command": "ls", "cwd": ".."})).await).contains("outside"));
    assert!(
        message(client.call("exec", json!({"command": "touch x", "dry_run": true})).await)
            .contains("dry_run")
    );
    assert!(message(client.call("scan", json!({"path": 3})).await).contains("invalid arguments"));
    assert!(client.service.call_tool(request("format", json!({}))).await.is_err());
    let plan = json!([{"action": "delete", "path": "x"}, {"action": "move", "path": "y", "to": "z"}]);
    assert_eq!(client.call("apply", json!({"plan": plan})).await["problems"].as_array().unwrap().len(), 2);
    assert_eq!(
        client.call("exec", json!({"command": "sleep 600", "timeout_seconds": 0.1})).await["status"],
        "timed_out"
    );
}

#[tokio::test]
async fn reports_progress_serves_others_meanwhile_and_can_be_cancelled() {
    for protocol in BOTH {
        let scratch = Scratch::new("");
        let client = Client::start(&scratch, protocol, false, &["--yes"]).await;
        let long = json!({"command": format!("{IN_NEW_SESSION} sleep 600 & echo $! > pid; wait"), "timeout_seconds": 600});
        let long = ClientRequest::CallToolRequest(CallToolRequest::new(request("exec", long)));
        let running =
            client.service.send_cancellable_request(long, PeerRequestOptions::no_options()).await.unwrap();
        until(|| client.user.progress.lock().unwrap().len() >= 2 && scratch.has("pid")).await;
        assert!(client.user.progress.lock().unwrap().is_sorted());
        assert_eq!(client.exec("echo meanwhile").await["stdout"], "meanwhile\n");
        assert!(scratch.is_running("pid"));
        running.cancel(None).await.unwrap();
        until(|| !scratch.is_running("pid")).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_sandbox_binds_every_tool() {
    let scratch = Scratch::new("mkdir ../vault ../other; touch ../vault/plans a ../other/kept");
    scratch.exec("touch made ../other/made").ok();
    let flags = ["--yes", "--sandbox", "landlock", "--hide", "../vault"];
    let client = Client::start(&scratch, Protocol::New, false, &flags).await;
    assert_eq!(client.exec("rm ../other/kept").await["exit_code"], 1);
    assert_eq!(client.call("scan", json!({"path": "../vault"})).await["is_error"], true);
    assert!(!client.call("check", json!({"command": "rm ../vault/*"})).await.to_string().contains("plans"));
    let plan = json!({"plan": [{"action": "move", "path": "a", "to": "../other/a"}]});
    assert_eq!(client.call("apply", plan).await["status"], "invalid");
    assert_eq!(client.call("rollback", json!({})).await["is_error"], true);
    assert_eq!(scratch.bash("ls ../other").stdout, "kept\nmade\n");
}
