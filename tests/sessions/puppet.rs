//! An agent under `guard run` that does what a test tells it, one step at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::LazyLock;

use crate::common::{Scratch, wait_until};

/// The path of the real Python interpreter, since the `python3` on `PATH` may be a shell script.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    Scratch::new("").bash("python3 -c 'import sys; print(sys.executable)'").ok().stdout.trim().into()
});

pub struct Puppet<'a> {
    scratch: &'a Scratch,
    guard: Child,
    answers: BufReader<ChildStdout>,
}

impl<'a> Puppet<'a> {
    pub fn start(scratch: &'a Scratch) -> Self {
        Self::start_with(scratch, &[], &[])
    }

    pub fn start_with(scratch: &'a Scratch, flags: &[&str], variables: &[(&str, &str)]) -> Self {
        let script = scratch.root.join("puppet.py");
        std::fs::write(&script, include_str!("puppet.py")).unwrap();
        let mut command = scratch.detached("guard");
        command.arg("run").args(flags).args(["--", &PYTHON]).arg(script).envs(variables.iter().copied());
        command.env("GUARD_LOG", scratch.root.join("debug.log"));
        command.stderr(File::create(scratch.root.join("stderr")).unwrap());
        let mut guard = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(guard.stdout.take().unwrap());
        let mut puppet = Self { scratch, guard, answers };
        puppet.does("pass");
        puppet
    }

    /// Has the agent run the Python `code`, and returns `ok` or the error.
    pub fn tries(&mut self, code: &str) -> String {
        writeln!(self.guard.stdin.as_ref().unwrap(), "{}", serde_json::json!(code)).unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        answer.trim().into()
    }

    #[track_caller]
    pub fn does(&mut self, code: &str) -> &mut Self {
        assert_eq!(self.tries(code), "ok", "{code}\n{}", self.stderr());
        self
    }

    /// Has the agent run a shell command, which guard records as an operation of its own.
    #[track_caller]
    pub fn runs(&mut self, command: &str) -> &mut Self {
        self.does(&format!("sh({command:?})"))
    }

    /// Runs the Python `code` in the background job named `job`, which one of the agent's commands started.
    #[track_caller]
    pub fn has_job(&mut self, job: &str, code: &str) -> &mut Self {
        self.does(&in_job(job, code))
    }

    /// Has the agent run `code`, and waits until the supervisor has recorded the new state of the file `name`. guard
    /// can then tell that a later edit of the file is somebody else's.
    #[track_caller]
    pub fn settles(&mut self, name: &str, code: &str) -> &mut Self {
        let log = self.scratch.root.join("debug.log");
        let is_about_it = |line: &&str| line.contains(" observed ") && line.ends_with(&format!("/{name}"));
        let looks = || std::fs::read_to_string(&log).unwrap().lines().filter(is_about_it).count();
        let before = looks();
        self.does(code);
        wait_until("the file is observed", || looks() > before);
        self
    }

    pub fn supervisor(&mut self) -> String {
        self.tries("raise Exception(os.getppid())").trim_matches(|it: char| !it.is_ascii_digit()).into()
    }

    fn stderr(&self) -> String {
        std::fs::read_to_string(self.scratch.root.join("stderr")).unwrap()
    }

    /// Lets the agent exit, and returns what guard printed on stderr.
    #[track_caller]
    pub fn ends(mut self) -> String {
        drop(self.guard.stdin.take());
        assert!(self.guard.wait().unwrap().success(), "{}", self.stderr());
        self.stderr()
    }
}

pub fn in_job(job: &str, code: &str) -> String {
    format!("tell({job:?}, {code:?})")
}
