//! Assignments, and the builtins that set variables.

use std::mem;
use std::rc::Rc;

use super::state::Variable;
use super::{Interpreter, MAX_WORDS, Status};
use crate::preview::{Arg, Options};
use crate::shell::{Assignment, Part, is_name, name_length};

impl Interpreter {
    pub(super) fn assign(&mut self, assignment: &Assignment) {
        let Assignment { name, index, append, value } = assignment;
        if let [Part::Array(words)] = &value[..] {
            let mut items = self.expand_words(words, true);
            if words
                .iter()
                .any(|word| matches!(word.first(), Some(Part::Bare(text)) if text.starts_with(b"[")))
            {
                items = vec![Arg::unknown(format!("${name}"))];
            }
            return self.store_items(name, items, *append);
        }
        let value = self.expand_unsplit(value, true).arg;
        let index = index.as_ref().map_or(Some(0), |index| usize::try_from(self.arithmetic(index)?).ok());
        self.store(name, index, value, *append);
    }

    fn store_items(&mut self, name: &str, mut items: Vec<Arg>, append: bool) {
        if append {
            items.splice(..0, self.shell.variable(name).items.iter().cloned());
        }
        if items.len() > MAX_WORDS {
            return self.halt_for_words();
        }
        self.shell.set_items(name, items);
    }

    fn store(&mut self, name: &str, index: Option<usize>, value: Arg, append: bool) {
        let mut items = self.shell.variable(name).items.to_vec();
        match index.filter(|&index| index == 0 || items.iter().all(|item| item.known)) {
            Some(index) if index < items.len() && append => items[index].push(&value),
            Some(index) if index < items.len() => items[index] = value,
            Some(index) if index == items.len() => items.push(value),
            // Arrays with gaps or with keys are not followed.
            _ => items = vec![Arg { known: false, ..value.with_text(format!("${name}")) }],
        }
        self.shell.set_items(name, items);
    }

    pub(super) fn declare(&mut self, builtin: &str, args: &[Arg]) {
        let options = Options::parse(args, "+");
        let arrays = mem::take(&mut self.arrays);
        if options.has("f") && (builtin == "export" || options.has("x")) {
            return options
                .operands
                .iter()
                .for_each(|name| self.shell.functions.export(name, !options.has("n")));
        }
        if options.has("f F p") || options.operands.is_empty() {
            return self.print(None);
        }
        let is_local =
            !["export", "readonly"].contains(&builtin) && !options.has("g") && !self.context.calls.is_empty();
        for operand in &options.operands {
            let (name, rest) = operand.bytes().split_at(name_length(operand.bytes()));
            let name = String::from_utf8_lossy(name);
            let append = rest.starts_with(b"+=");
            let assigns = append || rest.starts_with(b"=");
            // A reference can change any other variable, and so can a name that is not known.
            if !operand.known && !assigns || options.has("n") && builtin != "export" {
                self.shell.forget_variables();
            }
            if is_local {
                let outer = self.shell.variable(&name);
                Rc::make_mut(&mut self.shell.hidden).push((name.to_string(), outer));
                self.shell.put(&name, Variable::default());
            }
            if options.has("i n l u A") && builtin != "export" || rest.starts_with(b"[") {
                self.shell.put(&name, Variable { opaque: true, ..self.shell.variable(&name) });
                self.shell.set(&name, Arg::new(""));
            }
            if assigns {
                let value = operand.tail(name.len() + 1 + usize::from(append));
                let array = value
                    .lossy()
                    .strip_prefix('(')
                    .and_then(|rest| rest.strip_suffix(')')?.parse::<usize>().ok());
                match array.and_then(|index| arrays.get(index)) {
                    Some(items) => self.store_items(&name, items.clone(), append),
                    None => self.store(&name, Some(0), value, append),
                }
            }
            if builtin == "export" || options.has("x") {
                self.shell.put(&name, Variable { exported: !options.has("n"), ..self.shell.variable(&name) });
            }
        }
    }

    pub(super) fn unset(&mut self, args: &[Arg]) {
        let options = Options::parse(args, "+");
        for operand in &options.operands {
            let name = String::from_utf8_lossy(&operand.bytes()[..name_length(operand.bytes())]);
            // Without an option, a function goes only if no variable has the name.
            if !options.has("v")
                && (!operand.known
                    || self.shell.functions.may_define(operand)
                        && self.shell.get(&name).is_some_and(|value| !value.known))
            {
                self.shell.functions.doubt();
            }
            if !operand.known {
                self.shell.forget_variables();
            } else if !is_name(operand.bytes()) && !options.has("f") {
                self.shell.set(&name, Arg::unknown(format!("${name}")));
            } else if options.has("f") || self.shell.get(&name).is_none() && !options.has("v") {
                self.shell.functions.remove(operand);
            } else {
                self.shell.put(&name, Variable::default());
            }
        }
    }

