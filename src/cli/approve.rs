//! `guard approve`: lets a person approve or reject a command that was refused because there was no terminal to ask on.

use std::path::Path;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use owo_colors::OwoColorize;
use serde_json::{Value, json};

use crate::capture;
use crate::config::{Config, Overrides};
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::describe::{Length, approval, changeset, time};
use crate::pipeline::pending::{self, APPROVAL_LIFE, Pending};
use crate::platform::exit::Exit;
use crate::preview::{Action, Prediction};
use crate::text::escape::escape;
use crate::text::words::shortened;
use crate::ui::output;
use crate::ui::prompt::{self, Answer};

/// The list of requests shows at most this many characters of each command.
const LISTED_CHARACTERS: usize = 100;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The id of the request to approve; without an id, the requests are listed
    id: Option<String>,
    /// Show the request and every file that it would change, without approving it
    #[arg(long, requires = "id", conflicts_with_all = ["reject", "yes"])]
    show: bool,
    /// Drop the request, or take back its approval
    #[arg(long, requires = "id")]
    reject: bool,
    /// Approve without asking
    #[arg(long, short, requires = "id")]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load(overrides, None)?;
    let Some(id) = &args.id else { return list(&config, args.json) };
    if !args.show && capture::is_started_by_guard() {
        let error = Error::of(ErrorKind::Refused, "a guarded process cannot answer requests");
        output::report_error(
            &error.with_hint(format!("a person can run `guard approve {id}` in another terminal")),
        );
        return Ok(Exit::Refused);
    }
    let request = pending::find(&config, id)?;
    if args.show {
        match args.json {
            true => output::print_json(&to_json(&request))?,
            false => output::print(&describe(&request, &config.places, Length::Full))?,
        }
        return Ok(Exit::Success);
    }
    if args.reject {
        request.reject()?;
        output::say(&format!("rejected {}", request.id));
    } else if request.approved || args.yes || agrees(&request, &config.places) {
        request.approve()?;
        output::say(&format!(
            "approved {}: the agent can run this command in this folder once, within {} minutes",
            request.id,
            APPROVAL_LIFE.as_secs() / 60
        ));
    } else {
        return Ok(Exit::Refused);
    }
    if args.json {
        output::print_json(
            &json!({"id": request.id, "state": if args.reject { "rejected" } else { "approved" }}),
        )?;
    }
    Ok(Exit::Success)
}

/// Shows the request at the terminal, and returns whether the user approves it.
fn agrees(request: &Pending, places: &Places) -> bool {
    let answer =
        prompt::confirm(&describe(request, places, Length::Short), "Let it run once?", request.question.risk);
    match answer {
        Answer::Yes => {}
        Answer::NoTerminal => {
            output::say("not approved: there is no terminal to ask on");
            output::hint(&format!("a person can run `guard approve {}` in a terminal", request.id));
        }
        _ => output::say(&format!("not approved; `guard approve --reject {}` drops the request", request.id)),
    }
    answer == Answer::Yes
}

fn list(config: &Config, json: bool) -> Result<Exit> {
    let requests = pending::list(config)?;
    if json {
        output::print_json(&requests.iter().map(to_json).collect::<Vec<_>>())?;
    } else if requests.is_empty() {
        output::say("nothing is waiting for approval");
    } else {
        output::print(&requests.iter().map(|request| row(request, &config.places)).collect::<String>())?;
        output::hint("`guard approve ID` shows a request and asks");
    }
    Ok(Exit::Success)
}

fn row(request: &Pending, places: &Places) -> String {
    let command = shortened(&escape(&request.question.command), LISTED_CHARACTERS);
    let detail =
        format!("{}, {} risk, in {}", state(request), request.question.risk.name(), folder(request, places));
    format!("{}  {command}\n{:10}{}\n", request.id.yellow(), "", detail.dimmed())
}

/// Renders a request for the person who must answer it: the command, its predicted changes and the reasons for asking.
fn describe(request: &Pending, places: &Places, length: Length) -> String {
    let question = &request.question;
    let mut text =
        format!("request {}, {}, in {}\n", request.id.yellow(), state(request), folder(request, places));
    text += &approval::command(question.command.as_ref(), length);
    let prediction = Prediction {
        changes: question.changes(),
        actions: vec![Action { unknown: question.unknown.clone(), ..Action::default() }],
        partial: question.partial,
        ..Prediction::default()
    };
    // Paths are shown relative to the folder in which the command would run, not to the current folder.
    let commands_places = Places::find(Some(Path::new(&question.cwd))).unwrap_or_else(|_| places.clone());
    text + &changeset::preview(&prediction, &question.decision(), &commands_places, length)
}

fn folder(request: &Pending, places: &Places) -> String {
    places.show_in_full(Path::new(&request.question.cwd))
}

/// Says whether the request is approved, and since when, as in "asked 5 minutes ago".
fn state(request: &Pending) -> String {
    let verb = if request.approved { "approved" } else { "asked" };
    format!("{verb} {}", time::ago(request.since.elapsed().unwrap_or_default().as_secs()))
}

fn to_json(request: &Pending) -> Value {
    let stamp = |time: SystemTime| DateTime::<Utc>::from(time).to_rfc3339_opts(SecondsFormat::Secs, true);
    let question = &request.question;
    json!({
        "id": request.id,
        "state": if request.approved { "approved" } else { "waiting" },
        "command": question.command,
        "cwd": question.cwd,
        "time": stamp(request.since),
        "expires": stamp(request.expires()),
        "risk": question.risk,
        "reasons": question.reasons,
        "changes": question.changes(),
        "unknown": question.unknown,
        "partial": question.partial,
    })
}
