//! Random histories, each rolled back step by step. `GUARD_SEEDS=100..2000` runs more of them.

use fastrand::Rng;

use crate::common::{Scratch, seeds};

const START: &str = "mkdir -p a/a a/b b/c; for f in c a/c a/a/a a/b/c b/a; do echo $f > $f; done
    seq 20000 > b/b; ln c b/c/a; ln -s ../c a/a/b; mkfifo a/a/c.fifo
    find . -exec touch -h -d '2020-02-02 02:02:02.5' {} +";

/// Returns a random path. There are so few names that commands collide, and many of them fail.
fn path(random: &mut Rng) -> String {
    let names: Vec<&str> = (0..random.usize(1..=3)).map(|_| ["a", "b", "c"][random.usize(..3)]).collect();
    names.join("/")
}

fn step(random: &mut Rng) -> String {
    let (one, other, text) = (path(random), path(random), random.u32(..));
    match random.usize(..18) {
        0 => format!("mv {one} {other}"),
        1 | 2 => format!("mv -T {one} {other}"),
        3 => format!("ln -f {one} {other}"),
        4 => format!("ln -sfn {} {other}", ["a", "b/c", "missing"][random.usize(..3)]),
        5 => format!("chmod {} {one}", ["700", "555", "640", "0", "u+rwx", "-R u+rwX"][random.usize(..6)]),
        6 | 7 => format!("echo {text} > {one}"),
        8 => format!("echo {text} >> {one}"),
        9 => format!("rm -f {one}"),
        10 => format!("rm -rf {one}"),
        11 => format!("mkdir -p {one}"),
        12 => format!("rmdir {one}"),
        13 => format!("cp -a {one} {other}"),
        14 => format!("sed -i s/^/{text}/ {one}"),
        15 => format!("truncate -s {} {one}", random.usize(..9)),
        16 => format!("touch -h -d @{text} {one}"),
        _ => format!("{{ rm {one}; echo {text} >&3; }} 3<> {one}"),
    }
}

fn check(make: fn(&str) -> Scratch, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let scratch = make(START);
    let (mut trees, mut ids) = (vec![scratch.snapshot()], Vec::new());
    for _ in 0..4 {
        let steps: Vec<String> = (0..random.usize(2..14)).map(|_| step(&mut random)).collect();
        let command = format!("echo $RANDOM > log; {}", steps.join("; "));
        eprintln!("seed {seed}: {command}");
        ids.push(scratch.operation(&command));
        trees.push(scratch.snapshot());
    }
    for (id, tree) in ids.iter().zip(&trees).rev() {
        scratch.rollback(&[id]).ok();
        scratch.snapshot().assert_is(tree);
    }
    for tree in &trees[1..] {
        scratch.redo().ok();
        scratch.snapshot().assert_is(tree);
    }
    for (args, tree) in [(&["rollback", "--last", "4"][..], &trees[0]), (&["redo"], &trees[4])] {
        scratch.guard(&[args, &["--yes"]].concat()).ok();
        scratch.snapshot().assert_is(tree);
    }
    scratch.bash("chmod -R u+rwx ..");
}

/// Runs each command as an operation, and checks one rollback of them all and its redo.
fn rolls_back_together(history: &[&str]) {
    eprintln!("{history:?}");
    let scratch = Scratch::new(START);
    let before = scratch.snapshot();
    history.iter().for_each(|command| drop(scratch.operation(command)));
    let after = scratch.snapshot();
    scratch.rollback(&["--last", &history.len().to_string()]).ok();
    scratch.snapshot().assert_is(&before);
    scratch.redo().ok();
    scratch.snapshot().assert_is(&after);
}

#[test]
fn roll_back_exactly() {
    seeds().for_each(|seed| check(Scratch::new, seed));
}

/// Each of these seeds gives a history that writes to a hard-linked file and deletes one of its names.
#[test]
fn roll_back_exactly_with_hard_links() {
    check(Scratch::new, 13);
    check(Scratch::new, 15);
    check(Scratch::new, 48);
    check(Scratch::new, 54);
    check(Scratch::unprivileged, 1_000_015);
    check(Scratch::unprivileged, 1_000_051);
}

