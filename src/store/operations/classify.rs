//! Tells whether a change is to work, to build output, or to a cache that other projects share.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::disk::places::resolve;
use crate::disk::value::{Value, ValueClassifier};
use crate::platform::bytes::OsStrExt;
use crate::store::{Begin, Kind, PathChange, Store};

/// Classifies the changes of one operation. A [`ValueClassifier`] judges only a path, while this also weighs intent: a
/// cache that the command names, and any file that an edit tool wrote, count as work.
pub struct ChangeClassifier<'a> {
    home: &'a Path,
    begin: &'a Begin,
    classifier: &'a ValueClassifier,
    named: OnceCell<Vec<PathBuf>>,
}

impl<'a> ChangeClassifier<'a> {
    /// `classifier` must be the classifier for the operation's workspace.
    pub fn new(store: &'a Store, begin: &'a Begin, classifier: &'a ValueClassifier) -> Self {
        Self { home: &store.home, begin, classifier, named: OnceCell::new() }
    }

    /// Classifies one change. A move is work if either its old path or its new path is work.
    pub fn of(&self, change: &PathChange) -> Value {
        let takes_away = change.from.is_some() || change.after.is_none();
        let mut value = Value::Work;
        for path in change.paths().filter(|_| !self.begin.is_edit_tool) {
            value = match self.classifier.value(path, change.is_dir()) {
                Value::SharedCache(cache) if self.is_on_purpose(path, &cache, takes_away) => {
                    return Value::Work;
                }
                Value::Work => return Value::Work,
                other => other,
            };
        }
        value
    }

    fn is_on_purpose(&self, path: &Path, cache: &Path, takes_away: bool) -> bool {
        if !matches!(self.begin.kind, Kind::Exec | Kind::Edits) {
            return true;
        }
        let named = self.named.get_or_init(|| self.paths_in(self.begin.command.as_bytes()));
        // `rm -r ~` is meant to delete the caches too, while `cd ~ && npm install` changes them only in passing.
        named.iter().any(|word| path.starts_with(word) && (takes_away || word.starts_with(cache)))
    }

    /// Returns the paths that a command's words could stand for. A glob stands for the folder in which it starts.
    fn paths_in(&self, command: &[u8]) -> Vec<PathBuf> {
        let words: Vec<Vec<u8>> = shlex::bytes::Shlex::new(command).collect();
        let mut paths = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let is_script = at >= 2 && words[at - 2].ends_with(b"sh") && words[at - 1].ends_with(b"c");
            if is_script {
                paths.extend(self.paths_in(word));
            } else {
                let pieces = word.split(|byte| b";&|<>()=".contains(byte)).filter(|piece| !piece.is_empty());
                // A path inside a program's text, as for `python -c`, has quotes around it and so matches nothing.
                paths.extend(pieces.map(|piece| self.path_of(Path::new(OsStr::from_bytes(piece)))));
            }
        }
        paths
    }

    fn path_of(&self, word: &Path) -> PathBuf {
        let mut path = self.begin.cwd.clone();
        for (at, name) in word.iter().enumerate() {
            let variable =
                name.to_str().and_then(|name| name.strip_prefix('$')).map(|it| it.trim_matches(['{', '}']));
            match variable {
                _ if at == 0 && name == "~" => path = self.home.to_owned(),
                Some("HOME") => path = self.home.to_owned(),
                Some(variable) if at == 0 => path.push(std::env::var_os(variable).unwrap_or(name.into())),
                _ if name.as_bytes().iter().any(|byte| b"*?[{$".contains(byte)) => break,
                _ => path.push(name),
            }
        }
        resolve(&path)
    }
}
