//! Evaluates bash arithmetic, such as the inside of `$((i + 1))`. The caller expands any `$` in the text first.

use super::{MAX_NESTING, name_length};

/// The shell variables that an expression reads and assigns. `None` is a value that the preview does not know.
pub trait Variables {
    fn number(&mut self, name: &str) -> Option<i64>;
    fn set_number(&mut self, name: &str, value: Option<i64>);
}

/// Evaluates an expression. Returns `None` if its value is unknown or its text is not understood.
pub fn evaluate(text: &[u8], variables: &mut dyn Variables) -> Option<i64> {
    if text.trim_ascii().is_empty() {
        return Some(0);
    }
    let mut evaluator = Evaluator { rest: text, variables, depth: 0, is_evaluated: Some(true) };
    match evaluator.expression(COMMA) {
        Ok(value) if evaluator.rest.trim_ascii().is_empty() => value,
        _ => {
            forget_assigned(text, variables);
            None
        }
    }
}

/// Marks as unknown every variable that an expression might assign to. Call this if the expression cannot be evaluated.
pub fn forget_assigned(text: &[u8], variables: &mut dyn Variables) {
    let text = String::from_utf8_lossy(text);
    if text.replace("==", "").replace("<=", "").replace(">=", "").contains('=')
        || text.contains("++")
        || text.contains("--")
    {
        let names = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        names
            .filter(|name| super::is_name(name.as_bytes()))
            .for_each(|name| variables.set_number(name, None));
    }
}

/// Parses an integer constant, such as `12`, `0x1f`, `017` or `2#101`.
pub fn constant(text: &str) -> Option<i64> {
    match (text.split_once('#'), text.strip_prefix("0x").or(text.strip_prefix("0X"))) {
        (Some((base, digits)), _) => {
            i64::from_str_radix(digits, base.parse().ok().filter(|b| (2..=36).contains(b))?)
        }
        (_, Some(digits)) => i64::from_str_radix(digits, 16),
        _ => i64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }),
    }
    .ok()
}

/// The binary operators with their precedence, where a higher number binds more tightly. The first match wins, so `**`
/// must come before `*`.
#[rustfmt::skip]
const BINARY: [(&str, u8); 21] = [
    ("**", 13), ("<<", 10), (">>", 10), ("<=", 9), (">=", 9), ("==", 8), ("!=", 8), ("&&", 4), ("||", 3),
    ("*", 12), ("/", 12), ("%", 12), ("+", 11), ("-", 11), ("<", 9), (">", 9), ("&", 7), ("^", 6), ("|", 5),
    ("?", 2), (",", COMMA),
];

/// The precedence of `,`, which is the lowest.
const COMMA: u8 = 0;
/// The precedence of `=`, `+=` and the other assignments.
const ASSIGNMENT: u8 = 1;
/// The precedence of a prefix such as `-` or `!`, which is higher than that of any binary operator.
const UNARY: u8 = 14;

/// A precedence-climbing parser that computes the value of an expression as it reads the text.
struct Evaluator<'a> {
    /// The text that has not been read yet.
    rest: &'a [u8],
    variables: &'a mut dyn Variables,
    depth: usize,
    /// Whether bash evaluates the operand being read, or `None` if that is unknown. In `0 && (x = 1)` the right
    /// operand is read but not evaluated, so `x` must not change.
    is_evaluated: Option<bool>,
}

/// The error for text that is not valid arithmetic, or that nests too deeply.
struct SyntaxError;

/// The value of an expression. `Ok(None)` means that the syntax is valid but the value is unknown.
type Evaluated = Result<Option<i64>, SyntaxError>;

