//! A process can write to an open or mapped file with no system call that guard traps. guard must keep such files
//! saved, and must refuse a change that it cannot save.

use crate::common::Scratch;
use crate::puppet::{Puppet, in_job};

fn with_database(mode: &str) -> Scratch {
    Scratch::new(&format!(
        "python3 -c \"import sqlite3; c = sqlite3.connect('shop.db', isolation_level=None)
c.executescript('pragma journal_mode={mode}; create table orders(n); insert into orders values (1), (2)')
c.close()\""
    ))
}

#[test]
#[ignore = "needs python3"]
fn rows_deleted_through_a_database_that_stayed_open_come_back() {
    for mode in ["delete", "wal"] {
        let scratch = with_database(mode);
        let before = scratch.snapshot();
        let mut agent = Puppet::start(&scratch);
        agent.does("db = database('shop.db'); db.execute('select * from orders').fetchall()");
        agent.runs("touch between").does("db.execute('delete from orders')");
        agent.runs("rm between").does("db.close()");
        agent.ends();
        scratch.session_rolls_back_to(&before);
    }
}

#[test]
#[ignore = "needs python3"]
fn a_server_and_its_clients_take_turns_at_one_database() {
    let scratch = with_database("wal");
    let before = scratch.snapshot();
    let mut agent = Puppet::start(&scratch);
    agent.has_job("server", "db = database('shop.db')");
    for client in ["first", "second"] {
        agent.has_job("server", "db.execute('insert into orders values (3)')");
        agent.has_job(client, "db = database('shop.db'); db.execute('delete from orders'); db.close()");
    }
    agent.has_job("server", "db.close()");
    agent.ends();
    scratch.session_rolls_back_to(&before);
}

#[test]
#[ignore = "needs python3"]
fn a_log_that_stays_open_is_no_conflict() {
    let scratch = Scratch::new("echo old > small.log; seq 50000 > big.log");
    let before = scratch.snapshot();
    let mut agent = Puppet::start(&scratch);
    agent.does("logs = [open(name, 'ab', 0) for name in ('small.log', 'big.log', 'new.log')]");
    for step in 0..3 {
        agent.does("for log in logs: log.write(b'line')").runs(&format!("touch step{step}"));
    }
    agent.ends();
    scratch.session_rolls_back_to(&before);
}

/// On tmpfs, a write through a memory mapping changes neither mtime nor ctime.
#[test]
#[ignore = "needs python3"]
fn a_mapping_stays_covered_whatever_its_size_name_and_disk() {
    for (folder, size) in [("/tmp", "9"), ("/tmp", "5M"), ("/dev/shm", "9"), ("/dev/shm", "5M")] {
        let mut scratch = Scratch::new("");
        let workspace = tempfile::tempdir_in(folder).unwrap();
        scratch.workspace = workspace.path().into();
        scratch.bash(&format!("yes | head -c {size} > $'odd\\xff\\nname'")).ok();
        let content = || scratch.bash("cksum < odd*").ok().stdout;
        let before = content();
        let mut agent = Puppet::start(&scratch);
        agent.does(r"memory = mapped(b'odd\xff\nname'); memory[0] = b'1'");
        agent.runs("true").does("memory[1] = b'2'").runs("true");
        let midway = content();
        agent.does("memory[2] = b'3'");
        agent.ends();
        scratch.guard(&["rollback", "--yes"]).ok();
        assert_eq!(content(), midway, "{size} in {folder}");
        scratch.roll_back_session(&[]).ok();
        assert_eq!(content(), before, "{size} in {folder}");
    }
}

#[test]
#[ignore = "needs python3"]
fn what_a_writer_does_after_a_rollback_is_saved_too() {
    let scratch = Scratch::new("echo original > data");
    let before = scratch.snapshot();
    let mut agent = Puppet::start(&scratch);
    agent.has_job("server", "fd = os.open('data', os.O_RDWR); os.pwrite(fd, b'first', 0)");
    scratch.session_rolls_back_to(&before);
    agent.has_job("server", "os.pwrite(fd, b'second', 0)");
    agent.ends();
    scratch.roll_back_session(&[]).ok();
    assert_eq!(scratch.read("data"), "original\n");
}

