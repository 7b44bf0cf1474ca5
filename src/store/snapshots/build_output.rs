//! Tells a scan which folders are build output that is too big to save.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::limits;
use super::tree::{Listing, Tree};
use crate::disk::places::Places;
use crate::disk::value::{Appraiser, Value};

#[derive(PartialEq, Eq)]
pub enum Treatment {
    Save,
    /// It has grown big. It is listed this once more, so that it can be compared.
    ListOnly,
    LeaveOut,
}

pub struct BuildOutput {
    appraiser: Appraiser,
    is_big: FxHashMap<PathBuf, bool>,
    /// The tops of what is only listed.
    pub outgrown: Vec<PathBuf>,
}

impl BuildOutput {
    pub fn new(places: &Places) -> Self {
        let appraiser = Appraiser::new(&places.workspace, &places.home);
        Self { appraiser, is_big: FxHashMap::default(), outgrown: Vec::new() }
    }

    /// For a folder in the tree of which `old` is the earlier snapshot.
    pub fn treatment(&mut self, old: &Tree, inside: &Path) -> Treatment {
        let Value::BuildOutput(build) = self.appraiser.value(&old.path_of(inside), true) else {
            return Treatment::Save;
        };
        // A command that names something inside it gets that much saved.
        let Ok(inside) = build.strip_prefix(old.top()) else { return Treatment::Save };
        if !*self.is_big.entry(build.clone()).or_insert_with(|| limits::is_big_build_output(&build)) {
            return Treatment::Save;
        }
        if !matches!(old.listing(inside), Some(Listing::Entries(_))) {
            return Treatment::LeaveOut;
        }
        if !self.outgrown.contains(&build) {
            self.outgrown.push(build);
        }
        Treatment::ListOnly
    }
}
