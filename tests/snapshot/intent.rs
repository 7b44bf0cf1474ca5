//! An undo takes back the prompt that was meant, and nobody else's work.

use serde_json::{Value, json};

use crate::common::Scratch;
use crate::common::agent::Agent;

const REPOSITORY: &str = "git init -q -b main .; echo a > a; seq 30 > f; git add .; git commit -qm one";

#[track_caller]
fn undo(scratch: &Scratch, args: &[&str]) -> Value {
    scratch.guard(&[&["undo", "--yes", "--json"], args].concat()).json()
}

fn mark(agent: &Agent<'_>, line: u32, word: &str) -> String {
    agent.hears(word).edits("f", &format!("sed -i '{line}s/.*/{word}/' f")).stops()
}

fn marks(scratch: &Scratch) -> String {
    scratch.bash("tr -d 0-9 < f | xargs").ok().stdout.trim().into()
}

#[test]
fn a_command_that_only_reads_claims_nothing() {
    for command in ["sleep 60", "git log --oneline | head", "grep -r word . | wc -l"] {
        let scratch = Scratch::new(REPOSITORY);
        let agent = Agent::new(&scratch, "s");
        let call =
            agent.hears("go").edits("new", "echo bad > new").begins("Bash", json!({"command": command}));
        agent.finishes(call, "echo mine > a; git commit -qam mine").stops();
        assert_eq!(undo(&scratch, &[])["complete"], true, "{command}");
        assert!(!scratch.has("new"));
        scratch.bash("git show HEAD:a; cat a").ok().prints("mine\nmine\n");
    }
}

#[test]
fn what_i_write_while_its_tests_run_stays_and_is_named() {
    let scratch = Scratch::new(REPOSITORY);
    let agent = Agent::new(&scratch, "s");
    let call = agent.hears("go").begins("Bash", json!({"command": "cargo test"}));
    let turn = agent.finishes(call, "rm f; echo mine > a").stops();
    scratch.guard(&["show", &turn]).ok().says("may have changed these: a, f");
    for form in ["--all", "--patch", "--json"] {
        scratch.guard(&["diff", &turn, form]).ok().says("may have changed these: a, f");
    }
    let done = undo(&scratch, &[]);
    assert_eq!((&done["unsure"], &done["complete"]), (&json!([scratch.workspace.join("a")]), &json!(false)));
    assert!(scratch.has("f") && scratch.read("a") == "mine\n");
    undo(&scratch, &["--include-unsure", &turn]);
    assert_eq!(scratch.read("a"), "a\n");
}

#[test]
fn a_bare_undo_never_slips_to_the_prompt_before() {
    let scratch = Scratch::new(REPOSITORY);
    let agent = Agent::new(&scratch, "s");
    mark(&agent, 3, "good");
    agent.hears("wipe").finishes(agent.begins("Bash", json!({"command": "redis-cli flushall"})), "").stops();
    agent.turn("what did you do?", "git status");
    scratch.guard(&["undo", "--yes"]).exits(1).says("flushall");
    assert_eq!(marks(&scratch), "good");
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!(marks(&scratch), "");
}

#[test]
fn a_refusal_names_the_later_prompt_and_each_way_on_works() {
    for (flag, left) in
        [("--with-later", "third"), ("--markers", "<<<<<<< now second ======= >>>>>>> undone third")]
    {
        let scratch = Scratch::new(REPOSITORY);
        let agent = Agent::new(&scratch, "s");
        let [first, second, _] =
            [(3, "first"), (3, "second"), (20, "third")].map(|(line, word)| mark(&agent, line, word));
        scratch.guard(&["undo", "--yes", &first]).exits(1).says(&second).says(flag);
        scratch.guard(&["undo", "--yes", &first, flag]).ok();
        assert_eq!(marks(&scratch), left);
    }
}

#[test]
fn since_takes_a_prompt_and_all_after_it_but_not_my_edits() {
    let scratch = Scratch::new(REPOSITORY);
    let agent = Agent::new(&scratch, "s");
    mark(&agent, 3, "first");
    let second = mark(&agent, 10, "second");
    scratch.bash("sed -i 15s/.*/mine/ f").ok();
    mark(&agent, 20, "third");
    undo(&scratch, &["--since", &second]);
    assert_eq!(marks(&scratch), "first mine");
    scratch.guard(&["redo", "--yes"]).ok();
    assert_eq!(marks(&scratch), "first second mine third");
}

#[test]
fn an_undo_follows_a_later_rename_by_anybody() {
    for is_mine in [false, true] {
        let scratch = Scratch::new(REPOSITORY);
        let agent = Agent::new(&scratch, "s");
        let turn = mark(&agent, 3, "first");
        let rename = "mkdir d; mv f d/g";
        if is_mine {
            scratch.bash(rename).ok();
        } else {
            agent.turn("rename", rename);
        }
        assert_eq!(undo(&scratch, &[&turn])["complete"], true);
        scratch.bash("seq 30 | cmp - d/g && test ! -e f").ok();
    }
}

