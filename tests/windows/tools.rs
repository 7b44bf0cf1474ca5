//! `scan`, `apply` and the MCP server.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use crate::project::{Project, Run, run};

fn apply(project: &Project, steps: Value) -> Run {
    run(&mut project.command(&["apply", "--yes", "-"]), &steps.to_string())
}

#[test]
fn a_scan_lists_files_and_finds_copies() {
    let project = Project::with(&["in/Café.txt"]);
    ["in/one.txt", "in/deep/two.txt"].iter().for_each(|name| project.write(name, "the same"));
    let scan = project.guard(&["scan", "--json", "--duplicates", r".\in\"]).ok().says("in/Café.txt").json();
    let copies = scan["duplicates"].to_string();
    assert!(copies.contains("in/one.txt") && copies.contains("in/deep/two.txt"), "{scan}");
}

#[test]
fn a_plan_takes_paths_in_any_form_and_is_rolled_back() {
    let project = Project::with(&["in/a.txt", "in/b.txt", "in/c.txt", "old/x.txt"]);
    let before = project.state();
    let steps = json!([
        {"action": "move", "path": r"in\a.txt", "to": r"Sorted\Text\"},
        {"action": "copy", "path": project.root.join(r"in\b.txt"), "to": "Sorted/copy.txt"},
        {"action": "move", "path": "IN/C.TXT", "to": r"Sorted\c.txt"},
        {"action": "delete", "path": "old"},
    ]);
    apply(&project, steps).ok();
    let moved = ["Sorted/Text/a.txt", "Sorted/copy.txt", "Sorted/c.txt"].map(|name| project.read(name));
    assert_eq!((moved, project.has("old")), (["in/a.txt", "in/b.txt", "in/c.txt"].map(String::from), false));
    project.guard(&["log", r"in\a.txt"]).ok().says("apply");
    project.guard(&["rollback", "--yes"]).ok();
    assert_eq!(project.state(), before);
}

#[test]
fn a_plan_knows_a_file_in_any_case() {
    let project = Project::with(&["a.txt", "b.txt"]);
    project.write(".guard.toml", "");
    project.cmd("del b.txt").ok();
    let before = project.state();
    let index = project.store.join("index").to_str().unwrap().to_uppercase();
    apply(&project, json!([{"action": "delete", "path": index}])).says("belongs to guard");
    apply(&project, json!([{"action": "delete", "path": ".GUARD.TOML"}])).says("is protected");
    apply(&project, json!([{"action": "move", "path": "a.txt", "to": "A.txt", "overwrite": true}]))
        .says("its own target");
    assert_eq!(project.state(), before);

    let moves = [("a.txt", "spare"), ("spare", "A.txt")];
    apply(
        &project,
        moves.iter().map(|(path, to)| json!({"action": "move", "path": path, "to": to})).collect(),
    )
    .ok();
    assert!(project.state().contains_key(r#""A.txt""#));
    project.guard(&["rollback", "--yes"]).ok();
    assert_eq!(project.state(), before);
}

#[test]
fn a_plan_that_meets_a_held_file_changes_nothing() {
    let project = Project::with(&["a.txt", "b.txt"]);
    let before = project.state();
    for last in [
        json!({"action": "move", "path": "b.txt", "to": "in/"}),
        json!({"action": "delete", "path": "b.txt"}),
    ] {
        let holder = project.hold("b.txt");
        let steps = json!([{"action": "move", "path": "a.txt", "to": "in/"}, last]);
        assert_ne!(apply(&project, steps).says("another program has it open").code, 0);
        drop(holder);
        assert_eq!(project.state(), before);
    }
}

#[test]
fn a_plan_makes_no_name_that_windows_would_misread() {
    let project = Project::with(&["a.txt"]);
    for (name, why) in [
        ("nul.txt", "device"),
        ("notes.", "drops a dot"),
        ("what?.txt", "allows none"),
        ("a.txt:b", "allows none"),
    ] {
        assert_ne!(
            apply(&project, json!([{"action": "move", "path": "a.txt", "to": name}])).says(why).code,
            0
        );
    }
    assert!(project.has("a.txt"));
}

/// A client of `guard mcp`.
struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    fn start(project: &Project, profile: &str) -> Self {
        let mut server = project.command(&["--profile", profile, "mcp"]).spawn().unwrap();
        let mut client = Self { answers: BufReader::new(server.stdout.take().unwrap()), server };
        let about = json!({"name": "test", "version": "1"});
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
        );
        client
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(self.server.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))["structuredContent"].take()
    }

    /// Closes the server's input, by waiting for it, and checks that the server then exits successfully.
    fn finish(mut self) {
        assert!(self.server.wait().unwrap().success());
    }
}

#[test]
fn the_mcp_server_checks_powershell_and_undoes_a_prompt() {
    let project = Project::with(&["a.txt"]);
    project.turn("edit", || project.write("a.txt", "new"));
    let mut client = Client::start(&project, "default");
    assert!(client.ask("tools/list", json!({})).to_string().contains("Runs a PowerShell command"));
    assert_eq!(client.call("check", json!({"command": r"Remove-Item -Recurse C:\"}))["verdict"], "deny");
    let undo = client.call("undo", json!({}));
    assert_eq!(project.read("a.txt"), "a.txt", "{undo}");
    client.finish();
}

/// This test goes through MCP, whose commands get a console of their own. Under Wine, pwsh runs nothing without one.
#[test]
#[ignore = "needs PowerShell 7"]
fn powershell_gets_the_text_as_it_was_judged() {
    let project = Project::with(&["my notes.txt", "my", "notes.txt"]);
    let before = project.state();
    let mut client = Client::start(&project, "auto");
    let command = [r#"echo "a `"b`"  c\" 'd"é\\'"#, r#"Remove-Item "my notes.txt""#, "exit 5"].join("\n");
    let report = client.call("exec", json!({"command": command, "timeout_seconds": 0}));
    assert_eq!(report["stdout"], "a \"b\"  c\\\r\nd\"é\\\\\r\n", "{report}");
    assert_eq!(report["exit_code"], 5);
    assert_eq!(["my notes.txt", "my", "notes.txt"].map(|name| project.has(name)), [false, true, true]);
    client.call("rollback", json!({"id": report["id"]}));
    assert_eq!(project.state(), before);
    client.finish();
}
