//! Resolves the paths in a plan's steps against the simulated tree.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use super::tree::{NodeId, Place, Tree};
use crate::config::strip_home_prefix;
use crate::disk::places::Places;
use crate::error::describe;
use crate::platform::bytes::OsStrExt;
use crate::platform::paths;
use crate::preview::Kind;
use crate::reorganize::read::{Target, TargetForm};
use crate::reorganize::rules::{PathRules, PathUse};
use crate::reorganize::spelling::{looks_like_variable, raw_name, same_when_normalized};
use crate::text::escape::{escape, for_json};

/// Turns the text of a path, as a plan wrote it, into a [`Place`] in the simulated tree. Its errors are messages for
/// the plan's author.
pub struct Locator<'a> {
    pub places: &'a Places,
    pub rules: &'a PathRules<'a>,
    pub tree: &'a mut Tree,
    /// How many more missing paths may get a "did you mean" suggestion.
    pub suggestions_left: &'a mut u32,
}

impl Locator<'_> {
    /// Resolves a path from a plan, which need not exist. A symlink in the last component is not followed.
    pub fn locate(&mut self, text: &str) -> Result<Place, String> {
        self.walk(text).map_err(|error| format!("cannot use {}: {}", escape(text), describe(&error)))
    }

    fn walk(&mut self, text: &str) -> io::Result<Place> {
        let places = self.places;
        let (start, rest) = match strip_home_prefix(text) {
            Some(rest) => (places.home.as_path(), rest),
            None if Path::new(text).has_root() => {
                let root = Path::new(text).ancestors().last().unwrap_or(Path::new(text));
                (root, &text[root.as_os_str().len()..])
            }
            None => (places.cwd.as_path(), text),
        };
        let mut place = self.tree.root_of(&places.cwd);
        self.tree.walk(&mut place, start)?;
        if rest.is_ascii() && !rest.contains('\\') {
            self.tree.walk(&mut place, Path::new(rest.trim_start_matches('/')))?;
            return Ok(place);
        }
        rest.split('/').filter(|name| *name != ".").try_fold(place, |place, name| self.enter(place, name))
    }

    /// Returns the entry `name` in the folder at `place`. An escape such as `\xe9` in `name` is read as one raw byte,
    /// unless a file has those four characters in its name.
    fn enter(&mut self, mut place: Place, name: &str) -> io::Result<Place> {
        let mut literal = place.clone();
        let found = self.go_to(&mut literal, name.as_ref());
        let Some(raw) = raw_name(name) else { return found.map(|()| literal) };
        self.tree.walk(&mut place, Path::new(&raw))?;
        match (found.ok().and(literal.node()), place.node()) {
            (Some(_), Some(_)) => Err(io::Error::other(
                r"it could mean two files, one with a raw byte in its name and one with a literal \x",
            )),
            (Some(_), None) => Ok(literal),
            (None, _) => Ok(place),
        }
    }

    /// Moves `place` to its entry `name`, or else to the one entry that differs only in Unicode normalisation. macOS
    /// writes `é` as two code points, and models write it as one.
    fn go_to(&mut self, place: &mut Place, name: &OsStr) -> io::Result<()> {
        self.tree.walk(place, Path::new(name))?;
        // If an earlier step moved or deleted this name, it must not resolve to a differently normalised entry.
        if place.node().is_some() || place.vacated_by().is_some() || !self.rules.may_see(&place.path) {
            return Ok(());
        }
        match &self.tree.other_spellings(place)[..] {
            [] => {}
            [spelling] => {
                let twin = self.sibling(place, spelling)?;
                if twin.node().is_some() {
                    *place = twin;
                }
            }
            several => {
                let mut names: Vec<_> = several.iter().map(|name| as_ascii_json(&for_json(name))).collect();
                names.sort();
                return Err(io::Error::other(format!("it could mean {}", names.join(" or "))));
            }
        }
        Ok(())
    }

    /// Returns the place with exactly this `name`, in the folder that holds `place`.
    fn sibling(&mut self, place: &Place, name: &OsStr) -> io::Result<Place> {
        let mut other = place.clone();
        other.go_up();
        self.tree.walk(&mut other, Path::new(name)).map(|()| other)
    }

    /// Finds a step's source, which must exist. A symlink is not followed.
    pub fn locate_source(&mut self, text: &str) -> Result<(Place, NodeId), String> {
        if matches!(text.trim_end_matches('/').rsplit('/').next(), Some("" | "." | "..")) {
            return Err(format!("{} does not name a file or a folder by its name", escape(text)));
        }
        let place = self.locate(text)?;
        let node = place.node().ok_or_else(|| self.explain_missing(&place, text))?;
        if text.ends_with('/') && matches!(self.tree[node].kind, Kind::File | Kind::Special) {
            return Err(format!("{} is not a folder", self.places.show(&place.path)));
        }
        Ok((place, node))
    }

    /// Returns the message for a step whose source does not exist.
    fn explain_missing(&mut self, place: &Place, text: &str) -> String {
        let shown = self.places.show(&place.path);
        // If the plan may not read the path, the message must not reveal whether the path exists.
        if let Some(objection) = self.rules.objection(&place.path, PathUse::Read) {
            return objection;
        }
        if let Some(step) = place.vacated_by() {
            return format!("{shown} is gone after step {step}");
        }
        match self.similar_name(place) {
            _ if text.contains(['*', '?']) => format!("{shown} does not exist; wildcards are not expanded"),
            Some(name) => format!("{shown} does not exist; did you mean {}?", as_ascii_json(&name)),
            None => format!("{shown} does not exist"),
        }
    }

    /// Returns the name in the same folder that a missing path is most likely a typo for.
    fn similar_name(&mut self, place: &Place) -> Option<String> {
        *self.suggestions_left = self.suggestions_left.checked_sub(1).filter(|_| place.missing() == 1)?;
        let wanted = for_json(place.name()).to_lowercase();
        let visible =
            self.tree.neighbours(place).filter(|name| self.rules.may_see(&place.path.with_file_name(name)));
        let names = visible.map(for_json).filter(|name| name.len().abs_diff(wanted.len()) <= 4);
        let rated = names.map(|name| (strsim::osa_distance(&name.to_lowercase(), &wanted), name));
        rated.min().filter(|(distance, _)| *distance <= (wanted.len() / 4).min(3)).map(|(_, name)| name)
    }

    /// Resolves the destination of a move or copy of `source`, down to its final name. `source_text` is the source as
    /// the step wrote it.
    pub fn locate_target(
        &mut self,
        target: &Target,
        source: &Place,
        source_text: &str,
    ) -> Result<Place, String> {
        let text = target.path.as_str();
        let unusable = |error: io::Error| format!("cannot use {}: {}", escape(text), describe(&error));
        let mut place = match target.form {
            TargetForm::Sibling => {
                let mut folder = source.clone();
                folder.go_up();
                self.enter(folder, text).map_err(unusable)?
            }
            TargetForm::Path | TargetForm::Rename => self.locate(text)?,
        };
        // `\xe9` in a name may be one raw byte or four characters. If the target's name is written like the source's,
        // it is read in the same way as the source's.
        if text.contains('\\') && place.node().is_none() && for_json(place.name()) == for_json(source.name())
        {
            place = self.sibling(&place, source.name()).map_err(unusable)?;
        }
        // A target that resolved to the source itself may be meant to change the name's Unicode normalisation, so it is
        // taken exactly as written.
        if place.path == source.path
            && let Some(written) =
                Path::new(text).file_name().filter(|name| same_when_normalized(name, source.name()))
        {
            place = self.sibling(&place, written).map_err(unusable)?;
        }
        if target.form != TargetForm::Sibling && self.means_inside(&place, text, source, source_text) {
            self.go_to(&mut place, source.name()).map_err(unusable)?;
        } else if target.form == TargetForm::Rename
            && !text.contains('/')
            && place.path.parent() != source.path.parent()
        {
            let (name, beside) = (escape(text), self.places.show(&source.path.with_file_name(text)));
            return Err(format!("{name} could mean {beside} or ./{name}; write one of those"));
        }
        check_new_names(&place, text, source.name())?;
        Ok(place)
    }

    /// Returns whether the target `place` is a folder to put the source in, as in `mv a.txt docs/`, and not the
    /// source's new path. A folder is never put inside a folder of the same name: moving `photos` to `Sorted/photos/`
    /// does not give `Sorted/photos/photos`.
    fn means_inside(&mut self, place: &Place, text: &str, source: &Place, source_text: &str) -> bool {
        let moves_folder = self.tree.kind_at(source) == Some(Kind::Folder);
        if moves_folder && same_when_normalized(place.name(), source.name()) {
            return false;
        }
        if place.node().is_none() {
            let renames_folder = moves_folder && source_text.ends_with('/');
            return (text.ends_with('/') && !renames_folder) || text.ends_with("/.");
        }
        let mut followed = place.clone();
        text.ends_with('/')
            || (self.tree.follow(&mut followed).is_ok() && self.tree.kind_at(&followed) == Some(Kind::Folder))
    }
}

