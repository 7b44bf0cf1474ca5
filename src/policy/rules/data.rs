//! Rules for databases. They find destructive statements in arguments, heredocs, pipes and files, and know commands
//! such as `rails db:reset`.
//!
//! [`ProgramCall::fits`] explains patterns such as `"pg_restore -c|--clean"`.

use super::Level::{Destroys, Grave, Lasting};
use super::Matcher::Code;
use super::{Rule, patterns, when};
use crate::policy::call::{ProgramCall, WordRole};
use crate::policy::facts::CommandFacts;
use crate::policy::statements::{self, Harm, MYSQL, STANDARD_SQL};

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "database.drop", level: Grave,
        matcher: Code(|call, facts| server_statement(call, facts, Harm::Wholesale)),
        does: "destroys data in a database",
        safer: Some("take a dump first, or try it inside a transaction that you roll back"),
        examples: &[
            "psql -c 'DROP TABLE users'", "psql \"$URL\" --command='select 1; truncate users'",
            "mysql -uroot -e'drop database app'", "psql <<'SQL'\nDELETE FROM users;\nSQL",
            "echo 'update users set admin = true' | psql", "psql -f drop.sql", "mysql app < drop.sql",
            "cat drop.sql | psql", "psql -c 'alter table t drop column c'",
            "docker exec db psql -U app -c 'drop schema public cascade'", "redis-cli -h cache -n 2 flushall",
            "echo FLUSHDB | redis-cli", "mongosh --eval 'db.dropDatabase()'",
            "mongosh app <<< 'db.users.deleteMany({ })'", "wrangler d1 execute db --command 'DROP TABLE t'",
            "psql -c 'DO $$ BEGIN DROP TABLE t; END $$'",
            "redis-cli keys 'a*' | xargs redis-cli del", "psql -c 'delete from t where 1=1'",
            "psql -c '-- old\nDROP TABLE t'", "redis-cli --tls --sni cache flushall",
            r#"mysql -e "select 'it\'s'; drop table t; select 'a'""#,
            "mysql -e \"# it's old\ndrop table t; select 'a'\"",
        ],
        near_misses: &[
            "psql -c 'select * from drop_log'", "psql -c \"select 'DROP TABLE users'\"",
            "psql -c 'select 1 -- drop table t'", "psql -c 'explain delete from t'",
            "psql -c 'create table t (a int references u on delete cascade on update cascade)'",
            "psql -c 'update t set a = 1 where id = 2'", "redis-cli get flushall",
            "mongosh --eval 'db.log.find({a: \".drop()\"})'", "echo 'DROP TABLE t' > new.sql",
            "mysql -e 'select truncate(1.5, 0)'", "psql -d truncate",
            "psql -c 'alter table t alter c drop not null'", r#"psql -c "select 'C:\', 'drop table t'""#,
            "psql -c 'insert into t values (1) on conflict (a) do update set a = 2'",
        ],
    },
    Rule {
        id: "database.delete", level: Lasting,
        matcher: Code(|call, facts| server_statement(call, facts, Harm::Selective)),
        does: "deletes records from a database",
        safer: Some("select the same records first, to see how many match"),
        examples: &[
            "psql -c 'delete from users where id = 3'", "redis-cli del session",
            "mongosh --eval 'db.users.deleteOne({a: 1})'",
        ],
        near_misses: &["psql -c 'select 1'", "redis-cli ping", "redis-cli set del 1"],
    },
    Rule {
        id: "database.disconnect", level: Lasting, matcher: Code(ends_connections),
        does: "ends other clients' connections to a database, and the work in them",
        safer: Some("list the connections first, and end one by its id"),
        examples: &[
            "psql -c \"select pg_terminate_backend(pid) from pg_stat_activity where datname = 'app'\"",
            "psql <<< 'SELECT pg_cancel_backend(pid) FROM pg_stat_activity'", "redis-cli client kill type normal",
        ],
        near_misses: &[
            "psql -c 'select * from pg_stat_activity'", "psql -c 'select pg_terminate_backend(4242)'",
            "psql -c \"select 'pg_terminate_backend' from pg_stat_activity\"", "redis-cli client kill id 7",
        ],
    },
    Rule {
        id: "database.local", level: Destroys, matcher: Code(local_statement),
        does: "destroys data in a database file",
        safer: None,
        examples: &["sqlite3 app.db 'drop table t'", "sqlite3 app.db <<< 'delete from t where a = 1'"],
        near_misses: &["sqlite3 app.db .tables", "sqlite3 :memory: 'create table t(a); drop table t'"],
    },
    Rule {
        id: "database.admin", level: Grave,
        matcher: patterns(&[
            "dropdb|dropuser|pg_dropcluster|pg_resetwal", "mysqladmin|mariadb-admin .. drop|shutdown",
            "pg_restore -c|--clean", "mongorestore|mongoimport --drop",
            "kafka-topics|kafka-topics.sh --delete", "rabbitmqctl reset|force_reset|purge_queue|delete_*",
            "influx .. delete",
        ]),
        does: "drops a database or what it holds",
        safer: Some("take a dump first"),
        examples: &["dropdb app", "mysqladmin -u root drop app", "pg_restore --clean -d app app.dump"],
        near_misses: &["createdb app", "pg_dump --clean app", "mysqladmin status", "pg_restore -dproduction a.dump"],
    },
    Rule {
        id: "database.reset", level: Grave,
        matcher: patterns(&[
            "prisma migrate reset", "prisma db push --force-reset|--accept-data-loss", "supabase db reset",
            "supabase stop --no-backup", "drizzle-kit push --force", "drizzle-kit drop",
            "rails|rake .. db:drop*|db:reset|db:purge*|db:migrate:reset|db:schema:load|db:truncate_all|db:seed:replant|db:rollback !RAILS_ENV=test",
            "manage.py|django-admin|django flush|reset_db|reset_schema",
            "manage.py|django-admin|django migrate * zero",
            "artisan migrate:fresh|migrate:reset|migrate:refresh|migrate:rollback|db:wipe",
            "alembic downgrade !--sql", "flask db downgrade", "mix ecto.drop|ecto.reset|ecto.rollback",
            "sequelize|sequelize-cli db:drop|db:migrate:undo*",
            "typeorm|mikro-orm schema:drop|schema:fresh|migration:fresh",
            "knex migrate:rollback", "flyway .. clean", "liquibase .. dropAll|drop-all",
            "dotnet ef database drop", "diesel|sqlx database reset|drop", "dbmate drop",
            "goose|migrate .. reset|drop",
            "console doctrine:database:drop|doctrine:schema:drop", "console doctrine:fixtures:load !--append",
            "wp db reset|drop|clean", "drush sql-drop|sql:drop",
            "npm|pnpm|yarn|bun run db:reset|db:drop|db:wipe", "pnpm|yarn db:reset|db:drop|db:wipe",
        ]),
        does: "resets a database, with everything in it",
        safer: Some("check which database it points at, and take a dump first"),
        examples: &[
            "npx supabase db reset", "npx -y prisma@latest migrate reset --force",
            "pnpm prisma db push --force-reset", "bundle exec rails db:drop db:create", "bin/rails db:reset",
            "python3 manage.py flush --noinput", "uv run python -m django flush",
            "php artisan migrate:fresh --seed", "poetry run alembic downgrade base", "npm run db:reset",
            "docker compose run --rm web rails db:drop", "heroku run -a app python manage.py flush",
        ],
        near_misses: &[
            "npx prisma migrate dev", "rails db:migrate", "python manage.py migrate", "php artisan migrate",
            "alembic upgrade head", "rake -T db:drop", "php artisan migrate:rollback --pretend",
            "npm install prisma",
        ],
    },
];

