//! Allows destructive actions that would lose nothing of value.
//!
//! The `balanced` profile applies this check to every action. The other profiles apply it only to the actions that
//! `npm run`, `make` or a script file would run, since those routinely delete and regenerate files.
//!
//! [`ProgramCall::fits`] explains patterns such as `"git branch !-r|--remotes"`.

use std::path::{Path, PathBuf};

use super::at_risk::{FilesAtRisk, LossReason};
use super::call::ProgramCall;
use super::facts::{CommandFacts, exists};
use super::finding::Finding;
use super::rules::{self, Level};
use super::{Verdict, user};
use crate::config::{Config, Profile};
use crate::disk::budget::QUICK_BUDGET;
use crate::disk::change::Change;
use crate::preview::{self, Action, MAY_SELECT_FEWER, Prediction};

/// What would be lost if the action behind a finding ran.
enum Loss {
    /// These paths would be lost, as they are on the disk now.
    Paths(Vec<PathBuf>),
    /// Some of the files at or below these paths would be lost.
    Among(Vec<PathBuf>),
    /// The loss is only known once the action runs.
    Unknown,
    /// Something of value is lost, whichever files are involved.
    Certain,
}

/// Revisits each finding that asks about destroying files. If nothing of value would be lost, the finding is changed
/// to allow. Otherwise its message gains a sentence on what would be lost.
pub fn allow_if_nothing_is_lost(
    found: &mut [Finding],
    prediction: &Prediction,
    facts: &CommandFacts<'_>,
    config: &Config,
    session: Option<&str>,
) {
    let is_balanced = config.profile == Profile::Balanced;
    let mut candidates = Vec::new();
    for finding in found {
        let Some(action) = finding.action.map(|index| &prediction.actions[index]) else { continue };
        let may_be_allowed = finding.verdict == Verdict::Ask
            && matches!(finding.level, Some(Level::Destroys | Level::DestroysWidely))
            && !user::names_rule(&config.ask, &finding.reason.rule);
        if may_be_allowed && (is_balanced || action.runner.is_some()) {
            let loss = loss_of(&finding.reason.rule, action, facts);
            candidates.push((finding, action, loss));
        }
    }
    if candidates.is_empty() {
        return;
    }
    let doomed = candidates.iter().flat_map(|(_, _, loss)| match loss {
        Loss::Paths(paths) | Loss::Among(paths) => &paths[..],
        Loss::Unknown | Loss::Certain => &[],
    });
    let at_risk = FilesAtRisk::survey(
        doomed.map(PathBuf::as_path),
        facts.zones,
        config,
        session,
        &prediction.resized_files,
    );
    for (finding, action, loss) in candidates {
        let counts_committed = !is_balanced && finding.reason.rule == "files.delete";
        let least = if counts_committed { LossReason::Committed } else { LossReason::Unchecked };
        let (lost, is_complete) = match loss {
            Loss::Certain => continue,
            Loss::Unknown => (None, false),
            Loss::Among(paths) => (None, !prediction.partial && at_risk.in_words(&paths, least).is_none()),
            Loss::Paths(paths) => {
                (at_risk.in_words(&paths, least), !prediction.partial && lists_all_losses(action))
            }
        };
        match lost {
            Some(lost) => finding.reason.message += &format!(" That loses {lost}."),
            None if is_complete => finding.allow("Nothing of value is lost."),
            // guard lets unknown programs run, and `make` would be one if guard had not read its Makefile. So an action
            // from a recipe or script is asked about only if there is evidence of a loss.
            None if action.runner.is_some() => {
                finding.allow("It is part of the project's own recipe or script.")
            }
            None => finding.reason.message += " guard cannot tell what would be lost.",
        }
    }
}

/// Returns whether the preview has listed every file that the action may destroy. It may have listed too many.
fn lists_all_losses(action: &Action) -> bool {
    action.has_no_input || action.unknown.iter().all(|note| note == MAY_SELECT_FEWER)
}

/// Returns what `action` would lose, given the id of the built-in rule that matched it.
fn loss_of(rule: &str, action: &Action, facts: &CommandFacts<'_>) -> Loss {
    let calls = ProgramCall::chain(action);
    let predicted = |is_wanted: &dyn Fn(&PathBuf) -> bool| {
        Loss::Paths(action.loses.iter().filter(|path| is_wanted(path) && exists(path)).cloned().collect())
    };
    let is_redirect = |path: &PathBuf| action.redirects_to.contains(path);
    match rule {
        "files.repository" => Loss::Certain,
        "files.permissions" => loss_of_mode_change(&calls[0], facts),
        "git.drop" => loss_of_commits(&calls[0]),
        "git.discard" | "git.clean" if action.lists_discards && !follows_stash_pop(action, facts) => {
            predicted(&|_| true)
        }
        "database.local" => loss_of_operands(
            calls.last().and_then(|call| Some((call, vec![call.operands().next()?.arg]))),
            facts,
        ),
        "files.delete" | "files.overwrite" | "files.outside" | "files.redirect" => {
            let is_programs_own = |change: &Change| change.destroys() && !is_redirect(&change.path);
            let is_modelled = action.is_modelled || action.changes.iter().any(is_programs_own);
            if rule != "files.redirect"
                && let Some(searched) = searched_folders(&calls[0], facts)
            {
                return Loss::Among(searched);
            }
            match rule {
                _ if action.has_no_input => predicted(&|_| true),
                // `loses` names files by the paths that they had before the command. For `mv a b; echo > b` it holds
                // `a`, and filtering by the redirect's target `b` would drop that loss. So the filter is used only if
                // every target is in `loses`.
                "files.redirect" if action.redirects_to.iter().all(|path| action.loses.contains(path)) => {
                    predicted(&is_redirect)
                }
                "files.redirect" => predicted(&|_| true),
                _ if action.is_ruled_out || (!is_modelled && rule != "files.outside") => {
                    loss_of_operands(calls.iter().find_map(|call| Some((call, rules::victims(call)?))), facts)
                }
                _ => predicted(&|path| rule == "files.outside" || !is_redirect(path)),
            }
        }
        _ => Loss::Unknown,
    }
}

