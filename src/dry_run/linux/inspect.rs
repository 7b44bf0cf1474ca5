//! Inspects each trapped system call of a dry run before the kernel runs it. It prepares the overlays for the call, or
//! notes why a real run could differ.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::Access;

use super::Attempt;
use super::calls::{self, Intent};
use super::files::{self, SCRATCH, is_foreign, real, stat};
use super::fixer::{CopyUpReason, OverlayFixer};
use super::mounts::OverlayTree;
use super::report::Preparation;
use crate::platform::seccomp::Notification;
use crate::preview::is_device;
use crate::text::escape::escape;
use crate::text::words;

/// The sockets through which the C library looks up user names. The lookups work without these sockets, so a failure to
/// reach them is not reported.
const NAME_SERVICES: [&str; 3] = ["/run/nscd", "/run/systemd/userdb", "/var/lib/sss"];

/// What the dry run does with a trapped system call: let it proceed, fail it with an `errno`, or start the command
/// again.
pub enum Answer {
    Proceed,
    Fail(i32),
    Restart(Preparation),
}

/// The outcome of one step in preparing for a call. `Ok` lets the call proceed, and `Err` holds any other answer.
type Prepared = Result<(), Answer>;

/// Decides the answer to each trapped call of a dry run.
pub struct CallInspector {
    pub fixer: OverlayFixer,
    prepared: Vec<Preparation>,
    may_restart: bool,
}

impl CallInspector {
    pub fn new(overlays: OverlayTree, attempt: &Attempt) -> Self {
        let mut fixer = OverlayFixer::new(overlays, &attempt.request.places);
        for preparation in &attempt.preparations {
            if let Preparation::Rebuild(folder) = preparation {
                fixer.make_movable(Path::new(folder));
            }
        }
        Self { fixer, prepared: attempt.preparations.clone(), may_restart: attempt.may_restart }
    }

    /// Prepares the overlays for a trapped system call, and returns how to answer the call.
    pub fn inspect(&mut self, held: &Notification) -> Answer {
        calls::intent(held).and_then(|intent| self.prepare_for(intent).err()).unwrap_or(Answer::Proceed)
    }

    /// Notes that a real run could differ, if the tmpfs for the upper layers is full.
    pub fn check_space(&mut self) {
        if let Ok(space) = rustix::fs::statvfs(real(SCRATCH))
            && (space.f_bavail == 0 || space.f_favail < 2)
        {
            let size = words::bytes(space.f_blocks * space.f_frsize);
            self.fixer.caveat(format!("the dry run's {size} of scratch space filled up"));
        }
    }

    /// Prepares the overlays so that the call can do what it would do on the disk.
    fn prepare_for(&mut self, intent: Intent) -> Prepared {
        match intent {
            Intent::Write { path, truncates } => {
                self.ensure_changeable(&path)?;
                self.fixer
                    .copy_up(&path, if truncates { CopyUpReason::Overwrite } else { CopyUpReason::Write });
            }
            Intent::SetAttributes(path) => {
                self.ensure_changeable(&path)?;
                self.fixer.copy_up(&path, CopyUpReason::Attributes);
            }
            Intent::SetOwner { path, uid, gid } => {
                let is_other = |id, own| id != own && id != u32::MAX;
                if self
                    .fixer
                    .overlays
                    .rootless
                    .is_some_and(|own| is_other(uid, own.uid) || is_other(gid, own.gid))
                {
                    self.fixer.caveat("a dry run without root cannot give a file to another owner or group");
                    return Err(Answer::Fail(libc::EPERM));
                }
                self.prepare_for(Intent::SetAttributes(path))?;
            }
            Intent::Add(path) => self.ensure_changeable(&path)?,
            Intent::Remove(path) => {
                // Space is checked before a deletion, since a command that ran out of space is likely to delete its
                // files next, which would hide that the space was full.
                self.check_space();
                self.ensure_removable(&path)?;
                self.unmount_if_empty(&path);
            }
            Intent::Rename { from, to, exchanges } => {
                self.ensure_removable(&from)?;
                self.ensure_removable(&to)?;
                self.check_one_layer(&from, &to);
                self.make_movable(&from)?;
                if exchanges {
                    self.make_movable(&to)?;
                }
            }
            Intent::Link { from, to } => {
                self.ensure_changeable(&from)?;
                self.ensure_changeable(&to)?;
                self.check_one_layer(&from, &to);
                self.fixer.copy_up(&from, CopyUpReason::Name);
            }
            Intent::ConnectToNetwork => {
                self.fixer.caveat(
                    "the command made a network connection, and a dry run reaches no server but its own",
                );
            }
            Intent::ConnectToSocket(path) => {
                let is_real = stat(real(&path)).is_some_and(|info| info.file_type().is_socket());
                if is_real && !NAME_SERVICES.iter().any(|service| path.starts_with(service)) {
                    self.fixer.caveat(format!("the command could not reach the socket {}", escape(path)));
                }
            }
        }
        Ok(())
    }

