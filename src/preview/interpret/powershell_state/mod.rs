//! PowerShell's part of a shell's state: its variables, functions and aliases.

pub mod value;

use std::collections::BTreeMap;
use std::rc::Rc;

use self::value::Value;

/// The prefix under which a `$script:` or `$global:` variable is stored a second time. When a function returns, its
/// variables are discarded, except those that are also stored under this prefix.
pub const SCRIPT_SCOPE: &str = "script:";

/// PowerShell's variables, by lower-case name. Functions and aliases are stored here too, as `function:NAME` and
/// `alias:NAME`, which is how PowerShell names them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Variables(Rc<BTreeMap<String, Value>>);

impl Variables {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        Rc::make_mut(&mut self.0).insert(name.to_owned(), value);
    }

    /// Drops all variables, after code that could have set any of them. Functions and aliases are kept, so that the
    /// policy still judges the commands in them.
    pub fn forget(&mut self) {
        Rc::make_mut(&mut self.0)
            .retain(|name, _| name.starts_with("function:") || name.starts_with("alias:"));
    }

    /// Makes unknown each value that refers to an action from index `first` on, since the caller has dropped those
    /// actions.
    pub fn forget_actions_from(&mut self, first: usize) {
        let is_linked = |value: &Value| value.to_arg().fed_by.iter().any(|action| *action >= first);
        for value in Rc::make_mut(&mut self.0).values_mut().filter(|value| is_linked(value)) {
            *value = Value::unknown("$(…)");
        }
    }

    /// Merges in the variables of another branch. A value that differs between the two becomes unknown, but a function
    /// that only one branch defines is kept.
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

    /// Restores the caller's variables, `outer`, at the end of a call. Assignments to `$script:` and `$global:`
    /// variables are kept.
    pub fn leave_scope(&mut self, outer: Self) {
        let inner = std::mem::replace(self, outer);
        for (scoped, value) in inner.0.iter().filter(|(name, _)| name.starts_with(SCRIPT_SCOPE)) {
            if self.get(scoped) != Some(value) {
                self.set(&scoped[SCRIPT_SCOPE.len()..], value.clone());
                self.set(scoped, value.clone());
            }
        }
    }
}
