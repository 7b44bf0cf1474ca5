//! Parses PowerShell's blocks, and the statements that start with a keyword.

use std::rc::Rc;

use super::expressions::Comma;
use super::reader::{Reader, ends_word, is_dash, is_name_letter};
use super::{
    Block, Expression, Jump, Parameter, Parsed, ScriptBlock, Statement, commands, expressions, strings,
};
use crate::shell::Recursive;
use crate::text::matching::one_of;

/// Reads statements up to a closing bracket or the end of the text.
pub fn block(reader: &mut Reader<'_>) -> Parsed<Block> {
    let mut statements = Vec::new();
    reader.skip_separators();
    while reader.peek().is_some_and(|letter| !")}".contains(letter)) {
        let statement = statement(reader)?;
        let ends_in_brace = !matches!(statement, Statement::Pipelines(..) | Statement::Jump(..));
        // An attribute such as `[CmdletBinding()]` is parsed as a statement of its own, and needs no separator before
        // these keywords.
        let has_ended = reader.is_at_statement_end()
            || ends_in_brace
            || reader.accept("&")
            || one_of(&reader.peek_keyword(), "param class enum");
        if !has_ended {
            return Err(reader.unexpected());
        }
        statements.push(statement);
        reader.skip_separators();
    }
    Ok(statements)
}

/// Reads statements, and the bracket that closes them.
pub fn until(reader: &mut Reader<'_>, closing: &str) -> Parsed<Block> {
    let statements = reader.nested(block)?;
    reader.expect(closing).map(|()| statements)
}

fn braced(reader: &mut Reader<'_>) -> Parsed<Block> {
    reader.expect("{")?;
    until(reader, "}")
}

/// Reads a block in braces. `parameters` is the list that a function may declare before its braces, as in
/// `function f($a) {…}`.
pub fn script_block(reader: &mut Reader<'_>, parameters: Option<Statement>) -> Parsed<Rc<ScriptBlock>> {
    reader.expect("{")?;
    let start = reader.at;
    let body = parameters.into_iter().chain(reader.nested(block)?).collect();
    let written = reader.since(start).to_owned();
    reader.expect("}").map(|()| Rc::new(ScriptBlock { body, written }))
}

fn condition(reader: &mut Reader<'_>) -> Parsed<Statement> {
    reader.expect("(")?;
    reader.skip_lines();
    let condition = reader.nested(statement)?;
    reader.expect(")").map(|()| condition)
}

pub fn statement(reader: &mut Reader<'_>) -> Parsed<Statement> {
    reader.count_token()?;
    // This skips a loop's label, such as `:outer`.
    if reader.peek_second().is_some_and(char::is_alphabetic) && reader.accept(":") {
        reader.take_while(is_name_letter);
        reader.skip_lines();
    }
    let (start, keyword) = (reader.at, reader.peek_keyword());
    reader.at += keyword.len();
    let end = reader.at;
    reader.skip_lines();
    let next = reader.peek();
    reader.at = end;
    match (keyword.as_str(), next) {
        ("if", _) => if_statement(reader),
        ("foreach", Some('(' | '-')) => for_each(reader),
        ("for", _) => for_loop(reader),
        ("while", _) => {
            let condition = Some(Box::new(condition(reader)?));
            Ok(Statement::Loop { start: Vec::new(), condition, step: Vec::new(), body: braced(reader)? })
        }
        ("do", _) => do_loop(reader),
        ("switch", _) => reader.nested(switch),
        ("function" | "filter" | "workflow", _) => function(reader),
        ("param", Some('(')) => parameters(reader),
        ("process", Some('{')) => braced(reader).map(Statement::Process),
        ("try", _) | ("begin" | "end" | "clean" | "dynamicparam", Some('{')) => try_statement(reader),
        ("trap", Some('{' | '[')) => Ok(may_run(vec![handler(reader)?])),
        ("class", _) => reader.nested(class),
        ("enum", _) => {
            reader.take_while(|letter| letter != '{');
            braced(reader).map(|_| may_run(Vec::new()))
        }
        ("break", _) => jump(reader, Jump::Break),
        ("continue", _) => jump(reader, Jump::Continue),
        ("return", _) => jump(reader, Jump::Return),
        ("exit", _) => jump(reader, Jump::Exit),
        ("throw", _) => jump(reader, Jump::Throw),
        _ => {
            reader.at = start;
            commands::pipelines(reader)
        }
    }
}

