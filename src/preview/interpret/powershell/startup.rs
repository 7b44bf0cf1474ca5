//! Starting PowerShell itself, and the cmdlets that start code or processes, or end them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::binding::{CmdletCall, EvaluatedArgument};
use super::{blocks, nested, output, paths, run_text};
use crate::preview::interpret::powershell_state::Variables;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::windows::local_path;
use crate::preview::interpret::{Interpreter, cmd, external, launch, record, restate, windows_lookup};
use crate::preview::{Arg, Stdin};
use crate::programs::windows::bare_name;
use crate::shell::{command_line, powershell};

/// The options of `pwsh` that take a value, each with its shortest form and any abbreviation that is no prefix.
const VALUED_OPTIONS: [(&str, &str, &str); 8] = [
    ("executionpolicy", "ex", "ep"),
    ("workingdirectory", "wo", "wd"),
    ("windowstyle", "w", ""),
    ("outputformat", "o", "of"),
    ("inputformat", "inp", "if"),
    ("configurationname", "config", ""),
    ("settingsfile", "settings", ""),
    ("version", "v", ""),
];

/// Where a new PowerShell gets its commands.
enum Source<'a> {
    Text(Arg),
    File(&'a Arg, &'a [Arg]),
    Input,
}

/// Reads the command line of `pwsh` or `powershell`, and returns the folder that it starts in too.
fn read_options(argv: &[Arg]) -> (Source<'_>, Option<&Arg>) {
    let (name, mut args, mut folder) = (argv[0].name().to_lowercase(), &argv[1..], None);
    if name.ends_with(".ps1") {
        return (Source::File(&argv[0], args), None);
    }
    while let [first, rest @ ..] = args {
        let text = first.lossy().to_lowercase();
        let option = text
            .strip_prefix(['-', '/'])
            .map(|option| option.trim_start_matches('-'))
            .filter(|it| !it.contains(['/', '.']));
        let is = |(full, shortest, other): (&str, &str, &str)| {
            option.is_some_and(|it| {
                (full.starts_with(it) && it.starts_with(shortest)) || (it == other && !it.is_empty())
            })
        };
        let source = match (option, rest) {
            (_, [dash]) if dash.text == "-" => Source::Input,
            _ if is(("command", "c", "cwa")) => Source::Text(Arg::join(rest, b" ")),
            (_, [encoded, ..]) if is(("encodedcommand", "e", "ec")) => Source::Text(decoded(encoded)),
            (_, [file, arguments @ ..]) if is(("file", "f", "")) => Source::File(file, arguments),
            // The first operand is a file for pwsh, and a command for Windows PowerShell.
            (None, _) if bare_name(&name) == "pwsh" => Source::File(first, rest),
            (None, _) => Source::Text(Arg::join(args, b" ")),
            (Some(_), _) => {
                folder = if is(VALUED_OPTIONS[1]) { rest.first() } else { folder };
                args = rest.get(usize::from(VALUED_OPTIONS.into_iter().any(is))..).unwrap_or_default();
                continue;
            }
        };
        return (source, folder);
    }
    (Source::Input, folder)
}

/// The text of `-EncodedCommand`, which is UTF-16 in base 64.
fn decoded(encoded: &Arg) -> Arg {
    let bytes = encoded.value().and_then(|text| BASE64_STANDARD.decode(text).ok());
    let text = bytes.map(|bytes| encoding_rs::UTF_16LE.decode(&bytes).0.into_owned());
    text.map_or_else(|| Arg { known: false, ..encoded.with_text("$(…)") }, Arg::new)
}

/// Reads one argument that a script got through a command line, as a parameter or a value.
fn as_given(arg: &Arg) -> EvaluatedArgument {
    match arg.lossy().strip_prefix('-').filter(|name| name.starts_with(char::is_alphabetic)) {
        Some(name) if !name.contains(':') => EvaluatedArgument::Parameter(name.to_owned(), None),
        _ => EvaluatedArgument::Value(arg.clone().into()),
    }
}

/// Follows `pwsh …`, `powershell …` or a `.ps1` file that another shell starts.
pub fn start(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let (source, folder) = read_options(&argv);
    interpreter.subshell(|interpreter| {
        (interpreter.shell.powershell, interpreter.shell.may_return) = (Variables::default(), false);
        folder
            .inspect(|folder| windows_lookup::change_folder(&mut interpreter.process(), &local_path(folder)));
        let text = match source {
            Source::File(file, arguments) => {
                return blocks::run_file(
                    interpreter,
                    &local_path(file),
                    arguments.iter().map(as_given).collect(),
                    false,
                );
            }
            Source::Text(text) => Some(text),
            Source::Input => launch::take_script(&mut interpreter.input),
        };
        if text.as_ref().is_none_or(|text| !text.known) {
            // Unknown code is restated as `sh` or `eval`, which the rules know as commands that run other
            // programs' output.
            let restated = match &text {
                Some(code) => vec![Arg::new("eval"), code.clone()],
                None if interpreter.input.source != Stdin::Inherited => vec![Arg::new("sh")],
                None => argv.clone(),
            };
            let first = interpreter.actions.len();
            external::start_unknown(interpreter, restated);
            restate::show_as_written(interpreter, first);
        }
        record::flush_redirects(interpreter);
        if let Some(text) = text {
            interpreter.in_context(
                |context| context.wrappers.push(bare_name(&argv[0].name().to_lowercase()).to_owned()),
                |interpreter| run_outline(interpreter, &text),
            );
        }
        interpreter.output.text = None;
        interpreter.shell.set_status(None);
    });
}