impl Evaluator<'_> {
    /// Moves past any blanks, and then past `sign` if it comes next. Returns whether it did.
    fn eat(&mut self, sign: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(sign.as_bytes()).inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, sign: &str) -> Result<(), SyntaxError> {
        if self.eat(sign) { Ok(()) } else { Err(SyntaxError) }
    }

    /// Evaluates operands and operators, and stops at an operator whose precedence is below `min_precedence`.
    fn expression(&mut self, min_precedence: u8) -> Evaluated {
        self.depth += 1;
        let mut left = self.operand()?;
        while let Some(&(sign, precedence)) =
            BINARY.iter().find(|(sign, _)| self.rest.trim_ascii_start().starts_with(sign.as_bytes()))
        {
            if precedence < min_precedence {
                break;
            }
            self.eat(sign);
            let truth = left.map(|left| left != 0);
            left = match sign {
                "?" => {
                    let yes = self.only_if(truth, COMMA)?;
                    self.expect(":")?;
                    let no = self.only_if(truth.map(|truth| !truth), precedence)?;
                    truth.and_then(|truth| if truth { yes } else { no })
                }
                "&&" | "||" => {
                    let needs_right = truth.map(|truth| truth == (sign == "&&"));
                    let right = self.only_if(needs_right, precedence + 1)?;
                    needs_right
                        .and_then(|needs_right| if needs_right { right } else { left })
                        .map(|value| (value != 0).into())
                }
                "," => self.expression(ASSIGNMENT)?,
                // Only `**` associates to the right.
                _ => apply(sign, left, self.expression(precedence + u8::from(sign != "**"))?),
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    /// Reads an operand that bash evaluates only if `condition` holds, such as the right side of `&&`.
    fn only_if(&mut self, condition: Option<bool>, min_precedence: u8) -> Evaluated {
        let outer = self.is_evaluated;
        if outer != Some(false) && condition != Some(true) {
            self.is_evaluated = condition;
        }
        let value = self.expression(min_precedence);
        self.is_evaluated = outer;
        value
    }

    /// Assigns `value` to a variable, and returns `value`. If bash may skip the assignment, the variable becomes
    /// unknown.
    fn store(&mut self, name: &str, value: Option<i64>) -> Option<i64> {
        if self.is_evaluated != Some(false) {
            self.variables.set_number(name, self.is_evaluated.and(value));
        }
        value
    }

    /// Reads a variable's name or a constant.
    fn token(&mut self) -> Option<String> {
        self.rest = self.rest.trim_ascii_start();
        let mut length = name_length(self.rest);
        if self.rest.get(length) == Some(&b'#') {
            length += 1 + name_length(&self.rest[length + 1..]);
        }
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest;
        (length > 0).then(|| String::from_utf8_lossy(token).into_owned())
    }

    /// Evaluates a constant, a variable, an assignment, a prefix operator or an expression in parentheses.
    fn operand(&mut self) -> Evaluated {
        if self.depth > MAX_NESTING {
            return Err(SyntaxError);
        }
        if self.eat("(") {
            let value = self.expression(COMMA)?;
            self.expect(")")?;
            return Ok(value);
        }
        if let Some(sign) = ["++", "--"].into_iter().find(|sign| self.eat(sign)) {
            let name = self.token().filter(|name| super::is_name(name.as_bytes())).ok_or(SyntaxError)?;
            let value = apply(&sign[..1], self.variables.number(&name), Some(1));
            return Ok(self.store(&name, value));
        }
        // Each prefix is computed as a binary operator: `-x` is `0 - x`, `!x` is `0 == x`, and `~x` is `-1 ^ x`.
        if let Some((sign, left)) =
            [("-", 0), ("+", 0), ("!", 0), ("~", -1)].into_iter().find(|(sign, _)| self.eat(sign))
        {
            let sign = match sign {
                "!" => "==",
                "~" => "^",
                _ => sign,
            };
            return Ok(apply(sign, Some(left), self.expression(UNARY)?));
        }
        let name = self.token().ok_or(SyntaxError)?;
        if !super::is_name(name.as_bytes()) {
            return constant(&name).map(Some).ok_or(SyntaxError);
        }
        let old = self.variables.number(&name);
        if let Some(sign) = ["++", "--"].into_iter().find(|sign| self.eat(sign)) {
            self.store(&name, apply(&sign[..1], old, Some(1)));
            return Ok(old);
        }
        let signs = ["=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "^=", "|="];
        let compares = self.rest.starts_with(b"==");
        let Some(sign) = signs.into_iter().find(|sign| !compares && self.eat(sign)) else { return Ok(old) };
        let right = self.expression(ASSIGNMENT)?;
        Ok(self.store(&name, if sign == "=" { right } else { apply(&sign[..sign.len() - 1], old, right) }))
    }
}

/// Applies a binary operator. Returns `None` if an operand is unknown or bash would fail, as on a division by zero.
fn apply(sign: &str, left: Option<i64>, right: Option<i64>) -> Option<i64> {
    let (left, right) = (left?, right?);
    Some(match sign {
        "+" => left.wrapping_add(right),
        "-" => left.wrapping_sub(right),
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right)?,
        "%" => left.checked_rem(right)?,
        "**" => left.wrapping_pow(right.try_into().ok()?),
        "<<" => left.wrapping_shl(right as u32),
        ">>" => left.wrapping_shr(right as u32),
        "&" => left & right,
        "|" => left | right,
        "^" => left ^ right,
        "<" => (left < right).into(),
        ">" => (left > right).into(),
        "<=" => (left <= right).into(),
        ">=" => (left >= right).into(),
        "==" => (left == right).into(),
        _ => (left != right).into(),
    })
}
