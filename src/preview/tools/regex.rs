//! Translates the regular expressions of `grep` and `find` for the `regex_lite` crate.

use regex_lite::{Regex, RegexBuilder};

/// A syntax for regular expressions, or `Fixed` for plain text.
#[derive(Clone, Copy)]
pub enum Flavor {
    Fixed,
    Basic,
    Extended,
    Emacs,
}

impl Flavor {
    /// Returns the flavor with this name, as `find -regextype` spells it.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "posix-extended" | "posix-egrep" | "egrep" => Some(Self::Extended),
            "posix-basic" | "sed" | "grep" => Some(Self::Basic),
            "emacs" | "findutils-default" => Some(Self::Emacs),
            _ => None,
        }
    }
}

/// Translates and compiles a pattern. With `whole`, it must match the whole text. Returns `None` for any construct
/// whose meaning might differ in the `regex_lite` crate.
pub fn compile(pattern: &[u8], flavor: Flavor, ignore_case: bool, whole: bool) -> Option<Regex> {
    let pattern = str::from_utf8(pattern)
        .ok()
        .filter(|pattern| pattern.len() < 500 && pattern.is_ascii() && !pattern.contains('\n'))?;
    // In this flavor, these characters are operators only after a backslash, and plain text without one.
    let escaped_operators = match flavor {
        Flavor::Basic => "(){}|+?",
        Flavor::Emacs => "()|",
        Flavor::Extended | Flavor::Fixed => "",
    };
    let (mut translated, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match (character, flavor) {
            (_, Flavor::Fixed) | ('{' | '}', Flavor::Emacs) => {
                translated += &regex_lite::escape(&character.to_string())
            }
            ('\\', _) => match characters.next()? {
                operator if escaped_operators.contains(operator) => translated.push(operator),
                plain if plain.is_ascii_alphanumeric() || "<>`'".contains(plain) => return None,
                plain => translated += &regex_lite::escape(&plain.to_string()),
            },
            ('[', _) => {
                let set: String = characters.by_ref().take_while(|&member| member != ']').collect();
                if set.contains(['\\', '[']) || set.trim_start_matches('^').is_empty() {
                    return None;
                }
                translated += &format!("[{set}]");
            }
            _ if escaped_operators.contains(character) => translated.extend(['\\', character]),
            _ => translated.push(character),
        }
    }
    let translated = if whole { format!("^(?:{translated})$") } else { translated };
    RegexBuilder::new(&translated)
        .case_insensitive(ignore_case)
        .dot_matches_new_line(true)
        .size_limit(1 << 14)
        .build()
        .ok()
}
