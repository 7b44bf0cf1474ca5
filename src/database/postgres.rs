//! Dumps and restores PostgreSQL databases, through `pg_dump` and `psql`. A restore is one transaction, so clients can
//! stay connected.

use std::io::{self, BufRead, Cursor, Read, Write};
use std::time::Duration;

use super::address::Address;
use super::outline::Outline;
use super::server::{Description, Dump, LOCK_WAIT_SECONDS, RestoreOptions, Server, description_in, quoted};
use super::tools::{ByLine, Tool};
use super::{Database, postgres_wire};
use crate::error::{OrLog, Result};
use crate::store::new_id;

/// How long to wait for output from `pg_dump`, which prints nothing until it has read the whole schema.
const DUMP_TIMEOUT: Duration = Duration::from_secs(60);

/// A query whose result changes with every write. Each writing transaction takes an id, and so changes
/// `txid_current_snapshot` when it ends. Only `nextval` takes no id, so the sequences' values are included.
const WRITE_MARKER: &str = "SELECT concat_ws(' ', txid_current_snapshot(), \
    extract(epoch FROM pg_postmaster_start_time()), \
    (SELECT array_agg(pg_sequence_last_value(seqrelid) ORDER BY seqrelid) FROM pg_sequence \
     WHERE has_sequence_privilege(seqrelid, 'SELECT,USAGE') \
     AND (SELECT relpersistence FROM pg_class WHERE oid = seqrelid) <> 't'));";

/// A query for the database's size, and for the statement that would create it. The ICU columns are read through JSON,
/// since their names differ between versions.
const DESCRIPTION: &str = "SELECT pg_database_size(oid), \
    format('CREATE DATABASE %I OWNER %I TEMPLATE template0 ENCODING %L LC_COLLATE %L LC_CTYPE %L', \
      datname, pg_get_userbyid(datdba), pg_encoding_to_char(encoding), datcollate, datctype) || \
    CASE WHEN to_jsonb(d) ->> 'datlocprovider' = 'i' THEN format(' LOCALE_PROVIDER icu ICU_LOCALE %L', \
      coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale')) ELSE '' END \
    FROM pg_database d WHERE datname = current_database();";

/// A script that drops everything, leaving the database as `CREATE DATABASE` does. Extensions and a `public` schema
/// that another account owns are kept, since guard's account could not create them again.
const EMPTY_THE_DATABASE: &str = r"DO $$
DECLARE
  command text;
  is_modern boolean := current_setting('server_version_num')::int >= 150000;
BEGIN
  FOR command IN
    SELECT format('DROP EVENT TRIGGER %I', evtname) FROM pg_event_trigger
      WHERE oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
    UNION ALL SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication
    UNION ALL SELECT format('DROP SERVER %I CASCADE', srvname) FROM pg_foreign_server
    UNION ALL SELECT format('SELECT lo_unlink(%s)', oid) FROM pg_largeobject_metadata
    UNION ALL SELECT format('DROP EXTENSION IF EXISTS %I CASCADE', extname) FROM pg_extension
      WHERE extname <> 'plpgsql' AND pg_has_role(extowner, 'USAGE')
  LOOP EXECUTE command; END LOOP;
  FOR command IN
    SELECT format('DROP SCHEMA IF EXISTS %I CASCADE', nspname) FROM pg_namespace n
      WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND (nspname <> 'public' OR (
        pg_has_role(nspowner, 'USAGE') AND has_database_privilege(current_database(), 'CREATE')
        AND NOT EXISTS (SELECT FROM pg_extension WHERE extnamespace = n.oid)))
  LOOP EXECUTE command; END LOOP;
  FOR command IN
    SELECT format('DROP %s IF EXISTS %s CASCADE', replace(o.type, 'statistics object', 'statistics'), o.identity)
      FROM pg_depend d, pg_identify_object(d.classid, d.objid, 0) o
      WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = to_regnamespace('public') AND d.deptype = 'n'
        AND o.type <> 'extension' AND NOT EXISTS (
          SELECT FROM pg_depend e WHERE (e.classid, e.objid) = (d.classid, d.objid) AND e.deptype IN ('e', 'i'))
  LOOP EXECUTE command; END LOOP;
  IF to_regnamespace('public') IS NULL THEN
    CREATE SCHEMA public;
    COMMENT ON SCHEMA public IS 'standard public schema';
    IF NOT is_modern THEN
      GRANT ALL ON SCHEMA public TO PUBLIC;
    ELSE
      GRANT USAGE ON SCHEMA public TO PUBLIC;
      IF pg_has_role('pg_database_owner', 'USAGE') THEN ALTER SCHEMA public OWNER TO pg_database_owner; END IF;
    END IF;
  END IF;
END $$;";

/// The start of the line in which `pg_dump` writes a random key. That line is not saved, so that equal databases have
/// equal dumps.
const RESTRICT_LINE: &[u8] = b"\\restrict ";

pub struct Postgres;

