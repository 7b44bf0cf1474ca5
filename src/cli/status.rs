//! `guard status`: says whether this folder is protected, by what, and what the last turn did.
//!
//! It only reads settings and the store. `guard doctor` is the subcommand that tests whether guard works.

use owo_colors::OwoColorize;
use serde_json::{Value, json};

use super::doctor;
use crate::agents::init::status::{Status, is_installed};
use crate::agents::{Agent, known};
use crate::capture::snapshot::{self, checkpoint};
use crate::capture::{self, Capture, Mode};
use crate::config::{Config, Overrides};
use crate::disk::Time;
use crate::disk::change::Change;
use crate::disk::places::Places;
use crate::error::Result;
use crate::history::entries::Entry;
use crate::history::review::Review;
use crate::history::{self, latest::Latest};
use crate::pipeline::describe::log::Log;
use crate::pipeline::describe::{Length, changeset, history as describe, time};
use crate::platform::exit::Exit;
use crate::preview::Prediction;
use crate::store::{Begin, Kind, Store};
use crate::text::escape::{escape, for_json};
use crate::text::layout;
use crate::text::words::count;
use crate::ui::output;

const CHECKPOINTS_NAMED: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// How much of what is done to this folder can be undone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Protection {
    None,
    Partial,
    Full,
}

/// Something that may protect this folder: an agent's hooks and shell setting, or a `guard run` in progress.
#[derive(serde::Serialize)]
struct Protector {
    name: String,
    protection: Protection,
    detail: String,
    hint: Option<String>,
}

/// Everything that `guard status` prints, as text or as JSON.
struct Report {
    protectors: Vec<Protector>,
    capture: Mode,
    /// Why guard takes no snapshots of this folder, if it takes none. Hooks then save only the files that a tool call
    /// names.
    no_snapshot: Option<String>,
    checkpoints: Vec<checkpoint::Checkpoint>,
    latest: Latest,
    /// The net changes of the newest turn or operation that changed something.
    changes: Vec<Change>,
    /// How many files have changes that wait for a review.
    pending: usize,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load(overrides, None)?;
    let store = Store::open(&config)?;
    let report = Report::of(&store, &config.places)?;
    if args.json {
        output::print_json(&report.json(&store, &config))?;
        return Ok(Exit::Success);
    }
    output::print(&report.render(&store, &config))?;
    if report.protection() == Protection::None {
        output::hint("`guard init AGENT` sets an agent up once; `guard run -- PROGRAM` records one run");
    }
    if let Some(entry) = report.latest.change.as_ref().filter(|entry| entry.can_undo()) {
        let (id, verb) = (entry.id(), if entry.turn.is_some() { "undo" } else { "rollback" });
        output::hint(&format!("`guard diff {id}` shows it; `guard {verb} {id}` takes it back"));
    }
    Ok(Exit::Success)
}

impl Protector {
    /// Describes the protection that an agent's set-up gives. Returns `None` if the agent is neither installed nor set
    /// up.
    fn agent(agent: &Agent, places: &Places, has_snapshot: bool) -> Option<Self> {
        // An agent whose settings cannot be read counts as not set up. `describe_agent` below reports the error.
        let status = Status::of(agent, places).unwrap_or_default();
        if !status.hook && !status.shell && !is_installed(agent, places) {
            return None;
        }
        let hooks_record = status.records && status.skips_hook.is_none();
        let protection = match (hooks_record, status.shell) {
            _ if !status.faults.is_empty() => Protection::None,
            (true, _) if has_snapshot => Protection::Full,
            (false, false) => Protection::None,
            _ => Protection::Partial,
        };
        let (detail, hint) = doctor::describe_agent(agent, places);
        Some(Self { name: agent.name.into(), protection, detail, hint })
    }

    /// Describes a `guard run` in progress. `covers_all` says whether it records changes anywhere in the workspace, and
    /// not only to the files that a command names.
    fn run(begin: &Begin, covers_all: bool) -> Self {
        let protection =
            if covers_all && !begin.static_capture { Protection::Full } else { Protection::Partial };
        let detail = format!("`{}` is running under guard", escape(&begin.command));
        Self { name: "guard run".into(), protection, detail, hint: None }
    }
}

impl Report {
    fn of(store: &Store, places: &Places) -> Result<Self> {
        let capture = capture::choose(Capture::Auto, &Prediction::default(), places)?;
        let no_snapshot = snapshot::why_not(places);
        let latest = Latest::of(store, &places.workspace, output::report_error)?;
        let agents = known::ALL.iter().map(|agent| Protector::agent(agent, places, no_snapshot.is_none()));
        let mut protectors: Vec<Protector> = agents.flatten().collect();
        let supervised = latest.running.iter().filter(|it| it.begin.kind == Kind::Edits);
        protectors.extend(supervised.map(|it| Protector::run(&it.begin, true)));
        protectors
            .extend(snapshot::runs_in(places).iter().map(|it| Protector::run(it, no_snapshot.is_none())));
        protectors.sort_by_key(|it| std::cmp::Reverse(it.protection));
        let changes = match &latest.change {
            Some(entry) => history::net_changes(store, &entry.operations_to_diff())?,
            None => Vec::new(),
        };
        let checkpoints = checkpoint::list(store, Some(&places.workspace))?;
        // Damaged records are not reported here, since `Latest::of` above has reported the recent ones.
        let pending = Review::read(store, places, |_| ())?.files.len();
        Ok(Self { protectors, capture, no_snapshot, checkpoints, latest, changes, pending })
    }

