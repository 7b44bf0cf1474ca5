//! Evaluates the properties, indices and methods of PowerShell values.

use std::path::Path;

use super::blocks::Scope;
use super::operators::{MAX_REPLACEMENT, searchable_text};
use super::{blocks, dotnet, evaluate, flow, output, paths, value_of};
use crate::preview::interpret::Interpreter;
use crate::preview::interpret::powershell_state::value::{Item, Value};
use crate::preview::interpret::process::Process;
use crate::preview::interpret::windows::path_arg;
use crate::shell::powershell::Accessor;
use crate::text::matching::{one_of, wildcard};

/// Wildcard patterns for the names of methods that change no files, whatever object they are called on.
const HARMLESS_METHODS: &str = "to* get* is* contains* starts* ends* trim* pad* split substring indexof* lastindexof* equals \
    compareto add adddays addhours addminutes addseconds addmonths addyears addrange match matches format insert";

/// Applies one property, method or index to `target`. `written` is the source text of the whole expression.
pub fn access(interpreter: &mut Interpreter, target: &Value, accessor: &Accessor, written: &str) -> Value {
    match accessor {
        Accessor::Property(name) => match evaluate(interpreter, name).string() {
            Some(name) => property(&mut interpreter.process(), target, &name.to_lowercase()),
            None => Value::derived([target]),
        },
        Accessor::Index(index) => {
            let index = evaluate(interpreter, index);
            item_of(target, &index).unwrap_or_else(|| Value::derived([target, &index]))
        }
        Accessor::Method(name, arguments) => {
            let name = evaluate(interpreter, name).to_arg().lossy().to_lowercase();
            let arguments: Vec<Value> =
                arguments.iter().map(|argument| evaluate(interpreter, argument)).collect();
            interpreter.context.written = Some(written.into());
            method(interpreter, target, &name, &arguments)
        }
    }
}

/// Returns the property `name` of `target`, which is an unknown value if the preview cannot compute it.
pub fn property(process: &mut Process<'_>, target: &Value, name: &str) -> Value {
    let found = match (target, name) {
        (Value::Table(_), _) => {
            target.entry(name).cloned().or((!one_of(name, "keys values count")).then_some(Value::Null))
        }
        (Value::Text(text), "length") => {
            text.known.then(|| Value::Number(text.lossy().chars().count() as i64))
        }
        (Value::Item(item), _) if name != "count" => item_property(process, item, name),
        (_, "count" | "length") => target.is_known().then(|| Value::Number(target.items().len() as i64)),
        (Value::Null | Value::Unset(_), _) => Some(target.clone()),
        (Value::List(items), _) => Some(Value::list(items.iter().map(|item| property(process, item, name)))),
        // `$PWD` and `Resolve-Path` give objects, which the preview represents by their paths.
        (Value::Text(text), "path" | "providerpath" | "fullname") if text.known || text.all_of.is_some() => {
            Some(target.clone())
        }
        (Value::Type(_), "directoryseparatorchar") => Some(Value::text(std::path::MAIN_SEPARATOR_STR)),
        _ => None,
    };
    found.unwrap_or_else(|| Value::derived([target]))
}

fn item_property(process: &mut Process<'_>, item: &Item, name: &str) -> Option<Value> {
    let text = |part: Option<&std::ffi::OsStr>| path_arg(Path::new(part.unwrap_or_default())).into();
    Some(match name {
        "fullname" | "path" | "providerpath" | "pspath" => Value::Item(item.clone().into()),
        "name" | "pschildname" => text(item.path.file_name()),
        "basename" => text(if item.is_folder { item.path.file_name() } else { item.path.file_stem() }),
        "extension" => Value::text(
            item.path.extension().map(|it| format!(".{}", it.to_string_lossy())).unwrap_or_default(),
        ),
        "directoryname" | "directory" | "parent" => paths::item_at(process, &path_arg(item.path.parent()?)),
        "psiscontainer" => Value::Bool(item.is_folder),
        "length" if !item.is_folder => {
            Value::Number(process.disk.metadata(&item.path)?.len().try_into().ok()?)
        }
        _ => return None,
    })
}

