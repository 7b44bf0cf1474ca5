//! `guard gc`: deletes saved files that are past the store's limits.

use serde_json::json;

use crate::config::{Config, Overrides};
use crate::error::{OrLog, Result};
use crate::platform::exit::Exit;
use crate::store::Store;
use crate::store::retention::{self, Report};
use crate::text::escape::for_json;
use crate::ui::{expiry, output, progress};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show what would be deleted, and delete nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    // A broken config is an error here, unlike in `undo`, because the default limits could delete what the user
    // meant to keep.
    let config = Config::load(overrides, None)?;
    let store = Store::open(&config)?;
    if !args.dry_run {
        // This step imports trash folders whose store is gone, as after a container was rebuilt. It may fail on a full
        // disk, and the clean-up must still run then.
        retention::import_lost_trashes(&store, &config.places.cwd)
            .or_log("take in the trash of a lost store");
    }
    let report = progress::timing("cleaning up", || retention::collect(&store, &config, args.dry_run))?;
    match args.json {
        true => output::print_json(&to_json(&report, args.dry_run))?,
        false => output::print(&expiry::render(&report, &config, args.dry_run))?,
    }
    report.failures.iter().for_each(|failure| output::say(failure));
    if report.failures.is_empty() {
        return Ok(Exit::Success);
    }
    output::hint(
        "the next `guard gc` tries again; files of another user need that user, or root, to delete them",
    );
    Ok(Exit::Failure)
}

fn to_json(report: &Report, dry_run: bool) -> serde_json::Value {
    let expired = report.expired.iter().map(|it| {
        json!({
            "id": it.operation.id,
            "cause": it.cause,
            "whole": it.paths.is_empty(),
            "paths": it.paths.iter().map(for_json).collect::<Vec<_>>(),
            "bytes": it.bytes,
        })
    });
    json!({
        "dry_run": dry_run,
        "expired": expired.collect::<Vec<_>>(),
        "freed": report.freed,
        "left": report.left,
        "kept": expiry::kept_json(report),
        "forgotten": report.forgotten,
        "failures": report.failures,
    })
}
