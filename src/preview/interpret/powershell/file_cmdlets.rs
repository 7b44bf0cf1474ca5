//! The cmdlets that change files, each restated as the Unix program that does the same.

use super::binding::Invocation;
use super::items::provider_of;
use super::{PowerShell, Value};
use crate::preview::disk::Kind;
use crate::preview::interpret::windows::{Wildcards, child_path};
use crate::preview::{Arg, MAY_SELECT_FEWER};

impl PowerShell<'_> {
    /// Restates a cmdlet that works on `paths` as a Unix program. A path in the registry or another provider is
    /// restated as that provider's program.
    fn restate_on(&mut self, call: &Invocation, program: &str, paths: Vec<Arg>) {
        let (others, files): (Vec<Arg>, Vec<Arg>) =
            paths.into_iter().partition(|path| provider_of(path).is_some());
        let removes = call.name.starts_with("remove") || call.name.starts_with("clear");
        for path in &others {
            match provider_of(path).as_deref() {
                Some("env") => {
                    let value = call.bound.get("value").cloned().unwrap_or_default();
                    self.set_variable(
                        &format!("env:{}", path.lossy()[4..].trim_start_matches(['\\', '/'])),
                        value,
                    );
                }
                Some("variable" | "function" | "alias") => {}
                Some("cert") => self.host.restate(
                    if removes { "certutil -delstore" } else { "certutil -addstore" },
                    [path.clone()],
                ),
                Some("hklm" | "hkcu" | "registry") => {
                    self.host.restate(if removes { "reg delete" } else { "reg add" }, [path.clone()])
                }
                _ => self.host.restate(program, [Arg { known: false, ..path.clone() }]),
            }
        }
        if files.is_empty() {
            return self.host.restate_as_harmless();
        }
        self.host.restate(program, files);
        let is_doubtful = |value: &Value| matches!(value, Value::Item(item) if item.is_doubtful);
        if call.bound.values().chain(&call.input).flat_map(Value::items).any(is_doubtful)
            && let Some(action) = self.host.actions.last_mut().filter(|action| !action.is_ruled_out)
        {
            action.unknown.push(MAY_SELECT_FEWER.into());
            self.host.disk.doubt();
        }
    }

    /// The value of a parameter for each item of the pipeline. A script block there is run for each.
    fn delayed(&mut self, call: &Invocation, parameter: &str) -> Vec<(Vec<Arg>, Arg)> {
        let Some(Value::Block(block)) = call.bound.get(parameter) else {
            return vec![(
                self.chosen_paths(call),
                call.bound.arg(parameter).unwrap_or_else(|| Arg::new(".")),
            )];
        };
        let outer = std::mem::replace(&mut self.host.output.wanted, true);
        let mut result = |item: &Value| {
            self.set_variable("_", item.clone());
            (vec![item.to_arg()], self.value_of(&block.body).to_arg())
        };
        let results = call.objects().iter().map(&mut result).collect();
        self.host.output.wanted = outer;
        results
    }

    /// Returns the paths that a writing cmdlet is given. Its pipeline input is the content to write, not a path.
    fn written_paths(&mut self, call: &Invocation) -> Vec<Arg> {
        let has_path = call.bound.get("path").or(call.bound.get("literalpath")).is_some();
        if has_path || call.bound.get("value").is_some() { self.chosen_paths(call) } else { Vec::new() }
    }
}

/// Predicts `Remove-Item`.
pub fn remove(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let mut paths = shell.chosen_paths(call);
    let lists_tree = |value: &Value| matches!(value, Value::Item(item) if item.all_of.as_ref().is_some_and(|it| it.is_deep));
    let is_given_tree = call.bound.values().chain(&call.input).flat_map(Value::items).any(lists_tree);
    if call.bound.has("recurse") {
        paths = paths.into_iter().flat_map(|path| contents_if_dots(shell, path)).collect();
    } else if is_given_tree {
        // Deleting every file of a tree empties it as `-Recurse` would, except that folders with contents stay.
        paths.retain(|path| {
            shell
                .host
                .locate(path, false)
                .is_none_or(|it| !it.is_folder() || shell.host.disk.is_empty(&it.path))
        });
    }
    let program = if call.bound.has("recurse") || is_given_tree { "rm -r --" } else { "rm -d --" };
    shell.restate_on(call, program, paths);
    Vec::new()
}

/// Replaces `.` or `..` with the folder's contents, since `rm` refuses those names whereas `Remove-Item` may empty
/// them.
fn contents_if_dots(shell: &mut PowerShell<'_>, path: Arg) -> Vec<Arg> {
    if !matches!(path.last_part(), b"." | b"..") {
        return vec![path];
    }
    let wildcards = Wildcards { shows_hidden: true, ..Wildcards::default() };
    shell.host.matching_paths(&child_path(&path, &Arg::new("*")), wildcards)
}

/// Predicts `Copy-Item`. Without `-Recurse`, a folder is copied without its contents.
pub fn copy(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    for (mut sources, destination) in shell.delayed(call, "destination") {
        let destination = shell.path(&destination);
        if call.bound.has("recurse")
            && sources.len() > 1
            && sources.iter().any(|it| shell.host.kind_at(it) == Some(Kind::Folder))
        {
            shell.host.make_missing_folder(&destination);
        }
        let is_into_folder = shell.host.kind_at(&destination) == Some(Kind::Folder);
        let recurses = call.bound.has("recurse");
        for folder in sources
            .extract_if(.., |it| !recurses && shell.host.kind_at(it) == Some(Kind::Folder))
            .collect::<Vec<_>>()
        {
            let inside = child_path(&destination, &folder.with_text(folder.last_part()));
            shell.host.make_missing_folder(if is_into_folder { &inside } else { &destination });
        }
        // If the destination is not a folder, each source replaces it in turn, so only the last source counts.
        let sources =
            if is_into_folder || sources.len() < 2 { sources } else { sources.split_off(sources.len() - 1) };
        if !sources.is_empty() {
            shell.restate_on(
                call,
                if recurses { "cp -r --" } else { "cp --" },
                [sources, vec![destination]].concat(),
            );
        }
    }
    Vec::new()
}

