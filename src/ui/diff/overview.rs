//! Sums up the changes to many files in a few lines.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use owo_colors::OwoColorize;

use super::LineCounts;
use super::patch::Patch;
use crate::disk::change::Change;
use crate::disk::places::Places;
use crate::disk::value::ValueClassifier;
use crate::history::delta::Delta;
use crate::history::git_folder_of;
use crate::pipeline::describe::{Length, changeset};
use crate::text::layout;
use crate::text::words::{count, grouped};

/// A diff shows at most this many files. Beyond that, the folders with the most changes are only summarised.
const MOST_FILES: usize = 100;
/// The summary of build output or of caches names at most this many folders.
const FOLDERS_NAMED: usize = 3;
/// The length of the longest bar of `+` and `-` in `--stat`.
const WIDEST_BAR: u64 = 30;

/// The changes that a diff summarises instead of showing line by line, so that the changes to the user's own files are
/// easy to find. Each `take_` method moves changes here from the list that will be shown.
#[derive(Default)]
pub struct SummedUp {
    /// The changes to git's own files, by `.git` folder.
    git: BTreeMap<PathBuf, Vec<Delta>>,
    /// The changes to generated files, by build folder or shared cache.
    regenerated: BTreeMap<PathBuf, Vec<Delta>>,
    /// The changes in folders that have too many to show.
    bulk: Vec<Delta>,
}

/// Removes from `deltas` the changes for which `folder_of` returns a folder, and groups them by that folder. `only`
/// holds the paths given with `--path`, and a folder that contains one of them is not removed.
fn take_by_folder(
    deltas: &mut Vec<Delta>,
    only: &[PathBuf],
    folder_of: impl Fn(&Delta) -> Option<PathBuf>,
) -> BTreeMap<PathBuf, Vec<Delta>> {
    let mut taken: BTreeMap<PathBuf, Vec<Delta>> = BTreeMap::new();
    for delta in std::mem::take(deltas) {
        match folder_of(&delta) {
            Some(folder) if !only.iter().any(|wanted| wanted.starts_with(&folder)) => {
                taken.entry(folder).or_default().push(delta);
            }
            _ => deltas.push(delta),
        }
    }
    taken
}

/// Returns, for each of the sorted `paths`, whether its diff is shown. The paths are grouped by their first component
/// below the folder that they all share, such as `src` or `vendor`. The smallest groups are shown, up to [`MOST_FILES`]
/// files in all.
fn choose_shown(paths: &[&Path]) -> Vec<bool> {
    let (Some(first), Some(last)) = (paths.first(), paths.last()) else { return Vec::new() };
    let depth = first.iter().zip(*last).take_while(|(one, other)| one == other).count();
    let groups: Vec<usize> = paths
        .chunk_by(|one, other| one.iter().nth(depth) == other.iter().nth(depth))
        .map(<[_]>::len)
        .collect();
    // Groups of the same size are all shown or all summarised. An arbitrary selection of them could be mistaken for the
    // whole diff.
    let fits = |most: &usize| groups.iter().filter(|size| *size <= most).sum::<usize>() <= MOST_FILES;
    let most = (1..=MOST_FILES).take_while(fits).last().unwrap_or(0);
    groups.iter().flat_map(|size| std::iter::repeat_n(*size <= most, *size)).collect()
}

impl SummedUp {
    /// Takes the changes inside `.git` folders out of `deltas`.
    pub fn take_git(&mut self, deltas: &mut Vec<Delta>, only: &[PathBuf]) {
        self.git = take_by_folder(deltas, only, |delta| git_folder_of(delta.path()).map(Path::to_owned));
    }

    /// Takes the changes to build output and caches out of `deltas`, and sorts the remaining ones so that files in the
    /// workspace come first.
    pub fn take_regenerated(&mut self, deltas: &mut Vec<Delta>, only: &[PathBuf], places: &Places) {
        let classifier = ValueClassifier::new(&places.workspace, &places.home);
        self.regenerated = take_by_folder(deltas, only, |delta| {
            // A source file that was moved into a build folder is still shown, and so is a file that an agent's edit
            // tool wrote.
            let is_from_work =
                delta.from().is_some_and(|from| classifier.value(from, delta.is_dir()).is_work());
            if is_from_work || delta.is_edited {
                return None;
            }
            classifier.value(delta.path(), delta.is_dir()).folder().map(Path::to_owned)
        });
        deltas.sort_by_key(|delta| !delta.path().starts_with(&places.workspace));
    }

