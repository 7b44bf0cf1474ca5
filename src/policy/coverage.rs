//! Asks about changes that guard would not save, so that no verdict promises an undo that would fail.
//!
//! Static capture saves only the files that the preview lists. Snapshot capture saves those and the whole workspace,
//! except for what is too big.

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

/// Returns a finding that asks the user, if the preview cannot list the changes of `call`. Static capture would not
/// save them.
pub fn beyond_prediction(call: &ProgramCall<'_>, subject: &str) -> Option<Finding> {
    let action = call.action;
    let is_predicted = action.unknown.is_empty() && (action.is_modelled || lists::is_read_only(call));
    // An action from a Makefile or a script needs no question of its own, because the user is already asked about the
    // `make` or `npm run` that runs it.
    if is_predicted || action.remote.is_some() || action.runner.is_some() {
        return None;
    }
    let says = "may change files that guard cannot predict, and static capture saves only what it predicts";
    Some(question(STATIC_CAPTURE, format!("{subject} {says}.")))
}

/// Returns a finding that asks the user about a command whose preview ran out of time. Static capture would not save
/// the files that were not listed.
pub fn beyond_listing() -> Finding {
    let message =
        "It changes more files than guard could list, and static capture saves only what is listed.";
    question(STATIC_CAPTURE, message.into())
}

fn destroys(found: &[Finding]) -> bool {
    found.iter().any(|finding| matches!(finding.level, Some(Level::Destroys | Level::DestroysWidely)))
}

/// Returns a finding that asks the user, if the action destroys files that are too big for a snapshot. If they are all
/// build output, which can be made again, the finding allows the action and only notes the loss.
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
    let message = format!("{subject} destroys files that a snapshot does not save: {why}.");
    Some(Finding { verdict, ..question(SNAPSHOT_CAPTURE, message) })
}

/// Returns a finding that asks the user, if the action destroys files that were not predicted and may lie outside the
/// workspace. A snapshot would not hold them. `found` holds the built-in rules' findings for the action.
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
