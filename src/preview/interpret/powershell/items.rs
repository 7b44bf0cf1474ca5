//! The cmdlets that find, read and name files.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::binding::Invocation;
use super::operators::is_like;
use super::value::{Item, Listing};
use super::{PowerShell, Value};
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::preview::interpret::windows::{Wildcards, child_path, has_wildcards, local_path, path_arg};

/// The name of the drive that `path` is on, if that holds no files: `env`, `hklm` or `cert`, for example.
pub fn provider_of(path: &Arg) -> Option<String> {
    let text = path.lossy().to_lowercase();
    let (drive, _) = text.split_once(':')?;
    (drive.len() > 1 && drive != "temp" && drive.chars().all(char::is_alphanumeric)).then(|| drive.to_owned())
}

/// The conditions that `-Filter`, `-Include` and `-Exclude` put on names.
struct NameFilter {
    /// A name must match one pattern of each of these lists.
    wanted: Vec<Vec<Arg>>,
    excluded: Vec<Arg>,
}

impl NameFilter {
    fn new(call: &Invocation) -> Self {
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

    /// Returns whether a name passes the filter. A pattern that is not known lets every name through.
    fn admits(&self, name: &str) -> bool {
        let fits = |pattern: &Arg| !pattern.known || is_like(name, &pattern.lossy()) != Some(false);
        self.wanted.iter().all(|patterns| patterns.iter().any(fits)) && !self.excludes(name)
    }
}

impl PowerShell<'_> {
    /// `path` with a leading `~` expanded.
    pub(super) fn in_home(&self, path: &Arg) -> Arg {
        match path.bytes() {
            [b'~'] => self.home(),
            [b'~', b'/' | b'\\', ..] => child_path(&self.home(), &path.tail(2)),
            _ => path.clone(),
        }
    }

    /// Converts a PowerShell path to the form that the simulated disk takes.
    pub(super) fn path(&self, path: &Arg) -> Arg {
        local_path(&self.in_home(path))
    }

    /// The file or folder at `path`, whether or not it exists.
    pub(super) fn item_at(&mut self, path: &Arg) -> Value {
        match self.host.locate(&self.path(path), false) {
            Some(place) => {
                let all_of = path.all_of.clone().map(|folder| Listing { folder, is_deep: false });
                Value::Item(Rc::new(Item {
                    is_folder: place.is_folder(),
                    path: place.path,
                    all_of,
                    is_doubtful: false,
                }))
            }
            None => Arg { known: false, ..path.clone() }.into(),
        }
    }

    fn shows_hidden(&self, call: &Invocation) -> bool {
        call.bound.has("force") || call.bound.has("hidden") || self.host.is_on_windows()
    }

    /// The paths that `-LiteralPath`, `-Path` or the pipeline give a cmdlet, with wildcards expanded.
    pub(super) fn given_paths(&mut self, call: &Invocation) -> Vec<Arg> {
        let wildcards = Wildcards { has_sets: true, shows_hidden: self.shows_hidden(call), recurses: false };
        let literal = call.bound.get("literalpath");
        let mut paths = Vec::new();
        for value in literal.or(call.bound.get("path")).or(call.input.as_ref()).map_or(&[][..], Value::items)
        {
            let path = value.to_arg();
            if matches!(value, Value::Item(_)) || provider_of(&path).is_some() {
                paths.push(path);
            } else if literal.is_some() {
                paths.push(self.path(&path));
            } else if !path.text.is_empty() {
                paths.extend(self.host.matching_paths(&self.path(&path), wildcards));
            }
        }
        paths
    }

    /// Returns [`Self::given_paths`] without those that `-Filter`, `-Include` and `-Exclude` leave out.
    pub(super) fn chosen_paths(&mut self, call: &Invocation) -> Vec<Arg> {
        let (filter, paths) = (NameFilter::new(call), self.given_paths(call));
        if filter.is_empty() {
            return paths;
        }
        let mut chosen = Vec::new();
        for path in paths {
            let is_admitted = !path.known || filter.admits(&String::from_utf8_lossy(path.last_part()));
            // With `-Recurse` the patterns are tried on all that is inside a folder.
            if call.bound.has("recurse")
                && (filter.wanted.is_empty() || !is_admitted)
                && self.host.kind_at(&path) == Some(Kind::Folder)
            {
                let walk = Walk { filter: &filter, depth: usize::MAX, shows_hidden: self.shows_hidden(call) };
                let inside = self
                    .host
                    .locate(&path, true)
                    .map(|place| walk.items_in(self, &place.path))
                    .unwrap_or_default();
                let is_taken = |item: &&Item| !filter.wanted.is_empty() || !item.is_folder;
                chosen.extend(inside.iter().filter(is_taken).map(|item| path_arg(&item.path)));
            } else if is_admitted {
                chosen.push(Arg { all_of: None, ..path });
            }
        }
        chosen
    }
}

