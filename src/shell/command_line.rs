//! Splits and quotes Windows command lines. A Windows program receives one string, and splits it into arguments itself.
//!
//! Most programs read `\"` as a literal quote. cmd does not, and PowerShell does not escape quotes when it calls cmd.
//! So an argument that passes between these programs can be split differently than its author meant.

/// Splits a command line into arguments, as Microsoft's C runtime does.
pub fn split(line: &str) -> Vec<String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<String>, false);
    let mut letters = line.chars().peekable();
    while let Some(letter) = letters.next() {
        if letter.is_whitespace() && !is_quoted {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match letter {
            '\\' => {
                let count = 1 + std::iter::from_fn(|| letters.next_if_eq(&'\\')).count();
                let precedes_quote = letters.peek() == Some(&'"');
                word.push_str(&"\\".repeat(if precedes_quote { count / 2 } else { count }));
                word.extend(letters.next_if(|_| precedes_quote && count % 2 == 1));
            }
            '"' if is_quoted && letters.next_if_eq(&'"').is_some() => word.push('"'),
            '"' => is_quoted = !is_quoted,
            _ => word.push(letter),
        }
    }
    words.extend(word);
    words
}

/// Quotes an argument so that [`split`] returns it unchanged. WSL and Git Bash quote this way when they start a Windows
/// program.
pub fn quote(argument: &str) -> String {
    if !argument.is_empty() && !argument.contains([' ', '\t', '"']) {
        return argument.to_owned();
    }
    let (mut quoted, mut backslashes) = (String::from('"'), 0);
    for letter in argument.chars() {
        if letter == '"' {
            quoted.push_str(&"\\".repeat(backslashes + 1));
        }
        backslashes = if letter == '\\' { backslashes + 1 } else { 0 };
        quoted.push(letter);
    }
    quoted + &"\\".repeat(backslashes) + "\""
}

/// Quotes an argument as PowerShell does when it calls cmd: only if the argument has a blank outside quotes, and
/// without escaping anything.
pub fn quote_as_powershell(argument: &str) -> String {
    let has_bare_blank = argument.split('"').step_by(2).any(|bare| bare.contains([' ', '\t']));
    if has_bare_blank { format!("\"{argument}\"") } else { argument.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_the_examples_in_microsofts_documentation() {
        for (line, words) in [
            (r#""a b c" d e"#, &["a b c", "d", "e"][..]),
            (r#""ab\"c" "\\" d"#, &[r#"ab"c"#, r"\", "d"]),
            (r#"a\\\b d"e f"g h"#, &[r"a\\\b", "de fg", "h"]),
            (r#"a\\\"b c d"#, &[r#"a\"b"#, "c", "d"]),
            (r#"a\\\\"b c" d e"#, &[r"a\\b c", "d", "e"]),
            (r#"a"b"" c d"#, &[r#"ab" c d"#]),
        ] {
            assert_eq!(split(line), words, "{line}");
        }
    }

    #[test]
    fn a_quoted_argument_is_split_into_itself() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let argument: String =
                (0..random.usize(..8)).map(|_| ['a', ' ', '"', '\\'][random.usize(..4)]).collect();
            assert_eq!(split(&quote(&argument)), [argument]);
        }
    }
}
