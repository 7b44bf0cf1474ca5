//! Predicts what `tar`, `gzip` and the other compressors do to files.
//!
//! `options.has("c t")` asks whether `-c` or `-t` was given.

use std::fs::File;
use std::ops::Range;

use super::{ToolRun, WriteMode};
use crate::disk::change::ChangeKind;
use crate::platform::files::FileExt;
use crate::preview::Arg;
use crate::preview::disk::{Kind, Symlink};

/// The size of a tar header, and the unit to which a member's data is padded.
const BLOCK: u64 = 512;

// The positions of the fields in a tar header.
const NAME: Range<usize> = 0..100;
const SIZE: Range<usize> = 124..136;
const TYPE_FLAG: usize = 156;
const MAGIC: usize = 257;
/// The byte after "ustar". It is zero in a POSIX header, and only that kind of header has a `PREFIX`.
const MAGIC_END: usize = 262;
const PREFIX: Range<usize> = 345..500;

pub fn tar(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(&with_dashes(args));
    let archive = options.value("f").filter(|file| file.text != "-");
    tool.status = None;
    if options.has("I to-command checkpoint-action F g index-file volno-file backup") {
        tool.not_modelled();
    }
    if options.has("c r u A delete") {
        archive.inspect(|file| tool.write(file, WriteMode::Overwrite));
        if options.has("remove-files") && options.has("C T X exclude") {
            tool.note("tar deletes the files that it packs".into());
        } else if options.has("remove-files") {
            for operand in &options.operands {
                tool.existing(operand, Symlink::NoFollow).inspect(|place| tool.remove(place));
            }
        }
    } else if options.has("x") && !options.has("O") {
        let folder = options.value("C").cloned().unwrap_or(Arg::new("."));
        let is_plain =
            options.operands.is_empty() && options.values("C").count() < 2 && options.only("x f C v p m o k");
        let listed = if is_plain { archive.and_then(|archive| members(tool, archive)) } else { None };
        match listed {
            Some(members) => {
                members.iter().for_each(|(name, kind)| extract(tool, &folder, name, *kind, options.has("k")))
            }
            None => tool.note_about("unpacking into", &folder),
        }
    }
}

/// Rewrites tar's old style of options, so that `tar xfC a b` becomes `tar -x -f a -C b`.
fn with_dashes(args: &[Arg]) -> Vec<Arg> {
    let Some((letters, mut rest)) =
        args.split_first().filter(|(first, _)| first.known && !first.bytes().starts_with(b"-"))
    else {
        return args.to_vec();
    };
    let mut dashed = Vec::new();
    for letter in letters.bytes().iter().take(64) {
        dashed.push(Arg::new([b'-', *letter]));
        if b"fCTXbIHgNKLVF".contains(letter) {
            dashed.extend(rest.split_off_first().cloned());
        }
    }
    [&dashed, rest].concat()
}

/// Predicts the extraction of the member `name` into `folder`. With `keeps_old`, an existing file is left as it is.
fn extract(tool: &mut ToolRun<'_>, folder: &Arg, name: &[u8], kind: Kind, keeps_old: bool) {
    let path = Arg::join([folder, &Arg::new(name.strip_suffix(b"/").unwrap_or(name))], b"/");
    path.parent().inspect(|parent| tool.create_folders(parent));
    match tool.locate(&path, Symlink::NoFollow) {
        Some(place) if place.is_folder() => tool.edit(&place, ChangeKind::Metadata),
        Some(place) if !(keeps_old && place.exists()) => tool.create(&place, kind, None),
        _ => {}
    }
}

