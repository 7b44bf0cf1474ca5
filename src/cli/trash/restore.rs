//! `guard trash restore`: brings a saved file back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::config::Config;
use crate::disk::places::Places;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::exit::Exit;
use crate::store::Store;
use crate::text::escape::for_json;
use crate::text::words::count;
use crate::ui::output;
use crate::undo::trash::restore::{self, Item, Job, Named, Request};

const MAX_PATHS_LISTED: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The original path of a file or folder, or the id of a command to restore every file saved for it
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Restore the version saved for this command; by default the newest version
    #[arg(long, value_name = "ID")]
    from: Option<String>,
    /// Restore a copy to this path, or into this folder, instead of to the original path
    #[arg(long, value_name = "DEST")]
    to: Option<PathBuf>,
    /// Replace a file that is in the way; guard saves that file first
    #[arg(long, short)]
    force: bool,
    /// Accepted for symmetry with `rollback`; restoring never asks
    #[arg(long, short, hide = true)]
    yes: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, store: &Store, config: &Config) -> Result<Exit> {
    let places = &config.places;
    let named = |typed| Named { path: places.absolute(typed), typed };
    let request = Request {
        paths: args.paths.iter().map(PathBuf::as_path).map(named).collect(),
        from: args.from.as_deref(),
        to: args.to.as_deref().map(named),
        force: args.force,
    };
    let jobs = match restore::plan(&request, store, places, output::report_error)? {
        restore::Found::Jobs(jobs) => jobs,
        restore::Found::Nothing(absence) => return refuse("nothing", &absence, args),
    };
    let altered = restore::altered(&jobs, store);
    let altered =
        altered.iter().map(|path| format!("the saved copy of {} has been altered", places.show(path)));
    if args.force {
        altered.take(MAX_PATHS_LISTED).for_each(|line| output::say(&line));
    } else if let Some(conflict) = conflict(altered.collect(), &restore::obstacles(&jobs), places) {
        return refuse("conflict", &conflict, args);
    }
    let mut command_line = OsString::from("guard");
    std::env::args_os().skip(1).for_each(|word| command_line.extend([" ".into(), word]));
    let undo = restore::carry_out(&jobs, &request, &command_line, store, config)?;
    report(&jobs, undo, args, places).map(|()| Exit::Success)
}

/// Returns the error that refuses the restore, or `None` if nothing is in its way. `lines` has a message for each saved
/// copy that has been altered, and `obstacles` lists the existing paths that would be overwritten.
fn conflict(mut lines: Vec<String>, obstacles: &[&Path], places: &Places) -> Option<Error> {
    let hint = match obstacles {
        [] => "`--force` restores the altered copy anyway",
        _ => "`--to DEST` puts a copy elsewhere; `--force` replaces what is there, and saves that first",
    };
    lines.extend(obstacles.iter().map(|path| format!("{} already exists", places.show(path))));
    if let Some(more @ 1..) = lines.len().checked_sub(MAX_PATHS_LISTED) {
        lines.truncate(MAX_PATHS_LISTED);
        lines.push(format!("and {more} more"));
    }
    let error = Error::of(ErrorKind::Conflict, format!("cannot restore: {}", lines.join("\n  ")));
    (!lines.is_empty()).then(|| error.with_hint(format!("nothing was changed. {hint}")))
}

fn refuse(status: &str, error: &Error, args: &Args) -> Result<Exit> {
    output::report_error(error);
    if args.json {
        output::print_json(&json!({"status": status, "restored": []}))?;
    }
    Ok(Exit::Failure)
}

/// Says what was restored. `undo` is the subcommand that would take the restore back, if there is one.
fn report(jobs: &[Job], undo: Option<&str>, args: &Args, places: &Places) -> Result<()> {
    let mut restored: Vec<(&Job, &Item)> =
        jobs.iter().flat_map(|job| job.items.iter().map(move |it| (job, it))).collect();
    restored.sort_by_key(|(_, item)| &item.to);
    restored.dedup_by(|(_, inner), (_, outer)| inner.to.starts_with(&outer.to));
    let sources: Vec<&str> = jobs.iter().map(|job| job.operation.id.as_str()).collect();
    let what = match restored.as_slice() {
        [(_, only)] if only.to != only.saved.path => {
            format!("{} as {}", places.show(&only.saved.path), places.show(&only.to))
        }
        [(_, only)] => places.show(&only.to),
        all => count(all.len() as u64, "path"),
    };
    let undo = undo.map(|verb| format!("; `guard {verb}` undoes this")).unwrap_or_default();
    output::say(&format!("restored {what} from {}{undo}", sources.join(", ")));
    if !args.json {
        return Ok(());
    }
    let to_json = |(job, item): &(&Job, &Item)| json!({"id": job.operation.id, "original_path": for_json(&item.saved.path), "path": for_json(&item.to)});
    output::print_json(
        &json!({"status": "done", "restored": restored.iter().map(to_json).collect::<Vec<_>>()}),
    )
}
