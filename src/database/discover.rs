//! Finds the local databases that a project's `.env` and Compose files name. It connects to none of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use yaml_rust2::{Yaml, YamlLoader};

use super::Databases;
use super::address::{Address, Engine};
use crate::text::encoding;

const ENV_FILES: [&str; 4] = [".env", ".env.local", ".env.development", ".env.development.local"];
const COMPOSE_FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

/// The size in bytes of the largest `.env` or Compose file that is read.
const LARGEST_FILE: u64 = 256 << 10;
/// The most YAML aliases that a Compose file may have and still be read. Each alias can multiply the parsed size.
const MOST_ALIASES: usize = 40;

type Variables = BTreeMap<String, String>;

/// A database that a project's file names.
pub struct Found {
    pub address: Address,
    /// The container's name, if the database is a Compose service that publishes no port.
    pub container: Option<String>,
    pub file: &'static str,
}

/// Returns the local databases that the workspace's files name, and that the user has not added.
pub fn not_added(store_root: &Path, workspace: &Path) -> Vec<Found> {
    let mut found = Vec::new();
    for file in ENV_FILES {
        let local =
            addresses_in(&read_env(&workspace.join(file))).into_iter().filter(Address::is_on_this_machine);
        found.extend(local.map(|address| Found { address, container: None, file }));
    }
    found.extend(
        COMPOSE_FILES.into_iter().flat_map(|file| in_compose_file(workspace, file).unwrap_or_default()),
    );
    let added = Databases::find(store_root, workspace).map(|it| it.list()).unwrap_or_default();
    let mut names: BTreeSet<String> = added.into_iter().map(|database| database.address.name).collect();
    found.retain(|one| names.insert(one.address.name.clone()));
    found
}

fn read_text(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|info| info.is_file() && info.len() <= LARGEST_FILE)?;
    Some(encoding::decode(&std::fs::read(file).ok()?).ok()?.into_owned())
}

/// Parses a `.env` file, and expands references to its earlier variables. An unreadable file gives no variables.
fn read_env(file: &Path) -> Variables {
    let mut variables = Variables::new();
    for line in
        read_text(file).unwrap_or_default().lines().map(str::trim).filter(|line| !line.starts_with('#'))
    {
        let Some((name, value)) = line.trim_start_matches("export ").split_once('=') else { continue };
        let value = value.trim();
        let value = match value.chars().next() {
            Some('\'') => value[1..].split('\'').next().unwrap_or_default().into(),
            Some('"') => expand(value[1..].split('"').next().unwrap_or_default(), &variables),
            _ => expand(value.split(" #").next().unwrap_or_default().trim(), &variables),
        };
        variables.insert(name.trim().into(), value);
    }
    variables
}

