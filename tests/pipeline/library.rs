//! Checking, running and undoing commands through the public Rust library.

use std::sync::{Arc, Mutex};

use guard::{Approval, Assessment, Backend, Builder, Execution, Guard, Job, Profile, Status, Undo, Verdict};

use crate::common::mac::like_a_mac;
use crate::common::{Scratch, finish};

/// Runs `test` in a new process whose environment points at a scratch home, since the library reads the environment of
/// the process that it is in.
fn in_scratch_home(test: fn()) {
    const MARKER: &str = "IN_SCRATCH_HOME";
    if std::env::var_os(MARKER).is_some() {
        return test();
    }
    let (scratch, thread) = (Scratch::new(""), std::thread::current());
    let mut again = scratch.detached(std::env::current_exe().unwrap());
    finish(again.args(["--exact", thread.name().unwrap()]).env(MARKER, "1"), b"").ok().prints(" 1 passed");
}

fn builder(scratch: &Scratch) -> Builder {
    Guard::builder().workspace(&scratch.workspace).store(&scratch.store).profile(Profile::Auto)
}

fn never_asked(assessment: &Assessment) -> Approval {
    panic!("asked about {:?}", assessment.command())
}

struct Mock(Arc<Mutex<Vec<String>>>);

impl Backend for Mock {
    fn run(&self, job: Job<'_>) -> guard::Result<Execution> {
        self.0.lock().unwrap().push(job.command().display().to_string());
        Ok(Execution::exited(2).stdout("\x1b[1mmocked\x1b[0m"))
    }
}

#[test]
fn with_no_supervisor_and_no_guard_binary_a_command_is_still_recorded() {
    in_scratch_home(|| {
        like_a_mac(|| {
            let scratch = Scratch::new("git init -q .; seq 200000 > data");
            let before = scratch.read("data");
            let guard = builder(&scratch).build().unwrap();
            let report = guard.exec("rm data; echo gone", &mut |_: &Assessment| Approval::Yes).unwrap();
            assert_eq!((report.stdout.as_str(), report.changes.len()), ("gone\n", 1));
            guard.rollback(&report.id.unwrap()).unwrap();
            assert!(scratch.read("data") == before);
        });
    });
}

/// This test is for Linux, since only syscall capture knows which of several running commands made a change.
#[cfg(target_os = "linux")]
#[test]
fn threads_share_a_guard_and_each_undoes_its_own() {
    in_scratch_home(|| {
        let scratch = Scratch::new("for n in 0 1 2 3; do mkdir d$n; echo $n > d$n/file; done");
        let before = scratch.snapshot();
        let guard = builder(&scratch).build().unwrap();
        std::thread::scope(|scope| {
            for number in 0..4 {
                let guard = &guard;
                scope.spawn(move || {
                    let request = guard::Request::new("cat file; rm file").cwd(format!("d{number}"));
                    let report = guard.exec(request, &mut never_asked).unwrap();
                    assert_eq!((report.stdout, report.changes.len()), (format!("{number}\n"), 1));
                    guard.rollback(&report.id.unwrap()).unwrap();
                });
            }
        });
        scratch.snapshot().assert_is(&before);
    });
}

/// A logger that takes a lock for each message, as most loggers do.
#[cfg(target_os = "linux")]
struct LockingLogger(Mutex<()>);

#[cfg(target_os = "linux")]
impl log::Log for LockingLogger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, _: &log::Record<'_>) {
        let _locked = self.0.lock().unwrap();
        std::thread::sleep(std::time::Duration::from_micros(200));
    }

    fn flush(&self) {}
}

/// If guard forked its supervisor from this program, the child could inherit a locked mutex and wait on it for ever.
#[cfg(target_os = "linux")]
#[test]
fn commands_run_while_the_host_starts_threads_and_holds_locks() {
    use std::os::unix::ffi::OsStrExt;

    in_scratch_home(|| {
        static LOGGER: LockingLogger = LockingLogger(Mutex::new(()));
        log::set_logger(&LOGGER).unwrap();
        log::set_max_level(log::LevelFilter::Debug);
        // The test runs in a process group of its own, so this ends a hung supervisor along with it.
        std::thread::spawn(|| {
            std::thread::sleep(std::time::Duration::from_secs(300));
            rustix::process::kill_current_process_group(rustix::process::Signal::KILL)
        });
        let chores: [fn(); 4] = [
            || std::thread::spawn(|| ()).join().unwrap(),
            || drop(std::thread::spawn(|| std::env::var_os("HOME")).join()),
            || {
                log::info!("the host is busy");
                std::thread::sleep(std::time::Duration::from_micros(100));
            },
            || {
                let _locked = std::io::stderr().lock();
                std::thread::sleep(std::time::Duration::from_millis(1));
            },
        ];
        for chore in chores {
            std::thread::spawn(move || {
                loop {
                    chore()
                }
            });
        }
        // The request that the supervisor is sent must also carry a path that is not UTF-8.
        let scratch = Scratch::new("mkdir $'caf\\xe9'");
        let workspace = scratch.workspace.join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
        let guard = builder(&scratch).workspace(&workspace).build().unwrap();
        for round in 0..30 {
            let report = guard.exec(format!("echo {round} > file; env").as_str(), &mut never_asked).unwrap();
            assert!(report.succeeded() && !report.stdout.contains("GUARD_SUBPROCESS"), "{report:?}");
            assert_eq!(report.changes.len(), 1);
            guard.rollback(&report.id.unwrap()).unwrap();
            assert!(!workspace.join("file").exists());
        }
    });
}

