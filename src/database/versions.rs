//! Saves a database as a version in history, and restores a saved version.
//!
//! Every difference between two saved states is recorded, either as the change of a command or tool call, or as a
//! change made outside guard. So a restore never replaces a state that history does not have.

use std::io::{self, Read};
use std::path::PathBuf;

use super::address::Engine;
use super::outline::Outline;
use super::registry::{Databases, State};
use super::server::{CREATION_PREFIX, Dump, RestoreOptions};
use super::tools::ByLine;
use super::{Database, server_for};
use crate::disk::hash::Hash;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, OrLog, Result, describe};
use crate::store::content::Writer;
use crate::store::{
    Begin, Content, Finished, Kind, PathChange, Store, Version, lines, replace_private, space, tally,
};
use crate::text::words::bytes;

/// The size in bytes of the largest database that guard saves. Dumping a larger one would delay each writing command
/// for too long.
const LARGEST_DATABASE: u64 = 2 << 30;

/// The first line of a saved dump.
pub(super) struct Header {
    pub engine: Engine,
    creation: String,
}

/// The result of saving a database as it is now.
pub struct Saved {
    pub path: PathBuf,
    /// The saved version, or `None` if the database does not exist. An error says why it could not be saved.
    pub version: Result<Option<Version>>,
}

impl Header {
    fn line(&self) -> String {
        format!("{CREATION_PREFIX}{}\n", serde_json::json!([self.engine, self.creation]))
    }

    pub fn parse(line: &[u8]) -> io::Result<Self> {
        let (engine, creation) =
            serde_json::from_slice(line.strip_prefix(CREATION_PREFIX.as_bytes()).unwrap_or_default())?;
        Ok(Self { engine, creation })
    }

    /// Returns the header of a saved dump. This reads the whole dump, so that damage is found before a restore begins.
    fn of(store: &Store, dump: Hash) -> io::Result<Self> {
        let mut first = None;
        let mut lines = ByLine::new(|line: &[u8]| {
            first.get_or_insert_with(|| Self::parse(line));
            Ok(())
        });
        store.content().write_to(dump, &mut lines)?;
        first.unwrap_or_else(|| Err(io::ErrorKind::InvalidData.into()))
    }
}

/// Returns the schema and the row counts of a saved dump, without keeping its rows in memory.
pub fn outline_of(store: &Store, dump: Hash) -> io::Result<Outline> {
    let (mut outline, mut engine) = (Outline::default(), None::<Engine>);
    let mut lines = ByLine::new(|line: &[u8]| {
        match engine {
            Some(engine) => server_for(engine).outline_line(line, &mut outline),
            None => engine = Some(Header::parse(line)?.engine),
        }
        Ok(())
    });
    store.content().write_to(dump, &mut lines).map(|()| outline)
}

/// Returns a digest of the server's write marker, a text that changes with every write, or `None` if the database does
/// not exist. `last` is the digest from the last save.
fn marker_of(database: &Database, last: Option<&String>) -> Result<Option<String>> {
    let server = server_for(database.address.engine);
    let digest = |marker: String| blake3::hash(marker.as_bytes()).to_string();
    let ask_directly = || server.direct_write_marker(&database.address).map(digest);
    let direct = match &database.container {
        None => ask_directly(),
        // Another server on this machine may answer at a published port. So a direct answer is trusted only if it
        // equals the last marker, which came from the container.
        Some(container) if container.is_published => ask_directly().filter(|marker| Some(marker) == last),
        Some(_) => None,
    };
    if direct.is_some() {
        return Ok(direct);
    }
    Ok(server.write_marker(database)?.map(digest))
}

/// Returns the first line for a dump of the database. Fails if the database is too large to save.
fn header_for(database: &Database) -> Result<Header> {
    let engine = database.address.engine;
    let description = server_for(engine).describe(database)?;
    if description.size > LARGEST_DATABASE {
        let message = format!(
            "it takes {}, and guard saves at most {}",
            bytes(description.size),
            bytes(LARGEST_DATABASE)
        );
        return Err(Error::of(ErrorKind::Unsupported, message));
    }
    Ok(Header { engine, creation: description.creation })
}