/// Builds a statement in which each of `handlers` may or may not run: a `try` with an empty body.
fn may_run(handlers: Vec<Block>) -> Statement {
    Statement::Try { body: Vec::new(), handlers, finally: Vec::new() }
}

fn jump(reader: &mut Reader<'_>, jump: Jump) -> Parsed<Statement> {
    let value = (!reader.is_at_statement_end()).then(|| reader.nested(statement)).transpose()?;
    // A word after `break` or `continue` is a label, not a value, so it is dropped.
    Ok(Statement::Jump(jump, value.filter(|_| !matches!(jump, Jump::Break | Jump::Continue)).map(Box::new)))
}

fn if_statement(reader: &mut Reader<'_>) -> Parsed<Statement> {
    let mut clauses = vec![(condition(reader)?, braced(reader)?)];
    while reader.accept_keyword("elseif") {
        clauses.push((condition(reader)?, braced(reader)?));
    }
    let otherwise = if reader.accept_keyword("else") { braced(reader)? } else { Vec::new() };
    Ok(Statement::If { clauses, otherwise })
}

fn for_each(reader: &mut Reader<'_>) -> Parsed<Statement> {
    reader.take_while(|letter| is_name_letter(letter) || letter.is_whitespace() || letter == '-');
    reader.expect("(")?;
    reader.skip_lines();
    let variable = strings::variable(reader)?.ok_or_else(|| reader.unexpected())?;
    if !reader.accept_keyword("in") {
        return Err(reader.error("`in` is missing"));
    }
    reader.skip_lines();
    let items = Box::new(reader.nested(statement)?);
    reader.expect(")")?;
    Ok(Statement::ForEach { variable, items, body: braced(reader)? })
}

fn for_loop(reader: &mut Reader<'_>) -> Parsed<Statement> {
    reader.expect("(")?;
    let mut part = || {
        reader.skip_lines();
        let part = (!reader.is_at_statement_end()).then(|| reader.nested(statement)).transpose();
        reader.skip_lines();
        reader.accept(";");
        part
    };
    let (start, condition, step) = (Vec::from_iter(part()?), part()?.map(Box::new), Vec::from_iter(part()?));
    reader.expect(")")?;
    Ok(Statement::Loop { start, condition, step, body: braced(reader)? })
}

/// Reads a `do` loop. The condition is stored in the loop's `step`, which leaves the loop with no condition. The
/// preview then assumes that the loop may end after any iteration.
fn do_loop(reader: &mut Reader<'_>) -> Parsed<Statement> {
    let body = braced(reader)?;
    if !reader.accept_keyword("while") && !reader.accept_keyword("until") {
        return Err(reader.error("`while` or `until` is missing"));
    }
    Ok(Statement::Loop { start: Vec::new(), condition: None, step: vec![condition(reader)?], body })
}

fn switch(reader: &mut Reader<'_>) -> Parsed<Statement> {
    let (mut is_exact, mut subject) = (true, None);
    reader.skip_lines();
    while reader.take_if(is_dash) {
        is_exact = false;
        let reads_file = reader.take_while(is_name_letter).starts_with(['f', 'F']);
        reader.skip_lines();
        if reads_file {
            // `switch -File` tests the lines of a file. They are unknown, and an empty `subject` says so.
            subject = Some(commands::value(reader).map(|_| Vec::new())?);
            reader.skip_lines();
        }
    }
    let subject = subject.map_or_else(|| condition(reader).map(|subject| vec![subject]), Ok)?;
    reader.expect("{")?;
    let mut arms = Vec::new();
    reader.skip_separators();
    while !reader.accept("}") {
        let pattern: Option<Expression> =
            (!reader.accept_keyword("default")).then(|| commands::value(reader)).transpose()?;
        arms.push((pattern, braced(reader)?));
        reader.skip_separators();
    }
    Ok(Statement::Switch { subject, is_exact, arms })
}

