//! Builds a throwaway copy of the whole file tree: one overlay for each filesystem, with changes kept in memory.
//!
//! Read-only filesystems get an overlay too, because a socket or FIFO seen through an overlay is not connected to any
//! process outside the dry run.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, XattrFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_bind_recursive};

use super::files::{self, Fill, NEW_ROOT, SCRATCH, is_foreign, real, staged, stat};
use super::report::Preparation;
use super::{Attempt, fences};
use crate::disk::mounts::{self, Mount};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::linux::isolate::set_read_only;
use crate::text::escape::escape;

/// The real ids of a user who is not root, and whose dry run therefore needs a user namespace.
///
/// That namespace maps the user to root. Files of other owners then show as `nobody`, and can be distinguished from the
/// user's even if the user is `nobody`. The command itself gets the real ids back.
#[derive(Debug, Clone, Copy)]
pub struct Rootless {
    pub uid: u32,
    pub gid: u32,
}

/// The largest size of the tmpfs that holds the upper layers.
const MAX_SCRATCH_BYTES: u64 = 4 << 30;
/// The largest file that is copied when a folder is replicated. Without root, a folder that has a mount below it cannot
/// be overlaid, so its entries are copied. Larger files are bind-mounted read-only.
const MAX_REPLICATED_FILE: u64 = 4 << 20;
/// No more files are copied for replicated folders once the copies add up to this many bytes.
const MAX_REPLICATED_BYTES: u64 = 128 << 20;
/// The most entries that one search for other owners' writable folders examines.
const MAX_ADOPTION_WALK: usize = 50_000;
/// Filesystems that hold no live socket or FIFO, and so are safe to show without an overlay.
const INERT: [&str; 6] = ["vfat", "msdos", "exfat", "iso9660", "udf", "squashfs"];

/// One overlay, which covers one folder of the disk.
pub struct Layer {
    /// The overlay's upper folder, which holds what changed.
    pub upper: PathBuf,
    /// Whether the folder is not a mount point on the disk. Without root, such a folder needs an overlay of its own if
    /// its parent has a mount below it.
    pub artificial: bool,
    /// The `stat` of `upper` before the command ran.
    pub at_start: crate::disk::Stat,
}

/// The throwaway copy of the whole file tree that the command runs in, made of one [`Layer`] for each mount.
pub struct OverlayTree {
    pub rootless: Option<Rootless>,
    /// The layers, by the folder that each covers.
    pub layers: BTreeMap<PathBuf, Layer>,
    /// The paths that could not be overlaid, and are read-only or empty instead.
    pub left_out: Vec<PathBuf>,
    mounts: BTreeMap<PathBuf, Mount>,
    /// The folders to copy up before the overlays are mounted, since without root the kernel cannot copy up a folder of
    /// another owner.
    to_adopt: Vec<PathBuf>,
    replicated_bytes: u64,
    folders_made: usize,
}

impl OverlayTree {
    /// Mounts the overlays. It leaves this process inside the new root, with the real root as its current folder.
    pub fn build(attempt: &Attempt, rootless: Option<Rootless>) -> Result<Self> {
        let mounts = mounts::own().context(|| "cannot list the mounts")?;
        let mounts = mounts.into_iter().map(|mount| (mount.point.clone(), mount)).collect();
        make_scratch().context(|| "cannot mount scratch space")?;
        if rootless.is_some()
            && rustix::fs::setxattr(SCRATCH, "user.guard", b"", XattrFlags::empty()).is_err()
        {
            return Err(Error::of(ErrorKind::Unsupported, "overlays without root need Linux 6.6"));
        }
        let mut overlays = Self {
            rootless,
            layers: BTreeMap::new(),
            left_out: Vec::new(),
            mounts,
            to_adopt: if rootless.is_some() { folders_to_adopt(attempt) } else { Vec::new() },
            replicated_bytes: 0,
            folders_made: 0,
        };
        overlays.cover(Path::new("/")).context(|| "cannot mount an overlay")?;
        overlays.add_devices().context(|| "cannot set up /dev")?;
        add_kernel_folders().context(|| "cannot mount /proc")?;
        let places = &attempt.request.places;
        if let Some(folder) = overlays.left_out.iter().find(|folder| places.cwd.starts_with(folder)) {
            return Err(Error::of(
                ErrorKind::Unsupported,
                format!("the filesystem at {} cannot be overlaid", escape(folder)),
            ));
        }
        fences::apply(&attempt.request).context(|| "cannot hide guard's store and the sandbox's paths")?;
        rustix::process::chroot(NEW_ROOT).context(|| "cannot enter the overlays")?;
        Ok(overlays)
    }

