//! `guard apply` previews a plan, asks, and carries the plan out as one operation.

use std::os::unix::fs::MetadataExt;

use crate::common::terminal::Terminal;
#[cfg(target_os = "linux")]
use crate::common::tree;
use crate::common::{GUARD, Scratch};
use crate::{DOWNLOADS, apply, listing, save_plan};

fn fixture(name: &str) -> String {
    format!("{}/fixtures/plans/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn a_plan_is_one_operation_that_one_rollback_undoes() {
    for name in ["downloads.json", "chat-reply.md"] {
        let scratch = Scratch::new(DOWNLOADS);
        let before = scratch.snapshot();
        scratch.guard(&["apply", &fixture(name), "--yes"]).ok().says("3 moved").says("guard rollback");
        assert_eq!(
            listing(&scratch).replace("Organized", "O"),
            "Downloads Downloads/todo.txt O O/Inbox O/Invoices O/Invoices/invoice-march.pdf O/Notes \
             O/Notes/café menu.txt O/Photos O/Photos/2024 holiday O/Photos/2024 holiday/1.jpg \
             O/Photos/2024 holiday/2.jpg O/todo.txt"
        );
        assert_eq!(scratch.read("Organized/todo.txt"), "new\n");
        scratch.guard(&["trash", "list"]).ok().prints("invoice-march (1).pdf");
        scratch.guard(&["rollback", "--yes"]).ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn targets_mean_what_their_writer_would_expect() {
    for (step, wanted) in [
        ("move f e", "d d/x e e/f"),
        ("move f n/", "d d/x e n n/f"),
        ("move f n/g", "d d/x e n n/g"),
        ("move d e", "e e/d e/d/x f"),
        ("move d n/", "e f n n/d n/d/x"),
        ("move d/ n/", "e f n n/x"),
        ("move d e/d/", "e e/d e/d/x f"),
        ("move d/x .", "d e f x"),
        ("rename f g", "d d/x e g"),
        ("move f ~/../ws/g", "d d/x e g"),
        ("keep f", "d d/x e f"),
    ] {
        let scratch = Scratch::new("mkdir d e; touch f d/x");
        apply(&scratch, &[step]).ok();
        assert_eq!(listing(&scratch), wanted, "{step}");
    }
}

#[test]
fn a_dry_run_previews_and_changes_nothing() {
    let scratch = Scratch::new(DOWNLOADS);
    let (before, plan) = (scratch.snapshot(), fixture("downloads.json"));
    let done = scratch.guard(&["apply", &plan, "--dry-run", "--yes"]).ok();
    done.prints("Downloads/holiday/ -> Organized/Photos/2024 holiday/").prints("same as invoice-march.pdf");
    let plan = save_plan(&scratch, &["move Downloads/holiday/1.jpg .", "delete Downloads/holiday"]);
    let report = scratch.guard(&["apply", plan, "--dry-run", "--json"]).ok().json();
    assert_eq!(report["status"], "dry_run");
    assert_eq!(report["changes"][1]["files"], 1, "the folder holds one file by then");
    scratch.snapshot().assert_is(&before);
}

#[test]
fn asks_on_the_terminal_even_when_the_plan_is_on_stdin() {
    let scratch = Scratch::new("touch a");
    let command = format!("guard apply - < {}", save_plan(&scratch, &["move a b"]));
    for (answer, code, wanted) in [("\n", 126, "a"), ("y\n", 0, "b")] {
        let mut terminal = Terminal::start(&scratch, &["bash", "-c", &command]);
        assert_eq!(terminal.expect("a -> b").expect("/N]").send(answer).wait(), code);
        assert_eq!(listing(&scratch), wanted);
    }
}

#[test]
fn without_a_terminal_it_waits_for_guard_approve() {
    let scratch = Scratch::new("touch a");
    let plan = save_plan(&scratch, &["move a b"]);
    let refused = scratch.guard(&["apply", plan]).exits(126).says("a -> b").says("guard approve ");
    let id = refused.stderr.split("guard approve ").nth(1).unwrap().split('`').next().unwrap();
    assert_eq!(Terminal::start(&scratch, &[GUARD, "approve", id]).expect("/N]").send("y\n").wait(), 0);
    scratch.guard(&["apply", save_plan(&scratch, &["move a other"])]).exits(126);
    scratch.guard(&["apply", save_plan(&scratch, &["move a b"])]).ok();
    assert_eq!(listing(&scratch), "b");
}

#[test]
fn what_changes_while_the_question_waits_stops_the_plan() {
    for meanwhile in ["echo mine > e/a", "touch d/precious", "rmdir e; ln -s ~ e"] {
        let scratch = Scratch::new("mkdir d e; touch a d/old");
        let plan = save_plan(&scratch, &["delete d", "move a e/a"]);
        let mut terminal = Terminal::start(&scratch, &[GUARD, "apply", plan]);
        terminal.expect("/N]");
        scratch.bash(meanwhile).ok();
        let before = scratch.snapshot();
        assert_eq!(terminal.send("y\n").expect("files changed while the plan waited").wait(), 1);
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
fn says_when_the_trash_still_holds_the_space() {
    let scratch = Scratch::new("mkdir d; touch d/f small");
    assert!(!apply(&scratch, &["delete small"]).ok().stderr.contains("trash holds"));
    apply(&scratch, &["delete d"]).ok().says("until `guard trash empty`");
}

#[test]
fn a_move_keeps_the_inode() {
    let scratch = Scratch::new("touch a");
    let inode = |name| scratch.workspace.join(name).metadata().unwrap().ino();
    let before = inode("a");
    apply(&scratch, &["move a x/y/b"]).ok();
    assert_eq!(inode("x/y/b"), before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_move_across_filesystems_keeps_metadata() {
    let scratch = Scratch::new(
        "mkdir -p d/sub; echo data > d/f; ln d/f d/twin; ln -s f d/link; truncate -s 64M d/sparse
         chmod 640 d/f; chmod 750 d/sub; touch -h -d '2001-02-03 04:05:06.789' d/* d",
    );
    let (folder, far) = (scratch.workspace.join("d"), tempfile::tempdir_in("/dev/shm").unwrap());
    assert_ne!(folder.metadata().unwrap().dev(), far.path().metadata().unwrap().dev());
    rustix::fs::setxattr(folder.join("f"), "user.origin", b"web", rustix::fs::XattrFlags::empty()).unwrap();
    let (before, moved) = (scratch.snapshot(), tree::snapshot(&folder));
    apply(&scratch, &[format!("move d {}/", far.path().display())]).ok();
    assert!(!scratch.has("d"));
    tree::snapshot(&far.path().join("d")).assert_is(&moved);
    assert_eq!(far.path().join("d/sparse").metadata().unwrap().blocks(), 0);
    scratch.guard(&["rollback", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
    assert!(!far.path().join("d").exists());
}

#[test]
fn works_under_an_outer_guard() {
    let scratch = Scratch::new(DOWNLOADS);
    let before = scratch.snapshot();
    scratch.exec(&format!("guard apply --yes '{}'", fixture("downloads.json"))).ok();
    assert!(scratch.has("Organized/Inbox"));
    scratch.guard(&["rollback", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_plan_that_cannot_be_read_gets_its_cause() {
    let scratch = Scratch::new("touch a");
    let cut_short = br#"[{"action": "delete", "path": "a"}, {"action": "mo"#;
    scratch.guard_with_input(&["apply", "-", "--yes"], cut_short).exits(1).says("never closed");
    assert_eq!(scratch.guard(&["apply", "-", "--json"]).exits(1).json()["status"], "invalid");
    scratch.guard(&["apply", "absent.json"]).exits(125).says("cannot read the plan absent.json");
    scratch.guard(&["apply", "/dev/zero"]).exits(125).says("split it");
    assert!(scratch.has("a"));
}
