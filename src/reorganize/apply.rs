//! Carries out a checked plan as one operation in the history. If a step fails, the earlier steps are undone.

use std::sync::atomic::{AtomicBool, Ordering};

use super::check::CheckedPlan;
use crate::config::Config;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result, describe};
use crate::platform::exit::Exit;
use crate::store::{self, Begin, Editor, OperationId, SessionId, Store, Summary};
use crate::undo;

/// How an attempt to apply a plan ended.
#[derive(Debug)]
pub enum Outcome {
    /// The whole plan was applied. `id` is `None` if the plan had nothing to change, since no operation is then
    /// recorded.
    Applied { id: Option<OperationId>, summary: Summary },
    /// The plan stopped midway, and its changes so far were undone.
    Undone { id: OperationId, why: String, interrupted: bool },
}

/// Applies the plan. `session` is the agent's session, if there is one. `progress` is called with the number of edits
/// done and their total. An error means that the plan could not be started, or that it failed and could not be undone.
pub fn apply(
    plan: &CheckedPlan,
    session: Option<SessionId>,
    config: &Config,
    cancel: &AtomicBool,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Outcome> {
    if plan.edits.is_empty() {
        return Ok(Outcome::Applied { id: None, summary: Summary::default() });
    }
    let store = Store::open(config)?;
    let begin = Begin { session, ..Begin::new(store::Kind::Apply, plan.title(), &config.places) };
    let mut editor = Editor::begin(&store, begin)?;
    let id = editor.id().clone();
    let Err(why) = perform_edits(plan, &mut editor, &config.places, cancel, progress) else {
        return editor.finish(0).map(|summary| Outcome::Applied { id: Some(id), summary });
    };
    // The undo goes ahead even if the end of the operation cannot be recorded, as on a full disk, since each change was
    // recorded as it was made.
    let finished = editor.finish(Exit::Failure.code());
    if !finished.is_ok_and(|summary| summary == Summary::default()) {
        undo::undo(&store, config, &id, progress).map_err(|error| {
            Error::of(ErrorKind::Io, format!("{why}, and the earlier steps could not be undone: {error}"))
                .with_hint(format!(
                    "`guard show {id}` lists what was done; `guard rollback {id}` tries again"
                ))
        })?;
    }
    Ok(Outcome::Undone { id, why, interrupted: cancel.load(Ordering::Relaxed) })
}

/// Makes the plan's edits in order. The error says at which step they stopped, and why.
fn perform_edits(
    plan: &CheckedPlan,
    editor: &mut Editor,
    places: &Places,
    cancel: &AtomicBool,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<(), String> {
    for (done, (step, edit)) in (1..).zip(&plan.edits) {
        let result = edit.perform(editor, cancel);
        if cancel.load(Ordering::Relaxed) {
            return Err(format!("interrupted at step {step}"));
        }
        result.map_err(|error| {
            format!("step {step} failed: cannot {}: {}", edit.description(places), describe(&error))
        })?;
        progress(done, plan.edits.len() as u64);
    }
    Ok(())
}
