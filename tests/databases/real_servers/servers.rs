//! A real server in a scratch folder. It listens only on a socket there, and has the database `shop`, which the
//! account `dev` owns without being a superuser.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

pub const PASSWORD: &str = "hunter2";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    MariaDb,
}

pub struct Server {
    pub engine: Engine,
    folder: tempfile::TempDir,
    process: Option<Child>,
}

/// Returns the folder of PostgreSQL's server programs, which Debian keeps off PATH.
pub fn postgres_programs() -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is not installed");
    versions
        .map(|entry| entry.unwrap().path().join("bin"))
        .filter(|it| it.join("initdb").exists())
        .max()
        .unwrap()
}

/// Runs `script` as an ordinary user, since neither server runs as root.
fn shell(folder: &Path, script: &str) -> Command {
    use std::os::unix::process::CommandExt;
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env_clear().stdin(Stdio::null()).env("DIR", folder);
    command.env("PATH", format!("{}:/usr/sbin:/usr/bin:/bin", postgres_programs().display()));
    if rustix::process::geteuid().is_root() {
        command.uid(65_534).gid(65_534);
    }
    command
}

impl Server {
    pub fn start(engine: Engine) -> Self {
        let folder = tempfile::Builder::new().prefix("guard-db-").tempdir().unwrap();
        std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
        let mut server = Self { engine, folder, process: None };
        server.create();
        server
    }

    /// Starts the server with an empty database `shop`, as a container with a new volume does.
    pub fn create(&mut self) {
        let (install, set_up) = match self.engine {
            Engine::Postgres => (
                r"initdb -N -A trust -U admin -E UTF8 -D data
                printf 'local all admin trust\nlocal all dev scram-sha-256\n' > data/pg_hba.conf",
                format!(
                    "CREATE ROLE dev LOGIN CREATEDB PASSWORD '{PASSWORD}';\nCREATE DATABASE shop OWNER dev;"
                ),
            ),
            Engine::MariaDb => (
                "mariadb-install-db --no-defaults --datadir=$DIR/data --tmpdir=$DIR --auth-root-authentication-method=normal --skip-test-db",
                format!(
                    "CREATE DATABASE shop; GRANT ALL ON shop.* TO dev@localhost IDENTIFIED BY '{PASSWORD}';"
                ),
            ),
        };
        let output = shell(self.folder.path(), &format!("rm -rf data; {install}")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        self.resume();
        assert!(self.as_admin(&set_up));
    }

    pub fn resume(&mut self) {
        let script = match self.engine {
            Engine::Postgres => "exec postgres -D data -k $DIR -h '' -F",
            Engine::MariaDb => {
                "exec mariadbd --no-defaults --datadir=$DIR/data --tmpdir=$DIR --socket=$DIR/socket --skip-networking --innodb-use-native-aio=0"
            }
        };
        self.process = Some(
            shell(self.folder.path(), script).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        );
        let start = std::time::Instant::now();
        while !self.as_admin("SELECT 1;") {
            assert!(start.elapsed().as_secs() < 120, "the server does not start");
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let signal = if self.engine == Engine::Postgres { Signal::INT } else { Signal::TERM };
            kill_process(Pid::from_child(&process), signal).unwrap();
            process.wait().unwrap();
        }
    }

    /// Runs `statements` as the server's administrator, and returns whether they succeeded.
    pub fn as_admin(&self, statements: &str) -> bool {
        let client = match self.engine {
            Engine::Postgres => "psql -Xq -v ON_ERROR_STOP=1 -h $DIR -U admin postgres",
            Engine::MariaDb => "mariadb --no-defaults -S $DIR/socket -u root",
        };
        let mut command = shell(self.folder.path(), &format!("printf '%s\\n' \"$SQL\" | {client}"));
        command.env("SQL", statements).output().unwrap().status.success()
    }

    pub fn url(&self) -> String {
        let folder = self.folder.path().display();
        match self.engine {
            Engine::Postgres => format!("postgresql://dev:{PASSWORD}@/shop?host={folder}"),
            Engine::MariaDb => format!("mysql://dev:{PASSWORD}@/shop?socket={folder}/socket"),
        }
    }

    /// Returns the shell command that starts a client, which reads statements and prints bare rows.
    pub fn client(&self) -> String {
        match self.engine {
            Engine::Postgres => {
                format!("{}/psql -XqAt -v ON_ERROR_STOP=1 '{}'", postgres_programs().display(), self.url())
            }
            Engine::MariaDb => format!("mariadb --no-defaults -BN --unbuffered {}", self.mariadb_options()),
        }
    }

    /// Returns the shell command that dumps `shop` with the server's own tool.
    pub fn dump_tool(&self) -> String {
        match self.engine {
            Engine::Postgres => format!("{}/pg_dump '{}'", postgres_programs().display(), self.url()),
            Engine::MariaDb => format!(
                "mariadb-dump --no-defaults --single-transaction --routines --skip-comments {}",
                self.mariadb_options()
            ),
        }
    }

    fn mariadb_options(&self) -> String {
        format!("-S {}/socket -udev -p{PASSWORD} shop", self.folder.path().display())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
