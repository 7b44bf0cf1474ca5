//! `xargs` and `parallel`, which turn their input into arguments.

use std::mem;

use super::wrappers::shell_running;
use super::{Input, Interpreter, MAX_WORDS};
use crate::preview::{Arg, Options};
use crate::programs;
use crate::shell::escapes::{self, Dialect};

/// Returns `template` with each `marker` replaced by `item`.
pub fn substitute(template: &Arg, marker: &[u8], item: &Arg) -> Arg {
    let (mut result, mut rest) = (template.with_text(""), template.bytes());
    // The length of the result is capped. No real path is that long, and a longer text could only fill memory.
    while let Some(at) = rest.windows(marker.len().max(1)).position(|window| window == marker) {
        result.push(&Arg::new(&rest[..at]));
        result.push(item);
        rest = &rest[at + marker.len()..];
        if result.text.len() > 1 << 20 {
            return Arg { known: false, ..template.clone() };
        }
    }
    result.push(&Arg::new(rest));
    result
}

impl Interpreter {
    pub(super) fn xargs_may_change_files(&self, argv: &[Arg]) -> bool {
        let command = programs::find("xargs").read(&argv[1..]).operands;
        command.first().is_some_and(|program| !program.known) || self.may_change_files(&command)
    }

    /// Starts a command on behalf of `xargs`, `parallel`, `find` or git.
    pub(super) fn start_for(&mut self, wrapper: &str, argv: Vec<Arg>, placeholder: Option<Arg>) {
        self.count_bytes(argv.iter().map(|arg| arg.text.len()).sum());
        let uses_up_input = ["xargs", "parallel"].contains(&wrapper);
        let input = if uses_up_input { mem::take(&mut self.input) } else { self.input.clone() };
        self.in_context(
            |context| {
                context.wrappers.push(wrapper.into());
                context.placeholder = placeholder.or(context.placeholder.take());
            },
            |this| this.start_program(argv),
        );
        self.input = input;
    }

    /// Records the command that `xargs` or the like would run, in the case that it has no input to run it on.
    pub(super) fn start_for_nothing(&mut self, wrapper: &str, argv: Vec<Arg>, placeholder: Arg) {
        let output = self.output.text.clone();
        let ruled_out = self.disk.is_certain();
        self.flush_redirects();
        self.in_context(
            |context| (context.ruled_out, context.has_no_input) = (context.ruled_out || ruled_out, true),
            |this| this.start_for(wrapper, argv, Some(placeholder)),
        );
        self.output.text = if ruled_out { output } else { None };
    }

    fn take_items(
        &mut self,
        options: &Options,
        split: impl FnOnce(&[u8]) -> Option<Vec<Vec<u8>>>,
    ) -> (Option<Vec<Arg>>, Input) {
        let mut input = options.value("a").map(|file| self.open(file));
        let input = input.as_mut().unwrap_or(&mut self.input);
        let delimiter = match options.value("d") {
            Some(text) => escapes::decode(text.bytes(), Dialect::Printf).text.first().copied(),
            None => options.has("0").then_some(0),
        };
        let items = input.take().and_then(|text| match delimiter {
            Some(delimiter) => Some(records(&text, delimiter)),
            None => split(&text),
        });
        let items = items.filter(|items| items.len() <= MAX_WORDS);
        let to_arg = |item: &Vec<u8>| Arg {
            fed_by: input.fed_by.last().copied().into_iter().collect(),
            ..Arg::new(item)
        };
        (items.map(|items| items.iter().map(to_arg).collect()), input.clone())
    }

