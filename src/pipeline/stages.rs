//! The stages that every command goes through: predict, judge, approve, run and report.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use super::approver::{Approval, Approver};
use super::assessment::Assessment;
pub use super::backend::StdioMode;
use super::backend::{Backend, Job, Local};
use super::dry_run_report::DryRun;
use super::environment::Environment;
use super::report::{Report, Status};
use super::request::Request;
use super::{forecast, output, pending};
use crate::capture::snapshot::Meter;
use crate::capture::{Capture, Mode, Watcher};
use crate::config::Config;
use crate::disk::change::Change;
use crate::dry_run;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::bytes::OsStrExt;
use crate::platform::paths;
use crate::policy::{self, Reason, Risk, Verdict};
use crate::preview::{self, PreviewSetup, QUICK_BUDGET};
use crate::programs::shells::Language;
use crate::sandbox::{self, Sandbox};
use crate::store::{SessionId, Store, Summary};
use crate::text::escape::escape;

/// A report keeps at most this many warnings, since a command can cause one for each file of a tree.
const MOST_WARNINGS: usize = 20;

/// Checks and runs commands under one configuration.
///
/// A pipeline holds only settings and keeps no state between commands, so threads can share it. [`Self::check`] stops
/// at the verdict, and [`Self::dry_run`] tries the command without changing a file. [`Self::exec`] asks an [`Approver`]
/// if needed, has the [`Backend`] run the command, and builds a [`Report`].
pub struct Pipeline {
    pub config: Config,
    pub capture: Capture,
    /// The shell language that commands are written in. It is always bash, except on Windows.
    pub language: Language,
    pub stdio: StdioMode,
    pub session: Option<SessionId>,
    /// Whether every question, before or while a command runs, is answered with yes, as `--yes` asks for.
    pub approved: bool,
    pub backend: Box<dyn Backend>,
    pub sandbox: Option<Sandbox>,
    /// The callback that shows the progress of a slow snapshot.
    pub meter: Option<Meter>,
    environment: Environment,
}

impl Pipeline {
    pub fn new(config: Config, stdio: StdioMode, session: Option<SessionId>) -> Result<Self> {
        let mut sandbox = Sandbox::from_config(&config)?;
        if let (Some(sandbox), StdioMode::Inherited) = (&mut sandbox, stdio) {
            sandbox.inherit_streams();
        }
        Ok(Self {
            capture: Capture::Auto,
            language: Language::default(),
            stdio,
            session,
            approved: false,
            backend: Box::new(Local),
            sandbox,
            meter: None,
            environment: Environment::filter(std::env::vars_os(), &config.pass_env),
            config,
        })
    }

    /// Returns the verdict and the predicted changes with their sizes, without running the command.
    pub fn check(&self, request: &Request) -> Result<Assessment> {
        let mut assessment = self.assess(request, &*self.config_for(request)?, QUICK_BUDGET)?;
        assessment.measure();
        Ok(assessment)
    }

    /// Checks the command, asks for approval if needed, and runs it. A refusal is returned as a report, not as an
    /// error.
    pub fn exec(&self, request: &Request, approver: &mut dyn Approver) -> Result<Report> {
        let config = &*self.config_for(request)?;
        let mut bridge = ApproverBridge { approver, approved: self.approved, warnings: Vec::new() };
        let mut report = match self.authorize(request, config, &mut bridge)? {
            Authorization::Refused(report) => *report,
            Authorization::Granted(assessment) if request.is_cancelled() => {
                Report::new(*assessment, Status::Cancelled)
            }
            Authorization::Granted(assessment) => self.run(request, config, *assessment, &mut bridge)?,
        };
        report.warnings = bridge.warnings;
        Ok(report)
    }

