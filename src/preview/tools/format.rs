//! Predicts the programs whose output follows from their arguments alone, such as `echo` and `seq`.

use super::ToolRun;
use crate::preview::{Arg, Options};
use crate::shell::escapes::{self, Dialect};

/// The most bytes of output that are worked out. Longer output counts as unknown.
const MAX_OUTPUT: usize = 8 << 20;

pub fn echo(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let is_option = |arg: &&Arg| matches!(arg.bytes(), [b'-', letters @ ..] if !letters.is_empty() && letters.iter().all(|l| b"neE".contains(l)));
    let (options, words) = args.split_at(args.iter().take_while(is_option).count());
    let options = Options::parse(options, "");
    tool.output = Arg::join(words, b" ").value().map(|text| {
        let decoded = (options.last_of("e E") == Some("e")).then(|| escapes::decode(text, Dialect::Echo));
        let (mut text, stopped) =
            decoded.map_or((text.to_vec(), false), |decoded| (decoded.text, decoded.stopped));
        text.extend((!stopped && !options.has("n")).then_some(b'\n'));
        text
    });
}

/// Returns the output of `printf`. It knows `%s`, `%b`, `%d` and `%%`, with a width, and returns `None` for any
/// other format.
pub fn printf(args: &[Arg]) -> Option<Vec<u8>> {
    let args = if args.first()?.text == "--" { &args[1..] } else { args };
    let (format, mut values) = args.split_first()?;
    let mut output = Vec::new();
    loop {
        let (mut rest, unused) = (format.value()?, values.len());
        while let Some(at) = rest.iter().position(|&byte| byte == b'%') {
            output.extend(escapes::decode(&rest[..at], Dialect::Printf).text);
            let after = &rest[at + 1..];
            let (width, after) =
                after.split_at(after.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let (&conversion, after) = after.split_first()?;
            let mut value = || values.split_off_first().map_or(Some(&[][..]), Arg::value);
            let text = match conversion {
                b'%' => vec![b'%'],
                b's' => value()?.to_vec(),
                b'b' => {
                    Some(escapes::decode(value()?, Dialect::Echo)).filter(|decoded| !decoded.stopped)?.text
                }
                b'd' => value()
                    .filter(|number| {
                        matches!(*number, b"0" | [b'1'..=b'9', ..]) && number.iter().all(u8::is_ascii_digit)
                    })?
                    .to_vec(),
                _ => return None,
            };
            let padding = if width.starts_with(b"0") && conversion == b'd' { b'0' } else { b' ' };
            let width = if width.is_empty() { 0 } else { str::from_utf8(width).ok()?.parse::<u8>().ok()? };
            output.extend(
                std::iter::repeat_n(padding, usize::from(width).saturating_sub(text.len())).chain(text),
            );
            rest = after;
        }
        output.extend(escapes::decode(rest, Dialect::Printf).text);
        if values.is_empty() || values.len() == unused {
            return Some(output);
        }
        if output.len() > MAX_OUTPUT || format.text.len().saturating_mul(args.len()) > MAX_OUTPUT {
            return None;
        }
    }
}

pub fn seq(tool: &mut ToolRun<'_>, args: &[Arg]) {
    const MAX_NUMBERS: i64 = 50_000;
    let numbers: Option<Vec<i64>> =
        args.iter().map(|arg| arg.lossy().parse::<i32>().ok().map(i64::from)).collect();
    let (first, step, last) = match numbers.as_deref() {
        Some(&[last]) => (1, 1, last),
        Some(&[first, last]) => (first, 1, last),
        Some(&[first, step, last]) if step != 0 => (first, step, last),
        _ => return,
    };
    let count = ((last - first) * step.signum()).div_euclid(step.abs()) + 1;
    if count <= MAX_NUMBERS && tool.wants_output {
        tool.output =
            Some((0..count).flat_map(|index| format!("{}\n", first + index * step).into_bytes()).collect());
    }
}

pub fn basename(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = Options::parse(args, "+");
    let (path, suffix) = match &options.operands[..] {
        _ if !options.given.is_empty() || args.iter().any(|arg| !arg.known) => return,
        [path] => (path, &[][..]),
        [path, suffix] => (path, suffix.bytes()),
        _ => return,
    };
    let name = match path.last_part() {
        [] => &path.bytes()[..path.text.len().min(1)],
        name => name.strip_suffix(suffix).filter(|stem| !stem.is_empty()).unwrap_or(name),
    };
    tool.output = Some([name, b"\n"].concat());
}

pub fn dirname(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let options = Options::parse(args, "");
    let ([path], true) = (&options.operands[..], options.given.is_empty()) else { return };
    tool.output = path.value().map(|path| {
        let cut = |end: usize, slashes: bool| {
            path[..end].iter().rposition(|&byte| (byte == b'/') != slashes).map_or(0, |at| at + 1)
        };
        // From the end, this drops the trailing slashes, then the last name, and then the slashes before that name.
        match &path[..cut(cut(cut(path.len(), true), false), true)] {
            [] if path.starts_with(b"/") => b"/\n".to_vec(),
            [] => b".\n".to_vec(),
            folder => [folder, b"\n"].concat(),
        }
    });
}
