//! Describes an agent's tool call in the form that snapshot capture takes.

use std::path::{Path, PathBuf};

use super::session::Session;
use super::tool::{FileAccess, ToolCall};
use crate::agents::under_guard::AgentState;
use crate::capture::snapshot;
use crate::disk::places::Places;
use crate::policy::effects::Writes;
use crate::store::{Begin, Kind};

/// Describes a call of a tool that is not a shell. Returns `None` if the call changes none of the user's files.
pub fn of_tool(call: &ToolCall, session: &Session, places: &Places) -> Option<snapshot::Call> {
    let (FileAccess::Edit(paths) | FileAccess::Unknown(paths)) = &call.access else { return None };
    let (state, is_edit) = (AgentState::new(places), matches!(call.access, FileAccess::Edit(_)));
    let named = paths.iter().map(|path| absolute(path, places)).filter(|path| !state.contains(path));
    // A folder among an unknown tool's arguments is left out, since the tool may only search it and it may be huge.
    let named: Vec<PathBuf> = named.filter(|path| is_edit || !path.is_dir()).collect();
    let mut title = call.tool.clone();
    if is_edit {
        title.extend(named.iter().map(|path| format!(" {}", places.show(path))));
    }
    let begin = Begin { is_edit_tool: is_edit, ..session.begin(Kind::Edits, &title, places) };
    let writes = if is_edit { Writes::Listed } else { Writes::Anything };
    Some(snapshot::Call { named, writes, ..snapshot::Call::new(call.key(&session.id), begin) })
        .filter(|call| !call.writes_nothing())
}

/// Makes a path from a tool's arguments absolute. A leading `~` means the home folder, as it does to agents' tools.
pub fn absolute(path: &Path, places: &Places) -> PathBuf {
    places.absolute(&path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| places.home.join(rest)))
}
