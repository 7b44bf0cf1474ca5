//! A database in history: undo, redo, checkpoints, `diff` and expiry, for each way in which guard records commands.

use serde_json::json;

use super::servers::{Engine, PASSWORD};
use super::{Connection, Project, on_each_server};
use crate::common::terminal::Terminal;
use crate::screen::Screen;

on_each_server!(
    a_migration_goes_back_under_a_connected_client,
    later_writes_are_a_conflict,
    every_route_records_it,
    each_command_of_a_run_with_no_hooks_has_its_own_change,
    each_typed_line_has_its_own_change,
    the_timeline_shows_and_undoes_it,
    old_versions_expire_and_the_newest_stays,
    checkpoints_hold_it,
    a_dropped_database_comes_back,
    every_kind_of_object_comes_back,
);

fn a_migration_goes_back_under_a_connected_client(project: Project) {
    let mut connection = Connection::open(&project.scratch, &project.server.client());
    assert_eq!(connection.ask("select pages from book"), "412");
    let migration = "./sql 'alter table book drop column pages; insert into book values (default)'";
    let call =
        project.agent().hears("migrate").begins("Bash", json!({"command": "python3 manage.py migrate"}));
    let turn = project.agent().finishes(call, migration).edits("a", "echo b > a").stops();

    let diff = project
        .guard(&["diff", &turn])
        .ok()
        .prints("database:shop")
        .prints("book: 1 row")
        .prints("book: 2 rows");
    assert!(diff.stdout.lines().any(|line| line.starts_with('-') && line.contains("pages")), "{diff:?}");
    assert!(!project.guard(&["diff", "--patch", &turn]).ok().stdout.contains("database:shop"));

    let undone = project.guard(&["undo", "--yes", "--json"]).ok().json();
    assert_eq!((&undone["complete"], &undone["stays"]), (&json!(true), &json!([])));
    assert_eq!(connection.ask("select pages from book"), "412");
    project.assert_is_as_at_first();

    project.guard(&["redo", "--yes"]).ok();
    assert_eq!(connection.ask("select count(*) from book"), "2");
    project.guard(&["undo", "--yes"]).ok();
    assert_eq!(connection.ask("insert into book (pages) values (1) returning id"), "2");
    project.guard(&["verify"]).ok();
    assert!(!project.scratch.has("database:shop"));
    assert!(!project.guard(&["db", "list"]).ok().prints("shop").stdout.contains(PASSWORD));
}

fn later_writes_are_a_conflict(project: Project) {
    let turn = project.migrate();
    project.sql("insert into book values (7)");
    project.guard(&["undo", "--yes"]).exits(1).says("written to after it ran").says("--keep-databases");
    assert_eq!(project.scratch.read("a"), "b\n");

    let kept = project.guard(&["undo", "--yes", "--json", "--keep-databases"]).ok().json();
    assert_eq!((kept["complete"].as_bool(), project.scratch.read("a").as_str()), (Some(false), "a\n"));
    assert_eq!(project.sql("select max(id) from book"), "7");

    project.guard(&["undo", "--yes", "--force", &turn]).ok();
    project.assert_is_as_at_first();
    project.guard(&["redo", "--yes"]).ok();
    assert_eq!(project.sql("select max(id) from book"), "7");
}

fn every_route_records_it(project: Project) {
    let command = "echo b > a; ./sql 'delete from book'";
    let hooked = r#"event() { printf '{"session_id":"s","cwd":"%s","hook_event_name":"%s","prompt":"p","tool_name":"Bash",
        "tool_use_id":"t","tool_input":{"command":"%s"}}' "$PWD" "$1" "$0" | guard hook claude; }
        event UserPromptSubmit; event PreToolUse; bash -c "$0"; event PostToolUse; event Stop"#;
    let routes: [(&[&str], &[&str]); 6] = [
        (&["exec", "--yes", command], &["rollback"]),
        (&["exec", "--yes", "--capture", "snapshot", command], &["rollback"]),
        (&["-c", command], &["rollback"]),
        (&["run", "--", "bash", "-c", command], &["rollback", "--session", "last"]),
        (&["run", "--", "bash", "-c", hooked, command], &["undo"]),
        (&["run", "--capture", "snapshot", "--", "bash", "-c", hooked, command], &["undo"]),
    ];
    for (route, undo) in routes {
        project.guard(route).ok();
        assert_eq!(project.sql("select count(*) from book"), "0", "{route:?}");
        project.guard(&[undo, &["--yes"]].concat()).ok();
        assert_eq!(project.sql("select count(*) from book"), "1", "{route:?}");
        project.assert_is_as_at_first();
    }
    // The user interrupts a call, so its end is never reported.
    project.agent().hears("empty it").begins("mcp__db__query", json!({"sql": "delete from book"}));
    project.sql("delete from book");
    project.guard(&["undo", "--yes"]).ok();
    project.assert_is_as_at_first();
}

