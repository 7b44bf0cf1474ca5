//! Tool calls whose start and end reach different guard processes, or whose end is never reported.

use crate::TREE;
use crate::common::Scratch;

#[test]
fn what_happens_between_calls_is_the_users() {
    let scratch = Scratch::new(TREE);
    scratch.before("one");
    scratch.bash("rm top").ok();
    scratch.after("one");
    scratch.bash("echo mine > src/a").ok();
    scratch.before("two");
    scratch.bash("rm src/b").ok();
    scratch.after("two");
    scratch.rollback(&["--session", "s1"]).ok();
    assert_eq!(["top", "src/a", "src/b"].map(|path| scratch.read(path)), ["top\n", "mine\n", "two\n"]);
}

#[test]
fn calls_that_overlap_or_repeat_record_each_change_once() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    scratch.before("one");
    scratch.bash("echo 1 > top").ok();
    scratch.before("one");
    scratch.before("two");
    scratch.bash("echo 2 > top; rm src/a").ok();
    scratch.after("one");
    scratch.bash("rm src/b").ok();
    scratch.after("two");
    scratch.after("two");
    let deleted: u64 = scratch.operations().iter().filter_map(|it| it["counts"]["deleted"].as_u64()).sum();
    assert_eq!(deleted, 2);
    scratch.rollback(&["--session", "s1"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn hard_links_that_overlapping_calls_delete_come_back_as_links() {
    for between in [Scratch::before, Scratch::after] {
        let scratch = Scratch::new("echo a > a; ln a b");
        let before = scratch.snapshot();
        scratch.before("one");
        scratch.before("two");
        scratch.bash("rm a").ok();
        between(&scratch, "two");
        scratch.bash("rm b").ok();
        scratch.after("one");
        scratch.rollback(&["--since", "1h"]).ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn hooks_that_run_at_once_lose_nothing() {
    let scratch = Scratch::new("for n in {0..5}; do echo $n > $n; done");
    let before = scratch.snapshot().without_times();
    std::thread::scope(|scope| {
        for number in 0..6 {
            let scratch = &scratch;
            scope.spawn(move || {
                scratch.before(&format!("call{number}"));
                scratch.bash(&format!("mv {number} moved{number}; echo more >> moved{number}")).ok();
                scratch.after(&format!("call{number}"));
            });
        }
    });
    scratch.rollback(&["--session", "s1"]).ok();
    scratch.snapshot().without_times().assert_is(&before);
}

/// A scan that overlaps a rename can find the file under neither name, as it does here while the file is outside.
#[test]
fn a_file_that_one_scan_missed_is_not_taken_for_one_moved_in_from_outside() {
    let scratch = Scratch::new("echo a > a; sleep 0.1");
    let before = scratch.snapshot().without_times();
    scratch.before("one");
    scratch.before("two");
    scratch.bash("mv a ../away").ok();
    scratch.after("two");
    scratch.bash("mv ../away b").ok();
    scratch.after("one");
    scratch.rollback(&["--session", "s1"]).ok();
    scratch.snapshot().without_times().assert_is(&before);
}

#[test]
fn a_call_that_never_ends_is_undone_and_claims_nothing_later() {
    let scratch = Scratch::new(TREE);
    scratch.before("killed");
    scratch.bash("rm top").ok();
    scratch.rollback(&[]).ok();
    scratch.bash("echo mine > src/a").ok();
    scratch.event("s1", "UserPromptSubmit", None);
    scratch.rollback(&[]).exits(1).says("nothing to roll back");
    assert_eq!([scratch.read("top"), scratch.read("src/a")], ["top\n", "mine\n"]);
}

#[test]
fn a_look_at_the_log_does_not_cost_a_running_call_its_rest() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    scratch.before("slow");
    scratch.bash("rm top; guard log; rm -r src").ok();
    scratch.after("slow");
    scratch.rollback(&["--session", "s1"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn what_guard_records_inside_a_call_is_not_recorded_again() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    scratch.before("outer");
    scratch.bash("echo 1 > top; guard exec --yes 'echo 2 > top; rm src/a'; echo 3 > top").ok();
    scratch.after("outer");
    scratch.rollback(&["--last", "3"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn another_sessions_prompt_leaves_a_running_call_open() {
    let scratch = Scratch::new(TREE);
    scratch.before("slow");
    scratch.event("s2", "UserPromptSubmit", None);
    scratch.bash("rm top").ok();
    scratch.event("s2", "PreToolUse", Some(("quick", "./quick")));
    scratch.event("s2", "PostToolUse", Some(("quick", "./quick")));
    scratch.after("slow");
    scratch.rollback(&["--session", "s1"]).ok();
    assert_eq!(scratch.read("top"), "top\n");
}

fn edit_event(scratch: &Scratch, name: &str, file: &str) {
    let input = serde_json::json!({"file_path": scratch.workspace.join(file)});
    scratch.tool_event("s1", name, Some((file, "Edit", input)));
}

#[test]
fn an_edit_is_undone_exactly_with_no_snapshot_of_the_workspace() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    for (file, edit) in [
        ("src/a", "sed -i s/one/1/ src/a"),
        ("docs/n", "touch temp; echo new > docs/n; rm temp"),
        ("new/deep/file", "mkdir -p new/deep; touch $_/file"),
    ] {
        edit_event(&scratch, "PreToolUse", file);
        scratch.bash(edit).ok();
        edit_event(&scratch, "PostToolUse", file);
    }
    assert_eq!(scratch.bash("find ../store/snapshots -name workspace").ok().stdout, "");
    assert!(!scratch.guard(&["log"]).ok().stdout.contains("static"));
    scratch.rollback(&["--session", "s1"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_command_that_begins_during_an_edit_costs_neither_it_nor_the_user_anything() {
    for has_old_snapshot in [false, true] {
        for (early, late) in
            [("echo new > top", ":"), (": > top", "echo new >> top"), (":", "echo new > top")]
        {
            let scratch = Scratch::new(TREE);
            if has_old_snapshot {
                scratch.before("old");
                scratch.after("old");
            }
            scratch.bash("echo mine > top; echo mine > src/a").ok();
            let before = scratch.snapshot();
            edit_event(&scratch, "PreToolUse", "top");
            scratch.bash(early).ok();
            scratch.before("command");
            scratch.bash(&format!("{late}; rm src/b")).ok();
            edit_event(&scratch, "PostToolUse", "top");
            scratch.after("command");
            scratch.rollback(&["--session", "s1"]).ok();
            scratch.snapshot().assert_is(&before);
        }
    }
}

#[test]
fn an_edit_through_a_symlink_is_undone_where_it_lands() {
    for target in ["top", "src/new", "../outside", "chain"] {
        let scratch = Scratch::new(&format!("{TREE}; ln -s docs/new chain; ln -s {target} link"));
        let before = scratch.snapshot();
        edit_event(&scratch, "PreToolUse", "link");
        scratch.bash("echo new > link").ok();
        edit_event(&scratch, "PostToolUse", "link");
        scratch.rollback(&[]).ok();
        scratch.snapshot().assert_is(&before);
        assert!(!scratch.has("../outside"));
    }
}

#[test]
fn an_edit_owns_the_folders_that_it_makes_after_a_command_removed_them() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    edit_event(&scratch, "PreToolUse", "src/lib/new");
    scratch.before("command");
    scratch.bash("rm -r src").ok();
    scratch.after("command");
    scratch.bash("mkdir -p src/lib; echo new > src/lib/new").ok();
    edit_event(&scratch, "PostToolUse", "src/lib/new");
    scratch.rollback(&[]).ok();
    assert!(!scratch.has("src"));
    scratch.rollback(&["--session", "s1"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_refused_edit_claims_only_its_own_file() {
    let scratch = Scratch::new(TREE);
    edit_event(&scratch, "PreToolUse", "top");
    scratch.bash("echo mine > src/a; rm src/b").ok();
    scratch.event("s1", "UserPromptSubmit", None);
    scratch.rollback(&[]).exits(1).says("nothing to roll back");
}

#[test]
fn a_call_is_found_though_the_agent_has_changed_folder() {
    let mut scratch = Scratch::new(TREE);
    scratch.before("cd");
    scratch.bash("rm top").ok();
    let workspace = std::mem::replace(&mut scratch.workspace, scratch.home.clone());
    scratch.after("cd");
    scratch.workspace = workspace;
    scratch.bash("echo mine > src/a").ok();
    scratch.rollback(&[]).ok();
    assert_eq!([scratch.read("top"), scratch.read("src/a")], ["top\n", "mine\n"]);
}
