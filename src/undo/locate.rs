//! Chooses the tracks that an undo takes back, and finds their files on the disk. A track is one file's changes.

use std::io;
use std::path::PathBuf;

use rustc_hash::FxHashSet;

use super::filter::SkipReason;
use super::goal::{IfChanged, LocatedTrack, SeenFile};
use super::pass::PlanningPass;
use super::trees;
use super::view::Handle;
use crate::disk::path_map::{PathMap, rebased};
use crate::disk::{git, parallel, value};
use crate::store::Version;
use crate::store::tracks::{self, FolderMoves, Track};

/// How many deleted files are looked up in one parallel batch.
const LOOKUP_BATCH: usize = 4096;

/// Drops the tracks that the request leaves out, and pairs each remaining track with what is on the disk for it.
pub fn locate_tracks(pass: &mut PlanningPass<'_>, tracks: Vec<Track>) -> Vec<LocatedTrack> {
    let mut tracks = split_trashed_folders(pass, tracks);
    let all_moves = FolderMoves::of(&tracks);
    skip_both_ends(pass, &tracks, &all_moves);
    tracks.retain(|track| is_wanted(pass, track));
    pass.moves = FolderMoves::of(&tracks);
    pass.plan.touched.extend(tracks.iter().flat_map(|track| &track.sources).map(|(index, _)| *index));
    find_on_disk(pass, tracks, &all_moves)
}

/// Splits each folder that was trashed in one rename into a track for each of its entries, if the folder cannot be
/// restored in one rename.
fn split_trashed_folders(pass: &mut PlanningPass<'_>, mut tracks: Vec<Track>) -> Vec<Track> {
    let is_saved_tree =
        |track: &Track| track.before().is_some_and(|old| old.is_tree() && old.trashed().is_some());
    tracks.iter().filter(|track| is_saved_tree(track)).for_each(|tree| trees::check_trashed(pass, tree));
    loop {
        let (moves, mut pieces, mut has_split) = (FolderMoves::of(&tracks), Vec::new(), false);
        for tree in tracks.iter_mut().filter(|track| is_saved_tree(track)) {
            if must_split(pass, tree, &moves) {
                pieces.extend(tree.split_trashed_tree());
                has_split |= !is_saved_tree(tree);
            }
        }
        if !has_split {
            return tracks;
        }
        tracks.extend(pieces);
        tracks = tracks::join(tracks);
    }
}

/// Returns whether a trashed folder must be restored entry by entry, because only part of it is wanted or because
/// another folder is at its path.
fn must_split(pass: &mut PlanningPass<'_>, tree: &Track, moves: &FolderMoves) -> bool {
    let (origin, filter) = (&tree.origin, &pass.filter);
    let is_wanted_in_part =
        filter.holds_skipped(origin) || (!filter.is_asked_for(origin) && filter.leads_to_asked(origin));
    // The trashed folder is merged into a new folder at its path, so that what others have put there is kept.
    let meets_a_folder = match tree.after() {
        Some(successor) => successor.stat.is_dir() && !successor.is_tree(),
        None => {
            !origin.ends_with(".git")
                && moves.new_place_of(origin).is_some_and(|place| pass.view.has_folder(&place))
        }
    };
    is_wanted_in_part || meets_a_folder
}

/// Skips both ends of each move that has one end skipped, since a move is undone whole or not at all.
fn skip_both_ends(pass: &mut PlanningPass<'_>, tracks: &[Track], folders: &FolderMoves) {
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
            if stays {
                filter.skip(&track.origin, SkipReason::Excluded);
                filter.skip(&track.path, SkipReason::Excluded);
            }
            !stays
        });
        if moves.len() == count {
            return;
        }
    }
}

/// Returns whether the track is to be undone. If it is left out, this also records that in the plan.
fn is_wanted(pass: &mut PlanningPass<'_>, track: &Track) -> bool {
    let (filter, ends) = (&pass.filter, [&track.origin, &track.path]);
    if !ends.iter().any(|end| filter.is_asked_for(end)) {
        // Deleted folders above a wanted path must come back too. Their other contents can be restored later.
        let leads_there = track.is_dir() && track.after().is_none() && filter.leads_to_asked(&track.origin);
        pass.record_not_undone(track, track.is_reported);
        return leads_there;
    }
    let skips = ends.map(|end| filter.skipped(end));
    let Some((top, why)) = skips.iter().rev().flatten().next().copied() else {
        if track.is_dir() && filter.holds_skipped(&track.path) {
            // The folder holds a skipped path, so its own change is recorded as not undone, for a later rollback.
            let makes_partial = false;
            pass.record_not_undone(track, makes_partial);
        }
        return true;
    };
    // Skipping a build folder does not cover a file that was moved into or out of it, or that an edit tool wrote.
    if why == SkipReason::StaleBuild && (skips.contains(&None) || pass.values.edited.contains(&track.path)) {
        return true;
    }
    pass.report_skipped(track, top, why);
    false
}

