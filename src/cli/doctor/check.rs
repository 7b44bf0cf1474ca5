//! The result of one of `guard doctor`'s checks.

use crate::error::Error;

/// How a check turned out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// An optional feature is not installed or not available.
    Absent,
    /// guard works, but protects less than it could.
    Warning,
    Broken,
}

/// The result of one check, which is one line of `guard doctor`'s report.
#[derive(Debug, serde::Serialize)]
pub struct Check {
    pub section: &'static str,
    pub name: &'static str,
    pub status: Health,
    pub detail: String,
    /// What the user can do about a warning or a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Check {
    pub fn new(name: &'static str, status: Health, detail: impl Into<String>) -> Self {
        Self { section: "", name, status, detail: detail.into(), hint: None }
    }

    pub fn failed(name: &'static str, status: Health, error: &Error) -> Self {
        Self { hint: error.hint().map(Into::into), ..Self::new(name, status, error.to_string()) }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}