/// How `Get-ChildItem` goes through a folder.
struct Walk<'a> {
    filter: &'a NameFilter,
    /// The number of levels of subfolders that the walk enters.
    depth: usize,
    shows_hidden: bool,
}

impl Walk<'_> {
    /// What is listed for one of the paths that `Get-ChildItem` is given.
    fn values_at(&self, shell: &mut PowerShell<'_>, top: &Arg) -> Vec<Value> {
        // A folder that a wildcard has matched is listed itself, unless the walk goes deep.
        let is_entered = !top.is_globbed || self.depth > 0;
        match (shell.host.locate(top, true), shell.host.exists(top)) {
            (Some(place), _) if place.is_folder() && is_entered => {
                self.items_in(shell, &place.path).into_iter().map(|item| Value::Item(item.into())).collect()
            }
            (Some(place), _) if place.exists() => {
                let item = shell.item_at(top);
                let item = if self.filter.is_empty() { item } else { item.filtered(false) };
                Vec::from_iter(self.filter.admits(&String::from_utf8_lossy(top.last_part())).then_some(item))
            }
            (_, Some(false)) => Vec::new(),
            // The folder is not known, is on a drive that is not here, or may be made by then.
            (place, _) => {
                let all_of = top.all_of.clone().or(place.map(|place| place.path));
                let all_of = all_of.filter(|_| self.filter.is_empty());
                vec![Arg { known: false, all_of, ..child_path(top, &Arg::new("*")) }.into()]
            }
        }
    }

    fn items_in(&self, shell: &mut PowerShell<'_>, top: &Path) -> Vec<Item> {
        let (mut found, mut folders) = (Vec::new(), vec![(top.to_owned(), 0)]);
        let all_of =
            self.filter.is_empty().then(|| Listing { folder: top.to_owned(), is_deep: self.depth > 0 });
        while let Some((folder, depth)) = folders.pop() {
            let mut inside: Vec<(PathBuf, usize)> = Vec::new();
            for (name, place) in shell.host.disk.list(&folder) {
                let name = name.to_string_lossy();
                if name.starts_with('.')
                    && (!self.shows_hidden || name == ".git" && shell.host.is_on_windows())
                {
                    continue;
                }
                // Subfolders of the root are not entered, since a walk of the whole disk would only use up the
                // budget.
                let enters = place.is_folder() && depth < self.depth && top.parent().is_some();
                inside.extend(enters.then(|| (place.path.clone(), depth + 1)));
                if self.filter.admits(&name) {
                    found.push(Item {
                        is_folder: place.is_folder(),
                        path: place.path,
                        all_of: all_of.clone(),
                        is_doubtful: false,
                    });
                }
            }
            folders.extend(inside.into_iter().rev());
        }
        shell.host.disk.budget.partial |= top.parent().is_none() && self.depth > 0;
        found
    }
}

/// The paths at which `Get-ChildItem` starts. With a path that is `$null`, that is the current folder.
fn starting_paths(
    shell: &mut PowerShell<'_>,
    call: &Invocation,
    recurses: bool,
    filter: &mut NameFilter,
) -> Vec<Arg> {
    let (paths, literal_paths) = (call.bound.args("path"), call.bound.args("literalpath"));
    if paths.is_empty() && literal_paths.is_empty() && call.input.is_none() {
        return vec![Arg::new(".")];
    }
    let ([path], true) = (&paths[..], recurses) else { return shell.given_paths(call) };
    let path = shell.path(path);
    let name = path.with_text(path.last_part());
    // With `-Recurse`, a last part that is a wildcard or names nothing is looked for at every depth.
    if !path.known || !(has_wildcards(&name, true) || shell.host.exists(&path) == Some(false)) {
        return shell.given_paths(call);
    }
    filter.wanted.extend((name.text != "*").then(|| vec![name]));
    let wildcards = Wildcards { has_sets: true, ..Wildcards::default() };
    shell.host.matching_paths(&path.parent().unwrap_or_else(|| Arg::new(".")), wildcards)
}

/// Predicts `Get-ChildItem`.
pub fn list(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let (bound, first) = (&call.bound, shell.host.actions.len());
    if let Some(provider) = bound.args("path").iter().find_map(provider_of) {
        shell.host.restate(if provider == "env" { "printenv" } else { "true" }, []);
        return vec![Arg { known: false, fed_by: vec![first], ..bound.args("path").remove(0) }.into()];
    }
    shell.host.restate_as_harmless();
    if !shell.host.output.wanted {
        return vec![shell.output_since(first)];
    }
    let depth = match bound.get("depth") {
        Some(depth) => depth.number().and_then(|depth| depth.try_into().ok()).unwrap_or(usize::MAX),
        None if bound.has("recurse") => usize::MAX,
        None => 0,
    };
    let mut filter = NameFilter::new(call);
    let tops = starting_paths(shell, call, depth > 0, &mut filter);
    let walk = Walk { filter: &filter, depth, shows_hidden: shell.shows_hidden(call) };
    let mut found: Vec<Value> = tops.iter().flat_map(|top| walk.values_at(shell, top)).collect();
    let (only_files, only_folders) = (bound.surely_has("file"), bound.surely_has("directory"));
    found.retain(|value| match value {
        Value::Item(item) if item.is_folder => !only_files,
        Value::Item(_) => !only_folders,
        _ => true,
    });
    if ["attributes", "hidden", "readonly", "system"].iter().any(|name| bound.has(name)) {
        found = found.iter().map(|item| item.filtered(true)).collect();
    }
    if bound.has("name") && depth == 0 {
        found.iter().map(|item| shell.property(item, "name")).collect()
    } else {
        found
    }
}

