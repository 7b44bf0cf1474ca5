//! `guard checkpoint`: saves a named state of the workspace to go back to.

use serde_json::{Value, json};

use crate::capture::snapshot::checkpoint::{self, Checkpoint};
use crate::config::{Config, Overrides};
use crate::disk::Time;
use crate::disk::places::Places;
use crate::error::Result;
use crate::pipeline::describe::time;
use crate::platform::exit::Exit;
use crate::store::Store;
use crate::text::escape::{escape, for_json};
use crate::text::layout::table;
use crate::text::words::count;
use crate::ui::{output, progress};

const MAX_OMISSIONS_LISTED: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Save the workspace under this name; without a name, the checkpoints are listed
    #[arg(group = "action")]
    name: Option<String>,
    /// List this workspace's checkpoints, newest first
    #[arg(long, short, group = "action")]
    list: bool,
    /// List the checkpoints of every workspace
    #[arg(long, conflicts_with_all = ["name", "drop"])]
    all: bool,
    /// Delete this checkpoint, and free its space
    #[arg(long, value_name = "NAME", group = "action")]
    drop: Option<String>,
    /// Replace a checkpoint of the same name
    #[arg(long, short, requires = "name")]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let (store, places) = (Store::open(&config)?, &config.places);
    if let Some(name) = &args.drop {
        checkpoint::discard(&store, places, name)?;
        output::say(&format!("dropped the checkpoint {}", escape(name)));
        if args.json {
            output::print_json(&json!({"status": "dropped", "name": name}))?;
        }
    } else if let Some(name) = args.name.as_ref() {
        let made = checkpoint::create(&store, places, name, args.force, Some(progress::snapshot_meter))?;
        announce(&made);
        if args.json {
            output::print_json(&to_json(&made))?;
        }
    } else {
        let workspace = if args.all { None } else { Some(places.workspace.as_path()) };
        list(&checkpoint::list(&store, workspace)?, &args, places)?;
    }
    Ok(Exit::Success)
}

/// Says what a new checkpoint holds, what it leaves out, and how to go back to it.
fn announce(made: &Checkpoint) {
    for what in made.left_out.iter().take(MAX_OMISSIONS_LISTED) {
        output::say(&format!("left out: {what}"));
    }
    if made.left_out.len() > MAX_OMISSIONS_LISTED {
        output::say(&format!(
            "and {} more, which `--list --json` names",
            made.left_out.len() - MAX_OMISSIONS_LISTED
        ));
    }
    let word = shlex::try_quote(&made.name).map_or_else(|_| made.name.clone(), String::from);
    let (name, files) = (escape(&made.name), count(made.files, "file"));
    output::say(&format!(
        "checkpoint {name} holds {files}; `guard rollback --to {}` comes back to it",
        escape(&word)
    ));
}

fn list(checkpoints: &[Checkpoint], args: &Args, places: &Places) -> Result<()> {
    if args.json {
        return output::print_json(
            &json!({"checkpoints": checkpoints.iter().map(to_json).collect::<Vec<_>>()}),
        );
    }
    if checkpoints.is_empty() {
        output::say("there are no checkpoints here");
        output::hint("`guard checkpoint NAME` makes one");
        return Ok(());
    }
    let row = |it: &Checkpoint| {
        let mut holds = count(it.files, "file");
        if !it.left_out.is_empty() {
            holds += &format!(", {} left out", count(it.left_out.len() as u64, "path"));
        }
        let mut row = vec![escape(&it.name), time::age(it.at, Time::now()), holds];
        if args.all {
            row.push(places.show_in_full(&it.workspace));
        } else if it.is_foreign_to(&places.workspace) {
            row.push("of an earlier folder at this path".into());
        }
        row
    };
    output::print(&table(&checkpoints.iter().map(row).collect::<Vec<_>>()))
}

fn to_json(checkpoint: &Checkpoint) -> Value {
    let Checkpoint { name, at, workspace, files, left_out, .. } = checkpoint;
    json!({"name": name, "created": time::timestamp(*at), "workspace": for_json(workspace), "files": files, "left_out": left_out})
}
