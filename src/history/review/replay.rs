//! Replays the history of one file up to what is on the disk, to find which of its changes are pending.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::commits::{Commit, Committed};
use super::file::{Entry, PendingFile};
use super::steps::{Actor, FileHistory};
use super::weave::Weave;
use crate::disk::hash::Hash;
use crate::disk::{self, Time, content};
use crate::history::lines::{self, LARGEST_COMPARED};
use crate::store::{Content, Store, Version};

/// A path and version that the file had at some point, and how it got them.
struct State<'a> {
    entry: Entry,
    /// Who brought the file into this state.
    actor: &'a Actor,
    /// When the operation that produced this state began.
    began: Time,
}

/// Goes through the file's states in order, and returns the file with its pending changes, or `None` if it has none.
pub fn replay(
    store: &Store,
    path: &Path,
    history: &FileHistory,
    commits: &FxHashMap<PathBuf, Commit>,
) -> Option<PendingFile> {
    let mut resumed = history.decision.as_ref().filter(|it| it.lines.is_some() || !it.earlier.is_empty());
    if resumed.is_none() && history.steps.is_empty() {
        return None;
    }
    let mut states = states_of(path, history);
    let last_commit = states.iter().filter_map(|state| commits.get_key_value(&state.entry.path));
    let mut commit =
        last_commit.max_by_key(|(_, it)| (it.at, it.content != Committed::Deleted)).map(|(path, it)| {
            // Find the latest state that can have been committed. A change that began after the commit rules out its
            // own state and all later ones. The user's changes have no known time, so they rule out nothing.
            let later = states.iter().position(|state| *state.actor != Actor::User && state.began > it.at);
            (later.unwrap_or(states.len()).saturating_sub(1), path, &it.content)
        });
    // If the commit holds one of the known states, the changes up to that state are accepted.
    if let Some((latest, path, content)) = commit {
        let is_committed = committed_test(store, content);
        let is_committed_state =
            |state: &State<'_>| state.entry.path == *path && is_committed(state.entry.version.as_ref());
        let found = states[..=latest].iter().rposition(is_committed_state);
        if let Some(start) = found.or((*content == Committed::Unknown).then_some(latest)) {
            states.drain(..start);
            (commit, resumed) = (None, resumed.filter(|_| start == 0));
        }
    }
    if resumed.is_none() && states.iter().skip(1).all(|state| *state.actor == Actor::User) {
        return None;
    }

    let texts = read_texts(store, &states);
    let weave = texts.as_ref().map(|texts| Weave::of(&texts[0]));
    let mut file = PendingFile::new(states[0].entry.clone(), weave, history.operations.clone());
    if let Some(decision) = resumed {
        file.resume(decision, store);
    }
    // The file as it was before each rollback, for a redo to return to.
    let mut before_rollbacks = Vec::new();
    for (at, state) in states.iter().enumerate() {
        let author = match state.actor {
            _ if at == 0 => None,
            Actor::User => None,
            Actor::Agent(author) => {
                before_rollbacks.clear();
                Some(*author)
            }
            Actor::Rollback(id) => {
                before_rollbacks.push((id, file.clone()));
                None
            }
            Actor::Redo(rollback, author) => match before_rollbacks.pop_if(|(id, _)| *id == rollback) {
                Some((_, earlier)) => {
                    file = earlier;
                    None
                }
                None => *author,
            },
        };
        file.advance(&state.entry, texts.as_ref().map(|texts| &texts[at][..]), author);
        if let Some((_, _, content)) = commit.filter(|(latest, ..)| *latest == at) {
            file.commit(content);
        }
    }
    file.find_hunks();
    file.is_pending().then_some(file)
}

