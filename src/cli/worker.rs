//! `guard __worker KIND`: the hidden subcommand by which guard starts its own background work.

use std::ffi::{OsStr, OsString};
use std::io;

use crate::capture::snapshot;
use crate::database::calls;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::exit::Exit;
use crate::platform::worker::{self, Worker};
use crate::text::escape::escape;

/// Every kind of background worker that `guard __worker` can run. A kind that is missing here would run in a thread
/// instead of a process, and so end when its caller does.
const KINDS: &[Kind] = &[Kind::of::<snapshot::Request>(), Kind::of::<calls::Request>()];

/// A kind of background worker: its name on the command line, and the function that serves its request.
struct Kind {
    name: &'static str,
    serve: fn() -> io::Result<()>,
}

impl Kind {
    const fn of<W: Worker>() -> Self {
        Self { name: W::KIND, serve: worker::serve::<W> }
    }
}

/// Returns `KIND` if the command line is `guard __worker KIND`.
pub fn kind_in(argv: &[OsString]) -> Option<&OsStr> {
    match argv {
        [_, subcommand, kind] if subcommand == worker::SUBCOMMAND => Some(kind),
        _ => None,
    }
}

pub fn run(name: &OsStr) -> Result<Exit> {
    let unknown = || Error::of(ErrorKind::Input, format!("there is no worker called `{}`", escape(name)));
    let kind = KINDS.iter().find(|kind| name == kind.name).ok_or_else(unknown)?;
    (kind.serve)().context(|| "cannot read the worker's request")?;
    Ok(Exit::Success)
}