/// Returns the name and type of each member of a tar archive. Returns `None` if the archive is compressed, is
/// changed by the command, or cannot be read in time.
fn members(tool: &mut ToolRun<'_>, archive: &Arg) -> Option<Vec<(Vec<u8>, Kind)>> {
    let place = tool.peek(archive, Symlink::Follow).filter(|place| place.kind == Some(Kind::File))?;
    tool.disk.metadata(&place.path)?;
    let file = File::open(tool.disk.real_path(&place.path)?).ok()?;
    let text = |field: &[u8]| field.split(|&byte| byte == 0).next().unwrap_or_default().to_vec();
    let (mut members, mut offset, mut long_name) = (Vec::new(), 0, None);
    while tool.disk.budget.spend() {
        let mut header = [0; BLOCK as usize];
        file.read_exact_at(&mut header, offset).ok()?;
        if header[0] == 0 && offset > 0 {
            return Some(members);
        }
        header[MAGIC..].starts_with(b"ustar").then_some(())?;
        let size = u64::from_str_radix(str::from_utf8(&text(&header[SIZE])).ok()?.trim(), 8).ok()?;
        // A header of type `L` (GNU) or `x` (pax) carries the long name of the next member. Types `g` and `K` carry
        // other metadata, and are not members either.
        if let kind @ (b'L' | b'x') = header[TYPE_FLAG] {
            let mut data = vec![0; usize::try_from(size).ok().filter(|size| *size < 1 << 16)?];
            file.read_exact_at(&mut data, offset + BLOCK).ok()?;
            let path = |record: &[u8]| {
                Some(record.splitn(2, |&byte| byte == b' ').nth(1)?.strip_prefix(b"path=")?.to_vec())
            };
            long_name = if kind == b'L' {
                Some(text(&data))
            } else {
                data.split(|&byte| byte == b'\n').find_map(path)
            };
        } else if !b"gK".contains(&header[TYPE_FLAG]) {
            let prefix = if header[MAGIC_END] == 0 { text(&header[PREFIX]) } else { Vec::new() };
            let name = long_name.take().unwrap_or_else(|| [prefix, text(&header[NAME])].join(&b'/'));
            let kind = match header[TYPE_FLAG] {
                b'5' => Kind::Folder,
                b'2' => Kind::Link,
                _ => Kind::File,
            };
            // Members with `..` in their names are skipped, since tar refuses to extract them.
            if !name.split(|&byte| byte == b'/').any(|part| part == b"..") {
                members.push((name, kind));
            }
        }
        offset += BLOCK + size.next_multiple_of(BLOCK);
    }
    None
}

/// Predicts `gzip`, `bzip2`, `xz`, `zstd` and their decompressors, which write a new file beside each operand.
pub fn compress(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    if options.has("c t l") {
        return tool.status = None;
    }
    let suffix = match tool.name {
        "bzip2" | "bunzip2" => ".bz2",
        "xz" | "unxz" => ".xz",
        "zstd" | "unzstd" => ".zst",
        _ => ".gz",
    };
    let keeps = if suffix == ".zst" { !options.has("rm") } else { options.has("k") };
    let suffix = options.value("S").map_or(suffix.as_bytes(), Arg::bytes);
    let unpacks = options.has("d") || tool.name.contains("un");
    for file in options.operands.iter().filter(|file| file.text != "-") {
        let Some(from) = tool.existing(file, Symlink::NoFollow) else { continue };
        let name = match (options.value("o"), file.bytes().strip_suffix(suffix)) {
            (Some(name), _) => Some(name.clone()),
            (None, Some(stem)) if unpacks => Some(file.with_text(stem)),
            (None, None) if !unpacks => Some(file.with_text([file.bytes(), suffix].concat())),
            _ => None,
        };
        let is_file = from.kind == Some(Kind::File);
        let result = if is_file { name.and_then(|name| tool.locate(&name, Symlink::NoFollow)) } else { None };
        match result {
            Some(to) if to.is_folder() || to.exists() && !options.has("f") => tool.fail(),
            Some(to) => {
                tool.create(&to, Kind::File, None);
                if !keeps {
                    tool.remove(&from);
                }
            }
            None => tool.note_about("of", file),
        }
    }
}
