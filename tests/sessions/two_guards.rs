//! Two agents, each under a guard of its own, take turns at the same two files with no pause in between.

use fastrand::Rng;

use crate::common::{Scratch, seeds};
use crate::puppet::Puppet;

/// Has agent 0 or agent 1 take each step, and then rolls back the work of both. Returns whether guard did so. It must
/// restore both files exactly, refuse and change nothing, or say that they may differ.
fn rolls_back(steps: &[(usize, impl AsRef<str>)]) -> bool {
    let scratch = Scratch::new("echo old a > a; echo old b > b; mkdir empty");
    let texts = || scratch.bash("grep -r '' . | sort; find . -type d").stdout;
    let before = texts();
    let mut agents = [Puppet::start(&scratch), Puppet::start(&scratch)];
    for (agent, step) in steps {
        eprintln!("{agent}: {}: {}", step.as_ref(), agents[*agent].tries(step.as_ref()));
    }
    agents.into_iter().for_each(|agent| drop(agent.ends()));
    let after = texts();
    let done = scratch.guard(&["rollback", "--since", "1h", "--yes"]);
    if !done.stderr.contains("at the same moment") {
        assert_eq!(texts(), if done.code == 0 { before.clone() } else { after }, "{done:#?}");
    }
    texts() == before
}

#[test]
#[ignore = "needs python3"]
fn a_file_that_one_guard_has_just_renamed_is_not_lost_track_of() {
    let (a_to_b, b_to_a) = ("os.rename('a', 'b')", "os.rename('b', 'a')");
    let histories: [&[(usize, &str)]; 7] = [
        &[(0, b_to_a), (1, "os.remove('a')")],
        &[(0, b_to_a), (1, a_to_b)],
        &[(0, b_to_a), (1, "write('b', 'new')"), (0, a_to_b)],
        &[(0, "save('a', 'new')"), (1, b_to_a)],
        &[(0, "save('a', 'one')"), (0, "save('a', 'two')"), (1, a_to_b)],
        &[(0, "write('b', 'more', 'a')"), (1, b_to_a), (0, "save('a', 'new')")],
        &[(0, b_to_a), (0, "file = open('a', 'ab', 0)"), (1, a_to_b), (0, "file.write(b'more')")],
    ];
    for history in histories {
        assert!(rolls_back(history), "{history:?}");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_folder_that_one_guard_has_just_removed_can_be_made_again_under_another() {
    assert!(rolls_back(&[(0, "os.rmdir('empty')"), (1, "os.mkdir('empty'); write('empty/new', '')")]));
}

#[test]
#[ignore = "needs python3"]
fn a_rollback_that_cannot_order_two_changes_says_so() {
    let (a_to_b, b_to_a) = ("os.rename('a', 'b')", "os.rename('b', 'a')");
    rolls_back(&[(0, "os.remove('a')"), (0, "write('a', 'new')"), (1, b_to_a), (0, a_to_b)]);
    rolls_back(&[(0, b_to_a), (1, "write('a', 'new')"), (0, a_to_b)]);
    rolls_back(&[(0, a_to_b), (0, "write('a', 'new')"), (1, b_to_a)]);
}

#[test]
#[ignore = "needs python3"]
fn any_history_of_two_guards_rolls_back_exactly_or_says_that_it_did_not() {
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let step = |number| {
            let (one, other) = [("a", "b"), ("b", "a")][random.usize(..2)];
            let code = match random.usize(..8) {
                0 => format!("write('{one}', '{number}')"),
                1 => format!("write('{one}', '{number}', 'a')"),
                2 => format!("save('{one}', '{number}')"),
                3 => format!("os.remove('{one}')"),
                4 | 5 => format!("os.rename('{one}', '{other}')"),
                6 => format!("file = open('{one}', 'ab', 0)"),
                _ => format!("file.write(b'{number}')"),
            };
            (random.usize(..2), code)
        };
        eprintln!("seed {seed}");
        rolls_back(&Vec::from_iter((0..6).map(step)));
    }
}
