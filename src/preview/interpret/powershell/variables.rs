//! PowerShell's variables, functions and aliases.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{PowerShell, Value};
use crate::preview::Arg;
use crate::preview::interpret::windows::{child_path, named_as, path_arg};
use crate::text::matching::one_of;

/// The variables that cannot be assigned to. An assignment fails, and the variable keeps its value.
const READ_ONLY: &str = "home true false null pid host pshome psversiontable error executioncontext shellid";
/// The variables that PowerShell sets to values that only it knows, as it does those that start with `ps`.
const AUTOMATIC: &str = "? $ ^ lastexitcode pid host error matches myinvocation executioncontext shellid this foreach switch \
    iswindows islinux ismacos iscoreclr stacktrace outputencoding";
/// A variable that is assigned in the script's scope is also stored under this prefix, so that it outlives a
/// function.
const OUTER: &str = "script:";

/// The variables by their names in lower case. Functions and aliases are among them, as `function:NAME` and
/// `alias:NAME`, as they are in PowerShell.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Variables(Rc<BTreeMap<String, Value>>);

impl Variables {
    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub(super) fn set(&mut self, name: &str, value: Value) {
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
    pub(super) fn leave_scope(&mut self, outer: Self) {
        let inner = std::mem::replace(self, outer);
        for (scoped, value) in inner.0.iter().filter(|(name, _)| name.starts_with(OUTER)) {
            if self.get(scoped) != Some(value) {
                self.set(&scoped[OUTER.len()..], value.clone());
                self.set(scoped, value.clone());
            }
        }
    }
}

/// The name without its scope, and whether that scope outlives a function.
fn without_scope(name: &str) -> (&str, bool) {
    match name.split_once(':') {
        Some(("script" | "global", name)) => (name, true),
        Some(("local" | "private" | "using" | "variable", name)) => (name, false),
        _ if name == "psitem" => ("_", false),
        _ => (name, false),
    }
}

impl PowerShell<'_> {
    pub(super) fn variables(&mut self) -> &mut Variables {
        &mut self.host.shell.powershell
    }

    pub(super) fn home(&self) -> Arg {
        self.host.shell.get("~").unwrap_or_else(|| Arg::unknown("$HOME"))
    }

    pub(super) fn variable(&mut self, name: &str) -> Value {
        if let Some(name) = name.strip_prefix("env:") {
            return self.host.windows_variable(name).map_or_else(|| Value::Unset(name.into()), Value::from);
        }
        let (name, _) = without_scope(name);
        match self.variables().get(name) {
            Some(Value::Null) => return Value::Unset(name.into()),
            Some(Value::Text(text)) if text.text.is_empty() => {
                return named_as(Arg::clone(text), name).into();
            }
            Some(value) => return value.clone(),
            None => {}
        }
        let script = self.host.context.script.clone();
        match name {
            "true" | "false" => Value::Bool(name == "true"),
            "null" => Value::Null,
            "home" => self.home().into(),
            "pwd" => self.host.shell.logical_folder().into(),
            "profile" => child_path(&self.home(), &Arg::new(self.profile_in_home())).into(),
            "psscriptroot" | "pscommandpath" => {
                let path = script
                    .as_deref()
                    .and_then(|path| if name == "psscriptroot" { path.parent() } else { Some(path) });
                path.map_or_else(|| Value::Unset(name.into()), |path| path_arg(path).into())
            }
            _ if self.host.shell.open_ended
                || one_of(name, AUTOMATIC)
                || name.starts_with("ps")
                || name.contains(':') =>
            {
                Value::unknown(format!("${name}"))
            }
            _ => Value::Unset(name.into()),
        }
    }

    fn profile_in_home(&self) -> &'static str {
        if self.host.is_on_windows() {
            "Documents/PowerShell/Microsoft.PowerShell_profile.ps1"
        } else {
            ".config/powershell/Microsoft.PowerShell_profile.ps1"
        }
    }

    pub(super) fn set_variable(&mut self, name: &str, value: Value) {
        if let Some(name) = name.strip_prefix("env:") {
            return self.host.set_windows_variable(name, Some(value.to_arg()));
        }
        let (name, is_outer) = without_scope(name);
        // A secret that a script spells out stays out of the preview.
        let is_secret =
            self.host.context.script.is_some() && crate::text::secrets::is_secret_name(name.as_bytes());
        let value = if is_secret && matches!(value, Value::Text(_)) {
            Value::unknown(format!("${name}"))
        } else {
            value
        };
        if is_outer {
            self.variables().set(&format!("{OUTER}{name}"), value.clone());
        }
        if !one_of(name, READ_ONLY) {
            self.variables().set(name, value);
        }
    }
}
