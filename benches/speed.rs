//! Times guard and plain `bash -c` alternately on the same work, and prints median ratios.
//!
//! `cargo bench --bench speed` runs the groups `start`, `build`, `tree`, `files`,  `big`, `scale`
//! and `history`; name some after `--` to run only those. `real` builds this crate's dependencies and installs
//! from npm, and runs only when named.
//!
//! trash-cli and rip2 are measured too if `trash-put` and `rip` are on PATH.

#[path = "common/figures.rs"]
mod figures;
#[path = "common/history.rs"]
mod history;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use figures::{heading, report};

const GUARD: &str = env!("CARGO_BIN_EXE_guard");
const FILES: usize = 20_000;
const RMTREE: &str = "python3 -c 'import shutil; shutil.rmtree(\"tree\")'";

type Group = fn(&Bench);

struct Bench {
    root: PathBuf,
    workspace: PathBuf,
}

fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let groups: [(&str, Group); 8] = [
        ("start", start),
        ("build", build),
        ("tree", tree),
        ("files", files),
        ("big", big),
        ("scale", scale),
        ("history", history),
        ("real", real),
    ];
    heading("median");
    for (name, group) in groups {
        if named.iter().any(|wanted| wanted == name) || (named.is_empty() && name != "real") {
            let scratch = tempfile::tempdir().unwrap();
            let root = scratch.path().canonicalize().unwrap();
            let bench = Bench { workspace: root.join("home/work"), root };
            fs::create_dir_all(&bench.workspace).unwrap();
            group(&bench);
        }
    }
}

fn start(bench: &Bench) {
    bench.make_tree(FILES);
    bench.compare("true", 500, "true", || {});
    let event = r#"{"cwd": ".", "tool_name": "Bash", "tool_input": {"command": "git status && cargo test 2>&1 | tail -20"}}"#;
    fs::write(bench.root.join("event"), event).unwrap();
    let hook =
        || timed(bench.guard(&["hook", "claude"]).stdin(fs::File::open(bench.root.join("event")).unwrap()));
    report("guard hook, against bash -c true", (0..500).map(|_| (timed(&mut bench.bash("true")), hook())));
}

fn build(bench: &Bench) {
    bench.make_tree(FILES);
    let function = |n| format!("int f{n}(int x) {{ int s = 0; while (x--) s += x * x % {n}; return s; }}\n");
    fs::write(bench.workspace.join("a.c"), (2..200).map(function).collect::<String>()).unwrap();
    bench.compare("gcc, then grep -r", 15, "gcc -O2 -c a.c && ! grep -r needle tree", || {});
}

fn tree(bench: &Bench) {
    let rounds: Vec<[f64; 3]> = (0..7)
        .map(|_| {
            bench.make_tree(FILES);
            let [removal, rollback] = [&["exec", "--yes", "rm -rf tree"][..], &["rollback", "--yes"]]
                .map(|args| timed(&mut bench.guard(args)));
            [timed(&mut bench.bash("rm -rf tree")), removal, rollback]
        })
        .collect();
    report("rm -rf of the tree", rounds.iter().map(|round| (round[0], round[1])));
    report("its rollback, against bash's rm -rf", rounds.iter().map(|round| (round[0], round[2])));
    bench.make_tree(FILES);
    for (tool, delete, restore) in [
        ("trash-put", "trash-put tree", "echo 0 | trash-restore"),
        ("rip", "rip --graveyard ~/graveyard tree", "rip --graveyard ~/graveyard -u"),
    ] {
        if !bench.bash(&format!("command -v {tool}")).status().unwrap().success() {
            println!("{tool} is not on PATH");
            continue;
        }
        let theirs: Vec<[f64; 2]> =
            rounds.iter().map(|_| [delete, restore].map(|it| timed(&mut bench.bash(it)))).collect();
        for (step, name) in ["delete", "restore"].into_iter().enumerate() {
            report(
                &format!("{tool}: {name}, against bash's rm -rf"),
                rounds.iter().zip(&theirs).map(|(ours, it)| (ours[0], it[step])),
            );
        }
    }
}

/// Times programs that make or delete files one by one.
fn files(bench: &Bench) {
    bench.make_tree(FILES);
    let commit = "git add tree && git -c user.name=a -c user.email=a@example.com commit -qm tree";
    timed(
        &mut bench
            .bash(&format!("tar cf ~/tree.tar tree && git init -q && git config gc.auto 0 && {commit}")),
    );
    bench.compare("cp -r of the tree", 11, "cp -r tree copy", || bench.set_aside("copy"));
    bench.compare("tar x of the tree", 7, "tar xf ~/tree.tar", || bench.set_aside("tree"));
    bench.compare("git checkout of the tree", 7, "git checkout -q -- tree", || bench.set_aside("tree"));
    bench.compare("shutil.rmtree of the tree", 7, RMTREE, || bench.make_tree(FILES));
    bench.compare("python3 -m venv", 5, "python3 -m venv .venv", || bench.set_aside(".venv"));
}

fn big(bench: &Bench) {
    bench.compare("echo x > big, on 300 MB", 7, "echo x > big", || {
        let mut file = fs::File::create(bench.workspace.join("big")).unwrap();
        (0..300).for_each(|_| file.write_all(&[7; 1 << 20]).unwrap());
        file.sync_all().unwrap();
    });
}