/// Expands each `${NAME}` and `${NAME:-default}` in `text`.
fn expand(mut text: &str, variables: &Variables) -> String {
    let mut expanded = String::new();
    while let Some((before, (reference, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let (name, default) = reference.split_once('-').unwrap_or((reference, ""));
        expanded += before;
        expanded +=
            variables.get(name.split([':', '?']).next().unwrap_or_default()).map_or(default, String::as_str);
        expanded.truncate(expanded.floor_char_boundary(LARGEST_FILE as usize));
        text = after;
    }
    expanded + text
}

/// Returns each database URL among the variables' values, and the database that Laravel's `DB_` variables describe.
fn addresses_in(variables: &Variables) -> Vec<Address> {
    let get = |name: &str| variables.get(name).cloned().filter(|value| !value.is_empty());
    let by_parts = || {
        let url = format!("{}:///{}", get("DB_CONNECTION")?, get("DB_DATABASE")?);
        Some(Address {
            host: get("DB_SOCKET").or(get("DB_HOST"))?,
            port: get("DB_PORT").and_then(|port| port.parse().ok()),
            user: get("DB_USERNAME"),
            password: get("DB_PASSWORD"),
            ..Address::parse(&url).ok()?
        })
    };
    variables.values().filter_map(|value| Address::parse(value).ok()).chain(by_parts()).collect()
}

/// Returns the database of each PostgreSQL, MySQL or MariaDB service in a Compose file, or `None` if the file cannot be
/// used.
fn in_compose_file(workspace: &Path, file: &'static str) -> Option<Vec<Found>> {
    let text = read_text(&workspace.join(file)).filter(|text| text.matches('*').count() <= MOST_ALIASES)?;
    let document = YamlLoader::load_from_str(&text).ok()?.into_iter().next()?;
    let env = read_env(&workspace.join(".env"));
    let text_of = |value: &Yaml| {
        value.as_str().map(|text| expand(text, &env)).or(value.as_i64().map(|it| it.to_string()))
    };
    let folder = workspace.file_name()?.to_string_lossy().to_lowercase();
    let project = text_of(&document["name"]).or(env.get("COMPOSE_PROJECT_NAME").cloned()).unwrap_or(folder);

    let of_service = |(name, service): (&Yaml, &Yaml)| {
        let image = text_of(&service["image"])?;
        let is_image = |names: &[&str]| names.iter().any(|name| image.contains(name));
        let engine = if is_image(&["postgres", "postgis", "pgvector", "timescale"]) {
            Engine::Postgres
        } else if is_image(&["mysql", "mariadb"]) {
            Engine::Mysql
        } else {
            return None;
        };
        let mut variables = if service["env_file"].is_badvalue() { Variables::new() } else { env.clone() };
        let mapped = service["environment"].as_hash().into_iter().flatten();
        variables.extend(mapped.filter_map(|(name, value)| text_of(name).zip(text_of(value))));
        let listed = service["environment"].as_vec().into_iter().flatten().filter_map(text_of);
        variables.extend(
            listed.filter_map(|pair| pair.split_once('=').map(|(name, value)| (name.into(), value.into()))),
        );

        let inner = engine.default_port().to_string();
        let published = |port: &Yaml| match text_of(port) {
            Some(short) => short
                .trim_end_matches("/tcp")
                .strip_suffix(&format!(":{inner}"))?
                .rsplit(':')
                .next()?
                .parse()
                .ok(),
            None => text_of(&port["published"])
                .filter(|_| text_of(&port["target"]).as_ref() == Some(&inner))?
                .parse()
                .ok(),
        };
        let port = service["ports"].as_vec().into_iter().flatten().find_map(published);
        let container =
            text_of(&service["container_name"]).or_else(|| Some(format!("{project}-{}-1", name.as_str()?)));
        Some(Found {
            address: address_of_service(engine, &variables, port)?,
            container: container.filter(|_| port.is_none()),
            file,
        })
    };
    Some(document["services"].as_hash()?.iter().filter_map(of_service).collect())
}

/// Returns the address of a Compose service's database, from the variables that the official images read, such as
/// `POSTGRES_DB`.
fn address_of_service(engine: Engine, variables: &Variables, port: Option<u16>) -> Option<Address> {
    let get = |ending: &str| {
        ["POSTGRES_", "MARIADB_", "MYSQL_"]
            .iter()
            .find_map(|start| variables.get(&format!("{start}{ending}")).cloned())
    };
    let (scheme, user, password, name) = match (engine, get("USER")) {
        (Engine::Postgres, user) => {
            let user = user.unwrap_or("postgres".into());
            ("postgres", user.clone(), get("PASSWORD"), get("DB").unwrap_or(user))
        }
        (Engine::Mysql, Some(user)) => ("mysql", user, get("PASSWORD"), get("DATABASE")?),
        (Engine::Mysql, None) => ("mysql", "root".into(), get("ROOT_PASSWORD"), get("DATABASE")?),
    };
    Some(Address {
        port,
        user: Some(user),
        password,
        ..Address::parse(&format!("{scheme}://localhost/{name}")).ok()?
    })
}
