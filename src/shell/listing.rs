//! Lists the simple commands in bash text, for callers that need their words but not their effects.

use super::{Command, ExpansionKind, Part, parse};

/// Returns the words of each simple command in `line`, in order. Quotes are removed, and expansions such as `$HOME`
/// keep their source text. The result is empty if `line` does not parse.
pub fn simple_commands(line: &[u8]) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    if let Ok(command) = parse(line) {
        list(&command, &mut found);
    }
    found
}

fn list(command: &Command, found: &mut Vec<Vec<String>>) {
    let inner: Vec<&Command> = match command {
        Command::Simple { words, .. } => {
            let words: Vec<String> = words.iter().map(|word| as_written(word, found)).collect();
            return found.extend((!words.is_empty()).then_some(words));
        }
        Command::Sequence(commands) | Command::Pipeline(commands) => commands.iter().collect(),
        Command::Chain(first, links) => {
            [&**first].into_iter().chain(links.iter().map(|(_, next)| next)).collect()
        }
        Command::Background(body)
        | Command::Not(body)
        | Command::Subshell(body)
        | Command::Redirected(body, _)
        | Command::For { body, .. } => vec![body],
        Command::If { condition, then, otherwise } => vec![condition, then, otherwise],
        Command::While { condition, body, .. } => vec![condition, body],
        Command::Case { arms, .. } => arms.iter().map(|arm| &arm.body).collect(),
        Command::Function { body, .. } => vec![body],
        Command::Arithmetic(_) | Command::Test { .. } => Vec::new(),
    };
    inner.into_iter().for_each(|command| list(command, found));
}

/// Returns the text of a word, and adds the commands of any `$(…)` or `<(…)` in the word to `found`.
fn as_written(word: &[Part], found: &mut Vec<Vec<String>>) -> String {
    let text = |part: &Part| match part {
        Part::Bare(text) | Part::Quoted(text) => String::from_utf8_lossy(text).into_owned(),
        Part::DoubleQuoted(inner) => as_written(inner, found),
        Part::Expansion(expansion) => {
            if let ExpansionKind::Command(body) | ExpansionKind::Process { body, .. } = &expansion.kind {
                list(body, found);
            }
            String::from_utf8_lossy(&expansion.written).into_owned()
        }
        Part::Array(_) => String::new(),
    };
    word.iter().map(text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_the_commands_inside_every_construct() {
        let commands =
            simple_commands(b"A=1 cd 'a;b'&&(rm -r \"$HOME\"/x >log); if t; then echo $(date); fi");
        let lines: Vec<String> = commands.iter().map(|words| words.join(" ")).collect();
        assert_eq!(lines, ["cd a;b", "rm -r $HOME/x", "t", "date", "echo $(date)"]);
    }
}
