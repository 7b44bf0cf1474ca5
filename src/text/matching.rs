//! Small string matchers, shared by the tables of known programs, the policy's rules and the user's patterns.

/// Returns whether `word` is in `list`, whose items are separated by spaces.
pub fn one_of(word: &str, list: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|item| item == word.as_bytes()) && !word.is_empty()
}

/// Returns the offset in `inside` of the first `quote` that no backslash escapes.
pub fn closing_quote(inside: &str, quote: &str) -> Option<usize> {
    let backslashes = |at: usize| inside[..at].bytes().rev().take_while(|byte| *byte == b'\\').count();
    inside.match_indices(quote).map(|(at, _)| at).find(|at| backslashes(*at).is_multiple_of(2))
}

/// Returns whether `text` matches a pattern in which `*` matches any run of characters. Unlike in a glob, `?` and `[`
/// are literal, since they often occur in a command's arguments.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut text) = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail)) else {
        return false;
    };
    middle.split('*').all(|part| text.split_once(part).map(|(_, after)| text = after).is_some())
}

/// Returns whether the character is invisible, or is what a word processor puts in place of a space, a dash or a
/// quote.
pub fn is_typographic(letter: char) -> bool {
    let is_odd_space = letter.is_whitespace() && !letter.is_ascii();
    is_odd_space
        || matches!(letter, '\u{ad}' | '\u{200b}'..='\u{2015}' | '\u{2018}'..='\u{201f}' | '\u{2060}' | '\u{2212}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_any_run() {
        for (pattern, text) in [("*", ""), ("a*", "a"), ("*:*", "x:y"), ("a*b*c", "abbc"), ("é*", "éé")] {
            assert!(wildcard(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a", "ab"), ("a*a", "a"), ("a*b*c", "acc"), ("*:*", "xy")] {
            assert!(!wildcard(pattern, text), "{pattern} {text}");
        }
    }
}
