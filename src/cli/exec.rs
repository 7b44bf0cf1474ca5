//! `guard exec`: checks a command, asks if needed, runs it and records its changes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use serde_json::{Value, json};

use super::sandbox_flags::SandboxFlags;
use crate::agents::under_guard::session_from_env;
use crate::api::proposal::Proposal;
use crate::capture::Capture;
use crate::config::{Config, Overrides};
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::approver::auto_confirmed;
use crate::pipeline::report::{base_json, error_json};
use crate::pipeline::request::{Request, parse_timeout};
use crate::pipeline::stages::{Pipeline, StdioMode};
use crate::platform::bytes::{OsStrExt, OsStringExt};
use crate::platform::exit::Exit;
use crate::programs::search;
use crate::programs::shells::{Language, POWERSHELL_OPTIONS};
use crate::text::escape::{escape, for_json};
use crate::ui::approval::TerminalApprover;
use crate::ui::{output, progress, report};

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// Approve whatever guard would ask about; a denied command stays denied
    #[arg(short, long)]
    yes: bool,
    /// List what would change, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Print one JSON report, with the command's output in it
    #[arg(long)]
    json: bool,
    /// Choose how file changes are recorded
    #[arg(long, value_name = "MODE", default_value = "auto")]
    capture: Capture,
    /// Kill the command and every process that it started after this long; 0 is no limit [default: none, or 30 with
    /// --json]
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Keep at most this many characters of the command's output in the JSON report [default: 10000]
    #[arg(long, value_name = "N")]
    max_output: Option<usize>,
    /// Run in this folder, which must be inside the workspace
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Read the command from a model's JSON: {command, reason, risk}, or a list of these under "commands"
    #[arg(long, value_name = "FILE|-", conflicts_with = "command")]
    proposal: Option<PathBuf>,
    /// The language that the command is written in [default: bash, or powershell on Windows]
    #[arg(long, value_enum, default_value_t, hide_default_value = true)]
    shell: Language,
    /// The command: one quoted argument is run as shell text, and several arguments as a program with its literal
    /// arguments
    #[arg(value_name = "CMD", trailing_var_arg = true, required_unless_present = "proposal")]
    command: Vec<OsString>,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Args {
    /// Parses `exec [--yes] CMD` by hand, or returns `None` for any other command line. Agents use this form for every
    /// command, and building clap's parser would slow each one down.
    pub fn parse_without_clap(argv: &[OsString]) -> Option<Self> {
        let (yes, command) = match argv {
            [_, exec, command] if exec == "exec" => (false, command),
            [_, exec, yes, command] if exec == "exec" && (yes == "--yes" || yes == "-y") => (true, command),
            _ => return None,
        };
        let is_flag = command.as_bytes().starts_with(b"-");
        (!is_flag).then(|| Self { yes, command: vec![command.clone()], ..Self::default() })
    }
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    if let Some(cli) = with_flags_first(&args.command)? {
        return super::dispatch(cli);
    }
    let outcome = execute(&args, overrides);
    if let (Err(error), true) = (&outcome, args.json) {
        output::print_json(&error_json(error))?;
    }
    outcome
}

fn execute(args: &Args, overrides: &Overrides) -> Result<Exit> {
    let mut config = Config::load(overrides, None)?;
    args.sandbox.apply_to(&mut config)?;
    config.max_output_length = args.max_output.unwrap_or(config.max_output_length);
    let mut pipeline = Pipeline::new(
        config,
        if args.json { StdioMode::Collected } else { StdioMode::Inherited },
        session_from_env(),
    )?;
    pipeline.capture = args.capture;
    if cfg!(windows) {
        pipeline.language = args.shell;
    }
    pipeline.meter = Some(progress::snapshot_meter);
    pipeline.approved = auto_confirmed(args.yes);
    let (exit, report) = match args.proposal.as_deref().map(Proposal::read).transpose()? {
        None => run_one(&pipeline, args, Request::new(text_in(args.shell, &args.command)?))?,
        Some(Proposal::One(request)) => run_one(&pipeline, args, request)?,
        Some(Proposal::Batch(requests)) => run_batch(&pipeline, args, requests),
    };
    if args.json {
        output::print_json(&report)?;
    }
    Ok(exit)
}

/// Runs a batch of commands. It stops at the first failure or refusal, and reports on every entry, including those
/// that were skipped.
fn run_batch(pipeline: &Pipeline, args: &Args, requests: Vec<Request>) -> (Exit, Value) {
    let (mut exit, mut results, total) = (Exit::Success, Vec::new(), requests.len());
    for (number, request) in (1..).zip(requests) {
        let command = crate::text::secrets::mask(&request.command);
        let skipped = exit.code() != 0;
        let mut result = base_json("skipped", None).into();
        if !skipped {
            (exit, result) = run_one(pipeline, args, request).unwrap_or_else(|error| {
                output::report_error(&error);
                (Exit::GuardFailed, error_json(&error))
            });
        }
        if args.json {
            if result["command"].is_null() {
                result["command"] = json!(for_json(&command));
            }
            results.push(result);
        } else {
            output::say(&report::batch_entry(number, total, &command, (!skipped).then_some(exit)));
        }
    }
    (exit, json!({"exit_code": exit.code(), "results": results}))
}

