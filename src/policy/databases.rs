//! Tells whether a command is surely aimed at a database that the user has added, which an undo brings back.
//! Where there is any doubt, it is not.

use super::call::ProgramCall;
use super::facts::CommandFacts;
use super::finding::Finding;
use super::rules::settings_in_env_file;
use super::zones::Zones;
use super::{Risk, Verdict, user};
use crate::config::{Config, Profile};
use crate::database::address::{Address, Engine};
use crate::database::{Database, Databases};
use crate::preview::{Action, Prediction};
use crate::text::escape::escape;
use crate::text::matching::one_of;

/// The rules about what happens inside one database.
const RULES: &str = "database.drop database.delete database.admin database.reset";

/// Tools that work on the database that `DATABASE_URL` names.
const PROJECT_TOOLS: &str =
    "prisma drizzle-kit dbmate diesel sqlx manage.py django-admin django alembic flask knex";

/// With one of these words, a statement may reach beyond the database that it is sent to.
const REACHES_FURTHER: &str = "database use role user tablespace server foreign dblink source system program";

/// The letters of the clients' options that take a value, and of those that take none and choose no server.
const POSTGRES_OPTIONS: (&str, &str) = ("cdfhpUv", "aAbeqtwxX1");
const MYSQL_OPTIONS: (&str, &str) = ("DehPSu", "BfNrstv");

/// Whether a command may write to a database, by itself or through a server that it calls.
pub fn may_write(prediction: &Prediction) -> bool {
    let may = |action: &Action| {
        !action.understood || !action.unknown.is_empty() || ProgramCall::of(action).is("curl wget")
    };
    prediction.partial || prediction.parse_error.is_some() || prediction.actions.iter().any(may)
}

