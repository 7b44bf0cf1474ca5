//! Turns a plan's JSON into steps. An unknown key is an error, since it may express a condition that guard would
//! ignore, such as `if_older_than`.

mod vocabulary;

use serde_json::{Map, Value};

use super::extract_json;
use crate::disk::places::with_slashes;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::paths;
use vocabulary::{Key, Verb};

/// A plan as it was written, not yet compared with the disk.
#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// The plan's steps. A step that cannot be parsed stays in the list as an error message, so that one report can
    /// name every bad step.
    pub(super) steps: Vec<Result<Step, String>>,
}

/// One step of a plan: an action on one path.
#[derive(Debug, PartialEq, Eq)]
pub struct Step {
    pub action: Action,
    pub path: String,
    pub reason: Option<String>,
}

/// What a step does to its path.
#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Move(Target),
    Copy(Target),
    Delete { only_if_empty: bool },
    Mkdir,
    Keep,
}

/// Where a move or a copy goes.
#[derive(Debug, PartialEq, Eq)]
pub struct Target {
    pub path: String,
    pub overwrite: bool,
    pub form: TargetForm,
}

/// How a step wrote its target, which decides the folder that a bare name is relative to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TargetForm {
    Path,
    /// The step's action is `rename`. A bare name is then ambiguous, since it could be relative to the source's folder
    /// or to the current folder.
    Rename,
    /// The target was given by `new_name`, and lies in the source's folder.
    Sibling,
}

impl Plan {
    pub fn parse(input: &[u8]) -> Result<Self> {
        Self::from_value(extract_json(input)?)
    }

