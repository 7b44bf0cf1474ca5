//! Parses a database's URL, and shows it without its password.

use std::fmt;
use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::text::escape::escape;

/// The kinds of database server that guard supports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Postgres,
    /// MySQL or MariaDB.
    Mysql,
}

impl Engine {
    /// Reads a URL's scheme, which may also name a driver, as `postgresql+psycopg` does.
    pub fn of_scheme(scheme: &str) -> Option<Self> {
        match scheme.trim_start_matches("jdbc:").split('+').next()? {
            "postgres" | "postgresql" | "postgis" | "pgsql" => Some(Self::Postgres),
            "mysql" | "mysql2" | "mariadb" | "trilogy" => Some(Self::Mysql),
            _ => None,
        }
    }

    pub fn default_port(self) -> u16 {
        match self {
            Self::Postgres => 5432,
            Self::Mysql => 3306,
        }
    }
}

/// The parts of a database URL: a server, an account on it, and one of its databases. It is displayed without its
/// password.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub engine: Engine,
    /// A host's name, or the path of a socket. Empty for the client's default socket.
    pub host: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub name: String,
}

impl Address {
    /// Parses a URL such as `postgresql://user:password@localhost:5432/shop`. No error quotes the URL, since it may
    /// hold a password.
    pub fn parse(url: &str) -> Result<Self> {
        let invalid = |why: &str| {
            Error::of(ErrorKind::Input, format!("invalid database URL: {why}"))
                .with_hint("write it as postgresql://USER:PASSWORD@localhost:5432/NAME, or with mysql://")
        };
        let decode = |text: &str| {
            let decoded =
                percent_decode_str(text).decode_utf8().ok().filter(|it| !it.contains(char::is_control));
            decoded.map(String::from).ok_or_else(|| invalid("it holds a control character, or is not UTF-8"))
        };
        let read_port = |text: &str| text.parse().map_err(|_| invalid("its port is not a number"));

        let (scheme, rest) = url.trim().split_once("://").ok_or_else(|| invalid("it has no scheme"))?;
        let engine = Engine::of_scheme(scheme).ok_or_else(|| match scheme.starts_with("sqlite") {
            true => Error::of(
                ErrorKind::Input,
                "a SQLite database need not be added, since it is saved as a file",
            ),
            false => invalid("guard knows only PostgreSQL, MySQL and MariaDB"),
        })?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, name) = rest.split_once('/').unwrap_or((rest, ""));
        let (account, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        let (host, port) =
            server.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((server, ""));
        let mut address = Self {
            engine,
            host: decode(host.trim_matches(['[', ']']))?,
            port: (!port.is_empty()).then(|| read_port(port)).transpose()?,
            user: Some(decode(user)?).filter(|it| !it.is_empty()),
            password: Some(decode(password)?).filter(|it| !it.is_empty()),
            name: decode(name)?,
        };
        for (key, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            match key {
                "host" | "hostaddr" | "socket" | "unix_socket" | "socketPath" => {
                    address.host = decode(value)?
                }
                "port" => address.port = Some(read_port(value)?),
                "user" => address.user = Some(decode(value)?),
                "password" => address.password = Some(decode(value)?),
                "dbname" => address.name = decode(value)?,
                _ => {}
            }
        }
        // The client tools would read a name with a leading `-` as an option, and one with `=` as a connection string.
        // A slash would break the database's path in history.
        if address.name.is_empty() || address.name.starts_with('-') || address.name.contains(['/', '\\', '='])
        {
            return Err(invalid("it must end in a database's name, with no `/`, `\\` or `=` in that"));
        }
        Ok(address)
    }

    pub fn uses_socket(&self) -> bool {
        self.host.is_empty() || (self.host.starts_with('/') && !self.host.contains(','))
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    }

    /// Returns whether the host is a Unix socket or a loopback address. Only the text is examined, so no DNS lookup is
    /// made.
    pub fn is_on_this_machine(&self) -> bool {
        self.uses_socket() || self.is_loopback()
    }

    pub fn port_or_default(&self) -> u16 {
        self.port.unwrap_or(self.engine.default_port())
    }

    /// Returns whether both addresses surely name the same database, whichever account they use.
    pub fn is_same_database(&self, other: &Self) -> bool {
        (self.engine, &self.name, self.port_or_default())
            == (other.engine, &other.name, other.port_or_default())
            && (self.host == other.host || (self.is_loopback() && other.is_loopback()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.engine == Engine::Postgres { "postgresql" } else { "mysql" };
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        let (host, query) = match &self.host {
            socket if socket.starts_with('/') && self.engine == Engine::Postgres => {
                ("".into(), format!("?host={socket}"))
            }
            socket if socket.starts_with('/') => ("".into(), format!("?socket={socket}")),
            ipv6 if ipv6.contains(':') => (format!("[{ipv6}]"), String::new()),
            host => (host.clone(), String::new()),
        };
        f.write_str(&escape(format!("{scheme}://{user}{host}{port}/{}{query}", self.name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_urls_as_frameworks_write_them_and_shows_no_password() {
        for (url, shown, password) in [
            (
                "postgres://a:p%40ss@localhost:5433/shop?schema=public",
                "postgresql://a@localhost:5433/shop",
                Some("p@ss"),
            ),
            ("postgresql://dev@/shop?host=/tmp/pg", "postgresql://dev@/shop?host=/tmp/pg", None),
            ("postgresql+psycopg://a:p@ss@[::1]/shop", "postgresql://a@[::1]/shop", Some("p@ss")),
            ("jdbc:mariadb://127.0.0.1/shop?user=a&password=b", "mysql://a@127.0.0.1/shop", Some("b")),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!((address.to_string().as_str(), address.password.as_deref()), (shown, password));
            assert!(address.is_on_this_machine());
        }
    }

    #[test]
    fn tells_other_machines_and_bad_urls() {
        for url in [
            "postgres://db.example.invalid/a",
            "postgres://localhost.example.invalid/a",
            "postgres://localhost/a?hostaddr=db.example.invalid",
            "postgres:///a?host=/tmp,db.example.invalid",
        ] {
            assert!(!Address::parse(url).unwrap().is_on_this_machine(), "{url}");
        }
        for url in [
            "",
            "shop",
            "redis://localhost/0",
            "mysql://localhost",
            "mysql://localhost:x/a",
            "postgres:///host=a",
        ] {
            assert!(Address::parse(url).is_err(), "{url}");
        }
    }
}
