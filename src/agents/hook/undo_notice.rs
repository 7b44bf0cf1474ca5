//! Tells the model what was undone since its last prompt, so that it does not build on files that are gone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::disk::Time;
use crate::disk::change::ChangeKind;
use crate::disk::places::Places;
use crate::error::Result;
use crate::history::delta::{self, Delta};
use crate::history::lines::LARGEST_COMPARED;
use crate::store::{Kind, Operation, OperationId, Store};
use crate::text::escape::escape;
use crate::text::words::shortened;

/// The most paths that the message lists, since every word uses up the model's context.
const MOST_PATHS: usize = 15;
/// The most prompts that the message quotes.
const MOST_PROMPTS: usize = 3;
/// The most characters that the message quotes from one prompt.
const LONGEST_QUOTE: usize = 80;

/// Returns a notice for the model about what rollbacks and redos have changed in this workspace since `time`, or `None`
/// if they have changed nothing.
pub fn since(time: Time, store: &Store, places: &Places) -> Result<Option<String>> {
    let is_revert_here = |operation: &Operation| {
        let is_here = operation.begin.workspace == places.workspace
            || operation.root.as_ref().is_some_and(|root| root.starts_with(&places.workspace));
        operation.begin.reverts.is_some() && is_here
    };
    let mut operations: Vec<Operation> = store.begun_since(time)?.filter(is_revert_here).collect();
    operations.reverse();
    // Only the net change is reported, so that what was undone and then redone is not mentioned.
    let mut groups: BTreeMap<&str, Vec<PathBuf>> = BTreeMap::new();
    for delta in delta::net(store, &operations, &[])? {
        let group = match delta.kind() {
            _ if delta.path().iter().any(|name| name == ".git") => continue,
            ChangeKind::Metadata => continue,
            ChangeKind::Modify if has_same_content(&delta, store) => continue,
            ChangeKind::Create | ChangeKind::Move => "back",
            ChangeKind::Delete => "gone",
            _ => "changed",
        };
        let path = if group == "gone" { topmost_gone(delta.path()) } else { delta.path().to_owned() };
        groups.entry(group).or_default().push(path);
        if let Some(from) = delta.from() {
            groups.entry("gone").or_default().push(from.to_owned());
        }
    }
    if groups.is_empty() {
        return Ok(None);
    }
    let verb = if operations.iter().all(|it| it.begin.kind == Kind::Redo) { "redone" } else { "undone" };
    let mut text =
        format!("guard: since your last turn, earlier changes were {verb}{}.", prompts(&operations, store));
    for (group, paths) in groups {
        text += &format!("\nNow {group}: {}.", listed(paths, places));
    }
    Ok(Some(text + "\nRead these files again before you rely on them, and do not reverse this unless asked."))
}

/// Returns whether the file has the same content after the change as before it.
fn has_same_content(delta: &Delta, store: &Store) -> bool {
    delta.old.as_ref().zip(delta.new.as_ref()).is_some_and(|(old, new)| {
        let is_comparable = old.stat.size == new.stat.size && old.stat.size <= LARGEST_COMPARED;
        old.has_content_of(new)
            || (is_comparable && old.read(store).is_some_and(|old| Some(old) == new.read(store)))
    })
}

/// Returns a phrase that quotes the prompts whose work `operations` revert, as in ` (those made for "add dayjs")`. It
/// is empty if no prompt is known.
fn prompts(operations: &[Operation], store: &Store) -> String {
    let prompt_of = |origin: &OperationId| {
        let turn = store.find(origin).ok()?.begin.turn?;
        Some(format!("\"{}\"", escape(shortened(&store.turns().get(&turn)?.prompt?, LONGEST_QUOTE))))
    };
    let mut prompts: Vec<String> =
        operations.iter().flat_map(Operation::origins).filter_map(prompt_of).collect();
    let mut named = rustc_hash::FxHashSet::default();
    prompts.retain(|prompt| named.insert(prompt.clone()));
    prompts.truncate(MOST_PROMPTS);
    if prompts.is_empty() { String::new() } else { format!(" (those made for {})", prompts.join(", ")) }
}

/// Returns the outermost folder that was deleted along with `path`, or else `path`.
pub fn topmost_gone(path: &Path) -> PathBuf {
    path.ancestors().take_while(|up| up.symlink_metadata().is_err()).last().unwrap_or(path).to_owned()
}

/// Lists the first few of `paths` in one line. A path is left out if a folder above it is listed.
pub fn listed(mut paths: Vec<PathBuf>, places: &Places) -> String {
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    places.show_some(&paths, MOST_PATHS)
}

/// Joins two optional notices for the model, with a blank line between them.
pub fn join_notices(first: Option<String>, second: Option<String>) -> Option<String> {
    match (first, second) {
        (Some(first), Some(second)) => Some(format!("{first}\n\n{second}")),
        (first, second) => first.or(second),
    }
}
