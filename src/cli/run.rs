//! `guard run`: starts an agent or a shell and records all that it changes, by trapping its system calls or else by
//! comparing snapshots.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::add_dir::AddDir;
use super::sandbox_flags::SandboxFlags;
use super::shell_line;
use super::unattended::Unattended;
use crate::agents::{typed, under_guard};
use crate::capture::{self, AgentBehavior, Capture, CommandSpec, Job, Launch, Mode, Role};
use crate::config::{Config, Overrides};
use crate::disk::Time;
use crate::error::Result;
use crate::pipeline::describe::history;
use crate::pipeline::forecast;
use crate::pipeline::report::{Status, held_space};
use crate::platform::bytes::OsStrExt;
use crate::platform::exit::Exit;
use crate::policy::caches;
use crate::preview::{self, Prediction, PreviewSetup};
use crate::programs::search;
use crate::sandbox::Sandbox;
use crate::store::{self, Operation, Store, Summary};
use crate::text::words::count;
use crate::ui::{output, progress};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Choose how file changes are recorded
    #[arg(long, value_name = "MODE", default_value = "auto")]
    capture: Capture,
    #[command(flatten)]
    add_dir: AddDir,
    #[command(flatten)]
    sandbox: SandboxFlags,
    /// The agent or shell to start, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "AGENT")]
    agent: Vec<OsString>,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let mut config = Config::load(overrides, None)?;
    args.add_dir.apply_to(&mut config)?;
    args.sandbox.apply_to(&mut config)?;
    let mut sandbox = Sandbox::from_config(&config)?;
    let prediction = Prediction::default();
    let mode = forecast::capture_for(&prediction, &config.places, sandbox.as_ref(), args.capture)?;
    if let Some(why) = sandbox.as_ref().and_then(Sandbox::why_no_syscall_capture) {
        output::say(&format!(
            "the policy judges none of the agent's commands, and only the workspace can be undone: {why}"
        ));
    }
    let session = store::SessionId::random();
    let shell = shell_line::set_up(&args.agent, &session, &mode, sandbox.is_some(), &config)?;
    // Static capture saves only the files that a command names, and an agent's command line names none.
    let unrecorded = match &mode {
        Mode::Static(why) if shell.is_none() => {
            let why = why.as_deref().unwrap_or("static capture sees none of its commands");
            Some(format!("what the agent changes cannot be undone, unless its hooks record it: {why}"))
        }
        _ => None,
    };
    if let Some(warning) = &unrecorded {
        output::say(warning);
        output::hint("start it in a project's folder, or set its hooks up with `guard init`");
    }
    let name = args.agent.first().and_then(|program| Path::new(program).file_name());
    let words: Vec<&OsStr> =
        name.into_iter().chain(args.agent.iter().skip(1).map(OsString::as_os_str)).collect();
    let shown = words.join(OsStr::new(" "));
    let named_cache_paths = caches_named_by(&args.agent, &config);
    let mut argv = shell.as_ref().map_or(args.agent, |shell| shell.argv.clone());
    under_guard::keep_work_in_process(&mut argv).into_iter().for_each(output::say);
    let mut launch = match &mut sandbox {
        Some(sandbox) => {
            sandbox.inherit_streams();
            sandbox.launch(&argv, &config.places.cwd, &std::env::vars_os().collect::<Vec<_>>())?
        }
        None => {
            let program = argv.first().cloned().unwrap_or_default();
            // On Windows guard searches PATH itself, since the system would look only for an `.exe`, and npm installs
            // an agent as a `.cmd` file.
            let found = cfg!(windows).then(|| search::on_path(&program)).flatten();
            let mut command = CommandSpec::new(found.map_or(program, Into::into));
            command.args(argv.iter().skip(1));
            Launch::new(command)
        }
    };
    launch.command.envs(config.added_folders_variable());
    launch.command.envs(shell.as_ref().and_then(|shell| shell.variable.clone()));
    let (began, is_joined) = (Time::now(), mode == Mode::Joined);
    let agents = under_guard::KnownAgents::new(argv, &config.places);
    let persons = typed::PersonsShell::new(&agents, session.clone(), &config.places);
    let (behavior, who): (&dyn AgentBehavior, _) =
        if shell.is_some() { (&persons, "shell") } else { (&agents, "agent") };
    let job = Job {
        session: Some(session.clone()),
        role: Role::Agent,
        named_cache_paths,
        agent: Some(behavior),
        meter: Some(progress::snapshot_meter),
        ..Job::foreground(launch, &config, &shown, mode, &prediction)
    };
    let mut watcher = Unattended { config: &config, deferred: Some(Vec::new()) };
    let outcome = capture::run(job, &mut watcher);
    watcher.deferred.iter().flatten().for_each(|message| output::say(message));
    let ending = outcome?.ending;
    if let Some(shell) = shell {
        shell_line::finish(shell, &config, ending);
    }
    if let Some(warning) = &unrecorded {
        // The warning is repeated, since a full-screen agent has wiped it off the screen.
        output::say(warning);
    } else if !is_joined {
        sum_up(&config, &session, began, who).unwrap_or_else(|error| output::report_error(&error));
    }
    Ok(Status::of(ending).exit())
}

/// Returns the paths in shared caches that a command line names, as `guard run -- rm -r ~/.npm` does.
fn caches_named_by(argv: &[OsString], config: &Config) -> Vec<PathBuf> {
    let line = shlex::bytes::try_join(argv.iter().map(|word| word.as_bytes())).unwrap_or_default();
    let env: Vec<_> = std::env::vars_os().collect();
    let setup = PreviewSetup { places: &config.places, env: &env, budget: preview::QUICK_BUDGET };
    caches::named_cache_paths(&preview::predict(OsStr::from_bytes(&line), &setup), &config.places)
}

/// Says what the session changed, and how to see or undo those changes. `who` is "agent" or "shell".
fn sum_up(config: &Config, session: &str, began: Time, who: &str) -> Result<()> {
    let store = Store::open(config)?;
    let own = store.since(began)?.filter(|operation| operation.begin.session.as_deref() == Some(session));
    let is_in_effect = |it: &Operation| it.is_forward() && !it.is_undone();
    let in_effect: Vec<Operation> = own.filter(|it| is_in_effect(it) && it.summary.total() > 0).collect();
    if in_effect.is_empty() {
        output::say(&format!("the {who} changed no files"));
        return Ok(());
    }
    let (counts, operations) =
        (history::counts_in_words(&in_effect), count(in_effect.len() as u64, "operation"));
    let mut total = Summary::default();
    for Operation { summary, .. } in &in_effect {
        total.saved_bytes += summary.saved_bytes;
        total.deleted_trees += summary.deleted_trees;
    }
    let held = held_space(&total).map(|held| format!("; {held}")).unwrap_or_default();
    output::say(&format!("session {session}: {counts}, in {operations}{held}"));
    output::hint(&format!(
        "`guard diff --session {session}` shows it; `guard rollback --session {session}` undoes it"
    ));
    Ok(())
}