fn scale(bench: &Bench) {
    // `cp -r` comes last, since it leaves the large tree behind.
    for (name, work) in [("rmtree", RMTREE), ("cp -r", "cp -r tree copy")] {
        let [small, large] = [FILES, 10 * FILES].map(|files| {
            let prepare = || {
                bench.set_aside("copy");
                bench.make_tree(files);
            };
            let times = bench.alternate(3, work, prepare);
            prepare();
            (times, bench.peak_memory(work))
        });
        let rounds = || small.0.iter().zip(&large.0);
        report(&format!("{name}: 200,000 files against 20,000"), rounds().map(|(few, many)| (few.1, many.1)));
        report("  the same in bash alone", rounds().map(|(few, many)| (few.0, many.0)));
        report("  against bash, on 200,000", large.0.iter().copied());
        let (few, many) = (small.1, large.1);
        println!(
            "{:<52} {few:>8.1} MB {many:>8.1} MB {:>7.3}x",
            "  the supervisor's peak memory",
            many / few
        );
    }
}

fn history(bench: &Bench) {
    let in_store =
        |store: &str, args: &[&str]| timed(bench.guard(args).env("GUARD_HOME", bench.root.join(store)));
    for store in ["short", "long"] {
        (0..10).for_each(|_| _ = in_store(store, &["exec", "true"]));
    }
    history::pad_history(&bench.root.join("long"), 100_000);
    for (name, args) in
        [("true", &["exec", "true"][..]), ("log", &["log", "-n", "10"]), ("rollback", &["rollback", "--yes"])]
    {
        let measure = |store| {
            if name == "rollback" {
                in_store(store, &["exec", "touch new"]);
            }
            in_store(store, args)
        };
        report(
            &format!("{name}: 100,000 operations against 10"),
            (0..50).map(|_| (measure("short"), measure("long"))),
        );
    }
}

fn real(bench: &Bench) {
    let home = std::env::var("HOME").unwrap();
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
    let toolchain =
        format!("CARGO_HOME=${{CARGO_HOME:-{home}/.cargo}} RUSTUP_HOME=${{RUSTUP_HOME:-{home}/.rustup}}");
    let cargo = format!(
        "{toolchain} cargo build -q --offline --manifest-path '{}' --target-dir target -p clap",
        manifest.display()
    );
    bench.compare("cargo build of clap", 5, &cargo, || bench.set_aside("target"));
    fs::write(bench.workspace.join("package.json"), "{}").unwrap();
    timed(&mut bench.bash("npm install --silent express@4 eslint@8 lodash@4"));
    let install = "npm install --silent --offline --no-audit";
    bench.compare("npm install from a warm cache", 9, install, || bench.set_aside("node_modules"));
}

impl Bench {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.workspace).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.env("HOME", self.root.join("home")).env("GUARD_HOME", self.root.join("store"));
        // cargo's library path would slow the start of every program.
        for name in ["LD_LIBRARY_PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
            command.env_remove(name);
        }
        command
    }

    fn bash(&self, script: &str) -> Command {
        let mut command = self.command("/bin/bash");
        command.args(["-c", script]);
        command
    }

    fn guard(&self, args: &[&str]) -> Command {
        let mut command = self.command(GUARD);
        command.args(args);
        command
    }

    fn compare(&self, name: &str, rounds: usize, script: &str, prepare: impl Fn()) {
        report(name, self.alternate(rounds, script, prepare));
    }

    /// Runs `script` with bash and with guard in turn, and returns the seconds that each took in each round.
    fn alternate(&self, rounds: usize, script: &str, prepare: impl Fn()) -> Vec<(f64, f64)> {
        let run = |mut command: Command| {
            self.await_hashing();
            prepare();
            timed(&mut command)
        };
        (0..rounds).map(|_| (run(self.bash(script)), run(self.guard(&["exec", "--yes", script])))).collect()
    }

    /// Waits for guard's background work. guard hashes what a command wrote after the command has returned, which must
    /// not slow the next timed run.
    fn await_hashing(&self) {
        let records = fs::read_dir(self.root.join("store/ops")).into_iter().flatten();
        // An operation's log is locked until its journal is written, which is the last of that work.
        let logs =
            records.map(|it| it.unwrap().path()).filter(|it| it.extension().is_some_and(|it| it == "wal"));
        logs.filter_map(|log| fs::File::open(log).ok()).for_each(|log| log.lock().unwrap());
    }

    /// Returns the peak memory, in MB, of guard's supervisor process, which is the parent of the shell that runs
    /// `script`. A pause first lets the supervisor record the changes.
    fn peak_memory(&self, script: &str) -> f64 {
        let script = format!("{script}; sleep 5; awk '/VmHWM/ {{ print $2 }}' /proc/$PPID/status > ../peak");
        timed(&mut self.guard(&["exec", "--yes", &script]));
        fs::read_to_string(self.root.join("home/peak")).unwrap().trim().parse::<f64>().unwrap() / 1024.0
    }

    /// Moves `name` out of the workspace. It is not deleted, since ext4 is slow to reuse the inodes of files that were
    /// just deleted.
    fn set_aside(&self, name: &str) {
        let _ = fs::rename(self.workspace.join(name), self.root.join(format!("aside-{}", fastrand::u64(..))));
        rustix::fs::sync();
    }

    /// Makes the folder `tree`, with files of 2 KB in folders of 100, and flushes it to the disk.
    fn make_tree(&self, files: usize) {
        for number in 0..files {
            let folder = self.workspace.join(format!("tree/{}", number / 100));
            if number % 100 == 0 {
                fs::create_dir_all(&folder).unwrap();
            }
            let file = folder.join(format!("file-{number}.txt"));
            if !file.exists() {
                fs::write(file, format!("{number:>63}\n").repeat(32)).unwrap();
            }
        }
        rustix::fs::sync();
    }
}

fn timed(command: &mut Command) -> f64 {
    let start = Instant::now();
    let status = command.status().unwrap();
    let seconds = start.elapsed().as_secs_f64();
    assert!(status.success(), "{command:?}: {status}");
    seconds
}
