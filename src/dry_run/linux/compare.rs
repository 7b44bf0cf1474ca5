//! Finds the net changes of a dry run. The overlays' upper layers only say which paths to examine. The changes come
//! from comparing the tree that the command left with the real tree on the disk.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files::{self, is_foreign, real, stat};
use super::fixer::OverlayFixer;
use super::report::FinishedRun;
use crate::disk::change::{Change, ChangeKind, Size};
use crate::error::describe;
use crate::text::escape::escape;

/// The largest file whose new content is included in the report, for diffs.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// No more file contents are included in the report once they add up to this many bytes.
const MAX_TOTAL_BYTES: usize = 32 << 20;

/// A path in the overlay that is yet to be compared with the disk.
struct Visit {
    path: PathBuf,
    /// The path on the disk that `path` is compared with. The two are equal, unless a folder above is reported as
    /// moved.
    on_disk: PathBuf,
    /// The path that the entry had on the disk before the command renamed any folder above it. A rename of the entry
    /// itself is looked up separately.
    origin: PathBuf,
    /// If this path is inside a new folder, the index of the change that creates that folder. That change covers this
    /// path too.
    within: Option<usize>,
}

/// A comparison of the tree that the command left with the real tree, and the changes found so far.
struct Comparison<'a> {
    fixer: &'a mut OverlayFixer,
    changes: Vec<Change>,
    /// The deletions and modifications, each with the path on the disk that it affects. If that path's file turns out
    /// to have been moved elsewhere, its deletion is dropped, and a modification becomes a creation.
    losses: Vec<(PathBuf, Change)>,
    /// The files that were created or changed, whose contents may be included in the report.
    written: Vec<PathBuf>,
    pending: Vec<Visit>,
}

/// Returns the command's changes, and the concatenated contents of the files that [`FinishedRun::contents`] lists.
pub fn changes(fixer: &mut OverlayFixer) -> (FinishedRun, Vec<u8>) {
    let visit = |path: &PathBuf| Visit {
        path: path.clone(),
        on_disk: path.clone(),
        origin: path.clone(),
        within: None,
    };
    let pending = fixer.overlays.layers.keys().map(visit).collect();
    let mut found =
        Comparison { fixer, changes: Vec::new(), losses: Vec::new(), written: Vec::new(), pending };
    while let Some(visit) = found.pending.pop() {
        if let Err(error) = found.visit(&visit) {
            found.fixer.caveat(format!(
                "changes to {} could not be read: {}",
                escape(visit.path),
                describe(&error)
            ));
        }
    }
    let Comparison { mut changes, losses, written, .. } = found;
    let moved: HashSet<PathBuf> = changes.iter().filter_map(|change| change.from.clone()).collect();
    let arrived: HashSet<PathBuf> =
        changes.iter().filter(|it| it.from.is_some()).map(|it| it.path.clone()).collect();
    for (on_disk, loss) in losses {
        if !moved.contains(&on_disk) {
            changes.push(loss);
        } else if loss.kind != ChangeKind::Delete && !arrived.contains(&loss.path) {
            changes.push(Change { kind: ChangeKind::Create, ..loss });
        }
    }
    changes.sort_by_cached_key(|change| (change.path.clone(), change.kind != ChangeKind::Delete));

    let (mut findings, mut bytes) = (FinishedRun::default(), Vec::new());
    // The contents of edited files are taken first, since the many files of a new folder could use up the size limit.
    let listed =
        changes.iter().filter(|change| matches!(change.kind, ChangeKind::Modify | ChangeKind::Append));
    let mut seen = HashSet::new();
    for path in listed.map(|change| &change.path).chain(&written) {
        let is_small = stat(path).is_some_and(|info| info.is_file() && info.len() <= MAX_FILE_BYTES);
        if is_small
            && bytes.len() < MAX_TOTAL_BYTES
            && seen.insert(path)
            && let Ok(content) = fs::read(path)
        {
            findings.contents.push((path.into(), content.len()));
            bytes.extend(content);
        }
    }
    findings.changes = changes.into_iter().map(Into::into).collect();
    (findings, bytes)
}

fn change(kind: ChangeKind, path: &Path, info: &Metadata) -> Change {
    let size = (!info.is_dir()).then_some(Size { files: 1, bytes: info.len(), partial: false });
    Change { is_dir: info.is_dir(), size, ..Change::new(kind, path) }
}

/// Returns the metadata of `path` on the disk, as opposed to in the overlay. Returns `None` if nothing is there, or if
/// the parent of `path` is a symlink and not a folder.
fn stat_real(path: &Path) -> Option<Metadata> {
    let in_folder = path.parent().is_none_or(|parent| stat(real(parent)).is_some_and(|info| info.is_dir()));
    stat(real(path)).filter(|_| in_folder)
}

