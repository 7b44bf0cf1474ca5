//! The state of one simulated shell process: its variables, functions, current folder and options.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::flow::Flow;
use super::functions::Functions;
use super::{Status, powershell_state};
use crate::platform::bytes::OsStrExt;
use crate::platform::paths;
use crate::preview::Arg;
use crate::shell::arithmetic::{self, Variables};
use crate::text::pattern::MatchOptions;

/// The variables that bash sets itself, to values that the preview cannot predict.
const SET_BY_BASH: &str = "_ RANDOM SRANDOM SECONDS EPOCHSECONDS EPOCHREALTIME LINENO PPID UID EUID GROUPS \
    HOSTNAME HOSTTYPE OSTYPE MACHTYPE SHLVL PIPESTATUS FUNCNAME DIRSTACK SHELLOPTS OPTIND OPTARG COPROC";

/// The value and the attributes of one shell variable.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Variable {
    /// The variable's values. An unset variable has none, a scalar has one, and an array has any number. One unknown
    /// item may represent any number of real items.
    pub items: Rc<Vec<Arg>>,
    pub exported: bool,
    /// Whether the variable has an attribute that transforms assigned values, as `declare -i` does. The preview does
    /// not simulate such attributes, so the value is always unknown.
    pub opaque: bool,
}

/// The options of `set` and `shopt` that affect a prediction, under the shell's own names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ShellOptions {
    pub errexit: bool,
    pub nounset: bool,
    pub pipefail: bool,
    pub noglob: bool,
    pub lastpipe: bool,
    pub execfail: bool,
    pub allexport: bool,
    pub dotglob: bool,
    pub nullglob: bool,
    pub globstar: bool,
    pub nocaseglob: bool,
    pub nocasematch: bool,
    /// Whether globs follow zsh's rules: `**/` and `***/` recurse, and `**` at the end does not.
    pub zsh_globs: bool,
    /// Whether a command is skipped if one of its globs matches nothing, as in zsh.
    pub nomatch: bool,
}

/// A shell's current folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folder {
    /// The path as `$PWD` has it, with symlinks unresolved.
    pub logical: PathBuf,
    /// The path with all symlinks resolved, as `pwd -P` prints it.
    pub physical: PathBuf,
}

type Table = BTreeMap<Rc<str>, Variable>;

/// The state of one shell process at one point of the command.
///
/// It is cheap to clone, because its large parts are shared until they change. Each branch of a condition gets a clone,
/// and [`Self::merge`] joins the clones afterwards, making unknown whatever differs.
#[derive(Debug, Clone, Default)]
pub struct Shell {
    variables: Rc<Table>,
    /// Whether variables may be set that are missing from `variables`, as after an `eval` of unknown text. A missing
    /// variable then counts as unknown instead of unset.
    pub has_unlisted_variables: bool,
    /// The outer variables that the running function has shadowed with `local`. They are restored when it returns.
    pub shadowed: Rc<Vec<(String, Variable)>>,
    pub functions: Functions,
    pub powershell: powershell_state::Variables,
    /// Whether the shell is inside a function or a sourced file.
    pub may_return: bool,
    /// The positional parameters: `$0`, `$1` and so on.
    pub arguments: Rc<Vec<Arg>>,
    /// The current folder, or `None` if it is unknown.
    pub folder: Option<Rc<Folder>>,
    /// The stack of `pushd` and `popd`. `None` is an unknown folder.
    pub folder_stack: Rc<Vec<Option<Rc<Folder>>>>,
    /// The target of the last command, if that command was a `cd` to a folder that is not on the simulated disk. The
    /// shell moves there if a branch assumes that the `cd` succeeded, as in `make && cd build && rm a`.
    pub attempted_folder: Option<Rc<Folder>>,
    pub options: ShellOptions,
    /// The scripts that `trap … EXIT` has registered.
    pub exit_traps: Rc<Vec<Arg>>,
    /// Whether the last command succeeded.
    pub status: Status,
    /// Whether `status` follows from the command's text alone, as for `[ a = b ]`, and not from a prediction about the
    /// disk or a program. A branch that such a status skips can never run, so the policy does not judge it.
    pub is_status_definite: bool,
    pub flow: Flow,
    /// Whether the shell has exited on some branch, so that its final exit status is unknown.
    pub may_have_exited: bool,
    /// Whether the shell is predicted to have exited already. Later commands are still recorded as actions, in case the
    /// prediction is wrong, but they do not change the simulated disk.
    pub is_past_exit: bool,
}

