//! Assignments, branches and loops.

use std::cell::RefCell;
use std::rc::Rc;

use super::value::doubted;
use super::{PowerShell, Value};
use crate::preview::interpret::Interpreter;
use crate::preview::interpret::flow::Flow;
use crate::shell::powershell::{Accessor, Block, Expression, Jump, Statement};

/// A `while` loop whose condition stays known is followed for this many rounds.
const MAX_EXACT_ROUNDS: usize = 64;

impl PowerShell<'_> {
    /// Runs `block`, and returns its output.
    pub(super) fn run(&mut self, block: &[Statement]) -> Vec<Value> {
        let mut output = Vec::new();
        for statement in block {
            if self.host.shell.flow == Flow::Next {
                self.host.shell.forget_unchecked_cd();
                output.extend(self.nested(|this| this.statement(statement)));
            }
        }
        output
    }

    /// Runs `block` for its value, which may decide what changes and is therefore worth a walk of the disk.
    pub(super) fn value_of(&mut self, block: &[Statement]) -> Value {
        let outer = std::mem::replace(&mut self.host.output.wanted, true);
        let value = match block {
            // A lone expression is evaluated directly, so that an empty list or the name of an unset variable is
            // not lost.
            [Statement::Pipelines(stages, links)]
                if links.is_empty() && self.host.shell.flow == Flow::Next =>
            {
                self.nested(|this| this.pipeline(stages))
            }
            _ => Value::collect(self.run(block)),
        };
        self.host.output.wanted = outer;
        value
    }

    fn statement(&mut self, statement: &Statement) -> Vec<Value> {
        match statement {
            Statement::Pipelines(first, links) => {
                let mut output = self.pipeline(first).items().to_vec();
                for (on_success, stages) in links {
                    let run = |this: &mut PowerShell<'_>| this.pipeline(stages).items().to_vec();
                    output.extend(if *on_success {
                        self.branch(run, |_| vec![])
                    } else {
                        self.branch(|_| vec![], run)
                    });
                }
                return output;
            }
            Statement::Assignment { target, operator, value } => {
                let mut value = self.value_of(std::slice::from_ref(value));
                if !operator.is_empty() {
                    let old = self.evaluate(target);
                    value = self.operate(&old, operator, &value);
                }
                self.assign(target, value);
            }
            Statement::If { clauses, otherwise } => return self.run_if(clauses, otherwise),
            Statement::ForEach { variable, items, body } => {
                let items = self.value_of(std::slice::from_ref(items));
                return self.for_each(items.items(), variable, &|this| this.run(body));
            }
            Statement::Loop { start, condition, step, body } => {
                self.run(start);
                return self.run_loop(condition.as_deref(), step, body);
            }
            Statement::Switch { subject, is_exact, arms } => {
                let subject = if subject.is_empty() { Value::unknown("$_") } else { self.value_of(subject) };
                let subjects = if subject.items().is_empty() { &[Value::Null] } else { subject.items() };
                return self.for_each(subjects, "_", &|this| this.switch(*is_exact, arms));
            }
            Statement::Function { name, body } => {
                self.variables().set(&format!("function:{name}"), Value::Block(body.clone()))
            }
            Statement::Parameters(_) => {}
            Statement::Process(body) => return self.process_block(body),
            Statement::Try { body, handlers, finally } => return self.run_try(body, handlers, finally),
            Statement::Jump(jump, value) => return self.jump(*jump, value.as_deref()),
        }
        Vec::new()
    }

    pub(super) fn assign(&mut self, target: &Expression, value: Value) {
        match target {
            Expression::Variable(name) => self.set_variable(name, value),
            Expression::Cast(_, target) => self.assign(target, value),
            Expression::List(targets) => {
                let is_exact = value.is_known() && value.items().len() == targets.len();
                for (index, target) in targets.iter().enumerate() {
                    self.assign(
                        target,
                        if is_exact { value.items()[index].clone() } else { Value::derived([&value]) },
                    );
                }
            }
            Expression::Access(owner, accessors, written) => {
                self.assign_member(owner, accessors, written, value)
            }
            _ => {}
        }
    }

    fn assign_member(&mut self, owner: &Expression, accessors: &[Accessor], written: &str, value: Value) {
        match (self.evaluate(owner), accessors) {
            (Value::Table(mut entries), [Accessor::Property(key) | Accessor::Index(key)]) => {
                let key = self.evaluate(key).string();
                let is_known = key.is_some();
                Rc::make_mut(&mut entries).extend(key.map(|key| (key, value.flattened())));
                self.assign(owner, if is_known { Value::Table(entries) } else { Value::unknown("$(…)") });
            }
            (old @ (Value::Table(_) | Value::List(_)), _) => {
                self.assign(owner, Value::derived([&old, &value]))
            }
            // Setting a property of a file, or of an object that is not known, may write.
            _ => drop(self.opaque_call(written)),
        }
    }

    /// Follows one branch if the last status is known, and both if it is not. Returns what is known of the output.
    pub(super) fn branch(
        &mut self,
        on_success: impl FnOnce(&mut PowerShell<'_>) -> Vec<Value>,
        on_failure: impl FnOnce(&mut PowerShell<'_>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (status, mut then, mut otherwise) = (self.host.shell.status, Vec::new(), Vec::new());
        self.host.branch(
            |host| then = on_success(&mut PowerShell { host }),
            |host| otherwise = on_failure(&mut PowerShell { host }),
        );
        match status {
            Some(true) => then,
            Some(false) => otherwise,
            None => doubted([then, otherwise].concat()),
        }
    }

    /// Evaluates a condition, and makes the result the shell's status. If a command such as `Test-Path` decides
    /// it, the result is only a prediction, and the policy judges the other branch too.
    pub(super) fn test(&mut self, condition: impl FnOnce(&mut Self) -> Value) {
        self.host.shell.decided = true;
        self.host.shell.status = condition(self).truth();
    }

    fn run_if(&mut self, clauses: &[(Statement, Block)], otherwise: &Block) -> Vec<Value> {
        let Some(((condition, body), later)) = clauses.split_first() else { return self.run(otherwise) };
        self.test(|this| this.value_of(std::slice::from_ref(condition)));
        self.branch(|this| this.run(body), |this| this.nested(|this| this.run_if(later, otherwise)))
    }

    /// Runs `body` with each of `items` in `variable`.
    pub(super) fn for_each(
        &mut self,
        items: &[Value],
        variable: &str,
        body: &dyn Fn(&mut PowerShell<'_>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (first_escape, mut output) = (self.host.escaped.len(), Vec::new());
        let outer = self.variables().get(variable).cloned().filter(|_| variable == "_");
        for (round, item) in items.iter().enumerate() {
            let gives_up = !self.host.has_time_for(round);
            let item = if gives_up { Value::unknown(format!("${variable}")) } else { item.clone() };
            let round = |this: &mut PowerShell<'_>| {
                this.set_variable(variable, item.clone());
                this.round(body)
            };
            output.extend(match &item {
                Value::Item(file) if file.is_doubtful => self.maybe(round),
                _ if item.is_known() => round(self),
                _ => self.any_number_of_times(round),
            });
            if gives_up || self.host.shell.flow != Flow::Next || self.host.halted {
                break;
            }
        }
        self.host.leave_loop(first_escape);
        outer.into_iter().for_each(|outer| self.set_variable(variable, outer));
        output
    }

    fn round(&mut self, body: &dyn Fn(&mut PowerShell<'_>) -> Vec<Value>) -> Vec<Value> {
        let mut output = Vec::new();
        self.host.round_of(|host| output = body(&mut PowerShell { host }));
        output
    }

    fn any_number_of_times(&mut self, round: impl Fn(&mut PowerShell<'_>) -> Vec<Value>) -> Vec<Value> {
        let has_output = RefCell::new(false);
        let first = self.host.actions.len();
        self.host.any_number_of_times(|host: &mut Interpreter| {
            *has_output.borrow_mut() |= !round(&mut PowerShell { host }).is_empty()
        });
        Vec::from_iter(has_output.take().then(|| self.output_since(first)))
    }

    fn run_loop(&mut self, condition: Option<&Statement>, step: &Block, body: &Block) -> Vec<Value> {
        let (first_escape, mut output) = (self.host.escaped.len(), Vec::new());
        let round = |this: &mut PowerShell<'_>| {
            let output = this.round(&|this| this.run(body));
            this.run(step);
            output
        };
        for count in 0.. {
            self.test(|this| {
                condition.map_or(Value::unknown("$?"), |it| this.value_of(std::slice::from_ref(it)))
            });
            match self.host.shell.status {
                Some(false) if count == 0 => drop(self.branch(round, |_| Vec::new())),
                Some(false) => {}
                Some(true) if count < MAX_EXACT_ROUNDS && self.host.escaped.len() == first_escape => {
                    output.extend(round(self));
                    if self.host.shell.flow == Flow::Next && !self.host.halted {
                        continue;
                    }
                }
                _ => output.extend(self.any_number_of_times(round)),
            }
            break;
        }
        self.host.leave_loop(first_escape);
        output
    }

    /// Runs the arms that `$_` may match.
    fn switch(&mut self, is_exact: bool, arms: &[(Option<Expression>, Block)]) -> Vec<Value> {
        let (subject, mut output, mut has_matched) = (self.variable("_"), Vec::new(), Some(false));
        let (cases, defaults): (Vec<_>, Vec<_>) = arms.iter().partition(|(pattern, _)| pattern.is_some());
        for (pattern, body) in cases.into_iter().chain(defaults) {
            let matches = match pattern.as_ref().map(|pattern| self.evaluate(pattern)) {
                None => has_matched.map(|has_matched| !has_matched),
                Some(Value::Block(test)) => self.value_of(&test.body).truth(),
                Some(pattern) => self.operate(&subject, "eq", &pattern).truth().filter(|_| is_exact),
            };
            has_matched =
                if has_matched == Some(true) || matches == Some(false) { has_matched } else { matches };
            self.host.shell.decide(matches);
            output.extend(self.branch(|this| this.run(body), |_| Vec::new()));
        }
        output
    }

    fn run_try(&mut self, body: &Block, handlers: &[Block], finally: &Block) -> Vec<Value> {
        let before = self.host.shell.clone();
        let mut output = self.run(body);
        // The handlers and `finally` run however the body ended.
        let flow = std::mem::take(&mut self.host.shell.flow);
        for handler in handlers {
            output.extend(self.maybe(|this| {
                this.host.shell.merge(before.clone());
                this.set_variable("_", Value::unknown("$_"));
                this.run(handler)
            }));
        }
        output.extend(self.run(finally));
        if self.host.shell.flow == Flow::Next && (flow != Flow::Exit || handlers.is_empty()) {
            self.host.shell.flow = flow;
        }
        output
    }

    fn jump(&mut self, jump: Jump, value: Option<&Statement>) -> Vec<Value> {
        let output = value.map(|value| self.run(std::slice::from_ref(value))).unwrap_or_default();
        let is_in_loop = self.host.context.loops > 0;
        self.host.shell.flow = match jump {
            Jump::Break if is_in_loop => Flow::Break(1),
            Jump::Continue if is_in_loop => Flow::Continue(1),
            Jump::Break | Jump::Continue => Flow::Next,
            Jump::Return if self.host.shell.may_return => Flow::Return,
            // A `catch` further out may go on after a function has thrown.
            Jump::Throw if self.host.shell.may_return => Flow::Return,
            Jump::Return | Jump::Exit | Jump::Throw => Flow::Exit,
        };
        if jump == Jump::Return { output } else { Vec::new() }
    }
}
