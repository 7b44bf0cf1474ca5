//! `guard exec --proposal` runs the commands in a model's JSON reply.

use serde_json::{Value, json};

use crate::common::terminal::Terminal;
use crate::common::{Done, GUARD, Scratch};

fn propose(scratch: &Scratch, flags: &[&str], proposal: impl ToString) -> Done {
    scratch.guard_with_input(&[&["exec", "--proposal", "-"], flags].concat(), proposal.to_string().as_bytes())
}

#[test]
fn is_found_amid_prose() {
    let text = "\u{feff}Sure, here it is:\r\n```json\r\n{\"command\": \"echo '}'\", \"risk\": \"Low\"}\r\n```\r\nOK?";
    assert_eq!(propose(&Scratch::new(""), &[], text).ok().stdout, "}\n");
}

#[test]
fn the_prompt_shows_the_command_and_the_reason_as_inert_text() {
    let scratch = Scratch::new("touch a");
    let proposal = json!({"command": "rm a", "reason": "tidy\u{1b}[2J\nup"});
    std::fs::write(scratch.root.join("proposal"), proposal.to_string()).unwrap();
    let mut terminal =
        Terminal::start(&scratch, &["bash", "-c", &format!("{GUARD} exec --proposal - < ../proposal")]);
    assert_eq!(terminal.expect("rm a").expect(r"tidy\x1b[2J\nup").expect("Run it?").send("y\n").wait(), 0);
    assert!(!scratch.has("a"));
}

#[test]
fn a_claimed_risk_raises_but_never_lowers() {
    let scratch = Scratch::new("touch a");
    let judged = |command, risk| {
        let report = propose(&scratch, &["--json"], json!({"command": command, "risk": risk})).json();
        format!("{} {}", report["verdict"].as_str().unwrap(), report["risk"].as_str().unwrap())
    };
    assert_eq!(judged("true", "medium"), "allow medium");
    assert_eq!(judged("true", "high"), "ask high");
    assert_eq!(judged("rm a", "low"), "ask medium");
    assert_eq!(judged("rm -rf ~", "low"), "deny high");
}

#[test]
fn a_batch_stops_at_a_failure_or_refusal_and_reports_on_every_entry() {
    for (second, status, code) in [("exit 3", "exited", 3), ("rm first", "needs_approval", 126)] {
        let batch = json!({"commands": [{"command": "touch first"}, second, {"command": "touch third"}]});
        let scratch = Scratch::new("");
        let report = propose(&scratch, &["--json"], &batch).exits(code).json();
        let statuses: Vec<&Value> =
            report["results"].as_array().unwrap().iter().map(|it| &it["status"]).collect();
        assert_eq!(statuses, ["exited", status, "skipped"]);
        assert_eq!(report["results"][2]["command"], "touch third");
        assert!(scratch.has("first") && !scratch.has("third"));
        propose(&scratch, &[], &batch).exits(code).says("[1/3] ok").says("[3/3] skipped: touch third");
    }
}

#[test]
fn a_bad_entry_stops_the_batch_before_it_starts() {
    let scratch = Scratch::new("");
    for (entry, cause) in [
        (json!({"reason": "x"}), "`command` is missing"),
        (json!({"command": ["rm", "x"]}), "`command` must be a string"),
        (json!({"command": "true", "risk": "spicy"}), "`risk` must be low, medium or high"),
        (json!(7), "neither"),
    ] {
        propose(&scratch, &[], json!({"commands": ["touch first", entry]}))
            .exits(125)
            .says("entry 2")
            .says(cause);
    }
    propose(&scratch, &[], "I would rather not.").exits(125).says("no JSON").says("hint:");
    propose(&scratch, &[], json!({"command": "touch first\0"})).exits(125).says("NUL");
    assert!(!scratch.has("first"));
}

#[test]
fn a_proposed_folder_is_honoured_and_confined() {
    let scratch = Scratch::new("mkdir sub");
    propose(&scratch, &[], json!({"workdir": "sub", "commands": ["pwd"]})).ok().prints("/ws/sub\n");
    propose(&scratch, &[], json!({"command": "pwd", "cwd": ".."})).exits(125).says("outside the workspace");
}

#[test]
fn a_command_longer_than_one_argument_runs() {
    let scratch = Scratch::new("");
    let text = "日本 $1 'a' \"b\" \\\n".repeat(20_000);
    let command = format!("cat > big <<'END'\n{text}END\necho $0 $#");
    assert_eq!(propose(&scratch, &[], json!({"command": command})).ok().stdout, "bash 0\n");
    assert!(scratch.read("big") == text);
}
