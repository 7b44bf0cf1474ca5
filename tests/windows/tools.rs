//! `scan`, `apply` and the MCP server.

use std::io::{BufRead, BufReader, Write};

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

#[test]
fn the_mcp_server_checks_powershell_and_undoes_a_prompt() {
    let project = Project::with(&["a.txt"]);
    project.turn("edit", || project.write("a.txt", "new"));
    let mut server = project.command(&["mcp"]).spawn().unwrap();
    let (mut input, mut output) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}))
            .unwrap();
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    };
    let client = json!({"name": "test", "version": "1"});
    ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
    assert!(ask("tools/list", json!({})).to_string().contains("Runs a PowerShell command"));
    let check =
        ask("tools/call", json!({"name": "check", "arguments": {"command": r"Remove-Item -Recurse C:\"}}));
    assert_eq!(check["structuredContent"]["verdict"], "deny", "{check}");
    let undo = ask("tools/call", json!({"name": "undo", "arguments": {}}));
    assert_eq!(project.read("a.txt"), "a.txt", "{undo}");
    drop(input);
    assert!(server.wait().unwrap().success());
}
