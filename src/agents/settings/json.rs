//! Reads and edits an agent's JSON settings, and keeps their comments, order and layout.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::commands::{guard_in_hook, suits_this_system, updated_hook};
use super::files::{Content, follow};
use crate::agents::system::is_windows;
use crate::error::{Error, ErrorKind, Result};
use crate::text::escape::escape;

const BOM: &str = "\u{feff}";

/// Allows comments and trailing commas, and nothing else that plain JSON forbids.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// An entry that `guard init` adds to the list `hooks.EVENT`.
pub struct HookEntry {
    pub event: &'static str,
    pub json: Value,
    /// The command that `json` holds.
    pub command: String,
}

/// One settings file as a syntax tree. Edits change the tree in memory, and [`text`](Self::text) gives the file's
/// new content. A `key` is the list of property names that leads to a value.
pub struct Settings {
    name: String,
    bom: &'static str,
    root: CstRootNode,
}

impl Settings {
    /// Reads the settings at `path`, following symlinks. A file that does not exist gives empty settings.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, Content::read(&follow(path)?)?.text().unwrap_or_default())
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let name = escape(path);
        let (bom, text) = text.strip_prefix(BOM).map_or(("", text), |rest| (BOM, rest));
        let root = CstRootNode::parse(text, &JSONC).map_err(|error| broken(&name, &error.to_string()))?;
        if root.value().is_some() && root.object_value().is_none() {
            return Err(broken(&name, "it does not hold a JSON object"));
        }
        Ok(Self { name, bom, root })
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.bom, self.root)
    }

    pub fn string(&self, key: &[&str]) -> Result<Option<String>> {
        let Some(value) = self.value(key)?.filter(|value| value.as_null_keyword().is_none()) else {
            return Ok(None);
        };
        string_in(&value).map(Some).ok_or_else(|| self.wrong_type(key, "a string"))
    }

    pub fn flag(&self, key: &[&str]) -> Option<bool> {
        Some(self.value(key).ok()??.as_boolean_lit()?.value())
    }

    /// Returns the property names of the object at `key`.
    pub fn names(&self, key: &[&str]) -> Vec<String> {
        let value = if key.is_empty() { self.root.value() } else { self.value(key).ok().flatten() };
        let object = value.and_then(|value| value.as_object());
        object.iter().flat_map(CstObject::properties).filter_map(|it| it.decoded_name()).collect()
    }

    /// Returns whether the list at `key` holds a command that calls guard's hook.
    pub fn lists_guard(&self, key: &[&str]) -> bool {
        let list = self.value(key).ok().flatten().and_then(|list| list.as_array());
        let mut commands = list.iter().flat_map(CstArray::elements).filter_map(|item| string_in(&item));
        commands.any(|command| guard_in_hook(&command).is_some())
    }

    pub fn set(&self, key: &[&str], value: &str) -> Result<()> {
        let Some((name, parents)) = key.split_last() else { return Ok(()) };
        if self.string(key)?.as_deref() != Some(value) {
            match self.property(key)? {
                Some(property) => property.set_value(value.into()),
                None => drop(self.object_or_new(parents).append(name, value.into())),
            }
        }
        Ok(())
    }

    /// Gives `key` the value that it has in `original`, or removes `key` if `original` lacks it.
    pub fn restore(&self, key: &[&str], original: &Self) -> Result<()> {
        if let Some(value) = original.string(key)? {
            return self.set(key, &value);
        }
        self.property(key)?.into_iter().for_each(CstObjectProp::remove);
        self.prune(&key[..key.len() - 1], original)
    }

    /// Returns the names of the events that have a list of hooks.
    pub fn events(&self) -> Vec<String> {
        let has_list = |event: &String| self.entries(event).is_ok();
        self.names(&["hooks"]).into_iter().filter(has_list).collect()
    }

    /// Returns every hook command that calls guard, whatever its event.
    pub fn guard_hooks(&self) -> Vec<String> {
        let calls =
            self.events().into_iter().flat_map(|event| self.guard_entries(&event).unwrap_or_default());
        calls.map(|call| call.command).collect()
    }

    /// Returns whether guard is called on `event` for every tool.
    pub fn calls_guard_for_every_tool(&self, event: &str) -> Result<bool> {
        Ok(self.guard_entries(event)?.iter().any(|call| call.is_complete()))
    }

    /// Returns the matcher of each hook on `event` that does not call guard. A matcher is the pattern that selects a
    /// hook's tools, such as `Edit|Write`. A hook with no matcher gives an empty string.
    pub fn matchers_of_other_hooks(&self, event: &str) -> Vec<String> {
        // Agents that load one another's files spell the same event with or without capitals and underscores.
        let is_event = |name: &String| name.replace('_', "").eq_ignore_ascii_case(&event.replace('_', ""));
        let names = self.events().into_iter().filter(is_event);
        let entries = names.flat_map(|name| self.entries(&name).unwrap_or_default());
        let others = entries.filter(|(entry, group)| GuardEntry::of(entry.clone(), group.as_ref()).is_none());
        others.map(|(entry, group)| matcher_in(&group.unwrap_or(entry))).collect()
    }

    /// Adds `"version": 1` at the top, unless the settings have a version already.
    pub fn add_missing_version(&self) -> Result<()> {
        if self.property(&["version"])?.is_none() {
            self.object_or_new(&[]).insert(0, "version", 1usize.into());
        }
        Ok(())
    }

    /// Makes sure that guard is called on the hook's event for every tool. If such an entry exists, only its command is
    /// updated, so that the user's other changes to it are kept.
    pub fn add_hook(&self, hook: &HookEntry) -> Result<()> {
        for call in self.guard_entries(hook.event)? {
            let command = updated_hook(&call.command, &hook.command);
            if !call.is_complete() {
                call.remove();
            } else if command != call.command {
                call.property.set_value(command.into());
            }
        }
        if self.guard_entries(hook.event)?.is_empty() {
            self.object_or_new(&["hooks"]).array_value_or_set(hook.event).append(to_input(&hook.json));
        }
        Ok(())
    }

    /// Removes guard's hooks on `event`, and then any list or object that is left empty and that `original` lacked.
    pub fn remove_hook(&self, event: &str, original: &Self) -> Result<()> {
        let calls = self.guard_entries(event)?;
        if calls.is_empty() {
            return Ok(());
        }
        calls.into_iter().for_each(GuardEntry::remove);
        self.prune(&["hooks", event], original)
    }

    fn guard_entries(&self, event: &str) -> Result<Vec<GuardEntry>> {
        let entries = self.entries(event)?.into_iter();
        Ok(entries.filter_map(|(entry, group)| GuardEntry::of(entry, group.as_ref())).collect())
    }

    /// Returns each hook entry of `event` with its group, if it has one. A group is an object such as
    /// `{"matcher": "Edit", "hooks": [ENTRY, …]}`.
    fn entries(&self, event: &str) -> Result<Vec<(CstObject, Option<CstObject>)>> {
        let key = ["hooks", event];
        let Some(list) = self.value(&key)? else { return Ok(Vec::new()) };
        let list = list.as_array().ok_or_else(|| self.wrong_type(&key, "a list"))?;
        let objects =
            |list: &CstArray| list.elements().iter().filter_map(CstNode::as_object).collect::<Vec<_>>();
        let mut entries = Vec::new();
        for object in objects(&list) {
            match object.array_value("hooks") {
                Some(inner) => {
                    entries.extend(objects(&inner).into_iter().map(|entry| (entry, Some(object.clone()))))
                }
                None => entries.push((object, None)),
            }
        }
        Ok(entries)
    }

    /// Removes `key`, then its parents, while they are empty and `original` did not have them.
    fn prune(&self, key: &[&str], original: &Self) -> Result<()> {
        for key in (1..=key.len()).rev().map(|length| &key[..length]) {
            let is_empty =
                |value: CstNode| value.to_string().chars().all(|c| c.is_whitespace() || "{}[]".contains(c));
            if original.property(key)?.is_none() && self.value(key)?.is_some_and(is_empty) {
                self.property(key)?.into_iter().for_each(CstObjectProp::remove);
            }
        }
        Ok(())
    }

    fn value(&self, key: &[&str]) -> Result<Option<CstNode>> {
        Ok(self.property(key)?.and_then(|property| property.value()))
    }

    /// Finds the property at `key`. It fails on a key that appears twice, since the agent would read the last one
    /// and an edit would change the first.
    fn property(&self, key: &[&str]) -> Result<Option<CstObjectProp>> {
        let Some((name, parents)) = key.split_last() else { return Ok(None) };
        let parent = if parents.is_empty() { self.root.value() } else { self.value(parents)? };
        let Some(parent) = parent else { return Ok(None) };
        let mut found = parent.as_object().ok_or_else(|| self.wrong_type(parents, "an object"))?.properties();
        found.retain(|property| property.decoded_name().as_deref() == Some(name));
        if found.len() > 1 {
            return Err(broken(&self.name, &format!("`{}` is there twice", key.join("."))));
        }
        Ok(found.pop())
    }

    /// Returns the object at `key`, and creates it if needed. A value of another type along `key` would be replaced, so
    /// the caller must first check with [`Self::property`] that there is none.
    fn object_or_new(&self, key: &[&str]) -> CstObject {
        key.iter().fold(self.root.object_value_or_set(), |object, name| object.object_value_or_set(name))
    }

    fn wrong_type(&self, key: &[&str], wanted: &str) -> Error {
        broken(&self.name, &format!("`{}` is not {wanted}", key.join(".")))
    }
}

