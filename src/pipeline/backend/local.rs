//! Runs a command in a shell on this machine and records its changes, in the sandbox if there is one.

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use super::{Execution, Job, StdioMode, windows_shells};
use crate::capture::{self, CommandSpec, Launch, Watcher};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::pipeline::environment::Environment;
use crate::pipeline::output::{self, Stream};
use crate::pipeline::report::Status;
use crate::platform::bytes::OsStrExt;
use crate::policy::Reason;
use crate::programs::search;

/// The most bytes in one argument of a program. Linux allows 128 KiB, including the closing NUL.
const LONGEST_ARGUMENT: usize = 128 * 1024 - 1;

/// Runs the job's command on this machine, and collects its output unless it shares guard's streams.
pub fn run(job: Job<'_>) -> Result<Execution> {
    let Job { config, request, assessment, stdio, .. } = job;
    let mode = match &assessment.mode {
        Some(mode) => mode.clone(),
        None => capture::choose(job.capture, &assessment.prediction, &config.places)?,
    };
    let mut launch = launch(&job)?;
    launch.command.is_detached = stdio == StdioMode::Detached;
    let mut watcher = OutputCollector { watcher: job.watcher, reader: None, streams: Default::default() };
    let mut drain = Vec::new();
    if stdio != StdioMode::Inherited {
        let collecting = || "cannot collect the command's output";
        let pipes = pipe_output(&mut launch).context(collecting)?;
        for pipe in &pipes {
            drain.push(pipe.try_clone().context(collecting)?);
        }
        watcher.start(pipes, config.max_output_length).context(collecting)?;
    }
    let captured = capture::Job {
        named_cache_paths: Vec::new(),
        launch,
        config,
        shown: &assessment.command,
        session: job.session.cloned(),
        mode,
        prediction: &assessment.prediction,
        timeout: job.timeout,
        cancel: request.cancel.as_deref(),
        role: capture::Role::Command,
        agent: None,
        forward_signals: stdio != StdioMode::Detached,
        drain,
        meter: job.meter,
    };
    let outcome = capture::run(captured, &mut watcher);
    watcher.ended();
    let (outcome, [stdout, stderr]) = (outcome?, watcher.streams);
    Ok(Execution { status: Status::of(outcome.ending), stdout, stderr, recorded: Some(outcome) })
}

/// Returns how to start the shell on the job's command, in the sandbox if there is one.
fn launch(job: &Job<'_>) -> Result<Launch> {
    let (environment, cwd) = (job.environment, job.cwd());
    if cfg!(windows) {
        return windows_shells::command(job.language, job.command(), cwd, environment).map(Launch::new);
    }
    let arguments = bash_arguments(job.command());
    if let Some(sandbox) = job.sandbox {
        // A container has its own bash, so this machine needs none.
        if sandbox.why_no_syscall_capture().is_none() {
            find_bash(environment)?;
        }
        return sandbox.launch(&[vec!["bash".into()], arguments].concat(), cwd, &environment.passed);
    }
    let mut command = CommandSpec::new(find_bash(environment)?);
    command.name = Some("bash".into());
    // The command gets the variables that were filtered when the pipeline was made, and inherits none. A program that
    // embeds guard may have put a secret in its environment since then.
    command.args(arguments).env_clear().envs(environment.passed.iter().cloned());
    // The current folder is set only if it differs from guard's own. guard's folder may be deleted, or lie under a
    // folder that guard cannot enter, and then it can be inherited but not set.
    if std::env::current_dir().map_or_else(|_| cwd.is_dir(), |here| here != cwd) {
        command.current_dir(cwd);
    }
    Ok(Launch::new(command))
}

fn find_bash(environment: &Environment) -> Result<PathBuf> {
    search::all_in(environment.get("PATH"), "bash".as_ref()).next().ok_or_else(|| {
        Error::of(ErrorKind::Unsupported, "cannot run the command: there is no bash on PATH")
            .with_hint("install bash, or add its folder to PATH")
    })
}

/// Returns bash's arguments. A command that is too long for one argument is split over several, which bash joins
/// again.
fn bash_arguments(command: &OsStr) -> Vec<OsString> {
    let mut rest = command.as_bytes();
    if rest.len() <= LONGEST_ARGUMENT {
        let end_of_options = matches!(rest, [b'-' | b'+', ..]).then(|| "--".into());
        return ["-c".into()].into_iter().chain(end_of_options).chain([command.to_owned()]).collect();
    }
    let mut pieces = Vec::new();
    while !rest.is_empty() {
        let most = rest.len().min(LONGEST_ARGUMENT);
        // A piece must not end inside a UTF-8 character, whose later bytes all start with the bits `10`.
        let starts_character = |at: &usize| rest.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
        let (piece, after) = rest.split_at((1..=most).rev().find(starts_character).unwrap_or(most));
        pieces.push(OsStr::from_bytes(piece).to_owned());
        rest = after;
    }
    let joined: String = (1..=pieces.len()).map(|number| format!("${{{number}}}")).collect();
    [vec!["-c".into(), format!("eval \"set --; {joined}\"").into(), "bash".into()], pieces].concat()
}

fn pipe_output(launch: &mut Launch) -> io::Result<[PipeReader; 2]> {
    let ((stdout, to_stdout), (stderr, to_stderr)) = (io::pipe()?, io::pipe()?);
    launch.output = Some([to_stdout, to_stderr]);
    Ok([stdout, stderr])
}

/// Reads the command's output until the command ends, and passes all warnings and questions on to `watcher`.
struct OutputCollector<'a> {
    watcher: &'a mut dyn Watcher,
    reader: Option<Reader>,
    streams: [Stream; 2],
}

/// The thread that reads the command's stdout and stderr, and the pipe that tells it that the command has ended.
struct Reader {
    thread: JoinHandle<([Stream; 2], PipeReader)>,
    tell_ended: PipeWriter,
}

impl OutputCollector<'_> {
    fn start(&mut self, pipes: [PipeReader; 2], limit: usize) -> io::Result<()> {
        let (ended, tell_ended) = io::pipe()?;
        // The thread returns `ended` to keep that pipe open, so that writing to it after the thread has finished
        // raises no SIGPIPE.
        let thread = thread::Builder::new().spawn(move || (output::collect(pipes, &ended, limit), ended))?;
        self.reader = Some(Reader { thread, tell_ended });
        Ok(())
    }
}

impl Watcher for OutputCollector<'_> {
    fn warn(&mut self, message: &str) {
        self.watcher.warn(message);
    }

    fn allow(&mut self, path: &Path, reason: &Reason) -> bool {
        self.watcher.allow(path, reason)
    }

    fn allow_program(&mut self, command: &OsStr, reason: &Reason) -> bool {
        self.watcher.allow_program(command, reason)
    }

    fn ended(&mut self) {
        if let Some(Reader { thread, mut tell_ended }) = self.reader.take() {
            // Closing the pipe would not wake the reader if a process that was forked meanwhile holds a copy, so
            // this writes a byte.
            let _ = io::Write::write_all(&mut tell_ended, b".");
            self.streams = thread.join().map(|(streams, _)| streams).unwrap_or_default();
        }
    }
}
