//! Browsing and undoing in `guard timeline`, at a real terminal.

use serde_json::json;

use crate::common::agent::Agent;
use crate::common::{Scratch, wait_until};
use crate::screen::Screen;

/// Makes a project with three turns, each of which changes one line of `f`. The second also makes `g`.
fn three_turns() -> Scratch {
    let scratch = Scratch::new("seq 30 > f");
    let agent = Agent::new(&scratch, "one");
    agent.turn("mark the top", "sed -i 's/^3$/top/' f");
    agent.turn("mark the middle", "sed -i 's/^15$/middle/' f; echo new > g");
    agent.turn("mark the bottom", "sed -i 's/^27$/bottom/' f");
    scratch
}

fn marks(scratch: &Scratch) -> String {
    scratch.bash("grep '[a-z]' f | xargs").stdout.trim().into()
}

#[test]
fn undoes_the_middle_turn_and_redoes_it() {
    let scratch = three_turns();
    scratch.bash("sed -i 's/^9$/mine/' f").ok();
    let mut screen = Screen::timeline(&scratch);
    screen.shows("+bottom").press("j").shows("+middle").shows("A g");
    assert!(screen.has_colour());
    screen.press("u").shows("Undo this turn?").press("n").shows("nothing was changed");
    assert_eq!(marks(&scratch), "top mine middle bottom");

    screen.press("u").shows("Undo this turn?").press("y").shows("undid turn").shows("× mark the middle");
    assert_eq!((marks(&scratch).as_str(), scratch.has("g")), ("top mine bottom", false));
    screen.press("r").shows("Redo?").press("y").shows("redid").shows("● mark the middle").quit();
    assert_eq!((marks(&scratch).as_str(), scratch.has("g")), ("top mine middle bottom", true));
}

#[test]
fn undoes_one_file_and_then_the_rest() {
    let scratch = three_turns();
    let mut screen = Screen::timeline(&scratch);
    screen.shows("+bottom").press("jlj").shows("+new").press("u").shows("to this file?").press("y");
    screen.shows("◐ mark the middle");
    assert_eq!((marks(&scratch).as_str(), scratch.has("g")), ("top middle bottom", false));
    screen.press("hu").shows("Undo this turn?").press("y").shows("× mark the middle").quit();
    assert_eq!(marks(&scratch), "top bottom");
}

#[test]
fn undoes_hunks_one_by_one() {
    let scratch = Scratch::new("seq 40 > f; chmod 751 f");
    let agent = Agent::new(&scratch, "one");
    agent.hears("mark").edits("f", "sed -i 's/^3$/top/; s/^15$/middle/' f");
    agent.edits("f", "sed -i 's/^27$/bottom/' f; echo g > g").stops();
    scratch.bash("sed -i '1i mine' f").ok();
    let mut screen = Screen::timeline(&scratch);
    screen.shows("hunk 1 of 3").press("n").shows("hunk 2 of 3").press("u").shows("Undo hunk 2").press("y");
    screen.shows("◐ mark");
    assert_eq!(marks(&scratch), "mine top bottom");
    screen.press("nu").shows("Undo hunk 3").press("y").shows("r brings it back");
    assert_eq!(marks(&scratch), "mine top");
    screen.press("r").shows("Redo?").press("y").shows("redid").quit();
    assert_eq!(marks(&scratch), "mine top bottom");

    scratch.run("undo --yes").ok();
    assert_eq!(marks(&scratch), "mine");
    assert_eq!(scratch.bash("stat -c %a f").stdout, "751\n");
}

