//! Runs a server's own client and dump tool, on this machine or in the server's container.

use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use serde::{Deserialize, Serialize};

use super::Database;
use super::read_ahead::ReadAhead;
use crate::error::{Error, ErrorKind, Result, describe};
use crate::programs::search;
use crate::text::escape::escape;
use crate::text::words::shortened;

/// How long a small query may take before the server is assumed to hang.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// Folders in which packages put the tools without adding them to PATH.
const USUAL_FOLDERS: [&str; 5] = [
    "/opt/homebrew/opt/libpq/bin",
    "/usr/local/opt/libpq/bin",
    "/Applications/Postgres.app/Contents/Versions/latest/bin",
    "/opt/homebrew/opt/mysql-client/bin",
    "/usr/local/mysql/bin",
];

/// What clients and container engines say, in lower case, when the server is not running.
const SIGNS_OF_NO_SERVER: [&str; 10] = [
    "is the server running",
    "the database system is",
    "server closed the connection",
    "can't connect to",
    "lost connection to",
    "no such container",
    "is not running",
    "container state improper",
    "cannot connect to",
    "failed to connect to the docker",
];

/// The container that a server runs in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Container {
    /// `docker` or `podman`.
    pub program: String,
    pub name: String,
    /// The port that the server listens on inside the container.
    pub port: u16,
    /// Whether the container publishes the server's port at the port in the database's URL, so that guard can connect
    /// from outside the container.
    #[serde(default)]
    pub is_published: bool,
}

/// A command that runs a database client, a dump tool or a container engine once.
pub struct Tool {
    command: Command,
    name: &'static str,
}

impl Container {
    /// Finds the running container called `name`. With no name, it finds the container that publishes `port`.
    pub fn find(name: Option<&str>, port: u16, default_port: u16) -> Option<Self> {
        ["docker", "podman"].into_iter().find_map(|program| {
            let mut command = engine_command(program).ok()?;
            command.args(["ps", "--format", "{{.Names}}\t{{.Ports}}"]);
            let listed = Tool { command, name: program }.answer("").ok()?;
            listed.lines().find_map(|line| {
                let (found, ports) = line.split_once('\t').unwrap_or((line, ""));
                let inner = inner_port(ports, port);
                let is_wanted = name.map_or(inner.is_some(), |name| name == found);
                is_wanted.then(|| Self {
                    program: program.into(),
                    name: found.into(),
                    port: inner.unwrap_or(default_port),
                    is_published: inner.is_some(),
                })
            })
        })
    }
}

/// Returns the port inside a container that the host's port `published` is forwarded to. `ports` is as `docker ps`
/// lists them, as in `0.0.0.0:5433->5432/tcp`.
fn inner_port(ports: &str, published: u16) -> Option<u16> {
    ports.split_once(&format!(":{published}->"))?.1.split('/').next()?.parse().ok()
}

/// Returns a command for `docker` or `podman`, unless the environment may direct it to another machine.
fn engine_command(program: &str) -> Result<Command> {
    let is_remote = |variable: &str| {
        env::var(variable).is_ok_and(|host| host.starts_with("ssh:") || host.starts_with("tcp:"))
    };
    if let Some(variable) = ["DOCKER_HOST", "CONTAINER_HOST"].into_iter().find(|it| is_remote(it)) {
        return Err(Error::of(ErrorKind::Refused, format!("{variable} may name another machine")));
    }
    search::on_path(program).map(Command::new).ok_or_else(|| not_installed(program))
}

fn not_installed(name: &str) -> Error {
    Error::of(ErrorKind::Unsupported, format!("{name} is not installed, or not on PATH"))
}

