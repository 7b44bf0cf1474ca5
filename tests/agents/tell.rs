//! Undo from inside the agent, and what its model is told.

use serde_json::json;

use crate::common::{Done, Scratch};
use crate::conversation::{Conversation, logged};

#[track_caller]
fn context(done: Done) -> String {
    done.json()["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned()
}

/// Checks that the hook stopped the prompt, and returns the message that the user sees in place of the model's answer.
#[track_caller]
fn handled(done: Done) -> String {
    assert_eq!(done.json()["decision"], "block");
    done.json()["reason"].as_str().unwrap().to_owned()
}

#[test]
fn the_undo_command_walks_back_and_is_no_turn() {
    let scratch = Scratch::new("echo 0 > a");
    let agent = Conversation::new(&scratch, "s");
    assert!(handled(agent.prompt("/guard:undo")).contains("nothing to undo"));
    agent.turn("first", "a", "1");
    agent.turn("second", "a", "2");
    assert!(handled(agent.prompt("/guard:undo")).contains("\"second\""));
    assert!(handled(agent.prompt("/guard:undo")).contains("\"first\""));
    assert_eq!(scratch.read("a"), "0\n");
    handled(agent.prompt("guard redo"));
    assert_eq!(scratch.read("a"), "1\n");
    assert!(!context(agent.prompt("guard undo is a command, explain it")).is_empty());
    assert!(!logged(&scratch, "turns", "prompt").contains(&json!("/guard:undo")));
}

#[test]
fn one_undo_that_comes_by_two_events_undoes_one_turn() {
    let scratch = Scratch::new("echo 0 > a");
    let agent = Conversation::new(&scratch, "s");
    agent.turn("first", "a", "1");
    agent.turn("second", "a", "2");
    let expansion = json!({"prompt": "/guard:undo", "command_name": "guard:undo"});
    assert_eq!(handled(agent.prompt("/guard:undo")), handled(agent.send("UserPromptExpansion", &expansion)));
    assert_eq!(scratch.read("a"), "1\n");
}

#[test]
fn it_leaves_another_conversations_work_and_the_users_edits_alone() {
    let scratch = Scratch::new("echo 0 > a; echo 0 > b");
    let [one, other] = ["one", "other"].map(|id| Conversation::new(&scratch, id));
    one.turn("mine", "a", "1");
    other.turn("theirs", "b", "1");
    handled(one.prompt("/guard:undo"));
    assert!(handled(one.prompt("/guard:undo")).contains("nothing to undo in this conversation"));
    scratch.bash("echo edited > b").ok();
    assert!(handled(other.prompt("/guard:undo")).contains("hint"));
    assert_eq!(scratch.bash("cat a b").stdout, "0\nedited\n");
}

#[test]
fn the_model_hears_once_what_is_undone_and_nothing_of_what_was_redone() {
    let scratch = Scratch::new("");
    let agent = Conversation::new(&scratch, "s");
    agent.turn("make it", "widget.py", "w");
    scratch.bash("guard undo --yes && guard redo --yes").ok();
    assert_eq!(agent.prompt("look").stdout, "");
    scratch.guard(&["undo", "--yes"]).ok();
    let told = context(agent.prompt("go on"));
    assert!(told.contains("gone: widget.py") && told.contains("\"make it\""), "{told}");
    assert_eq!(agent.prompt("and again").stdout, "");
    scratch.guard(&["redo", "--yes"]).ok();
    assert!(context(agent.prompt("now")).contains("back: widget.py"));
}

#[test]
fn the_model_hears_of_work_that_a_command_destroyed_without_naming_it() {
    let scratch = Scratch::new(
        "mkdir notes dist; touch notes/{1,2} dist/out old named; echo 'fn main ( ) { run }' > code; seq 50 > data",
    );
    let agent = Conversation::new(&scratch, "s");
    let hidden = |work| agent.tool("Bash", json!({"command": "./script"}), work);
    agent.prompt("tidy");
    assert_eq!(agent.runs("rm nam*").stdout, "");
    assert_eq!(hidden("rm -r dist; mv old new; echo 'fn main() {run}' > code").stdout, "");
    let told = context(hidden("rm -r notes; echo oops > data"));
    assert!(told.contains("deleted notes, and overwrote data."), "{told}");
    let command = told.split('`').nth(1).unwrap();
    scratch.bash(&format!("{command} --yes && test -e notes/2")).ok();
}

#[test]
fn the_undo_command_under_guard_run_reaches_only_that_run() {
    let scratch = Scratch::new("echo 0 > a; echo 0 > b");
    let agent = Conversation::new(&scratch, "s");
    let run = |steps: &[&str]| {
        std::fs::write(scratch.root.join("agent"), steps.join("\n")).unwrap();
        scratch.bash("guard run -- bash ../agent").ok()
    };
    let [first, second, undo] = ["first", "second", "/guard:undo"].map(|prompt| {
        format!("echo '{}' | guard hook claude", agent.event("UserPromptSubmit", &json!({"prompt": prompt})))
    });
    run(&[&first, "echo 1 > a", &second, "echo 1 > b", &undo]).prints("undid turn");
    assert_eq!(scratch.bash("cat a b").stdout, "1\n0\n");
    run(&[&undo]).prints("nothing to undo in this `guard run`");
    assert_eq!(scratch.read("a"), "1\n");
}
