//! Finds the files that the arguments of a cmdlet name.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::binding::CmdletCall;
use super::operators::is_like;
use super::variables;
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::preview::interpret::powershell_state::value::{Item, Listing, Value};
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::windows::{
    Wildcards, child_path, has_character_set, has_wildcards, local_path, path_arg,
};
use crate::preview::interpret::windows_lookup;

/// Returns the lower-case name of the drive that `path` is on, if that drive is not a file system. Examples are `env`,
/// `hklm` and `cert`.
pub fn provider_of(path: &Arg) -> Option<String> {
    let text = path.lossy().to_lowercase();
    let (drive, _) = text.split_once(':')?;
    (drive.len() > 1 && drive != "temp" && drive.chars().all(char::is_alphanumeric)).then(|| drive.to_owned())
}

/// The conditions that `-Filter`, `-Include` and `-Exclude` put on names.
pub struct NameFilter {
    /// Lists of wildcard patterns. A name must match at least one pattern of every list.
    pub wanted: Vec<Vec<Arg>>,
    pub excluded: Vec<Arg>,
}

impl NameFilter {
    pub fn new(call: &CmdletCall) -> Self {
        let narrows = |patterns: &Vec<Arg>| {
            !patterns.is_empty() && patterns.iter().all(|it| it.text != "*" && it.text != "*.*")
        };
        let wanted = ["filter", "include"].iter().map(|name| call.bound.args(name)).filter(narrows).collect();
        Self { wanted, excluded: call.bound.args("exclude") }
    }

    fn is_empty(&self) -> bool {
        self.wanted.is_empty() && self.excluded.is_empty()
    }

    fn excludes(&self, name: &str) -> bool {
        self.excluded.iter().any(|pattern| pattern.known && is_like(name, &pattern.lossy()) == Some(true))
    }

    /// Returns whether `name` passes the filter. An unknown pattern lets every name through.
    fn admits(&self, name: &str) -> bool {
        let fits = |pattern: &Arg| !pattern.known || is_like(name, &pattern.lossy()) != Some(false);
        self.wanted.iter().all(|patterns| patterns.iter().any(fits)) && !self.excludes(name)
    }
}

/// Returns `path` with a leading `~` replaced by the home folder.
pub fn in_home(shell: &Shell, path: &Arg) -> Arg {
    match path.bytes() {
        [b'~'] => variables::home(shell),
        [b'~', b'/' | b'\\', ..] => child_path(&variables::home(shell), &path.tail(2)),
        _ => path.clone(),
    }
}

/// Converts a PowerShell path to the form that the simulated disk takes.
pub fn local(shell: &Shell, path: &Arg) -> Arg {
    local_path(&in_home(shell, path))
}

/// Returns the file or folder at `path` as a value, whether or not it exists. The value is unknown if the path cannot
/// be resolved.
pub fn item_at(process: &mut Process<'_>, path: &Arg) -> Value {
    match process.locate_no_follow(&local(process.shell, path)) {
        Some(place) => {
            let all_of = path.all_of.clone().map(|folder| Listing { folder, is_deep: false });
            Value::Item(Rc::new(Item {
                is_folder: place.is_folder(),
                path: place.path,
                all_of,
                may_be_filtered_out: false,
            }))
        }
        None => Arg { known: false, ..path.clone() }.into(),
    }
}

/// Returns whether the cmdlet sees names that start with a dot. Windows does not hide them.
pub fn shows_hidden(process: &Process<'_>, call: &CmdletCall) -> bool {
    call.bound.has("force") || call.bound.has("hidden") || process.context.is_on_windows()
}

/// Returns the paths that a cmdlet gets from `-LiteralPath`, `-Path` or the pipeline, with wildcards expanded.
pub fn given(process: &mut Process<'_>, call: &CmdletCall) -> Vec<Arg> {
    let wildcards = Wildcards { has_sets: true, shows_hidden: shows_hidden(process, call), recurses: false };
    let literal = call.bound.get("literalpath");
    let mut paths = Vec::new();
    for value in literal.or(call.bound.get("path")).or(call.input.as_ref()).map_or(&[][..], Value::items) {
        let path = value.to_arg();
        if matches!(value, Value::Item(_)) || provider_of(&path).is_some() {
            paths.push(path);
        } else if literal.is_some() {
            paths.push(local(process.shell, &path));
        } else if !path.text.is_empty() {
            paths.extend(windows_lookup::matching_paths(process, &local(process.shell, &path), wildcards));
        }
    }
    paths
}

