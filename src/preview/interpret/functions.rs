//! Follows shell functions. If a function may not be defined, the program of the same name is judged too.

use std::collections::BTreeMap;
use std::mem;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::Interpreter;
use super::flow::Flow;
use crate::preview::{Action, Arg};
use crate::shell::Command;

#[derive(Debug, Clone, Default)]
struct Function {
    /// Every body that the function may have, since different branches may define it differently.
    bodies: Vec<Arc<Command>>,
    /// The script file that defined the function.
    origin: Option<Arc<Path>>,
    may_be_undefined: bool,
    may_be_exported: bool,
    is_exported: bool,
}

/// The functions that a shell has defined, by name. Clones share the table until one of them changes it.
#[derive(Debug, Clone, Default)]
pub struct Functions(Rc<BTreeMap<Vec<u8>, Function>>);

impl Functions {
    pub fn may_define(&self, name: &Arg) -> bool {
        self.0.contains_key(name.bytes())
    }

    pub fn define(&mut self, name: &[u8], body: &Arc<Command>, origin: Option<Arc<Path>>) {
        let function = Rc::make_mut(&mut self.0).entry(name.to_vec()).or_default();
        (function.bodies, function.origin, function.may_be_undefined) = (vec![body.clone()], origin, false);
    }

    pub fn export(&mut self, name: &Arg, exported: bool) {
        if let Some(function) = Rc::make_mut(&mut self.0).get_mut(name.bytes()) {
            (function.may_be_exported, function.is_exported) = (exported, exported);
        }
    }

    pub fn remove(&mut self, name: &Arg) {
        Rc::make_mut(&mut self.0).remove(name.bytes());
    }

    /// Notes that any of the functions may have been unset.
    pub fn doubt(&mut self) {
        Rc::make_mut(&mut self.0).values_mut().for_each(|function| function.may_be_undefined = true);
    }

    /// Keeps only the functions that a new bash would inherit.
    pub fn keep_exported(&mut self) {
        Rc::make_mut(&mut self.0).retain(|_, function| {
            function.may_be_undefined |= !function.is_exported;
            function.may_be_exported
        });
    }

    /// Merges in the functions of another branch, so that the result covers both.
    pub fn merge(&mut self, other: &Self) {
        if Rc::ptr_eq(&self.0, &other.0) {
            return;
        }
        let all = Rc::make_mut(&mut self.0);
        for (_, ours) in all.iter_mut().filter(|(name, _)| !other.0.contains_key(*name)) {
            ours.may_be_undefined = true;
        }
        for (name, theirs) in other.0.iter() {
            let absent = || Function { may_be_undefined: true, ..Function::default() };
            let ours = all.entry(name.clone()).or_insert_with(absent);
            for body in &theirs.bodies {
                if !ours.bodies.iter().any(|known| Arc::ptr_eq(known, body)) {
                    ours.bodies.push(body.clone());
                }
            }
            ours.may_be_undefined |= theirs.may_be_undefined;
            ours.may_be_exported |= theirs.may_be_exported;
            ours.is_exported &= theirs.is_exported;
        }
    }
}

impl Interpreter {
    /// Runs whatever the first word may stand for.
    pub(super) fn call(&mut self, argv: Vec<Arg>) {
        if self.context.script.is_some() && self.answer_probe(&argv) {
            return;
        }
        let function = argv[0].value().and_then(|name| self.shell.functions.0.get(name)).cloned();
        let Some(mut function) = function else { return self.call_builtin_or_program(argv) };
        // What a sourced file's function does is part of that script, wherever it is called from.
        match function.origin.take().filter(|_| self.context.script.is_none() && !function.may_be_undefined) {
            Some(script) => {
                let before = self.shell.clone();
                let name = argv.clone();
                let is_complete = self.within_script(name, &script, |this| this.call_any_of(function, argv));
                self.go_on_after_script(&before, is_complete);
            }
            None => self.call_any_of(function, argv),
        }
    }

    fn call_any_of(&mut self, Function { bodies, may_be_undefined, .. }: Function, argv: Vec<Arg>) {
        if let ([body], false) = (&bodies[..], may_be_undefined) {
            return self.call_function(body, argv);
        }
        if may_be_undefined {
            self.maybe(|this| this.call_builtin_or_program(argv.clone()));
        }
        bodies.iter().for_each(|body| self.maybe(|this| this.call_function(body, argv.clone())));
    }

    fn call_function(&mut self, body: &Command, mut argv: Vec<Arg>) {
        let name = argv[0].bytes().to_vec();
        let earlier = self.context.calls.iter().find(|(called, ..)| *called == name);
        let forks_itself = earlier.is_some_and(|(_, forks, _)| self.context.forks > *forks);
        // Recursion is cut off here. If an unknown status decides when it ends, it would otherwise be followed
        // forever.
        if forks_itself || earlier.is_some_and(|(.., doubts)| self.context.doubts > doubts + 3) {
            let action = self.start_action(argv);
            return self.finish_unknown(Action { forks_itself, ..action });
        }
        self.flush_redirects();
        argv[0] = self.shell.arguments.first().cloned().unwrap_or_else(|| Arg::unknown("$0"));
        let arguments = mem::replace(&mut self.shell.arguments, Rc::new(argv));
        let hidden = mem::take(&mut self.shell.hidden);
        // `break` does not reach the caller's loops.
        let loops = mem::take(&mut self.context.loops);
        self.context.calls.push((name, self.context.forks, self.context.doubts));
        self.until_return(|this| this.run(body));
        self.context.calls.pop();
        self.context.loops = loops;
        self.shell.arguments = arguments;
        for (name, variable) in mem::replace(&mut self.shell.hidden, hidden).iter().rev() {
            self.shell.put(name, variable.clone());
        }
    }

    /// Follows a function or a sourced file, which `return` can leave.
    pub(super) fn until_return(&mut self, work: impl FnOnce(&mut Self)) {
        let (outer, first_escape) = (mem::replace(&mut self.shell.may_return, true), self.escaped.len());
        work(self);
        self.land(first_escape, |flow| if flow == Flow::Return { Flow::Next } else { flow });
        self.shell.may_return = outer;
    }
}