/// Predicts `Move-Item`, which replaces a file only with `-Force`.
pub fn move_to(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let program = if call.bound.has("force") || call.may_be_unix { "mv --" } else { "mv -n --" };
    for (sources, destination) in shell.delayed(call, "destination") {
        let destination = shell.path(&destination);
        let size =
            if shell.host.kind_at(&destination) == Some(Kind::Folder) { sources.len().max(1) } else { 1 };
        for batch in sources.chunks(size) {
            shell.restate_on(call, program, [batch, std::slice::from_ref(&destination)].concat());
        }
    }
    Vec::new()
}

/// Predicts `Rename-Item`.
pub fn rename(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    for (sources, name) in shell.delayed(call, "newname") {
        let name = shell.path(&name);
        let name = if name.known { name.with_text(name.last_part()) } else { name };
        for source in sources {
            let target = source.parent().map_or(name.clone(), |folder| child_path(&folder, &name));
            shell.restate_on(call, "mv -n -T --", vec![source, target]);
        }
    }
    Vec::new()
}

/// Predicts `New-Item` and `mkdir`. With `-Force`, a new file replaces the one that is there.
pub fn create(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let bound = &call.bound;
    let kind = bound
        .arg("itemtype")
        .map_or(if call.name == "mkdir" { "d" } else { "f" }.into(), |it| it.lossy().to_lowercase());
    let folders = if bound.get("path").is_some() { bound.args("path") } else { vec![Arg::new(".")] };
    let named = |folder: &Arg| bound.arg("name").map_or(folder.clone(), |name| child_path(folder, &name));
    let paths: Vec<Arg> = folders
        .iter()
        .map(named)
        .map(|it| if provider_of(&it).is_some() { it } else { shell.path(&it) })
        .collect();
    for path in &paths {
        if let Some(folder) =
            path.parent().filter(|_| bound.has("force") && path.known && provider_of(path).is_none())
        {
            shell.host.make_missing_folder(&folder);
        }
        let target = bound.arg("value").map(|target| shell.path(&target));
        let (program, target) = match kind.chars().next() {
            Some('d' | 'c') => ("mkdir -p --", None),
            Some('s' | 'j') => (if bound.has("force") { "ln -s -f -T --" } else { "ln -s -T --" }, target),
            Some('h') => (if bound.has("force") { "ln -f -T --" } else { "ln -T --" }, target),
            _ if bound.has("force") || shell.host.kind_at(path).is_none() => ("tee --", None),
            _ => continue,
        };
        shell.restate_on(call, program, target.into_iter().chain([path.clone()]).collect());
    }
    paths.iter().map(|path| shell.item_at(path)).collect()
}

/// Predicts `Set-Content` and `Add-Content`.
pub fn write(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let paths = shell.written_paths(call);
    let content = call.bound.get("value").or(call.input.as_ref());
    let program = if call.name == "set-content" { "tee --" } else { "tee -a --" };
    shell.with_input(content, |shell| shell.restate_on(call, program, paths.clone()));
    // The text is remembered, since the file may be a script that the command runs next.
    if let ([path], Some(content), "set-content") =
        (&paths[..], content.filter(|it| it.is_known()), call.name)
        && let Some(place) = shell.host.locate(path, true).filter(|_| !shell.host.is_ruled_out())
    {
        shell.host.disk.set_text(&place.path, Arg::join(&content.args(), b"\n").bytes());
    }
    Vec::new()
}

/// Predicts `Clear-Content`.
pub fn clear(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let paths = shell.chosen_paths(call);
    shell.restate_on(call, "truncate -c -s 0 --", paths);
    Vec::new()
}

/// Predicts `Out-File`, `Tee-Object` and the cmdlets that export to a file.
pub fn save(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let bound = &call.bound;
    let path = bound.arg("filepath").or(bound.arg("literalpath")).map(|path| shell.path(&path));
    let spares_files = bound.surely_has("noclobber") && !bound.has("append");
    let path =
        path.filter(|path| !path.text.is_empty() && (!spares_files || shell.host.kind_at(path).is_none()));
    let program = if bound.surely_has("append") { "tee -a --" } else { "tee --" };
    shell.with_input(call.input.as_ref(), |shell| shell.restate_on(call, program, Vec::from_iter(path)));
    if call.name == "tee-object" { call.objects().to_vec() } else { Vec::new() }
}

/// Predicts `Compress-Archive`, which replaces an archive only with `-Force` or `-Update`.
pub fn compress(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let sources = shell.chosen_paths(call);
    let Some(mut archive) = call.bound.arg("destinationpath").map(|path| shell.path(&path)) else {
        return Vec::new();
    };
    if !archive.last_part().contains(&b'.') {
        archive.push(&Arg::new(".zip"));
    }
    if call.bound.has("force") || call.bound.has("update") || shell.host.kind_at(&archive).is_none() {
        shell.host.restate("tar -c -f", [archive, Arg::new("--")].into_iter().chain(sources));
    }
    Vec::new()
}

/// Predicts `Set-ItemProperty` and its relatives, which change a value in the registry or an attribute of a file.
pub fn change_property(shell: &mut PowerShell<'_>, call: &Invocation) -> Vec<Value> {
    let paths = shell.chosen_paths(call);
    shell.restate_on(call, "touch -c --", paths);
    Vec::new()
}
