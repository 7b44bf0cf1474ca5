//! Simulates the start of PowerShell itself, and the cmdlets that run code or that start, list or stop processes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::binding::{CmdletCall, EvaluatedArgument};
use super::blocks::Scope;
use super::{blocks, nested, output, paths, run_text};
use crate::preview::interpret::powershell_state::Variables;
use crate::preview::interpret::powershell_state::value::Value;
use crate::preview::interpret::windows::local_path;
use crate::preview::interpret::{Interpreter, cmd, external, launch, record, restate, windows_lookup};
use crate::preview::{Arg, Stdin};
use crate::programs::windows::bare_name;
use crate::shell::{command_line, powershell};

/// The spellings of one command-line option of `pwsh`, in lower case and without the dash.
#[derive(Clone, Copy)]
struct OptionName {
    full: &'static str,
    /// The shortest prefix of `full` that pwsh accepts.
    shortest: &'static str,
    /// An abbreviation that is not a prefix of `full`.
    alias: Option<&'static str>,
}

impl OptionName {
    fn matches(self, written: &str) -> bool {
        (self.full.starts_with(written) && written.starts_with(self.shortest)) || self.alias == Some(written)
    }
}

const COMMAND: OptionName = OptionName { full: "command", shortest: "c", alias: Some("cwa") };
const ENCODED_COMMAND: OptionName = OptionName { full: "encodedcommand", shortest: "e", alias: Some("ec") };
const FILE: OptionName = OptionName { full: "file", shortest: "f", alias: None };
const WORKING_DIRECTORY: OptionName =
    OptionName { full: "workingdirectory", shortest: "wo", alias: Some("wd") };

/// The options of `pwsh` that take one value, and that other options may follow.
const VALUED_OPTIONS: [OptionName; 8] = [
    OptionName { full: "executionpolicy", shortest: "ex", alias: Some("ep") },
    WORKING_DIRECTORY,
    OptionName { full: "windowstyle", shortest: "w", alias: None },
    OptionName { full: "outputformat", shortest: "o", alias: Some("of") },
    OptionName { full: "inputformat", shortest: "inp", alias: Some("if") },
    OptionName { full: "configurationname", shortest: "config", alias: None },
    OptionName { full: "settingsfile", shortest: "settings", alias: None },
    OptionName { full: "version", shortest: "v", alias: None },
];

/// Where a new PowerShell gets its commands.
enum Source<'a> {
    Text(Arg),
    /// A script file and its arguments.
    File(&'a Arg, &'a [Arg]),
    Input,
}

/// Parses the command line of `pwsh` or `powershell`. Returns the source of its commands, and the value of
/// `-WorkingDirectory` if there is one.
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
        let is = |name: OptionName| option.is_some_and(|written| name.matches(written));
        let source = match (option, rest) {
            (_, [dash]) if dash.text == "-" => Source::Input,
            _ if is(COMMAND) => Source::Text(Arg::join(rest, b" ")),
            (_, [encoded, ..]) if is(ENCODED_COMMAND) => Source::Text(decoded(encoded)),
            (_, [file, arguments @ ..]) if is(FILE) => Source::File(file, arguments),
            // The first operand is a file for pwsh, and a command for Windows PowerShell.
            (None, _) if bare_name(&name) == "pwsh" => Source::File(first, rest),
            (None, _) => Source::Text(Arg::join(args, b" ")),
            (Some(_), _) => {
                folder = if is(WORKING_DIRECTORY) { rest.first() } else { folder };
                args = rest.get(usize::from(VALUED_OPTIONS.into_iter().any(is))..).unwrap_or_default();
                continue;
            }
        };
        return (source, folder);
    }
    (Source::Input, folder)
}

/// Decodes the value of `-EncodedCommand`, which is UTF-16 text in base64.
fn decoded(encoded: &Arg) -> Arg {
    let bytes = encoded.value().and_then(|text| BASE64_STANDARD.decode(text).ok());
    let text = bytes.map(|bytes| {
        let (text, _encoding, _had_errors) = encoding_rs::UTF_16LE.decode(&bytes);
        text.into_owned()
    });
    text.map_or_else(|| Arg { known: false, ..encoded.with_text("$(…)") }, Arg::new)
}

/// Classifies an argument that a script receives from another shell, as either a `-Name` parameter or a value.
fn script_argument(arg: &Arg) -> EvaluatedArgument {
    match arg.lossy().strip_prefix('-').filter(|name| name.starts_with(char::is_alphabetic)) {
        Some(name) if !name.contains(':') => EvaluatedArgument::Parameter(name.to_owned(), None),
        _ => EvaluatedArgument::Value(arg.clone().into()),
    }
}