/// Returns the states that the file has been in, oldest first. The last is what is on the disk now.
fn states_of<'a>(path: &Path, history: &'a FileHistory) -> Vec<State<'a>> {
    let by_user = |entry| State { entry, actor: &Actor::User, began: Time::default() };
    let mut states =
        Vec::from_iter(history.decision.as_ref().map(|decision| by_user(decision.entry.clone())));
    for step in &history.steps {
        let change = &step.change;
        // The version that a step started from is listed too, since the user may have edited the file before the step.
        // It is skipped if the step began before the user's last keep or undo, whose state replaces it.
        let is_after_decision = history.decision.as_ref().is_none_or(|it| it.order < change.order.0);
        if is_after_decision && step.actor != Actor::User {
            states.push(by_user(Entry { path: change.path_before().into(), version: change.before.clone() }));
        }
        let entry = Entry { path: change.path.clone(), version: change.after.clone() };
        states.push(State { entry, actor: &step.actor, began: step.began });
    }
    let stat = disk::lstat(path).ok().flatten().filter(|stat| !stat.is_dir());
    let mut version = stat.map(|stat| Version::unread(path, stat));
    if let Some(live) = version.as_mut().filter(|live| live.stat.is_file()) {
        let last = states.last().and_then(|state| state.entry.version.as_ref());
        let untouched = last.filter(|last| last.stat == live.stat).and_then(Version::hash);
        let read = || Hash::of_file(&content::open(path).ok()?, live.stat.size).ok();
        if let Some(hash) = untouched.or_else(read) {
            live.content = Content::Blob(hash);
        }
    }
    states.push(by_user(Entry { path: path.to_owned(), version }));

    // A version that was only moved has no saved content, but another state of the file may have saved the same
    // content.
    for at in 0..states.len() {
        let Some(unread) = states[at].entry.version.as_ref().filter(|it| it.unsaved().is_some()) else {
            continue;
        };
        let mut versions = states.iter().filter_map(|state| state.entry.version.as_ref());
        let twin = versions.find(|it| it.unsaved().is_none() && it.has_content_of(unread));
        if let Some((content, unread)) =
            twin.map(|it| it.content.clone()).zip(states[at].entry.version.as_mut())
        {
            unread.content = content;
        }
    }
    states
}

/// Returns a function that says whether a version has the `committed` content.
fn committed_test<'a>(store: &'a Store, committed: &'a Committed) -> impl Fn(Option<&Version>) -> bool + 'a {
    let mut hashes = Vec::new();
    if let Committed::Bytes(bytes) = committed {
        // git may check a text file out with other line endings than it stores.
        let with_crlf = bytes.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        hashes.extend([Hash::of_bytes(bytes), Hash::of_bytes(&with_crlf)]);
    }
    move |version| match version {
        None => *committed == Committed::Deleted,
        Some(version) => {
            let hash =
                version.hash().or_else(|| Some(Hash::of_bytes(&version.read(store, LARGEST_COMPARED)?)));
            hash.is_some_and(|hash| hashes.contains(&hash))
        }
    }
}

/// Returns the text of each state, which is empty where there was no file. Returns `None` if any version is binary, too
/// large or not saved. The file is then reviewed as a whole.
fn read_texts(store: &Store, states: &[State<'_>]) -> Option<Vec<Vec<u8>>> {
    let live_path = states.last()?.entry.path.clone();
    let mut texts: Vec<Vec<u8>> = Vec::new();
    for (at, state) in states.iter().enumerate() {
        let hash_of = |state: &State<'_>| state.entry.version.as_ref().and_then(Version::hash);
        let known =
            states[..at].iter().rposition(|it| hash_of(it).is_some() && hash_of(it) == hash_of(state));
        let text = match (&state.entry.version, known) {
            (None, _) => Some(Vec::new()),
            (Some(_), Some(known)) => Some(texts[known].clone()),
            (Some(version), None) if !version.stat.is_file() => None,
            (Some(version), None) if version.stat.size == 0 => Some(Vec::new()),
            (Some(version), None) => version.read_or_find(store, &live_path, LARGEST_COMPARED),
        };
        texts.push(text.filter(|text| !lines::is_binary(text))?);
    }
    Some(texts)
}
