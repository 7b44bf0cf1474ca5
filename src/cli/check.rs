//! `guard check`: gives the verdict and the preview for a command, without running it.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead};

use serde::Serialize;
use serde_json::json;

use crate::agents::under_guard;
use crate::capture::{self, Capture};
use crate::config::{Config, Overrides};
use crate::disk::change::Change;
use crate::error::{Context, Result};
use crate::pipeline::describe::{Length, changeset};
use crate::platform::exit::Exit;
use crate::policy::{self, Decision, Reason, Risk, Verdict};
use crate::preview::{self, Action, Prediction, PreviewSetup, QUICK_BUDGET};
use crate::programs::shells::Language;
use crate::text::escape::for_json;
use crate::ui::output;

#[derive(Debug, clap::Args)]
#[command(after_help = "Exits 0 for allow, 3 for ask and 4 for deny. With --batch it exits 0.")]
pub struct Args {
    /// The shell command to check, quoted as one argument
    #[arg(required_unless_present = "batch", conflicts_with = "batch")]
    command: Option<OsString>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Check many commands: read one JSON string per line from stdin, and print one JSON object for each
    #[arg(long)]
    batch: bool,
    /// List every file that would change, however many there are
    #[arg(long)]
    all: bool,
    /// Give the verdict as if changes were recorded in this way
    #[arg(long, value_enum, default_value_t)]
    capture: Capture,
    /// The language that the command is written in [default: bash, or powershell on Windows]
    #[arg(long, value_enum, default_value_t, hide_default_value = true)]
    shell: Language,
}

/// The JSON that `--json` and `--batch` print for one command.
#[derive(Serialize)]
struct Report<'a> {
    verdict: Verdict,
    risk: Risk,
    parsed: bool,
    reasons: &'a [Reason],
    actions: Vec<serde_json::Value>,
    changes: &'a [Change],
    unknown: Vec<&'a str>,
    partial: bool,
    warnings: Vec<String>,
}

/// The settings under which commands are judged. They are loaded once for a whole batch.
struct Checker {
    config: Config,
    env: Vec<(OsString, OsString)>,
    capture: Capture,
    shell: Language,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load(overrides, None)?;
    super::config::warn_of_unmatchable_rules(&config);
    let checker =
        Checker { config, env: std::env::vars_os().collect(), capture: args.capture, shell: args.shell };
    let Some(command) = args.command else { return checker.batch() };
    let (prediction, decision) = checker.check(&command)?;
    if args.json {
        checker.print_json(&prediction, &decision)?;
    } else {
        let length = Length::from_all_flag(args.all);
        output::print(&changeset::preview(&prediction, &decision, &checker.config.places, length))?;
        if !args.all && changeset::is_folded(&prediction.changes) {
            output::hint("`--all` lists every file");
        }
        if decision.verdict != Verdict::Allow && checker.config.awaits_trust() {
            output::hint("some of this workspace's settings are ignored until you run `guard config trust`");
        }
    }
    Ok(match decision.verdict {
        Verdict::Allow => Exit::Success,
        Verdict::Ask => Exit::Ask,
        Verdict::Deny => Exit::Deny,
    })
}

impl Checker {
    fn check(&self, command: &OsStr) -> Result<(Prediction, Decision)> {
        let started = std::time::Instant::now();
        let setup = PreviewSetup { places: &self.config.places, env: &self.env, budget: QUICK_BUDGET };
        let mut prediction = preview::predict_in(self.shell.shell().as_ref(), command, &setup);
        let coverage = capture::choose(self.capture, &prediction, &self.config.places)?.coverage();
        let session = under_guard::session_from_env();
        let decision = policy::judge(
            &prediction,
            &self.config,
            policy::Context { coverage, session: session.as_deref() },
        );
        // A denied command never runs, so the sizes of the folders that it would change are not measured.
        if decision.verdict != Verdict::Deny {
            preview::measure(&mut prediction.changes, QUICK_BUDGET.saturating_sub(started.elapsed()));
        }
        Ok((prediction, decision))
    }

    /// Checks each line of stdin. Even a malformed line gets an answer, so that the caller can match answers to lines.
    fn batch(&self) -> Result<Exit> {
        for line in io::stdin().lock().split(b'\n') {
            let line = line.context(|| "cannot read stdin")?;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            let (prediction, decision) = match serde_json::from_slice::<String>(line) {
                Ok(command) => self.check(command.as_ref())?,
                Err(error) => {
                    let parse_error = Some(format!("the line is not a JSON string ({error})"));
                    let prediction = Prediction { parse_error, ..Prediction::default() };
                    let decision =
                        policy::judge(&prediction, &self.config, policy::Coverage::Everything.into());
                    (prediction, decision)
                }
            };
            self.print_json(&prediction, &decision)?;
        }
        Ok(Exit::Success)
    }

    fn print_json(&self, prediction: &Prediction, decision: &Decision) -> Result<()> {
        output::print_json(&Report {
            verdict: decision.verdict,
            risk: decision.risk,
            parsed: prediction.parse_error.is_none(),
            reasons: &decision.reasons,
            actions: prediction.actions.iter().map(describe).collect(),
            changes: &prediction.changes,
            unknown: changeset::unknowns(prediction),
            partial: prediction.partial,
            warnings: changeset::warnings(prediction, &self.config.places),
        })
    }
}

fn describe(action: &Action) -> serde_json::Value {
    let argv: Vec<String> = action.argv.iter().map(|arg| for_json(&arg.text)).collect();
    json!({
        "program": argv.first(),
        "argv": argv,
        "written": action.written,
        "resolved": action.argv.iter().all(|arg| arg.known),
        "understood": action.understood,
        "wrappers": action.wrappers,
        "remote": action.remote,
        "cwd": action.cwd.as_ref().map(for_json),
        "redirects_to": action.redirects_to.iter().map(for_json).collect::<Vec<_>>(),
    })
}
