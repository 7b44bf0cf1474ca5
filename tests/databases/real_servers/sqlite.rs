//! Undoing a prompt that changed a SQLite file, when the file has been written to again since.

use super::Connection;
use crate::common::Scratch;
use crate::common::agent::Agent;

fn project(journal_mode: &str) -> Scratch {
    let set_up = "create table book (id, pages); insert into book values (1, 412); create table visit (n)";
    Scratch::new(&format!("echo a > a; sqlite3 app.db 'pragma journal_mode = {journal_mode}; {set_up}'"))
}

fn migrate(scratch: &Scratch) -> String {
    Agent::new(scratch, "s1")
        .turn("migrate", "echo b > a; sqlite3 app.db 'alter table book drop column pages'")
}

/// Checks that a plain undo is refused, and that `--keep-databases` and `--force` each work. The caller must have added
/// one row to the table `visit` after `turn`.
fn offers_both_choices(scratch: &Scratch, turn: &str, before_forcing: impl FnOnce()) {
    let query = |sql: &str| scratch.bash(&format!("sqlite3 -readonly app.db '{sql}'")).ok().stdout;
    scratch
        .guard(&["undo", "--yes"])
        .exits(1)
        .says("app.db is a database that was written to")
        .says("--keep-databases");
    scratch.guard(&["undo", "--yes", "--keep-databases"]).ok();
    assert_eq!((scratch.read("a"), query("select count(*) from visit")), ("a\n".into(), "1\n".into()));
    before_forcing();
    scratch.guard(&["undo", "--yes", "--force", turn]).ok();
    assert_eq!(
        query("pragma integrity_check; select pages from book; select count(*) from visit"),
        "ok\n412\n0\n"
    );
    scratch.guard(&["redo", "--yes", "--force"]).ok();
    assert_eq!(query("select count(*) from visit"), "1\n");
}

#[test]
#[ignore = "needs sqlite3"]
fn one_page_view_later() {
    let scratch = project("delete");
    let turn = migrate(&scratch);
    scratch.bash("sqlite3 app.db 'insert into visit values (1)'").ok();
    offers_both_choices(&scratch, &turn, || ());
}

#[test]
#[ignore = "needs sqlite3"]
fn the_later_write_is_only_in_the_log() {
    let scratch = project("wal");
    let turn = migrate(&scratch);
    let mut connection = Connection::open(&scratch, "sqlite3 app.db");
    assert_eq!(connection.ask("insert into visit values (1) returning n"), "1");
    // A program that is killed leaves SQLite's write-ahead log behind.
    offers_both_choices(&scratch, &turn, || connection.0.kill().unwrap());
}

#[test]
#[ignore = "needs sqlite3"]
fn the_migration_was_only_in_the_log() {
    let scratch = project("wal");
    let mut connection = Connection::open(&scratch, "sqlite3 app.db");
    assert_eq!(connection.ask("select pages from book"), "412");
    let turn = migrate(&scratch);
    assert_eq!(connection.ask("insert into visit values (1) returning n"), "1");
    drop(connection);
    offers_both_choices(&scratch, &turn, || ());
}