/// Finds what is on the disk for each track.
fn find_on_disk(
    pass: &mut PlanningPass<'_>,
    tracks: Vec<Track>,
    all_moves: &FolderMoves,
) -> Vec<LocatedTrack> {
    let mut located_tracks: Vec<LocatedTrack> = Vec::with_capacity(tracks.len());
    for mut track in tracks {
        let mut found = track.after().and_then(|_| pass.view.find(&track.path));
        if found.is_none()
            && let Some(renamed) = find_renamed(pass, &track)
        {
            found = pass.view.find(&renamed);
            (track.origin, track.path) = (renamed.clone(), renamed);
        }
        let is_minor = !track.is_reported || value::is_litter(&track.path);
        located_tracks.push(LocatedTrack {
            destination: destination_of(pass, &track, all_moves),
            found,
            is_moved: is_move(&track, all_moves),
            if_changed: if is_minor { IfChanged::KeepFile } else { IfChanged::Conflict },
            in_trash: None,
            track,
        });
    }
    // Next, find what has taken the place of each deleted file. A file does not count if it belongs to another track,
    // or lies in a folder that the undo removes whole.
    let claimed: FxHashSet<Handle> = located_tracks.iter().filter_map(|located| located.found).collect();
    let trees = located_tracks.iter().filter(|located| located.track.after().is_some_and(Version::is_tree));
    let trees: PathMap<()> = trees.map(|located| (located.track.path.clone(), ())).collect();
    for deleted in Vec::from_iter(located_tracks.iter_mut().filter(|located| located.track.after().is_none()))
        .chunks_mut(LOOKUP_BATCH)
    {
        // Nearly always the path is still free and the saved file is there. Several threads check that in advance.
        let look_up = |located: &mut &mut LocatedTrack| {
            let saved = located.track.before().and_then(Version::trashed);
            located.in_trash = saved.and_then(|saved| Some(Box::new(saved.symlink_metadata().ok()?.into())));
            let place = all_moves
                .new_place_of(&located.track.origin)
                .filter(|place| trees.nearest(place).is_none())?;
            let is_free =
                place.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
            Some((place, is_free))
        };
        let places = parallel::map(deleted.iter_mut().collect(), look_up);
        for (located, place) in deleted.iter_mut().zip(places) {
            match place {
                Some((place, true)) => pass.view.put(&place, None),
                Some((place, false)) => {
                    located.found = pass.view.find_uncached(&place).filter(|found| !claimed.contains(found))
                }
                None => {}
            }
        }
    }
    located_tracks
}

/// Returns the path that the track's file goes back to. `all_moves` includes the folder moves that are not being
/// undone, and a file stays inside such a moved folder.
fn destination_of(pass: &PlanningPass<'_>, track: &Track, all_moves: &FolderMoves) -> PathBuf {
    let moved_folder = track.origin.parent().and_then(|folder| all_moves.new_paths.nearest(folder));
    match moved_folder.filter(|(from, _)| !pass.moves.new_paths.contains(from)) {
        Some((from, to)) => rebased(&track.origin, from, &pass.moves.old_paths.follow(to)),
        None => track.origin.clone(),
    }
}

/// Searches the workspace for a file that the operations edited, and that was later renamed without guard recording it.
/// Returns its new path if exactly one file has its inode or its content.
fn find_renamed(pass: &PlanningPass<'_>, track: &Track) -> Option<PathBuf> {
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
        let seen = SeenFile { version: Version::unread(path, *stat), disk_path: Some(path) };
        is_same_inode
            || (stat.size == left.stat.size
                && left.hash().is_some()
                && pass.comparer().difference(path, Some(&seen), Some(left)).is_none())
    });
    arrivals.next().filter(|_| arrivals.next().is_none()).map(|(path, _)| path.clone())
}

/// Returns whether the track's file was moved itself, as opposed to only going along with its folder.
fn is_move(track: &Track, folders: &FolderMoves) -> bool {
    track.before().is_some() && track.after().is_some() && folders.has_moved(track)
}
