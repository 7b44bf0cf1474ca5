//! Applies one config file on top of the earlier files. A workspace's file that the user has not trusted may only make
//! the settings stricter.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::document::{Document, Node, Table, Value};
use super::keys::{self, ENVELOPES, Key, SECTIONS};
use super::{
    CommandPattern, Config, Origin, PathPattern, Profile, Setting, Source, parse_duration, parse_size,
};
use crate::disk::places::{Places, resolve};
use crate::error::{Error, ErrorKind, Result};
use crate::text::escape::{escape, for_json};

/// The reason that `guard config` gives for ignoring a setting in an untrusted workspace file.
pub const NEEDS_TRUST: &str = "it could loosen your settings, and the file is not trusted";
const USER_ONLY: &str = "a workspace cannot set it";

/// The sandbox back ends that an untrusted file may choose, because guard can still record a command's changes inside
/// them.
const TIGHTENING_BACKENDS: [&str; 3] = ["landlock", "bwrap", "seatbelt"];

/// The settings of one config file, ready to be applied to a [`Config`].
pub struct Layer<'a> {
    document: &'a Document,
    source: Source,
    entries: Vec<(&'static Key, &'a Node)>,
}

/// A parsed value, or a message that says what is wrong with it.
type Parsed<T> = Result<T, String>;

impl<'a> Layer<'a> {
    /// Collects the file's settings. Fails if a key is misspelt.
    pub fn new(document: &'a Document, source: Source) -> Result<Self> {
        let mut layer = Self { document, source, entries: Vec::new() };
        layer.collect(&document.root, "")?;
        // `workspace` is applied first, because the other paths are relative to it.
        layer.entries.sort_by_key(|(key, _)| key.name != "workspace");
        Ok(layer)
    }

