//! Groups a rollback's steps into batches of independent steps, and takes a batch on several threads.

use std::ops::Range;

use super::step_log::{Mark, StepLog};
use crate::disk::parallel;
use crate::store::{PathChange, Store};
use crate::undo::step::{Action, Step};

/// Progress is shown after each batch of steps, so a batch has at most this many.
const LARGEST_BATCH: usize = 2048;
/// A thread takes this many neighbouring steps at a time, so that two threads seldom work in one folder.
const STEPS_PER_SHARE: usize = 16;

/// Splits the steps into consecutive batches. The steps within one batch do not depend on one another.
pub fn batches(store: &Store, steps: &[Step], changes: &[PathChange]) -> Vec<Range<usize>> {
    let (mut batches, mut last_key) = (Vec::<Range<usize>>::new(), None);
    for (number, step) in steps.iter().enumerate() {
        let key = step.batch_key(store, &changes[step.change as usize]);
        match batches.last_mut() {
            Some(batch) if key.is_some() && key == last_key && batch.len() < LARGEST_BATCH => batch.end += 1,
            _ => batches.push(number..number + 1),
        }
        last_key = key;
    }
    batches
}

/// Takes one batch of steps in parallel, and records each step's progress in `marks`. The batch starts at the index
/// `first` and is as long as `marks`. A step that fails, or whose file has changed, is left for the caller to take on
/// its own.
pub fn take_on_threads(
    store: &Store,
    steps: &[Step],
    changes: &[PathChange],
    first: usize,
    marks: &mut [Mark],
    log: &StepLog,
) {
    let shares = (first..).step_by(STEPS_PER_SHARE).zip(marks.chunks_mut(STEPS_PER_SHARE));
    parallel::map(shares.collect(), |(first, marks)| {
        for (number, mark) in (first..).zip(marks) {
            let (step, change) = (&steps[number], &changes[steps[number].change as usize]);
            if !matches!(step.action, Action::Write(_)) || !step.is_outdated(change) {
                let outcome = log.around(number, step, || step.take(store, change));
                *mark = Mark::after(step, &outcome);
            }
        }
    });
}
