//! Expands cmd's variables: `%NAME%`, `!NAME!`, a batch file's arguments, and the variables of `for` loops.
//!
//! cmd substitutes values into a line as text, and then parses the result. The preview must remember through that
//! parsing whether a value is unknown, empty or secret. So it adds *marks* to the text: a private-use Unicode character
//! that gives the kind of mark, a payload such as the variable's name, and the character `END`.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::Scope;
use crate::preview::Arg;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::windows::{from_variable, local_path, path_arg};
use crate::preview::interpret::windows_lookup;

/// Starts a mark that replaces an unknown value. The variable's name follows.
const UNKNOWN: char = '\u{e000}';

/// Starts a mark after a value that came from an empty or secret variable. The variable's name follows.
const EMPTY_OR_SECRET: char = '\u{e001}';

/// Starts a mark after a value from a wildcard that matched every entry of a folder. The folder's path follows, in
/// base64.
const WHOLE_FOLDER: char = '\u{e003}';

/// Ends a mark.
const END: char = '\u{e002}';

/// The length of a line beyond which no more loop variables or `!NAME!` are expanded, to bound memory.
const MAX_LINE_BYTES: usize = 1 << 20;

/// The longest `new` for which `%NAME:old=new%` is computed. With a longer replacement, the result is unknown.
const MAX_REPLACEMENT_BYTES: usize = 64;

/// The letters that can come between `%~` and a variable, as `dp` does in `%~dp0`.
const MODIFIERS: &[u8] = b"fdpnxsatz";

/// What a reference to an unset variable expands to.
#[derive(Clone, Copy, PartialEq)]
enum IfUnset {
    Empty,
    /// The reference is left as it is written.
    KeepText,
}

/// Returns `text`, which is the text of the value `origin`, with a mark if that value is unknown, empty or secret, or
/// matches a whole folder. [`unmarked`] reads the mark later.
fn marked(text: &str, origin: &Arg) -> String {
    let plain = |name: &str| name.replace(|it: char| !it.is_alphanumeric() && it != '_', "");
    match origin.empty_variable.as_ref().or(origin.secret_variable.as_ref()) {
        _ if !origin.known => format!("{UNKNOWN}{}{END}", plain(text)),
        Some(name) => format!("{text}{EMPTY_OR_SECRET}{}{END}", plain(name)),
        None => match &origin.all_of {
            Some(folder) => {
                format!(
                    "{text}{WHOLE_FOLDER}{}{END}",
                    BASE64_URL_SAFE_NO_PAD.encode(&*folder.to_string_lossy())
                )
            }
            None => text.to_owned(),
        },
    }
}

/// Marks the unknown parts of a command that another shell passes to cmd. If `origin`, the argument that held the
/// command, is unknown, then each `$` is assumed to start an unknown part.
pub fn mark_unknown_parts(command: &str, origin: &Arg) -> String {
    if origin.known { command.to_owned() } else { command.replace('$', &format!("{UNKNOWN}{END}$")) }
}

/// Removes the marks from `text`, and returns an argument that is unknown, empty or secret as those marks say.
pub fn unmarked(text: &str) -> Arg {
    let mut arg = Arg::new("");
    for piece in text.split(END) {
        let (before, name) =
            piece.split_once([UNKNOWN, EMPTY_OR_SECRET, WHOLE_FOLDER]).unwrap_or((piece, ""));
        arg.push(&Arg::new(before));
        if piece.contains(UNKNOWN) {
            arg.push(&Arg::unknown(if name.is_empty() { String::new() } else { format!("%{name}%") }));
        } else if piece.contains(WHOLE_FOLDER) && text.ends_with(END) {
            let folder =
                BASE64_URL_SAFE_NO_PAD.decode(name).ok().and_then(|name| String::from_utf8(name).ok());
            arg.all_of = folder.map(Into::into);
        } else if piece.contains(EMPTY_OR_SECRET) {
            let mut origin = from_variable(Arg::new(""), name);
            origin.empty_variable.take_if(|_| origin.secret_variable.is_some());
            arg.push(&origin);
        }
    }
    arg
}

/// Returns the value of an operand of a cmd builtin, without its quotes and marks.
pub fn unquoted(word: &str) -> Arg {
    unmarked(&word.replace('"', ""))
}

