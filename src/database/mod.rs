//! Keeps local databases in guard's history, as if each were one more file.
//!
//! History knows a database by the path `database:NAME` in its workspace, though no such file exists. The content of
//! each version is a dump, made by the server's own tools. `calls` saves a version before and after each command or
//! tool call that may write, and `versions` restores one.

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

/// A database that the user has added to a workspace, and that guard may therefore connect to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Database {
    pub address: Address,
    /// The container in which the client and the dump tool run, or `None` if they run on this machine.
    pub container: Option<Container>,
    /// The name of the container that the server runs in, even if the tools run on this machine.
    pub server_container: Option<String>,
}

impl Database {
    pub fn name(&self) -> &str {
        &self.address.name
    }
}

/// Returns the code that dumps and restores this engine's databases.
fn server_for(engine: Engine) -> &'static dyn Server {
    match engine {
        Engine::Postgres => &postgres::Postgres,
        Engine::Mysql => &mysql::Mysql,
    }
}
