//! The report that a dry run's init process sends to guard's main process: one line of JSON, then the concatenated
//! contents of changed files.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::disk::budget::QUICK_BUDGET;
use crate::disk::change::{Change, ChangeKind, Size};
use crate::disk::measure::measure;
use crate::dry_run::DryRun;

const KINDS: [ChangeKind; 6] = {
    use ChangeKind::{Append, Create, Delete, Metadata, Modify, Move};
    [Create, Delete, Modify, Append, Move, Metadata]
};

/// How one run of the command on fresh overlays ended. Its paths are `OsString`s, because serde takes a `PathBuf` only
/// if it is UTF-8.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Failed(String),
    Restart(Preparation),
    Done(FinishedRun),
}

/// A repair to the overlays that is possible only before the command starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Preparation {
    /// Recreate this folder in the upper layer, so that it can be renamed.
    Rebuild(OsString),
    /// Copy this folder of another owner, and similar folders around it, to the upper layer, so that the command can
    /// write in them.
    Adopt(OsString),
}

/// The result of a finished dry run, in the form in which it is sent to guard's main process.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FinishedRun {
    pub exit_code: Option<u8>,
    pub caveats: Vec<String>,
    pub changes: Vec<SentChange>,
    /// The path and the length of each file content that follows the report.
    pub contents: Vec<(OsString, usize)>,
}

/// A change in a form that serde can carry whatever bytes its paths hold.
#[derive(Debug, Serialize, Deserialize)]
pub struct SentChange {
    /// The index of the change's kind in [`KINDS`].
    kind: usize,
    path: OsString,
    from: Option<OsString>,
    is_dir: bool,
    files_and_bytes: Option<(u64, u64)>,
}

impl From<Change> for SentChange {
    fn from(change: Change) -> Self {
        Self {
            kind: KINDS.iter().position(|kind| *kind == change.kind).unwrap_or_default(),
            path: change.path.into(),
            from: change.from.map(OsString::from),
            is_dir: change.is_dir,
            files_and_bytes: change.size.map(|size| (size.files, size.bytes)),
        }
    }
}

impl From<SentChange> for Change {
    fn from(sent: SentChange) -> Self {
        Self {
            from: sent.from.map(PathBuf::from),
            is_dir: sent.is_dir,
            size: sent.files_and_bytes.map(|(files, bytes)| Size { files, bytes, partial: false }),
            ..Self::new(KINDS[sent.kind], sent.path)
        }
    }
}

impl Report {
    pub fn send(&self, contents: &[u8], pipe: impl Write) -> io::Result<()> {
        let mut pipe = BufWriter::new(pipe);
        serde_json::to_writer(&mut pipe, self)?;
        pipe.write_all(b"\n")?;
        pipe.write_all(contents)?;
        pipe.flush()
    }

    /// Splits the bytes into the report and the contents after it. Returns `None` if init died before it sent a
    /// report.
    pub fn decode(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let end = bytes.iter().position(|byte| *byte == b'\n')?;
        Some((serde_json::from_slice(&bytes[..end]).ok()?, &bytes[end + 1..]))
    }
}

impl FinishedRun {
    pub fn into_dry_run(self, mut bytes: &[u8], stdout: Vec<u8>, stderr: Vec<u8>) -> DryRun {
        let contents: HashMap<_, _> = (self.contents.into_iter())
            .map_while(|(path, length)| Some((path.into(), bytes.split_off(..length)?.to_vec())))
            .collect();
        let mut changes: Vec<_> = self.changes.into_iter().map(Change::from).collect();
        measure(&mut changes, 10 * QUICK_BUDGET);
        DryRun { changes, exit_code: self.exit_code, stdout, stderr, caveats: self.caveats, contents }
    }
}