#[test]
#[ignore = "needs python3"]
fn a_held_file_that_a_command_moves_or_deletes_comes_back_as_it_was() {
    for command in ["mv data/file moved", "mv data moved", "rm data/file", "rm -r data"] {
        let scratch = Scratch::new("mkdir data; echo original > data/file");
        let before = scratch.snapshot();
        let mut agent = Puppet::start(&scratch);
        agent.has_job("server", "fd = os.open('data/file', os.O_RDWR); os.write(fd, b'1')");
        agent.runs(command).has_job("server", "os.write(fd, b'2')");
        scratch.roll_back_session(&[]).ok();
        scratch.snapshot().assert_is(&before);
        agent.has_job("server", "os.write(fd, b'3')");
        agent.ends();
        scratch.roll_back_session(&[]);
        assert_eq!(scratch.read("data/file"), "original\n", "{command}");
    }
}

#[test]
#[ignore = "needs python3"]
fn two_jobs_that_take_turns_at_one_log_do_not_fill_the_history() {
    let scratch = Scratch::new("echo old > log");
    let mut agent = Puppet::start(&scratch);
    agent.does("for turn in range(1000): tell(str(turn % 2), 'write(\"log\", \"line\", \"a\")')");
    agent.ends();
    assert!(scratch.read("../store/index").lines().count() < 500);
    scratch.roll_back_session(&[]).ok();
    assert_eq!(scratch.read("log"), "old\n");
}

#[test]
#[ignore = "needs python3"]
fn a_held_file_stays_covered_when_a_users_edit_splits_its_operation() {
    let scratch = Scratch::new("echo original > data");
    let mut agent = Puppet::start(&scratch);
    agent.settles("page", &in_job("server", "fd = os.open('data', os.O_RDWR); write('page', 'one')"));
    scratch.bash("echo mine >> page").ok();
    agent.has_job("server", "write('page', 'two'); os.pwrite(fd, b'gone', 0)");
    agent.ends();
    scratch.guard(&["rollback", "--yes"]).ok();
    assert_eq!((scratch.read("data"), scratch.read("page")), ("original\n".into(), "onemine\n".into()));
}

#[test]
#[ignore = "needs python3"]
fn a_busy_log_hides_no_edit_of_another_file() {
    let scratch = Scratch::new("echo original > page");
    let mut agent = Puppet::start(&scratch);
    agent.does("import threading; stop = threading.Event()");
    agent.does("def chatter():\n while not stop.wait(0.005): write('log', 'x', 'a')");
    agent
        .does("threading.Thread(target=chatter, daemon=True).start()")
        .settles("page", "write('page', 'one')");
    scratch.bash("echo mine > page").ok();
    agent.does("write('page', 'two'); stop.set()");
    agent.ends();
    scratch.guard(&["rollback", "--yes", "--path", "page"]).ok();
    assert_eq!(scratch.read("page"), "mine\n");
}

#[test]
#[ignore = "needs python3"]
fn a_save_by_rename_stays_one_change_after_a_users_edit() {
    let scratch = Scratch::new("echo original > page");
    let mut agent = Puppet::start(&scratch);
    agent.settles("page", "save('page', 'one')");
    scratch.bash("echo mine > page").ok();
    agent.does("save('page', 'two')");
    agent.ends();
    scratch.guard(&["rollback", "--yes"]).ok();
    assert_eq!((scratch.read("page"), scratch.has("page.tmp")), ("mine\n".into(), false));
}

