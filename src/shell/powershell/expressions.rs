//! Parses PowerShell's operators, literals, types and members.

use super::reader::{Reader, ends_word, is_dash, is_name_letter, is_quote};
use super::{Accessor, Expression, Parsed, statements, strings};
use crate::shell::Recursive;
use crate::text::matching::one_of;

/// The comparison operators. Each also has a case-sensitive form such as `-ceq`, and a case-insensitive form such as
/// `-ieq`.
const COMPARISONS: &str =
    "eq ne gt ge lt le like notlike match notmatch replace contains notcontains in notin split";
/// The prefix operators that are written as a dash and a word, such as `-not`.
const UNARY_WORDS: &str = "not bnot split csplit isplit join";

/// What a comma means in the expression being read.
#[derive(Clone, Copy, PartialEq)]
pub enum Comma {
    /// A comma joins values into a list, as in `$a = 1, 2`.
    BuildsList,
    /// A comma ends the expression, as it does between the arguments of a method.
    EndsExpression,
}

/// How tightly a binary operator binds, from the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    /// A precedence below that of every operator, with which a whole expression is read.
    Lowest,
    Logical,
    Bitwise,
    Comparison,
    Coalescing,
    Additive,
    Multiplicative,
    Format,
    Range,
}

/// Returns whether the text that comes next is an expression, such as `$a + 1`, as opposed to a command.
pub fn starts_here(reader: &mut Reader<'_>) -> bool {
    let (start, second) = (reader.at, reader.peek_second());
    let is_expression = match reader.peek() {
        Some('$') => second.is_some_and(|letter| is_name_letter(letter) || "({$^?".contains(letter)),
        Some('@') => second.is_some_and(|letter| is_quote(letter) || "({".contains(letter)),
        Some(letter) if is_quote(letter) || "([{,".contains(letter) => true,
        Some('!') => !second.is_some_and(char::is_alphabetic),
        _ => unary_operator(reader).is_some() || (number(reader).is_some() && reader.peek() != Some(':')),
    };
    reader.at = start;
    is_expression
}

/// Reads an expression, including the ternary form `a ? b : c`.
pub fn expression(reader: &mut Reader<'_>, comma: Comma) -> Parsed<Expression> {
    let condition = operations(reader, Precedence::Lowest, comma)?;
    if reader.rest().starts_with("??") || !reader.accept("?") {
        return Ok(condition);
    }
    reader.nested(|reader| {
        reader.skip_lines();
        let then = expression(reader, comma)?;
        reader.expect(":")?;
        reader.skip_lines();
        Ok(Expression::Ternary(Box::new([condition, then, expression(reader, comma)?])))
    })
}

/// Reads operands and the binary operators between them. Stops at an operator whose precedence is not higher than
/// `above`.
fn operations(reader: &mut Reader<'_>, above: Precedence, comma: Comma) -> Parsed<Expression> {
    let first = list(reader, comma)?;
    let mut rest = Vec::new();
    loop {
        reader.skip_blanks();
        let start = reader.at;
        let Some((operator, precedence)) =
            binary_operator(reader).filter(|(_, precedence)| *precedence > above)
        else {
            reader.at = start;
            return Ok(if rest.is_empty() { first } else { Expression::Operations(Box::new(first), rest) });
        };
        reader.skip_lines();
        rest.push((operator, operations(reader, precedence, comma)?));
    }
}

