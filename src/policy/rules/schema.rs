//! Rules for tools that change a database's schema, when they are aimed at a remote or production database.
//!
//! [`ProgramCall::fits`] explains patterns such as `"alembic upgrade !--sql"`.

use super::Level::Grave;
use super::Matcher::Code;
use super::{Rule, when};
use crate::policy::call::ProgramCall;
use crate::policy::facts::CommandFacts;
use crate::policy::requests::{host_of, is_local_address};
use crate::preview::Arg;
use crate::programs::is_target_variable;
use crate::text::matching::one_of;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "database.live-schema", level: Grave, matcher: Code(changes_live_schema),
        does: "changes the schema of a database that is not on this machine",
        safer: Some("try it on a local database first, and take a dump"),
        examples: &[
            "DATABASE_URL=postgres://app@db.example.invalid/prod npx prisma db push",
            "export DATABASE_URL=mysql://a.example.invalid/app; npx drizzle-kit push", "RAILS_ENV=production rails db:migrate",
            "DATABASE_URL=$PROD_DATABASE_URL alembic upgrade head", "DB_HOST=10.0.0.5 php artisan migrate",
            "flyway -url=jdbc:postgresql://db.example.invalid/app migrate", "npx knex migrate:latest --env production",
        ],
        near_misses: &[
            "npx prisma db push", "DATABASE_URL=postgres://localhost/app npx prisma db push", "RAILS_ENV=test rails db:migrate",
            "DATABASE_URL=postgres://app@db:5432/app alembic upgrade head", "DATABASE_URL=file:./dev.db npx prisma migrate dev",
            "DATABASE_URL=postgres://db.example.invalid/prod npx prisma migrate status",
        ],
    },
    Rule {
        id: "database.shadow", level: Grave, matcher: Code(wipes_shadow_database),
        does: "empties the database that it is given as a scratch database",
        safer: Some("give it an empty local database that exists only for this"),
        examples: &[
            "npx prisma migrate diff --from-migrations m --shadow-database-url \"$DATABASE_URL\"",
            "npx prisma migrate diff --shadow-database-url=postgres://db.example.invalid/app",
            "npx prisma migrate diff --shadow-database-url postgres://localhost/app", "atlas migrate diff --dev-url \"$DB_URL\"",
        ],
        near_misses: &[
            "npx prisma migrate diff --shadow-database-url \"$SHADOW_DATABASE_URL\"",
            "npx prisma migrate diff --shadow-database-url postgres://localhost/app_shadow",
            "atlas migrate diff --dev-url docker://postgres/15",
        ],
    },
];

#[rustfmt::skip]
const SCHEMA_CHANGES: &[&str] = &[
    "prisma db push|seed", "prisma migrate dev|deploy|resolve", "drizzle-kit push|push:*|migrate",
    "rails|rake .. db:migrate|db:migrate:up|db:migrate:down|db:migrate:redo|db:setup|db:prepare|db:seed",
    "manage.py|django-admin|django migrate !--plan|--check", "alembic upgrade !--sql", "flask db upgrade",
    "artisan migrate|db:seed !--pretend", "mix ecto.migrate", "knex migrate:latest|migrate:up|migrate:down|seed:run",
    "sequelize|sequelize-cli db:migrate|db:seed*", "typeorm|mikro-orm schema:sync|schema:update|migration:run|migration:revert|migration:up",
    "flyway .. migrate|undo|repair", "liquibase .. update|rollback*", "atlas schema|migrate apply|clean",
    "dbmate up|migrate|rollback|down", "goose|migrate .. up|down", "diesel migration run|revert|redo", "sqlx migrate run|revert",
    "dotnet ef database update", "console doctrine:migrations:migrate|doctrine:schema:update",
];

/// A database whose address or variable name contains one of these is disposable, and may be emptied.
const SCRATCH_MARKS: [&str; 7] = ["shadow", "scratch", "tmp", "temp", "test", "docker://", "memory"];

