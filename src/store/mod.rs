//! The journal and the trash. docs/store.md describes the format.

mod editor;
mod effect;
mod index;
mod journal;
mod ledger;
pub mod lines;
mod observe;
mod operation;
mod record;
mod recorder;
pub mod retention;
mod saving;
mod summary;
mod trash;
pub mod verify;

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use editor::Editor;
pub use effect::{Effect, Fault};
pub use index::new_id;
pub use ledger::Ledger;
pub use operation::{Begin, Ending, Event, Kind, Operation, Progress, Reverts};
pub use record::{Content, NodeId, Touch};
pub use recorder::{Recorder, Spot, Trouble};
pub use summary::Summary;
pub use trash::CopyJob;

use self::journal::Journal;
use self::operation::Head;
use crate::change::Change;
use crate::config::Config;
use crate::error::{Context, Error, Result};
use crate::escape::escape;
use crate::sys::outer;

const FORMAT: u32 = 1;
const FORMAT_PREFIX: &str = "guard store ";
/// A supervisor notices a request to close within a fraction of this.
const CLOSE_WAIT: Duration = Duration::from_secs(20);

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
    sync: bool,
}

impl Store {
    /// Opens the store, creating it (mode 0700) if need be.
    pub fn open(config: &Config) -> Result<Self> {
        let store = Self { root: config.places.store.clone(), sync: config.store.sync };
        let marker = store.root.join("format");
        let text = match fs::read(&marker) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return store.create(&marker).map_err(|error| store.unwritable(error)).map(|()| store);
            }
            text => text.context(|| format!("cannot open the store {}", escape(&store.root))).map_err(
                |error| error.with_hint("check its owner and mode, or point GUARD_HOME at another folder"),
            )?,
        };
        let version =
            str::from_utf8(&text).ok().and_then(|text| text.trim().strip_prefix(FORMAT_PREFIX)?.parse().ok());
        match version {
            Some(FORMAT) => Ok(store),
            Some(newer @ 2..) => Err(Error::new(format!(
                "the store {} has format {newer}, and this guard reads only format {FORMAT}",
                escape(&store.root)
            ))
            .with_hint("a newer guard wrote it: upgrade guard, or point GUARD_HOME at another folder")),
            _ => Err(Error::new(format!("{} does not name a store format", escape(&marker))).with_hint(
                format!("if this is guard's store, that file should read `{FORMAT_PREFIX}{FORMAT}`"),
            )),
        }
    }

    fn create(&self, marker: &Path) -> io::Result<()> {
        self.root.parent().map_or(Ok(()), fs::create_dir_all)?;
        private_folder(&self.root.join("ops"))?;
        fs::set_permissions(&self.root, fs::Permissions::from_mode(0o700))?;
        private_folder(&self.root.join("trash"))?;
        for name in ["index", "lock"] {
            self.open_or_create(name)?;
        }
        retention::create_files(self)?;
        // Renamed into place, since other guards may be opening the store this instant.
        let mut draft = tempfile::NamedTempFile::new_in(&self.root)?;
        io::Write::write_all(&mut draft, format!("{FORMAT_PREFIX}{FORMAT}\n").as_bytes())?;
        draft.as_file().sync_data()?;
        draft.persist(marker).map_err(|failure| failure.error)?;
        if self.sync { sync_folder_of(marker).and_then(|()| sync_folder_of(&self.root)) } else { Ok(()) }
    }

    fn open_or_create(&self, name: &str) -> io::Result<File> {
        OpenOptions::new().append(true).create(true).mode(0o600).open(self.root.join(name))
    }

    /// Locked shared to append to the index, and exclusively to replace it.
    fn index_gate(&self) -> io::Result<File> {
        File::open(self.root.join("ops"))
    }

    pub fn unwritable(&self, cause: io::Error) -> Error {
        let hint = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "`guard trash empty` frees the space that it holds"
            }
            _ => "check its owner and mode, or point GUARD_HOME at a folder that you can write to",
        };
        Error::caused(format!("cannot write to the store {}", escape(&self.root)), cause).with_hint(hint)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn syncs(&self) -> bool {
        self.sync
    }

    fn head_path(&self, id: &str) -> PathBuf {
        self.root.join("ops").join(id)
    }

    fn journal_path(&self, id: &str) -> PathBuf {
        self.head_path(id).with_extension("journal")
    }

    /// The operation's folder in the store's own trash.
    pub fn trash_of(&self, id: &str) -> PathBuf {
        self.root.join("trash").join(id)
    }

    /// Starts an operation. It counts as running for as long as the recorder lives.
    pub fn begin(&self, mut begin: Begin) -> io::Result<Recorder> {
        begin.command = crate::secrets::mask(&begin.command);
        let (id, file) = loop {
            let id = index::new_id();
            match OpenOptions::new().append(true).create_new(true).mode(0o600).open(self.head_path(&id)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => break (id, file?),
            }
        };
        let mut head = Head { file, length: 0 };
        let mut announce = || {
            head.file.lock()?;
            head.append(&Event::Begin(begin.clone()))?;
            if self.sync {
                head.file.sync_data()?;
            }
            let gate = self.index_gate()?;
            gate.lock_shared()?;
            let appended = index::append(&self.root.join("index"), &id, self.sync);
            // Explicitly, since a process forked meanwhile may hold the descriptor too.
            gate.unlock().and(appended)
        };
        announce().inspect_err(|_| drop(fs::remove_file(self.head_path(&id))))?;
        let journal = Journal::create(self, &id);
        Ok(Recorder::new(self, id, begin, head, journal))
    }

    /// Starts an operation in which guard itself changes files.
    pub fn edit_as(&self, mut begin: Begin) -> Result<Editor> {
        if let Some(outer) = self.borrow()? {
            begin.session = begin.session.or(Some(outer.session_or_id()));
        }
        let insists = begin.kind != Kind::Apply;
        Ok(Editor::new(self.begin(begin).map_err(|error| self.unwritable(error))?, insists))
    }

    /// Under a guard, gets this process leave to write here, and returns the operation that it runs in.
    pub fn borrow(&self) -> Result<Option<Operation>> {
        outer::borrow_store()?.map(|id| self.find(&id)).transpose()
    }

    /// Goes on with a rollback or redo whose process died.
    pub fn resume(&self, operation: &Operation) -> Result<Editor> {
        let mut recorder = self.take_over(operation)?;
        // It may have died between recording a move to the trash and making it. Left like that, the
        // file would count as saved, and be deleted without more ado.
        let ledger = recorder.ledger();
        let kept =
            (0..).zip(&ledger.nodes).filter_map(|(id, node)| Some((id, ledger.kept_path(id, node.kept?))));
        let unmoved: Vec<_> =
            kept.filter(|(_, path)| !matches!(crate::disk::lstat(path), Ok(Some(_)))).collect();
        unmoved.into_iter().for_each(|(id, _)| recorder.journal.record(record::Record::Released(id)));
        Ok(Editor::new(recorder, true))
    }

    /// Makes sure that nothing more is added to an operation, and returns it as it then is.
    pub fn close(&self, operation: &Operation) -> Result<Operation> {
        if operation.progress == Progress::Running {
            self.append(&operation.id, &Event::CloseRequested)?;
        }
        if operation.progress != Progress::Closed {
            let recorder = self.take_over(operation)?;
            let latest = self.find(&operation.id)?;
            if latest.closed.is_none() {
                let last_alive = operation.interrupted.unwrap_or_else(crate::disk::Time::now);
                self.append(&operation.id, &Event::Interrupted(last_alive))?;
                recorder.close().map_err(|error| self.unwritable(error))?;
            }
        }
        self.find(&operation.id)
    }

    fn take_over(&self, operation: &Operation) -> Result<Recorder> {
        let id = &operation.id;
        let head = Head::open(&self.head_path(id)).map_err(|error| self.unwritable(error))?;
        let start = Instant::now();
        while matches!(head.file.try_lock(), Err(TryLockError::WouldBlock)) {
            if start.elapsed() > CLOSE_WAIT {
                return Err(Error::new(format!("{id} is still changing files, and does not answer"))
                    .with_hint("it may be waiting at a prompt; try again once it has ended"));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(Recorder::new(self, id.clone(), operation.begin.clone(), head, Journal::read(self, id, true)?))
    }

    pub fn append(&self, id: &str, event: &Event) -> Result<()> {
        Head::open(&self.head_path(id))
            .and_then(|mut head| {
                head.append(event)?;
                if self.sync { head.file.sync_data() } else { Ok(()) }
            })
            .map_err(|error| self.unwritable(error))
    }

    /// Every operation, newest first. One whose head is damaged is an error in its place.
    pub fn history(&self) -> Result<impl Iterator<Item = Result<Operation>>> {
        let path = self.root.join("index");
        let ids = index::Newest::open(&path).context(|| format!("cannot read {}", escape(&path)))?;
        Ok(ids.filter_map(|id| self.load(&id).transpose()))
    }

    /// The operation whose id starts with `id`.
    pub fn find(&self, id: &str) -> Result<Operation> {
        let mut matches = vec![id.to_owned()];
        if !index::is_id(id.as_bytes()) {
            let ids = index::Newest::open(&self.root.join("index")).into_iter().flatten();
            matches =
                ids.filter(|known| known.starts_with(id) && self.head_path(known).exists()).take(5).collect();
        }
        let found = match matches.as_slice() {
            [only] if !id.is_empty() => self.load(only)?,
            [_, _, ..] if !id.is_empty() => {
                return Err(Error::new(format!("more than one operation starts with {}", escape(id)))
                    .with_hint(format!("it could be {}", matches.join(", "))));
            }
            _ => None,
        };
        found.ok_or_else(|| {
            Error::new(format!("no operation has the id {}", escape(id))).with_hint("`guard log` lists them")
        })
    }

    /// `None` if it has been forgotten.
    fn load(&self, id: &str) -> Result<Option<Operation>> {
        let path = self.head_path(id);
        let mut operation = match Operation::read(id, &path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.context(|| format!("cannot read {}", escape(&path)))?.ok_or_else(|| {
                journal::damaged(self, id, &format!("the first line of {} is damaged", escape(&path)))
            })?,
        };
        if operation.progress != Progress::Closed {
            // One that cannot be read must not pass for one that changed nothing.
            let unknown = || (Summary { modified: 1, ..Summary::default() }, None);
            (operation.summary, operation.root) =
                self.ledger(&operation).map_or_else(|_| unknown(), |ledger| Summary::of(&ledger));
        }
        Ok(Some(operation))
    }

    /// What the journal says. What it has not yet recorded of the outcome is read off the disk.
    pub fn ledger(&self, operation: &Operation) -> Result<Ledger> {
        let mut journal = Journal::read(self, &operation.id, false)?;
        observe::observe(&mut journal, &operation.begin, &|_| false);
        if operation.summary.total() > 0 && journal.ledger.effects().is_empty() {
            let fault = format!("{} is missing or cut short", escape(self.journal_path(&operation.id)));
            return Err(journal::damaged(self, &operation.id, &fault));
        }
        Ok(journal.ledger)
    }

    pub fn changes(&self, operation: &Operation) -> Result<Vec<Change>> {
        Ok(self.ledger(operation)?.changes())
    }

    /// Deletes an operation and all that it saved. Its id stays in the index, where it is passed over.
    fn forget(&self, id: &str, other_trashes: &[PathBuf]) -> io::Result<()> {
        other_trashes.iter().try_for_each(|folder| trash::destroy(folder))?;
        [self.trash_of(id), self.journal_path(id), self.head_path(id)]
            .iter()
            .try_for_each(|path| trash::destroy(path))
    }

    /// Held by whoever takes files out of the trash, so that two never do at once.
    pub fn lock(&self) -> Result<File> {
        let locked = self.open_or_create("lock").and_then(|file| file.lock().map(|()| file));
        locked.map_err(|error| self.unwritable(error))
    }
}

pub fn private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