/// Reads the binary operator that comes next, and returns its name and precedence. After `None`, the caller must reset
/// the reader's position.
fn binary_operator(reader: &mut Reader<'_>) -> Option<(String, Precedence)> {
    let (operator, precedence) = if reader.take_if(is_dash) {
        let word = reader.take_while(|letter| letter.is_ascii_alphabetic()).to_ascii_lowercase();
        let is_comparison = one_of(&word, COMPARISONS)
            || word.strip_prefix(['c', 'i']).is_some_and(|plain| one_of(plain, COMPARISONS));
        match word.as_str() {
            "" => ("-".into(), Precedence::Additive),
            "and" | "or" | "xor" => (word, Precedence::Logical),
            "band" | "bor" | "bxor" => (word, Precedence::Bitwise),
            "is" | "isnot" | "as" | "join" | "shl" | "shr" => (word, Precedence::Comparison),
            "f" => (word, Precedence::Format),
            _ if is_comparison => (word, Precedence::Comparison),
            _ => return None,
        }
    } else {
        let signs = [
            ("??", Precedence::Coalescing),
            ("+", Precedence::Additive),
            ("*", Precedence::Multiplicative),
            ("/", Precedence::Multiplicative),
            ("%", Precedence::Multiplicative),
            ("..", Precedence::Range),
        ];
        signs
            .into_iter()
            .find(|(sign, _)| reader.accept(sign))
            .map(|(sign, precedence)| (sign.into(), precedence))?
    };
    // A sign that is followed by `=` or `>` is not a binary operator: `+=` is an assignment, and `*>` is a redirect.
    (!reader.rest().starts_with(['=', '>'])).then_some((operator, precedence))
}

/// Reads one operand with its prefix operators, or several with commas between them if `comma` allows that.
fn list(reader: &mut Reader<'_>, comma: Comma) -> Parsed<Expression> {
    let mut items = vec![unary(reader)?];
    reader.skip_blanks();
    while comma == Comma::BuildsList && reader.accept(",") {
        reader.skip_lines();
        items.push(unary(reader)?);
        reader.skip_blanks();
    }
    Ok(if items.len() == 1 { items.remove(0) } else { Expression::List(items) })
}

/// Reads a prefix operator such as `-not` or `++`, and returns its name. After `None`, the caller must reset the
/// reader's position.
fn unary_operator(reader: &mut Reader<'_>) -> Option<String> {
    if let Some(sign) = ["++", "--", "+", "!", ","].into_iter().find(|sign| reader.accept(sign)) {
        let is_word = sign == "--" && !reader.rest().trim_start().starts_with('$');
        return (!is_word).then(|| if sign == "!" { "not" } else { sign }.into());
    }
    if !reader.take_if(is_dash) {
        return None;
    }
    match reader.take_while(|letter| letter.is_ascii_alphabetic()).to_ascii_lowercase() {
        word if word.is_empty() => Some("-".into()),
        word => one_of(&word, UNARY_WORDS).then_some(word),
    }
}

fn unary(reader: &mut Reader<'_>) -> Parsed<Expression> {
    reader.count_token()?;
    let start = reader.at;
    if let Some(operator) = unary_operator(reader) {
        reader.skip_lines();
        return Ok(Expression::Unary(operator, Box::new(reader.nested(unary)?)));
    }
    reader.at = start;
    if reader.peek() == Some('[') {
        return type_expression(reader);
    }
    let operand = operand(reader)?;
    reader.skip_blanks();
    Ok(match ["++", "--"].into_iter().find(|sign| reader.accept(sign)) {
        Some(sign) => Expression::Unary(sign.into(), Box::new(operand)),
        None => operand,
    })
}

/// Reads a type in brackets and what follows the type: a value to cast, as in `[int]$x`, or static members, as in
/// `[IO.File]::Exists($x)`.
fn type_expression(reader: &mut Reader<'_>) -> Parsed<Expression> {
    let start = reader.at;
    let name = type_name(reader)?;
    let end = reader.at;
    if reader.since(start).contains('(') {
        reader.skip_lines()
    } else {
        reader.skip_blanks()
    }
    let is_cast = match reader.peek() {
        Some(letter) if is_dash(letter) => {
            reader.peek_second().is_some_and(|it| it.is_ascii_digit() || "$(".contains(it))
        }
        Some(letter) => letter.is_ascii_digit() || is_quote(letter) || "$@([{!".contains(letter),
        None => false,
    };
    if is_cast {
        return Ok(Expression::Cast(name, Box::new(reader.nested(unary)?)));
    }
    reader.at = end;
    accessors(Expression::Type(name), start, reader)
}

