//! Adds a database to a workspace, and chooses whose tools will save it.

use super::Database;
use super::address::Address;
use super::registry::Databases;
use super::tools::Container;
use super::versions::Saver;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Store, lines, replace_private};
use crate::text::escape::escape;

impl Database {
    /// Refuses a database on another machine.
    fn reach(address: Address, container: Option<&str>) -> Result<Self> {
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

    /// Finds the container that the server runs in. Another server may answer at a container's published port, so
    /// the write markers from inside and outside must be equal.
    fn find_server_container(&self) -> Option<Container> {
        self.container.clone().or_else(|| {
            let inside = Self { container: Some(self.publishing_container()?), ..self.clone() };
            let marker = |database| self.address.engine.server().write_marker(database).ok().flatten();
            inside.container.clone().filter(|_| marker(&inside).is_some_and(|it| Some(it) == marker(self)))
        })
    }
}

/// Adds a database once it has been saved for the first time. Adding one again replaces its account. If this
/// machine's tools cannot save it, those in the container that publishes its port are tried.
pub fn add(
    store: &Store,
    databases: &Databases,
    address: Address,
    container: Option<&str>,
) -> Result<Database> {
    let mut database = Database::reach(address, container)?;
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
    if saved.is_err() && database.container.is_none() {
        database.container = database.publishing_container();
        saved = if database.container.is_some() { save_first(store, databases, &database) } else { saved };
    }
    if let Err(error) = saved {
        namesake
            .map_or_else(|| databases.forget(&database), |_| Ok(()))
            .map_err(|error| store.unwritable(error))?;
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
