//! Parses PowerShell's strings, variables and unquoted words, which are the constructs in which `$` may expand.

use super::reader::{
    Reader, ends_word, is_double_quote, is_line_end, is_name_letter, is_quote, is_single_quote,
};
use super::{Expression, Parsed, statements};

/// The pieces of a string that is being read. Adjacent characters are joined into one `Expression::Text`.
#[derive(Default)]
struct Parts {
    expressions: Vec<Expression>,
}

impl Parts {
    fn push(&mut self, letter: char) {
        match self.expressions.last_mut() {
            Some(Expression::Text(text)) => text.push(letter),
            _ => self.expressions.push(Expression::Text(letter.into())),
        }
    }

    /// Reads the next character, and adds it without interpreting it.
    fn take_literal(&mut self, reader: &mut Reader<'_>) -> Parsed<()> {
        self.push(reader.take().ok_or_else(|| reader.error("a closing quote is missing"))?);
        Ok(())
    }

    /// Reads and adds the next character, backtick escape, variable or `$(…)`.
    fn take_expanding(&mut self, reader: &mut Reader<'_>) -> Parsed<()> {
        if reader.accept("$(") {
            self.expressions.push(Expression::Group(statements::until(reader, ")")?));
        } else if let Some(name) = variable(reader)? {
            self.expressions.push(Expression::Variable(name));
        } else {
            match reader.take() {
                Some('`') => self.push(escaped(reader)),
                Some(letter) => self.push(letter),
                None => return Err(reader.error("a closing quote is missing")),
            }
        }
        Ok(())
    }
}

/// Reads the escape after a backtick, and returns the character that it denotes.
fn escaped(reader: &mut Reader<'_>) -> char {
    if reader.accept("u{") {
        let code = u32::from_str_radix(reader.take_while(|digit| digit.is_ascii_hexdigit()), 16);
        reader.accept("}");
        return code.ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
    }
    match reader.take().unwrap_or('`') {
        '0' => '\0',
        'a' => '\x07',
        'b' => '\x08',
        'e' => '\x1b',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => other,
    }
}

/// Reads a variable if one comes next, and returns its name with any scope or drive, as in `env:path`.
pub fn variable(reader: &mut Reader<'_>) -> Parsed<Option<String>> {
    let is_letter = |letter| is_name_letter(letter) || letter == '?';
    if reader.peek() != Some('$')
        || !reader.peek_second().is_some_and(|it| is_letter(it) || "{$^".contains(it))
    {
        return Ok(None);
    }
    reader.count_token()?;
    reader.take();
    if reader.accept("{") {
        let mut name = String::new();
        while !reader.accept("}") {
            reader.accept("`");
            name.push(reader.take().ok_or_else(|| reader.error("`}` is missing"))?);
        }
        return Ok(Some(in_lower_case(&name)));
    }
    let start = reader.at;
    if !reader.take_if(|letter| "$^?".contains(letter)) {
        reader.take_while(is_letter);
        while reader.peek() == Some(':') && reader.peek_second().is_some_and(is_letter) {
            reader.take();
            reader.take_while(is_letter);
        }
    }
    Ok(Some(in_lower_case(reader.since(start))))
}

/// Converts a variable's name to lower case. The name of an environment variable keeps its case, which matters to the
/// programs that read the variable.
fn in_lower_case(name: &str) -> String {
    match name.split_once(':') {
        Some((drive, rest)) if drive.eq_ignore_ascii_case("env") => format!("env:{rest}"),
        _ => name.to_lowercase(),
    }
}

/// Reads a quoted string if one comes next.
pub fn string(reader: &mut Reader<'_>) -> Parsed<Option<Expression>> {
    let is_here_string = reader.peek() == Some('@');
    let quote = if is_here_string { reader.peek_second() } else { reader.peek() };
    let Some(quote) = quote.filter(|quote| is_quote(*quote)) else {
        return Ok(None);
    };
    let mut parts = Parts::default();
    if is_here_string {
        here_string(reader, is_double_quote(quote), &mut parts)?;
    } else {
        quoted(reader, &mut parts)?;
    }
    Ok(Some(Expression::Interpolated(parts.expressions)))
}

/// Reads the next piece of a string into `parts`. `expands` is set for a string in double quotes.
fn take_inside(reader: &mut Reader<'_>, expands: bool, parts: &mut Parts) -> Parsed<()> {
    if expands { parts.take_expanding(reader) } else { parts.take_literal(reader) }
}

/// Reads a string in single or double quotes into `parts`.
fn quoted(reader: &mut Reader<'_>, parts: &mut Parts) -> Parsed<()> {
    let expands = reader.take().is_some_and(is_double_quote);
    let is_own_quote = if expands { is_double_quote } else { is_single_quote };
    loop {
        if !reader.take_if(is_own_quote) {
            take_inside(reader, expands, parts)?;
        } else if reader.peek().is_some_and(is_own_quote) {
            // A doubled quote, as in `'it''s'`, is one literal quote.
            parts.take_literal(reader)?;
        } else {
            return Ok(());
        }
    }
}

/// Reads a multi-line string: `@"…"@` if `expands` is set, and otherwise `@'…'@`.
fn here_string(reader: &mut Reader<'_>, expands: bool, parts: &mut Parts) -> Parsed<()> {
    let is_own_quote = if expands { is_double_quote } else { is_single_quote };
    reader.take();
    reader.take();
    reader.take_while(|letter| letter.is_whitespace() && !is_line_end(letter));
    let mut is_first_line = true;
    loop {
        let start = reader.at;
        if reader.accept("\r\n") || reader.take_if(is_line_end) {
            if reader.peek().is_some_and(is_own_quote) && reader.peek_second() == Some('@') {
                reader.take();
                reader.take();
                return Ok(());
            }
            if !std::mem::take(&mut is_first_line) {
                reader.since(start).chars().for_each(|letter| parts.push(letter));
            }
        } else if is_first_line {
            return Err(reader.error("a here-string must start on a new line"));
        } else {
            take_inside(reader, expands, parts)?;
        }
    }
}

/// Reads a command's name or argument that does not start with a quote. It may contain quotes, as `a"b c"` does.
pub fn word(reader: &mut Reader<'_>) -> Parsed<Expression> {
    let (mut parts, start) = (Parts::default(), reader.at);
    while let Some(letter) = reader.peek().filter(|letter| !ends_word(*letter)) {
        if is_quote(letter) {
            quoted(reader, &mut parts)?;
        } else if letter == '`' && reader.peek_second().is_some_and(is_line_end) {
            break;
        } else {
            parts.take_expanding(reader)?;
        }
    }
    if reader.at == start { Err(reader.unexpected()) } else { Ok(Expression::Word(parts.expressions)) }
}
