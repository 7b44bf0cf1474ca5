//! `guard -c CMD`: lets guard be an agent's shell. It refuses denied commands, stops risky actions that show only while
//! a command runs, and never prompts.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::unattended::Unattended;
use crate::agents::under_guard;
use crate::capture::{self, Capture, CommandSpec, Job, Launch, Mode, Role};
use crate::config::{Config, Overrides};
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::forecast;
use crate::pipeline::report::{Status, held_space_unless_rebuild};
use crate::platform::bytes::OsStrExt;
use crate::platform::command::replace_this_process;
use crate::platform::exit::Exit;
use crate::policy::{self, Verdict};
use crate::preview::{PreviewSetup, QUICK_BUDGET};
use crate::programs::search;
use crate::programs::shells::SHELLS_TO_POSE_AS;
use crate::sandbox::Sandbox;
use crate::text::escape::escape;
use crate::ui::{output, report};

/// The long options of bash and zsh that agents put before `-c`.
const LONG_OPTIONS: [&str; 5] = ["--norc", "--noprofile", "--login", "--posix", "--no-rcs"];
/// The letters of a shell's short options. If guard's first argument is made only of these, as `-lc` is, guard is being
/// called as a shell.
const SHORT_OPTIONS: &[u8] = b"clieuxfs";
/// How many bytes at the start of a script are searched for the name of the shell that it was written for.
const SCRIPT_START_BYTES: usize = 1000;

/// A call of guard with the arguments of a shell, such as `-lc COMMAND`.
pub struct ShellCall {
    /// The shell's name, if guard was started through a link called `bash`, `zsh` or `sh`.
    posing_as: Option<&'static str>,
    arguments: Vec<OsString>,
}

impl ShellCall {
    /// Recognises a shell's command line. Returns `None` if guard was called in any other way.
    pub fn recognize(argv: &[OsString]) -> Option<Self> {
        let (program, arguments) = argv.split_first()?;
        let posing_as = SHELLS_TO_POSE_AS.into_iter().find(|shell| Path::new(program).ends_with(shell));
        let is_shell_option = |word: &OsString| match word.as_bytes() {
            [b'-', letters @ ..]
                if !letters.is_empty() && letters.iter().all(|it| SHORT_OPTIONS.contains(it)) =>
            {
                true
            }
            _ => is_long_option(word),
        };
        (posing_as.is_some() || arguments.first().is_some_and(is_shell_option))
            .then(|| Self { posing_as, arguments: arguments.to_vec() })
    }

