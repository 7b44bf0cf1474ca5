//! Evaluates `test`, `[` and `[[`.

use super::expand::Expander;
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::{Interpreter, Status, record};
use crate::shell::{Word, arithmetic};

pub fn test(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let args = match &argv[1..] {
        [args @ .., last] if argv[0].name() == "[" && last.text == "]" => args,
        args => args,
    };
    interpreter.shell.decided = true;
    interpreter.shell.status =
        if args.iter().all(|arg| arg.known) { evaluate(&mut interpreter.process(), args) } else { None };
    record::harmless(interpreter, argv);
}

fn evaluate(process: &mut Process<'_>, args: &[Arg]) -> Status {
    match args {
        [] => Some(false),
        [text] => Some(!text.text.is_empty()),
        [not, rest @ ..] if not.text == "!" && args.len() != 3 && args.len() <= 4 => {
            evaluate(process, rest).map(|is| !is)
        }
        [operator, operand] => unary(process, &operator.lossy(), operand),
        [not, operator, operand] if not.text == "!" && operator.bytes().starts_with(b"-") => {
            unary(process, &operator.lossy(), operand).map(|is| !is)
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

pub fn extended_test(interpreter: &mut Interpreter, operator: &str, operands: &[Word]) {
    let Some(left) = operands.first().map(|word| Expander::new(interpreter).text(word)) else { return };
    interpreter.shell.decided = true;
    let status = match (operator, operands.get(1)) {
        (_, None) => unary(&mut interpreter.process(), operator, &left),
        ("=" | "==" | "!=", Some(pattern)) => {
            Expander::new(interpreter).matches(pattern, &left).map(|found| found != (operator == "!="))
        }
        (_, Some(right)) => {
            let right = Expander::new(interpreter).text(right);
            let mut number = |text: &Arg| arithmetic::evaluate(text.value()?, &mut interpreter.shell);
            compare(operator, 0, 0).and_then(|_| compare(operator, number(&left)?, number(&right)?))
        }
    };
    interpreter.shell.status = status;
}

fn unary(process: &mut Process<'_>, operator: &str, operand: &Arg) -> Status {
    let text = operand.value()?;
    let letter = operator.strip_prefix('-').filter(|letter| letter.len() == 1)?;
    match letter {
        "n" | "z" => return Some(text.is_empty() == (letter == "z")),
        "v" | "o" | "t" | "R" => return None,
        _ if text.is_empty() => return Some(false),
        _ => process.shell.decided = false,
    }
    let place = process.locate(operand, !"hL".contains(letter)).filter(|_| process.disk.is_certain())?;
    let Some(kind) = place.kind else { return Some(false) };
    match letter {
        "e" | "a" => Some(true),
        "f" => Some(kind == Kind::File),
        "d" => Some(kind == Kind::Folder),
        "h" | "L" => Some(kind == Kind::Link),
        "s" => Some(process.disk.metadata(&place.path)?.len() > 0),
        _ => None,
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
