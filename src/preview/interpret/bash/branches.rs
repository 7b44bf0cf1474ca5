//! Simulates bash's `&&`, `||` and `case`.

use std::mem;

use super::expand::Expander;
use super::{run, run_tested};
use crate::preview::interpret::flow::Flow;
use crate::preview::interpret::state::Shell;
use crate::preview::interpret::{Interpreter, control};
use crate::shell::{Arm, ChainOperator, Command, Word};

/// Simulates a chain of `&&` and `||`. The states after success and after failure are kept apart, so that in
/// `make && cd a && rm b` the `rm` is known to run in `a`.
pub fn chain(interpreter: &mut Interpreter, first: &Command, links: &[(ChainOperator, Command)]) {
    run_tested(interpreter, first);
    let mut rest = links;
    while let Some(((operator, _), _)) = rest.split_first() {
        let (same_operator, later) =
            rest.split_at(rest.iter().take_while(|(next, _)| next == operator).count());
        run_links(interpreter, *operator, same_operator, later.is_empty());
        rest = later;
    }
}

/// Simulates consecutive commands of a chain that all follow the same `operator`, such as `b` and `c` in
/// `a && b && c || d`. `ends_chain` says whether they are the last of their chain, whose final command alone can
/// trigger `set -e`.
fn run_links(
    interpreter: &mut Interpreter,
    operator: ChainOperator,
    links: &[(ChainOperator, Command)],
    ends_chain: bool,
) {
    let wanted = operator == ChainOperator::And;
    let run = |interpreter: &mut Interpreter, index: usize| match &links[index].1 {
        command if ends_chain && index + 1 == links.len() => run(interpreter, command),
        command => run_tested(interpreter, command),
    };
    let mut index = 0;
    while index + 1 < links.len()
        && interpreter.shell.flow == Flow::Next
        && interpreter.shell.status == Some(wanted)
    {
        run(interpreter, index);
        index += 1;
    }
    let rest = |interpreter: &mut Interpreter| {
        // `stopped` is the merged state of all the branches on which the chain stops early.
        let mut stopped: Option<Shell> = None;
        for index in index..links.len() {
            if interpreter.shell.flow != Flow::Next || interpreter.limits.is_halted() {
                break;
            }
            if interpreter.shell.status == Some(!wanted) {
                control::rule_out(interpreter, wanted, |interpreter| {
                    (index..links.len()).for_each(|index| {
                        interpreter.shell.assume(wanted);
                        run(interpreter, index);
                    })
                });
                break;
            }
            if interpreter.shell.status.is_none() {
                let mut state = interpreter.shell.clone();
                state.assume(!wanted);
                stopped.take().into_iter().for_each(|earlier| state.merge(earlier));
                stopped = Some(state);
                interpreter.shell.assume(wanted);
            }
            run(interpreter, index);
        }
        stopped.into_iter().for_each(|state| control::join(interpreter, state));
    };
    if wanted {
        control::branch(interpreter, rest, |_| {})
    } else {
        control::branch(interpreter, |_| {}, rest)
    }
}

/// Simulates a `case` command. Every arm that may match is run, and the states at the ends of those arms are merged.
pub fn case(interpreter: &mut Interpreter, word: &Word, arms: &[Arm]) {
    let subject = Expander::new(interpreter).text(word);
    let mut end_states = Vec::new();
    for (index, arm) in arms.iter().enumerate() {
        let mut matched = Some(false);
        for pattern in &arm.patterns {
            match Expander::new(interpreter).matches(pattern, &subject) {
                Some(false) => {}
                found => matched = found.or(matched.filter(|matched| *matched)),
            }
        }
        if matched == Some(false) || interpreter.limits.is_halted() {
            continue;
        }
        let falls = arms[index..].iter().take_while(|arm| arm.falls_through).count();
        let last = (index + falls).min(arms.len() - 1);
        let run = |interpreter: &mut Interpreter| {
            arms[index..=last].iter().for_each(|arm| run(interpreter, &arm.body))
        };
        interpreter.shell.set_status(Some(true));
        if matched == Some(true) && end_states.is_empty() {
            run(interpreter);
        } else if arms[last].tries_later_arms {
            control::run_optional(interpreter, run);
        } else {
            let before = interpreter.shell.clone();
            control::run_uncertain(interpreter, run);
            end_states.push(mem::replace(&mut interpreter.shell, before));
        }
        if matched == Some(true) && !arms[last].tries_later_arms {
            // This arm certainly matches, so no later arm runs, and the state in which no arm matched is dropped.
            if let Some(last) = end_states.pop() {
                interpreter.shell = last;
            }
            break;
        }
    }
    end_states.into_iter().for_each(|end| control::join(interpreter, end));
}
