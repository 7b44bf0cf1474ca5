//! What guard needs of each kind of database server.

use std::io::{self, Read, Write};

use super::Database;
use super::address::Address;
use super::outline::Outline;
use crate::error::Result;

/// How long a dump or a restore waits for another client's lock.
pub const LOCK_WAIT_SECONDS: u32 = 5;

/// Starts the first line of each dump. The rest of that line is the statement that creates the empty database.
pub const CREATION_PREFIX: &str = "-- guard: ";

/// What is asked of a database before it is dumped.
pub struct Description {
    /// The bytes that it takes on the server.
    pub size: u64,
    /// The statement that creates it, empty, with its encoding and collation.
    pub creation: String,
}

/// A saved dump.
pub struct Dump<'a> {
    pub creation: &'a str,
    /// Writes all of the dump, and fails if the saved copy is damaged.
    pub write: &'a (dyn Fn(&mut dyn Write) -> io::Result<()> + Sync),
}

pub trait Server {
    /// Returns a text that differs after any write, and may differ without one. It is `None` if the server runs
    /// and has no such database.
    fn write_marker(&self, database: &Database) -> Result<Option<String>>;

    /// Returns the same text without starting a tool, from whichever server answers at the address. It is `None` if
    /// that fails for any reason.
    fn direct_write_marker(&self, _address: &Address) -> Option<String> {
        None
    }

    fn describe(&self, database: &Database) -> Result<Description>;

    /// Hands `store` a dump that has the same bytes whenever the database is the same.
    fn dump(&self, database: &Database, store: &mut dyn FnMut(&mut dyn Read) -> io::Result<()>)
    -> Result<()>;

    /// Replaces all that the database holds, and creates it first unless it `exists`. With `skips_errors`, a server
    /// that cannot take a failed restore back goes on past the statements that fail.
    fn restore(&self, database: &Database, dump: &Dump<'_>, exists: bool, skips_errors: bool) -> Result<()>;

    fn drop_database(&self, database: &Database) -> Result<()>;

    /// Adds one line of a dump to its outline.
    fn outline_line(&self, line: &[u8], outline: &mut Outline);
}

/// Puts a name between two `quote`s, as SQL wants it.
pub fn quoted(name: &str, quote: char) -> String {
    format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")))
}

/// Reads the answer to a query for a size and a statement, in which a tab parts the two.
pub fn description_in(answer: &str) -> Description {
    let (size, creation) = answer.split_once('\t').unwrap_or_default();
    Description { size: size.parse().unwrap_or(0), creation: creation.into() }
}
