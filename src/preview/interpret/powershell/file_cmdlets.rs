//! Simulates the cmdlets that change files, by restating each as the Unix command that has the same effect.

use super::binding::CmdletCall;
use super::paths::{self, provider_of};
use super::{output, value_of, variables};
use crate::preview::disk::Kind;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::windows::{Wildcards, child_path};
use crate::preview::interpret::{Interpreter, restate, windows_lookup};
use crate::preview::{Arg, MAY_SELECT_FEWER};

/// Records a cmdlet as the Unix command `program` applied to `paths`. A path on a drive that holds no files gets its
/// own treatment: `HKLM:` becomes a `reg` command, `Cert:` becomes `certutil`, and `Env:` sets a variable.
fn restate_on(interpreter: &mut Interpreter, call: &CmdletCall, program: &str, paths: Vec<Arg>) {
    let (others, files): (Vec<Arg>, Vec<Arg>) =
        paths.into_iter().partition(|path| provider_of(path).is_some());
    let removes = call.name.starts_with("remove") || call.name.starts_with("clear");
    for path in &others {
        match provider_of(path).as_deref() {
            Some("env") => {
                let value = call.bound.get("value").cloned().unwrap_or_default();
                variables::set(
                    &mut interpreter.process(),
                    &format!("env:{}", path.lossy()[4..].trim_start_matches(['\\', '/'])),
                    value,
                );
            }
            Some("variable" | "function" | "alias") => {}
            Some("cert") => restate::as_program(
                interpreter,
                if removes { "certutil -delstore" } else { "certutil -addstore" },
                [path.clone()],
            ),
            Some("hklm" | "hkcu" | "registry") => restate::as_program(
                interpreter,
                if removes { "reg delete" } else { "reg add" },
                [path.clone()],
            ),
            _ => restate::as_program(interpreter, program, [Arg { known: false, ..path.clone() }]),
        }
    }
    if files.is_empty() {
        return restate::as_harmless(interpreter);
    }
    restate::as_program(interpreter, program, files);
    let may_be_filtered_out = |value: &Value| matches!(value, Value::Item(item) if item.may_be_filtered_out);
    if call.bound.values().chain(&call.input).flat_map(Value::items).any(may_be_filtered_out)
        && let Some(action) = interpreter.actions.last_mut().filter(|action| !action.is_ruled_out)
    {
        action.unknown.push(MAY_SELECT_FEWER.into());
        interpreter.disk.mark_uncertain();
    }
}

/// Returns the cmdlet's source paths, grouped with the value that `parameter` has for them. Usually there is one group.
/// If the parameter is a script block, as in `-NewName { $_.Name + '.bak' }`, it is evaluated for each input item, and
/// each item forms a group.
fn paths_with_target(
    interpreter: &mut Interpreter,
    call: &CmdletCall,
    parameter: &str,
) -> Vec<(Vec<Arg>, Arg)> {
    let Some(Value::Block(block)) = call.bound.get(parameter) else {
        return vec![(
            paths::chosen(&mut interpreter.process(), call),
            call.bound.arg(parameter).unwrap_or_else(|| Arg::new(".")),
        )];
    };
    let outer = std::mem::replace(&mut interpreter.output.wanted, true);
    let mut result = |item: &Value| {
        variables::set(&mut interpreter.process(), "_", item.clone());
        (vec![item.to_arg()], value_of(interpreter, &block.body).to_arg())
    };
    let results = call.objects().iter().map(&mut result).collect();
    interpreter.output.wanted = outer;
    results
}

/// Returns the paths that `Set-Content` or `Add-Content` writes to. The pipeline supplies paths only if `-Value`
/// supplies the content.
fn written_paths(process: &mut Process<'_>, call: &CmdletCall) -> Vec<Arg> {
    let has_path = call.bound.get("path").or(call.bound.get("literalpath")).is_some();
    if has_path || call.bound.get("value").is_some() { paths::chosen(process, call) } else { Vec::new() }
}