/// Predicts `Get-Item` and `Resolve-Path`.
pub fn get(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    shell.host.restate_as_harmless();
    let mut paths = shell.chosen_paths(call);
    paths.retain(|path| provider_of(path).is_some() || shell.host.exists(path) != Some(false));
    let item = |path: &Arg| {
        if provider_of(path).is_some() {
            Arg { known: false, ..path.clone() }.into()
        } else {
            shell.item_at(path)
        }
    };
    paths.iter().map(item).collect()
}

/// Predicts `Test-Path`.
pub fn test(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    shell.host.restate_as_harmless();
    let is_plain = ["isvalid", "newerthan", "olderthan"].iter().all(|name| call.bound.get(name).is_none());
    let wanted = call.bound.arg("pathtype").map(|kind| kind.lossy().to_lowercase());
    let Some(path) = shell.chosen_paths(call).into_iter().next() else { return vec![Value::Bool(false)] };
    let exists = shell
        .host
        .exists(&path)
        .filter(|_| is_plain && provider_of(&path).is_none() && call.bound.args("path").len() < 2);
    let is_folder = shell.host.kind_at(&path) == Some(Kind::Folder);
    let is_wanted = wanted.is_none_or(|kind| kind == "any" || (kind == "container") == is_folder);
    vec![exists.map_or_else(|| Value::derived([]), |exists| Value::Bool(exists && is_wanted))]
}

/// Predicts `Get-Content` and `Select-String`.
pub fn read(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let first = shell.host.actions.len();
    let names_files = call.bound.get("path").or(call.bound.get("literalpath")).is_some()
        || call.name == "get-content"
        || call.objects().iter().any(|object| matches!(object, Value::Item(_)));
    let paths = if names_files { shell.chosen_paths(call) } else { Vec::new() };
    shell.host.restate("cat --", paths);
    vec![Value::derived(call.input.iter().chain([&shell.output_since(first)]))]
}

/// Predicts `Join-Path`, which refuses an empty first part.
pub fn join(_: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let bound = &call.bound;
    let rest = bound.get("childpath").into_iter().chain(bound.get("additionalchildpath")).chain(&bound.rest);
    let rest: Vec<Arg> = rest
        .flat_map(|part| if part.items().is_empty() { vec![part.to_arg()] } else { part.args() })
        .collect();
    let starts = bound.get("path").or(call.input.as_ref()).map(Value::args).unwrap_or_default();
    let starts = starts.into_iter().filter(|start| !start.text.is_empty());
    starts.map(|start| rest.iter().fold(start, |path, part| child_path(&path, part)).into()).collect()
}

/// Predicts `Split-Path`.
pub fn split(_: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let paths = call.bound.get("path").or(call.bound.get("literalpath")).or(call.input.as_ref());
    let is_other_part = ["leafbase", "extension", "qualifier", "noqualifier", "isabsolute"]
        .iter()
        .any(|name| call.bound.has(name));
    let part = |value: &Value| match local_path(&value.to_arg()) {
        path if is_other_part || !path.known => Value::derived([value]),
        path if call.bound.has("leaf") => path.with_text(path.last_part()).into(),
        path => path.parent().unwrap_or_else(|| Arg::new("")).into(),
    };
    paths.map_or(&[][..], Value::items).iter().map(part).collect()
}

/// Predicts `Set-Location`, `Push-Location` and `Pop-Location`.
pub fn change_folder(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    shell.host.restate_as_harmless();
    let here = shell.host.shell.folder.clone();
    let has_path = call.bound.get("path").or(call.bound.get("literalpath")).or(call.input.as_ref()).is_some();
    match (call.name, &shell.given_paths(call)[..]) {
        ("pop-location", _) => {
            Rc::make_mut(&mut shell.host.shell.folder_stack)
                .pop()
                .into_iter()
                .for_each(|top| shell.host.shell.enter(top));
        }
        ("set-location", []) if !has_path => shell.host.change_windows_folder(&shell.home()),
        (_, [folder]) if provider_of(folder).is_some() || folder.text == "-" => shell.host.shell.enter(None),
        (_, [folder]) => shell.host.change_windows_folder(folder),
        _ => {}
    }
    let has_pushed = call.name == "push-location" && shell.host.shell.status != Some(false);
    Rc::make_mut(&mut shell.host.shell.folder_stack).extend(has_pushed.then_some(here));
    Vec::new()
}
