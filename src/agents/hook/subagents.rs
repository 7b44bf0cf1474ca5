//! Records a subagent's events under the conversation that started the subagent.
//!
//! Most agents give a subagent's events that conversation's id. But Copilot CLI and Grok Build give a subagent a
//! session of its own, and VS Code sends a subagent's task as if the user had typed it. For those agents, one hook
//! process leaves a small note in the store for a later one. If a note is lost, the subagent's work is still recorded,
//! as a turn of its own.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::event::Event;
use super::tool::ToolCall;
use crate::agents::spec::fields::EventKind;
use crate::disk::places::Places;
use crate::error::OrLog;
use crate::store::{self, SessionId};

/// How long a note about a subagent's task is valid. A subagent gets its task at once, so the same text at a later time
/// is a prompt from the user.
const TASK_LIFE: Duration = Duration::from_secs(60);
/// How long a note about a subagent's session is valid.
const SESSION_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Gives a subagent's event the session of the main conversation, and keeps the task that the subagent was given from
/// counting as a user's prompt.
pub fn join_conversation(event: &mut Event) {
    let is_matched_by_task = event.hooks.subagent_tool.is_some();
    let Some(own) = event.session.clone() else { return };
    if !is_matched_by_task && event.parent_session.is_none() {
        return;
    }
    let Some(places) = Places::find(None).or_log("find the store") else { return };
    let notes = Notes { folder: places.store.join("subagents") };
    let main_session_of = |session: &SessionId| notes.read(&Key::Session(session));

    let mut main = event.subagent.as_ref().and_then(|_| main_session_of(&own));
    if main.is_none() {
        let by_parent = event.parent_session.as_ref().map(|it| main_session_of(it).unwrap_or(it.clone()));
        let by_task = || notes.read(&Key::Task(event.prompt.as_ref()?));
        // A prompt with the text of a noted task counts as that task only if it comes from a subagent, or from the
        // conversation that gave the task. The user may type the same text into another conversation.
        main = by_parent.or_else(|| by_task().filter(|main| event.subagent.is_some() || *main == own));
        if let Some(main) = main.as_ref().filter(|main| **main != own) {
            notes.write(&Key::Session(&own), main);
        }
    }
    if main.is_some() && event.kind == Some(EventKind::Prompt) {
        event.kind = None;
    }
    let main = main.unwrap_or(own);
    if let (Some(EventKind::Before), Some(ToolCall { task: Some(task), .. })) = (event.kind, &event.call) {
        notes.write(&Key::Task(task), &main);
    }
    event.session = Some(main);
}

/// The key under which a note is stored. The note's content is always the id of a main conversation.
enum Key<'a> {
    /// The text of a task that the conversation has just handed to a subagent.
    Task(&'a str),
    /// The session of one of the conversation's subagents.
    Session(&'a SessionId),
}

/// A folder with one file for each note.
struct Notes {
    folder: PathBuf,
}

impl Notes {
    fn read(&self, key: &Key<'_>) -> Option<SessionId> {
        let path = self.path(key);
        let life = if matches!(key, Key::Task(_)) { TASK_LIFE } else { SESSION_LIFE };
        let text = fs::read_to_string(&path).ok().filter(|text| !text.is_empty())?;
        (!is_older(&path, life)).then(|| text.as_str().into())
    }

    /// Writes a note, and deletes the notes that have expired.
    fn write(&self, key: &Key<'_>, main: &SessionId) {
        let write = || -> io::Result<()> {
            store::private_folder(&self.folder)?;
            fs::write(self.path(key), main.as_str())?;
            let paths = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
            paths.filter(|path| is_older(path, SESSION_LIFE)).try_for_each(fs::remove_file)
        };
        write().or_log("note which conversation a subagent works for");
    }

    /// Returns the path of a note's file. The file's name is a hash, since a task may hold secrets.
    fn path(&self, key: &Key<'_>) -> PathBuf {
        let text = match key {
            Key::Task(task) => format!("task {}", task.trim()),
            Key::Session(session) => format!("session {session}"),
        };
        self.folder.join(&blake3::hash(text.as_bytes()).to_hex()[..32])
    }
}

fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|info| info.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}