/// Predicts `Remove-Item`.
pub fn remove(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let mut paths = paths::chosen(&mut interpreter.process(), call);
    let lists_tree = |value: &Value| matches!(value, Value::Item(item) if item.all_of.as_ref().is_some_and(|it| it.is_deep));
    let is_given_tree = call.bound.values().chain(&call.input).flat_map(Value::items).any(lists_tree);
    if call.bound.has("recurse") {
        paths =
            paths.into_iter().flat_map(|path| contents_if_dots(&mut interpreter.process(), path)).collect();
    } else if is_given_tree {
        // `Get-ChildItem -Recurse | Remove-Item` deletes every file of the tree, as `-Recurse` would, but leaves the
        // folders that are not empty.
        paths.retain(|path| {
            interpreter
                .locate_no_follow(path)
                .is_none_or(|it| !it.is_folder() || interpreter.disk.is_empty(&it.path))
        });
    }
    let program = if call.bound.has("recurse") || is_given_tree { "rm -r --" } else { "rm -d --" };
    restate_on(interpreter, call, program, paths);
    Vec::new()
}

/// Replaces `.` or `..` with the folder's contents, since `rm` refuses those names whereas `Remove-Item` may empty
/// them.
fn contents_if_dots(process: &mut Process<'_>, path: Arg) -> Vec<Arg> {
    if !matches!(path.last_part(), b"." | b"..") {
        return vec![path];
    }
    let wildcards = Wildcards { shows_hidden: true, ..Wildcards::default() };
    windows_lookup::matching_paths(process, &child_path(&path, &Arg::new("*")), wildcards)
}

/// Predicts `Copy-Item`. Without `-Recurse`, a folder is copied without its contents.
pub fn copy(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    for (mut sources, destination) in paths_with_target(interpreter, call, "destination") {
        let destination = paths::local(&interpreter.shell, &destination);
        if call.bound.has("recurse")
            && sources.len() > 1
            && sources
                .iter()
                .any(|it| windows_lookup::kind_at(&mut interpreter.process(), it) == Some(Kind::Folder))
        {
            restate::make_missing_folder(interpreter, &destination);
        }
        let is_into_folder =
            windows_lookup::kind_at(&mut interpreter.process(), &destination) == Some(Kind::Folder);
        let recurses = call.bound.has("recurse");
        for folder in sources
            .extract_if(.., |it| {
                !recurses && windows_lookup::kind_at(&mut interpreter.process(), it) == Some(Kind::Folder)
            })
            .collect::<Vec<_>>()
        {
            let inside = child_path(&destination, &folder.with_text(folder.last_part()));
            restate::make_missing_folder(interpreter, if is_into_folder { &inside } else { &destination });
        }
        // If the destination is not a folder, each source replaces it in turn, so only the last source counts.
        let sources =
            if is_into_folder || sources.len() < 2 { sources } else { sources.split_off(sources.len() - 1) };
        if !sources.is_empty() {
            restate_on(
                interpreter,
                call,
                if recurses { "cp -r --" } else { "cp --" },
                [sources, vec![destination]].concat(),
            );
        }
    }
    Vec::new()
}

/// Predicts `Move-Item`, which replaces a file only with `-Force`.
pub fn move_to(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let program = if call.bound.has("force") || call.may_be_unix { "mv --" } else { "mv -n --" };
    for (sources, destination) in paths_with_target(interpreter, call, "destination") {
        let destination = paths::local(&interpreter.shell, &destination);
        let size = if windows_lookup::kind_at(&mut interpreter.process(), &destination) == Some(Kind::Folder)
        {
            sources.len().max(1)
        } else {
            1
        };
        for batch in sources.chunks(size) {
            restate_on(interpreter, call, program, [batch, std::slice::from_ref(&destination)].concat());
        }
    }
    Vec::new()
}

/// Predicts `Rename-Item`.
pub fn rename(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    for (sources, name) in paths_with_target(interpreter, call, "newname") {
        let name = paths::local(&interpreter.shell, &name);
        let name = if name.known { name.with_text(name.last_part()) } else { name };
        for source in sources {
            let target = source.parent().map_or(name.clone(), |folder| child_path(&folder, &name));
            restate_on(interpreter, call, "mv -n -T --", vec![source, target]);
        }
    }
    Vec::new()
}

