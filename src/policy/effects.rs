//! Estimates which files a command will write, and what side effects it has beyond files.
//!
//! When guard finds a change by comparing snapshots, the expected writes help it to decide whether the command or the
//! user made that change. An undo reports the side effects, such as a push, as things that it cannot take back.
//!
//! [`ProgramCall::fits`] explains patterns such as `"cargo test|build"`.

use std::path::Path;

use super::call::ProgramCall;
use super::facts::CommandFacts;
use super::finding::subject;
use super::rules::{self, Level};
use super::zones::Zones;
use crate::config::Config;
use crate::disk::places::Places;
use crate::preview::{Action, Prediction};
use crate::store::{Begin, SideEffect, SideEffectKind};
use crate::text::matching::{one_of, wildcard};

/// How much the preview knows of what a command writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writes {
    /// The command writes only the paths that the preview lists, which may be none.
    Listed,
    /// The command tests, builds, lints or installs, so it is expected to write only its usual output.
    UsualOutput,
    Anything,
}

/// Patterns for the commands that test, build, lint or serve.
const TOOLING: &[&str] = &[
    "pytest|py.test|unittest|tox|nox|nose2|coverage|mypy|pyright|pylint|flake8|pyflakes|bandit|compileall|py_compile",
    "jest|vitest|mocha|ava|karma|playwright|cypress|tsc|vue-tsc|eslint|stylelint|oxlint|webpack|rollup|esbuild|parcel",
    "rspec|rubocop|phpunit|phpstan|shellcheck|golangci-lint|staticcheck|ctest|ninja|xcodebuild|gcc|g++|cc|clang|clang++|javac|rustc",
    "ruff|biome check|lint",
    "black|prettier|isort|ruff|rustfmt --check",
    "vite|next|nuxt|astro|ng|svelte-kit build|dev|lint|test|start|serve|preview|check",
    "cargo test|t|build|b|check|c|clippy|bench|doc|nextest|fetch",
    "cargo fmt --check",
    "go test|build|vet",
    "dotnet|swift|mix|zig|flutter|dart|bazel|deno test|build|compile|analyze|lint|check",
    "mvn|mvnw|gradle|gradlew|sbt .. test|build|check|compile|verify|package|assemble*",
    "manage.py|django-admin|rails|artisan test|check|runserver|server|serve",
    "node --test",
    "cmake --build",
    "make|gmake $",
    "make|gmake|just|task|rake|npm|pnpm|yarn|bun all|t|test*|build*|check*|lint*|typecheck|dev|start",
    "npm|pnpm|yarn|bun run|run-script test*|build*|check*|lint*|typecheck|type-check|dev|start|serve",
];

/// The flags that make a tool rewrite source files on purpose.
const REWRITING_FLAGS: &str =
    "--fix|--write|--apply|--autocorrect|--update|--update-snapshots|--updateSnapshot|--snapshot-update";

/// Patterns for the commands that install a project's packages. Each comes with the command that makes the installed
/// packages match the project's manifest and lock file again after an undo.
const INSTALLS: &[(&str, Option<&str>)] = &[
    ("npm install|i|add|ci|uninstall|remove|rm|update|upgrade", Some("npm ci")),
    ("pnpm install|i|add|remove|rm|update|up", Some("pnpm install --frozen-lockfile")),
    ("yarn install|add|remove|up|upgrade", Some("yarn install")),
    ("yarn $", Some("yarn install")),
    ("bun install|i|add|remove|update", Some("bun install --frozen-lockfile")),
    ("uv add|remove|sync", Some("uv sync")),
    ("uv pip install|uninstall|sync", None),
    ("pip install|uninstall", None),
    ("poetry add|remove|install|update|sync", Some("poetry sync")),
    ("pipenv install|uninstall|update|sync", Some("pipenv sync")),
    ("bundle install|add|remove|update", Some("bundle install")),
    ("composer install|require|remove|update", Some("composer install")),
];

