//! Turns and sessions. A *session* is one conversation with an agent, and a *turn* is all that the agent does for one
//! prompt. One hook process receives the prompt and other processes record the changes, so they share their state
//! through the store: `sessions/` names each session's current turn, and `turns/` holds the prompts.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::files::replace_private;
use super::operations::index;
use super::{Event, Kind, Progress, SessionId, Stamp, Store, TurnId, lines, private_folder, private_log};
use crate::disk::Time;
use crate::error::Result;
use crate::platform::locks;
use crate::text::secrets;

/// The record of one prompt. Operations name their turn by its id, and remain usable if this record is lost.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    pub session: SessionId,
    /// The prompt's text with secrets masked, or `None` if prompts are not kept or the text has expired.
    #[serde(default)]
    pub prompt: Option<String>,
    pub at: Time,
    /// The prompt's position in the store's order of changes, which is the `order` of a [`Stamp`], or 0 if that is
    /// unknown.
    #[serde(default)]
    pub order: u64,
}

impl Turn {
    /// Makes a placeholder for a turn whose record is lost.
    pub fn without_record(id: TurnId, session: SessionId, at: Time) -> Self {
        Self { id, session, prompt: None, at, order: 0 }
    }

    /// Returns a number that sorts turns in the order of their prompts, even if the clock was set back.
    pub fn rank(&self) -> u64 {
        if self.order == 0 { Stamp::of_time(self.at).order } else { self.order }
    }
}

/// The turns and sessions of one store.
#[derive(Clone, Copy)]
pub struct Turns<'a>(pub(super) &'a Store);

impl Turns<'_> {
    /// Starts a turn. Every operation that the session begins from now on belongs to it.
    pub fn begin(self, session: &SessionId, prompt: Option<&str>) -> Result<Turn> {
        let prompt = prompt.map(|prompt| secrets::mask(prompt.as_ref()).to_string_lossy().into_owned());
        let Stamp { order, at } = self.0.stamp();
        let turn = Turn { id: TurnId::random(), session: session.clone(), prompt, at, order };
        self.write(&turn)
            .and_then(|()| replace_private(&self.session_file(session, "turn"), turn.id.as_bytes()))
            .map_err(|error| self.0.unwritable(error))?;
        Ok(turn)
    }

    pub(super) fn write(self, turn: &Turn) -> io::Result<()> {
        replace_private(&self.folder().join(turn.id.as_str()), &lines::encoded(turn))
    }

    /// Returns the ids of all recorded turns, in no particular order.
    pub fn ids(self) -> Vec<TurnId> {
        let names = crate::disk::names_in(&self.folder()).unwrap_or_default().into_iter();
        names
            .filter_map(|name| name.into_string().ok().filter(|id| index::is_id(id.as_bytes())))
            .map(Into::into)
            .collect()
    }

    /// Reads a turn's record. Returns `None` if there is no such turn, or if its record is damaged.
    pub fn get(self, id: &TurnId) -> Option<Turn> {
        if !index::is_id(id.as_bytes()) {
            return None;
        }
        lines::decode(&fs::read(self.folder().join(id.as_str())).ok()?)
    }

    /// Returns the session's newest turn, whether or not the agent has finished it.
    pub fn current(self, session: &SessionId) -> Option<TurnId> {
        let id = fs::read_to_string(self.session_file(session, "turn")).ok()?;
        index::is_id(id.as_bytes()).then(|| id.into())
    }

    /// Returns the session's newest turn, unless the agent has finished it.
    pub fn unfinished(self, session: &SessionId) -> Option<TurnId> {
        let finished = fs::read(self.session_file(session, "finished")).unwrap_or_default();
        self.current(session).filter(|turn| turn.as_bytes() != finished)
    }

    /// Records that the agent has finished its turn. The turn's commands that are still running count as background
    /// jobs, and what they write from now on belongs to no turn. Commands that began at the time `spare_from` or later
    /// stay in the turn.
    pub fn finish(self, session: &SessionId, spare_from: Option<Time>) -> Result<()> {
        let Some(turn) = self.unfinished(session) else { return Ok(()) };
        replace_private(&self.session_file(session, "finished"), turn.as_bytes())
            .map_err(|error| self.0.unwritable(error))?;
        let began = self.get(&turn).map(|turn| turn.at);
        let recent = self.0.listed()?.filter_map(|id| self.0.head_of(&id).ok()?);
        for job in recent
            .take_while(|operation| began.is_some_and(|began| operation.closed.unwrap_or(began) >= began))
        {
            let is_job = job.progress == Progress::Running
                && job.begin.kind == Kind::Exec
                && spare_from.is_none_or(|at| job.begin.at < at);
            if is_job && job.begin.turn.as_ref() == Some(&turn) {
                self.0.ask_recorder(&job.id, &Event::TurnEnded)?;
            }
        }
        Ok(())
    }

    /// Marks the session as running for as long as the returned file is open, so that none of its saved data expires.
    pub fn hold_session(self, session: &SessionId) -> io::Result<File> {
        private_folder(&self.sessions_folder())?;
        let file = private_log(&self.session_file(session, "held"))?;
        locks::shared(&file)?;
        Ok(file)
    }

    pub(super) fn folder(self) -> PathBuf {
        self.0.root.join("turns")
    }

    pub(super) fn sessions_folder(self) -> PathBuf {
        self.0.root.join("sessions")
    }

    /// Returns the file that keeps one fact about a session, such as its current `turn`. The file is named after a hash
    /// of the session's id, since the id can be any text.
    pub fn session_file(self, session: &SessionId, fact: &str) -> PathBuf {
        self.sessions_folder().join(&blake3::hash(session.as_bytes()).to_hex()[..32]).with_extension(fact)
    }
}
