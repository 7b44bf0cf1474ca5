//! `guard apply` finds every bad step of a plan before it changes anything.

use crate::common::Scratch;
use crate::{apply, bash_unprivileged, listing, save_plan};

/// Checks that guard refuses a plan of `steps`. Each step is paired with the text expected in its error, or with "" if
/// the step is valid.
#[track_caller]
fn assert_problems(scratch: &Scratch, flags: &str, steps: &[(&str, &str)]) {
    let before = scratch.snapshot();
    let plan = save_plan(scratch, &steps.iter().map(|step| step.0).collect::<Vec<_>>());
    let report =
        bash_unprivileged(scratch, &format!("guard apply {plan} --yes --json {flags}")).exits(1).json();
    for (number, (step, wanted)) in (1..).zip(steps) {
        let about = report["problems"].as_array().unwrap().iter().filter(|problem| problem["step"] == number);
        let said: String = about.map(|problem| problem["message"].as_str().unwrap()).collect();
        assert!(said.contains(wanted) && said.is_empty() == wanted.is_empty(), "{step}: {said:?}");
    }
    scratch.snapshot().assert_is(&before);
}

#[test]
fn names_every_bad_step() {
    let scratch = Scratch::new(
        "mkdir -p d/sub full/d locked; touch a b c d/f report.pdf cafe\u{301}.txt locked/f; chmod 555 locked
         ln -s d/sub into; ln -s loop loop; ln -s nowhere dangling; mkfifo pipe",
    );
    assert_problems(
        &scratch,
        "",
        &[
            ("move Report.pfd x.pdf", "does not exist; did you mean \"report.pdf\"?"),
            ("copy c x.pdf", "also the target of step 1"),
            ("delete *.pdf", "wildcards"),
            ("move a new/a", ""),
            ("move b new/../new/a !", "also the target of step 4"),
            ("delete a", "gone after step 4"),
            ("move b c", "add \"overwrite\": true"),
            ("move b ./b !", "its own target"),
            ("move d d/sub/deeper/d", "into itself"),
            ("copy d into/", "into itself"),
            ("move d full !", "never merged"),
            ("move d full/d", "never merged"),
            ("move d c !", "not a folder"),
            ("move b c/", "Not a directory"),
            ("mkdir c", "not a folder"),
            ("rmdir d", "not empty"),
            ("delete d/..", "by its name"),
            ("move b loop/b", "Too many levels"),
            ("move b dangling/b", "leads nowhere"),
            ("rename d/f g", "could mean d/g or ./g"),
            ("move b $DOCS/b", "only ~ and $HOME"),
            (r"move b Docs\b", "separated by /"),
            (&format!("mkdir {}", "n".repeat(256)), "too long"),
            ("copy pipe pipe2", "a pipe"),
            ("delete locked/f", "no permission"),
            ("chmod b", "unknown action"),
            ("delete cafe\u{300}.txt", r#"did you mean "cafe\u0301.txt"?"#),
        ],
    );
    scratch.bash("chmod 755 locked").ok();
    apply(&scratch, &["mkdir ok", "delete gone"])
        .exits(1)
        .says("1 of 2 steps")
        .says("step 2: gone does not exist");
}

/// This test is for Linux, where two names that differ only in how an accent is encoded are different files.
#[cfg(target_os = "linux")]
#[test]
fn a_name_is_found_however_its_accents_are_encoded() {
    for (on_disk, in_plan) in [("\u{e9}", "e\u{301}"), ("e\u{301}", "\u{e9}")] {
        let spell = |text: &str| text.replace('D', on_disk).replace('P', in_plan);
        for (steps, wanted) in [
            (&["delete dP/fP"][..], "a dD"),
            (&["move dP/fP ."], "a dD fD"),
            (&["move a dP/"], "dD dD/a dD/fD"),
            (&["move a dP/fP !"], "dD dD/fD"),
            (&["mkdir dP"], "a dD dD/fD"),
            (&["move dP n/dP/"], "a n n/dP n/dP/fD"),
            (&["move dD dP"], "a dP dP/fD"),
            (&["mkdir nD", "move a nP/"], "dD dD/fD nD nD/a"),
        ] {
            let scratch = Scratch::new(&spell("mkdir dD; touch a dD/fD"));
            apply(&scratch, &steps.iter().map(|step| spell(step)).collect::<Vec<_>>()).ok();
            assert_eq!(listing(&scratch), spell(wanted), "{steps:?}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_reads_like_another_is_never_a_guess() {
    let scratch = Scratch::new("mkdir d; touch a \u{e9} e\u{301} \u{1ec7} e\u{323}\u{302} \u{f1} d/n\u{303}");
    assert_problems(
        &scratch,
        "",
        &[
            ("delete \u{e9}", ""),
            ("delete \u{e9}", "gone after step 1"),
            ("delete \u{1eb9}\u{302}", r#"could mean "\u1ec7" or "e\u0323\u0302""#),
            ("move a n\u{303}", "exists; add"),
            ("move \u{f1} d/", "exists; add"),
        ],
    );
}

#[test]
fn protected_paths_are_refused_even_with_yes() {
    let scratch = Scratch::new("mkdir ~/.ssh; touch ~/.ssh/id_ed25519 ~/.bashrc a b c; ln -s ~/.ssh keys");
    assert_problems(
        &scratch,
        "",
        &[
            ("copy ~/.ssh/id_ed25519 key", "protected"),
            ("copy ~ backup", "protected"),
            ("move a keys/authorized_keys", "protected"),
            ("move b ~/.bashrc !", "protected"),
            ("move c ~/.config/guard/config.toml", "guard"),
            ("mkdir ../store/x", "guard"),
            ("mkdir .guard-trash-0/x", "guard"),
            ("delete keys", ""),
            ("mkdir ~/.config/editor", ""),
            ("mkdir ~/Organized", ""),
            ("delete ~/.ssh", "protected"),
            ("delete ~", "protected"),
        ],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_sandbox_bounds_a_plan() {
    let scratch =
        Scratch::new("mkdir -p in out mixed/private; touch in/{a,b,c} mixed/private/x; ln -s ../in out/back");
    assert_problems(
        &scratch,
        "--sandbox landlock --ro in --rw out --hide mixed/private",
        &[
            ("copy in/a out/", ""),
            ("move in/b out/", "in/b is read-only in the sandbox"),
            ("delete out/back/c", "in/c is read-only"),
            ("copy in/a ~/a", "read-only"),
            ("copy mixed/private/x out/", "hidden by the sandbox"),
            ("delete mixed/private/absent", "hidden by the sandbox"),
            ("copy mixed out/", "hidden by the sandbox"),
            ("delete mixed", "sandbox"),
        ],
    );
}

#[test]
fn later_steps_see_earlier_ones() {
    let scratch = Scratch::new("mkdir d; echo A > a; echo B > b; touch d/f d/g; ln -s e link");
    let swap = ["move a t", "move b a", "move t b"];
    let rest = ["move d e", "move link/f top", "copy e e2", "delete e/g", "rmdir e", "move e2/g e2/h"];
    apply(&scratch, &[&swap[..], &rest].concat()).ok();
    assert_eq!((listing(&scratch).as_str(), scratch.read("a").as_str()), ("a b e2 e2/h link top", "B\n"));
}

/// Steps that succeed one at a time on the real disk must give the same tree when they are applied as one plan.
#[test]
fn the_simulation_agrees_with_the_disk() {
    const SETUP: &str =
        "mkdir -p a/b b; echo 1 > a/a; echo 2 > a/b/c; echo 3 > b/b; ln -s a/b c; ln -s ../b a/c";
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (stepwise, whole) = (Scratch::new(SETUP), Scratch::new(SETUP));
        let mut accepted = Vec::new();
        for _ in 0..40 {
            let [from, to] = [2, 3].map(|depth| {
                let names = (0..random.usize(1..=depth)).map(|_| ["a", "b", "c"][random.usize(..3)]);
                names.collect::<Vec<_>>().join("/")
            });
            let step = match random.u8(..8) {
                0 => format!("delete {from}"),
                1 => format!("mkdir {to}"),
                2..5 => format!("copy {from} {to}"),
                _ => format!("move {from} {to}"),
            };
            let done = apply(&stepwise, &[&step]);
            if done.code == 0 {
                accepted.push(step);
            } else {
                done.says("cannot be applied");
            }
        }
        assert!(accepted.len() > 3, "seed {seed}");
        let before = whole.snapshot();
        apply(&whole, &accepted).ok();
        whole.snapshot().without_times().assert_is(&stepwise.snapshot().without_times());
        whole.guard(&["rollback", "--yes"]).ok();
        whole.snapshot().assert_is(&before);
    }
}
