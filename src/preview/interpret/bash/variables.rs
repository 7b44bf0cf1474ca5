//! Simulates bash's assignments, and the builtins that set variables, such as `declare`, `unset` and `read`.

use std::rc::Rc;

use super::expand::{Expander, MAX_SEPARATORS};
use crate::preview::interpret::Status;
use crate::preview::interpret::limits::MAX_WORDS;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::state::{Shell, Variable};
use crate::preview::{Arg, Options};
use crate::shell::{Assignment, Part, is_name, name_length};

pub fn assign(expander: &mut Expander<'_>, assignment: &Assignment) {
    let Assignment { name, index, append, value } = assignment;
    if let [Part::Array(words)] = &value[..] {
        let mut items = expander.words(words);
        if words.iter().any(|word| matches!(word.first(), Some(Part::Bare(text)) if text.starts_with(b"["))) {
            items = vec![Arg::unknown(format!("${name}"))];
        }
        return store_items(&mut expander.interpreter.process(), name, items, *append);
    }
    let value = expander.assigned_value(value);
    let index = index.as_ref().map_or(Some(0), |index| usize::try_from(expander.arithmetic(index)?).ok());
    store(&mut expander.interpreter.shell, name, index, value, *append);
}

fn store_items(process: &mut Process<'_>, name: &str, mut items: Vec<Arg>, append: bool) {
    if append {
        items.splice(..0, process.shell.variable(name).items.iter().cloned());
    }
    replace_items(process, name, items);
}

fn replace_items(process: &mut Process<'_>, name: &str, items: Vec<Arg>) {
    if items.len() > MAX_WORDS {
        return process.limits.halt_for_words();
    }
    process.shell.set_items(name, items);
}

/// Assigns or appends `value` to one item of a variable. A scalar is item 0, and `None` is an unknown index.
fn store(shell: &mut Shell, name: &str, index: Option<usize>, value: Arg, append: bool) {
    let mut items = shell.variable(name).items.to_vec();
    match index.filter(|&index| index == 0 || items.iter().all(|item| item.known)) {
        Some(index) if index < items.len() && append => items[index].push(&value),
        Some(index) if index < items.len() => items[index] = value,
        Some(index) if index == items.len() => items.push(value),
        // Sparse and associative arrays are not simulated, so the variable becomes unknown.
        _ => items = vec![Arg { known: false, ..value.with_text(format!("${name}")) }],
    }
    shell.set_items(name, items);
}

/// Simulates `declare`, `typeset`, `local`, `export` or `readonly`. An array value appears in `args` as `name=(N)`,
/// where N is an index into `arrays`.
pub fn declare(process: &mut Process<'_>, builtin: &str, args: &[Arg], arrays: &[Vec<Arg>]) {
    let options = Options::parse(args, "+");
    if options.has("f") && (builtin == "export" || options.has("x")) {
        return options
            .operands
            .iter()
            .for_each(|name| process.shell.functions.export(name, !options.has("n")));
    }
    if options.has("f F p") || options.operands.is_empty() {
        return process.print(None);
    }
    let is_local =
        !["export", "readonly"].contains(&builtin) && !options.has("g") && !process.context.calls.is_empty();
    for operand in &options.operands {
        let (name, rest) = operand.bytes().split_at(name_length(operand.bytes()));
        let name = String::from_utf8_lossy(name);
        let append = rest.starts_with(b"+=");
        let assigns = append || rest.starts_with(b"=");
        // An operand whose name is unknown could set any variable, and so could a name reference made by `declare -n`.
        if !operand.known && !assigns || options.has("n") && builtin != "export" {
            process.shell.forget_variables();
        }
        if is_local {
            let outer = process.shell.variable(&name);
            Rc::make_mut(&mut process.shell.shadowed).push((name.to_string(), outer));
            process.shell.put(&name, Variable::default());
        }
        if options.has("i n l u A") && builtin != "export" || rest.starts_with(b"[") {
            process.shell.put(&name, Variable { opaque: true, ..process.shell.variable(&name) });
            process.shell.set(&name, Arg::new(""));
        }
        if assigns {
            let value = operand.tail(name.len() + 1 + usize::from(append));
            let array = value
                .lossy()
                .strip_prefix('(')
                .and_then(|rest| rest.strip_suffix(')')?.parse::<usize>().ok());
            match array.and_then(|index| arrays.get(index)) {
                Some(items) => store_items(process, &name, items.clone(), append),
                None => store(process.shell, &name, Some(0), value, append),
            }
        }
        if builtin == "export" || options.has("x") {
            process
                .shell
                .put(&name, Variable { exported: !options.has("n"), ..process.shell.variable(&name) });
        }
    }
}

