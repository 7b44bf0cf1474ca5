//! Tells whether a change is to *work* (any file that a person would miss), to build output, or to a cache that other
//! projects share.

use std::path::Path;

use crate::disk::value::{Value, ValueClassifier};
use crate::store::{Begin, Kind, PathChange};

/// Classifies the changes of one operation. A [`ValueClassifier`] judges only a path, while this also weighs intent: a
/// cache that the command names, and any file that an edit tool wrote, count as work.
pub struct ChangeClassifier<'a> {
    begin: &'a Begin,
    classifier: &'a ValueClassifier,
}

impl<'a> ChangeClassifier<'a> {
    /// `classifier` must be the classifier for the operation's workspace.
    pub fn new(begin: &'a Begin, classifier: &'a ValueClassifier) -> Self {
        Self { begin, classifier }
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

    /// Returns whether the operation meant to change `path`, which lies in the shared `cache`. `takes_away` says
    /// whether the change deletes or moves the file.
    fn is_on_purpose(&self, path: &Path, cache: &Path, takes_away: bool) -> bool {
        if !matches!(self.begin.kind, Kind::Exec | Kind::Edits) {
            return true;
        }

        // `rm -r ~` is meant to delete the caches too, while `cd ~ && npm install` changes them only in passing.
        let mut named = self.begin.named_cache_paths.iter();
        named.any(|named| path.starts_with(named) && (takes_away || named.starts_with(cache)))
    }
}
