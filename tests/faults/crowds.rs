//! Many guard processes at once, on a store that none of them finds ready for use.

use crate::common::Scratch;
use crate::common::tree::Tree;

#[track_caller]
fn rolls_back_and_redoes(scratch: &Scratch, [flag, value]: [&str; 2], before: &Tree) {
    let after = scratch.snapshot();
    scratch.guard(&["rollback", flag, value, "--yes"]).ok();
    scratch.snapshot().assert_is(before);
    scratch.guard(&["redo", "--yes"]).ok();
    scratch.snapshot().assert_is(&after);
}

fn all_at_once(scratch: &Scratch, command: &str) {
    let script = format!(
        "for n in $(seq 32); do guard exec --yes \"{command}\" & pids+=($!); done
        for pid in ${{pids[@]}}; do wait $pid || exit; done"
    );
    scratch.bash(&script).ok();
    scratch.guard(&["verify"]).ok().prints("checked 32 operations");
}

#[test]
fn thirty_two_guards_on_their_own_files_roll_back() {
    let scratch = Scratch::new("for n in $(seq 32); do mkdir d$n; echo same | tee a$n b$n d$n/f; done");
    let before = scratch.snapshot();
    all_at_once(&scratch, "echo $n > a$n; rm b$n; rm -rf d$n; echo $n > new$n");
    rolls_back_and_redoes(&scratch, ["--last", "32"], &before);
}

#[test]
fn thirty_two_guards_on_one_log_roll_back() {
    // The store keeps the small file whole, and cuts the large one into chunks.
    for lines in [3, 100_000] {
        let scratch = Scratch::new(&format!("seq {lines} > log; touch -d yesterday log"));
        let before = scratch.snapshot();
        all_at_once(&scratch, "echo guard $n >> log");
        assert_eq!(scratch.read("log").matches("guard").count(), 32);
        scratch.guard(&["rollback", "--last", "32", "--yes"]).ok();
        scratch.snapshot().assert_is(&before);
    }
}

/// Shell functions that pause a guard process between reading a file's state and numbering that change. `hold` locks
/// the store's sequence counter, `freeze` stops the process that then waits for the lock, and `thaw` lets it go on.
const FREEZING: &str = r#"set -e; mkfifo ../{ready,go}{1,2}; touch $GUARD_HOME/sequence
    hold() { exec 9< $GUARD_HOME/sequence; flock 9; }
    freeze() {
        counter=$(stat -c %i $GUARD_HOME/sequence)
        until frozen=$(grep -oP -- "-> FLOCK.* \K\d+(?= \S+:$counter )" /proc/locks); do sleep 0.01; done
        kill -STOP $frozen
        while grep -q -- "-> .*:$counter " /proc/locks; do sleep 0.01; done
        flock -u 9
    }
    thaw() { kill -CONT $frozen; wait; }"#;

#[test]
fn a_guard_that_is_held_up_between_a_look_and_its_stamp_keeps_its_place() {
    let before_its_write = "hold; guard exec --yes 'echo slow >> log' & freeze
        guard exec --yes 'echo one >> log'; guard exec --yes 'echo two >> log'; thaw";
    let after_its_write = "
        guard exec --yes 'exec 3>> log; echo slow >&3; echo > ../ready1; read < ../go1; echo >&3' &
        read < ../ready1
        guard exec --yes 'exec 3>> log; echo > ../ready2; read < ../go2; echo one >&3' & read < ../ready2
        other=$!; hold; echo > ../go1; freeze; echo > ../go2; wait $other; thaw";
    for script in [before_its_write, after_its_write] {
        for lines in [3, 100_000] {
            let scratch = Scratch::new(&format!("seq {lines} > log; guard exec --yes true"));
            let before = scratch.snapshot();
            scratch.bash(&format!("{FREEZING}\n{script}")).ok();
            rolls_back_and_redoes(&scratch, ["--since", "1h"], &before);
        }
    }
}

#[test]
fn appends_to_two_large_files_in_opposite_orders_roll_back() {
    let scratch = Scratch::new("seq 100000 | tee f > g; mkfifo ../{ready,go}{1,2}");
    let before = scratch.snapshot();
    let script = "set -e
        guard exec --yes 'exec 3>> f; echo a >&3; echo > ../ready1; read < ../go1' & a=$!; read < ../ready1
        guard exec --yes 'echo b >> f; echo > ../ready2; read < ../go2; echo b >> g' & read < ../ready2
        echo > ../go1; wait $a; guard exec --yes 'echo c | tee -a f >> g'; echo > ../go2; wait";
    scratch.bash(script).ok();
    scratch.guard(&["rollback", "--since", "1h", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn clean_ups_and_checks_do_not_disturb_commands_and_rollbacks() {
    let scratch = Scratch::new("mkdir -p tree/build; seq 999 | tee file tree/a tree/build/b");
    let before = scratch.snapshot();
    let script = "for n in $(seq 10); do
            guard exec --yes 'rm -rf tree; echo x > file' && guard rollback --yes || exit; done & work=$!
        while [ -n \"$(jobs -r)\" ]; do guard gc && guard verify || exit; done; wait $work";
    scratch.bash(script).ok();
    scratch.snapshot().assert_is(&before);
}
