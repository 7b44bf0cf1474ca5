//! `guard exec` asks before a risky command, and acts on the answer.

use crate::common::terminal::Terminal;
use crate::common::{GUARD, Scratch, finish};

const PROMPT: &str = "Run it?";
/// Sets up `./tool`, which deletes a file in the scratch home. The command that runs the tool does not name that file.
#[cfg(target_os = "linux")]
const SNEAKY: &str =
    "mkdir ~/papers; echo draft > ~/papers/thesis; echo 'rm ~/papers/thesis' > tool; chmod +x tool";

fn ask(scratch: &Scratch, command: &str) -> Terminal {
    let mut terminal = Terminal::start(scratch, &[GUARD, "exec", command]);
    terminal.expect(PROMPT);
    terminal
}

#[test]
fn no_changes_nothing_and_yes_runs() {
    let scratch = Scratch::new("touch notes.txt");
    let mut terminal = ask(&scratch, "rm *.txt");
    assert!(terminal.screen.contains("notes.txt"));
    assert_eq!(terminal.send("\n").wait(), 126);
    assert!(scratch.has("notes.txt"));
    assert_eq!(ask(&scratch, "rm *.txt").send("y\n").wait(), 0);
    assert!(!scratch.has("notes.txt"));
}

#[test]
fn a_changeset_that_grew_is_asked_about_again() {
    for (command, grow) in [("rm *.txt", "touch late.txt"), ("rm -r dir", "touch dir/late.txt")] {
        let scratch = Scratch::new("mkdir dir; touch a.txt dir/a.txt");
        let mut terminal = ask(&scratch, command);
        scratch.bash(grow).ok();
        let before = scratch.snapshot();
        assert_eq!(
            terminal.send("y\n").expect("more than was approved").expect(PROMPT).send("n\n").wait(),
            126
        );
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn a_changeset_that_shrank_is_not() {
    let scratch = Scratch::new("touch a.txt b.txt");
    let mut terminal = ask(&scratch, "rm *.txt");
    scratch.bash("rm b.txt").ok();
    assert_eq!(terminal.send("y\n").wait(), 0);
}

#[test]
fn an_edited_command_is_checked_again() {
    let scratch = Scratch::new("touch a other");
    let edit = |text: &str| {
        let mut terminal = ask(&scratch, "rm a");
        terminal.send("e\n").expect("rm a").send(&format!("\x15{text}\r"));
        terminal
    };
    assert_eq!(edit("rm -rf ~").expect("denied").wait(), 126);
    assert_eq!(edit("rm o*").expect("other").expect(PROMPT).send("y\n").wait(), 0);
    assert!(scratch.has("a") && !scratch.has("other"));
}

#[test]
fn always_lets_the_same_command_through_next_time() {
    let scratch = Scratch::new("touch a b");
    assert_eq!(ask(&scratch, "rm a").send("always\n").expect("always allowed").wait(), 0);
    scratch.bash("touch a").ok();
    scratch.guard(&["exec", "rm a"]).ok();
    scratch.guard(&["exec", "rm b"]).exits(126);
}

#[test]
fn without_a_terminal_a_person_approves_it_once_from_another() {
    let scratch = Scratch::new("touch notes.txt");
    let refused = scratch.guard_with_input(&["exec", "rm *.txt"], b"y\n").exits(126).says("notes.txt");
    let id = refused.stderr.split("guard approve ").nth(1).unwrap().split('`').next().unwrap();
    assert_eq!(Terminal::start(&scratch, &[GUARD, "approve", id]).expect("/N").send("y\n").wait(), 0);
    scratch.guard(&["exec", "rm *.txt"]).ok();
    scratch.bash("! test -e notes.txt && touch notes.txt").ok();
    scratch.guard(&["exec", "rm *.txt"]).exits(126);
}

#[test]
fn approval_in_advance_covers_an_ask_but_not_a_deny() {
    let scratch = Scratch::new("touch a ~/kept");
    let run = |command| {
        finish(scratch.detached(GUARD).env("AGENT_AUTO_CONFIRM", "true").args(["exec", command]), b"")
    };
    run("rm a").ok();
    run("rm -rf ~").exits(126).says("denied");
    scratch.exec("rm -rf ~").exits(126).says("denied");
    assert!(scratch.home.join("kept").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_tripwire_asks_while_the_command_waits() {
    let scratch = Scratch::new(SNEAKY);
    let thesis = scratch.home.join("papers/thesis");
    let answer = |keys| {
        Terminal::start(&scratch, &[GUARD, "exec", "./tool"])
            .expect("papers")
            .expect("Let the command destroy it?")
            .send(keys)
            .wait()
    };
    scratch.guard(&["exec", "./tool"]).exits(1).says("thesis");
    assert_eq!(answer("n\n"), 1);
    assert!(thesis.exists());
    assert_eq!(answer("y\n"), 0);
    scratch.bash("! test -e ~/papers/thesis && touch ~/papers/thesis").ok();
    scratch.exec("./tool").ok();
    assert!(!thesis.exists());
}