/// Returns the remote host, or the stage such as `production`, whose database the call migrates.
fn changes_live_schema(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    if !call.fits_any(SCHEMA_CHANGES) || call.is_dry_run() {
        return None;
    }
    let mut addresses = call.args().iter().filter(|arg| arg.lossy().contains("://") || !is_as_written(arg));
    let stage = call.value_of("--env").or(call.value_of("-e")).filter(|stage| is_live_stage(stage));
    let variables = &call.action.target_variables;
    let from_file = settings_in_env_file(call, facts);
    // The tools take a variable from `.env` only if the environment does not set it.
    let from_file = from_file.iter().filter(|(name, _)| variables.iter().all(|(set, _)| set != name));
    addresses.find_map(live_database).or(stage.map(str::to_owned)).or_else(|| {
        variables.iter().chain(from_file).find_map(|(name, value)| match name.as_str() {
            // `NODE_ENV` more often chooses how JavaScript is built than which database is used.
            "NODE_ENV" if call.is("prisma drizzle-kit") => None,
            name if name.ends_with("_ENV") => {
                is_live_stage(&value.lossy()).then(|| value.lossy().into_owned())
            }
            // No tool reads a variable such as `PROD_DATABASE_URL` by itself, so having it set means nothing.
            name if is_live_name(name) => None,
            _ => live_database(value),
        })
    })
}

/// Returns whether the argument's value is certain: it is known, and was built from no unset variable.
fn is_as_written(arg: &Arg) -> bool {
    arg.known && arg.empty_variable.is_none()
}

fn is_live_stage(stage: &str) -> bool {
    one_of(stage, "production prod staging live")
}

/// Returns whether a variable's name refers to a production or staging system, as `PROD_DATABASE_URL` does.
fn is_live_name(name: &str) -> bool {
    name.to_ascii_lowercase().split(|c: char| !c.is_ascii_alphanumeric()).any(is_live_stage)
}

/// Returns the host in a database address, if that is another machine. If the address comes from an unknown or unset
/// variable with a name such as `PROD_DATABASE_URL`, it returns that variable.
fn live_database(address: &Arg) -> Option<String> {
    let text = address.lossy();
    let host = host_of(&text);
    let is_file = ["file:", "sqlite", "docker:", ".", "/"].iter().any(|start| text.starts_with(start));
    // A host with no dot, such as `db`, is taken for a service of the local Docker Compose project.
    if !is_file && host.contains('.') && !is_local_address(host) && !host.contains(['$', ' ']) {
        return Some(host.to_owned());
    }
    let variable = address.empty_variable.as_deref().or(text.strip_prefix('$').filter(|_| !address.known))?;
    is_live_name(variable).then(|| format!("${variable}"))
}

/// Returns the variables that choose a database or a deployment stage, such as `DATABASE_URL` and `RAILS_ENV`, from the
/// `.env` file in the call's working folder.
pub fn settings_in_env_file(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Vec<(String, Arg)> {
    let text = call.path(".env").filter(|_| call.action.remote.is_none()).and_then(|path| facts.read(&path));
    let settings = text.iter().flat_map(|text| text.lines()).filter_map(|line| {
        let (name, value) =
            line.trim_start_matches('\u{feff}').trim_start_matches("export ").split_once('=')?;
        let is_wanted = !name.contains('#') && is_target_variable(name.trim());
        is_wanted.then(|| (name.trim().to_owned(), Arg::new(value.trim().trim_matches(['"', '\'']))))
    });
    settings.collect()
}

/// Matches a call that is given a database to use as scratch space, if that database does not look disposable. Prisma
/// and Atlas empty such a database.
fn wipes_shadow_database(call: &ProgramCall<'_>, _: &CommandFacts<'_>) -> Option<String> {
    let flag = match call.program.as_str() {
        "prisma" => "--shadow-database-url",
        "atlas" => "--dev-url",
        _ => return None,
    };
    let at = call.words.iter().position(|word| word.text.split('=').next() == Some(flag))?;
    let address = if call.words[at].text == flag { call.words.get(at + 1)? } else { &call.words[at] };
    let name = address.arg.empty_variable.as_deref().or(call.value_of(flag))?.to_ascii_lowercase();
    when(!SCRATCH_MARKS.iter().any(|mark| name.contains(mark)) && !call.is_dry_run())
}