/// Simulates a call of the method `name` on `target`. A method that the preview neither simulates nor knows to be
/// harmless is recorded as an action with unknown effects.
pub fn method(interpreter: &mut Interpreter, target: &Value, name: &str, arguments: &[Value]) -> Value {
    let found = match (target, name, arguments) {
        (Value::Type(class), ..) => dotnet::static_method(interpreter, class, name, arguments),
        (Value::Block(block), "invoke", _) => Some(Value::collect(blocks::call_block(
            interpreter,
            block,
            arguments.iter().map(Into::into).collect(),
            None,
            Scope::New,
        ))),
        (_, "foreach", [Value::Block(block)]) => {
            Some(Value::list(blocks::each_with_block(interpreter, target.items(), block)))
        }
        (_, "where", [Value::Block(block)]) => {
            Some(Value::list(flow::keep_where(interpreter, target.items(), &|interpreter| {
                value_of(interpreter, &block.body)
            })))
        }
        (Value::List(items), ..) if !one_of(name, "contains add remove clear") => {
            Some(Value::list(items.iter().map(|item| method(interpreter, item, name, arguments))))
        }
        _ => dotnet::file_method(interpreter, target, name, arguments)
            .or_else(|| text_method(target, name, arguments)),
    };
    found.unwrap_or_else(|| {
        let is_harmless = HARMLESS_METHODS.split(' ').any(|pattern| wildcard(pattern, name))
            || matches!(target, Value::List(_) | Value::Table(_))
            || (name == "replace" && !matches!(target, Value::Item(_)));
        for argument in arguments {
            if let Value::Block(block) = argument {
                flow::run_optional(interpreter, |interpreter| {
                    blocks::each_with_block(interpreter, &[Value::unknown("$_")], block)
                });
            }
        }
        let written = interpreter.context.written.clone().unwrap_or_default();
        let result = if is_harmless { Value::Null } else { output::opaque_call(interpreter, &written) };
        Value::derived(arguments.iter().chain([target, &result]))
    })
}

/// Returns `target[index]`, or `None` if that is unknown.
fn item_of(target: &Value, index: &Value) -> Option<Value> {
    match target {
        Value::Table(_) => Some(target.entry(&index.string()?).cloned().unwrap_or_default()),
        Value::List(items) if target.is_known() && !matches!(items.first(), Some(Value::Item(_))) => {
            let index = index.number()?;
            let from_start = if index < 0 { index + items.len() as i64 } else { index };
            Some(usize::try_from(from_start).ok().and_then(|at| items.get(at)).cloned().unwrap_or_default())
        }
        Value::Null | Value::Unset(_) => Some(target.clone()),
        _ => None,
    }
}

/// Evaluates a method of a string, such as `Trim`. Returns `None` if the method or one of the values is unknown.
fn text_method(target: &Value, name: &str, arguments: &[Value]) -> Option<Value> {
    let (text, arguments) =
        (searchable_text(target)?, arguments.iter().map(searchable_text).collect::<Option<Vec<_>>>()?);
    let is_trimmed = |letter: char| {
        if arguments.is_empty() { letter.is_whitespace() } else { arguments.concat().contains(letter) }
    };
    let changed = match (name, &arguments[..]) {
        ("tostring", []) => text,
        ("tolower" | "tolowerinvariant", []) => text.to_lowercase(),
        ("toupper" | "toupperinvariant", []) => text.to_uppercase(),
        ("trim", _) => text.trim_matches(is_trimmed).to_owned(),
        ("trimend", _) => text.trim_end_matches(is_trimmed).to_owned(),
        ("trimstart", _) => text.trim_start_matches(is_trimmed).to_owned(),
        ("replace", [old, new]) if !old.is_empty() && new.len() <= MAX_REPLACEMENT => text.replace(old, new),
        ("split", [separator]) if !separator.is_empty() => {
            return Some(Value::list(text.split(separator).map(Value::text)));
        }
        ("startswith", [start]) => return Some(Value::Bool(text.starts_with(start))),
        ("endswith", [end]) => return Some(Value::Bool(text.ends_with(end))),
        ("contains", [part]) => return Some(Value::Bool(text.contains(part))),
        _ => return None,
    };
    Some(target.to_arg().with_text(changed).into())
}