    /// Sets a variable that an argument names.
    pub(super) fn set_named(&mut self, name: &Arg, items: Option<Vec<Arg>>) {
        let plain = String::from_utf8_lossy(&name.bytes()[..name_length(name.bytes())]);
        match items.filter(|_| is_name(name.bytes())) {
            _ if !name.known => self.shell.forget_variables(),
            Some(items) => self.store_items(&plain, items, false),
            None => self.shell.set(&plain, self.input.unknown(format!("${plain}"))),
        }
    }

    /// The next line of the input, and whether `delimiter` ended it.
    fn read_line(&mut self, delimiter: u8) -> Option<(Arg, bool)> {
        let rest = self.input.rest()?;
        let end = rest.iter().position(|&byte| byte == delimiter);
        let line = Arg { fed_by: self.input.fed_by.clone(), ..Arg::new(&rest[..end.unwrap_or(rest.len())]) };
        self.input.read += end.map_or(rest.len(), |end| end + 1);
        Some((line, end.is_some()))
    }

    pub(super) fn read(&mut self, args: &[Arg]) -> Status {
        let options = Options::parse(args, "+a= d= i= n= N= p= t= u=");
        let separators = self.separators();
        let line = delimiter(&options)
            .filter(|_| !options.has("n N u") && separators.known)
            .and_then(|end| self.read_line(end));
        let line = line.filter(|(line, _)| options.has("r") || !line.bytes().contains(&b'\\'));
        let reply = [Arg::new("REPLY")];
        let names = options.value("a").map(std::slice::from_ref).unwrap_or(&options.operands);
        let Some((line, complete)) = line else {
            self.input.text = None;
            names.iter().chain(&reply).for_each(|name| self.set_named(name, None));
            return None;
        };
        let most = if options.has("a") { MAX_WORDS + 1 } else { names.len() };
        let mut fields =
            split_line(line.bytes(), separators.bytes(), most).into_iter().map(|field| line.with_text(field));
        match names {
            [] => self.set_named(&reply[0], Some(vec![line.clone()])),
            [array] if options.has("a") => self.set_named(array, Some(fields.collect())),
            _ => names
                .iter()
                .for_each(|name| self.set_named(name, Some(vec![fields.next().unwrap_or(Arg::new(""))]))),
        }
        Some(complete)
    }

    pub(super) fn mapfile(&mut self, args: &[Arg]) {
        let options = Options::parse(args, "+d= n= O= s= u= C= c=");
        let lines = delimiter(&options).filter(|_| options.only("t d")).and_then(|end| {
            let text = self.input.take()?;
            let trims = options.has("t") || end == 0;
            let lines = text.split_inclusive(|&byte| byte == end).take(MAX_WORDS + 1);
            Some(
                lines
                    .map(|line| Arg::new(line.strip_suffix(&[end]).filter(|_| trims).unwrap_or(line)))
                    .collect(),
            )
        });
        self.set_named(options.operands.first().unwrap_or(&Arg::new("MAPFILE")), lines);
    }
}

fn delimiter(options: &Options) -> Option<u8> {
    options.value("d").map_or(Some(b'\n'), |delimiter| Some(delimiter.value()?.first().copied().unwrap_or(0)))
}

/// Splits a line as `read` does, into at most `most` fields. The last field holds all the rest.
fn split_line<'a>(line: &'a [u8], separators: &[u8], most: usize) -> Vec<&'a [u8]> {
    let separators = &separators[..separators.len().min(256)];
    let is_blank = |byte: &&u8| b" \t\n".contains(byte) && separators.contains(byte);
    let skip_blanks = |text: &'a [u8]| &text[text.iter().take_while(is_blank).count()..];
    let mut rest = skip_blanks(&line[..line.len() - line.iter().rev().take_while(is_blank).count()]);
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let (field, after) = rest.split_at(rest.iter().take_while(|byte| !separators.contains(byte)).count());
        let after = match skip_blanks(after) {
            [separator, more @ ..] if separators.contains(separator) => skip_blanks(more),
            after => after,
        };
        if fields.len() + 1 >= most && !after.is_empty() {
            fields.push(rest);
            break;
        }
        fields.push(field);
        rest = after;
    }
    fields
}
