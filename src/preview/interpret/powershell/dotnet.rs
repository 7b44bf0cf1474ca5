//! Simulates the .NET methods that change files, build paths or download code, such as `[IO.File]::Delete`.

use super::{output, paths, variables};
use crate::preview::Arg;
use crate::preview::interpret::limits::PARSING_COST;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::windows::{child_path, local_path};
use crate::preview::interpret::{Interpreter, restate, windows_lookup};
use crate::shell::powershell;
use crate::text::matching::one_of;

/// The .NET types that have no method that changes a file.
const HARMLESS_TYPES: &str =
    "string math regex guid datetime timespan convert console int char text.encoding uri version";

/// Simulates a static method of `class`, or a method of an instance of `class`. Returns the method's result, or `None`
/// if the preview does not know the method.
pub fn static_method(
    interpreter: &mut Interpreter,
    class: &str,
    name: &str,
    arguments: &[Value],
) -> Option<Value> {
    let first = interpreter.actions.len();
    let args: Vec<Arg> = arguments.iter().map(Value::to_arg).collect();
    Some(match (class, name, &args[..]) {
        ("io.file" | "io.directory" | "microsoft.visualbasic.fileio.filesystem", ..) => {
            return on_files(interpreter, class, name, arguments);
        }
        ("io.fileinfo" | "io.directoryinfo", "new", [path]) => {
            paths::item_at(&mut interpreter.process(), path)
        }
        ("io.streamwriter", "new", [path, rest @ ..]) => {
            restate::as_program(
                interpreter,
                if rest.first().is_some_and(|it| it.text == "True") { "tee -a --" } else { "tee --" },
                [local_path(path)],
            );
            Value::Type(class.into())
        }
        ("io.path", "combine" | "join", [start, rest @ ..]) => {
            let restarts = |part: &Arg| name == "combine" && local_path(part).bytes().starts_with(b"/");
            let join = |path: Arg, part: &Arg| {
                if restarts(part) || path.text.is_empty() { part.clone() } else { child_path(&path, part) }
            };
            rest.iter().fold(start.clone(), join).into()
        }
        ("io.path", "getfullpath", [path]) => {
            paths::item_at(&mut interpreter.process(), path).to_arg().into()
        }
        ("io.path", "getfilename", [path]) => path.with_text(local_path(path).last_part()).into(),
        ("io.path", "getdirectoryname", [path]) => local_path(path).parent()?.into(),
        ("io.path", "gettempfilename", []) => new_temp_file(interpreter),
        ("io.path", "gettemppath", []) => temp_folder(&interpreter.process()).into(),
        ("string", "isnullorempty" | "isnullorwhitespace", [text]) => {
            Value::Bool(text.value()?.trim_ascii().is_empty())
        }
        ("environment", "getfolderpath", [folder]) => {
            special_folder(&interpreter.shell, &folder.lossy().to_lowercase())?.into()
        }
        ("environment", "getenvironmentvariable", [name]) if name.known => {
            variables::get(&mut interpreter.process(), &format!("env:{}", name.lossy()))
        }
        ("environment", "setenvironmentvariable", [name, _]) => {
            variables::set(
                &mut interpreter.process(),
                &format!("env:{}", name.lossy()),
                arguments[1].clone(),
            );
            Value::Null
        }
        ("environment", "setenvironmentvariable", [name, value, _]) => {
            restate::as_program(interpreter, "setx", [name.clone(), value.clone()]);
            Value::Null
        }
        ("convert", "frombase64string", _) => {
            restate::as_program(interpreter, "base64 -d", []);
            output::unknown_since(interpreter, first)
        }
        ("scriptblock", "create", [text]) => {
            match text.known.then(|| powershell::parse(&text.lossy()).ok()).flatten() {
                Some(body) if interpreter.limits.count_bytes(text.text.len() * PARSING_COST) => {
                    Value::Block(powershell::ScriptBlock { body, written: text.lossy().into_owned() }.into())
                }
                _ => Value::derived(arguments),
            }
        }
        (_, "downloadstring" | "downloaddata" | "downloadfile", [address, file @ ..]) => {
            let saved = file.iter().take(1).flat_map(|file| [Arg::new("-o"), local_path(file)]);
            restate::as_program(interpreter, "curl", saved.chain([address.clone()]));
            output::unknown_since(interpreter, first)
        }
        (_, "new", _) if !class.starts_with("io.") => Value::Type(class.into()),
        _ if one_of(class, HARMLESS_TYPES) => Value::derived(arguments),
        _ => return None,
    })
}

