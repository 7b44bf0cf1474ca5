//! Chooses the tracks that an undo takes back, and finds what is on the disk for each of them.

use std::io;
use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::filter::SkipReason;
use super::goal::{IfChanged, Item, Seen};
use super::pass::Pass;
use super::trees;
use super::view::Handle;
use crate::disk::path_map::{PathMap, rebased};
use crate::disk::{git, parallel, value};
use crate::store::Version;
use crate::store::tracks::{self, FolderMoves, Track};

/// Threads look for this many deleted files at a time.
const LOOKED_AT_ONCE: usize = 4096;

pub fn items_of(pass: &mut Pass<'_>, tracks: Vec<Track>) -> Vec<Item> {
    let mut tracks = open_trees(pass, tracks);
    let all_moves = FolderMoves::of(&tracks);
    skip_both_ends(pass, &tracks, &all_moves);
    tracks.retain(|track| is_wanted(pass, track));
    pass.moves = FolderMoves::of(&tracks);
    pass.plan.touched.extend(tracks.iter().flat_map(|track| &track.sources).map(|(list, _)| *list));
    locate(pass, tracks, &all_moves)
}

/// Takes apart each tree in the trash that cannot come back in one rename.
fn open_trees(pass: &mut Pass<'_>, mut tracks: Vec<Track>) -> Vec<Track> {
    let is_saved_tree =
        |track: &Track| track.before().is_some_and(|old| old.is_tree() && old.trashed().is_some());
    tracks.iter().filter(|track| is_saved_tree(track)).for_each(|tree| trees::check_trashed(pass, tree));
    loop {
        let (moves, mut pieces, mut has_opened) = (FolderMoves::of(&tracks), Vec::new(), false);
        for tree in tracks.iter_mut().filter(|track| is_saved_tree(track)) {
            if must_open(pass, tree, &moves) {
                pieces.extend(tree.split_trashed_tree());
                has_opened |= !is_saved_tree(tree);
            }
        }
        if !has_opened {
            return tracks;
        }
        tracks.extend(pieces);
        tracks = tracks::join(tracks);
    }
}

fn must_open(pass: &mut Pass<'_>, tree: &Track, moves: &FolderMoves) -> bool {
    let (home, filter) = (&tree.origin, &pass.filter);
    let is_wanted_in_part =
        filter.holds_skipped(home) || (!filter.is_asked_for(home) && filter.leads_to_asked(home));
    // If a new folder stands at the tree's path, the tree is merged into it, so that what others put there stays.
    let meets_a_folder = match tree.after() {
        Some(successor) => successor.stat.is_dir() && !successor.is_tree(),
        None => {
            !home.ends_with(".git")
                && moves.new_place_of(home).is_some_and(|place| pass.view.has_folder(&place))
        }
    };
    is_wanted_in_part || meets_a_folder
}

/// Skips both ends of each move that has one end skipped, since a move is undone whole or not at all.
fn skip_both_ends(pass: &mut Pass<'_>, tracks: &[Track], folders: &FolderMoves) {
    let filter = &mut pass.filter;
    let is_chosen = |why: SkipReason| matches!(why, SkipReason::Excluded | SkipReason::Hunks);
    let mut moves: Vec<_> = tracks.iter().filter(|track| is_move(track, folders)).collect();
    loop {
        let count = moves.len();
        moves.retain(|track| {
            let stays = [&track.origin, &track.path].into_iter().any(|end| {
                filter.skipped(end).is_some_and(|(_, why)| is_chosen(why))
                    || (filter.holds_skipped(end) && filter.skipped_in(end).any(|(_, why)| is_chosen(why)))
            });
            for end in [&track.origin, &track.path].into_iter().filter(|_| stays) {
                filter.skip(end, SkipReason::Excluded);
            }
            !stays
        });
        if moves.len() == count {
            return;
        }
    }
}

fn is_wanted(pass: &mut Pass<'_>, track: &Track) -> bool {
    let (filter, ends) = (&pass.filter, [&track.origin, &track.path]);
    if !ends.iter().any(|end| filter.is_asked_for(end)) {
        // Deleted folders above a wanted path must come back too. Their other contents can be restored later.
        let leads_there = track.is_dir() && track.after().is_none() && filter.leads_to_asked(&track.origin);
        pass.leave_standing(track, track.is_reported);
        return leads_there;
    }
    let skips = ends.map(|end| filter.skipped(end));
    let Some((top, why)) = skips.iter().rev().flatten().next().copied() else {
        if track.is_dir() && filter.holds_skipped(&track.path) {
            pass.leave_standing(track, false);
        }
        return true;
    };
    // Work that was moved into a build folder, or out of one, is still moved back.
    if why == SkipReason::Stale && (skips.contains(&None) || pass.values.edited.contains(&track.path)) {
        return true;
    }
    pass.report_skipped(track, top, why);
    false
}

