//! The synonyms that models use for a plan's keys and actions. Matching ignores case, `_`, `-` and spaces.

/// The meaning of a key in a step, whichever synonym the model used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Action,
    /// An ambiguous key. It gives the action in `"type": "move"`, and is ignored in `"type": "pdf"`.
    Type,
    Path,
    To,
    ToFolder,
    /// An ambiguous key. It gives the destination of a move or a copy, and otherwise the path to act on.
    Target,
    NewName,
    Overwrite,
    Recursive,
    Reason,
    /// A key that is ignored, such as `confidence` or `size`, since it cannot change what a step does.
    Remark,
}

/// The meaning of an action's name, whichever synonym the model used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Move,
    Rename,
    Copy,
    Delete,
    Rmdir,
    Mkdir,
    Keep,
}

const KEYS: [(Key, &str); 11] = [
    (Key::Action, "action op operation command cmd verb actiontype operationtype"),
    (
        Key::Path,
        "path src source from file filepath filename srcpath sourcepath frompath sourcefile old oldpath \
         oldname original originalpath currentpath dir directory folder",
    ),
    (
        Key::To,
        "to dest dst destination topath destpath dstpath destinationpath destinationfile new newpath \
         newlocation moveto copyto",
    ),
    (Key::Reason, "reason why rationale explanation justification description comment note"),
    (Key::Type, "type kind"),
    (
        Key::ToFolder,
        "into todir tofolder destdir destfolder destinationdir destinationdirectory destinationfolder \
         targetdir targetdirectory targetfolder",
    ),
    (Key::Target, "target targetpath"),
    (Key::NewName, "newname newfilename renameto"),
    (Key::Overwrite, "overwrite replace force"),
    (Key::Recursive, "recursive"),
    (
        Key::Remark,
        "id step index number title name summary notes comments reasoning thoughts analysis message \
         warnings category group label tags confidence risk size bytes mime mimetype extension ext mtime \
         modified excerpt hash duplicateof stats statistics metadata version schema $schema \
         remark remarks details purpose priority filetype filesize sizebytes date created timestamp",
    ),
];

const VERBS: [(Verb, &str); 7] = [
    (Verb::Move, "move mv relocate"),
    (Verb::Rename, "rename"),
    (Verb::Copy, "copy cp"),
    (Verb::Delete, "delete del remove rm trash unlink movetotrash"),
    (
        Verb::Mkdir,
        "mkdir mkdirs makedirs makedir makedirectory makefolder createdir createdirectory createfolder",
    ),
    (Verb::Rmdir, "rmdir"),
    (Verb::Keep, "keep skip ignore leave none noop"),
];

pub fn key(name: &str) -> Option<Key> {
    match name {
        // The usual keys are tried first, which saves a long plan the search through all the synonyms.
        "action" => Some(Key::Action),
        "path" => Some(Key::Path),
        "to" => Some(Key::To),
        "reason" => Some(Key::Reason),
        _ => find(&KEYS, &normalize(name)),
    }
}

/// Reads an action's name. It also accepts forms such as `move_file` and `delete_folder`.
pub fn verb(word: &str) -> Option<Verb> {
    if word == "move" {
        return Some(Verb::Move);
    }
    let word = normalize(word);
    let mut stems =
        ["", "file", "folder", "directory", "dir"].into_iter().filter_map(|noun| word.strip_suffix(noun));
    stems.find_map(|stem| find(&VERBS, stem))
}

/// Returns the action that a list's name implies for its steps, as `moves` or `files_to_delete` does.
pub fn verb_of_list(name: &str) -> Option<Verb> {
    let name = normalize(name);
    match name.rsplit_once("to").map_or(name.as_str(), |(_, last)| last) {
        "copies" => Some(Verb::Copy),
        "deletions" | "removals" => Some(Verb::Delete),
        word => verb(word.trim_end_matches('s')),
    }
}

/// Returns whether a key such as `total_files` or `step_count` only holds a count, and so can be ignored.
pub fn is_tally(name: &str) -> bool {
    let name = normalize(name);
    ["total", "count", "num", "saved", "freed"].iter().any(|word| name.contains(word))
}

pub fn unknown_key(name: &str) -> String {
    let advice = suggest(name, &["action", "path", "to", "overwrite", "reason", "source", "destination"]);
    let advice = advice.unwrap_or_else(|| "a step takes action, path, to, overwrite and reason".into());
    format!("unknown key {name:?}; {advice}")
}

pub fn unknown_verb(word: &str) -> String {
    let advice = suggest(word, &["move", "copy", "delete", "mkdir", "rename"]);
    format!("unknown action {word:?}; {}", advice.unwrap_or_else(|| "use move, copy, delete or mkdir".into()))
}

fn suggest(word: &str, known: &[&str]) -> Option<String> {
    let word = normalize(word);
    let near = known.iter().find(|known| strsim::osa_distance(&word, known) <= known.len() / 4)?;
    Some(format!("did you mean {near:?}?"))
}

fn find<T: Copy>(table: &[(T, &str)], word: &str) -> Option<T> {
    table.iter().find(|(_, names)| names.split_ascii_whitespace().any(|name| name == word)).map(|row| row.0)
}

fn normalize(word: &str) -> String {
    let letters = word.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'));
    letters.map(|c| c.to_ascii_lowercase()).collect()
}
