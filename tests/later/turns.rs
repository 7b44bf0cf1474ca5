//! `guard undo` takes back one prompt at a time.

use serde_json::json;

use crate::common::terminal::Terminal;
use crate::common::{GUARD, Scratch};
use crate::{REPOSITORY, mark};

impl Scratch {
    /// Simulates a prompt for which Claude Code runs `commands`, by sending the events of its hooks.
    fn turn(&self, prompt: &str, commands: &[&str]) {
        let hook = |name: &str, mut event: serde_json::Value| {
            event["session_id"] = "talk".into();
            event["cwd"] = json!(self.workspace);
            event["hook_event_name"] = name.into();
            self.guard_with_input(&["hook", "claude"], event.to_string().as_bytes()).ok();
        };
        hook("UserPromptSubmit", json!({"prompt": prompt}));
        for (number, command) in commands.iter().enumerate() {
            let id = format!("{prompt} {number}");
            let call = json!({"tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": command}});
            hook("PreToolUse", call.clone());
            self.user(command);
            hook("PostToolUse", call);
        }
        hook("Stop", json!({}));
    }

    fn id_of_turn(&self, prompt: &str) -> String {
        let log = self.guard(&["log", "--json"]).json();
        let turn = log["turns"].as_array().unwrap().iter().find(|turn| turn["prompt"] == prompt);
        turn.unwrap()["id"].as_str().unwrap().into()
    }
}

#[test]
fn it_walks_back_by_prompts_and_redo_reverses_one_whole() {
    let scratch = Scratch::new(REPOSITORY);
    scratch.turn("greet", &["echo hello >> a"]);
    scratch.turn("split it up", &["cp a b", "rm a"]);
    scratch.turn("explain", &["ls"]);
    scratch.turn("build", &["mkdir dist; touch dist/out"]);
    let report = scratch.run("undo --json").ok().says("\"split it up\"").json();
    assert_eq!(report["turn"]["prompt"], "split it up");
    assert_eq!(scratch.user("ls | xargs"), "a dist f");
    scratch.run("redo").ok().says("redid turn").says("split it up").says("`guard undo`");
    assert_eq!(scratch.user("ls | xargs"), "b dist f");
    scratch.run("undo").ok().says("split it up");
    scratch.run("undo").ok().says("greet");
    assert_eq!(scratch.read("a"), "a\n");
    scratch.refuses("undo").says("nothing to undo");
}

#[test]
fn an_earlier_turn_goes_by_its_id_and_my_edits_stay() {
    let scratch = Scratch::new(REPOSITORY);
    for (number, word) in [(3, "one"), (15, "two"), (27, "three")] {
        scratch.turn(word, &[&mark(number, word)]);
    }
    scratch.user(&mark(9, "mine"));
    let id = scratch.id_of_turn("two");
    scratch.refuses(&format!("undo {id} --no-merge")).says("f was edited");
    scratch.run(&format!("undo {id}")).ok();
    assert_eq!(scratch.marks(), "one mine three");
    scratch.run(&format!("undo {id}")).exits(1).says("already undone");
    scratch.run("undo nosuch").exits(125).says("no turn has the id nosuch");
    scratch.run("undo").ok();
    assert_eq!(scratch.marks(), "one mine");
}

#[test]
fn it_shows_the_prompt_and_asks() {
    let scratch = Scratch::new(REPOSITORY);
    scratch.turn("tidy \x1b[2J up", &["rm a"]);
    let mut terminal = Terminal::start(&scratch, &[GUARD, "undo"]);
    terminal.expect("tidy").expect("rm a").expect("Undo 1 change?").send("y\n");
    assert_eq!(terminal.wait(), 0);
    assert!(scratch.has("a") && !terminal.screen.contains("\x1b[2J"));
}

#[test]
fn with_no_hooks_it_takes_the_newest_command_that_changed_work() {
    let scratch = Scratch::new(REPOSITORY);
    scratch.agent(&mark(3, "one"));
    scratch.agent(&mark(15, "two"));
    scratch.agent("mkdir dist; touch dist/out");
    scratch.user(&mark(27, "mine"));
    scratch.run("undo").ok();
    assert_eq!((scratch.marks(), scratch.has("dist")), ("one mine".into(), true));
}

#[test]
fn a_big_install_goes_whole_and_the_files_in_new_folders_are_counted() {
    let scratch = Scratch::new(REPOSITORY);
    let fill = "mkdir -p src/x node_modules/x; for n in {1..5000}; do : > node_modules/x/$n; done; touch src/x/{1..20}";
    scratch.turn("install", &[fill]);
    scratch.run("undo --dry-run").ok().prints("5,020 files");
    scratch.run("undo").ok().never_says("build output");
    assert_eq!(scratch.user("ls | xargs"), "a f");
}
