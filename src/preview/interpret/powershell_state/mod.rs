//! PowerShell's part of a shell's state: its variables, functions and aliases.

pub mod value;

use std::collections::BTreeMap;
use std::rc::Rc;

use self::value::Value;

/// A variable that is assigned in the script's scope is also stored under this prefix, so that it outlives a
/// function.
pub const OUTER: &str = "script:";

/// The variables by their names in lower case. Functions and aliases are among them, as `function:NAME` and
/// `alias:NAME`, as they are in PowerShell.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Variables(Rc<BTreeMap<String, Value>>);

impl Variables {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        Rc::make_mut(&mut self.0).insert(name.to_owned(), value);
    }

    /// Makes the variables unknown, after code that could have set any. Functions stay, so that their commands are
    /// still judged.
    pub fn forget(&mut self) {
        Rc::make_mut(&mut self.0)
            .retain(|name, _| name.starts_with("function:") || name.starts_with("alias:"));
    }

    /// Forgets the values that come from the actions from `first` on, since those actions are dropped.
    pub fn drop_links_from(&mut self, first: usize) {
        let is_linked = |value: &Value| value.to_arg().fed_by.iter().any(|action| *action >= first);
        for value in Rc::make_mut(&mut self.0).values_mut().filter(|value| is_linked(value)) {
            *value = Value::unknown("$(…)");
        }
    }

    /// Merges in the variables of another branch, and keeps only what is true of both.
    pub fn merge(&mut self, other: &Self) {
        if Rc::ptr_eq(&self.0, &other.0) {
            return;
        }
        let names: Vec<String> = self.0.keys().chain(other.0.keys()).cloned().collect();
        for name in names {
            let merged = match (self.get(&name), other.get(&name)) {
                (ours, theirs) if ours == theirs => continue,
                (Some(only), None) | (None, Some(only)) if name.starts_with("function:") => only.clone(),
                (ours, theirs) => Value::derived(ours.into_iter().chain(theirs)),
            };
            self.set(&name, merged);
        }
    }

    /// Goes back to the scope `outer`, with what has been assigned to `$script:` and `$global:` variables since.
    pub fn leave_scope(&mut self, outer: Self) {
        let inner = std::mem::replace(self, outer);
        for (scoped, value) in inner.0.iter().filter(|(name, _)| name.starts_with(OUTER)) {
            if self.get(scoped) != Some(value) {
                self.set(&scoped[OUTER.len()..], value.clone());
                self.set(scoped, value.clone());
            }
        }
    }
}
