//! Predicts what git does to the files of a work tree. git's own records in `.git` are not predicted.
//!
//! `options.has("n cached")` asks whether `-n` or `--cached` was given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{ToolRun, WriteMode, copying, files};
use crate::disk::places::work_tree;
use crate::platform::bytes::OsStrExt;
use crate::preview::disk::{Kind, Place, Symlink};
use crate::preview::git::repository::{PathSyntax, Repository};
use crate::preview::{Arg, Options};
use crate::programs;

/// The subcommands of git that change no files, unless they are given `--output`.
const READERS: &str = "status log diff show blame annotate grep shortlog describe rev-parse rev-list ls-files ls-tree \
    ls-remote cat-file show-ref for-each-ref merge-base name-rev whatchanged diff-tree diff-index diff-files \
    check-ignore count-objects version";

pub fn git(tool: &mut ToolRun<'_>, args: &[Arg]) {
    let global = programs::find("git").read_leading(args);
    let Some((subcommand, args)) = global.operands.split_first() else { return };
    for folder in global.values("C").filter(|folder| !folder.text.is_empty()) {
        tool.cwd = tool.peek(folder, Symlink::Follow).map(|place| place.path);
    }
    let name = &*subcommand.lossy();
    let options = programs::find("git").read_after(name, args);
    if READERS.split(' ').any(|reader| reader == name) {
        options.values("output").for_each(|file| tool.write(file, WriteMode::Overwrite));
        tool.status = None;
        if name == "rev-parse"
            && matches!(args, [flag] if flag.text == "--show-toplevel")
            && tool.touches_disk
        {
            let top = tool.cwd.as_deref().and_then(work_tree);
            tool.output = top.map(|top| [top.as_os_str().as_encoded_bytes(), b"\n"].concat());
        }
        // Options such as `-c` and `--ext-diff` can name programs for git to run, and their effects are unknown.
        if global.has("c config-env")
            || options.has("ext-diff upload-pack")
            || name == "grep" && options.has("O")
        {
            tool.not_modelled();
        }
        return;
    }
    let is_redirected = global.has("git-dir work-tree")
        || ["GIT_DIR", "GIT_WORK_TREE"]
            .iter()
            .any(|name| (tool.variable)(name).is_some_and(|value| value.known));
    if !is_redirected && tool.cwd.as_ref().is_some_and(|cwd| tool.disk.is_in_new_repository(cwd)) {
        tool.action.is_in_new_repository = name != "worktree";
    }
    let path_syntax =
        if global.has("literal-pathspecs") { PathSyntax::Literal } else { PathSyntax::Patterns };
    let mut git = Git { tool, is_redirected, path_syntax };
    if git.tool.touches_disk && !git.tool.action.is_in_new_repository && git.predict(name, &options).is_none()
    {
        git.tool.note(format!("git {name} of files that could not be listed"));
    }
    // `--merge` and `--recurse-submodules` change files that are not listed.
    let is_plain = !options.has("m merge recurse-submodules");
    let discards = ["reset", "checkout", "switch", "restore", "clean", "rm", "worktree"].contains(&name);
    tool.action.lists_discards = tool.touches_disk && discards && is_plain && tool.action.unknown.is_empty();
    tool.not_modelled();
}

/// One git command that is being predicted, with the settings from its global options.
struct Git<'a, 'b> {
    tool: &'a mut ToolRun<'b>,
    /// Whether `--git-dir`, `--work-tree` or their variables point git away from the working folder's repository.
    is_redirected: bool,
    path_syntax: PathSyntax,
}

impl Git<'_, '_> {
    /// Predicts one subcommand. Returns `None` if it would change files that cannot be listed.
    fn predict(&mut self, subcommand: &str, options: &Options) -> Option<()> {
        match subcommand {
            "reset" if options.has("hard") => {
                self.restore(Some(options.operands.first().unwrap_or(&Arg::new("HEAD"))), &[])?;
            }
            "checkout" | "switch" => self.checkout(subcommand, options)?,
            "restore" => {
                let head = Arg::new("HEAD");
                if options.has("W") || !options.has("S") {
                    let paths = Some(&options.operands[..]).filter(|paths| !paths.is_empty())?;
                    self.restore(options.value("s").or(options.has("S").then_some(&head)), paths)?;
                }
            }
            "clean" if !options.has("n") => {
                let paths = self.repository(&options.operands)?.cleanable(options)?;
                paths.iter().for_each(|path| self.remove(path));
            }
            "rm" if !options.has("n cached") => {
                let paths = Some(&options.operands[..]).filter(|paths| !paths.is_empty())?;
                self.repository(paths)?.tracked()?.iter().for_each(|path| self.remove(path));
            }
            "mv" => {
                let flags = [Arg::new(if options.has("f") { "-f" } else { "-n" }), Arg::new("--")];
                if !options.has("n") {
                    self.tool.name = "mv";
                    copying::mv(self.tool, &[&flags, &options.operands[..]].concat());
                }
            }
            "init" | "clone" => self.note_new_repository(subcommand, options),
            "stash" => self.stash(options)?,
            "worktree" => {
                if let [verb, path] = &options.operands[..]
                    && verb.text == "remove"
                {
                    self.tool.peek(path, Symlink::Follow).filter(Place::is_folder)?;
                    self.tool.name = "rm";
                    files::rm(self.tool, &[Arg::new("-r"), Arg::new("--"), path.clone()]);
                }
            }
            "archive" => options.values("o").for_each(|file| self.tool.write(file, WriteMode::Overwrite)),
            _ => {}
        }
        Some(())
    }

