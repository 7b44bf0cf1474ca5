//! History follows a project's folder when it is renamed, and does not pass to another folder at the same path.

use crate::common::{Scratch, run};
use crate::puppet::Puppet;

const PROJECT: &str = "git init -q; mkdir src; echo code > src/app; echo secret > .env";

fn rename_workspace(scratch: &mut Scratch, to: &str) {
    let to = scratch.root.join(to);
    std::fs::create_dir_all(to.parent().unwrap()).unwrap();
    std::fs::rename(&scratch.workspace, &to).unwrap();
    scratch.workspace = to;
}

#[test]
fn history_follows_a_folder_that_is_renamed_or_moved() {
    let mut scratch = Scratch::new(PROJECT);
    let before = scratch.snapshot();
    run(&scratch, "rm .env; echo new > src/app; mv src lib");
    let after = scratch.snapshot();
    for (name, verb, wanted) in [("renamed", "rollback", &before), ("deep/down/moved", "redo", &after)] {
        rename_workspace(&mut scratch, name);
        scratch.guard(&["log"]).ok().prints("rm .env");
        scratch.guard(&[verb, "--yes"]).ok();
        scratch.snapshot().assert_is(wanted);
    }
    assert!(!scratch.has("../../../ws") && !scratch.has("../../../renamed"));
}

#[test]
#[ignore = "needs python3"]
fn a_folder_may_be_renamed_while_the_agent_works_in_it() {
    let mut scratch = Scratch::new(PROJECT);
    let before = scratch.snapshot();
    let mut agent = Puppet::start(&scratch);
    agent.does("log = open('src/app', 'ab', 0)").runs("rm .env");
    std::fs::rename(&scratch.workspace, scratch.root.join("renamed")).unwrap();
    agent.does("log.write(b'more'); write('new', 'new')").runs("mv src lib");
    agent.ends();
    scratch.workspace = scratch.root.join("renamed");
    scratch.session_rolls_back_to(&before);
}

#[test]
fn another_project_at_the_same_path_gets_nothing() {
    for away in ["mv ws shelved", "mkdir far; mv ws far/shelved", "rm -rf ws"] {
        let scratch = Scratch::new(PROJECT);
        let id = run(&scratch, "rm .env src/app");
        scratch.bash(&format!("cd ..; {away}; mkdir -p ws/src; git init -q ws")).ok();
        let other = scratch.snapshot();
        assert!(!scratch.guard(&["log"]).stdout.contains(&id), "{away}");
        for args in ["rollback", "rollback --force", &format!("rollback {id}"), "trash restore .env"] {
            scratch.bash(&format!("guard {args} --yes"));
            scratch.snapshot().assert_is(&other);
        }
    }
}

#[test]
fn an_empty_dot_git_joins_no_two_folders() {
    let scratch = Scratch::new("mkdir .git one two; echo a > one/a");
    scratch.bash("cd one; guard exec --yes 'rm a'; cd ../two; guard rollback --yes").says("nothing");
    assert!(!scratch.has("one/a"));
}
