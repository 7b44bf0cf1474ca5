//! Converts the journal of an old operation. An old journal was a log of names and inodes, much like the current
//! write-ahead log, but it kept the old content of files in other ways.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use super::Staging;
use crate::disk::content::{self, BLOCK};
use crate::disk::hash::Hash;
use crate::disk::path_map::rebased;
use crate::platform::files::FileExt;
use crate::store::content::Writer;
use crate::store::wal::log::Wal;
use crate::store::wal::observe::observe;
use crate::store::wal::record::{NodeId, OldContent, Record, TrashId};
use crate::store::wal::reduce::Reduction;
use crate::store::wal::state::LogState;
use crate::store::{Content, Operation, PathChange, Store, Unsaved, Version, lines, workspaces};

/// A placeholder hash for old content that has not been found.
const UNKNOWN: Hash = Hash([0; 16]);

/// How an old journal kept a file's old content.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldForm {
    /// The content is the file `<node>.copy` in a trash. There is no hash if that file is a clone.
    Copy { trash: TrashId, hash: Option<Hash> },
    /// The file was only appended to, so the old content is the start of the file itself. `ends` is a checksum of that
    /// content's first and last block.
    Prefix { ends: u32 },
    /// The old content is the first `start` bytes of the file itself, followed by the file `<node>.tail` in a trash.
    /// `ends` is a checksum of the first and last block of those `start` bytes.
    Tail { trash: TrashId, start: u64, ends: u32 },
}

/// What later operations did to each path. If an operation only appended to a file, the old content must be read from a
/// later version of that file, which a later operation may have moved or saved.
#[derive(Default)]
pub struct Later {
    /// The versions that were saved of each path, newest first.
    saved: FxHashMap<PathBuf, Vec<Version>>,
    /// The moves, newest first. A folder that went to the trash whole counts as having moved there.
    moves: Vec<(PathBuf, PathBuf)>,
}

/// Copies the old content that one operation's journal refers to into the content store.
struct Converter<'a> {
    store: &'a Store,
    writer: &'a Writer,
    later: &'a Later,
    obsolete: &'a mut Vec<PathBuf>,
}

/// Converts an operation's journal, and updates its paths if its workspace moved. Returns `None` for a damaged journal.
pub fn convert(
    store: &Store,
    operation: &mut Operation,
    writer: &Writer,
    later: &mut Later,
    staging: &mut Staging,
) -> io::Result<Option<Vec<PathChange>>> {
    let bytes = match fs::read(store.journal_path(&operation.id)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Ok((operation.summary.total() == 0).then(Vec::new));
        }
        bytes => bytes?,
    };
    let recorded = operation.clone();
    workspaces::locate(store, operation);
    let (mut wal, mut forms) = (Wal::in_memory(store, operation), FxHashMap::default());
    let mut hashes = FxHashMap::default();
    for line in lines::split(&bytes).filter(|line| line.ends_with(b"\n")) {
        let apply = |json: Value| apply(&json, &mut wal.state, &mut forms, &mut hashes);
        if lines::decode::<Vec<Value>>(line)
            .and_then(|records| records.into_iter().try_for_each(apply))
            .is_none()
        {
            *operation = recorded;
            return Ok(None);
        }
    }
    wal.follow_moves(operation);
    observe(&mut wal, operation.interrupted, &|_| false);
    hashes.extend(written_hashes(store, operation));

    let mut converter = Converter { store, writer, later, obsolete: &mut staging.obsolete };
    for hash in hashes.values().filter_map(|(_, hash)| *hash) {
        converter.put_file(&converter.object(hash))?;
    }
    for (node, form) in forms {
        let written = hashes.get(&node).and_then(|(_, hash)| *hash);
        let content = converter.old_content(&wal.state, node, form, written)?;
        wal.state.apply(&Record::Content(node, content));
    }
    writer.commit()?;
    let mut reduction = Reduction::of(&wal.state, operation.interrupted);
    reduction.add_written(&hashes);
    for before in reduction.changes.iter_mut().flat_map(|change| &mut change.before) {
        if before.hash() == Some(UNKNOWN) {
            before.content = Content::NotSaved(Unsaved::Unread);
        }
    }
    later.add(&reduction.changes);
    Ok(Some(reduction.changes))
}

/// Applies one record of an old journal. Returns `None` if the record is not valid.
fn apply(
    json: &Value,
    log_state: &mut LogState,
    forms: &mut FxHashMap<NodeId, OldForm>,
    hashes: &mut FxHashMap<NodeId, (i64, Option<Hash>)>,
) -> Option<()> {
    if json.get("step").is_some() {
        return Some(());
    }
    if let Ok((node, form)) = <(NodeId, OldForm)>::deserialize(&json["content"]) {
        let is_known = |trash: &TrashId| usize::from(*trash) < log_state.trashes.len();
        (!matches!(&form, OldForm::Copy { trash, .. } | OldForm::Tail { trash, .. } if !is_known(trash)))
            .then_some(())?;
        forms.insert(node, form);
        return log_state.apply(&Record::Content(node, OldContent::Blob(UNKNOWN)));
    }
    let record = Record::deserialize(json).ok()?;
    log_state.apply(&record)?;
    // Format 1 kept the hash of a written file in the journal.
    let (node, state, old_state) = match &record {
        Record::Seen(_, Some(node), Some(state)) => (*node, state, &json["seen"][2]),
        Record::Found(_, state) => (NodeId::at(log_state.nodes.len() - 1), state, &json["found"][1]),
        _ => return Some(()),
    };
    if let Some(hash) = old_state["details"]["hash"].as_str() {
        hashes.insert(node, (state.stat.ctime, Hash::from_hex(hash)));
    }
    Some(())
}