    fn note_new_repository(&mut self, subcommand: &str, options: &Options) {
        let folder = match (subcommand, &options.operands[..]) {
            ("init", []) => Arg::new("."),
            ("init", [folder]) | ("clone", [_, folder]) => folder.clone(),
            ("clone", [address]) => {
                address.with_text(address.last_part().strip_suffix(b".git").unwrap_or(address.last_part()))
            }
            _ => return,
        };
        if let Some(place) = self.tool.peek(&folder, Symlink::Follow).filter(|_| !self.is_redirected) {
            self.tool.disk.note_repository(&place.path);
        }
    }

    /// Returns the repository of the working folder, limited to `paths`. Returns `None` if it or one of the paths is
    /// unknown.
    fn repository(&mut self, paths: &[Arg]) -> Option<Repository> {
        let paths = paths.iter().map(|path| path.known.then(|| path.text.clone())).collect::<Option<_>>()?;
        if self.is_redirected {
            return None;
        }
        let folder = self.tool.cwd.as_ref()?;
        let repository = Repository::containing(folder, &self.tool.disk.budget)?;
        Some(repository.limited_to(paths, self.path_syntax).with_cache(&self.tool.disk.resized_files))
    }

    /// Predicts `git checkout` or `git switch`. Only the forms that discard changes list any files.
    fn checkout(&mut self, subcommand: &str, options: &Options) -> Option<()> {
        let operands = &options.operands[..];
        let is_path = |arg: &Arg| arg.bytes().contains(&b'*') || arg.bytes().starts_with(b":");
        let first_path = match (options.before_dashes, operands.first()) {
            _ if subcommand == "switch" || options.has("b B orphan") => operands.len(),
            (Some(count), _) => count,
            (None, Some(first))
                if is_path(first)
                    || self.tool.peek(first, Symlink::NoFollow).is_some_and(|place| place.exists()) =>
            {
                // A name that is both a branch and a file means the branch.
                usize::from(self.repository(&[])?.has_commit(&first.text))
            }
            (None, _) => operands.len().min(1),
        };
        match operands.split_at(first_path) {
            _ if options.has("pathspec-from-file") => None,
            (source, []) if options.has("f p") => {
                self.restore(Some(source.first().unwrap_or(&Arg::new("HEAD"))), &[])
            }
            (_, []) => Some(()),
            (source, paths) if options.has("no-overlay") => self.restore(source.first(), paths),
            (source, paths) => {
                // Unlike `git restore`, `git checkout` leaves alone the files that the commit lacks.
                let paths = self.differences(source.first(), paths)?;
                paths.iter().filter(|(_, is_there)| **is_there).for_each(|(path, _)| self.put_back(path));
                Some(())
            }
        }
    }

    fn stash(&mut self, options: &Options) -> Option<()> {
        let paths = match &options.operands[..] {
            paths if options.before_dashes == Some(0) || paths.is_empty() => paths,
            [verb, paths @ ..] if verb.text == "push" => paths,
            [verb, ..] if verb.text == "save" => &[],
            _ => return Some(()),
        };
        self.restore(Some(&Arg::new("HEAD")), paths)?;
        if options.has("u a") {
            let flags = [Arg::new(if options.has("a") { "-dx" } else { "-d" })];
            self.repository(paths)?
                .cleanable(&Options::parse(&flags, ""))?
                .iter()
                .for_each(|path| self.remove(path));
        }
        Some(())
    }

    /// Makes `paths` in the work tree match the commit `source`, or the index if there is no source. An empty list
    /// means all paths.
    fn restore(&mut self, source: Option<&Arg>, paths: &[Arg]) -> Option<()> {
        for (path, is_there) in self.differences(source, paths)? {
            if is_there { self.put_back(&path) } else { self.remove(&path) }
        }
        Some(())
    }

    /// Returns the files at or below `paths` that differ from the commit `source` or the index, each with whether it
    /// exists there.
    fn differences(&mut self, source: Option<&Arg>, paths: &[Arg]) -> Option<BTreeMap<PathBuf, bool>> {
        source.is_none_or(|source| source.known).then_some(())?;
        self.repository(paths)?.differences(source.map(|source| source.text.as_os_str()))
    }

    /// Records that git writes its own version of the file at `path`.
    fn put_back(&mut self, path: &Path) {
        let path = Arg::new(path.as_os_str().as_bytes());
        path.parent().inspect(|parent| self.tool.create_folders(parent));
        self.tool.locate(&path, Symlink::NoFollow).inspect(|place| self.tool.create(place, Kind::File, None));
    }

    fn remove(&mut self, path: &Path) {
        self.tool
            .locate(&Arg::new(path.as_os_str().as_bytes()), Symlink::NoFollow)
            .inspect(|place| self.tool.remove(place));
    }
}
