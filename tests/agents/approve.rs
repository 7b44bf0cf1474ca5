//! `guard approve` lets a refused command run once, and only a person can give that approval.

use serde_json::json;

use crate::common::terminal::Terminal;
use crate::common::{GUARD, Scratch};
use crate::{decision, hook};

const FILES: &str = "mkdir logs; echo a > logs/a.log; echo b > b";

#[track_caller]
fn request(scratch: &Scratch, command: &str) -> String {
    let (_, reason) = decision("codex", &hook(scratch, "codex", command).ok());
    reason.split("guard approve ").nth(1).and_then(|rest| rest.split('`').next()).expect(&reason).to_owned()
}

fn passes(scratch: &Scratch, command: &str) -> bool {
    hook(scratch, "codex", command).ok().stdout.is_empty()
}

#[test]
fn an_approval_is_for_that_command_in_that_folder_once() {
    let scratch = Scratch::new(FILES);
    let command = "git push --force origin main";
    let id = request(&scratch, command);
    assert_eq!(request(&scratch, command), id);
    scratch.guard(&["approve"]).ok().prints(&id).prints(command);
    scratch.guard(&["approve", &id]).exits(126).says("no terminal");
    assert!(!passes(&scratch, command));

    scratch.guard(&["approve", &id[..4], "--yes"]).ok();
    assert!(!passes(&scratch, "git push --force origin main "));
    let elsewhere = json!({"cwd": scratch.workspace.join("logs"), "tool_input": {"command": command}});
    scratch.guard_with_input(&["hook", "codex"], elsewhere.to_string().as_bytes()).prints("deny");
    let passed = std::thread::scope(|scope| {
        let tries: Vec<_> = (0..8).map(|_| scope.spawn(|| passes(&scratch, command))).collect();
        tries.into_iter().map(|attempt| u8::from(attempt.join().unwrap())).sum::<u8>()
    });
    assert_eq!(passed, 1);
}

#[test]
fn an_approval_does_not_cover_more_files() {
    let scratch = Scratch::new(FILES);
    for (command, newcomer) in [("rm logs/*.log", "logs/c.log"), ("rm -r logs", "logs/d")] {
        let id = request(&scratch, command);
        scratch.guard(&["approve", &id, "--yes"]).ok();
        scratch.bash(&format!("echo new > {newcomer}")).ok();
        assert_ne!(request(&scratch, command), id);
    }
}

#[test]
fn approvals_expire_and_can_be_taken_back() {
    let scratch = Scratch::new(FILES);
    let id = request(&scratch, "rm b");
    scratch.guard(&["approve", &id, "--yes"]).ok();
    scratch.bash("touch -d '31 minutes ago' $GUARD_HOME/pending/*").ok();
    assert!(!passes(&scratch, "rm b"));
    scratch.guard(&["approve", &id, "--yes"]).ok();
    scratch.guard(&["approve", &id, "--reject"]).ok();
    scratch.guard(&["approve", &id, "--yes"]).exits(125).says("no request");
    assert!(!passes(&scratch, "rm b"));
}

#[test]
fn a_person_reads_the_preview_and_answers_on_the_terminal() {
    let scratch = Scratch::new(FILES);
    let id = request(&scratch, "rm b");
    for (answer, status) in [("n\n", 126), ("y\n", 0)] {
        let mut terminal = Terminal::start(&scratch, &[GUARD, "approve", &id]);
        assert_eq!(terminal.expect("rm b").expect("delete").expect("once?").send(answer).wait(), status);
        assert_eq!(passes(&scratch, "rm b"), status == 0);
    }
}

#[test]
fn a_request_is_private_and_holds_no_secret() {
    let scratch = Scratch::new(FILES);
    let command = "API_TOKEN=hunter2hunter2 rm b # \x1b[2J";
    let id = request(&scratch, command);
    scratch.bash("grep -r hunter2 $GUARD_HOME").exits(1);
    assert_eq!(
        scratch.bash("ls -ld $GUARD_HOME/pending{,/*} | cut -c 1-10").stdout,
        "drwx------\n-rw-------\n"
    );
    scratch.guard(&["approve", "--show", &id]).ok().prints(r"rm b # \x1b[2J");
    scratch.guard(&["approve", &id, "--yes"]).ok();
    assert!(!passes(&scratch, &command.replace("hunter2", "hunter3")) && passes(&scratch, command));
}

#[test]
fn exec_honours_an_approval_that_no_guarded_process_can_give() {
    let scratch = Scratch::new(FILES);
    scratch.guard(&["exec", "rm b"]).exits(126);
    let id = scratch.guard(&["approve", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    scratch.bash(&format!("echo 'guard approve {id} --yes' > approve.sh")).ok();
    scratch.exec("sh approve.sh").exits(126);
    scratch.guard(&["exec", "rm b"]).exits(126);
    scratch.guard(&["approve", &id, "--yes"]).ok();
    scratch.guard(&["exec", "rm b"]).ok();
    assert!(!scratch.has("b"));
}

#[test]
fn a_hook_under_a_guard_files_and_redeems_requests() {
    let scratch = Scratch::new(FILES);
    std::fs::write(scratch.workspace.join("event"), crate::event(&scratch, "codex", "rm b").to_string())
        .unwrap();
    scratch.exec("guard hook codex < event").ok().prints("`guard rollback` can undo this");
    let id = scratch.guard(&["approve", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    scratch.guard(&["approve", &id, "--yes"]).ok();
    assert_eq!(scratch.exec("guard hook codex < event").ok().stdout, "");
}
