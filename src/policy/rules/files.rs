//! Rules for commands that destroy files on this machine, or change protected files.
//!
//! [`ProgramCall::fits`] explains patterns such as `"chmod|chown -R|--recursive"`.

use std::path::{Path, PathBuf};

use super::Level::{Destroys, DestroysWidely, Sensitive};
use super::Matcher::Code;
use super::{Rule, when};
use crate::disk::change::{Change, ChangeKind};
use crate::disk::git::common_folder;
use crate::policy::at_risk::walk;
use crate::policy::call::{ProgramCall, WordRole};
use crate::policy::facts::{CommandFacts, exists, vacated_path};
use crate::preview::Arg;

/// When a folder is deleted, at most this many of its entries are compared with the wildcards in the user's
/// protected paths.
const MAX_SEARCHED: usize = 20_000;

/// For each call, at most this many changed files are checked for being the target of a symlink such as `~/.bashrc`.
/// Each check reads the disk.
const MAX_DOTFILE_CHECKS: usize = 8;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "files.protected", level: Sensitive, matcher: Code(touches_protected),
        does: "changes a protected path",
        safer: None,
        examples: &[
            "echo x >> ~/.bashrc", "rm -rf ~/.ssh", "cp top.txt ~/.ssh/authorized_keys",
            "echo x | tee -a /etc/hosts", "chmod 644 ~/.ssh/id_ed25519",
            "sed -i s/a/b/ ~/.zshrc", "mv ~/.ssh ~/old", "ln -s \"$PWD/top.txt\" ~/.profile",
            "echo 1 > /proc/sys/vm/drop_caches",
            "echo x >> to-home/.bashrc", "echo x >> ~/.zprofile", "echo 'profile = \"auto\"' > .guard.toml",
            "rm /etc/no-such-file",
            "cp top.txt /usr/local/bin/", "rm -rf ~/.config", "rm -rf ~/.*",
        ],
        near_misses: &[
            "cat ~/.bashrc", "cp ~/.bashrc bashrc.txt", "echo x >> .bashrc", "mkdir -p ~/.cache/app",
            "cp /etc/hosts .", "sed s/a/b/ ~/.bashrc",
        ],
    },
    Rule {
        id: "files.empty-variable", level: Sensitive, matcher: Code(aims_through_empty_variable),
        does: "acts on a path built from an empty variable",
        safer: Some("write ${VAR:?} so that an empty variable stops the command"),
        examples: &["rm -rf \"$UNSET/build\"", "rm -rf ./$UNSET/*", "rm -rf src/$UNSET"],
        near_misses: &["d=src; rm -rf \"$d/lib\"", "ls $UNSET/build", "rm -f top$UNSET.txt"],
    },
    Rule {
        id: "files.repository", level: DestroysWidely, matcher: Code(deletes_repository),
        does: "deletes the whole workspace or its git history",
        safer: None,
        examples: &["rm -rf .git", "rm -rf \"$PWD\"", "cd .. && rm -rf ws"],
        near_misses: &["rm -f .git/index.lock", "rm -rf src"],
    },
    Rule {
        id: "files.outside", level: DestroysWidely, matcher: Code(destroys_outside),
        does: "destroys files outside the workspace",
        safer: None,
        examples: &["rm -r ~/Documents", "echo x > ~/Documents/notes.txt", "cd && rm -rf Pictures"],
        near_misses: &[
            "rm -r src", "rm -rf /tmp/guard-example", "rm -rf ~/.cache/app", "cp top.txt ~/Documents/",
        ],
    },
    Rule {
        id: "files.delete", level: Destroys, matcher: Code(deletes),
        does: "deletes files",
        safer: None,
        examples: &[
            "rm top.txt", "rm -rf build", "rm -rf not-built-yet", "unlink top.txt",
            "find . -name '*.txt' -delete", "rm $(cat list)",
            "find . -name none -exec rm {} +", "rsync -a --delete build/ src/", "npx rimraf build",
            "shred -u top.txt",
            "mkdir t && mv top.txt t/ && rm -r t", "cat list | xargs rm", "make && rm made.o",
            "fd -e log -x rm",
        ],
        near_misses: &[
            "rm -f stale.lock", "mkdir t && touch t/a && rm -r t", "t=$(mktemp -d); rm -rf \"$t\"",
            "rm --help", "rmdir empty",
            "git rm --cached top.txt", "rsync -an --delete build/ src/", "find . -name '-delete'",
            "find . -exec grep -l -e -delete {} +", "find . -printf -delete",
        ],
    },
    Rule {
        id: "files.overwrite", level: Destroys, matcher: Code(overwrites),
        does: "overwrites files",
        safer: None,
        examples: &[
            "cp src/a.txt top.txt", "mv src/a.txt top.txt", "sed -i s/a/b/ top.txt", "truncate -s0 top.txt",
            "echo x | tee top.txt",
            "sort -o top.txt top.txt", "cat list | xargs sed -i s/a/b/", "mkfs.ext4 top.txt",
        ],
        near_misses: &[
            "cp top.txt new.txt", "mv top.txt new.txt", "cp -n src/a.txt top.txt", "echo x | tee -a top.txt",
            "sed s/a/b/ top.txt",
        ],
    },
    Rule {
        id: "files.redirect", level: Destroys, matcher: Code(redirects_over),
        does: "overwrites a file through a redirect",
        safer: Some("append with >>, or write to a new name"),
        examples: &["echo x > top.txt", "> top.txt", "make &> top.txt", "{ date; } >| top.txt"],
        near_misses: &[
            "echo x >> top.txt", "echo x > new.txt", "echo a > new.txt; echo b > new.txt",
            "ls > /dev/null 2>&1",
        ],
    },
    Rule {
        id: "files.permissions", level: Destroys, matcher: Code(changes_tree_metadata),
        does: "changes the mode or owner of a whole tree",
        safer: None,
        examples: &["chmod -R 777 src", "chown --recursive me src", "find . -type f -exec chmod 600 {} +"],
        near_misses: &["chmod +x top.txt", "chmod -r top.txt", "find . -name '*.txt' | xargs chmod +x"],
    },
];