/// Dumps the database into the content store, and returns the dump as a version.
fn dump(store: &Store, database: &Database, writer: &Writer) -> Result<Version> {
    let mut stored = None;
    let written = writer.written();
    let dumped = server_for(database.address.engine).dump(database, &mut |dump| {
        // The header is fetched here so that its query overlaps with the dump tool's start. If the query fails, the
        // dump tool is killed, and `dumped` holds the query's error.
        let header = header_for(database).map_err(io::Error::other)?;
        stored = Some(writer.put_stream(&mut header.line().as_bytes().chain(dump))?);
        writer.commit()
    });
    tally::count_bytes(store, writer.written() - written);
    dumped?;
    let (hash, size) = stored.ok_or_else(|| Error::new("the dump tool gave no dump"))?;
    Ok(Version::of_database(Content::Blob(hash), size))
}

fn hash_of(version: &Option<Version>) -> Option<Hash> {
    version.as_ref()?.hash()
}

/// Saves the versions of one database, and keeps its [`State`] file up to date.
#[derive(Clone, Copy)]
pub(super) struct Saver<'a> {
    pub store: &'a Store,
    pub databases: &'a Databases,
    pub database: &'a Database,
}

impl Saver<'_> {
    /// Dumps the database, unless its write marker shows that nothing was written, and passes any change to `record`.
    /// Returns the current version. The caller must hold [`Databases::lock`].
    pub fn save(&self, record: &mut dyn FnMut(PathChange) -> Result<()>) -> Result<Option<Version>> {
        let Self { store, databases, database } = *self;
        let (old, order) = (databases.state_of(database), store.stamp().order);
        let mut state = State { seen: order, failure: None, ..old.clone() };
        // The writer is kept until the state file refers to the new dump. The store's clean-up would delete a dump that
        // nothing refers to, but does not run while a writer exists.
        let mut writer = None;
        let mut update = || {
            let marker = marker_of(database, old.marker.as_ref())?;
            let is_stored = hash_of(&old.version).is_none_or(|hash| store.content().contains(hash));
            if old.is_known && marker == old.marker && marker.is_some() && is_stored {
                return Ok(());
            }
            let new_writer = store.content().writer_within(space::room(store));
            let writer = writer.insert(new_writer.map_err(|error| store.unwritable(error))?);
            let now = marker.as_ref().map(|_| dump(store, database, writer)).transpose()?;
            let is_reworded = old.reworded.is_some() && hash_of(&now) == old.reworded && is_stored;
            if hash_of(&now) != hash_of(&old.version) && !is_reworded {
                if old.is_known {
                    record(PathChange::between(
                        databases.path_of(database),
                        old.version.clone(),
                        now.clone(),
                        (old.seen, order),
                    ))?;
                }
                (state.version, state.reworded) = (now, None);
            }
            (state.is_known, state.marker) = (true, marker);
            Ok(())
        };
        let outcome: Result<()> = update();
        if let Err(error) = &outcome {
            state = State { failure: Some(error.to_string()), ..old };
        }
        self.write_state(&state)?;
        outcome.map(|()| state.version)
    }

    /// Saves the database, and records any change as made outside guard.
    pub fn save_as_outside(&self) -> Result<Option<Version>> {
        self.save(&mut |change| self.record_as_outside(change))
    }

    fn write_state(&self, state: &State) -> Result<()> {
        replace_private(&self.databases.file(self.database.name(), "state"), &lines::encoded(state))
            .map_err(|error| self.store.unwritable(error))
    }

    /// Records `change` as an operation that no command or tool call made.
    pub fn record_as_outside(&self, change: PathChange) -> Result<()> {
        let Self { store, databases, .. } = *self;
        let places = Places {
            cwd: databases.workspace.clone(),
            workspace: databases.workspace.clone(),
            ..Places::find(Some(store.root()))?
        };
        let begin = Begin::new(Kind::Outside, "", &places);
        let finished = Finished { begin, changes: vec![change], gaps: Vec::new(), ending: None };
        finished.record(store).map(drop).map_err(|error| store.unwritable(error))
    }
}

