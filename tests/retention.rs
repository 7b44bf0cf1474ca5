//! Which saved files expire and in which order, and how a rollback deals with expired files.

mod common;

use std::collections::BTreeSet;
use std::fs;

use common::{GUARD, Scratch, run, wait_until};
use serde_json::{Value, json};

const DAY: i64 = 86_400;

/// Makes a project in which each of the space-separated `paths` is a file of 1 MB of random bytes.
fn with_files(paths: &str) -> Scratch {
    Scratch::new(&format!("for f in {paths}; do mkdir -p $(dirname $f); head -c 1M /dev/urandom > $f; done"))
}

/// Runs `guard gc` with these `[store]` limits, and returns its report. The limits apply to this run only, so that no
/// clean-up in the background acts on them first.
fn gc(scratch: &Scratch, limits: &str, flags: &[&str]) -> Value {
    fs::write(scratch.root.join("limits.toml"), format!("[store]\n{limits}\n")).unwrap();
    scratch.guard(&[&["--config", "../limits.toml", "gc", "--json"], flags].concat()).ok().json()
}

fn expired(report: &Value) -> Vec<&str> {
    report["expired"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect()
}

fn megabytes_in_trash(scratch: &Scratch) -> u64 {
    scratch
        .bash("du -skc ../store/trash ../store/content | tail -1 | cut -f1")
        .stdout
        .trim()
        .parse::<u64>()
        .unwrap()
        / 1024
}

/// Makes the operation `id` look `seconds` older, by rewriting the times in its record.
fn backdate(scratch: &Scratch, id: &str, seconds: i64) {
    let path = scratch.store.join("ops").join(id);
    let mut head = String::new();
    for line in fs::read_to_string(&path).unwrap().lines().filter(|line| !line.is_empty()) {
        let mut event: Value = serde_json::from_str(&line[9..]).unwrap();
        for place in ["/begin/at/0", "/ended/0/0", "/closed/0/0"] {
            if let Some(time) = event.pointer_mut(place) {
                *time = json!(time.as_i64().unwrap() - seconds);
            }
        }
        head += &format!("{:08x} {event}\n", crc32fast::hash(event.to_string().as_bytes()));
    }
    fs::write(path, head).unwrap();
}

fn index(scratch: &Scratch) -> Vec<String> {
    scratch.read("../store/index").lines().map(Into::into).collect()
}

#[test]
fn within_the_limits_nothing_goes() {
    let scratch = with_files("a b");
    let before = scratch.snapshot();
    run(&scratch, "rm a");
    run(&scratch, "rm b");
    scratch.guard(&["gc"]).ok().prints("nothing to expire; the trash holds 2.0 MB (limit 10.0 GB)");
    scratch.guard(&["rollback", "--last", "2", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn old_goes_before_new_and_only_as_much_as_must() {
    let scratch = with_files("a b c d");
    let ids = ["rm a", "echo x > b", "rm c", "rm d"].map(|command| run(&scratch, command));
    let planned = gc(&scratch, "max_size = '2.5MB'", &["--dry-run"]);
    assert_eq!((expired(&planned), megabytes_in_trash(&scratch)), (vec![&*ids[0], &ids[1]], 4));

    let done = gc(&scratch, "max_size = '2.5MB'", &[]);
    assert_eq!((&done["expired"], &done["left"]), (&planned["expired"], &planned["left"]));
    assert_eq!(megabytes_in_trash(&scratch), 2);
    scratch.guard(&["verify"]).ok();
    scratch.guard(&["rollback", "--last", "2", "--yes"]).ok();
    assert!(scratch.has("c") && scratch.has("d"));
    scratch.guard(&["rollback", &ids[1], "--yes"]).exits(1).says("expired, and cannot come back: b");
    assert_eq!(scratch.read("b"), "x\n");
}

#[test]
fn newer_build_output_goes_before_older_source() {
    let scratch = with_files("src/main.c build last target/a.o app/main.js app/node_modules/lib/x.js");
    // With this many files, guard moves the tree to the trash in one rename.
    scratch.bash("cd app; touch $(seq 200)").ok();
    // `build` is a plain file here, so it does not count as build output.
    run(&scratch, "rm -r src build");
    let target = run(&scratch, "find target -delete");
    let app = run(&scratch, "rm -rf app");
    run(&scratch, "rm last");
    let report = gc(&scratch, "max_size = '4.5MB'", &[]);
    assert_eq!(expired(&report), [&target, &app]);
    assert_eq!(report["expired"][1]["paths"], json!([scratch.workspace.join("app/node_modules")]));
    assert_eq!(megabytes_in_trash(&scratch), 4);
    scratch.guard(&["verify"]).ok();

    let untouched = scratch.snapshot();
    let warning = "expired, and cannot come back: app/node_modules";
    scratch.guard(&["rollback", &app]).exits(126).says(warning);
    scratch.guard(&["rollback", &app, "--dry-run"]).ok().prints(warning);
    scratch.snapshot().assert_is(&untouched);
    let done = scratch.guard(&["rollback", &app, "--yes"]).says(warning);
    assert!(done.stderr.lines().next().unwrap().contains(warning), "{done:?}");
    assert!(scratch.has("app/main.js") && !scratch.has("app/node_modules"));
}

#[test]
fn the_newest_stays_however_large_or_old() {
    let scratch = with_files("a big/1 big/node_modules/2 target/log");
    let before_big = run(&scratch, "rm a");
    let before = scratch.snapshot();
    let big = run(&scratch, "rm -rf big");
    // `big` stays the newest operation that destroyed work, although a build and a command that saves nothing follow
    // it.
    let build = run(&scratch, "echo built > target/log");
    run(&scratch, "true");
    let report = gc(&scratch, "max_size = 1\nmax_age = '0s'", &[]);
    assert_eq!(expired(&report), [&before_big]);
    assert_eq!(report["kept"], json!([{"id": big, "why": "newest"}, {"id": build, "why": "newest"}]));
    scratch.guard(&["rollback", "--last", "2", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_running_operation_stays() {
    let scratch = with_files("a b c");
    scratch.bash("mkfifo ../go").ok();
    let running = run(&scratch, "rm a; { read < ../go; } > /dev/null 2>&1 &");
    let middle = run(&scratch, "rm b");
    run(&scratch, "rm c");
    let report = gc(&scratch, "max_size = 1", &[]);
    scratch.bash("echo > ../go").ok();
    assert_eq!(expired(&report), [&middle]);
    assert_eq!(report["kept"][0], json!({"id": running, "why": "running"}), "{report}");
    scratch.guard(&["rollback", &running, "--yes"]).ok();
    assert!(scratch.has("a"));
}

#[test]
fn data_expires_by_age_and_its_record_a_week_later() {
    let scratch = with_files("a b c d");
    let ids = ["rm a", "true", "rm b", "rm c", "rm d"].map(|command| run(&scratch, command));
    for (id, days) in ids.iter().zip([40, 40, 31, 29]) {
        backdate(&scratch, id, days * DAY);
    }
    scratch.bash("cd ../store; mkdir -p pending init; touch -d 2001-01-01 pending/x init/y config.toml").ok();
    let report = gc(&scratch, "", &[]);
    assert_eq!(
        (expired(&report), &report["expired"][0]["cause"]),
        (vec![&*ids[0], &ids[2]], &json!("max_age"))
    );
    gc(&scratch, "", &[]);
    assert_eq!(index(&scratch), ids[2..]);
    assert!(!scratch.has(&format!("../store/ops/{}.journal", ids[0])));
    scratch.bash("cd ../store; ls pending/x init/y config.toml").ok();
    scratch.guard(&["verify"]).ok().prints("3 operations and 2 saved files");
}

#[test]
fn rewriting_the_index_loses_no_operation_that_begins_meanwhile() {
    let scratch = Scratch::new("");
    run(&scratch, "true");
    // The script adds an id with no record to the index, which makes each `gc` rewrite the index.
    let script = "for w in 1 2 3; do for n in $(seq 25); do guard exec true; done & done
        while [ -n \"$(jobs -r)\" ]; do echo aaaaaa >> ../store/index; guard gc || exit; done; wait";
    scratch.bash(script).ok();
    let listed: Vec<String> = index(&scratch).into_iter().filter(|id| id != "aaaaaa").collect();
    assert_eq!((listed.len(), BTreeSet::from_iter(&listed).len()), (76, 76));
}

#[test]
fn identical_copies_and_hard_links_are_stored_and_counted_once() {
    let scratch = Scratch::new(
        "head -c 1M /dev/urandom > a; cp a b; cp a c; cp a ../copy; head -c 1M /dev/urandom > l; ln l m",
    );
    let [a, ..] = ["truncate -s 5 a", "truncate -s 6 b", "rm l", "rm m", "truncate -s 7 c"]
        .map(|command| run(&scratch, command));
    // That is one copy of `a`, `b` and `c`, the inode of `l` and `m`, and one backup of that inode.
    assert_eq!(megabytes_in_trash(&scratch), 3);
    assert_eq!(gc(&scratch, "max_size = '3.5MB'", &[])["left"]["bytes"].as_u64().unwrap() >> 20, 3);

    backdate(&scratch, &a, 31 * DAY);
    let freed = gc(&scratch, "", &[])["freed"].take();
    assert_eq!((&freed["operations"], &freed["files"]), (&json!(1), &json!(1)));
    assert!(freed["bytes"].as_u64().unwrap() < 100, "only the five bytes that it wrote are its own");
    scratch.guard(&["verify"]).ok();
    scratch.guard(&["rollback", "--last", "4", "--yes"]).ok();
    scratch.bash("cmp ../copy b && cmp b c && test l -ef m").ok();
}

#[test]
fn a_tree_that_came_back_no_longer_counts() {
    let scratch = with_files("tree/a tree/b last");
    scratch.bash("cd tree; touch $(seq 200)").ok();
    let tree = run(&scratch, "rm -rf tree");
    run(&scratch, "rm last");
    assert_eq!(gc(&scratch, "", &[])["left"]["files"], 203);
    scratch.guard(&["rollback", &tree, "--path", "tree/a", "--yes"]).ok();
    assert_eq!(gc(&scratch, "", &[])["left"]["files"], 202);
    scratch.guard(&["verify"]).ok();
    scratch.guard(&["rollback", &tree, "--yes"]).ok();
    assert_eq!(gc(&scratch, "", &[])["left"]["files"], 1);
    scratch.guard(&["verify"]).ok();
}

#[test]
fn expiry_follows_no_symlink_and_minds_no_mode() {
    let scratch = with_files("keep/build/file tree/build/deep/file last");
    scratch.bash("ln -s $PWD/keep tree/target; ln -s $PWD/keep link; chmod 500 tree/build/deep").ok();
    fs::write(
        scratch.root.join("plan.json"),
        r#"[{"action":"delete","path":"tree"},{"action":"delete","path":"link"}]"#,
    )
    .unwrap();
    scratch.guard(&["apply", "--yes", "../plan.json"]).ok();
    run(&scratch, "rm last");
    let before = scratch.snapshot();
    assert_eq!(gc(&scratch, "max_size = 1", &[])["left"]["files"], 1);
    assert_eq!(megabytes_in_trash(&scratch), 1);
    scratch.snapshot().assert_is(&before);
}

#[test]
fn clean_up_happens_by_itself_but_not_after_every_command() {
    let scratch = with_files("a b c d e");
    run(&scratch, "rm a");
    run(&scratch, "true");
    assert!(!scratch.read("../store/tally").contains("held"));
    fs::write(scratch.store.join("config.toml"), "[store]\nmax_size = '2.5MB'\n").unwrap();
    for command in ["rm b", "rm c", "rm d", "rm e"] {
        run(&scratch, command);
    }
    wait_until("the trash has shrunk", || megabytes_in_trash(&scratch) == 2);
    scratch.guard(&["rollback", "--last", "2", "--yes"]).ok();
    assert!(scratch.has("d") && scratch.has("e"));
}

#[test]
fn what_a_plan_saved_is_cleaned_up_after_the_next_command() {
    let scratch = with_files("a b");
    fs::write(scratch.root.join("limits.toml"), "[store]\nmax_size = '1.5MB'\n").unwrap();
    for file in ["a", "b"] {
        fs::write(scratch.root.join("plan.json"), json!([{"action": "delete", "path": file}]).to_string())
            .unwrap();
        scratch.guard(&["apply", "--yes", "../plan.json"]).ok();
    }
    scratch.guard(&["--config", "../limits.toml", "exec", "true"]).ok();
    wait_until("the trash has shrunk", || megabytes_in_trash(&scratch) == 1);
}

#[test]
fn a_guarded_command_may_look_but_not_collect() {
    let scratch = with_files("a b");
    fs::write(scratch.root.join("limits.toml"), "[store]\nmax_size = 1\n").unwrap();
    run(&scratch, "rm a");
    run(&scratch, "rm b");
    let gc = format!("{GUARD} --config ../limits.toml gc");
    scratch.exec(&format!("{gc} --dry-run")).ok().prints("would expire");
    scratch.exec(&gc).exits(125).says("a guarded command may not delete");
    assert_eq!(megabytes_in_trash(&scratch), 2);
}

#[test]
fn a_broken_config_deletes_nothing() {
    let scratch = with_files("a b");
    let old = run(&scratch, "rm a");
    run(&scratch, "rm b");
    backdate(&scratch, &old, 31 * DAY);
    fs::write(scratch.store.join("config.toml"), "[store]\nmax_age = '1 yaer'\n").unwrap();
    scratch.guard(&["gc"]).exits(125).says("max_age");
    assert_eq!(megabytes_in_trash(&scratch), 2);
}
