//! Follows `for`, `while` and `until` loops.

use super::Interpreter;
use super::flow::Flow;
use crate::preview::{Action, Arg};
use crate::shell::{Command, Word};

/// This many rounds of a loop are followed even when the time is up.
const FREE_ROUNDS: usize = 64;
const MAX_ROUNDS: usize = 50_000;

impl Interpreter {
    /// Whether there is time for this round. If not, the prediction is partial.
    pub(super) fn has_time_for(&mut self, round: usize) -> bool {
        self.disk.budget.partial |= round >= MAX_ROUNDS;
        round < FREE_ROUNDS || round < MAX_ROUNDS && self.disk.budget.spend_late()
    }

    pub(super) fn for_loop(&mut self, name: &str, words: &[Word], body: &Command, select: bool) {
        let items = self.expand_words(words, true);
        let first_escape = self.escaped.len();
        self.shell.set_status(Some(true));
        for (round, item) in items.iter().enumerate() {
            let gives_up = select || !self.has_time_for(round);
            let item = if gives_up { Arg::unknown(format!("${name}")) } else { item.clone() };
            let round = |this: &mut Self| {
                this.shell.set_items(name, vec![item.clone()]);
                this.round(body);
            };
            if item.known {
                round(self)
            } else {
                self.any_number_of_times(round)
            }
            if gives_up || self.shell.flow != Flow::Next || self.halted {
                break;
            }
        }
        self.leave_loop(first_escape);
    }

    pub(super) fn while_loop(&mut self, condition: &Command, body: &Command, step: Option<&Word>) {
        let first_escape = self.escaped.len();
        let round = |this: &mut Self| {
            this.round(body);
            if let Some(step) = step.filter(|_| this.shell.flow == Flow::Next) {
                this.arithmetic(step);
            }
        };
        for count in 0.. {
            let (before, read) = (self.shell.clone(), self.input.read);
            self.run_tested(condition);
            if self.shell.flow != Flow::Next || self.halted {
                break;
            }
            if self.shell.status == Some(false) {
                if count == 0 {
                    self.branch(round, |_| {});
                }
                break;
            }
            // A loop that is not reading known lines, and that may have ended already, could go on for ever.
            let may_be_over = self.escaped.len() > first_escape && self.input.read == read;
            if self.shell.status.is_none() || may_be_over || !self.has_time_for(count) {
                self.input.text = None;
                self.any_number_of_times(|this| {
                    if count > 0 {
                        this.run_tested(condition);
                    }
                    this.shell.assume(true);
                    round(this);
                });
                break;
            }
            round(self);
            if self.shell.flow != Flow::Next || self.input.read == read && self.shell.has_same_values(&before)
            {
                self.output.text.take_if(|_| self.shell.flow == Flow::Next);
                break;
            }
        }
        self.leave_loop(first_escape);
        self.shell.status = None;
    }

    fn round(&mut self, body: &Command) {
        self.round_of(|this| this.run(body));
    }

    /// Follows one round of a loop, which `continue` ends.
    pub(super) fn round_of(&mut self, body: impl FnOnce(&mut Self)) {
        let first_escape = self.escaped.len();
        self.context.loops += 1;
        body(self);
        self.context.loops -= 1;
        self.land(first_escape, |flow| if flow == Flow::Continue(1) { Flow::Next } else { flow });
    }

    pub(super) fn leave_loop(&mut self, first_escape: usize) {
        self.land(first_escape, |flow| match flow {
            Flow::Break(1) | Flow::Continue(1) => Flow::Next,
            Flow::Break(levels) => Flow::Break(levels - 1),
            Flow::Continue(levels) => Flow::Continue(levels - 1),
            other => other,
        });
    }

    /// Follows a first round, then a later one in which whatever the rounds change is unknown.
    pub(super) fn any_number_of_times(&mut self, round: impl Fn(&mut Self)) {
        let (before, first) = (self.shell.clone(), self.actions.len());
        self.maybe(&round);
        if self.shell.has_same_values(&before) {
            return;
        }
        let second = self.actions.len();
        self.maybe(&round);
        let (earlier, later) = self.actions[first..].split_at(second - first);
        let repeats = |(a, b): (&Action, &Action)| {
            let text = |arg: &Arg| arg.text.clone();
            a.argv.iter().map(text).eq(b.argv.iter().map(text))
                && (&a.cwd, &a.unknown) == (&b.cwd, &b.unknown)
                && b.changes.iter().all(|new| a.changes.iter().any(|old| old.path == new.path))
        };
        if earlier.len() == later.len() && earlier.iter().zip(later).all(repeats) {
            self.actions.truncate(second);
            // Nothing may keep a link to the actions that are dropped.
            self.shell.drop_links_from(second);
            self.escaped.iter_mut().for_each(|state| state.drop_links_from(second));
        }
    }
}
