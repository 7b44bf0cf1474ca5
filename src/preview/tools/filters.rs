//! Predicts the output of programs that only read, such as `ls` and `grep`. That output often names the files that a
//! later program changes.
//!
//! `options.only("A d")` asks whether no option was given other than `-A` and `-d`.

use super::ToolRun;
use super::regex::{self, Flavor};
use crate::platform::bytes::OsStrExt;
use crate::preview::disk::{Place, Symlink};
use crate::preview::{Arg, Options};
use crate::shell::escapes::{self, Dialect};

pub fn realpath(tool: &mut ToolRun<'_>, args: &[Arg]) {
    tool.status = None;
    if let [path] = args {
        let place = tool
            .peek(path, Symlink::Follow)
            .filter(|place| place.has_parent && !path.bytes().starts_with(b"-"));
        tool.output = place.map(|place| [place.path.as_os_str().as_bytes(), b"\n"].concat());
    }
}

pub fn readlink(tool: &mut ToolRun<'_>, args: &[Arg]) {
    tool.status = None;
    let options = tool.options(args);
    if options.has("f e m") && options.only("f e m") {
        realpath(tool, &options.operands);
    }
}

pub fn ls(tool: &mut ToolRun<'_>, args: &[Arg]) {
    tool.status = None;
    let options = tool.options(args);
    if tool.wants_output && options.only("1 A d") {
        tool.output = list(tool, &options).map(|mut names| {
            names.sort();
            names.into_iter().flat_map(|name| [name, vec![b'\n']]).flatten().collect()
        });
    }
}

/// Returns the names that `ls` would print, or `None` if they are unknown.
fn list(tool: &mut ToolRun<'_>, options: &Options) -> Option<Vec<Vec<u8>>> {
    let here = [Arg::new(".")];
    let operands = if options.operands.is_empty() { &here } else { &options.operands[..] };
    let mut names = Vec::new();
    for operand in operands {
        let folder =
            tool.peek(operand, Symlink::Follow).filter(|place| place.is_folder() && !options.has("d"));
        match folder {
            // With several folders, `ls` prints headings, so its output counts as unknown.
            Some(_) if operands.len() > 1 => return None,
            Some(folder) => {
                let entries =
                    tool.disk.list(&folder.path).into_iter().map(|(name, _)| name.as_bytes().to_vec());
                names.extend(entries.filter(|name| options.has("A") || !name.starts_with(b".")));
            }
            None => names.extend(
                Place::exists(&tool.peek(operand, Symlink::NoFollow)?).then(|| operand.bytes().to_vec()),
            ),
        }
    }
    // An empty listing is trusted only if no unknown program has run, since such a program may have filled the
    // folder.
    (!names.is_empty() || tool.disk.is_certain()).then_some(names)
}

pub fn cat(tool: &mut ToolRun<'_>, args: &[Arg]) {
    tool.status = None;
    tool.output = match args {
        [] => tool.take_input().map(<[u8]>::to_vec),
        [dash] if dash.text == "-" => tool.take_input().map(<[u8]>::to_vec),
        [file] => tool
            .peek(file, Symlink::Follow)
            .and_then(|place| tool.disk.text(&place))
            .map(|text| text.to_vec()),
        _ => None,
    };
}

/// Predicts `head` and `tail`. The output is known only if every line gets through, since the order of lines from
/// `ls` or `find` is unknown.
pub fn head_or_tail(tool: &mut ToolRun<'_>, args: &[Arg]) {
    tool.status = None;
    // `+2` would parse as a number too, but `tail -n +2` means "from the second line on".
    let number = |text: &str| if text.starts_with('+') { None } else { text.parse().ok() };
    let count = match args {
        [] => Some(10),
        [count] => count.lossy().strip_prefix('-').and_then(|count| number(count.trim_start_matches('n'))),
        [flag, count] if flag.text == "-n" => number(&count.lossy()),
        _ => None,
    };
    if let Some(count) = count {
        let fits = |text: &&[u8]| text.split_inclusive(|&byte| byte == b'\n').count() <= count;
        tool.output = tool.take_input().filter(fits).map(<[u8]>::to_vec);
    }
}

pub fn grep(tool: &mut ToolRun<'_>, args: &[Arg]) {
    const MAX_SEARCHED: usize = 1 << 20;
    tool.status = None;
    let options = tool.options(args);
    let ([pattern], true) = (&options.operands[..], tool.wants_output && options.only("v i x E F")) else {
        return;
    };
    let flavor = match (options.last_of("E F"), tool.name) {
        (Some("E"), _) | (None, "egrep") => Flavor::Extended,
        (Some(_), _) | (None, "fgrep") => Flavor::Fixed,
        (None, _) => Flavor::Basic,
    };
    let text = tool
        .take_input()
        .and_then(|text| str::from_utf8(text).ok())
        .filter(|text| text.len() < MAX_SEARCHED && !text.contains('\0'));
    tool.output = text.and_then(|text| {
        let regex = regex::compile(pattern.value()?, flavor, options.has("i"), options.has("x"))?;
        let lines = text.split_terminator('\n').take_while(|_| tool.disk.budget.spend_late());
        Some(
            lines
                .filter(|line| regex.is_match(line) != options.has("v"))
                .flat_map(|line| line.bytes().chain([b'\n']))
                .collect(),
        )
    });
}

pub fn tr(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let set = |arg: &Arg| -> Option<Vec<u8>> {
        match &escapes::decode(arg.value()?, Dialect::Printf).text[..] {
            b"[:lower:]" | b"a-z" => Some((b'a'..=b'z').collect()),
            b"[:upper:]" | b"A-Z" => Some((b'A'..=b'Z').collect()),
            plain
                if plain.len() == 1
                    || plain.len() < 256 && !plain.contains(&b'-') && !plain.contains(&b'[') =>
            {
                Some(plain.to_vec())
            }
            _ => None,
        }
    };
    let ([from, to], Some(text)) = (args, tool.take_input()) else { return };
    tool.output = if from.text == "-d" {
        set(to).map(|deleted| text.iter().copied().filter(|byte| !deleted.contains(byte)).collect())
    } else {
        set(from).zip(set(to)).and_then(|(from, to)| {
            let last = *to.last()?;
            let translate = |byte: &u8| {
                from.iter().rposition(|known| known == byte).map_or(*byte, |at| *to.get(at).unwrap_or(&last))
            };
            Some(text.iter().map(translate).collect())
        })
    };
}