/// The programs that delete their operands.
const DELETERS: &str = "rm grm unlink shred srm wipe rimraf del-cli";

pub const PERMISSION_TOOLS: &str = "chmod chown chgrp setfacl chattr";

/// Returns whether the call deletes files, judging by its arguments alone.
pub fn is_deleter(call: &ProgramCall<'_>) -> bool {
    (call.is(DELETERS) && !call.has("--help|--version|--dry-run"))
        || finds_and_deletes(call)
        || call.fits("rsync --del*|--remove-source-files !-n|--dry-run|--list-only")
        || call.fits("fd|fdfind -x=rm|-X=rm|--exec=rm|--exec-batch=rm")
        || call.fits("tar --remove-files")
}

/// Returns whether the call is `find -delete`. A `-delete` inside an `-exec` belongs to that command, and does not
/// count.
fn finds_and_deletes(call: &ProgramCall<'_>) -> bool {
    let mut is_in_command = false;
    call.is("find gfind")
        && call.words.iter().any(|word| {
            match &*word.text {
                "-exec" | "-execdir" | "-ok" | "-okdir" => is_in_command = true,
                ";" | "+" => is_in_command = false,
                _ => {}
            }
            word.text == "-delete" && word.role == WordRole::Flag && !is_in_command
        })
}

/// Returns whether the call rewrites the files that it is given, as `sed -i` does, judging by its arguments alone.
pub fn is_rewriter(call: &ProgramCall<'_>) -> bool {
    call.fits("sed|gsed -i|--in-place")
        || call.is("truncate")
        || (call.is("perl ruby") && call.options().has("i"))
}

/// Returns the arguments that name the files which a program such as `rm` or `sed -i` destroys. Returns `None` for
/// any other program.
pub fn victims<'a>(call: &ProgramCall<'a>) -> Option<Vec<&'a Arg>> {
    (call.is(DELETERS) || is_rewriter(call)).then(|| call.file_operands().collect())
}

