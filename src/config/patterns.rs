//! The patterns in the config: commands for `allow`, `ask` and `deny`, and paths for `protected_paths`.

use std::path::{Path, PathBuf, is_separator};

use super::Origin;
use crate::disk::places::{Places, resolve, with_slashes};
use crate::platform::bytes::OsStrExt;
use crate::platform::paths;
use crate::text::pattern::Pattern;

/// One entry of `allow`, `ask` or `deny`: the words of a command, or `rule:ID` for a built-in rule.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct CommandPattern {
    pub text: String,
    /// The words of the command, each of which may hold `*`. The list is empty for `rule:ID`.
    pub words: Vec<String>,
    pub reason: Option<String>,
    pub origin: Origin,
    /// False if the pattern comes from a workspace that the user has not trusted.
    pub trusted: bool,
}

impl CommandPattern {
    pub fn new(
        text: &str,
        reason: Option<&str>,
        origin: Origin,
        trusted: bool,
        places: &Places,
    ) -> Result<Self, String> {
        let mut words = Vec::new();
        if !text.starts_with("rule:") {
            let split =
                shlex::split(text).ok_or_else(|| format!("{text:?} has a quote that is not closed"))?;
            if split.is_empty() {
                return Err(format!("{text:?} names no command"));
            }
            let expand = |word: String| match expand_home(&word, places) {
                Some(path) => path.to_string_lossy().into_owned(),
                None => word,
            };
            words.extend(split.iter().flat_map(|word| split_at_pasted_spaces(word)).map(expand));
        }
        Ok(Self { text: text.to_owned(), words, reason: reason.map(str::to_owned), origin, trusted })
    }

    /// Returns the id after `rule:`, which may hold `*` to name several built-in rules.
    pub fn rule_id(&self) -> Option<&str> {
        self.text.strip_prefix("rule:").map(str::trim)
    }
}

/// Splits a word at the no-break spaces that come with text copied from a web page. A path is left whole, since a
/// file's name may hold such a space.
fn split_at_pasted_spaces(word: &str) -> Vec<String> {
    let is_pasted_space = |letter: char| letter.is_whitespace() && !letter.is_ascii();
    if word.contains(['/', '.']) || !word.contains(is_pasted_space) {
        return vec![word.to_owned()];
    }
    word.split(is_pasted_space).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

/// One entry of `protected_paths`. A pattern that matches a folder also covers everything inside it.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct PathPattern {
    /// The absolute path made of the components before the first one with a wildcard.
    #[serde(with = "crate::text::bytes_json")]
    base: PathBuf,
    /// The components from the first wildcard on.
    rest: Vec<Step>,
}

/// The part of a path pattern between two slashes.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
enum Step {
    Name(Pattern),
    /// `**`, which matches any number of folders.
    AnyFolders,
}

impl Step {
    fn new(text: &str) -> Result<Self, &'static str> {
        match text {
            "**" => Ok(Self::AnyFolders),
            _ if text.contains("**") => Err("** must stand alone between slashes"),
            _ if text.rfind('[') > text.rfind(']') => Err("a [ is not closed"),
            // A backslash in a name is a plain character, so it is escaped for the matcher.
            _ => Ok(Self::Name(Pattern::plain(text.replace('\\', r"\\").as_bytes(), cfg!(windows)))),
        }
    }
}

impl PathPattern {
    /// Parses a pattern that is absolute, starts at `~`, or is relative to the workspace. As in .gitignore, a name with
    /// no slash matches at any depth of the workspace.
    pub fn new(text: &str, places: &Places) -> Result<Self, String> {
        let text = &*with_slashes(&paths::native(text.as_ref())).to_string_lossy().into_owned();
        let (mut base, relative) = match strip_home_prefix(text) {
            Some(rest) => (places.home.clone(), rest.to_owned()),
            None if Path::new(text).has_root() => {
                let root = Path::new(text).ancestors().last().unwrap_or(Path::new(text));
                (places.workspace.join(root), text[root.as_os_str().len()..].to_owned())
            }
            None if text == "." || text.trim_end_matches('/').contains('/') => {
                (places.workspace.clone(), text.to_owned())
            }
            None => (places.workspace.clone(), format!("**/{text}")),
        };
        let mut parts = relative.split('/').filter(|part| !part.is_empty()).peekable();
        while let Some(plain) = parts.next_if(|part| !part.contains(['*', '?', '['])) {
            base.push(plain);
        }
        let rest: Result<Vec<Step>, _> = parts.map(Step::new).collect();
        let rest = rest.map_err(|fault| format!("{text:?} is not a path pattern: {fault}"))?;
        Ok(Self { base: resolve(&base), rest })
    }

