//! Times the commands that read and undo history, through the command line, MCP and Python.
//!
//! `cargo bench --bench history` first simulates 2,000 prompts in a project of 1,000 files. With `TREE=FOLDER` it
//! simulates 20 prompts in a copy of that source tree. Each time is compared with one snapshot in a shadow git
//! repository, which is what other tools spend after every tool call. It needs git and python3.

#[path = "common/figures.rs"]
mod figures;
#[path = "common/project.rs"]
mod project;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use figures::{heading, report};
use project::{Bench, GUARD};
use serde_json::{Value, json};

const FILES: usize = 1000;
const ROUNDS: usize = 3;

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let (bench, tree) = (Bench::new(&scratch), std::env::var_os("TREE"));
    if let Some(tree) = &tree {
        bench.output(bench.command("cp").arg("-r").arg(tree).arg("tree"));
    }
    (0..FILES).for_each(|number| write(&bench, number, 0));
    bench.start_afresh();
    bench.git(&["add", "-Af"]);
    let prompts: Vec<f64> =
        (1..=if tree.is_some() { 20 } else { 2000 }).map(|number| prompt(&bench, number)).collect();
    rustix::fs::sync();

    heading("median, against one git snapshot");
    let measure = |name: &str, work: &dyn Fn() -> f64| {
        report(name, (0..ROUNDS).map(|_| (bench.shadow_snapshot(), work())))
    };
    let guard = |command: &str| bench.timed(bench.command(GUARD).args(command.split(' '))).0;
    // A redo follows each undo, so that every round does the same work.
    let redone = |seconds: f64| {
        guard("redo --yes");
        seconds
    };
    report(
        "the last prompts' hooks, against the first's",
        prompts[1..10].iter().copied().zip(prompts.iter().copied().rev()),
    );
    for command in [
        "log",
        "log notes/0",
        "status",
        "diff",
        "blame notes/0",
        "review",
        "trash list",
        "checkpoint --force bench",
        "gc",
        "verify",
    ] {
        measure(&format!("guard {command}"), &|| guard(command));
    }
    measure("guard undo", &|| redone(guard("undo --yes")));
    measure("MCP log", &|| mcp(&bench, "log", json!({})));
    measure("MCP checkpoint", &|| mcp(&bench, "checkpoint", json!({"name": fastrand::u64(..).to_string()})));
    measure("MCP undo", &|| redone(mcp(&bench, "undo", json!({}))));
    measure("Python undo", &|| redone(python_undo(&bench)));
}

fn write(bench: &Bench, number: usize, version: usize) {
    let text: String =
        (0..64).map(|line| format!("{:>63}\n", if line == version % 64 { version } else { line })).collect();
    fs::create_dir_all(bench.workspace.join("notes")).unwrap();
    fs::write(bench.workspace.join(format!("notes/{number}")), format!("{number}\n{text}")).unwrap();
}

/// Plays a prompt with one edit and one command, and returns the seconds that its hooks took. Every tenth prompt
/// edits the first file.
fn prompt(bench: &Bench, number: usize) -> f64 {
    let edited = number % 10;
    let input = json!({"file_path": bench.workspace.join(format!("notes/{edited}"))});
    let before = bench.hook("UserPromptSubmit") + bench.hook_for("PreToolUse", "Edit", &input);
    write(bench, edited, number);
    let after = bench.hook_for("PostToolUse", "Edit", &input);
    before + after + bench.call(|| write(bench, 10 + number % (FILES - 10), number)) + bench.hook("Stop")
}

/// Returns the seconds that a running `guard mcp` takes to answer one call of `tool`.
fn mcp(bench: &Bench, tool: &str, arguments: Value) -> f64 {
    let mut command = bench.command(GUARD);
    let mut server =
        command.args(["mcp", "--yes"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut answers) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut send = |message: Value| writeln!(input, "{message}").unwrap();
    let client = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    send(json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}));
    answers.next();
    send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let start = Instant::now();
    send(
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
    );
    let answer: Value = serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(answer["result"]["isError"], false, "{answer}");
    drop(input);
    server.wait().unwrap();
    seconds
}

fn python_undo(bench: &Bench) -> f64 {
    let program = "import sys, time, guard_undo
guard, start = guard_undo.Guard('.', binary=sys.argv[1]), time.perf_counter()
assert guard.undo().complete
print(time.perf_counter() - start)";
    let mut python = bench.command("python3");
    python
        .args(["-B", "-c", program, GUARD])
        .env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/python"));
    bench.output(&mut python).trim().parse().unwrap()
}
