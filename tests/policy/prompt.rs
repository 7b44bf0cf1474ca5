//! How guard reads the answer to its question at a real terminal.

use crate::TREE;
use crate::common::Scratch;
use crate::common::terminal::Terminal;

const QUESTION: &str = "/list] ";

fn ask(scratch: &Scratch, command: &str) -> Terminal {
    let mut terminal = Terminal::start(scratch, &["guard", "exec", command]);
    terminal.expect(QUESTION);
    terminal
}

fn in_shell(scratch: &Scratch, script: &str) -> Terminal {
    Terminal::start(scratch, &["bash", "-c", script])
}

#[test]
fn enter_ctrl_c_and_end_of_input_mean_no_and_leave_the_terminal_as_it_was() {
    let scratch = Scratch::new(TREE);
    for keys in ["\r", "no\r", "\x03", "y\x03", "\x04", "y\x04"] {
        let mut terminal = in_shell(
            &scratch,
            r#"was=$(stty -g); guard exec 'rm top.txt'; echo "status $?"; [ "$was" = "$(stty -g)" ]"#,
        );
        assert_eq!(terminal.expect(QUESTION).send(keys).expect("status 126").wait(), 0, "{keys:?}");
        assert!(scratch.has("top.txt"));
    }
}

#[test]
fn keys_typed_ahead_are_no_answer() {
    let scratch = Scratch::new(TREE);
    let mut terminal = in_shell(&scratch, "until read -t 0; do sleep 0.01; done; guard exec 'rm top.txt'");
    assert_eq!(terminal.send("y\r").expect(QUESTION).send("n\r").wait(), 126);
    assert!(scratch.has("top.txt"));
}

#[test]
fn stdin_is_no_answer_and_reaches_the_command_whole() {
    let scratch = Scratch::new(TREE);
    scratch.bash("echo y | guard exec 'cat > top.txt'").exits(126).says("overwrite top.txt");
    assert_eq!(
        in_shell(&scratch, "echo n | guard exec 'cat > top.txt'").expect(QUESTION).send("y\r").wait(),
        0
    );
    assert_eq!(scratch.read("top.txt"), "n\n");
}

#[test]
fn a_background_job_is_refused_rather_than_stopped() {
    let scratch = Scratch::new(TREE);
    let mut terminal = in_shell(&scratch, "set -m; guard exec 'rm top.txt' & wait $!");
    assert_eq!(terminal.expect("top.txt").wait(), 126);
}

#[test]
fn a_raw_terminal_is_answered_on_and_left_raw() {
    let scratch = Scratch::new(TREE);
    let mut terminal = in_shell(
        &scratch,
        r#"stty raw -echo; was=$(stty -g); guard exec 'rm top.txt' && [ "$was" = "$(stty -g)" ]"#,
    );
    assert_eq!(terminal.expect(QUESTION).send("y\r").wait(), 0);
}

#[test]
fn high_risk_takes_the_word_confirm() {
    let scratch = Scratch::new("echo x > ~/.bashrc");
    assert_eq!(ask(&scratch, "rm ~/.bashrc").send("y\r").expect("only the word CONFIRM").wait(), 126);
    assert_eq!(ask(&scratch, "rm ~/.bashrc").send("a\r").expect("[CONFIRM/N] ").send("y\r").wait(), 126);
    assert!(scratch.home.join(".bashrc").exists());
    assert_eq!(ask(&scratch, "rm ~/.bashrc").send("confirm\r").expect(QUESTION).send("CONFIRM\r").wait(), 0);
    assert!(!scratch.home.join(".bashrc").exists());
}

#[test]
fn list_shows_every_file_and_asks_again() {
    let scratch = Scratch::new("mkdir -p logs/old; touch logs/old/{1..30}.log");
    let mut terminal = ask(&scratch, "rm -r logs");
    assert!(!terminal.screen.contains("29.log"));
    terminal.send("what\r").expect("l to list every file").expect(QUESTION);
    assert_eq!(terminal.send("l\r").expect("logs/old/29.log").expect(QUESTION).send("n\r").wait(), 126);
}

#[test]
fn an_edit_is_judged_afresh() {
    let scratch = Scratch::new(TREE);
    let mut terminal = ask(&scratch, "rm -r src");
    terminal.send("e\r").expect("edit> ").expect("rm -r src").send("\x03").expect(QUESTION);
    terminal.send("e\r").expect("edit> ").send("\x17build\r").expect("build/").expect(QUESTION);
    assert_eq!(terminal.send("y\r").wait(), 0);
    assert!(scratch.has("src") && !scratch.has("build"));
    assert_eq!(
        ask(&scratch, "rm -r src")
            .send("e\r")
            .expect("edit> ")
            .send(" ~\r")
            .expect("catastrophe.delete")
            .wait(),
        126
    );
}

#[test]
fn a_script_is_edited_in_the_editor_and_a_dumb_terminal_retypes() {
    let scratch = Scratch::new(TREE);
    let mut terminal = in_shell(&scratch, "EDITOR='perl -pi -e s/rm/ls/' guard exec $'true\\nrm -r src'");
    assert_eq!(terminal.expect(QUESTION).send("e\r").expect("a.txt").wait(), 0);
    let mut terminal = in_shell(&scratch, "echo 'rm -r build' | TERM=dumb guard exec 'rm -r src'");
    assert_eq!(terminal.expect(QUESTION).send("e\r").expect("new command> ").send("touch new\r").wait(), 0);
    assert!(scratch.has("src") && scratch.has("build") && scratch.has("new"));
}

#[test]
fn always_is_narrow_and_can_be_listed_and_removed() {
    let scratch = Scratch::new(TREE);
    assert_eq!(ask(&scratch, "rm -r build").send("a\r").wait(), 0);
    scratch.bash("mkdir build src/build; touch build/new").ok();
    scratch.guard(&["check", "rm  -r 'build'"]).ok().prints("You always allow it here");
    for other in
        ["rm -r src", "rm -r build src", "rm -r build; rm top.txt", "cd src; rm -r build", "sudo rm -r build"]
    {
        scratch.guard(&["check", other]).exits(3);
    }
    let listing = scratch.guard(&["config", "always"]).ok().prints("rm -r build").stdout;
    scratch.guard(&["config", "forget", "zzz"]).exits(125).says("guard config always");
    scratch.guard(&["config", "forget", &listing[..6]]).ok();
    scratch.guard(&["check", "rm -r build"]).exits(3);
}

#[test]
fn files_that_appear_while_the_question_waits_are_asked_about() {
    let scratch = Scratch::new(TREE);
    let mut terminal = ask(&scratch, "rm src/*");
    scratch.bash("echo work > src/late.txt").ok();
    assert_eq!(terminal.send("y\r").expect("late.txt").expect(QUESTION).send("n\r").wait(), 126);
    assert!(scratch.has("src/a.txt"));
}
