//! `guard scan` describes a folder without changing it or revealing credentials.

use serde_json::{Value, json};

use crate::common::Scratch;
use crate::{DOWNLOADS, bash_unprivileged};

fn entry<'a>(scan: &'a Value, path: &str) -> &'a Value {
    let found = scan["entries"].as_array().unwrap().iter().find(|entry| entry["path"] == path);
    found.unwrap_or_else(|| panic!("no {path} in {scan:#}"))
}

#[test]
fn describes_each_file_by_its_content() {
    let scratch = Scratch::new(
        r"mkdir d; printf 'Dear  Ada,\n\n\033[2Jhello' > d/Letter.TXT; touch -d 1970-01-02T00:00:00Z d/Letter.TXT
          printf '\x89PNG\r\n\x1a\n\0' > d/picture.txt; touch -d 1969-12-31T00:00:00Z d/empty; seq 1000 > d/long",
    );
    let scan = scratch.guard(&["scan", "d", "--json"]).ok().json();
    assert_eq!(
        *entry(&scan, "d/Letter.TXT"),
        json!({"path": "d/Letter.TXT", "kind": "file", "size": 21, "extension": "txt",
               "mtime": "1970-01-02T00:00:00Z", "mime": "text/plain", "excerpt": "Dear Ada, [2Jhello"})
    );
    assert_eq!(entry(&scan, "d/picture.txt")["mime"], "image/png");
    assert_eq!(entry(&scan, "d/empty")["mtime"], "1969-12-31T00:00:00Z");
    assert_eq!(entry(&scan, "d/long")["excerpt"].as_str().unwrap().len(), 160);
    assert_eq!((&scan["files"], &scan["bytes"]), (&json!(4), &json!(21 + 9 + 3893)));
}

#[test]
fn people_get_a_summary() {
    let scratch = Scratch::new(&format!(r"{DOWNLOADS}; seq 99 > $'big\e[2J'"));
    let done = scratch.guard(&["scan", "Downloads", "--duplicates"]).ok();
    let done =
        done.prints("Downloads: 7 files").prints("30 B  2 files  application/pdf").prints(r"big\x1b[2J");
    assert_eq!(done.prints("1 group, wasting 15 B").prints("=  Downloads/invoice-march (1).pdf").stderr, "");
}

#[test]
fn follows_no_symlink_opens_no_pipe_and_skips_the_trash() {
    let scratch = Scratch::new(
        "echo outside > ~/f; ln -s ~ out; ln -s ~/f link; ln -s loop loop; mkfifo pipe
         mkdir .guard-trash-7; touch .guard-trash-7/x",
    );
    let scan = scratch.guard(&["scan", "--json"]).ok().json();
    let kinds: Vec<_> = scan["entries"].as_array().unwrap().iter().map(|entry| &entry["kind"]).collect();
    assert_eq!(kinds, ["symlink", "symlink", "symlink", "special"]);
    assert!(!scan.to_string().contains("outside"));
}

/// Only Linux can read a file and leave its access time alone.
#[cfg(target_os = "linux")]
#[test]
fn changes_nothing_not_even_access_times() {
    let scratch = Scratch::new("mkdir d; echo a > d/a; echo a > d/b; touch -a -d @1000 d/a d");
    scratch.guard(&["scan", "--json", "--duplicates"]).ok();
    assert_eq!(scratch.bash("stat -c %X d d/a").stdout, "1000\n1000\n");
    assert!(!scratch.store.exists());
}

#[test]
fn reports_what_it_cannot_read_and_goes_on() {
    let scratch = Scratch::new("mkdir a; echo 12 > b; echo c > c; chmod 0 a b");
    let scan = bash_unprivileged(&scratch, "guard scan --json").ok().json();
    assert_eq!(
        (&entry(&scan, "b")["error"], &entry(&scan, "b")["size"]),
        (&json!("Permission denied"), &json!(3))
    );
    assert_eq!((&scan["unreadable"], &entry(&scan, "c")["excerpt"]), (&json!(2), &json!("c")));
    bash_unprivileged(&scratch, "guard scan").ok().prints("a: Permission denied");
    assert_eq!(scratch.guard(&["scan", "nope", "--json"]).exits(125).says("cannot scan nope").stdout, "");
    scratch.guard(&["scan", "c"]).exits(125).says("Not a directory");
}

