//! Takes the parts of a plan on several threads. They start in order, and one that works in the same folder
//! as an earlier one waits for it.

use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::plan::Part;
use super::step::{Action, Step};
use crate::disk::parallel;
use crate::disk::spelling::folded;
use crate::error::Result;

/// How often the calling thread comes back to show progress while it waits.
const TICK: Duration = Duration::from_millis(100);

/// The trees that a part works in. Sorted, none inside another, and each with a slash at its end.
struct Footprint(Vec<String>);

impl Footprint {
    fn of(steps: &[Step]) -> Self {
        let mut tops: Vec<&Path> = steps.iter().flat_map(tops_of).collect();
        tops.dedup_by_key(|top| top.as_os_str());
        // Folded, since on a Mac two spellings are one folder.
        let text = |top: &Path| folded(top.to_string_lossy().trim_end_matches('/')) + "/";
        let mut tops: Vec<String> = tops.into_iter().map(text).collect();
        tops.sort_unstable();
        tops.dedup_by(|inner, outer| inner.starts_with(outer.as_str()));
        Self(tops)
    }

    fn holds(&self, path: &str) -> bool {
        let after = self.0.partition_point(|top| top.as_str() <= path);
        self.0[..after].last().is_some_and(|top| path.starts_with(top))
    }

    fn meets(&self, other: &Self) -> bool {
        other.0.iter().any(|top| self.holds(top)) || self.0.iter().any(|top| other.holds(top))
    }
}

/// Any step but a change of metadata may add or drop a name, which changes its folder too.
fn tops_of(step: &Step) -> impl Iterator<Item = &Path> {
    let source = match &step.action {
        Action::MoveFrom(source) | Action::LinkTo(source) => source.parent(),
        _ => None,
    };
    let folder = step.path.parent().filter(|_| !matches!(step.action, Action::SetMeta(_)));
    [folder.unwrap_or(&step.path)].into_iter().chain(source)
}

/// What is done with each part, by its number.
pub trait Work: Sync {
    type Started;
    type Done: Send;

    /// Called for one part at a time, in order.
    fn start(&self, number: usize) -> Result<Self::Started>;
    fn finish(&self, number: usize, started: Self::Started, tick: &mut dyn FnMut()) -> Result<Self::Done>;
}

#[derive(Default)]
struct Queue {
    next: usize,
    running: Vec<usize>,
    is_stopped: bool,
}

struct Lanes {
    footprints: Vec<Footprint>,
    queue: Mutex<Queue>,
    part_ended: Condvar,
}

/// No part starts once one has failed, and the earliest failure is returned. Only the calling thread calls `tick`.
pub fn run<W: Work>(
    parts: &[Part],
    threads: usize,
    work: &W,
    tick: &mut dyn FnMut(),
) -> Result<Vec<W::Done>> {
    let threads = threads.min(parts.len());
    let footprint = |part: &Part| Footprint::of(if threads <= 1 { &[] } else { &part.steps });
    let lanes = Lanes {
        footprints: parts.iter().map(footprint).collect(),
        queue: Mutex::default(),
        part_ended: Condvar::new(),
    };
    let helper = || lanes.take_parts(work, &mut || {});
    parallel::gather(threads, || lanes.take_parts(work, tick), helper).into_iter().collect()
}

impl Lanes {
    fn take_parts<W: Work>(&self, work: &W, tick: &mut dyn FnMut()) -> Vec<(usize, Result<W::Done>)> {
        let mut results = Vec::new();
        loop {
            let mut queue = self.queue();
            let next = self.footprints.get(queue.next).filter(|_| !queue.is_stopped);
            let is_clear =
                |next: &Footprint| !queue.running.iter().any(|it| self.footprints[*it].meets(next));
            if !next.is_some_and(is_clear) {
                if queue.running.is_empty() {
                    return results;
                }
                drop(self.part_ended.wait_timeout(queue, TICK));
                tick();
                continue;
            }
            let number = queue.next;
            let started = work.start(number);
            (queue.next, queue.is_stopped) = (number + 1, started.is_err());
            queue.running.push(number);
            drop(queue);

            let mut running = Running { lanes: self, number, has_succeeded: false };
            let result = started.and_then(|started| work.finish(number, started, tick));
            running.has_succeeded = result.is_ok();
            results.push((number, result));
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ends a part when it is dropped, so that not even a panic leaves the others waiting.
struct Running<'a> {
    lanes: &'a Lanes,
    number: usize,
    has_succeeded: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let mut queue = self.lanes.queue();
        queue.running.retain(|number| *number != self.number);
        queue.is_stopped |= !self.has_succeeded;
        self.lanes.part_ended.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::meta::Patch;
    use crate::error::{Error, ErrorKind};

    fn step(path: &str, action: Action) -> Step {
        Step { path: path.into(), action }
    }

    fn removal(path: &str) -> Step {
        step(path, Action::Remove(None))
    }

    #[test]
    fn parts_meet_in_a_shared_folder_and_below_one() {
        let own = Footprint::of(&[removal("/w/a/b/file"), removal("/w/a/b/c/file"), removal("/w/z/file")]);
        let dating = |path| step(path, Action::SetMeta(Patch::default()));
        let meets = |other: Step| own.meets(&Footprint::of(&[other]));
        for near in ["/w/a/b/other", "/w/a/b/d/file", "/w/a/b", "/w/file", "/file", "/w/A/B/other"] {
            assert!(meets(removal(near)), "{near}");
        }
        assert!(meets(dating("/w/a")) && meets(step("/x/y", Action::MoveFrom("/w/z/old".into()))));
        for far in ["/w/a/b-c/file", "/w/a/bc/file", "/w/y/file"] {
            assert!(!meets(removal(far)), "{far}");
        }
        assert!(!meets(dating("/w/a/c")));
    }

    /// Notes each start and end. The part `fails` does.
    struct Diary {
        events: Mutex<Vec<(usize, bool)>>,
        fails: Option<usize>,
    }

    impl Work for Diary {
        type Started = ();
        type Done = usize;

        fn start(&self, number: usize) -> Result<()> {
            self.events.lock().unwrap().push((number, true));
            Ok(())
        }

        fn finish(&self, number: usize, (): (), _: &mut dyn FnMut()) -> Result<usize> {
            std::thread::sleep(Duration::from_micros(number as u64 % 5 * 100));
            self.events.lock().unwrap().push((number, false));
            if self.fails == Some(number) { Err(Error::of(ErrorKind::Io, "it failed")) } else { Ok(number) }
        }
    }

    #[test]
    fn a_part_starts_only_after_the_earlier_ones_in_its_folder_have_succeeded() {
        let mut random = fastrand::Rng::with_seed(1);
        let folders: Vec<u8> = (0..200).map(|_| random.u8(..6)).collect();
        let part = |folder| Part {
            target: "a".into(),
            steps: vec![removal(&format!("/{folder}/f"))],
            complete: true,
        };
        let parts: Vec<Part> = folders.iter().map(part).collect();
        for fails in [None, Some(100)] {
            let diary = Diary { events: Mutex::default(), fails };
            let done = run(&parts, 4, &diary, &mut || {});
            assert_eq!(done.ok(), fails.is_none().then(|| Vec::from_iter(0..200)));
            let (mut is_taken, mut started) = ([false; 6], 0);
            for (number, starts) in diary.events.into_inner().unwrap() {
                let folder = &mut is_taken[usize::from(folders[number])];
                assert!(!starts || (!*folder && number == started), "part {number}");
                *folder = starts || fails == Some(number);
                started += usize::from(starts);
            }
        }
    }
}
