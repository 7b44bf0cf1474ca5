//! Snapshots on a filesystem that ignores case, as a Mac's does, and on one that can clone files.

use crate::Mount;
use crate::common::Scratch;

const CAPTURES: [&str; 3] = ["snapshot", "static", "syscall"];

fn work_on(scratch: &mut Scratch, disk: &Mount, setup: &str) {
    scratch.workspace = tempfile::tempdir_in(&disk.0).unwrap().keep();
    scratch.bash(setup).ok();
}

#[test]
#[ignore = "needs root, exfat-fuse and exfatprogs"]
fn a_disk_that_ignores_case_gets_its_spellings_back() {
    let mut scratch = Scratch::new("");
    let mount = "truncate -s 64M ../image; mkfs.exfat ../image; device=$(losetup -f --show ../image)
        mount.exfat-fuse $device $at; losetup -d $device";
    let disk = Mount::new(&scratch, mount);
    // The remount makes Linux forget the spellings of names that it has cached, as waiting for a second would.
    let listing = "mount -i -o remount ..; find . -type d | sort; grep -r . | sort";
    for capture in CAPTURES {
        for command in [
            "mv readme.md README.md",
            "mv readme.md x; mv x README.md; echo more >> Readme.md",
            "mv one x; mv x One",
            "mv one/Notes.txt .; mv two/notes.txt .",
            "mv two/notes.txt one/notes.txt",
            "echo new > README.MD",
            "rm README.MD; echo new > Readme.md",
            "rm -r ONE",
            "rm README.MD",
            "echo new > fresh; mv fresh FRESH",
        ] {
            eprintln!("{capture}: {command}");
            work_on(
                &mut scratch,
                &disk,
                "mkdir one two; echo 1 > one/Notes.txt; echo 2 > two/notes.txt; echo r > readme.md",
            );
            let before = scratch.bash(listing).stdout;
            scratch.guard(&["exec", "--yes", "--capture", capture, command]).ok();
            let after = scratch.bash(listing).stdout;
            for (verb, wanted) in [("rollback", &before), ("redo", &after), ("rollback", &before)] {
                scratch.guard(&[verb, "--yes"]).ok();
                assert_eq!(&scratch.bash(listing).stdout, wanted, "{verb}");
            }
        }
    }
}

#[test]
#[ignore = "needs gcc"]
fn birth_times_that_follow_the_mtime_down_mislead_no_capture() {
    let lowering = r#"cc -shared -fPIC -o ../lower.so -x c - <<'END'
#define _GNU_SOURCE
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
int statx(int folder, const char *path, int flags, unsigned mask, struct statx *info) {
    int result = syscall(SYS_statx, folder, path, flags, mask, info);
    if (!result && info->stx_mtime.tv_sec < info->stx_btime.tv_sec) info->stx_btime = info->stx_mtime;
    return result;
}
END"#;
    let scratch = Scratch::new(&format!(
        "mkdir old; echo a > old/a; touch -d 2020-01-01 old/a; echo f > f; {lowering}"
    ));
    let before = scratch.snapshot();
    for capture in CAPTURES {
        for command in ["cp -Rp old copy", "touch -d 2020-01-01 f", "mv f g; touch -d 2019-01-01 g"] {
            eprintln!("{capture}: {command}");
            let guarded = format!("guard exec --yes --capture {capture} '{command}' && guard rollback --yes");
            scratch.bash(&format!("export LD_PRELOAD=$PWD/../lower.so; {guarded}")).ok();
            scratch.snapshot().assert_is(&before);
        }
    }
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn a_disk_that_clones_covers_a_file_of_any_size_in_no_space() {
    let mut scratch = Scratch::new("");
    let disk = Mount::new(
        &scratch,
        "truncate -s 320M ../image; mkfs.xfs -q -m reflink=1 ../image; mount -o loop ../image $at",
    );
    scratch.store = disk.0.join("store");
    // The disk has no room for a second copy of this file, so guard must clone it.
    work_on(&mut scratch, &disk, "yes | head -c 150M > big; echo 'printf X 1<> big' > edit");
    assert!(!scratch.snap("rev edit | rev | sh").ok().stderr.contains("cannot"));
    scratch.rollback(&[]).ok();
    scratch.bash("yes | head -c 150M | cmp - big").ok();
}

#[test]
#[ignore = "needs root"]
fn a_folder_that_an_overlay_copies_up_is_the_same_folder() {
    let mut scratch =
        Scratch::new("cd ..; mkdir -p lower/ws/src upper work; echo a > lower/ws/src/a; echo b > lower/ws/b");
    let disk = Mount::new(
        &scratch,
        "mount -t overlay -o lowerdir=../lower,upperdir=../upper,workdir=../work overlay $at",
    );
    scratch.workspace = disk.0.join("ws");
    let before = scratch.snapshot();
    scratch.snap("mv src lib; echo more >> b").ok();
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}
