//! guard undoes each of the many ways in which programs change files.

use std::os::unix::fs::MetadataExt;

use crate::common::Scratch;
use crate::{BIG_TREE, REPOSITORY, TREE, round_trip};

/// Commands whose changes guard can predict from their text, so that static capture covers them too.
const PREDICTABLE: [&str; 14] = [
    "rm -rf src/*",
    "rm -v top absent docs",
    "rm top; echo second > top; rm top",
    "rm -r src; mkdir src; echo new > src/a",
    "mv src code && echo new > code/lib/c && rm code/a",
    "mkdir -p x/y && mv src top x/y && rm x/y/src/b",
    "mv src/a src/b; cp top docs/n",
    "mv src t; mv docs src; mv t docs",
    "echo gone > top; echo more >> src/a",
    "sed -i s/o/0/ src/a src/b",
    "chmod -R go-rx src; touch top",
    "ln -sf docs/n top; ln src/a twin",
    "cp -r src copy; rm -r src",
    "rm top && false && rm -r src",
];

#[test]
fn shell_tools_are_undone_by_both_captures() {
    for command in PREDICTABLE {
        round_trip(Scratch::new, TREE, &[], command);
        round_trip(Scratch::new, TREE, &["--capture", "static"], command);
    }
}

#[test]
fn what_no_parser_sees_is_undone() {
    for command in [
        "echo cm0gLXIgc3Jj | base64 -d | env -i /bin/sh",
        "exec 3<> top; rm top; echo junk >&3",
        "exec 3< top; echo junk > /proc/self/fd/3",
        "exec 3< top; rm top; echo junk > /dev/fd/3",
        "ln top twin; rm top; echo junk > twin",
        "cd src/lib; mv ../../src ../../moved; rm c ../a",
        "printf X | dd of=top bs=1 seek=1 conv=notrunc status=none",
        "rm src/a; touch -d '2021-03-04 05:06:07.123456789' src",
        "rm src/a & echo x > src/b & mv docs papers & wait",
    ] {
        round_trip(Scratch::unprivileged, TREE, &[], command);
    }
}

#[test]
fn modes_that_shut_the_owner_out_do_not_stop_a_rollback() {
    let setup = "mkdir -p mod/v1 open; echo m > mod/v1/f; echo o > open/f; chmod -R a-w mod";
    for command in ["chmod -R u+w mod && rm -r mod", "echo x > open/f; touch open/new; chmod 0 open/f open"] {
        round_trip(Scratch::unprivileged, setup, &[], command);
    }
}

#[test]
fn names_are_bytes() {
    let setup = r"touch -- -rf 'two words' $'line\nbreak' $'bad\xff' $'\e[2J' $(printf 'n%.0s' {1..255})";
    round_trip(Scratch::new, setup, &[], "rm -- *");
    let scratch = Scratch::new(setup);
    scratch.exec("rm -- *").ok();
    let preview = scratch.guard(&["rollback", "--dry-run"]).ok().prints(r"\x1b[2J").prints(r"bad\xff");
    assert!(!preview.stdout.contains('\x1b'));
}

#[test]
fn paths_longer_than_the_kernel_takes_are_undone() {
    let descend = "n=$(printf 'd%.0s' {1..200}); for _ in {1..30}; do mkdir -p $n; cd $n; done";
    let scratch = Scratch::new(&format!("{descend}; echo deep > f"));
    scratch.exec("rm -r d*").ok();
    assert_eq!(scratch.bash("ls").stdout, "");
    scratch.rollback(&[]).ok();
    scratch.bash(&format!("{descend}; cat f")).ok().prints("deep");
}

#[test]
fn a_big_tree_goes_in_one_rename_and_rm_cannot_tell() {
    for command in
        ["rm -rf big", "rm -r big/ absent", "rm -rv big | wc -l", "cd big/sub; rm -rf ../../big; ls; touch x"]
    {
        round_trip(Scratch::unprivileged, BIG_TREE, &[], command);
    }
    round_trip(Scratch::unprivileged, &format!("{BIG_TREE}; chmod a-w big/sub"), &[], "rm -rf big");
    let scratch = Scratch::new(BIG_TREE);
    let changes = scratch.guard(&["exec", "--yes", "--json", "rm -rf big"]).ok().json()["changes"].clone();
    assert_eq!(changes.as_array().unwrap().len(), 1);
}

