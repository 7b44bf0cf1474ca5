//! Runs git to find out which objects a repository has, and to list commits for messages.

use std::path::{Path, PathBuf};
use std::process::Output;
use std::{env, fs, io};

use crate::disk::git;
use crate::error::OrLog;
use crate::platform::files::make_alias;
use crate::store::{Store, Version};
use crate::text::escape::escape;
use crate::text::words::shortened;

const MOST_COMMITS: usize = 10;
const LONGEST_SUBJECT: usize = 60;

/// Runs read-only git commands on one git folder.
pub struct Git {
    folder: PathBuf,
}

impl Git {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    /// Returns whether the repository has the objects `ids` and all that they refer to. `returning` lists the saved
    /// files that the undo restores, by their paths under `objects`, and those count as present. Returns `None` if git
    /// is not installed, or cannot read the repository.
    pub fn has_all(&self, ids: &[String], returning: &[(PathBuf, Version)], store: &Store) -> Option<bool> {
        let has_them_now = self.has_all_with(ids, &[])?;
        if has_them_now || returning.is_empty() {
            return Some(has_them_now);
        }
        let scratch = tempfile::tempdir().or_log("make a folder for git")?;
        let stores = link_as_stores(returning, scratch.path(), store).or_log("show saved objects to git")?;
        self.has_all_with(ids, &stores)
    }

    /// Returns whether the objects `ids`, and all that they refer to, are in the repository or in the alternate object
    /// `stores`.
    fn has_all_with(&self, ids: &[String], stores: &[PathBuf]) -> Option<bool> {
        let input = ids.join("\n") + "\n";
        let listed = self.run(&["cat-file", "--batch-check"], &input, stores)?;
        if !listed.status.success() {
            return None;
        }
        if String::from_utf8_lossy(&listed.stdout).lines().any(|line| line.ends_with(" missing")) {
            return Some(false);
        }
        // Everything that a ref leads to is present, so the walk needs to cover only commits that no ref reaches.
        let walk = "rev-list --objects --quiet --missing=allow-promisor --ignore-missing --stdin --not --all";
        Some(self.run(&walk.split(' ').collect::<Vec<_>>(), &input, stores)?.status.success())
    }

    /// Lists the commits that are reachable from `tip` but not from `base`, by hash and subject. If there are none, it
    /// names `tip` alone.
    pub fn name_commits(&self, tip: &str, base: Option<&str>) -> String {
        let list = |range: &[&str]| {
            let words =
                [&["rev-list", "--max-count=1000", "--ignore-missing", "--format=%x00%h %s"], range].concat();
            let output = self.run(&words, "", &[]).map(|output| output.stdout).unwrap_or_default();
            let name = |line: &str| {
                let (hash, subject) = line.strip_prefix('\0')?.split_once(' ')?;
                Some(format!("{hash} \"{}\"", shortened(&escape(subject), LONGEST_SUBJECT)))
            };
            String::from_utf8_lossy(&output).lines().filter_map(name).collect::<Vec<_>>()
        };
        let mut commits = base.map(|base| list(&[tip, "--not", base])).unwrap_or_default();
        if commits.is_empty() {
            commits = list(&["--no-walk", tip]);
        }
        match commits.len().saturating_sub(MOST_COMMITS) {
            _ if commits.is_empty() => tip.to_owned(),
            0 => commits.join(", "),
            more => format!("{} and {more} more", commits[..MOST_COMMITS].join(", ")),
        }
    }

    fn run(&self, words: &[&str], input: &str, stores: &[PathBuf]) -> Option<Output> {
        let mut git = git::command();
        git.env("GIT_DIR", &self.folder).current_dir("/").args(words);
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", env::join_paths(stores).ok()?);
        git::output_with_input(&mut git, input)
    }
}

/// Lays out saved objects under `scratch` as alternate object stores for git, and returns their paths. Each saved
/// folder gets a store of its own, so that no link is made inside the saved folder.
fn link_as_stores(
    returning: &[(PathBuf, Version)],
    scratch: &Path,
    saved_in: &Store,
) -> io::Result<Vec<PathBuf>> {
    let mut stores = vec![scratch.join("files")];
    fs::create_dir(&stores[0])?;
    for (number, (name, saved)) in returning.iter().enumerate() {
        let store = if saved.is_tree() { scratch.join(number.to_string()) } else { stores[0].clone() };
        let link: PathBuf = store.join(name).components().collect();
        fs::create_dir_all(link.parent().unwrap_or(scratch))?;
        match (saved.trashed(), saved.hash()) {
            _ if link.exists() => {}
            (Some(place), _) if place.exists() => make_alias(place, &link)?,
            (_, Some(hash)) => {
                _ = saved_in.content().copy_to(hash, &fs::File::create(link)?).or_log("show git an object")
            }
            _ => {}
        }
        stores.extend(saved.is_tree().then_some(store));
    }
    Ok(stores)
}
