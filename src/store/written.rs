//! What an operation wrote: a hash of each file that it left, and the content of work. Merges, `diff` and
//! "the same bytes are no conflict" rest on it.
//!
//! Nothing here is needed to undo, so it is done beside the command's return rather than before it, and a
//! failure only loses a hash. `written/ID` is locked meanwhile, and readers wait for that.

use std::cell::LazyCell;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::{
    Begin, Content, Kind, NodeId, OperationId, Store, Threshold, lines, private_folder, private_log,
    retention,
};
use crate::disk::value::{Appraiser, has_build_name};
use crate::disk::{Stat, content};
use crate::error::OrLog;

const LARGEST_KEPT: u64 = 1 << 20;
/// A bigger file is known by its size and mtime alone.
const LARGEST_HASHED: u64 = 256 << 20;
/// Files and bytes. So little is done at once, since a thread would take longer to start.
const AT_ONCE: (usize, u64) = (8, 256 << 10);
/// So much work is read before the command returns, so that not even a script can edit it first.
const READ_AHEAD: (usize, u64) = (256, 4 << 20);
/// What one look at a command's files may keep, and one at those that guard itself put back.
const MOST_KEPT: (usize, u64) = (20_000, 256 << 20);
const MOST_KEPT_OF_OWN: (usize, u64) = (512, 16 << 20);
const READER_PATIENCE: Duration = Duration::from_secs(30);
/// In place of a hash, for a file that somebody rewrote before it was read. No content matches it.
const OVERWRITTEN: &str = "overwritten";

/// A file as an operation left it.
pub struct Left {
    pub node: NodeId,
    pub path: PathBuf,
    pub stat: Stat,
}

impl Left {
    /// `None` unless the node, as just seen at `path`, is a file that needs a hash.
    pub(super) fn of(ledger: &Ledger, node: NodeId, path: &Path) -> Option<Self> {
        let inode = ledger.node(node);
        let now = inode.now.as_ref()?;
        let is_as_before =
            now.details().keeps_old && inode.was.as_ref().is_some_and(|was| was.size == now.stat.size);
        // A moved file's bytes stay as they are when it is moved back, so they need no hash.
        let is_written = inode.was.is_none() || (inode.content().is_some() && !is_as_before);
        // Hashing all of a big log for each line that it gains would cost more than the append.
        let is_long_log = matches!(inode.content(), Some(Content::Prefix { .. }))
            && now.stat.size > Threshold::SlowCopy.bytes();
        let needs_hash = now.stat.is_file() && is_written && !is_long_log;
        needs_hash.then(|| Self { node, path: path.to_owned(), stat: now.stat })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Files(Vec<Entry>),
    /// The content of the files above has expired. Their hashes still hold.
    Released,
}

/// A node, its ctime, its hash, and its size if `objects/` has the content.
#[derive(Serialize, Deserialize)]
struct Entry(NodeId, i64, String, Option<u64>);

struct Job {
    store: Store,
    log: File,
    workspace: PathBuf,
    may_keep: (usize, u64),
    files: Vec<(Left, Option<Vec<u8>>)>,
}

impl Store {
    pub(super) fn written_folder(&self) -> PathBuf {
        self.root.join("written")
    }

    pub(super) fn written_path(&self, id: &OperationId) -> PathBuf {
        self.written_folder().join(id.as_str())
    }

    pub(super) fn keep_written(&self, id: &OperationId, begin: &Begin, mut left: Vec<Left>) {
        left.retain(|file| file.stat.size <= LARGEST_HASHED);
        if left.is_empty() {
            return;
        }
        let path = self.written_path(id);
        let log = private_log(&path)
            .or_else(|_| private_folder(&self.written_folder()).and_then(|()| private_log(&path)))
            .and_then(|log| log.lock_shared().map(|()| log));
        let Some(log) = log.or_log("record what was written") else { return };
        let is_little =
            left.len() <= AT_ONCE.0 && left.iter().map(|file| file.stat.size).sum::<u64>() <= AT_ONCE.1;
        let is_own = !matches!(begin.kind, Kind::Exec | Kind::Edits);
        let may_keep = match is_own {
            _ if !self.keeps_content => (0, 0),
            true => MOST_KEPT_OF_OWN,
            false => MOST_KEPT,
        };
        let mut job = Job {
            store: self.clone(),
            log,
            workspace: begin.workspace.clone(),
            may_keep,
            files: left.into_iter().map(|file| (file, None)).collect(),
        };
        match &self.background {
            Some(background) if !is_little => {
                job.read_ahead();
                background.run(move || job.run());
            }
            _ => job.run(),
        }
    }