    /// Returns the folder at which the overlay that holds `path` is mounted, and that overlay.
    pub fn layer_of<'a>(&self, path: &'a Path) -> Option<(&'a Path, &Layer)> {
        path.ancestors().find_map(|folder| Some((folder, self.layers.get(folder)?)))
    }

    pub fn upper_path(&self, path: &Path) -> Option<PathBuf> {
        let (folder, layer) = self.layer_of(path)?;
        Some(layer.upper.join(path.strip_prefix(folder).ok()?))
    }

    /// Returns the metadata of `path` in its overlay's upper layer, or `None` if nothing has been written or copied
    /// there.
    pub fn upper(&self, path: &Path) -> Option<fs::Metadata> {
        stat(self.upper_path(path)?)
    }

    /// Returns whether the upper layer's entry at `path` has an extended attribute of overlayfs, such as `opaque`.
    pub fn has_mark(&self, path: &Path, mark: &str) -> bool {
        let name = format!("{}.overlay.{mark}", if self.rootless.is_some() { "user" } else { "trusted" });
        self.upper_path(path)
            .is_some_and(|upper| rustix::fs::lgetxattr(upper, name, &mut [0u8; 0][..]).is_ok())
    }

    /// Returns whether the disk's files are hidden at `path`, because that folder or one above it was replaced.
    pub fn is_opaque(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.has_mark(folder, "opaque"))
    }

    /// Overlays the folder `path` and every mount below it.
    fn cover(&mut self, path: &Path) -> io::Result<()> {
        let below = self.mounts.keys().filter(|point| point.starts_with(path) && *point != path);
        let mut nested: Vec<PathBuf> = Vec::new();
        for point in below {
            if !nested.last().is_some_and(|outer| point.starts_with(outer)) {
                nested.push(point.clone());
            }
        }
        if self.rootless.is_some() && !nested.is_empty() {
            // Without root, a folder with a mount below it cannot be a lower layer, so a copy of its top level is
            // used.
            let replica = self.new_folder_name();
            nested = self.replicate(path, &replica)?;
            self.overlay(path, &replica)?;
        } else {
            self.overlay(path, path)?;
        }
        let is_kernel_folder =
            |point: &Path| ["/proc", "/sys", "/dev"].iter().any(|it| point == Path::new(it));
        nested
            .iter()
            .filter(|point| !is_kernel_folder(point))
            .for_each(|point| self.cover_or_leave_out(point));
        Ok(())
    }

    /// Overlays `path`. If that is impossible, the command sees it read-only or empty.
    fn cover_or_leave_out(&mut self, path: &Path) {
        let kind = self.mount_of(path).map(|mount| mount.kind.clone()).unwrap_or_default();
        // An automount point is skipped, since even `stat` on it can wait for the network.
        let info = if kind == "autofs" { None } else { stat(path) };
        if info.as_ref().is_some_and(fs::Metadata::is_dir) && self.cover(path).is_ok() {
            return;
        }
        self.left_out.push(path.to_owned());
        if info.is_some_and(|info| info.is_file()) || INERT.contains(&kind.as_str()) {
            // Every mount of the disk is read-only in this namespace, and so a bind mount of it is too.
            let _ = mount_bind(path, staged(path));
        } else {
            // If this fails too, the command sees the bare mount point.
            let _ = mount("tmpfs", staged(path), "tmpfs", MountFlags::RDONLY, None);
        }
    }

    fn mount_of(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|folder| self.mounts.get(folder))
    }

    fn new_folder_name(&mut self) -> PathBuf {
        self.folders_made += 1;
        Path::new(SCRATCH).join(self.folders_made.to_string())
    }

    /// Copies the entries of `folder` into `replica`, without the contents of subfolders. Returns the subfolders and
    /// large files, which still have to be mounted.
    fn replicate(&mut self, folder: &Path, replica: &Path) -> io::Result<Vec<PathBuf>> {
        fs::create_dir(replica)?;
        let mut names = files::names(folder).unwrap_or_default();
        // A folder that cannot be listed may still lead to mount points and to folders in `to_adopt`, so add those
        // names.
        let known = self.mounts.keys().chain(&self.to_adopt);
        names.extend(known.filter_map(|path| Some(path.strip_prefix(folder).ok()?.iter().next()?.into())));
        names.sort();
        names.dedup();
        let mut pending = Vec::new();
        for name in names {
            let (path, copy) = (folder.join(&name), replica.join(&name));
            let Some(info) = stat(&path) else { continue };
            let fits = info.len() <= MAX_REPLICATED_FILE && self.replicated_bytes < MAX_REPLICATED_BYTES;
            let fill = if fits { Fill::Content } else { Fill::Zeros };
            let made = files::copy_entry(&path, &info, &copy, files::mode_for_copy(&path, &info), fill);
            let is_open_folder = info.is_dir() && files::allows(&path, rustix::fs::Access::EXEC_OK);
            if made.is_ok() && (is_open_folder || info.is_file() && !fits) {
                pending.push(path);
            } else {
                self.replicated_bytes += info.len();
            }
        }
        Ok(pending)
    }

    /// Mounts an overlay at `path` in the new root, with `lower` as its lower layer.
    fn overlay(&mut self, path: &Path, lower: &Path) -> io::Result<()> {
        let (upper, work) = (self.new_folder_name(), self.new_folder_name());
        fs::create_dir(&work)?;
        self.copy_folder(path, &upper)?;
        if path == lower {
            self.adopt_below(path, &upper);
        }
        // Naming the lower folder by a descriptor keeps its commas and colons out of the options.
        let lower =
            rustix::fs::open(lower, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let features = if self.rootless.is_some() { "userxattr" } else { "redirect_dir=on,metacopy=on" };
        let options = CString::new(format!(
            "lowerdir=/proc/self/fd/{},upperdir={},workdir={},index=off,{features}",
            lower.as_raw_fd(),
            upper.display(),
            work.display(),
        ))?;
        let mut flags = MountFlags::NODEV | MountFlags::NOSUID;
        flags.set(MountFlags::RDONLY, self.mount_of(path).is_some_and(|mount| mount.read_only));
        mount("overlay", staged(path), "overlay", flags, &*options)?;
        let artificial = !self.mounts.contains_key(path);
        let at_start = fs::symlink_metadata(&upper)?.into();
        self.layers.insert(path.to_owned(), Layer { upper: real(upper), artificial, at_start });
        Ok(())
    }

    fn copy_folder(&self, path: &Path, copy: &Path) -> io::Result<()> {
        let info = fs::symlink_metadata(path)?;
        if self.rootless.is_some() {
            return files::copy_entry(path, &info, copy, files::mode_for_copy(path, &info), Fill::Content);
        }
        files::copy_entry(path, &info, copy, info.mode() & 0o7777, Fill::Content)?;
        std::os::unix::fs::chown(copy, Some(info.uid()), Some(info.gid()))
    }

    /// Copies the folders in `to_adopt` that are below `top` into the upper layer `upper`. That is possible only before
    /// the overlay is mounted.
    fn adopt_below(&self, top: &Path, upper: &Path) {
        let mut folders: Vec<&Path> = (self.to_adopt.iter())
            .flat_map(|folder| {
                folder.ancestors().take_while(|folder| folder.starts_with(top) && *folder != top)
            })
            .collect();
        folders.sort();
        folders.dedup();
        let copy_of = |folder: &Path| upper.join(folder.strip_prefix(top).unwrap_or(Path::new("")));
        folders.retain(|folder| self.copy_folder(folder, &copy_of(folder)).is_ok());
        for folder in folders {
            // A failure is ignored, since the times of folders are never reported as changes.
            let _ = stat(folder).map(|info| files::set_times(&copy_of(folder), &info));
        }
    }

    /// Gives the new root a `/dev` that holds only harmless devices.
    fn add_devices(&mut self) -> io::Result<()> {
        let dev = staged("/dev");
        mount("tmpfs", &dev, "tmpfs", MountFlags::NOSUID, c"mode=755,size=64k")?;
        for name in ["null", "zero", "full", "random", "urandom", "tty"] {
            File::create(dev.join(name))?;
            mount_bind(Path::new("/dev").join(name), dev.join(name))?;
        }
        for (name, fd) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
            symlink(format!("/proc/self/fd{fd}"), dev.join(name))?;
        }
        symlink("pts/ptmx", dev.join("ptmx"))?;
        for folder in ["/dev/pts", "/dev/shm", fences::PRIVATE_TEMP] {
            fs::create_dir(staged(folder))?;
        }
        set_read_only(&dev, true)?;
        mount("devpts", dev.join("pts"), "devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=666")?;
        self.cover_or_leave_out(Path::new("/dev/shm"));
        Ok(())
    }
}

