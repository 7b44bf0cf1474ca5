//! One argument of a program, which may be known only in part.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::platform::bytes::OsStrExt;

/// One argument of a program, after the shell's expansions.
///
/// guard predicts a command without running it, so a value may be unknown, as the output of most `$(…)` is. An argument
/// also records whether its value came from a glob, an empty variable or another program's output, since the policy's
/// rules depend on that.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Arg {
    /// The argument's value. If it is not `known`, the unresolved parts keep their source text, as in
    /// `build/$(cat list)`.
    pub text: OsString,
    pub known: bool,
    /// The programs whose output is substituted into the argument by `$(…)` or `<(…)`, as indices into the command's
    /// list of actions.
    pub fed_by: Vec<usize>,
    /// The folder whose entries a final `*` matched, if the argument came from such a glob. It is `/` for each match of
    /// `/*` or `"$UNSET"/*`.
    pub all_of: Option<PathBuf>,
    /// Whether the argument came from a glob, which may match other files by the time that the shell expands it.
    pub is_globbed: bool,
    /// A variable that was unset or empty when the argument was built from it.
    pub empty_variable: Option<String>,
    /// A variable that the argument was built from, and whose name suggests a secret.
    pub secret_variable: Option<String>,
}

impl Arg {
    /// Returns an argument whose value is known.
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        let text = OsStr::from_bytes(text.as_ref()).to_owned();
        Self {
            text,
            known: true,
            fed_by: Vec::new(),
            all_of: None,
            is_globbed: false,
            empty_variable: None,
            secret_variable: None,
        }
    }

    /// Returns an argument whose value is not known. `written` is its source text, for messages.
    pub fn unknown(written: impl AsRef<[u8]>) -> Self {
        Self { known: false, ..Self::new(written) }
    }

    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    pub fn lossy(&self) -> Cow<'_, str> {
        self.text.to_string_lossy()
    }

    /// Returns the value, if it is known.
    pub fn value(&self) -> Option<&[u8]> {
        self.known.then(|| self.bytes())
    }

    /// Returns the text after the last slash, which for a program is its name. It is empty if the text is not UTF-8.
    pub fn name(&self) -> &str {
        let name = self.bytes().rsplit(|&byte| byte == b'/').next();
        name.and_then(|name| str::from_utf8(name).ok()).unwrap_or("")
    }

    /// Returns the last part of the path as it was written, ignoring trailing slashes. `a/b/` gives `b`, and `a/..`
    /// gives `..`.
    pub fn last_part(&self) -> &[u8] {
        self.bytes().rsplit(|&byte| byte == b'/').find(|part| !part.is_empty()).unwrap_or_default()
    }

    /// Returns the path without its last part, or `None` if it has only one part.
    pub fn parent(&self) -> Option<Self> {
        let parent = Path::new(&self.text).parent().filter(|parent| !parent.as_os_str().is_empty())?;
        Some(self.with_text(parent.as_os_str().as_bytes()))
    }

    /// Returns an argument with different text, but the same `known` and the same record of where the value came from.
    /// Only `all_of` is dropped.
    pub fn with_text(&self, text: impl AsRef<[u8]>) -> Self {
        let (fed_by, empty_variable) = (self.fed_by.clone(), self.empty_variable.clone());
        Self {
            known: self.known,
            is_globbed: self.is_globbed,
            secret_variable: self.secret_variable.clone(),
            fed_by,
            empty_variable,
            ..Self::new(text)
        }
    }

    /// Returns the argument without its first `from` bytes, such as the value in `--output=FILE`.
    pub fn tail(&self, from: usize) -> Self {
        self.with_text(self.bytes().get(from..).unwrap_or_default())
    }

    /// Appends the text of `more`, and inherits from it whether the value is unknown or secret.
    pub fn push(&mut self, more: &Self) {
        self.text.push(&more.text);
        self.inherit(more);
    }

    /// Notes that this argument was built from `source`, so that it is unknown or secret if `source` is.
    pub fn inherit(&mut self, source: &Self) {
        /// The cap on `fed_by`, which would otherwise grow exponentially when a loop keeps doubling a variable.
        const MAX_LINKS: usize = 256;
        self.known &= source.known;
        self.is_globbed |= source.is_globbed;
        if self.secret_variable.is_none() {
            self.secret_variable.clone_from(&source.secret_variable);
        }
        for action in &source.fed_by {
            if self.fed_by.len() < MAX_LINKS && !self.fed_by.contains(action) {
                self.fed_by.push(*action);
            }
        }
        if self.empty_variable.is_none() {
            self.empty_variable.clone_from(&source.empty_variable);
        }
    }

    pub fn join<'a>(args: impl IntoIterator<Item = &'a Self>, separator: &[u8]) -> Self {
        let mut joined = Self::new("");
        for (index, arg) in args.into_iter().enumerate() {
            if index > 0 {
                joined.text.push(OsStr::from_bytes(separator));
            }
            joined.push(arg);
        }
        joined
    }
}
