//! Simulates the cmdlets that list, test and read files, build paths, or change the current folder.

use std::rc::Rc;

use super::binding::CmdletCall;
use super::paths::{self, ChildItemWalk, NameFilter, provider_of};
use super::{members, output, variables};
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::windows::{child_path, local_path};
use crate::preview::interpret::{Interpreter, restate, windows_lookup};

/// Predicts `Get-ChildItem`.
pub fn list(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let (bound, first) = (&call.bound, interpreter.actions.len());
    if let Some(provider) = bound.args("path").iter().find_map(provider_of) {
        restate::as_program(interpreter, if provider == "env" { "printenv" } else { "true" }, []);
        return vec![Arg { known: false, fed_by: vec![first], ..bound.args("path").remove(0) }.into()];
    }
    restate::as_harmless(interpreter);
    if !interpreter.output.wanted {
        return vec![output::unknown_since(interpreter, first)];
    }
    let depth = match bound.get("depth") {
        Some(depth) => depth.number().and_then(|depth| depth.try_into().ok()).unwrap_or(usize::MAX),
        None if bound.has("recurse") => usize::MAX,
        None => 0,
    };
    let mut filter = NameFilter::new(call);
    let roots = paths::starting_paths(&mut interpreter.process(), call, depth > 0, &mut filter);
    let walk = ChildItemWalk {
        filter: &filter,
        depth,
        shows_hidden: paths::shows_hidden(&interpreter.process(), call),
    };
    let mut found: Vec<Value> =
        roots.iter().flat_map(|root| walk.values_at(&mut interpreter.process(), root)).collect();
    let (only_files, only_folders) = (bound.surely_has("file"), bound.surely_has("directory"));
    found.retain(|value| match value {
        Value::Item(item) if item.is_folder => !only_files,
        Value::Item(_) => !only_folders,
        _ => true,
    });
    if ["attributes", "hidden", "readonly", "system"].iter().any(|name| bound.has(name)) {
        found = found.iter().map(|item| item.maybe_kept_by_filter()).collect();
    }
    if bound.has("name") && depth == 0 {
        found.iter().map(|item| members::property(&mut interpreter.process(), item, "name")).collect()
    } else {
        found
    }
}

/// Predicts `Get-Item` and `Resolve-Path`.
pub fn get(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    restate::as_harmless(interpreter);
    let mut paths = paths::chosen(&mut interpreter.process(), call);
    paths.retain(|path| {
        provider_of(path).is_some() || windows_lookup::exists(&mut interpreter.process(), path) != Some(false)
    });
    let item = |path: &Arg| {
        if provider_of(path).is_some() {
            Arg { known: false, ..path.clone() }.into()
        } else {
            paths::item_at(&mut interpreter.process(), path)
        }
    };
    paths.iter().map(item).collect()
}

/// Predicts `Test-Path`.
pub fn test(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    restate::as_harmless(interpreter);
    let is_plain = ["isvalid", "newerthan", "olderthan"].iter().all(|name| call.bound.get(name).is_none());
    let wanted = call.bound.arg("pathtype").map(|kind| kind.lossy().to_lowercase());
    let Some(path) = paths::chosen(&mut interpreter.process(), call).into_iter().next() else {
        return vec![Value::Bool(false)];
    };
    let exists = windows_lookup::exists(&mut interpreter.process(), &path)
        .filter(|_| is_plain && provider_of(&path).is_none() && call.bound.args("path").len() < 2);
    let is_folder = windows_lookup::kind_at(&mut interpreter.process(), &path) == Some(Kind::Folder);
    let is_wanted = wanted.is_none_or(|kind| kind == "any" || (kind == "container") == is_folder);
    vec![exists.map_or_else(|| Value::derived([]), |exists| Value::Bool(exists && is_wanted))]
}

/// Predicts `Get-Content` and `Select-String`.
pub fn read(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let first = interpreter.actions.len();
    let names_files = call.bound.get("path").or(call.bound.get("literalpath")).is_some()
        || call.name == "get-content"
        || call.objects().iter().any(|object| matches!(object, Value::Item(_)));
    let paths = if names_files { paths::chosen(&mut interpreter.process(), call) } else { Vec::new() };
    restate::as_program(interpreter, "cat --", paths);
    vec![Value::derived(call.input.iter().chain([&output::unknown_since(interpreter, first)]))]
}

/// Predicts `Join-Path`. An empty first path is an error, and gives no result.
pub fn join(_: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let bound = &call.bound;
    let rest = bound.get("childpath").into_iter().chain(bound.get("additionalchildpath")).chain(&bound.rest);
    let rest: Vec<Arg> = rest
        .flat_map(|part| if part.items().is_empty() { vec![part.to_arg()] } else { part.args() })
        .collect();
    let starts = bound.get("path").or(call.input.as_ref()).map(Value::args).unwrap_or_default();
    let starts = starts.into_iter().filter(|start| !start.text.is_empty());
    starts.map(|start| rest.iter().fold(start, |path, part| child_path(&path, part)).into()).collect()
}

/// Predicts `Split-Path`.
pub fn split(_: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let paths = call.bound.get("path").or(call.bound.get("literalpath")).or(call.input.as_ref());
    let is_other_part = ["leafbase", "extension", "qualifier", "noqualifier", "isabsolute"]
        .iter()
        .any(|name| call.bound.has(name));
    let part = |value: &Value| match local_path(&value.to_arg()) {
        path if is_other_part || !path.known => Value::derived([value]),
        path if call.bound.has("leaf") => path.with_text(path.last_part()).into(),
        path => path.parent().unwrap_or_else(|| Arg::new("")).into(),
    };
    paths.map_or(&[][..], Value::items).iter().map(part).collect()
}

/// Predicts `Set-Location`, `Push-Location` and `Pop-Location`.
pub fn change_folder(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    restate::as_harmless(interpreter);
    let here = interpreter.shell.folder.clone();
    let has_path = call.bound.get("path").or(call.bound.get("literalpath")).or(call.input.as_ref()).is_some();
    match (call.name, &paths::given(&mut interpreter.process(), call)[..]) {
        ("pop-location", _) => {
            Rc::make_mut(&mut interpreter.shell.folder_stack)
                .pop()
                .into_iter()
                .for_each(|top| interpreter.shell.enter(top));
        }
        ("set-location", []) if !has_path => {
            let home = variables::home(&interpreter.shell);
            windows_lookup::change_folder(&mut interpreter.process(), &home);
        }
        (_, [folder]) if provider_of(folder).is_some() || folder.text == "-" => interpreter.shell.enter(None),
        (_, [folder]) => windows_lookup::change_folder(&mut interpreter.process(), folder),
        _ => {}
    }
    let has_pushed = call.name == "push-location" && interpreter.shell.status != Some(false);
    Rc::make_mut(&mut interpreter.shell.folder_stack).extend(has_pushed.then_some(here));
    Vec::new()
}