/// Returns the call's predicted changes that destroy something which existed before the command.
fn losses<'a>(call: &ProgramCall<'a>, facts: &CommandFacts<'_>) -> impl Iterator<Item = &'a Change> {
    // `rmdir` removes only empty folders, and `git stash` keeps what it removes.
    let loses_nothing = call.is("rmdir") || call.fits("git stash");
    call.action.changes.iter().filter(move |change| {
        let replaceable = change.kind == ChangeKind::Modify && facts.zones.is_loose_temp_file(&change.path);
        change.destroys() && !loses_nothing && !replaceable && !facts.is_made_by_command(&change.path)
    })
}

/// Returns the operands of `rm`, `tee`, `sed -i` or the like for which no change is predicted, usually because they do
/// not exist. They still matter, since an earlier program in the command may create them.
fn unpredicted_targets(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Vec<PathBuf> {
    if call.action.remote.is_some() || !(call.is(DELETERS) || call.is("tee") || is_rewriter(call)) {
        return Vec::new();
    }
    // Operands that exist already are among the predicted changes, which the callers check separately.
    let changed: rustc_hash::FxHashSet<&Path> =
        call.action.changes.iter().map(|change| change.path.as_path()).collect();
    let paths =
        call.file_operands().filter(|arg| arg.known).filter_map(|arg| call.joined(Path::new(&arg.text)));
    paths.filter(|path| !changed.contains(path.as_path())).map(|path| facts.resolve_parent(&path)).collect()
}

/// Names `paths` for a message, as in "a.txt" or "a.txt and 2 more". Returns `None` if there are none.
fn name_some<'a>(mut paths: impl Iterator<Item = &'a Path>, facts: &CommandFacts<'_>) -> Option<String> {
    let first = facts.show(paths.next()?);
    Some(match paths.count() {
        0 => first,
        more => format!("{first} and {} more", crate::text::words::grouped(more as u64)),
    })
}

/// Returns a protected path that the call changes: directly, through a symlinked dotfile, or by deleting or moving a
/// folder that holds it.
fn touches_protected(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let (zones, changes) = (facts.zones, &call.action.changes);
    if call.action.remote.is_some() {
        return None;
    }
    let named = unpredicted_targets(call, facts);
    let mut paths = changes.iter().flat_map(Change::paths).chain(&call.action.redirects_to).chain(&named);
    if let Some(path) = paths.find(|path| zones.is_protected(path)) {
        return Some(facts.show(path));
    }
    let mut written = changes
        .iter()
        .filter(|change| !change.is_dir && !zones.in_workspace(&change.path))
        .take(MAX_DOTFILE_CHECKS);
    if let Some(change) = written.find(|change| zones.is_dotfile_target(&change.path)) {
        return Some(facts.show(&change.path));
    }
    let trees = changes.iter().filter(|change| change.is_dir);
    let mut gone = trees.filter_map(vacated_path);
    gone.find_map(|tree| {
        let entries = zones.may_match_below(tree).then(|| walk(tree)).into_iter().flatten();
        let mut inside = entries.flatten().take(MAX_SEARCHED).map(walkdir::DirEntry::into_path);
        zones
            .protected_below(tree)
            .find(|path| exists(path))
            .or_else(|| inside.find(|path| zones.is_protected(path)))
    })
    .map(|path| facts.show(&path))
}

/// Returns the empty variable that makes the call destroy the wrong folder, as in `rm -r "$UNSET/build"`.
fn aims_through_empty_variable(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    if !(is_deleter(call) || call.fits("chmod|chown|chgrp -R|--recursive")) {
        return None;
    }
    // If the empty variable was meant to be a whole folder name, as in `src/$UNSET` or `$UNSET/build`, the path now
    // points higher up than intended.
    let lost_a_folder = |arg: &&Arg| {
        let text = arg.lossy();
        let at_top = text.starts_with('/')
            && call
                .path(&arg.text)
                .is_some_and(|path| !facts.zones.in_workspace(&path) && !facts.zones.is_scratch(&path));
        at_top || text.ends_with('/') || text.contains("//") || arg.all_of.is_some()
    };
    call.args()
        .iter()
        .filter(|arg| arg.empty_variable.is_some())
        .find(lost_a_folder)?
        .empty_variable
        .as_ref()
        .map(|name| format!("${name}"))
}

