//! Times guard's snapshots against those of a shadow git repository, which is how other tools save a project. Prints
//! median ratios.
//!
//! `cargo bench --bench snapshot` runs the groups `first`, `calls`, `scale` and `space`; name some after
//! `--` to run only those. With `TREE=FOLDER` it also runs `real`, on a copy of that source tree. It needs git, tar
//! and python3.

#[path = "common/figures.rs"]
mod figures;
#[path = "common/project.rs"]
mod project;

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use figures::{heading, report};
use project::{Bench, GUARD};
use rustix::fs::{AtFlags, statat};
use serde_json::json;

const FILES: usize = 20_000;

type Group = fn(&Bench);

fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let groups: [(&str, Group); 4] = [("first", first), ("calls", calls), ("scale", scale), ("space", space)];
    heading("median");
    if let Some(tree) = std::env::var_os("TREE") {
        let scratch = tempfile::tempdir().unwrap();
        real(Bench::new(&scratch), &tree);
    }
    for (name, group) in groups {
        if named.is_empty() || named.iter().any(|wanted| wanted == name) {
            let scratch = tempfile::tempdir().unwrap();
            let bench = Bench::new(&scratch);
            bench.make_tree(FILES);
            group(&bench);
        }
    }
}

/// One prompt of an agent: three commands that only read, four edits, and three commands that may do anything.
const PROMPT: [&str; 10] =
    ["ls", "edit", "grep -c x note", "edit", "./tool", "edit", "head note", "./tool", "edit", "./tool"];

fn real(mut bench: Bench, tree: &OsStr) {
    bench.output(bench.command("cp").arg("-r").arg(tree).arg("tree"));
    bench.output(bench.command("cp").args(["-r", ".", "../twin"]));
    bench.start_afresh();
    let git = bench.git(&["add", "-Af"]) + bench.git(&["write-tree"]);
    report("a real tree: first snapshot, against git's", [(git, bench.call(|| {}))]);
    let stored = bench.megabytes("store");
    report_space("  its space", bench.megabytes("shadow"), stored);

    let note = bench.workspace.join("note");
    let step = |what: &str| {
        let (tool, input) = if what == "edit" {
            ("Edit", json!({"file_path": note}))
        } else {
            ("Bash", json!({"command": what}))
        };
        let before = bench.hook_for("PreToolUse", tool, &input);
        if matches!(what, "edit" | "./tool") {
            fs::write(&note, fastrand::u64(..).to_string()).unwrap();
        }
        before + bench.hook_for("PostToolUse", tool, &input)
    };
    let prompt = |_| {
        let guard =
            bench.hook("UserPromptSubmit") + PROMPT.into_iter().map(step).sum::<f64>() + bench.hook("Stop");
        (PROMPT.iter().map(|_| bench.shadow_snapshot()).sum(), guard)
    };
    report("  a prompt's hooks, against git after each call", (0..3).map(prompt));
    let before = bench.megabytes("store");
    bench.workspace.set_file_name("twin");
    bench.call(|| {});
    report_space("  a second copy's space, against the first's", stored, bench.megabytes("store") - before);
}

fn report_space(name: &str, baseline: f64, measured: f64) {
    println!("{name:<52} {baseline:>8.1} MB {measured:>8.1} MB {:>7.3}x", measured / baseline);
}

fn first(bench: &Bench) {
    let round = |_| {
        bench.start_afresh();
        let git = bench.shadow_snapshot();
        rustix::fs::sync();
        (git, bench.hook("PreToolUse"))
    };
    report("first snapshot, against git's", (0..5).map(round));
}

fn calls(bench: &Bench) {
    bench.start_afresh();
    bench.shadow_snapshot();
    bench.hook("UserPromptSubmit");
    bench.call(|| {});
    rustix::fs::sync();
    let idle = (0..40).map(|_| (bench.shadow_snapshot(), bench.call(|| {})));
    report("both hooks, no change, against one git snapshot", idle);
    let editing = (0..40).map(|round| {
        let guard = bench.call(|| bench.change_a_line(round));
        (bench.shadow_snapshot(), guard)
    });
    report("both hooks, one file, against one git snapshot", editing);
    let by_tool = (0..40).map(|round| {
        let input = json!({"file_path": bench.file(round)});
        let before = bench.hook_for("PreToolUse", "Edit", &input);
        bench.change_a_line(round);
        let guard = before + bench.hook_for("PostToolUse", "Edit", &input);
        (bench.shadow_snapshot(), guard)
    });
    report("  the same for an edit tool", by_tool);
    let least = (0..40).map(|_| (bench.shadow_snapshot(), bench.stat_all() + bench.stat_all()));
    report("nothing but two stats of each file, on all cores", least);
}

