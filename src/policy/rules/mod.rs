//! The built-in rules: static data, each with examples and near misses that the tests check.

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

use super::call::Call;
use super::scene::Scene;
use super::{Reason, Risk, Verdict};
use crate::config::Profile;

/// The id of the tripwire for changes outside the workspace. Users can list it as they list a rule.
pub const OUTSIDE: &str = "tripwire.outside";

/// What is at stake, from which each profile derives its verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Files are destroyed, and a rollback brings them back.
    Destroys,
    /// As `Destroys`, on a scale or in a place that deserves a second look.
    DestroysWidely,
    /// A rollback brings the files back, but they may have done harm by then.
    Sensitive,
    /// No rollback reaches it.
    Lasting,
    /// No rollback reaches it, and data may be lost for good.
    Grave,
    /// Always denied.
    Catastrophe,
}

impl Level {
    /// Before the user's own lists, and what `balanced` finds to be at stake, have their say.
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

/// Gives what to name in the message, such as a path, or an empty string.
type Check = fn(&Call<'_>, &Scene<'_>) -> Option<String>;

enum Matcher {
    Patterns(&'static [&'static str]),
    /// Any of the patterns, unless the function finds the call harmless after all.
    PatternsUnless(&'static [&'static str], fn(&Call<'_>, &Scene<'_>) -> bool),
    /// Any of the patterns, which are in lower case, whatever the case of the call.
    WindowsPatterns(&'static [&'static str]),
    Code(Check),
}

/// Any of these: see [`Call::fits`].
const fn patterns(list: &'static [&'static str]) -> Matcher {
    Matcher::Patterns(list)
}

pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    matcher: Matcher,
    /// Completes a sentence that starts with the command.
    pub does: &'static str,
    pub safer: Option<&'static str>,
    pub examples: &'static [&'static str],
    /// Commands that look alike, and that this rule leaves alone.
    pub near_misses: &'static [&'static str],
}

impl Rule {
    /// What to name in the message, if the rule matches.
    pub(super) fn check(&self, call: &Call<'_>, scene: &Scene<'_>) -> Option<String> {
        let fits = |patterns| call.fits_any(patterns) && !call.is_rehearsal();
        match self.matcher {
            Matcher::Patterns(patterns) => when(fits(patterns)),
            Matcher::PatternsUnless(patterns, is_harmless) => {
                when(fits(patterns) && !is_harmless(call, scene))
            }
            Matcher::WindowsPatterns(patterns) => when(call.fits_any_in_lower_case(patterns)),
            Matcher::Code(check) => check(call, scene),
        }
    }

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

/// For a check that has nothing to name.
fn when(matches: bool) -> Option<String> {
    matches.then(String::new)
}
