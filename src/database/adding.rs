//! Adds a database to a workspace, and chooses whether this machine's tools or a container's will dump it.

use super::address::Address;
use super::registry::Databases;
use super::tools::Container;
use super::versions::Saver;
use super::{Database, server_for};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Store, lines, replace_private};
use crate::text::escape::escape;

/// Describes the database at `address`, with its tools in the named `container` if there is one. Without a
/// container, this refuses an address on another machine.
fn database_at(address: Address, container: Option<&str>) -> Result<Database> {
    let (port, default_port) = (address.port_or_default(), address.engine.default_port());
    if let Some(name) = container {
        let container = Container::find(Some(name), port, default_port).ok_or_else(|| {
            Error::of(ErrorKind::NotFound, format!("no running container is called {}", escape(name)))
        })?;
        return Ok(Database { address, container: Some(container), server_container: None });
    }
    if !address.is_on_this_machine() {
        let message =
            format!("{address} is not on this machine, and guard saves and restores only local databases");
        return Err(Error::of(ErrorKind::Refused, message)
            .with_hint("if that host is a Compose service, name its container with `--container NAME`"));
    }
    Ok(Database { address, container: None, server_container: None })
}

/// Finds the container that publishes the database's port.
fn publishing_container(database: &Database) -> Option<Container> {
    let address = Some(&database.address).filter(|address| !address.uses_socket())?;
    Container::find(None, address.port_or_default(), address.engine.default_port())
}

/// Finds the container that the server runs in. Another server may answer at a container's published port. So this
/// asks for the write marker, a fingerprint of the server's state, from inside and outside the container, and
/// compares the two.
fn find_server_container(database: &Database) -> Option<Container> {
    if database.container.is_some() {
        return database.container.clone();
    }
    let inside = Database { container: Some(publishing_container(database)?), ..database.clone() };
    let marker = |asked: &Database| server_for(database.address.engine).write_marker(asked).ok().flatten();
    let is_same_server = marker(&inside)? == marker(database)?;
    if is_same_server { inside.container } else { None }
}

/// Saves a database for the first time, and adds it to the workspace if that succeeds. Adding the same database again
/// replaces its user and password. If this machine's client and dump tool cannot save it, those in the container that
/// publishes its port are tried.
pub fn add(
    store: &Store,
    databases: &Databases,
    address: Address,
    container: Option<&str>,
) -> Result<Database> {
    let mut database = database_at(address, container)?;
    let _lock = databases.lock().map_err(|error| store.unwritable(error))?;
    let namesake = databases.list().into_iter().find(|known| known.name() == database.name());
    if let Some(other) = namesake.as_ref().filter(|known| !known.address.is_same_database(&database.address))
    {
        return Err(Error::of(
            ErrorKind::Conflict,
            format!("another database with that name has already been added: {}", other.address),
        )
        .with_hint(format!("`guard db remove {}` removes it from the list", escape(other.name()))));
    }
    let mut saved = save_first(store, databases, &database);
    if saved.is_err()
        && database.container.is_none()
        && let Some(container) = publishing_container(&database)
    {
        database.container = Some(container);
        saved = save_first(store, databases, &database);
    }
    if let Err(error) = saved {
        // The failed attempt has left a state file in the store. It is removed, unless the database had been added
        // before.
        if namesake.is_none() {
            databases.forget(&database).map_err(|error| store.unwritable(error))?;
        }
        return Err(Error::of(error.kind(), format!("cannot add {}: {error}", database.address)));
    }
    database.server_container = find_server_container(&database).map(|container| container.name);
    replace_private(&databases.file(database.name(), "database"), &lines::encoded(&database))
        .map_err(|error| store.unwritable(error))?;
    Ok(database)
}

fn save_first(store: &Store, databases: &Databases, database: &Database) -> Result<()> {
    let version = Saver { store, databases, database }.save_as_outside()?;
    version.map(drop).ok_or_else(|| Error::new("the server has no such database"))
}