    pub(super) fn xargs(&mut self, argv: Vec<Arg>) {
        let options = programs::find("xargs").read(&argv[1..]);
        let braces = Arg::new("{}");
        let marker = options
            .value("I")
            .or(options.value("J"))
            .or(options.value("i"))
            .or(options.has("i").then_some(&braces));
        let (items, input) = self.take_items(&options, |text| words(text, marker.is_some()));
        let splits_otherwise = options.has("E e L l") && marker.is_none();
        let items = if splits_otherwise { None } else { items };
        let command =
            if options.operands.is_empty() { vec![Arg::new("echo")] } else { options.operands.clone() };
        let build = |items: &[Arg]| match marker {
            Some(marker) => command.iter().map(|arg| substitute(arg, marker.bytes(), &items[0])).collect(),
            None => [&command, items].concat(),
        };
        let unknown = input.unknown(marker.unwrap_or(&braces).bytes());
        let most = options.value("n").and_then(|most| most.lossy().parse().ok()).filter(|most| *most > 0);
        match items.as_deref() {
            Some([]) if options.has("r") || marker.is_some() || !self.disk.is_certain() => {
                self.start_for_nothing("xargs", build(std::slice::from_ref(&unknown)), unknown);
            }
            Some([]) => self.start_for("xargs", command, None),
            Some(items) => {
                let size = if marker.is_some() { 1 } else { most.unwrap_or(items.len()) };
                self.start_for_each("xargs", items.chunks(size), unknown, build);
            }
            None => self.start_for("xargs", build(std::slice::from_ref(&unknown)), Some(unknown)),
        }
        self.shell.set_status(None);
    }

    fn start_for_each<'a>(
        &mut self,
        wrapper: &str,
        batches: impl Iterator<Item = &'a [Arg]>,
        unknown: Arg,
        build: impl Fn(&[Arg]) -> Vec<Arg>,
    ) {
        for (round, batch) in batches.enumerate() {
            if !self.has_time_for(round) || self.halted {
                return self.start_for(wrapper, build(std::slice::from_ref(&unknown)), Some(unknown));
            }
            self.start_for(wrapper, build(batch), None);
        }
    }

    pub(super) fn parallel(&mut self, argv: Vec<Arg>) {
        let options = programs::find("parallel").read(&argv[1..]);
        let is_source = |arg: &Arg| arg.bytes().starts_with(b":::");
        let (command, sources) =
            options.operands.split_at(options.operands.iter().take_while(|arg| !is_source(arg)).count());
        let (items, input) = match sources {
            [] => self.take_items(&options, |text| Some(records(text, b'\n'))),
            [mark, items @ ..] if mark.text == ":::" && !items.iter().any(is_source) => {
                (Some(items.to_vec()), Input::default())
            }
            _ => (None, Input::default()),
        };
        let quote = |arg: &Arg| {
            arg.with_text([b"'", substitute(arg, b"'", &Arg::new("'\\''")).bytes(), b"'"].concat())
        };
        let mut script = if options.has("q") {
            Arg::join(&command.iter().map(quote).collect::<Vec<_>>(), b" ")
        } else {
            Arg::join(command, b" ")
        };
        let marker = options.value("I").map_or(&b"{}"[..], Arg::bytes);
        let has = |marker: &[u8]| script.bytes().windows(marker.len().max(1)).any(|window| window == marker);
        // `{.}`, `{/}`, `{1}` and the like are not worked out.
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
            shell_running(script)
        };
        let unknown = input.unknown(if has_other_markers { b"{" } else { marker });
        let items =
            items.filter(|items| !items.is_empty() && !has_other_markers && options.only("0 j I a d q k"));
        match items {
            Some(items) => self.start_for_each("parallel", items.chunks(1), unknown, build),
            None => self.start_for("parallel", build(std::slice::from_ref(&unknown)), Some(unknown)),
        }
        self.shell.set_status(None);
    }
}

fn records(text: &[u8], delimiter: u8) -> Vec<Vec<u8>> {
    let records = text.split_inclusive(|&byte| byte == delimiter).take(MAX_WORDS + 1);
    records.map(|record| record.strip_suffix(&[delimiter]).unwrap_or(record).to_vec()).collect()
}

/// Splits xargs's input at blanks, or only at newlines, and honours quotes. Returns `None` if a quote is not
/// closed.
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
                while let Some(inner) =
                    Some(bytes.next().filter(|&inner| inner != b'\n')?).filter(|&inner| inner != byte)
                {
                    word.push(inner);
                }
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    Some(words)
}
