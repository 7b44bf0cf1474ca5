//! Capture and rollback, end to end.

#[path = "../common/mod.rs"]
mod common;

mod agent;
mod conflicts;
mod histories;
mod mechanisms;
mod processes;
mod selectors;

use common::{Done, Scratch};

const TREE: &str = "mkdir -p src/lib docs; echo one > src/a; echo two > src/b; echo deep > src/lib/c
    echo note > docs/n; echo top > top; find . -exec touch -h -d '2021-03-04 05:06:07.123456789' {} +";
/// Makes a folder with enough files that guard handles `rm -r` by moving it to the trash in one rename.
const BIG_TREE: &str =
    "mkdir -p big/sub; for n in {1..120}; do echo $n > big/$n; done; echo deep > big/sub/f";
const REPOSITORY: &str = "git init -q -b main .; printf '.env\\nbuild/\\n' > .gitignore; mkdir src build
    for n in 1 2 3 4; do echo v$n > src/app; echo $n > src/f$n; git add -A; git commit -qm $n; done
    echo key > .env; echo out > build/app.o; echo unsaved >> src/app; echo draft > draft";

impl Scratch {
    fn rollback(&self, args: &[&str]) -> Done {
        self.guard(&[&["rollback", "--yes"], args].concat())
    }

    fn redo(&self) -> Done {
        self.guard(&["redo", "--yes"])
    }

    /// Runs the command, and returns its operation's id.
    #[track_caller]
    fn operation(&self, command: &str) -> String {
        self.guard(&["exec", "--yes", "--json", command]).json()["id"].as_str().unwrap().to_owned()
    }
}

/// Checks that `command` does under guard what it does in bash, and that an undo, a redo and a second undo are exact.
#[track_caller]
fn round_trip(make: fn(&str) -> Scratch, setup: &str, flags: &[&str], command: &str) {
    let (plain, scratch) = (make(setup), make(setup));
    let before = scratch.snapshot();
    let (expected, done) =
        (plain.bash(command), scratch.guard(&[&["exec", "--yes"], flags, &[command]].concat()));
    assert_eq!((done.code, &done.stdout), (expected.code, &expected.stdout), "{command}: {}", done.stderr);
    assert!(!done.stderr.contains("not captured"), "{command}: {}", done.stderr);
    let after = scratch.snapshot();
    assert_ne!(after, before, "{command} changed nothing");
    after.clone().without_times().assert_is(&plain.snapshot().without_times());
    for (verb, wanted) in [("rollback", &before), ("redo", &after), ("rollback", &before)] {
        eprintln!("{verb} of {command}");
        let undone = scratch.snapshot();
        scratch.guard(&[verb, "--yes"]).ok();
        scratch.snapshot().assert_is(wanted);
        if verb == "rollback" {
            scratch.snapshot().assert_times(&undone, wanted);
        }
    }
}
