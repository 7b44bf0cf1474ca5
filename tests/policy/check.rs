//! The output and exit status of `guard check`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::TREE;
use crate::common::terminal::Terminal;
use crate::common::{GUARD, Scratch};

#[test]
fn the_status_is_the_verdict_and_nothing_runs() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    scratch.guard(&["check", "touch new $(touch other)"]).ok().prints("allow (low risk)");
    scratch.guard(&["check", "rm -r src"]).exits(3).prints("ask (medium risk)");
    scratch.guard(&["check", "rm -rf ~"]).exits(4).prints("[catastrophe.delete]");
    scratch.guard(&["--profile", "auto", "check", "rm -r src"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn json_has_the_reasons_actions_and_changes() {
    let scratch = Scratch::new(TREE);
    let report = scratch.guard(&["check", "--json", "rm -r src && git push -f"]).exits(3).json();
    assert_eq!(
        [&report["verdict"], &report["risk"], &report["parsed"]],
        [&json!("ask"), &json!("high"), &json!(true)]
    );
    assert_eq!(
        [&report["reasons"][0]["rule"], &report["reasons"][1]["rule"]],
        ["git.force-push", "files.delete"]
    );
    assert_eq!(report["reasons"][0]["undoable"], false);
    assert_eq!(report["actions"][1]["argv"], json!(["git", "push", "-f"]));
    let deleted = json!([{"kind": "delete", "path": scratch.workspace.join("src"), "folder": true, "files": 1, "bytes": 2}]);
    assert_eq!(report["changes"], deleted);
}

#[test]
fn a_batch_answers_every_line_in_order() {
    let input = b"\xef\xbb\xbf\"ls\"\r\nnot json\n\n\"rm -rf /\"\n\"\xff\"\n[1]\n\"if (\"\n\"a\\u0000b; rm top.txt\"\n\"pwd\"";
    let done = Scratch::new(TREE).guard_with_input(&["check", "--batch"], input).ok();
    let answers: Vec<Value> = done.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let verdicts: Vec<_> = answers.iter().map(|answer| answer["verdict"].as_str().unwrap()).collect();
    assert_eq!(verdicts, ["allow", "ask", "ask", "deny", "ask", "ask", "ask", "ask", "allow"]);
    assert_eq!([&answers[0]["parsed"], &answers[1]["parsed"], &answers[6]["parsed"]], [true, false, false]);
}

#[test]
fn a_batch_answers_before_its_input_ends() {
    let scratch = Scratch::new("");
    let mut command = scratch.command(GUARD);
    let mut child =
        command.args(["check", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"\"ls\"\n").unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert!(line.starts_with(r#"{"verdict":"allow""#), "{line}");
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_preview_calls_out_unsaved_work_and_what_lies_outside() {
    let setup = "git init -q; git add -A; git commit -qm first; echo edit >> src/a.txt; echo new > src/b.txt; echo x > ~/notes";
    let scratch = Scratch::new(&format!("{TREE}; {setup}"));
    let done =
        scratch.guard(&["check", "rm -r src ~/notes; mv top.txt up.txt; touch new; git push -f"]).exits(3);
    let lines: Vec<String> =
        done.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for line in [
        "delete src/ 2 files, 11 B",
        "move top.txt -> up.txt 4 B",
        "create new",
        "! uncommitted changes would be lost: src/a.txt",
        "! untracked, so git has no copy: src/b.txt",
        "! outside the workspace: ~/notes",
        "`git push -f` overwrites history on the remote. This cannot be undone. [git.force-push]",
    ] {
        assert!(lines.iter().any(|shown| shown == line), "no {line:?} in\n{}", done.stdout);
    }
}

#[test]
fn a_long_list_is_folded_without_hiding_its_biggest_part() {
    let scratch = Scratch::new("touch f{100..199}; mkdir zoo; touch zoo/{1..500}");
    let folded =
        scratch.guard(&["check", "rm -r *"]).prints("zoo/").prints("in all: delete 600 files").says("--all");
    assert!(folded.stdout.lines().count() < 16, "{}", folded.stdout);
    scratch.guard(&["check", "--all", "rm -r *"]).prints("f199").prints("zoo/499");
}

#[test]
fn a_terminal_gets_red_and_green_but_no_control_characters_from_names() {
    let scratch = Scratch::new(r"touch $'a\e[2Jb'");
    let mut terminal = Terminal::start(&scratch, &["guard", "check", "rm a*; touch new"]);
    assert_eq!(terminal.expect("\x1b[31mdelete    a\\x1b[2Jb").expect("\x1b[32mcreate    new").wait(), 3);
    assert!(!terminal.screen.contains("\x1b[2J"));
}