/// Simulates a method of a class such as `IO.File` or `IO.Directory`, by restating it as a Unix command.
fn on_files(interpreter: &mut Interpreter, class: &str, name: &str, arguments: &[Value]) -> Option<Value> {
    let first = interpreter.actions.len();
    let paths: Vec<Arg> = arguments.iter().map(|argument| local_path(&argument.to_arg())).collect();
    // A flag after the paths means "recursive" for `Delete`, and "overwrite" for `Move` and `Copy`.
    let may_be_true = |at: usize| arguments.get(at).is_some_and(|flag| flag.truth() != Some(false));
    let (program, path_count) = match name {
        "exists" => {
            return Some(
                windows_lookup::exists(&mut interpreter.process(), paths.first()?)
                    .map_or_else(|| Value::derived([]), Value::Bool),
            );
        }
        "delete" if class == "io.directory" && !may_be_true(1) => ("rmdir --", 1),
        "delete" if class == "io.file" => ("rm -f --", 1),
        "delete" | "deletefile" | "deletedirectory" => ("rm -r --", 1),
        "open"
            if paths.get(1).is_some_and(|mode| one_of(&mode.lossy().to_lowercase(), "create truncate")) =>
        {
            ("tee --", 1)
        }
        "createdirectory" => ("mkdir -p --", 1),
        "writealltext" | "writealllines" | "writeallbytes" | "create" | "createtext" | "openwrite" => {
            ("tee --", 1)
        }
        "appendalltext" | "appendalllines" | "appendallbytes" | "appendtext" => ("tee -a --", 1),
        "readalltext" | "readalllines" | "readallbytes" | "readlines" | "openread" | "opentext" => {
            ("cat --", 1)
        }
        "move" => (if may_be_true(2) { "mv -T --" } else { "mv -n -T --" }, 2),
        "replace" => ("mv -T --", 2),
        "copy" => (if may_be_true(2) { "cp -T --" } else { "cp -n -T --" }, 2),
        _ => return None,
    };
    restate::as_program(interpreter, program, paths.into_iter().take(path_count));
    Some(if name.starts_with("read") { output::unknown_since(interpreter, first) } else { Value::Null })
}

/// Simulates `Delete`, `MoveTo` or `CopyTo` on a file or folder, and `Delete` or `Kill` on an unknown object. Returns
/// `None` for any other call.
pub fn file_method(
    interpreter: &mut Interpreter,
    target: &Value,
    name: &str,
    arguments: &[Value],
) -> Option<Value> {
    let is_folder = match target {
        Value::Item(item) => item.is_folder,
        Value::Text(text) if !text.known && name == "delete" => !arguments.is_empty(),
        Value::Text(text) if !text.known && name == "kill" => {
            restate::as_program(interpreter, "kill", [Arg::clone(text)]);
            return Some(Value::Null);
        }
        _ => return None,
    };
    let name = match name {
        "delete" => "delete",
        "moveto" => "move",
        "copyto" => "copy",
        _ => return None,
    };
    let arguments: Vec<Value> = [target].into_iter().chain(arguments).cloned().collect();
    on_files(interpreter, if is_folder { "io.directory" } else { "io.file" }, name, &arguments)
}

pub fn new_temp_file(interpreter: &mut Interpreter) -> Value {
    let first = interpreter.actions.len();
    restate::as_program(interpreter, "mktemp", []);
    output::unknown_since(interpreter, first)
}

fn temp_folder(process: &Process<'_>) -> Arg {
    let named =
        windows_lookup::variable(process, "TEMP").or_else(|| windows_lookup::variable(process, "TMPDIR"));
    child_path(&named.unwrap_or_else(|| Arg::new("/tmp")), &Arg::new(""))
}

fn special_folder(shell: &Shell, name: &str) -> Option<Arg> {
    match name {
        "userprofile" => Some(variables::home(shell)),
        "desktop" => Some(child_path(&variables::home(shell), &Arg::new("Desktop"))),
        "mydocuments" | "personal" => Some(child_path(&variables::home(shell), &Arg::new("Documents"))),
        _ => None,
    }
}
