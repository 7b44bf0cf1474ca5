//! Predicts `mv`, `cp`, `install` and `ln`, which all name their destination in the same way.
//!
//! `options.has("r a")` asks whether `-r` or `-a` was given.

use std::ffi::OsStr;

use super::{ToolRun, WriteMode};
use crate::disk::change::ChangeKind;
use crate::disk::spelling::folded;
use crate::platform::bytes::OsStrExt;
use crate::preview::disk::{Kind, Place, Symlink, is_device};
use crate::preview::{Arg, Options};

/// Pairs each source with the path that it goes to. `symlink` says whether a destination that is a symlink to a folder
/// counts as that folder.
fn pairs(tool: &mut ToolRun<'_>, options: &Options, symlink: Symlink) -> Vec<(Arg, Arg)> {
    let (target, sources) = match (options.value("t"), options.operands.split_last()) {
        (Some(target), _) => (target, &options.operands[..]),
        (None, Some((target, sources))) if !sources.is_empty() || !target.known => (target, sources),
        _ => {
            tool.fail();
            return Vec::new();
        }
    };
    let Some(place) = tool.locate(target, symlink) else {
        return sources.iter().map(|source| (source.clone(), target.clone())).collect();
    };
    let is_folder = place.is_folder() && !options.has("T");
    if !is_folder && (sources.len() > 1 || options.has("t parents")) {
        tool.fail();
        if !tool.disk.is_certain() {
            tool.note_about("into", target);
        }
        return Vec::new();
    }
    // BSD's `cp -R src/ dst` copies what is in `src`, as GNU's does for `src/.`.
    let slash_means_contents = tool.name == "cp" && tool.is_bsd();
    let inside = |source: &Arg| {
        let name = match source.bytes() {
            whole if options.has("parents") => whole,
            [.., b'/'] if slash_means_contents => b".",
            _ => source.last_part(),
        };
        Arg { known: source.known, ..target.with_text([target.bytes(), b"/", name].concat()) }
    };
    sources
        .iter()
        .map(|source| (source.clone(), if is_folder { inside(source) } else { target.clone() }))
        .collect()
}

/// Resolves the destination `to` for the source `from`. Returns `None` if the program would fail, as when a file
/// goes to a missing `folder/`, or a folder goes into itself.
fn destination(tool: &mut ToolRun<'_>, to: &Arg, from: &Place) -> Option<Place> {
    let place = tool.locate(to, Symlink::NoFollow)?;
    let is_misnamed = to.bytes().ends_with(b"/") && !place.exists() && !from.is_folder();
    if is_misnamed && !tool.disk.is_certain() {
        tool.note_about("into", to);
    }
    if is_misnamed || place.path.starts_with(&from.path) && from.exists() {
        tool.fail();
        return None;
    }
    tool.can_create(&place).then_some(place)
}

/// Applies the options `-n`, `-u` and `--backup` to a file that exists at `to`. Returns the destination if it is
/// still to be written.
fn apply_overwrite_options(
    tool: &mut ToolRun<'_>,
    options: &Options,
    from: &Place,
    to: Place,
) -> Option<Place> {
    if !to.exists() || to.is_folder() {
        return Some(to);
    }
    let update = options.value("update").map(Arg::bytes);
    let modified = |place: &Place| tool.disk.metadata(&place.path)?.modified().ok();
    let is_current = options.has("u update")
        && update != Some(b"all")
        && modified(from).zip(modified(&to)).is_some_and(|(new, old)| new <= old);
    let keeps = if tool.name == "mv" {
        options.last_of("n f i") == Some("n")
    } else {
        options.last_of("n i") == Some("n") && tool.name == "cp"
    };
    if keeps || is_current || update.is_some_and(|update| update.starts_with(b"none")) {
        tool.status = None;
        return None;
    }
    let control = options.value("backup").map(Arg::bytes);
    if !options.has("b backup S") || matches!(control, Some(b"none" | b"off")) {
        return Some(to);
    }
    let beside = |tool: &mut ToolRun<'_>, suffix: &[u8]| {
        tool.peek(&Arg::new([to.path.as_os_str().as_bytes(), suffix].concat()), Symlink::NoFollow)
    };
    let mut numbered =
        (1..1000).map_while(|number| Some((number, beside(tool, format!(".~{number}~").as_bytes())?)));
    let backup = match (numbered.find(|(_, place)| !place.exists())?, control) {
        ((1, _), None | Some(b"existing" | b"nil")) | (_, Some(b"simple" | b"never")) => {
            beside(tool, options.value("S").map_or(b"~", Arg::bytes))?
        }
        ((_, free), _) => free,
    };
    tool.rename(&to, &backup);
    Some(Place { kind: None, ..to })
}

pub fn mv(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    if options.has("exchange") {
        return tool.not_modelled();
    }
    for (source, target) in pairs(tool, &options, Symlink::Follow) {
        let Some(from) = tool.locate(&source, Symlink::NoFollow) else {
            overwrite_with_unknown(tool, &options, &target);
            continue;
        };
        if !from.exists() || matches!(source.last_part(), b"." | b"..") {
            tool.fail();
            overwrite_with_unknown(tool, &options, &target);
            continue;
        }
        if let Some(respelt) = change_of_case(tool, &from, &target) {
            tool.rename(&from, &respelt);
            continue;
        }
        let Some(to) = destination(tool, &target, &from)
            .and_then(|to| apply_overwrite_options(tool, &options, &from, to))
        else {
            continue;
        };
        if to.exists()
            && (from.is_folder() != to.is_folder() || to.is_folder() && !tool.disk.is_empty(&to.path))
        {
            tool.fail();
        } else {
            tool.rename(&from, &to);
        }
    }
}