fn each_command_of_a_run_with_no_hooks_has_its_own_change(project: Project) {
    let agent = r#"sh -c "./sql 'update book set pages = 1'"; ./sql 'update book set pages = 2'
        sh -c "echo b > a; ./sql 'delete from book'""#;
    project.guard(&["run", "--", "bash", "-c", agent]).ok();
    project.guard(&["rollback", "--yes"]).ok();
    assert_eq!(
        (project.sql("select pages from book"), project.scratch.read("a")),
        ("2".into(), "a\n".into())
    );
    // This rollback takes back `pages = 2`, which the agent's own process wrote between its two shell commands.
    project.guard(&["rollback", "--yes"]).ok();
    assert_eq!(project.sql("select pages from book"), "1");
    project.guard(&["rollback", "--yes", "--session", "last"]).ok();
    project.assert_is_as_at_first();
}

fn each_typed_line_has_its_own_change(project: Project) {
    std::fs::write(project.scratch.home.join(".bashrc"), "PS1='ready$?> '").unwrap();
    for capture in ["auto", "snapshot"] {
        let mut shell =
            Terminal::start(&project.scratch, &["guard", "run", "--capture", capture, "--", "bash"]);
        shell.expect("ready0> ");
        let mut enter = |line: &str| {
            shell.send(&format!("{line}\n")).expect("ready0> ");
            project.sql("select pages from book")
        };
        enter("./sql 'update book set pages = 1'");
        assert_eq!(enter("echo b > a; ./sql 'delete from book'"), "");
        assert_eq!(enter("guard undo --yes"), "1", "{capture}");
        enter("guard undo --yes");
        project.assert_is_as_at_first();
        assert_eq!(shell.send("exit\n").wait(), 0);
    }
}

fn the_timeline_shows_and_undoes_it(project: Project) {
    project.agent().turn("migrate", "./sql 'alter table book drop column pages'");
    let mut screen = Screen::timeline(&project.scratch);
    screen.shows("database:shop").shows("pages");
    screen.press("u").shows("Undo this turn?").press("y").shows("r brings it back").quit();
    project.assert_is_as_at_first();
}

fn old_versions_expire_and_the_newest_stays(project: Project) {
    let first = project.agent().turn("first", "./sql 'update book set pages = 1'");
    project.guard(&["trash", "empty", "--yes"]).ok();
    project.guard(&["gc"]).ok();
    assert_ne!(project.guard(&["undo", "--yes", &first]).says("expired").code, 0);
    project.scratch.exec("./sql 'delete from book'").ok().says("changed 1 database");
    project.guard(&["gc"]).ok();
    project.guard(&["rollback", "--yes"]).ok();
    assert_eq!(project.sql("select pages from book"), "1");
    project.guard(&["verify"]).ok();
}

fn checkpoints_hold_it(project: Project) {
    project.guard(&["checkpoint", "first"]).ok();
    project.sql("update book set pages = 5");
    let turn = project.migrate();
    project.guard(&["rollback", "--yes", "--to", &turn]).ok();
    assert_eq!(project.sql("select pages from book"), "5");

    project.guard(&["trash", "empty", "--yes"]).ok();
    project.guard(&["redo", "--yes"]).says("expired");
    assert_eq!(project.sql("select pages from book"), "5");
    project.guard(&["rollback", "--yes", "--to", "first"]).ok();
    project.assert_is_as_at_first();
}

fn a_dropped_database_comes_back(project: Project) {
    let call = project.agent().hears("drop it").begins("Bash", json!({"command": "./reset"}));
    assert!(project.server.as_admin("drop database shop;"));
    project.agent().finishes(call, "true").stops();
    project.guard(&["undo", "--yes"]).ok();
    project.assert_is_as_at_first();
}

