//! Stores the decisions that guard remembers for the user: which workspace config files are trusted, and which commands
//! the user has chosen to allow "always".

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::document::Document;
use super::layer::Layer;
use super::{Config, Source};
use crate::disk::content::persist;
use crate::disk::places::Places;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::platform::files::private_folder;
use crate::platform::locks;
use crate::text::escape::{escape, for_json};

const TRUSTED: &str = "trusted.json";
const ALWAYS: &str = "always.json";

/// A trusted config file. The trust holds only while the file's content has this digest.
#[derive(Serialize, Deserialize)]
struct Trusted {
    file: String,
    digest: String,
}

/// The user's "always" answer to a prompt, which lets one exact command run in one folder without asking.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlwaysRule {
    /// A hash of the folder, the arguments, the redirects and the input. Listings show its first characters.
    pub id: String,
    pub command: String,
    pub folder: String,
    /// The ids of the policy rules that asked when the user answered "always". guard still asks if any other rule
    /// matches the command.
    pub lifts: Vec<String>,
}

pub(super) fn is_trusted(places: &Places, document: &Document) -> Result<bool> {
    let file = for_json(&document.path);
    Ok(read::<Trusted>(places, TRUSTED)?
        .iter()
        .any(|entry| entry.file == file && entry.digest == document.digest()))
}

/// The workspace's config files, read and checked once, so that the user trusts exactly the text that they were
/// shown.
pub struct Candidates(Vec<Document>);

impl Candidates {
    pub fn find(config: &Config) -> Result<Self> {
        let mut documents = Vec::new();
        for path in &config.workspace_files {
            if let Some(document) = Document::read_if_present(path)? {
                Layer::new(&document, Source::TrustedWorkspace)?;
                documents.push(document);
            }
        }
        Ok(Self(documents))
    }

    pub fn paths(&self) -> Vec<&Path> {
        self.0.iter().map(|document| document.path.as_path()).collect()
    }

    pub fn trust(&self, places: &Places) -> Result<()> {
        update(places, TRUSTED, |entries: &mut Vec<Trusted>| {
            for document in &self.0 {
                let file = for_json(&document.path);
                entries.retain(|entry| entry.file != file);
                entries.push(Trusted { file, digest: document.digest() });
            }
            Ok(())
        })
    }
}

/// Withdraws trust from the workspace's files, and returns those that were trusted.
pub fn untrust(config: &Config) -> Result<Vec<PathBuf>> {
    update(&config.places, TRUSTED, |entries: &mut Vec<Trusted>| {
        let was_trusted =
            |file: &&PathBuf| entries.extract_if(.., |entry| entry.file == for_json(file)).count() > 0;
        Ok(config.workspace_files.iter().filter(was_trusted).cloned().collect())
    })
}

pub fn always_rules(places: &Places) -> Result<Vec<AlwaysRule>> {
    read(places, ALWAYS)
}

/// Lets `change` edit the stored "always" answers, and returns its result. If `change` fails, nothing is written.
pub fn update_always_rules<R>(
    places: &Places,
    change: impl FnOnce(&mut Vec<AlwaysRule>) -> Result<R>,
) -> Result<R> {
    update(places, ALWAYS, change)
}

fn read<T: DeserializeOwned>(places: &Places, name: &str) -> Result<Vec<T>> {
    let path = places.config_dir.join(name);
    match fs::read(&path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
            Error::of(ErrorKind::Config, format!("{} is damaged: {error}", escape(&path)))
                .with_hint("fix it, or delete it and guard will ask again")
        }),
        Err(error) if error.kind() == io::ErrorKind::NotFound || path.symlink_metadata().is_err() => {
            Ok(Vec::new())
        }
        Err(error) => Err(error).context(|| format!("cannot read {}", escape(&path))),
    }
}

/// Edits the JSON list in the file `name` of the config folder. It takes a lock and replaces the file by a rename, so
/// that concurrent guard processes lose none of each other's entries.
fn update<T: Serialize + DeserializeOwned, R>(
    places: &Places,
    name: &str,
    change: impl FnOnce(&mut Vec<T>) -> Result<R>,
) -> Result<R> {
    let (folder, path) = (&places.config_dir, places.config_dir.join(name));
    let cannot_write = || format!("cannot write {}", escape(&path));
    private_folder().recursive(true).create(folder).context(cannot_write)?;
    let lock = locks::open_for_folder(folder).context(cannot_write)?;
    locks::exclusive(&lock).context(cannot_write)?;
    let mut entries = read(places, name)?;
    let answer = change(&mut entries)?;
    let replace = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", serde_json::to_string_pretty(&entries)?)?;
        file.as_file().sync_all()?;
        persist(file, &path)
    };
    replace().context(cannot_write)?;
    Ok(answer)
}
