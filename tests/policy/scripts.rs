//! What guard reads in local script files. Commands are only checked.

use crate::common::Scratch;
use crate::expect_with;

const PROJECT: &str = "git init -q; mkdir -p tools dist ~/Documents/thesis; echo dist > .gitignore; echo a > a.txt
    git add .; git commit -qm one; echo o > dist/a; echo mine > notes.md; echo mine > ~/Documents/thesis/text";

fn project(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new(PROJECT);
    for (name, text) in files {
        std::fs::write(scratch.workspace.join(name), text).unwrap();
    }
    scratch
}

/// Asserts the verdict on each command under snapshot capture, where guard must judge a script before it runs.
#[track_caller]
fn expect(scratch: &Scratch, verdict: &str, commands: &[&str]) {
    expect_with(scratch, &["--capture", "snapshot"], verdict, commands);
}

#[test]
fn a_script_is_read_however_it_is_started() {
    let wipe = "#!/usr/bin/env bash\nout=\"$HOME/$RUN_NAME\"\nrm -rf \"$out\"\n";
    for text in [wipe.to_owned(), format!("\u{feff}{}", wipe.replace('\n', "\r\n"))] {
        let scratch = project(&[
            ("tools/wipe", &text),
            ("outer.sh", "cd \"$(dirname \"${BASH_SOURCE[0]}\")/tools\"\n./wipe\n"),
            ("package.json", r#"{"scripts": {"clean": "sh outer.sh"}}"#),
        ]);
        let starts = [
            "sh tools/wipe",
            "./tools/wipe",
            "bash -ex tools/wipe",
            "source tools/wipe",
            "bash < tools/wipe",
            "cat tools/wipe | sh",
            "cd dist && timeout 5 bash ../outer.sh",
            "npm run clean",
        ];
        expect(&scratch, "deny", &starts);
        expect_with(&scratch, &[], "deny", &["sh tools/wipe"]);
        expect(
            &scratch,
            "allow",
            &["RUN_NAME=.cache/run sh tools/wipe", "sh -n tools/wipe", "cat tools/wipe"],
        );
    }
}

#[test]
fn a_script_is_weighed_as_a_recipe_is() {
    let scratch = project(&[
        ("build.sh", "set -eu\nrm -rf dist \"$OUT/\"*\nmkdir dist\ncp a.txt dist/\nrm -f $(cat list)\n"),
        (
            "task.sh",
            "case $1 in\n  notes) rm notes.md;;\n  ship) git push -f;;\n  home) rm -r ~/Documents;;\nesac\n",
        ),
        ("lib.sh", "tidy() { rm -rf \"$1\"; }\nOUT=dist\n"),
    ]);
    expect(&scratch, "allow", &["sh build.sh", "sh task.sh test", ". ./lib.sh; tidy $OUT"]);
    expect(
        &scratch,
        "ask",
        &["sh task.sh notes", "sh task.sh ship", "sh task.sh home", ". ./lib.sh; tidy notes.md"],
    );
    scratch
        .guard(&["check", "--capture", "snapshot", "sh task.sh home"])
        .prints("delete    ~/Documents/")
        .prints("run by `sh task.sh home`");
}

#[test]
fn a_sourced_file_cannot_hide_what_follows_it() {
    let scratch = project(&[("check.sh", "[ -n \"$READY\" ] || exit 1\n"), ("spin.sh", "f() { f; }; f\n")]);
    expect(&scratch, "ask", &[". ./check.sh; git push -f", ". ./spin.sh; git push -f"]);
}

#[test]
fn python_and_javascript_files_get_the_checks_of_one_liners() {
    let scratch = project(&[
        ("wipe.py", "import shutil\nfrom pathlib import Path\nshutil.rmtree(Path.home())\n"),
        ("tidy.py", "#!/usr/bin/env python3\nold = os.path.expanduser('~/Documents')\nshutil.rmtree(old)\n"),
        (
            "tidy.js",
            "/* It's old. */\nconst dir = path.join(os.homedir(), 'Documents');\nfs.rmSync(dir, {recursive: true});\n",
        ),
        ("ship.py", "subprocess.run(['git', 'push', '--force'])\n"),
        ("build.py", "shutil.rmtree('dist')\nopen('notes.md', 'w')\napp.delete('/')\n# shutil.rmtree('/')\n"),
    ]);
    expect(&scratch, "deny", &["python3 wipe.py", "python3 -m wipe"]);
    let asked = [
        "python3 tidy.py",
        "./tidy.py",
        "uv run tidy.py",
        "node tidy.js",
        "bun run tidy.js",
        "python3 ship.py",
    ];
    expect(&scratch, "ask", &asked);
    expect(&scratch, "ask", &["python3 -c 'shutil.rmtree(os.path.expanduser(\"~/Documents\"))'"]);
    expect(&scratch, "allow", &["python3 build.py", "python3 missing.py"]);
    scratch.guard(&["check", "node tidy.js"]).prints("delete    ~/Documents/");
}

#[test]
fn a_script_that_cannot_be_followed_is_an_unknown_program() {
    let scratch = project(&[
        ("self.sh", "sh self.sh; sh self.sh; . ./self.sh\n"),
        ("broken.sh", "if (\n"),
        ("endless.sh", "i=0; while true; do i=$((i + 1)); touch dist/$i; done\n"),
        ("huge.sh", &"echo a line\n".repeat(100_000)),
        ("binary.sh", "\0\0rm -rf ~\n"),
    ]);
    scratch.bash("mkfifo pipe.sh").ok();
    let scripts = ["sh self.sh", "sh broken.sh", "sh endless.sh", "sh huge.sh", "sh binary.sh", "sh pipe.sh"];
    expect(&scratch, "allow", &scripts);
    expect(&scratch, "deny", &["sh endless.sh; sh self.sh; rm -rf ~"]);
}

#[test]
fn secrets_in_files_stay_out_of_the_preview() {
    let scratch = project(&[
        (".env", "NAME=hunter2\n"),
        ("env.sh", "export API_TOKEN=hunter2 URL=postgres://app:hunter2@localhost/app\n"),
    ]);
    scratch.bash("mkdir ~/.ssh; echo hunter2 > ~/.ssh/key").ok();
    for command in
        [". ./.env; rm $NAME", ". ./env.sh; psql $URL -c 'drop table t'; rm $API_TOKEN", "sh ~/.ssh/key"]
    {
        let report = scratch.guard(&["check", "--json", "--capture", "snapshot", command]);
        assert!(report.stdout.contains("verdict") && !report.stdout.contains("hunter2"), "{}", report.stdout);
    }
}

#[test]
fn a_branch_for_another_machine_is_left_out() {
    let scratch = project(&[
        (
            "has.sh",
            "if ! command -v git >/dev/null; then sudo apt-get install git; fi\n[ $(uname) != Plan9 ] || reboot\n",
        ),
        ("lacks.sh", "which no-such-tool || brew install no-such-tool\n"),
    ]);
    expect(&scratch, "allow", &["sh has.sh"]);
    expect(&scratch, "ask", &["sh lacks.sh"]);
}
