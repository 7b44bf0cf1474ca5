//! The cmdlets that talk to a server, restated as the clients that the rules know.

use super::binding::Invocation;
use super::{PowerShell, Value};
use crate::preview::Arg;

/// Predicts `Invoke-WebRequest` and `Invoke-RestMethod`.
pub fn request(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let (bound, first, mut args) = (&call.bound, shell.host.actions.len(), Vec::new());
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
    bound.arg("infile").inspect(|file| add("-d", Arg::join([&Arg::new("@"), &shell.path(file)], b"")));
    bound.arg("outfile").inspect(|file| add("-o", shell.path(file)));
    shell.host.restate("curl", args.into_iter().chain(bound.arg("uri")));
    vec![shell.output_since(first)]
}

/// Predicts `Invoke-Sqlcmd`.
pub fn query(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let first = shell.host.actions.len();
    let file = call.bound.arg("inputfile").map(|file| shell.path(&file));
    shell.host.restate("sqlcmd", call.bound.arg("query").into_iter().chain(file));
    vec![shell.output_since(first)]
}
