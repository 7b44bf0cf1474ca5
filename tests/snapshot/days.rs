//! Random work by two agents and a user in a linked work tree. Every version that guard has seen can be restored, and
//! an undo that reports itself complete is exact. `GUARD_SEEDS=100..2000` runs more cases.

use std::os::unix::fs::FileExt;

use fastrand::Rng;

use crate::common::agent::Agent;
use crate::common::tree::{self, Tree};
use crate::common::{Scratch, seeds};

/// The workspace is a linked work tree, with a symlink to a folder outside it.
const START: &str = "git init -q -b main ../main; git -C ../main commit -q --allow-empty -m one
    git -C ../main worktree add -q ../ws; mkdir -p d/e ../shared; ln -s ../shared link
    for f in a b d/a d/e/b link/a; do echo $f > $f; done; seq 90000 > d/b";
const GUARDS_OWN: [&str; 6] = ["status", "log", "verify", "gc", "diff", "trash list"];

/// The workspace, and what its symlink leads to.
#[derive(Clone)]
struct Files([Tree; 2]);

struct Day {
    scratch: Scratch,
    random: Rng,
    /// The session and the id of each tool call that has begun and not ended.
    open_calls: Vec<(&'static str, String)>,
    /// The id of each turn, and the files when its prompt was given.
    prompts: Vec<(String, Files)>,
}

impl Files {
    fn of(scratch: &Scratch) -> Self {
        Self([scratch.snapshot(), tree::snapshot(&scratch.root.join("shared"))])
    }

    #[track_caller]
    fn assert_are_in(&self, scratch: &Scratch) {
        Self::of(scratch).0.iter().zip(&self.0).for_each(|(now, wanted)| now.assert_is(wanted));
    }
}

impl Day {
    fn live(seed: u64) -> Self {
        let (scratch, random) = (Scratch::new(START), Rng::with_seed(seed));
        let mut day = Self { scratch, random, open_calls: Vec::new(), prompts: Vec::new() };
        eprintln!("seed {seed}");
        day.prompt("one");
        day.prompt("two");
        for number in 0..30 {
            day.step(number);
        }
        while !day.open_calls.is_empty() {
            day.end_a_call();
        }
        day
    }

    fn change(&mut self) -> String {
        let paths = ["a", "b", "c", "d/a", "d/b", "d/e", "d/e/b", "link/a", "link/b"];
        let [one, other] = [(); 2].map(|()| self.random.choice(paths).unwrap());
        let text = self.random.u32(..);
        let changes = [
            format!("echo {text} > {one}"),
            format!("echo {text} >> {one}"),
            format!("sed -i 1s/^/{text}/ {one}"),
            format!("rm -rf {one}"),
            format!("mv -T {one} {other}"),
            format!("mkdir -p {one}"),
            format!("chmod 7{0}{0} {one}", text % 2 * 5),
        ];
        self.random.choice(changes).unwrap()
    }

    fn prompt(&mut self, session: &str) {
        eprintln!("a prompt in {session}");
        // The agent runs a command, since the log lists a turn only once it has a tool call.
        Agent::new(&self.scratch, session)
            .hears(&format!("prompt {}", self.prompts.len()))
            .runs("./none || true");
        let log = self.scratch.guard(&["log", "--json", "--all", "--session", session]).ok().json();
        let turn = log["turns"][0]["id"].as_str().unwrap().to_owned();
        self.prompts.push((turn, Files::of(&self.scratch)));
    }

    fn end_a_call(&mut self) {
        let (session, id) = self.open_calls.swap_remove(self.random.usize(..self.open_calls.len()));
        eprintln!("{id} ends");
        self.scratch.event(session, "PostToolUse", Some((&id, "./tool")));
    }

    fn step(&mut self, number: usize) {
        let (session, change) = (self.random.choice(["one", "two"]).unwrap(), self.change());
        let script = match self.random.u8(..12) {
            0 => return self.prompt(session),
            1..=3 => {
                let id = format!("call{number}");
                eprintln!("{id} begins in {session}");
                self.scratch.event(session, "PreToolUse", Some((&id, "./tool")));
                return self.open_calls.push((session, id));
            }
            4 | 5 if !self.open_calls.is_empty() => return self.end_a_call(),
            6 => format!("guard {}", self.random.choice(GUARDS_OWN).unwrap()),
            7 => format!(
                "guard exec --yes --capture {} '{change}'",
                self.random.choice(["auto", "snapshot"]).unwrap()
            ),
            _ => change,
        };
        eprintln!("{script}");
        assert_ne!(self.scratch.bash(&script).code, 101, "{script} panicked");
    }
}

#[test]
fn every_prompt_can_be_returned_to() {
    for seed in seeds() {
        let Day { scratch, prompts, .. } = Day::live(seed + 4_000_000);
        let evening = Files::of(&scratch);
        for (turn, files) in &prompts {
            assert_eq!(scratch.rollback(&["--to", turn, "--json"]).ok().json()["complete"], true);
            files.assert_are_in(&scratch);
            scratch.guard(&["redo", "--yes"]).ok();
            evening.assert_are_in(&scratch);
        }
        scratch.guard(&["verify"]).ok();
    }
}

#[test]
fn a_forced_rollback_loses_nothing() {
    for seed in seeds() {
        let Day { scratch, .. } = Day::live(seed + 5_000_000);
        let evening = Files::of(&scratch);
        let done = scratch.rollback(&["--since", "1h", "--force", "--json"]).json();
        assert_eq!(done["lost"], serde_json::json!([]));
        if done["changes"] != serde_json::json!([]) {
            scratch.guard(&["redo", "--yes"]).ok();
        }
        evening.assert_are_in(&scratch);
    }
}

#[test]
fn after_damage_to_any_stored_byte_a_complete_result_is_exact() {
    for seed in seeds() {
        let Day { scratch, mut random, prompts, .. } = Day::live(seed + 6_000_000);
        let stored =
            walkdir::WalkDir::new(&scratch.store).sort_by_file_name().into_iter().map(Result::unwrap);
        let length = |file: &walkdir::DirEntry| file.metadata().unwrap().len();
        let stored: Vec<_> = stored.filter(|file| file.file_type().is_file() && length(file) > 0).collect();
        for (turn, files) in prompts.iter().cycle().take(6) {
            // Going back to a checkpoint mostly reads the store's pack files, so those are damaged most often.
            let is_pack = |file: &&walkdir::DirEntry| file.path().extension().is_some_and(|it| it == "pack");
            let file =
                if random.bool() { stored.iter().find(is_pack) } else { random.choice(&stored) }.unwrap();
            let Ok(opened) = std::fs::File::options().write(true).open(file.path()) else { continue };
            eprintln!("damage to {}", file.path().display());
            opened.write_all_at(&[random.u8(..)], random.u64(..length(file).max(1))).unwrap();

            let done = scratch.rollback(&["--to", turn, "--force", "--json"]);
            assert!([0, 1, 125].contains(&done.code), "{done:#?}");
            if done.code != 125 && done.json()["complete"] == true {
                files.assert_are_in(&scratch);
            } else {
                assert!(done.stderr.contains("guard: "), "{done:#?}");
            }
        }
    }
}
