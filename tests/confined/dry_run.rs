//! What a dry run lists.

use rustix::process::{Signal, kill_process};

use crate::common::{finish, wait_until};
use crate::{Place, User, sleeper};

const TREE: &str = "mkdir -p src/lib docs; echo one > src/a; echo two > src/lib/b; echo note > docs/n
    echo top > top; echo same > left; ln left docs/right; ln -s top link; echo out > ../outside
    find .. -exec touch -h -d 2021-03-04 {} +";

const CASES: &[(&str, &str)] = &[
    ("cat top; ls -R", ""),
    (": >> top; exec 3<> src/a; chmod --reference=docs docs", ""),
    ("echo x > new; mkdir d; rm new; rmdir d", ""),
    ("mv src code; mv code src; mv top t; mv t top", ""),
    ("mv top absent/top; mv src docs/n", ""),
    ("rm -r src", "delete src"),
    ("rm -r src; mkdir src; echo 1 > src/a", "delete src/lib, modify src/a"),
    ("echo more >> top; echo new > src/a; chmod 700 docs", "append top, metadata docs, modify src/a"),
    ("touch top; ln -sfn src link", "metadata top, modify link"),
    ("mkdir -p x/y; echo 1 > x/y/z", "create x"),
    ("rm top; mkdir top; rm -r src; ln -s docs src", "create src, create top, delete src, delete top"),
    ("rm ../outside; echo 1 > ~/new", "create ../home/new, delete ../outside"),
    ("mv top docs/t; mv link l", "move link > l, move top > docs/t"),
    ("mv top src/a", "modify src/a, move top > src/a"),
    ("mv top t; mv src/a top; mv t src/a", "move src/a > top, move top > src/a"),
    ("mv top top.old; echo new > top", "create top, move top > top.old"),
    ("mv src code", "move src > code"),
    ("mv src code; echo new > code/lib/b; rm code/a", "delete src/a, modify code/lib/b, move src > code"),
    ("mv src code; mv code/lib lib", "move src > code, move src/lib > lib"),
    ("mkdir all; mv src top all", "create all, move src > all/src, move top > all/top"),
    ("mv src/lib lib; rm -r src", "delete src, move src/lib > lib"),
    ("mv src old; mkdir src", "create old, move src/a > old/a, move src/lib > old/lib"),
    ("cd src/lib; mv ../../src ../../code; rm b", "delete src/lib/b, move src > code"),
    ("exec 3< src; mv src code; rm /proc/self/fd/3/a", "delete src/a, move src > code"),
    ("echo new > left; grep -q new docs/right", "modify docs/right, modify left"),
    ("mv left l; echo more >> l", "append docs/right, append l, move left > l"),
    ("mv left l", "move left > l"),
    ("rm left; echo new > docs/right", "delete left, modify docs/right"),
    ("sed -i s/same/new/ left", "modify left"),
    ("(sleep 0.1; rm top) &", "delete top"),
    ("touch $'a\\xff,b:c'", "create a\\xff,b:c"),
];