    /// Adds the settings in `table`, putting `prefix`, such as "sandbox.", before each key. An unknown key is an error,
    /// except that a `--config` file may hold other programs' keys. Even there, a likely typo of one of guard's keys is
    /// an error.
    fn collect(&mut self, table: &'a Table, prefix: &str) -> Result<()> {
        let allows_foreign_keys = self.source == Source::Flag;
        for (word, node) in table {
            let name = format!("{prefix}{word}");
            match &node.value {
                Value::Null if keys::find(&name).is_some() => {}
                Value::Table(inner) if ENVELOPES.contains(&name.as_str()) => self.collect(inner, "")?,
                Value::Table(inner) if SECTIONS.contains(&name.as_str()) => {
                    if !allows_foreign_keys || holds_our_keys(inner, &name) {
                        self.collect(inner, &format!("{name}."))?;
                    }
                }
                Value::Table(inner) if keys::find(&name).is_none() => {
                    let meant = keys::table_near(&name).filter(|meant| holds_our_keys(inner, meant));
                    if !allows_foreign_keys || meant.is_some() {
                        let misplaced = || inner.iter().find_map(|(word, _)| keys::suggestion(word));
                        return Err(self.unknown(&name, node, keys::table_near(&name).or_else(misplaced)));
                    }
                }
                Value::Text(_) if name == "sandbox" => self.add("sandbox.backend", node)?,
                _ if keys::find(&name).is_some() => self.add(&name, node)?,
                _ if allows_foreign_keys && prefix.is_empty() && keys::key_near(&name).is_none() => {}
                _ => return Err(self.unknown(&name, node, keys::suggestion(&name))),
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &str, node: &'a Node) -> Result<()> {
        let Some(key) = keys::find(name) else { return Ok(()) };
        let earlier = self.entries.iter().find(|(seen, _)| seen.name == key.name && !key.is_list);
        if let Some((_, earlier)) = earlier {
            let fault = format!("`{name}` is already set on line {}", earlier.line);
            return Err(self.error(node, &fault).with_hint("keep one of the two"));
        }
        match &node.value {
            Value::List(items) if key.is_list => self.entries.extend(items.iter().map(|item| (key, item))),
            // A string is refused where a list is expected, because "ls, cat" could be one item or two.
            Value::Text(_) if key.is_list => {
                let fault = format!("`{name}` must be a list");
                return Err(self
                    .error(node, &fault)
                    .with_hint("write it in brackets: [\"one\", \"another\"]"));
            }
            _ => self.entries.push((key, node)),
        }
        Ok(())
    }

    fn origin(&self, node: &Node) -> Origin {
        Origin::File(self.document.path.clone(), node.line)
    }

    fn error(&self, node: &Node, fault: &str) -> Error {
        Error::of(ErrorKind::Config, format!("{}: {fault}", self.origin(node)))
    }

    /// Returns the error for the unknown key `name`. `meant` is the key or table to suggest instead.
    fn unknown(&self, name: &str, node: &Node, meant: Option<&str>) -> Error {
        let hint = match meant.map(|meant| (meant, meant.split_once('.'))) {
            Some((_, Some((table, word)))) => format!("did you mean `{word}`, under [{table}]?"),
            Some((meant, None))
                if name.contains('.')
                    || matches!(node.value, Value::Table(_) if keys::find(meant).is_some()) =>
            {
                format!("did you mean `{meant}`, above every [table]?")
            }
            Some((meant, None)) => format!("did you mean `{meant}`?"),
            None => {
                let names: Vec<_> = keys::KEYS.iter().map(|key| key.name).collect();
                format!("the keys are {}", names.join(", "))
            }
        };
        let cause = super::document::odd_character_in(name).map(|odd| format!(", which holds {odd}"));
        self.error(node, &format!("unknown key `{}`{}", escape(name), cause.unwrap_or_default()))
            .with_hint(hint)
    }

    fn wrong_value(&self, key: &Key, node: &Node, fault: &str) -> Error {
        self.error(node, &format!("`{}`: {}", key.name, escape(fault))).with_hint("fix or remove that line")
    }

    /// Applies only the file's `workspace` key, if it has one.
    pub fn choose_workspace(&self, config: &mut Config) -> Result<()> {
        if let Some((key, node)) = self.entries.first().filter(|(key, _)| key.name == "workspace") {
            self.set(key.name, node, config).map_err(|fault| self.wrong_value(key, node, &fault))?;
        }
        Ok(())
    }

    /// Applies the file's settings to `config`, and records the origin of each. A setting that this file may not make
    /// is recorded as ignored.
    pub fn apply_to(&self, config: &mut Config) -> Result<()> {
        for (key, node) in &self.entries {
            let set = |config: &mut Config| {
                self.set(key.name, node, config).map_err(|fault| self.wrong_value(key, node, &fault))
            };
            let ignored = match self.source {
                Source::User | Source::Flag => None,
                _ if key.name.starts_with("store.") => Some(USER_ONLY),
                Source::TrustedWorkspace => None,
                Source::UntrustedWorkspace => {
                    let mut trial = Config::defaults(config.places.clone());
                    set(&mut trial)?;
                    (!tightens(key.name, &trial, config)).then_some(NEEDS_TRUST)
                }
            };
            // The user's `workspace` was applied earlier, and `--config` may have overridden it since.
            let is_already_applied = self.source == Source::User && key.name == "workspace";
            // A value that has no effect is still checked, by setting it on a throwaway config.
            let value = match ignored.is_some() || is_already_applied {
                true => set(&mut Config::defaults(config.places.clone()))?,
                false => set(config)?,
            };
            config.settings.push(Setting { key: key.name, value, origin: self.origin(node), ignored });
        }
        config.files.push((self.document.path.clone(), self.source));
        Ok(())
    }

    /// Stores one value or list item, and returns it as `guard config` shows it.
    fn set(&self, name: &str, node: &Node, config: &mut Config) -> Parsed<serde_json::Value> {
        let (sandbox, store, places) = (&mut config.sandbox, &mut config.store, &config.places);
        let add_path = |paths: &mut Vec<PathBuf>| {
            let path = absolute(text(node)?, &places.workspace, places);
            paths.push(path.clone());
            Ok(json!(for_json(path)))
        };
        let add_text = |texts: &mut Vec<String>| {
            texts.push(text(node)?.to_owned());
            Ok(json!(texts.last()))
        };
        let add_rule = |rules: &mut Vec<CommandPattern>| {
            rules.push(self.rule(node, places)?);
            Ok(json!(rules.last().map(|rule| &rule.text)))
        };
        match name {
            "allow" => return add_rule(&mut config.allow),
            "ask" => return add_rule(&mut config.ask),
            "deny" => return add_rule(&mut config.deny),
            "pass_env" => return add_text(&mut config.pass_env),
            "sandbox.presets" => return add_text(&mut sandbox.presets),
            "sandbox.ro" => return add_path(&mut sandbox.ro),
            "sandbox.rw" => return add_path(&mut sandbox.rw),
            "sandbox.hide" => return add_path(&mut sandbox.hide),
            "protected_paths" => {
                config.protected_paths.push(PathPattern::new(text(node)?, places)?);
                return Ok(json!(text(node)?));
            }
            "profile" => config.profile = profile(text(node)?)?,
            "workspace" => config.places.workspace = self.workspace(text(node)?, places)?,
            "command_timeout" => config.command_timeout = time_limit(node)?,
            "max_output_length" => config.max_output_length = count(node)?.try_into().unwrap_or(usize::MAX),
            "sandbox.backend" => sandbox.backend = Some(text(node)?.to_owned()),
            "sandbox.no_network" => sandbox.no_network = flag(node)?,
            "sandbox.memory" => sandbox.memory_bytes = Some(parse_size(&scalar(node)?)?),
            "sandbox.cpu_time" => sandbox.cpu_seconds = Some(time_limit(node)?.as_secs().max(1)),
            "sandbox.processes" => sandbox.processes = Some(count(node)?),
            "sandbox.image" => sandbox.image = Some(text(node)?.to_owned()),
            "store.max_age" => store.max_age = parse_duration(with_unit(&scalar(node)?, "30d")?)?,
            "store.max_size" => store.max_size = parse_size(&scalar(node)?)?,
            "store.min_free" => store.min_free = parse_size(&scalar(node)?)?,
            "store.sync" => store.sync = flag(node)?,
            "history.prompts" => config.keep_prompts = flag(node)?,
            _ => return Err("guard cannot set this key".into()),
        }
        Ok(keys::current_value(name, config))
    }

    /// Resolves the value of the `workspace` key. A relative path starts at the current workspace in a workspace's own
    /// file, and otherwise at the config file's folder.
    fn workspace(&self, text: &str, places: &Places) -> Parsed<PathBuf> {
        let base = match self.source {
            Source::TrustedWorkspace | Source::UntrustedWorkspace => &places.workspace,
            // A pipe, as from `--config <(…)`, has no folder of its own.
            _ if !self.document.path.is_file() || self.document.path.parent() == Some(Path::new("/dev")) => {
                &places.cwd
            }
            _ => self.document.path.parent().unwrap_or(&places.cwd),
        };
        let folder = absolute(text, base, places);
        if folder.is_dir() { Ok(folder) } else { Err(format!("{} is not a folder", for_json(folder))) }
    }

    /// Parses a rule, which is either `"git push"` or `{ command = "git push", reason = "…" }`.
    fn rule(&self, node: &Node, places: &Places) -> Parsed<CommandPattern> {
        let trusted = self.source != Source::UntrustedWorkspace;
        let Value::Table(fields) = &node.value else {
            return CommandPattern::new(text(node)?, None, self.origin(node), trusted, places);
        };
        if let Some((other, _)) = fields.iter().find(|(name, _)| name != "command" && name != "reason") {
            return Err(format!("a rule has `command` and `reason`, but no `{other}`"));
        }
        let field = |wanted| fields.iter().find(|(name, _)| name == wanted).map(|(_, node)| text(node));
        let command = field("command").ok_or("this rule has no `command`")??;
        CommandPattern::new(command, field("reason").transpose()?, self.origin(node), trusted, places)
    }
}

/// Returns whether `table` has a key that guard knows under `[section]`, or a likely typo of one.
fn holds_our_keys(table: &Table, section: &str) -> bool {
    let prefix = if ENVELOPES.contains(&section) { String::new() } else { format!("{section}.") };
    table.iter().any(|(word, _)| keys::key_near(&format!("{prefix}{word}")).is_some())
}

/// Returns whether the key `name` is at least as strict in `new` as in `old`.
fn tightens(name: &str, new: &Config, old: &Config) -> bool {
    let lower = |new: Option<u64>, old: Option<u64>| old.is_none() || new <= old;
    match name {
        // These lists only add restrictions. An `ask` rule could turn a denial by the strict profile into a question,
        // but that profile ignores the `ask` rules of an untrusted file.
        "ask" | "deny" | "protected_paths" | "sandbox.hide" => true,
        "profile" => looseness(new.profile) <= looseness(old.profile),
        // Changing the workspace needs trust, even to a subfolder, because the user's relative `protected_paths` would
        // then point elsewhere.
        "workspace" => new.places.workspace == old.places.workspace,
        "command_timeout" => new.command_timeout <= old.command_timeout,
        "max_output_length" => new.max_output_length <= old.max_output_length,
        "sandbox.backend" => match (&new.sandbox.backend, &old.sandbox.backend) {
            (Some(backend), None) => TIGHTENING_BACKENDS.contains(&backend.as_str()),
            (new, old) => new == old,
        },
        "sandbox.no_network" => new.sandbox.no_network || !old.sandbox.no_network,
        "sandbox.memory" => lower(new.sandbox.memory_bytes, old.sandbox.memory_bytes),
        "sandbox.cpu_time" => lower(new.sandbox.cpu_seconds, old.sandbox.cpu_seconds),
        "sandbox.processes" => lower(new.sandbox.processes, old.sandbox.processes),
        "history.prompts" => !new.keep_prompts || old.keep_prompts,
        // Every other key can loosen the settings. Even `sandbox.ro` can uncover a hidden path.
        _ => false,
    }
}

fn looseness(profile: Profile) -> u8 {
    match profile {
        Profile::Strict => 0,
        Profile::Default => 1,
        Profile::Balanced => 2,
        Profile::Auto => 3,
    }
}

fn absolute(text: &str, base: &Path, places: &Places) -> PathBuf {
    resolve(&super::expand_home(text, places).unwrap_or_else(|| base.join(text)))
}

fn text(node: &Node) -> Parsed<&str> {
    match &node.value {
        Value::Text(text) if !text.trim().is_empty() => Ok(text.trim()),
        Value::Text(_) => Err("it is empty".into()),
        _ => Err("expected text in quotes".into()),
    }
}

/// Returns the text of a number, which may be in quotes and may have a unit.
fn scalar(node: &Node) -> Parsed<String> {
    match &node.value {
        Value::Number(number) => Ok(number.to_string()),
        Value::Text(text) => Ok(text.trim().to_owned()),
        _ => Err("expected a number".into()),
    }
}

/// Refuses a number without a unit. `max_age = 30`, meant as days and read as seconds, would empty the trash.
fn with_unit<'t>(text: &'t str, example: &str) -> Parsed<&'t str> {
    match text.parse::<f64>() {
        Ok(number) if number != 0.0 => Err(format!("{text} needs a unit, as in \"{example}\"")),
        _ => Ok(text),
    }
}

fn count(node: &Node) -> Parsed<u64> {
    let text = scalar(node)?;
    text.parse().ok().filter(|n| *n > 0).ok_or_else(|| format!("{text:?} is not a whole number above 0"))
}

fn time_limit(node: &Node) -> Parsed<Duration> {
    let limit = parse_duration(&scalar(node)?)?;
    if limit.is_zero() { Err("it must be above 0".into()) } else { Ok(limit) }
}

fn flag(node: &Node) -> Parsed<bool> {
    match &node.value {
        Value::Bool(yes) => Ok(*yes),
        Value::Text(text) if text.eq_ignore_ascii_case("true") => Ok(true),
        Value::Text(text) if text.eq_ignore_ascii_case("false") => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

fn profile(text: &str) -> Parsed<Profile> {
    clap::ValueEnum::from_str(text, true)
        .map_err(|_| format!("{text:?} is not strict, default, balanced or auto"))
}
