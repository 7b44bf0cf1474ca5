//! Decides whether a command works on a database that the user has added with `guard db add`.
//!
//! guard dumps such a database before the command runs, so the verdict can tell the user that the command is undoable.
//! If there is any doubt about which database a command connects to, the verdict does not say so.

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

/// The ids of the rules whose effects stay inside one database, so that restoring it undoes them.
const RULES: &str = "database.drop database.delete database.admin database.reset";

/// Tools that work on the database that `DATABASE_URL` names.
const PROJECT_TOOLS: &str =
    "prisma drizzle-kit dbmate diesel sqlx manage.py django-admin django alembic flask knex";

/// The SQL words with which a statement may reach beyond the database that it is sent to, as in `DROP DATABASE`.
const REACHES_FURTHER: &str = "database use role user tablespace server foreign dblink source system program";

/// The short options of `psql` that guard understands: first those that take a value, and then the flags that have
/// no bearing on which server is used.
const POSTGRES_OPTIONS: (&str, &str) = ("cdfhpUv", "aAbeqtwxX1");
/// The short options of `mysql` that guard understands: first those that take a value, and then the flags that have
/// no bearing on which server is used.
const MYSQL_OPTIONS: (&str, &str) = ("DehPSu", "BfNrstv");

/// Returns whether a command may write to a database, by itself or through a server that it calls.
pub fn may_write(prediction: &Prediction) -> bool {
    let may = |action: &Action| {
        !action.understood || !action.unknown.is_empty() || ProgramCall::of(action).is("curl wget")
    };
    prediction.partial || prediction.parse_error.is_some() || prediction.actions.iter().any(may)
}

/// Marks the database findings on an action as undoable, if the action works on a database that guard saves. The
/// `balanced` and `auto` profiles then allow the action.
pub(super) fn promise_undo(
    found: &mut [Finding],
    calls: &[ProgramCall<'_>],
    facts: &CommandFacts<'_>,
    config: &Config,
) {
    for finding in found.iter_mut().filter(|it| one_of(&it.reason.rule, RULES) && it.verdict != Verdict::Deny)
    {
        let Some(database) = saved_database_of(calls, facts) else { return };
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

/// Returns whether any action of the command works on a database that guard saves, so that its verdict may have
/// promised an undo.
pub fn is_promised(prediction: &Prediction, config: &Config) -> bool {
    let zones = Zones::new(config);
    let facts = CommandFacts::new(&prediction.actions, &zones);
    prediction.actions.iter().any(|action| saved_database_of(&ProgramCall::chain(action), &facts).is_some())
}

/// Returns whether `calls` probably work on a database that guard saves. It is enough that a client is given the
/// database's name and no remote host. That is too little evidence to promise an undo, but enough to attribute a later
/// change in that database to the command.
pub(super) fn probably_uses_saved_database(calls: &[ProgramCall<'_>], facts: &CommandFacts<'_>) -> bool {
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
    !added.is_empty() && (calls.last().is_some_and(names) || saved_database_of(calls, facts).is_some())
}

/// Returns the saved database that the last of `calls` is certain to work on. A database whose last save failed does
/// not count.
fn saved_database_of(calls: &[ProgramCall<'_>], facts: &CommandFacts<'_>) -> Option<Database> {
    let (call, places) = (calls.last()?, &facts.zones.places);
    let databases = Databases::find(&places.store, &places.workspace)?;
    if call.args().iter().any(|arg| !arg.known) || call.is_wrapped_in("ssh xargs") {
        return None;
    }
    let target = if call.is("psql dropdb") {
        address_of_client(call, Engine::Postgres, facts)?
    } else if call.is("mysql mariadb") {
        address_of_client(call, Engine::Mysql, facts)?
    } else if call.is(PROJECT_TOOLS) && calls.iter().all(|call| !call.is("docker podman heroku dotenv")) {
        address_of_project(call, facts)?
    } else {
        return None;
    };
    let is_target = |database: &Database| match (&call.action.remote, &database.server_container) {
        (None, _) => database.address.is_same_database(&target),
        (Some(remote), Some(container)) => {
            // Docker Compose names a service's container `PROJECT-SERVICE-1`.
            let is_its_container = container == remote || container.ends_with(&format!("-{remote}-1"));
            is_its_container
                && target.is_on_this_machine()
                && (target.engine, &target.name) == (database.address.engine, &database.address.name)
        }
        (Some(_), None) => false,
    };
    databases
        .list()
        .into_iter()
        .find(|database| is_target(database) && databases.failure_of(database).is_none())
}

/// Returns the database that a call of `psql`, `mysql` or the like connects to. Returns `None` if an option is not
/// understood, or if a statement may reach another database.
fn address_of_client(call: &ProgramCall<'_>, engine: Engine, facts: &CommandFacts<'_>) -> Option<Address> {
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
        // In MySQL a schema is a database, and `other.users` names a table of another database.
        words.any(|word| one_of(word, REACHES_FURTHER) || (engine == Engine::Mysql && word == "schema"))
            || text.contains('\\')
            || (engine == Engine::Mysql && text.contains('.'))
    };
    // To MySQL's clients, `localhost` means the default socket, which is the same as giving no host.
    if engine == Engine::Mysql && address.host == "localhost" {
        address.host.clear();
    }
    if statements.iter().any(reaches_further) {
        None
    } else if address.name.contains("://") && address.host.is_empty() && address.port.is_none() {
        Address::parse(&address.name).ok().filter(|_| !address.name.contains("service="))
    } else {
        Some(address)
    }
}

/// Returns the database that `DATABASE_URL` names, in the environment or in `.env`, for a tool such as `prisma`.
/// Returns `None` if an option or another variable may choose a different database.
fn address_of_project(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<Address> {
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
