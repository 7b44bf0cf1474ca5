//! Handles each `execve`. The policy judges the program's real arguments, and a shell that an agent starts begins a new
//! command.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

use super::caller::Caller;
use super::cleared::ClearedProcesses;
use super::command::{RunningCommand, Shell};
use super::databases::DatabaseSaves;
use super::kernel::Kernel;
use super::operations::{FIRST, Operations};
use super::state::ChangeState;
use super::trap::{Settings, Trap};
use super::{lookup, shortcuts};
use crate::capture::request::tripwires_of;
use crate::capture::{Line, Role};
use crate::config::Config;
use crate::disk::places::Places;
use crate::error::OrLog;
use crate::platform::calls::{I386_ARCH, PathArgument};
use crate::platform::seccomp::Reply;
use crate::platform::worker;
use crate::policy::{self, ExecVerdict, Reason, Verdict};
use crate::preview::{self, Prediction, PreviewSetup};
use crate::store::{Begin, Kind};
use crate::text::escape::escape;

/// The descriptors that the supervisor holds for each running command: two for its operation's files, and one for its
/// shell.
const DESCRIPTORS_PER_COMMAND: u64 = 3;

/// The descriptors that are kept free, since saving a file takes a few for a moment.
const SPARE_DESCRIPTORS: u64 = 32;

/// Judges each program that starts, and begins an operation for each of an agent's commands.
#[derive(Default)]
pub struct ExecHandler {
    /// The process that guard was asked to run, once it has started.
    pub program: Option<Caller>,
    pub database_saves: DatabaseSaves,
    cleared: ClearedProcesses,
    /// The number of commands that the agent has started, from which each command gets a distinct *tag*, the number
    /// that marks its processes.
    commands_begun: u64,
}

impl ExecHandler {
    /// Decides the reply to an `execve`. `argv` and `envp` are addresses in the caller's memory.
    pub fn handle(
        &mut self,
        state: &mut ChangeState,
        trap: &mut Trap<'_>,
        program: PathArgument,
        argv: u64,
        envp: u64,
    ) -> Reply {
        state.same_credentials.forget();
        let Ok(text) = lookup::text(trap, program) else { return Reply::Continue };
        let mut file = if text.as_bytes().starts_with(b"/") {
            trap.caller.proc("root")
        } else {
            trap.caller.link_to(program.fd)
        };
        file.extend(Path::new(&text).strip_prefix("/").unwrap_or(Path::new(&text)));
        // A missing program is ignored, since a search of PATH tries many. A dangling symlink counts as present,
        // because its target may exist inside the caller's sandbox.
        let mode = match std::fs::metadata(&file) {
            Ok(info) => info.mode(),
            Err(_) if file.is_symlink() => 0,
            Err(_) => return Reply::Continue,
        };
        let is_first = self.program.is_none();
        self.program.get_or_insert(trap.caller);
        // The first program is the command's own shell, and the policy has judged that command already.
        if is_first && trap.settings.role != Role::Agent {
            return Reply::Continue;
        }
        let width = if trap.notification.arch == I386_ARCH { 4 } else { 8 };
        let (Ok(argv), Ok(cwd)) =
            (trap.caller.strings(argv, width), std::fs::read_link(trap.caller.proc("cwd")))
        else {
            return Reply::Continue;
        };
        if let Some(line) = trap.settings.agent.and_then(|agent| agent.line_in(&argv)) {
            let environment = trap.caller.strings(envp, width).unwrap_or_default();
            self.follow_line(trap, line, cwd, &environment);
            return Reply::Continue;
        }
        if is_guard_starting_its_worker(trap.caller, &argv) {
            return Reply::Continue;
        }
        let start = trap.operations[trap.operation].tripwires.on_exec(&argv, &cwd, trap.settings.config);
        let is_agents_own = trap.settings.role == Role::Agent && trap.operation == FIRST;
        let command =
            if is_agents_own { trap.settings.agent.and_then(|it| it.command_in(&argv)) } else { None };
        let predicted = command.map(|command| {
            let environment = trap.caller.strings(envp, width).unwrap_or_default();
            PredictedCommand::new(command, cwd.clone(), &environment, trap.settings.config)
        });
        if is_first {
            // The user typed the first program's command line, so the programs that it names need no question when they
            // start.
            if let Some(PredictedCommand { prediction, .. }) = &predicted {
                trap.operations[FIRST].tripwires.announce_programs(&prediction.actions, false);
            }
            if start != ExecVerdict::Harmless {
                self.cleared.add(trap.caller);
            }
            return Reply::Continue;
        }
        let denial = match (&start, &predicted) {
            (ExecVerdict::Deny(reason), _) => Some(reason.clone()),
            (_, Some(predicted)) => self.begin_command(trap, predicted),
            (_, None) => None,
        };
        if let Some(reason) = denial {
            return refuse_start(trap, &format!("denied: {} [{}]", reason.message, reason.rule));
        }
        // This `execve` is held until a database has been saved, and is then handled again, so the user is not asked
        // yet.
        if self.database_saves.are_pending() && trap.operation == FIRST {
            return Reply::Continue;
        }
        match start {
            ExecVerdict::Ask(reason) if !self.may_start(trap, &argv, &cwd, &reason) => {
                return Reply::Fail(libc::EPERM);
            }
            ExecVerdict::Ask(_) | ExecVerdict::Cleared => self.cleared.add(trap.caller),
            ExecVerdict::Harmless | ExecVerdict::Deny(_) => {}
        }
        if gains_privileges(&file, mode) {
            let name = escape(&text);
            let way_out = "run it with `guard exec --capture snapshot`";
            trap.tell_once(&format!("{name} gets no privileges under syscall capture; {way_out}"));
        }
        shortcuts::remove_trees_at_once(state, trap, &text, &argv, &cwd);
        Reply::Continue
    }

