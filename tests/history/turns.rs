//! The history commands group an agent's operations into one turn for each prompt.

use serde_json::json;

use crate::common::agent::Agent;
use crate::common::terminal::Terminal;
use crate::common::{GUARD, Scratch};

#[test]
fn the_log_groups_operations_under_their_prompts() {
    let scratch = Scratch::new("echo a > a");
    let (one, other) = (Agent::new(&scratch, "one"), Agent::new(&scratch, "other"));
    one.hears("split\nit up").edits("b", "echo b > b").runs("ls").runs("cat a");
    let between = other.turn("meanwhile", "touch c");
    let split = one.runs("rm a").stops();

    let log =
        scratch.run("log").ok().prints("2 commands changed nothing").omits("cat a").omits("edits by").stdout;
    let order =
        ["session one", &split, "split it up", "rm a", "Edit b", "session other", &between, "touch c"];
    assert!(order.map(|part| log.find(part).expect(part)).is_sorted(), "{log}");
    let turns = scratch.run("log --json").ok().json()["turns"].take();
    assert_eq!((&turns[0]["id"], &turns[0]["prompt"]), (&json!(split), &json!("split\nit up")));
    assert_eq!(turns[0]["operations"].as_array().unwrap().len(), 4);

    scratch.run(&format!("undo {split} --yes")).ok();
    scratch.run("log").ok().prints(&format!("× {split}")).prints(&format!("● {between}"));
    scratch.run("redo --yes").ok();
    scratch.run("log").ok().prints(&format!("● {split}"));
}

#[test]
fn a_turn_can_be_shown_diffed_and_blamed_after_my_edit() {
    let scratch = Scratch::new("echo start > a");
    let agent = Agent::new(&scratch, "one");
    let greet = agent.hears("greet").edits("a", "echo helo >> a").runs("sed -i s/helo/hello/ a").stops();
    let part = agent.turn("part", "echo bye >> a");
    scratch.bash("sed -i s/start/mine/ a").ok();

    scratch.run(&format!("diff {greet}")).ok().prints(" start\n+hello\n").omits("helo").omits("mine");
    scratch.run("diff --session last").ok().prints(" start\n+hello\n+bye\n");
    scratch.run(&format!("show {greet}")).ok().prints("    greet").prints("sed -i");
    assert_eq!(scratch.run(&format!("show {greet}:a")).ok().stdout, "start\nhello\n");
    assert_eq!(scratch.run(&format!("show {greet}^:a")).ok().stdout, "start\n");
    let lines = scratch.run("blame a --json").ok().json()["lines"].take();
    assert_eq!([0, 1, 2].map(|line| lines[line]["turn"].clone()), [json!(null), json!(greet), json!(part)]);
    assert_eq!(lines[2]["prompt"], "part");
}

#[test]
fn a_prompt_stays_text_and_keeps_no_secret() {
    let scratch = Scratch::new("");
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let prompt = format!("wipe\x1b[2J \u{202e}\x1b]0;title\x07 with {secret}");
    let id = Agent::new(&scratch, "one").turn(&prompt, "echo a > a");
    for words in [&["log"][..], &["show", &id], &["blame", "a"], &["status"], &["undo", "--yes"]] {
        let mut terminal = Terminal::start(&scratch, &[&[GUARD], words].concat());
        assert_eq!(terminal.expect("wipe\\x1b[2J").wait(), 0);
        let raw = ["\x1b[2J", "\u{202e}", "\x1b]0", "\x07", &secret];
        assert!(!raw.iter().any(|it| terminal.screen.contains(it)), "{:?}", terminal.screen);
    }
}
