//! Predicts the programs that write a stream or an edit into a file, such as `tee`, `sed -i` and `curl -o`.
//!
//! `options.has("e f")` asks whether `-e` or `-f` was given.

use super::{ToolRun, WriteMode};
use crate::disk::change::ChangeKind;
use crate::preview::Arg;
use crate::preview::disk::{Kind, Symlink};

pub fn tee(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    let input = tool.take_input().map(<[u8]>::to_vec);
    tool.output = if tool.name == "tee" { input } else { None };
    for file in &options.operands {
        tool.write(file, if options.has("a") { WriteMode::Append } else { WriteMode::Overwrite });
    }
}

pub fn dd(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let has = |key: &str, flag: &str| {
        args.iter().any(|arg| arg.lossy().starts_with(key) && arg.lossy().contains(flag))
    };
    let appends = has("oflag=", "append") && has("conv=", "notrunc");
    if let Some(file) = args.iter().rfind(|arg| arg.bytes().starts_with(b"of=")) {
        tool.write(&file.tail(3), if appends { WriteMode::Append } else { WriteMode::Overwrite });
    }
    for arg in args.iter().filter(|arg| !arg.known && matches!(arg.bytes().first(), Some(b'$' | b'`'))) {
        tool.note_about("with", arg);
    }
    tool.status = None;
}

/// Records an in-place edit of each of `files`. With a `suffix`, as in `sed -i.bak`, it also records the backup.
fn edit_in_place(tool: &mut ToolRun<'_>, files: &[Arg], suffix: Option<&Arg>, symlink: Symlink) {
    for file in files {
        let Some(place) = tool.existing(file, symlink).filter(|place| !place.is_folder()) else { continue };
        match suffix.filter(|suffix| !suffix.text.is_empty()) {
            Some(suffix) if suffix.bytes().contains(&b'*') => tool.note_about("backup as", suffix),
            Some(suffix) => {
                let name =
                    suffix.with_text([place.path.as_os_str().as_encoded_bytes(), suffix.bytes()].concat());
                tool.locate(&name, Symlink::NoFollow)
                    .into_iter()
                    .for_each(|backup| tool.create(&backup, Kind::File, None));
            }
            None => {}
        }
        if place.kind == Some(Kind::Link) {
            tool.create(&place, Kind::File, None)
        } else {
            tool.edit(&place, ChangeKind::Modify)
        }
    }
}

pub fn sed(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    let mut operands = &options.operands[..];
    let mut suffix = options.value("i");
    // BSD's sed takes the suffix of `-i` as a separate argument. If that would leave no file to edit, the command is
    // read by the rules of GNU's sed, which may be the sed on PATH.
    let leaves_a_file = operands.len() > if options.has("e f") { 1 } else { 2 };
    let is_suffix =
        |arg: &Arg| arg.text.is_empty() || (tool.is_bsd() && leaves_a_file && !arg.bytes().contains(&b'/'));
    if options.has("i") && suffix.is_none() && operands.first().is_some_and(is_suffix) {
        suffix = operands.split_off_first();
    }
    let script = if options.has("e f") { None } else { operands.split_off_first() };
    if options.has("i") {
        edit_in_place(tool, operands, suffix, Symlink::follow_if(options.has("follow-symlinks")));
    }
    if options.has("f")
        || !options
            .values("e")
            .chain(script)
            .all(|script| script.known && only_edits(script.bytes()).is_some())
    {
        tool.not_modelled();
    }
}

/// Returns `Some` if a sed script only edits its input. Returns `None` if it writes to a file, runs a command, or is
/// malformed.
fn only_edits(script: &[u8]) -> Option<()> {
    let mut bytes = script.iter().copied().peekable();
    let skip_to = |bytes: &mut dyn Iterator<Item = u8>, end: u8| loop {
        match bytes.next()? {
            b'\\' => drop(bytes.next()),
            byte if byte == end => return Some(()),
            _ => {}
        }
    };
    while let Some(byte) = bytes.next() {
        match byte {
            b'w' | b'W' | b'e' => return None,
            b'/' => skip_to(&mut bytes, b'/')?,
            b'\\' => bytes.next().and_then(|delimiter| skip_to(&mut bytes, delimiter))?,
            b's' | b'y' => {
                let delimiter = bytes.next()?;
                skip_to(&mut bytes, delimiter)?;
                skip_to(&mut bytes, delimiter)?;
                while bytes.next_if(|flag| b"gpiImM0123456789".contains(flag)).is_some() {}
            }
            b'a' | b'i' | b'c' | b'r' | b'R' | b'#' => skip_to(&mut bytes, b'\n').unwrap_or(()),
            b':' | b'b' | b't' | b'T' => while bytes.next_if(|byte| !b";\n".contains(byte)).is_some() {},
            _ => {}
        }
    }
    Some(())
}