    /// Finds out what the command would change, without changing any real file or asking for approval. The command runs
    /// on overlay filesystems where that is possible. Otherwise the result holds only the prediction.
    pub fn dry_run(&self, request: &Request) -> Result<DryRun> {
        let config = &*self.config_for(request)?;
        let mut assessment = self.assess(request, config, QUICK_BUDGET)?;
        let timeout = self.timeout_for(request);
        let fences = sandbox::fences(self.sandbox.as_ref());
        let exact = if assessment.verdict() == Verdict::Deny {
            Err(Error::of(ErrorKind::Refused, "a denied command is never run"))
        } else if self.sandbox.as_ref().is_some_and(|sandbox| sandbox.why_no_syscall_capture().is_some()) {
            Err(Error::of(ErrorKind::Unsupported, "a container's programs cannot run on overlays"))
        } else {
            dry_run::dry_run_within(
                &request.command,
                &config.places,
                &self.environment.passed,
                timeout,
                fences,
            )
        };
        if exact.is_err() && assessment.verdict() != Verdict::Deny {
            if assessment.prediction.partial {
                assessment = self.assess(request, config, forecast::THOROUGH_BUDGET)?;
            }
            assessment.measure();
        }
        let shows_content = self.approved
            || assessment.verdict() == Verdict::Allow
            || assessment.reasons().iter().all(|reason| reason.undoable);
        Ok(DryRun { assessment, exact, shows_content, max_output_length: config.max_output_length })
    }

    /// Returns the request's time limit, or else the configured one. A command that shares guard's streams has no
    /// default limit.
    fn timeout_for(&self, request: &Request) -> Option<Duration> {
        let default = (self.stdio != StdioMode::Inherited).then_some(self.config.command_timeout);
        request.timeout.or(default).filter(|limit| !limit.is_zero())
    }

