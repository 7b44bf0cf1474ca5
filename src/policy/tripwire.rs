//! Applies the policy to what a running command really does.
//!
//! guard's supervisor process traps the command's system calls, and consults these checks, the *tripwires*, for each.
//! To stay quick, they judge by path names, and read the disk only when they are about to object.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::exec_tripwire::{ExecTripwire, ExecVerdict};
use super::facts::CommandFacts;
use super::rules::OUTSIDE;
use super::zones::Zones;
use super::{Reason, user};
use crate::config::Config;
use crate::disk::change::{Change, ChangeKind};
use crate::preview::Action;

/// Stops a running command before it does harm that its preview did not show.
///
/// Before the command starts, the changes and programs that the user was shown are *announced*, and those never fire
/// a tripwire. A tripwire fires when the command destroys any other path that is protected or outside the workspace,
/// or starts any other program whose effect cannot be undone.
#[derive(Debug, Clone)]
pub struct Tripwires {
    zones: Zones,
    starts: ExecTripwire,
    /// The paths that the user was shown as being destroyed or moved. Each path covers everything below it too.
    announced: FxHashSet<PathBuf>,
    /// Whether the user's `allow` list has `rule:tripwire.outside`, which permits destroying paths outside the
    /// workspace.
    allows_outside: bool,
}

/// The paths and programs that the user was shown, taken out of [`Tripwires`] so that they can be sent to another
/// process.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Announced {
    paths: Vec<OsString>,
    starts: ExecTripwire,
}

/// Returns the actions that count as shown to the user. Actions from a script file never count, since the policy judges
/// those only while they run. Actions from a Makefile or the like count only if `with_recipes` is true.
fn shown(actions: &[Action], with_recipes: bool) -> impl Iterator<Item = &Action> {
    actions.iter().filter(move |action| action.script.is_none() && (with_recipes || action.runner.is_none()))
}

impl Tripwires {
    pub fn new(config: &Config) -> Self {
        let names_outside = |patterns| user::names_rule(patterns, OUTSIDE);
        Self {
            // Folders such as `$TMPDIR`, in which files may be destroyed freely, are resolved now, before the command
            // can replace one with a symlink.
            zones: Zones::new(config).with_scratch(),
            starts: ExecTripwire::default(),
            announced: FxHashSet::default(),
            allows_outside: names_outside(&config.allow)
                && !names_outside(&config.ask)
                && !names_outside(&config.deny),
        }
    }

    pub fn with_announced(config: &Config, Announced { paths, starts }: Announced) -> Self {
        Self { announced: paths.into_iter().map(PathBuf::from).collect(), starts, ..Self::new(config) }
    }

    pub fn into_announced(self) -> Announced {
        Announced { paths: self.announced.into_iter().map(OsString::from).collect(), starts: self.starts }
    }

    /// Notes changes that the user was shown, so that they fire no tripwire.
    pub fn announce(&mut self, changes: &[Change]) {
        for change in changes {
            // A user who agreed to an append, a chmod or a new folder has not agreed to lose what is at that path.
            if change.destroys() || change.kind == ChangeKind::Move {
                self.announced.extend(change.paths().cloned());
            }
        }
    }

    /// Notes the changes and the programs of `actions` as shown to the user, so that they fire no tripwire. Pass
    /// false for `with_recipes` if nobody has seen the actions that the preview found in a Makefile or the like.
    pub fn announce_actions(&mut self, actions: &[Action], with_recipes: bool) {
        shown(actions, with_recipes).for_each(|action| self.announce(&action.changes));
        self.announce_programs(actions, with_recipes);
    }

    /// Notes the programs of `actions` as shown to the user, but not their changes to files. Actions from a Makefile
    /// or the like count only if `with_recipes` is true.
    pub fn announce_programs(&mut self, actions: &[Action], with_recipes: bool) {
        let facts = CommandFacts::text_only(actions, &self.zones);
        shown(actions, with_recipes).for_each(|action| self.starts.announce(action, &facts));
    }

    /// Notes that the programs to be judged are started by the agent for its own needs, and not by a command from its
    /// model. Such programs may read the agent's credentials and update the agent.
    pub fn mark_as_agents_own(&mut self) {
        self.starts.is_agents_own = true;
    }

    /// Returns the verdict on a program that is about to start with `argv` in `cwd`.
    pub fn on_exec(&mut self, argv: &[OsString], cwd: &Path, config: &Config) -> ExecVerdict {
        self.starts.judge(argv, cwd, &self.zones, config)
    }

    /// Returns the reason why a person must agree before the existing `path` is deleted, overwritten or moved away.
    /// Returns `None` if the command may go ahead.
    pub fn on_destroy(&self, path: &Path) -> Option<Reason> {
        let zones = &self.zones;
        let is_protected = (zones.protected_root(path).is_some() && !zones.is_routinely_replaced(path))
            || zones.holds_protected(path);
        let is_free =
            !is_protected && (zones.in_workspace(path) || zones.is_scratch(path) || self.allows_outside);
        if is_free || self.is_announced(path) {
            return None;
        }
        let (rule, message) = if is_protected {
            ("tripwire.protected", "it is a protected path")
        } else if zones.worktrees_now().iter().any(|tree| path.starts_with(tree)) {
            return None; // The path is in a work tree that was added after the command began.
        } else {
            (OUTSIDE, "it lies outside the workspace")
        };
        let safer = Some("name the path in the command itself, so that the preview shows it".into());
        Some(Reason { rule: rule.into(), message: message.into(), safer, undoable: true })
    }

    /// Returns whether a wildcard in the user's protected paths could match something inside `folder`. The caller
    /// must then check the folder file by file. [`Self::on_destroy`] already covers the protected paths that have a
    /// fixed name.
    pub fn may_protect_inside(&self, folder: &Path) -> bool {
        self.zones.may_match_below(folder) && !self.is_announced(folder)
    }

    /// Returns whether the user was shown the loss of `path`, or of a folder that holds it.
    pub fn is_announced(&self, path: &Path) -> bool {
        !self.announced.is_empty() && path.ancestors().any(|holder| self.announced.contains(holder))
    }

    /// Returns the folder or file that the user's answer about `path` should cover, so that deleting a whole tree
    /// asks only once.
    pub fn scope<'a>(&self, path: &'a Path) -> &'a Path {
        if let Some(root) = self.zones.protected_root(path) {
            return root;
        }
        // One answer covers the widest folder that holds neither the workspace, nor a home folder, nor anything
        // protected.
        let workspace = &self.zones.places.workspace;
        let is_apart = |folder: &&Path| {
            !workspace.starts_with(folder)
                && !self.zones.is_vital(folder)
                && !self.zones.holds_protected(folder)
        };
        path.ancestors().take_while(is_apart).last().unwrap_or(path)
    }
}
