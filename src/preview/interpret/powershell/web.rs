//! Simulates the cmdlets that contact a server, by recording them as calls of `curl` and `sqlcmd`, which the policy's
//! rules know.

use super::binding::CmdletCall;
use super::{output, paths};
use crate::preview::Arg;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::{Interpreter, restate};

/// Predicts `Invoke-WebRequest` and `Invoke-RestMethod`.
pub fn request(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let (bound, first, mut args) = (&call.bound, interpreter.actions.len(), Vec::new());
    let mut add = |option: &str, value: Arg| args.extend([Arg::new(option), value]);
    if let Some(method) = bound.arg("method").or(bound.arg("custommethod")) {
        add("-X", method.with_text(method.lossy().to_uppercase()));
    }
    for body in bound.get("body").into_iter().chain(bound.get("form")).chain(&call.input) {
        match body {
            Value::Table(fields) => fields
                .iter()
                .for_each(|(name, value)| add("-d", Arg::join([&Arg::new(name), &value.to_arg()], b"="))),
            _ => add("-d", body.to_arg()),
        }
    }
    bound
        .arg("infile")
        .inspect(|file| add("-d", Arg::join([&Arg::new("@"), &paths::local(&interpreter.shell, file)], b"")));
    bound.arg("outfile").inspect(|file| add("-o", paths::local(&interpreter.shell, file)));
    restate::as_program(interpreter, "curl", args.into_iter().chain(bound.arg("uri")));
    vec![output::unknown_since(interpreter, first)]
}

/// Predicts `Invoke-Sqlcmd`.
pub fn query(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let first = interpreter.actions.len();
    let file = call.bound.arg("inputfile").map(|file| paths::local(&interpreter.shell, &file));
    restate::as_program(interpreter, "sqlcmd", call.bound.arg("query").into_iter().chain(file));
    vec![output::unknown_since(interpreter, first)]
}
