//! Real filesystems that are small, full, read-only, or able to share blocks.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::common::{Scratch, tree, wait_until};
use crate::{gc, limits, run};

/// A filesystem that is mounted in the scratch folder until this value is dropped.
struct Mount(PathBuf);

impl Mount {
    fn new(scratch: &Scratch, at: &str, source: &str) -> Self {
        scratch.bash(&format!("mkdir -p ../{at}; mount {source} ../{at}")).ok();
        Self(scratch.root.join(at))
    }

    fn tmpfs(scratch: &Scratch, at: &str, size: &str) -> Self {
        Self::new(scratch, at, &format!("-t tmpfs -o size={size},mode=700 tmpfs"))
    }

    fn image(scratch: &Scratch, at: &str, size: &str, mkfs: &str) -> Self {
        scratch.bash(&format!("truncate -s {size} ../image; {mkfs} -q ../image")).ok();
        Self::new(scratch, at, "-o loop ../image")
    }

    fn free_megabytes(&self) -> u64 {
        let disk = rustix::fs::statvfs(&self.0).unwrap();
        (disk.f_bavail * disk.f_frsize) >> 20
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// A loop device that stays attached, so that its device number is the same from one mount to the next, as a real
/// disk's is.
struct LoopDevice(String);

impl Drop for LoopDevice {
    fn drop(&mut self) {
        let _ = Command::new("losetup").args(["--detach", &self.0]).status();
    }
}

fn fill(scratch: &Scratch, folder: &str) {
    scratch.bash(&format!("cat /dev/zero > {folder}/filler")).exits(1).says("No space left");
}

#[test]
#[ignore = "needs root"]
fn a_write_that_cannot_be_saved_is_refused() {
    let mut scratch = Scratch::new("");
    let disk = Mount::tmpfs(&scratch, "ws", "4m");
    scratch.store = disk.0.join("store");
    scratch.workspace = disk.0.join("ws");
    std::fs::create_dir(&scratch.workspace).unwrap();
    scratch.bash("head -c 3M /dev/urandom | tee ../../copy > big; echo old > small").ok();
    let before = scratch.snapshot();
    let command = "echo new > small; printf X | dd of=big conv=notrunc";
    scratch.exec(command).exits(1).says("could not be saved first: No space left").says("guard trash empty");
    scratch
        .guard(&["exec", "--yes", "--capture", "static", "printf X | dd of=big conv=notrunc"])
        .says("nothing was run");
    scratch.bash("cmp ../../copy big").ok();
    scratch.guard(&["verify"]).ok();
    scratch.guard(&["rollback", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
#[ignore = "needs root"]
fn nothing_is_lost_wherever_the_store_runs_out_of_space() {
    for pages in 0..12 {
        let scratch =
            Scratch::new("for n in $(seq 12); do echo $n > a$n; head -c 4K /dev/urandom > b$n; done");
        let _disk = Mount::tmpfs(&scratch, "store", "1m");
        run(&scratch, "true");
        fill(&scratch, "../store");
        scratch.bash(&format!("truncate -s -{} ../store/filler", pages * 4096)).ok();
        let before = scratch.snapshot();
        scratch.exec("for n in $(seq 12); do rm a$n; echo new > b$n; done").says("No space left");
        scratch.bash("rm ../store/filler").ok();
        let done = scratch.guard(&["rollback", "--yes"]);
        assert!(done.code == 0 || done.stderr.contains("nothing to"), "{done:#?}");
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
#[ignore = "needs root"]
fn a_rollback_that_runs_out_of_space_is_finished_later() {
    for pages in 0..10 {
        let scratch = Scratch::new("mkdir dist; for n in $(seq 12); do echo $n > dist/a$n; done");
        let _disk = Mount::tmpfs(&scratch, "store", "1m");
        let before = scratch.snapshot();
        // The rollback must need space to save what it overwrites, so the files are build output. For other files, the
        // store would already hold what the command wrote.
        run(&scratch, "for n in $(seq 12); do head -c 4K /dev/urandom > dist/a$n; done");
        fill(&scratch, "../store");
        scratch.bash(&format!("truncate -s -{} ../store/filler", pages * 4096)).ok();
        scratch.guard(&["rollback", "--yes"]).exits(125).says("No space left");
        scratch.bash("rm ../store/filler").ok();
        scratch.guard(&["rollback", "--yes"]).ok();
        scratch.snapshot().assert_is(&before);
    }
}

#[test]
#[ignore = "needs root"]
fn gc_works_on_a_disk_with_no_byte_free() {
    let scratch = Scratch::new("head -c 900K /dev/urandom > a; echo b > b");
    let disk = Mount::tmpfs(&scratch, "store", "2m");
    let old = run(&scratch, "truncate -s 1 a");
    run(&scratch, "truncate -s 1 b");
    // Pad the operation's head file to the end of a disk block, so that recording its expiry needs a new block.
    scratch.bash(&format!("h=../store/ops/{old}; yes '' | head -c $((4096 - $(wc -c < $h))) >> $h")).ok();
    fill(&scratch, "../store");
    assert_eq!(gc(&scratch, "").ok().json()["expired"][0]["cause"], "min_free");
    assert!(rustix::fs::statvfs(&disk.0).unwrap().f_bavail > 200);
    scratch.guard(&["rollback", "--yes"]).ok();
    assert_eq!(scratch.read("b"), "b\n");
}

#[test]
#[ignore = "needs root"]
fn a_store_on_a_read_only_mount_runs_nothing() {
    let scratch = Scratch::new("echo a > a; echo b > b");
    let _disk = Mount::tmpfs(&scratch, "store", "1m");
    run(&scratch, "echo new > a");
    scratch.bash("mount -o remount,ro ../store").ok();
    let before = scratch.snapshot();
    for args in [&["exec", "--yes", "rm b"][..], &["rollback", "--yes"], &["gc"]] {
        scratch.guard(args).exits(125).says("Read-only file system").says("hint:");
    }
    scratch.guard(&["verify"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
#[ignore = "needs root"]
fn the_floor_of_free_space_holds_on_each_filesystem() {
    let scratch = Scratch::new("echo here > here; echo last > last");
    let disk = Mount::tmpfs(&scratch, "disk", "32m");
    scratch.bash("for f in a b c; do yes $f | head -c 8M > ../disk/$f; done").ok();
    let ids = ["rm here ../disk/a", "rm ../disk/b", "rm ../disk/c", "rm last"]
        .map(|command| run(&scratch, command));
    // The default `min_free` is more than this whole disk, so guard scales it down.
    assert_eq!(gc(&scratch, "").ok().json()["expired"], json!([]));

    let report = gc(&scratch, "min_free = '12MB'").ok().json();
    let only_there = json!([{
        "id": ids[0], "cause": "min_free", "whole": false, "paths": [disk.0.join("a")], "bytes": 8 << 20,
    }]);
    assert_eq!((&report["expired"], disk.free_megabytes()), (&only_there, 15));
    scratch.guard(&["verify"]).ok();
    scratch.guard(&["rollback", &ids[0], "--yes"]).says("cannot come back").says("disk/a");
    assert_eq!(scratch.read("here"), "here\n");

    gc(&scratch, "min_free = '31MB'").ok();
    assert_eq!(scratch.bash("ls -A ../disk").stdout, "");
}

#[test]
#[ignore = "needs root"]
fn gc_deletes_nothing_through_a_mount_in_the_trash() {
    let scratch = Scratch::new(
        "mkdir -p tree/inside keep; echo mine > keep/file; echo last > last; cd tree; touch $(seq 200)",
    );
    let id = run(&scratch, "rm -rf tree");
    run(&scratch, "rm last");
    let saved = scratch.bash(&format!("cd ..; echo store/trash/{id}/*/inside")).stdout;
    scratch.bash(&format!("mount --bind keep ../{saved}")).ok();
    let done = gc(&scratch, "max_size = 1");
    scratch.bash("umount $(find ../store/trash -name inside)").ok();
    done.exits(1).says("a filesystem is mounted inside it");
    assert_eq!(scratch.read("keep/file"), "mine\n");
    gc(&scratch, "max_size = 1").ok();
    assert_eq!(scratch.bash("find ../store/trash -name inside").stdout, "");
}

#[test]
#[ignore = "needs root and mkfs.xfs"]
fn a_copy_is_a_reflink_where_the_filesystem_has_them() {
    let scratch = Scratch::new("");
    let disk = Mount::image(&scratch, "ws/disk", "320M", "mkfs.xfs -m reflink=1");
    scratch.bash("yes | head -c 64M > disk/big; sync disk/big").ok();
    let free = disk.free_megabytes();
    run(&scratch, "printf X | dd of=disk/big conv=notrunc");
    assert!(free - disk.free_megabytes() < 8, "{free} MB were free, and now {}", disk.free_megabytes());
    assert_eq!(scratch.bash("find disk/.guard-trash-* -name '*.copy' -size 64M | wc -l").stdout, "1\n");
    scratch.guard(&["verify"]).ok().prints("1 saved file");
    scratch.guard(&["rollback", "--yes"]).ok();
    scratch.bash("yes | head -c 64M | cmp - disk/big").ok();
}

/// To simulate the power cut, the test shuts the filesystem down without writing out its log or its cache, and mounts
/// it again.
#[test]
#[ignore = "needs root and xfsprogs"]
fn with_sync_what_reached_the_disk_before_a_power_cut_rolls_back() {
    let mut scratch = Scratch::new("truncate -s 320M ../image; mkfs.xfs -q -m reflink=0 ../image");
    let device = LoopDevice(scratch.bash("losetup --find --show ../image").ok().stdout.trim().into());
    let disk = Mount::new(&scratch, "disk", &device.0);
    scratch.bash("mkdir ../disk/ws; cd ../disk/ws; for f in a b c; do seq 9999 > $f; done; sync -f .").ok();
    let before = tree::snapshot(&disk.0.join("ws"));
    scratch.store = disk.0.join("store");
    let flags = limits(&scratch, "sync = true").join(" ").replace("..", "../..");
    let command = "rm a; mv b d; echo new > c; sync c; xfs_io -x -r -c shutdown .";
    scratch.bash(&format!("cd ../disk/ws; guard {flags} exec --yes '{command}'"));
    wait_until("the disk is unmounted", || scratch.bash("umount ../disk").code == 0);
    scratch.bash(&format!("mount {} ../disk", device.0)).ok();

    scratch.workspace = disk.0.join("ws");
    assert_eq!(scratch.read("c"), "new\n");
    scratch.guard(&["verify"]).ok().prints("killed");
    scratch.guard(&["rollback", "--yes"]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
#[ignore = "needs strace"]
fn sync_puts_the_copy_and_the_journal_on_disk_before_the_write() {
    let trace = |setting: &str| {
        let scratch = Scratch::new("echo old > file");
        run(&scratch, "true");
        let flags = limits(&scratch, setting).join(" ");
        let strace = "strace -f -y -qq -e trace=fsync,fdatasync,write -o ../trace";
        scratch.bash(&format!("{strace} guard {flags} exec --yes 'echo new 1<> file'")).ok();
        let trace = scratch.read("../trace");
        let (before, _) = trace.split_once("/ws/file>, \"new").expect("the write");
        before.lines().filter(|line| line.contains("sync(")).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(trace("sync = false"), "");
    let synced = trace("sync = true");
    let places = ["/store/index>", ".pack>", "/store/content>", "/recent>", "/store/ops>", ".wal>"]
        .map(|it| synced.rfind(it));
    assert!(places.iter().all(Option::is_some) && places.iter().max() == places.last(), "{synced}");
}