impl Comparison<'_> {
    /// Compares one path with the disk, records how it changed, and queues its entries if it is a folder.
    fn visit(&mut self, visit: &Visit) -> io::Result<()> {
        let Visit { path, on_disk, within, .. } = visit;
        let old = if within.is_some() { None } else { stat_real(on_disk) };
        // The command can neither create nor replace the root of an overlay. So if the disk has no folder there,
        // another process has removed it during the dry run.
        if self.fixer.overlays.layers.contains_key(path) && !old.as_ref().is_some_and(Metadata::is_dir) {
            return self.descend(visit);
        }
        let new = match fs::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.losses
                    .extend(old.map(|old| (on_disk.clone(), change(ChangeKind::Delete, on_disk, &old))));
                return Ok(());
            }
            new => new?,
        };
        let upper = self.fixer.overlays.upper(path);
        let origin =
            upper.and_then(|upper| self.renamed_from(&upper, visit)).unwrap_or(&visit.origin).clone();
        // A folder is reported as one move only if no folder is left at its old path, and none was at its new path.
        // Otherwise the files in it are reported as moved.
        let source = stat_real(&origin).filter(|source| {
            let is_folder = |info: Option<&Metadata>| info.is_some_and(Metadata::is_dir);
            origin != *on_disk
                && source.file_type() == new.file_type()
                && !(new.is_dir() && (is_folder(old.as_ref()) || is_folder(stat(&origin).as_ref())))
        });
        let is_same_kind = old.as_ref().is_some_and(|old| old.is_dir() == new.is_dir());
        if let Some(old) = old.as_ref().filter(|_| !is_same_kind) {
            self.losses.push((on_disk.clone(), change(ChangeKind::Delete, on_disk, old)));
        }
        let mut inner =
            Visit { path: path.clone(), on_disk: on_disk.clone(), origin: origin.clone(), within: None };
        match (source, old.filter(|_| is_same_kind)) {
            (Some(source), replaced) => {
                self.losses
                    .extend(replaced.map(|old| (on_disk.clone(), change(ChangeKind::Modify, path, &old))));
                self.changes
                    .push(Change { from: Some(origin.clone()), ..change(ChangeKind::Move, path, &new) });
                if let Some(kind) = self.difference(path, &new, &origin, &source)? {
                    self.changes.push(change(kind, path, &new));
                }
                inner.on_disk = origin;
            }
            (None, Some(old)) => {
                if let Some(kind) = self.difference(path, &new, on_disk, &old)? {
                    self.losses.push((on_disk.clone(), change(kind, path, &new)));
                    self.written.push(path.clone());
                }
            }
            (None, None) => inner.within = Some(self.create(path, &new, *within)),
        }
        if new.is_dir() { self.descend(&inner) } else { Ok(()) }
    }

    /// Returns the path on the disk that a file was renamed from, given the file's metadata in the upper layer. Renames
    /// are recorded by inode, which hard links share. So the record is ignored if this path is a hard link that stayed
    /// in place, or if the old path still has the inode.
    fn renamed_from(&self, upper: &Metadata, visit: &Visit) -> Option<&PathBuf> {
        let origin = self.fixer.origins.get(&upper.ino())?;
        let identity = |path: &Path| stat(real(path)).map(|info| (info.dev(), info.ino()));
        let source_stays = self.fixer.overlays.upper(origin).is_some_and(|there| there.ino() == upper.ino());
        let is_link = !upper.is_dir() && (identity(origin) == identity(&visit.origin) || source_stays);
        (!is_link || *origin == visit.path).then_some(origin)
    }

    /// Records a new path, and returns the index of the change that covers it. A path `within` a new folder gets no
    /// change of its own, and only adds to the size of that folder's change.
    fn create(&mut self, path: &Path, info: &Metadata, within: Option<usize>) -> usize {
        let index = within.unwrap_or_else(|| {
            self.changes
                .push(Change { size: Some(Size::default()), ..change(ChangeKind::Create, path, info) });
            self.changes.len() - 1
        });
        if let Some(size) = self.changes[index].size.as_mut().filter(|_| !info.is_dir()) {
            size.files += 1;
            size.bytes = size.bytes.saturating_add(info.len());
            self.written.push(path.to_owned());
        }
        index
    }

    /// Queues a visit to each entry of `folder` that may have changed.
    fn descend(&mut self, folder: &Visit) -> io::Result<()> {
        let overlays = &self.fixer.overlays;
        let touched = overlays.upper_path(&folder.path).and_then(|upper| files::names(upper).ok());
        let mut names: BTreeSet<_> = touched.into_iter().flatten().collect();
        let present: HashSet<_> = files::names(&folder.path).unwrap_or_default().into_iter().collect();
        if folder.origin != folder.on_disk {
            names.extend(present.iter().cloned());
        }
        // If a folder was replaced, the upper layer has no whiteouts for its old entries, so those are listed from the
        // disk.
        if folder.within.is_none() && self.is_replaced(folder) {
            names.extend(
                files::names(real(&folder.on_disk))?.into_iter().filter(|name| !present.contains(name)),
            );
        }
        let visits = names.iter().map(|name| Visit {
            path: folder.path.join(name),
            on_disk: folder.on_disk.join(name),
            origin: folder.origin.join(name),
            within: folder.within,
        });
        self.pending.extend(visits.filter(|visit| !overlays.layers.contains_key(&visit.path)));
        Ok(())
    }

    /// Returns whether `folder` was moved or replaced, so that the disk's entries no longer show through the overlay.
    /// Only then did the command delete an entry that the disk has and the overlay lacks. Otherwise another process
    /// added that entry meanwhile.
    fn is_replaced(&self, folder: &Visit) -> bool {
        folder.path != folder.on_disk
            || folder.origin != folder.on_disk
            || self.fixer.overlays.is_opaque(&folder.path)
    }

    /// Returns how the file or folder at `path` in the overlay differs from the disk's file at `on_disk`, if it does.
    fn difference(
        &mut self,
        path: &Path,
        new: &Metadata,
        on_disk: &Path,
        old: &Metadata,
    ) -> io::Result<Option<ChangeKind>> {
        let Some(upper) = self.fixer.overlays.upper(path) else { return Ok(None) };
        // The root of an overlay is copied up before the command starts. If that copy is untouched, any difference
        // comes from another process changing the folder on the disk.
        if self.fixer.overlays.layers.get(path).is_some_and(|layer| layer.at_start == upper.clone().into()) {
            return Ok(None);
        }
        let kind = if new.file_type() != old.file_type() {
            Some(ChangeKind::Modify)
        } else if new.is_symlink() {
            (fs::read_link(path)? != fs::read_link(real(on_disk))?).then_some(ChangeKind::Modify)
        } else if new.is_file() {
            self.content_difference(path, &upper, on_disk, old)
        } else {
            None
        };
        let kind =
            kind.or_else(|| self.metadata_differs(path, new, on_disk, old).then_some(ChangeKind::Metadata));
        if kind.is_some() && self.fixer.with_lost_links.contains(&upper.ino()) {
            self.fixer
                .caveat(format!("{} has hard links elsewhere, which would change with it", escape(path)));
        }
        Ok(kind)
    }

    /// Returns whether a regular file's content was appended to or modified, or `None` if it is unchanged.
    fn content_difference(
        &self,
        path: &Path,
        upper: &Metadata,
        on_disk: &Path,
        old: &Metadata,
    ) -> Option<ChangeKind> {
        let has_old_data = self.fixer.overlays.has_mark(path, "metacopy");
        let Some(growth) = upper.len().checked_sub(old.len()) else { return Some(ChangeKind::Modify) };
        let keeps_old = if self.fixer.zero_filled.contains(&upper.ino()) {
            // This copy was made as a sparse file with no data. So if it takes more blocks than an append would need,
            // the command has overwritten some of it.
            let room_for_growth = if growth == 0 { 0 } else { growth + 2 * upper.blksize() };
            upper.blocks() * 512 <= room_for_growth
        } else {
            let is_as_it_was = growth == 0 && same_mtime(upper, old);
            has_old_data && is_as_it_was || starts_with(path, &real(on_disk)).unwrap_or(is_as_it_was)
        };
        match (keeps_old, growth) {
            (true, 0) => None,
            (true, _) => Some(ChangeKind::Append),
            (false, _) => Some(ChangeKind::Modify),
        }
    }

    /// Returns whether the time, mode, owner or extended attributes at `path` in the overlay differ from those on the
    /// disk.
    fn metadata_differs(&self, path: &Path, new: &Metadata, on_disk: &Path, old: &Metadata) -> bool {
        // A folder's time is ignored, since it changes whenever its entries do.
        if !new.is_dir() && !same_mtime(new, old) {
            return true;
        }
        let (mut new_xattrs, mut old_xattrs) = (files::xattrs(path), files::xattrs(&real(on_disk)));
        if self.fixer.overlays.rootless.is_none() {
            let owner_and_mode = |info: &Metadata| (info.uid(), info.gid(), info.mode());
            return owner_and_mode(new) != owner_and_mode(old) || new_xattrs != old_xattrs;
        }
        // Without root only some kinds of extended attribute are compared, since the others cannot be copied
        // faithfully.
        for xattrs in [&mut new_xattrs, &mut old_xattrs] {
            xattrs.retain(|(name, _)| {
                let name = name.0.as_encoded_bytes();
                name.starts_with(b"user.") || !is_foreign(old) && name.starts_with(b"system.")
            });
        }
        new.mode() & 0o7777 != files::mode_for_copy(on_disk, old) || new_xattrs != old_xattrs
    }
}

fn same_mtime(one: &Metadata, other: &Metadata) -> bool {
    (one.mtime(), one.mtime_nsec()) == (other.mtime(), other.mtime_nsec())
}

/// Returns whether the file `whole` begins with all of the file `start`.
fn starts_with(whole: &Path, start: &Path) -> io::Result<bool> {
    let (mut whole, mut start) = (File::open(whole)?, BufReader::with_capacity(1 << 16, File::open(start)?));
    let mut buffer = Vec::new();
    loop {
        let expected = start.fill_buf()?;
        buffer.resize(expected.len(), 0);
        whole.read_exact(&mut buffer)?;
        if expected.is_empty() || expected != buffer {
            return Ok(expected.is_empty());
        }
        start.consume(buffer.len());
    }
}
