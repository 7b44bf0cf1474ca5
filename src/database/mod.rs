//! Local databases, kept in history as if each were one more file.
//!
//! A database that the user has added has a path, `database:NAME` in its workspace, at which nothing lies on the
//! disk. The content of each of its versions is a dump, made by the server's own tools. `calls` saves a version
//! around each call that may write, and `versions` restores one.

mod adding;
pub mod address;
pub mod calls;
pub mod discover;
mod mysql;
mod outline;
mod postgres;
mod postgres_wire;
mod read_ahead;
mod registry;
mod server;
mod tools;
mod versions;

use serde::{Deserialize, Serialize};

pub use adding::add;
pub use outline::Outline;
pub use registry::Databases;
pub use versions::{Saved, outline_of, restore};

use self::address::{Address, Engine};
use self::server::Server;
use self::tools::Container;

/// A database that guard may connect to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Database {
    pub address: Address,
    /// The tools run in here, if there is one.
    pub container: Option<Container>,
    /// The name of the container that the server runs in, wherever the tools run.
    pub server_container: Option<String>,
}

impl Database {
    pub fn name(&self) -> &str {
        &self.address.name
    }
}

impl Engine {
    fn server(self) -> &'static dyn Server {
        match self {
            Self::Postgres => &postgres::Postgres,
            Self::Mysql => &mysql::Mysql,
        }
    }
}
