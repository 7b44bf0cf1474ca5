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

impl Store {
    /// Every operation that the session begins from now on belongs to the new turn.
    pub fn begin_turn(&self, session: &SessionId, prompt: Option<&str>) -> Result<Turn> {
        let prompt = prompt.map(|prompt| secrets::mask(prompt.as_ref()).to_string_lossy().into_owned());
        let Stamp { order, at } = self.stamp();
        let turn = Turn { id: TurnId::random(), session: session.clone(), prompt, at, order };
        self.write_turn(&turn)
            .and_then(|()| replace_private(&self.session_file(session, "turn"), turn.id.as_bytes()))
            .map_err(|error| self.unwritable(error))?;
        Ok(turn)
    }

    pub(super) fn write_turn(&self, turn: &Turn) -> io::Result<()> {
        replace_private(&self.turns().join(turn.id.as_str()), &lines::encoded(turn))
    }

    /// The ids of all turns on record, in no order.
    pub fn turn_ids(&self) -> Vec<TurnId> {
        let names = crate::disk::names_in(&self.turns()).unwrap_or_default().into_iter();
        names
            .filter_map(|name| name.into_string().ok().filter(|id| index::is_id(id.as_bytes())))
            .map(Into::into)
            .collect()
    }

    /// `None` if there is no such turn, or its record is damaged. Its operations do not depend on it.
    pub fn turn(&self, id: &TurnId) -> Option<Turn> {
        if !index::is_id(id.as_bytes()) {
            return None;
        }
        lines::decode(&fs::read(self.turns().join(id.as_str())).ok()?)
    }

    pub fn current_turn(&self, session: &SessionId) -> Option<TurnId> {
        let id = fs::read_to_string(self.session_file(session, "turn")).ok()?;
        index::is_id(id.as_bytes()).then(|| id.into())
    }

    /// The current turn, unless the agent has finished it.
    pub fn unfinished_turn(&self, session: &SessionId) -> Option<TurnId> {
        let finished = fs::read(self.session_file(session, "finished")).unwrap_or_default();
        self.current_turn(session).filter(|turn| turn.as_bytes() != finished)
    }

    /// Notes that the agent has finished its turn. What its background jobs write from now on belongs to no turn.
    /// Commands that began at `spared` or later are not such jobs.
    pub fn finish_turn(&self, session: &SessionId, spared: Option<Time>) -> Result<()> {
        let Some(turn) = self.unfinished_turn(session) else { return Ok(()) };
        replace_private(&self.session_file(session, "finished"), turn.as_bytes())
            .map_err(|error| self.unwritable(error))?;
        let began = self.turn(&turn).map(|turn| turn.at);
        let recent = self.listed()?.filter_map(|id| self.head_of(&id).ok()?);
        for job in recent
            .take_while(|operation| began.is_some_and(|began| operation.closed.unwrap_or(began) >= began))
        {
            let is_job = job.progress == Progress::Running
                && job.begin.kind == Kind::Exec
                && spared.is_none_or(|at| job.begin.at < at);
            if is_job && job.begin.turn.as_ref() == Some(&turn) {
                self.ask_recorder(&job.id, &Event::TurnEnded)?;
            }
        }
        Ok(())
    }

    /// The session counts as running, so that nothing of it expires, for as long as the file is open.
    pub fn hold_session(&self, session: &SessionId) -> io::Result<File> {
        private_folder(&self.sessions())?;
        let file = private_log(&self.session_file(session, "held"))?;
        file.lock_shared()?;
        Ok(file)
    }

    pub(super) fn turns(&self) -> PathBuf {
        self.root.join("turns")
    }

    pub(super) fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    /// Where one fact about a session is kept. A session's id can be any text, so its hash names the file.
    pub fn session_file(&self, session: &SessionId, fact: &str) -> PathBuf {
        self.sessions().join(&blake3::hash(session.as_bytes()).to_hex()[..32]).with_extension(fact)
    }
}
