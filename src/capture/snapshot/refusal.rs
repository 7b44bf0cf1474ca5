//! Detects a tool call that the user refused at the agent's permission prompt. Such a call never reports its end, so
//! the user's own later edits would be attributed to it. Some agents note the refusal in a log, where guard can look it
//! up.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::OrLog;
use crate::text::bytes_json;

/// How many bytes of the log are searched. A refusal is logged soon after its call.
const MOST_READ: u64 = 4 << 20;

/// Describes the line in an agent's log that would show that a call never ran.
#[derive(Debug, Serialize, Deserialize)]
pub struct RefusalSign {
    #[serde(with = "bytes_json")]
    log: PathBuf,
    /// The log's length when the call began.
    from: u64,
    /// The line must contain all of these strings.
    marks: Vec<String>,
}

impl RefusalSign {
    pub fn new(log: PathBuf, marks: Vec<String>) -> Self {
        Self { from: log.metadata().map_or(0, |info| info.len()), log, marks }
    }

    /// Returns whether the line has been added to the log. An unreadable log gives false, so that the call's changes
    /// are still recorded.
    pub(super) fn has_appeared(&self) -> bool {
        let added = self.added().or_log("read an agent's log").unwrap_or_default();
        String::from_utf8_lossy(&added).lines().any(|line| self.marks.iter().all(|mark| line.contains(mark)))
    }

    fn added(&self) -> io::Result<Vec<u8>> {
        if !self.log.is_file() {
            return Ok(Vec::new());
        }
        let (mut log, mut added) = (File::open(&self.log)?, Vec::new());
        log.seek(SeekFrom::Start(self.from))?;
        log.take(MOST_READ).read_to_end(&mut added)?;
        Ok(added)
    }
}
