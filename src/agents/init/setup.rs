//! Plans and makes the edits of `guard init` and of `guard init --remove`.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::installation::installation_for;
use super::program;
use crate::agents::settings::commands::guard_in_shell;
use crate::agents::settings::files::{Content, Edit, follow};
use crate::agents::settings::json::Settings;
use crate::agents::spec::Agent;
use crate::agents::spec::installation::{Installation, SIGNATURE, ShellSetting};
use crate::capture;
use crate::config::{Config, Overrides, Profile};
use crate::disk::places::Places;
use crate::error::{Context, Error, ErrorKind, OrLog, Result};
use crate::programs::shells::SHELLS_TO_POSE_AS;
use crate::store::{self, Store};
use crate::text::escape::escape;

/// The changes that `guard init` or `guard init --remove` will make. Nothing is written until [`Setup::apply`].
#[derive(Debug, Default)]
pub struct Setup {
    /// The edits, in an order that keeps the agent working after each one.
    pub edits: Vec<Edit>,
    /// Remarks for the user, such as that a setting of theirs was left alone.
    pub notes: Vec<String>,
    /// The changes to [`SettingsBackup`] files. A backup is written before the edits, or removed after them.
    backups: Vec<Edit>,
    /// Whether the settings call the store's copy of guard, and that copy is missing or out of date.
    renews_copy: bool,
}

/// A settings file before and after `guard init`, so that `--remove` can give back the very same bytes.
#[derive(Default, Serialize, Deserialize)]
struct SettingsBackup {
    before: Option<String>,
    after: Option<String>,
}

impl Setup {
    /// Plans the edits that add guard to `agent`.
    pub fn install(agent: &Agent, places: &Places) -> Result<Self> {
        let installation = installation_for(agent, places)?;
        let mut setup = Self::default();
        let copy = program::copy_path(places);
        if agent.hooks.is_some() && program::lasting_path(places)? == copy && program::is_copy_stale(places)?
        {
            setup.renews_copy = true;
            setup.notes.push(format!(
                "an upgrade may move this program, so the hooks call a copy, {}; `guard init` renews it",
                places.show_in_full(&copy)
            ));
        }
        for (path, content) in &installation.plugins {
            setup.add_file(path, content)?;
        }
        for (path, content) in &installation.extras {
            if let Err(error) = setup.add_file(path, content) {
                setup.notes.push(format!("{error}; it stays as it is"));
            }
        }
        let Some(path) = installation.settings_in_use() else { return Ok(setup) };
        let path = follow(path)?;
        let current = Content::read(&path)?;
        let settings = Settings::parse(&path, current.text().unwrap_or_default())?;
        let before = without_guard(&installation, &path, &current, places)?;
        if let Some(shell) = &installation.shell {
            setup.take_over_shell(shell, &settings)?;
        }
        if installation.versioned {
            settings.add_missing_version()?;
        }
        installation.hooks.iter().try_for_each(|hook| settings.add_hook(hook))?;
        let after = settings.text();
        let backup = SettingsBackup { before: before.text().map(Into::into), after: Some(after.clone()) };
        let backup = serde_json::to_string(&backup).context(|| "cannot write JSON")?;
        setup.set_backup(&path, Content::Text(backup), places);
        setup.edit(&path, current, Content::Text(after));
        Ok(setup)
    }

    /// Plans the edits that take guard out of `agent`.
    pub fn remove(agent: &Agent, places: &Places) -> Result<Self> {
        let installation = installation_for(agent, places)?;
        let mut setup = Self::default();
        for path in &installation.settings {
            let path = follow(path)?;
            let current = Content::read(&path)?;
            let restored = without_guard(&installation, &path, &current, places)?;
            setup.set_backup(&path, Content::Absent, places);
            setup.edit(&path, current, restored);
        }
        let shell_files = installation.shell.iter().flat_map(|shell| &shell.files);
        for (path, _) in shell_files.chain(&installation.plugins).chain(&installation.extras) {
            setup.remove_file(path)?;
        }
        Ok(setup)
    }

    /// Plans the edit that sets `profile` in the user's config. The config must not have that key yet.
    pub fn profile(profile: Profile, places: &Places) -> Result<Self> {
        let path = follow(&places.config_dir.join("config.toml"))?;
        let current = Content::read(&path)?;
        let text = current.text().unwrap_or_default();
        let (bom, rest) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
        let line_end = if rest.contains("\r\n") { "\r\n" } else { "\n" };
        // The key goes at the top of the file, since further down it would fall into a table.
        let after = format!("{bom}profile = \"{}\"{line_end}{rest}", profile.name());
        let mut setup = Self::default();
        setup.edit(&path, current, Content::Text(after));
        Ok(setup)
    }

    pub fn has_changes(&self) -> bool {
        !self.edits.is_empty() || self.renews_copy
    }

