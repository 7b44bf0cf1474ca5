//! Times `guard scan`, `apply` and `rollback` against plain system calls, on 100,000 sparse files of 50 GB.
//!
//! Run it with `cargo bench --bench reorganize`. The files go in the temp folder and take about 400 MB.
//! guard is timed as a whole process, and the plain loops inside this one.

#[path = "common/figures.rs"]
mod figures;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use figures::medians;

const FILES: usize = 100_000;
const FOLDERS: usize = 100;
const FILE_BYTES: u64 = (50 << 30) / FILES as u64;
const MOVES: usize = 10_000;
const ROUNDS: usize = 7;

const PROSE: &[u8] = b"Minutes of the meeting: we agreed to sort the downloads folder at last.\n";
/// The extension and the first bytes of each kind of file.
const KINDS: [(&str, &[u8]); 5] = [
    ("jpg", b"\xff\xd8\xff\xe0\0\x10JFIF\0"),
    ("pdf", b"%PDF-1.7\n"),
    ("zip", b"PK\x03\x04\x14\0\0\0"),
    ("bin", b"\x01\x02\x03\x04"),
    ("txt", PROSE),
];

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    let moves = build(&root);
    let there = || moves.iter().for_each(|(from, to)| fs::rename(from, to).unwrap());
    let back = || moves.iter().rev().for_each(|(from, to)| fs::rename(to, from).unwrap());
    let sources = || moves.iter().map(|(from, _)| inode(from)).collect::<Vec<_>>();
    let inodes = sources();

    let commands = [
        ("scan", &["scan", "Downloads"][..], 2.0),
        ("scan --json", &["scan", "Downloads", "--json"], 2.0),
        ("apply", &["apply", "--yes", "../plan.json"], 3.0),
        ("rollback", &["rollback", "--yes"], 3.0),
    ];
    let mut samples: [Vec<(f64, f64)>; 4] = Default::default();
    for _ in 0..ROUNDS {
        let timed = |index: usize| seconds(|| run(guard(&root).args(commands[index].1)));
        for index in [0, 1] {
            samples[index].push((seconds(|| read_heads(&root.join("home/Downloads"))), timed(index)));
        }
        let (plain_there, plain_back) = (seconds(there), seconds(back));
        samples[2].push((plain_there, timed(2)));
        assert!(moves.iter().map(|(_, to)| inode(to)).eq(inodes.iter().copied()), "apply copied a file");
        samples[3].push((plain_back, timed(3)));
        assert!(sources() == inodes, "rollback copied a file");
    }

    println!(
        "{:<12} {:>9} {:>9} {:>6} {:>8} {:>12}",
        "median", "plain", "guard", "ratio", "at most", "peak memory"
    );
    for ((name, args, limit), pairs) in commands.into_iter().zip(samples) {
        let (plain, guarded, ratio) = medians(&pairs);
        let (plain, guarded) = (plain * 1000.0, guarded * 1000.0);
        let memory = peak_memory(&root, args);
        println!("{name:<12} {plain:>6.0} ms {guarded:>6.0} ms {ratio:>5.2}x {limit:>7.0}x {memory:>12}");
    }
    println!("scan --duplicates peaks at {}", peak_memory(&root, &["scan", "Downloads", "--duplicates"]));
    println!(
        "every moved file kept its inode; the store takes {} KB a round",
        disk_use(&root.join("store")) / 1024 / (ROUNDS as u64 + 1)
    );
}

/// Writes the files and the plan, and returns the plan's moves.
fn build(root: &Path) -> Vec<(PathBuf, PathBuf)> {
    let home = root.join("home");
    let folders = (0..FOLDERS).map(|number| format!("Downloads/batch-{number}"));
    for folder in folders.chain(KINDS.map(|(extension, _)| format!("Organized/{extension}"))) {
        fs::create_dir_all(home.join(folder)).unwrap();
    }
    let (mut moves, mut steps) = (Vec::new(), Vec::new());
    for number in 0..FILES {
        let (extension, head) = KINDS[number % KINDS.len()];
        let from = format!("Downloads/batch-{}/file-{number}.{extension}", number / (FILES / FOLDERS));
        let mut file = File::create(home.join(&from)).unwrap();
        let repeats = if head == PROSE { 20 } else { 1 };
        file.write_all(&[&head.repeat(repeats), number.to_string().as_bytes()].concat()).unwrap();
        file.set_len(FILE_BYTES).unwrap();
        if (number / KINDS.len()).is_multiple_of(FILES / MOVES) {
            let to = format!("Organized/{extension}/file-{number}.{extension}");
            steps.push(serde_json::json!({"action": "move", "path": from, "to": to, "reason": "by type"}));
            moves.push((home.join(from), home.join(to)));
        }
    }
    assert_eq!(moves.len(), MOVES);
    fs::write(root.join("plan.json"), serde_json::to_vec_pretty(&steps).unwrap()).unwrap();
    rustix::fs::sync();
    moves
}

fn read_heads(folder: &Path) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            read_heads(&entry.path());
        } else {
            File::open(entry.path()).unwrap().read_exact(&mut [0; 1024]).unwrap();
        }
    }
}

fn guard(root: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_guard"));
    command.current_dir(root.join("home")).env_clear().stdout(Stdio::null());
    command.env("HOME", root.join("home")).env("GUARD_HOME", root.join("store"));
    command
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Runs guard and returns its peak memory, by polling the kernel's high-water mark until the process ends. Only Linux
/// reports that mark.
fn peak_memory(root: &Path, args: &[&str]) -> String {
    let mut child = guard(root).args(args).stderr(Stdio::null()).spawn().unwrap();
    let mut peak = None;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = peak.max(line.and_then(|line| line.trim_end_matches("kB").trim().parse::<u64>().ok()));
    }
    assert!(child.wait().unwrap().success());
    peak.map_or("unknown".into(), |kilobytes| format!("{} MB", kilobytes.div_ceil(1024)))
}

fn disk_use(folder: &Path) -> u64 {
    walkdir::WalkDir::new(folder)
        .into_iter()
        .map(|entry| entry.unwrap().path().metadata().unwrap().blocks() * 512)
        .sum()
}

fn inode(path: &Path) -> u64 {
    path.metadata().unwrap().ino()
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}
