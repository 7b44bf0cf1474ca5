//! Keeps track of the functions that a bash process has defined.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use crate::preview::Arg;
use crate::shell::Command;

/// What is known of one shell function. The `may_be_…` flags are set if they hold on any branch so far.
#[derive(Debug, Clone, Default)]
pub struct Function {
    /// Every body that the function may have, since different branches may define it differently.
    pub bodies: Vec<Arc<Command>>,
    /// The script file that defined the function.
    pub origin: Option<Arc<Path>>,
    pub may_be_undefined: bool,
    pub may_be_exported: bool,
    /// Whether the function is certainly exported, so that a child bash inherits it.
    pub is_exported: bool,
}

/// The functions that a shell has defined, by name. Clones share the table until one of them changes it.
#[derive(Debug, Clone, Default)]
pub struct Functions(Rc<BTreeMap<Vec<u8>, Function>>);

impl Functions {
    /// Returns whether a function called `name` is defined on any branch so far.
    pub fn may_define(&self, name: &Arg) -> bool {
        self.0.contains_key(name.bytes())
    }

    pub fn get(&self, name: &[u8]) -> Option<&Function> {
        self.0.get(name)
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
    pub fn mark_maybe_unset(&mut self) {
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
