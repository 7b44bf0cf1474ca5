//! A deleted file can still be changed in the trash, through another hard link or an open descriptor.

use crate::common::Scratch;

/// `dir` is big enough for `rm -r` to move it in one rename.
const FILES: &str = "mkdir -p dir/sub; touch dir/{1..120}; echo old > dir/sub/f; chmod 640 dir/sub/f";

/// Commands that take the inode of `dir/sub/f` away from that path.
const DELETIONS: [&str; 6] = [
    "rm dir/sub/f",
    "rm -rf dir",
    "sed -i s/old/new/ dir/sub/f",
    "chmod 600 dir/sub/f; rm dir/sub/f",
    "rm dir/sub/f; (while [ -e ../plan.json ]; do sleep 0.1; done) >&- 2>&- &",
    "guard apply --yes ../plan.json",
];

fn scratch_after(setup: &str) -> Scratch {
    let plan = r#"echo '[{"op": "delete", "path": "dir"}]' > ../plan.json"#;
    Scratch::new(&format!("{FILES}; {plan}; {setup}"))
}

fn delete(scratch: &Scratch, command: &str) {
    drop(if command.starts_with("guard") { scratch.user(command) } else { scratch.agent(command) });
}

#[test]
fn a_file_comes_back_as_it_was_although_its_other_link_was_written() {
    for command in DELETIONS {
        let scratch = scratch_after("ln dir/sub/f twin");
        delete(&scratch, command);
        scratch.user("echo mine > twin; guard gc; guard verify");
        for verb in ["rollback", "redo", "rollback"] {
            scratch.run(verb).ok();
            assert_eq!(scratch.read("twin"), "mine\n", "{verb} of {command}");
        }
        assert_eq!(
            scratch.user("cat dir/sub/f; stat -c %a dir/sub/f; guard verify >&2"),
            "old\n640",
            "{command}"
        );
    }
}

#[test]
fn an_undo_never_overwrites_a_later_edit_through_a_link_in_the_trash() {
    let with_job = "echo agent > a; rm a; (while [ -e twin ]; do sleep 0.1; done) >&- 2>&- &";
    for commands in
        [&["echo agent > a; rm a"][..], &[with_job], &["echo agent > a", "rm a"], &["chmod 600 a", "rm a"]]
    {
        let scratch = Scratch::new("echo old > a; ln a twin");
        commands.iter().for_each(|command| drop(scratch.agent(command)));
        scratch.user("echo 'my own' > twin");
        scratch.run(&format!("rollback --last {}", commands.len())).ok().says("restored as a copy");
        assert_eq!(scratch.user("cat a twin"), "old\nmy own", "{commands:?}");
    }
}

#[test]
fn an_edit_between_two_operations_on_the_links_of_one_file_is_a_conflict() {
    for later in ["ln a new", "echo two >> twin", "echo two >> twin; rm twin"] {
        let scratch = Scratch::new("echo old > a; ln a twin");
        scratch.agent("echo one >> a");
        scratch.user("echo mine >> a");
        scratch.agent(later);
        scratch.refuses("rollback --last 2").says("was edited");
    }
}

#[test]
fn a_mode_that_was_set_through_the_other_link_is_kept() {
    let scratch = Scratch::new("echo secret > a; chmod 644 a; ln a twin");
    scratch.agent("rm a");
    scratch.user("chmod 600 twin");
    scratch.run("rollback").ok();
    assert_eq!(scratch.user("test a -ef twin; stat -c %a twin"), "600");
}

#[test]
fn a_link_that_nobody_wrote_through_comes_back_as_a_link() {
    for command in DELETIONS {
        let scratch = scratch_after("ln dir/sub/f twin");
        delete(&scratch, command);
        scratch.run("rollback").ok().never_says("copy");
        scratch.user("test dir/sub/f -ef twin");
    }
}

#[test]
fn history_and_the_trash_show_the_version_that_was_deleted() {
    let scratch = Scratch::new("echo old > a; ln a twin");
    let id = scratch.agent("rm a");
    scratch.user("echo mine > twin");
    assert_eq!(scratch.user(&format!("guard show {id}^:a")), "old");
    scratch.guard(&["diff", &id]).ok().prints("-old");
    scratch.run("trash restore a --to copy").ok();
    scratch.run("trash restore a").ok();
    assert_eq!(scratch.user("cat copy a twin"), "old\nold\nmine");
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_server_writes_to_a_deleted_file_is_a_later_edit() {
    use std::io::Write;

    for (setup, command) in
        [("true", "rm dir/sub/f"), ("true", "rm -rf dir"), ("ln dir/sub/f twin", "rm dir/sub/f twin")]
    {
        let scratch = scratch_after(setup);
        let mut server =
            std::fs::File::options().append(true).open(scratch.workspace.join("dir/sub/f")).unwrap();
        scratch.agent(command);
        server.write_all(b"after the deletion\n").unwrap();
        scratch.user("guard verify");
        scratch.run("trash restore dir/sub/f --to ../copy").ok();
        assert_eq!(scratch.read("../copy"), "old\nafter the deletion\n");
        scratch.user("guard rollback --yes");
        scratch.refuses("rollback").says("still had it open").says("--merge");
        scratch.run("undo").ok().says("merged with later edits");
        server.write_all(b"after the undo\n").unwrap();
        assert_eq!(scratch.read("dir/sub/f"), "old\nafter the deletion\nafter the undo\n", "{command}");
    }
}
