//! What an added database of 200 MB costs: a call that writes nothing, saving a change, space and memory.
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
const ROUNDS: usize = 7;

/// Both hooks of a call that may write anything.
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
    let sql = |statements: &str| timed(&added, &format!("echo \"{statements}\" | {}", server.client()));
    let numbers = match server.engine {
        Engine::Postgres => "generate_series(1, 1000000) seq",
        Engine::MariaDb => "seq_1_to_1000000",
    };
    sql(&format!(
        "create table big (id int primary key, body text); insert into big select seq, \
         concat(md5(concat(seq)), md5(concat(-seq)), repeat(' some words', 11), ' and the end') from {numbers}; analyze {} big",
        if server.engine == Engine::MariaDb { "table" } else { "" }
    ));
    timed(&added, &format!("\"$GUARD\" db add '{}'", server.url()));
    heading(&format!("{:?}, medians", server.engine));

    report(
        "a call that writes nothing, against no database",
        (0..5 * ROUNDS).map(|_| (timed(&plain, CALL), timed(&added, CALL))),
    );
    let (size, mut round) = (stored_bytes(&added), 0);
    let mut change = || {
        round += 1;
        sql(&format!("update big set body = 'changed' where id = {}", round * 100_000));
    };
    let dump = format!("{} > /dev/null", server.dump_tool());
    let save = "\"$GUARD\" checkpoint --force latest";
    let pairs = (0..ROUNDS).map(|_| {
        change();
        (timed(&plain, &dump), timed(&added, save))
    });
    report("saving after a change, against the dump tool", pairs);
    println!(
        "a one-row change adds {} KB to the store",
        (stored_bytes(&added) - size) / ROUNDS as u64 / 1024
    );
    change();
    let peak =
        format!("{save} & while grep VmHWM /proc/$!/status 2> /dev/null; do sleep 0.01; done | tail -1");
    print!("guard's memory while it saves: {}", run(&added, &peak));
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
