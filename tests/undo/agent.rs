//! `guard run` and `guard -c`, with a shell script for an agent.

use crate::TREE;
use crate::common::{Done, Scratch, wait_until};

fn run_agent(scratch: &Scratch, script: &str) -> Done {
    std::fs::write(scratch.root.join("agent"), script).unwrap();
    scratch.guard(&["run", "--", "bash", "../agent"])
}

#[test]
fn each_command_is_an_operation_and_the_agents_state_stays() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    let script = "mkdir ~/.claude; echo hello > ~/.claude/talk; echo edit > top; bash -c 'rm -r src'
        echo edit > docs/n; bash -c 'mv docs papers; echo more >> ~/.claude/talk'; exit 5";
    run_agent(&scratch, script).exits(5).says("in 4 operations");
    scratch.guard(&["log", "--session", "last"]).ok().prints("rm -r src").prints("mv docs papers");
    scratch.rollback(&[]).ok();
    assert_eq!((scratch.read("docs/n"), scratch.has("src")), ("edit\n".into(), false));
    scratch.rollback(&["--session", "last"]).ok();
    scratch.snapshot().assert_is(&before);
    assert_eq!(scratch.read("../home/.claude/talk"), "hello\nmore\n");
}

#[test]
fn the_shell_that_starts_the_agent_is_not_a_command() {
    let script = "bash -c 'rm top'; bash -c 'rm src/a'; true";
    Scratch::new(TREE).guard(&["run", "--", "bash", "-c", script]).ok().says("in 2 operations");
}

#[test]
fn a_daemon_belongs_to_the_command_that_started_it() {
    let scratch = Scratch::new(&format!("{TREE}; mkfifo ../go ../done"));
    let script = "bash -c 'setsid -f sh -c \"read _ < ../go; rm top; echo > ../done\"'; bash -c 'rm -r docs'
        echo > ../go; read < ../done";
    run_agent(&scratch, script).ok();
    scratch.rollback(&[]).ok();
    assert!(scratch.has("docs") && !scratch.has("top"));
}

#[test]
fn a_session_rolls_back_while_the_agent_still_runs() {
    let scratch = Scratch::new(&format!("{TREE}; mkfifo ../go"));
    let before = scratch.snapshot();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            run_agent(&scratch, "bash -c 'rm -r src'; echo 1 > top; touch ready; read < ../go; echo 2 > top")
                .ok()
        });
        wait_until("the agent waits", || scratch.has("ready"));
        let (done, restored) = (scratch.rollback(&["--session", "last"]), scratch.snapshot());
        scratch.bash("echo > ../go").ok();
        done.ok();
        restored.assert_is(&before);
    });
    assert_eq!(scratch.read("top"), "2\n");
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn deny_rules_and_tripwires_hold_under_an_agent() {
    let scratch = Scratch::new("echo mine > ~/notes; echo 'deny = [\"uname\"]' > .guard.toml");
    let done = run_agent(&scratch, "bash -c 'uname -a'; echo $?; echo gone > ~/notes; echo $?").ok();
    assert_eq!(done.says("denied").says("guard approve").stdout, "126\n1\n");
    assert_eq!(scratch.read("../home/notes"), "mine\n");
    scratch.guard(&["-c", "uname"]).exits(126).says("denied");
}

#[test]
fn guard_stands_in_for_a_shell() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    for flags in ["-c", "-lc", "-c -l", "--norc -c", "-i --norc -c"] {
        let call = format!(
            "API_TOKEN=kept CLAUDE_CODE_SESSION_ID=s1 guard {flags} 'echo $API_TOKEN $1 | tee -a top' name word"
        );
        scratch.bash(&call).ok().prints("kept word");
    }
    scratch
        .bash("ln -s $(which guard) ../bash; PATH=$PWD/..:$PATH CODEX_SESSION_ID=s1 bash -c 'rm -r src'")
        .ok();
    scratch.rollback(&["--session", "s1"]).ok().says("6 operations");
    scratch.snapshot().assert_is(&before);
}
