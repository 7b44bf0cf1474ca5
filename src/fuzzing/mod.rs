//! Entry points for the fuzz targets in `fuzz/`. Each takes any bytes, and panics only if guard has a bug.

mod store;
#[cfg(test)]
mod tests;

pub use store::{StoreFile, read_damaged_store};

use std::ffi::OsStr;
use std::path::Path;

use crate::config::Config;
use crate::disk::git_index;
use crate::disk::places::Places;
use crate::platform::bytes::OsStrExt;
use crate::policy::{self, Verdict};
use crate::preview::{self, PreviewSetup, QUICK_BUDGET, Stdin};

/// Parses `command` as `shell` would, predicts its changes and applies the policy, with `scratch` as the home folder
/// and the workspace. The command is never run.
///
/// # Panics
///
/// Panics if the prediction contradicts itself, or if text that could not be parsed is allowed.
pub fn text_to_verdict(shell: &str, command: &[u8], scratch: &Path) {
    let places = places_in(scratch);
    let env = [("HOME".into(), scratch.into()), ("LANG".into(), "C.UTF-8".into())];
    let setting = PreviewSetup { places: &places, env: &env, budget: QUICK_BUDGET };
    let prediction = preview::predict_in(shell.as_ref(), OsStr::from_bytes(command), &setting);
    for action in &prediction.actions {
        let pipe = if let Stdin::Pipe(index) = &action.stdin { Some(index) } else { None };
        let mut links = action.argv.iter().flat_map(|arg| &arg.fed_by).chain(pipe);
        assert!(links.all(|&index| index < prediction.actions.len()), "an input comes from no action");
        assert!(
            action.changes.iter().all(|change| change.path.is_absolute()),
            "a change has a relative path"
        );
    }
    let decision = policy::judge(&prediction, &Config::defaults(places), policy::Coverage::Everything.into());
    assert!(
        prediction.parse_error.is_none() || decision.verdict != Verdict::Allow,
        "unparsed text was allowed"
    );
}

/// Reads `bytes` as a git index that lies in the folder `scratch`.
///
/// # Panics
///
/// Panics if the readers disagree on whether the bytes are an index, or if one returns a malformed object id.
pub fn read_git_index(bytes: &[u8], scratch: &Path) {
    let path = scratch.join("index");
    let id_length = git_index::with_parsed(bytes, &path, |index| {
        for entry in &index.entries {
            std::hint::black_box((entry.cached(), entry.has_flags(index.id_length)));
        }
        index.id_length
    });
    let objects = git_index::objects(bytes, &path);
    assert_eq!(git_index::digest_of(bytes, &path).is_some(), id_length.is_some());
    assert_eq!(objects.is_some(), id_length.is_some());
    assert!(objects.iter().flatten().all(|hex| Some(hex.len()) == id_length.map(|length| 2 * length)));
}

/// Returns a home, workspace, store and config folder inside `scratch`, so that no target reads the user's own files.
fn places_in(scratch: &Path) -> Places {
    Places {
        cwd: scratch.into(),
        home: scratch.into(),
        workspace: scratch.into(),
        store: scratch.join("store"),
        config_dir: scratch.join("config"),
    }
}
