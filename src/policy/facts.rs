//! Gives a rule the context of an action: the command's other actions, and the state of the disk.
//!
//! [`ProgramCall::fits`] explains patterns such as `"tmux new|new-session !-A"`.

use std::cell::{OnceCell, RefCell};
use std::io::Read;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::call::ProgramCall;
use super::zones::{Zones, is_disk, normalize};
use crate::disk::case::as_stored;
use crate::disk::change::{Change, ChangeKind};
use crate::disk::places::resolve;
use crate::disk::spelling::Spellings;
use crate::platform::files::open_without_blocking;
use crate::preview::{Action, Stdin};

/// The most earlier actions, or operands, that one look-up examines. The limit keeps a huge command quick to judge.
const MAX_UPSTREAM: usize = 64;
/// The most actions that a command may have for [`CommandFacts::downstream`] to search it.
const MAX_SEARCHED: usize = 256;
/// The most bytes that are read from a file that a command names, such as an SQL script.
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

/// All the actions of one command, with answers to questions that span several of them.
///
/// A rule gets these facts along with the call that it checks, so that it can ask where an input comes from, or
/// whether a file was made earlier in the same command. Costly answers are worked out once, on first use.
pub struct CommandFacts<'a> {
    pub actions: &'a [Action],
    pub zones: &'a Zones,
    /// Whether rules must judge by the text alone, and not read the disk. It is true for a program that guard has
    /// paused at `execve`, and for a command inside a container or inside a snippet of code.
    pub is_text_only: bool,
    /// The names of the terminal sessions and containers that earlier programs of the command have started.
    pub started: &'a [String],
    /// The paths that the command creates, and into which it moves no existing file.
    created_paths: OnceCell<FxHashSet<&'a Path>>,
    /// The files that a downloader in the command may write.
    downloads: OnceCell<FxHashSet<PathBuf>>,
    /// The indices of the actions that run `find`.
    finds: OnceCell<Vec<usize>>,
    /// The index of the first action whose effects on files are not fully known.
    first_opaque: OnceCell<Option<usize>>,
    /// A cache of the letter case in which the disk stores each name.
    spellings: RefCell<Spellings>,
}

impl<'a> CommandFacts<'a> {
    /// Returns the facts for judging a command before it runs, when rules may look at the disk.
    pub fn new(actions: &'a [Action], zones: &'a Zones) -> Self {
        let (created_paths, downloads, finds, first_opaque, spellings) = Default::default();
        Self {
            actions,
            zones,
            is_text_only: false,
            started: &[],
            created_paths,
            downloads,
            finds,
            first_opaque,
            spellings,
        }
    }

    /// Returns the facts for judging `actions` by their text alone, without looking at the disk.
    pub fn text_only(actions: &'a [Action], zones: &'a Zones) -> Self {
        Self { is_text_only: true, ..Self::new(actions, zones) }
    }

    /// Returns whether the action at `index` comes before `action`, which must be an element of `self.actions`.
    fn precedes(&self, index: usize, action: &Action) -> bool {
        std::ptr::from_ref(&self.actions[index]) < std::ptr::from_ref(action)
    }

    /// Returns whether guard knows everything that the actions before `action` do to files.
    pub fn knows_effects_before(&self, action: &Action) -> bool {
        let is_opaque = |earlier: &Action| !earlier.is_modelled || !earlier.unknown.is_empty();
        let first = self.first_opaque.get_or_init(|| self.actions.iter().position(is_opaque));
        first.is_none_or(|first| !self.precedes(first, action))
    }

