//! Walks a tree in name order. Each entry is opened relative to its folder's file descriptor, so that no symlink is
//! followed, even one that is created during the walk.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Entry, EntryKind, content};
use crate::disk::places::TRASH_PREFIX;
use crate::error::{Context, Result, describe};
use crate::platform::folder::Folder;
use crate::platform::{FileKind, metadata};
use crate::reorganize::rules::PathRules;
use crate::text::escape::{escape, for_json};

/// The deepest level that is walked, since each level holds a descriptor open.
const MAX_DEPTH: usize = 200;

/// A file's device and inode.
pub type Identity = (u64, u64);

/// The settings of one walk, and the callback that gets its entries.
pub struct Walk<'a> {
    pub rules: &'a PathRules<'a>,
    pub store: &'a Path,
    /// Whether to give the start of each text file as an excerpt. That costs time, and is not needed for totals alone.
    pub excerpts: bool,
    /// The callback that gets each entry, with its absolute path on the disk.
    pub report: &'a mut dyn FnMut(Entry, &Path) -> Result<()>,
}

impl Walk<'_> {
    /// Walks the tree at `root`. The listed paths start with `prefix`.
    pub fn run(&mut self, root: &Path, prefix: &str) -> Result<()> {
        let listing =
            Folder::open(root).and_then(list).context(|| format!("cannot scan {}", escape(root)))?;
        self.visit_all(listing, &mut root.to_owned(), prefix, 0)
    }

    fn visit_all(
        &mut self,
        (folder, names): Listing,
        real: &mut PathBuf,
        prefix: &str,
        depth: usize,
    ) -> Result<()> {
        for (name, file_type) in names {
            real.push(&name);
            if !name.as_encoded_bytes().starts_with(TRASH_PREFIX.as_bytes())
                && real.as_os_str() != self.store.as_os_str()
            {
                let mut entry = Entry::new(prefix, &name, kind_of(file_type));
                let inside = self.describe(&mut entry, &folder, &name, real, depth).unwrap_or_else(|error| {
                    entry.error = Some(describe(&error));
                    None
                });
                let inside = inside.map(|listing| (listing, format!("{}/", entry.path)));
                (self.report)(entry, real)?;
                if let Some((listing, prefix)) = inside {
                    self.visit_all(listing, real, &prefix, depth + 1)?;
                }
            }
            real.pop();
        }
        Ok(())
    }

    /// Fills in the size, time and type of `entry`. For a folder, it also returns the folder's listing.
    fn describe(
        &self,
        entry: &mut Entry,
        folder: &Folder,
        name: &OsStr,
        real: &Path,
        depth: usize,
    ) -> io::Result<Option<Listing>> {
        if !self.rules.may_see(real) {
            return Err(io::Error::other("hidden by the sandbox"));
        }
        let read = (entry.kind == EntryKind::File).then(|| self.read_file(entry, folder, name, real));
        if let Some(Ok(())) = read {
            return Ok(None);
        }
        let info = folder.stat(name)?;
        entry.mtime = Some(info.mtime.0);
        match entry.kind {
            EntryKind::File => entry.size = Some(info.size),
            EntryKind::Folder if depth >= MAX_DEPTH => return Err(io::Error::other("nested too deeply")),
            EntryKind::Folder => return folder.open_folder(name).and_then(list).map(Some),
            EntryKind::Symlink => entry.target = Some(for_json(&folder.read_link(name)?)),
            EntryKind::Special => {}
        }
        read.transpose().map(|_| None)
    }

    fn read_file(&self, entry: &mut Entry, folder: &Folder, name: &OsStr, real: &Path) -> io::Result<()> {
        let mut file = folder.open_file(name)?;
        let info = metadata::fstat(&file)?;
        if !info.is_file() {
            return Err(io::Error::other("it was replaced during the scan"));
        }
        let mut head = [0; content::HEAD_BYTES];
        let length = if info.size == 0 { 0 } else { file.read(&mut head)? };
        let (mime, text) = content::sniff(&head[..length]);
        entry.mtime = Some(info.mtime.0);
        entry.size = Some(info.size);
        entry.mime = Some(mime);
        entry.identity = Some(info.inode());
        if let Some(text) = text.filter(|_| self.excerpts) {
            entry.excerpt = content::excerpt(real, &text).filter(|_| !self.rules.is_credential(real));
            entry.sensitive = entry.excerpt.is_none();
        }
        Ok(())
    }
}

/// An open folder, and its entries in name order.
type Listing = (Folder, Vec<(OsString, FileKind)>);

fn list(folder: Folder) -> io::Result<Listing> {
    let mut entries = folder.entries()?;
    entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    Ok((folder, entries))
}

fn kind_of(kind: FileKind) -> EntryKind {
    match kind {
        FileKind::File => EntryKind::File,
        FileKind::Folder => EntryKind::Folder,
        FileKind::Symlink => EntryKind::Symlink,
        FileKind::Special => EntryKind::Special,
    }
}
