//! `guard config`: shows the settings and the rules, and manages the trusted config files and the "always" answers.

use owo_colors::OwoColorize;
use serde_json::{Value, json};

use crate::capture;
use crate::config::remembered::{self, Candidates};
use crate::config::{Config, Origin, Overrides, Profile, Setting, Source, WORKSPACE_FILES};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::exit::Exit;
use crate::policy::rules::{self, Rule};
use crate::policy::{self, Risk, SHORT_ID};
use crate::text::escape::{escape, for_json};
use crate::text::put_line;
use crate::ui::{output, prompt};

/// In the list of settings, the `# origin` remarks start at this column, unless a setting is wider.
const SETTING_COLUMN: usize = 44;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the built-in rules, or show one with its examples
    Rules {
        /// A rule's id, or the start of one
        id: Option<String>,
    },
    /// List the commands that you answered "always" to
    Always,
    /// Remove "always" rules, so that guard asks again
    Forget {
        /// The ids of the rules, from `guard config always`
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        ids: Vec<String>,
        /// Remove all "always" rules
        #[arg(long)]
        all: bool,
    },
    /// Trust this workspace's config files until they change, so that they may loosen your own settings
    Trust {
        /// Trust the files without asking for confirmation
        #[arg(long, short)]
        yes: bool,
    },
    /// Stop trusting this workspace's config files
    Untrust,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let changes_something =
        matches!(args.action, Some(Action::Forget { .. } | Action::Trust { .. } | Action::Untrust));
    if changes_something && capture::is_started_by_guard() {
        output::say("a guarded command cannot change guard's trust or rules");
        output::hint("run this yourself, in a terminal outside guard");
        return Ok(Exit::Refused);
    }
    let load_leniently = || Config::load_for_recovery(overrides, None);
    match args.action {
        None => show(&Config::load(overrides, None)?, args.json)?,
        Some(Action::Rules { id }) => list_rules(id.as_deref(), args.json)?,
        Some(Action::Always) => list_always(&load_leniently()?, args.json)?,
        Some(Action::Forget { ids, all }) => forget(&load_leniently()?, &ids, all, args.json)?,
        Some(Action::Trust { yes }) => return trust(overrides, yes, args.json),
        Some(Action::Untrust) => untrust(&load_leniently()?, args.json)?,
    }
    Ok(Exit::Success)
}

/// Warns about each `allow`, `ask` or `deny` entry in the config that can never match a command.
pub(super) fn warn_of_unmatchable_rules(config: &Config) {
    for (message, hint) in policy::unmatchable_rules(config) {
        output::say(&message);
        output::hint(hint);
    }
}

fn show(config: &Config, as_json: bool) -> Result<()> {
    let settings = config.explain();
    warn_of_unmatchable_rules(config);
    if as_json {
        let files =
            config.files.iter().map(|(path, source)| json!({"path": for_json(path), "source": source}));
        let settings = settings.iter().map(|Setting { key, value, origin, ignored }| {
            json!({"key": key, "value": value, "origin": origin.to_string(), "ignored": ignored})
        });
        return output::print_json(&json!({
            "files": files.collect::<Vec<_>>(),
            "settings": settings.collect::<Vec<_>>(),
        }));
    }
    let mut text = String::new();
    let has_user_file = config.files.iter().any(|(_, source)| *source == Source::User);
    if !has_user_file && let Some(path) = config.user_files().first() {
        put_line!(
            text,
            "{}",
            format_args!("# {}: yours; there is none yet", config.places.show(path)).dimmed()
        );
    }
    for (path, source) in &config.files {
        let whose = match source {
            Source::User => "yours",
            Source::TrustedWorkspace => "the workspace's, trusted",
            Source::UntrustedWorkspace => "the workspace's, not trusted",
            Source::Flag => "from --config",
        };
        put_line!(text, "{}", format_args!("# {}: {whose}", config.places.show(path)).dimmed());
    }
    output::print(&(text + &render_settings(settings.iter(), config)))?;
    if config.awaits_trust() {
        output::hint("`guard config trust` puts the workspace's ignored settings into force");
    }
    Ok(())
}

fn render_settings<'a>(settings: impl Iterator<Item = &'a Setting>, config: &Config) -> String {
    let mut text = String::new();
    for setting in settings {
        let value = if setting.value == Value::Null { "(not set)".into() } else { setting.value.to_string() };
        let origin = match &setting.origin {
            Origin::File(path, line) => format!("{}, line {line}", config.places.show(path)),
            other => other.to_string(),
        };
        let assignment = format!("{:SETTING_COLUMN$}", format!("{} = {}", setting.key, escape(value)));
        match setting.ignored {
            Some(why) => {
                put_line!(text, "{}", format_args!("{assignment} # {origin}; ignored: {why}").yellow())
            }
            None => put_line!(text, "{assignment} {}", format_args!("# {origin}").dimmed()),
        }
    }
    text
}

/// Returns the rule's verdicts under the default, balanced and auto profiles.
fn verdicts(rule: &Rule) -> [&'static str; 3] {
    let [default, auto] = [Profile::Default, Profile::Auto].map(|profile| rule.level.verdict(profile).name());
    // "weigh" means that the balanced profile's verdict depends on what would be lost. Deleting the repository is
    // always a loss, so that rule keeps its default verdict.
    let balanced = if default == auto || rule.id == "files.repository" { default } else { "weigh" };
    [default, balanced, auto]
}

