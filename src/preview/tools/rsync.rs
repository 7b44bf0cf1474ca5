//! Predicts an `rsync` between folders on this machine.
//!
//! `options.has("a r")` asks whether `-a` or `-r` was given.

use std::ffi::OsStr;

use super::{ToolRun, WriteMode};
use crate::disk::change::ChangeKind;
use crate::platform::Stat;
use crate::platform::bytes::OsStrExt;
use crate::preview::disk::{Kind, Place, Symlink};
use crate::preview::{Arg, Options};
use crate::text::pattern::Pattern;

/// The options that make rsync delete the destination's extra files.
const DELETES: &str = "delete del delete-before delete-during delete-delay delete-after";
/// The options whose effects are predicted, or that make no difference to which files change.
const MODELLED_OPTIONS: &str = "a r l t p o g D A X H S W P u c I v q z h i e exclude partial progress stats info bwlimit \
    timeout out-format numeric-ids inplace ignore-existing remove-source-files force delete del delete-before \
    delete-during delete-delay delete-after";

fn is_remote(arg: &Arg) -> bool {
    arg.bytes().iter().take_while(|&&byte| byte != b'/').any(|&byte| byte == b':')
}

/// One `--exclude` pattern.
struct Exclude {
    pattern: Pattern,
    /// Whether the pattern ended in a slash, so that it matches only folders.
    folders_only: bool,
    /// Whether the pattern started with a slash, so that it matches only at the top of the transfer.
    only_at_top: bool,
}

/// The options of one rsync command, which apply to every file that it sends.
struct Transfer<'a> {
    options: &'a Options,
    excludes: Vec<Exclude>,
}

pub fn rsync(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    tool.status = None;
    options.values("log-file").for_each(|file| tool.write(file, WriteMode::Append));
    if options.has("n list-only") {
        return;
    }
    let Some((target, sources @ [_, ..])) = options.operands.split_last() else {
        return;
    };
    let excludes = options.values("exclude").map(|pattern| {
        let text = pattern.value()?;
        let (name, folders_only) = text.strip_suffix(b"/").map_or((text, false), |name| (name, true));
        let (name, only_at_top) = name.strip_prefix(b"/").map_or((name, false), |name| (name, true));
        (!name.contains(&b'/')).then(|| Exclude {
            pattern: Pattern::plain(name, false),
            folders_only,
            only_at_top,
        })
    });
    let can_follow = options.only(MODELLED_OPTIONS) && !options.operands.iter().any(is_remote);
    let excludes: Option<_> = if can_follow { excludes.collect() } else { None };
    let Some(excludes) = excludes else {
        if !is_remote(target) {
            tool.note_about("into", target);
        }
        if options.has("remove-source-files") {
            sources
                .iter()
                .filter(|source| !is_remote(source))
                .for_each(|source| tool.note_about("of", source));
        }
        return;
    };
    let transfer = Transfer { options: &options, excludes };
    for source in sources {
        let from =
            tool.peek(source, Symlink::NoFollow).filter(|from| from.exists() || tool.disk.is_certain());
        let (Some(from), Some(mut to)) = (from, tool.peek(target, Symlink::Follow)) else {
            tool.note_about("into", target);
            continue;
        };
        if !from.exists() || from.is_folder() && !options.has("a r") {
            continue;
        }
        if !to.exists() && (from.is_folder() || sources.len() > 1 || target.bytes().ends_with(b"/")) {
            tool.create(&to, Kind::Folder, None);
            to.kind = to.has_parent.then_some(Kind::Folder);
        }
        let is_contents = source.bytes().ends_with(b"/") || matches!(source.last_part(), b"." | b"..");
        if to.is_folder() && !is_contents {
            to = tool.disk.child(&to, OsStr::from_bytes(source.last_part()));
        }
        let mut work = vec![(from, to, is_contents)];
        while let Some((from, to, at_top)) = work.pop()
            && tool.disk.budget.spend_late()
        {
            work.extend(
                transfer.send(tool, &from, to, at_top).into_iter().map(|(from, to)| (from, to, false)),
            );
        }
    }
}

impl Transfer<'_> {
    fn is_excluded(&self, name: &OsStr, place: &Place, at_top: bool) -> bool {
        self.excludes.iter().any(|Exclude { pattern, folders_only, only_at_top }| {
            (place.is_folder() || !folders_only)
                && (at_top || !only_at_top)
                && pattern.matches(name.as_bytes()) == Some(true)
        })
    }

    /// Predicts the transfer of one entry. For a folder, this returns the source and destination of each entry that
    /// remains to be sent. `at_top` says whether `from` is the top of the transfer.
    fn send(&self, tool: &mut ToolRun<'_>, from: &Place, mut to: Place, at_top: bool) -> Vec<(Place, Place)> {
        let options = self.options;
        if !to.has_parent
            || from.path == to.path
            || from.kind != Some(Kind::File) && !from.is_folder() && !options.has("a l")
        {
            return Vec::new();
        }
        if !from.is_folder() {
            self.send_file(tool, from, &to);
            return Vec::new();
        }
        if !to.is_folder() && self.excludes.is_empty() && !options.has("remove-source-files") {
            tool.record_arrival(&to, from.kind);
            tool.disk.copy(from, &to);
            return Vec::new();
        }
        let mut children = tool.disk.list(&from.path);
        children.retain(|(name, child)| !self.is_excluded(name, child, at_top) && child.path != to.path);
        if !to.is_folder() {
            tool.create(&to, Kind::Folder, None);
            to.kind = from.kind;
        } else if options.has("a t p") {
            tool.edit(&to, ChangeKind::Metadata);
        }
        for (name, extra) in if options.has(DELETES) { tool.disk.list(&to.path) } else { Vec::new() } {
            if !tool.disk.child(from, &name).exists() && !self.is_excluded(&name, &extra, at_top) {
                tool.remove(&extra);
            }
        }
        children.into_iter().rev().map(|(name, child)| (child, tool.disk.child(&to, &name))).collect()
    }

    fn send_file(&self, tool: &mut ToolRun<'_>, from: &Place, to: &Place) {
        let both =
            tool.disk.metadata(&from.path).map(Stat::from).zip(tool.disk.metadata(&to.path).map(Stat::from));
        let is_newer = both.as_ref().is_some_and(|(new, old)| old.mtime.0 > new.mtime.0);
        if to.exists() && (self.options.has("ignore-existing") || self.options.has("u") && is_newer) {
            return;
        }
        match both.filter(|(new, old)| {
            (new.size, new.mtime.0) == (old.size, old.mtime.0) && !self.options.has("c I")
        }) {
            Some((new, old)) if (new.mode, new.uid, new.gid) == (old.mode, old.uid, old.gid) => {}
            Some(_) => tool.edit(to, ChangeKind::Metadata),
            None => {
                tool.record_arrival(to, from.kind);
                tool.disk.copy(from, to);
            }
        }
        if self.options.has("remove-source-files") {
            tool.remove(from);
        }
    }
}
