//! PostgreSQL in a real Podman container, in a network namespace of the test's own. The container borrows this
//! machine's programs, since no image can be fetched.

use super::servers::postgres_programs;
use crate::common::podman::Podman;
use crate::common::{Done, GUARD, finish, wait_until};

const SERVE: &str = "initdb -N -A trust -U dev -D /tmp/data && echo 'host all all all trust' >> /tmp/data/pg_hba.conf \
    && echo 'create database shop' | postgres --single -D /tmp/data postgres \
    && exec postgres -D /tmp/data -h '*' -k /tmp -F";

fn sql(podman: &Podman, statements: &str) -> Done {
    podman.ask(&["exec", "db", "psql", "-XqAt", "-U", "dev", "shop", "-c", statements])
}

/// Starts PostgreSQL in a container, and waits until it answers. `network` is Podman's option for the container's
/// network.
fn up(podman: &Podman, network: &str) {
    let path = format!("PATH={}:/usr/bin", postgres_programs().display());
    let mounts = ["/usr", "/lib", "/lib64", "/bin", "/etc/passwd"]
        .into_iter()
        .filter(|it| std::path::Path::new(it).exists());
    let mounts: Vec<String> = mounts.map(|folder| format!("--volume={folder}:{folder}:ro")).collect();
    let mut args = vec!["run", "-d", "--name=db", network, "--user=65534", "--tmpfs=/tmp:mode=1777"];
    args.extend(mounts.iter().map(String::as_str));
    args.extend(["-e", &path, "-e", "PGHOST=/tmp", "localhost/bash", "sh", "-c", SERVE]);
    podman.ask(&args).ok();
    wait_until("the server answers", || sql(podman, "select 1").code == 0);
}

#[test]
#[ignore = "needs root, Podman and PostgreSQL"]
fn the_data_of_a_removed_container_comes_back_in_the_next() {
    let podman = Podman::start();
    let guard = |args: &[&str]| finish(podman.command(GUARD).args(args), b"");
    up(&podman, "--network=none");
    sql(&podman, "create table book (pages int); insert into book values (412)").ok();
    guard(&["db", "add", "postgres://dev@db/shop", "--container", "db"]).ok().says("in the container db");

    let drop = "podman exec db psql -U dev shop -c 'drop table book'";
    guard(&["--profile", "auto", "exec", "--capture", "snapshot", drop]).ok();
    guard(&["rollback", "--yes"]).ok();
    assert_eq!(sql(&podman, "select pages from book").ok().stdout, "412\n");

    guard(&["exec", "--yes", "--capture", "snapshot", "podman rm --force --time 0 --volumes db"]).ok();
    guard(&["rollback", "--yes"]).exits(1).says("its server is not running");
    up(&podman, "--network=none");
    guard(&["rollback", "--yes"]).ok();
    assert_eq!(sql(&podman, "select pages from book").ok().stdout, "412\n");
    podman.ask(&["rm", "--force", "--time", "0", "db"]).ok();
}

#[test]
#[ignore = "needs root, Podman and PostgreSQL"]
fn a_client_in_the_container_is_promised_undo_though_this_machines_tools_save_it() {
    let podman = Podman::start();
    let guard = |args: &[&str]| finish(podman.command(GUARD).args(args), b"");
    finish(podman.command("ip").args(["link", "set", "lo", "up"]), b"").ok();
    up(&podman, "--publish=127.0.0.1:5544:5432");
    let added = guard(&["db", "add", "postgres://dev@127.0.0.1:5544/shop"]).ok();
    assert!(!added.stderr.contains("in the container"), "{added:?}");
    for (container, verdict) in [("db", "allow"), ("other", "ask")] {
        let drop = format!("podman exec {container} psql -U dev shop -c 'drop table book'");
        assert_eq!(guard(&["--profile", "balanced", "check", "--json", &drop]).json()["verdict"], verdict);
    }
}