fn function(reader: &mut Reader<'_>) -> Parsed<Statement> {
    reader.skip_lines();
    let scoped = reader.take_while(|letter| !ends_word(letter));
    let name = scoped.rsplit(':').next().unwrap_or(scoped).to_lowercase();
    reader.skip_lines();
    let listed = (reader.peek() == Some('(')).then(|| parameters(reader)).transpose()?;
    Ok(Statement::Function { name, body: script_block(reader, listed)? })
}

fn parameters(reader: &mut Reader<'_>) -> Parsed<Statement> {
    reader.expect("(")?;
    reader.nested(|reader| expressions::separated(reader, parameter)).map(Statement::Parameters)
}

/// Reads the types and attributes that come next, such as `[switch]`. Returns their source text in lower case, without
/// blanks.
fn attributes(reader: &mut Reader<'_>) -> Parsed<String> {
    let start = reader.at;
    reader.skip_lines();
    while reader.peek() == Some('[') {
        expressions::type_name(reader)?;
        reader.skip_lines();
    }
    Ok(reader.since(start).to_lowercase().split_whitespace().collect())
}

fn parameter(reader: &mut Reader<'_>) -> Parsed<Parameter> {
    let attributes = attributes(reader)?;
    let name = strings::variable(reader)?.ok_or_else(|| reader.unexpected())?;
    reader.skip_lines();
    let mut default = None;
    if reader.accept("=") {
        reader.skip_lines();
        default = Some(expressions::expression(reader, Comma::EndsExpression)?);
    }
    let is_mandatory = attributes.contains("mandatory") && !attributes.contains("mandatory=$false");
    Ok(Parameter { name, default, is_switch: attributes.contains("[switch]"), is_mandatory })
}

/// Reads the block of a `catch` or a `trap`, skipping the error types before it.
fn handler(reader: &mut Reader<'_>) -> Parsed<Block> {
    attributes(reader)?;
    while reader.accept(",") {
        attributes(reader)?;
    }
    braced(reader)
}

fn try_statement(reader: &mut Reader<'_>) -> Parsed<Statement> {
    let (body, mut handlers) = (braced(reader)?, Vec::new());
    while reader.accept_keyword("catch") {
        handlers.push(handler(reader)?);
    }
    let finally = if reader.accept_keyword("finally") { braced(reader)? } else { Vec::new() };
    Ok(Statement::Try { body, handlers, finally })
}

/// Reads a class, and keeps only its code: the methods and the initial values of the properties.
fn class(reader: &mut Reader<'_>) -> Parsed<Statement> {
    reader.take_while(|letter| letter != '{');
    reader.expect("{")?;
    let mut code = Vec::new();
    reader.skip_separators();
    while !reader.accept("}") {
        reader.count_token()?;
        attributes(reader)?;
        while reader.accept_keyword("static") || reader.accept_keyword("hidden") {
            attributes(reader)?;
        }
        if reader.peek() == Some('$') {
            code.push(vec![statement(reader)?]);
        } else {
            reader.take_while(is_name_letter);
            let parameters = parameters(reader)?;
            reader.skip_lines();
            if reader.accept(":") && reader.accept_keyword("base") {
                reader.expect("(")?;
                code.push(until(reader, ")")?);
            }
            code.push([parameters].into_iter().chain(braced(reader)?).collect());
        }
        reader.skip_separators();
    }
    Ok(may_run(code))
}