/// Returns the paths that a cmdlet acts on: its path arguments, with wildcards expanded, and narrowed by `-Filter`,
/// `-Include` and `-Exclude`.
pub fn chosen(process: &mut Process<'_>, call: &CmdletCall) -> Vec<Arg> {
    let (filter, paths) = (NameFilter::new(call), given(process, call));
    if filter.is_empty() {
        return paths;
    }
    let mut chosen = Vec::new();
    for path in paths {
        let is_admitted = !path.known || filter.admits(&String::from_utf8_lossy(path.last_part()));
        // With `-Recurse`, the filter applies to everything inside a folder.
        if call.bound.has("recurse")
            && (filter.wanted.is_empty() || !is_admitted)
            && windows_lookup::kind_at(process, &path) == Some(Kind::Folder)
        {
            let walk = ChildItemWalk {
                filter: &filter,
                depth: usize::MAX,
                shows_hidden: shows_hidden(process, call),
            };
            let inside =
                process.locate(&path).map(|place| walk.items_in(process, &place.path)).unwrap_or_default();
            let is_taken = |item: &&Item| !filter.wanted.is_empty() || !item.is_folder;
            chosen.extend(inside.iter().filter(is_taken).map(|item| path_arg(&item.path)));
        } else if is_admitted {
            chosen.push(Arg { all_of: None, ..path });
        }
    }
    chosen
}

/// The settings with which `Get-ChildItem` walks a folder.
pub struct ChildItemWalk<'a> {
    pub filter: &'a NameFilter,
    /// The number of levels of subfolders that the walk enters.
    pub depth: usize,
    pub shows_hidden: bool,
}

impl ChildItemWalk<'_> {
    /// Returns what `Get-ChildItem` outputs for one of its path arguments, `root`.
    pub fn values_at(&self, process: &mut Process<'_>, root: &Arg) -> Vec<Value> {
        // If a wildcard matched a folder, the folder itself is listed instead of its contents, unless the walk is
        // recursive.
        let is_entered = !root.is_globbed || self.depth > 0;
        match (process.locate(root), windows_lookup::exists(process, root)) {
            (Some(place), _) if place.is_folder() && is_entered => {
                self.items_in(process, &place.path).into_iter().map(|item| Value::Item(item.into())).collect()
            }
            (Some(place), _) if place.exists() => {
                let item = item_at(process, root);
                let item = if self.filter.is_empty() { item } else { item.kept_by_filter() };
                Vec::from_iter(self.filter.admits(&String::from_utf8_lossy(root.last_part())).then_some(item))
            }
            (_, Some(false)) => Vec::new(),
            // The path is unknown, is on an unmounted drive, or may be created by an earlier program.
            (place, _) => {
                let all_of = root.all_of.clone().or(place.map(|place| place.path));
                let all_of = all_of.filter(|_| self.filter.is_empty());
                vec![Arg { known: false, all_of, ..child_path(root, &Arg::new("*")) }.into()]
            }
        }
    }

    /// Returns the files and folders below `root` that pass the filter.
    fn items_in(&self, process: &mut Process<'_>, root: &Path) -> Vec<Item> {
        let (mut found, mut folders) = (Vec::new(), vec![(root.to_owned(), 0)]);
        let all_of =
            self.filter.is_empty().then(|| Listing { folder: root.to_owned(), is_deep: self.depth > 0 });
        while let Some((folder, depth)) = folders.pop() {
            let mut inside: Vec<(PathBuf, usize)> = Vec::new();
            for (name, place) in process.disk.list(&folder) {
                let name = name.to_string_lossy();
                if name.starts_with('.')
                    && (!self.shows_hidden || name == ".git" && process.context.is_on_windows())
                {
                    continue;
                }
                // A walk from the file system's root enters no subfolders, since it would only use up the time budget.
                let enters = place.is_folder() && depth < self.depth && root.parent().is_some();
                inside.extend(enters.then(|| (place.path.clone(), depth + 1)));
                if self.filter.admits(&name) {
                    found.push(Item {
                        is_folder: place.is_folder(),
                        path: place.path,
                        all_of: all_of.clone(),
                        may_be_filtered_out: false,
                    });
                }
            }
            folders.extend(inside.into_iter().rev());
        }
        process.disk.budget.partial |= root.parent().is_none() && self.depth > 0;
        found
    }
}

/// Returns the paths at which `Get-ChildItem` starts. That is the current folder if the path is missing or `$null`. For
/// `-Recurse src\*.log` it is `src`, and `*.log` is added to `filter`.
pub fn starting_paths(
    process: &mut Process<'_>,
    call: &CmdletCall,
    recurses: bool,
    filter: &mut NameFilter,
) -> Vec<Arg> {
    let (paths, literal_paths) = (call.bound.args("path"), call.bound.args("literalpath"));
    if paths.is_empty() && literal_paths.is_empty() && call.input.is_none() {
        return vec![Arg::new(".")];
    }
    let ([path], true) = (&paths[..], recurses) else { return given(process, call) };
    let path = local(process.shell, path);
    let name = path.with_text(path.last_part());
    // With `-Recurse`, if the last component is a wildcard or does not exist, it is searched for at every depth.
    if !path.known
        || !(has_wildcards(&name)
            || has_character_set(&name)
            || windows_lookup::exists(process, &path) == Some(false))
    {
        return given(process, call);
    }
    filter.wanted.extend((name.text != "*").then(|| vec![name]));
    let wildcards = Wildcards { has_sets: true, ..Wildcards::default() };
    windows_lookup::matching_paths(process, &path.parent().unwrap_or_else(|| Arg::new(".")), wildcards)
}
