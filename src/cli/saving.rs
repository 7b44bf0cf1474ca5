//! `guard saving`: lets an editor tell guard that the user is saving a file.
//!
//! A snapshot cannot see who wrote a file, so a save during an agent's command would be attributed to that command. To
//! prevent that, this subcommand registers the save like a tool call that the user makes on that one file. The call
//! ends when the editor closes stdin.

use std::path::PathBuf;

use crate::capture::snapshot::{self, Call, CommandIntent, End, Wait};
use crate::config::{Config, Overrides};
use crate::error::{OrLog, Result};
use crate::platform::ProcessId;
use crate::platform::exit::Exit;
use crate::policy::effects::Writes;
use crate::store::{Begin, Kind, new_id};
use crate::ui::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file to be saved; write it once guard has printed "ready", and then close guard's stdin
    path: PathBuf,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let places = &config.places;
    // If no tool call is running, the next snapshot records the save as the user's own edit anyway.
    if !snapshot::has_open_calls(places) {
        return output::print("ready\n").map(|()| Exit::Success);
    }
    let key = format!("save {}", new_id());
    let begin = Begin { is_edit_tool: true, ..Begin::new(Kind::Outside, "saved in the editor", places) };
    let call = Call {
        named: vec![places.absolute(&args.path)],
        writes: Writes::Listed,
        owner: Some(ProcessId::current()),
        ..Call::new(key.clone(), begin)
    };
    snapshot::open(&config, call, Wait::Shown(None))?;
    // Record now what the agent's command has already written, so that those changes stay attributed to the agent.
    snapshot::flush_open_calls(places, CommandIntent::ReadsHistory, || Ok(config.clone()))
        .or_log("record the open calls");
    output::print("ready\n").or_log("answer the editor");
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).or_log("wait for the editor");
    snapshot::close(&config, &key, End::default(), Wait::Shown(None)).map(|_| Exit::Success)
}