    /// Asks the user whether a program whose effect cannot be undone may start, unless an earlier answer covers it.
    fn may_start(&mut self, trap: &mut Trap<'_>, argv: &[OsString], cwd: &Path, reason: &Reason) -> bool {
        if self.cleared.covers(trap.caller) {
            return true;
        }
        // Quoting cannot fail, since it refuses only NUL and arguments hold none.
        let line = shlex::bytes::try_join(argv.iter().map(|word| word.as_bytes())).unwrap_or_default();
        let program = (OsString::from_vec(line), cwd.to_owned());
        let command = &mut trap.operations[trap.operation];
        // An earlier answer is reused, since a search of PATH may try again after a refusal.
        if let Some((_, allowed)) = command.program_answers.iter().find(|(asked, _)| *asked == program) {
            return *allowed;
        }
        let allowed = trap.front.ask_to_start(&program.0, reason);
        // An answer is not remembered for programs that the agent starts itself, because an agent runs for hours.
        if !command.is_agents_own_work() {
            command.program_answers.push((program, allowed));
        }
        if !allowed && (trap.settings.role == Role::Agent || !trap.front.is_listening()) {
            let way_on = if trap.front.is_listening() {
                "A person can allow it with `guard approve`"
            } else {
                "There is nobody to ask, since the command has returned"
            };
            refuse_start(trap, &format!("not started: {} {way_on} [{}]", reason.message, reason.rule));
        }
        allowed
    }

    /// Begins an operation for a shell that the agent is starting, and for all of that shell's descendants. Returns the
    /// reason if the policy denies the command. No operation begins while a database is still being saved for the
    /// command.
    fn begin_command(&mut self, trap: &mut Trap<'_>, predicted: &PredictedCommand) -> Option<Reason> {
        let PredictedCommand { command, places, prediction } = predicted;
        let config = trap.settings.config;
        let decision = policy::judge(prediction, config, policy::Coverage::Everything.into());
        if decision.verdict == Verdict::Deny {
            return decision.reasons.into_iter().next();
        }
        let begin =
            Begin { session: trap.settings.session.clone(), ..Begin::new(Kind::Exec, command, places) };
        let begin = policy::effects::describe_for_undo(begin, prediction, config);
        self.database_saves.open_call(trap, &begin, prediction);
        if self.database_saves.are_pending() {
            return None;
        }
        let tripwires = tripwires_of(prediction, config, trap.settings.agent);
        self.commands_begun += 1;
        // A command that gets no operation of its own is still captured, as part of the agent's own work.
        if !has_room_for_command(trap.operations) {
            log::warn!("too few descriptors for another operation");
            return None;
        }
        let (pid, pidfd) = trap.caller.pidfd()?;
        let tag = trap.caller.set_tag(self.commands_begun).or_log("mark a command")?;
        trap.settings.tidy_if_due();
        let mut running = RunningCommand::new(begin, tripwires);
        running.database_call = self.database_saves.take_key(trap.notification.id);
        (running.tag, running.shell) = (Some(tag), Some(Shell { pid, pidfd }));
        trap.operation = trap.operations.add(running);
        None
    }