/// Fails if reaching `place` would create a name that is very likely a mistake, such as `$DIR` or `*.pdf`. `text` is
/// the path as the step wrote it. `kept` is the source's own name, which is always allowed.
pub fn check_new_names(place: &Place, text: &str, kept: &OsStr) -> Result<(), String> {
    let first = text.split_once('/').map(|(first, _)| first);
    for name in place.path.iter().rev().take(place.missing()).filter(|name| *name != kept) {
        let spelled = name.to_string_lossy();
        let why = if first == Some(&spelled) && looks_like_variable(&spelled) {
            "only ~ and $HOME are expanded"
        } else if name.as_bytes().contains(&b'\\') && !kept.as_bytes().contains(&b'\\') {
            "folders are separated by /"
        } else if spelled.trim() != spelled {
            "it starts or ends with a space"
        } else if spelled.contains('*') && !kept.as_bytes().contains(&b'*') {
            "wildcards are not expanded"
        } else if spelled.ends_with(':') && text.contains(":/") {
            "a plan takes paths, not URLs or drive letters"
        } else if let Some(why) = paths::why_invalid(name) {
            why
        } else {
            continue;
        };
        return Err(format!("will not create \"{}\": {why}", escape(name)));
    }
    Ok(())
}

/// Formats a name as a JSON string in ASCII, which shows how two similar names differ in an accent or a kind of space.
fn as_ascii_json(name: &str) -> String {
    let quoted = serde_json::Value::from(name).to_string();
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    quoted.encode_utf16().map(spell).collect()
}
