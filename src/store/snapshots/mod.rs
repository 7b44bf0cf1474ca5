//! Snapshots: what a folder held at one moment, with the content of its files.
//!
//! A snapshot only serves to fill in a journal afterwards. Whatever a rollback needs is then copied to
//! the trash, so apart from checkpoints all that lies under `snapshots/` can be deleted and taken again.

mod build_output;
mod compare;
mod contents;
mod entries;
mod index;
mod limits;
mod reader;
mod scan;
mod shelf;
mod tree;
mod upkeep;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use compare::{Comparison, Side};
pub use limits::{is_too_large, left_out, why_not};
pub use scan::{Rules, Scan};
pub use shelf::{Shelf, unless_missing};
pub use tree::{Held, Tree, Why};
pub use upkeep::{collect, inside, purge};

use super::{Operation, Store, private_folder, private_log};

/// All that is kept about one workspace.
pub struct Area {
    folder: PathBuf,
    calls: PathBuf,
}

impl Area {
    pub fn of(store_root: &Path, workspace: &Path) -> Self {
        let hash = blake3::hash(workspace.as_os_str().as_encoded_bytes());
        Self::named(store_root, Path::new(&hash.to_hex()[..32]))
    }

    fn named(store_root: &Path, name: &Path) -> Self {
        Self { folder: areas(store_root).join(name), calls: open_calls(store_root).join(name) }
    }

    /// Held by whoever reads or changes anything in the area.
    pub fn lock(&self) -> io::Result<File> {
        let file = self.lock_file()?;
        file.lock()?;
        // Its date says when the area was last used.
        file.set_modified(SystemTime::now())?;
        Ok(file)
    }

    fn lock_file(&self) -> io::Result<File> {
        private_folder(&self.folder)?;
        private_log(&self.folder.join("lock"))
    }

    /// The shelf with the workspace itself.
    pub fn workspace(&self) -> PathBuf {
        self.folder.join("workspace")
    }

    /// The shelf with what open calls name beyond that.
    pub fn named_paths(&self) -> PathBuf {
        self.folder.join("named")
    }

    /// The list of open calls, which exists only while there are some.
    pub fn calls(&self) -> &Path {
        &self.calls
    }

    /// Where a damaged shelf is put aside, since its pack may still help a recovery by hand.
    pub fn damaged(&self) -> PathBuf {
        self.folder.join("damaged")
    }

    /// What the user was last told to be left out.
    pub fn last_warning(&self) -> PathBuf {
        self.folder.join("last-warning")
    }

    fn too_large_mark(&self) -> PathBuf {
        self.folder.join("too-large")
    }
}

fn areas(store_root: &Path) -> PathBuf {
    store_root.join("snapshots/areas")
}

/// Holds each [`Area::calls`], so that one look tells whether any call is open.
pub fn open_calls(store_root: &Path) -> PathBuf {
    store_root.join("snapshots/calls")
}

pub fn shelf_in(checkpoint: &Path) -> PathBuf {
    checkpoint.join("shelf")
}

impl Store {
    /// Holds a folder for each checkpoint.
    pub fn checkpoints(&self) -> PathBuf {
        self.root.join("snapshots/checkpoints")
    }

    /// Takes an operation out of the log that was made from snapshots, and can be made from them again.
    pub fn withdraw(&self, operation: &Operation) -> io::Result<()> {
        self.forget(&operation.id, &operation.trashes)
    }

    pub fn lock_checkpoints(&self) -> io::Result<File> {
        private_folder(&self.checkpoints())?;
        let file = private_log(&self.checkpoints().with_extension("lock"))?;
        file.lock().map(|()| file)
    }
}
