//! Records on each operation whether it still stands, which means that it is not undone. A redo undoes a rollback, and
//! so makes that rollback's targets stand again.

use super::plan::Plan;
use super::request::{Request, Selector};
use crate::disk::places::Places;
use crate::error::Result;
use crate::store::{
    Begin, Event, Kind, Operation, OperationId, Remainder, Reverts, SessionId, Store, Target, append_event,
};

/// Only a damaged store has a chain of rollbacks and redos that never ends.
const LONGEST_CHAIN: usize = 10_000;

/// Describes the rollback or redo that carries out `plan`. `own` is the session of a guarded caller.
pub fn begin_of(plan: &Plan, request: &Request, places: &Places, own: Option<SessionId>) -> Begin {
    let way_back = if let Selector::Checkpoint(way_back) = &request.selector { Some(way_back) } else { None };
    let target = |(list, operation): (usize, &Operation)| {
        let start = plan.left.partition_point(|((other, _), _)| *other < list);
        let left = plan.left[start..].iter().take_while(|((other, _), _)| *other == list);
        let remainder = match way_back {
            _ if plan.unread.contains(&operation.id) => everything(),
            Some(_) if plan.left.iter().any(|(_, matters)| *matters) => everything(),
            Some(_) => Remainder::default(),
            None => Remainder::of(
                left.clone().map(|((_, change), _)| *change),
                left.clone().any(|(_, matters)| *matters),
            ),
        };
        let is_untouched = way_back.is_none()
            && request.hunks.is_empty()
            && remainder.partly
            && !plan.touched.contains(&list);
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

fn everything() -> Remainder {
    Remainder { left: vec![(0, u32::MAX)], partly: true }
}

/// Marks the targets of a finished rollback as undone, and returns them. Unless the rollback `is_whole`, nobody knows
/// which changes it took back, so the targets count as partly undone. Calling this twice does no harm.
pub fn mark_targets(
    store: &Store,
    id: &OperationId,
    begin: &Begin,
    is_whole: bool,
) -> Result<Vec<Operation>> {
    let mut marked = Vec::new();
    for target in
        begin.reverts.iter().flat_map(|reverts| &reverts.targets).filter(|target| !target.is_untouched)
    {
        let Some(operation) = store.head_of(&target.id).ok().flatten() else { continue };
        let remainder = if is_whole { target.remainder.clone() } else { everything() };
        append_event(store, &operation.id, &Event::Reverted(id.clone(), remainder))?;
        pass_on(store, &operation)?;
        marked.push(operation);
    }
    Ok(marked)
}

/// Updates the chain of targets below an operation that has just been undone. Its own targets stand again, their
/// targets are undone again, and so on.
fn pass_on(store: &Store, undone: &Operation) -> Result<()> {
    let mut pending = vec![(undone.clone(), false)];
    for _ in 0..LONGEST_CHAIN {
        let Some((reversal, stands)) = pending.pop() else { break };
        for Target { id, remainder, .. } in reversal.targets().iter().filter(|target| !target.is_untouched) {
            let Some(target) = store.head_of(id).ok().flatten() else { continue };
            let by = reversal.id.clone();
            append_event(
                store,
                id,
                &if stands { Event::Reverted(by, remainder.clone()) } else { Event::Reinstated(by) },
            )?;
            pending.extend(target.begin.reverts.is_some().then_some((target, !stands)));
        }
    }
    Ok(())
}
