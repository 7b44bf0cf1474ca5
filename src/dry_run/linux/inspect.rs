//! Looks at each call before the kernel makes it, and clears the way or notes why a real run could differ.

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

/// The sockets through which the C library looks up user names. It works as well without them.
const NAME_SERVICES: [&str; 3] = ["/run/nscd", "/run/systemd/userdb", "/var/lib/sss"];

/// What init does with a trapped call.
pub enum Answer {
    Proceed,
    Fail(i32),
    Restart(Preparation),
}

/// `Ok` lets the call proceed, and `Err` holds any other answer.
type Cleared = Result<(), Answer>;

/// Decides the answer to each trapped call of a dry run.
pub struct CallInspector {
    pub fixer: OverlayFixer,
    prepared: Vec<Preparation>,
    may_restart: bool,
}

impl CallInspector {
    pub fn new(world: OverlayTree, attempt: &Attempt) -> Self {
        let mut fixer = OverlayFixer::new(world, &attempt.request.places);
        for preparation in &attempt.preparations {
            if let Preparation::Rebuild(folder) = preparation {
                fixer.make_movable(Path::new(folder));
            }
        }
        Self { fixer, prepared: attempt.preparations.clone(), may_restart: attempt.may_restart }
    }

    pub fn look_at(&mut self, held: &Notification) -> Answer {
        calls::intent(held).and_then(|intent| self.clear(intent).err()).unwrap_or(Answer::Proceed)
    }

    pub fn check_space(&mut self) {
        if let Ok(space) = rustix::fs::statvfs(real(SCRATCH))
            && (space.f_bavail == 0 || space.f_favail < 2)
        {
            let size = words::bytes(space.f_blocks * space.f_frsize);
            self.fixer.caveat(format!("the dry run's {size} of scratch space filled up"));
        }
    }

    fn clear(&mut self, intent: Intent) -> Cleared {
        match intent {
            Intent::Write { path, truncates } => {
                self.reach(&path)?;
                self.fixer
                    .copy_up(&path, if truncates { CopyUpReason::Overwrite } else { CopyUpReason::Write });
            }
            Intent::SetAttributes(path) => {
                self.reach(&path)?;
                self.fixer.copy_up(&path, CopyUpReason::Attributes);
            }
            Intent::SetOwner { path, uid, gid } => {
                let is_other = |id, own| id != own && id != u32::MAX;
                if self
                    .fixer
                    .world
                    .rootless
                    .is_some_and(|own| is_other(uid, own.uid) || is_other(gid, own.gid))
                {
                    self.fixer.caveat("a dry run without root cannot give a file to another owner or group");
                    return Err(Answer::Fail(libc::EPERM));
                }
                self.clear(Intent::SetAttributes(path))?;
            }
            Intent::Add(path) => self.reach(&path)?,
            Intent::Remove(path) => {
                // Space is checked before a deletion, since a command that ran out of space is likely to clean up
                // next and hide that.
                self.check_space();
                self.reach_to_remove(&path)?;
                self.uncover(&path);
            }
            Intent::Rename { from, to, exchanges } => {
                self.reach_to_remove(&from)?;
                self.reach_to_remove(&to)?;
                self.check_one_layer(&from, &to);
                self.make_movable(&from)?;
                if exchanges {
                    self.make_movable(&to)?;
                }
            }
            Intent::Link { from, to } => {
                self.reach(&from)?;
                self.reach(&to)?;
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

    /// Makes sure that the folders down to `path` can be changed on the overlay.
    fn reach(&mut self, path: &Path) -> Cleared {
        let world = &self.fixer.world;
        if let Some(place) = world.left_out.iter().find(|place| path.starts_with(place)) {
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
        if world.rootless.is_none() {
            return Ok(());
        }
        let untouched = path.ancestors().take_while(|folder| world.upper(folder).is_none());
        let mut stuck =
            untouched.filter(|folder| stat(folder).is_some_and(|info| info.is_dir() && is_foreign(&info)));
        let Some(folder) = stuck.next() else { return Ok(()) };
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

    fn reach_to_remove(&mut self, path: &Path) -> Cleared {
        // The sticky bit's rule is enforced here. The caller owns the copy of a folder like `/tmp`, so the kernel
        // would not enforce it.
        if let (Some(_), Some(parent)) = (self.fixer.world.rootless, path.parent())
            && stat(real(parent)).is_some_and(|info| info.mode() & 0o1000 != 0 && info.uid() != 0)
            && stat(real(path)).is_some_and(|info| info.uid() != 0)
        {
            return Err(Answer::Fail(libc::EPERM));
        }
        self.reach(path)
    }

    /// Takes an emptied folder's artificial layer away, since a mount point cannot be removed.
    fn uncover(&mut self, path: &Path) {
        let layers = &mut self.fixer.world.layers;
        if layers.get(path).is_some_and(|layer| layer.artificial)
            && path.parent().is_some_and(|parent| files::allows(parent, Access::WRITE_OK))
            && files::names(path).is_ok_and(|names| names.is_empty())
            && rustix::mount::unmount(path, rustix::mount::UnmountFlags::DETACH).is_ok()
        {
            layers.remove(path);
        }
    }

    fn check_one_layer(&mut self, from: &Path, to: &Path) {
        let world = &self.fixer.world;
        let real_mount = |path: &Path| {
            let is_mount = |folder: &&Path| world.layers.get(*folder).is_some_and(|layer| !layer.artificial);
            path.ancestors().find(is_mount).map(Path::to_owned)
        };
        let layer = |path| world.layer_of(path).map(|(folder, _)| folder);
        if layer(from) != layer(to) && real_mount(from) == real_mount(to) {
            let (from, to) = (escape(layer(from).unwrap_or(from)), escape(layer(to).unwrap_or(to)));
            self.fixer.caveat(format!(
                "{from} and {to} were separate filesystems in the dry run, so a move between them \
                 shows as a copy and a deletion, or fails"
            ));
        }
    }

    fn make_movable(&mut self, path: &Path) -> Cleared {
        if self.fixer.needs_rebuild(path) {
            let has_stuck_folder = walkdir::WalkDir::new(path).into_iter().flatten().any(|entry| {
                entry.file_type().is_dir() && stat(entry.path()).is_some_and(|info| is_foreign(&info))
            });
            // Rebuilding a folder makes a new one, so a process that had the old one open would be left behind in
            // that.
            if has_stuck_folder || is_in_use(path) {
                let caveat =
                    format!("{} was in use when it was moved, which a dry run cannot follow", escape(path));
                self.restart(Preparation::Rebuild(path.into()), caveat)?;
            }
        }
        self.fixer.make_movable(path);
        Ok(())
    }

    /// Asks for the command to be run again with `preparation` done first, unless that has been tried.
    fn restart(&mut self, preparation: Preparation, otherwise: String) -> Cleared {
        if self.may_restart && !self.prepared.contains(&preparation) {
            return Err(Answer::Restart(preparation));
        }
        self.fixer.caveat(otherwise);
        Ok(())
    }
}

/// Whether a process of the dry run has a folder at or below `top` open, or stands in one.
fn is_in_use(top: &Path) -> bool {
    let names = files::names("/proc").unwrap_or_default();
    let pids = names.iter().filter_map(|name| name.to_str()?.parse::<u32>().ok()).filter(|pid| *pid != 1);
    let mut links = pids.flat_map(|pid| {
        let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        descriptors.map(|entry| entry.path()).chain([format!("/proc/{pid}/cwd").into()])
    });
    links.any(|link| link.read_link().is_ok_and(|target| target.starts_with(top)) && link.is_dir())
}