const SQL_CLIENTS: &str = "psql pgcli mysql mariadb mycli mysqlsh sqlcmd sqlplus cqlsh clickhouse clickhouse-client cockroach \
    snowsql trino usql bq turso";

/// Patterns for the subcommands that take SQL, in tools that are not mainly database clients.
const SQL_SUBCOMMANDS: &[&str] = &[
    "wrangler d1 execute",
    "heroku pg:psql",
    "prisma db execute",
    "supabase db query",
    "manage.py dbshell",
    "wp db query",
    "aws dynamodb|rds-data|redshift-data execute-statement",
    "aws athena start-query-execution",
];

/// Returns the destructive words, such as "DROP TABLE", if the worst statement that the call sends to a database
/// server does exactly the `wanted` harm.
fn server_statement(call: &ProgramCall<'_>, facts: &CommandFacts<'_>, wanted: Harm) -> Option<String> {
    let found = if call.is(SQL_CLIENTS) || SQL_SUBCOMMANDS.iter().any(|pattern| call.fits(pattern)) {
        let dialect = if call.is("mysql mariadb mycli mysqlsh wp") { MYSQL } else { STANDARD_SQL };
        texts(call, facts).iter().filter_map(|text| statements::sql(text, dialect)).max()
    } else if call.is("mongo mongosh") {
        texts(call, facts).iter().filter_map(|text| statements::mongo(text)).max()
    } else if call.is("redis-cli valkey-cli keydb-cli") {
        let given: Vec<&str> = call.operands().map(|word| &*word.text).collect();
        let fed = call.is_wrapped_in("xargs");
        let typed = facts.input(call).into_iter().chain([given.join(" ")]);
        typed
            .filter_map(|text| statements::redis(&text))
            .max()
            .map(|(harm, what)| (if fed { Harm::Wholesale } else { harm }, what))
    } else {
        None
    };
    found.filter(|(harm, _)| *harm == wanted).map(|(_, what)| what)
}

fn ends_connections(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let by_sql = || texts(call, facts).iter().any(|text| statements::ends_listed_connections(text));
    let by_redis = "redis-cli|valkey-cli|keydb-cli client|CLIENT kill|KILL type|TYPE|user|USER";
    when((call.is("psql pgcli") && by_sql()) || call.fits(by_redis))
}

/// Returns the destructive words, such as "DROP TABLE", in the SQL that the call runs on a database file.
fn local_statement(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    if !call.is("sqlite3 sqlite duckdb litecli")
        || call.operands().next().is_none_or(|word| word.text == ":memory:")
    {
        return None;
    }
    texts(call, facts).iter().find_map(|text| statements::sql(text, STANDARD_SQL)).map(|(_, what)| what)
}

/// Returns every text that may hold statements: each argument, the input, and the script files that the call
/// names.
fn texts(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Vec<String> {
    /// Once this many texts are collected, no more script files are read.
    const MAX_TEXTS: usize = 64;
    let mut texts = facts.input(call);
    for word in &call.words {
        let text = match word.role {
            // An SQL script that starts with a `--` comment looks like an option, but is not one.
            WordRole::Flag if word.text.starts_with("-- ") || word.text.starts_with("--\n") => &word.text,
            WordRole::Flag if word.text.starts_with("--") => {
                word.text.split_once('=').map_or("", |(_, value)| value)
            }
            WordRole::Flag => word.text.get(2..).unwrap_or_default(),
            _ => &word.text,
        };
        let is_script =
            [".sql", ".js", ".cql"].iter().any(|ending| text.ends_with(ending)) && texts.len() < MAX_TEXTS;
        let script = if is_script { call.path(text).and_then(|path| facts.read(&path)) } else { None };
        texts.push(script.unwrap_or_else(|| text.to_owned()));
    }
    texts
}