#[test]
fn a_push_is_said_to_stay_and_git_still_knows_of_it() {
    let scratch = Scratch::new(&format!(
        "{REPOSITORY}; git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main"
    ));
    Agent::new(&scratch, "s").turn("ship", "echo bad > a; git commit -qam bad; git push -q");
    let done = undo(&scratch, &[]);
    assert_eq!((&done["stays"][0]["kind"], &done["complete"]), (&json!("push"), &json!(false)));
    scratch.bash("git log -1 --format=%s; git log -1 --format=%s origin/main").ok().prints("one\nbad\n");
}

#[test]
fn the_log_counts_work_and_shows_an_undo_as_a_mark_on_its_turn() {
    let scratch = Scratch::new(REPOSITORY);
    Agent::new(&scratch, "s").turn("commit", "echo b > a; git commit -qam two");
    undo(&scratch, &[]);
    let log = scratch.guard(&["log"]).ok().prints("1 commit").prints("(rolled back)");
    assert!(!log.stdout.contains("created") && !log.stdout.contains("rollback of"), "{log:#?}");
}

#[test]
fn a_commit_is_not_taken_off_a_branch_that_is_no_longer_checked_out() {
    let scratch = Scratch::new(REPOSITORY);
    Agent::new(&scratch, "s").turn("ship", "echo bad > a; git commit -qam bad");
    scratch.bash("git switch -qc other HEAD~1").ok();
    scratch.guard(&["undo", "--yes"]).exits(1).says("its work is on the branch main");
    scratch.bash("git switch -q main && git log -1 --format=%s").ok().prints("bad");
    assert_eq!(undo(&scratch, &[])["complete"], true);
    assert_eq!(scratch.bash("git status -s; git log --format=%s").stdout, "one\n");
}

#[test]
fn inside_an_agent_an_undo_takes_its_last_prompt_in_whichever_repository() {
    let scratch = Scratch::new(&format!("{REPOSITORY}; git init -q ../api; echo work > ../api/x"));
    let agent = Agent::new(&scratch, "s");
    mark(&agent, 3, "good");
    agent.hears("bad");
    for (event, work) in [("PreToolUse", "rm ../api/x"), ("PostToolUse", "")] {
        let call = json!({
            "session_id": "s", "cwd": scratch.root.join("api"), "hook_event_name": event,
            "tool_name": "Bash", "tool_use_id": "far", "tool_input": {"command": "./step"},
        });
        scratch.guard_with_input(&["hook", "claude"], call.to_string().as_bytes()).ok();
        scratch.bash(work).ok();
    }
    agent.hears("/guard:undo");
    assert_eq!(marks(&scratch) + &scratch.read("../api/x"), "goodwork\n");
}

#[test]
fn undoing_one_path_marks_only_the_operations_that_changed_it() {
    let scratch = Scratch::new(REPOSITORY);
    Agent::new(&scratch, "s").hears("go").runs("echo new > a").runs("echo new > f").stops();
    assert_eq!(undo(&scratch, &["--path", "a"])["complete"], false);
    let states: Vec<Value> = scratch
        .operations()
        .iter()
        .filter(|it| it["kind"] == "exec")
        .map(|it| it["states"].clone())
        .collect();
    assert_eq!(states, [json!([]), json!(["rolled_back"])]);
    assert_eq!(undo(&scratch, &[])["complete"], true);
    scratch.bash("git diff --exit-code").ok();
}

#[test]
fn diff_shows_what_an_edit_tool_wrote_in_a_build_folder() {
    let scratch =
        Scratch::new(&format!("{REPOSITORY}; mkdir node_modules; echo old > node_modules/patched.js"));
    let agent = Agent::new(&scratch, "s");
    agent.hears("patch it").edits("node_modules/patched.js", "echo mended > node_modules/patched.js");
    let turn = agent.runs("echo built > node_modules/other.js").stops();
    let shown = scratch.guard(&["diff", &turn]).ok().prints("+mended");
    assert!(!shown.stdout.contains("+built"), "{shown:#?}");
}

#[test]
fn a_restore_from_the_trash_is_not_the_author_of_the_lines_that_it_brings_back() {
    let scratch = Scratch::new(REPOSITORY);
    Agent::new(&scratch, "s").turn("write it", "echo line > new");
    scratch.bash("rm new").ok();
    scratch.guard(&["trash", "restore", "new"]).ok();
    scratch.guard(&["blame", "new"]).ok().prints("write it");
}

#[test]
fn a_hard_link_that_comes_back_as_a_copy_is_named() {
    let scratch = Scratch::new("echo shared > ../outside; ln ../outside link; echo twins > one; ln one two");
    scratch.snap("rm link one two").ok();
    scratch.rollback(&[]).ok().says("no longer a hard link to a file elsewhere: link\n");
    scratch.bash("cmp link ../outside && test one -ef two").ok();
}

#[test]
fn two_shells_that_refill_one_folder_at_once_are_undone_whole() {
    let scratch = Scratch::new("mkdir gen; echo old > gen/old");
    let agent = Agent::new(&scratch, "s");
    for round in 0..25 {
        agent.hears("again");
        let shell = r#"CLAUDE_CODE_SESSION_ID=s guard -c "rm -rf gen; mkdir -p gen; echo $name > gen/$name""#;
        scratch.bash(&format!("for name in x y; do {shell} & done; wait"));
        agent.stops();
        let done = undo(&scratch, &[]);
        assert_eq!(scratch.bash("ls gen").stdout, "old\n", "round {round}: {done}");
    }
}