    /// Takes the folders with the most changes out of `deltas`, so that a few edits are not lost among thousands of
    /// files.
    pub fn take_bulk(&mut self, deltas: &mut Vec<Delta>) {
        let mut is_shown = choose_shown(&deltas.iter().map(Delta::path).collect::<Vec<_>>()).into_iter();
        self.bulk = deltas.extract_if(.., |_| is_shown.next() == Some(false)).collect();
    }

    pub fn has_bulk(&self) -> bool {
        !self.bulk.is_empty()
    }

    pub fn deltas(&self) -> impl Iterator<Item = &Delta> {
        self.git.values().chain(self.regenerated.values()).flatten().chain(&self.bulk)
    }

    /// Returns one line for all the build output, however many folders it has, and one for the shared caches.
    pub fn regenerated_lines(&self, places: &Places) -> Vec<String> {
        let (built, cached): (Vec<_>, Vec<_>) =
            self.regenerated.iter().partition(|(folder, _)| folder.starts_with(&places.workspace));
        let mut lines = Vec::new();
        for (mut folders, what) in [(built, "build output"), (cached, "shared caches")] {
            folders.sort_by_key(|(_, deltas)| Reverse(deltas.len()));
            let changes = count(folders.iter().map(|(_, deltas)| deltas.len() as u64).sum(), "change");
            let named: Vec<String> =
                folders.iter().take(FOLDERS_NAMED).map(|(it, _)| places.show(it) + "/").collect();
            match folders.len() - named.len() {
                _ if folders.is_empty() => {}
                0 => lines.push(format!("{}: {changes} to {what}", named.join(", "))),
                more => lines.push(format!("{} and {more} more: {changes} to {what}", named.join(", "))),
            }
        }
        lines
    }

    pub fn render(&self, places: &Places) -> String {
        let git_line = |(git, deltas): (&PathBuf, &Vec<Delta>)| {
            format!("{}/: {} to git's own files", places.show(git), count(deltas.len() as u64, "change"))
        };
        let lines = self.regenerated_lines(places).into_iter().chain(self.git.iter().map(git_line));
        let mut text: String = lines.map(|line| format!("{}\n", line.dimmed())).collect();
        if !self.bulk.is_empty() {
            let changes: Vec<Change> = self.bulk.iter().map(Delta::to_change).collect();
            let title = format!("{}, too many to show:", count(changes.len() as u64, "change"));
            text += &format!("{}\n{}", title.bold(), changeset::render(&changes, places, Length::Short));
        }
        text
    }
}

/// Renders a summary in the style of `git diff --stat`.
pub fn stat(patches: &[(&Delta, Patch)], places: &Places) -> String {
    let lines = || patches.iter().filter_map(|(_, patch)| patch.lines);
    let most = lines().map(|lines| lines.added + lines.removed).max().unwrap_or(0);
    let bar =
        |sign: &str, lines: u64| sign.repeat((lines * WIDEST_BAR).div_ceil(most.max(WIDEST_BAR)) as usize);
    let row = |(delta, patch): &(&Delta, Patch)| {
        let from = delta.from().map(|from| format!("{} => ", places.show(from))).unwrap_or_default();
        let amount = match (patch.lines, &patch.note) {
            (Some(LineCounts { added: 0, removed: 0 }), _) => format!("{:>1$}", 0, grouped(most).len()),
            (Some(LineCounts { added, removed }), _) => {
                let (total, width) = (grouped(added + removed), grouped(most).len());
                format!("{total:>width$} {}{}", bar("+", added).green(), bar("-", removed).red())
            }
            (None, note) => note.clone().unwrap_or_else(|| "folder".into()),
        };
        vec![format!(" {from}{}", places.show(delta.path())), format!("| {amount}")]
    };
    let mut text = layout::table(&patches.iter().map(row).collect::<Vec<_>>());
    if !patches.is_empty() {
        let added = lines().map(|lines| lines.added).sum();
        let removed = lines().map(|lines| lines.removed).sum();
        let [files, added, removed] =
            [(patches.len() as u64, "file"), (added, "insertion"), (removed, "deletion")]
                .map(|(n, it)| count(n, it));
        text += &format!(" {files} changed, {added}(+), {removed}(-)\n");
    }
    text
}