/// Runs one command, and returns its exit status and its JSON report. The report is null without `--json`.
fn run_one(pipeline: &Pipeline, args: &Args, request: Request) -> Result<(Exit, Value)> {
    let cwd = match (&args.cwd, request.cwd) {
        (Some(base), Some(own)) => Some(base.join(own)),
        (base, own) => own.or_else(|| base.clone()),
    };
    let command = if args.shell == pipeline.language {
        request.command
    } else {
        through_bash(args.shell, request.command)?
    };
    let request = Request { command, cwd, timeout: args.timeout.or(request.timeout), ..request };
    if args.dry_run {
        let dry_run = pipeline.dry_run(&request)?;
        if args.json {
            return Ok((dry_run.exit(), dry_run.to_json()));
        }
        output::print(&report::dry_run(&dry_run))?;
        return Ok((dry_run.exit(), Value::Null));
    }
    let report = pipeline.exec(&request, &mut TerminalApprover { places: &pipeline.config.places })?;
    if args.json {
        return Ok((report.status.exit(), report.to_json()));
    }
    report::conclude(&report);
    Ok((report.status.exit(), Value::Null))
}

/// Parses the command line again if guard's own flags follow the command, and returns `None` if they do not. In `guard
/// exec "rm -rf x" --dry-run` the flag can only be meant for guard, since no program is called `rm -rf x`.
fn with_flags_first(words: &[OsString]) -> Result<Option<super::Cli>> {
    let [script, rest @ ..] = words else { return Ok(None) };
    let is_script = script.as_bytes().iter().any(|byte| b" \t\n;|&<>".contains(byte));
    let is_assignment = assigned_name(script.as_bytes()).is_some()
        && rest.first().is_some_and(|next| !next.as_bytes().starts_with(b"-"));
    if rest.is_empty() || !is_script || is_assignment || std::path::Path::new(script).exists() {
        return Ok(None);
    }
    let mut argv: Vec<OsString> = std::env::args_os().collect();
    argv.truncate(argv.len().saturating_sub(words.len()));
    let cli = super::Cli::try_parse_from([&argv[..], rest, &["--".into(), script.clone()]].concat());
    match cli {
        Ok(cli) if matches!(&cli.command, super::Command::Exec(args) if args.command.len() == 1) => {
            Ok(Some(cli))
        }
        _ => Err(Error::of(ErrorKind::Input, format!("unexpected {} after the command", escape(&rest[0])))
            .with_hint("put the whole command in one pair of quotes, and guard's options before it")),
    }
}

/// Returns the command's text. Several words are accepted only for bash, since guard cannot quote them exactly for
/// PowerShell or cmd.
fn text_in(language: Language, words: &[OsString]) -> Result<OsString> {
    if language == Language::Bash || words.len() == 1 {
        return Ok(shell_text(words));
    }
    Err(Error::of(ErrorKind::Input, format!("a command for {} must be one argument", language.shell()))
        .with_hint("put the whole command in one pair of quotes"))
}

/// Wraps PowerShell or cmd text in a bash command that starts that shell, such as `cmd.exe /d /s /c TEXT`. The policy,
/// the log and the sandbox all see the wrapped command.
fn through_bash(language: Language, text: OsString) -> Result<OsString> {
    let (programs, options): (&[&str], &[&str]) = match language {
        Language::Bash => return Ok(text),
        Language::PowerShell => (&["pwsh", "pwsh.exe", "powershell.exe"], &POWERSHELL_OPTIONS),
        Language::Cmd => (&["cmd.exe"], &["/d", "/s", "/c"]),
    };
    let program = programs.iter().find(|program| search::on_path(program).is_some()).ok_or_else(|| {
        Error::of(
            ErrorKind::Unsupported,
            format!("cannot run the command: there is no {} on PATH", programs[0]),
        )
        .with_hint("`guard check --shell` judges a command without its shell")
    })?;
    let words: Vec<OsString> = [program].into_iter().chain(options).map(Into::into).chain([text]).collect();
    Ok(shell_text(&words))
}

/// Joins the arguments into bash text. A single argument is shell text already. Several arguments have been expanded by
/// the user's shell, so each is quoted to stay one word, and a leading `NAME=value` stays an assignment.
fn shell_text(words: &[OsString]) -> OsString {
    if let [text] = words {
        return text.clone();
    }
    let mut in_assignments = true;
    let quoted = words.iter().map(|word| {
        let word = word.as_bytes();
        let name = assigned_name(word).filter(|_| in_assignments);
        in_assignments = name.is_some();
        let (assigned, value) = word.split_at(name.map_or(0, |name| name.len() + 1));
        [assigned, &quote(value)].concat()
    });
    OsString::from_vec(quoted.collect::<Vec<_>>().join(&b' '))
}

/// Returns `NAME` if `word` has the form `NAME=value`.
fn assigned_name(word: &[u8]) -> Option<&[u8]> {
    let length = word.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    (length > 0 && word.get(length) == Some(&b'=')).then(|| &word[..length])
}

fn quote(word: &[u8]) -> Vec<u8> {
    if !word.is_empty()
        && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-+=.,/:@%".contains(byte))
    {
        return word.to_vec();
    }
    let pieces: Vec<&[u8]> = word.split(|byte| *byte == b'\'').collect();
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}