fn scale(bench: &Bench) {
    let [few, many] = [FILES, 10 * FILES].map(|files| {
        bench.make_tree(files);
        let round = |round| {
            bench.start_afresh();
            let [first, idle] = [(); 2].map(|()| bench.call(|| {}));
            [first, bench.archive(), idle, bench.call(|| bench.change_a_line(round))]
        };
        let times: Vec<[f64; 4]> = (0..3).map(round).collect();
        bench.start_afresh();
        (times, ["true", "echo x >> tree/0/file-0.txt"].map(|command| bench.peak_memory(command)))
    });
    for (step, name) in ["first call", "  tar c alone", "no change", "one file"].into_iter().enumerate() {
        let pairs = few.0.iter().zip(&many.0).map(|(few, many)| (few[step], many[step]));
        report(&format!("{name}: 200,000 files against 20,000"), pairs);
    }
    for (step, name) in ["  peak memory, first call", "  peak memory, one file"].into_iter().enumerate() {
        report_space(name, few.1[step], many.1[step]);
    }
}

fn space(bench: &Bench) {
    let turn = |round| {
        bench.hook("UserPromptSubmit");
        bench.call(|| bench.change_a_line(round));
        bench.hook("Stop");
        bench.megabytes("store") * 1024.0
    };
    let sizes: Vec<f64> = (0..=20).map(turn).collect();
    let added = (sizes[20] - sizes[0]) / 20.0;
    println!("{:<52} {:>11} {added:>8.1} KB", "a turn that changes one line adds, on average", "");
}

impl Bench {
    /// Returns the seconds that `tar` takes on the tree. `tar` reads and writes as much as a first snapshot does, so
    /// its time shows how the machine itself scales.
    fn archive(&self) -> f64 {
        let archive = self.root.join(format!("archive-{}", fastrand::u64(..)));
        self.timed(self.command("tar").arg("cf").arg(archive).arg("tree")).0
    }

    /// Returns the seconds that it takes to `stat` every file on all cores. No hook can scan the tree faster, since
    /// this function starts no process and lists no folder.
    fn stat_all(&self) -> f64 {
        let (start, next) = (Instant::now(), AtomicUsize::new(0));
        let folders =
            || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|it| *it < FILES / 100);
        let share = || {
            for folder in folders() {
                let handle = fs::File::open(self.workspace.join(format!("tree/{folder}"))).unwrap();
                for number in folder * 100..(folder + 1) * 100 {
                    statat(&handle, format!("file-{number}.txt"), AtFlags::SYMLINK_NOFOLLOW).unwrap();
                }
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread::available_parallelism().unwrap().get() {
                scope.spawn(share);
            }
            share();
        });
        start.elapsed().as_secs_f64()
    }

    fn file(&self, number: usize) -> PathBuf {
        self.workspace.join(format!("tree/{}/file-{number}.txt", number / 100))
    }

    fn change_a_line(&self, round: usize) {
        let file = self.file(round);
        let text = fs::read_to_string(&file).unwrap();
        fs::write(file, format!("{:>63}\n{}", fastrand::u64(..), &text[64..])).unwrap();
    }

    /// Returns the peak memory, in MB, of the largest of guard's processes while guard runs `command`.
    fn peak_memory(&self, command: &str) -> f64 {
        let measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)";
        let mut python = self.command("python3");
        python.args(["-c", measure, GUARD, "exec", "--yes", "--capture", "snapshot", command]);
        let unit = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
        self.output(&mut python).trim().parse::<f64>().unwrap() / f64::from(unit)
    }

    /// Makes distinct files of 4 KB, in folders of 100. Their mtimes are old enough that git does not read them again.
    fn make_tree(&self, files: usize) {
        for number in 0..files {
            let file = self.file(number);
            if number % 100 == 0 {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
            }
            let lines: String = (0..64).map(|line| format!("{:>63}\n", number * 64 + line)).collect();
            fs::write(file, lines).unwrap();
        }
        rustix::fs::sync();
        thread::sleep(Duration::from_secs(1));
    }
}