    /// Ends the operation of the last line that a person typed into a shell under `guard run`, and begins one for the
    /// next line.
    ///
    /// The interactive shell itself carries the line's *tag*, the number that marks a command's processes, until its
    /// next prompt, so that its redirects count as the line's, and the programs that it starts inherit the tag. The
    /// calling process is `guard shell-line`, which the shell waits for.
    fn follow_line(&mut self, trap: &mut Trap<'_>, line: Line, cwd: PathBuf, env: &[OsString]) {
        let Some(shell) = self.program else { return };
        // The shell and `guard shell-line` both lose their tag, since a living process with that tag would keep the
        // last line's operation open.
        for process in [trap.caller, shell] {
            process.set_tag(0).or_log("take a line's tag off");
        }
        // Several lines that are pasted at once have no prompt between them, so their exit status is not reported.
        let ending = if let Line::Ends(ending) = line { Some(ending) } else { None };
        let running = running_shells(trap.operations).next().map(|(index, _)| index);
        if let Some(index) = running {
            trap.operations[index].end(ending);
            trap.operations.observe_now(index);
            self.database_saves.close_call(&mut trap.operations[index], trap.front);
        }
        retire_commands(trap.operations, trap.settings);
        trap.operation = FIRST;
        let Line::Starts(text) = line else { return };
        let marker = std::mem::replace(&mut trap.caller, shell);
        // A typed line runs even if the policy denies it. Its actions then do not count as approved, so the tripwires
        // check each of them.
        if let Some(denial) =
            self.begin_command(trap, &PredictedCommand::new(text, cwd, env, trap.settings.config))
        {
            log::debug!("a typed line is denied by {}", denial.rule);
        }
        (trap.caller, trap.operation) = (marker, FIRST);
    }
}

/// Shows `message`, and returns the reply that fails the `execve`.
fn refuse_start(trap: &mut Trap<'_>, message: &str) -> Reply {
    // The caller is a child of the agent that was about to start a program, so writing to its stderr does not disturb
    // the agent's screen.
    if trap.operations[trap.operation].is_agents_own_work() {
        trap.caller.tell(&format!("guard: {message}\n"));
    }
    trap.tell(message);
    Reply::Fail(libc::EPERM)
}

/// Returns whether the supervisor has enough free file descriptors to record one more command separately.
fn has_room_for_command(operations: &Operations<Kernel>) -> bool {
    let needed = (operations.all().len() as u64 + 1) * DESCRIPTORS_PER_COMMAND + SPARE_DESCRIPTORS;
    getrlimit(Resource::Nofile).current.is_none_or(|limit| needed < limit)
}

/// Closes the operations of the commands whose processes have all ended.
pub fn retire_commands(operations: &mut Operations<Kernel>, settings: &Settings<'_>) {
    if operations.retire() {
        settings.tidy_if_due();
    }
}

/// Returns the pidfd of each shell that is still running, with the index of its command in `operations`.
pub fn running_shells(operations: &Operations<Kernel>) -> impl Iterator<Item = (usize, BorrowedFd<'_>)> {
    let running = operations.all().iter().enumerate().filter(|(_, command)| command.ended.is_none());
    running.filter_map(|(index, command)| Some((index, command.shell.as_ref()?.pidfd.as_fd())))
}

/// A command that a shell is about to run, with its preview.
struct PredictedCommand {
    command: OsString,
    places: Places,
    prediction: Prediction,
}

impl PredictedCommand {
    fn new(command: OsString, cwd: PathBuf, environment: &[OsString], config: &Config) -> Self {
        let pair = |entry: &OsString| {
            let (name, value) =
                entry.as_bytes().split_at(entry.as_bytes().iter().position(|byte| *byte == b'=')?);
            Some((OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(&value[1..]).to_owned()))
        };
        let env: Vec<(OsString, OsString)> = environment.iter().filter_map(pair).collect();
        let places = Places { cwd, ..config.places.clone() };
        let prediction = preview::predict(
            &command,
            &PreviewSetup { places: &places, env: &env, budget: preview::QUICK_BUDGET },
        );
        Self { command, places, prediction }
    }
}

/// Returns whether a guard process under this supervisor, such as a hook, is starting its own background worker. A
/// worker that somebody names on a command line, as in `guard run -- guard __worker`, does not count, so the policy
/// still stops it.
fn is_guard_starting_its_worker(caller: Caller, argv: &[OsString]) -> bool {
    let names_a_worker =
        |line: Vec<u8>| line.split(|byte| *byte == 0).any(|word| word == worker::SUBCOMMAND.as_bytes());
    argv.get(1).is_some_and(|word| word == worker::SUBCOMMAND)
        && caller.runs_same_program_as(Caller::supervisor())
        && std::fs::read(caller.proc("cmdline")).is_ok_and(|line| !names_a_worker(line))
}

/// Returns whether the program is setuid or has file capabilities. Under a seccomp filter, the kernel ignores both.
fn gains_privileges(file: &Path, mode: u32) -> bool {
    let has_capabilities = || rustix::fs::getxattr(file, "security.capability", &mut [0_u8; 0][..]).is_ok();
    !rustix::process::geteuid().is_root() && (mode & libc::S_ISUID != 0 || has_capabilities())
}
