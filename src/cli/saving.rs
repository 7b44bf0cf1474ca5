//! `guard saving`, by which an editor says that the user is saving a file.
//!
//! A snapshot cannot see who wrote a file, so a save during an agent's command would pass for that command's work.
//! This opens a call of the user's own that names the file, and closes it when the editor closes stdin.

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
    /// The file. Write it once guard has printed "ready", and then close guard's stdin
    path: PathBuf,
}

pub fn run(args: Args, overrides: &Overrides) -> Result<Exit> {
    let config = Config::load_for_recovery(overrides, None)?;
    let places = &config.places;
    // With no call open, the next snapshot finds the save, and nobody can claim it.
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
    // What the agent's command has written to the file so far stays the agent's.
    snapshot::flush_open_calls(places, CommandIntent::ReadsHistory, || Ok(config.clone()))
        .or_log("record the open calls");
    output::print("ready\n").or_log("answer the editor");
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).or_log("wait for the editor");
    snapshot::close(&config, &key, End::default(), Wait::Shown(None)).map(|_| Exit::Success)
}
