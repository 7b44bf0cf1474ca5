//! `%NAME%`, `!NAME!`, a batch file's arguments and the variables of `for`.
//!
//! cmd puts values into the text and parses the result. To keep track of a value that is unknown, empty or secret
//! on its way through the parser, the variable's name is put in between two private characters.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::Scope;
use crate::preview::Arg;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::windows::{local_path, named_as, path_arg};
use crate::preview::interpret::windows_lookup;

const UNKNOWN: char = '\u{e000}';

const NAMED: char = '\u{e001}';

/// Marks a value that came from a wildcard which matched every entry of a folder. The folder's name follows in
/// base 64.
const WHOLE: char = '\u{e003}';

const END: char = '\u{e002}';

/// `text` with marks that say all that [`origin_of`] needs to know about `origin`.
fn marked(text: &str, origin: &Arg) -> String {
    let plain = |name: &str| name.replace(|it: char| !it.is_alphanumeric() && it != '_', "");
    match origin.empty_variable.as_ref().or(origin.secret_variable.as_ref()) {
        _ if !origin.known => format!("{UNKNOWN}{}{END}", plain(text)),
        Some(name) => format!("{text}{NAMED}{}{END}", plain(name)),
        None => match &origin.all_of {
            Some(folder) => {
                format!("{text}{WHOLE}{}{END}", BASE64_URL_SAFE_NO_PAD.encode(&*folder.to_string_lossy()))
            }
            None => text.to_owned(),
        },
    }
}

/// Marks the unresolved parts of a command line that another shell has handed over. They start with `$`.
pub fn with_origin(command: &str, origin: &Arg) -> String {
    if origin.known { command.to_owned() } else { command.replace('$', &format!("{UNKNOWN}{END}$")) }
}

/// Turns `text` back into an argument, which is unknown, empty or secret as the marks in it say.
pub fn origin_of(text: &str) -> Arg {
    let mut arg = Arg::new("");
    for piece in text.split(END) {
        let (before, name) = piece.split_once([UNKNOWN, NAMED, WHOLE]).unwrap_or((piece, ""));
        arg.push(&Arg::new(before));
        if piece.contains(UNKNOWN) {
            arg.push(&Arg::unknown(if name.is_empty() { String::new() } else { format!("%{name}%") }));
        } else if piece.contains(WHOLE) && text.ends_with(END) {
            let folder =
                BASE64_URL_SAFE_NO_PAD.decode(name).ok().and_then(|name| String::from_utf8(name).ok());
            arg.all_of = folder.map(Into::into);
        } else if piece.contains(NAMED) {
            let mut origin = named_as(Arg::new(""), name);
            origin.empty_variable.take_if(|_| origin.secret_variable.is_some());
            arg.push(&origin);
        }
    }
    arg
}

/// The value of an argument of one of cmd's own commands, which drop all quotes.
pub fn value(word: &str) -> Arg {
    origin_of(&word.replace('"', ""))
}

pub fn shown(text: &str) -> String {
    origin_of(text).lossy().into_owned()
}

/// Returns whether `text` starts with `NAME%`. On a command line cmd leaves an unset `%NAME%` as it is, and in a
/// batch file it leaves nothing. An agent's command may reach cmd either way, so guard takes the name for empty,
/// which is the more dangerous reading.
fn starts_with_name(text: &str) -> bool {
    text.split_once('%').is_some_and(|(name, _)| name.len() > 2 && crate::shell::is_name(name.as_bytes()))
}

/// Expands `%NAME%` and a batch file's arguments, such as `%1`, as cmd does when it reads a line.
pub fn expand_percents(process: &mut Process<'_>, scope: &Scope<'_>, line: &str) -> String {
    let is_batch = !scope.batch.is_empty();
    let (mut expanded, mut rest) = (String::new(), line);
    while let Some((before, after)) = rest.split_once('%') {
        expanded += before;
        let argument = |digit: char| match digit {
            '*' => Some(Arg::join(process.shell.arguments.iter().skip(1), b" ")),
            _ => digit.to_digit(10).map(|number| {
                let given = process.shell.arguments.get(number as usize).cloned();
                given.unwrap_or_else(|| named_as(Arg::new(""), &number.to_string()))
            }),
        };
        let found = match after.strip_prefix('%') {
            Some(after) if is_batch => Some(("%".to_owned(), after)),
            _ if is_batch => {
                modified(process.shell, after, argument).or_else(|| named(process, after, '%', true))
            }
            _ => named(process, after, '%', starts_with_name(after)),
        };
        let (value, after) = found.unwrap_or(("%".to_owned(), after));
        (expanded, rest) = (expanded + &value, after);
        if !process.limits.count_bytes(value.len()) {
            break;
        }
    }
    expanded + rest
}

