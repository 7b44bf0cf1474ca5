//! Asks about changes that the current capture mode would not save, so that no verdict promises an undo that would
//! fail.

use std::path::Path;

use super::balanced::searched_folders;
use super::call::ProgramCall;
use super::facts::CommandFacts;
use super::finding::Finding;
use super::rules::Level;
use super::{Risk, Verdict, lists};
use crate::disk::value::ValueClassifier;
use crate::preview::{Action, Arg};
use crate::store::snapshots;

/// The rule id of a question about changes that static capture would not save.
pub const STATIC_CAPTURE: &str = "capture.static";
/// The rule id of a question about changes that a snapshot would not save.
pub const SNAPSHOT_CAPTURE: &str = "capture.snapshot";

fn question(rule: &str, message: String) -> Finding {
    Finding::new(Verdict::Ask, Risk::Medium, rule, message, false)
}

/// Asks about a call whose changes the preview cannot list, since static capture saves only what is predicted.
pub fn beyond_prediction(call: &ProgramCall<'_>, subject: &str) -> Option<Finding> {
    let action = call.action;
    let is_predicted = action.unknown.is_empty() && (action.is_modelled || lists::is_read_only(call));
    // An action inside a recipe needs no question of its own, because the `make` or `npm run` that runs it gets one.
    if is_predicted || action.remote.is_some() || action.runner.is_some() {
        return None;
    }
    let says = "may change files that guard cannot predict, and static capture saves only what it predicts";
    Some(question(STATIC_CAPTURE, format!("{subject} {says}.")))
}

/// Asks about a command whose preview ran out of time, since static capture saves only the files that were listed.
pub fn beyond_listing() -> Finding {
    let message =
        "It reaches more files than guard could list, and static capture saves only what is listed.";
    question(STATIC_CAPTURE, message.into())
}

fn destroys(found: &[Finding]) -> bool {
    found.iter().any(|finding| matches!(finding.level, Some(Level::Destroys | Level::DestroysWidely)))
}

/// Asks about an action that destroys files which a snapshot leaves out for their size. If they are all build
/// output, which can be made again, the finding allows the action and only notes the loss.
pub fn left_out_of_snapshot(
    action: &Action,
    found: &[Finding],
    facts: &CommandFacts<'_>,
    subject: &str,
) -> Option<Finding> {
    if !destroys(found) {
        return None;
    }
    let places = &facts.zones.places;
    let classifier = ValueClassifier::new(&places.workspace, &places.home);
    let unsaved = action.loses.iter().filter_map(|path| {
        let why = snapshots::left_out(places, path)?;
        Some((classifier.value(path, path.is_dir()).is_work(), why))
    });
    let (is_work, why) = unsaved.max_by_key(|(is_work, _)| *is_work)?;
    let verdict = if is_work { Verdict::Ask } else { Verdict::Allow };
    let message = format!("{subject} destroys what a snapshot does not hold: {why}.");
    Some(Finding { verdict, ..question(SNAPSHOT_CAPTURE, message) })
}

/// Asks about a destructive action whose changes were not predicted, unless it is sure to stay in the workspace,
/// which is all that a snapshot holds. `found` holds the rules' findings for the action.
pub fn beyond_workspace(
    action: &Action,
    found: &[Finding],
    facts: &CommandFacts<'_>,
    subject: &str,
) -> Option<Finding> {
    let is_predicted = action.has_no_input || (action.is_modelled && action.unknown.is_empty());
    if !destroys(found) || is_predicted || action.runner.is_some() {
        return None;
    }
    let workspace = &facts.zones.places.workspace;
    let stays_inside = |arg: &Arg| {
        // For a word with an unknown part, only the known start is checked, since whatever `build/$name` turns out
        // to be lies below `build`.
        let written = arg.lossy();
        let known_part =
            if arg.known { &written } else { written.split(['$', '`', '{']).next().unwrap_or_default() };
        let is_anchored = arg.known || (known_part.contains('/') && !written.contains(".."));
        let path = action.cwd.as_ref().map(|cwd| facts.resolve(&cwd.join(Path::new(known_part))));
        let is_saved =
            |path: &Path| path.starts_with(workspace) || action.loses.iter().any(|lost| lost == path);
        is_anchored && path.is_some_and(|path| is_saved(&path))
    };
    // A known word counts as a path only if a file of that name exists, since it may be a sed script or a commit
    // message.
    let may_be_path =
        |arg: &&Arg| !arg.known || action.cwd.as_ref().is_none_or(|cwd| cwd.join(&arg.text).exists());
    let is_opaque_redirect_only =
        action.unknown.is_empty() && found.iter().all(|it| it.reason.rule == "files.redirect");
    let starts_inside = action.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(workspace));
    let generates_commands = found.iter().any(|finding| finding.reason.rule == "code.generated");
    let stays = starts_inside
        && !generates_commands
        && action.argv.iter().skip(1).filter(may_be_path).all(stays_inside);
    let is_found_inside = || {
        searched_folders(&ProgramCall::of(action), facts)
            .is_some_and(|folders| folders.iter().all(|it| it.starts_with(workspace)))
    };
    if stays || is_opaque_redirect_only || is_found_inside() {
        return None;
    }
    let says = "may destroy files outside the workspace that guard cannot predict, and a snapshot does not hold those";
    Some(question(SNAPSHOT_CAPTURE, format!("{subject} {says}.")))
}