    /// Reads a plan from a list of steps, a single step, an object that wraps lists of steps, or a string that holds
    /// any of these as JSON.
    pub fn from_value(value: Value) -> Result<Self> {
        let mut plan = Self { steps: Vec::new() };
        plan.add(value, None)?;
        Ok(plan)
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Adds the steps in `value`. `implied` is the action that a list's name gives to its steps, as in
    /// `{"moves": […]}`.
    fn add(&mut self, value: Value, implied: Option<Verb>) -> Result<()> {
        match value {
            Value::Array(items) => self.steps.extend(items.into_iter().map(|item| step(item, implied))),
            Value::Object(members) if is_step(&members) => self.steps.push(step(members.into(), implied)),
            Value::Object(members) => self.add_wrapped(members)?,
            Value::String(text) if text.contains(['[', '{']) => {
                self.add(extract_json(text.as_bytes())?, implied)?;
            }
            _ => return Err(not_a_plan("it is not a list of steps".into())),
        }
        Ok(())
    }

    /// Adds the steps from an object that wraps them, such as `{"summary": "…", "steps": […]}`. Several lists are
    /// accepted only if each is named after an action.
    fn add_wrapped(&mut self, members: Map<String, Value>) -> Result<()> {
        let mut lists = Vec::new();
        for (name, value) in members {
            match (&value, vocabulary::key(&name)) {
                (Value::Null, _) | (_, Some(Key::Remark | Key::Reason)) => {}
                (Value::Number(_), None) if vocabulary::is_tally(&name) => {}
                (Value::Array(_) | Value::Object(_), _) => lists.push((name, value)),
                (Value::String(text), None) if text.contains(['[', '{']) => lists.push((name, value)),
                _ => {
                    return Err(not_a_plan(format!("guard does not know the top-level key {name:?}")));
                }
            }
        }
        if lists.is_empty() {
            return Err(not_a_plan("the object holds no list of steps".into()));
        }
        if lists.len() > 1 {
            lists.retain(|(_, list)| list.as_array().is_none_or(|items| !items.is_empty()));
        }
        if let [(one, _), (other, _), ..] = &lists[..]
            && lists.iter().any(|(name, _)| vocabulary::verb_of_list(name).is_none())
        {
            return Err(not_a_plan(format!("both {one:?} and {other:?} could hold the steps")));
        }
        lists.into_iter().try_for_each(|(name, list)| self.add(list, vocabulary::verb_of_list(&name)))
    }
}

fn not_a_plan(why: String) -> Error {
    Error::of(ErrorKind::Input, format!("this JSON is not a plan: {why}"))
        .with_hint(r#"a plan looks like [{"action": "move", "path": "a.pdf", "to": "Papers/"}]"#)
}

/// Returns whether an object is one step, as opposed to a wrapper around lists of steps.
fn is_step(members: &Map<String, Value>) -> bool {
    let names_a_path = |name: &str| matches!(vocabulary::key(name), Some(Key::Path | Key::To | Key::Target));
    members.iter().any(|(name, value)| value.is_string() && names_a_path(name))
}

fn step(item: Value, implied: Option<Verb>) -> Result<Step, String> {
    let mut fields = Fields { verb: implied, ..Fields::default() };
    match item {
        Value::Object(members) => {
            members.into_iter().try_for_each(|(name, value)| fields.set(&name, value))?
        }
        Value::String(path) if implied.is_some() => fields.path = Some(path),
        _ => return Err("it is not an object with an \"action\" and a \"path\"".into()),
    }
    fields.into_step()
}

/// The values of one step's keys, with synonyms such as `src` and `from` merged. They are not yet checked against each
/// other.
#[derive(Default)]
struct Fields {
    verb: Option<Verb>,
    path: Option<String>,
    to: Option<String>,
    target: Option<String>,
    new_name: Option<String>,
    overwrite: Option<bool>,
    recursive: Option<bool>,
    reason: Option<String>,
}

impl Fields {
    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        // A model that must follow a strict schema fills the keys that it does not need with null or "".
        if value.is_null() || value.as_str() == Some("") {
            return Ok(());
        }
        match vocabulary::key(name).ok_or_else(|| vocabulary::unknown_key(name))? {
            Key::Type if value.as_str().and_then(vocabulary::verb).is_none() => Ok(()),
            Key::Action | Key::Type => {
                let word = text(name, value)?;
                let verb = vocabulary::verb(&word).ok_or_else(|| vocabulary::unknown_verb(&word))?;
                if self.verb == Some(Verb::Move) && verb == Verb::Rename {
                    self.verb = None;
                }
                set_once(&mut self.verb, verb, name)
            }
            Key::Path => set_once(&mut self.path, path_text(name, value)?, name),
            Key::To => set_once(&mut self.to, path_text(name, value)?, name),
            Key::ToFolder => set_once(&mut self.to, path_text(name, value)? + "/", name),
            Key::Target => set_once(&mut self.target, path_text(name, value)?, name),
            Key::NewName => set_once(&mut self.new_name, path_text(name, value)?, name),
            Key::Overwrite => set_once(&mut self.overwrite, flag(name, &value)?, name),
            Key::Recursive => set_once(&mut self.recursive, flag(name, &value)?, name),
            Key::Reason => {
                self.reason = self.reason.take().or(text(name, value).ok());
                Ok(())
            }
            Key::Remark => Ok(()),
        }
    }

    fn into_step(mut self) -> Result<Step, String> {
        let verb = self.verb.ok_or("it has no \"action\": move, copy, delete or mkdir")?;
        let has_target = matches!(verb, Verb::Move | Verb::Rename | Verb::Copy);
        if let Some(target) = self.target.take() {
            set_once(if has_target { &mut self.to } else { &mut self.path }, target, "target")?;
        }
        if verb == Verb::Mkdir
            && let Some(to) = self.to.take()
        {
            set_once(&mut self.path, to, "to")?;
        }
        let path = self.path.take().ok_or("it has no \"path\"")?;
        let action = match verb {
            Verb::Move => Action::Move(self.take_target(TargetForm::Path)?),
            Verb::Rename => Action::Move(self.take_target(TargetForm::Rename)?),
            Verb::Copy => Action::Copy(self.take_target(TargetForm::Path)?),
            _ if self.new_name.is_some() || self.to.is_some_and(|to| to != path) => {
                return Err("it has a target, which only move and copy take".into());
            }
            Verb::Delete => Action::Delete { only_if_empty: self.recursive == Some(false) },
            Verb::Rmdir => Action::Delete { only_if_empty: self.recursive != Some(true) },
            Verb::Mkdir => Action::Mkdir,
            Verb::Keep => Action::Keep,
        };
        Ok(Step { action, path, reason: self.reason })
    }

    fn take_target(&mut self, form: TargetForm) -> Result<Target, String> {
        let (path, form) = match (self.to.take(), self.new_name.take()) {
            (Some(to), None) => (to, form),
            (None, Some(name)) if name.contains('/') => (name, TargetForm::Path),
            (None, Some(name)) => (name, TargetForm::Sibling),
            (Some(folder), Some(name)) if folder.ends_with('/') => (folder + &name, TargetForm::Path),
            (Some(_), Some(_)) => return Err("it has both a target and a new name; give one \"to\"".into()),
            (None, None) => return Err("it has no \"to\"".into()),
        };
        Ok(Target { path, overwrite: self.overwrite == Some(true), form })
    }
}

/// Stores `value` in `slot`. Fails if a synonym of the key `name` has already put a different value there.
fn set_once<T: PartialEq>(slot: &mut Option<T>, value: T, name: &str) -> Result<(), String> {
    if slot.as_ref().is_some_and(|earlier| *earlier != value) {
        return Err(format!("{name:?} contradicts another key"));
    }
    *slot = Some(value);
    Ok(())
}

fn text(name: &str, value: Value) -> Result<String, String> {
    match value {
        Value::String(text) if text.contains('\0') => Err(format!("{name:?} holds a NUL character")),
        Value::String(text) => Ok(text),
        _ => Err(format!("{name:?} must be one string")),
    }
}

/// Returns the value of the key `name` as a path. On Windows, backslashes become slashes.
fn path_text(name: &str, value: Value) -> Result<String, String> {
    Ok(with_slashes(&paths::native(text(name, value)?.as_ref())).to_string_lossy().into_owned())
}

fn flag(name: &str, value: &Value) -> Result<bool, String> {
    match value.to_string().trim_matches(['"', ' ']).to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" => Ok(false),
        _ => Err(format!("{name:?} must be true or false")),
    }
}

#[cfg(test)]
mod tests;