/// Simulates `pwsh …`, `powershell …` or a `.ps1` file that another shell starts.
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
                    arguments.iter().map(script_argument).collect(),
                    Scope::New,
                );
            }
            Source::Text(text) => Some(text),
            Source::Input => launch::take_script(&mut interpreter.input),
        };
        if text.as_ref().is_none_or(|text| !text.known) {
            // Unknown code is recorded as a call of `sh` or `eval`, so that the policy's rules for commands such as
            // `curl … | sh` apply to it.
            let restated = match &text {
                Some(code) => vec![Arg::new("eval"), code.clone()],
                None if interpreter.input.source != Stdin::Inherited => vec![Arg::new("sh")],
                None => argv.clone(),
            };
            let first = interpreter.actions.len();
            external::start_unknown(interpreter, restated);
            restate::attach_source_text(interpreter, first);
        }
        record::flush_redirects(interpreter);
        if let Some(text) = text {
            interpreter.in_context(
                |context| context.wrappers.push(bare_name(&argv[0].name().to_lowercase()).to_owned()),
                |interpreter| run_partly_known(interpreter, &text),
            );
        }
        interpreter.output.text = None;
        interpreter.shell.set_status(None);
    });
}

/// Simulates `text`, which may be partly unknown. Unknown parts keep their source text, so the rest can often still be
/// parsed.
fn run_partly_known(interpreter: &mut Interpreter, text: &Arg) -> Vec<Value> {
    if !text.known {
        interpreter.shell.forget_variables();
    }
    let is_parsable = || !text.bytes().starts_with(b"$(") && powershell::parse(&text.lossy()).is_ok();
    if text.known || is_parsable() {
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
        // An unknown part anywhere in the text, such as another program's output, would run as code. So the whole call
        // is also recorded as an `eval` of unknown text.
        restate::as_program(interpreter, "eval", [text.with_text("$(…)")]);
    }
    let output = run_partly_known(interpreter, &text);
    if text.known { output } else { vec![output::unknown_since(interpreter, first)] }
}

/// Predicts `Invoke-Command`, `Start-Job` and their relatives.
pub fn invoke_block(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let (bound, first) = (&call.bound, interpreter.actions.len());
    let arguments: Vec<EvaluatedArgument> =
        bound.get("argumentlist").map_or(&[][..], Value::items).iter().map(EvaluatedArgument::from).collect();
    let block =
        bound.values().find_map(|value| if let Value::Block(block) = value { Some(block) } else { None });
    // The computer's name may be given by position, as in `Invoke-Command server { … }`.
    let computer = bound.arg("computername").or(bound.arg("scriptblock").filter(|_| !bound.rest.is_empty()));
    let outer = interpreter.context.clone();
    interpreter.subshell(|interpreter| {
        if let Some(computer) = &computer {
            launch::enter_remote(interpreter, computer, vec![computer.clone()]);
            interpreter.context.wrappers.push("ssh".into());
        }
        match (block, bound.arg("filepath")) {
            (Some(block), _) => drop(blocks::call_block(interpreter, block, arguments, None, Scope::New)),
            (None, Some(file)) => {
                blocks::run_file(interpreter, &paths::local(&interpreter.shell, &file), arguments, Scope::New)
            }
            (None, None) => restate::as_program(interpreter, "eval", bound.arg("scriptblock")),
        }
    });
    interpreter.context = outer;
    vec![output::unknown_since(interpreter, first)]
}

/// Predicts `Start-Process`, which joins its arguments into one command line without quoting them.
pub fn start_process(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let (bound, first) = (&call.bound, interpreter.actions.len());
    let Some(program) = bound.arg("filepath") else { return Vec::new() };
    for file in ["redirectstandardoutput", "redirectstandarderror"].iter().filter_map(|name| bound.arg(name))
    {
        let appends = false;
        restate::redirect_to(interpreter, &paths::local(&interpreter.shell, &file), appends);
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
    Vec::from_iter(bound.has("passthru").then(|| output::unknown_since(interpreter, first)))
}

/// Predicts `Import-Module`. A module may define any variable.
pub fn import_module(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let module =
        paths::local(&interpreter.shell, &call.bound.arg("name").unwrap_or_else(|| Arg::unknown("module")));
    if module.bytes().contains(&b'/') {
        blocks::run_file(interpreter, &module, Vec::new(), Scope::Caller);
    } else {
        output::opaque_call(interpreter, "Import-Module");
    }
    Vec::new()
}

/// Predicts `Get-Process`, and other cmdlets that can list any process on the machine. They are recorded as a call of
/// `ps`, so that the policy can recognise a pipeline that kills what they find.
pub fn list_processes(interpreter: &mut Interpreter, call: &CmdletCall) -> Vec<Value> {
    let first = interpreter.actions.len();
    if let Some(ids) = call.bound.get("id") {
        restate::as_harmless(interpreter);
        return vec![Value::derived([ids])];
    }
    restate::as_program(interpreter, "ps", []);
    vec![output::unknown_since(interpreter, first)]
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
