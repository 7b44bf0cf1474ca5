//! Tests that start PostgreSQL, MariaDB or Podman, or use SQLite's shell.

mod container;
mod faults;
mod policy;
mod servers;
mod sqlite;
mod undo;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use self::servers::{Engine, Server};
use crate::common::agent::Agent;
use crate::common::{Done, Scratch};

/// Makes a test for each server out of each function that takes a [`Project`].
macro_rules! on_each_server {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::real_servers::{Engine, Project};

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn postgres() {
                super::$test(Project::new(Engine::Postgres));
            }

            #[test]
            #[ignore = "needs MariaDB"]
            fn mariadb() {
                super::$test(Project::new(Engine::MariaDb));
            }
        }
    )*};
}
use on_each_server;

/// A workspace with an added database, whose table `book` has one row. The program `./sql` runs its argument there.
struct Project {
    scratch: Scratch,
    server: Server,
}

/// A client that stays connected, as a development server does.
struct Connection(Child);

impl Project {
    fn new(engine: Engine) -> Self {
        let (scratch, server) = (Scratch::new("echo a > a; touch sql; chmod +x sql"), Server::start(engine));
        let script = format!("#!/bin/sh\nprintf '%s\\n' \"$1\" | {}\n", server.client());
        // A child process writes the script. If this process did, another thread's fork could inherit the open file,
        // and running the script would fail with "Text file busy".
        crate::common::finish(scratch.command("sh").args(["-c", "cat > sql"]), script.as_bytes()).ok();
        let project = Self { scratch, server };
        project.sql(
            "create table book (id serial primary key, pages int); insert into book (pages) values (412)",
        );
        project.guard(&["db", "add", &project.server.url()]).ok();
        project
    }

    #[track_caller]
    fn sql(&self, statements: &str) -> String {
        crate::common::finish(self.scratch.command("./sql").arg(statements), b"").ok().stdout.trim().into()
    }

    fn guard(&self, args: &[&str]) -> Done {
        self.scratch.guard(args)
    }

    fn agent(&self) -> Agent<'_> {
        Agent::new(&self.scratch, "s1")
    }

    /// Simulates a prompt for which the agent edits the file `a` and drops the column `pages`.
    fn migrate(&self) -> String {
        self.agent()
            .hears("migrate")
            .edits("a", "echo b > a")
            .runs("./sql 'alter table book drop column pages'")
            .stops()
    }

    #[track_caller]
    fn assert_is_as_at_first(&self) {
        assert_eq!(
            (self.sql("select pages from book"), self.scratch.read("a")),
            ("412".into(), "a\n".into())
        );
    }

    /// Returns the database as the server's own tool dumps it, without the `restrict` lines, whose keys are random.
    fn dump(&self) -> String {
        self.scratch
            .bash(&format!("set -o pipefail; {} | grep -av 'restrict '", self.server.dump_tool()))
            .ok()
            .stdout
    }
}

impl Connection {
    fn open(scratch: &Scratch, client: &str) -> Self {
        let mut command = scratch.command("sh");
        Self(
            command
                .args(["-c", &format!("exec {client}")])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// Sends `statements`, which must print exactly one line between them, and returns that line.
    fn ask(&mut self, statements: &str) -> String {
        writeln!(self.0.stdin.as_mut().unwrap(), "{statements};").unwrap();
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.trim().into()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}