/// Returns the renamed place, if `target` is only another spelling of `from` on a disk that ignores case, as in
/// `mv readme README`.
fn change_of_case(tool: &mut ToolRun<'_>, from: &Place, target: &Arg) -> Option<Place> {
    let (old, new) = (from.path.file_name()?, OsStr::from_bytes(target.last_part()));
    let is_respelt = old != new
        && folded(old.to_str()?) == folded(new.to_str()?)
        && tool.peek(target, Symlink::NoFollow)?.path == from.path;
    is_respelt.then(|| Place { path: from.path.with_file_name(new), kind: None, has_parent: true })
}

/// Records that `target` is overwritten although the source is unknown or missing. A missing source counts only if an
/// earlier program with unknown effects may have created it.
fn overwrite_with_unknown(tool: &mut ToolRun<'_>, options: &Options, target: &Arg) {
    if tool.status == Some(false) || options.has("n") {
        return;
    }
    let symlink = Symlink::follow_if(tool.name == "cp");
    if let Some(to) = tool.peek(target, symlink).filter(|to| !to.is_folder() && !is_device(&to.path)) {
        if to.exists() { tool.edit(&to, ChangeKind::Modify) } else { tool.create(&to, Kind::File, None) }
    }
}

pub fn cp(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    let symlink = match options.last_of("L H P d a") {
        Some(last) => Symlink::follow_if(last == "L" || last == "H"),
        None => Symlink::follow_if(!options.has("r")),
    };
    for (source, target) in pairs(tool, &options, Symlink::Follow) {
        let Some(from) = tool.peek(&source, symlink).filter(Place::exists) else {
            if !source.known || tool.cwd.is_none() {
                tool.locate(&target, Symlink::Follow);
                tool.status = None;
            } else {
                tool.fail();
            }
            overwrite_with_unknown(tool, &options, &target);
            continue;
        };
        if from.is_folder() && !options.has("r a") {
            tool.fail();
            continue;
        }
        if options.has("parents")
            && let Some(parent) = target.parent()
        {
            tool.create_folders(&parent);
        }
        let mut work = Vec::from_iter(destination(tool, &target, &from).map(|to| (from, to)));
        while let Some((from, to)) = work.pop()
            && tool.disk.budget.spend_late()
        {
            work.extend(copy_one(tool, &options, &from, to));
        }
    }
}

/// Copies one file or folder. If a folder is merged into an existing folder, this returns the source and destination of
/// each of its entries, which remain to be copied.
fn copy_one(tool: &mut ToolRun<'_>, options: &Options, from: &Place, to: Place) -> Vec<(Place, Place)> {
    let Some(to) = apply_overwrite_options(tool, options, from, to) else { return Vec::new() };
    let is_plain = from.kind == Some(Kind::File) || from.kind == Some(Kind::Special) && !options.has("r a");
    if to.exists() && from.is_folder() != to.is_folder() {
        tool.fail();
    } else if to.is_folder() {
        if options.has("a p preserve") {
            tool.edit(&to, ChangeKind::Metadata);
        }
        let children = tool.disk.list(&from.path).into_iter().rev();
        return children.map(|(name, child)| (child, tool.disk.child(&to, &name))).collect();
    } else if is_plain
        && (to.exists() || from.kind != Some(Kind::File))
        && !options.has("remove-destination l s")
    {
        tool.disk.follow(&to).into_iter().for_each(|file| tool.write_at(&file, WriteMode::Overwrite));
    } else {
        tool.record_arrival(&to, from.kind);
        tool.disk.copy(from, &to);
    }
    Vec::new()
}

pub fn install(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    if options.has("d") {
        for folder in &options.operands {
            match tool.peek(folder, Symlink::Follow).filter(Place::is_folder) {
                Some(place) => tool.edit(&place, ChangeKind::Metadata),
                None => tool.create_folders(folder),
            }
        }
        return;
    }
    let folder = options.value("t").cloned().or_else(|| options.operands.last()?.parent());
    if options.has("D")
        && let Some(folder) = folder
    {
        tool.create_folders(&folder);
    }
    for (source, target) in pairs(tool, &options, Symlink::Follow) {
        replace(tool, &options, &source, &target, Kind::File, None);
    }
}

pub fn ln(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let mut options = tool.options(args);
    if options.operands.len() == 1 && !options.has("t") {
        options.operands.push(Arg::new("."));
    }
    for (source, target) in pairs(tool, &options, Symlink::follow_if(!options.has("n T"))) {
        if tool.peek(&target, Symlink::NoFollow).is_some_and(|to| to.exists()) && !options.has("f i b backup")
        {
            tool.fail();
        } else if !options.has("s") {
            replace(tool, &options, &source, &target, Kind::File, None);
        } else {
            let resolved = if options.has("r") { tool.peek(&source, Symlink::Follow) } else { None };
            let text =
                resolved.as_ref().map(|place| OsStr::as_bytes(place.path.as_os_str())).or(source.value());
            replace(tool, &options, &source, &target, Kind::Link, text);
        }
    }
}

/// Puts a new file or symlink at `target`, as `install` and `ln` do.
fn replace(
    tool: &mut ToolRun<'_>,
    options: &Options,
    source: &Arg,
    target: &Arg,
    kind: Kind,
    link_target: Option<&[u8]>,
) {
    let is_missing = kind == Kind::File
        && tool.peek(source, Symlink::NoFollow).is_some_and(|from| !from.exists() || from.is_folder());
    let Some(to) = tool.locate(target, Symlink::NoFollow) else { return };
    if to.is_folder() || is_missing && tool.disk.is_certain() {
        return tool.fail();
    }
    if let Some(to) = apply_overwrite_options(tool, options, &to.clone(), to) {
        tool.create(&to, kind, link_target);
    }
}