/// In `START`, `c` and `b/c/a` are links to one file, and `a/c` has no other link.
#[test]
fn several_operations_on_the_links_of_one_file_roll_back_together() {
    let histories: &[&[&str]] = &[
        &["ln a/c new", "echo x > new"],
        &["ln a/c new", "mv new newer", "echo x >> newer"],
        &["mkdir d; ln a/c d/new", "mv d e", "echo x >> e/new"],
        &["ln -f a/c b/a", "truncate -s 3 b/a"],
        &["ln -f c b/b", "chmod 640 b/b"],
        &["ln a/c new", "echo x > new; rm new"],
        &["ln c new", "echo x > c; rm c"],
        &["ln a/c new", "echo x >> a/c", "rm a/c"],
        &["echo x > b/c/a", "echo y > c", "rm c"],
        &["rm -r b", "touch c"],
        &["echo x > c; rm c", "touch -d 2001-01-01 b/c/a"],
        &["rm b/c/a", "ln c b/c/a; touch new"],
        &["sed -i s/c/x/ c", "ln -f b/c/a c; touch new"],
        &["rm b/c/a", "ln c b/c/a", "echo x > b/c/a"],
        &["mv c b/new", "ln b/new c; truncate -s 1 b/c/a"],
        &["echo x > b/c/a", "echo y > b/c/a; ln -f c a/c"],
        &["echo x > b/c/a", "echo y > c", "ln -f b/c/a a/c; truncate -s 1 a/c"],
        &["echo x >> b/c/a", "chmod 755 c", "rm b/c/a"],
        &["echo x > c", "chmod 640 b/c/a", "sed -i s/x/y/ c"],
        &["mv a/c b/new", "ln b/new a/c", "chmod 600 a/c"],
        &["ln a/c new", "rm a/c", "echo x > new"],
        &["ln a/c new; mv a d", "echo x > new"],
        &["ln a/c new; echo x > new; rm new"],
        &["rm b/c/a; { rm c; echo x >&3; } 3<> c"],
    ];
    histories.iter().for_each(|history| rolls_back_together(history));
}

#[test]
fn a_new_folder_in_the_place_of_a_deleted_one_gets_the_old_mode() {
    rolls_back_together(&["rm -r b c", "mkdir -p c/c", "mv c b; chmod 700 b"]);
}

/// Changes that a command makes within one second share a position in the store's order. Each `sleep` gives the later
/// changes a position of their own.
#[test]
fn slow_commands_that_delete_a_folder_roll_back() {
    rolls_back_together(&["mv a d", "rm d/c; sleep 1; rm -r d"]);
    rolls_back_together(&["mv a d", "echo x > d/new; sleep 1; mv d/c new; rm -r d"]);
    rolls_back_together(&["cp -r a d; sleep 1; rm -r b/c; sleep 1; mv d b/c"]);
}

/// Each rollback gives the file a new mtime, which also shows in a link that an earlier rollback moved to the trash.
#[test]
fn a_redo_makes_a_link_again_after_other_rollbacks_of_its_file() {
    let scratch = Scratch::new(START);
    let ids = ["sed -i s/c/x/ b/c/a", "ln c new", "echo y > new"].map(|command| scratch.operation(command));
    let after = scratch.snapshot();
    for id in ids.iter().rev() {
        scratch.rollback(&[id]).ok();
    }
    for _ in ids {
        scratch.redo().ok();
    }
    scratch.snapshot().assert_is(&after);
}

#[test]
fn a_later_edit_survives_the_undo_of_writes_through_two_deleted_links() {
    let scratch = Scratch::new("echo old > a; ln a b; ln a kept");
    scratch.operation("echo x > a; rm a");
    scratch.operation("echo y > b; rm b");
    scratch.bash("echo mine >> kept").ok();
    scratch.rollback(&["--last", "2"]).ok().says("restored as a copy");
    assert_eq!(["a", "b", "kept"].map(|path| scratch.read(path)), ["old\n", "old\n", "y\nmine\n"]);
}

#[test]
fn restoring_one_link_keeps_a_write_through_a_link_that_is_left_out() {
    let scratch = Scratch::new("echo old > a; ln a b");
    scratch.operation("rm a");
    scratch.operation("echo new > b");
    scratch.rollback(&["--last", "2", "--path", "a"]).ok();
    assert_eq!(["a", "b"].map(|path| scratch.read(path)), ["old\n", "new\n"]);
}

#[test]
fn roll_back_exactly_where_modes_bind() {
    seeds().for_each(|seed| check(Scratch::unprivileged, seed + 1_000_000));
}