/// Follows `text`. Unresolved parts stand in it as they were written, so the rest can often still be read.
fn run_outline(interpreter: &mut Interpreter, text: &Arg) -> Vec<Value> {
    if !text.known {
        interpreter.shell.forget_variables();
    }
    let has_outline = || !text.bytes().starts_with(b"$(") && powershell::parse(&text.lossy()).is_ok();
    if text.known || has_outline() {
        nested(interpreter, |interpreter| run_text(interpreter, &text.lossy()))
    } else {
        Vec::new()
    }
}

/// Predicts `Invoke-Expression`.
pub fn invoke_expression(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let lines = call.bound.get("command").or(call.input.as_ref()).map(Value::args).unwrap_or_default();
    let (text, first) = (Arg::join(&lines, b"\n"), interpreter.actions.len());
    if !text.known {
        // Wherever another program's output stands in the text, it becomes code.
        restate::as_program(interpreter, "eval", [text.with_text("$(…)")]);
    }
    let output = run_outline(interpreter, &text);
    if text.known { output } else { vec![output::since(interpreter, first)] }
}

/// Predicts `Invoke-Command`, `Start-Job` and their relatives.
pub fn invoke_block(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let (bound, first) = (&call.bound, interpreter.actions.len());
    let arguments: Vec<EvaluatedArgument> =
        bound.get("argumentlist").map_or(&[][..], Value::items).iter().map(EvaluatedArgument::from).collect();
    let block =
        bound.values().find_map(|value| if let Value::Block(block) = value { Some(block) } else { None });
    // A computer's name may come first, without its parameter.
    let computer = bound.arg("computername").or(bound.arg("scriptblock").filter(|_| !bound.rest.is_empty()));
    let outer = interpreter.context.clone();
    interpreter.subshell(|interpreter| {
        if let Some(computer) = &computer {
            launch::go_remote(interpreter, computer, vec![computer.clone()]);
            interpreter.context.wrappers.push("ssh".into());
        }
        match (block, bound.arg("filepath")) {
            (Some(block), _) => drop(blocks::call_block(interpreter, block, arguments, None, false)),
            (None, Some(file)) => {
                blocks::run_file(interpreter, &paths::local(&interpreter.shell, &file), arguments, false)
            }
            (None, None) => restate::as_program(interpreter, "eval", bound.arg("scriptblock")),
        }
    });
    interpreter.context = outer;
    vec![output::since(interpreter, first)]
}

/// Predicts `Start-Process`, which joins its arguments into one command line without quoting them.
pub fn start_process(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let (bound, first) = (&call.bound, interpreter.actions.len());
    let Some(program) = bound.arg("filepath") else { return Vec::new() };
    for file in ["redirectstandardoutput", "redirectstandarderror"].iter().filter_map(|name| bound.arg(name))
    {
        restate::redirect_to(interpreter, &paths::local(&interpreter.shell, &file), false);
    }
    let line = Arg::join(&bound.args("argumentlist"), b" ");
    let words = command_line::split(&line.lossy());
    let args =
        words.iter().map(|word| Arg { known: line.known || !word.contains('$'), ..line.with_text(word) });
    let argv: Vec<Arg> = [program.clone()].into_iter().chain(args).collect();
    let folder = bound.arg("workingdirectory").map(|folder| paths::local(&interpreter.shell, &folder));
    let is_elevated = bound.arg("verb").is_some_and(|verb| verb.text.eq_ignore_ascii_case("runas"));
    output::of_programs(interpreter, |interpreter| {
        folder.inspect(|folder| windows_lookup::change_folder(&mut interpreter.process(), folder));
        interpreter.in_context(
            |context| context.wrappers.extend(is_elevated.then(|| "sudo".into())),
            |interpreter| match bare_name(&local_path(&program).name().to_lowercase()) {
                "cmd" => cmd::start(interpreter, program, &line),
                _ => cmd::start_program(interpreter, argv),
            },
        );
    });
    interpreter.disk.mark_uncertain();
    Vec::from_iter(bound.has("passthru").then(|| output::since(interpreter, first)))
}

/// Predicts `Import-Module`. A module may define any variable.
pub fn import_module(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let module =
        paths::local(&interpreter.shell, &call.bound.arg("name").unwrap_or_else(|| Arg::unknown("module")));
    if module.bytes().contains(&b'/') {
        blocks::run_file(interpreter, &module, Vec::new(), true);
    } else {
        output::opaque_call(interpreter, "Import-Module");
    }
    Vec::new()
}

/// Predicts `Get-Process`, and the other cmdlets that find processes no matter who started them.
pub fn list_processes(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let first = interpreter.actions.len();
    if let Some(ids) = call.bound.get("id") {
        restate::as_harmless(interpreter);
        return vec![Value::derived([ids])];
    }
    restate::as_program(interpreter, "ps", []);
    vec![output::since(interpreter, first)]
}

/// Predicts `Stop-Process`.
pub fn stop_process(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    match call.bound.get("name") {
        Some(names) => restate::as_program(interpreter, "pkill", names.args()),
        None => restate::as_program(
            interpreter,
            "kill",
            call.bound.args("id").into_iter().chain(call.objects().iter().map(Value::to_arg)),
        ),
    }
    Vec::new()
}