    /// Makes the changes. guard's config is loaded only when guard is added, so that a broken config never stops
    /// `--remove`.
    pub fn apply(&self, overrides: &Overrides) -> Result<()> {
        self.edits.iter().try_for_each(Edit::check)?;
        let (removed_backups, new_backups): (Vec<&Edit>, Vec<&Edit>) =
            self.backups.iter().partition(|backup| backup.after == Content::Absent);
        if !new_backups.is_empty() || self.renews_copy {
            capture::borrow_store()?;
            let config = Config::load(overrides, None)?;
            Store::open(&config)?;
            let folder = backup_folder(&config.places);
            store::private_folder(&folder).context(|| format!("cannot create {}", escape(&folder)))?;
            if self.renews_copy {
                program::renew_copy(&config.places)?;
            }
        }
        new_backups.into_iter().chain(&self.edits).chain(removed_backups).try_for_each(Edit::apply)?;
        for removed in self.edits.iter().filter(|edit| edit.after == Content::Absent) {
            if let Some(own) = removed.path.parent().filter(|folder| folder.ends_with("guard")) {
                fs::remove_dir(own).or_log("remove a folder that may not be empty yet");
            }
        }
        Ok(())
    }

    /// Makes guard the agent's shell, unless the agent's own sandbox is on. If the user has set a wrapper of their own
    /// as the shell, it stays, since it may be there to confine or audit the agent.
    fn take_over_shell(&mut self, shell: &ShellSetting, settings: &Settings) -> Result<()> {
        let key = shell.key.join(".");
        let is_plain = |value: &str| {
            shell.names_a_shell && SHELLS_TO_POSE_AS.iter().any(|name| Path::new(value).ends_with(name))
        };
        let current = settings.string(shell.key)?.filter(|value| !value.is_empty());
        let shell_is_guard = current.as_deref().is_some_and(|value| guard_in_shell(value).is_some());
        if shell.sandbox_key.and_then(|key| settings.flag(key)) == Some(true) {
            self.notes.push("guard cannot be the shell inside the agent's own sandbox, which is on".into());
            return if shell_is_guard {
                settings.restore(shell.key, &Settings::parse(Path::new(""), "")?)
            } else {
                Ok(())
            };
        }
        match current {
            Some(_) if shell_is_guard => {}
            Some(value) if is_plain(&value) => self.notes.push(format!(
                "`{key}` was {}: guard runs commands with $SHELL instead, and `--remove` puts it back",
                escape(value)
            )),
            Some(value) => {
                self.notes.push(format!("`{key}` is already {}, so guard leaves it as it is", escape(value)));
                return Ok(());
            }
            None => {}
        }
        shell.files.iter().try_for_each(|(path, content)| self.add_file(path, content))?;
        settings.set(shell.key, &shell.value)
    }

    /// Plans to write one of guard's own files. Fails if a file that guard did not write is in the way.
    fn add_file(&mut self, path: &Path, content: &Content) -> Result<()> {
        let current = Content::read(path)?;
        if current != Content::Absent && !is_written_by_guard(&current) {
            return Err(Error::of(
                ErrorKind::Conflict,
                format!("{} exists, and guard did not write it", escape(path)),
            )
            .with_hint("move it away and try again; guard has changed nothing"));
        }
        self.edit(path, current, content.clone());
        Ok(())
    }

    /// Plans to delete the file at `path`, if guard wrote it.
    fn remove_file(&mut self, path: &Path) -> Result<()> {
        let current = Content::read(path)?;
        if is_written_by_guard(&current) {
            self.edit(path, current, Content::Absent);
        }
        Ok(())
    }

    fn edit(&mut self, path: &Path, before: Content, after: Content) {
        if before != after {
            self.edits.push(Edit { path: path.to_owned(), before, after });
        }
    }

    fn set_backup(&mut self, settings: &Path, after: Content, places: &Places) {
        let path = backup_path(settings, places);
        let before = Content::read(&path).unwrap_or(Content::Absent);
        if before != after {
            self.backups.push(Edit { path, before, after });
        }
    }
}

/// Returns the content of a settings file with guard's entries taken out. If nobody has edited the file since
/// `guard init`, that is the backup, byte for byte. Otherwise the later edits are kept.
fn without_guard(
    installation: &Installation,
    path: &Path,
    current: &Content,
    places: &Places,
) -> Result<Content> {
    let Some(text) = current.text() else { return Ok(Content::Absent) };
    let stored = fs::read(backup_path(path, places)).ok();
    let backup: SettingsBackup =
        stored.and_then(|stored| serde_json::from_slice(&stored).ok()).unwrap_or_default();
    if backup.after.as_deref() == Some(text) {
        return Ok(backup.before.map_or(Content::Absent, Content::Text));
    }
    let settings = Settings::parse(path, text)?;
    let original = Settings::parse(path, backup.before.as_deref().unwrap_or_default())?;
    settings.events().iter().try_for_each(|event| settings.remove_hook(event, &original))?;
    if let Some(shell) = &installation.shell
        && settings.string(shell.key)?.is_some_and(|value| guard_in_shell(&value).is_some())
    {
        settings.restore(shell.key, &original)?;
    }
    Ok(Content::Text(settings.text()))
}

/// Returns whether `guard init` made this file: a text with guard's signature, or a symlink to guard.
fn is_written_by_guard(content: &Content) -> bool {
    match content {
        Content::Absent => false,
        Content::Text(text) => text.contains(SIGNATURE),
        Content::Link(target) => target.to_str().and_then(guard_in_shell).is_some(),
    }
}

fn backup_folder(places: &Places) -> PathBuf {
    places.store.join("init")
}

fn backup_path(settings: &Path, places: &Places) -> PathBuf {
    backup_folder(places)
        .join(format!("{:.16}.json", blake3::hash(settings.as_os_str().as_encoded_bytes()).to_hex().as_str()))
}