fn lists_the_net_changes(user: User) {
    let place = Place::new(user, TREE);
    let wrong = CASES.iter().filter_map(|(command, expected)| {
        let report = place.dry_run(command);
        let failed = report["exit_code"] != 0 && !command.contains("absent");
        let has_caveats = report["warnings"].as_array().is_some_and(|caveats| !caveats.is_empty());
        (place.listed(&report) != *expected || failed || has_caveats)
            .then(|| format!("{command}\n  {report}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn lists_the_net_changes_of_this_user() {
    lists_the_net_changes(User::Current);
}

#[test]
#[ignore = "needs root"]
fn lists_the_net_changes_without_root() {
    lists_the_net_changes(User::Nobody);
}

#[test]
fn shows_what_a_script_would_write() {
    let place = Place::new(User::Current, "echo old > f; echo 'echo new > f' > edit.sh");
    let done = place.guard(&["exec", "--dry-run", "sh edit.sh"]).ok();
    let shown = done.stdout + &done.stderr;
    assert!(shown.contains("-old") && shown.contains("+new"), "{shown}");
}

#[test]
#[ignore = "needs root"]
fn other_owners_files_behave_as_in_a_real_run() {
    let place = Place::new(User::Nobody, "echo mine > grouped");
    let setup = "chgrp 50 grouped; mkdir -p shared/deep closed sticky; echo 1 | tee theirs {shared/deep,closed,sticky}/f
        chgrp -R 50 shared; chmod -R g+w shared; chmod 1777 sticky";
    place.bash(setup).ok();
    for (command, expected) in [
        ("echo 2 >> grouped", "append grouped"),
        ("echo 2 > shared/deep/f; touch shared/new", "create shared/new, modify shared/deep/f"),
        (": >> shared/deep/f", ""),
        ("mv shared s; mv theirs t", "move shared > s, move theirs > t"),
        ("echo 2 > theirs; rm -f closed/f sticky/f; touch closed/new sticky/new", "create sticky/new"),
    ] {
        let report = place.dry_run(command);
        assert_eq!(place.listed(&report), expected, "{report:#}");
    }
}

#[test]
#[ignore = "needs root"]
fn covers_a_mount_inside_the_workspace_and_what_lies_beside_it() {
    for user in [User::Current, User::Nobody] {
        let place = Place::new(user, "mkdir 'a disk' build; echo 1 | tee top build/o");
        let script =
            "mount -t tmpfs -o mode=777 none 'a disk' && echo 1 > 'a disk/f' && \"$@\" && cat 'a disk/f' >&2";
        let mut command = place.detached("unshare");
        command.args(["--mount", "bash", "-c", script, "-"]).args(place.guard_words());
        command.args(["exec", "--dry-run", "--json", "rm -r 'a disk/f' build; echo 2 >> top"]);
        let report = finish(&mut command, b"").ok().says("1\n").json();
        assert_eq!(place.listed(&report), "append top, delete a disk/f, delete build", "{report:#}");
    }
}

#[test]
#[ignore = "needs root"]
fn what_others_do_beside_a_mount_is_not_listed() {
    for user in [User::Current, User::Nobody] {
        let place =
            Place::new(user, "mkdir -p disk gone/deep swapped opened; echo 1 | tee top old edited gone/f");
        let seconds = format!("60.3{}", std::process::id());
        let mut command = place.detached("unshare");
        command.args(["--mount", "bash", "-c", "mount -t tmpfs none disk && \"$@\"", "-"]);
        command.args(place.guard_words()).args(["exec", "--dry-run", "--json"]);
        command.arg(format!("rm top; sleep {seconds}; touch made"));
        let running = std::thread::spawn(move || finish(&mut command, b""));
        wait_until("the command runs", || sleeper(&seconds).is_some());
        place
            .bash("rm -r gone swapped old; touch swapped new; mkdir fresh; echo 2 > edited; chmod 777 opened")
            .ok();
        kill_process(sleeper(&seconds).unwrap(), Signal::TERM).unwrap();
        let report = running.join().unwrap().json();
        assert_eq!(place.listed(&report), "create made, delete top", "{report:#}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_file_bigger_than_the_scratch_space_can_be_moved_and_appended_to() {
    for user in [User::Current, User::Nobody] {
        let place = Place::new(user, "mkdir d; truncate -s 20G d/film log");
        let report = place.guard(&["exec", "--dry-run", "--json", "mv d e; echo x >> log"]).json();
        assert_eq!(place.listed(&report), "append log, move d > e", "{report:#}");
        assert!(report["warnings"].to_string().contains("too big"), "{report:#}");
    }
}

#[test]
fn a_change_to_extended_attributes_alone_is_listed() {
    let place = Place::new(User::Current, "touch plain tagged");
    let flags = rustix::fs::XattrFlags::empty();
    rustix::fs::setxattr(place.workspace.join("tagged"), "user.tag", b"red", flags).unwrap();
    let report = place.dry_run(": >> tagged; cp --attributes-only --preserve=xattr tagged plain");
    assert_eq!(place.listed(&report), "metadata plain");
}
