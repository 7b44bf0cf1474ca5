//! Defines [`ToolRun`], through which a *model*, the function that predicts a program, looks paths up and changes them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::disk::change::{Change, ChangeKind};
use crate::platform::{Access, files};
use crate::preview::disk::{Disk, Kind, MAX_PATH, Place, Symlink, is_device};
use crate::preview::{Action, Arg, Options};
use crate::programs;

/// The number of paths that each program may look up even if the preview's time budget is used up.
const FREE_LOOKUPS: usize = 32;

/// The number of a program's changes for which write permission is checked on the real disk.
const MAX_PERMISSION_CHECKS: usize = 32;

/// What a program does to a file that it opens for writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    Overwrite,
    Append,
    /// A missing file is created, and an existing file is left as it is.
    Create,
}

/// One run of a program that is being predicted.
///
/// A model calls these methods to look paths up and to change them. Each change is both applied to the simulated
/// disk and listed in the program's action.
pub struct ToolRun<'a> {
    pub name: &'a str,
    /// Whether the program acts on the simulated disk. It does not if it is remote, if it is predicted not to run, or
    /// if the disk may not be read. Every lookup of a path then finds nothing.
    pub touches_disk: bool,
    pub cwd: Option<PathBuf>,
    pub disk: &'a mut Disk,
    pub action: &'a mut Action,
    /// Returns the value of a shell variable.
    pub variable: &'a dyn Fn(&str) -> Option<Arg>,
    /// The program's standard input, or `None` if that is not known.
    pub input: Option<&'a [u8]>,
    /// Whether the model has consumed `input`.
    pub reads_input: bool,
    /// The number of paths that the program has looked up.
    pub lookup_count: usize,
    /// Whether the program's output can affect which files change, as in `rm $(ls)`. If not, a model may skip working
    /// it out.
    pub wants_output: bool,
    /// What the program prints, or `None` if that is not known.
    pub output: Option<Vec<u8>>,
    /// Whether the program succeeds, or `None` if that is not known.
    pub status: Option<bool>,
}

impl<'a> ToolRun<'a> {
    /// Notes that the program fails. After an unknown program has run, the status is unknown instead, since the
    /// files may differ from the simulation.
    pub fn fail(&mut self) {
        self.status = self.disk.is_certain().then_some(false);
    }

    /// Notes that the program may change more than its model lists.
    pub fn not_modelled(&mut self) {
        (self.action.is_modelled, self.status) = (false, None);
    }

    /// Parses the program's arguments, using its row in the table of programs.
    pub fn options(&self, args: &[Arg]) -> Options {
        programs::find(self.name).read(args)
    }

    /// Returns whether this is BSD's version of the program, as on a Mac that has no GNU tools first on PATH.
    pub fn is_bsd(&self) -> bool {
        let holds =
            |name: &str, text: &str| (self.variable)(name).is_some_and(|value| value.lossy().contains(text));
        let on_a_mac = cfg!(target_os = "macos") || holds("OSTYPE", "darwin");
        on_a_mac && !self.name.starts_with('g') && !holds("PATH", "/gnubin")
    }

    /// Adds `unknown`, which describes a change that cannot be listed, to the action, and makes the exit status
    /// unknown.
    pub fn note(&mut self, unknown: String) {
        const MAX_NOTES: usize = 100;
        self.status = None;
        if self.touches_disk
            && self.action.unknown.len() < MAX_NOTES
            && !self.action.unknown.contains(&unknown)
        {
            self.action.unknown.push(unknown);
        }
    }

    /// Notes a change that cannot be listed. The note consists of the program's name, `relation` and `arg`, as in "rm
    /// of $(cat list)".
    pub fn note_about(&mut self, relation: &str, arg: &Arg) {
        let relation = if self.name == "redirect" { "to" } else { relation };
        let text: String =
            String::from_utf8_lossy(&arg.bytes()[..arg.text.len().min(1000)]).chars().take(200).collect();
        let place = if arg.known && self.cwd.is_none() { " in an unknown folder" } else { "" };
        self.note(format!("{} {relation} {text}{place}", self.name));
    }

