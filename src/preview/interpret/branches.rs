//! Follows the constructs that branch: `if`, `&&`, `||` and `case`.

use std::mem;

use super::flow::Flow;
use super::state::Shell;
use super::{Interpreter, Output};
use crate::shell::{Arm, Command, Word};

impl Interpreter {
    /// Follows one branch if the last status is known, and both if it is not.
    pub(super) fn branch(&mut self, on_success: impl FnOnce(&mut Self), on_failure: impl FnOnce(&mut Self)) {
        if self.shell.flow != Flow::Next {
            return;
        }
        match self.shell.status {
            Some(true) => {
                let otherwise = self.rule_out(false, on_failure);
                on_success(self);
                self.look_past_exit(otherwise);
            }
            Some(false) => {
                let otherwise = self.rule_out(true, on_success);
                on_failure(self);
                self.look_past_exit(otherwise);
            }
            None => {
                let before = self.shell.clone();
                self.shell.assume(true);
                self.perhaps(on_success);
                let after_success = mem::replace(&mut self.shell, before);
                self.shell.assume(false);
                self.perhaps(on_failure);
                self.join(after_success);
            }
        }
    }

    /// Goes on from `otherwise` after an `exit` that is only predicted, as in `cd missing || exit`. The rest of
    /// the command then gives actions but no changes.
    fn look_past_exit(&mut self, otherwise: Option<Shell>) {
        let has_exited = self.shell.flow == Flow::Exit && self.shell.exit_traps.is_empty();
        if let Some(state) = otherwise.filter(|state| has_exited && state.flow == Flow::Next) {
            self.shell = state;
            (self.shell.past_exit, self.shell.may_have_exited) = (true, true);
        }
    }

    /// Lists the actions of a branch that is only predicted not to run, since a prediction can be wrong.
    fn rule_out(&mut self, assumed: bool, work: impl FnOnce(&mut Self)) -> Option<Shell> {
        if self.shell.decided {
            return None;
        }
        let (shell, input, escaped) = (self.shell.clone(), self.input.clone(), self.escaped.len());
        let output = mem::replace(&mut self.output, Output::unread());
        self.shell.assume(assumed);
        let end = self.in_context(
            |context| (context.ruled_out, context.doubts) = (true, context.doubts + 1),
            |this| {
                work(this);
                let end = mem::replace(&mut this.shell, shell);
                this.run_exit_traps_of(end.clone());
                end
            },
        );
        (self.input, self.output) = (input, output);
        self.escaped.truncate(escaped);
        Some(end)
    }

    /// Follows something that may not run. The caller merges the shell's state.
    pub(super) fn perhaps(&mut self, work: impl FnOnce(&mut Self)) {
        let (mark, read) = (self.disk.mark(), self.input.read);
        let printed = self.output.text.as_ref().map(Vec::len);
        self.context.doubts += 1;
        work(self);
        self.context.doubts -= 1;
        self.disk.doubt_since(mark);
        if self.output.text.as_ref().map(Vec::len) != printed {
            self.output.text = None;
        }
        if self.input.read != read {
            self.input.text = None;
        }
    }

    /// Follows something that may not run, and goes on from both outcomes.
    pub(super) fn maybe(&mut self, work: impl FnOnce(&mut Self)) {
        let before = self.shell.clone();
        self.perhaps(work);
        self.join(before);
    }

    /// Goes on from a state that covers both the current state and `other`.
    pub(super) fn join(&mut self, mut other: Shell) {
        if self.shell.flow == other.flow {
            return self.shell.merge(other);
        }
        if other.flow == Flow::Next || self.shell.flow == Flow::Exit {
            mem::swap(&mut self.shell, &mut other);
        }
        if other.flow == Flow::Exit {
            self.shell.may_have_exited = true;
            self.run_exit_traps_of(other);
        } else {
            self.escaped.push(other);
        }
    }

    /// Merges in the escaped states, from index `first` on, that jump to this point. `lands` says how each state's
    /// flow goes on from here.
    pub(super) fn land(&mut self, first: usize, lands: impl Fn(Flow) -> Flow) {
        self.shell.flow = lands(self.shell.flow);
        for mut state in self.escaped.split_off(first.min(self.escaped.len())) {
            state.flow = lands(state.flow);
            if state.flow == Flow::Next { self.join(state) } else { self.escaped.push(state) }
        }
    }

    /// Follows a chain of `&&` and `||`. The states after success and after failure are kept apart, so that in
    /// `make && cd a && rm b` the `rm` is known to run in `a`.
    pub(super) fn chain(&mut self, first: &Command, links: &[(bool, Command)]) {
        self.run_tested(first);
        let mut rest = links;
        while let Some(((on_success, _), _)) = rest.split_first() {
            let (run, later) = rest.split_at(rest.iter().take_while(|(sign, _)| sign == on_success).count());
            self.run_while(*on_success, run, later.is_empty());
            rest = later;
        }
    }

    /// Runs each command as long as the status is `wanted`.
    fn run_while(&mut self, wanted: bool, links: &[(bool, Command)], ends_chain: bool) {
        let run = |this: &mut Self, index: usize| match &links[index].1 {
            command if ends_chain && index + 1 == links.len() => this.run(command),
            command => this.run_tested(command),
        };
        let mut index = 0;
        while index + 1 < links.len() && self.shell.flow == Flow::Next && self.shell.status == Some(wanted) {
            run(self, index);
            index += 1;
        }
        let rest = |this: &mut Self| {
            let mut stopped: Option<Shell> = None;
            for index in index..links.len() {
                if this.shell.flow != Flow::Next || this.halted {
                    break;
                }
                if this.shell.status == Some(!wanted) {
                    this.rule_out(wanted, |this| {
                        (index..links.len()).for_each(|index| {
                            this.shell.assume(wanted);
                            run(this, index);
                        })
                    });
                    break;
                }
                if this.shell.status.is_none() {
                    let mut state = this.shell.clone();
                    state.assume(!wanted);
                    stopped.take().into_iter().for_each(|earlier| state.merge(earlier));
                    stopped = Some(state);
                    this.shell.assume(wanted);
                }
                run(this, index);
            }
            stopped.into_iter().for_each(|state| this.join(state));
        };
        if wanted { self.branch(rest, |_| {}) } else { self.branch(|_| {}, rest) }
    }

    pub(super) fn case(&mut self, word: &Word, arms: &[Arm]) {
        let subject = self.expand_text(word);
        let mut ends = Vec::new();
        for (index, arm) in arms.iter().enumerate() {
            let mut matched = Some(false);
            for pattern in &arm.patterns {
                match self.matches(pattern, &subject) {
                    Some(false) => {}
                    found => matched = found.or(matched.filter(|matched| *matched)),
                }
            }
            if matched == Some(false) || self.halted {
                continue;
            }
            let falls = arms[index..].iter().take_while(|arm| arm.falls_through).count();
            let last = (index + falls).min(arms.len() - 1);
            let run = |this: &mut Self| arms[index..=last].iter().for_each(|arm| this.run(&arm.body));
            self.shell.set_status(Some(true));
            if matched == Some(true) && ends.is_empty() {
                run(self);
            } else if arms[last].goes_on {
                self.maybe(run);
            } else {
                let before = self.shell.clone();
                self.perhaps(run);
                ends.push(mem::replace(&mut self.shell, before));
            }
            if matched == Some(true) && !arms[last].goes_on {
                // No state gets past an arm that always matches.
                if let Some(last) = ends.pop() {
                    self.shell = last;
                }
                break;
            }
        }
        ends.into_iter().for_each(|end| self.join(end));
    }
}
