//! Helpers for taking apart the shell text that agents wrap around a model's command.

use crate::shell::tokens::Token;

/// Returns `SCRIPT` if the tokens end with `-c 'SCRIPT'` or `-lc 'SCRIPT'`.
pub fn last_script(tokens: &[Token]) -> Option<Vec<u8>> {
    let [.., flag, script] = tokens else { return None };
    (flag.is("-c") || flag.is("-lc")).then_some(script.literal()?.to_vec())
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| *byte == b'/').next().unwrap_or(path)
}

pub fn is_one_of(word: &[u8], names: &[&str]) -> bool {
    names.iter().any(|name| name.as_bytes() == word)
}

pub fn contains(text: &[u8], part: &str) -> bool {
    text.windows(part.len()).any(|window| window == part.as_bytes())
}
