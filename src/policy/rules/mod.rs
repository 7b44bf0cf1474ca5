//! The built-in rules, as static data. Each file holds one family of rules.
//!
//! Most rules match with patterns such as `"git push -f|--force !-n"`, which [`ProgramCall::fits`] explains. Each
//! rule also has examples and near misses, which the tests check.

mod catastrophes;
mod cloud;
mod code;
mod data;
mod devices;
mod files;
mod git;
mod leaks;
mod mounts;
mod overwrites;
mod own;
mod processes;
mod schema;
mod secret_flow;
mod secrets;
mod system;
mod windows;

pub(super) use code::inline_code;
pub(super) use files::victims;
pub(super) use schema::settings_in_env_file;

use super::call::ProgramCall;
use super::facts::CommandFacts;
use super::{Reason, Risk, Verdict};
use crate::config::Profile;

/// The id of the check that stops a running command from destroying files outside the workspace. Users can put it in
/// their `allow`, `ask` and `deny` lists as `rule:tripwire.outside`, like the id of a built-in rule.
pub const OUTSIDE: &str = "tripwire.outside";

/// How serious the effect that a rule matches is. Each profile derives its verdict from the level.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Files are destroyed, and a rollback brings them back.
    Destroys,
    /// Files are destroyed outside the workspace, or the whole workspace or its git history is. A rollback brings
    /// them back.
    DestroysWidely,
    /// A protected file such as `~/.bashrc` changes, or an empty variable aims the command at the wrong path. A
    /// rollback brings the files back, but the change may have done harm by then.
    Sensitive,
    /// No rollback can undo the effect, as with stopping a service.
    Lasting,
    /// No rollback can undo the effect, and data may be lost for good, as with dropping a table.
    Grave,
    /// The command is denied in every profile.
    Catastrophe,
}

impl Level {
    /// Returns the profile's verdict for this level. The user's lists and the `balanced` profile may still change
    /// it.
    pub fn verdict(self, profile: Profile) -> Verdict {
        match self {
            Self::Catastrophe => Verdict::Deny,
            Self::Destroys | Self::DestroysWidely if profile == Profile::Auto => Verdict::Allow,
            _ => Verdict::Ask,
        }
    }

    pub fn risk(self) -> Risk {
        match self {
            Self::Destroys | Self::Lasting => Risk::Medium,
            Self::DestroysWidely | Self::Sensitive | Self::Grave | Self::Catastrophe => Risk::High,
        }
    }

    pub fn is_undoable(self) -> bool {
        self <= Self::Sensitive
    }
}

/// A function that tests a call for a rule. It returns `None` if the rule does not match. On a match it returns the
/// detail for the message, such as a path, or an empty string.
type Check = fn(&ProgramCall<'_>, &CommandFacts<'_>) -> Option<String>;

/// How a rule recognises a call: by patterns of words, by a function, or by both.
enum Matcher {
    /// Matches any of the patterns, unless the call is a dry run or only prints help.
    Patterns(&'static [&'static str]),
    /// Matches any of the patterns, unless the function finds the call harmless after all.
    PatternsUnless(&'static [&'static str], fn(&ProgramCall<'_>, &CommandFacts<'_>) -> bool),
    /// Matches any of the patterns, whatever the case of the call. The patterns are in lower case.
    WindowsPatterns(&'static [&'static str]),
    /// Matches if the function returns `Some`. The function must rule out dry runs by itself.
    Code(Check),
}

/// Returns a matcher for any of these patterns. [`ProgramCall::fits`] describes their form.
const fn patterns(list: &'static [&'static str]) -> Matcher {
    Matcher::Patterns(list)
}

/// One built-in rule: what it matches, how serious that is, and what to tell the user.
///
/// The tests check that each rule matches all its `examples` and none of its `near_misses`.
pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    matcher: Matcher,
    /// What the command does, worded to follow the quoted command in a message, as in "deletes files".
    pub does: &'static str,
    /// A safer way to reach the same goal, which is shown as a hint.
    pub safer: Option<&'static str>,
    /// Commands that this rule must match.
    pub examples: &'static [&'static str],
    /// Commands that resemble the examples, and that this rule must not match.
    pub near_misses: &'static [&'static str],
}

impl Rule {
    /// Returns the detail for the message if the rule matches the call, and `None` if it does not.
    pub(super) fn check(&self, call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
        let fits = |patterns| call.fits_any(patterns) && !call.is_dry_run();
        match self.matcher {
            Matcher::Patterns(patterns) => when(fits(patterns)),
            Matcher::PatternsUnless(patterns, is_harmless) => {
                when(fits(patterns) && !is_harmless(call, facts))
            }
            Matcher::WindowsPatterns(patterns) => when(call.fits_any_in_lower_case(patterns)),
            Matcher::Code(check) => check(call, facts),
        }
    }

    /// Builds the message "SUBJECT DOES: DETAIL.", where `subject` is the quoted command.
    pub(super) fn reason(&self, subject: &str, detail: &str) -> Reason {
        let message =
            format!("{subject} {}{}{detail}.", self.does, if detail.is_empty() { "" } else { ": " });
        Reason {
            rule: self.id.into(),
            message,
            safer: self.safer.map(Into::into),
            undoable: self.level.is_undoable(),
        }
    }
}

/// Returns every built-in rule.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    let families = [
        catastrophes::RULES,
        own::RULES,
        code::RULES,
        secrets::RULES,
        leaks::RULES,
        git::RULES,
        cloud::RULES,
        mounts::RULES,
        overwrites::RULES,
        devices::RULES,
        data::RULES,
        schema::RULES,
        processes::RULES,
        system::RULES,
        windows::RULES,
        files::RULES,
    ];
    families.into_iter().flatten()
}

/// Returns a match with no detail for the message if `matches` is true, and otherwise no match.
fn when(matches: bool) -> Option<String> {
    matches.then(String::new)
}
