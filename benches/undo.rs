//! Times the rollback of a long session against `cp -r` of the files that the session changed. Prints median ratios.
//!
//! `cargo bench --bench undo`. In each session, 1,000 commands change 10 files each.

#[path = "common/figures.rs"]
mod figures;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use figures::{heading, report};

const GUARD: &str = env!("CARGO_BIN_EXE_guard");
const OPERATIONS: usize = 1000;
const FILES_EACH: usize = 10;
const ROUNDS: usize = 5;

/// The three kinds of command in a session. Each changes every file in the folder `$0`.
const OVERWRITES: &str = "for file in $0/*; do echo new > $file; done";
const REPLACES: &str = "sed -i s/^/new/ $0/*";
const DELETES: &str = "rm $0/*";

/// The name of each session, and the kinds of command that it cycles through.
const SESSIONS: [(&str, &[&str]); 4] = [
    ("a third each of the following", &[DELETES, REPLACES, OVERWRITES]),
    ("files deleted", &[DELETES]),
    ("files replaced, as by sed -i", &[REPLACES]),
    ("files overwritten", &[OVERWRITES]),
];

fn main() {
    heading("median, against cp -r");
    // The scratch folders are deleted only at the end, since ext4 is slow to reuse the inodes of files that were just
    // deleted.
    let scratch = tempfile::tempdir().unwrap();
    for (number, (name, commands)) in SESSIONS.into_iter().enumerate() {
        let root = |round: usize| scratch.path().join(format!("{number}-{round}"));
        report(name, (0..ROUNDS).map(|round| measure(&root(round), commands)));
    }
    let rounds = (0..ROUNDS).map(|round| measure_deletions(&scratch.path().join(format!("one-{round}"))));
    report("one command's deletions, against a loop of renames", rounds);
}

fn make_files(root: &Path) -> Vec<PathBuf> {
    let make = |number: usize| {
        let folder = root.join(format!("work/tree/{}", number / FILES_EACH));
        fs::create_dir_all(&folder).unwrap();
        let file = folder.join(format!("file-{number}.txt"));
        fs::write(&file, format!("{number:>63}\n").repeat(32)).unwrap();
        file
    };
    (0..OPERATIONS * FILES_EACH).map(make).collect()
}

/// Returns two times in seconds: that of a plain loop which renames the files back from one folder, and that of undoing
/// a command which deleted them one by one.
fn measure_deletions(root: &Path) -> (f64, f64) {
    let files = make_files(root);
    fs::create_dir(root.join("aside")).unwrap();
    let aside = |number: usize| root.join(format!("aside/{number}"));
    files.iter().enumerate().for_each(|(number, file)| fs::rename(file, aside(number)).unwrap());
    rustix::fs::sync();
    let start = Instant::now();
    files.iter().enumerate().for_each(|(number, file)| fs::rename(aside(number), file).unwrap());
    let renames = start.elapsed().as_secs_f64();

    timed(root, &[GUARD, "exec", "--yes", "find tree -type f -delete"]);
    timed(root, &[GUARD, "verify"]);
    let rollback = timed(root, &[GUARD, "rollback", "--yes"]);
    assert!(files.iter().all(|file| file.exists()));
    (renames, rollback)
}

/// Returns two times in seconds: that of `cp -r` on the files, and that of rolling back a session of `commands`.
fn measure(root: &Path, commands: &[&str]) -> (f64, f64) {
    make_files(root);
    let copy = timed(root, &["cp", "-r", "tree", "../copy"]);
    let agent = r#"for folder in tree/*; do bash -c "${@:n++ % $# + 1:1}" $folder; done; true"#;
    timed(root, &[&[GUARD, "run", "--", "bash", "-c", agent, "agent"], commands].concat());
    let rollback = timed(root, &[GUARD, "rollback", "--session", "last", "--yes"]);
    timed(root, &["diff", "-r", "tree", "../copy"]);
    (copy, rollback)
}

fn timed(root: &Path, words: &[&str]) -> f64 {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(root.join("work")).stdin(Stdio::null());
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", root).env("GUARD_HOME", root.join("store"));
    rustix::fs::sync();
    let start = Instant::now();
    let output = command.output().unwrap();
    assert!(output.status.success(), "{words:?}: {output:?}");
    start.elapsed().as_secs_f64()
}