#[test]
fn leaves_a_file_that_has_since_taken_the_name() {
    let scratch = Scratch::new("seq 30 > old");
    let agent = Agent::new(&scratch, "one");
    agent.turn("mark", "sed -i 's/^3$/top/; s/^27$/bottom/' old");
    agent.turn("rename", "mv old f; echo other > old");
    let before = scratch.snapshot();
    let mut screen = Screen::timeline(&scratch);
    screen
        .shows("rename")
        .press("j")
        .shows("hunk 1 of 2")
        .press("nu")
        .shows("Nothing was changed")
        .press("y")
        .quit();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn never_undoes_over_my_edit() {
    let scratch = three_turns();
    scratch.bash("sed -i 's/middle/mine/; s/bottom/also/' f").ok();
    let mut screen = Screen::timeline(&scratch);
    screen.shows("+bottom").press("u").shows("Nothing was changed").press("y");
    screen.press("ju").shows("Go ahead without them?").press("y").shows("part of").quit();
    assert_eq!((marks(&scratch).as_str(), scratch.has("g")), ("top mine also", false));
}

#[test]
fn does_no_more_than_it_asked_about() {
    let scratch = Scratch::new("");
    let agent = Agent::new(&scratch, "one");
    agent.hears("build it").runs("echo a > a");
    let mut screen = Screen::timeline(&scratch);
    screen.shows("+a").press("u").shows("Undo this turn?");
    agent.runs("echo b > b");
    screen.press("y").shows("more has happened").press(" ").quit();
    assert!(scratch.has("a") && scratch.has("b"));
}

#[test]
fn an_undo_during_a_tool_call_is_not_put_down_to_that_call() {
    let scratch = Scratch::new("");
    let agent = Agent::new(&scratch, "one");
    agent.turn("first", "echo a > a");
    let mut screen = Screen::timeline(&scratch);
    screen.shows("+a");
    let call = agent.hears("second").begins("Bash", json!({"command": "make"}));
    screen.press("Gu").shows("Undo this turn?").press("y").shows("undid").quit();
    let second = agent.finishes(call, "echo b > b").stops();
    scratch.run(&format!("diff {second}")).ok().prints("+b").omits("-a");
}

#[test]
fn searches_prompts_commands_and_file_names() {
    let scratch = three_turns();
    scratch.did("printf x > \"$(echo Odd | tr O A)\"");
    let mut screen = Screen::timeline(&scratch);
    screen.shows("mark the top").press("/THE MIDD").hides("mark the top").shows("+middle");
    screen.press("\r/^27").shows("+bottom").hides("mark the middle");
    screen.press("\r/add").shows("+x").hides("mark the");
    screen.press("zz").shows("Nothing matches");
    screen.press("\r/top\r").shows("+top").press("\x1b").shows("mark the bottom").shows("+top").quit();
}

#[test]
fn follows_a_running_agent_unless_i_have_moved() {
    let scratch = Scratch::new("");
    let mut screen = Screen::timeline(&scratch);
    screen.shows("Nothing has been recorded");
    let agent = Agent::new(&scratch, "one");
    agent.hears("first").runs("echo one > a");
    screen.shows("+one");
    agent.runs("echo two >> a").stops();
    screen.shows("+two");
    agent.turn("second", "echo three > b");
    screen.shows("+three").press("j").shows("+two");
    agent.turn("third", "echo four > c");
    screen.shows("third").shows("+two").quit();
}

#[test]
fn fits_any_size() {
    let scratch = three_turns();
    let mut screen = Screen::timeline(&scratch);
    screen.shows("+bottom").resize(40, 20).hides("+bottom").shows("mark the top").shows("q quit");
    screen.press("l").shows("+bottom").hides("mark the top");
    for (columns, rows) in [(1, 1), (3, 2), (200, 3), (9, 60)] {
        screen.resize_blindly(columns, rows).press("?jujnGg\tb ");
    }
    screen.resize(100, 30).press("hhg").shows("mark the top").shows("+bottom").quit();
    assert_eq!(marks(&scratch), "top middle bottom");
}

#[test]
fn has_no_colour_when_told() {
    let scratch = three_turns();
    let mut screen = Screen::start(&scratch, "NO_COLOR=1 exec guard timeline");
    screen
        .shows("+bottom")
        .shows("▌● mark the bottom")
        .press("j")
        .shows("▌● mark the middle")
        .shows("+middle");
    assert!(!screen.has_colour());
    screen.quit();
}

#[test]
fn prompts_names_and_contents_stay_text() {
    let scratch = Scratch::new("");
    let command = "printf 'line\\e]0;title\\a\\xff\\n' > $'name\\e]0;title\\a' # \x1b]0;title\x07";
    Agent::new(&scratch, "one").turn("prompt\x1b]0;title\x07\u{9b}2J\u{202e}", command);
    let mut screen = Screen::timeline(&scratch);
    screen.shows("prompt\\x1b]0").shows("name\\x1b]0").shows("+line\\x1b]0");
    screen.press("u").shows("Undo this turn?").press("y").shows("undid").quit();
    let shown = &screen.terminal.screen;
    assert!(!["\x1b]", "\x07", "\u{9b}", "\u{202e}"].iter().any(|it| shown.contains(it)), "{shown:?}");
}

#[test]
fn leaves_the_terminal_as_it_was_when_ended_by_a_signal() {
    let scratch = three_turns();
    let script = "was=$(stty -g); sh -c 'echo $$ > ../pid; exec guard timeline'; [ $was = $(stty -g) ]";
    let mut screen = Screen::start(&scratch, script);
    screen.shows("+bottom");
    scratch.bash("kill -TERM $(cat ../pid)").ok();
    screen.ends();
}

#[test]
fn ends_when_its_terminal_is_closed() {
    let scratch = Scratch::new("guard exec 'echo a > a'");
    let mut screen = Screen::start(&scratch, "flock ../alive guard timeline; true");
    screen.shows("+a");
    drop(screen);
    wait_until("it has ended", || scratch.bash("flock --nonblock ../alive true").code == 0);
}

#[test]
fn needs_a_terminal() {
    Scratch::new("").run("timeline").exits(125).says("needs a terminal").says("guard log");
}
