//! Finds the session that an event belongs to, and keeps the notes that one hook process leaves for the next.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::event::Event;
use crate::capture::{self, snapshot};
use crate::config::Config;
use crate::disk::Time;
use crate::disk::places::Places;
use crate::error::{OrLog, Result};
use crate::platform::files::{FileExt, private_options};
use crate::platform::locks;
use crate::store::{self, Begin, Kind, Operation, SessionId, Store};
use crate::text::bytes_json::Bytes;

/// The agent session that a hook event belongs to, with the store that records it.
pub struct Session {
    pub store: Store,
    /// The id that the session's operations are recorded under. Under `guard run` it is the id of that whole run, and
    /// not of the conversation.
    pub id: SessionId,
    /// The operation that the agent's own process belongs to, if the agent runs under a guard supervisor, as with
    /// `guard run`.
    pub outer: Option<Operation>,
    /// The agent's own id for the conversation.
    conversation: SessionId,
}

/// The state that one hook process leaves for the next in the same conversation. It is not part of the history: if it
/// is lost, at worst a message is given twice, or not at all.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionNotes {
    /// The last prompt. It is cleared when a tool call or the agent's answer ends.
    #[serde(rename = "heard")]
    pub last_prompt: Option<SeenPrompt>,
    /// The time of the last prompt that went to the model, as opposed to one that guard answered itself.
    #[serde(rename = "prompted")]
    pub prompted_at: Option<Time>,
    /// A message for the model that could not be sent with the prompt, and is sent after the next tool call.
    #[serde(rename = "untold")]
    pub deferred_notice: Option<String>,
    /// A hash of the id and the command of the last call that used up an approval from `guard approve`.
    pub approved: Option<String>,
    /// For each running command, by its call's key: when it began, and the paths that it is predicted to change.
    pub running: BTreeMap<String, (Time, Vec<Bytes>)>,
    /// The keys of the last few calls that ended, since an agent may report one end twice.
    pub ended: VecDeque<String>,
}

/// A prompt that was handled, so that guard recognises it if it arrives again through another hook file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SeenPrompt {
    /// A hash of the prompt's text and id. The text itself is not kept, since it may hold secrets.
    pub digest: String,
    /// The hook file and the event that brought the prompt.
    pub route: String,
    /// guard's answer, if the prompt was meant for guard.
    pub answer: Option<String>,
}

impl Session {
    /// Finds the event's session. Returns `None` if the event names none, or if the agent runs under a supervisor and
    /// this process cannot get write access to the store from it.
    pub fn of(event: &Event, config: &Config) -> Result<Option<Self>> {
        let Some(conversation) = event.session.clone() else { return Ok(None) };
        if capture::borrow_store().or_log("write to the store from a hook").is_none() {
            return Ok(None);
        }
        let store = Store::open(config)?;
        let outer = store.borrow()?;
        let run = outer.as_ref().map(Operation::session_or_id).or_else(snapshot::outer_session);
        let id = run.unwrap_or_else(|| conversation.clone());
        Ok(Some(Self { store, id, outer, conversation }))
    }

    /// Returns whether the session is a whole `guard run`, and not one conversation. The two can differ in extent,
    /// since a run may resume an older conversation.
    pub fn is_a_run(&self) -> bool {
        self.id != self.conversation
    }

    /// Returns whether this agent's prompts start turns. They do not if a command of another agent started this one,
    /// since the outer agent's turn must go on.
    pub fn has_own_turns(&self) -> bool {
        self.outer.as_ref().is_none_or(|outer| outer.begin.kind == Kind::Edits)
    }

    /// Returns the opening record of an operation in this session's current turn. `title` is the text that
    /// `guard log` shows for the operation.
    pub fn begin(&self, kind: Kind, title: &str, places: &Places) -> Begin {
        Begin {
            session: Some(self.id.clone()),
            turn: self.store.turns().current(&self.id),
            ..Begin::new(kind, title, places)
        }
    }

    /// Loads the conversation's notes, runs `change` on them, and saves them. A file lock keeps the conversation's
    /// other hook processes out meanwhile.
    pub fn update_notes<T>(&self, change: impl FnOnce(&mut SessionNotes) -> Result<T>) -> Result<T> {
        let unwritable = |error| self.store.unwritable(error);
        let (file, text) = self.lock().map_err(unwritable)?;
        let before: SessionNotes = serde_json::from_slice(&text).unwrap_or_default();
        let mut notes = before.clone();
        let outcome = change(&mut notes);
        if notes != before {
            let write = || {
                let mut next = serde_json::to_vec(&notes)?;
                // The new text is padded instead of the file being truncated, since ext4 flushes a file that was
                // cut short and written again.
                next.resize(next.len().max(text.len()), b' ');
                file.write_all_at(&next, 0)
            };
            write().or_log("save the session's notes");
        }
        // The file is unlocked explicitly, since a process that was forked meanwhile may hold the descriptor too.
        locks::release(&file).map_err(unwritable)?;
        outcome
    }

    /// Opens and locks the file of the conversation's notes, and returns it with its content.
    fn lock(&self) -> io::Result<(File, Vec<u8>)> {
        let path = self.store.turns().session_file(&self.conversation, "hook");
        path.parent().map_or(Ok(()), store::private_folder)?;
        let mut file = private_options().read(true).write(true).create(true).truncate(false).open(path)?;
        locks::exclusive(&file)?;
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        Ok((file, text))
    }
}