/// Finds a tool on this machine. In place of Debian's `pg_wrapper` it returns the newest real tool, since the wrapper
/// takes several times as long to start.
fn locate(name: &str) -> Option<PathBuf> {
    let is_wrapper = |file: &PathBuf| fs::read_link(file).is_ok_and(|target| target.ends_with("pg_wrapper"));
    let version = |folder: &Path| folder.file_name()?.to_str()?.parse::<u32>().ok();
    let on_path =
        search::all_in(env::var_os("PATH").as_deref(), name.as_ref()).find(|file| !is_wrapper(file));
    if on_path.is_some() {
        return on_path;
    }
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = versions.map(|entry| entry.path()).collect();
    folders.sort_by_key(|folder| std::cmp::Reverse(version(folder)));
    let folders = folders.iter().map(|folder| folder.join("bin")).chain(USUAL_FOLDERS.map(PathBuf::from));
    folders.map(|folder| folder.join(name)).find(|file| search::is_executable(file))
}

impl Tool {
    /// Prepares a tool for `database`, on this machine or in its container. `names` are the tool's possible names, the
    /// preferred one first. Pass a password in the environment `variables`, which no process list shows.
    pub fn new(
        database: &Database,
        names: &[&'static str],
        variables: &[(&str, Option<&str>)],
    ) -> Result<Self> {
        let name = names[0];
        let variables = || variables.iter().filter_map(|(variable, value)| Some((*variable, (*value)?)));
        let mut command = match &database.container {
            None => Command::new(
                names
                    .iter()
                    .find_map(|name| locate(name))
                    .ok_or_else(|| not_installed(&names.join(" or ")))?,
            ),
            Some(container) => {
                let mut command = engine_command(&container.program)?;
                command.args(["exec", "-i"]).args(variables().flat_map(|(variable, _)| ["-e", variable]));
                let choice: Vec<String> = names.iter().map(|name| format!("command -v {name}")).collect();
                let script = format!("exec \"$({} || echo {name})\" \"$@\"", choice.join(" || "));
                command.args([&container.name, "sh", "-c", &script, name]);
                command
            }
        };
        // Inherited variables such as `PGHOST` could send the tool to a different server from the one that was added.
        for (variable, _) in env::vars_os() {
            if ["PG", "MYSQL_", "MARIADB_"]
                .iter()
                .any(|start| variable.as_encoded_bytes().starts_with(start.as_bytes()))
            {
                command.env_remove(variable);
            }
        }
        // guard recognises errors by their English text.
        command.envs(variables()).env("LC_ALL", "C");
        Ok(Self { command, name })
    }

    pub fn args<S: AsRef<std::ffi::OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    /// Runs the tool with a small `input`, and returns what it prints.
    pub fn answer(self, input: &str) -> Result<String> {
        let mut output = Vec::new();
        let feed = |stdin: &mut dyn Write| stdin.write_all(input.as_bytes());
        self.run(&feed, QUERY_TIMEOUT, &mut |stdout| stdout.read_to_end(&mut output).map(drop))?;
        Ok(String::from_utf8_lossy(&output).trim_end().into())
    }

    /// Runs the tool on everything that `feed` writes to its stdin, with no time limit.
    pub fn execute(self, feed: &(dyn Fn(&mut dyn Write) -> io::Result<()> + Sync)) -> Result<()> {
        self.run(feed, Duration::MAX, &mut |stdout| io::copy(stdout, &mut io::sink()).map(drop))
    }

    /// Runs the tool, while `feed` writes its stdin and `consume` reads its stdout. The tool is killed if `consume`
    /// fails, or has to wait for longer than `timeout`.
    ///
    /// The error's kind is `NotFound` if the server is not running. If `consume` fails with an [`Error`] wrapped in an
    /// `io::Error`, that [`Error`] is returned unchanged.
    pub fn run(
        mut self,
        feed: &(dyn Fn(&mut dyn Write) -> io::Result<()> + Sync),
        timeout: Duration,
        consume: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
    ) -> Result<()> {
        let name = self.name;
        let failed = |error: io::Error| Error::caused(format!("cannot run {name}"), error);
        let mut child = self
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (fed, consumed, said) = thread::scope(|scope| {
            let fed = scope.spawn(move || stdin.map_or(Ok(()), |mut stdin| feed(&mut stdin)));
            let said = scope.spawn(move || stderr.and_then(|stderr| io::read_to_string(stderr).ok()));
            let consumed =
                stdout.map_or(Ok(()), |stdout| consume(&mut ReadAhead::start(scope, stdout, timeout)));
            if consumed.is_err() {
                // A failure is ignored, since the tool may have exited already.
                let _ = child.kill();
            }
            (fed.join(), consumed, said.join().ok().flatten().unwrap_or_default())
        });
        let status = child.wait().map_err(failed)?;
        let fed = fed.unwrap_or_else(|_| Err(io::ErrorKind::Other.into()));
        match (consumed, fed) {
            (Err(error), _) if error.kind() == io::ErrorKind::TimedOut => Err(Error::new(format!(
                "{name} got no answer for {} s; another client may hold a lock",
                timeout.as_secs()
            ))),
            (Err(error), _) if error.kind() == io::ErrorKind::StorageFull => {
                Err(Error::new("its dump does not fit within the store's limits or on its disk"))
            }
            (Ok(()), _) if !status.success() => Err(complaint(name, &said)),
            (Err(error), _) => {
                Err(error.downcast::<Error>().unwrap_or_else(|error| Error::new(describe(&error))))
            }
            (Ok(()), Err(error)) => Err(Error::new(describe(&error))),
            (Ok(()), Ok(())) => Ok(()),
        }
    }
}

/// Turns what a failed tool printed on stderr into a one-line error.
fn complaint(name: &str, said: &str) -> Error {
    let lower_case = said.to_lowercase();
    let has = |sign: &str| lower_case.contains(sign);
    if SIGNS_OF_NO_SERVER.iter().any(|sign| has(sign)) && !has("fatal:  password") {
        return Error::of(ErrorKind::NotFound, "its server is not running");
    }
    if has("lock timeout") || has("lock wait timeout") || (has("statement timeout") && has("lock table")) {
        return Error::new("another client holds a lock on it, and has not released it");
    }
    if has("server version mismatch") {
        return Error::of(
            ErrorKind::Unsupported,
            format!("{name} is older than the server; install the server's version of it"),
        );
    }
    let line = said.lines().find(|line| line.to_lowercase().contains("error")).or(said.lines().last());
    let line = line.unwrap_or("it gave no reason");
    let reason = line.rsplit_once("FATAL:").or(line.rsplit_once("ERROR:")).map_or(line, |(_, reason)| reason);
    Error::new(format!("{name} failed: {}", escape(shortened(reason.trim(), 300))))
}

/// A writer that calls a function with each whole line. An unfinished last line is dropped, but every dump ends in a
/// line feed.
pub struct ByLine<F> {
    partial: Vec<u8>,
    take: F,
}

impl<F: FnMut(&[u8]) -> io::Result<()>> ByLine<F> {
    pub fn new(take: F) -> Self {
        Self { partial: Vec::new(), take }
    }
}

impl<F: FnMut(&[u8]) -> io::Result<()>> Write for ByLine<F> {
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len();
        while bytes.read_until(b'\n', &mut self.partial)? > 0 && self.partial.ends_with(b"\n") {
            (self.take)(&self.partial)?;
            self.partial.clear();
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn says_that_a_dump_tool_is_too_old() {
        let said = "pg_dump: error: aborting because of server version mismatch\n\
            pg_dump: detail: server version: 17.2; pg_dump version: 15.8\n";
        assert!(complaint("pg_dump", said).to_string().starts_with("pg_dump is older than the server"));
    }

    #[test]
    fn finds_the_port_behind_a_published_one() {
        let ports = "3306/tcp, 0.0.0.0:15433->80/tcp, 0.0.0.0:5433->5432/tcp, [::]:5433->5432/tcp";
        assert_eq!([5433, 5432, 3306].map(|port| inner_port(ports, port)), [Some(5432), None, None]);
    }
}
