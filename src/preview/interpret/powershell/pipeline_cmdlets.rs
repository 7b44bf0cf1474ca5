//! The cmdlets that make, filter and pass on values.

use super::binding::Invocation;
use super::{PowerShell, Value};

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

impl PowerShell<'_> {
    /// The items for which `condition` holds, or may hold, with the item in `$_`.
    pub(super) fn keep_where(
        &mut self,
        items: &[Value],
        condition: &dyn Fn(&mut PowerShell<'_>) -> Value,
    ) -> Vec<Value> {
        let (outer, mut kept) = (self.variable("_"), Vec::new());
        for (round, item) in items.iter().enumerate() {
            self.set_variable("_", item.clone());
            let holds = if self.host.has_time_for(round) && !self.host.halted {
                condition(self).truth()
            } else {
                None
            };
            kept.extend((holds != Some(false)).then(|| item.filtered(holds.is_none())));
        }
        self.set_variable("_", outer);
        kept
    }
}

/// Predicts `ForEach-Object`, with blocks or with the name of a member.
pub fn for_each(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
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
            if is_method { shell.method(item, &name, &arguments) } else { shell.property(item, &name) }
        };
        return Value::list(items.iter().map(member)).items().to_vec();
    }
    // Of several blocks, the first runs before the items and the third after them.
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
            output.extend(shell.each_with_block(items, block));
        }
    }
    output
}

/// Predicts `Where-Object`, with a block or with a comparison of one property.
pub fn filter(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let bound = &call.bound;
    shell.keep_where(call.objects(), &|shell| match bound.get("filterscript") {
        Some(Value::Block(block)) => shell.value_of(&block.body),
        Some(name) if !bound.is_refused && !bound.has("not") => {
            let item = shell.variable("_");
            let property = shell.property(&item, &name.to_arg().lossy().to_lowercase());
            match (COMPARISONS.iter().find(|operator| bound.has(operator)), bound.get("value")) {
                (Some(operator), Some(value)) => shell.operate(&property, operator, value),
                _ => property,
            }
        }
        _ => Value::derived([]),
    })
}

/// Predicts `Select-Object` and `Sort-Object`. The order of the items is not known, so any of them may be among
/// the first.
pub fn select(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let bound = &call.bound;
    let picks_some = ["first", "last", "skip", "skiplast", "index", "top", "bottom"]
        .iter()
        .any(|name| bound.get(name).is_some());
    let items = call.objects().iter().map(|item| if picks_some { item.filtered(true) } else { item.clone() });
    match bound.arg("expandproperty").map(|name| name.lossy().to_lowercase()) {
        Some(name) => items.map(|item| shell.property(&item, &name)).collect(),
        None => items.collect(),
    }
}

/// Predicts `Write-Output`.
pub fn write(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    shell.host.restate_as_harmless();
    call.objects().iter().chain(call.bound.rest.iter().flat_map(Value::items)).cloned().collect()
}

/// A cmdlet that puts nothing into the pipeline and changes no file, such as `Write-Host`.
pub fn discard(shell: &mut PowerShell<'_>, _: &Invocation) -> Vec<Value> {
    shell.host.restate_as_harmless();
    shell.host.shell.set_status(Some(true));
    Vec::new()
}

/// Predicts `Set-Variable` and `Set-Alias`.
pub fn define(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let value = call.bound.get("value").or(call.input.as_ref()).cloned().unwrap_or_default();
    match call.bound.get("name").and_then(Value::string).map(|name| name.to_lowercase()) {
        Some(name) if call.name == "set-alias" => shell.variables().set(&format!("alias:{name}"), value),
        Some(name) => shell
            .set_variable(&format!("{}{name}", if call.bound.has("scope") { "script:" } else { "" }), value),
        None => shell.host.shell.forget_variables(),
    }
    Vec::new()
}

/// Predicts `New-Object`.
pub fn new_object(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let name = call.bound.arg("typename").map(|name| name.lossy().to_lowercase()).unwrap_or_default();
    let class = Value::Type(name.trim_start_matches("system.").into());
    vec![shell.method(&class, "new", call.bound.get("argumentlist").map_or(&[], Value::items))]
}
