//! Database servers that are down, locked or refuse guard. No agent is blocked, and no database is left half restored.

use serde_json::json;

use super::servers::{Engine, PASSWORD};
use super::{Connection, Project, on_each_server};

on_each_server!(
    a_destroyed_volume_is_restored_once_the_server_is_up,
    a_held_lock_changes_nothing,
    a_wrong_password_is_said_once
);

fn a_destroyed_volume_is_restored_once_the_server_is_up(mut project: Project) {
    let call = project
        .agent()
        .hears("start afresh")
        .edits("a", "echo b > a")
        .begins("Bash", json!({"command": "./down"}));
    project.server.stop();
    project.agent().finishes(call, "true").stops();
    project.guard(&["undo", "--yes"]).exits(1).says("its server is not running");
    assert_eq!(project.scratch.read("a"), "b\n");

    project.server.create();
    project.sql("create table mine (n int); insert into mine values (1)");
    project.guard(&["undo", "--yes"]).exits(1).says("written to after it ran");
    project.sql("drop table mine");
    project.guard(&["undo", "--yes"]).ok();
    project.assert_is_as_at_first();
}

fn a_held_lock_changes_nothing(project: Project) {
    project.migrate();
    let before = project.dump();
    let mut connection = Connection::open(&project.scratch, &project.server.client());
    assert_eq!(connection.ask("begin; select id from book"), "1");
    assert_ne!(project.guard(&["undo", "--yes"]).says("holds a lock").says("nothing was changed").code, 0);
    assert_eq!((project.dump(), project.scratch.read("a")), (before, "b\n".into()));
    assert_eq!(connection.ask("commit; select 1"), "1");
    project.guard(&["undo", "--yes"]).ok();
    project.assert_is_as_at_first();
}

fn a_wrong_password_is_said_once(project: Project) {
    let wrong =
        project.guard(&["db", "add", &project.server.url().replace(PASSWORD, "wrong")]).says("password");
    assert_ne!(wrong.code, 0);
    project.scratch.exec("./sql 'select 1'").ok();
    assert!(project.server.as_admin(match project.server.engine {
        Engine::Postgres => "alter role dev password 'new';",
        Engine::MariaDb => "alter user dev@localhost identified by 'new';",
    }));
    project.scratch.exec("perl -e 1").ok().says("the database shop cannot be saved").says("password");
    assert_eq!(project.scratch.exec("perl -e 1").ok().stderr.matches("cannot be saved").count(), 0);
    project.guard(&["status"]).ok().prints("its last save failed");

    project.guard(&["db", "remove", "shop"]).ok();
    project.scratch.bash(&format!("grep -r {PASSWORD} $GUARD_HOME/databases")).exits(1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_takes_a_failed_restore_back() {
    let project = Project::new(Engine::Postgres);
    assert!(project.server.as_admin("create role reader;"));
    project.sql("grant select on book to reader; select lo_from_bytea(0, 'big')");
    project.agent().turn("revoke", "./sql 'revoke all on book from reader; delete from book'");
    assert!(project.server.as_admin("drop role reader;"));
    let before = project.dump();
    project.guard(&["undo", "--yes"]).says("role \"reader\" does not exist").says("nothing was changed");
    assert_eq!(project.dump(), before);
}

#[test]
#[ignore = "needs MariaDB"]
fn mariadb_gets_its_state_back_after_a_failed_restore() {
    let project = Project::new(Engine::MariaDb);
    project.sql("create view ids as select id from book");
    project.agent().turn("drop", "./sql 'drop view ids; update book set pages = 1'");
    assert!(project.server.as_admin("revoke create view on shop.* from dev@localhost;"));
    let before = project.dump();
    project.guard(&["undo", "--yes"]).says("CREATE VIEW command denied").says("nothing was changed");
    assert_eq!(project.dump(), before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_past_the_limit_is_not_dumped_and_the_command_runs() {
    let project = Project::new(Engine::Postgres);
    let (url, file) = (project.server.url(), project.sql("select pg_relation_filepath('book')"));
    // The size that the server reports includes every file in the database's folder, even a sparse one.
    let filler = format!("{}/data/{file}_filler", url.split_once("host=").unwrap().1);
    std::fs::File::create(filler).unwrap().set_len(3 << 30).unwrap();
    project.scratch.exec("./sql 'delete from book'").ok().says("guard saves at most 2.0 GB");
    project.guard(&["rollback", "--yes"]).exits(1).says("cannot be restored now");
}
