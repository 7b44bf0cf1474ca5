//! One program that a command would start, with everything around it resolved.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::change::Change;

/// One argument, after expansion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Arg {
    /// The value; where it is not `known`, the unresolved parts stand as they were written.
    pub text: OsString,
    pub known: bool,
    /// Indices of the actions whose output is substituted into it, by `$(…)` or `<(…)`.
    pub fed_by: Vec<usize>,
    /// The folder whose entries a final `*` stood for, as in `/*` or `"$UNSET"/*`.
    pub all_of: Option<PathBuf>,
    /// A variable that was unset or empty when the argument was built from it.
    pub empty_variable: Option<String>,
}

impl Arg {
    /// An argument whose value is known.
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        let text = OsStr::from_bytes(text.as_ref()).to_owned();
        Self { text, known: true, fed_by: Vec::new(), all_of: None, empty_variable: None }
    }

    /// An argument that could not be resolved, shown as `written`.
    pub fn unknown(written: impl AsRef<[u8]>) -> Self {
        Self { known: false, ..Self::new(written) }
    }

    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    pub fn lossy(&self) -> Cow<'_, str> {
        self.text.to_string_lossy()
    }

    /// The value, if it is known.
    pub(super) fn value(&self) -> Option<&[u8]> {
        self.known.then(|| self.bytes())
    }

    /// The last part of the path, which for a program is its name.
    pub(super) fn name(&self) -> &str {
        let name = self.bytes().rsplit(|&byte| byte == b'/').next();
        name.and_then(|name| str::from_utf8(name).ok()).unwrap_or("")
    }

    /// The last part of the path as it was written, without trailing slashes.
    pub(super) fn last_part(&self) -> &[u8] {
        self.bytes().rsplit(|&byte| byte == b'/').find(|part| !part.is_empty()).unwrap_or_default()
    }

    /// The path without its last part; `None` if it has only one.
    pub(super) fn parent(&self) -> Option<Self> {
        let parent = Path::new(&self.text).parent().filter(|parent| !parent.as_os_str().is_empty())?;
        Some(self.with_text(parent.as_os_str().as_bytes()))
    }

    /// Other text of the same origin.
    pub(super) fn with_text(&self, text: impl AsRef<[u8]>) -> Self {
        let (fed_by, empty_variable) = (self.fed_by.clone(), self.empty_variable.clone());
        Self { known: self.known, fed_by, empty_variable, ..Self::new(text) }
    }

    pub(super) fn tail(&self, from: usize) -> Self {
        self.with_text(self.bytes().get(from..).unwrap_or_default())
    }

    pub(super) fn push(&mut self, more: &Self) {
        self.text.push(&more.text);
        self.inherit(more);
    }

    /// Notes that `source` went into this argument.
    pub(super) fn inherit(&mut self, source: &Self) {
        /// Keeps a variable that is doubled in a loop from doubling its links too.
        const MAX_LINKS: usize = 256;
        self.known &= source.known;
        for action in &source.fed_by {
            if self.fed_by.len() < MAX_LINKS && !self.fed_by.contains(action) {
                self.fed_by.push(*action);
            }
        }
        if self.empty_variable.is_none() {
            self.empty_variable.clone_from(&source.empty_variable);
        }
    }

    pub(super) fn join<'a>(args: impl IntoIterator<Item = &'a Self>, separator: &[u8]) -> Self {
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

/// Where an action reads from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Stdin {
    #[default]
    Inherited,
    /// The action with this index, earlier in the pipeline.
    Pipe(usize),
    File(PathBuf),
    /// A heredoc or a here-string.
    Text(Vec<u8>),
}

#[derive(Debug, Clone, Default)]
pub struct Action {
    /// The program and its arguments, with wrappers taken off. Empty for a bare redirect.
    pub argv: Vec<Arg>,
    /// The wrappers that were taken off, outermost first: `sudo`, `env`, `xargs`, `find`, `ssh`, `bash`…
    pub wrappers: Vec<String>,
    /// The host or container it runs on, where that is not this machine.
    pub remote: Option<String>,
    /// `None` after a `cd` to somewhere unknown.
    pub cwd: Option<PathBuf>,
    pub stdin: Stdin,
    /// Every path that redirects write to, devices included. On another machine, as it was written.
    pub redirects_to: Vec<PathBuf>,
    /// What it would change, redirects included, in order, with paths as they would be at that point.
    pub changes: Vec<Change>,
    /// What it may change beyond that, in words: "rm of $(cat list)".
    pub unknown: Vec<String>,
    /// Whether guard knows what this program does to files. If not, `changes` may be incomplete.
    pub understood: bool,
    /// It calls the function it stands in, from a pipeline or in the background.
    pub forks_itself: bool,
}
