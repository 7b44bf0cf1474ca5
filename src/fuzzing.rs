//! Entry points for the fuzz targets.

use std::ffi::OsStr;
use std::path::Path;

use crate::config::Config;
use crate::disk::places::Places;
use crate::platform::bytes::OsStrExt;
use crate::policy::{self, Verdict};
use crate::preview::{self, QUICK_BUDGET, Setting, Stdin};

/// Takes a `command` for `shell` from text to verdict, with `scratch` as its home and workspace. Nothing is run.
///
/// # Panics
///
/// Where the outcome breaks a promise.
pub fn text_to_verdict(shell: &str, command: &[u8], scratch: &Path) {
    let places = Places {
        cwd: scratch.into(),
        home: scratch.into(),
        workspace: scratch.into(),
        store: scratch.join("store"),
        config_dir: scratch.join("config"),
    };
    let env = [("HOME".into(), scratch.into()), ("LANG".into(), "C.UTF-8".into())];
    let setting = Setting { places: &places, env: &env, budget: QUICK_BUDGET };
    let prediction = preview::predict_in(shell.as_ref(), OsStr::from_bytes(command), &setting);
    for action in &prediction.actions {
        let pipe = if let Stdin::Pipe(index) = &action.stdin { Some(index) } else { None };
        let mut links = action.argv.iter().flat_map(|arg| &arg.fed_by).chain(pipe);
        assert!(links.all(|&index| index < prediction.actions.len()), "a link leads to no action");
        assert!(
            action.changes.iter().all(|change| change.path.is_absolute()),
            "a change has a relative path"
        );
    }
    let decision = policy::judge(&prediction, &Config::defaults(places), policy::Coverage::Everything.into());
    assert!(
        prediction.parse_error.is_none() || decision.verdict != Verdict::Allow,
        "unread text was allowed"
    );
}
