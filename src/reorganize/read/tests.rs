//! Tests of turning a plan's JSON into steps.

use super::Plan;

fn read(text: &str) -> Plan {
    Plan::parse(text.as_bytes()).unwrap()
}

#[test]
fn other_spellings_mean_the_same() {
    let wanted = read(r#"[{"action": "move", "path": "a", "to": "b/"}, {"action": "delete", "path": "c"}]"#);
    assert!(wanted.steps.iter().all(Result::is_ok));
    for text in [
        r#"[{"op": "MV", "src": "a", "dest": "b/"}, {"op": "rm", "target": "c", "to": null}]"#,
        r#"[{"Type": "move_file", "sourcePath": "a", "dest_dir": "b"}, {"type": "trash", "file": "c", "to": ""}]"#,
        r#"{"summary": "tidy", "total": 2, "plan": {"steps": [
            {"action": "move", "from": "a", "target": "b/", "type": "pdf", "overwrite": "no"},
            {"action": "delete", "path": "c", "size": 3}]}}"#,
        r#"{"moves": [{"from": "a", "to": "b/"}], "copies": [], "files_to_delete": ["c"]}"#,
        r#"{"plan": "[{'action': 'move', 'path': 'a', 'to': 'b/'}, {'action': 'delete', 'path': 'c'}]"}"#,
    ] {
        assert_eq!(read(text), wanted, "{text}");
    }
}

#[test]
fn a_doubtful_step_is_never_read_as_something_else() {
    for (step, problem) in [
        (r#"{"action": "delete", "path": "a", "if_older_than": "30d"}"#, "unknown key \"if_older_than\""),
        (r#"{"action": "move", "path": "a", "destinaton": "b"}"#, "did you mean \"destination\""),
        (r#"{"action": "move", "path": "a", "src": "b", "to": "c"}"#, "\"src\" contradicts"),
        (r#"{"action": "move", "op": "delete", "path": "a"}"#, "\"op\" contradicts"),
        (r#"{"action": "delete", "path": "a", "to": "Trash"}"#, "only move and copy"),
        (r#"{"action": "delete", "path": ""}"#, "no \"path\""),
        (r#"{"action": "delete", "path": ["a", "b"]}"#, "one string"),
        (r#"{"action": "delete", "path": "a\u0000b"}"#, "NUL"),
        (r#"{"action": "shred", "path": "a"}"#, "unknown action"),
        (r#"{"action": "copy", "path": "a", "to": "b", "overwrite": "if newer"}"#, "true or false"),
        (r#"{"path": "a", "to": "b"}"#, "no \"action\""),
        (r#""rm a""#, "not an object"),
    ] {
        let found = read(&format!("[{step}]")).steps.remove(0).unwrap_err();
        assert!(found.contains(problem), "{step}: {found}");
    }
}

#[test]
fn a_wrapper_cannot_hide_a_condition_or_a_second_plan() {
    for (text, problem) in [
        (r#"{"dry_run": true, "steps": []}"#, "\"dry_run\""),
        (r#"{"dry_run": 1, "steps": []}"#, "\"dry_run\""),
        (r#"{"base": "~/Downloads", "steps": []}"#, "\"base\""),
        (r#"{"steps": [1], "undo": [2]}"#, "both \"steps\" and \"undo\""),
        (r#"{"summary": "nothing"}"#, "no list"),
        ("7", "not a list"),
    ] {
        let found = Plan::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(found.contains(problem), "{text}: {found}");
    }
}
