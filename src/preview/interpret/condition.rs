//! Evaluates `test`, `[` and `[[`.

use super::{Interpreter, Status};
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::shell::{Word, arithmetic};

impl Interpreter {
    pub(super) fn test(&mut self, argv: Vec<Arg>) {
        let args = match &argv[1..] {
            [args @ .., last] if argv[0].name() == "[" && last.text == "]" => args,
            args => args,
        };
        self.shell.decided = true;
        self.shell.status = if args.iter().all(|arg| arg.known) { self.evaluate(args) } else { None };
        self.record(argv);
    }

    fn evaluate(&mut self, args: &[Arg]) -> Status {
        match args {
            [] => Some(false),
            [text] => Some(!text.text.is_empty()),
            [not, rest @ ..] if not.text == "!" && args.len() != 3 && args.len() <= 4 => {
                self.evaluate(rest).map(|is| !is)
            }
            [operator, operand] => self.unary(&operator.lossy(), operand),
            [not, operator, operand] if not.text == "!" && operator.bytes().starts_with(b"-") => {
                self.unary(&operator.lossy(), operand).map(|is| !is)
            }
            [left, operator, right] => match operator.bytes() {
                b"=" | b"==" => Some(left.text == right.text),
                b"!=" => Some(left.text != right.text),
                _ => compare(
                    &operator.lossy(),
                    left.lossy().trim().parse().ok()?,
                    right.lossy().trim().parse().ok()?,
                ),
            },
            _ => None,
        }
    }

    pub(super) fn extended_test(&mut self, operator: &str, operands: &[Word]) {
        let Some(left) = operands.first().map(|word| self.expand_text(word)) else { return };
        self.shell.decided = true;
        let status = match (operator, operands.get(1)) {
            (_, None) => self.unary(operator, &left),
            ("=" | "==" | "!=", Some(pattern)) => {
                self.matches(pattern, &left).map(|found| found != (operator == "!="))
            }
            (_, Some(right)) => {
                let right = self.expand_text(right);
                let mut number = |text: &Arg| arithmetic::evaluate(text.value()?, &mut self.shell);
                compare(operator, 0, 0).and_then(|_| compare(operator, number(&left)?, number(&right)?))
            }
        };
        self.shell.status = status;
    }

    fn unary(&mut self, operator: &str, operand: &Arg) -> Status {
        let text = operand.value()?;
        let letter = operator.strip_prefix('-').filter(|letter| letter.len() == 1)?;
        match letter {
            "n" | "z" => return Some(text.is_empty() == (letter == "z")),
            "v" | "o" | "t" | "R" => return None,
            _ if text.is_empty() => return Some(false),
            _ => self.shell.decided = false,
        }
        let place = self.locate(operand, !"hL".contains(letter)).filter(|_| self.disk.is_certain())?;
        let Some(kind) = place.kind else { return Some(false) };
        match letter {
            "e" | "a" => Some(true),
            "f" => Some(kind == Kind::File),
            "d" => Some(kind == Kind::Folder),
            "h" | "L" => Some(kind == Kind::Link),
            "s" => Some(self.disk.metadata(&place.path)?.len() > 0),
            _ => None,
        }
    }
}

fn compare(operator: &str, left: i64, right: i64) -> Status {
    Some(match operator {
        "-eq" => left == right,
        "-ne" => left != right,
        "-lt" => left < right,
        "-le" => left <= right,
        "-gt" => left > right,
        "-ge" => left >= right,
        _ => return None,
    })
}
