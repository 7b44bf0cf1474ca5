//! Models of `tar`, and of `gzip` and the other compressors.

use std::fs::File;

use super::{ToolRun, WriteMode};
use crate::disk::change::ChangeKind;
use crate::platform::files::FileExt;
use crate::preview::Arg;
use crate::preview::disk::Kind;

const BLOCK: u64 = 512;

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
                tool.existing(operand, false).inspect(|place| tool.remove(place));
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

/// Turns the old style, `tar xfC a b`, into `tar -x -f a -C b`.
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

fn extract(tool: &mut ToolRun<'_>, folder: &Arg, name: &[u8], kind: Kind, keeps_old: bool) {
    let path = Arg::join([folder, &Arg::new(name.strip_suffix(b"/").unwrap_or(name))], b"/");
    path.parent().inspect(|parent| tool.create_folders(parent));
    match tool.locate(&path, false) {
        Some(place) if place.is_folder() => tool.edit(&place, ChangeKind::Metadata),
        Some(place) if !(keeps_old && place.exists()) => tool.create(&place, kind, None),
        _ => {}
    }
}

/// The names in an archive that is not compressed.
fn members(tool: &mut ToolRun<'_>, archive: &Arg) -> Option<Vec<(Vec<u8>, Kind)>> {
    let place = tool.peek(archive, true).filter(|place| place.kind == Some(Kind::File))?;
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
        header[257..].starts_with(b"ustar").then_some(())?;
        let size = u64::from_str_radix(str::from_utf8(&text(&header[124..136])).ok()?.trim(), 8).ok()?;
        if let kind @ (b'L' | b'x') = header[156] {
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
        } else if !b"gK".contains(&header[156]) {
            let prefix = if header[262] == 0 { text(&header[345..500]) } else { Vec::new() };
            let name = long_name.take().unwrap_or_else(|| [prefix, text(&header[..100])].join(&b'/'));
            let kind = [(b'5', Kind::Folder), (b'2', Kind::Link)]
                .iter()
                .find(|(flag, _)| *flag == header[156])
                .map_or(Kind::File, |(_, kind)| *kind);
            // Members whose names lead out of the folder are left out, since tar refuses to extract them.
            members.extend(
                (!name.split(|&byte| byte == b'/').any(|part| part == b"..")).then_some((name, kind)),
            );
        }
        offset += BLOCK + size.next_multiple_of(BLOCK);
    }
    None
}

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
        let Some(from) = tool.existing(file, false) else { continue };
        let name = match (options.value("o"), file.bytes().strip_suffix(suffix)) {
            (Some(name), _) => Some(name.clone()),
            (None, Some(stem)) if unpacks => Some(file.with_text(stem)),
            (None, None) if !unpacks => Some(file.with_text([file.bytes(), suffix].concat())),
            _ => None,
        };
        let is_file = from.kind == Some(Kind::File);
        let result = if is_file { name.and_then(|name| tool.locate(&name, false)) } else { None };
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
