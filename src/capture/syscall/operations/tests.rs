//! Tests the operations with a fake clock and fake processes.

use std::fs;

use super::*;
use crate::config::Config;
use crate::disk::places::Places;
use crate::policy::Tripwires;
use crate::store::{Begin, Event, Kind, RecordError, Touch, append_event};

struct FakeView {
    now: Instant,
    holders: Vec<Holder>,
    oldest_call: Option<Instant>,
    process_scans: usize,
    is_short_of_descriptors: bool,
}

impl ProcessView for FakeView {
    fn now(&self) -> Instant {
        self.now
    }

    fn tags(&mut self) -> io::Result<FxHashSet<u64>> {
        Ok(self.holders()?.iter().map(|holder| holder.tag).collect())
    }

    fn holders(&mut self) -> io::Result<Vec<Holder>> {
        self.process_scans += 1;
        if self.is_short_of_descriptors {
            return Err(io::Error::from_raw_os_error(libc::EMFILE));
        }
        Ok(self.holders.clone())
    }

    fn watch(&mut self, _path: &Path) -> bool {
        true
    }

    fn oldest_call(&mut self, _tag: Option<u64>) -> Option<Instant> {
        self.oldest_call
    }

    fn await_calls(&mut self, _tag: Option<u64>) {}

    fn workspace(&self) -> Option<PathBuf> {
        None
    }
}

struct Fixture {
    _folder: tempfile::TempDir,
    config: Config,
    operations: Operations<FakeView>,
}

