//! Simulates the cmdlets that create, filter and pass on values, such as `ForEach-Object` and `Where-Object`.

use super::binding::CmdletCall;
use super::{blocks, flow, members, operators, value_of, variables};
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::{Interpreter, restate};

/// The operators that `Where-Object` takes as parameters, as in `Where-Object Name -like *.log`.
const COMPARISONS: [&str; 14] = [
    "eq",
    "ne",
    "gt",
    "ge",
    "lt",
    "le",
    "like",
    "notlike",
    "match",
    "notmatch",
    "in",
    "notin",
    "contains",
    "notcontains",
];

/// Predicts `ForEach-Object`, with blocks or with the name of a member.
pub fn for_each(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let (bound, mut output) = (&call.bound, Vec::new());
    let items = if call.input.is_none() && bound.get("inputobject").is_none() {
        &[Value::Null]
    } else {
        call.objects()
    };
    let mut blocks: Vec<&Value> =
        bound.get("process").or(bound.get("parallel")).into_iter().chain(&bound.rest).collect();
    if let Some(Value::Text(name)) = blocks.first() {
        let name = name.lossy().to_lowercase();
        let arguments = [&bound.rest[..], bound.get("argumentlist").map_or(&[], Value::items)].concat();
        let is_method = !arguments.is_empty()
            || ["delete", "kill", "trim", "tostring", "tolower", "toupper"].contains(&name.as_str());
        let member = |item| {
            if is_method {
                members::method(interpreter, item, &name, &arguments)
            } else {
                members::property(&mut interpreter.process(), item, &name)
            }
        };
        return Value::list(items.iter().map(member)).items().to_vec();
    }
    // If several blocks are given by position, the first runs once before the items. If there are three or more, the
    // last runs once after the items.
    let begin = if blocks.len() > 1 && bound.get("begin").is_none() {
        Some(blocks.remove(0))
    } else {
        bound.get("begin")
    };
    let end = if blocks.len() > 1 && bound.get("end").is_none() { blocks.pop() } else { bound.get("end") };
    let once = [Value::Null];
    let parts = begin
        .map(|it| (it, &once[..]))
        .into_iter()
        .chain(blocks.into_iter().map(|it| (it, items)))
        .chain(end.map(|it| (it, &once[..])));
    for (block, items) in parts {
        if let Value::Block(block) = block {
            output.extend(blocks::each_with_block(interpreter, items, block));
        }
    }
    output
}

/// Predicts `Where-Object`, with a block or with a comparison of one property.
pub fn filter(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let bound = &call.bound;
    flow::keep_where(interpreter, call.objects(), &|interpreter| match bound.get("filterscript") {
        Some(Value::Block(block)) => value_of(interpreter, &block.body),
        Some(name) if !bound.is_refused && !bound.has("not") => {
            let item = variables::get(&mut interpreter.process(), "_");
            let property =
                members::property(&mut interpreter.process(), &item, &name.to_arg().lossy().to_lowercase());
            match (COMPARISONS.iter().find(|operator| bound.has(operator)), bound.get("value")) {
                (Some(operator), Some(value)) => {
                    operators::operate(&mut interpreter.limits, &property, operator, value)
                }
                _ => property,
            }
        }
        _ => Value::derived([]),
    })
}

/// Predicts `Select-Object` and `Sort-Object`. The order of the items is unknown, so with an option such as `-First`,
/// any item may be kept or dropped.
pub fn select(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let bound = &call.bound;
    let picks_some = ["first", "last", "skip", "skiplast", "index", "top", "bottom"]
        .iter()
        .any(|name| bound.get(name).is_some());
    let items =
        call.objects().iter().map(|item| if picks_some { item.maybe_kept_by_filter() } else { item.clone() });
    match bound.arg("expandproperty").map(|name| name.lossy().to_lowercase()) {
        Some(name) => items.map(|item| members::property(&mut interpreter.process(), &item, &name)).collect(),
        None => items.collect(),
    }
}

/// Predicts `Write-Output`.
pub fn write(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    restate::as_harmless(interpreter);
    call.objects().iter().chain(call.bound.rest.iter().flat_map(Value::items)).cloned().collect()
}

/// Predicts a cmdlet that outputs nothing to the pipeline and changes no file, such as `Write-Host`.
pub fn discard(interpreter: &mut Interpreter, _: &CmdletCall) -> Vec<Value> {
    restate::as_harmless(interpreter);
    interpreter.shell.set_status(Some(true));
    Vec::new()
}

/// Predicts `Set-Variable` and `Set-Alias`.
pub fn define(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let value = call.bound.get("value").or(call.input.as_ref()).cloned().unwrap_or_default();
    match call.bound.get("name").and_then(Value::string).map(|name| name.to_lowercase()) {
        Some(name) if call.name == "set-alias" => {
            interpreter.shell.powershell.set(&format!("alias:{name}"), value)
        }
        Some(name) => variables::set(
            &mut interpreter.process(),
            &format!("{}{name}", if call.bound.has("scope") { "script:" } else { "" }),
            value,
        ),
        None => interpreter.shell.forget_variables(),
    }
    Vec::new()
}

/// Predicts `New-Object`.
pub fn new_object(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let name = call.bound.arg("typename").map(|name| name.lossy().to_lowercase()).unwrap_or_default();
    let class = Value::Type(name.trim_start_matches("system.").into());
    vec![members::method(
        interpreter,
        &class,
        "new",
        call.bound.get("argumentlist").map_or(&[], Value::items),
    )]
}
