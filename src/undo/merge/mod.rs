//! The three-way merge of lines that lets an undo keep later edits. A merge that is silently wrong is worse than a
//! refusal, so a merge succeeds only where there is one way to read the edits.

use std::ops::Range;

use rustc_hash::FxHashSet;
use similar::DiffTag;

use crate::history::lines;

/// A larger file is not merged, since comparing its lines would keep the user waiting.
pub const LARGEST_TEXT: u64 = 16 << 20;

type Lines<'a> = [&'a [u8]];

/// A range of lines in the base text, with what the two sides of the merge have in its place.
struct Region<'a> {
    base: &'a Lines<'a>,
    /// The lines in the file as it is now, with the later edits.
    kept: &'a Lines<'a>,
    /// The lines that the undo wants to restore.
    wanted: &'a Lines<'a>,
}

/// Returns whether the bytes are text, which means that they hold no NUL. Lines are compared as bytes, in any encoding.
pub fn is_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0)
}

/// Merges into `kept`, which is `base` with somebody's later edits, the changes that turn `base` into `wanted`. Returns
/// `None` if the two sets of changes overlap or are adjacent, or if any of the three texts is binary.
pub fn merge(base: &[u8], kept: &[u8], wanted: &[u8]) -> Option<Vec<u8>> {
    if ![base, kept, wanted].into_iter().all(is_text) {
        return None;
    }
    let mut texts = [base, kept, wanted].map(lines::split);
    let forwards = merge_lines(&texts)?.concat();
    // Among lines that repeat, a diff can put an edit in several places, and it prefers the last. If the place matters,
    // the same merge from the other end gives another text.
    texts.iter_mut().for_each(|lines| lines.reverse());
    let mut backwards = merge_lines(&texts)?;
    backwards.reverse();
    (forwards == backwards.concat()).then_some(forwards)
}

/// Merges into `kept` the changes that turn `base` into `wanted`, with git's conflict markers around those that make
/// [`merge`] fail.
pub fn with_markers(base: &[u8], kept: &[u8], wanted: &[u8]) -> Vec<u8> {
    let texts = [base, kept, wanted].map(lines::split);
    let regions = regions(&texts);
    let is_clean = regions.iter().all(|region| region.resolve().is_some());
    let line_end: &[u8] =
        if texts[1].first().is_some_and(|line| line.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" };
    let mut text = Vec::new();
    for region in regions {
        // If no region conflicts, the merge failed because some edit fits in several places. It is not known which, so
        // every change that the undo makes gets markers.
        if let Some(lines) = region.resolve().filter(|_| !is_clean || region.base == region.wanted) {
            text.extend(lines.concat());
            continue;
        }
        for (marker, lines) in
            [("<<<<<<< now", region.kept), ("=======", region.wanted), (">>>>>>> undone", &[])]
        {
            if !text.is_empty() && !text.ends_with(b"\n") {
                text.extend(line_end);
            }
            text.extend([marker.as_bytes(), line_end, &lines.concat()].concat());
        }
    }
    text
}

/// Merges the lines of the base, kept and wanted texts, in that order. Returns `None` if the merge is not certain.
fn merge_lines<'a>(texts: &'a [Vec<&'a [u8]>; 3]) -> Option<Vec<&'a [u8]>> {
    let regions = regions(texts);
    // If both sides removed a line and one of them has it elsewhere, that side may have moved it, and the merge cannot
    // tell whether the line should stay. A line that occurs all over the file is no sign of a move.
    let suggests_a_move = |line: &&[u8]| {
        !texts[2].contains(line) || texts[0].iter().filter(|other| *other == line).nth(1).is_none()
    };
    let contested =
        regions.iter().filter(|region| region.kept == region.wanted && region.base != region.kept);
    let gone: FxHashSet<&[u8]> = contested.flat_map(|region| region.base).copied().collect();
    let changed_sides = regions
        .iter()
        .flat_map(|region| [region.kept, region.wanted].into_iter().filter(|side| *side != region.base));
    let moved: FxHashSet<&[u8]> =
        changed_sides.flatten().copied().filter(|line| gone.contains(line)).collect();
    if moved.iter().any(suggests_a_move) || has_edit_inside_replacement(&regions, &texts[0]) {
        return None;
    }
    regions.iter().map(Region::resolve).collect::<Option<Vec<_>>>().map(|parts| parts.concat())
}

/// Returns whether a later edit lies inside a passage that the undo replaces. A diff splits such a passage wherever its
/// old and new text happen to share a frequent line, such as a blank one, so the edit has no certain place among the
/// pieces.
fn has_edit_inside_replacement(regions: &[Region<'_>], base: &Lines<'_>) -> bool {
    let mut seen = FxHashSet::default();
    let common: FxHashSet<&[u8]> = base.iter().copied().filter(|line| !seen.insert(*line)).collect();
    let ends_passage = |region: &Region<'_>| {
        region.base == region.wanted && !region.base.iter().all(|line| common.contains(line))
    };
    let is_replaced = |region: &Region<'_>| region.base != region.wanted && !region.wanted.is_empty();
    let is_contested = |region: &Region<'_>| {
        region.base != region.wanted && ![region.base, region.wanted].contains(&region.kept)
    };
    regions
        .split(ends_passage)
        .any(|passage| passage.iter().any(is_replaced) && passage.iter().any(is_contested))
}

/// Splits the three texts into regions at each line of the base that both sides still have.
fn regions<'a>([base, kept, wanted]: &'a [Vec<&'a [u8]>; 3]) -> Vec<Region<'a>> {
    let places_in = |side: &Lines<'_>| {
        let mut places = vec![None; base.len()];
        for edit in lines::edits(base, side).iter().filter(|edit| edit.tag() == DiffTag::Equal) {
            edit.old_range().zip(edit.new_range()).for_each(|(old, new)| places[old] = Some(new));
        }
        places
    };
    let shared = (0..).zip(places_in(kept).into_iter().zip(places_in(wanted)));
    let shared = shared.filter_map(|(at, (kept, wanted))| Some([at, kept?, wanted?]));
    let region = |[in_base, in_kept, in_wanted]: [Range<usize>; 3]| Region {
        base: &base[in_base],
        kept: &kept[in_kept],
        wanted: &wanted[in_wanted],
    };
    let (mut regions, mut start) = (Vec::new(), [0; 3]);
    for line in shared {
        regions.extend((line != start).then(|| region([0, 1, 2].map(|side| start[side]..line[side]))));
        regions.push(region(line.map(|at| at..at + 1)));
        start = line.map(|at| at + 1);
    }
    regions.push(region([start[0]..base.len(), start[1]..kept.len(), start[2]..wanted.len()]));
    regions
}

impl<'a> Region<'a> {
    /// Returns the merged lines of the region, or `None` if the two sides conflict.
    fn resolve(&self) -> Option<Vec<&'a [u8]>> {
        let Self { base, kept, wanted } = *self;
        if base == wanted || kept == wanted {
            return Some(kept.into());
        } else if base == kept {
            return Some(wanted.into());
        } else if !wanted.is_empty() {
            return None;
        }
        // The undo only removes lines here. That is safe if they occur exactly once, unchanged, among the kept lines.
        let mut starts =
            (0..).zip(kept.windows(base.len())).filter(|(_, lines)| *lines == base).map(|(at, _)| at);
        let start = starts.next().filter(|_| starts.next().is_none())?;
        Some([&kept[..start], &kept[start + base.len()..]].concat())
    }
}

#[cfg(test)]
mod tests;
