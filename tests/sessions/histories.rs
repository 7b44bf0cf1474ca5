//! Random sessions of an agent, two jobs and a user. A rollback restores exactly, or says what it did not.
//! `GUARD_SEEDS=100..2000` runs more of them.

use std::process::{Child, Stdio};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::common::tree::{self, Tree};
use crate::common::{Scratch, seeds, wait_until};
use crate::puppet::{Puppet, in_job};

/// Makes the starting files. With the thresholds lowered by [`SCALE`], their sizes exercise each way in which guard
/// saves a file.
const START: &str = "mkdir -p work/d both user; cd work; echo a > a; seq 99 > b; seq 999 > c; seq 9999 > d/a
    seq 99999 > d/b; echo start > ../both/page; find .. -exec touch -d '2020-02-02 02:02:02.5' {} +";
const SCALE: (&str, &str) = ("GUARD_TEST_SCALE", "1024");

fn path(random: &mut Rng) -> &'static str {
    ["work/a", "work/b", "work/c", "work/d/a", "work/d/b", "work/d", "work/e"][random.usize(..7)]
}

/// Returns Python code for one random action of the agent. Many such actions fail, for example on a file that is gone.
fn step(random: &mut Rng) -> String {
    let (one, other, text, hand) = (path(random), path(random), random.u32(..), random.usize(..2));
    let code = match random.usize(..16) {
        0 => format!("write('{one}', '{text}')"),
        1 => format!("write('{one}', '{text}', 'a')"),
        2 => format!("save('{one}', '{text}')"),
        3 => format!("os.remove('{one}')"),
        4 => format!("os.rename('{one}', '{other}')"),
        5 | 6 => format!("file{hand} = open('{one}', '{}b', 0)", ["r+", "a", "w"][random.usize(..3)]),
        7 | 8 => format!("file{hand}.write(b'{text}')"),
        9 => format!("poke(memory, b'{text}')"),
        10 => format!("file{hand}.close()"),
        11 => format!("memory = mapped('{one}')"),
        12 => format!("os.chmod('{one}', 0o{})", [700, 755][hand]),
        13 => return format!("sh('rm -rf {one}')"),
        14 => return format!("sh('cp -a {one} {other}')"),
        _ => return format!("sh('echo {text} >> {one}')"),
    };
    match random.usize(..3) {
        0 => code,
        job => in_job(&format!("job{job}"), &code),
    }
}

fn work(scratch: &Scratch) -> Tree {
    tree::snapshot(&scratch.workspace.join("work"))
}

/// Has the user edit a file between two writes to it by one of the agent's jobs. That makes guard close the job's
/// operation while the job still has files open.
fn edit_as_user(scratch: &Scratch, agent: &mut Puppet<'_>, random: &mut Rng) {
    let text = random.u32(..);
    let write = |when: &str| format!("write('both/page', '{when} {text}')");
    let job = format!("job{}", random.usize(1..3));
    agent.settles("page", &in_job(&job, &write("before")));
    scratch.bash(&format!("echo {text} >> both/page; echo {text} >> user/notes")).ok();
    agent.has_job(&job, &write("after"));
}

#[test]
#[ignore = "needs python3"]
fn a_session_with_jobs_held_files_and_a_user_rolls_back_exactly() {
    for seed in seeds() {
        let (mut random, scratch) = (Rng::with_seed(seed), Scratch::new(START));
        let before = work(&scratch);
        let mut agent = Puppet::start_with(&scratch, &[], &[SCALE][..seed as usize % 2]);
        for _ in 0..50 {
            if random.usize(..20) == 0 {
                edit_as_user(&scratch, &mut agent, &mut random);
                continue;
            }
            let step = step(&mut random);
            eprintln!("seed {seed}: {step}: {}", agent.tries(&step));
        }
        agent.ends();
        let (after, notes) = (scratch.snapshot(), tree::snapshot(&scratch.workspace.join("user")));
        if scratch.has("user/notes") {
            scratch.roll_back_session(&[]).exits(1).says("both/page");
            scratch.snapshot().assert_is(&after);
        }
        scratch.roll_back_session(&["--path", "work"]).ok();
        work(&scratch).assert_is(&before);
        scratch.guard(&["redo", "--yes"]).ok();
        scratch.snapshot().assert_is(&after);
        scratch.roll_back_session(&["--force"]).ok();
        work(&scratch).assert_is(&before);
        assert_eq!(scratch.read("both/page"), "start\n");
        tree::snapshot(&scratch.workspace.join("user")).assert_is(&notes);
        scratch.guard(&["verify"]).ok();
    }
}

/// Errors to inject, each with the system calls that it applies to. They cover every call with which the supervisor
/// inspects a file, saves it or logs a change.
const FAILURES: [(&str, &str); 3] = [
    ("EMFILE", "openat,openat2"),
    ("ENOSPC", "pwrite64,?mkdir,mkdirat,linkat,renameat2,ftruncate,?symlink,symlinkat"),
    ("EIO", "statx,pread64,pwrite64,getdents64,?readlink,readlinkat,openat,linkat"),
];