/// A hook entry that calls guard.
struct GuardEntry {
    command: String,
    property: CstObjectProp,
    entry: CstObject,
    /// The object that holds the entry and its matcher, in the agents that group their hooks.
    group: Option<CstObject>,
}

impl GuardEntry {
    fn of(entry: CstObject, group: Option<&CstObject>) -> Option<Self> {
        let for_windows = ["commandWindows", "powershell"].into_iter().filter(|_| is_windows());
        let property = for_windows.chain(["command", "bash"]).find_map(|key| entry.get(key))?;
        let command = string_in(&property.value()?)?;
        guard_in_hook(&command).map(|_| Self { command, property, entry, group: group.cloned() })
    }

    /// Returns whether the entry can run on this system, and does so for every tool.
    fn is_complete(&self) -> bool {
        suits_this_system(&self.command)
            && matches!(matcher_in(self.group.as_ref().unwrap_or(&self.entry)).as_str(), "" | "*" | ".*")
    }

    /// Removes the entry, and also its group unless that holds other hooks.
    fn remove(self) {
        let is_alone = !self.shares_its_group();
        match self.group {
            Some(group) if is_alone => group.remove(),
            _ => self.entry.remove(),
        }
    }

    fn shares_its_group(&self) -> bool {
        let entries = self.group.as_ref().and_then(|group| group.array_value("hooks"));
        entries.is_some_and(|entries| entries.elements().len() > 1)
    }
}

/// Returns the pattern that selects the tools for a hook or a group of hooks, or an empty string if there is none.
fn matcher_in(object: &CstObject) -> String {
    object.get("matcher").and_then(|matcher| string_in(&matcher.value()?)).unwrap_or_default()
}

fn string_in(node: &CstNode) -> Option<String> {
    node.as_string_lit()?.decoded_value().ok()
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), to_input(value))).collect(),
        ),
    }
}

fn broken(name: &str, fault: &str) -> Error {
    Error::of(ErrorKind::Config, format!("cannot use {name}: {fault}"))
        .with_hint("fix the file and try again; guard has not changed it")
}
