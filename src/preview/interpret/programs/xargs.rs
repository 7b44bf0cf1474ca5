//! Simulates `xargs` and `parallel`, which turn their input into the arguments of another command.

use crate::preview::interpret::launch::{self, sh_command};
use crate::preview::interpret::limits::MAX_WORDS;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::streams::Input;
use crate::preview::interpret::{Interpreter, control};
use crate::preview::{Arg, Options};
use crate::programs;
use crate::shell::escapes::{self, Dialect};

/// The longest argument that [`substitute`] builds. No real path is that long, so a longer result counts as unknown.
const MAX_SUBSTITUTED_BYTES: usize = 1 << 20;

/// Returns `template` with each `marker` replaced by `item`.
pub fn substitute(template: &Arg, marker: &[u8], item: &Arg) -> Arg {
    let (mut result, mut rest) = (template.with_text(""), template.bytes());
    while let Some(at) = rest.windows(marker.len().max(1)).position(|window| window == marker) {
        result.push(&Arg::new(&rest[..at]));
        result.push(item);
        rest = &rest[at + marker.len()..];
        if result.text.len() > MAX_SUBSTITUTED_BYTES {
            return Arg { known: false, ..template.clone() };
        }
    }
    result.push(&Arg::new(rest));
    result
}

/// Reads the items from standard input or from the `-a` file. `split` divides the text, unless `-d` or `-0` gives a
/// delimiter. Returns the items, or `None` if they are unknown, and the input that they came from.
fn take_items(
    process: &mut Process<'_>,
    options: &Options,
    split: impl FnOnce(&[u8]) -> Option<Vec<Vec<u8>>>,
) -> (Option<Vec<Arg>>, Input) {
    let mut input = options.value("a").map(|file| process.open(file));
    let input = input.as_mut().unwrap_or(process.input);
    let delimiter = match options.value("d") {
        Some(text) => escapes::decode(text.bytes(), Dialect::Printf).text.first().copied(),
        None => options.has("0").then_some(0),
    };
    let items = input.take().and_then(|text| match delimiter {
        Some(delimiter) => Some(records(&text, delimiter)),
        None => split(&text),
    });
    let items = items.filter(|items| items.len() <= MAX_WORDS);
    let to_arg =
        |item: &Vec<u8>| Arg { fed_by: input.fed_by.last().copied().into_iter().collect(), ..Arg::new(item) };
    (items.map(|items| items.iter().map(to_arg).collect()), input.clone())
}

pub fn xargs(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let options = programs::find("xargs").read(&argv[1..]);
    let braces = Arg::new("{}");
    let marker = options
        .value("I")
        .or(options.value("J"))
        .or(options.value("i"))
        .or(options.has("i").then_some(&braces));
    let (items, input) =
        take_items(&mut interpreter.process(), &options, |text| words(text, marker.is_some()));
    let splits_otherwise = options.has("E e L l") && marker.is_none();
    let items = if splits_otherwise { None } else { items };
    let command = if options.operands.is_empty() { vec![Arg::new("echo")] } else { options.operands.clone() };
    let build = |items: &[Arg]| match marker {
        Some(marker) => command.iter().map(|arg| substitute(arg, marker.bytes(), &items[0])).collect(),
        None => [&command, items].concat(),
    };
    let unknown = input.unknown(marker.unwrap_or(&braces).bytes());
    let most = options.value("n").and_then(|most| most.lossy().parse().ok()).filter(|most| *most > 0);
    match items.as_deref() {
        Some([]) if options.has("r") || marker.is_some() || !interpreter.disk.is_certain() => {
            launch::start_without_input(interpreter, "xargs", build(std::slice::from_ref(&unknown)), unknown);
        }
        Some([]) => launch::start_wrapped(interpreter, "xargs", command, None),
        Some(items) => {
            let size = if marker.is_some() { 1 } else { most.unwrap_or(items.len()) };
            start_for_each(interpreter, "xargs", items.chunks(size), unknown, build);
        }
        None => {
            launch::start_wrapped(interpreter, "xargs", build(std::slice::from_ref(&unknown)), Some(unknown))
        }
    }
    interpreter.shell.set_status(None);
}

