//! Records which operations a rollback or a redo has undone. A redo undoes a rollback, and so puts the operations which
//! that rollback had undone back in effect.

use super::plan::{NotUndone, Plan};
use super::request::{Request, Selector};
use crate::disk::places::Places;
use crate::error::Result;
use crate::store::{
    Begin, Event, Kind, Operation, OperationId, Remainder, Reverts, SessionId, Store, Target, append_event,
};

/// The most rollbacks and redos that are followed from one operation. It only guards against a cycle in a damaged
/// store.
const LONGEST_CHAIN: usize = 10_000;

/// Returns the opening record of the rollback or redo that carries out `plan`. The record lists what is undone of each
/// operation. `own` is the caller's session, if the caller itself runs under guard.
pub fn begin_of(plan: &Plan, request: &Request, places: &Places, own: Option<SessionId>) -> Begin {
    let way_back = if let Selector::Checkpoint(way_back) = &request.selector { Some(way_back) } else { None };
    let target = |(index, operation): (usize, &Operation)| {
        let start = plan.not_undone.partition_point(|&NotUndone { source: (other, _), .. }| other < index);
        let left = plan.not_undone[start..]
            .iter()
            .take_while(|&&NotUndone { source: (other, _), .. }| other == index);

        let remainder = match way_back {
            _ if plan.unread.contains(&operation.id) => all_remaining(),
            Some(_) if plan.not_undone.iter().any(|it| it.makes_partial) => all_remaining(),
            Some(_) => Remainder::default(),
            None => Remainder::of(
                left.clone().map(|&NotUndone { source: (_, change), .. }| change),
                left.clone().any(|it| it.makes_partial),
            ),
        };
        let is_untouched = way_back.is_none()
            && request.hunks.is_empty()
            && remainder.partly
            && !plan.touched.contains(&index);
        Target { id: operation.id.clone(), remainder, is_untouched }
    };
    let changed = || plan.operations.iter().filter(|operation| operation.summary.total() > 0);
    let lead = changed().next().or(plan.operations.first());
    let reverts = Reverts {
        targets: plan.operations.iter().enumerate().map(target).collect(),
        origins: changed()
            .chain(lead.filter(|it| it.summary.total() == 0))
            .flat_map(Operation::origins)
            .cloned()
            .collect(),
        turn: plan.turn.as_ref().map(|turn| turn.id.clone()),
        is_forced: !plan.conflicts.is_empty(),
        checkpoint: way_back.map(|it| it.title.clone()).or_else(|| Some(lead?.checkpoint()?.to_owned())),
    };
    let command = match way_back {
        Some(way_back) => format!("return to {}", way_back.title).into(),
        None => lead.map(|lead| lead.begin.command.clone()).unwrap_or_default(),
    };
    let kind = if plan.is_redo() { Kind::Redo } else { Kind::Rollback };
    let session = lead.and_then(|lead| lead.begin.session.clone()).filter(|_| way_back.is_none()).or(own);
    Begin { session, reverts: Some(Box::new(reverts)), ..Begin::new(kind, command, places) }
}

/// Returns a [`Remainder`] that lists every change of an operation as possibly still in effect.
fn all_remaining() -> Remainder {
    Remainder { left: vec![(0, u32::MAX)], partly: true }
}

/// Marks the operations that the finished rollback `id` took back, its targets, as undone, and returns them. If a step
/// failed, it is not known which changes were taken back, so the targets count as partly undone. Calling this twice
/// does no harm.
pub fn mark_targets(
    store: &Store,
    id: &OperationId,
    begin: &Begin,
    all_succeeded: bool,
) -> Result<Vec<Operation>> {
    let mut marked = Vec::new();
    for target in
        begin.reverts.iter().flat_map(|reverts| &reverts.targets).filter(|target| !target.is_untouched)
    {
        let Some(operation) = store.head_of(&target.id).ok().flatten() else { continue };
        let remainder = if all_succeeded { target.remainder.clone() } else { all_remaining() };
        append_event(store, &operation.id, &Event::Reverted(id.clone(), remainder))?;
        update_chain(store, &operation)?;
        marked.push(operation);
    }
    Ok(marked)
}

/// Records the effects of undoing a rollback or redo. The operations that it had undone are back in effect. If those
/// are rollbacks, the operations that they had undone are undone again, and so on.
fn update_chain(store: &Store, undone: &Operation) -> Result<()> {
    let mut pending = vec![(undone.clone(), false)];
    for _ in 0..LONGEST_CHAIN {
        let Some((reversal, is_in_effect)) = pending.pop() else { break };
        for Target { id, remainder, .. } in reversal.targets().iter().filter(|target| !target.is_untouched) {
            let Some(target) = store.head_of(id).ok().flatten() else { continue };
            let by = reversal.id.clone();
            append_event(
                store,
                id,
                &if is_in_effect { Event::Reverted(by, remainder.clone()) } else { Event::Reinstated(by) },
            )?;
            pending.extend(target.begin.reverts.is_some().then_some((target, !is_in_effect)));
        }
    }
    Ok(())
}