    /// Returns the configuration with the request's folder as the current folder. The workspace and its rules stay
    /// the same.
    fn config_for(&self, request: &Request) -> Result<Cow<'_, Config>> {
        let Some(wanted) = &request.cwd else { return Ok(Cow::Borrowed(&self.config)) };
        let places = &self.config.places;
        let cannot = || format!("cannot run in {}", escape(wanted));
        let cwd = paths::canonicalize(&places.cwd.join(paths::native(wanted))).context(cannot)?;
        if !cwd.starts_with(&places.workspace) {
            return Err(Error::of(
                ErrorKind::Refused,
                format!("{}: {} is outside the workspace", cannot(), escape(&cwd)),
            )
            .with_hint(format!("choose a folder under {}", escape(&places.workspace))));
        }
        if !cwd.is_dir() {
            return Err(Error::of(ErrorKind::Input, format!("{}: it is not a folder", cannot())));
        }
        let mut config = self.config.clone();
        config.places.cwd = cwd;
        Ok(Cow::Owned(config))
    }

    /// Predicts the command's changes within about `budget`, and gets the policy's verdict.
    fn assess(&self, request: &Request, config: &Config, budget: Duration) -> Result<Assessment> {
        if request.command.as_bytes().contains(&0) {
            return Err(Error::of(ErrorKind::Input, "the command holds a NUL byte, which no shell can take")
                .with_hint("write it as an escape, as in printf '\\0'"));
        }
        let setup = PreviewSetup { places: &config.places, env: &self.environment.passed, budget };
        let (prediction, mode) = if self.backend.is_local() {
            let (prediction, mode) = forecast::of(
                Path::new(self.language.shell()),
                &request.command,
                &setup,
                self.sandbox.as_ref(),
                self.capture,
            )?;
            (prediction, Some(mode))
        } else {
            (preview::predict_in(Path::new(self.language.shell()), &request.command, &setup), None)
        };
        let coverage = mode.as_ref().map_or(policy::Coverage::Everything, Mode::coverage);
        let context = policy::Context { coverage, session: self.session.as_deref() };
        let decision = policy::judge(&prediction, config, context);
        let mut assessment = Assessment {
            command: request.command.clone(),
            stated_reason: request.reason.clone(),
            places: config.places.clone(),
            prediction,
            decision,
            mode,
        };
        if assessment.mode.is_none() {
            assessment.decision.reasons.iter_mut().for_each(|reason| reason.undoable = false);
            if assessment.is_partial() || assessment.changes().iter().any(Change::destroys) {
                let message = "it may destroy files, and guard cannot undo what this back end does.";
                assessment.require_approval("backend.unrecorded", message, false);
            }
        }
        if request.claimed_risk == Some(Risk::High) && assessment.verdict() == Verdict::Allow {
            assessment.require_approval(
                "proposal.high-risk",
                "the model itself rates this as high risk",
                true,
            );
        }
        assessment.decision.risk = assessment.risk().max(request.claimed_risk.unwrap_or(Risk::Low));
        if let Some(sandbox) = &self.sandbox {
            assessment.redact_hidden(|path| !sandbox.may_read(path));
        }
        Ok(assessment)
    }

    /// Gets the policy's verdict, and asks the approver if the verdict is "ask". After a yes, the command is assessed
    /// again, since files may have changed while the approver was deciding.
    fn authorize(
        &self,
        request: &Request,
        config: &Config,
        bridge: &mut ApproverBridge<'_>,
    ) -> Result<Authorization> {
        let mut request = Cow::Borrowed(request);
        let mut agreed: Option<Assessment> = None;
        loop {
            let mut assessment = self.assess(&request, config, QUICK_BUDGET)?;
            match assessment.verdict() {
                Verdict::Deny => return Ok(refusal(assessment, Status::Denied, None)),
                Verdict::Ask if !self.approved => assessment.measure(),
                _ => return Ok(Authorization::Granted(assessment.into())),
            }
            match agreed.take() {
                Some(agreed) if !assessment.exceeds(&agreed) => {
                    return Ok(Authorization::Granted(assessment.into()));
                }
                Some(_) => bridge.approver.warn("the command would now change more than was approved"),
                None if pending::redeem(config, &request.command, assessment.changes())? => {
                    return Ok(Authorization::Granted(assessment.into()));
                }
                None => {}
            }
            match bridge.approver.approve(&assessment) {
                Approval::Yes => agreed = Some(assessment),
                Approval::Always => {
                    bridge.warn(&match policy::always_allow(&assessment.prediction, config) {
                        Ok(rule) => format!("always allowed from now on: {rule}"),
                        Err(error) => format!("allowed this once only: {error}"),
                    });
                    agreed = Some(assessment);
                }
                // The model's reason and risk were about its own command, so they do not carry over to the edited
                // one.
                Approval::Edit(command) if command != request.command => {
                    request = Cow::Owned(Request {
                        command,
                        reason: None,
                        claimed_risk: None,
                        ..request.into_owned()
                    });
                }
                Approval::Edit(_) => {}
                Approval::No => return Ok(refusal(assessment, Status::Declined, None)),
                Approval::Unavailable => {
                    let filed =
                        pending::file(config, &request.command, &assessment.decision, &assessment.prediction);
                    let id = filed.inspect_err(|error| bridge.warn(&error.to_string())).ok();
                    return Ok(refusal(assessment, Status::NeedsApproval, id));
                }
            }
        }
    }

    /// Runs a command that has been allowed or approved, and builds its report.
    fn run(
        &self,
        request: &Request,
        config: &Config,
        assessment: Assessment,
        bridge: &mut ApproverBridge<'_>,
    ) -> Result<Report> {
        self.warn_of_limits(&assessment, bridge);
        let job = Job {
            config,
            request,
            assessment: &assessment,
            capture: self.capture,
            language: self.language,
            stdio: self.stdio,
            session: self.session.as_ref(),
            sandbox: self.sandbox.as_ref(),
            environment: &self.environment,
            timeout: self.timeout_for(request),
            meter: self.meter,
            watcher: bridge,
        };
        let execution = self.backend.run(job)?;
        // The programs that a script starts are left out, because whoever typed the command did not name the files that
        // the script destroys.
        let typed = assessment.prediction.actions.iter().filter(|action| action.script.is_none());
        let destroys_as_typed = typed.flat_map(|action| &action.changes).any(Change::destroys);
        let mut report = Report::new(assessment, execution.status);
        report.destroys_by_name &= destroys_as_typed;
        if let Some(outcome) = execution.recorded {
            (report.id, report.summary) =
                (Some(String::from(outcome.id)).filter(|id| !id.is_empty()), outcome.summary);
        }
        if self.stdio == StdioMode::Inherited {
            return Ok(report);
        }
        report.set_output(output::show(execution.stdout, execution.stderr, config.max_output_length));
        if let Some(id) = &report.id
            && report.summary != Summary::default()
        {
            // The command has run, so its report must not be lost to an error here.
            match Store::open(config).and_then(|store| store.changes(&store.find(id)?)) {
                Ok(changes) => report.changes = changes,
                Err(error) => bridge.warn(&format!("the changes cannot be listed: {error}")),
            }
        }
        if let Some(held) = report.held_space() {
            bridge.warn(&held);
        }
        if let (Status::TimedOut, Some(limit)) = (&report.status, self.timeout_for(request)) {
            report.message = Some(format!(
                "Timed out after {}, and was ended with every process it started. What it changed until then \
                 stays. Give it a longer timeout, or start it in the background with its output sent to a file.",
                humantime::format_duration(limit)
            ));
        }
        Ok(report)
    }

    /// Warns, before the command runs, about any protection that it will lack and any variables that are withheld
    /// from it.
    fn warn_of_limits(&self, assessment: &Assessment, bridge: &mut ApproverBridge<'_>) {
        if let Some(Mode::Static(why)) = &assessment.mode {
            if let Some(why) = why {
                bridge.warn(&format!("using static capture, since {why}"));
            }
            let uncovered = assessment.uncovered();
            if !uncovered.is_empty() {
                bridge.warn(&format!("static capture cannot undo {}", uncovered.join("; ")));
            }
        }
        for name in self.environment.withheld_variables_in(&assessment.command) {
            let name = escape(name);
            bridge.warn(&format!(
                "{name} looks secret and is withheld; `pass_env` in guard's config passes it"
            ));
        }
    }
}

