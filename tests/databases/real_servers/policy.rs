//! Which commands the policy promises undo for.

use super::Project;
use super::servers::Engine;

fn verdict(project: &Project, profile: &str, command: &str) -> String {
    project.guard(&["--profile", profile, "check", "--json", command]).json()["verdict"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_what_is_surely_aimed_at_an_added_database_runs_unasked() {
    let mut project = Project::new(Engine::Postgres);
    let url = project.server.url();
    let socket = url.split_once("host=").unwrap().1;
    project.scratch.bash(&format!("echo 'DATABASE_URL={url}' > .env")).ok();
    let drop = format!("psql '{url}' -qc 'drop table book'");
    for command in [&drop, &format!("dropdb -h {socket} shop"), "npx prisma migrate reset --force"] {
        let verdicts = ["default", "balanced", "auto"].map(|profile| verdict(&project, profile, command));
        assert_eq!(verdicts, ["ask", "allow", "allow"], "{command}");
    }
    for command in [
        &format!("psql -h {socket} other -c 'drop table book'"),
        &format!("PGPORT=1 psql -h {socket} shop -c 'drop table book'"),
        &format!("psql '{url}' -c 'drop database other'"),
        &format!("psql '{url}' -c '\\c other' -c 'drop table book'"),
        &format!("ssh example.invalid \"{drop}\""),
        "psql -h db.example.invalid shop -c 'drop table book'",
        "DATABASE_URL=postgres://localhost/other npx prisma migrate reset",
        "redis-cli flushall",
    ] {
        assert_eq!(verdict(&project, "auto", command), "ask", "{command}");
    }
    project.server.stop();
    project.guard(&["--profile", "auto", "exec", &drop]).says("nothing was run");
    assert_eq!(verdict(&project, "auto", &drop), "ask");
}

#[test]
#[ignore = "needs MariaDB"]
fn a_statement_that_names_another_mysql_database_is_asked_about() {
    let project = Project::new(Engine::MariaDb);
    let client =
        format!("mysql -S {} -udev -px shop -e", project.server.url().split_once("socket=").unwrap().1);
    for (statement, expected) in
        [("drop table book", "allow"), ("drop table other.book", "ask"), ("use other; drop table t", "ask")]
    {
        assert_eq!(verdict(&project, "auto", &format!("{client} '{statement}'")), expected, "{statement}");
    }
}
