//! Checks the store's format version, and creates or converts the store if necessary.

use std::io::Write;
use std::{fs, io};

use super::files::replace_with;
use super::{FORMAT, Store, migrate, private_folder, private_log, sync_folder_of, tally};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::files::make_private;
use crate::text::escape::escape;

const FORMAT_PREFIX: &str = "guard store ";

/// Creates the store if it is missing, converts a store of an older format, and refuses a store of a newer format.
pub fn prepare(store: &Store) -> Result<()> {
    let marker = store.root.join("format");
    let text = match fs::read(&marker) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return create(store).map_err(|error| store.unwritable(error));
        }
        text => {
            text.context(|| format!("cannot open the store {}", escape(&store.root))).map_err(|error| {
                error
                    .with_kind(ErrorKind::Store)
                    .with_hint("check its owner and mode, or point GUARD_HOME at another folder")
            })?
        }
    };
    let version =
        str::from_utf8(&text).ok().and_then(|text| text.trim().strip_prefix(FORMAT_PREFIX)?.parse().ok());
    match version {
        Some(FORMAT) => Ok(()),
        Some(1..FORMAT) => migrate::convert_store(store, create),
        Some(newer) if newer > FORMAT => Err(Error::of(
            ErrorKind::Store,
            format!(
                "the store {} has format {newer}, and this guard reads only up to format {FORMAT}",
                escape(&store.root)
            ),
        )
        .with_hint("a newer guard wrote it: upgrade guard, or point GUARD_HOME at another folder")),
        _ => Err(Error::of(ErrorKind::Store, format!("{} does not name a store format", escape(&marker)))
            .with_hint(format!("if this is guard's store, that file should read `{FORMAT_PREFIX}{FORMAT}`"))),
    }
}

/// Creates whichever of the store's files and folders are missing, and writes the `format` marker.
fn create(store: &Store) -> io::Result<()> {
    store.root.parent().map_or(Ok(()), fs::create_dir_all)?;
    private_folder(&store.root)?;
    make_private(&store.root)?;
    private_folder(&store.heads())?;
    private_folder(store.content.folder())?;
    private_folder(&store.own_trash())?;
    private_log(&store.index_path())?;
    private_log(&store.lock_path())?;
    tally::create_files(store)?;
    // This writes the counter that orders all changes. Its disk block is allocated now, so that the counter still works
    // once the disk is full.
    store.sequence.after(None);
    write_marker(store)
}

fn write_marker(store: &Store) -> io::Result<()> {
    // The marker is renamed into place, because other guard processes may be opening the store at this moment.
    replace_with(&store.root.join("format"), true, |file| writeln!(file, "{FORMAT_PREFIX}{FORMAT}"))?;
    if store.syncs() { sync_folder_of(&store.root) } else { Ok(()) }
}