impl Shell {
    pub fn new(cwd: &Path, home: Option<&Path>, env: &[(OsString, OsString)]) -> Self {
        let inherited = env.iter().filter_map(|(name, value)| {
            let items = Rc::new(vec![Arg::new(value.as_bytes())]);
            Some((name.to_str()?.into(), Variable { items, exported: true, opaque: false }))
        });
        let mut shell = Self::default();
        // This uses `extend` because `collect` sorts first, and paging in the sorting code would slow guard's start.
        Rc::make_mut(&mut shell.variables).extend(inherited);
        // The home folder is stored under the name `~`, which no real variable can have. It is separate from `HOME`,
        // because bash expands `~` even when `HOME` is unset.
        shell.set("~", home.map_or(Arg::unknown("~"), |home| Arg::new(home.as_os_str().as_bytes())));
        let logical = shell.get("PWD").map(|pwd| PathBuf::from(pwd.text));
        let logical = logical.filter(|pwd| {
            pwd == cwd || pwd.is_absolute() && paths::canonicalize(pwd).is_ok_and(|real| real == cwd)
        });
        shell.folder = Some(Rc::new(Folder { logical: logical.unwrap_or(cwd.into()), physical: cwd.into() }));
        shell.start(vec![Arg::new("bash")]);
        shell
    }

    /// Turns this state into that of a newly started child shell, which inherits only exported variables and functions.
    /// `arguments` become `$0`, `$1` and so on.
    pub fn start(&mut self, arguments: Vec<Arg>) {
        let has_unlisted_variables = self.has_unlisted_variables;
        Rc::make_mut(&mut self.variables)
            .retain(|name, variable| variable.exported || has_unlisted_variables || &**name == "~");
        self.functions.keep_exported();
        // dash and zsh take no functions from the environment, and `sh` may be either.
        if arguments.first().is_none_or(|program| program.name() != "bash") {
            self.functions.mark_maybe_unset();
        }
        (self.shadowed, self.folder_stack, self.options, self.may_return) = Default::default();
        let is_zsh = arguments.first().is_some_and(|program| program.name() == "zsh");
        (self.options.zsh_globs, self.options.nomatch) = (is_zsh, is_zsh);
        self.arguments = Rc::new(arguments);
        self.set("IFS", Arg::new(" \t\n"));
        self.set("PWD", self.logical_folder());
        self.set_status(Some(true));
    }

    /// Unsets every variable, as `env -i` does.
    pub fn clear_environment(&mut self) {
        Rc::make_mut(&mut self.variables).retain(|name, _| &**name == "~");
        self.has_unlisted_variables = false;
        // bash exports functions through the environment, so they may be lost too.
        self.functions.mark_maybe_unset();
    }

    /// Makes every variable and the home folder unknown, as they are for another user or on another machine.
    pub fn make_environment_unknown(&mut self) {
        Rc::make_mut(&mut self.variables).clear();
        self.has_unlisted_variables = true;
        self.functions.mark_maybe_unset();
    }

    /// Makes all variables unknown, after code that could have set any of them, such as an `eval` of unknown text. That
    /// code is assumed to leave `HOME`, `PWD` and `IFS` alone.
    pub fn forget_variables(&mut self) {
        Rc::make_mut(&mut self.variables).retain(|name, _| ["HOME", "PWD", "IFS", "~"].contains(&&**name));
        self.powershell.forget();
        self.has_unlisted_variables = true;
    }

    /// Returns the variable `name`. A variable that the simulation has not seen counts as unset, or as unknown if bash
    /// or unknown code may have set it.
    pub fn variable(&self, name: &str) -> Variable {
        if let Some(variable) = self.variables.get(name) {
            return variable.clone();
        }
        let is_special = || {
            name.starts_with("BASH")
                || ["PATH", "SHELL"].contains(&name)
                || SET_BY_BASH.split(' ').any(|n| n == name)
        };
        let items = if self.has_unlisted_variables || is_special() {
            vec![Arg::unknown(format!("${name}"))]
        } else {
            Vec::new()
        };
        Variable { items: Rc::new(items), exported: self.has_unlisted_variables, opaque: false }
    }

    /// Returns the name of the existing variable that matches `name` ignoring case, as on Windows. An exact match is
    /// preferred, and `name` itself is returned if nothing matches.
    pub fn name_in_any_case(&self, name: &str) -> String {
        let known = self.variables.keys().find(|known| known.eq_ignore_ascii_case(name));
        known.filter(|_| !self.variables.contains_key(name)).map_or(name, |known| known).to_owned()
    }

