//! Reads and writes `replays/ID`, the file in the store that holds the plan of a running rollback.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::store::lines;
use crate::undo::report::Report;
use crate::undo::step::Step;

/// The first line of `replays/ID`. The steps follow it.
#[derive(Serialize, Deserialize)]
struct Header {
    report: Report,
    steps: usize,
}

/// What `replays/ID` holds: all that another process needs in order to finish the rollback.
#[derive(Default)]
pub struct StoredPlan {
    pub report: Report,
    pub steps: Vec<Step>,
}

impl StoredPlan {
    pub fn write(&self, file: &mut File) -> io::Result<()> {
        file.write_all(&lines::encoded(&Header { report: self.report.clone(), steps: self.steps.len() }))?;
        lines::write_list(file, &self.steps, |steps| lines::encoded(&steps))
    }

    /// Reads the plan at `path`. Returns `None` if the file is missing or damaged.
    pub fn read(path: &Path) -> Option<Self> {
        let (header, steps): (Header, _) = lines::read_list(File::open(path).ok()?, |_| {}).ok()?;
        (steps.len() == header.steps).then_some(Self { report: header.report, steps })
    }
}
