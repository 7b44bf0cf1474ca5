//! Tells the model which of the user's files a call destroyed without naming them, so that the model can tell the
//! user at once.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::session::Session;
use super::undo_notice::{listed, topmost_gone};
use crate::agents::under_guard::AgentState;
use crate::disk::Time;
use crate::disk::change::ChangeKind;
use crate::disk::places::Places;
use crate::disk::value::ValueClassifier;
use crate::error::Result;
use crate::history::delta::{self, Delta};
use crate::preview::Prediction;
use crate::store::{Kind, Operation, Store};
use crate::text::secrets;

/// The size in bytes above which a file is not read to find out how much of its text a call replaced.
const LARGEST_COMPARED: u64 = 1 << 20;

/// Returns the paths that the command is predicted to change. The model knows of those, so it gets no notice if they
/// are lost. After a command such as `git switch`, which loses nothing, the result covers every path.
pub fn foreseen(prediction: &Prediction) -> Vec<PathBuf> {
    let changes = prediction.actions.iter().flat_map(|action| &action.changes);
    let mut paths: Vec<PathBuf> = changes.flat_map(|change| change.paths()).cloned().collect();
    // In these subcommands git refuses to lose uncommitted work, and keeps the files that it replaces.
    const SAFE_IN_GIT: [&str; 7] = ["switch", "merge", "pull", "rebase", "stash", "cherry-pick", "revert"];
    let is_safe_git_command = |words: &[crate::preview::Arg]| match words {
        [git, verb, rest @ ..] if git.text == "git" => {
            let is_forced =
                rest.iter().any(|word| ["-f", "--force", "--", "."].iter().any(|it| word.text == *it));
            !is_forced && (verb.text == "checkout" || SAFE_IN_GIT.iter().any(|safe| verb.text == *safe))
        }
        _ => false,
    };
    let mut unforeseen =
        prediction.actions.iter().filter(|action| !action.understood || !action.unknown.is_empty());
    if prediction.actions.iter().any(|action| is_safe_git_command(&action.argv))
        && unforeseen.all(|action| is_safe_git_command(&action.argv))
    {
        // Every path starts with the empty path, on any drive, so this covers them all.
        paths.push(PathBuf::new());
    }
    paths
}

/// Returns the operations that another guard process, such as `guard -c`, has recorded for `command` in this session
/// since `began`, oldest first.
pub fn operations_of(command: &str, began: Time, session: &Session) -> Result<Vec<Operation>> {
    let logged = secrets::mask(OsStr::new(command.trim()));
    let is_of_command = |operation: &Operation| {
        let begin = &operation.begin;
        begin.kind == Kind::Exec
            && begin.session.as_ref() == Some(&session.id)
            && begin.command.as_encoded_bytes().trim_ascii() == logged.as_encoded_bytes()
    };
    let mut operations: Vec<Operation> = session.store.begun_since(began)?.filter(is_of_command).collect();
    operations.reverse();
    Ok(operations)
}

/// Returns a notice for the model that lists the user's files that `operations` deleted or mostly overwrote. It leaves
/// out the paths in `named` and all below them, and is `None` if no file remains.
pub fn report(
    operations: &[Operation],
    named: &[PathBuf],
    store: &Store,
    places: &Places,
) -> Result<Option<String>> {
    let destroyed_any = operations.iter().any(|it| it.summary.deleted + it.summary.modified > 0);
    let Some(last) = operations.last().filter(|last| destroyed_any || last.closed.is_none()) else {
        return Ok(None);
    };
    let (classifier, state) =
        (ValueClassifier::new(&places.workspace, &places.home), AgentState::new(places));
    let is_unexpected_loss = |delta: &&Delta| {
        let path = delta.path();
        is_user_data(path, places)
            && !named.iter().any(|named| path.starts_with(named))
            && !state.contains(path)
            && classifier.value(path, delta.is_dir()).is_work()
    };
    let (mut deleted, mut overwritten) = (Vec::new(), Vec::new());
    for delta in delta::net(store, operations, &[])?.iter().filter(is_unexpected_loss) {
        match delta.kind() {
            ChangeKind::Delete => deleted.push(topmost_gone(delta.path())),
            ChangeKind::Modify if lost_most(delta, store) => overwritten.push(delta.path().to_owned()),
            _ => {}
        }
    }
    let parts =
        [("deleted", deleted), ("overwrote", overwritten)].into_iter().filter(|(_, paths)| !paths.is_empty());
    let parts: Vec<String> = parts.map(|(verb, paths)| format!("{verb} {}", listed(paths, places))).collect();
    if parts.is_empty() {
        return Ok(None);
    }
    let remedy = match last.gaps.is_empty() {
        true => "brings it back",
        false => "brings back what guard could save",
    };
    Ok(Some(format!(
        "guard: this call destroyed work that its text did not name. It {}. If that was not meant, tell the user \
         now: `guard rollback {}` {remedy}.",
        parts.join(", and "),
        last.id
    )))
}

/// Returns whether a path holds the user's own data. Temp files, programs' hidden folders and the inside of `.git`
/// do not, since programs rewrite those all the time.
fn is_user_data(path: &Path, places: &Places) -> bool {
    if let Ok(inside) = path.strip_prefix(&places.workspace) {
        return !inside.parent().is_some_and(|folders| folders.iter().any(|name| name == ".git"));
    }
    let is_programs = |name: &OsStr| name.as_encoded_bytes().starts_with(b".") || name == "Library";
    path.strip_prefix(&places.home).is_ok_and(|inside| !inside.iter().any(is_programs))
}

/// Returns whether a change has left under half of a file's distinct words. A formatter, or a search and replace,
/// leaves more than that. A large or unreadable file is judged by its size alone.
fn lost_most(delta: &Delta, store: &Store) -> bool {
    let Some((old, new)) = delta.old.as_ref().zip(delta.new.as_ref()) else { return false };
    let has_halved = new.stat.size < old.stat.size / 2;
    if old.stat.size.max(new.stat.size) > LARGEST_COMPARED {
        return has_halved;
    }
    let Some((old, new)) = old.read(store).zip(new.read(store)) else { return has_halved };
    let (old, new) = (words(&old), words(&new));
    old.intersection(&new).count() * 2 < old.len()
}

fn words(text: &[u8]) -> FxHashSet<&[u8]> {
    let is_separator = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
    text.split(is_separator).filter(|word| !word.is_empty()).collect()
}
