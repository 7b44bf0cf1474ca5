//! `guard db`: adds, lists and removes the local databases that guard saves and restores with the workspace.

use serde_json::{Value, json};

use crate::capture;
use crate::config::{Config, Overrides};
use crate::database::address::{Address, Engine};
use crate::database::{self, Database, Databases, discover};
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::exit::Exit;
use crate::policy::Risk;
use crate::store::Store;
use crate::text::escape::{escape, for_json};
use crate::text::layout::table;
use crate::ui::{output, prompt};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Save a PostgreSQL, MySQL or MariaDB database on this machine along with this workspace
    Add {
        /// The database's URL, such as postgresql://USER@localhost/NAME; without a URL, guard offers the databases that
        /// .env and Compose files name
        url: Option<String>,
        /// Run the database's dump and restore tools inside this Docker or Podman container
        #[arg(long, value_name = "NAME", requires = "url")]
        container: Option<String>,
        /// Add every database that is found, without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// List this workspace's databases
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop saving a database; the database itself stays as it is
    Remove {
        /// The database's name, from `guard db list`
        name: String,
    },
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let places = &config.places;
    let is_guarded = capture::is_started_by_guard();
    match args.action {
        Action::List { json } => list(places, json),
        _ if is_guarded => {
            let error = Error::of(ErrorKind::Refused, "a guarded process cannot add or remove a database");
            output::report_error(&error.with_hint("a person can run this in another terminal"));
            Ok(Exit::Refused)
        }
        Action::Add { url: Some(url), container, .. } => {
            add(&config, Address::parse(&url)?, container.as_deref()).map(|()| Exit::Success)
        }
        Action::Add { url: None, yes, .. } => offer(&config, yes),
        Action::Remove { name } => {
            let removed = databases_here(places).remove(&Store::open(&config)?, &name)?;
            output::say(&format!("{} is no longer saved", removed.address));
            Ok(Exit::Success)
        }
    }
}

fn databases_here(places: &Places) -> Databases {
    Databases::find(&places.store, &places.workspace)
        .unwrap_or_else(|| Databases::of(&places.store, &places.workspace))
}

fn add(config: &Config, mut address: Address, container: Option<&str>) -> Result<()> {
    let variable = if address.engine == Engine::Postgres { "PGPASSWORD" } else { "MYSQL_PWD" };
    address.password = address.password.or_else(|| std::env::var(variable).ok());
    let databases = Databases::of(&config.places.store, &config.places.workspace);
    let added = database::add(&Store::open(config)?, &databases, address, container)?;
    output::say(&format!("added {}; `guard undo` now restores it along with the files", describe(&added)));
    Ok(())
}

/// Offers to add each database that the project's `.env` and Compose files name. `yes` skips the questions.
fn offer(config: &Config, yes: bool) -> Result<Exit> {
    let found = discover::not_added(&config.places.store, &config.places.workspace);
    if found.is_empty() {
        return Err(Error::of(
            ErrorKind::NotFound,
            "found no new local database in the .env and Compose files here",
        )
        .with_hint("give its URL, as in `guard db add postgresql://USER@localhost/NAME`"));
    }
    let mut exit = Exit::Success;
    for one in found {
        let preview = format!("{} names {}\n", one.file, one.address);
        if !yes && !prompt::agrees(&preview, "Add this database?", Risk::Low, "`--yes` adds it") {
            exit = Exit::Refused;
        } else if let Err(error) = add(config, one.address, one.container.as_deref()) {
            output::report_error(&error);
            exit = Exit::GuardFailed;
        }
    }
    Ok(exit)
}

fn list(places: &Places, as_json: bool) -> Result<Exit> {
    let rows = rows(places);
    if as_json {
        output::print_json(&json!({"databases": to_json(places)}))?;
    } else if rows.is_empty() {
        output::say("no database has been added here");
        output::hint("`guard db add URL` adds one");
    } else {
        output::print(&table(&rows.into_iter().map(|(name, state)| vec![name, state]).collect::<Vec<_>>()))?;
    }
    Ok(Exit::Success)
}

fn describe(database: &Database) -> String {
    let container = database.container.as_ref().map(|it| format!(" in the container {}", escape(&it.name)));
    format!("{}{}", database.address, container.unwrap_or_default())
}

/// Returns the name and a description of each database that has been added to this workspace, or that its `.env` and
/// Compose files name. No database is contacted.
pub fn rows(places: &Places) -> Vec<(String, String)> {
    let databases = databases_here(places);
    let added = databases.list().into_iter().map(|database| {
        let failure = databases.failure_of(&database).map(|why| format!(" (its last save failed: {why})"));
        (escape(database.name()), describe(&database) + &failure.unwrap_or_default())
    });
    let noticed = discover::not_added(&places.store, &places.workspace);
    added.chain(noticed.iter().map(|one| (escape(&one.address.name), not_added(one)))).collect()
}

fn not_added(found: &discover::Found) -> String {
    format!("{} names {}, which undo leaves alone until you run `guard db add`", found.file, found.address)
}

/// Prints a hint for each database that the project's `.env` and Compose files name, and that the user has not added.
pub fn mention_not_added(places: &Places) {
    discover::not_added(&places.store, &places.workspace)
        .iter()
        .for_each(|one| output::hint(&not_added(one)));
}

/// Describes as JSON each database that has been added to this workspace.
pub fn to_json(places: &Places) -> Vec<Value> {
    let databases = databases_here(places);
    let entry = |database: &Database| {
        json!({
            "name": database.name(),
            "path": for_json(databases.path_of(database)),
            "url": database.address.to_string(),
            "container": database.container.as_ref().map(|it| &it.name),
            "failure": databases.failure_of(database),
        })
    };
    databases.list().iter().map(entry).collect()
}