/// Promises undo in the findings on an action that is aimed at an added database.
pub(super) fn promise_undo(
    found: &mut [Finding],
    calls: &[ProgramCall<'_>],
    facts: &CommandFacts<'_>,
    config: &Config,
) {
    for finding in found.iter_mut().filter(|it| one_of(&it.reason.rule, RULES) && it.verdict != Verdict::Deny)
    {
        let Some(database) = aimed_at(calls, facts) else { return };
        (finding.reason.undoable, finding.reason.safer, finding.risk) = (true, None, Risk::Medium);
        let promise =
            format!("guard saves the database {} first, and can bring it back.", escape(database.name()));
        if matches!(config.profile, Profile::Balanced | Profile::Auto)
            && !user::names_rule(&config.ask, &finding.reason.rule)
        {
            finding.allow(&promise);
        } else {
            finding.reason.message += &format!(" {promise}");
        }
    }
}

/// Whether the verdict on a command may count on a database being saved first.
pub fn is_promised(prediction: &Prediction, config: &Config) -> bool {
    let zones = Zones::new(config);
    let facts = CommandFacts::new(&prediction.actions, &zones, false);
    prediction.actions.iter().any(|action| aimed_at(&ProgramCall::chain(action), &facts).is_some())
}

/// Whether a client names an added database, and no other machine. That is too little for a promise, but enough to
/// tell that a change which was then found in that database is this call's.
pub(super) fn names_added(calls: &[ProgramCall<'_>], facts: &CommandFacts<'_>) -> bool {
    let places = &facts.zones.places;
    let added = Databases::find(&places.store, &places.workspace).map(|it| it.list()).unwrap_or_default();
    let names = |call: &ProgramCall<'_>| {
        let mut words = call.args().iter().map(|arg| arg.lossy());
        let host =
            words.find_map(|word| Some(word.strip_prefix("--host").or(word.strip_prefix("-h"))?.to_owned()));
        let host = host.map(|it| {
            if it.is_empty() { words.next().unwrap_or_default().into() } else { it.replace('=', "") }
        });
        call.is("psql dropdb pg_restore mysql mariadb mysqladmin")
            && !call.is_wrapped_in("ssh")
            && call.action.target_variables.iter().all(|(name, _)| !name.contains("HOST"))
            && host.is_none_or(|host| host.starts_with('/') || one_of(&host, "localhost 127.0.0.1"))
            && call.args().iter().any(|arg| added.iter().any(|database| arg.text == database.name()))
    };
    !added.is_empty() && (calls.last().is_some_and(names) || aimed_at(calls, facts).is_some())
}

/// The added database that the innermost call works on, unless its last save failed.
fn aimed_at(calls: &[ProgramCall<'_>], facts: &CommandFacts<'_>) -> Option<Database> {
    let (call, places) = (calls.last()?, &facts.zones.places);
    let databases = Databases::find(&places.store, &places.workspace)?;
    if call.args().iter().any(|arg| !arg.known) || call.is_wrapped_in("ssh xargs") {
        return None;
    }
    let target = if call.is("psql dropdb") {
        of_client(call, Engine::Postgres, facts)?
    } else if call.is("mysql mariadb") {
        of_client(call, Engine::Mysql, facts)?
    } else if call.is(PROJECT_TOOLS) && calls.iter().all(|call| !call.is("docker podman heroku dotenv")) {
        of_project(call, facts)?
    } else {
        return None;
    };
    let is_it = |database: &Database| match (&call.action.remote, &database.server_container) {
        (None, _) => database.address.is_same_database(&target),
        (Some(remote), Some(container)) => {
            // Compose names a service's container after the project and the service.
            let is_its_container = container == remote || container.ends_with(&format!("-{remote}-1"));
            is_its_container
                && target.is_on_this_machine()
                && (target.engine, &target.name) == (database.address.engine, &database.address.name)
        }
        (Some(_), None) => false,
    };
    databases.list().into_iter().find(|database| is_it(database) && databases.failure_of(database).is_none())
}

/// The database that a client's arguments name.
fn of_client(call: &ProgramCall<'_>, engine: Engine, facts: &CommandFacts<'_>) -> Option<Address> {
    let mut address =
        Address { engine, host: String::new(), port: None, user: None, password: None, name: String::new() };
    for (variable, value) in &call.action.target_variables {
        match variable.as_str() {
            "PGHOST" | "MYSQL_HOST" => address.host = value.lossy().into(),
            name if name.starts_with("PG") || name.starts_with("MYSQL_") => return None,
            _ => {}
        }
    }
    let (valued, plain) = if engine == Engine::Postgres { POSTGRES_OPTIONS } else { MYSQL_OPTIONS };
    let (mut words, mut statements) = (call.args().iter().map(|arg| arg.lossy()), facts.input(call));
    while let Some(word) = words.next() {
        let (option, attached) = match (word.strip_prefix("--"), word.strip_prefix('-')) {
            (Some(long), _) => long.split_once('=').unwrap_or((long, "")),
            (_, Some(short)) => short
                .trim_start_matches(|letter| plain.contains(letter))
                .split_at_checked(1)
                .unwrap_or_default(),
            _ => ("dbname", &*word),
        };
        if one_of(option, "quiet if-exists force password no-defaults no-psqlrc")
            || option.is_empty()
            || (engine, option) == (Engine::Mysql, "p")
        {
            continue;
        }
        let value = if attached.is_empty() { words.next()?.into_owned() } else { attached.to_owned() };
        match option {
            _ if option.len() == 1 && !valued.contains(option) => return None,
            "d" | "D" | "dbname" | "database" if address.name.is_empty() => address.name = value,
            "h" | "host" | "S" | "socket" => address.host = value,
            "p" | "P" | "port" => address.port = Some(value.parse().ok()?),
            "c" | "command" | "e" | "execute" => statements.push(value),
            "f" | "file" => statements.push(facts.read(&call.path(&value)?)?),
            "U" | "u" | "user" | "username" | "v" | "set" => {}
            _ => return None,
        }
    }
    let reaches_further = |text: &String| {
        let text = text.to_lowercase();
        let mut words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
        // In MySQL a schema is a database, and a dot may name a table of another one.
        words.any(|word| one_of(word, REACHES_FURTHER) || (engine == Engine::Mysql && word == "schema"))
            || text.contains('\\')
            || (engine == Engine::Mysql && text.contains('.'))
    };
    // MySQL's clients take this name for their default socket.
    if engine == Engine::Mysql && address.host == "localhost" {
        address.host.clear();
    }
    match () {
        () if statements.iter().any(reaches_further) => None,
        () if address.name.contains("://") && address.host.is_empty() && address.port.is_none() => {
            Address::parse(&address.name).ok().filter(|_| !address.name.contains("service="))
        }
        () => Some(address),
    }
}

/// The one database that the environment and `.env` name, if nothing on the command line chooses another.
fn of_project(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<Address> {
    let (variables, from_file) = (&call.action.target_variables, settings_in_env_file(call, facts));
    let from_file = from_file.iter().filter(|(name, _)| variables.iter().all(|(set, _)| set != name));
    let chooses = call
        .has("--database|--settings|--config|--schema|--env|--url|--database-url|--knexfile|-c|-e|-u|-x|-D");
    let settings: Vec<_> = variables.iter().chain(from_file).collect();
    let (_, url) = settings.iter().find(|(name, _)| name == "DATABASE_URL")?;
    let address = Address::parse(&url.lossy()).ok().filter(|_| !chooses && call.action.remote.is_none())?;
    let agrees = |name: &str, value: &str| match name.ends_with("_ENV") {
        true => name == "VIRTUAL_ENV" || one_of(value, "development dev local"),
        false => Address::parse(value).is_ok_and(|other| other.is_same_database(&address)),
    };
    settings.iter().all(|(name, value)| value.known && agrees(name, &value.lossy())).then_some(address)
}
