//! Dumps and restores MySQL and MariaDB databases, through their client and dump tool. Neither server can roll back a
//! change of schema, so after a failed restore the caller restores the earlier state.

use std::io::{self, Read, Write};
use std::time::Duration;

use super::Database;
use super::outline::Outline;
use super::server::{Description, Dump, LOCK_WAIT_SECONDS, RestoreOptions, Server, description_in, quoted};
use super::tools::{ByLine, Tool};
use crate::error::{Error, ErrorKind, Result};

/// How long to wait for output from the dump tool, which has no time limit of its own on waiting for a lock.
const DUMP_TIMEOUT: Duration = Duration::from_secs(15);

/// The size in bytes up to which a restore joins one-row `INSERT` statements into one.
const LONGEST_INSERT: usize = 256 << 10;

/// A query whose result changes with every write. The server's statement counters show each write as it starts, and the
/// redo log's position shows its commit.
const WRITE_MARKER: &str = "SHOW GLOBAL STATUS WHERE Variable_name REGEXP \
    '^(Com_(insert|update|delete|replace|load|truncate|create|alter|drop|rename)|Innodb_(lsn_current|redo_log_current_lsn))';";

/// A query for the database's size, and for the statement that would create it.
const DESCRIPTION: &str = "SELECT (SELECT COALESCE(SUM(data_length + index_length), 0) \
    FROM information_schema.tables WHERE table_schema = DATABASE()), \
    CONCAT('CREATE DATABASE `', REPLACE(DATABASE(), '`', '``'), '` CHARACTER SET ', @@character_set_database, \
    ' COLLATE ', @@collation_database);";

/// A query for the other accounts that are the definer of a view, trigger, routine or event. It returns none if guard's
/// account has the privilege to restore such objects.
const OTHER_DEFINERS: &str = "SELECT definer FROM (\
    SELECT definer FROM information_schema.views WHERE table_schema = DATABASE() \
    UNION SELECT definer FROM information_schema.triggers WHERE trigger_schema = DATABASE() \
    UNION SELECT definer FROM information_schema.routines WHERE routine_schema = DATABASE() \
    UNION SELECT definer FROM information_schema.events WHERE event_schema = DATABASE()) AS defined \
    WHERE BINARY definer <> BINARY CURRENT_USER() AND NOT EXISTS (SELECT 1 FROM information_schema.user_privileges \
    WHERE privilege_type IN ('SUPER', 'SET USER', 'SET_USER_ID', 'SET_ANY_DEFINER'));";

/// The options for the dump tool. With one row on each line, a changed row changes only a small part of the dump, and
/// the store does not save the unchanged parts again.
const DUMP_OPTIONS: [&str; 8] = [
    "--single-transaction",
    "--skip-extended-insert",
    "--routines",
    "--events",
    "--hex-blob",
    "--skip-comments",
    "--no-tablespaces",
    "--max-allowed-packet=1G",
];

const CLIENTS: [&str; 2] = ["mariadb", "mysql"];
const DUMP_TOOLS: [&str; 2] = ["mariadb-dump", "mysqldump"];

pub struct Mysql;

