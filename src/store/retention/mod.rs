//! Keeps the store within its limits: measures what is saved, chooses what must go, and deletes that.

mod choose;
mod content;
mod expire;
mod holder;
mod inventory;
mod measure;
mod pins;
mod prompts;
mod records;
mod schedule;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

pub use content::sweep as sweep_content;
pub use schedule::{clean_up_if_due, is_due};

use self::choose::ExpiryPlan;
use self::inventory::Inventory;
use super::snapshots::SnapshotDir;
use super::trash::outside;
use super::{Operation, OperationId, Store};
use crate::config::Config;
use crate::disk::Time;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::outer;

/// Selects the operations whose saved data is to be measured or deleted. `None` selects all saved data, including data
/// that belongs to no readable operation.
pub type Filter<'a> = Option<&'a dyn Fn(&Operation) -> bool>;

/// An amount of saved data. `bytes` is space on disk, with each inode counted once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub operations: u64,
    pub files: u64,
    pub bytes: u64,
}

/// Why saved data expires.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    MaxAge,
    MaxSize,
    MinFree,
    /// The user ran `guard trash empty`.
    Emptied,
    /// An earlier clean-up marked the data as expired, and was interrupted before deleting it.
    Unfinished,
}

/// Why an operation's saved data is kept even if the store is over its limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pin {
    /// The operation belongs to the newest finished session, or to the newest finished session that deleted or
    /// overwrote the user's files.
    Newest,
    /// The operation or its session is still running.
    Running,
    /// An interrupted rollback needs the operation.
    Replay,
}

/// Saved data of one operation that a clean-up has deleted.
#[derive(Debug)]
pub struct Expiry {
    pub operation: Operation,
    pub cause: Cause,
    /// The original paths of the expired data. The list is empty if all the operation's data expired.
    pub paths: Vec<PathBuf>,
    pub bytes: u64,
}

/// What a clean-up did, or in a dry run what it would do.
#[derive(Debug, Default)]
pub struct Report {
    pub expired: Vec<Expiry>,
    pub freed: Usage,
    /// The saved data that remains.
    pub left: Usage,
    /// The operations whose saved data a limit or `trash empty` would have deleted too, each with the reason for
    /// keeping the data.
    pub pinned: Vec<(OperationId, Pin)>,
    /// How many old operations were removed from the history.
    pub forgotten: u64,
    /// How many snapshots would have been deleted too, but are needed by running commands.
    pub snapshots_in_use: u64,
    /// Error messages about what could not be read or deleted.
    pub failures: Vec<String>,
}

/// Measures the saved data that `filter` selects, in the content store and in the trash of every filesystem.
pub fn usage(store: &Store, filter: Filter<'_>) -> Result<Usage> {
    let inventory = Inventory::take(store)?;
    if outer::operation().is_none() {
        inventory.remember_sizes(store);
    }
    Ok(ExpiryPlan::new(&inventory).usage_of(filter))
}

/// Permanently deletes the saved data of the operations that `filter` selects, however recent they are. Only data that
/// a running operation or an unfinished rollback needs is kept.
///
/// Also deletes the snapshots and the prompts' checkpoints of `workspaces`, or of all workspaces if that is `None`, and
/// the text of the selected operations' prompts. With `whole_sessions`, the text of all other prompts in the same
/// sessions is deleted too.
pub fn empty(
    store: &Store,
    filter: Filter<'_>,
    workspaces: Option<&[PathBuf]>,
    whole_sessions: bool,
) -> Result<Report> {
    refuse_if_guarded()?;
    let _lock = schedule::CleanupLock::wait(store).map_err(|error| store.unwritable(error))?;
    let inventory = Inventory::take(store)?;
    let snapshots = match workspaces {
        Some(workspaces) => {
            workspaces.iter().map(|workspace| SnapshotDir::of(store.root(), workspace)).collect()
        }
        None => SnapshotDir::all(store).map_err(|error| store.unwritable(error))?,
    };
    let mut report = expire::carry_out(
        store,
        &inventory,
        &ExpiryPlan::new(&inventory).everything(filter, &snapshots),
        false,
    );
    prompts::forget_selected(store, &inventory, filter, whole_sessions);
    // Any prompt's checkpoint of these workspaces may hold a copy of a file that a selected operation deleted.
    for checkpoint in store.turns().ids().iter().filter_map(|id| store.checkpoints().of_prompt(id)) {
        if workspaces.is_none_or(|workspaces| workspaces.iter().any(|workspace| checkpoint.is_of(workspace)))
        {
            store
                .checkpoints()
                .drop_of_prompt(&checkpoint.name.into())
                .map_err(|error| store.unwritable(error))?;
        }
    }
    content::drop_cached_hashes(store);
    expire::sweep(store, &inventory, &mut report);
    Ok(report)
}

/// Imports operations from a trash at or above `folder` whose store is gone, as after a container was rebuilt, so that
/// their saved files can be listed and deleted.
pub fn import_lost_trashes(store: &Store, folder: &Path) -> Result<()> {
    if outer::operation().is_some() || outside::adopt_above(store, folder)? == 0 {
        return Ok(());
    }
    let _lock = schedule::CleanupLock::wait(store).map_err(|error| store.unwritable(error))?;
    records::rewrite_index(store, &Inventory::take(store)?).map_err(|error| store.unwritable(error))
}

/// Applies the configured limits now.
pub fn collect(store: &Store, config: &Config, dry_run: bool) -> Result<Report> {
    if dry_run {
        return tidy(store, config, true);
    }
    refuse_if_guarded()?;
    let lock = schedule::CleanupLock::wait(store).map_err(|error| store.unwritable(error))?;
    lock.tidy(store, config)
}

/// Runs one clean-up. Unless this is a dry run, the caller must hold the [`schedule::CleanupLock`].
fn tidy(store: &Store, config: &Config, dry_run: bool) -> Result<Report> {
    let inventory = Inventory::take(store)?;
    let plan = ExpiryPlan::new(&inventory).within(&config.store);
    let mut report = expire::carry_out(store, &inventory, &plan, dry_run);

    records::forget_old(store, &config.store, &inventory, dry_run, &mut report);
    if !dry_run {
        if !plan.expiring.is_empty() {
            content::drop_cached_hashes(store);
        }
        prompts::forget_old(store, config.store.max_age);
        expire::sweep(store, &inventory, &mut report);
        inventory.remember_sizes(store);
    }
    Ok(report)
}

/// Fails if this process runs under a guard supervisor, since an agent must not delete what its undo needs.
fn refuse_if_guarded() -> Result<()> {
    match outer::operation() {
        None => Ok(()),
        Some(_) => {
            Err(Error::of(ErrorKind::Refused, "a guarded command may not delete what guard has saved")
                .with_hint("run this yourself, in a terminal outside guard"))
        }
    }
}

fn is_older(at: Time, age: Duration) -> bool {
    at.plus_seconds(age.as_secs().try_into().unwrap_or(i64::MAX)) < Time::now()
}