/// Returns `text` without its marks, for a message.
pub fn shown(text: &str) -> String {
    unmarked(text).lossy().into_owned()
}

/// Returns whether `text` starts with `NAME%`, where the name is an identifier of at least three characters.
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
                given.unwrap_or_else(|| from_variable(Arg::new(""), &number.to_string()))
            }),
        };
        let found = match after.strip_prefix('%') {
            Some(after) if is_batch => Some(("%".to_owned(), after)),
            _ if is_batch => expand_letter(process.shell, after, argument)
                .or_else(|| expand_named(process, after, '%', IfUnset::Empty)),
            // At the prompt cmd leaves an unset `%NAME%` as it is, and in a batch file it expands to nothing. An
            // agent's command may reach cmd either way, so guard assumes the second, which is more dangerous.
            _ if starts_with_name(after) => expand_named(process, after, '%', IfUnset::Empty),
            _ => expand_named(process, after, '%', IfUnset::KeepText),
        };
        let (value, after) = found.unwrap_or(("%".to_owned(), after));
        (expanded, rest) = (expanded + &value, after);
        if !process.limits.count_bytes(value.len()) {
            break;
        }
    }
    expanded + rest
}

/// Expands the variables of `for` loops and `!NAME!`, which cmd does just before it runs a command.
pub fn expand_late(process: &Process<'_>, scope: &Scope<'_>, text: &str) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(['%', '!']).filter(|_| expanded.len() < MAX_LINE_BYTES) {
        let (sign, after) = rest[at..].split_at(1);
        let variable =
            |letter| scope.loops.iter().rfind(|(name, _)| *name == letter).map(|(_, it)| it.clone());
        let found = if sign == "%" {
            expand_letter(process.shell, after, variable)
        } else {
            expand_named(process, after, '!', IfUnset::KeepText)
        };
        let (value, after) = found.unwrap_or((sign.to_owned(), after));
        (expanded, rest) = (expanded + &rest[..at] + &value, after);
    }
    expanded + rest
}

/// Expands a `%NAME%` or `!NAME!` reference. `text` starts after the opening `sign`. Returns the marked value and the
/// text after the reference, or `None` if the text is to be left as it is.
fn expand_named<'t>(
    process: &Process<'_>,
    text: &'t str,
    sign: char,
    if_unset: IfUnset,
) -> Option<(String, &'t str)> {
    let (reference, after) = text.split_once(sign).filter(|(reference, _)| !reference.is_empty())?;
    let (name, edit) = reference.split_once(':').unwrap_or((reference, ""));
    let value = match name.to_lowercase().as_str() {
        _ if name.contains([' ', '"', '\\', '/']) => return None,
        "cd" => process.shell.logical_folder(),
        "errorlevel" | "random" | "date" | "time" | "cmdcmdline" => Arg::unknown(name),
        _ => windows_lookup::variable(process, name)
            .or_else(|| (if_unset == IfUnset::Empty).then(|| from_variable(Arg::new(""), name)))?,
    };
    let value = match edit.split_once('=') {
        _ if edit.is_empty() => value,
        Some((old, new))
            if !old.is_empty() && !old.starts_with(['*', '~']) && new.len() <= MAX_REPLACEMENT_BYTES =>
        {
            value.with_text(value.lossy().replace(old, new))
        }
        _ => Arg::unknown(name),
    };
    Some((marked(&if value.known { value.lossy() } else { name.into() }, &value), after))
}

/// Expands a one-character variable with any modifiers, such as `%1`, `%~dp0` or `%~nxF`. `text` starts after the `%`.
/// Returns the marked value and the text after the reference, or `None` if `look_up` knows no such variable.
fn expand_letter<'t>(
    shell: &Shell,
    text: &'t str,
    look_up: impl Fn(char) -> Option<Arg>,
) -> Option<(String, &'t str)> {
    let Some(text) = text.strip_prefix('~') else {
        let letter = text.chars().next()?;
        return look_up(letter).map(|value| (marked(&value.lossy(), &value), &text[letter.len_utf8()..]));
    };
    let most = text
        .bytes()
        .take(MODIFIERS.len())
        .take_while(|byte| MODIFIERS.contains(&byte.to_ascii_lowercase()))
        .count();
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

/// Returns the parts of `path` that the modifiers in `parts` select: the drive and folder (`dp`), the name (`n`), the
/// extension (`x`) or the full path (`f`).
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
