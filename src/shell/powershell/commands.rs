//! Parses PowerShell's pipelines, and the commands in them with their arguments and redirects.

use super::expressions::Comma;
use super::reader::{Reader, ends_word, is_dash, is_line_end, is_name_letter, is_quote};
use super::{
    Argument, Expression, Parsed, Redirect, Stage, StageKind, Statement, expressions, statements, strings,
};
use crate::shell::{ChainOperator, Recursive};

/// Reads an assignment, or pipelines that are joined by `&&` and `||`.
pub fn pipelines(reader: &mut Reader<'_>) -> Parsed<Statement> {
    let first = match stage(reader)? {
        Stage { kind: StageKind::Expression(target), redirects, written } => {
            match assignment_operator(reader) {
                Some(operator) => {
                    reader.skip_lines();
                    let value = Box::new(reader.nested(statements::statement)?);
                    return Ok(Statement::Assignment { target, operator: operator.into(), value });
                }
                None => Stage { kind: StageKind::Expression(target), redirects, written },
            }
        }
        command => command,
    };
    let first = pipeline_from(first, reader)?;
    let mut links = Vec::new();
    loop {
        let operator = if reader.accept("&&") {
            ChainOperator::And
        } else if reader.accept("||") {
            ChainOperator::Or
        } else {
            break;
        };
        reader.skip_lines();
        links.push((operator, pipeline_from(stage(reader)?, reader)?));
    }
    Ok(Statement::Pipelines(first, links))
}

/// Reads `=` or an operator such as `+=` if one comes next, and returns the part before the `=`.
fn assignment_operator(reader: &mut Reader<'_>) -> Option<&'static str> {
    let operator = ["", "+", "-", "*", "/", "%", "??"]
        .into_iter()
        .find(|operator| reader.rest().strip_prefix(operator).is_some_and(|rest| rest.starts_with('=')))?;
    reader.at += operator.len() + 1;
    Some(operator)
}

/// Reads the rest of the pipeline whose `first` stage has been read.
fn pipeline_from(first: Stage, reader: &mut Reader<'_>) -> Parsed<Vec<Stage>> {
    let mut stages = vec![first];
    loop {
        // The `|` may be at the start of the next line.
        let end = reader.at;
        reader.skip_lines();
        if reader.rest().starts_with("||") || !reader.accept("|") {
            reader.at = end;
            return Ok(stages);
        }
        reader.skip_lines();
        stages.push(stage(reader)?);
    }
}

/// Reads one stage of a pipeline, which is an expression or a command, with its redirects.
fn stage(reader: &mut Reader<'_>) -> Parsed<Stage> {
    reader.count_token()?;
    let (start, mut redirects) = (reader.at, Vec::new());
    let kind = if expressions::starts_here(reader) {
        let expression = expressions::expression(reader, Comma::BuildsList)?;
        while redirect(reader, &mut redirects)? {}
        StageKind::Expression(expression)
    } else {
        command(reader, &mut redirects)?
    };
    Ok(Stage { kind, redirects, written: reader.written_since(start) })
}

fn command(reader: &mut Reader<'_>, redirects: &mut Vec<Redirect>) -> Parsed<StageKind> {
    let starts_name = |letter: char| letter.is_whitespace() || is_quote(letter) || "$({".contains(letter);
    let is_dotted = reader.peek_second().is_some_and(starts_name) && reader.accept(".");
    let name = if is_dotted || reader.accept("&") {
        reader.skip_blanks();
        value(reader)?
    } else {
        strings::word(reader)?
    };
    let mut arguments = Vec::new();
    while !reader.is_at_statement_end() && !reader.rest().starts_with(['|', '&']) {
        if !redirect(reader, redirects)? {
            arguments.push(argument(reader)?);
        }
    }
    Ok(StageKind::Command { name, is_dotted, arguments })
}

/// Reads a redirect if one comes next, and returns whether one did. A merge of two streams, such as `2>&1`, is not
/// added to `redirects`.
fn redirect(reader: &mut Reader<'_>, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
    reader.skip_blanks();
    let stream =
        reader.peek().filter(|stream| "123456*".contains(*stream) && reader.peek_second() == Some('>'));
    reader.at += usize::from(stream.is_some());
    if !reader.accept(">") {
        return Ok(false);
    }
    if !reader.accept("&1") && !reader.accept("&2") {
        let appends = reader.accept(">");
        reader.skip_blanks();
        redirects.push(Redirect {
            takes_output: matches!(stream, None | Some('1' | '*')),
            appends,
            target: value(reader)?,
        });
    }
    Ok(true)
}

fn argument(reader: &mut Reader<'_>) -> Parsed<Argument> {
    let start = reader.at;
    if reader.accept("--%") {
        return Ok(Argument::Verbatim(
            reader.take_while(|letter| !is_line_end(letter) && letter != '|').trim().into(),
        ));
    }
    if reader.accept("@") {
        let name = reader.take_while(|letter| is_name_letter(letter) || letter == ':');
        if !name.is_empty() && reader.peek().is_none_or(ends_word) {
            return Ok(Argument::Splat(name.to_lowercase()));
        }
    } else if reader.take_if(is_dash)
        && reader.peek().is_some_and(|it| it.is_alphabetic() || "_?".contains(it))
    {
        let name = reader.take_while(|letter| is_name_letter(letter) || "-?".contains(letter)).to_owned();
        reader.count_token()?;
        if reader.accept(":") {
            reader.skip_blanks();
            let has_value = !reader.is_at_statement_end();
            return Ok(Argument::Parameter(name, has_value.then(|| list(reader)).transpose()?));
        }
        if reader.peek().is_none_or(ends_word) {
            return Ok(Argument::Parameter(name, None));
        }
    }
    reader.at = start;
    if reader.peek() == Some('<') { Err(reader.unexpected()) } else { list(reader).map(Argument::Value) }
}

/// Reads one value, or several with commas between them.
fn list(reader: &mut Reader<'_>) -> Parsed<Expression> {
    let mut items = Vec::new();
    loop {
        if reader.peek() != Some(',') {
            items.push(value(reader)?);
            reader.skip_blanks();
        }
        if !reader.accept(",") {
            return Ok(if items.len() == 1 { items.remove(0) } else { Expression::List(items) });
        }
        reader.skip_lines();
    }
}

/// Reads one value among a command's arguments.
///
/// A value that starts with a quote or a bracket ends at the matching quote or bracket, and any text directly after
/// that is the next argument. A backslash escapes nothing, so `"rd /s \"C:\x\""` is two arguments, of which the first
/// is `rd /s \`.
pub fn value(reader: &mut Reader<'_>) -> Parsed<Expression> {
    reader.count_token()?;
    let start = reader.at;
    let opens = |letter: char| is_quote(letter) || "({".contains(letter);
    let is_expression = match reader.peek() {
        Some('@') => reader.peek_second().is_some_and(opens),
        Some('$') if reader.peek_second() == Some('(') => true,
        // `$dir\file` is one word, whereas `$file.Name` reads a property.
        Some('$') => {
            strings::variable(reader)?.is_some() && {
                reader.peek().is_none_or(|next| ends_word(next) || next == '[')
                    || expressions::is_at_member(reader)
            }
        }
        first => first.is_some_and(opens),
    };
    reader.at = start;
    if is_expression { expressions::operand(reader) } else { strings::word(reader) }
}