/// Restores the database at the change's path to its `after` version. If that fails, the earlier state is put back.
/// Without `force`, this refuses if the database is no longer at the `before` version.
pub fn restore(store: &Store, change: &PathChange, force: bool) -> Result<()> {
    let (databases, database) = Databases::at_path(store.root(), &change.path)?;
    let _lock = databases.lock().map_err(|error| store.unwritable(error))?;
    let saver = Saver { store, databases: &databases, database: &database };
    let present = saver.save_as_outside()?;
    let state = databases.state_of(&database);
    if hash_of(&present) == hash_of(&change.after) {
        return saver.write_state(&State { is_restoring: false, ..state });
    }
    if hash_of(&present) != hash_of(&change.before) && !force && !state.is_restoring {
        return Err(Error::of(ErrorKind::Conflict, "it was written to after the undo was planned"));
    }
    saver.write_state(&State { is_restoring: true, marker: None, ..state.clone() })?;
    let writer = store.content().writer().map_err(|error| store.unwritable(error))?;
    let dump_now = || marker_of(&database, None)?.map(|_| dump(store, &database, &writer)).transpose();

    let options = RestoreOptions { exists: present.is_some(), skips_errors: false };
    if let Err(error) = replace(store, &database, &change.after, options) {
        // PostgreSQL rolls a failed restore back by itself. For MySQL, a new dump shows whether anything was changed.
        let is_intact = database.address.engine == Engine::Postgres
            || dump_now().is_ok_and(|now| {
                [hash_of(&present), state.reworded.or(hash_of(&present))].contains(&hash_of(&now))
            });
        let best_effort = RestoreOptions { exists: true, skips_errors: true };
        if !is_intact && let Err(second) = replace(store, &database, &present, best_effort) {
            let message =
                format!("{error}. Its earlier state is saved, but could not be put back either: {second}");
            return Err(Error::of(ErrorKind::Damaged, message));
        }
        saver.write_state(&State { marker: None, ..state })?;
        return Err(error);
    }
    let mut restored = State {
        is_known: true,
        version: change.after.clone(),
        seen: store.stamp().order,
        ..State::default()
    };
    saver.write_state(&restored)?;
    // The server may print the restored schema differently, so a new dump is recorded as equivalent to the restored
    // version. That is safe only if nobody wrote while the dump was made.
    let look = || Ok::<_, Error>((marker_of(&database, None)?, dump_now()?, marker_of(&database, None)?));
    if let Some((marker, now, _)) =
        look().or_log("dump a restored database").filter(|(first, _, last)| first == last)
    {
        (restored.marker, restored.reworded) =
            (marker, hash_of(&now).filter(|now| Some(*now) != hash_of(&change.after)));
        saver.write_state(&restored)?;
    }
    Ok(())
}

/// Replaces the database's contents with the version `wanted`, or drops the database if that is `None`.
fn replace(
    store: &Store,
    database: &Database,
    wanted: &Option<Version>,
    options: RestoreOptions,
) -> Result<()> {
    let server = server_for(database.address.engine);
    let Some(wanted) = wanted else { return server.drop_database(database) };
    let hash = wanted.hash().ok_or_else(|| Error::new("that state of it was not saved"))?;
    let header = Header::of(store, hash).map_err(|error| Error::new(describe(&error)))?;
    if header.engine != database.address.engine {
        return Err(Error::new("that state was saved from another kind of server"));
    }
    let write = |out: &mut dyn io::Write| store.content().write_to(hash, out);
    server.restore(database, &Dump { creation: &header.creation, write: &write }, options)
}
