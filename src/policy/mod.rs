//! Decides whether a command may run: allow, ask or deny.
//!
//! [`judge()`] gives the verdict before a command runs. It works from the preview, which predicts the command's
//! *actions*: each program that it would start, with the expanded arguments. [`Tripwires`] catch what the prediction
//! missed while the command runs. The built-in rules are in [`rules`]. They match commands with patterns such as
//! `"git push -f|--force !-n"`, which `ProgramCall::fits` in `call.rs` explains.

mod always;
mod at_risk;
mod balanced;
pub mod caches;
mod call;
mod context;
mod coverage;
pub mod databases;
pub mod effects;
mod evaluate;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "parts serve only the supervisor"))]
mod exec_tripwire;
mod facts;
mod finding;
mod judge;
mod lists;
mod requests;
pub mod rules;
mod session_files;
mod statements;
#[cfg(test)]
mod tests;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "parts serve only the supervisor"))]
mod tripwire;
mod user;
mod windows_zones;
mod zones;

pub use always::{SHORT_ID, always_allow};
pub use context::{Context, Coverage};
#[cfg_attr(not(target_os = "linux"), allow(unused_imports, reason = "only the supervisor uses it"))]
pub use exec_tripwire::ExecVerdict;
pub use judge::{judge, judge_changes};
#[cfg(target_os = "linux")]
pub use tripwire::Announced;
pub use tripwire::Tripwires;
pub use user::unmatchable_rules;
pub use zones::Zones;

/// What guard does with a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The command runs.
    Allow,
    /// The command runs once a person approves.
    Ask,
    /// The command does not run.
    Deny,
}

impl Verdict {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

/// How much harm a command could do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    /// Nothing is destroyed.
    Low,
    /// Something is destroyed or disturbed.
    Medium,
    /// The damage would be widespread, or no rollback could undo it.
    High,
}

impl Risk {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

/// Why a verdict was given.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Reason {
    /// The id of the rule that matched.
    pub rule: String,
    /// What the command would do, in a sentence.
    pub message: String,
    /// A safer way to reach the same goal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub safer: Option<String>,
    /// Whether `guard rollback` could undo the effect.
    pub undoable: bool,
}

impl Reason {
    /// Returns the risk of the built-in rule that gave this reason, or medium if there is no such rule. It is for a
    /// prompt that has only a reason, and no whole [`Decision`].
    pub(crate) fn risk(&self) -> Risk {
        rules::all().find(|rule| rule.id == self.rule).map_or(Risk::Medium, |rule| rule.level.risk())
    }
}

/// The policy's answer for a whole command.
///
/// The verdict is the strictest that any rule gave to any of the command's actions. Only the reasons for that
/// verdict are kept.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    /// Allow, ask or deny.
    pub verdict: Verdict,
    /// A high risk makes the user type CONFIRM instead of "y".
    pub risk: Risk,
    /// The reasons for the verdict, with the most serious first.
    pub reasons: Vec<Reason>,
}
