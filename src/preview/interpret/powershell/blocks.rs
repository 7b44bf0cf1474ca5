//! Calls of functions, script blocks and `.ps1` files.

use std::mem;

use super::binding::{Bound, Given};
use super::{PowerShell, Value};
use crate::preview::Arg;
use crate::preview::interpret::flow::Flow;
use crate::shell::powershell::{self, Parameter, ScriptBlock, Statement};

/// A function that calls itself is followed this deep.
const MAX_RECURSION: usize = 3;

impl PowerShell<'_> {
    pub(super) fn call_function(
        &mut self,
        name: &str,
        body: &ScriptBlock,
        arguments: Vec<Given>,
        input: Option<Value>,
    ) -> Vec<Value> {
        if self.host.context.calls.iter().filter(|(called, ..)| called == name.as_bytes()).count()
            >= MAX_RECURSION
        {
            return vec![self.opaque_call(name)];
        }
        self.host.context.calls.push((name.into(), 0, 0));
        let output = self.call_block(body, arguments, input, false);
        self.host.context.calls.pop();
        output
    }

    /// Calls a script block or a function's body. With `is_dotted` it runs in the caller's scope.
    pub(super) fn call_block(
        &mut self,
        block: &ScriptBlock,
        arguments: Vec<Given>,
        input: Option<Value>,
        is_dotted: bool,
    ) -> Vec<Value> {
        self.call_body(&block.body, arguments, input, is_dotted)
    }

    fn call_body(
        &mut self,
        body: &[Statement],
        arguments: Vec<Given>,
        input: Option<Value>,
        is_dotted: bool,
    ) -> Vec<Value> {
        self.host.flush_redirects();
        let outer = self.variables().clone();
        let parameters = body
            .iter()
            .find_map(|it| if let Statement::Parameters(list) = it { Some(&list[..]) } else { None });
        self.bind(parameters.unwrap_or_default(), arguments, input);
        let output = self.until_return(body);
        if !is_dotted {
            self.variables().leave_scope(outer);
        }
        output
    }

    fn until_return(&mut self, body: &[Statement]) -> Vec<Value> {
        let (mut output, loops, escapes) =
            (Vec::new(), mem::take(&mut self.host.context.loops), self.host.escaped.len());
        let mut may_have_returned = false;
        self.host.until_return(|host| {
            output = PowerShell { host }.run(body);
            may_have_returned = host.escaped.len() > escapes;
        });
        self.host.context.loops = loops;
        if may_have_returned && !output.is_empty() { super::value::doubted(output) } else { output }
    }

    fn bind(&mut self, parameters: &[Parameter], arguments: Vec<Given>, input: Option<Value>) {
        let group = |parameter: &Parameter| {
            format!("{}{} ", parameter.name, if parameter.is_switch { "" } else { "#" })
        };
        let bound = Bound::new(&parameters.iter().map(group).collect::<String>(), arguments);
        for parameter in parameters {
            let value = match (bound.get(&parameter.name), &parameter.default) {
                (Some(value), _) => value.clone(),
                _ if parameter.is_switch => Value::Bool(false),
                // The value comes from the pipeline, or else a person is asked for it.
                _ if parameter.is_mandatory || input.is_some() => Value::derived(&input),
                (None, Some(default)) => self.evaluate(default),
                (None, None) => Value::Null,
            };
            self.set_variable(&parameter.name, value);
        }
        self.set_variable("args", Value::list(bound.rest));
        if let Some(input) = input {
            self.set_variable("_", Value::derived([&input]));
            self.set_variable("input", input);
        }
    }

    pub(super) fn process_block(&mut self, body: &[Statement]) -> Vec<Value> {
        match self.variables().get("input").cloned() {
            Some(input) => self.for_each(input.items(), "_", &|this| this.until_return(body)),
            None => self.until_return(body),
        }
    }

    /// Runs `block` with each of `items` in `$_`.
    pub(super) fn each_with_block(&mut self, items: &[Value], block: &ScriptBlock) -> Vec<Value> {
        self.for_each(items, "_", &|this| this.until_return(&block.body))
    }

    /// Follows the `.ps1` file at `path`, which is an unknown program if it cannot be read.
    pub(super) fn run_file(&mut self, path: &Arg, arguments: Vec<Given>, is_dotted: bool) {
        let argv: Vec<Arg> =
            [path.clone()].into_iter().chain(arguments.iter().flat_map(Given::to_args)).collect();
        let script = self
            .host
            .read_script(path)
            .and_then(|script| Some((powershell::parse(&script.text).ok()?, script.path)));
        let before = self.host.shell.clone();
        let is_complete = match script {
            Some((body, path)) => self.host.within_script(argv, &path, |host| {
                host.perhaps(|host| drop(PowerShell { host }.call_body(&body, arguments, None, is_dotted)));
            }),
            None => {
                let action = self.host.start_action(argv);
                self.host.finish_unknown(action);
                !is_dotted
            }
        };
        // `exit` ends only the script.
        self.host.shell.flow = Flow::Next;
        self.host.go_on_after_script(&before, is_complete);
    }
}
