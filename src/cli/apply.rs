//! `guard apply`: checks a plan of file moves and other steps, and carries it out.

use std::path::PathBuf;

use owo_colors::OwoColorize;
use serde::Serialize;

use super::sandbox_flags::SandboxFlags;
use crate::config::{Config, Overrides};
use crate::disk::change::{Change, ChangeKind};
use crate::disk::input;
use crate::disk::places::Places;
use crate::dry_run::Fence;
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::approver::auto_confirmed;
use crate::pipeline::describe::{Length, changeset};
use crate::pipeline::pending;
use crate::pipeline::report::held_space;
use crate::platform::exit::Exit;
use crate::platform::signals;
use crate::policy::{Reason, Verdict};
use crate::preview::Prediction;
use crate::reorganize::{self, CheckedPlan, Outcome, Plan, Problem};
use crate::sandbox::{self, Sandbox};
use crate::store::OperationId;
use crate::text::escape::escape;
use crate::text::put_line;
use crate::text::words::{count, grouped};
use crate::ui::output;
use crate::ui::progress::Progress;
use crate::ui::prompt::{self, Answer};

/// The size limit of a plan file, which has room for about 400,000 steps.
const MAX_PLAN_BYTES: u64 = 64 << 20;
/// The confirmation prompt lists at most this many of the plan's reasons for deleting files.
const REASONS_SHOWN: usize = 10;

#[derive(Debug, clap::Args)]
#[command(after_help = r#"A plan is a JSON array of steps; `guard schema plan` prints its schema:
  [{"action": "move", "path": "Downloads/a.pdf", "to": "Papers/"},
   {"action": "delete", "path": "Downloads/a (1).pdf", "reason": "a duplicate"}]"#)]
pub struct Args {
    /// The file that holds the plan, or - for stdin
    #[arg(value_hint = clap::ValueHint::FilePath)]
    plan: PathBuf,
    /// Check the plan and list every change, changing nothing
    #[arg(long)]
    dry_run: bool,
    /// Apply the plan without asking for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Applied,
    DryRun,
    Invalid,
    Refused,
    Failed,
    Interrupted,
}

/// The result of `guard apply`. `--json` prints this struct.
#[derive(Serialize)]
struct Report<'a> {
    status: Status,
    id: Option<OperationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    problems: Vec<Problem>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    reasons: &'a [Reason],
    changes: &'a [Change],
}

impl Report<'_> {
    fn new(status: Status) -> Self {
        Self { status, id: None, message: None, hint: None, problems: Vec::new(), reasons: &[], changes: &[] }
    }

    fn from_error(status: Status, error: &Error) -> Self {
        Self { message: Some(error.to_string()), hint: error.hint().map(str::to_owned), ..Self::new(status) }
    }

    /// Prints the report, and returns the exit status that goes with it.
    fn deliver(self, json: bool) -> Result<Exit> {
        if json {
            output::print_json(&self)?;
        } else {
            self.message.as_deref().map(output::say);
            output::eprint(
                &self.problems.iter().map(|it| format!("  {}\n", escape(it.to_string()))).collect::<String>(),
            );
            self.hint.as_deref().map(output::hint);
        }
        Ok(match self.status {
            Status::Applied | Status::DryRun => Exit::Success,
            Status::Invalid | Status::Failed => Exit::Failure,
            Status::Refused => Exit::Refused,
            Status::Interrupted => Exit::Signal(signals::INTERRUPT),
        })
    }
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let mut config = Config::load(overrides, None)?;
    args.sandbox.apply_to(&mut config)?;
    let sandbox = Sandbox::from_config(&config)?;
    let fences = sandbox::fences(sandbox.as_ref());
    let plan = match Plan::parse(&input::read(&args.plan, MAX_PLAN_BYTES, "plan")?) {
        Ok(plan) => plan,
        Err(error) => return Report::from_error(Status::Invalid, &error).deliver(args.json),
    };
    let checked = match reorganize::check(&plan, &config, fences) {
        Ok(checked) => checked,
        Err(problems) => return invalid(problems, &plan).deliver(args.json),
    };
    let mut report = match reason_to_stop(&args, &plan, &checked, &config, fences)? {
        Some(stop) => stop,
        None => apply(&checked, &config)?,
    };
    if matches!(report.status, Status::Applied | Status::DryRun | Status::Refused) {
        report.changes = &checked.changes;
        report.reasons = &checked.decision.reasons;
    }
    report.deliver(args.json)
}

/// Returns the report on a plan that has `problems`, and so is not applied at all.
fn invalid(problems: Vec<Problem>, plan: &Plan) -> Report<'static> {
    let bad = problems.chunk_by(|one, other| one.step == other.step).count() as u64;
    let all = count(plan.step_count() as u64, "step");
    let message = format!("{} of {all} cannot be applied, so nothing was changed", grouped(bad));
    Report { message: Some(message), problems, ..Report::new(Status::Invalid) }
}

