//! Expands globs on the simulated disk.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::process::Process;
use super::state::ShellOptions;
use crate::platform::bytes::OsStrExt;
use crate::preview::Arg;
use crate::preview::disk::{Disk, Place, Symlink};
use crate::text::pattern::{self, MatchOptions, Pattern};

/// Adds to `args` the paths that `pattern` matches, or `arg` itself if there are none. `pattern` is the text of `arg`
/// with its quoted parts escaped. Returns false if the glob certainly matches nothing and the shell treats that as an
/// error, as zsh does.
pub fn expand(process: &mut Process<'_>, mut arg: Arg, pattern: &[u8], args: &mut Vec<Arg>) -> bool {
    if !process.limits.step() {
        return true;
    }
    let options = process.shell.options;
    let rules = MatchOptions { ignore_case: options.nocaseglob, ..process.shell.pattern_rules() };
    let parts: Vec<_> =
        pattern.split(|&byte| byte == b'/').map(|text| (text, Pattern::new(text, rules))).collect();
    if parts.iter().all(|(_, pattern)| pattern.is_literal()) {
        args.push(arg);
        return true;
    }
    let sees_disk = process.sees_disk();
    let mut walk = GlobWalk { disk: process.disk, cwd: process.shell.cwd(), options, sees_disk };
    arg.is_globbed = true;
    arg.all_of = walk.fully_matched_folder(&parts);
    if !sees_disk || walk.cwd.is_none() && !pattern.starts_with(b"/") {
        // The glob cannot be expanded. For a remote command it is kept as literal text, and for a local command it
        // becomes an unknown value.
        args.push(Arg { known: arg.known && process.context.remote.is_some(), ..arg });
        return true;
    }
    let found = walk.matches(&parts);
    // `nullglob` drops a glob with no matches, but only if no earlier program with unknown effects could have created a
    // matching file.
    let is_dropped = options.nullglob && process.disk.is_certain();
    if found.is_empty() && !is_dropped {
        let is_sure = process.disk.is_certain() && !process.disk.budget.partial && arg.known;
        args.push(Arg { known: !options.nullglob, ..arg });
        return !(options.nomatch && is_sure);
    }
    process.limits.count_bytes(found.iter().map(Vec::len).sum());
    args.extend(found.iter().map(|path| Arg { all_of: arg.all_of.clone(), ..arg.with_text(path) }));
    true
}

/// A search of the simulated disk for the matches of one glob. Its methods take the glob split at its slashes.
struct GlobWalk<'a> {
    disk: &'a mut Disk,
    cwd: Option<&'a Path>,
    options: ShellOptions,
    sees_disk: bool,
}

impl GlobWalk<'_> {
    /// Returns the paths that the glob matches, sorted.
    fn matches(&mut self, parts: &[(&[u8], Pattern)]) -> Vec<Vec<u8>> {
        let mut found = vec![Vec::new()];
        for (index, (text, pattern)) in parts.iter().enumerate() {
            let is_last = index + 1 == parts.len();
            // bash's `**` skips symlinks to folders only at the start of a longer glob, such as `**/a`. zsh's `**`
            // always skips them, and its `***` does not.
            let starts_longer_glob = index == 0 && parts.get(1).is_some_and(|(next, _)| !next.is_empty());
            let skips_links = if self.options.zsh_globs { *text == b"**" } else { starts_longer_glob };
            found = found
                .into_iter()
                .flat_map(|prefix| self.extend(prefix, text, pattern, is_last, skips_links))
                .collect();
        }
        found.sort();
        found.dedup();
        found
    }

    /// Returns the folder whose entries the glob matches whatever their names: `build` for `build/*`, but `None` for
    /// `build/*.o`.
    fn fully_matched_folder(&mut self, parts: &[(&[u8], Pattern)]) -> Option<PathBuf> {
        let is_stars = |text: &[u8]| !text.is_empty() && text.iter().all(|&byte| byte == b'*');
        let first_star = parts.iter().position(|(_, pattern)| !pattern.is_literal())?;
        parts[first_star..].iter().all(|(text, _)| text.is_empty() || is_stars(text)).then_some(())?;
        let folder: Vec<_> = parts[..first_star]
            .iter()
            .flat_map(|(text, _)| [pattern::unescape(text), vec![b'/']])
            .flatten()
            .collect();
        if self.sees_disk {
            self.find_prefix(&folder).map(|place| place.path)
        } else {
            folder.starts_with(b"/").then(|| PathBuf::from(OsStr::from_bytes(&folder)).components().collect())
        }
    }

    /// Looks up a path that the glob has matched so far. An empty path is the current folder.
    fn find_prefix(&mut self, prefix: &[u8]) -> Option<Place> {
        self.disk.locate(self.cwd, if prefix.is_empty() { b"." } else { prefix }, Symlink::NoFollow)
    }

    /// Returns the paths that extend `prefix` by a name that matches one component of the glob. Each path ends in a
    /// slash, unless this is the glob's last component.
    fn extend(
        &mut self,
        prefix: Vec<u8>,
        text: &[u8],
        pattern: &Pattern,
        is_last: bool,
        skips_links: bool,
    ) -> Vec<Vec<u8>> {
        let slash: &[u8] = if is_last { b"" } else { b"/" };
        if !self.disk.budget.spend_late() {
            return Vec::new();
        }
        if pattern.is_literal() {
            let path = [&prefix, &pattern::unescape(text), slash].concat();
            let exists =
                !is_last || !path.is_empty() && self.find_prefix(&path).is_some_and(|place| place.exists());
            return exists.then_some(path).into_iter().collect();
        }
        let Some(folder) = self.find_prefix(&prefix).filter(Place::is_folder) else { return Vec::new() };
        let recursive = if self.options.zsh_globs {
            matches!(text, b"**" | b"***") && !is_last
        } else {
            text == b"**" && self.options.globstar
        };
        let shows_hidden = self.options.dotglob || pattern.starts_with_literal_dot();
        let mut found =
            Vec::from_iter((recursive && !(is_last && prefix.is_empty())).then(|| prefix.clone()));
        let mut folders = vec![(prefix, folder.path)];
        while let Some((prefix, folder)) = folders.pop() {
            for (name, place) in self.disk.list(&folder) {
                let name = name.as_bytes();
                let matched = if self.disk.budget.spend_late() { pattern.matches(name) } else { break };
                self.disk.budget.partial |= matched.is_none();
                if matched != Some(true) || name.starts_with(b".") && !shows_hidden {
                    continue;
                }
                if is_last
                    || place.is_folder()
                    || !(recursive && skips_links)
                        && self.disk.follow(&place).is_some_and(|target| target.is_folder())
                {
                    found.push([&prefix, name, slash].concat());
                }
                if recursive && place.is_folder() {
                    folders.push(([&prefix, name, b"/"].concat(), place.path));
                }
            }
        }
        found
    }
}
