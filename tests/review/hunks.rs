//! Keeping and undoing single hunks and prompts, in files that the user edits too.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::common::agent::Agent;
use crate::common::{GUARD, Scratch, seeds};
use crate::{repository, turn};

#[test]
fn keeps_one_hunk_undoes_another_and_leaves_the_users_line() {
    let scratch = repository();
    turn(&scratch, "sed -i 's/2/two/; s/5/five/; s/8/eight/' a");
    let hunks = scratch.hunks();
    scratch.guard(&["keep", "--hunk", &hunks[0]]).ok();
    scratch.bash("sed -i '1i mine' a").ok();
    assert_eq!(scratch.hunks(), hunks[1..]);
    scratch.undo_pending(&["--hunk", &hunks[1]]).ok();
    assert_eq!(scratch.words("a"), "mine 1 two 3 4 5 6 7 eight 9");
    assert_eq!(scratch.hunks(), hunks[2..]);

    scratch.guard(&["redo", "--yes"]).ok();
    assert_eq!(scratch.hunks(), hunks[1..]);
    scratch.guard(&["gc"]).ok();
    scratch.undo_pending(&[]).ok();
    assert_eq!((scratch.words("a"), scratch.pending()), ("mine 1 two 3 4 5 6 7 8 9".into(), "".into()));
    scratch.guard(&["verify"]).ok();
}

#[test]
fn a_hunk_that_has_changed_since_it_was_shown_is_refused() {
    let scratch = repository();
    turn(&scratch, "sed -i s/2/two/ a");
    let shown = scratch.hunks().remove(0);
    turn(&scratch, "sed -i s/two/zwei/ a");
    scratch.guard(&["keep", "--hunk", &shown]).says("has changed since it was shown");
    scratch.undo_pending(&["--hunk", &shown]).exits(1).says("has changed since it was shown");
    assert_eq!((scratch.words("a"), scratch.hunks().len()), ("1 zwei 3 4 5 6 7 8 9".into(), 1));
}

#[test]
fn a_line_that_the_user_rewrote_is_a_conflict() {
    let scratch = repository();
    turn(&scratch, "sed -i s/2/two/ a; echo new > c");
    scratch.bash("sed -i s/two/mine/ a").ok();
    scratch.undo_pending(&[]).exits(1).says("a has your own edit among the agent's lines, at line 2");
    assert!(scratch.has("c"));
    scratch.undo_pending(&["--skip-conflicts"]).ok();
    assert_eq!((scratch.has("c"), scratch.words("a")), (false, "1 mine 3 4 5 6 7 8 9".into()));
    scratch.undo_pending(&["--force"]).ok();
    assert_eq!(scratch.words("a"), "1 2 3 4 5 6 7 8 9");
}

#[test]
fn decides_by_prompt() {
    let scratch = repository();
    let first = turn(&scratch, "sed -i 's/2/two/; s/8/eight/' a; echo one > c");
    let second = turn(&scratch, "sed -i 's/two/zwei/; s/5/five/' a; echo two >> c; rm b");
    assert_eq!(scratch.review()["files"][0]["hunks"][0]["turns"], json!([first, second]));
    scratch.undo_pending(&["--turn", &first]).exits(1).says("for another prompt");
    scratch.undo_pending(&["--turn", &second]).ok();
    assert_eq!(["a", "b", "c"].map(|it| scratch.words(it)), ["1 two 3 4 5 6 7 eight 9", "b", "one"]);

    turn(&scratch, "sed -i s/eight/acht/ a; echo three >> c");
    scratch.guard(&["keep", "--turn", &first]).ok();
    scratch.undo_pending(&[]).ok();
    assert_eq!(["a", "c"].map(|it| scratch.words(it)), ["1 two 3 4 5 6 7 eight 9", "one"]);
}

#[test]
fn what_was_undone_is_not_pending_until_it_is_redone() {
    let scratch = repository();
    turn(&scratch, "sed -i s/2/two/ a");
    turn(&scratch, "sed -i s/5/five/ a; rm b; echo c > c");
    let hunks = scratch.hunks();
    scratch.guard(&["undo", "--yes"]).ok();
    assert_eq!((scratch.pending(), scratch.hunks()), ("modified a".into(), hunks[..1].into()));
    scratch.guard(&["redo", "--yes"]).ok();
    assert_eq!((scratch.pending(), scratch.hunks()), ("modified a, deleted b, created c".into(), hunks));
}

#[test]
fn a_save_that_the_editor_reports_during_a_command_stays_the_users() {
    let scratch = repository();
    let agent = Agent::new(&scratch, "s1");
    let call = agent.hears("go").begins("Bash", json!({"command": "./generate"}));
    scratch.bash("sed -i s/2/two/ a").ok();
    let mut editor = scratch.command(GUARD);
    let mut saving =
        editor.args(["saving", "a"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(saving.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
    scratch.bash("sed -i s/5/mine/ a").ok();
    assert!(saving.wait().unwrap().success());
    agent.finishes(call, "sed -i s/8/eight/ a").stops();

    assert_eq!(scratch.hunks().len(), 2);
    for undo in [&["review", "--undo", "--yes"][..], &["undo", "--yes"]] {
        scratch.guard(undo).ok();
        assert_eq!(scratch.words("a"), "1 2 3 4 mine 6 7 8 9");
        scratch.guard(&["redo", "--yes"]).ok();
    }
}

/// Only every second line is ever changed, so that each change is a hunk of its own and a list of lines can model the
/// result.
#[test]
fn random_edits_and_decisions_leave_what_was_kept_and_what_the_user_wrote() {
    for seed in seeds().take(4) {
        let (scratch, mut random) = (Scratch::new("git init -q; seq 10 > a"), fastrand::Rng::with_seed(seed));
        let mut accepted: Vec<String> = (1..=10).map(|line| line.to_string()).collect();
        let mut current = accepted.clone();
        for round in 0..12 {
            let at = random.usize(..5) * 2;
            let edit = format!("sed -i '{}s/.*/r{round}/' a", at + 1);
            let is_pending = accepted[at] != current[at];
            let hunk = || scratch.hunks().remove((0..at).filter(|it| accepted[*it] != current[*it]).count());
            match (random.u8(..5), is_pending) {
                (0 | 1, true) => {
                    scratch.guard(&["keep", "--hunk", &hunk()]).ok();
                    accepted[at] = current[at].clone();
                }
                (2 | 3, true) => {
                    scratch.undo_pending(&["--hunk", &hunk()]).ok();
                    current[at] = accepted[at].clone();
                }
                (0, false) => {
                    scratch.bash(&edit).ok();
                    (accepted[at], current[at]) = (format!("r{round}"), format!("r{round}"));
                }
                _ => {
                    turn(&scratch, &edit);
                    current[at] = format!("r{round}");
                }
            }
            assert_eq!(scratch.words("a"), current.join(" "), "seed {seed}, round {round}");
        }
        scratch.undo_pending(&[]);
        assert_eq!(scratch.words("a"), accepted.join(" "), "seed {seed}");
    }
}