fn list_rules(id: Option<&str>, as_json: bool) -> Result<()> {
    let mut chosen: Vec<&Rule> =
        rules::all().filter(|rule| rule.id.starts_with(id.unwrap_or_default())).collect();
    chosen.sort_by_key(|rule| rule.id);
    if chosen.is_empty() {
        let message = format!("no built-in rule is called {}", escape(id.unwrap_or_default()));
        return Err(Error::of(ErrorKind::NotFound, message).with_hint("`guard config rules` lists them"));
    }
    if as_json {
        let described = chosen.iter().map(|rule| {
            let [default, balanced, auto] = verdicts(rule);
            json!({
                "id": rule.id, "default": default, "balanced": balanced, "auto": auto,
                "risk": rule.level.risk(),
                "undoable": rule.level.is_undoable(), "does": rule.does, "safer": rule.safer,
                "examples": rule.examples, "near_misses": rule.near_misses,
            })
        });
        return output::print_json(&described.collect::<Vec<_>>());
    }
    let mut text = format!(
        "{}\n",
        format_args!("{:24} {:7} {:8} {:5} {:6} the command…", "rule", "default", "balanced", "auto", "risk")
            .bold()
    );
    for rule in chosen {
        let [default, balanced, auto] = verdicts(rule);
        put_line!(
            text,
            "{:24} {default:7} {balanced:8} {auto:5} {:6} {}",
            rule.id,
            rule.level.risk().name(),
            rule.does
        );
        let details =
            [("safer", rule.safer.as_slice()), ("matches", rule.examples), ("but not", rule.near_misses)];
        for (label, items) in details.into_iter().filter(|_| id.is_some()) {
            for item in items {
                put_line!(text, "  {} {}", format_args!("{label:7}").dimmed(), escape(item));
            }
        }
    }
    output::print(&text)
}

fn list_always(config: &Config, as_json: bool) -> Result<()> {
    let rules = remembered::always_rules(&config.places)?;
    if as_json {
        return output::print_json(&rules);
    }
    if rules.is_empty() {
        output::say("you have not answered \"always\" to any command");
    }
    let mut text = String::new();
    for rule in &rules {
        let id: String = rule.id.chars().take(SHORT_ID).collect();
        let place = format!("in {}", escape(&rule.folder));
        put_line!(text, "{}  {}  {}", escape(id).yellow(), escape(&rule.command), place.dimmed());
    }
    output::print(&text)
}

/// Removes the "always" rules whose ids start with one of `ids`, or every rule if `all` is set.
fn forget(config: &Config, ids: &[String], all: bool, as_json: bool) -> Result<()> {
    let removed = remembered::update_always_rules(&config.places, |rules| {
        for id in ids {
            let fault = match rules.iter().filter(|rule| rule.id.starts_with(id)).count() {
                1 if !id.is_empty() => continue,
                0 => "no \"always\" rule has the id",
                _ => "this id is too short to identify one \"always\" rule:",
            };
            return Err(Error::of(ErrorKind::NotFound, format!("{fault} \"{}\"", escape(id)))
                .with_hint("`guard config always` lists them"));
        }
        Ok(rules
            .extract_if(.., |rule| all || ids.iter().any(|id| rule.id.starts_with(id)))
            .collect::<Vec<_>>())
    })?;
    for rule in removed.iter().filter(|_| !as_json) {
        output::say(&format!("`{}` will be asked about again", rule.command));
    }
    if as_json { output::print_json(&removed) } else { Ok(()) }
}

fn trust(overrides: &Overrides, yes: bool, as_json: bool) -> Result<Exit> {
    // The text to trust is read first, and the files are then read again to be shown. If a file is edited in between,
    // it no longer matches the trusted text, so an edit that the user has not seen is never trusted.
    let candidates = Candidates::find(&Config::load_for_recovery(overrides, None)?)?;
    let config = Config::load(overrides, None)?;
    let paths = candidates.paths();
    if paths.is_empty() {
        let message = format!("{} has no {}", escape(&config.places.workspace), WORKSPACE_FILES.join(" or "));
        return Err(Error::of(ErrorKind::NotFound, message)
            .with_hint("there is nothing to trust until you write one"));
    }
    let own = config.settings.iter().filter(
        |setting| matches!(&setting.origin, Origin::File(path, _) if paths.contains(&path.as_path())),
    );
    // `AGENT_AUTO_CONFIRM` does not apply here. It approves commands, not changes to the rules.
    if !yes
        && !prompt::agrees(
            &render_settings(own, &config),
            "Trust these settings?",
            Risk::Medium,
            "nothing was trusted",
        )
    {
        return Ok(Exit::Refused);
    }
    candidates.trust(&config.places)?;
    if as_json {
        output::print_json(&json!({"trusted": paths.iter().map(for_json).collect::<Vec<_>>()}))?;
    }
    for path in paths.iter().filter(|_| !as_json) {
        output::say(&format!("{} is trusted until it changes", config.places.show(path)));
    }
    Ok(Exit::Success)
}

fn untrust(config: &Config, as_json: bool) -> Result<()> {
    let files = remembered::untrust(config)?;
    if as_json {
        return output::print_json(&json!({"untrusted": files.iter().map(for_json).collect::<Vec<_>>()}));
    }
    output::say(if files.is_empty() {
        "this workspace was not trusted"
    } else {
        "this workspace's settings can now only tighten yours"
    });
    Ok(())
}