/// Prepares `program` to connect to the database `name` on the server of `database`.
fn tool(database: &Database, program: &'static str, name: &str) -> Result<Tool> {
    let address = &database.address;
    let port = database.container.as_ref().map_or(address.port_or_default(), |it| it.port).to_string();
    let variables = [
        (
            "PGHOST",
            Some(address.host.as_str()).filter(|host| !host.is_empty() && database.container.is_none()),
        ),
        ("PGPORT", Some(port.as_str())),
        ("PGUSER", address.user.as_deref()),
        ("PGPASSWORD", address.password.as_deref()),
        ("PGDATABASE", Some(name)),
        ("PGCONNECT_TIMEOUT", Some("5")),
        // The server is on this machine, so TLS would only slow the dump down. It is used if the server insists.
        ("PGSSLMODE", Some("allow")),
        ("PGCLIENTENCODING", Some("UTF8")),
        ("PGAPPNAME", Some("guard")),
    ];
    Ok(Tool::new(database, &[program], &variables)?.args(["--no-password"]))
}

fn psql(database: &Database, name: &str) -> Result<Tool> {
    Ok(tool(database, "psql", name)?.args(["-XqAt", "--field-separator=\t", "--set=ON_ERROR_STOP=1"]))
}

/// Runs `statement` while connected to the database `postgres`. A statement such as `DROP DATABASE` cannot run in the
/// database that it affects.
fn administer(database: &Database, statement: &str) -> Result<()> {
    psql(database, "postgres")?.execute(&|stdin| writeln!(stdin, "{statement};"))
}

fn marker_query() -> String {
    format!("SET lock_timeout = '{LOCK_WAIT_SECONDS}s'; {WRITE_MARKER}")
}

impl Server for Postgres {
    fn write_marker(&self, database: &Database) -> Result<Option<String>> {
        let name = &database.address.name;
        match psql(database, name)?.answer(&marker_query()) {
            Err(error) if error.to_string().contains(&format!("database \"{name}\" does not exist")) => {
                Ok(None)
            }
            marker => marker.map(Some),
        }
    }

    fn direct_write_marker(&self, address: &Address) -> Option<String> {
        postgres_wire::ask(address, &marker_query()).or_log("ask the server without psql")
    }

    fn describe(&self, database: &Database) -> Result<Description> {
        Ok(description_in(&psql(database, &database.address.name)?.answer(DESCRIPTION)?))
    }

    fn dump(
        &self,
        database: &Database,
        store: &mut dyn FnMut(&mut dyn Read) -> io::Result<()>,
    ) -> Result<()> {
        let options = [format!("--lock-wait-timeout={LOCK_WAIT_SECONDS}s"), "--no-subscriptions".into()];
        let tool = tool(database, "pg_dump", &database.address.name)?.args(options);
        tool.run(&|_| Ok(()), DUMP_TIMEOUT, &mut |dump| store(&mut FilteredDump::new(dump)))
    }

    fn restore(&self, database: &Database, dump: &Dump<'_>, options: RestoreOptions) -> Result<()> {
        let name = &database.address.name;
        // `\restrict` keeps psql from running a backslash command that is hidden in the name of an object in the dump.
        // Older versions of psql lack `\restrict`.
        let restrict = format!("\\restrict {}{}", new_id(), new_id());
        let can_restrict = tool(database, "pg_dump", name)?
            .args(["--help"])
            .answer("")
            .is_ok_and(|it| it.contains("--restrict-key"));
        if !options.exists {
            administer(database, dump.creation)?;
        }
        let restored = psql(database, name)?.execute(&|stdin| {
            writeln!(stdin, "{}", if can_restrict { &restrict } else { "" })?;
            writeln!(
                stdin,
                "BEGIN; SET client_min_messages = warning; SET lock_timeout = '{LOCK_WAIT_SECONDS}s';"
            )?;
            writeln!(stdin, "{EMPTY_THE_DATABASE}")?;
            let mut buffered = io::BufWriter::new(&mut *stdin);
            let mut is_in_header = true;
            (dump.write)(&mut ByLine::new(|line: &[u8]| {
                is_in_header &= !line.starts_with(b"SET row_security");
                // A newer pg_dump writes this setting, which a server before version 17 refuses.
                let is_too_new = is_in_header && line.starts_with(b"SET transaction_timeout");
                if is_too_new { Ok(()) } else { buffered.write_all(line) }
            }))?;
            // If this `COMMIT` never arrives, as when guard is killed, the server rolls the whole restore back.
            buffered.write_all(b"\nCOMMIT;\n").and_then(|()| buffered.flush())
        });
        if restored.is_err() && !options.exists {
            self.drop_database(database)?;
        }
        restored
    }

    fn drop_database(&self, database: &Database) -> Result<()> {
        administer(database, &format!("DROP DATABASE {} WITH (FORCE)", quoted(&database.address.name, '"')))
    }

    fn outline_line(&self, line: &[u8], outline: &mut Outline) {
        if outline.is_in_rows {
            outline.is_in_rows = line != END_OF_ROWS;
            outline.count_rows(u64::from(outline.is_in_rows));
        } else if let Some(table) = copied_table(line) {
            outline.begin_table(table);
            outline.is_in_rows = true;
        } else if !["SET ", "SELECT pg_catalog.set_config", "SELECT pg_catalog.lo"]
            .iter()
            .any(|it| line.starts_with(it.as_bytes()))
        {
            outline.add_schema(line);
        }
    }
}