/// Patterns for the commands that migrate a database, each with the command that reverses the last migration.
const MIGRATIONS: &[(&str, Option<&str>)] = &[
    (
        "manage.py|django-admin migrate !--plan !--check",
        Some("python manage.py migrate APP PREVIOUS_MIGRATION"),
    ),
    ("alembic upgrade !--sql", Some("alembic downgrade -1")),
    ("flask db upgrade", Some("flask db downgrade")),
    ("rails|rake db:migrate", Some("bin/rails db:rollback")),
    ("artisan migrate", Some("php artisan migrate:rollback")),
    ("knex migrate:latest|migrate:up", Some("npx knex migrate:rollback")),
    ("sequelize|sequelize-cli db:migrate", Some("npx sequelize-cli db:migrate:undo")),
    ("typeorm migration:run", Some("npx typeorm migration:revert")),
    ("mix ecto.migrate", Some("mix ecto.rollback")),
    ("diesel migration run", Some("diesel migration revert")),
    ("sqlx migrate run", Some("sqlx migrate revert")),
    ("prisma migrate dev|deploy !--create-only", None),
    ("prisma db push", None),
    ("drizzle-kit push|migrate", None),
    ("flyway migrate", None),
];

/// Wildcards for the files that tools write outside build folders: lock files, logs, reports and compiled code.
const USUAL_OUTPUT: &str = "*.lock *.lockb *-lock.json *-lock.yaml npm-shrinkwrap.json go.sum *.o *.obj *.a *.so *.dylib *.d \
    *.class *.log coverage.* junit*.xml next-env.d.ts";
/// The files in which a package manager records a new dependency.
const MANIFESTS: &str = "package.json pyproject.toml Pipfile Gemfile composer.json";

/// The ids of the rules whose effects cannot be undone but leave no changed state behind, such as reading a secret. An
/// undo reports no side effect for them.
const CHANGE_NOTHING: &str = "secrets.read secrets.print system.sudo system.kill system.kill-group docker.host-access \
    code.hidden code.generated guard.force";

/// Returns the calls of an action, or none if the action is in a part of a recipe or script that is not expected to
/// run.
fn calls_of(action: &Action) -> Vec<ProgramCall<'_>> {
    if action.is_ruled_out && action.runner.is_some() { Vec::new() } else { ProgramCall::chain(action) }
}

/// Returns the value of the first row of `table` whose pattern fits one of `calls`. A dry run fits no row.
fn row_for<'a, T>(table: &'a [(&str, T)], calls: &[ProgramCall<'_>]) -> Option<&'a T> {
    let fits = |pattern| calls.iter().any(|call| call.fits(pattern) && !call.is_dry_run());
    table.iter().find(|(pattern, _)| fits(pattern)).map(|(_, value)| value)
}

/// Returns how much is known of the files that the command writes. The action about which the least is known decides.
pub fn writes(prediction: &Prediction) -> Writes {
    let of_action = |action: &Action| {
        let calls = calls_of(action);
        match action.runner {
            _ if action.understood && action.unknown.is_empty() => Writes::Listed,
            _ if calls.iter().any(|call| call.has(REWRITING_FLAGS) || call.fits("jest|vitest -u")) => {
                Writes::Anything
            }
            // An action from a Makefile or a script never raises the result to `Anything` here. The `make` or `npm run`
            // that runs it is an action too, and is classified in the arms below.
            Some(_) => Writes::UsualOutput,
            None if calls.iter().any(|call| call.fits_any(TOOLING))
                || row_for(INSTALLS, &calls).is_some() =>
            {
                Writes::UsualOutput
            }
            None => Writes::Anything,
        }
    };
    let is_unread = prediction.partial || prediction.parse_error.is_some();
    if is_unread {
        Writes::Anything
    } else {
        prediction.actions.iter().map(of_action).max().unwrap_or(Writes::Listed)
    }
}

/// Returns whether a tool that tests, builds or installs is expected to write the file at `path`, which lies in no
/// build folder. A manifest such as `package.json` counts only if the command `installs` packages.
pub fn is_usual_output(path: &Path, installs: bool) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    USUAL_OUTPUT.split_whitespace().any(|pattern| wildcard(pattern, &name))
        || (installs && one_of(&name, MANIFESTS))
}

