//! The config keys that guard knows, and suggestions for misspelt ones.

use serde_json::{Value, json};

use super::Config;
use super::units::show_duration;
use crate::text::escape::for_json;
use crate::text::words;

/// A config key, by its full dotted name.
pub struct Key {
    pub name: &'static str,
    /// Whether the key holds a list. The lists of several files are concatenated, while any other value replaces the
    /// earlier one.
    pub is_list: bool,
}

const fn one(name: &'static str) -> Key {
    Key { name, is_list: false }
}

const fn list(name: &'static str) -> Key {
    Key { name, is_list: true }
}

pub const KEYS: &[Key] = &[
    one("profile"),
    one("workspace"),
    one("command_timeout"),
    one("max_output_length"),
    list("allow"),
    list("ask"),
    list("deny"),
    list("protected_paths"),
    list("pass_env"),
    one("sandbox.backend"),
    list("sandbox.ro"),
    list("sandbox.rw"),
    list("sandbox.hide"),
    list("sandbox.presets"),
    one("sandbox.no_network"),
    one("sandbox.memory"),
    one("sandbox.cpu_time"),
    one("sandbox.processes"),
    one("sandbox.image"),
    one("store.max_age"),
    one("store.max_size"),
    one("store.min_free"),
    one("store.sync"),
    one("history.prompts"),
];

/// Pairs of an alias and the key that it means.
const ALIASES: [(&str, &str); 2] = [("safe_commands", "allow"), ("dangerous_commands", "ask")];

/// The tables that group related keys, such as `[store]` for `store.max_age`.
pub const SECTIONS: [&str; 3] = ["sandbox", "store", "history"];

/// Tables that only wrap guard's settings. A key under `[guard]` counts as a top-level key.
pub const ENVELOPES: [&str; 2] = ["agent", "guard"];

pub fn find(name: &str) -> Option<&'static Key> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, real)| real);
    KEYS.iter().find(|key| key.name == name)
}

fn names() -> impl Iterator<Item = &'static str> {
    KEYS.iter().map(|key| key.name).chain(ALIASES.map(|(alias, _)| alias))
}

/// Returns the edit distance between two names, ignoring case and separators.
fn distance(typed: &str, name: &str) -> usize {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    if typed.len() > 100 { usize::MAX } else { strsim::damerau_levenshtein(&plain(typed), &plain(name)) }
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// Returns whether `typed` is so close to `name` that it must be a typo, and not another program's key.
fn is_typo_of(typed: &str, name: &str) -> bool {
    let allowed = match last_part(name).len() {
        0..4 => 0,
        4..10 => 1,
        _ => 2,
    };
    distance(typed, name) <= allowed
}

/// Returns the key that `typed` matches, exactly or with a small typo.
pub fn key_near(typed: &str) -> Option<&'static str> {
    names().filter(|name| is_typo_of(typed, name)).min_by_key(|name| distance(typed, name))
}

/// Returns the table name that `typed` matches, exactly or with a small typo.
pub fn table_near(typed: &str) -> Option<&'static str> {
    SECTIONS.into_iter().chain(ENVELOPES).find(|name| is_typo_of(typed, name))
}

/// Returns the key to suggest for the unknown key `typed`. Besides typos, it recognises part of a key's name, and a key
/// that is in the wrong table.
pub fn suggestion(typed: &str) -> Option<&'static str> {
    let word = last_part(typed);
    let resembles = |name: &&str| {
        let name = last_part(name);
        distance(word, name) <= name.len() / 3
            || (word.len() > 3 && name.contains(word))
            || word.starts_with(name)
    };
    key_near(typed).or_else(|| names().filter(resembles).min_by_key(|name| distance(typed, name)))
}

/// Returns the value of the key `name` in `config`, as `guard config` shows it. A list key always gives `[]`.
pub fn current_value(name: &str, config: &Config) -> Value {
    let (sandbox, store) = (&config.sandbox, &config.store);
    match name {
        "profile" => json!(config.profile),
        "workspace" => json!(for_json(&config.places.workspace)),
        "command_timeout" => json!(show_duration(config.command_timeout)),
        "max_output_length" => json!(config.max_output_length),
        "sandbox.backend" => json!(sandbox.backend),
        "sandbox.no_network" => json!(sandbox.no_network),
        "sandbox.memory" => json!(sandbox.memory_bytes.map(words::bytes)),
        "sandbox.cpu_time" => json!(sandbox.cpu_seconds),
        "sandbox.processes" => json!(sandbox.processes),
        "sandbox.image" => json!(sandbox.image),
        "store.max_age" => json!(show_duration(store.max_age)),
        "store.max_size" => json!(words::bytes(store.max_size)),
        "store.min_free" => json!(words::bytes(store.min_free)),
        "store.sync" => json!(store.sync),
        "history.prompts" => json!(config.keep_prompts),
        _ => json!([]),
    }
}