    pub fn take_input(&mut self) -> Option<&'a [u8]> {
        self.reads_input = true;
        self.input
    }

    /// Counts one lookup of a path, and returns whether it may go ahead.
    fn count_lookup(&mut self) -> bool {
        self.lookup_count += 1;
        self.touches_disk && (self.lookup_count <= FREE_LOOKUPS || self.disk.budget.spend_late())
    }

    /// Resolves a path that the program only reads. Returns `None` if the path is unknown.
    pub fn peek(&mut self, arg: &Arg, symlink: Symlink) -> Option<Place> {
        let name = arg.value()?;
        if !self.count_lookup() {
            return None;
        }
        self.disk.locate(self.cwd.as_deref(), name, symlink)
    }

    /// Resolves a path that the program will change. If the path is unknown, this notes an unknown change and returns
    /// `None`.
    pub fn locate(&mut self, arg: &Arg, symlink: Symlink) -> Option<Place> {
        if !self.count_lookup() {
            self.status = None;
            return None;
        }
        let place = arg.value().and_then(|name| self.disk.locate(self.cwd.as_deref(), name, symlink));
        if place.is_none() {
            self.note_about("of", arg);
        }
        place
    }

    /// Resolves a path that the program will change, and that must exist. If it is missing, the program fails and
    /// this returns `None`.
    pub fn existing(&mut self, arg: &Arg, symlink: Symlink) -> Option<Place> {
        let place = self.locate(arg, symlink)?;
        if !place.exists() {
            self.fail();
        }
        place.exists().then_some(place)
    }

    /// Returns whether a file could be created at `place`. A missing parent folder is no obstacle once an unknown
    /// program has run, since that program may have made it.
    pub fn can_create(&mut self, place: &Place) -> bool {
        if !place.has_parent {
            self.fail();
        }
        place.has_parent || !self.disk.is_certain() && !place.exists() && self.disk.is_vacant(&place.path)
    }

    /// Adds a change to the action, without applying it to the simulated disk.
    pub fn record(&mut self, change: Change) {
        // Without write permission the program may fail, which matters to a branch that tests its exit status.
        let is_locked = |path: &Path| {
            let refusal = files::check_access(path, Access::Write).err().map(|error| error.kind());
            matches!(refusal, Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem))
        };
        let in_place = matches!(change.kind, ChangeKind::Modify | ChangeKind::Append | ChangeKind::Metadata);
        let is_denied =
            |path: &Path| if in_place { is_locked(path) } else { path.parent().is_some_and(is_locked) };
        if self.action.changes.len() < MAX_PERMISSION_CHECKS
            && (is_denied(&change.path) || change.from.as_deref().is_some_and(is_denied))
        {
            self.status = None;
        }
        if change.destroys() {
            self.action.loses.extend(self.disk.originals_at(&change.path));
        }
        self.action.changes.push(change);
    }

    /// Records the loss of a file that an earlier branch may have moved away. If that branch does not run, the file
    /// is still here to be lost.
    fn lose_if_not_moved(&mut self, place: &Place, kind: ChangeKind) {
        if let Some(place) = self.disk.if_not_moved(place) {
            self.record(place.change(kind));
            self.disk.lose(&place);
            self.action.loses.push(place.path);
        }
    }

    pub fn remove(&mut self, place: &Place) {
        self.lose_if_not_moved(place, ChangeKind::Delete);
        if place.exists() {
            self.record(place.change(ChangeKind::Delete));
            self.disk.remove(place);
        }
    }

    /// Deletes everything in `folder`, but not the folder itself.
    pub fn empty(&mut self, folder: &Place) {
        for (_, child) in self.disk.list(&folder.path) {
            self.remove(&child);
        }
    }

    /// Records that a new file of type `kind` appears at `place`, replacing whatever is there. The caller updates
    /// the simulated disk.
    pub fn record_arrival(&mut self, place: &Place, kind: Option<Kind>) {
        let is_dir = kind == Some(Kind::Folder);
        self.lose_if_not_moved(place, ChangeKind::Modify);
        if place.exists() {
            self.record(place.change(if is_dir || place.is_folder() {
                ChangeKind::Delete
            } else {
                ChangeKind::Modify
            }));
        }
        if !place.exists() || is_dir || place.is_folder() {
            self.record(Change { is_dir, ..Change::new(ChangeKind::Create, &place.path) });
        }
    }

    pub fn create(&mut self, place: &Place, kind: Kind, link_target: Option<&[u8]>) {
        if self.can_create(place) {
            self.record_arrival(place, Some(kind));
            self.disk.create(place, kind, link_target);
        }
    }

    /// Creates the folder `arg`, and each missing folder above it.
    pub fn create_folders(&mut self, arg: &Arg) {
        let path = arg.bytes();
        if self.locate(arg, Symlink::Follow).is_none_or(|place| place.is_folder()) || path.len() >= MAX_PATH {
            return;
        }
        for end in (1..=path.len()).filter(|&end| path.get(end).is_none_or(|&byte| byte == b'/')) {
            match self.locate(&arg.with_text(&path[..end]), Symlink::Follow) {
                Some(place) if !place.exists() => self.create(&place, Kind::Folder, None),
                Some(place) if place.is_folder() => {}
                _ => return self.fail(),
            }
        }
    }

    pub fn rename(&mut self, from: &Place, to: &Place) {
        self.lose_if_not_moved(to, ChangeKind::Modify);
        if to.exists() {
            self.record(to.change(if to.is_folder() { ChangeKind::Delete } else { ChangeKind::Modify }));
        }
        self.record(Change {
            path: to.path.clone(),
            from: Some(from.path.clone()),
            ..from.change(ChangeKind::Move)
        });
        self.disk.rename(from, to);
    }

    pub fn edit(&mut self, place: &Place, kind: ChangeKind) {
        self.record(place.change(kind));
        self.disk.edit(place, kind);
    }

    /// Records a write to the path `arg`, following any symlink.
    pub fn write(&mut self, arg: &Arg, writing: WriteMode) {
        let Some(place) = self.locate(arg, Symlink::Follow) else { return };
        // A write to a path such as `/dev/fd/3` may reach any file. The exceptions are stdout, stderr, and
        // descriptor 63, which bash uses for `>(…)`.
        let descriptor =
            place.path.parent().filter(|folder| folder.ends_with("fd")).and(place.path.file_name());
        let is_indirect = descriptor
            .is_some_and(|number| !["1", "2", "63"].iter().any(|plain| number == *plain))
            || ["/proc/self/cwd", "/proc/self/root"].iter().any(|link| place.path.starts_with(link));
        if is_indirect && is_device(&place.path) {
            self.note_about("of", arg);
        }
        self.write_at(&place, writing);
    }

    /// Records a write to `place`, which creates a missing file. A write to a device changes no file.
    pub fn write_at(&mut self, place: &Place, writing: WriteMode) {
        match (place.kind, writing) {
            _ if is_device(&place.path) => {}
            (None, _) => self.create(place, Kind::File, None),
            (Some(Kind::Folder), _) => self.fail(),
            (Some(Kind::File), WriteMode::Overwrite) => self.edit(place, ChangeKind::Modify),
            (Some(Kind::File), WriteMode::Append) => self.edit(place, ChangeKind::Append),
            (Some(_), _) => {}
        }
    }
}