    /// Returns the outermost ancestor of `path` that matches the pattern, which may be `path` itself.
    pub fn covering<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let mut names = path.strip_prefix(&self.base).ok()?.iter();
        // `reached[n]` says whether the names so far can match the first `n` steps of the pattern.
        let mut reached = vec![false; self.rest.len() + 1];
        reached[0] = true;
        loop {
            for (at, step) in self.rest.iter().enumerate() {
                reached[at + 1] |= reached[at] && matches!(step, Step::AnyFolders);
            }
            if reached[self.rest.len()] {
                return path.ancestors().nth(names.count());
            }
            let name = names.next()?;
            for (at, step) in self.rest.iter().enumerate().rev() {
                if let Step::Name(pattern) = step {
                    // A name that is too costly to match counts as a match, so that it stays protected.
                    reached[at + 1] |= reached[at] && pattern.matches(name.as_bytes()) != Some(false);
                    reached[at] = false;
                }
            }
        }
    }

    /// Returns the folder that holds every match.
    pub fn base(&self) -> &Path {
        &self.base
    }

    /// Returns whether the pattern names one path, with no wildcard.
    pub fn is_literal(&self) -> bool {
        self.rest.is_empty()
    }
}

/// Returns the rest of a path that starts with `~` or `$HOME`, such as `a/b` for `~/a/b`. Returns `None` for any other
/// path.
pub fn strip_home_prefix(text: &str) -> Option<&str> {
    let (first, rest) = text.split_once(is_separator).unwrap_or((text, ""));
    matches!(first, "~" | "$HOME" | "${HOME}").then(|| rest.trim_start_matches(is_separator))
}

/// Expands a path that starts with `~` or `$HOME`. Returns `None` for any other path.
pub fn expand_home(text: &str, places: &Places) -> Option<PathBuf> {
    // `~` expands with no trailing slash and `~/` with one, as in the shell, since the result may be compared as text
    // with a command's argument.
    strip_home_prefix(text)
        .map(|rest| if !text.contains(is_separator) { places.home.clone() } else { places.home.join(rest) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_pattern_covers_from_its_outermost_match_down() {
        let root = PathBuf::from("/no-such-workspace");
        let [cwd, home, workspace, store, config_dir] = [(); 5].map(|()| root.clone());
        let places = Places { cwd, home, workspace, store, config_dir };
        for (pattern, path, covered) in [
            ("*.pem", "a/b/k.pem/inside", Some("a/b/k.pem")),
            ("*.pem", ".hidden.pem", Some(".hidden.pem")),
            ("data/raw", "data/raw/a", Some("data/raw")),
            ("data/**", "data/a/b", Some("data")),
            ("data/*.csv", "data/old/a.csv", None),
            ("data/**/v[0-9]/?.csv", "data/a/b/v1/\u{e9}.csv", Some("data/a/b/v1/\u{e9}.csv")),
            ("data/**/v[!0-9]", "data/v1", None),
            ("*/x", "a/b/x", None),
            (r"a\*", r"a\b", Some(r"a\b")),
        ] {
            let (path, covered) = (root.join(path), covered.map(|it| root.join(it)));
            assert_eq!(
                PathPattern::new(pattern, &places).unwrap().covering(&path),
                covered.as_deref(),
                "{pattern}"
            );
        }
        for mistake in ["a[", "a**/b", "***"] {
            assert!(PathPattern::new(mistake, &places).is_err(), "{mistake}");
        }
    }
}
