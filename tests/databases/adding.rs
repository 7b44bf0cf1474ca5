//! What `guard db` refuses and notices, with no server.

use crate::common::Scratch;

#[test]
fn a_database_on_another_machine_is_refused_without_its_password() {
    let scratch = Scratch::new("");
    let done = scratch.guard(&["db", "add", "postgres://app:hunter2@db.example.invalid/shop"]);
    assert!(done.code != 0 && !done.stderr.contains("hunter2"), "{done:?}");
    done.says("is not on this machine");
    assert_eq!(scratch.guard(&["db", "list", "--json"]).ok().json()["databases"], serde_json::json!([]));
}

#[test]
fn an_agent_may_not_add_a_database() {
    let scratch = Scratch::new("");
    let add = ["guard", "db", "add", "postgres:///shop?host=/nonexistent"];
    scratch.guard(&[&["run", "--"], &add[..]].concat()).says("a guarded process cannot add");
    let verdict = scratch.guard(&["--profile", "auto", "check", "--json", &add.join(" ")]).json();
    assert_eq!(verdict["verdict"], "ask");
}

#[test]
fn a_missing_tool_is_named() {
    let scratch = Scratch::new("");
    let done =
        scratch.bash(r#"PATH=/nonexistent "$(type -P guard)" db add "mysql:///shop?socket=$PWD/none""#);
    assert!(done.code != 0, "{done:?}");
    done.says("mariadb or mysql is not installed");
}

#[test]
fn status_and_init_name_the_local_databases_of_env_and_compose_files() {
    let scratch = Scratch::new(
        r#"printf '\xef\xbb\xbfNAME=shop\r\nDATABASE_URL="postgres://app:hunter2@localhost:5433/${NAME}"\r\n' > .env
        echo 'PROD_URL=postgres://app@db.example.invalid/live' >> .env
        printf '%s\n' 'services:' '  db:' '    image: mariadb:11' '    ports: ["127.0.0.1:3307:3306"]' \
          '    environment: [MARIADB_DATABASE=blog, MARIADB_ROOT_PASSWORD=hunter2]' > compose.yaml"#,
    );
    scratch.guard(&["init", "claude", "--yes"]).ok().says("localhost:5433/shop, which undo leaves alone");
    let done = scratch.guard(&["status"]).ok();
    assert!(!done.stdout.contains("hunter2") && !done.stdout.contains("example.invalid"), "{done:?}");
    done.prints(".env names postgresql://app@localhost:5433/shop")
        .prints("compose.yaml names mysql://root@localhost:3307/blog");
}
