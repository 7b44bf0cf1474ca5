//! What guard needs of each kind of database server.

use std::io::{self, Read, Write};

use super::Database;
use super::address::Address;
use super::outline::Outline;
use crate::error::Result;

/// How long a dump or a restore waits for another client's lock.
pub const LOCK_WAIT_SECONDS: u32 = 5;

/// The start of the first line of each saved dump. The rest of that line is JSON: the engine, and the statement that
/// creates the empty database.
pub const CREATION_PREFIX: &str = "-- guard: ";

/// The facts that guard asks the server for when it dumps a database.
pub struct Description {
    /// The bytes that the database takes up on the server.
    pub size: u64,
    /// The statement that creates the empty database, with its encoding and collation.
    pub creation: String,
}

/// A saved dump.
pub struct Dump<'a> {
    pub creation: &'a str,
    /// Writes all of the dump, and fails if the saved copy is damaged.
    pub write: &'a (dyn Fn(&mut dyn Write) -> io::Result<()> + Sync),
}

/// How a restore treats the database that it replaces.
#[derive(Clone, Copy)]
pub struct RestoreOptions {
    /// Whether the database exists already. If not, the restore creates it.
    pub exists: bool,
    /// Whether to go on past statements that fail. Only MySQL does so, since PostgreSQL restores in one transaction.
    pub skips_errors: bool,
}

/// The operations that differ between PostgreSQL and MySQL.
pub trait Server {
    /// Returns the *write marker*: a text that changes after any write to the database, and may also change without
    /// one. Comparing markers is far cheaper than dumping. Returns `None` if the server runs but has no such database.
    fn write_marker(&self, database: &Database) -> Result<Option<String>>;

    /// Returns the text of [`Self::write_marker`] without starting a client program, from whichever server answers at
    /// the address. Returns `None` if that fails for any reason.
    fn direct_write_marker(&self, _address: &Address) -> Option<String> {
        None
    }

    fn describe(&self, database: &Database) -> Result<Description>;

    /// Runs the dump tool, and passes its output to `store`. An unchanged database always gives the same bytes.
    fn dump(&self, database: &Database, store: &mut dyn FnMut(&mut dyn Read) -> io::Result<()>)
    -> Result<()>;

    /// Replaces everything in the database with the contents of `dump`.
    fn restore(&self, database: &Database, dump: &Dump<'_>, options: RestoreOptions) -> Result<()>;

    fn drop_database(&self, database: &Database) -> Result<()>;

    /// Adds one line of a dump to `outline`, the dump's summary.
    fn outline_line(&self, line: &[u8], outline: &mut Outline);
}

/// Quotes a name as an SQL identifier, doubling each `quote` in it.
pub fn quoted(name: &str, quote: char) -> String {
    format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
}

/// Parses a row that holds a database's size and its `CREATE DATABASE` statement, separated by a tab.
pub fn description_in(answer: &str) -> Description {
    let (size, creation) = answer.split_once('\t').unwrap_or_default();
    Description { size: size.parse().unwrap_or(0), creation: creation.into() }
}