const AGENT: u64 = 0;

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [workspace, home, store, config_dir] =
            ["ws", "home", "store", "config"].map(|name| root.join(name));
        fs::create_dir(&workspace).unwrap();
        let config = Config::defaults(Places { cwd: workspace.clone(), workspace, home, store, config_dir });
        for name in ["data", "log", "notes"] {
            fs::write(config.places.workspace.join(name), "old").unwrap();
        }
        let mut first =
            RunningCommand::new(Begin::new(Kind::Edits, "agent", &config.places), Tripwires::new(&config));
        first.is_logged_anyway = false;
        let view = FakeView {
            now: Instant::now(),
            holders: Vec::new(),
            oldest_call: None,
            process_scans: 0,
            is_short_of_descriptors: false,
        };
        Self {
            operations: Operations::new(Store::open(&config).unwrap(), view, first),
            config,
            _folder: folder,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.config.places.workspace.join(name)
    }

    /// Does what the supervisor does before it lets an `open` for writing through.
    fn open(&mut self, index: usize, name: &str) -> Result<(), RecordError> {
        let path = self.path(name);
        let recorder = self.operations.for_change(index)?;
        let change_target = recorder.log.look_up(&path)?;
        match change_target.found {
            Some(_) => recorder.saver().save_content(&change_target)?,
            None => recorder.log.touch(&change_target, Touch::Fill),
        }
        Ok(recorder.flush()?)
    }

    /// Does the same as `open`, but first closes any other operation that has worked on the file, as the supervisor
    /// does.
    fn change(&mut self, index: usize, name: &str, involvement: Involvement) -> Result<(), RecordError> {
        let stat = |name| Stat::from(self.path(name).metadata().unwrap());
        let (folder, path, found) = (stat(""), self.path(name), stat(name));
        self.operations.close_conflicting(index, involvement, folder, &path, Some(found))?;
        self.open(index, name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Adds a fake process with this tag that has the file open for writing.
    fn hold(&mut self, tag: u64, name: &str) {
        let path = self.path(name);
        let file = HeldFile { stat: path.metadata().unwrap().into(), path: Some(path) };
        self.operations.view.holders.push(Holder { tag, files: Some(vec![file]) });
    }

    fn command(&mut self, tag: u64) -> usize {
        let mut command = RunningCommand::new(
            Begin::new(Kind::Exec, "command", &self.config.places),
            Tripwires::new(&self.config),
        );
        command.tag = Some(tag);
        self.operations.add(command)
    }

    /// Advances the fake clock, and runs the timers.
    fn pass(&mut self, milliseconds: u64) {
        for _ in 0..milliseconds / 5 {
            self.operations.view.now += Duration::from_millis(5);
            self.operations.do_due_work();
        }
    }

    /// Closes all operations, and returns each saved version of the file, oldest first.
    fn saved(&mut self, name: &str) -> Vec<String> {
        (0..self.operations.all().len())
            .for_each(|index| _ = self.operations.close_without_handover(index).unwrap());
        let store = &self.operations.store;
        let changes = store
            .history()
            .unwrap()
            .flat_map(|operation| store.journal(&operation.unwrap()).unwrap().changes);
        let saved = changes
            .filter(|change| change.path == self.path(name))
            .filter_map(|it| it.destroyed()?.read(store, 99));
        let mut versions: Vec<String> = saved.map(|bytes| String::from_utf8(bytes).unwrap()).collect();
        versions.reverse();
        versions
    }
}

#[test]
fn a_held_file_stays_covered_when_a_command_begins() {
    let mut fixture = Fixture::new();
    fixture.open(FIRST, "data").unwrap();
    fixture.hold(AGENT, "data");
    fixture.command(1);
    fixture.write("data", "destroyed");
    assert_eq!(fixture.saved("data"), ["old"]);
}

#[test]
fn a_held_file_stays_covered_when_a_rollback_closes_its_operation() {
    let mut fixture = Fixture::new();
    fixture.open(FIRST, "data").unwrap();
    fixture.hold(AGENT, "data");
    fixture.write("data", "first");
    append_event(&fixture.operations.store, &fixture.operations[FIRST].id, &Event::CloseRequested).unwrap();
    fixture.pass(300);
    fixture.write("data", "second");
    assert_eq!(fixture.saved("data"), ["old", "first"]);
}

#[test]
fn a_descriptor_that_a_command_inherits_is_covered_by_it() {
    let mut fixture = Fixture::new();
    fixture.open(FIRST, "log").unwrap();
    fixture.hold(1, "log");
    fixture.command(1);
    assert!(!fixture.operations[FIRST].is_open());
    fixture.write("log", "destroyed");
    assert_eq!(fixture.saved("log"), ["old"]);
}

#[test]
fn an_operation_stays_open_if_nobody_can_tell_what_is_held() {
    let mut fixture = Fixture::new();
    fixture.open(FIRST, "data").unwrap();
    fixture.operations.view.is_short_of_descriptors = true;
    fixture.command(1);
    fixture.pass(3000);
    fixture.write("data", "destroyed");
    assert_eq!(fixture.saved("data"), ["old"]);
}

#[test]
fn a_change_fails_if_the_operation_in_its_way_cannot_close() {
    let mut fixture = Fixture::new();
    let (job, command) = (fixture.command(1), fixture.command(2));
    fixture.open(job, "data").unwrap();
    fixture.operations.view.is_short_of_descriptors = true;
    assert!(fixture.change(command, "data", Involvement::Writes).is_err());
    fixture.operations.view.is_short_of_descriptors = false;
    fixture.change(command, "data", Involvement::Writes).unwrap();
    assert!(!fixture.operations[job].is_open());
}

#[test]
fn jobs_that_take_turns_come_to_overlap_which_is_a_gap_unless_they_only_write() {
    for (involvement, most, has_gap) in
        [(Involvement::Writes, MOST_CLOSES_FOR_WRITES, false), (Involvement::More, MOST_CLOSES, true)]
    {
        let mut fixture = Fixture::new();
        let jobs = [fixture.command(1), fixture.command(2)];
        for job in jobs.into_iter().cycle().take(most as usize + 10) {
            fixture.change(job, "log", involvement).unwrap();
        }
        let history: Vec<_> = fixture.operations.store.history().unwrap().flatten().collect();
        assert_eq!(history.len(), most as usize + 1);
        assert_eq!(history.iter().any(|operation| !operation.gaps.is_empty()), has_gap);
    }
}

#[test]
fn one_that_must_close_all_the_same_has_a_gap() {
    let mut fixture = Fixture::new();
    fixture.open(FIRST, "data").unwrap();
    fixture.operations.view.is_short_of_descriptors = true;
    fixture.operations.close(FIRST).unwrap();
    let gaps = fixture.operations.store.find(&fixture.operations[FIRST].id).unwrap().gaps;
    assert!(gaps[0].contains("Too many open files"), "{gaps:?}");
}

#[test]
fn a_busy_path_hides_no_edit_of_a_quiet_one() {
    let mut fixture = Fixture::new();
    fixture.open(FIRST, "notes").unwrap();
    fixture.write("notes", "the agent's");
    for _ in 0..10 {
        fixture.open(FIRST, "log").unwrap();
        fixture.pass(10);
    }
    fixture.write("notes", "the user's own");
    assert!(matches!(fixture.open(FIRST, "notes"), Err(RecordError::ChangedByOthers(_))));
    fixture.write("log", "not seen yet");
    assert!(fixture.open(FIRST, "log").is_ok());
}

#[test]
fn nothing_is_observed_while_its_call_may_be_under_way() {
    let mut fixture = Fixture::new();
    fixture.operations.view.oldest_call = Some(fixture.operations.view.now);
    fixture.open(FIRST, "notes").unwrap();
    fixture.pass(500);
    fixture.write("notes", "late");
    assert!(fixture.open(FIRST, "notes").is_ok());
}

#[test]
fn idle_jobs_are_not_polled_and_a_closed_file_is_observed() {
    let mut fixture = Fixture::new();
    let job = fixture.command(1);
    fixture.open(job, "log").unwrap();
    fixture.hold(1, "log");
    fixture.operations[job].end(None);
    fixture.pass(200);
    let process_scans = fixture.operations.view.process_scans;
    fixture.pass(10_000);
    assert_eq!(fixture.operations.view.process_scans, process_scans);
    assert!(fixture.operations[job].has_unobserved() && !fixture.operations.retire());

    fixture.operations.view.holders.clear();
    fixture.operations.note_release();
    fixture.pass(50);
    assert!(!fixture.operations[job].has_unobserved() && fixture.operations.retire());
}

#[test]
fn edits_after_a_pause_are_a_new_operation() {
    let mut fixture = Fixture::new();
    for text in ["first", "second"] {
        fixture.open(FIRST, "notes").unwrap();
        fixture.write("notes", text);
        fixture.pass(2500);
    }
    assert_eq!(fixture.saved("notes"), ["old", "first"]);
}
