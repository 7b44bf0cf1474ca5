//! Gives a rule the context of an action: the command's other actions, and the state of the disk.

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

/// How far back a pipeline or a chain of substitutions is followed.
const MAX_UPSTREAM: usize = 64;
/// How many actions are searched for those that use an output.
const MAX_SEARCHED: usize = 256;
/// How much of a script given as a file is read.
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

/// All the actions of one command, with answers to questions that span several of them.
///
/// A rule gets these facts along with the call that it checks, so that it can ask where an input comes from, or
/// whether a file was made earlier in the same command. Costly answers are worked out once, on first use.
pub struct CommandFacts<'a> {
    pub actions: &'a [Action],
    pub zones: &'a Zones,
    /// True when the supervisor judges a program that is starting. The command is waiting then, so rules must not
    /// look at the disk.
    pub live: bool,
    /// The names of the terminal sessions and containers that earlier programs of the command have started.
    pub started: &'a [String],
    fresh: OnceCell<FxHashSet<&'a Path>>,
    downloads: OnceCell<FxHashSet<PathBuf>>,
    finds: OnceCell<Vec<usize>>,
    first_opaque: OnceCell<Option<usize>>,
    spellings: RefCell<Spellings>,
}

impl<'a> CommandFacts<'a> {
    pub fn new(actions: &'a [Action], zones: &'a Zones, live: bool) -> Self {
        let (fresh, downloads, finds, first_opaque, spellings) = Default::default();
        Self { actions, zones, live, started: &[], fresh, downloads, finds, first_opaque, spellings }
    }

    /// Whether `index` stands before `action`, which is one of `actions`.
    fn precedes(&self, index: usize, action: &Action) -> bool {
        std::ptr::from_ref(&self.actions[index]) < std::ptr::from_ref(action)
    }

    /// Whether guard knows all that the actions before this one do to files.
    pub fn is_foreseen_until(&self, action: &Action) -> bool {
        let is_opaque = |earlier: &Action| !earlier.is_modelled || !earlier.unknown.is_empty();
        let first = self.first_opaque.get_or_init(|| self.actions.iter().position(is_opaque));
        first.is_none_or(|first| !self.precedes(first, action))
    }

    /// The calls before `action`, nearest first, as far back as a rule looks.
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

    /// Returns the last `find` before this action. For an action of `find -exec`, that is the `find` which starts
    /// it.
    pub fn find_before(&self, action: &Action) -> Option<ProgramCall<'a>> {
        let is_find = |index: &usize| {
            self.actions[*index].argv.first().is_some_and(|name| Path::new(&name.text).ends_with("find"))
        };
        let finds = self.finds.get_or_init(|| (0..self.actions.len()).filter(is_find).collect());
        let before = finds.partition_point(|find| self.precedes(*find, action));
        finds[..before].last().map(|find| ProgramCall::of(&self.actions[*find]))
    }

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

    /// Returns the path with its symlinks resolved. A live scene may not look at the disk, so there only the text
    /// is normalised.
    pub fn real(&self, path: &Path) -> PathBuf {
        if self.live { normalize(path) } else { self.as_stored(resolve(path)) }
    }

    fn as_stored(&self, path: PathBuf) -> PathBuf {
        if !self.live && self.zones.home_ignores_case() {
            as_stored(&path, &mut self.spellings.borrow_mut())
        } else {
            path
        }
    }

    /// Resolves a path as [`Self::real`] does, but does not follow a symlink at its end, just as `rm` does not.
    pub fn entry(&self, path: &Path) -> PathBuf {
        let text = path.as_os_str().as_encoded_bytes();
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !text.ends_with(b"/") && !text.ends_with(b"/.") => {
                self.as_stored(self.real(parent).join(name))
            }
            _ => self.real(path),
        }
    }

    /// Returns whether the path has the name of a disk. Loop devices do not count at run time, because test suites
    /// write to ones that they have made.
    pub fn names_disk(&self, path: &Path) -> bool {
        is_disk(path) && !(self.live && path.as_os_str().as_encoded_bytes().starts_with(b"/dev/loop"))
    }

    /// Whether `path` holds nothing but what this same command put there.
    pub fn is_fresh(&self, path: &Path) -> bool {
        let fresh = self.fresh.get_or_init(|| {
            let changes = || self.actions.iter().flat_map(|action| &action.changes);
            let created = changes().filter(|change| change.kind == ChangeKind::Create);
            let mut fresh: FxHashSet<&Path> = created.map(|change| change.path.as_path()).collect();
            for arrival in changes().filter(|change| change.from.is_some()) {
                if !arrival.from.as_deref().is_some_and(|from| fresh.contains(from) && !exists(from)) {
                    for holder in arrival.path.ancestors() {
                        fresh.remove(holder);
                    }
                } else {
                    fresh.insert(&arrival.path);
                }
            }
            fresh
        });
        fresh.contains(path) && !exists(path)
    }

    /// Whether a downloader in this command writes `path`.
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

    /// Returns the calls whose output reaches the actions in `from`, through any pipes and substitutions, nearest
    /// first.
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

    /// The actions whose output becomes the arguments of `call`, also by way of a file.
    pub fn sources_of(&self, call: &ProgramCall<'_>) -> Vec<ProgramCall<'a>> {
        let mut sources = self.upstream(call.args().iter().flat_map(|arg| arg.fed_by.clone()));
        let mut read: Vec<PathBuf> = sources.iter().flat_map(files_read_by).collect();
        // The preview does not record which file `xargs < list` reads, so it may be any file that the command has
        // written.
        if sources.is_empty() && call.is_wrapped_in("xargs") {
            read.extend(
                self.calls_before(call.action).flat_map(|earlier| earlier.action.redirects_to.clone()),
            );
        }
        read.retain(|path| !path.starts_with("/dev"));
        sources.extend(self.authors_of(&read, call.action));
        sources
    }

    /// The actions before `action` that write one of these files, and those whose output reaches them.
    pub fn authors_of(&self, files: &[PathBuf], action: &Action) -> Vec<ProgramCall<'a>> {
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

    /// The actions that the output of `source` reaches, directly or through the programs in `filters`.
    /// `None` in a command too long to search.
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

    /// Reads the start of a regular file. Reading anything else could block, or take data that was meant for the
    /// command.
    pub fn read(&self, path: &Path) -> Option<String> {
        if self.live || !path.is_file() || path.starts_with("/proc") {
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

/// Returns the path that a change deletes or moves away, if it does either.
pub fn emptied(change: &Change) -> Option<&PathBuf> {
    change.from.as_ref().or(change.destroys().then_some(&change.path))
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn pipe_into(action: &Action) -> Option<usize> {
    match action.stdin {
        Stdin::Pipe(index) => Some(index),
        _ => None,
    }
}

pub fn is_downloader(call: &ProgramCall<'_>) -> bool {
    call.is("curl wget wget2 fetch http https xh curlie aria2c lwp-request GET nc ncat netcat socat lynx")
}

/// Returns the name of the terminal session or container that this call starts. A command that later ends it is
/// only tidying up.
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
