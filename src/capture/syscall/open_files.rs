//! Lists the files that a process has open or mapped for writing.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::caller::Caller;
use super::failure::{Unresolved, is_own_failure};
use super::host::{self, Located};
use super::operations::HeldFile;
use crate::capture::processes::unless_gone;
use crate::disk::Stat;
use crate::platform::linux::process;

/// Returns the files that the process has open or mapped for writing. It can change those with no system call that the
/// supervisor traps.
pub fn files_open_for_writing(caller: Caller) -> io::Result<Vec<HeldFile>> {
    let mut held = Vec::new();
    for link in fs::read_dir(caller.proc("fd"))? {
        held.extend(unless_gone(link.and_then(|link| held_through(caller, &link)))?.flatten());
    }
    for line in fs::read(caller.proc("maps"))?.split(|byte| *byte == b'\n') {
        held.extend(held_by_mapping(caller, line)?);
    }
    Ok(held)
}

/// Returns whether any process that the supervisor may inspect, guarded or not, has a file below `folder` open for
/// writing.
pub fn is_any_written_below(folder: &Path) -> bool {
    let descriptors =
        process::all().into_iter().filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
    descriptors.flatten().flatten().any(|link| {
        fs::read_link(link.path()).is_ok_and(|file| file.starts_with(folder))
            && is_writable(&link).unwrap_or(false)
    })
}

/// Returns whether the descriptor behind a link in `/proc/PID/fd` was opened for writing, which the link's own mode
/// shows.
fn is_writable(link: &fs::DirEntry) -> io::Result<bool> {
    Ok(link.metadata()?.mode() & libc::S_IWUSR != 0)
}

/// Returns the file behind one link in `/proc/PID/fd`, if it is a regular file that is open for writing.
fn held_through(caller: Caller, link: &fs::DirEntry) -> io::Result<Option<HeldFile>> {
    if !is_writable(link)? {
        return Ok(None);
    }
    let stat = Stat::from(fs::metadata(link.path())?);
    if !stat.is_file() {
        return Ok(None);
    }
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let path = path_of(caller, &rustix::fs::open(link.path(), flags, Mode::empty())?)?;
    Ok(Some(HeldFile { path, stat }))
}

/// Returns the file behind one line of `/proc/PID/maps`, if the line is a shared mapping. A read-only mapping counts
/// too, since the process can make it writable with `mprotect`, which is not trapped.
fn held_by_mapping(caller: Caller, line: &[u8]) -> io::Result<Option<HeldFile>> {
    let fields: Vec<&[u8]> = line.splitn(6, |byte| *byte == b' ').collect();
    let [range, [.., b's'], _, _, _, name] = fields[..] else { return Ok(None) };
    // The link in `map_files` has the name's true bytes, whereas `maps` escapes line feeds.
    let range = String::from_utf8_lossy(range);
    let ends: Vec<&str> = range.split('-').map(|end| end.trim_start_matches('0')).collect();
    let exact = fs::read_link(caller.proc("map_files").join(ends.join("-")));
    let name = exact.unwrap_or_else(|_| OsString::from_vec(name.trim_ascii_start().to_vec()).into());
    let seen_by_it = name.strip_prefix("/").map(|name| caller.proc("root").join(name));
    let ways = [Some(name.clone()), seen_by_it.ok()];
    let flags = OFlags::PATH | OFlags::CLOEXEC | OFlags::NOFOLLOW;
    for way in ways.into_iter().flatten().filter(|way| way.is_absolute()) {
        match rustix::fs::open(way, flags, Mode::empty()).map_err(io::Error::from) {
            Ok(file) => {
                let path = path_of(caller, &file)?;
                let stat = Stat::from(File::from(file).metadata()?);
                return Ok(stat.is_file().then_some(HeldFile { path, stat }));
            }
            Err(error) if is_own_failure(&error) => return Err(error),
            Err(_) => {}
        }
    }
    Ok(None)
}

/// Returns the file's path, or `None` if it has been deleted or is out of the supervisor's reach.
fn path_of(caller: Caller, file: &OwnedFd) -> io::Result<Option<PathBuf>> {
    match host::locate(caller, file) {
        Ok(Located::At(path)) => Ok(Some(path)),
        Err(Unresolved::Failed(error)) => Err(error),
        _ => Ok(None),
    }
}