/// Applies the policy to the plan, and asks the user if needed. Returns the final report if the plan is denied,
/// declined, out of date or only a dry run, and `None` if it may be applied.
fn reason_to_stop(
    args: &Args,
    plan: &Plan,
    checked: &CheckedPlan,
    config: &Config,
    fences: &[Fence],
) -> Result<Option<Report<'static>>> {
    let refusal = |error: Error| Some(Report::from_error(Status::Refused, &error));
    if checked.decision.verdict == Verdict::Deny {
        let why = checked.decision.reasons.first().map_or("the policy forbids it", |reason| &reason.message);
        return Ok(refusal(Error::of(ErrorKind::Refused, format!("the plan is denied: {why}"))));
    }
    if args.dry_run {
        if !args.json {
            output::print(&preview(checked, &config.places, Length::Full))?;
        }
        let message =
            format!("all {} can be applied; nothing was changed", count(plan.step_count() as u64, "step"));
        return Ok(Some(Report { message: Some(message), ..Report::new(Status::DryRun) }));
    }
    if auto_confirmed(args.yes)
        || !checked.needs_approval(config)
        || pending::redeem(config, &checked.command(), &checked.changes)?
    {
        return Ok(None);
    }
    let shown = preview(checked, &config.places, Length::Short);
    Ok(match prompt::confirm(&shown, "Apply this plan?", checked.decision.risk) {
        Answer::Yes => checked
            .confirm_unchanged(plan, config, fences)
            .err()
            .map(|error| Report::from_error(Status::Invalid, &error)),
        Answer::NoTerminal => {
            let hint = match pending::request(config, &checked.command(), &checked.decision, &checked.changes)
            {
                Ok(id) => {
                    format!("a person can run `guard approve {id}` in a terminal; then apply the plan again")
                }
                Err(_) => "apply it from a terminal, or with --yes".to_owned(),
            };
            refusal(
                Error::of(ErrorKind::Refused, "the plan needs approval, and there is no terminal to ask on")
                    .with_hint(hint),
            )
        }
        _ => refusal(Error::of(ErrorKind::Refused, "nothing was changed")),
    })
}

/// Renders the plan's changes and its reasons for deleting files.
fn preview(checked: &CheckedPlan, places: &Places, length: Length) -> String {
    let prediction = Prediction { changes: checked.changes.clone(), ..Prediction::default() };
    let mut text = changeset::preview(&prediction, &checked.decision, places, length);
    if !checked.reasons.is_empty() {
        put_line!(text, "{}", "The plan's reasons for what goes to the trash:".bold());
    }
    let shown = if length == Length::Full { usize::MAX } else { REASONS_SHOWN };
    for (path, reason) in checked.reasons.iter().take(shown) {
        put_line!(text, "  {}: {}", places.show(path), escape(reason).dimmed());
    }
    if let hidden @ 1.. = checked.reasons.len().saturating_sub(shown) {
        put_line!(text, "  and {} more, which --dry-run lists", grouped(hidden as u64));
    }
    text
}

fn apply(checked: &CheckedPlan, config: &Config) -> Result<Report<'static>> {
    let mut bar = Progress::new("Applying");
    let outcome =
        reorganize::apply(checked, None, config, signals::catch_interrupts(), &mut |done, total| {
            bar.set(done, total)
        })?;
    Ok(match outcome {
        Outcome::Applied { id: None, .. } => {
            Report { message: Some("the plan has nothing to change".into()), ..Report::new(Status::Applied) }
        }
        Outcome::Applied { id: Some(id), summary } => Report {
            hint: held_space(&summary),
            message: Some(format!("{}; `guard rollback {id}` undoes it", tally(&checked.changes))),
            id: Some(id),
            ..Report::new(Status::Applied)
        },
        Outcome::Undone { id, why, interrupted } => Report {
            message: Some(format!("{why}; everything was put back")),
            id: Some(id),
            ..Report::new(if interrupted { Status::Interrupted } else { Status::Failed })
        },
    })
}

/// Counts the changes by kind, as in "3 moved, 1 deleted".
fn tally(changes: &[Change]) -> String {
    let kinds = [
        (ChangeKind::Move, "moved"),
        (ChangeKind::Create, "created"),
        (ChangeKind::Modify, "overwritten"),
        (ChangeKind::Delete, "deleted"),
    ];
    let counts =
        kinds.map(|(kind, verb)| (changes.iter().filter(|change| change.kind == kind).count(), verb));
    let parts = counts.iter().filter(|(number, _)| *number > 0);
    parts.map(|(number, verb)| format!("{} {verb}", grouped(*number as u64))).collect::<Vec<_>>().join(", ")
}