/// Adds to `begin`, the record with which an operation starts, what an undo must know about the command: the side
/// effects that it cannot take back, and the shared caches such as `~/.npm` that the command changes on purpose.
pub fn describe_for_undo(mut begin: Begin, prediction: &Prediction, config: &Config) -> Begin {
    let places = Places { cwd: begin.cwd.clone(), ..config.places.clone() };
    begin.named_cache_paths.extend(super::caches::named_cache_paths(prediction, &places));
    Begin { side_effects: side_effects(prediction, config), ..begin }
}

/// Returns the effects of a command that restoring files does not take back, such as a push or a migration.
pub fn side_effects(prediction: &Prediction, config: &Config) -> Vec<SideEffect> {
    let mut acting = prediction
        .actions
        .iter()
        .filter(|action| !action.understood || action.argv.first().is_some_and(|it| it.text == "git"))
        .peekable();
    if acting.peek().is_none() {
        return Vec::new();
    }
    let zones = Zones::new(config);
    let (facts, mut effects) = (CommandFacts::new(&prediction.actions, &zones), Vec::new());
    for action in acting {
        let effect = effect_of(&calls_of(action), &subject(action, &config.places), &facts);
        effects.extend(effect.filter(|effect| !effects.contains(effect)));
    }
    effects
}

/// Returns the side effect of one action, given its calls. `subject` is the action as the message quotes it.
fn effect_of(calls: &[ProgramCall<'_>], subject: &str, facts: &CommandFacts<'_>) -> Option<SideEffect> {
    let effect = |kind, message: String, command: Option<&str>| {
        let message = crate::text::secrets::mask(message.as_ref()).to_string_lossy().into_owned();
        Some(SideEffect { kind, message, command: command.map(Into::into), in_project_database: false })
    };
    let is_lasting = |rule: &&rules::Rule| rule.level >= Level::Lasting && !one_of(rule.id, CHANGE_NOTHING);
    let mut lasting = rules::all().filter(is_lasting);
    if let Some((rule, detail)) =
        lasting.find_map(|rule| Some((rule, calls.iter().find_map(|call| rule.check(call, facts))?)))
    {
        let kind = match rule.id.split('.').next() {
            Some("git") => SideEffectKind::Push,
            Some("database") => SideEffectKind::Database,
            _ => SideEffectKind::Other,
        };
        let in_project_database = kind == SideEffectKind::Database
            && (rule.id == "database.reset" || super::databases::probably_uses_saved_database(calls, facts));
        return effect(kind, rule.reason(subject, &detail).message, None)
            .map(|it| SideEffect { in_project_database, ..it });
    }
    if let Some(remedy) = row_for(&[("git push !-n", "git push --force-with-lease")], calls) {
        return effect(
            SideEffectKind::Push,
            format!("{subject} sent commits to a remote, which keeps them."),
            Some(remedy),
        );
    }
    if let Some(reverse) = row_for(MIGRATIONS, calls) {
        let order = if reverse.is_some() {
            " Reverse the migration before you undo, since that needs the migration's files."
        } else {
            ""
        };
        return effect(SideEffectKind::Database, format!("{subject} migrated a database.{order}"), *reverse)
            .map(|it| SideEffect { in_project_database: true, ..it });
    }
    let has_requirements = || calls[0].path("requirements.txt").is_some_and(|file| file.is_file());
    let remedy =
        row_for(INSTALLS, calls)?.or_else(|| has_requirements().then_some("pip install -r requirements.txt"));
    effect(SideEffectKind::Packages, format!("{subject} changed the installed packages."), remedy)
}