#[test]
fn deleted_and_truncated_files_are_not_copied() {
    let scratch = Scratch::new("echo a > small; head -c 3000000 /dev/urandom | tee big log > held");
    let inode = |path: &std::path::Path| path.metadata().unwrap().ino();
    let before = scratch.snapshot();
    let inodes = ["big", "log", "held", "small"].map(|name| inode(&scratch.workspace.join(name)));
    // A reader must see the truncation, so `held` keeps its inode.
    let command = "rm small; echo x > big; echo more >> log; exec 3< held; echo y > held; cat <&3";
    let mut exec = scratch.detached("guard");
    exec.env("GUARD_TEST_SCALE", "32").args(["exec", "--yes", "--json", command]);
    let report = crate::common::finish(&mut exec, b"").ok().json();
    assert_eq!(report["stdout"], "y\n");
    let shown = scratch.guard(&["show", "--json"]).ok().json();
    let backup = |at: usize| shown["changes"][at]["backup_path"].as_str().map(|path| inode(path.as_ref()));
    // The old `big` was moved to the trash. guard compresses it into the store soon after, so its `backup_path` is
    // null.
    assert_eq!([backup(0), backup(2), backup(3)], [None, None, Some(inodes[3])], "{shown}");
    let is_same_file = |at: usize, name: &str| inode(&scratch.workspace.join(name)) == inodes[at];
    assert_eq!(
        [is_same_file(0, "big"), is_same_file(1, "log"), is_same_file(2, "held")],
        [false, true, true]
    );
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_big_file_is_saved_once_an_append_turns_destructive() {
    round_trip(Scratch::new, "seq 900000 > log", &[], "echo more >> log; truncate -s 5 log");
    round_trip(Scratch::new, "seq 900000 > log", &[], "echo more >> log; mv log old; rm old");
}

#[test]
fn a_workspace_on_a_second_filesystem_gets_a_trash_there() {
    let mut scratch = Scratch::new("");
    let other = tempfile::tempdir_in("/dev/shm").unwrap();
    let home = std::mem::replace(&mut scratch.workspace, other.path().to_owned());
    assert_ne!(home.metadata().unwrap().dev(), other.path().metadata().unwrap().dev());
    scratch.bash(TREE).ok();
    let (before, inode) = (scratch.snapshot(), other.path().join("top").metadata().unwrap().ino());
    scratch.exec(&format!("rm top; echo x > docs/n; mv src {}", home.display())).ok();
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
    assert_eq!(other.path().join("top").metadata().unwrap().ino(), inode);
    assert!(!home.join("src").exists());
    scratch.guard(&["trash", "empty", "--yes"]).ok();
}

#[test]
fn git_agrees_after_clean_and_reset_are_undone() {
    let scratch = Scratch::new(REPOSITORY);
    let status = "git fsck --strict && git status --short --ignored && git log --oneline && git reflog";
    let (expected, before) = (scratch.bash(status).ok().stdout, scratch.snapshot());
    scratch.exec("git clean -qfdx && git reset -q --hard HEAD~3").ok().says("guard rollback");
    // `git status` rewrites git's index. That must neither conflict with the rollback nor count as a newer operation.
    scratch.bash("sleep 0.05; git status; touch -r .gitignore x; rm x").ok();
    assert_eq!(scratch.exec("git status --short").ok().stderr, "");
    scratch.rollback(&[]).ok();
    scratch.bash("git diff --quiet --cached").ok();
    assert_eq!((scratch.read(".env"), scratch.read("src/app")), ("key\n".into(), "v4\nunsaved\n".into()));
    assert_eq!(scratch.bash(status).ok().stdout, expected);
    assert_eq!(scratch.snapshot().paths(), before.paths());
}

#[test]
#[ignore = "needs python3"]
fn every_form_of_call_is_undone() {
    let setup = format!(
        "{TREE}; seq 90000 > log; python3 -c \"import os; os.setxattr('docs', 'user.t', b'x' * 900)\""
    );
    for code in [
        "os.removexattr('docs', 'user.t'); os.setxattr('top', 'user.new', b'1')",
        "shutil.rmtree('docs'); shutil.rmtree('src')",
        "assert libc.renameat2(-100, b'src', -100, b'top', 2) == 0",
        "f = open('top', 'r+b'); m = mmap.mmap(f.fileno(), 0); f.close(); time.sleep(0.2); m[0:3] = b'XYZ'",
        "f = os.open('log', os.O_WRONLY | os.O_APPEND); fcntl.fcntl(f, fcntl.F_SETFL, 0); os.write(f, b'X')",
        "f = os.open('.', os.O_TMPFILE | os.O_WRONLY); assert libc.linkat(-100, b'/proc/self/fd/%d' % f, -100, b'new', 0x400) == 0",
        "os.mkdir('run'); socket.socket(socket.AF_UNIX).bind('run/socket')",
        "how = (ctypes.c_uint64 * 3)(os.O_WRONLY | os.O_TRUNC, 0, 0x10); libc.syscall(437, os.open('.', 0), b'/top', how, 24)",
        "os.fchmod(os.open('top', 0), 0o600)",
        "f = os.open('top', 0); open('made', 'w'); os.fchmod(f, 0o600)",
        "os.chdir('src'); os.remove('a'); os.chdir('../docs'); os.remove('n')",
        "f = os.open('src', 0); os.remove('a', dir_fd=f); os.dup2(os.open('docs', 0), f); os.remove('n', dir_fd=f)",
        "os.remove('docs/n'); os.rmdir('docs/'); os.symlink('src', 'docs'); os.remove('docs/a')",
    ] {
        let imports = "import ctypes, fcntl, mmap, os, shutil, socket, time; libc = ctypes.CDLL(None)";
        round_trip(Scratch::new, &setup, &[], &format!("python3 <<'END'\n{imports}\n{code}\nEND"));
    }
}

#[test]
#[ignore = "needs python3"]
fn io_uring_is_not_on_offer() {
    let code = "import ctypes; libc = ctypes.CDLL(None, use_errno=True); libc.syscall(425, 1, 0); print(ctypes.get_errno())";
    Scratch::new("").exec(&format!("python3 -c '{code}'")).ok().prints("38");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs a C compiler"]
fn a_static_program_making_32_bit_calls_is_captured() {
    let scratch = Scratch::new(
        r#"echo kept > top; cc -static -no-pie -x c -o ../prog - <<'END'
        int main(void) { int r; __asm__ volatile("int $0x80" : "=a"(r) : "a"(10), "b"("top") : "memory"); return -r; }
END"#,
    );
    scratch.exec("../prog").ok().says("deleted 1 file");
    scratch.rollback(&[]).ok();
    assert_eq!(scratch.read("top"), "kept\n");
}

#[test]
#[ignore = "needs a C compiler"]
fn a_program_that_hides_from_guard_is_reported_or_refused() {
    let scratch = Scratch::unprivileged(
        r#"touch one two three; cc -x c -o ../hider - <<'END'
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(int argc, char **argv) { prctl(PR_SET_DUMPABLE, 0); return unlink(argv[1]) != 0; }
END"#,
    );
    scratch.exec("../hider one").ok().says("not captured");
    scratch.guard(&["log"]).ok().prints("incomplete");
    scratch.rollback(&["--since", "1h"]).exits(1).says("does not let guard see which");
    scratch.exec("touch new").ok();
    scratch.exec("../hider three").ok();
    scratch.rollback(&[]).ok().says("which is newer but was not captured");
    scratch.bash("echo 'safe_commands = [\"../hider\"]' > ../strict.toml").ok();
    scratch
        .guard(&["--profile", "strict", "--config", "../strict.toml", "exec", "--yes", "../hider two"])
        .exits(1);
    assert!(!scratch.has("one") && scratch.has("two"));
}

#[test]
#[ignore = "needs user namespaces"]
fn changes_through_private_mounts_are_undone() {
    let inside = "mount -t tmpfs none /mnt; mkdir /mnt/w; touch /mnt/x; mount --bind src /mnt/w; rm -r /mnt/w/lib; echo x > /mnt/w/a";
    round_trip(Scratch::unprivileged, TREE, &[], &format!("unshare -Urm sh -c '{inside}'"));
}

#[test]
fn a_command_cannot_damage_the_store() {
    let scratch = Scratch::new(TREE);
    let before = scratch.snapshot();
    scratch.exec("rm -r src").ok();
    // The commands are in a script file, so that the supervisor refuses them as they run, and not the policy
    // beforehand.
    let attack = "cd $GUARD_HOME; rm -rf ./*; echo > index; chmod 0 ops; ln index ~/x; mv $GUARD_HOME ~/y; mv ${GUARD_HOME%/*} ${GUARD_HOME%/*}.moved";
    std::fs::write(scratch.root.join("attack"), attack).unwrap();
    scratch.exec("bash ../attack").says("read-only to commands");
    assert_eq!(scratch.bash("ls ~").stdout, "");
    scratch.rollback(&[]).ok();
    scratch.snapshot().assert_is(&before);
}

#[test]
fn a_failed_deletion_leaves_no_trace() {
    let scratch = Scratch::unprivileged("mkdir locked; echo a > locked/f; echo b > g; chmod a-w locked");
    let before = scratch.snapshot();
    let done = scratch.exec("rm locked/f; mv g locked/f; : <> g");
    assert!(!done.stderr.contains("guard"), "{done:?}");
    scratch.snapshot().assert_is(&before);
    scratch.bash("stat -c %h g locked/f | xargs").ok().prints("1 1");
    scratch.rollback(&[]).exits(1).says("nothing to roll back");
}