/// Finds what is on the disk for each track.
fn locate(pass: &mut Pass<'_>, tracks: Vec<Track>, all_moves: &FolderMoves) -> Vec<Item> {
    let mut items: Vec<Item> = Vec::with_capacity(tracks.len());
    for mut track in tracks {
        let mut found = track.after().and_then(|_| pass.view.find(&track.path));
        if found.is_none()
            && let Some(renamed) = find_renamed(pass, &track)
        {
            found = pass.view.find(&renamed);
            (track.origin, track.path) = (renamed.clone(), renamed);
        }
        let yields = !track.is_reported || value::is_litter(&track.path);
        items.push(Item {
            home: home_of(pass, &track, all_moves),
            found,
            is_moved: is_move(&track, all_moves),
            if_changed: if yields { IfChanged::Yield } else { IfChanged::Conflict },
            in_trash: None,
            track,
        });
    }
    // The file at a deleted file's path may belong to another track, or lie in a tree that is about to go.
    let claimed: FxHashSet<Handle> = items.iter().filter_map(|item| item.found).collect();
    let trees = items.iter().filter(|item| item.track.after().is_some_and(Version::is_tree));
    let trees: PathMap<()> = trees.map(|item| (item.track.path.clone(), ())).collect();
    for deleted in Vec::from_iter(items.iter_mut().filter(|item| item.track.after().is_none()))
        .chunks_mut(LOOKED_AT_ONCE)
    {
        // Nearly always the path is still free and the saved file is there. Several threads check that in advance.
        let look = |item: &mut &mut Item| {
            let saved = item.track.before().and_then(Version::trashed);
            item.in_trash = saved.and_then(|saved| Some(Box::new(saved.symlink_metadata().ok()?.into())));
            let place =
                all_moves.new_place_of(&item.track.origin).filter(|place| trees.nearest(place).is_none())?;
            let is_free =
                place.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
            Some((place, is_free))
        };
        let places = parallel::map(deleted.iter_mut().collect(), look);
        for (item, place) in deleted.iter_mut().zip(places) {
            match place {
                Some((place, true)) => pass.view.put(&place, None),
                Some((place, false)) => {
                    item.found = pass.view.find_uncached(&place).filter(|found| !claimed.contains(found))
                }
                None => {}
            }
        }
    }
    items
}

fn home_of(pass: &Pass<'_>, track: &Track, all_moves: &FolderMoves) -> PathBuf {
    let moved_folder = track.origin.parent().and_then(|folder| all_moves.new_paths.nearest(folder));
    match moved_folder.filter(|(from, _)| !pass.moves.new_paths.contains(from)) {
        Some((from, to)) => rebased(&track.origin, from, &pass.moves.old_paths.follow(to)),
        None => track.origin.clone(),
    }
}

/// Looks for a file that was edited, and that somebody has since renamed with no guard to see it.
fn find_renamed(pass: &Pass<'_>, track: &Track) -> Option<PathBuf> {
    let left =
        track.after().filter(|left| left.stat.is_file() && left.stat.size > 0 && pass.request.merge)?;
    if track.before().is_none()
        || track.origin != track.path
        || git::name_in_git_folder(&track.path).is_some()
    {
        return None;
    }
    let mut arrivals = pass.later.arrivals(&pass.places.workspace).iter().filter(|(path, stat)| {
        let is_same_inode = stat.born != 0 && stat.is_same_inode(&left.stat);
        let seen = Seen { version: Version::unread(path, *stat), real: Some(path) };
        is_same_inode
            || (stat.size == left.stat.size
                && left.hash().is_some()
                && pass.comparer().difference(path, Some(&seen), Some(left)).is_none())
    });
    arrivals.next().filter(|_| arrivals.next().is_none()).map(|(path, _)| path.clone())
}

fn is_move(track: &Track, folders: &FolderMoves) -> bool {
    track.before().is_some() && track.after().is_some() && folders.has_moved(track)
}