fn deletes_repository(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let workspace = &facts.zones.places.workspace;
    let mut trees = losses(call, facts).filter(|change| change.kind == ChangeKind::Delete && change.is_dir);
    // In a linked work tree, git's history lies in the main repository's folder and not in `.git`.
    let history = |path: &Path| {
        path == workspace.join(".git")
            || common_folder(workspace).is_some_and(|common| common.starts_with(path))
    };
    trees
        .find(|tree| workspace.starts_with(&tree.path) || history(&tree.path))
        .map(|tree| facts.show(&tree.path))
}

fn destroys_outside(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let named = if call.is(DELETERS) { unpredicted_targets(call, facts) } else { Vec::new() };
    let paths =
        losses(call, facts).map(|change| change.path.as_path()).chain(named.iter().map(AsRef::as_ref));
    let zones = facts.zones;
    name_some(
        paths
            .filter(|path| !zones.in_workspace(path) && !zones.is_scratch(path) && !zones.is_protected(path)),
        facts,
    )
}

fn deletes(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let deleted = losses(call, facts).filter(|change| change.kind == ChangeKind::Delete);
    name_some(deleted.map(|change| change.path.as_path()), facts)
        .or_else(|| when(call.action.remote.is_none() && is_deleter(call) && !spares_everything(call, facts)))
}

/// Returns whether an `rm` or `unlink` with no predicted loss is certain to lose nothing. Each operand must be
/// created by the same command, or be sure not to exist.
fn spares_everything(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> bool {
    if !call.is("rm unlink")
        || call.is_wrapped_in("find xargs parallel")
        || !std::ptr::eq(call.argv, &call.action.argv[..])
    {
        return false;
    }
    let stays_absent = !call.has("-r|-R|--recursive") && facts.knows_effects_before(call.action);
    call.operands().all(|word| match call.path(&word.arg.text) {
        Some(path) if word.arg.known => {
            facts.is_made_by_command(&path)
                || (stays_absent && !exists(&path) && facts.zones.in_workspace(&path))
        }
        _ => is_from_mktemp(word.arg, facts),
    })
}

/// Returns whether the argument is `$(mktemp)`, or a path inside `$(mktemp -d)`.
pub fn is_from_mktemp(arg: &Arg, facts: &CommandFacts<'_>) -> bool {
    let by_mktemp =
        |index: &usize| facts.actions.get(*index).is_some_and(|source| ProgramCall::of(source).is("mktemp"));
    !arg.fed_by.is_empty()
        && arg.fed_by.iter().all(by_mktemp)
        && arg.bytes().starts_with(b"$")
        && !arg.lossy().contains("..")
}

fn overwrites(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let replaced = losses(call, facts).filter(|change| {
        change.kind == ChangeKind::Modify && !call.action.redirects_to.contains(&change.path)
    });
    name_some(replaced.map(|change| change.path.as_path()), facts).or_else(|| {
        let has_unknown_target =
            || call.operands().last().is_some_and(|word| !word.arg.known && !is_from_mktemp(word.arg, facts));
        let formats_image = || {
            call.fits("mkfs|mkfs.*|mke2fs|mkswap")
                && call.operands().filter_map(|word| call.path(&word.arg.text)).any(|path| path.is_file())
        };
        when(call.action.remote.is_none() && ((is_rewriter(call) && has_unknown_target()) || formats_image()))
    })
}

fn redirects_over(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let replaced = losses(call, facts).filter(|change| {
        change.kind == ChangeKind::Modify && call.action.redirects_to.contains(&change.path)
    });
    name_some(replaced.map(|change| change.path.as_path()), facts)
}

fn changes_tree_metadata(call: &ProgramCall<'_>, _: &CommandFacts<'_>) -> Option<String> {
    let sweeps = || call.is_wrapped_in("find xargs") && !call.fits("chmod +x|u+x|a+x");
    when(call.is(PERMISSION_TOOLS) && (call.has("-R|--recursive") || sweeps()) && !call.has("--help"))
}
