//! Reads and assigns PowerShell's variables.

use crate::preview::Arg;
use crate::preview::interpret::powershell_state::SCRIPT_SCOPE;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::windows::{child_path, from_variable, path_arg};
use crate::preview::interpret::windows_lookup;
use crate::text::matching::one_of;

/// The variables that cannot be assigned to. An assignment fails, and the variable keeps its value.
const READ_ONLY: &str = "home true false null pid host pshome psversiontable error executioncontext shellid";

/// The variables that PowerShell sets itself, to values that the preview cannot predict. Names that start with `ps` are
/// treated the same way.
const AUTOMATIC: &str = "? $ ^ lastexitcode pid host error matches myinvocation executioncontext shellid this foreach switch \
    iswindows islinux ismacos iscoreclr stacktrace outputencoding";

/// Removes a scope such as `script:` from a variable's name. Also returns whether that scope outlives the current
/// function.
fn without_scope(name: &str) -> (&str, bool) {
    match name.split_once(':') {
        Some(("script" | "global", name)) => (name, true),
        Some(("local" | "private" | "using" | "variable", name)) => (name, false),
        _ if name == "psitem" => ("_", false),
        _ => (name, false),
    }
}

pub fn home(shell: &Shell) -> Arg {
    shell.get("~").unwrap_or_else(|| Arg::unknown("$HOME"))
}

/// Returns the value of the variable `name`, which may start with a scope or with `env:`.
pub fn get(process: &mut Process<'_>, name: &str) -> Value {
    if let Some(name) = name.strip_prefix("env:") {
        return windows_lookup::variable(process, name)
            .map_or_else(|| Value::Unset(name.into()), Value::from);
    }
    let (name, _) = without_scope(name);
    match process.shell.powershell.get(name) {
        Some(Value::Null) => return Value::Unset(name.into()),
        Some(Value::Text(text)) if text.text.is_empty() => {
            return from_variable(Arg::clone(text), name).into();
        }
        Some(value) => return value.clone(),
        None => {}
    }
    let script = process.context.script.clone();
    match name {
        "true" | "false" => Value::Bool(name == "true"),
        "null" => Value::Null,
        "home" => home(process.shell).into(),
        "pwd" => process.shell.logical_folder().into(),
        "profile" => child_path(&home(process.shell), &Arg::new(profile_in_home(process))).into(),
        "psscriptroot" | "pscommandpath" => {
            let path = script
                .as_deref()
                .and_then(|path| if name == "psscriptroot" { path.parent() } else { Some(path) });
            path.map_or_else(|| Value::Unset(name.into()), |path| path_arg(path).into())
        }
        _ if process.shell.has_unlisted_variables
            || one_of(name, AUTOMATIC)
            || name.starts_with("ps")
            || name.contains(':') =>
        {
            Value::unknown(format!("${name}"))
        }
        _ => Value::Unset(name.into()),
    }
}

/// Returns the path of `$PROFILE`, relative to the home folder.
fn profile_in_home(process: &Process<'_>) -> &'static str {
    if process.context.is_on_windows() {
        "Documents/PowerShell/Microsoft.PowerShell_profile.ps1"
    } else {
        ".config/powershell/Microsoft.PowerShell_profile.ps1"
    }
}

pub fn set(process: &mut Process<'_>, name: &str, value: Value) {
    if let Some(name) = name.strip_prefix("env:") {
        return windows_lookup::set_variable(process.shell, name, Some(value.to_arg()));
    }
    let (name, is_outer) = without_scope(name);
    // If a script file assigns a secret, the value is made unknown, so that it does not appear in the preview.
    let is_secret = process.context.script.is_some() && crate::text::secrets::is_secret_name(name.as_bytes());
    let value =
        if is_secret && matches!(value, Value::Text(_)) { Value::unknown(format!("${name}")) } else { value };
    if is_outer {
        process.shell.powershell.set(&format!("{SCRIPT_SCOPE}{name}"), value.clone());
    }
    if !one_of(name, READ_ONLY) {
        process.shell.powershell.set(name, value);
    }
}