fn tool(database: &Database, names: &[&'static str]) -> Result<Tool> {
    let address = &database.address;
    // An option file could name another server, or change what a dump holds.
    let mut options = vec!["--no-defaults".to_owned(), "--default-character-set=utf8mb4".into()];
    options.extend(address.user.iter().map(|user| format!("--user={user}")));
    let by_tcp =
        |host: &str, port: u16| ["--protocol=tcp".into(), format!("--host={host}"), format!("--port={port}")];
    match &database.container {
        Some(container) => options.extend(by_tcp("127.0.0.1", container.port)),
        None if address.host.is_empty() => {}
        None if address.uses_socket() => options.push(format!("--socket={}", address.host)),
        None => options.extend(by_tcp(&address.host, address.port_or_default())),
    }
    Ok(Tool::new(database, names, &[("MYSQL_PWD", address.password.as_deref())])?.args(options))
}

fn client(database: &Database) -> Result<Tool> {
    let options = [
        "--batch",
        "--raw",
        "--skip-column-names",
        "--binary-mode",
        "--comments",
        "--connect-timeout=5",
        "--max-allowed-packet=1G",
    ];
    Ok(tool(database, &CLIENTS)?.args(options))
}

fn query(database: &Database, statements: &str) -> Result<String> {
    let client = client(database)?.args([&database.address.name]);
    client.answer(&format!("SET lock_wait_timeout = {LOCK_WAIT_SECONDS}; {statements}"))
}

fn drop_statement(database: &Database) -> String {
    let name = quoted(&database.address.name, '`');
    format!("SET lock_wait_timeout = {LOCK_WAIT_SECONDS}; DROP DATABASE IF EXISTS {name};")
}

impl Server for Mysql {
    fn write_marker(&self, database: &Database) -> Result<Option<String>> {
        match query(database, WRITE_MARKER) {
            // Error 1049 is "Unknown database".
            Err(error) if error.to_string().contains("ERROR 1049 ") => Ok(None),
            marker => marker.map(Some),
        }
    }

    fn describe(&self, database: &Database) -> Result<Description> {
        let answer = query(database, &format!("{DESCRIPTION} {OTHER_DEFINERS}"))?;
        let Some((_, definers)) = answer.split_once('\n') else { return Ok(description_in(&answer)) };
        let definer = crate::text::escape::escape(definers.lines().next().unwrap_or_default());
        let message = format!(
            "{definer} has defined a view, trigger or routine in it, which this account could not restore"
        );
        Err(Error::of(ErrorKind::Refused, message))
    }

    fn dump(
        &self,
        database: &Database,
        store: &mut dyn FnMut(&mut dyn Read) -> io::Result<()>,
    ) -> Result<()> {
        let is_mariadb =
            Tool::new(database, &DUMP_TOOLS, &[])?.args(["--version"]).answer("")?.contains("MariaDB");
        // The ids of transactions belong to the whole server, so a dump of one database must not set them.
        let own_options = (!is_mariadb).then_some("--set-gtid-purged=OFF");
        let tool =
            tool(database, &DUMP_TOOLS)?.args(DUMP_OPTIONS).args(own_options).args([&database.address.name]);
        tool.run(&|_| Ok(()), DUMP_TIMEOUT, &mut |dump| store(dump))
    }

    fn restore(&self, database: &Database, dump: &Dump<'_>, options: RestoreOptions) -> Result<()> {
        client(database)?.args(options.skips_errors.then_some("--force")).execute(&|stdin| {
            let name = quoted(&database.address.name, '`');
            writeln!(stdin, "{}\n{};\nUSE {name};", drop_statement(database), dump.creation)?;
            let mut inserts =
                Inserts { out: io::BufWriter::new(stdin), start: Vec::new(), length: 0, is_in_rows: false };
            (dump.write)(&mut ByLine::new(|line: &[u8]| inserts.add(line)))?;
            inserts.end_statement().and_then(|()| inserts.out.flush())
        })
    }

    fn drop_database(&self, database: &Database) -> Result<()> {
        client(database)?.execute(&|stdin| writeln!(stdin, "{}", drop_statement(database)))
    }

    fn outline_line(&self, line: &[u8], outline: &mut Outline) {
        if let Some(table) = locked_table(line) {
            outline.begin_table(table);
            outline.is_in_rows = true;
        } else if outline.is_in_rows {
            outline.is_in_rows = line != END_OF_ROWS;
            outline.count_rows(u64::from(line.starts_with(b"INSERT INTO ")));
        } else if !line.starts_with(b"DROP TABLE IF EXISTS ") && !is_setting(line) {
            outline.add_schema(line);
        }
    }
}

const END_OF_ROWS: &[u8] = b"UNLOCK TABLES;\n";

/// Returns the table's name if `line` is the `LOCK TABLES` statement that comes before a table's rows.
fn locked_table(line: &[u8]) -> Option<&str> {
    str::from_utf8(line.strip_prefix(b"LOCK TABLES `")?.strip_suffix(b"` WRITE;\n")?).ok()
}

/// Returns whether the line only configures the session, as `/*!40101 SET NAMES utf8mb4 */;` does.
fn is_setting(line: &[u8]) -> bool {
    let after_version = line.strip_prefix(b"/*").and_then(|rest| rest.splitn(2, |byte| *byte == b' ').nth(1));
    after_version.unwrap_or(line).starts_with(b"SET ") || line.starts_with(b"/*M!999999")
}

/// Joins a dump's one-row `INSERT` statements into long ones, which the server runs many times faster.
struct Inserts<W> {
    out: W,
    /// The unfinished statement's text up to and including `VALUES`, or empty if no statement is unfinished.
    start: Vec<u8>,
    length: usize,
    is_in_rows: bool,
}

impl<W: Write> Inserts<W> {
    fn add(&mut self, line: &[u8]) -> io::Result<()> {
        self.is_in_rows = (self.is_in_rows && line != END_OF_ROWS) || locked_table(line).is_some();
        let row = line.strip_suffix(b";\n").filter(|_| self.is_in_rows && line.starts_with(b"INSERT INTO "));
        let parts = row
            .and_then(|row| Some(row.split_at(memchr::memmem::find(row, b" VALUES (")? + " VALUES ".len())));
        let Some((start, values)) = parts else {
            return self.end_statement().and_then(|()| self.out.write_all(line));
        };
        if start == self.start && self.length + values.len() < LONGEST_INSERT {
            self.out.write_all(b",")?;
        } else {
            self.end_statement()?;
            self.out.write_all(start)?;
            self.start = start.into();
        }
        self.length += values.len();
        self.out.write_all(values)
    }

    fn end_statement(&mut self) -> io::Result<()> {
        self.length = 0;
        if std::mem::take(&mut self.start).is_empty() { Ok(()) } else { self.out.write_all(b";\n") }
    }
}