/// Returns the folders that a search looked in, if the call destroys only the files which that search prints. For
/// `grep -rl old src | xargs sed -i s/old/new/`, it returns `src`.
pub fn searched_folders(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<Vec<PathBuf>> {
    let victims = rules::victims(call)?;
    let [names] = victims[..] else { return None };
    let is_only_output = !names.known
        && (names.text == "{}" || (names.bytes().starts_with(b"$(") && names.bytes().ends_with(b")")));
    let sources = facts.upstream(names.fed_by.clone());
    let ([search], true) = (&sources[..], is_only_output) else { return None };
    let before_folders = if search.fits_any(&[
        "grep|egrep|fgrep -l|--files-with-matches !-R|-e|-f",
        "rg -l|--files-with-matches !-L|-e|-f",
        "git ls-files !-C|--full-name",
    ]) {
        1
    } else if search.fits("git grep -l !-C|-e|-f|--full-name") {
        2
    } else {
        return None;
    };
    let folders: Vec<_> = search.operands().skip(before_folders).map(|word| word.arg).collect();
    let is_same_place = search.action.cwd == call.action.cwd && facts.knows_effects_before(search.action);
    let is_moved_into = facts
        .calls_before(call.action)
        .any(|earlier| earlier.action.changes.iter().any(|change| change.from.is_some()));
    if folders.is_empty()
        || !is_same_place
        || is_moved_into
        || folders.iter().any(|folder| folder.bytes().starts_with(b":"))
    {
        return None;
    }
    match loss_of_operands(Some((search, folders)), facts) {
        Loss::Paths(paths) => Some(paths),
        _ => None,
    }
}

/// Returns the loss of the existing files that `victims` names: a call, and those of its arguments that it destroys.
/// This is the fallback for an action whose changes the preview has not predicted.
fn loss_of_operands(
    victims: Option<(&ProgramCall<'_>, Vec<&preview::Arg>)>,
    facts: &CommandFacts<'_>,
) -> Loss {
    let Some((call, args)) = victims else { return Loss::Unknown };
    let mut paths = Vec::new();
    for arg in args {
        // A quoted glob is not a plain path, because the program may expand it itself.
        let is_plain = arg.known && (arg.is_globbed || !arg.bytes().contains(&b'*'));
        match call.joined(Path::new(&arg.text)) {
            Some(path) if is_plain => paths.push(facts.resolve_parent(&path)),
            _ => return Loss::Unknown,
        }
    }
    paths.retain(|path| exists(path));
    Loss::Paths(paths)
}

/// Returns the loss from a recursive `chmod` or `chown`. Nothing is lost if every change is inside the project or a
/// temp folder.
fn loss_of_mode_change(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Loss {
    let action = call.action;
    let is_inside =
        |path: &Path| facts.zones.project_folder_of(path).is_some() || facts.zones.is_in_temp_folder(path);
    if !action.is_modelled {
        Loss::Unknown
    } else if action.changes.iter().all(|change| is_inside(&change.path)) {
        Loss::Paths(Vec::new())
    } else {
        Loss::Certain
    }
}

/// Returns the loss from a git command that drops commits. `git branch -D` loses nothing if other refs hold all the
/// branch's commits. Any other command, such as `git stash drop`, counts as a certain loss.
fn loss_of_commits(call: &ProgramCall<'_>) -> Loss {
    let names: Vec<_> = call.operands().skip(1).map(|word| word.arg.clone()).collect();
    let is_plain = call.fits("git branch !-r|--remotes|-C|--git-dir") && names.iter().all(|name| name.known);
    match &call.action.cwd {
        Some(cwd) if is_plain && preview::are_held_elsewhere(cwd, &names, QUICK_BUDGET) => {
            Loss::Paths(Vec::new())
        }
        _ => Loss::Certain,
    }
}

/// Returns whether the command pops a git stash before `action`. The preview reads the work tree as it is before the
/// command, so it misses the changes that the stash brings back.
fn follows_stash_pop(action: &Action, facts: &CommandFacts<'_>) -> bool {
    facts.calls_before(action).any(|earlier| earlier.fits("git stash pop|branch"))
}
