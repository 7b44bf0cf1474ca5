//! `guard doctor`: checks the system, the store and each agent's set-up, and tries guard out in scratch folders.

mod agents;
mod check;
mod hook_trial;
mod kernel;
mod scratch;
mod trial;

use owo_colors::{OwoColorize, Style};

pub(super) use self::agents::describe_agent;
pub(super) use self::check::{Check, Health};
pub(super) use self::trial::hooks as try_hooks;
use crate::capture;
use crate::config::{Config, Overrides};
use crate::disk::places::Places;
use crate::error::{Context, Result};
use crate::platform::exit::Exit;
use crate::platform::files;
use crate::store::space::FreeSpace;
use crate::store::{Store, verify};
use crate::text::escape::escape;
use crate::text::put_line;
use crate::text::words::{bytes, count};
use crate::ui::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let places = Places::find(None)?;
    let config = Config::load(overrides, None);
    let chosen_sandbox = config.as_ref().ok().and_then(|config| config.sandbox.backend.as_deref());
    let sections = [
        ("kernel", kernel::checks()),
        ("capture", trial::capture(&places)),
        ("sandbox", trial::sandboxes(chosen_sandbox)),
        ("store", store_checks(&config)),
        ("agents", agents::checks(&places)),
    ];
    let checks: Vec<Check> = sections
        .into_iter()
        .flat_map(|(section, checks)| checks.into_iter().map(move |check| Check { section, ..check }))
        .collect();
    let broken = checks.iter().filter(|check| check.status == Health::Broken).count() as u64;
    if args.json {
        let version = env!("CARGO_PKG_VERSION");
        output::print_json(&serde_json::json!({"ok": broken == 0, "version": version, "checks": checks}))?;
    } else {
        output::print(&render(&checks, broken))?;
    }
    Ok(if broken == 0 { Exit::Success } else { Exit::Failure })
}

fn store_checks(config: &Result<Config>) -> Vec<Check> {
    match config {
        Ok(config) => vec![
            Check::new("config", Health::Ok, format!("profile {}", config.profile.name())),
            store_check(config).unwrap_or_else(|error| Check::failed("store", Health::Broken, &error)),
            journal_check(config).unwrap_or_else(|error| Check::failed("journal", Health::Broken, &error)),
        ],
        Err(error) => vec![Check::failed("config", Health::Broken, error)],
    }
}

/// Checks that the store can be written, is closed to other users, and is on a disk with enough free space.
fn store_check(config: &Config) -> Result<Check> {
    let (root, name) = (&config.places.store, escape(&config.places.store));
    capture::borrow_store()?;
    Store::open(config)?;
    tempfile::tempfile_in(root).context(|| format!("cannot write in {name}"))?;
    let free = files::space(root).context(|| format!("cannot measure {name}"))?.available;
    let is_private = files::is_private(root).context(|| format!("cannot read {name}"))?;
    let detail = format!("{name}, {} free", bytes(free));
    Ok(if !is_private {
        Check::new("store", Health::Warning, detail + ", open to other users").with_hint(
            match cfg!(windows) {
                true => "remove the other users on the Security tab of the folder's properties".into(),
                false => format!("chmod 700 {name}"),
            },
        )
    } else if FreeSpace::at(root, &config.store).is_some_and(|space| space.lacking > 0) {
        Check::new("store", Health::Warning, detail)
            .with_hint("the disk is nearly full: `guard gc` releases old data")
    } else {
        Check::new("store", Health::Ok, detail)
    })
}

/// Checks the records of the newest operations for damage.
fn journal_check(config: &Config) -> Result<Check> {
    let store = Store::open(config)?;
    let report = verify::quick(&store)?;
    // `verify::quick` does not read the operations' lists of changes, so they are read here to find damage.
    for operation in store.history()?.take(report.operations as usize).flatten() {
        store.outline(&operation)?;
    }
    let Some(finding) = report.faults().next().or(report.findings.first()) else {
        let detail = match report.operations {
            0 => "no operations yet".into(),
            read => {
                format!("checked the newest {}; `guard verify` checks everything", count(read, "operation"))
            }
        };
        return Ok(Check::new("journal", Health::Ok, detail));
    };
    let health = if finding.kind.is_fault() { Health::Broken } else { Health::Warning };
    let detail = format!("{}: {}; `guard verify` checks everything", finding.id, finding.message);
    Ok(Check::new("journal", health, detail).with_hint(finding.kind.hint()))
}

fn render(checks: &[Check], broken: u64) -> String {
    let mut text = String::new();
    let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    for section in checks.chunk_by(|a, b| a.section == b.section) {
        put_line!(text, "{}", section[0].section.bold());
        for Check { name, status, detail, hint, .. } in section {
            let (mark, style) = match status {
                Health::Ok => ("ok", Style::new().green()),
                Health::Absent => ("-", Style::new().dimmed()),
                Health::Warning => ("warn", Style::new().yellow()),
                Health::Broken => ("FAIL", Style::new().red().bold()),
            };
            put_line!(text, "  {}  {name:width$}  {}", format!("{mark:4}").style(style), escape(detail));
            if let Some(hint) = hint {
                put_line!(text, "        {:width$}  {} {}", "", "hint:".cyan(), escape(hint));
            }
        }
    }
    if broken > 0 {
        put_line!(text, "{}", format!("{} failed", count(broken, "check")).red().bold());
    }
    text
}
