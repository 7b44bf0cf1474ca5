//! Evaluates `test`, `[` and `[[`.

use super::expand::Expander;
use crate::preview::Arg;
use crate::preview::disk::Kind;
use crate::preview::interpret::process::Process;
use crate::preview::interpret::{Interpreter, Status, record};
use crate::shell::{Word, arithmetic};

/// Simulates the command `test` or `[`.
pub fn test(interpreter: &mut Interpreter, argv: Vec<Arg>) {
    let args = match &argv[1..] {
        [args @ .., last] if argv[0].name() == "[" && last.text == "]" => args,
        args => args,
    };
    interpreter.shell.is_status_definite = true;
    interpreter.shell.status =
        if args.iter().all(|arg| arg.known) { evaluate(&mut interpreter.process(), args) } else { None };
    record::harmless(interpreter, argv);
}

/// Evaluates the arguments of `test`. Returns `None` if the result is unknown, as it is with `-a` and `-o`.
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

/// Simulates one test inside `[[ … ]]`.
pub fn extended_test(interpreter: &mut Interpreter, operator: &str, operands: &[Word]) {
    let Some(left) = operands.first().map(|word| Expander::new(interpreter).text(word)) else { return };
    interpreter.shell.is_status_definite = true;
    let status = match (operator, operands.get(1)) {
        (_, None) => unary(&mut interpreter.process(), operator, &left),
        ("=" | "==" | "!=", Some(pattern)) => {
            Expander::new(interpreter).matches(pattern, &left).map(|found| found != (operator == "!="))
        }
        (_, Some(right)) => {
            let right = Expander::new(interpreter).text(right);
            let mut number = |text: &Arg| arithmetic::evaluate(text.value()?, &mut interpreter.shell);
            // Evaluating an operand can assign variables, so it must happen only for a numeric operator.
            let is_numeric = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"].contains(&operator);
            let left = if is_numeric { number(&left) } else { None };
            left.and_then(|left| compare(operator, left, number(&right)?))
        }
    };
    interpreter.shell.status = status;
}

/// Evaluates a test with one operand, such as `-z text` or `-f path`.
fn unary(process: &mut Process<'_>, operator: &str, operand: &Arg) -> Status {
    let text = operand.value()?;
    let letter = operator.strip_prefix('-').filter(|letter| letter.len() == 1)?;
    match letter {
        "n" | "z" => return Some(text.is_empty() == (letter == "z")),
        "v" | "o" | "t" | "R" => return None,
        _ if text.is_empty() => return Some(false),
        // The remaining tests depend on the disk, so their result is only a prediction.
        _ => process.shell.is_status_definite = false,
    }
    let place =
        if "hL".contains(letter) { process.locate_no_follow(operand) } else { process.locate(operand) };
    let place = place.filter(|_| process.disk.is_certain())?;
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