#[test]
#[ignore = "needs python3"]
fn an_early_job_that_writes_last_is_undone_first() {
    let scratch = Scratch::new("echo original > page");
    let before = scratch.snapshot();
    let mut agent = Puppet::start(&scratch);
    agent.runs("mkfifo ../go ../done; { read < ../go; echo generated > page; echo > ../done; } &");
    agent.runs("rm page").does("write('../go', '\\n'); open('../done').read()");
    agent.ends();
    scratch.session_rolls_back_to(&before);
}

#[test]
#[ignore = "needs python3"]
fn a_supervisor_with_no_descriptor_left_refuses_the_change() {
    let scratch = Scratch::new("mkdir real; ln -s real link; echo a > real/a; echo b > real/b");
    let before = scratch.snapshot();
    let mut agent = Puppet::start(&scratch);
    let supervisor = agent.supervisor();
    let limit = |count: u32| scratch.bash(&format!("prlimit --pid {supervisor} --nofile={count}:")).ok();
    limit(12);
    for change in ["os.remove('link/a')", "write('link/b', 'gone')", "os.rename('link/a', 'link/b')"] {
        assert!(agent.tries(change).contains("Too many open files"), "{change}");
    }
    limit(256);
    agent.does("os.remove('link/a')");
    assert!(agent.ends().contains("could not be saved first"));
    scratch.session_rolls_back_to(&before);
}

#[test]
#[ignore = "needs a C compiler"]
fn a_folder_made_in_one_that_another_thread_is_making_is_recorded() {
    let scratch = Scratch::new(
        r#"cc -pthread -x c -o ../race - <<'END'
        #include <pthread.h>
        #include <stdio.h>
        #include <sys/stat.h>
        static void *inner(void *path) { while (mkdir(path, 0777)); return 0; }
        int main(void) {
            for (int n = 0; n < 300; n++) {
                char outer[16], paths[3][32];
                pthread_t threads[3];
                sprintf(outer, "%d", n);
                for (int t = 0; t < 3; t++) sprintf(paths[t], "%d/%d", n, t), pthread_create(&threads[t], 0, inner, paths[t]);
                mkdir(outer, 0777);
                for (int t = 0; t < 3; t++) pthread_join(threads[t], 0);
            }
        }
END"#,
    );
    scratch.exec("../race").ok();
    scratch.guard(&["rollback", "--yes"]).ok();
    assert_eq!(scratch.bash("find . -mindepth 1").stdout, "");
}

#[test]
fn a_trash_that_is_cleared_midway_is_made_again() {
    let scratch = Scratch::new("echo a > a; echo b > b; mkfifo ../cleared ../begun");
    let clear = "read < ../begun; rm -r ../store/trash/*; echo > ../cleared";
    let command = "echo 1 > a; echo > ../begun; read < ../cleared; echo 2 > b";
    scratch.bash(&format!("({clear}) & guard exec --yes '{command}'")).ok();
    scratch.guard(&["rollback", "--yes", "--path", "b"]).ok();
    assert_eq!(scratch.read("b"), "b\n");
}

#[test]
fn a_name_that_is_too_long_is_no_gap() {
    let done = Scratch::new("").exec(&format!("touch {}", "n".repeat(256))).exits(1).says("too long");
    assert!(!done.stderr.contains("not captured"), "{done:?}");
}

#[test]
fn an_edit_that_keeps_size_and_mtime_is_noticed_in_the_last_of_many_files() {
    let scratch = Scratch::new("");
    scratch.exec("for n in {1..300}; do echo same > $n; done").ok();
    scratch.bash("cp -p 300 ../time; echo mine > 300; touch -r ../time 300").ok();
    scratch.guard(&["rollback", "--yes"]).exits(1).says("300");
    assert_eq!(scratch.read("300"), "mine\n");
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_steps_back_changes_no_order() {
    let scratch = Scratch::new("echo original > page");
    scratch.bash("faketime -f +1h guard exec --yes 'rm page' && guard exec --yes 'echo new > page'").ok();
    scratch.guard(&["rollback", "--last", "2", "--yes"]).ok();
    assert_eq!(scratch.read("page"), "original\n");
}
