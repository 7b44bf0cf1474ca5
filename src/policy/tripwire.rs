//! Policy applied to what a running command really does. The supervisor calls these for each call, so they
//! work from names, and look at the disk only before they object.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::rules::OUTSIDE;
use super::scene::Scene;
use super::starts::{Start, Starts};
use super::zones::Zones;
use super::{Reason, user};
use crate::config::Config;
use crate::disk::change::{Change, ChangeKind};
use crate::preview::Action;

#[derive(Debug, Clone)]
pub struct Tripwires {
    zones: Zones,
    starts: Starts,
    /// Each stands for what is below it too.
    announced: FxHashSet<PathBuf>,
    allows_outside: bool,
}

/// What stands in a script file has had no verdict where there are tripwires, so it never counts as shown.
fn shown(actions: &[Action], with_recipes: bool) -> impl Iterator<Item = &Action> {
    actions.iter().filter(move |action| action.script.is_none() && (with_recipes || action.runner.is_none()))
}

impl Tripwires {
    pub fn new(config: &Config) -> Self {
        let names_outside = |patterns| user::names_rule(patterns, OUTSIDE);
        Self {
            // Learned now, before the command can point one of those folders elsewhere.
            zones: Zones::new(config).with_scratch(),
            starts: Starts::default(),
            announced: FxHashSet::default(),
            allows_outside: names_outside(&config.allow)
                && !names_outside(&config.ask)
                && !names_outside(&config.deny),
        }
    }

    /// Changes that were previewed, which therefore trip nothing.
    pub fn announce(&mut self, changes: &[Change]) {
        for change in changes {
            // Agreeing to an append, a chmod or a new folder is not agreeing to lose what is there.
            if change.destroys() || change.kind == ChangeKind::Move {
                self.announced.extend(change.paths().cloned());
            }
        }
    }

    /// All that these actions show, which therefore trips nothing.
    /// Without `with_recipes`, nobody has seen what the preview read in a Makefile or the like.
    pub fn announce_actions(&mut self, actions: &[Action], with_recipes: bool) {
        shown(actions, with_recipes).for_each(|action| self.announce(&action.changes));
        self.announce_programs(actions, with_recipes);
    }

    /// The same for the programs alone, without what they do to files.
    pub fn announce_programs(&mut self, actions: &[Action], with_recipes: bool) {
        let scene = Scene::new(actions, &self.zones, true);
        shown(actions, with_recipes).for_each(|action| self.starts.announce(action, &scene));
    }

    /// Says that the programs to come are an agent's own, and not a command of its model.
    pub fn expect_agents_upkeep(&mut self) {
        self.starts.is_agents_own = true;
    }

    pub fn on_exec(&mut self, argv: &[OsString], cwd: &Path, config: &Config) -> Start {
        self.starts.judge(argv, cwd, &self.zones, config)
    }

    /// Why a person must agree before this existing path is deleted, overwritten or moved away.
    pub fn on_destroy(&self, path: &Path) -> Option<Reason> {
        let zones = &self.zones;
        let is_protected =
            (zones.protected_root(path).is_some() && !zones.is_upkeep(path)) || zones.holds_protected(path);
        let is_free =
            !is_protected && (zones.in_workspace(path) || zones.is_scratch(path) || self.allows_outside);
        if is_free || self.is_announced(path) {
            return None;
        }
        let (rule, message) = if is_protected {
            ("tripwire.protected", "it is a protected path")
        } else if zones.worktrees_now().iter().any(|tree| path.starts_with(tree)) {
            return None; // It was added after the command began.
        } else {
            (OUTSIDE, "it lies outside the workspace")
        };
        let safer = Some("name the path in the command itself, so that the preview shows it".into());
        Some(Reason { rule: rule.into(), message: message.into(), safer, undoable: true })
    }

    /// Whether one of the user's wildcards could protect something in `folder`, which only going through it
    /// file by file can tell. `on_destroy` already answers for the protected paths that have a fixed name.
    pub fn guards_inside(&self, folder: &Path) -> bool {
        self.zones.may_match_below(folder) && !self.is_announced(folder)
    }

    fn is_announced(&self, path: &Path) -> bool {
        !self.announced.is_empty() && path.ancestors().any(|holder| self.announced.contains(holder))
    }

    /// The folder (or file) that one answer about `path` should cover, so that a tree asks once.
    pub fn scope<'a>(&self, path: &'a Path) -> &'a Path {
        if let Some(root) = self.zones.protected_root(path) {
            return root;
        }
        // The widest folder that takes in neither the workspace, nor a home, nor anything protected.
        let workspace = &self.zones.places.workspace;
        let is_apart = |folder: &&Path| {
            !workspace.starts_with(folder)
                && !self.zones.is_vital(folder)
                && !self.zones.holds_protected(folder)
        };
        path.ancestors().take_while(is_apart).last().unwrap_or(path)
    }
}
