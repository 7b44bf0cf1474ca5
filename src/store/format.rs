//! Opens a store of a known format, or makes a new one.

use std::io::Write;
use std::sync::Arc;
use std::{fs, io};

use super::files::replace_with;
use super::{
    ContentStore, Sequence, Store, Whereabouts, migrate, private_folder, private_log, retention,
    sync_folder_of,
};
use crate::config::Config;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::metadata;
use crate::text::escape::escape;

pub const FORMAT: u32 = 3;
const FORMAT_PREFIX: &str = "guard store ";

impl Store {
    /// Opens the store, creating it (mode 0700) if need be.
    pub fn open(config: &Config) -> Result<Self> {
        let places = &config.places;
        let store = Self {
            root: places.store.clone(),
            limits: config.store.clone(),
            content: ContentStore::new(places.store.join("content"), config.store.sync),
            home: places.home.clone(),

            sequence: Arc::new(Sequence::new(places.store.join("sequence"))),
            whereabouts: Arc::new(Whereabouts::seen_from(&places.workspace)),
            background: None,
        };
        let marker = store.root.join("format");
        let text = match fs::read(&marker) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return store.create().map_err(|error| store.unwritable(error)).map(|()| store);
            }
            text => text.context(|| format!("cannot open the store {}", escape(&store.root))).map_err(
                |error| {
                    error
                        .with_kind(ErrorKind::Store)
                        .with_hint("check its owner and mode, or point GUARD_HOME at another folder")
                },
            )?,
        };
        let version =
            str::from_utf8(&text).ok().and_then(|text| text.trim().strip_prefix(FORMAT_PREFIX)?.parse().ok());
        match version {
            Some(FORMAT) => Ok(store),
            Some(1..FORMAT) => migrate::convert_store(&store).map(|()| store),
            Some(newer @ 4..) => Err(Error::of(
                ErrorKind::Store,
                format!(
                    "the store {} has format {newer}, and this guard reads only up to format {FORMAT}",
                    escape(&store.root)
                ),
            )
            .with_hint("a newer guard wrote it: upgrade guard, or point GUARD_HOME at another folder")),
            _ => {
                Err(Error::of(ErrorKind::Store, format!("{} does not name a store format", escape(&marker)))
                    .with_hint(format!(
                        "if this is guard's store, that file should read `{FORMAT_PREFIX}{FORMAT}`"
                    )))
            }
        }
    }

    /// Makes whatever the store lacks, and marks it as being of this format.
    pub(super) fn create(&self) -> io::Result<()> {
        self.root.parent().map_or(Ok(()), fs::create_dir_all)?;
        private_folder(&self.heads())?;
        metadata::set_mode(&self.root, 0o700)?;
        private_folder(self.content.folder())?;
        private_folder(&self.own_trash())?;
        private_log(&self.index_path())?;
        private_log(&self.lock_path())?;
        retention::create_files(self)?;
        // Takes its block now, while the disk may still have one.
        self.sequence.after(None);
        self.write_marker()
    }

    fn write_marker(&self) -> io::Result<()> {
        // Renamed into place, since other guards may be opening the store this instant.
        replace_with(&self.root.join("format"), true, |file| writeln!(file, "{FORMAT_PREFIX}{FORMAT}"))?;
        if self.syncs() { sync_folder_of(&self.root) } else { Ok(()) }
    }
}
