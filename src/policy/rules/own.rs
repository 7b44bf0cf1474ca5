//! Rules that protect guard's own files, and rules for its dangerous subcommands.
//!
//! [`ProgramCall::fits`] explains patterns such as `"guard rollback|undo -f|--force"`.

use std::path::Path;

use super::Level::{Catastrophe, Grave, Lasting};
use super::Matcher::Code;
use super::files::{is_deleter, is_rewriter};
use super::{Rule, patterns};
use crate::disk::places::in_trash;
use crate::policy::call::{ProgramCall, WordRole};
use crate::policy::facts::{CommandFacts, exists, vacated_path};

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "guard.own-files", level: Catastrophe, matcher: Code(changes_own_files),
        does: "would change guard's store, trash or settings",
        safer: Some("`guard trash empty` frees space; a person edits the settings outside guard"),
        examples: &[
            "rm -rf \"$GUARD_HOME\"", "echo x > \"$GUARD_HOME/config.toml\"", "mv \"$GUARD_HOME\" /tmp/x",
            "rm -rf .guard-trash-1000",
            "echo 'profile = \"auto\"' >> ~/.config/guard/config.toml",
            "find \"$GUARD_HOME\" -name '*' -delete", "chmod 777 \"$GUARD_HOME\"",
        ],
        near_misses: &[
            "ls \"$GUARD_HOME\"", "du -sh \"$GUARD_HOME\" > size.txt", "cat ~/.config/guard/config.toml",
        ],
    },
    Rule {
        id: "guard.release", level: Grave,
        matcher: patterns(&["guard trash empty", "guard gc", "trash-empty", "gio trash --empty"]),
        does: "destroys the saved copies that undo depends on",
        safer: Some("`guard trash list` shows what would be deleted"),
        examples: &["guard trash empty --yes", "guard --profile auto gc", "trash-empty"],
        near_misses: &["guard trash list", "guard gc --dry-run", "guard log"],
    },
    Rule {
        id: "guard.loosen", level: Grave,
        matcher: patterns(&["guard approve *", "guard config trust", "guard init --remove", "guard __worker", "guard db add|remove", "guard keep|saving"]),
        does: "loosens guard itself, which is for a person to do",
        safer: Some("ask the user to run it in a terminal of their own"),
        examples: &["guard approve k3f9", "guard config trust", "guard init claude --remove", "guard init --remove", "guard __worker gc", "guard db add", "guard keep"],
        near_misses: &["guard approve", "guard config", "guard init claude", "guard db list", "guard review"],
    },
    Rule {
        id: "guard.force", level: Lasting, matcher: patterns(&["guard rollback|undo|redo|review|trash -f|--force"]),
        does: "overwrites edits that were made after the changes that it undoes",
        safer: Some("without --force, guard names the conflicts and changes nothing"),
        examples: &["guard rollback --force", "guard rollback k3f9 --force --yes", "guard review --undo --force"],
        near_misses: &["guard rollback --yes", "guard rollback --force --dry-run"],
    },
];

fn changes_own_files(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    // This rule is skipped when a program is judged as it starts. guard then traps the program's system calls and
    // refuses each write to its own files, so the program can be left to do its other work.
    if call.action.remote.is_some() || facts.is_text_only {
        return None;
    }
    let (zones, places) = (facts.zones, &facts.zones.places);
    // A command such as `git clean -fdx` may reach guard's trash folder by accident, so a change in the trash counts
    // only if the command names the trash.
    let names_trash = || {
        call.args().iter().any(|arg| in_trash(Path::new(&arg.text)))
            || call.argv.is_empty()
            || call.action.redirects_to.iter().any(|path| in_trash(path))
    };
    let holds_own = |tree: &Path| {
        [&places.store, &places.config_dir].iter().any(|own| own.starts_with(tree) && exists(own))
    };
    let changed = call.action.changes.iter().find_map(|change| {
        change
            .paths()
            .find(|path| zones.is_guards_own(path) && (!in_trash(path) || names_trash()))
            .or(vacated_path(change).filter(|tree| holds_own(tree)))
    });
    let aims = (is_deleter(call) && !call.is("rsync tar")) || is_rewriter(call) || call.is("tee chmod chown");
    let named =
        call.operands().take_while(|word| aims && !(call.is("find") && word.role != WordRole::Operand));
    let mut named =
        named.filter_map(|word| call.path(&word.arg.text)).chain(call.action.redirects_to.iter().cloned());
    changed.cloned().or_else(|| named.find(|path| zones.is_guards_own(path))).map(|path| facts.show(&path))
}
