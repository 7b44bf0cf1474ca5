//! Filters the secrets out of the environment variables that a command gets.

use std::ffi::{OsStr, OsString};

use crate::platform::bytes::OsStrExt;
use crate::text::pattern::Pattern;
use crate::text::secrets;

/// guard's environment, split into the variables that a command gets and the names of those that are withheld because
/// they look like secrets.
#[derive(Debug, Default)]
pub struct Environment {
    pub passed: Vec<(OsString, OsString)>,
    withheld: Vec<OsString>,
}

impl Environment {
    /// Withholds the variables that look like secrets, except those whose names match a glob in `pass_env`.
    pub fn filter(variables: impl Iterator<Item = (OsString, OsString)>, pass_env: &[String]) -> Self {
        let is_listed = |name: &OsStr| {
            let mut patterns = pass_env.iter().map(|pattern| Pattern::plain(pattern.as_bytes(), false));
            patterns.any(|pattern| pattern.matches(name.as_bytes()) == Some(true))
        };
        let mut environment = Self::default();
        for (name, value) in variables {
            if is_secret(name.as_bytes(), value.as_bytes()) && !is_listed(&name) {
                environment.withheld.push(name);
            } else {
                environment.passed.push((name, value));
            }
        }
        environment
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        // Windows ignores the case of a variable's name, and usually spells PATH as `Path`.
        let is_named =
            |passed: &OsStr| passed == name || (cfg!(windows) && passed.eq_ignore_ascii_case(name));
        self.passed.iter().find(|(passed, _)| is_named(passed)).map(|(_, value)| value.as_os_str())
    }

    /// Returns the withheld variables that `command` mentions, so that guard can warn that they will be unset.
    pub fn withheld_variables_in(&self, command: &OsStr) -> Vec<&OsStr> {
        let words =
            || command.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"_=".contains(byte));
        let is_named = |name: &&OsStr| words().any(|word| word == name.as_bytes());
        self.withheld.iter().map(OsString::as_os_str).filter(is_named).collect()
    }
}

fn is_secret(name: &[u8], value: &[u8]) -> bool {
    // git fails if one of its numbered `GIT_CONFIG_` variables is missing. `BASH_FUNC_` variables hold exported
    // functions, not secrets.
    if name.starts_with(b"GIT_CONFIG_") || name.starts_with(b"BASH_FUNC_") {
        return false;
    }
    // A URL with a password is passed on if it is for a proxy or a package index. If the variable were withheld, a
    // package manager would silently use the public registry.
    let is_proxy_or_index = || {
        let name = String::from_utf8_lossy(name).to_ascii_uppercase();
        ["PROXY", "INDEX", "REGISTRY"].iter().any(|word| name.contains(word))
    };
    let is_switch = matches!(value, b"" | b"0" | b"1" | b"true" | b"false");
    (secrets::is_secret_name(name) && !is_switch)
        || secrets::is_secret_value(value)
        || (secrets::has_url_password(value) && !is_proxy_or_index())
}
