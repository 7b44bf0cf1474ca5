//! Measures the time, space and memory that a database of 200 MB costs after `guard db add`, both for a command that
//! writes nothing to it and for saving a change.
//!
//! `cargo bench --bench databases`. It needs the programs that `.ci/databases` installs.

#[path = "common/figures.rs"]
mod figures;
#[path = "../tests/databases/real_servers/servers.rs"]
#[allow(dead_code, reason = "the benchmark uses a part of the tests' harness")]
mod servers;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use figures::{heading, report};
use servers::{Engine, Server};

const GUARD: &str = env!("CARGO_BIN_EXE_guard");
const ROUNDS: u32 = 9;
/// Each row takes about 200 bytes in a dump.
const ROWS: u32 = 1_000_000;

/// A script that sends the hook events before and after a command that, as far as guard knows, may write anything.
const CALL: &str = r#"for event in PreToolUse PostToolUse; do
    printf '{"session_id":"s","cwd":"%s","hook_event_name":"%s","tool_name":"Bash","tool_use_id":"%s","tool_input":{"command":"./task"}}' \
      "$PWD" $event $$ | "$GUARD" hook claude
  done"#;

fn main() {
    for engine in [Engine::Postgres, Engine::MariaDb] {
        measure(&Server::start(engine));
    }
}

fn measure(server: &Server) {
    let scratch = tempfile::tempdir().unwrap();
    let [plain, added] = ["plain", "added"].map(|name| scratch.path().join(name));
    [&plain, &added].iter().for_each(|root| std::fs::create_dir_all(root.join("work")).unwrap());
    let sql = |statements: &str| run(&added, &format!("echo \"{statements}\" | {}", server.client()));
    let add_rows = |first: u32, last: u32| {
        let (numbers, analyze) = match server.engine {
            Engine::Postgres => (format!("generate_series({first}, {last}) seq"), "vacuum analyze big"),
            Engine::MariaDb => (format!("seq_{first}_to_{last}"), "analyze table big"),
        };
        let body = "concat(md5(concat(seq)), md5(concat(-seq)), repeat(' some words', 11), ' and the end')";
        sql(&format!("insert into big select seq, {body} from {numbers}; {analyze}"));
    };
    let save = "\"$GUARD\" checkpoint --force latest";
    let peak_memory = || {
        let watch = "while grep VmHWM /proc/$!/status 2> /dev/null; do sleep 0.01; done | tail -1";
        let line = run(&added, &format!("{save} & {watch}"));
        line.split_whitespace().nth(1).unwrap().parse::<u32>().unwrap() / 1024
    };
    sql("create table big (id int primary key, body text)");
    run(&added, &format!("\"$GUARD\" db add '{}'", server.url()));
    add_rows(1, ROWS / 4);
    let small_peak = peak_memory();
    add_rows(ROWS / 4 + 1, ROWS);
    let full_peak = peak_memory();
    heading(&format!("{:?}, medians", server.engine));

    report(
        "a call that writes nothing, against no database",
        (0..5 * ROUNDS).map(|_| (timed(&plain, CALL), timed(&added, CALL))),
    );
    let (size, dump) = (stored_bytes(&added), format!("{} > /dev/null", server.dump_tool()));
    let pairs = (1..=ROUNDS).map(|round| {
        sql(&format!("update big set body = 'changed' where id = {}", round * ROWS / ROUNDS));
        (timed(&plain, &dump), timed(&added, save))
    });
    report("saving after a change, against the dump tool", pairs);
    let added_by_each = (stored_bytes(&added) - size) / u64::from(ROUNDS);
    println!("a one-row change adds {} KB to the store", added_by_each / 1024);
    println!(
        "guard's peak memory while it saves 50 MB is {small_peak} MB, and for 200 MB it is {full_peak} MB"
    );
}

fn stored_bytes(root: &Path) -> u64 {
    let files = walkdir::WalkDir::new(root.join("store")).into_iter().flatten();
    files.filter_map(|entry| entry.metadata().ok()).map(|info| info.len()).sum()
}

fn run(root: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(root.join("work")).stdin(Stdio::null());
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GUARD", GUARD);
    let output = command.env("HOME", root).env("GUARD_HOME", root.join("store")).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

fn timed(root: &Path, script: &str) -> f64 {
    let start = Instant::now();
    run(root, script);
    start.elapsed().as_secs_f64()
}
