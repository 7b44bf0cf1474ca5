//! The variables that a command gets: all but the secrets.

use std::ffi::{OsStr, OsString};

use crate::platform::bytes::OsStrExt;
use crate::text::pattern::Pattern;
use crate::text::secrets;

#[derive(Debug, Default)]
pub struct Environment {
    pub passed: Vec<(OsString, OsString)>,
    withheld: Vec<OsString>,
}

impl Environment {
    /// `pass_env` holds the globs of names that are passed whatever they look like.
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
        self.passed.iter().find(|(passed, _)| passed == name).map(|(_, value)| value.as_os_str())
    }

    /// The withheld variables that `command` names, and so will miss.
    pub fn missed_by(&self, command: &OsStr) -> Vec<&OsStr> {
        let words =
            || command.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"_=".contains(byte));
        let is_named = |name: &&OsStr| words().any(|word| word == name.as_bytes());
        self.withheld.iter().map(OsString::as_os_str).filter(is_named).collect()
    }
}

fn is_secret(name: &[u8], value: &[u8]) -> bool {
    // git fails outright if one of a numbered set is missing. An exported function is code.
    if name.starts_with(b"GIT_CONFIG_") || name.starts_with(b"BASH_FUNC_") {
        return false;
    }
    // Without its proxy or private index, a package manager would quietly turn to the public one.
    let names_a_route = || {
        let name = String::from_utf8_lossy(name).to_ascii_uppercase();
        ["PROXY", "INDEX", "REGISTRY"].iter().any(|word| name.contains(word))
    };
    let is_switch = matches!(value, b"" | b"0" | b"1" | b"true" | b"false");
    (secrets::is_secret_name(name) && !is_switch)
        || secrets::is_secret_value(value)
        || (secrets::has_url_password(value) && !names_a_route())
}
