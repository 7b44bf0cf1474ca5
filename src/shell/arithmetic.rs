//! Evaluates shell arithmetic, on text whose `$` expansions are already done.

use super::{MAX_NESTING, name_length};

/// The variables that an expression reads and assigns. `None` stands for a value that is not known.
pub trait Variables {
    fn number(&mut self, name: &str) -> Option<i64>;
    fn set_number(&mut self, name: &str, value: Option<i64>);
}

/// Evaluates an expression. Returns `None` if its value is unknown or its text is not understood.
pub fn evaluate(text: &[u8], variables: &mut dyn Variables) -> Option<i64> {
    if text.trim_ascii().is_empty() {
        return Some(0);
    }
    let mut evaluator = Evaluator { rest: text, variables, depth: 0, runs: Some(true) };
    match evaluator.expression(0) {
        Some(value) if evaluator.rest.trim_ascii().is_empty() => value,
        _ => {
            forget_assigned(text, variables);
            None
        }
    }
}

/// Marks as unknown every variable that an expression might assign to, for when it cannot be evaluated.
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

/// Parses a constant, such as `12`, `0x1f`, `017` or `2#101`.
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

/// The binary operators with their precedence, where a higher number binds more tightly. Each operator is listed
/// before any that is a prefix of it.
#[rustfmt::skip]
const BINARY: [(&str, u8); 21] = [
    ("**", 13), ("<<", 10), (">>", 10), ("<=", 9), (">=", 9), ("==", 8), ("!=", 8), ("&&", 4), ("||", 3),
    ("*", 12), ("/", 12), ("%", 12), ("+", 11), ("-", 11), ("<", 9), (">", 9), ("&", 7), ("^", 6), ("|", 5),
    ("?", 2), (",", 0),
];

struct Evaluator<'a> {
    rest: &'a [u8],
    variables: &'a mut dyn Variables,
    depth: usize,
    /// Whether the part being read is evaluated, which `&&`, `||` and `?` decide.
    runs: Option<bool>,
}

/// The result of evaluating. The outer `None` is a syntax error, and the inner `None` is an unknown value.
type Outcome = Option<Option<i64>>;

impl Evaluator<'_> {
    fn eat(&mut self, sign: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(sign.as_bytes()).inspect(|rest| self.rest = rest).is_some()
    }

    fn expression(&mut self, weakest: u8) -> Outcome {
        self.depth += 1;
        let mut left = self.operand()?;
        while let Some(&(sign, strength)) =
            BINARY.iter().find(|(sign, _)| self.rest.trim_ascii_start().starts_with(sign.as_bytes()))
        {
            if strength < weakest {
                break;
            }
            self.eat(sign);
            let truth = left.map(|left| left != 0);
            left = match sign {
                "?" => {
                    let yes = self.only_if(truth, 0)?;
                    self.eat(":").then_some(())?;
                    let no = self.only_if(truth.map(|truth| !truth), strength)?;
                    truth.and_then(|truth| if truth { yes } else { no })
                }
                "&&" | "||" => {
                    let goes_on = truth.map(|truth| truth == (sign == "&&"));
                    let right = self.only_if(goes_on, strength + 1)?;
                    goes_on
                        .and_then(|goes_on| if goes_on { right } else { left })
                        .map(|value| (value != 0).into())
                }
                "," => self.expression(1)?,
                _ => apply(sign, left, self.expression(strength + u8::from(sign != "**"))?),
            };
        }
        self.depth -= 1;
        Some(left)
    }

    fn only_if(&mut self, condition: Option<bool>, weakest: u8) -> Outcome {
        let outer = self.runs;
        if outer != Some(false) && condition != Some(true) {
            self.runs = condition;
        }
        let value = self.expression(weakest);
        self.runs = outer;
        value
    }

    fn store(&mut self, name: &str, value: Option<i64>) -> Option<i64> {
        if self.runs != Some(false) {
            self.variables.set_number(name, self.runs.and(value));
        }
        value
    }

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

    fn operand(&mut self) -> Outcome {
        const TIGHTEST: u8 = 14;
        if self.depth > MAX_NESTING {
            return None;
        }
        if self.eat("(") {
            return self.expression(0).filter(|_| self.eat(")"));
        }
        if let Some(sign) = ["++", "--"].into_iter().find(|sign| self.eat(sign)) {
            let name = self.token().filter(|name| super::is_name(name.as_bytes()))?;
            let value = apply(&sign[..1], self.variables.number(&name), Some(1));
            return Some(self.store(&name, value));
        }
        if let Some((sign, left)) =
            [("-", 0), ("+", 0), ("!", 0), ("~", -1)].into_iter().find(|(sign, _)| self.eat(sign))
        {
            let sign = match sign {
                "!" => "==",
                "~" => "^",
                _ => sign,
            };
            return Some(apply(sign, Some(left), self.expression(TIGHTEST)?));
        }
        let name = self.token()?;
        if !super::is_name(name.as_bytes()) {
            return constant(&name).map(Some);
        }
        let old = self.variables.number(&name);
        if let Some(sign) = ["++", "--"].into_iter().find(|sign| self.eat(sign)) {
            self.store(&name, apply(&sign[..1], old, Some(1)));
            return Some(old);
        }
        let signs = ["=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "^=", "|="];
        let compares = self.rest.starts_with(b"==");
        let Some(sign) = signs.into_iter().find(|sign| !compares && self.eat(sign)) else { return Some(old) };
        let right = self.expression(1)?;
        Some(self.store(&name, if sign == "=" { right } else { apply(&sign[..sign.len() - 1], old, right) }))
    }
}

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