#[test]
fn credentials_get_no_excerpt() {
    let scratch = Scratch::new(
        "cd; mkdir .ssh; echo hunter2 | tee .ssh/work .netrc .env.local
         echo 'db_password: hunter2' > settings.yml; echo milk > list",
    );
    let scan = scratch.guard(&["scan", "~", "--json"]).ok().json();
    assert!(!scan.to_string().contains("hunter2"), "{scan:#}");
    assert_eq!(entry(&scan, "~/.ssh/work")["sensitive"], true);
    assert_eq!(entry(&scan, "~/list")["excerpt"], "milk");
}

#[cfg(target_os = "linux")]
#[test]
fn keeps_out_of_what_the_sandbox_hides() {
    let scratch = Scratch::new("mkdir private; touch private/diary public");
    let scan = scratch
        .guard(&["scan", "--json", "--sandbox", "landlock", "--hide", "private"])
        .ok()
        .prints("public")
        .json();
    assert_eq!(entry(&scan, "private")["error"], "hidden by the sandbox");
    assert!(!scan.to_string().contains("diary"));
    scratch
        .guard(&["scan", "private", "--sandbox", "landlock", "--hide", "private"])
        .exits(125)
        .says("the sandbox hides it");
}

#[test]
fn duplicates_are_identical_to_the_last_byte() {
    let scratch = Scratch::new(
        "grow() { dd if=/dev/null of=$1 bs=1 seek=$2; }
         grow sparse 1048576; echo end >> sparse; cat sparse | cat > dense; ln dense linked
         grow late 1048576; echo End >> late; grow shifted 524288; echo end >> shifted
         grow shifted 1048580; echo one > alone; ln alone same-inode; touch empty1 empty2",
    );
    let scan = scratch.guard(&["scan", "--json", "--duplicates"]).ok().json();
    let paths = ["dense", "linked", "sparse"];
    assert_eq!(
        scan["duplicates"],
        json!([{"group": 1, "size": 1_048_580, "wasted": 1_048_580, "paths": paths}])
    );
}

#[test]
fn pages_stay_within_their_bound_and_add_up_to_the_whole() {
    let scratch = Scratch::new("mkdir d; for i in {1..40}; do echo é$((i % 3)) > d/$i.txt; done");
    let whole = scratch.guard(&["scan", "--json", "--duplicates"]).ok().json();
    let paths = |scan: &Value| -> Vec<Value> {
        let groups = scan["duplicates"].as_array().unwrap().iter();
        groups.flat_map(|group| group["paths"].as_array().unwrap().clone()).collect()
    };
    let (mut entries, mut duplicates, mut offset) = (Vec::new(), Vec::new(), json!(0));
    while !offset.is_null() {
        let done =
            scratch.bash(&format!("guard scan --json --duplicates --max-chars 1500 --offset {offset}")).ok();
        assert!(done.stdout.chars().count() <= 1500);
        let page = done.json();
        assert_eq!(page["files"], 40);
        entries.extend(page["entries"].as_array().unwrap().clone());
        duplicates.extend(paths(&page));
        offset = page["next_offset"].clone();
    }
    assert_eq!((json!(entries), duplicates), (whole["entries"].clone(), paths(&whole)));
    assert_eq!(scratch.guard(&["scan", "--json", "--limit", "3"]).ok().json()["next_offset"], 3);
    scratch.guard(&["scan", "--json", "--max-chars", "50"]).exits(125).says("allow at least");
}

/// This test is for Linux, since macOS's filesystem refuses a name that is not UTF-8.
#[cfg(target_os = "linux")]
#[test]
fn a_plan_can_quote_back_any_name() {
    let scratch = Scratch::new(
        r#"touch $'caf\xe9' 'lit\xe9' $'new\nline' '$(touch pwned)' '*' ./-rf '~' '$HOME' ' pad ' 'a\b' '~$w.docx'"#,
    );
    let before = scratch.bash("ls -b").stdout;
    let scan = scratch.guard(&["scan", "--json"]).ok().json();
    entry(&scan, r"caf\xe9");
    let step = |entry: &Value| {
        let to = format!("new/{}", entry["path"].as_str().unwrap());
        json!({"action": "move", "path": entry["path"], "to": to})
    };
    let plan: Value = scan["entries"].as_array().unwrap().iter().map(step).collect();
    scratch.guard_with_input(&["apply", "-", "--yes"], plan.to_string().as_bytes()).ok();
    assert_eq!((scratch.bash("ls -b new").stdout, scratch.bash("ls").stdout), (before, "new\n".into()));
}
