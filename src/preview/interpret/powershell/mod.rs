//! Follows PowerShell's statements, with values and conditions that may be unknown.

mod binding;
mod blocks;
mod cmdlets;
mod commands;
mod dotnet;
mod expressions;
mod file_cmdlets;
mod items;
mod members;
mod operators;
mod pipeline_cmdlets;
mod startup;
mod statements;
mod value;
mod variables;
mod web;

use value::Value;
pub use variables::Variables;

use super::Interpreter;
use crate::shell::powershell;

/// The interpreter while it follows PowerShell. The folder, the environment and the state of branches and loops
/// are those of the interpreter's shell, which also holds PowerShell's [`Variables`].
struct PowerShell<'a> {
    host: &'a mut Interpreter,
}

impl Interpreter {
    /// Follows `text` as `pwsh -Command` would run it.
    pub(super) fn run_powershell_text(&mut self, text: &str) {
        PowerShell { host: self }.run_text(text);
    }
}

impl PowerShell<'_> {
    fn run_text(&mut self, text: &str) -> Vec<Value> {
        // Parsing is the costliest work on text, so each byte counts eight times against the limit.
        if self.host.depth > 0 && !self.host.count_bytes(text.len() * 8) {
            return Vec::new();
        }
        match powershell::parse(text) {
            Ok(block) => self.run(&block),
            Err(error) => {
                self.host.reject(&error);
                vec![Value::unknown("$(…)")]
            }
        }
    }

    /// Does `work` one level deeper, unless a cap has been passed.
    fn nested<T: Default>(&mut self, work: impl FnOnce(&mut PowerShell<'_>) -> T) -> T {
        let mut result = T::default();
        self.host.nested(|host| result = work(&mut PowerShell { host }));
        result
    }

    /// Follows something that may not run. Its output, if it has any, is therefore unknown.
    fn maybe(&mut self, work: impl FnOnce(&mut PowerShell<'_>) -> Vec<Value>) -> Vec<Value> {
        let mut output = Vec::new();
        self.host.maybe(|host| output = work(&mut PowerShell { host }));
        value::doubted(output)
    }
}