/// Reads `[Name]`, `[Name[Generic]]` or `[Attribute(…)]`. Returns the name in lower case, without a leading `system.`.
pub fn type_name(reader: &mut Reader<'_>) -> Parsed<String> {
    reader.take();
    reader.skip_lines();
    let (start, mut depth) = (reader.at, 0_usize);
    while let Some(letter) = reader.peek().filter(|letter| depth > 0 || !"](".contains(*letter)) {
        match letter {
            '[' => depth += 1,
            ']' => depth -= 1,
            _ if is_name_letter(letter) || letter.is_whitespace() || ".,+`=\\-".contains(letter) => {}
            _ => return Err(reader.unexpected()),
        }
        reader.take();
    }
    let name = reader.since(start).trim().to_lowercase();
    if reader.accept("(") {
        reader.nested(|reader| separated(reader, attribute_argument))?;
    }
    reader.expect("]")?;
    Ok(name.strip_prefix("system.").map(str::to_owned).unwrap_or(name))
}

/// Reads one argument of an attribute: `value`, `Name` or `Name = value`.
fn attribute_argument(reader: &mut Reader<'_>) -> Parsed<()> {
    if reader.peek().is_some_and(char::is_alphabetic) {
        reader.take_while(is_name_letter);
        reader.skip_blanks();
        if !reader.accept("=") {
            return Ok(());
        }
        reader.skip_lines();
    }
    expression(reader, Comma::EndsExpression).map(drop)
}

/// Reads items with commas between them, and the `)` after them.
pub fn separated<T>(reader: &mut Reader<'_>, item: fn(&mut Reader<'_>) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mut items = Vec::new();
    reader.skip_lines();
    while reader.peek() != Some(')') {
        reader.count_token()?;
        items.push(item(reader)?);
        reader.skip_lines();
        if !reader.accept(",") {
            break;
        }
        reader.skip_lines();
    }
    reader.expect(")").map(|()| items)
}

/// Reads a value and any members or indices after it, as in `$files[0].Name`.
pub fn operand(reader: &mut Reader<'_>) -> Parsed<Expression> {
    let start = reader.at;
    let value = primary(reader)?;
    accessors(value, start, reader)
}

/// Reads a literal, a variable or a bracketed construct, without any members or indices after it.
fn primary(reader: &mut Reader<'_>) -> Parsed<Expression> {
    Ok(if reader.accept("(") || reader.accept("$(") {
        Expression::Group(statements::until(reader, ")")?)
    } else if reader.accept("@(") {
        Expression::Array(statements::until(reader, ")")?)
    } else if reader.accept("@{") {
        reader.nested(table)?
    } else if reader.peek() == Some('{') {
        Expression::Block(statements::script_block(reader, None)?)
    } else if let Some(name) = strings::variable(reader)? {
        Expression::Variable(name)
    } else if let Some(string) = strings::string(reader)? {
        string
    } else {
        number(reader).ok_or_else(|| reader.unexpected())?
    })
}

/// Reads the entries of a hash table after its `@{`, and the closing `}`.
fn table(reader: &mut Reader<'_>) -> Parsed<Expression> {
    let mut entries = Vec::new();
    reader.skip_separators();
    while !reader.accept("}") {
        let key = if reader.peek().is_some_and(is_name_letter) {
            Expression::Text(reader.take_while(|letter| !ends_word(letter) && letter != '=').into())
        } else {
            unary(reader)?
        };
        reader.expect("=")?;
        reader.skip_lines();
        entries.push((key, statements::statement(reader)?));
        reader.skip_separators();
    }
    Ok(Expression::Table(entries))
}