/// Predicts the in-place edits of `perl -i` and `ruby -i`. The code may do anything else too, so the list of changes is
/// marked as incomplete.
pub fn perl(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    if options.has("i") {
        let files = options.operands.get(usize::from(!options.has("e"))..).unwrap_or_default();
        edit_in_place(tool, files, options.value("i"), Symlink::NoFollow);
    }
    tool.not_modelled();
}

pub fn awk(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    let mut operands = &options.operands[..];
    let program = if options.has("f e") { None } else { operands.split_off_first() };
    if options.values("i").any(|library| library.bytes().starts_with(b"inplace")) {
        edit_in_place(tool, operands, None, Symlink::NoFollow);
    }
    let only_prints = |program: &Arg| {
        let text = program.lossy();
        let redirects = text.split_once("print").is_some_and(|(_, rest)| rest.contains('>'));
        program.known && !redirects && !text.contains("system") && !text.replace("||", "").contains('|')
    };
    tool.status = None;
    if !program.is_some_and(only_prints) || !options.only("F v i") {
        tool.not_modelled();
    }
}

pub fn sort(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    if options.has("compress-program") {
        tool.not_modelled();
    }
    if let Some(file) = options.value("o") {
        return tool.write(file, WriteMode::Overwrite);
    }
    tool.status = None;
    // This sorts by bytes, while the real order depends on the locale. So only the set of lines in the output can be
    // relied on.
    if options.operands.is_empty() && options.only("z u r") {
        let end = if options.has("z") { 0 } else { b'\n' };
        tool.output =
            tool.take_input().filter(|text| text.last().is_none_or(|last| *last == end)).map(|text| {
                let mut lines: Vec<_> = text.split_inclusive(|&byte| byte == end).collect();
                lines.sort_unstable();
                lines.dedup_by(|a, b| a == b && options.has("u"));
                if options.has("r") {
                    lines.reverse();
                }
                lines.concat()
            });
    }
}

pub fn uniq(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    tool.status = None;
    match &options.operands[..] {
        [] if options.given.is_empty() => {
            tool.output = tool.take_input().map(|text| {
                let mut lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
                lines.dedup();
                lines.concat()
            });
        }
        [_, file] if file.text != "-" => tool.write(file, WriteMode::Overwrite),
        _ => {}
    }
}

/// Returns the file name that `curl -O` takes from a URL.
fn remote_name(url: &Arg) -> Arg {
    let path = url.bytes().split(|byte| b"?#".contains(byte)).next().unwrap_or_default();
    url.with_text(url.with_text(path).last_part())
}

pub fn curl(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    let named = options
        .operands
        .iter()
        .chain(options.values("url"))
        .filter(|_| options.has("O remote-name-all"))
        .map(remote_name);
    for file in options.values("o").cloned().chain(named).filter(|file| file.text != "-") {
        let file =
            options.value("output-dir").map_or(file.clone(), |folder| Arg::join([folder, &file], b"/"));
        if options.has("create-dirs")
            && let Some(folder) = file.parent()
        {
            tool.create_folders(&folder);
        }
        tool.write(&file, WriteMode::Overwrite);
    }
    for option in ["D", "c", "trace", "trace-ascii", "stderr", "etag-save", "libcurl", "hsts", "alt-svc"] {
        options
            .values(option)
            .filter(|file| file.text != "-")
            .for_each(|file| tool.write(file, WriteMode::Overwrite));
    }
    tool.status = None;
    // curl fills in `#1` from a pattern in the address, and `%output{FILE}` writes a file of its own.
    let computes_names = options.values("o").any(|file| file.bytes().contains(&b'#'))
        || (options.has("O remote-name-all")
            && options.operands.iter().any(|url| url.lossy().contains(['[', '{'])))
        || options.values("w").any(|format| format.lossy().contains("%output{"));
    if options.has("K J") || computes_names {
        tool.not_modelled();
    }
}

pub fn wget(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = tool.options(args);
    for (option, writing) in [
        ("O", WriteMode::Overwrite),
        ("o", WriteMode::Overwrite),
        ("save-cookies", WriteMode::Overwrite),
        ("a", WriteMode::Append),
    ] {
        options.value(option).filter(|file| file.text != "-").inspect(|file| tool.write(file, writing));
    }
    tool.status = None;
    // Without `-O`, the server can influence the names of the files.
    if !options.has("O spider") {
        tool.not_modelled();
    }
}