#[test]
fn a_back_end_gets_only_cleared_commands_and_no_undo_is_claimed() {
    in_scratch_home(|| {
        let scratch = Scratch::new("touch a");
        let ran = Arc::default();
        let guard = builder(&scratch).backend(Mock(Arc::clone(&ran))).build().unwrap();

        let report = guard.exec("ls", &mut never_asked).unwrap();
        assert_eq!((report.status, report.stdout.as_str(), report.id), (Status::Exited(2), "mocked", None));
        for command in ["rm a", "./unknown"] {
            let assessment = guard.check(command).unwrap();
            assert_eq!(assessment.verdict(), Verdict::Ask);
            assert!(assessment.reasons().iter().all(|reason| !reason.undoable));
        }
        assert_eq!(guard.exec("rm a", &mut |_: &Assessment| Approval::No).unwrap().status, Status::Declined);
        guard.exec("rm a", &mut |_: &Assessment| Approval::Edit("ls a".into())).unwrap();
        assert_eq!(*ran.lock().unwrap(), ["ls", "ls a"]);
    });
}

#[test]
fn a_sandbox_is_never_dropped_for_another_back_end() {
    in_scratch_home(|| {
        let scratch = Scratch::new("");
        let error = builder(&scratch).sandbox("landlock").backend(Mock(Arc::default())).build().unwrap_err();
        assert!(error.to_string().contains("outside it"), "{error}");
    });
}

#[test]
fn a_rollback_that_cannot_bring_the_files_back_is_an_error() {
    in_scratch_home(|| {
        let scratch = Scratch::new("echo 1 > a");
        let guard = builder(&scratch).build().unwrap();
        let id = guard.exec("rm a; touch made", &mut never_asked).unwrap().id.unwrap();
        scratch.guard(&["trash", "empty", "--yes"]).ok();
        let error = guard.rollback(&id).unwrap_err();
        assert!(error.to_string().contains("expired") && !scratch.has("made"), "{error}");
    });
}

#[test]
fn an_undo_reports_what_it_merged_and_skipped() {
    in_scratch_home(|| {
        let scratch = Scratch::new("seq 30 > lines; echo old | tee clash > left");
        let guard = builder(&scratch).session("talk").build().unwrap();
        guard.exec("perl -pi -e 's/^3$/agent/' lines", &mut never_asked).unwrap();
        guard.exec("echo agent | tee clash > left", &mut never_asked).unwrap();
        scratch.bash("echo mine >> lines; echo mine > clash").ok();
        let error = guard.undo(Undo::session("talk").merge()).unwrap_err();
        assert_eq!(error.kind(), guard::ErrorKind::Conflict);

        let undone = guard.undo(Undo::session("talk").merge().skip_conflicts().exclude("left")).unwrap();
        assert_eq!(undone.merged, [scratch.workspace.join("lines")]);
        assert_eq!(undone.skipped, ["clash", "left"].map(|name| scratch.workspace.join(name)));
        scratch.bash("grep -h '[a-z]' lines clash left | xargs").ok().prints("mine mine agent");
    });
}

#[test]
fn an_undo_can_leave_databases() {
    in_scratch_home(|| {
        let scratch = Scratch::new(r"printf 'SQLite format 3\0%496s' old > app.db");
        let guard = builder(&scratch).session("talk").build().unwrap();
        guard.exec("touch a; perl -pi -e s/old/new/ app.db", &mut never_asked).unwrap();
        let undone = guard.undo(Undo::session("talk").keep_databases()).unwrap();
        assert_eq!(undone.skipped, [scratch.workspace.join("app.db")]);
        assert!(!scratch.has("a") && scratch.read("app.db").ends_with("new"));
    });
}