    /// Checks that the folders above `path` can be changed on the overlay. If not, this asks for a restart that repairs
    /// them, or notes that a real run could differ.
    fn ensure_changeable(&mut self, path: &Path) -> Prepared {
        let overlays = &self.fixer.overlays;
        if let Some(place) = overlays.left_out.iter().find(|place| path.starts_with(place)) {
            let caveat =
                format!("{} could not be overlaid, so the command could not change it", escape(place));
            self.fixer.caveat(caveat);
            return Ok(());
        }
        if is_device(path) {
            let is_absent_device =
                path.starts_with("/dev") && stat(path).is_none() && stat(real(path)).is_some();
            if is_absent_device || path.starts_with("/sys") || path.starts_with("/proc/sys") {
                self.fixer.caveat(format!("a dry run may not write to {}", escape(path)));
            }
            return Ok(());
        }
        if overlays.rootless.is_none() {
            return Ok(());
        }
        let untouched = path.ancestors().take_while(|folder| overlays.upper(folder).is_none());
        let mut foreign =
            untouched.filter(|folder| stat(folder).is_some_and(|info| info.is_dir() && is_foreign(&info)));
        let Some(folder) = foreign.next() else { return Ok(()) };
        let parent = path.parent().unwrap_or(path);
        let is_ours = stat(path).is_some_and(|info| info.uid() == 0);
        if !is_ours && ![path, parent].iter().any(|path| files::allows(path, Access::WRITE_OK)) {
            // A real run would be refused too, so there is nothing to repair.
            return Ok(());
        }
        let caveat =
            format!("{} has another owner or group, so the command could not change it", escape(folder));
        self.restart(Preparation::Adopt(folder.into()), caveat)
    }

    /// Checks that `path` can be removed or replaced on the overlay, and refuses the call if a sticky folder forbids
    /// that.
    fn ensure_removable(&mut self, path: &Path) -> Prepared {
        // The sticky bit's rule is enforced here. The kernel would not enforce it, since in the overlay the user owns
        // the copy of a folder like `/tmp`.
        if let (Some(_), Some(parent)) = (self.fixer.overlays.rootless, path.parent())
            && stat(real(parent)).is_some_and(|info| info.mode() & 0o1000 != 0 && info.uid() != 0)
            && stat(real(path)).is_some_and(|info| info.uid() != 0)
        {
            return Err(Answer::Fail(libc::EPERM));
        }
        self.ensure_changeable(path)
    }

    /// Unmounts the overlay at `path`, if the folder is empty and is a mount point only in the dry run. The command
    /// could not remove the folder otherwise.
    fn unmount_if_empty(&mut self, path: &Path) {
        let layers = &mut self.fixer.overlays.layers;
        if layers.get(path).is_some_and(|layer| layer.artificial)
            && path.parent().is_some_and(|parent| files::allows(parent, Access::WRITE_OK))
            && files::names(path).is_ok_and(|names| names.is_empty())
            && rustix::mount::unmount(path, rustix::mount::UnmountFlags::DETACH).is_ok()
        {
            layers.remove(path);
        }
    }

    /// Notes that a real run could differ, if `from` and `to` are on one filesystem on the disk, but on different
    /// overlays in the dry run.
    fn check_one_layer(&mut self, from: &Path, to: &Path) {
        let overlays = &self.fixer.overlays;
        let real_mount = |path: &Path| {
            let is_mount =
                |folder: &&Path| overlays.layers.get(*folder).is_some_and(|layer| !layer.artificial);
            path.ancestors().find(is_mount).map(Path::to_owned)
        };
        let layer = |path| overlays.layer_of(path).map(|(folder, _)| folder);
        if layer(from) != layer(to) && real_mount(from) == real_mount(to) {
            let (from, to) = (escape(layer(from).unwrap_or(from)), escape(layer(to).unwrap_or(to)));
            self.fixer.caveat(format!(
                "{from} and {to} were separate filesystems in the dry run, so a move between them \
                 shows as a copy and a deletion, or fails"
            ));
        }
    }

    /// Prepares `path` to be renamed. If a folder cannot be rebuilt while the command runs, this asks for a restart.
    fn make_movable(&mut self, path: &Path) -> Prepared {
        if self.fixer.needs_rebuild(path) {
            let has_foreign_folder = walkdir::WalkDir::new(path).into_iter().flatten().any(|entry| {
                entry.file_type().is_dir() && stat(entry.path()).is_some_and(|info| is_foreign(&info))
            });
            // Rebuilding replaces the folder, so a process that has it open would be left in the deleted original.
            if has_foreign_folder || is_in_use(path) {
                let caveat =
                    format!("{} was in use when it was moved, which a dry run cannot follow", escape(path));
                self.restart(Preparation::Rebuild(path.into()), caveat)?;
            }
        }
        self.fixer.make_movable(path);
        Ok(())
    }

    /// Asks for the command to be run again with `preparation` done first. If that has been tried, or no restarts are
    /// left, this records `otherwise` as a reason why a real run could differ.
    fn restart(&mut self, preparation: Preparation, otherwise: String) -> Prepared {
        if self.may_restart && !self.prepared.contains(&preparation) {
            return Err(Answer::Restart(preparation));
        }
        self.fixer.caveat(otherwise);
        Ok(())
    }
}

/// Returns whether a process of the dry run has a folder at or below `top` open, or as its current folder.
fn is_in_use(top: &Path) -> bool {
    let names = files::names("/proc").unwrap_or_default();
    let pids = names.iter().filter_map(|name| name.to_str()?.parse::<u32>().ok()).filter(|pid| *pid != 1);
    let mut links = pids.flat_map(|pid| {
        let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        descriptors.map(|entry| entry.path()).chain([format!("/proc/{pid}/cwd").into()])
    });
    links.any(|link| link.read_link().is_ok_and(|target| target.starts_with(top)) && link.is_dir())
}