    /// Returns the value of `$name`, which for an array is its first item, or `None` if the variable is unset.
    pub fn get(&self, name: &str) -> Option<Arg> {
        self.variable(name).items.first().cloned()
    }

    /// Replaces a variable together with its attributes. [`Self::set`] changes only the value.
    pub fn put(&mut self, name: &str, variable: Variable) {
        Rc::make_mut(&mut self.variables).insert(name.into(), variable);
    }

    pub fn set(&mut self, name: &str, value: Arg) {
        self.set_items(name, vec![Arg { all_of: None, ..value }]);
    }

    pub fn set_items(&mut self, name: &str, mut items: Vec<Arg>) {
        let old = self.variable(name);
        if old.opaque || name == "RANDOM" || name == "SECONDS" {
            items = vec![Arg::unknown(format!("${name}"))];
        }
        self.put(
            name,
            Variable { items: Rc::new(items), exported: old.exported || self.options.allexport, ..old },
        );
    }

    pub fn export(&mut self, name: &str) {
        self.put(name, Variable { exported: true, ..self.variable(name) });
    }

    pub fn set_exported(&mut self, name: &str, value: Arg) {
        self.set(name, value);
        self.export(name);
    }

    /// Returns the value of `IFS`, which holds the characters at which unquoted expansions are split into fields.
    pub fn separators(&self) -> Arg {
        self.get("IFS").unwrap_or_else(|| Arg::new(" \t\n"))
    }

    /// Calls `change` on each item of every variable that differs from the same variable in `before`.
    pub fn change_new_values(&mut self, before: &Self, change: impl Fn(&str, &mut Arg)) {
        for (name, variable) in Rc::make_mut(&mut self.variables) {
            if before.variables.get(name) != Some(variable) {
                Rc::make_mut(&mut variable.items).iter_mut().for_each(|item| change(name, item));
            }
        }
    }

    /// Returns whether any variable in `names`, a list separated by spaces, has a different value than in `before`.
    pub fn has_changed(&self, names: &str, before: &Self) -> bool {
        let differs =
            |name| self.variables.get(name).is_some_and(|now| now.items != before.variable(name).items);
        names.split(' ').any(differs)
    }

    /// Returns the name and value of each exported variable whose name satisfies `is_wanted`.
    pub fn exported(&self, is_wanted: fn(&str) -> bool) -> Vec<(String, Arg)> {
        let wanted = self.variables.iter().filter(|(name, variable)| variable.exported && is_wanted(name));
        wanted
            .filter_map(|(name, variable)| Some((name.to_string(), variable.items.first()?.clone())))
            .collect()
    }

    pub fn cwd(&self) -> Option<&Path> {
        self.folder.as_ref().map(|folder| folder.physical.as_path())
    }

    pub fn logical_folder(&self) -> Arg {
        self.folder
            .as_ref()
            .map_or(Arg::unknown("$PWD"), |folder| Arg::new(folder.logical.as_os_str().as_bytes()))
    }

    /// Makes `folder` the current folder, and updates `PWD` and `OLDPWD`. `None` is an unknown folder.
    pub fn enter(&mut self, folder: Option<Rc<Folder>>) {
        self.set("OLDPWD", self.logical_folder());
        self.folder = folder;
        self.set("PWD", self.logical_folder());
    }

    /// Sets the last command's status to a prediction, which may turn out wrong.
    pub fn set_status(&mut self, status: Status) {
        (self.status, self.is_status_definite) = (status, false);
    }

    /// Sets the last command's status to one that follows from the command's text alone.
    pub fn set_definite_status(&mut self, status: Status) {
        (self.status, self.is_status_definite) = (status, true);
    }

    /// Continues on the assumption that the last command succeeded or failed. If that command was a `cd` to a missing
    /// folder, assuming success moves the shell there.
    pub fn assume(&mut self, success: bool) {
        self.status = Some(success);
        if let Some(folder) = self.attempted_folder.take()
            && success
        {
            self.enter(Some(folder));
        }
    }

    /// Makes the current folder unknown if the last command was a `cd` that may have failed, and nothing has tested its
    /// status, as in `make; cd build; rm a`.
    pub fn forget_unchecked_cd(&mut self) {
        if self.attempted_folder.take().is_some() && self.status.is_none() {
            self.enter(None);
        }
    }

