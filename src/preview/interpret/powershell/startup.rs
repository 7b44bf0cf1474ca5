//! Starting PowerShell itself, and the cmdlets that start code or processes, or end them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::binding::Given;
use super::binding::Invocation;
use super::{PowerShell, Value, Variables};
use crate::preview::interpret::Interpreter;
use crate::preview::interpret::windows::local_path;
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
fn as_given(arg: &Arg) -> Given {
    match arg.lossy().strip_prefix('-').filter(|name| name.starts_with(char::is_alphabetic)) {
        Some(name) if !name.contains(':') => Given::Parameter(name.to_owned(), None),
        _ => Given::Value(arg.clone().into()),
    }
}

impl Interpreter {
    /// Follows `pwsh …`, `powershell …` or a `.ps1` file that another shell starts.
    pub(in crate::preview::interpret) fn start_powershell(&mut self, argv: Vec<Arg>) {
        let (source, folder) = read_options(&argv);
        self.subshell(|host| {
            (host.shell.powershell, host.shell.may_return) = (Variables::default(), false);
            folder.inspect(|folder| host.change_windows_folder(&local_path(folder)));
            let text = match source {
                Source::File(file, arguments) => {
                    return PowerShell { host }.run_file(
                        &local_path(file),
                        arguments.iter().map(as_given).collect(),
                        false,
                    );
                }
                Source::Text(text) => Some(text),
                Source::Input => host.take_script(),
            };
            if text.as_ref().is_none_or(|text| !text.known) {
                // Unknown code is restated as `sh` or `eval`, which the rules know as commands that run other
                // programs' output.
                let restated = match &text {
                    Some(code) => vec![Arg::new("eval"), code.clone()],
                    None if host.input.source != Stdin::Inherited => vec![Arg::new("sh")],
                    None => argv.clone(),
                };
                let first = host.actions.len();
                host.start_unknown(restated);
                host.show_as_written(first);
            }
            host.flush_redirects();
            if let Some(text) = text {
                host.in_context(
                    |context| context.wrappers.push(bare_name(&argv[0].name().to_lowercase()).to_owned()),
                    |host| PowerShell { host }.run_outline(&text),
                );
            }
            host.output.text = None;
            host.shell.set_status(None);
        });
    }
}

impl PowerShell<'_> {
    /// Follows `text`. Unresolved parts stand in it as they were written, so the rest can often still be read.
    fn run_outline(&mut self, text: &Arg) -> Vec<Value> {
        if !text.known {
            self.host.shell.forget_variables();
        }
        let has_outline = || !text.bytes().starts_with(b"$(") && powershell::parse(&text.lossy()).is_ok();
        if text.known || has_outline() {
            self.nested(|this| this.run_text(&text.lossy()))
        } else {
            Vec::new()
        }
    }
}

/// Predicts `Invoke-Expression`.
pub fn invoke_expression(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let lines = call.bound.get("command").or(call.input.as_ref()).map(Value::args).unwrap_or_default();
    let (text, first) = (Arg::join(&lines, b"\n"), shell.host.actions.len());
    if !text.known {
        // Wherever another program's output stands in the text, it becomes code.
        shell.host.restate("eval", [text.with_text("$(…)")]);
    }
    let output = shell.run_outline(&text);
    if text.known { output } else { vec![shell.output_since(first)] }
}

/// Predicts `Invoke-Command`, `Start-Job` and their relatives.
pub fn invoke_block(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let (bound, first) = (&call.bound, shell.host.actions.len());
    let arguments: Vec<Given> =
        bound.get("argumentlist").map_or(&[][..], Value::items).iter().map(Given::from).collect();
    let block =
        bound.values().find_map(|value| if let Value::Block(block) = value { Some(block) } else { None });
    // A computer's name may come first, without its parameter.
    let computer = bound.arg("computername").or(bound.arg("scriptblock").filter(|_| !bound.rest.is_empty()));
    let outer = shell.host.context.clone();
    shell.host.subshell(|host| {
        if let Some(computer) = &computer {
            host.go_remote(computer, vec![computer.clone()]);
            host.context.wrappers.push("ssh".into());
        }
        let mut shell = PowerShell { host };
        match (block, bound.arg("filepath")) {
            (Some(block), _) => drop(shell.call_block(block, arguments, None, false)),
            (None, Some(file)) => shell.run_file(&shell.path(&file), arguments, false),
            (None, None) => shell.host.restate("eval", bound.arg("scriptblock")),
        }
    });
    shell.host.context = outer;
    vec![shell.output_since(first)]
}

/// Predicts `Start-Process`, which joins its arguments into one command line without quoting them.
pub fn start_process(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let (bound, first) = (&call.bound, shell.host.actions.len());
    let Some(program) = bound.arg("filepath") else { return Vec::new() };
    for file in ["redirectstandardoutput", "redirectstandarderror"].iter().filter_map(|name| bound.arg(name))
    {
        shell.host.redirect_to(&shell.path(&file), false);
    }
    let line = Arg::join(&bound.args("argumentlist"), b" ");
    let words = command_line::split(&line.lossy());
    let args =
        words.iter().map(|word| Arg { known: line.known || !word.contains('$'), ..line.with_text(word) });
    let argv: Vec<Arg> = [program.clone()].into_iter().chain(args).collect();
    let folder = bound.arg("workingdirectory").map(|folder| shell.path(&folder));
    let is_elevated = bound.arg("verb").is_some_and(|verb| verb.text.eq_ignore_ascii_case("runas"));
    shell.output_of(|host| {
        folder.inspect(|folder| host.change_windows_folder(folder));
        host.in_context(
            |context| context.wrappers.extend(is_elevated.then(|| "sudo".into())),
            |host| match bare_name(&local_path(&program).name().to_lowercase()) {
                "cmd" => host.start_cmd(program, &line),
                _ => host.start_windows_program(argv),
            },
        );
    });
    shell.host.disk.doubt();
    Vec::from_iter(bound.has("passthru").then(|| shell.output_since(first)))
}

/// Predicts `Import-Module`. A module may define any variable.
pub fn import_module(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let module = shell.path(&call.bound.arg("name").unwrap_or_else(|| Arg::unknown("module")));
    if module.bytes().contains(&b'/') {
        shell.run_file(&module, Vec::new(), true);
    } else {
        shell.opaque_call("Import-Module");
    }
    Vec::new()
}

/// Predicts `Get-Process`, and the other cmdlets that find processes no matter who started them.
pub fn list_processes(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let first = shell.host.actions.len();
    if let Some(ids) = call.bound.get("id") {
        shell.host.restate_as_harmless();
        return vec![Value::derived([ids])];
    }
    shell.host.restate("ps", []);
    vec![shell.output_since(first)]
}

/// Predicts `Stop-Process`.
pub fn stop_process(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    match call.bound.get("name") {
        Some(names) => shell.host.restate("pkill", names.args()),
        None => shell.host.restate(
            "kill",
            call.bound.args("id").into_iter().chain(call.objects().iter().map(Value::to_arg)),
        ),
    }
    Vec::new()
}