const END_OF_ROWS: &[u8] = b"\\.\n";

/// Returns the table's name if `line` is the `COPY` statement that comes before a table's rows.
fn copied_table(line: &[u8]) -> Option<&str> {
    let table = str::from_utf8(line.strip_prefix(b"COPY ")?.strip_suffix(b" FROM stdin;\n")?).ok()?;
    Some(table.split_once(" (").map_or(table, |(table, _)| table).trim_end())
}

/// A reader of the output of `pg_dump` that leaves out the lines that [`DumpFilter`] rejects.
struct FilteredDump<'a> {
    source: &'a mut dyn BufRead,
    filter: DumpFilter,
    /// The accepted line that the caller has not yet read in full.
    line: Cursor<Vec<u8>>,
}

impl<'a> FilteredDump<'a> {
    fn new(source: &'a mut dyn BufRead) -> Self {
        Self { source, filter: DumpFilter::default(), line: Cursor::default() }
    }

    /// Copies as many whole rows into `buffer` as are buffered and fit. Rows are nearly all of a dump, and need no
    /// filtering.
    fn read_rows(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let available = self.source.fill_buf()?;
        let text = &available[..available.len().min(buffer.len())];
        if text.starts_with(END_OF_ROWS) {
            return Ok(0);
        }
        let last_line_feed = memchr::memmem::find(text, b"\n\\.\n").or_else(|| memchr::memrchr(b'\n', text));
        let length = last_line_feed.map_or(0, |at| at + 1);
        buffer[..length].copy_from_slice(&text[..length]);
        self.source.consume(length);
        Ok(length)
    }
}

impl Read for FilteredDump<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.line.fill_buf()?.is_empty() {
            if self.filter.is_in_rows
                && let length @ 1.. = self.read_rows(buffer)?
            {
                return Ok(length);
            }
            let mut line = Vec::new();
            if self.source.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            if self.filter.keeps(&line) {
                self.line = Cursor::new(line);
            }
        }
        self.line.read(buffer)
    }
}

/// Rejects the lines of a dump that differ from run to run, or that would break a restore in one transaction.
#[derive(Default)]
struct DumpFilter {
    is_past_header: bool,
    is_in_rows: bool,
    /// The comment that `pg_dump` wrote above the current object's statements, such as
    /// `-- Name: users; Type: TABLE; …`.
    heading: Vec<u8>,
}

impl DumpFilter {
    fn keeps(&mut self, line: &[u8]) -> bool {
        if self.is_in_rows {
            self.is_in_rows = line != END_OF_ROWS;
            return true;
        }
        self.is_past_header |= line.starts_with(b"SET ");
        if !self.is_past_header {
            return !line.starts_with(RESTRICT_LINE) && !line.starts_with(b"-- Dumped ");
        }
        if [&b"-- Name: "[..], b"-- Data for Name: ", b"-- PostgreSQL database dump complete"]
            .iter()
            .any(|it| line.starts_with(it))
        {
            self.heading = line.into();
        }
        let heading = String::from_utf8_lossy(&self.heading);
        self.is_in_rows = heading.contains("Type: TABLE DATA;") && copied_table(line).is_some();
        let ends_transaction = heading.contains("Type: BLOBS;") && matches!(line, b"BEGIN;\n" | b"COMMIT;\n");
        // Only an extension's owner may set its comment, and `CREATE EXTENSION` sets the same comment anyway.
        let needs_owner = heading.starts_with("-- Name: EXTENSION ")
            && line.starts_with(b"COMMENT ON EXTENSION ")
            && line.ends_with(b"';\n");
        let has_random_key = heading.contains("dump complete") && line.starts_with(b"\\unrestrict ");
        !(ends_transaction || needs_owner || has_random_key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_pass_unfiltered_wherever_the_reads_cut_them() {
        let table = |rows: &str| {
            format!("-- Data for Name: t; Type: TABLE DATA;\nCOPY t (a) FROM stdin;\n{rows}\\.\n")
        };
        let ending = "-- PostgreSQL database dump complete\n";
        let rows = format!("\\N\n\n\\\\.\n{ending}\\unrestrict row\n");
        let kept = ["SET a = 1;\n", &table(&rows), &table(""), ending].concat();
        let dump = format!("\\restrict key\n{kept}\\unrestrict key\n");
        for size in 1..=dump.len() {
            for (source_size, buffer_size) in [(size, dump.len()), (dump.len(), size)] {
                let mut source = io::BufReader::with_capacity(source_size, dump.as_bytes());
                let mut filtered = io::BufReader::with_capacity(buffer_size, FilteredDump::new(&mut source));
                let mut read = Vec::new();
                filtered.read_until(0, &mut read).unwrap();
                assert_eq!(String::from_utf8(read).unwrap(), kept, "{source_size} and {buffer_size}");
            }
        }
    }
}
