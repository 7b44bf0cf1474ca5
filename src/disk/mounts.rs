//! Linux's table of mounts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::platform::bytes::OsStringExt;

/// One line of `/proc/PID/mountinfo`.
pub struct Mount {
    pub id: u64,
    /// The device number, as `MAJOR:MINOR`.
    pub device: OsString,
    /// The folder, within its filesystem, that appears at the mount point.
    pub root: PathBuf,
    pub point: PathBuf,
    pub read_only: bool,
    /// The type of the filesystem, such as `ext4`.
    pub kind: String,
}

/// Returns the mounts that this process sees. If two share a mount point, the later one hides the earlier.
pub fn own() -> io::Result<Vec<Mount>> {
    read(Path::new("/proc/self/mountinfo"))
}

pub fn read(mountinfo: &Path) -> io::Result<Vec<Mount>> {
    Ok(fs::read(mountinfo)?.split(|byte| *byte == b'\n').filter_map(parse).collect())
}

fn parse(line: &[u8]) -> Option<Mount> {
    let mut fields = line.split(|byte| *byte == b' ');
    Some(Mount {
        id: str::from_utf8(fields.next()?).ok()?.parse().ok()?,
        device: unescape(fields.nth(1)?),
        root: unescape(fields.next()?).into(),
        point: unescape(fields.next()?).into(),
        read_only: fields.next()?.starts_with(b"ro"),
        kind: String::from_utf8_lossy(fields.skip_while(|field| *field != b"-").nth(1)?).into(),
    })
}

/// Decodes the octal escapes in a field. The kernel writes a space as `\040`.
fn unescape(field: &[u8]) -> OsString {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for (octal, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.push(octal.iter().fold(0, |byte: u8, digit| byte << 3 | digit & 7));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_escaped_paths_and_skips_optional_fields() {
        let mount =
            parse(br"36 35 98:0 /a\134b /my\040disk ro,noatime shared:1 master:2 - ext4 /dev/x rw").unwrap();
        assert_eq!((mount.id, mount.device.to_str(), mount.read_only), (36, Some("98:0"), true));
        assert_eq!((mount.root.to_str(), mount.point.to_str()), (Some(r"/a\b"), Some("/my disk")));
        assert_eq!(mount.kind, "ext4");
    }
}