/// Predicts `New-Item` and `mkdir`. With `-Force`, a new file replaces an existing file.
pub fn create(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let bound = &call.bound;
    let kind = bound
        .arg("itemtype")
        .map_or(if call.name == "mkdir" { "d" } else { "f" }.into(), |it| it.lossy().to_lowercase());
    let folders = if bound.get("path").is_some() { bound.args("path") } else { vec![Arg::new(".")] };
    let named = |folder: &Arg| bound.arg("name").map_or(folder.clone(), |name| child_path(folder, &name));
    let paths: Vec<Arg> = folders
        .iter()
        .map(named)
        .map(|it| if provider_of(&it).is_some() { it } else { paths::local(&interpreter.shell, &it) })
        .collect();
    for path in &paths {
        if let Some(folder) =
            path.parent().filter(|_| bound.has("force") && path.known && provider_of(path).is_none())
        {
            restate::make_missing_folder(interpreter, &folder);
        }
        let target = bound.arg("value").map(|target| paths::local(&interpreter.shell, &target));
        let (program, target) = match kind.chars().next() {
            Some('d' | 'c') => ("mkdir -p --", None),
            Some('s' | 'j') => (if bound.has("force") { "ln -s -f -T --" } else { "ln -s -T --" }, target),
            Some('h') => (if bound.has("force") { "ln -f -T --" } else { "ln -T --" }, target),
            _ if bound.has("force")
                || windows_lookup::kind_at(&mut interpreter.process(), path).is_none() =>
            {
                ("tee --", None)
            }
            _ => continue,
        };
        restate_on(interpreter, call, program, target.into_iter().chain([path.clone()]).collect());
    }
    paths.iter().map(|path| paths::item_at(&mut interpreter.process(), path)).collect()
}

/// Predicts `Set-Content` and `Add-Content`.
pub fn write(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let paths = written_paths(&mut interpreter.process(), call);
    let content = call.bound.get("value").or(call.input.as_ref());
    let program = if call.name == "set-content" { "tee --" } else { "tee -a --" };
    output::with_input(interpreter, content, |interpreter| {
        restate_on(interpreter, call, program, paths.clone())
    });
    // Known content is stored on the simulated disk, since a later command may run the file as a script.
    if let ([path], Some(content), "set-content") =
        (&paths[..], content.filter(|it| it.is_known()), call.name)
        && let Some(place) = interpreter.locate(path).filter(|_| !interpreter.is_ruled_out())
    {
        interpreter.disk.set_text(&place.path, Arg::join(&content.args(), b"\n").bytes());
    }
    Vec::new()
}

/// Predicts `Clear-Content`.
pub fn clear(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let paths = paths::chosen(&mut interpreter.process(), call);
    restate_on(interpreter, call, "truncate -c -s 0 --", paths);
    Vec::new()
}

/// Predicts `Out-File`, `Tee-Object` and the cmdlets that export to a file.
pub fn save(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let bound = &call.bound;
    let path = bound
        .arg("filepath")
        .or(bound.arg("literalpath"))
        .map(|path| paths::local(&interpreter.shell, &path));
    let spares_files = bound.surely_has("noclobber") && !bound.has("append");
    let path = path.filter(|path| {
        !path.text.is_empty()
            && (!spares_files || windows_lookup::kind_at(&mut interpreter.process(), path).is_none())
    });
    let program = if bound.surely_has("append") { "tee -a --" } else { "tee --" };
    output::with_input(interpreter, call.input.as_ref(), |interpreter| {
        restate_on(interpreter, call, program, Vec::from_iter(path))
    });
    if call.name == "tee-object" { call.objects().to_vec() } else { Vec::new() }
}

/// Predicts `Compress-Archive`, which replaces an archive only with `-Force` or `-Update`.
pub fn compress(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let sources = paths::chosen(&mut interpreter.process(), call);
    let Some(mut archive) =
        call.bound.arg("destinationpath").map(|path| paths::local(&interpreter.shell, &path))
    else {
        return Vec::new();
    };
    if !archive.last_part().contains(&b'.') {
        archive.push(&Arg::new(".zip"));
    }
    if call.bound.has("force")
        || call.bound.has("update")
        || windows_lookup::kind_at(&mut interpreter.process(), &archive).is_none()
    {
        restate::as_program(interpreter, "tar -c -f", [archive, Arg::new("--")].into_iter().chain(sources));
    }
    Vec::new()
}

/// Predicts `Set-ItemProperty` and its relatives, which change a value in the registry or an attribute of a file.
pub fn change_property(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let paths = paths::chosen(&mut interpreter.process(), call);
    restate_on(interpreter, call, "touch -c --", paths);
    Vec::new()
}