fn every_kind_of_object_comes_back(project: Project) {
    let (objects, damage) = match project.server.engine {
        Engine::Postgres => (
            r"create extension citext; create schema other; create type mood as enum ('ok');
            create table other.note (text citext, book int references book, size varchar check (size in ('s', 'm')));
            insert into other.note values (E'é\n\\.\nCOMMIT;', 1, 's'); create view long as select id from book;
            create procedure save() language plpgsql as E'BEGIN\nCOMMIT;\nEND'; select lo_from_bytea(0, 'big');
            create table part (n int) partition by range (n); create table part1 partition of part default;",
            "drop schema other, public cascade; create schema public; create schema added; create table extra ()",
        ),
        Engine::MariaDb => (
            r"create table note (text text, data blob) engine = MyISAM; create view lengthy as select id from book;
            insert into note values ('é\n'') VALUES (;', x'00ff'), ('two', null); create procedure save() select 1;
            create trigger clear before insert on note for each row set new.text = '';",
            "drop view lengthy; drop table note; drop procedure save; create table extra (n int)",
        ),
    };
    project.sql(objects);
    // PostgreSQL words this constraint differently once it has been restored.
    let dump = || {
        Vec::from_iter(project.dump().lines().filter(|it| !it.contains("note_size_check")).map(String::from))
    };
    let before = dump();
    project.agent().turn("first", "./sql 'update book set pages = 0'");
    project.agent().turn("second", &format!("./sql '{damage}'"));
    project.guard(&["undo", "--yes"]).ok();
    // A write to another database on the server makes guard dump `shop` again, and that dump must show no difference.
    assert!(project.server.as_admin("create database unrelated;"));
    project.guard(&["undo", "--yes"]).ok();
    assert_eq!(dump(), before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_a_superuser_installed_stays_in_place() {
    let project = Project::new(Engine::Postgres);
    assert!(project.server.as_admin(
        "\\c shop\ncreate extension pg_buffercache; alter schema public owner to pg_database_owner;"
    ));
    project.sql("create type mood as enum ('ok'); create function one() returns int return 1; create view ids as select id from book");
    let before = project.dump();
    project.migrate();
    project.guard(&["undo", "--yes"]).ok();
    assert_eq!(project.dump(), before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_tool_starts_until_something_is_written() {
    let project = Project::new(Engine::Postgres);
    let without_tools = "PATH=$PWD/broken:$PATH guard exec --yes 'perl -e 1'";
    project.scratch.bash("mkdir broken; ln -s /bin/false broken/psql").ok();
    assert!(!project.scratch.bash(without_tools).ok().stderr.contains("cannot be saved"));
    // Advancing a sequence is the one kind of write that takes no transaction id.
    project.sql("select nextval('book_id_seq')");
    project.scratch.bash(without_tools).ok().says("psql failed");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_changed_row_adds_little_to_the_store() {
    let project = Project::new(Engine::Postgres);
    project.sql("create table big as select n, md5(n::text) || md5((-n)::text) as text from generate_series(1, 150000) n");
    let stored =
        || project.scratch.bash("du -sk $GUARD_HOME | cut -f1").ok().stdout.trim().parse::<u64>().unwrap();
    project.scratch.exec("./sql 'select 1'").ok();
    let (size, before) = (stored(), project.dump());
    project.scratch.exec("./sql 'delete from big where n = 70000'").ok();
    assert!(size > 4000 && stored() - size < 500, "{size} KB, then {} KB", stored());
    project.guard(&["rollback", "--yes"]).ok();
    assert!(project.dump() == before);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_client_that_names_the_database_leaves_nothing_behind() {
    let project = Project::new(Engine::MariaDb);
    project.scratch.exec(&format!("{} -e 'drop table book'", project.server.client())).ok();
    project.guard(&["trash", "restore", "database:shop"]).says("is a database, not a file");
    project.guard(&["trash", "restore", "database:shop", "--to", "dump.sql"]).ok();
    assert!(project.scratch.read("dump.sql").contains("412") && !project.scratch.has("database:shop"));
    let id = project.guard(&["log", "--json", "database:shop"]).ok().json()["operations"][0]["id"].clone();
    let undone = project.guard(&["rollback", "--yes", "--json", id.as_str().unwrap()]).ok().json();
    assert_eq!((&undone["complete"], &undone["stays"]), (&json!(true), &json!([])));
    project.assert_is_as_at_first();
}
