//! `guard hook`: answers one event from an agent.
//!
//! The agent gets an answer before its timeout even if guard fails, panics or hangs. After such a failure guard blocks
//! a shell command, and lets any other event proceed.

use std::ffi::OsString;
use std::io::Read;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{panic, process, thread};

use crate::agents::Agent;
use crate::agents::hook::event::Event;
use crate::agents::hook::{self, subagents, undo};
use crate::agents::known::ALL;
use crate::agents::spec::answer::{Answer, BLOCK, Reply};
use crate::agents::spec::hooks::Hooks;
use crate::config::Overrides;
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::platform::exit::Exit;
use crate::platform::process::share_one_heap;
use crate::text::words::bytes;
use crate::ui::output;

/// The time after which guard gives up and blocks the command. It is below the 30 s timeout that `guard init` sets,
/// because an agent runs the command unchecked once a hook times out.
const TIME_LIMIT: Duration = Duration::from_secs(25);
/// The time allowed for saving files before a tool call. It is below [`TIME_LIMIT`], so that if saving is too slow,
/// guard still has time to give a verdict, treating the command as impossible to undo.
const RECORDING_TIME: Duration = Duration::from_secs(20);
const LONGEST_INPUT: u64 = 1 << 30;

/// The hook's event, once it has been read. [`fail`] reads it, from any thread, to decide whether to block the tool
/// call.
static EVENT: OnceLock<Event> = OnceLock::new();

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The agent that sends the event, as JSON on stdin
    agent: &'static Agent,
}

impl Args {
    /// Parses `hook AGENT` by hand, or returns `None` for any other command line. The hook runs twice for each tool
    /// call, and building clap's parser would slow each run down.
    pub fn parse_without_clap(argv: &[OsString]) -> Option<Self> {
        match argv {
            [_, hook, name] if hook == "hook" => {
                ALL.into_iter().find(|it| name == it.name).map(|agent| Self { agent })
            }
            _ => None,
        }
    }
}

pub fn run(Args { agent }: Args, overrides: &Overrides) -> Result<Exit> {
    let (deadline, own_process) = (Instant::now() + RECORDING_TIME, process::id());
    panic::set_hook(Box::new(move |panic| {
        // A forked child inherits this panic hook, but only the original process may answer the agent.
        if process::id() == own_process {
            fail(agent, &Error::new(format!("a bug in guard: {panic}")));
        }
    }));
    share_one_heap();
    let respond = || {
        let watchdog = thread::Builder::new().spawn(move || {
            thread::sleep(TIME_LIMIT);
            fail(agent, &Error::new(format!("no answer within {} s", TIME_LIMIT.as_secs())));
        });
        watchdog.context(|| "cannot start a thread")?;
        let mut event = Event::read(agent, &read_input()?)?;
        subagents::join_conversation(&mut event);
        send(&hook::handle(EVENT.get_or_init(|| event), overrides, deadline)?)
    };
    respond().or_else(|error| fail(agent, &error))
}

fn read_input() -> Result<Vec<u8>> {
    let mut input = Vec::new();
    std::io::stdin().take(LONGEST_INPUT + 1).read_to_end(&mut input).context(|| "cannot read stdin")?;
    if input.len() as u64 > LONGEST_INPUT {
        return Err(Error::of(
            ErrorKind::Input,
            format!("the hook's input is over {}", bytes(LONGEST_INPUT)),
        ));
    }
    Ok(input)
}

fn send(answer: &Answer) -> Result<Exit> {
    if let Some(text) = &answer.stderr {
        output::eprint(&format!("{text}\n"));
    }
    answer.json.iter().try_for_each(output::print_json)?;
    Ok(Exit::Code(answer.status))
}

/// Answers the agent after a failure, and exits. The reason for blocking a command goes to both stdout and stderr,
/// since some agents read only one of them.
fn fail(agent: &Agent, error: &Error) -> ! {
    let hint = error.hint().unwrap_or("`guard doctor` checks the set-up");
    let answer = match EVENT.get() {
        Some(event) if undo::Request::in_event(event).is_some() => {
            let error = Error::new(format!("the undo or redo may be only partly done: {error}"))
                .with_hint("`guard undo` or `guard redo` first finishes what was interrupted");
            event.answer(&Reply::Handled(undo::failure(&error)), &[])
        }
        Some(event) if !event.needs_verdict() => {
            event.answer(&Reply::Silence, &[format!("{error}\nhint: {hint}")])
        }
        event => {
            let text = format!(
                "guard: the command is blocked, since guard could not check it: {error}\nhint: {hint}"
            );
            let hooks = event.map(|event| event.hooks).or(agent.hooks.as_ref()).unwrap_or(&Hooks::COMMON);
            let json = (hooks.answer)(&Reply::Deny(text.clone()), "").json;
            Answer { json, stderr: Some(text), status: BLOCK }
        }
    };
    send(&answer).or_log("answer the agent");
    process::exit(answer.status.into())
}