    /// Checks the command, and runs it in the real shell. If guard has nothing to record or to sandbox, this process is
    /// replaced by that shell, and the function does not return.
    pub fn run(self) -> Result<Exit> {
        if cfg!(windows) {
            return Err(Error::of(
                ErrorKind::Unsupported,
                "using guard as an agent's shell needs Linux or macOS",
            )
            .with_hint("`guard exec` runs one command, and `guard init` sets an agent's hooks up"));
        }
        let script =
            under_guard::script_of(&[&["bash".into()], &self.arguments[..]].concat()).map(OsStr::to_owned);
        let shell = self.real_shell(script.as_deref().unwrap_or_default())?;
        let arguments = self.arguments_for(&shell);
        let mut command = CommandSpec::new(&shell);
        command.name = Some(shell.file_name().unwrap_or_default().into());
        command.args(&arguments);
        let become_shell = |command: CommandSpec| {
            Error::caused(
                format!("cannot start {}", escape(&shell)),
                replace_this_process(&mut command.to_command(None)),
            )
        };
        // A call of `guard hook` needs no check. Nor does an interactive shell that another guard process already
        // records.
        if script.as_deref().is_some_and(under_guard::is_guard_hook)
            || (script.is_none() && capture::is_guarded())
        {
            return Err(become_shell(command));
        }
        let config = Config::load(&Overrides::default(), None)?;
        let (env, sandbox) = (env::vars_os().collect::<Vec<_>>(), Sandbox::from_config(&config)?);
        let text = under_guard::unwrap_script(script.as_deref().unwrap_or_default());
        let setup = PreviewSetup { places: &config.places, env: &env, budget: QUICK_BUDGET };
        let (prediction, mut mode) = forecast::of(&shell, &text, &setup, sandbox.as_ref(), Capture::Auto)?;
        let session = under_guard::session_from_env();
        let context = policy::Context { coverage: mode.coverage(), session: session.as_deref() };
        let decision = policy::judge(&prediction, &config, context);
        if decision.verdict == Verdict::Deny {
            report::explain_denial(&decision.reasons);
            return Ok(Exit::Refused);
        }
        let argv = [&[shell.clone().into()], &arguments[..]].concat();
        let is_helper = under_guard::is_helper_of_calling_agent(&argv);
        // Another guard process (`Mode::Joined`) or the agent's hooks may already record this command. A helper is a
        // command that the agent runs for itself, such as its status line. It needs no record unless the preview lists
        // a change.
        let is_recorded_elsewhere = match mode {
            Mode::Syscall => false,
            Mode::Joined => true,
            _ if is_helper => prediction.changes.is_empty(),
            _ => session.as_ref().is_some_and(|session| capture::snapshot::do_hooks_record(&config, session)),
        };
        if is_recorded_elsewhere && sandbox.is_none() {
            if mode != Mode::Joined {
                command.env(capture::UNSUPERVISED_MARK, "1");
            }
            return Err(become_shell(command));
        }
        let launch = match &sandbox {
            Some(sandbox) => sandbox.launch(&argv, &config.places.cwd, &env)?,
            None => Launch::new(command),
        };
        let written = under_guard::shell_command(&argv);
        let role = if is_helper || written.is_none() { Role::AgentHelper } else { Role::AgentShell };
        match &mode {
            // A command that the agent runs for itself, such as its status line, gets no snapshot. It runs very often,
            // and a snapshot would blame it for what other processes change meanwhile.
            Mode::Snapshot(_) if is_helper => mode = Mode::Static(None),
            Mode::Static(Some(why)) if !is_helper => {
                output::say(&format!("only what the command names can be undone: {why}"));
            }
            _ => {}
        }
        let may_warn = role == Role::AgentShell && mode != Mode::Joined;
        let shown = written.or(script).unwrap_or_else(|| argv.join(OsStr::new(" ")));
        let behavior = under_guard::KnownAgents::new(Vec::new(), &config.places);
        let job = Job {
            role,
            agent: Some(&behavior),
            session,
            ..Job::foreground(launch, &config, &shown, mode, &prediction)
        };
        let done = capture::run(job, &mut Unattended { config: &config, deferred: None })?;
        if may_warn && let Some(held) = held_space_unless_rebuild(&done.summary) {
            output::say(&held);
        }
        Ok(Status::of(done.ending).exit())
    }

    /// Returns the arguments with the spelling and the order that `shell` expects.
    fn arguments_for(&self, shell: &Path) -> Vec<OsString> {
        let translate = |word: &OsString| match word.to_str() {
            Some("--norc" | "--noprofile") if shell.ends_with("zsh") => "--no-rcs".into(),
            _ => word.clone(),
        };
        let mut arguments: Vec<OsString> = self.arguments.iter().map(translate).collect();
        let options = arguments.iter().take_while(|word| word.as_bytes().starts_with(b"-")).count();
        // bash accepts long options only before the short ones.
        arguments[..options].sort_by_key(|word| !is_long_option(word));
        arguments
    }

    /// Finds the shell that the script was written for. A `bash` or `zsh` that is really a link to guard is skipped.
    fn real_shell(&self, script: &OsStr) -> Result<PathBuf> {
        let start = String::from_utf8_lossy(&script.as_bytes()[..script.len().min(SCRIPT_START_BYTES)]);
        // An agent may begin the script by sourcing a saved shell state, whose file name includes the shell's name, as
        // in `snapshot-zsh-123.sh`.
        let in_snapshot =
            SHELLS_TO_POSE_AS.into_iter().find(|shell| start.contains(&format!("/snapshot-{shell}-")));
        let wanted = self.posing_as.or(in_snapshot);
        let users_shell = env::var_os("SHELL").map(PathBuf::from);
        let users_shell = users_shell.filter(|shell| {
            wanted.map_or(SHELLS_TO_POSE_AS.iter().any(|it| shell.ends_with(it)), |it| shell.ends_with(it))
        });
        let name = wanted.unwrap_or("bash");
        let path = env::var_os("PATH");
        let listed = [path.as_deref(), None].into_iter().flat_map(|path| search::all_in(path, name.as_ref()));
        let guard = env::current_exe().and_then(|guard| guard.canonicalize()).ok();
        let is_real = |shell: &PathBuf| shell.canonicalize().is_ok_and(|real| Some(real) != guard);
        let users_shell = users_shell.filter(|shell| shell.is_absolute() && search::is_executable(shell));
        users_shell.into_iter().chain(listed).find(is_real).ok_or_else(|| {
            Error::of(ErrorKind::Unsupported, format!("cannot run the command: there is no {name} on PATH"))
                .with_hint("install it, or set SHELL")
        })
    }
}

fn is_long_option(word: &OsStr) -> bool {
    LONG_OPTIONS.iter().any(|option| word == *option)
}