    fn protection(&self) -> Protection {
        self.protectors.iter().map(|it| it.protection).max().unwrap_or(Protection::None)
    }

    fn json(&self, store: &Store, config: &Config) -> Value {
        let change = |entry: &Entry| {
            let operations: Vec<Value> = entry.changed().map(describe::json).collect();
            json!({"turn": describe::turn_json(store, entry), "operations": operations, "changes": self.changes})
        };
        json!({
            "workspace": for_json(&config.places.workspace),
            "protected": self.protection() == Protection::Full,
            "protection": self.protection(),
            "by": self.protectors,
            "capture": self.capture.name(),
            "no_snapshot": self.no_snapshot,
            "profile": config.profile.name(),
            "checkpoints": self.checkpoints.iter().map(|it| &it.name).collect::<Vec<_>>(),
            "databases": super::db::to_json(&config.places),
            "pending": self.pending,
            "last_turn": self.latest.turn.as_ref().map(|entry| describe::turn_json(store, entry)),
            "last_change": self.latest.change.as_ref().map(change),
        })
    }

    fn render(&self, store: &Store, config: &Config) -> String {
        let places = &config.places;
        let mut text = format!("{}\n{}", self.headline(places), layout::table(&self.facts(config)));
        let Latest { turn, change, .. } = &self.latest;
        let section = |title: &str, entry: &Entry| {
            format!("\n{}\n{}", title.bold(), Log::new(store, places).render_alone(entry))
        };
        if let Some(turn) = turn {
            text += &section("Last turn", turn);
        }
        let Some(change) = change else { return text + "\nNo change has been recorded here lately.\n" };
        if turn.as_ref().is_none_or(|turn| turn.key() != change.key()) {
            text += &section("Last change", change);
        }
        text + &changeset::render(&self.changes, places, Length::Short)
    }

    /// Returns the first line of the report. The line names the agents whose changes can be undone, since guard cannot
    /// undo what other programs do to the folder.
    fn headline(&self, places: &Places) -> String {
        let best = self.protectors.iter().filter(|it| it.protection == self.protection());
        let mut names: Vec<&str> = best.map(|it| it.name.as_str()).collect();
        names.dedup();
        let (folder, names) = (places.show_in_full(&places.workspace), names.join(", "));
        match self.protection() {
            Protection::Full => format!("{folder} is {} under {names}", "protected".green().bold()),
            Protection::Partial => {
                format!("{folder} is {} under {names}", "partly protected".yellow().bold())
            }
            Protection::None => {
                format!(
                    "{folder} is {}: only what you run through guard can be undone",
                    "not protected".red().bold()
                )
            }
        }
    }

    /// Returns the rows of the table below the headline, each as a label and a value.
    fn facts(&self, config: &Config) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        let mut row = |name: &str, value: String| rows.push(vec![format!("  {}", name.dimmed()), value]);
        for Protector { name, detail, hint, .. } in &self.protectors {
            row(name, escape(detail));
            hint.iter().for_each(|hint| row("", format!("{} {}", "hint:".cyan(), escape(hint))));
        }
        if let Some(why) = &self.no_snapshot {
            row("snapshot", format!("none here, so hooks save only the files that a call names: {why}"));
        }
        super::db::rows(&config.places).into_iter().for_each(|(_, state)| row("database", state));
        row("capture", capture_in_words(&self.capture));
        row("profile", config.profile.name().into());
        if self.pending > 0 {
            row("pending", format!("{}, which `guard review` shows", count(self.pending as u64, "file")));
        }
        let aged =
            |it: &checkpoint::Checkpoint| format!("{} ({})", escape(&it.name), time::age(it.at, Time::now()));
        let mut named: Vec<String> = self.checkpoints.iter().take(CHECKPOINTS_NAMED).map(aged).collect();
        if self.checkpoints.len() > named.len() {
            named.push(format!("and {} more", self.checkpoints.len() - named.len()));
        }
        if !named.is_empty() {
            row("checkpoints", named.join(", "));
        }
        rows
    }
}

/// Describes what is recorded of a command that is run through guard.
fn capture_in_words(mode: &Mode) -> String {
    let (reach, why) = match mode {
        Mode::Syscall | Mode::Joined => {
            return "syscall: what a guarded command changes, wherever that is".into();
        }
        Mode::Snapshot(why) => {
            ("what a guarded command changes in this folder, and the files that it names elsewhere", why)
        }
        Mode::Static(why) => ("only the files that a guarded command names", why),
    };
    let why = why.as_ref().map(|why| format!(" ({})", escape(why))).unwrap_or_default();
    format!("{}: {reach}{why}", mode.name())
}