    /// Returns the calls of the actions before `action`, nearest first, and at most [`MAX_UPSTREAM`] of them.
    pub fn calls_before(&self, action: &Action) -> impl Iterator<Item = ProgramCall<'a>> {
        self.actions[..self.count_before(action)].iter().rev().take(MAX_UPSTREAM).map(ProgramCall::of)
    }

    fn count_before(&self, action: &Action) -> usize {
        self.actions.partition_point(|other| std::ptr::from_ref(other) < std::ptr::from_ref(action))
    }

    /// Returns whether the command itself has started the terminal session or container `name` before `call`.
    pub fn has_started(&self, call: &ProgramCall<'_>, name: &str) -> bool {
        self.started.iter().any(|started| started == name)
            || self.calls_before(call.action).any(|earlier| name_started_by(&earlier) == Some(name))
    }

    /// Returns the last `find` before `action`. For an action that `find -exec` starts, that is the `find` which
    /// starts it.
    pub fn find_before(&self, action: &Action) -> Option<ProgramCall<'a>> {
        let is_find = |index: &usize| {
            self.actions[*index].argv.first().is_some_and(|name| Path::new(&name.text).ends_with("find"))
        };
        let finds = self.finds.get_or_init(|| (0..self.actions.len()).filter(is_find).collect());
        let before = finds.partition_point(|find| self.precedes(*find, action));
        finds[..before].last().map(|find| ProgramCall::of(&self.actions[*find]))
    }

    /// Formats a path for a message. The home folder is `~`, and the current folder is written in full.
    pub fn show(&self, path: &Path) -> String {
        let places = &self.zones.places;
        if path == places.home && path.parent().is_some() {
            "~".into()
        } else if path == places.cwd {
            crate::text::escape::escape(path)
        } else {
            places.show(path)
        }
    }

    /// Returns `path` with its symlinks resolved. If the disk must not be read, it only removes `.` and `..`.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        if self.is_text_only { normalize(path) } else { self.as_stored(resolve(path)) }
    }

    /// Returns `path` in the letter case that its names have on the disk, if the disk ignores case.
    fn as_stored(&self, path: PathBuf) -> PathBuf {
        if !self.is_text_only && self.zones.home_ignores_case() {
            as_stored(&path, &mut self.spellings.borrow_mut())
        } else {
            path
        }
    }

    /// Resolves the symlinks in `path`, except in its last part. That gives the directory entry that `rm` would
    /// delete. With a trailing `/`, the last part is resolved too.
    pub fn resolve_parent(&self, path: &Path) -> PathBuf {
        let text = path.as_os_str().as_encoded_bytes();
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !text.ends_with(b"/") && !text.ends_with(b"/.") => {
                self.as_stored(self.resolve(parent).join(name))
            }
            _ => self.resolve(path),
        }
    }

    /// Returns whether `path` has the name of a disk device. When only the text is judged, as for a starting
    /// program, loop devices do not count, because test suites write to loop devices that they have made.
    pub fn names_disk(&self, path: &Path) -> bool {
        is_disk(path) && !(self.is_text_only && path.as_os_str().as_encoded_bytes().starts_with(b"/dev/loop"))
    }

    /// Returns whether `path` does not exist yet, and will hold only what this same command creates.
    pub fn is_made_by_command(&self, path: &Path) -> bool {
        let created_paths = self.created_paths.get_or_init(|| {
            let changes = || self.actions.iter().flat_map(|action| &action.changes);
            let created = changes().filter(|change| change.kind == ChangeKind::Create);
            let mut created_paths: FxHashSet<&Path> = created.map(|change| change.path.as_path()).collect();
            for arrival in changes().filter(|change| change.from.is_some()) {
                if !arrival.from.as_deref().is_some_and(|from| created_paths.contains(from) && !exists(from))
                {
                    for holder in arrival.path.ancestors() {
                        created_paths.remove(holder);
                    }
                } else {
                    created_paths.insert(&arrival.path);
                }
            }
            created_paths
        });
        created_paths.contains(path) && !exists(path)
    }

    /// Returns whether a downloader such as `curl` in this command may write the file at `path`.
    pub fn is_downloaded(&self, path: &Path) -> bool {
        let downloads = self.downloads.get_or_init(|| {
            let calls = self.actions.iter().map(ProgramCall::of).filter(is_downloader);
            let files = calls.flat_map(|call| {
                let names = call.words.iter().map(|word| match word.text.contains("://") {
                    true => word.text.rsplit('/').next().unwrap_or_default(),
                    false => word.text.rsplit('=').next().unwrap_or_default(),
                });
                let named: Vec<PathBuf> = names.filter_map(|name| call.path(name)).collect();
                named.into_iter().chain(call.action.redirects_to.clone())
            });
            files.collect()
        });
        downloads.contains(path)
    }

    /// Returns the calls of the actions at the indices `from`, followed by the calls whose output reaches those
    /// actions through pipes and substitutions, nearest first.
    pub fn upstream(&self, from: impl IntoIterator<Item = usize>) -> Vec<ProgramCall<'a>> {
        let mut found: Vec<usize> = from.into_iter().take(MAX_UPSTREAM).collect();
        let mut next = 0;
        while let Some(action) = found.get(next).and_then(|index| self.actions.get(*index)) {
            next += 1;
            for source in
                pipe_into(action).into_iter().chain(action.argv.iter().flat_map(|arg| arg.fed_by.clone()))
            {
                if found.len() < MAX_UPSTREAM && !found.contains(&source) {
                    found.push(source);
                }
            }
        }
        found.into_iter().filter_map(|index| self.actions.get(index)).map(ProgramCall::of).collect()
    }

    /// Returns the calls whose output becomes the arguments of `call`. The output may pass through a file, as in
    /// `pgrep node > pids; kill $(cat pids)`.
    pub fn sources_of(&self, call: &ProgramCall<'_>) -> Vec<ProgramCall<'a>> {
        let mut sources = self.upstream(call.args().iter().flat_map(|arg| arg.fed_by.clone()));
        let mut read: Vec<PathBuf> = sources.iter().flat_map(files_read_by).collect();
        // The preview does not record which file `xargs < list` reads. So every file that the command has written
        // through a redirect counts as a possible source.
        if sources.is_empty() && call.is_wrapped_in("xargs") {
            read.extend(
                self.calls_before(call.action).flat_map(|earlier| earlier.action.redirects_to.clone()),
            );
        }
        read.retain(|path| !path.starts_with("/dev"));
        sources.extend(self.writers_of(&read, call.action));
        sources
    }

    /// Returns the calls before `action` that write one of `files`, followed by the calls whose output reaches those
    /// writers.
    pub fn writers_of(&self, files: &[PathBuf], action: &Action) -> Vec<ProgramCall<'a>> {
        let writes = |index: &usize| {
            let earlier = &self.actions[*index];
            let mut written = earlier.changes.iter().map(|change| &change.path).chain(&earlier.redirects_to);
            // The preview does not model `zip` and `7z`, so any file among their arguments may be the archive that
            // they write.
            let packs = || {
                ProgramCall::of(earlier).is("zip 7z")
                    && files_read_by(&ProgramCall::of(earlier)).iter().any(|it| files.contains(it))
            };
            !files.is_empty() && (written.any(|path| files.contains(path)) || packs())
        };
        self.upstream((0..self.count_before(action)).rev().take(MAX_UPSTREAM).filter(writes))
    }

    pub fn is_piped_from(&self, action: &Action, source: &Action) -> bool {
        pipe_into(action)
            .and_then(|index| self.actions.get(index))
            .is_some_and(|piped| std::ptr::eq(piped, source))
    }

    /// Returns the calls that receive the output of `source`, directly or through the programs in `filters`, which is a
    /// list such as `"cat grep"`. Returns `None` if the command has too many actions to search.
    pub fn downstream(&self, source: &Action, filters: &str) -> Option<Vec<ProgramCall<'a>>> {
        if self.actions.len() > MAX_SEARCHED {
            return None;
        }
        let first = self.actions.iter().position(|action| std::ptr::eq(action, source))?;
        let (mut passing, mut reached) = (vec![first], Vec::new());
        for (index, action) in self.actions.iter().enumerate().skip(first + 1) {
            let mut feeders =
                pipe_into(action).into_iter().chain(action.argv.iter().flat_map(|arg| arg.fed_by.clone()));
            if feeders.any(|feeder| passing.contains(&feeder)) {
                let call = ProgramCall::of(action);
                passing.extend(call.is(filters).then_some(index));
                reached.push(call);
            }
        }
        Some(reached)
    }

    /// Returns the known texts that `call` reads on stdin: a heredoc, a file, or what `echo` or `cat` pipes in.
    pub fn input(&self, call: &ProgramCall<'_>) -> Vec<String> {
        let mut texts = Vec::new();
        let sources = self.upstream(pipe_into(call.action));
        for source in sources.iter().chain([call]) {
            match &source.action.stdin {
                Stdin::Text(text) => texts.push(String::from_utf8_lossy(text).into_owned()),
                Stdin::File(path) => texts.extend(self.read(path)),
                Stdin::Inherited | Stdin::Pipe(_) => {}
            }
        }
        for source in &sources {
            if source.is("echo printf") {
                let words: Vec<&str> = source.operands().map(|word| &*word.text).collect();
                texts.push(words.join(if source.is("echo") { " " } else { "\n" }).replace("\\n", "\n"));
            } else if source.is("cat") {
                let files =
                    source.operands().take(MAX_UPSTREAM).filter_map(|word| source.path(&word.arg.text));
                texts.extend(files.filter_map(|path| self.read(&path)));
            }
        }
        texts
    }

    /// Reads the start of the file at `path`, if it is a regular file. Reading a pipe or a device could block, or
    /// take data that was meant for the command.
    pub fn read(&self, path: &Path) -> Option<String> {
        if self.is_text_only || !path.is_file() || path.starts_with("/proc") {
            return None;
        }
        let file = open_without_blocking(path).ok()?;
        let mut bytes = Vec::new();
        file.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Returns the files that a call may read: its stdin, and each operand.
pub fn files_read_by(call: &ProgramCall<'_>) -> Vec<PathBuf> {
    let input = match &call.action.stdin {
        Stdin::File(path) => Some(path.clone()),
        _ => None,
    };
    call.operands().take(MAX_UPSTREAM).filter_map(|word| call.path(&word.arg.text)).chain(input).collect()
}

/// Returns the path whose content a change deletes, overwrites or moves away, if it does any of these.
pub fn vacated_path(change: &Change) -> Option<&PathBuf> {
    change.from.as_ref().or(change.destroys().then_some(&change.path))
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Returns the index of the action whose output is piped into `action`.
pub fn pipe_into(action: &Action) -> Option<usize> {
    match action.stdin {
        Stdin::Pipe(index) => Some(index),
        _ => None,
    }
}

pub fn is_downloader(call: &ProgramCall<'_>) -> bool {
    call.is("curl wget wget2 fetch http https xh curlie aria2c lwp-request GET nc ncat netcat socat lynx")
}

/// Returns the name of the terminal session or container that `call` starts, such as `dev` for `tmux new -s dev`. The
/// rules let a command end a session or container that it started itself.
pub fn name_started_by<'c>(call: &'c ProgramCall<'_>) -> Option<&'c str> {
    if call.fits("tmux new|new-session !-A") {
        call.value_of("-s").or(call.value_of("-L"))
    } else if call.fits("screen -d -m") {
        call.value_of("-S")
    } else if call.fits("docker|podman|nerdctl run|create") {
        call.value_of("--name")
    } else {
        None
    }
}
