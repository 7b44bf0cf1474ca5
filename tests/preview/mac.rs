//! What differs on a Mac: zsh, BSD's tools, and a disk that ignores case.

use crate::common::Scratch;
use crate::{check_all, list};

/// Returns the predicted changes, each as `kind path`, with paths relative to `root`.
fn changes(report: &serde_json::Value, root: &std::path::Path) -> String {
    let describe = |change: &serde_json::Value| {
        let path = std::path::Path::new(change["path"].as_str().unwrap()).strip_prefix(root).unwrap();
        format!("{} {}", change["kind"].as_str().unwrap(), path.display())
    };
    list(&report["changes"]).iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn assert_changes(scratch: &Scratch, cases: &[(&str, &str)]) {
    let reports = check_all(scratch, &cases.iter().map(|(command, _)| command).collect::<Vec<_>>());
    for ((command, wanted), report) in cases.iter().zip(reports) {
        assert_eq!(changes(&report, &scratch.workspace), *wanted, "{command}");
    }
}

const LOGS: &str = "mkdir -p x/y .hidden; touch top.log x/1.log x/y/2.log .hidden/3.log; ln -s .hidden link";

#[test]
fn zsh_recurses_at_two_stars_and_may_stop_at_a_glob_with_no_match() {
    assert_changes(
        &Scratch::new(LOGS),
        &[
            ("zsh -c 'rm **/*.log'", "delete top.log, delete x/1.log, delete x/y/2.log"),
            ("zsh -c 'rm x/**'", "delete x/1.log"),
            ("zsh -c 'rm ***/3.log'", "delete .hidden/3.log"),
            ("zsh -c 'setopt GLOB_DOTS; rm **/3.log'", "delete .hidden/3.log"),
            ("bash -c 'rm **/1.log **/2.log'", "delete x/1.log"),
            ("bash -c 'rm -f *.none || rm top.log'", ""),
            ("zsh -c 'rm -f *.none || rm top.log'", "delete top.log"),
        ],
    );
}

#[test]
#[ignore = "needs zsh"]
fn real_zsh_matches_what_is_predicted() {
    let scratch = Scratch::new(LOGS);
    for glob in ["**/*.log", "x/**/*.log", "***/*.log", "**", "x/**/", "**/y/*"] {
        let report = &check_all(&scratch, &[format!("zsh -c 'rm {glob}'")])[0];
        let predicted = crate::strings(&report["actions"][0]["argv"])[1..].join(" ");
        assert_eq!(
            predicted,
            scratch.bash(&format!("LC_ALL=C zsh -fc 'echo {glob}'")).ok().stdout.trim(),
            "{glob}"
        );
    }
}

#[test]
fn bsd_tools_read_their_arguments_in_their_own_way() {
    assert_changes(
        &Scratch::new("mkdir src dst; touch src/f dst/f a"),
        &[
            ("export OSTYPE=darwin24; cp -R src/ dst", "modify dst/f"),
            ("export OSTYPE=darwin24; cp -R src dst", "create dst/src"),
            ("export OSTYPE=darwin24 PATH=/opt/gnubin; cp -R src/ dst", "create dst/src"),
            ("export OSTYPE=darwin24; sed -i .bak s/a/b/ a", "modify a, create a.bak"),
            ("export OSTYPE=darwin24; sed -i s/a/b/ a", "modify a"),
            ("sed -i '' s/a/b/ a", "modify a"),
            ("sed -i '' -e s/a/b/ a", "modify a"),
        ],
    );
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, exfatprogs and exfat-fuse"]
fn on_a_disk_that_ignores_case_other_spellings_are_the_same_file() {
    let scratch = Scratch::new(
        "truncate -s 16M img; mkdir m; mkfs.exfat img; loop=$(losetup -f --show img); mount.exfat-fuse $loop m
        losetup -d $loop; cd m; mkdir -p a b all me/.ssh; touch a/Notes.txt b/notes.txt me/.ssh/config",
    );
    let check = |command: &str| scratch.bash(&format!("cd m; HOME=$PWD/me guard check --json '{command}'"));
    let commands = [
        "mv a/Notes.txt all/; mv b/notes.txt all/",
        "rm A/NOTES.TXT",
        "mv b/notes.txt b/NOTES.txt",
        "rm -rf ME",
        "echo x >> ~/.SSH/config",
        "echo x > ~/.BASHRC",
        "cat ~/.SSH/ID_RSA",
    ];
    let done = commands.map(check);
    scratch.bash("umount m").ok();
    let [collides, deletes, respells, rest @ ..] = done.map(|done| done.json());
    let root = scratch.workspace.join("m");
    assert_eq!(changes(&collides, &root), "delete a/Notes.txt, move all/Notes.txt");
    assert_eq!(changes(&deletes, &root), "delete a/Notes.txt");
    assert_eq!(changes(&respells, &root), "move b/NOTES.txt");
    let rules = rest.map(|report| report["reasons"][0]["rule"].clone());
    assert_eq!(rules, ["catastrophe.delete", "files.protected", "files.protected", "secrets.read"]);
}