pub fn unset(shell: &mut Shell, args: &[Arg]) {
    let options = Options::parse(args, "+");
    for operand in &options.operands {
        let name = String::from_utf8_lossy(&operand.bytes()[..name_length(operand.bytes())]);
        // A plain `unset NAME` removes a function only if no variable has that name, which may be unknown.
        if !options.has("v")
            && (!operand.known
                || shell.functions.may_define(operand) && shell.get(&name).is_some_and(|value| !value.known))
        {
            shell.functions.mark_maybe_unset();
        }
        if !operand.known {
            shell.forget_variables();
        } else if !is_name(operand.bytes()) && !options.has("f") {
            shell.set(&name, Arg::unknown(format!("${name}")));
        } else if options.has("f") || shell.get(&name).is_none() && !options.has("v") {
            shell.functions.remove(operand);
        } else {
            shell.put(&name, Variable::default());
        }
    }
}

/// Sets the variable that the argument `name` names, as in `read name`. If `items` is `None`, the value is unknown.
pub fn set_named(process: &mut Process<'_>, name: &Arg, items: Option<Vec<Arg>>) {
    let plain = String::from_utf8_lossy(&name.bytes()[..name_length(name.bytes())]);
    match items.filter(|_| is_name(name.bytes())) {
        _ if !name.known => process.shell.forget_variables(),
        Some(items) => replace_items(process, &plain, items),
        None => process.shell.set(&plain, process.input.unknown(format!("${plain}"))),
    }
}

/// Consumes the next line of standard input. Returns the line and whether `delimiter` ended it, or `None` if the input
/// is unknown.
fn read_line(process: &mut Process<'_>, delimiter: u8) -> Option<(Arg, bool)> {
    let rest = process.input.rest()?;
    let end = rest.iter().position(|&byte| byte == delimiter);
    let line = Arg { fed_by: process.input.fed_by.clone(), ..Arg::new(&rest[..end.unwrap_or(rest.len())]) };
    process.input.read += end.map_or(rest.len(), |end| end + 1);
    Some((line, end.is_some()))
}

pub fn read(process: &mut Process<'_>, args: &[Arg]) -> Status {
    let options = Options::parse(args, "+a= d= i= n= N= p= t= u=");
    let separators = process.shell.separators();
    let line = delimiter(&options)
        .filter(|_| !options.has("n N u") && separators.known)
        .and_then(|end| read_line(process, end));
    let line = line.filter(|(line, _)| options.has("r") || !line.bytes().contains(&b'\\'));
    let reply = [Arg::new("REPLY")];
    let names = options.value("a").map(std::slice::from_ref).unwrap_or(&options.operands);
    let Some((line, complete)) = line else {
        process.input.text = None;
        names.iter().chain(&reply).for_each(|name| set_named(process, name, None));
        return None;
    };
    let max_fields = if options.has("a") { MAX_WORDS + 1 } else { names.len() };
    let mut fields = split_line(line.bytes(), separators.bytes(), max_fields)
        .into_iter()
        .map(|field| line.with_text(field));
    match names {
        [] => set_named(process, &reply[0], Some(vec![line.clone()])),
        [array] if options.has("a") => set_named(process, array, Some(fields.collect())),
        _ => names
            .iter()
            .for_each(|name| set_named(process, name, Some(vec![fields.next().unwrap_or(Arg::new(""))]))),
    }
    Some(complete)
}

pub fn mapfile(process: &mut Process<'_>, args: &[Arg]) {
    let options = Options::parse(args, "+d= n= O= s= u= C= c=");
    let lines = delimiter(&options).filter(|_| options.only("t d")).and_then(|end| {
        let text = process.input.take()?;
        let trims = options.has("t") || end == 0;
        let lines = text.split_inclusive(|&byte| byte == end).take(MAX_WORDS + 1);
        Some(
            lines.map(|line| Arg::new(line.strip_suffix(&[end]).filter(|_| trims).unwrap_or(line))).collect(),
        )
    });
    set_named(process, options.operands.first().unwrap_or(&Arg::new("MAPFILE")), lines);
}

/// Returns the byte that ends a line for `read` or `mapfile`, or `None` if the value of `-d` is unknown.
fn delimiter(options: &Options) -> Option<u8> {
    options.value("d").map_or(Some(b'\n'), |delimiter| Some(delimiter.value()?.first().copied().unwrap_or(0)))
}

/// Splits a line as `read` does, into at most `max_fields` fields. The last field holds the rest of the line.
fn split_line<'a>(line: &'a [u8], separators: &[u8], max_fields: usize) -> Vec<&'a [u8]> {
    let separators = &separators[..separators.len().min(MAX_SEPARATORS)];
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
        if fields.len() + 1 >= max_fields && !after.is_empty() {
            fields.push(rest);
            break;
        }
        fields.push(field);
        rest = after;
    }
    fields
}
