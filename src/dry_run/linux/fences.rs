//! Hides guard's store from a dry run, and applies the path restrictions of the sandbox that a real run would have.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::CWD;
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags};

use super::Request;
use super::files::{SCRATCH, staged, stat};
use crate::dry_run::{Access, Fence};
use crate::platform::linux::isolate::set_read_only;

/// The folder that a dry run uses in place of a sandbox's private temp folder.
pub const PRIVATE_TEMP: &str = "/dev/tmp";

/// Applies the sandbox's fences, its per-path access rules, by mounting over each path in the new root. With no
/// sandbox, guard's config is made read-only and its store is hidden.
pub fn apply(request: &Request) -> io::Result<()> {
    let own = [
        Fence { path: request.places.config_dir.clone(), access: Access::Read },
        Fence { path: request.places.store.clone(), access: Access::Hidden },
    ];
    let trashes: Vec<_> = Fence::around_trashes(&request.places.cwd).collect();
    let fences = if request.fences.is_empty() { &own[..] } else { &request.fences[..] };
    // Each path's mount is cloned first, before a fence on a folder above can hide it or make it read-only.
    let mut clones = Vec::new();
    for fence in fences.iter().chain(trashes.iter().filter(|trash| !fences.contains(trash))) {
        let Some(info) = stat(staged(&fence.path)) else { continue };
        let flags =
            OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        clones.push((fence, info.is_dir(), rustix::mount::open_tree(CWD, staged(&fence.path), flags)?));
    }
    let mut covers = Vec::new();
    for (fence, is_dir, clone) in clones {
        let target = staged(&fence.path);
        make_mount_point(&target, is_dir)?;
        match fence.access {
            Access::Hidden if is_dir => {
                rustix::mount::mount("tmpfs", &target, "tmpfs", MountFlags::NODEV, c"mode=755,size=64k")?;
                covers.push(target);
            }
            Access::Hidden => rustix::mount::mount_bind("/dev/null", &target)?,
            Access::Read | Access::Write => {
                if fence.path.parent().is_some() {
                    rustix::mount::move_mount(
                        clone,
                        "",
                        CWD,
                        &target,
                        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
                    )?;
                }
                if fence.access == Access::Read {
                    set_read_only(&target, true)?;
                }
            }
        }
    }
    for cover in covers {
        rustix::mount::mount_remount(cover, MountFlags::BIND | MountFlags::RDONLY | MountFlags::NODEV, "")?;
    }
    if !request.fences.is_empty() {
        let temp = Path::new(SCRATCH).join("temp");
        fs::create_dir(&temp)?;
        fs::set_permissions(&temp, Permissions::from_mode(0o700))?;
        rustix::mount::mount_bind(temp, staged(PRIVATE_TEMP))?;
    }
    Ok(())
}

/// Creates the mount point if it is missing, which happens only inside a hidden folder.
fn make_mount_point(target: &Path, is_dir: bool) -> io::Result<()> {
    match target.parent() {
        _ if stat(target).is_some() => Ok(()),
        Some(parent) if !is_dir => fs::create_dir_all(parent).and_then(|()| File::create(target).map(drop)),
        _ => fs::create_dir_all(target),
    }
}
