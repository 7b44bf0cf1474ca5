//! `guard -c CMD`: guard as an agent's shell. It enforces deny rules and tripwires, and asks nothing.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::unattended::Unattended;
use crate::agents::under_guard;
use crate::capture::{self, Capture, CommandSpec, Job, Launch, Mode, Role};
use crate::config::{Config, Overrides};
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::forecast;
use crate::pipeline::report::{Status, held_space};
use crate::platform::bytes::OsStrExt;
use crate::platform::command::replace_this_process;
use crate::platform::exit::Exit;
use crate::policy::{self, Verdict};
use crate::preview::{PreviewSetup, QUICK_BUDGET};
use crate::programs::search;
use crate::programs::shells::STANDS_IN_FOR;
use crate::sandbox::Sandbox;
use crate::text::escape::escape;
use crate::ui::{output, report};

const LONG_OPTIONS: [&str; 5] = ["--norc", "--noprofile", "--login", "--posix", "--no-rcs"];

/// A call of guard with the arguments of a shell, such as `-lc COMMAND`.
pub struct ShellCall {
    /// The shell whose name guard was started under, as happens through a link on PATH.
    posing_as: Option<&'static str>,
    arguments: Vec<OsString>,
}

impl ShellCall {
    /// Recognises a shell's command line. Returns `None` if guard was called in any other way.
    pub fn recognize(argv: &[OsString]) -> Option<Self> {
        let (program, arguments) = argv.split_first()?;
        let posing_as = STANDS_IN_FOR.into_iter().find(|shell| Path::new(program).ends_with(shell));
        let is_shell_option = |word: &OsString| match word.as_bytes() {
            [b'-', letters @ ..]
                if !letters.is_empty() && letters.iter().all(|it| b"clieuxfs".contains(it)) =>
            {
                true
            }
            _ => is_long_option(word),
        };
        (posing_as.is_some() || arguments.first().is_some_and(is_shell_option))
            .then(|| Self { posing_as, arguments: arguments.to_vec() })
    }

    pub fn run(self) -> Result<Exit> {
        if cfg!(windows) {
            return Err(Error::of(ErrorKind::Unsupported, "standing in for a shell needs Linux or macOS")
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
        if script.as_deref().is_some_and(under_guard::is_guard_hook)
            || (script.is_none() && capture::is_guarded())
        {
            return Err(become_shell(command));
        }
        let config = Config::load(&Overrides::default(), None)?;
        let (env, sandbox) = (env::vars_os().collect::<Vec<_>>(), Sandbox::from_config(&config)?);
        let text = under_guard::unwrap_script(script.as_deref().unwrap_or_default());
        let setting = PreviewSetup { places: &config.places, env: &env, budget: QUICK_BUDGET };
        let (prediction, mut mode) = forecast::of(&shell, &text, &setting, sandbox.as_ref(), Capture::Auto)?;
        let session = under_guard::session_from_env();
        let context = policy::Context { coverage: mode.coverage(), session: session.as_deref() };
        let decision = policy::judge(&prediction, &config, context);
        if decision.verdict == Verdict::Deny {
            report::explain_denial(&decision.reasons);
            return Ok(Exit::Refused);
        }
        let argv = [&[shell.clone().into()], &arguments[..]].concat();
        let is_helper = under_guard::is_callers_helper(&argv);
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
            // An agent's own helper, such as its status line, gets no snapshot. It runs all the time, and would be
            // blamed for what others change meanwhile.
            Mode::Snapshot(_) if is_helper => mode = Mode::Static(None),
            Mode::Static(Some(why)) if !is_helper => {
                output::say(&format!("only what the command names can be undone: {why}"));
            }
            _ => {}
        }
        let speaks = role == Role::AgentShell && mode != Mode::Joined;
        let shown = written.or(script).unwrap_or_else(|| argv.join(OsStr::new(" ")));
        let behavior = under_guard::KnownAgents::new(Vec::new(), &config.places);
        let job = Job {
            role,
            agent: Some(&behavior),
            session,
            ..Job::foreground(launch, &config, &shown, mode, &prediction)
        };
        let done = capture::run(job, &mut Unattended { config: &config, held: None })?;
        if speaks && let Some(held) = held_space(&done.summary, false) {
            output::say(&held);
        }
        Ok(Status::of(done.ending).exit())
    }

    /// Returns the arguments with the spelling and the order that `shell` expects.
    fn arguments_for(&self, shell: &Path) -> Vec<OsString> {
        let in_its_words = |word: &OsString| match word.to_str() {
            Some("--norc" | "--noprofile") if shell.ends_with("zsh") => "--no-rcs".into(),
            _ => word.clone(),
        };
        let mut arguments: Vec<OsString> = self.arguments.iter().map(in_its_words).collect();
        let options = arguments.iter().take_while(|word| word.as_bytes().starts_with(b"-")).count();
        // bash wants its long options first.
        arguments[..options].sort_by_key(|word| !is_long_option(word));
        arguments
    }

    /// Finds the shell that the script was written for. A link to guard that poses as that shell is skipped.
    fn real_shell(&self, script: &OsStr) -> Result<PathBuf> {
        let start = String::from_utf8_lossy(&script.as_bytes()[..script.len().min(1000)]);
        let in_snapshot =
            STANDS_IN_FOR.into_iter().find(|shell| start.contains(&format!("/snapshot-{shell}-")));
        let wanted = self.posing_as.or(in_snapshot);
        let users = env::var_os("SHELL").map(PathBuf::from);
        let users = users.filter(|shell| {
            wanted.map_or(STANDS_IN_FOR.iter().any(|it| shell.ends_with(it)), |it| shell.ends_with(it))
        });
        let name = wanted.unwrap_or("bash");
        let path = env::var_os("PATH");
        let listed = [path.as_deref(), None].into_iter().flat_map(|path| search::all_in(path, name.as_ref()));
        let guard = env::current_exe().and_then(|guard| guard.canonicalize()).ok();
        let is_real = |shell: &PathBuf| shell.canonicalize().is_ok_and(|real| Some(real) != guard);
        let users = users.filter(|shell| shell.is_absolute() && search::runs(shell));
        users.into_iter().chain(listed).find(is_real).ok_or_else(|| {
            Error::of(ErrorKind::Unsupported, format!("cannot run the command: there is no {name} on PATH"))
                .with_hint("install it, or set SHELL")
        })
    }
}

fn is_long_option(word: &OsStr) -> bool {
    LONG_OPTIONS.iter().any(|option| word == *option)
}