/// The outcome of the policy's verdict and of any request for approval.
enum Authorization {
    /// This command may run. It differs from the requested one if the approver has edited it.
    Granted(Box<Assessment>),
    /// The command must not run, and the report says why.
    Refused(Box<Report>),
}

fn refusal(assessment: Assessment, status: Status, approval_id: Option<String>) -> Authorization {
    let mut report = Report::new(assessment, status);
    report.approval_id = approval_id;
    report.explain_refusal();
    Authorization::Refused(Box::new(report))
}

/// Asks the approver about the risky actions of a running command, and collects warnings for the report.
struct ApproverBridge<'a> {
    approver: &'a mut dyn Approver,
    approved: bool,
    warnings: Vec<String>,
}

impl Watcher for ApproverBridge<'_> {
    fn warn(&mut self, message: &str) {
        self.approver.warn(message);
        match self.warnings.len() {
            ..MOST_WARNINGS => self.warnings.push(message.to_owned()),
            MOST_WARNINGS => self.warnings.push("further warnings are left out".to_owned()),
            _ => {}
        }
    }

    fn allow_program(&mut self, command: &OsStr, reason: &Reason) -> bool {
        let allowed = self.approved || self.approver.allow_program(command, reason);
        if !allowed {
            self.warn(&format!(
                "not started: {} It needs the user's approval [{}]",
                reason.message, reason.rule
            ));
        }
        allowed
    }

    fn allow(&mut self, path: &Path, reason: &Reason) -> bool {
        let allowed = self.approved || self.approver.allow_destruction(path, reason);
        if !allowed {
            // The command itself prints only "Operation not permitted", so this warning gives the cause.
            self.warn(&format!(
                "kept {}: destroying it needs the user's approval [{}]",
                escape(path),
                reason.rule
            ));
        }
        allowed
    }
}
