//! Predicts the programs that delete or create the paths that they are given, or change their metadata.
//!
//! `options.has("c h")` asks whether `-c` or `-h` was given.

use super::{ToolRun, WriteMode};
use crate::disk::change::ChangeKind;
use crate::preview::Arg;
use crate::preview::disk::{Kind, Place, Symlink};

pub fn rm(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    if options.has("help version") {
        return;
    }
    for operand in &options.operands {
        let Some(place) = tool.locate(operand, Symlink::NoFollow) else { continue };
        let through_link = operand.bytes().ends_with(b"/")
            && tool
                .peek(&operand.with_text(&operand.bytes()[..operand.text.len() - 1]), Symlink::NoFollow)
                .is_some_and(|link| link.kind == Some(Kind::Link));
        let may_go =
            !place.is_folder() || options.has("r") || options.has("d") && tool.disk.is_empty(&place.path);
        if !may_go || matches!(operand.last_part(), b"." | b"..") {
            tool.fail();
        } else if through_link && place.is_folder() {
            tool.empty(&place);
        } else {
            if !place.exists() && !options.has("f") {
                tool.fail();
            }
            tool.remove(&place);
        }
    }
}

/// Predicts a program such as `rimraf`, which deletes whatever it is given and may expand globs itself.
pub fn delete_operands(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    if options.has("help version dry-run d") {
        return;
    }
    for operand in &options.operands {
        if options.has("cwd") || operand.bytes().iter().any(|byte| b"*?[{!".contains(byte)) {
            tool.note_about("of", operand);
        } else if let Some(place) = tool.locate(operand, Symlink::NoFollow) {
            tool.remove(&place);
        }
    }
}

pub fn rmdir(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    for operand in &options.operands {
        for folder in
            std::iter::successors(
                Some(operand.clone()),
                |path| if options.has("p") { path.parent() } else { None },
            )
        {
            match tool.existing(&folder, Symlink::NoFollow) {
                Some(place)
                    if place.is_folder() && folder.last_part() != b"." && tool.disk.is_empty(&place.path) =>
                {
                    tool.remove(&place)
                }
                Some(_) => {
                    tool.status = None;
                    break;
                }
                None => break,
            }
        }
    }
}

pub fn mkdir(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    for operand in &options.operands {
        if options.has("p") { tool.create_folders(operand) } else { create_new(tool, operand, Kind::Folder) }
    }
}

pub fn mkfifo(tool: &mut ToolRun<'_>, args: &[Arg]) {
    tool.options(args).operands.iter().for_each(|operand| create_new(tool, operand, Kind::Special));
}

fn create_new(tool: &mut ToolRun<'_>, path: &Arg, kind: Kind) {
    match tool.locate(path, Symlink::NoFollow) {
        Some(place) if place.exists() => tool.fail(),
        Some(place) => tool.create(&place, kind, None),
        None => {}
    }
}

pub fn touch(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    for operand in options.operands.iter().filter(|operand| operand.text != "-") {
        match tool.locate(operand, Symlink::follow_if(!options.has("h"))) {
            Some(place) if place.exists() => tool.edit(&place, ChangeKind::Metadata),
            Some(place) if !options.has("c h") => tool.write_at(&place, WriteMode::Create),
            _ => {}
        }
    }
}

pub fn truncate(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    let grows =
        options.value("s").is_some_and(|size| matches!(size.bytes().first(), Some(b'+' | b'>' | b'%')));
    for operand in &options.operands {
        if let Some(place) =
            tool.locate(operand, Symlink::Follow).filter(|place| place.exists() || !options.has("c"))
        {
            tool.write_at(
                &place,
                if grows && !options.has("r") { WriteMode::Append } else { WriteMode::Overwrite },
            );
        }
    }
}

pub fn shred(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    for operand in &options.operands {
        let Some(place) = tool.existing(operand, Symlink::Follow) else { continue };
        tool.write_at(&place, WriteMode::Overwrite);
        if let Some(name) = tool.peek(operand, Symlink::NoFollow)
            && options.has("u remove")
            && !place.is_folder()
        {
            tool.remove(&name);
        }
    }
}

/// Predicts `chmod`, `chown` and `chgrp`. A recursive call lists every path, each folder before its contents.
pub fn change_metadata(tool: &mut ToolRun<'_>, args: &[Arg]) {
    // A mode such as `-w` looks like an option, and must be told apart from chmod's real options.
    let is_mode =
        |arg: &&Arg| matches!(arg.bytes(), [b'-', letter, ..] if b"rwxXstugo01234567".contains(letter));
    let (modes, args): (Vec<_>, Vec<_>) =
        args.iter().cloned().partition(|arg| tool.name == "chmod" && is_mode(&arg));
    let options = tool.options(&args);
    let follows =
        if options.has("R") && tool.name != "chmod" { options.has("H L") } else { !options.has("h") };
    for operand in options.operands.iter().skip(usize::from(modes.is_empty() && !options.has("reference"))) {
        let mut places = Vec::from_iter(tool.existing(operand, Symlink::follow_if(follows)));
        if options.has("L") {
            tool.note_about("through the symlinks in", operand);
        }
        while let Some(place) = places.pop()
            && tool.disk.budget.spend_late()
        {
            if place.kind != Some(Kind::Link) || tool.name != "chmod" {
                tool.edit(&place, ChangeKind::Metadata);
            }
            if options.has("R") && place.is_folder() {
                places.extend(children(tool, &place));
            }
        }
    }
}

/// Returns the entries of `folder` in reverse order, for a stack. `/` is too big to walk, so for `/` this returns
/// nothing and marks the preview as partial.
fn children(tool: &mut ToolRun<'_>, folder: &Place) -> Vec<Place> {
    if folder.path.parent().is_none() {
        tool.disk.budget.partial = true;
        return Vec::new();
    }
    tool.disk.list(&folder.path).into_iter().rev().map(|(_, place)| place).collect()
}