/// Expands what cmd expands just before it runs a command: the variables of `for`, and `!NAME!`.
pub fn expand_late(process: &Process<'_>, scope: &Scope<'_>, text: &str) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(['%', '!']).filter(|_| expanded.len() < 1 << 20) {
        let (sign, after) = rest[at..].split_at(1);
        let variable =
            |letter| scope.loops.iter().rfind(|(name, _)| *name == letter).map(|(_, it)| it.clone());
        let found = if sign == "%" {
            modified(process.shell, after, variable)
        } else {
            named(process, after, '!', false)
        };
        let (value, after) = found.unwrap_or((sign.to_owned(), after));
        (expanded, rest) = (expanded + &rest[..at] + &value, after);
    }
    expanded + rest
}

/// The value of the variable whose name starts `text` and ends at `sign`, and the text after it.
/// Without `may_be_unset`, a name that is no variable's stays as it was written.
fn named<'t>(
    process: &Process<'_>,
    text: &'t str,
    sign: char,
    may_be_unset: bool,
) -> Option<(String, &'t str)> {
    let (reference, after) = text.split_once(sign).filter(|(reference, _)| !reference.is_empty())?;
    let (name, edit) = reference.split_once(':').unwrap_or((reference, ""));
    let value = match name.to_lowercase().as_str() {
        _ if name.contains([' ', '"', '\\', '/']) => return None,
        "cd" => process.shell.logical_folder(),
        "errorlevel" | "random" | "date" | "time" | "cmdcmdline" => Arg::unknown(name),
        _ => windows_lookup::variable(process, name)
            .or_else(|| may_be_unset.then(|| named_as(Arg::new(""), name)))?,
    };
    let value = match edit.split_once('=') {
        _ if edit.is_empty() => value,
        Some((old, new)) if !old.is_empty() && !old.starts_with(['*', '~']) && new.len() <= 64 => {
            value.with_text(value.lossy().replace(old, new))
        }
        _ => Arg::unknown(name),
    };
    Some((marked(&if value.known { value.lossy() } else { name.into() }, &value), after))
}

/// The value of a one-letter variable at the start of `text`, such as `1`, `~dp0` or `~nxF`, and the text after it.
fn modified<'t>(
    shell: &Shell,
    text: &'t str,
    look_up: impl Fn(char) -> Option<Arg>,
) -> Option<(String, &'t str)> {
    let Some(text) = text.strip_prefix('~') else {
        let letter = text.chars().next()?;
        return look_up(letter).map(|value| (marked(&value.lossy(), &value), &text[letter.len_utf8()..]));
    };
    let most =
        text.bytes().take(9).take_while(|byte| b"fdpnxsatz".contains(&byte.to_ascii_lowercase())).count();
    let (length, letter, value) = (0..=most).rev().find_map(|length| {
        let letter = text[length..].chars().next()?;
        Some((length, letter, look_up(letter)?))
    })?;
    let value = part_of_path(
        shell,
        &value.with_text(value.lossy().trim_matches('"')),
        &text[..length].to_lowercase(),
    );
    Some((marked(&value.lossy(), &value), &text[length + letter.len_utf8()..]))
}

/// The drive and folder (`dp`), name (`n`), extension (`x`) or whole (`f`) of a path.
fn part_of_path(shell: &Shell, path: &Arg, parts: &str) -> Arg {
    if parts.is_empty() || path.text.is_empty() {
        return path.clone();
    }
    let (Some(cwd), true) =
        (shell.cwd(), path.known && !parts.contains(['a', 't', 'z', 's']) && parts != "d")
    else {
        return Arg::unknown("path");
    };
    let whole = cwd.join(local_path(path).text);
    let mut text = Arg::new("");
    let extension = whole.extension().map(|extension| format!(".{}", extension.to_string_lossy()));
    let pieces = [
        ('p', path_arg(&whole.parent().unwrap_or(&whole).join(""))),
        ('n', path_arg(whole.file_stem().unwrap_or_default().as_ref())),
        ('x', Arg::new(extension.unwrap_or_default())),
    ];
    pieces.iter().filter(|(part, _)| parts.contains([*part, 'f'])).for_each(|(_, piece)| text.push(piece));
    text
}