    fn written_lines(&self, id: &OperationId) -> Vec<Line> {
        let Ok(mut log) = File::open(self.written_path(id)) else { return Vec::new() };
        let start = Instant::now();
        while matches!(log.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < READER_PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
        // At once, so that a supervisor never waits for a reader.
        log.unlock().or_log("unlock what was written");
        let mut bytes = Vec::new();
        log.read_to_end(&mut bytes).or_log("read what was written");
        lines::split(&bytes).filter_map(lines::decode).collect()
    }

    /// Gives each file in the ledger its hash.
    pub(super) fn add_hashes(&self, id: &OperationId, ledger: &mut Ledger) {
        for line in self.written_lines(id) {
            let Line::Files(entries) = line else { continue };
            for Entry(node, ctime, hash, _) in entries {
                let state = ledger.nodes.get_mut(node.index()).and_then(|node| node.now.as_mut());
                if let Some(state) = state.filter(|state| state.stat.ctime == ctime) {
                    state.details.get_or_insert_default().hash = Some(hash);
                }
            }
        }
    }

    /// The hash and size of each object that the operation keeps.
    pub(super) fn written_objects(&self, id: &OperationId) -> Vec<(String, u64)> {
        let mut objects = Vec::new();
        for line in self.written_lines(id) {
            match line {
                Line::Files(entries) => {
                    objects.extend(
                        entries.into_iter().filter_map(|Entry(_, _, hash, size)| Some((hash, size?))),
                    );
                }
                Line::Released => objects.clear(),
            }
        }
        objects
    }

    /// Lets the next sweep take its objects. On a disk too full to say so, its hashes go as well.
    pub(super) fn release_written(&self, id: &OperationId) -> io::Result<()> {
        let path = self.written_path(id);
        private_log(&path).and_then(|log| append(&log, &Line::Released)).or_else(|_| fs::remove_file(&path))
    }
}

/// The leading line feed keeps a torn line from swallowing this one.
fn append(mut log: &File, line: &Line) -> io::Result<()> {
    let mut bytes = vec![b'\n'];
    lines::encode(line, &mut bytes);
    log.write_all(&bytes)
}

impl Job {
    fn read_ahead(&mut self) {
        let (mut files, mut bytes) = READ_AHEAD;
        for (file, content) in &mut self.files {
            let inside = file.path.strip_prefix(&self.workspace).unwrap_or(&file.path);
            let is_wanted = file.stat.size <= bytes.min(LARGEST_KEPT)
                && !inside.iter().any(has_build_name)
                && !is_git_object(inside);
            if is_wanted {
                *content = read(file).ok().flatten();
                (files, bytes) = (files - 1, bytes - file.stat.size);
            }
            if files == 0 {
                break;
            }
        }
    }

    fn run(mut self) {
        let appraiser = LazyCell::new(|| Appraiser::new(&self.workspace, &self.store.home));
        let is_work = |file: &Left| {
            self.may_keep.0 > 0
                && file.stat.size <= LARGEST_KEPT
                && !is_git_object(&file.path)
                && appraiser.value(&file.path, false).is_work()
        };
        // Work goes first, since that is what people edit next.
        let (work, rest): (Vec<_>, Vec<_>) = self.files.drain(..).partition(|(file, _)| is_work(file));
        let (mut entries, mut kept) = (Vec::new(), (0, 0));
        for (file, content) in work {
            let content = content.map_or_else(|| read(&file), |content| Ok(Some(content)));
            let Ok(Some(content)) = content else {
                entries.extend(hash_only(&file));
                continue;
            };
            let hash = content::hash_bytes(&content);
            let has_room = kept.0 < self.may_keep.0 && kept.1 < self.may_keep.1;
            let is_kept = has_room && self.store.add_object(&hash, &content).or_log("keep a file").is_some();
            if is_kept {
                kept = (kept.0 + 1, kept.1 + file.stat.size.next_multiple_of(4096));
            }
            entries.push(Entry(file.node, file.stat.ctime, hash, is_kept.then_some(file.stat.size)));
        }
        entries.extend(rest.iter().filter_map(|(file, _)| hash_only(file)));
        log::debug!("hashed {} written files, and kept {}", entries.len(), kept.0);
        append(&self.log, &Line::Files(entries)).or_log("record what was written");
        // Explicitly, since a process forked meanwhile may hold the descriptor too.
        self.log.unlock().or_log("unlock what was written");
        retention::count_bytes(&self.store, kept.1);
    }
}

/// git's own copies never change, and nobody merges them.
fn is_git_object(path: &Path) -> bool {
    let mut in_git = path.iter().skip_while(|name| *name != ".git");
    in_git.any(|name| name == "objects" || name == "index")
}

/// `None` if it is no longer as the operation left it.
fn read(file: &Left) -> io::Result<Option<Vec<u8>>> {
    let opened = content::open(&file.path)?;
    let mut content = vec![0; file.stat.size as usize];
    (&opened).read_exact(&mut content)?;
    let now = Stat::from(opened.metadata()?);
    Ok((now.inode() == file.stat.inode() && is_untouched(&file.stat, &now)).then_some(content))
}

fn is_untouched(left: &Stat, now: &Stat) -> bool {
    // guard moves the ctime itself when it opens up a file that shuts its owner out.
    let may_have_been_opened_up = left.mode & 0o600 != 0o600;
    now.ctime == left.ctime || (may_have_been_opened_up && now.looks_like(left))
}

fn hash_only(file: &Left) -> Option<Entry> {
    let opened = content::open(&file.path).ok()?;
    let hash = content::hash(&opened, file.stat.size, None).ok()?;
    let now = Stat::from(opened.metadata().ok()?);
    // Any change but one that keeps all of this shows without a hash.
    let looks_the_same = now.looks_like(&file.stat) && now.links == file.stat.links;
    let hash = if is_untouched(&file.stat, &now) { hash } else { OVERWRITTEN.into() };
    looks_the_same.then_some(Entry(file.node, file.stat.ctime, hash, None))
}
