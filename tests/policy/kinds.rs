//! The policy allows harmless commands that look dangerous, and asks about dangerous ones. Each kind of command is
//! checked across similar tools, in a real repository.

use crate::common::Scratch;

const PROJECT: &str = r"git init -q -b main; mkdir -p src tests docs ~/other ~/Documents ~/.ssh
    printf '%s\n' dist build node_modules .env __pycache__ data target .venv .next coverage '*.egg-info' > .gitignore
    for file in package.json package-lock.json README.md top.txt src/{app,old}.js tests/t.py docs/{a,b}.md; do
        echo 1 > $file
    done
    git add .; git commit -qm one; git branch old
    for folder in dist build node_modules target .venv __pycache__ .next coverage .pytest_cache a.egg-info data \
        ~/other ~/Documents; do
        mkdir -p $folder; echo 1 > $folder/f
    done
    echo K=1 > .env; echo key > ~/.ssh/id_rsa; echo 2 > docs/b.md; echo mine > docs/draft.md";

#[test]
fn each_kind_gets_its_verdict() {
    let scratch = Scratch::new(PROJECT);
    let mut wrong = Vec::new();
    for section in include_str!("../../fixtures/policy/kinds.txt").split("\n== ").skip(1) {
        let (heading, commands) = section.split_once('\n').unwrap();
        let (profile, wanted) = heading.split_once(' ').unwrap();
        let input: String = commands
            .lines()
            .map(|command| format!("{}\n", serde_json::json!(command.replace('⏎', "\n"))))
            .collect();
        let done =
            scratch.guard_with_input(&["--profile", profile, "check", "--batch"], input.as_bytes()).ok();
        assert_eq!(done.stdout.lines().count(), commands.lines().count());
        for (command, line) in commands.lines().zip(done.stdout.lines()) {
            let report: serde_json::Value = serde_json::from_str(line).unwrap();
            if (report["verdict"] == "allow") != wanted.starts_with("runs") || report["parsed"] == false {
                wrong.push(format!("{heading}: {command}: {}", report["reasons"][0]["rule"]));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