/// Attaches strace to the supervisor, to make some of its system calls fail at a random interval.
fn sabotage(scratch: &Scratch, supervisor: &str, random: &mut Rng) -> Child {
    let (error, calls) = FAILURES[random.usize(..FAILURES.len())];
    let injection = format!("inject={calls}:error={error}:when={}+{}", random.u32(1..9), random.u32(5..90));
    eprintln!("{injection}");
    let mut strace = scratch.command("strace");
    strace.args(["-f", "-o", "../strace.log", "-e", &format!("trace={calls}"), "-e", &injection]);
    let strace = strace.args(["-p", supervisor]).stderr(Stdio::null()).spawn().unwrap();
    let status = || std::fs::read_to_string(format!("/proc/{supervisor}/status")).unwrap();
    wait_until("strace is attached", || !status().contains("TracerPid:\t0\n"));
    strace
}

/// Rolls the session back, and checks that the tree is as it was before. If guard says that its record is incomplete,
/// extra files may remain, but no old path may be missing.
fn rolls_back_or_says_so(scratch: &Scratch, before: &Tree) {
    let done = scratch.roll_back_session(&["--force", "--json"]);
    eprintln!("{}", done.stderr);
    if done.json()["complete"] == true || !done.stderr.contains("is incomplete") {
        work(scratch).assert_is(before);
    } else {
        let (now, old_paths) = (work(scratch), before.paths());
        assert!(old_paths.iter().all(|path| now.paths().contains(path)), "a file is lost");
    }
}

/// Has two jobs write to one file in turn, until guard stops starting a new operation at each change of writer. From
/// then on, the jobs' operations overlap.
fn use_up_making_way(agent: &mut Puppet<'_>) {
    for job in ["job1", "job2"].into_iter().cycle().take(70) {
        agent.has_job(job, "save('both/page', 'mine')");
    }
}

fn take_steps(agent: &mut Puppet<'_>, seed: u64, random: &mut Rng) {
    for _ in 0..40 {
        let step = step(random);
        eprintln!("seed {seed}: {step}: {}", agent.tries(&step));
    }
}

#[test]
#[ignore = "needs root, python3 and strace"]
fn a_session_whose_supervisor_meets_errors_rolls_back_or_says_what_did_not() {
    for seed in seeds() {
        let (mut random, scratch) = (Rng::with_seed(seed), Scratch::new(START));
        let before = work(&scratch);
        let mut agent = Puppet::start_with(&scratch, &[], &[SCALE]);
        let mut strace = sabotage(&scratch, &agent.supervisor(), &mut random);
        take_steps(&mut agent, seed, &mut random);
        kill_process(Pid::from_child(&strace), Signal::TERM).unwrap();
        strace.wait().unwrap();
        assert!(scratch.read("../strace.log").contains("(INJECTED)"));
        // This last command makes sure that there is something to roll back, however many changes guard refused.
        agent.runs("echo last > both/page");
        agent.ends();
        rolls_back_or_says_so(&scratch, &before);
    }
}

#[test]
#[ignore = "needs python3"]
fn jobs_that_no_longer_make_way_for_each_others_writes_roll_back_exactly() {
    for seed in seeds() {
        let (mut random, scratch) = (Rng::with_seed(seed), Scratch::new(START));
        let before = work(&scratch);
        let mut agent = Puppet::start_with(&scratch, &[], &[SCALE]);
        use_up_making_way(&mut agent);
        take_steps(&mut agent, seed, &mut random);
        agent.ends();
        assert_eq!(scratch.roll_back_session(&["--force", "--json"]).ok().json()["complete"], true);
        work(&scratch).assert_is(&before);
    }
}

#[test]
#[ignore = "needs python3"]
fn an_append_keeps_its_start_when_an_overlapping_job_overwrites_it() {
    let scratch = Scratch::new(START);
    let before = work(&scratch);
    let mut agent = Puppet::start_with(&scratch, &[], &[SCALE]);
    use_up_making_way(&mut agent);
    agent.has_job("job1", "log = open('work/b', 'ab', 0); log.write(b'more')");
    agent.has_job("job2", "file = open('work/b', 'r+b', 0); file.write(b'over')");
    agent.has_job("job1", "write('work/b', 'new')");
    agent.ends();
    assert_eq!(scratch.roll_back_session(&["--force", "--json"]).ok().json()["complete"], true);
    work(&scratch).assert_is(&before);
}

/// The agent's operation, or a job's, stays open while another operation changes a path that it later moves a file to.
#[test]
#[ignore = "needs python3"]
fn a_move_is_ordered_after_what_others_did_to_its_paths() {
    let histories: [&[String]; 4] = [
        &[
            "file = open('work/d/b', 'wb', 0)".into(),
            in_job("job", "os.remove('work/b')"),
            "os.rename('work/d', 'work/b')".into(),
        ],
        &[
            "os.rename('work/d/a', 'work/d/b')".into(),
            in_job("job", "os.remove('work/c')"),
            "os.rename('work/d', 'work/c')".into(),
        ],
        &[
            in_job("job", "write('work/b', 'more', 'a')"),
            "os.rename('work/c', 'work/d/a')".into(),
            in_job("job", "file = open('work/a', 'wb', 0)"),
            "os.rename('work/a', 'work/b')".into(),
        ],
        &[
            in_job("job", "file = open('work/d/b', 'r+b', 0); os.rename('work/d/b', 'work/c')"),
            "os.rename('work/b', 'work/c')".into(),
        ],
    ];
    for history in histories {
        eprintln!("{history:?}");
        let scratch = Scratch::new(START);
        let before = work(&scratch);
        let mut agent = Puppet::start(&scratch);
        agent.has_job("job", "pass");
        history.iter().for_each(|step| _ = agent.does(step));
        agent.ends();
        assert_eq!(scratch.roll_back_session(&["--json"]).ok().json()["complete"], true);
        work(&scratch).assert_is(&before);
    }
}