    /// Returns the options for case-sensitive pattern matching in this shell's locale.
    pub fn pattern_rules(&self) -> MatchOptions {
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
            .iter()
            .filter_map(|name| self.get(name))
            .find(|v| !v.text.is_empty());
        let utf8 =
            locale.is_some_and(|locale| !locale.known || locale.lossy().to_lowercase().contains("utf"));
        MatchOptions { extended: true, ignore_case: false, utf8 }
    }

    /// Returns whether the variables, the positional parameters and the current folder are the same as in `other`.
    pub fn has_same_values(&self, other: &Self) -> bool {
        self.variables == other.variables
            && self.powershell == other.powershell
            && self.arguments == other.arguments
            && self.folder == other.folder
    }

    /// Removes from all values the references to the actions from index `first` on, which the caller has dropped.
    pub fn forget_actions_from(&mut self, first: usize) {
        self.powershell.forget_actions_from(first);
        let variables = Rc::make_mut(&mut self.variables).values_mut().map(|variable| &mut variable.items);
        for items in variables.chain([&mut self.arguments, &mut self.exit_traps]) {
            if items.iter().any(|item| item.fed_by.iter().any(|&action| action >= first)) {
                Rc::make_mut(items).iter_mut().for_each(|item| item.fed_by.retain(|&action| action < first));
            }
        }
    }

    /// Merges in the state of another branch. A variable, folder or status that differs between the two becomes
    /// unknown.
    pub fn merge(&mut self, mut other: Self) {
        self.forget_unchecked_cd();
        other.forget_unchecked_cd();
        if !Rc::ptr_eq(&self.variables, &other.variables) {
            let names: Vec<_> = self.variables.keys().chain(other.variables.keys()).cloned().collect();
            for name in names {
                let (ours, theirs) = (self.variable(&name), other.variable(&name));
                if ours != theirs {
                    let items = merged_items(&ours.items, &theirs.items, &format!("${name}"));
                    let (exported, opaque) = (ours.exported || theirs.exported, ours.opaque || theirs.opaque);
                    self.put(&name, Variable { items, exported, opaque });
                }
            }
        }
        self.functions.merge(&other.functions);
        self.powershell.merge(&other.powershell);
        if self.arguments != other.arguments {
            self.arguments = Rc::new(vec![Arg::unknown("$0"), Arg::unknown("$@")]);
        }
        if self.folder != other.folder {
            self.folder = None;
        }
        if self.folder_stack != other.folder_stack {
            self.folder_stack = Rc::new(vec![None; self.folder_stack.len().max(other.folder_stack.len())]);
        }
        for trap in other.exit_traps.iter() {
            if !self.exit_traps.contains(trap) {
                Rc::make_mut(&mut self.exit_traps).push(trap.clone());
            }
        }
        // Where the glob options differ, the merged state takes those that match more files.
        self.options.dotglob |= other.options.dotglob;
        self.options.globstar |= other.options.globstar;
        self.options.nocaseglob |= other.options.nocaseglob;
        self.options.execfail |= other.options.execfail;
        self.options.nomatch &= other.options.nomatch;
        self.options.noglob &= other.options.noglob;
        self.options.errexit &= other.options.errexit;
        self.options.nounset &= other.options.nounset;
        self.has_unlisted_variables |= other.has_unlisted_variables;
        self.is_past_exit &= other.is_past_exit;
        self.may_have_exited |= other.may_have_exited;
        self.is_status_definite &= other.is_status_definite;
        if self.status != other.status {
            self.status = None;
        }
    }
}

impl Variables for Shell {
    fn number(&mut self, name: &str) -> Option<i64> {
        let Some(value) = self.get(name) else { return Some(0) };
        match str::from_utf8(value.value()?).ok()?.trim() {
            "" => Some(0),
            text => text
                .strip_prefix('-')
                .map_or(arithmetic::constant(text), |n| arithmetic::constant(n)?.checked_neg()),
        }
    }

    fn set_number(&mut self, name: &str, value: Option<i64>) {
        self.set(name, value.map_or(Arg::unknown(format!("${name}")), |value| Arg::new(value.to_string())));
    }
}

/// Returns a variable's items after a merge of two branches. If they differ, the result is one unknown item, shown as
/// `written`.
fn merged_items(ours: &Rc<Vec<Arg>>, theirs: &Rc<Vec<Arg>>, written: &str) -> Rc<Vec<Arg>> {
    if ours == theirs {
        return ours.clone();
    }
    let mut unknown = Arg::unknown(written);
    ours.iter().chain(theirs.iter()).for_each(|item| unknown.inherit(item));
    Rc::new(vec![Arg { empty_variable: None, ..unknown }])
}