/// Mounts the tmpfs for the upper layers. It also makes every existing mount read-only in this namespace, so that not
/// even guard's own code can change a file on the disk.
fn make_scratch() -> io::Result<()> {
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    set_read_only(Path::new("/"), true)?;
    // `/proc` is made writable again, because the command's user namespace is set up through it. The separate mounts
    // below it stay read-only.
    let flags = MountFlags::BIND | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    rustix::mount::mount_remount("/proc", flags, "")?;
    std::env::set_current_dir("/")?;
    let system = rustix::system::sysinfo();
    let bytes = MAX_SCRATCH_BYTES.min(system.totalram as u64 * u64::from(system.mem_unit) / 4);
    let options = CString::new(format!("mode=755,size={bytes},nr_inodes={}", bytes / 4096))?;
    mount("tmpfs", SCRATCH, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, &*options)?;
    fs::create_dir(NEW_ROOT)
}

fn add_kernel_folders() -> io::Result<()> {
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    // A failure is ignored, since few commands need `/sys` and some containers forbid mounting it.
    let _ = mount_bind_recursive("/sys", staged("/sys"));
    Ok(mount("proc", staged("/proc"), "proc", flags, None)?)
}

/// Returns the folders to copy up before mounting, in a dry run without root: the current folder, home, the temp
/// folders, and the folders that an earlier attempt could not change.
fn folders_to_adopt(attempt: &Attempt) -> Vec<PathBuf> {
    let places = &attempt.request.places;
    let mut folders = vec![places.cwd.clone(), places.home.clone(), "/tmp".into(), "/var/tmp".into()];
    for preparation in &attempt.preparations {
        let (Preparation::Adopt(folder) | Preparation::Rebuild(folder)) = preparation;
        // If one folder of another owner is writable, as through its group, the folders around it usually are too.
        // Taking them all now saves a restart for each.
        let shared = |folder: &Path| {
            stat(folder).is_some_and(|info| is_foreign(&info) && info.mode() & 0o1000 == 0)
                && files::allows(folder, rustix::fs::Access::WRITE_OK)
        };
        let top = Path::new(folder).ancestors().take_while(|folder| shared(folder)).last();
        let walk = walkdir::WalkDir::new(top.unwrap_or(Path::new(folder))).same_file_system(true);
        let found = walk.into_iter().take(MAX_ADOPTION_WALK).flatten();
        folders
            .extend(found.filter(|it| it.file_type().is_dir() && shared(it.path())).map(|it| it.into_path()));
        folders.push(folder.into());
    }
    folders.retain(|folder| folder.canonicalize().is_ok_and(|real| real == *folder && real.is_dir()));
    folders
}