/// Reads the hashes of written files, which format 2 kept in `written/ID`.
fn written_hashes(store: &Store, operation: &Operation) -> Vec<(NodeId, (i64, Option<Hash>))> {
    type Entry = (NodeId, i64, String, Option<u64>);
    let bytes = fs::read(store.root.join("written").join(operation.id.as_str())).unwrap_or_default();
    let lists = lines::split(&bytes).filter_map(lines::decode::<Value>);
    let entries = lists.filter_map(|line| Vec::<Entry>::deserialize(&line["files"]).ok()).flatten();
    entries.map(|(node, ctime, hash, _)| (node, (ctime, Hash::from_hex(&hash)))).collect()
}

impl Converter<'_> {
    /// Returns the file in which the old formats kept the content with this hash.
    fn object(&self, hash: Hash) -> PathBuf {
        self.store.root.join("objects").join(hash.to_string())
    }

    /// Copies a file into the content store. Returns `None` if the file cannot be opened.
    fn put_file(&self, path: &Path) -> io::Result<Option<Hash>> {
        let Ok(file) = content::open(path) else { return Ok(None) };
        self.writer.put_file(&file, file.metadata()?.len()).map(Some)
    }

    /// Finds the content that the inode `id` had before the operation, and stores it in the current form. `written` is
    /// the hash of what the operation wrote to that inode.
    fn old_content(
        &mut self,
        log_state: &LogState,
        id: NodeId,
        form: OldForm,
        written: Option<Hash>,
    ) -> io::Result<OldContent> {
        let node = log_state.node(id);
        let (start, ends, tail) = match form {
            OldForm::Copy { trash, hash: None } => return Ok(OldContent::Clone(trash)),
            OldForm::Copy { trash, hash: Some(hash) } => {
                let copy = log_state.copy_path(id, trash);
                // A damaged copy stays in the trash, where it may still be of use to somebody.
                if self.put_file(&copy)? == Some(hash) {
                    self.obsolete.push(copy);
                }
                return Ok(OldContent::Blob(hash));
            }
            _ if !node.is_rewritten() => return Ok(OldContent::Blob(UNKNOWN)),
            OldForm::Prefix { ends } => (node.was.as_ref().map_or(0, |was| was.size), ends, None),
            OldForm::Tail { trash, start, ends } => {
                (start, ends, Some(log_state.copy_path(id, trash).with_extension("tail")))
            }
        };
        let kept = node.kept.map(|trash| log_state.kept_path(id, trash));
        let nearby = kept
            .into_iter()
            .chain(written.map(|hash| self.object(hash)))
            .filter_map(|it| content::open(&it).ok());
        let mut candidates =
            nearby.chain(self.later.versions_of(self.store, log_state.path_after(node.last_slot)));
        let Some(head) =
            candidates.find(|file| checksum_of_ends(file, start).is_ok_and(|found| found == ends))
        else {
            return Ok(OldContent::Blob(UNKNOWN));
        };
        let Some(tail) = tail else { return self.writer.put_file(&head, start).map(OldContent::Blob) };
        let Ok(end) = content::open(&tail) else { return Ok(OldContent::Blob(UNKNOWN)) };
        let mut whole = tempfile::tempfile_in(self.store.content.folder())?;
        let length = io::copy(&mut head.take(start).chain(end), &mut whole)?;
        self.obsolete.push(tail);
        self.writer.put_file(&whole, length).map(OldContent::Blob)
    }
}

/// Returns the CRC-32 of the first and the last block of the first `length` bytes of `file`.
fn checksum_of_ends(file: &File, length: u64) -> io::Result<u32> {
    let (mut hasher, mut block) = (crc32fast::Hasher::new(), vec![0; length.min(BLOCK) as usize]);
    for offset in [0, length.saturating_sub(BLOCK)] {
        file.read_exact_at(&mut block, offset)?;
        hasher.update(&block);
    }
    Ok(hasher.finalize())
}

impl Later {
    fn add(&mut self, changes: &[PathChange]) {
        for change in changes {
            let (path, old) = (change.path_before().to_owned(), change.destroyed());
            match old.and_then(Version::trashed).filter(|_| change.is_dir()) {
                Some(place) => self.moves.push((path.clone(), place.to_owned())),
                None => self.moves.extend(change.from.clone().map(|from| (from, change.path.clone()))),
            }
            if let Some(file) = old.filter(|old| old.stat.is_file()) {
                self.saved.entry(path).or_default().push(file.clone());
            }
        }
    }

    /// Opens each version that later operations saved of the file at `path`, oldest first, and the file as it is now.
    /// The file is followed through moves.
    fn versions_of(&self, store: &Store, path: PathBuf) -> impl Iterator<Item = File> {
        let mut places = vec![path];
        for (from, to) in self.moves.iter().rev() {
            let moved =
                places.last().filter(|place| place.starts_with(from)).map(|place| rebased(place, from, to));
            places.extend(moved);
        }
        let open = move |version: &Version| match version.hash() {
            Some(hash) => {
                let copy = tempfile::tempfile_in(store.content.folder()).ok()?;
                store.content.copy_to(hash, &copy).ok().map(|()| copy)
            }
            None => content::open(version.trashed()?).ok(),
        };
        places.into_iter().flat_map(move |place| {
            let saved = self.saved.get(&place).into_iter().flatten().rev();
            saved.filter_map(open).chain(content::open(&place).ok())
        })
    }
}
