//! Turns and sessions. A hook hears the prompt and other processes record the changes, so the store is
//! where they meet: `sessions/` names each session's current turn, and `turns/` holds the prompts.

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

/// All that an agent did for one prompt. Its operations name it, and do not depend on this record.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    pub session: SessionId,
    /// With secrets masked. `None` if prompts are not kept.
    #[serde(default)]
    pub prompt: Option<String>,
    pub at: Time,
    /// The prompt's place in the store's sequence.
    #[serde(default)]
    pub order: u64,
}

impl Turn {
    /// Stands in for a turn whose record is lost.
    pub fn without_record(id: TurnId, session: SessionId, at: Time) -> Self {
        Self { id, session, prompt: None, at, order: 0 }
    }

    /// Tells which of two prompts was given later, whatever the clock did.
    pub fn rank(&self) -> u64 {
        if self.order == 0 { Stamp::of_time(self.at).order } else { self.order }
    }
}

/// The turns and sessions of one store.
#[derive(Clone, Copy)]
pub struct Turns<'a>(pub(super) &'a Store);

impl Turns<'_> {
    /// Every operation that the session begins from now on belongs to the new turn.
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

    /// The ids of all turns on record, in no order.
    pub fn ids(self) -> Vec<TurnId> {
        let names = crate::disk::names_in(&self.folder()).unwrap_or_default().into_iter();
        names
            .filter_map(|name| name.into_string().ok().filter(|id| index::is_id(id.as_bytes())))
            .map(Into::into)
            .collect()
    }

    /// `None` if there is no such turn, or its record is damaged. Its operations do not depend on it.
    pub fn get(self, id: &TurnId) -> Option<Turn> {
        if !index::is_id(id.as_bytes()) {
            return None;
        }
        lines::decode(&fs::read(self.folder().join(id.as_str())).ok()?)
    }

    pub fn current(self, session: &SessionId) -> Option<TurnId> {
        let id = fs::read_to_string(self.session_file(session, "turn")).ok()?;
        index::is_id(id.as_bytes()).then(|| id.into())
    }

    /// The current turn, unless the agent has finished it.
    pub fn unfinished(self, session: &SessionId) -> Option<TurnId> {
        let finished = fs::read(self.session_file(session, "finished")).unwrap_or_default();
        self.current(session).filter(|turn| turn.as_bytes() != finished)
    }

    /// Notes that the agent has finished its turn. What its background jobs write from now on belongs to no turn.
    /// Commands that began at `spared` or later are not such jobs.
    pub fn finish(self, session: &SessionId, spared: Option<Time>) -> Result<()> {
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
                && spared.is_none_or(|at| job.begin.at < at);
            if is_job && job.begin.turn.as_ref() == Some(&turn) {
                self.0.ask_recorder(&job.id, &Event::TurnEnded)?;
            }
        }
        Ok(())
    }

    /// The session counts as running, so that nothing of it expires, for as long as the file is open.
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

    /// Where one fact about a session is kept. A session's id can be any text, so its hash names the file.
    pub fn session_file(self, session: &SessionId, fact: &str) -> PathBuf {
        self.sessions_folder().join(&blake3::hash(session.as_bytes()).to_hex()[..32]).with_extension(fact)
    }
}
