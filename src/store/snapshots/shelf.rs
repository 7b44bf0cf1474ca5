//! A shelf is a folder in the store with one snapshot: an index, a pack, and a file for each large content.
//!
//! The index is replaced in one rename, and only then is what it no longer names deleted.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::compare::View;
use super::contents::{Contents, file_name};
use super::entries::Entries;
use super::index::Index;
use super::scan::{self, Rules, Scan};
use super::tree::{Entry, Held, Tree, Why};
use crate::disk;
use crate::error::OrLog;
use crate::platform::files::map_own_file;
use crate::store::private_folder;

const INDEX: &str = "index";
const STAGED: &str = "index.next";
/// A pack may hold this much that nothing refers to, or as much as its live content if that is more.
const MOST_WASTE: u64 = 16 << 20;
const WRITTEN_AT_ONCE: usize = 256 << 10;

pub struct Shelf {
    folder: PathBuf,
    pub trees: Vec<Tree>,
    contents: Contents,
    syncs: bool,
}

impl Shelf {
    /// `None` if there is none, and `InvalidData` if it is damaged.
    pub fn read(folder: &Path, syncs: bool) -> io::Result<Option<Self>> {
        // One that a dead writer left must never be committed in a later one's place.
        unless_missing(fs::remove_file(folder.join(STAGED)))?;
        let bytes = match File::open(folder.join(INDEX)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => map_own_file(&file?)?,
        };
        let damaged = || io::Error::new(io::ErrorKind::InvalidData, "the snapshot is damaged");
        let Index { pack_number, pack_length, trees } = Index::decode(bytes).ok_or_else(damaged)?;
        let contents = match Contents::open(folder, pack_number) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(damaged()),
            contents => contents?,
        };
        // A power cut can keep the index and lose the end of the pack.
        if contents.pack().metadata()?.len() < pack_length {
            return Err(damaged());
        }
        Ok(Some(Self { folder: folder.into(), trees, contents, syncs }))
    }

    /// An empty one, in the place of whatever is there.
    pub fn create(folder: &Path, syncs: bool) -> io::Result<Self> {
        Self::remove(folder)?;
        private_folder(folder)?;
        Ok(Self { folder: folder.into(), trees: Vec::new(), contents: Contents::create(folder)?, syncs })
    }

    pub fn remove(folder: &Path) -> io::Result<()> {
        // The index goes first, so that an interrupted removal leaves none that names missing files.
        unless_missing(fs::remove_file(folder.join(INDEX)))?;
        unless_missing(fs::remove_dir_all(folder))
    }

    pub fn view<'a>(&'a self, tree: &'a Tree) -> View<'a> {
        View { tree, contents: &self.contents }
    }

    pub fn is_damaged(&self) -> bool {
        self.contents.is_damaged()
    }

    /// Saves what is new under `tops`. The shelf's own trees stay as they are.
    pub fn scan(&self, tops: &[&Path], rules: &Rules<'_>) -> Scan {
        scan::scan(tops, &self.trees, &self.contents, rules)
    }

    /// Takes the scan's trees as its own, and writes them beside the index for [`Self::commit`].
    /// False if that was not worth doing.
    pub fn stage(&mut self, mut scan: Scan) -> io::Result<bool> {
        for tree in &mut scan.trees {
            let top = tree.top().to_owned();
            for inside in scan.outgrown.iter().filter_map(|build| build.strip_prefix(&top).ok()) {
                tree.leave_out(inside, Why::BuildOutput);
            }
        }
        self.trees = scan.trees;
        if !scan.is_worth_saving {
            return Ok(false);
        }
        let live = self.packed_bytes();
        if self.contents.pack().metadata()?.len().saturating_sub(live) > live.max(MOST_WASTE) {
            self.repack().or_log("repack a snapshot");
        }
        self.write_staged().map(|()| true)
    }

    pub fn commit(&self) -> io::Result<()> {
        Self::commit_staged(&self.folder)?;
        let mut needed: FxHashSet<String> = self.numbers().map(file_name).collect();
        needed.insert(INDEX.into());
        for name in disk::names_in(&self.folder)? {
            // On NFS the earlier index lingers under a hidden name, and cannot be deleted while it is mapped.
            let is_hidden = name.as_encoded_bytes().starts_with(b".");
            if !is_hidden && !name.to_str().is_some_and(|name| needed.contains(name)) {
                fs::remove_file(self.folder.join(name))?;
            }
        }
        Ok(())
    }

    /// For one whose writer died. Does nothing if nothing is staged.
    pub fn commit_staged(folder: &Path) -> io::Result<()> {
        unless_missing(fs::rename(folder.join(STAGED), folder.join(INDEX)))
    }

    /// A second shelf with the same snapshot. Saved files never change, so the two can share them.
    pub fn copy_to(&self, folder: &Path) -> io::Result<()> {
        private_folder(folder)?;
        for number in self.numbers().collect::<FxHashSet<_>>() {
            let (from, to) = (self.contents.path_of(number), folder.join(file_name(number)));
            fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
        }
        let contents = Contents::open(folder, self.contents.pack_number())?;
        let copy = Self { folder: folder.into(), trees: self.trees.clone(), contents, syncs: true };
        copy.write_staged()?;
        copy.commit()
    }

    /// Leaves nothing in it but the content that its index names.
    pub(super) fn scrub(mut self) -> io::Result<()> {
        self.repack()?;
        self.write_staged()?;
        self.commit()
    }

    fn repack(&mut self) -> io::Result<()> {
        let fresh = Contents::create(&self.folder)?;
        let mut copied = FxHashMap::default();
        let mut carry_over = |mut entry: Entry| -> io::Result<Entry> {
            let Held::Packed { hash, .. } = entry.held else { return Ok(entry) };
            if let std::collections::hash_map::Entry::Vacant(place) = copied.entry(hash) {
                let bytes = self.contents.read(&entry.held, entry.stat.size, entry.stat.size)?;
                place.insert(fresh.add_to_pack(&bytes, hash)?);
            }
            entry.held = copied[&hash].clone();
            Ok(entry)
        };
        let mut trees = Vec::new();
        for mut tree in self.trees.iter().cloned() {
            tree.root = tree.root.map(&mut carry_over).transpose()?;
            trees.push(tree.try_map(|entries| {
                let carried = entries.records().filter_map(|record| record.unpack()).map(&mut carry_over);
                carried.collect::<io::Result<Vec<_>>>().map(|entries| Arc::new(Entries::pack(entries)))
            })?);
        }
        (self.contents, self.trees) = (fresh, trees);
        Ok(())
    }

    fn packed_bytes(&self) -> u64 {
        self.trees.iter().map(|tree| tree.totals().packed_bytes).sum()
    }

    /// Of the files that the index refers to.
    fn numbers(&self) -> impl Iterator<Item = u64> {
        self.trees.iter().flat_map(|tree| tree.totals().whole).chain([self.contents.pack_number()])
    }

    fn write_staged(&self) -> io::Result<()> {
        if self.syncs {
            self.numbers().try_for_each(|number| File::open(self.contents.path_of(number))?.sync_data())?;
        }
        let pack_length = self.contents.pack().metadata()?.len();
        let index =
            Index { pack_number: self.contents.pack_number(), pack_length, trees: self.trees.clone() };
        let path = self.folder.join(STAGED);
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        let mut file = BufWriter::with_capacity(WRITTEN_AT_ONCE, file);
        index.write(&mut file)?;
        file.flush()?;
        if self.syncs { file.get_ref().sync_data() } else { Ok(()) }
    }
}

/// For a step that has nothing to do if its file is not there.
pub fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