/// Simulates the command that `build` makes from each batch of items. If time runs out, one command with the item
/// `unknown` represents the remaining batches.
fn start_for_each<'a>(
    interpreter: &mut Interpreter,
    wrapper: &str,
    batches: impl Iterator<Item = &'a [Arg]>,
    unknown: Arg,
    build: impl Fn(&[Arg]) -> Vec<Arg>,
) {
    for (round, batch) in batches.enumerate() {
        if !control::has_time_for(&mut interpreter.disk.budget, round) || interpreter.limits.is_halted() {
            return launch::start_wrapped(
                interpreter,
                wrapper,
                build(std::slice::from_ref(&unknown)),
                Some(unknown),
            );
        }
        launch::start_wrapped(interpreter, wrapper, build(batch), None);
    }
}

pub fn parallel(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let options = programs::find("parallel").read(&argv[1..]);
    let is_source = |arg: &Arg| arg.bytes().starts_with(b":::");
    let (command, sources) =
        options.operands.split_at(options.operands.iter().take_while(|arg| !is_source(arg)).count());
    let (items, input) = match sources {
        [] => take_items(&mut interpreter.process(), &options, |text| Some(records(text, b'\n'))),
        [mark, items @ ..] if mark.text == ":::" && !items.iter().any(is_source) => {
            (Some(items.to_vec()), Input::default())
        }
        _ => (None, Input::default()),
    };
    let quote =
        |arg: &Arg| arg.with_text([b"'", substitute(arg, b"'", &Arg::new("'\\''")).bytes(), b"'"].concat());
    let mut script = if options.has("q") {
        Arg::join(&command.iter().map(quote).collect::<Vec<_>>(), b" ")
    } else {
        Arg::join(command, b" ")
    };
    let marker = options.value("I").map_or(&b"{}"[..], Arg::bytes);
    let has = |marker: &[u8]| script.bytes().windows(marker.len().max(1)).any(|window| window == marker);
    // Placeholders such as `{.}`, `{/}` and `{1}` are not computed, so the arguments that contain them are unknown.
    let has_other_markers =
        ["{.", "{/", "{#", "{%", "{=", "{1", "{2"].iter().any(|start| has(start.as_bytes()));
    if !has(marker) && !has_other_markers && !command.is_empty() {
        script.push(&Arg::new([b" ", marker].concat()));
    }
    let build = |items: &[Arg]| {
        let script = match &items[0] {
            item if command.is_empty() => item.clone(),
            item if item.known => substitute(&script, marker, &quote(item)),
            _ => script.clone(),
        };
        sh_command(script)
    };
    let unknown = input.unknown(if has_other_markers { b"{" } else { marker });
    let items =
        items.filter(|items| !items.is_empty() && !has_other_markers && options.only("0 j I a d q k"));
    match items {
        Some(items) => start_for_each(interpreter, "parallel", items.chunks(1), unknown, build),
        None => launch::start_wrapped(
            interpreter,
            "parallel",
            build(std::slice::from_ref(&unknown)),
            Some(unknown),
        ),
    }
    interpreter.shell.set_status(None);
}

/// Splits `text` into the items that `delimiter` ends or separates.
fn records(text: &[u8], delimiter: u8) -> Vec<Vec<u8>> {
    let records = text.split_inclusive(|&byte| byte == delimiter).take(MAX_WORDS + 1);
    records.map(|record| record.strip_suffix(&[delimiter]).unwrap_or(record).to_vec()).collect()
}

/// Splits xargs's input into items at unquoted blanks and newlines, or only at newlines if `whole_lines` is set.
/// Returns `None` if a quote is not closed.
fn words(text: &[u8], whole_lines: bool) -> Option<Vec<Vec<u8>>> {
    let (mut words, mut word) = (Vec::new(), None::<Vec<u8>>);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next()
        && words.len() <= MAX_WORDS
    {
        match byte {
            b'\n' => words.extend(word.take()),
            b' ' | b'\t' if !whole_lines || word.is_none() => words.extend(word.take()),
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            b'\'' | b'"' => {
                let word = word.get_or_insert_default();
                loop {
                    match bytes.next() {
                        None | Some(b'\n') => return None,
                        Some(inner) if inner == byte => break,
                        Some(inner) => word.push(inner),
                    }
                }
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    Some(words)
}