/// Reads a number if one comes next. Words such as `7z` and `1.txt` are not numbers.
fn number(reader: &mut Reader<'_>) -> Option<Expression> {
    let start = reader.at;
    let radix = [("0x", 16), ("0X", 16), ("0b", 2)].into_iter().find(|(prefix, _)| reader.accept(prefix));
    let radix = radix.map_or(10, |(_, radix)| radix);
    let digits = reader.take_while(|letter| letter.is_digit(radix));
    let has_point =
        reader.peek_second().is_none_or(|it| it != '.' && !it.is_alphabetic()) && reader.accept(".");
    let fraction = reader.take_while(|letter| letter.is_ascii_digit());
    let has_exponent = reader.peek_second().is_some_and(|it| it.is_ascii_digit() || "+-".contains(it))
        && reader.take_if(|letter| "eE".contains(letter));
    if has_exponent {
        reader.take();
        reader.take_while(|letter| letter.is_ascii_digit());
    }
    let suffix = reader.take_while(is_name_letter).to_ascii_lowercase();
    let unit = suffix.trim_start_matches(['u', 'l', 'd', 'n', 's', 'y']);
    let power = ["", "kb", "mb", "gb", "tb", "pb"].iter().position(|known| *known == unit);
    let is_file_name = reader.peek() == Some('.') && reader.peek_second().is_some_and(char::is_alphabetic);
    let Some(power) = power.filter(|_| !(is_file_name || digits.is_empty() && fraction.is_empty())) else {
        reader.at = start;
        return None;
    };
    let whole = i64::from_str_radix(digits, radix).ok().filter(|_| !has_point && !has_exponent);
    Some(Expression::Number(whole.and_then(|whole| whole.checked_mul(1 << (10 * power)))))
}

/// Returns whether `.name`, `?.name` or `::name` comes next.
pub fn is_at_member(reader: &Reader<'_>) -> bool {
    let name = [".", "::", "?."].iter().find_map(|sign| reader.rest().strip_prefix(sign));
    name.and_then(|name| name.chars().next())
        .is_some_and(|it| is_name_letter(it) || is_quote(it) || "$(".contains(it))
}

/// Reads the members and indices after `target`, whose source begins at `start`.
fn accessors(target: Expression, start: usize, reader: &mut Reader<'_>) -> Parsed<Expression> {
    let mut found = Vec::new();
    loop {
        let is_continued = [".", "::"].iter().any(|sign| {
            reader.rest().strip_prefix(sign).is_some_and(|rest| rest.starts_with(char::is_whitespace))
        });
        if is_at_member(reader) || is_continued {
            reader.count_token()?;
            _ = reader.accept(".") || reader.accept("::") || reader.accept("?.");
            reader.skip_lines();
            found.push(member(reader)?);
        } else if reader.accept("[") || reader.accept("?[") {
            reader.skip_lines();
            found.push(Accessor::Index(reader.nested(|reader| expression(reader, Comma::BuildsList))?));
            reader.expect("]")?;
        } else if found.is_empty() {
            return Ok(target);
        } else {
            return Ok(Expression::Access(Box::new(target), found, reader.written_since(start)));
        }
    }
}

/// Reads the name after a `.` or `::`, and the arguments if the member is a method.
fn member(reader: &mut Reader<'_>) -> Parsed<Accessor> {
    let name = match reader.take_while(is_name_letter) {
        "" => primary(reader)?,
        name => Expression::Text(name.into()),
    };
    // This skips the type arguments of a generic method, as in `Empty[string]()`.
    if reader.peek() == Some('[') && reader.peek_second().is_some_and(char::is_alphabetic) {
        type_name(reader)?;
    }
    Ok(if reader.accept("(") {
        Accessor::Method(
            name,
            reader.nested(|reader| separated(reader, |reader| expression(reader, Comma::EndsExpression)))?,
        )
    } else if reader.peek() == Some('{') {
        Accessor::Method(name, vec![primary(reader)?])
    } else {
        Accessor::Property(name)
    })
}
