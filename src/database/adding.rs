//! Adds a database to a workspace, and chooses whether this machine's tools or a container's will dump it.

use super::Database;
use super::address::Address;
use super::registry::Databases;
use super::tools::Container;
use super::versions::Saver;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Store, lines, replace_private};
use crate::text::escape::escape;

impl Database {
    /// Describes the database at `address`, with its tools in the named `container` if there is one. Without a
    /// container, this refuses an address on another machine.
    fn at(address: Address, container: Option<&str>) -> Result<Self> {
        let (port, default_port) = (address.port_or_default(), address.engine.default_port());
        if let Some(name) = container {
            let container = Container::find(Some(name), port, default_port).ok_or_else(|| {
                Error::of(ErrorKind::NotFound, format!("no running container is called {}", escape(name)))
            })?;
            return Ok(Self { address, container: Some(container), server_container: None });
        }
        if !address.is_on_this_machine() {
            let message =
                format!("{address} is not on this machine, and guard takes only local databases back");
            return Err(Error::of(ErrorKind::Refused, message)
                .with_hint("if that host is a Compose service, name its container with `--container NAME`"));
        }
        Ok(Self { address, container: None, server_container: None })
    }

    /// Finds the container that publishes the database's port.
    fn publishing_container(&self) -> Option<Container> {
        let address = Some(&self.address).filter(|address| !address.uses_socket())?;
        Container::find(None, address.port_or_default(), address.engine.default_port())
    }

    /// Finds the container that the server runs in. Another server may answer at a container's published port. So this
    /// asks for the write marker, a fingerprint of the server's state, from inside and outside the container, and
    /// compares the two.
    fn find_server_container(&self) -> Option<Container> {
        if self.container.is_some() {
            return self.container.clone();
        }
        let inside = Self { container: Some(self.publishing_container()?), ..self.clone() };
        let marker = |database: &Self| self.address.engine.server().write_marker(database).ok().flatten();
        let is_same_server = marker(&inside)? == marker(self)?;
        if is_same_server { inside.container } else { None }
    }
}

/// Saves a database for the first time, and adds it to the workspace if that succeeds. Adding the same database again
/// replaces its user and password. If this machine's tools cannot save it, the tools in the container that publishes
/// its port are tried.
pub fn add(
    store: &Store,
    databases: &Databases,
    address: Address,
    container: Option<&str>,
) -> Result<Database> {
    let mut database = Database::at(address, container)?;
    let _lock = databases.lock().map_err(|error| store.unwritable(error))?;
    let namesake = databases.list().into_iter().find(|known| known.name() == database.name());
    if let Some(other) = namesake.as_ref().filter(|known| !known.address.is_same_database(&database.address))
    {
        return Err(Error::of(
            ErrorKind::Conflict,
            format!("{} has been added under that name", other.address),
        )
        .with_hint(format!("`guard db remove {}` takes it out", escape(other.name()))));
    }
    let mut saved = save_first(store, databases, &database);
    if saved.is_err()
        && database.container.is_none()
        && let Some(container) = database.publishing_container()
    {
        database.container = Some(container);
        saved = save_first(store, databases, &database);
    }
    if let Err(error) = saved {
        // The failed attempt has left a state file, which only a database that was added before may keep.
        if namesake.is_none() {
            databases.forget(&database).map_err(|error| store.unwritable(error))?;
        }
        return Err(Error::of(error.kind(), format!("cannot add {}: {error}", database.address)));
    }
    database.server_container = database.find_server_container().map(|container| container.name);
    replace_private(&databases.file(database.name(), "database"), &lines::encoded(&database))
        .map_err(|error| store.unwritable(error))?;
    Ok(database)
}

fn save_first(store: &Store, databases: &Databases, database: &Database) -> Result<()> {
    let version = Saver { store, databases, database }.save_as_outside()?;
    version.map(drop).ok_or_else(|| Error::new("the server has no such database"))
}
